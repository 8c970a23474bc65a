//! The `kafka.*` options. They are written for Java's client, and become librdkafka's settings.

use std::collections::BTreeMap;

use deltaic_sql::{Diagnostic, ReadOption, Span};

use super::client;
use super::jaas::{self, Login};
use crate::options::{Given, invalid, mistake};

const PREFIX: &str = "kafka.";
/// Longer than any word of the labels around a key.
const SHORTEST_KEY_LINE: usize = 16;

/// These tune Java's threads and buffers, or a consumer group, which is never joined.
const WITHOUT_EFFECT: [&str; 24] = [
    "auto.commit.interval.ms",
    "buffer.memory",
    "client.dns.lookup",
    "default.api.timeout.ms",
    "fetch.max.wait.ms",
    "fetch.min.bytes",
    "group.instance.id",
    "heartbeat.interval.ms",
    "max.block.ms",
    "max.poll.interval.ms",
    "max.poll.records",
    "metadata.max.idle.ms",
    "metric.reporters",
    "partition.assignment.strategy",
    "receive.buffer.bytes",
    "sasl.kerberos.service.name",
    "send.buffer.bytes",
    "session.timeout.ms",
    "socket.connection.setup.timeout.max.ms",
    "ssl.enabled.protocols",
    "ssl.keymanager.algorithm",
    "ssl.protocol",
    "ssl.secure.random.implementation",
    "ssl.trustmanager.algorithm",
];

