//! Sending records, and waiting until they are acknowledged.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _};

use super::{Cluster, Listener, reason};
use crate::kafka::failure;
use crate::kafka::sink::Outgoing;
use crate::{Error, Result};

const DEFAULTS: [(&str, &str); 5] = [
    // As Java's, so that a key goes to the same partition, and the same records are too large.
    ("partitioner", "murmur2_random"),
    ("message.max.bytes", "1048576"),
    ("message.timeout.ms", "30000"),
    ("queue.buffering.max.kbytes", "65536"),
    // How long a topic may take to appear.
    ("topic.metadata.propagation.max.ms", "3000"),
];
const MOMENT: Duration = Duration::from_millis(2);

pub(super) type Producer = BaseProducer<Listener>;

/// The records of one batch.
pub(in crate::kafka) struct Delivery {
    cluster: Arc<Cluster>,
    producer: Producer,
}

impl Delivery {
    /// Fails soon if the cluster cannot be reached, where a record would wait for its timeout.
    pub fn begin(cluster: &Arc<Cluster>, topic: &str) -> Result<Self> {
        // The client's own retries then keep the order and repeat nothing. As in Java, settings that rule it out win.
        let number = |name| cluster.settings.get(name).and_then(|value| value.parse::<i64>().ok());
        let is_idempotent = number("acks") != Some(1)
            && number("retries") != Some(0)
            && number("max.in.flight.requests.per.connection") <= Some(5);
        let defaults =
            [&DEFAULTS[..], &[("enable.idempotence", if is_idempotent { "true" } else { "false" })]].concat();
        let idle = cluster.producers.lock().pop();
        let producer = idle.map_or_else(|| cluster.connect(&defaults), Ok)?;
        let listen = |time: Duration| producer.poll(time.max(MOMENT));
        cluster.ask((producer.context(), listen), |wait| producer.client().fetch_metadata(Some(topic), wait))?;
        Ok(Self { cluster: cluster.clone(), producer })
    }

    pub fn send(&mut self, Outgoing { topic, partition, key, value, headers }: &Outgoing) -> Result<()> {
        let add = |all: OwnedHeaders, &(key, value): &(&str, Option<&[u8]>)| all.insert(Header { key, value });
        let headers = (!headers.is_empty()).then(|| headers.iter().fold(OwnedHeaders::new(), add));
        let mut record =
            BaseRecord { partition: *partition, key: *key, payload: *value, headers, ..BaseRecord::to(topic) };
        let mut was_empty = false;
        loop {
            record = match self.producer.send(record) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), _)) if was_empty => {
                    return Err(failure(format!(
                        "a record for `{topic}` is larger than `kafka.queue.buffering.max.kbytes`"
                    )));
                }
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), record)) => record,
                Err((error, _)) => return Err(self.fault(topic, error)),
            };
            self.wait()?;
            was_empty = self.producer.in_flight_count() == 0;
        }
    }

    /// Keeps the client for the next use.
    pub fn finish(self) -> Result<()> {
        while self.producer.in_flight_count() > 0 {
            self.wait()?;
        }
        self.cluster.producers.lock().push(self.producer);
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        self.producer.poll(MOMENT);
        self.cluster.host.go_on()?;
        self.producer.context().take_undelivered().map_or(Ok(()), |(topic, error)| Err(self.fault(&topic, error)))
    }

    fn fault(&self, topic: &str, error: KafkaError) -> Error {
        use RDKafkaErrorCode::*;
        let servers = &self.cluster.settings.servers;
        match error.rdkafka_error_code() {
            Some(TopicAuthorizationFailed) => self.cluster.forbidden(&format!("`{topic}`")),
            Some(UnknownTopic | UnknownTopicOrPartition) => {
                failure(format!("Kafka at {servers} has no topic `{topic}`"))
            }
            Some(UnknownPartition) => failure(format!("a row's `partition` is none of the topic `{topic}`")),
            Some(MessageSizeTooLarge) => failure(format!(
                "a record is too large for `{topic}`; raise `kafka.max.request.size`, or the topic's max.message.bytes"
            )),
            Some(
                InvalidRecord | InvalidTopic | InvalidTimestamp | MessageBatchTooLarge | ClusterAuthorizationFailed,
            ) => failure(format!("the topic `{topic}` refuses a record: {}", reason(error))),
            _ => self.cluster.unreachable(self.producer.context().trouble(), reason(error)),
        }
    }
}
