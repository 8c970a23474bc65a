//! What a client tells on the side. A call that fails says only that it timed out; the cause comes here.

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{DeliveryResult, ProducerContext};
use rdkafka::{ClientContext, Message};

#[derive(Default)]
pub(super) struct Listener {
    trouble: Mutex<Trouble>,
    /// The offset of the last end of a partition.
    end: Mutex<Option<i64>>,
    /// The first record that was not delivered: its topic, and why.
    undelivered: Mutex<Option<(String, KafkaError)>>,
}

#[derive(Clone, Default)]
pub(super) struct Trouble {
    pub cause: Option<String>,
    /// Whether a password or a certificate was turned down.
    pub is_refused: bool,
    pub are_all_down: bool,
}

impl Listener {
    pub fn trouble(&self) -> Trouble {
        self.trouble.lock().clone()
    }

    pub fn forget(&self) {
        *self.trouble.lock() = Trouble::default();
    }

    pub fn take_end(&self) -> Option<i64> {
        self.end.lock().take()
    }

    pub fn take_undelivered(&self) -> Option<(String, KafkaError)> {
        self.undelivered.lock().take()
    }

    fn note(&self, cause: &str, is_refused: bool) {
        let mut trouble = self.trouble.lock();
        if is_refused || !trouble.is_refused {
            // Before it stand a thread's and a broker's names, and after it the state of the connection.
            let cause = cause.split_once("]: ").filter(|_| cause.starts_with('[')).map_or(cause, |(_, rest)| rest);
            let cause = cause.rsplit_once(" (after ").map_or(cause, |(cause, _)| cause);
            (trouble.cause, trouble.is_refused) = (Some(cause.to_owned()), is_refused);
        }
    }
}

impl ClientContext for Listener {
    /// A connection that the broker has closed is only logged.
    fn log(&self, _level: RDKafkaLogLevel, facility: &str, message: &str) {
        if facility == "FAIL" {
            self.note(message, false);
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, Authentication, GroupAuthorizationFailed, PartitionEOF, SSL};
        match error.rdkafka_error_code() {
            // The bindings give this offset in no other way.
            Some(PartitionEOF) => {
                let after = reason.split_once("at offset ").and_then(|(_, after)| after.split(' ').next());
                *self.end.lock() = after.and_then(|offset| offset.parse().ok());
            }
            Some(AllBrokersDown) => self.trouble.lock().are_all_down = true,
            Some(GroupAuthorizationFailed) => {}
            code => self.note(reason, matches!(code, Some(Authentication | SSL))),
        }
    }
}

impl ConsumerContext for Listener {}

impl ProducerContext for Listener {
    type DeliveryOpaque = ();

    fn delivery(&self, outcome: &DeliveryResult, (): ()) {
        if let Err((error, record)) = outcome {
            self.undelivered.lock().get_or_insert_with(|| (record.topic().to_owned(), error.clone()));
        }
    }
}