/// Java's names and librdkafka's aliases, each with the one name that it has here.
const RENAMED: [(&str, &str); 10] = [
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    ("max.request.size", "message.max.bytes"),
    ("message.send.max.retries", "retries"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("request.required.acks", "acks"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("ssl.keystore.key", "ssl.key.pem"),
    ("ssl.truststore.certificates", "ssl.ca.pem"),
];

const USE_A_PASSWORD: &str = "use the mechanism PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, or a client certificate";

/// By a part of the name, each with the remedy.
const REFUSED: [(&str, &str); 11] = [
    ("auto.offset.reset", "use `startingOffsets`"),
    ("auto.commit", "offsets are kept in the table's own commits"),
    ("serializer", "keys and values are bytes; convert them in the query"),
    ("callback.handler.class", USE_A_PASSWORD),
    ("sasl.kerberos.", USE_A_PASSWORD),
    ("sasl.oauthbearer.", USE_A_PASSWORD),
    (".class", "no Java code runs here"),
    ("transactional.id", "a sink delivers at least once, without transactions"),
    ("enable.partition.eof", "take it out"),
    ("fetch.wait.max.ms", "take it out"),
    ("plugin.library.paths", "take it out"),
];

/// The client's options that have not been dealt with, by librdkafka's names.
type ByName<'a> = BTreeMap<String, &'a ReadOption>;

/// It holds passwords, so it is never printed.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Settings {
    pub servers: String,
    /// By librdkafka's names.
    pub entries: BTreeMap<String, String>,
    /// They are read when a client is made, so a pipeline validates without them.
    pub key_files: Vec<KeyFile>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct KeyFile {
    /// The option that names it.
    pub option: String,
    pub path: String,
    /// The settings that get its certificates and its private key.
    pub fills: [Option<&'static str>; 2],
    /// Of a PKCS12 file. Any other is PEM.
    pub password: Option<String>,
}

/// What the options hold that no message may show: each password, and its parts that no source spells with escapes.
pub fn kafka_passwords(options: &[ReadOption]) -> Vec<String> {
    let of_option = |ReadOption { name, value, .. }: &ReadOption| match name.to_lowercase() {
        name if name.contains("jaas") => jaas::passwords(value),
        name if name.contains("password") || name.contains("secret") => vec![value.clone()],
        _ if value.contains("PRIVATE KEY") => {
            value.split([' ', '\n', '-']).filter(|line| line.len() >= SHORTEST_KEY_LINE).map(str::to_owned).collect()
        }
        _ => Vec::new(),
    };
    let passwords = Vec::from_iter(options.iter().flat_map(of_option));
    let parts = passwords.iter().flat_map(|password| password.split(['\\', '"', '\''])).map(str::to_owned);
    parts.chain(passwords.iter().cloned()).collect()
}

/// The client's options, and the others.
pub(super) fn split(options: &[ReadOption]) -> (Vec<ReadOption>, Vec<ReadOption>) {
    options.iter().cloned().partition(|option| option.name.to_lowercase().starts_with(PREFIX))
}

impl Settings {
    /// Takes `bootstrapServers` and its like from `others`.
    pub fn new(options: &[ReadOption], others: &mut Given, at: Span) -> Result<Self, Diagnostic> {
        client::check_is_built(at)?;
        if let Some(option) = others.either("serviceCredential", "databricks.serviceCredential") {
            return Err(Diagnostic::unsupported(format!("`{}`", option.name), option.at).with_help(USE_A_PASSWORD));
        }
        let mut given: ByName = options.iter().map(|option| (own_name(option), option)).collect();
        let servers = given.remove("bootstrap.servers").or(others.take("bootstrapServers"));
        let servers =
            servers.map(|option| option.value.trim()).filter(|servers| !servers.is_empty()).ok_or_else(|| {
                mistake("Kafka needs the option `kafka.bootstrap.servers` or `bootstrapServers`, as in 'host:9092'", at)
            })?;
        let (entries, key_files) = (BTreeMap::new(), take_key_files(&mut given)?);
        let mut settings = Self { servers: servers.to_owned(), entries, key_files };
        settings.log_in(&mut given, at)?;
        if let Some(option) = given.get("ssl.enabled.protocols").filter(|option| !option.value.contains("TLSv1.2")) {
            let reason =
                "`kafka.ssl.enabled.protocols` without TLSv1.2 is not supported; only the broker can rule it out";
            return Err(mistake(reason, option.at));
        }
        for (name, option) in given.into_iter().filter(|(name, _)| !WITHOUT_EFFECT.contains(&name.as_str())) {
            settings.set(name, option)?;
        }
        Ok(settings)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.entries.get(name).map(String::as_str)
    }

    fn set(&mut self, name: String, option: &ReadOption) -> Result<(), Diagnostic> {
        let value = match (name.as_str(), option.value.trim()) {
            ("enable.auto.commit" | "allow.auto.create.topics", value) if value.eq_ignore_ascii_case("false") => {
                "false"
            }
            ("ssl.endpoint.identification.algorithm", "") => "none",
            ("acks", "0") => return Err(invalid(option, "1 or all, since a sink waits to be acknowledged")),
            (_, value) => match REFUSED.iter().find(|(part, _)| name.contains(part)) {
                Some((_, help)) => {
                    return Err(mistake(format!("`{}` cannot be set", option.name), option.at).with_help(*help));
                }
                None if name.contains("password") => &option.value,
                None => value,
            },
        };
        client::check_setting(&name, value)
            .map_err(|reason| mistake(format!("Kafka's client refuses `{}`: {reason}", option.name), option.at))?;
        self.entries.insert(name, value.to_owned());
        Ok(())
    }

    /// Checks the mechanism, and takes the user and the password out of the JAAS line.
    fn log_in(&mut self, given: &mut ByName, at: Span) -> Result<(), Diagnostic> {
        let (line, mechanism) = (given.remove("sasl.jaas.config"), given.remove("sasl.mechanism"));
        if !given.get("security.protocol").is_some_and(|it| it.value.to_uppercase().contains("SASL")) {
            return Ok(());
        }
        let refusal = |what: String, at| Diagnostic::unsupported(what, at).with_help(USE_A_PASSWORD);
        let mechanism =
            mechanism.ok_or_else(|| refusal("Kerberos, the default of `kafka.sasl.mechanism`,".into(), at))?;
        match mechanism.value.trim().to_uppercase() {
            name if matches!(&*name, "PLAIN" | "SCRAM-SHA-256" | "SCRAM-SHA-512") => {
                self.entries.insert("sasl.mechanism".into(), name);
            }
            name if name == "GSSAPI" => return Err(refusal("Kerberos (GSSAPI)".into(), mechanism.at)),
            name => return Err(refusal(format!("the SASL mechanism {name}"), mechanism.at)),
        }
        let incomplete = |at| {
            mistake("SASL needs a user and a password in `kafka.sasl.jaas.config`", at)
                .with_help(r#"write it as 'PlainLoginModule required username="..." password="...";'"#)
        };
        let Some(line) = line else {
            let is_given = ["sasl.username", "sasl.password"].iter().all(|name| given.contains_key(*name));
            return if is_given { Ok(()) } else { Err(incomplete(at)) };
        };
        let Login { module, mut options } = Login::parse(&line.value).ok_or_else(|| incomplete(line.at))?;
        if !matches!(&*module, "PlainLoginModule" | "ScramLoginModule") {
            return Err(refusal(format!("the login module `{module}`"), line.at));
        }
        if options.get("tokenauth").is_some_and(|it| it.eq_ignore_ascii_case("true")) {
            return Err(refusal("a delegation token".into(), line.at));
        }
        for name in ["username", "password"] {
            self.entries.insert(format!("sasl.{name}"), options.remove(name).ok_or_else(|| incomplete(line.at))?);
        }
        Ok(())
    }
}

fn own_name(option: &ReadOption) -> String {
    let name = option.name.to_lowercase().split_off(PREFIX.len());
    RENAMED.iter().find(|(java, _)| *java == name).map_or(name, |(_, own)| (*own).to_owned())
}

fn take_key_files(given: &mut ByName) -> Result<Vec<KeyFile>, Diagnostic> {
    let (authorities, certificate, key) = (Some("ssl.ca.pem"), Some("ssl.certificate.pem"), Some("ssl.key.pem"));
    let mut files = Vec::new();
    let mut add = |location: Option<&ReadOption>, fills, password| {
        files.extend(location.map(|it| KeyFile { option: it.name.clone(), path: it.value.clone(), fills, password }));
    };
    for (store, fills) in [("truststore", [authorities, None]), ("keystore", [certificate, key])] {
        let [location, password, kind] =
            ["location", "password", "type"].map(|it| given.remove(&format!("ssl.{store}.{it}")));
        // Java also reads a PKCS12 file under the type JKS, and `keytool` has made no other kind since Java 9.
        let is_pem = match kind.map(|kind| (kind, kind.value.trim().to_uppercase())) {
            Some((kind, name)) if !matches!(&*name, "PEM" | "PKCS12" | "JKS") => {
                return Err(invalid(kind, "PEM or PKCS12"));
            }
            kind => kind.is_some_and(|(_, name)| name == "PEM"),
        };
        add(location, fills, (!is_pem).then(|| password.map(|it| it.value.clone()).unwrap_or_default()));
    }
    for (name, fills) in [("ca", [authorities, None]), ("certificate", [certificate, None]), ("key", [None, key])] {
        add(given.remove(&format!("ssl.{name}.location")), fills, None);
    }
    Ok(files)
}
