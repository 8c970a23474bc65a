//! Asking for partitions and offsets.

use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::{Cluster, Listener};
use crate::Result;
use crate::kafka::position::{Offsets, Partition};

const DEFAULTS: [(&str, &str); 10] = [
    // The library assigns partitions only to a consumer that has one. It is never joined, and nothing is committed.
    ("group.id", "deltaic"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "error"),
    ("isolation.level", "read_committed"),
    ("check.crcs", "true"),
    // Only what is known to be there is fetched, so a broker has nothing to wait for.
    ("enable.partition.eof", "true"),
    ("fetch.wait.max.ms", "5"),
    // Few records are fetched ahead, so they are still in cache; and the fetcher looks again before they run out.
    ("queued.min.messages", "20000"),
    ("fetch.queue.backoff.ms", "2"),
];

pub(super) struct Consumer(pub BaseConsumer<Listener>);

impl Consumer {
    /// Serves all that is queued, and all that comes within `time`.
    fn listen(&self, time: Duration) {
        let began = Instant::now();
        while self.0.poll(time.saturating_sub(began.elapsed()).max(Duration::from_micros(100))).is_some() {}
    }
}

/// The bindings would wait a tenth of a second for the same.
impl Drop for Consumer {
    fn drop(&mut self) {
        if self.0.close_queue().is_ok() {
            while !self.0.closed() {
                self.0.poll(Duration::from_millis(1));
            }
        }
    }
}

impl Cluster {
    /// Of one topic or of all. A topic that does not exist has none.
    pub fn partitions(&self, topic: Option<&str>) -> Result<Vec<Partition>> {
        let partitions = self.ask_consumer(|consumer, wait| {
            let mut partitions = Vec::new();
            for topic in consumer.fetch_metadata(topic, wait)?.topics() {
                match topic.error().map(RDKafkaErrorCode::from) {
                    None => {
                        partitions.extend(topic.partitions().iter().map(|it| Partition::new(topic.name(), it.id())))
                    }
                    Some(RDKafkaErrorCode::UnknownTopicOrPartition) => {}
                    Some(RDKafkaErrorCode::TopicAuthorizationFailed) => return Ok(Err(format!("`{}`", topic.name()))),
                    Some(code) => return Err(KafkaError::MetadataFetch(code)),
                }
            }
            Ok(Ok(partitions))
        });
        partitions?.map_err(|topic| self.forbidden(&topic))
    }

    /// For each partition, the offset of its first record at or after a time. One that has none is left out, which
    /// cannot be at `EARLIEST` and `LATEST`.
    pub fn offsets(&self, times: Offsets) -> Result<Offsets> {
        if times.is_empty() {
            return Ok(times);
        }
        self.ask_consumer(|consumer, wait| {
            let answers = consumer
                .offsets_for_times(list(times.iter().map(|(it, time)| (&*it.topic, it.number, *time)))?, wait)?;
            let mut offsets = Offsets::new();
            for (answer, (partition, time)) in answers.elements().iter().zip(&times) {
                match (answer.error().map(|()| answer.offset())?, time) {
                    (Offset::Offset(offset), _) => _ = offsets.insert(partition.clone(), offset),
                    (_, 0..) => {}
                    _ => return Err(KafkaError::OffsetFetch(RDKafkaErrorCode::OffsetNotAvailable)),
                }
            }
            Ok(offsets)
        })
    }

    pub(super) fn consumer(&self) -> Result<Consumer> {
        let idle = self.consumers.lock().pop();
        idle.map_or_else(|| self.connect(&DEFAULTS).map(Consumer), Ok)
    }

    fn ask_consumer<T>(&self, question: impl Fn(&BaseConsumer<Listener>, Duration) -> KafkaResult<T>) -> Result<T> {
        let consumer = self.consumer()?;
        let answer =
            self.ask((consumer.0.context(), |time| consumer.listen(time)), |wait| question(&consumer.0, wait))?;
        self.consumers.lock().push(consumer);
        Ok(answer)
    }
}

pub(super) fn list<'a>(entries: impl Iterator<Item = (&'a str, i32, i64)>) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (topic, partition, offset) in entries {
        list.add_partition(topic, partition).set_offset(Offset::from_raw(offset))?;
    }
    Ok(list)
}
