//! Fetching ranges of one topic's partitions.
//!
//! The last offset of a range need not be a record: it may be compacted, aborted, or a transaction's marker. So a range
//! also ends at a later record, or where the client reports that it has passed the range and met the partition's end.

use std::time::{Duration, Instant};

use deltaic_storage::unless_it_panics;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message, Timestamp};

use super::consumer::{Consumer, list};
use super::{Cluster, reason};
use crate::kafka::failure;
use crate::kafka::position::Partition;
use crate::kafka::records::{Header, Record, Records};
use crate::kafka::scan::{Pause, Ranges};
use crate::{Error, Result};

const MOMENT: Duration = Duration::from_millis(100);

pub(in crate::kafka) struct Fetch<'a> {
    cluster: &'a Cluster,
    consumer: Consumer,
    topic: &'a str,
    /// Those that the client still fetches, which it does past their ranges too.
    assigned: Vec<i32>,
    patience: Duration,
    /// For how long nothing of use has come.
    silence: Duration,
}

impl Cluster {
    pub fn fetch<'a>(&'a self, topic: &'a str, ranges: &Ranges, patience: Duration) -> Result<Fetch<'a>> {
        let (consumer, assigned) = (self.consumer()?, ranges.keys().copied().collect());
        let fetch = Fetch { cluster: self, consumer, topic, assigned, patience, silence: Duration::ZERO };
        fetch.consumer.0.context().forget();
        let starts = list(ranges.iter().map(|(&partition, range)| (topic, partition, range.start)));
        starts.and_then(|starts| fetch.consumer.0.assign(&starts)).map_err(|error| fetch.fault(error))?;
        Ok(fetch)
    }
}

impl Fetch<'_> {
    /// Moves records from `ranges` to `records`.
    pub fn fill(&mut self, ranges: &mut Ranges, records: &mut Records) -> Result<Pause> {
        use RDKafkaErrorCode::*;
        let (consumer, began, mut has_moved) = (&self.consumer.0, Instant::now(), false);
        while !ranges.is_empty() && !records.is_full() {
            match consumer.poll(MOMENT) {
                Some(Ok(message)) => {
                    let (partition, offset) = (message.partition(), message.offset());
                    let Some(range) = ranges.get_mut(&partition) else {
                        if self.assigned.extract_if(.., |it| *it == partition).count() > 0 {
                            let done = list([(self.topic, partition, offset)].into_iter());
                            done.and_then(|done| consumer.incremental_unassign(&done)).map_err(|it| self.fault(it))?;
                        }
                        continue;
                    };
                    if range.contains(&offset) {
                        records.push(record(&message, records.wants_headers())?);
                    }
                    (range.start, has_moved) = (range.start.max(offset.saturating_add(1)), true);
                    if range.is_empty() {
                        ranges.remove(&partition);
                    }
                }
                // A replica that lags ends earlier, and then more is to come.
                Some(Err(KafkaError::PartitionEOF(partition))) => {
                    let end = consumer.context().take_end();
                    if ranges.get(&partition).is_some_and(|range| Some(range.end) <= end) {
                        ranges.remove(&partition);
                        has_moved = true;
                    }
                }
                Some(Err(KafkaError::MessageConsumption(AutoOffsetReset))) => return Ok(Pause::OutOfRange),
                // The client connects again by itself, and the group is of no use to it.
                Some(Err(KafkaError::MessageConsumption(
                    AllBrokersDown
                    | Authentication
                    | BrokerTransportFailure
                    | GroupAuthorizationFailed
                    | OperationTimedOut
                    | Resolve
                    | SSL,
                )))
                | None => break,
                Some(Err(error)) => return Err(self.fault(error)),
            }
        }
        self.silence = if has_moved { Duration::ZERO } else { self.silence + began.elapsed() };
        if self.silence > self.patience {
            let silence = format!("nothing of `{}` has come for {} s", self.topic, self.patience.as_secs_f64());
            return Err(self.cluster.unreachable(consumer.context().trouble(), silence));
        }
        Ok(Pause::ForNow)
    }

    /// Keeps the client for the next use.
    pub fn finish(self) {
        if self.consumer.0.unassign().is_ok() {
            self.cluster.consumers.lock().push(self.consumer);
        }
    }

    fn fault(&self, error: KafkaError) -> Error {
        use RDKafkaErrorCode::*;
        let code = error.rdkafka_error_code();
        if code == Some(TopicAuthorizationFailed) {
            return self.cluster.forbidden(&format!("`{}`", self.topic));
        }
        let may_pass =
            !matches!(code, Some(BadCompression | BadMessage | InvalidMessage | MessageSizeTooLarge | NotImplemented));
        Error::Kafka { message: format!("cannot read the topic `{}`: {}", self.topic, reason(error)), may_pass }
    }
}

#[inline]
fn record<'m>(message: &'m BorrowedMessage, has_headers: bool) -> Result<Record<'m>> {
    let (millis, timestamp_type) = match message.timestamp() {
        Timestamp::NotAvailable => (-1, -1),
        Timestamp::CreateTime(millis) => (millis, 0),
        Timestamp::LogAppendTime(millis) => (millis, 1),
    };
    Ok(Record {
        key: message.key(),
        value: message.payload(),
        partition: message.partition(),
        offset: message.offset(),
        millis,
        timestamp_type,
        headers: if has_headers { headers(message)? } else { Vec::new() },
    })
}

/// The bindings panic at a key that is not UTF-8, and have no call that does not.
fn headers<'m>(message: &'m BorrowedMessage) -> Result<Vec<Header<'m>>> {
    let all = || message.headers().into_iter().flat_map(|all| all.iter()).map(|it| (it.key, it.value)).collect();
    unless_it_panics(all).ok_or_else(|| {
        let (partition, offset) = (Partition::new(message.topic(), message.partition()), message.offset());
        failure(format!("a header's key at offset {offset} of {partition} is not UTF-8; take out `includeHeaders`"))
    })
}
