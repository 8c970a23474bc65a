//! librdkafka. Its clients are kept for the next use, unless they have met a fault.
//!
//! A cluster that has never answered is given seconds, since its address or the keys are most likely wrong. Once it has
//! answered, a fault of the connection is one that may pass.

mod consumer;
mod fetch;
mod listener;
mod producer;
mod tls;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use deltaic_sql::{Diagnostic, Span};
use parking_lot::Mutex;
use rdkafka::ClientConfig;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};

pub(super) use fetch::Fetch;
use listener::{Listener, Trouble};
pub(super) use producer::Delivery;

use super::clients::Host;
use super::failure;
use super::settings::Settings;
use crate::{Error, Result};

/// Each try waits twice as long as the one before.
const FIRST_WAIT: Duration = Duration::from_millis(250);
/// No further try starts after this long.
const PATIENCE_WITH_FAULTS: Duration = Duration::from_millis(1500);
const PATIENCE_WITH_STRANGERS: Duration = Duration::from_secs(5);
const PATIENCE_WITH_SILENCE: Duration = Duration::from_secs(20);

/// Unless the pipeline sets them.
const DEFAULTS: [(&str, &str); 3] =
    [("client.id", "deltaic"), ("enable.metrics.push", "false"), ("reconnect.backoff.max.ms", "1000")];

pub(super) fn check_is_built(_at: Span) -> Result<(), Diagnostic> {
    Ok(())
}

pub(super) fn check_setting(name: &str, value: &str) -> Result<(), String> {
    ClientConfig::new().set(name, value).create_native_config().map(drop).map_err(reason)
}

pub(super) struct Cluster {
    settings: Settings,
    host: Arc<Host>,
    has_answered: AtomicBool,
    consumers: Mutex<Vec<consumer::Consumer>>,
    producers: Mutex<Vec<producer::Producer>>,
}

impl Cluster {
    pub fn new(settings: Settings, host: Arc<Host>) -> Self {
        Self { settings, host, has_answered: false.into(), consumers: Mutex::default(), producers: Mutex::default() }
    }

    fn connect<C: FromClientConfigAndContext<Listener>>(&self, defaults: &[(&str, &str)]) -> Result<C> {
        let defaults = DEFAULTS.iter().chain(defaults).map(|&(name, value)| (name.to_owned(), value.to_owned()));
        let mut entries: BTreeMap<_, _> = defaults.chain(self.settings.entries.clone()).collect();
        entries.insert("bootstrap.servers".into(), self.settings.servers.clone());
        tls::add_keys(&mut entries, &self.settings.key_files, &self.host).map_err(failure)?;
        let client = ClientConfig::from_iter(entries)
            .set_log_level(RDKafkaLogLevel::Info)
            .create_with_context(Listener::default());
        client.map_err(|error| failure(format!("Kafka's client refuses the `kafka.*` options: {}", reason(error))))
    }

    /// Repeats `question`, which is given its time, until there is an answer. `listen` hands the client's news to `listener`.
    fn ask<T>(
        &self,
        (listener, listen): (&Listener, impl Fn(Duration)),
        question: impl Fn(Duration) -> KafkaResult<T>,
    ) -> Result<T> {
        use RDKafkaErrorCode::{BrokerTransportFailure, OperationTimedOut, TopicAuthorizationFailed};
        let (began, mut wait) = (Instant::now(), FIRST_WAIT);
        loop {
            let asked = Instant::now();
            let error = match question(wait) {
                Ok(answer) => {
                    self.has_answered.store(true, Ordering::Relaxed);
                    listen(Duration::ZERO);
                    listener.forget();
                    return Ok(answer);
                }
                Err(error) if error.rdkafka_error_code() == Some(TopicAuthorizationFailed) => {
                    return Err(self.forbidden("a topic"));
                }
                Err(error) => error,
            };
            listen(wait.saturating_sub(asked.elapsed()));
            self.host.go_on()?;
            let (trouble, has_answered) = (listener.trouble(), self.has_answered.load(Ordering::Relaxed));
            let code = error.rdkafka_error_code();
            let is_silent = trouble.cause.is_none() && code == Some(OperationTimedOut);
            let patience = match (has_answered, is_silent) {
                _ if trouble.are_all_down => PATIENCE_WITH_FAULTS,
                (false, _) => PATIENCE_WITH_STRANGERS,
                (true, false) => PATIENCE_WITH_FAULTS,
                (true, true) => PATIENCE_WITH_SILENCE,
            };
            if trouble.is_refused || began.elapsed() > patience {
                let is_unanswered = matches!(code, Some(BrokerTransportFailure | OperationTimedOut));
                return Err(
                    self.unreachable(trouble, if is_unanswered { "it does not answer".into() } else { reason(error) })
                );
            }
            wait *= 2;
        }
    }

    fn unreachable(&self, trouble: Trouble, otherwise: String) -> Error {
        let (servers, may_pass) = (&self.settings.servers, self.has_answered.load(Ordering::Relaxed));
        let cause = trouble.cause.unwrap_or(otherwise);
        let message = match (may_pass, trouble.is_refused) {
            (true, _) => format!("the connection to Kafka at {servers} has failed: {cause}"),
            (false, true) => format!("cannot log in to Kafka at {servers}: {cause}"),
            (false, false) => {
                format!("cannot reach Kafka at {servers}: {cause}; check the address and `kafka.security.protocol`")
            }
        };
        Error::Kafka { message, may_pass }
    }

    fn forbidden(&self, topic: &str) -> Error {
        failure(format!("Kafka at {} does not let this user have {topic}; check its ACLs", self.settings.servers))
    }
}

/// The library's own text for a wrong setting has the value, which may be a password.
fn reason(error: KafkaError) -> String {
    match (error.rdkafka_error_code(), error) {
        (Some(code), _) => code.to_string(),
        (_, KafkaError::ClientConfig(_, reason, ..) | KafkaError::ClientCreation(reason)) => reason,
        (_, other) => other.to_string(),
    }
}
