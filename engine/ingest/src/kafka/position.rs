//! How far a flow has read each partition.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Partition {
    pub topic: String,
    pub number: i32,
}

pub(super) type Offsets = BTreeMap<Partition, i64>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KafkaPosition {
    /// In the order of their partitions.
    pub(super) marks: Vec<Mark>,
    /// When the brokers were asked, in milliseconds.
    pub(super) seen_at: i64,
    /// Why records that were read are gone, if the marks have gone on and no longer show it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) forgone: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub partition: Partition,
    /// The flow has read the offsets from `first` up to `next`.
    pub first: i64,
    pub next: i64,
    /// All records before this offset were older than `seen_at`. The client does not tell a topic's id, so a newer
    /// record there is the sign that the topic was made anew.
    pub older: i64,
}

impl KafkaPosition {
    /// Those of which something has been read.
    pub fn topics(&self) -> BTreeSet<&str> {
        self.marks.iter().filter(|mark| mark.has_read()).map(|mark| mark.partition.topic.as_str()).collect()
    }

    pub(super) fn mark(&self, partition: &Partition) -> Option<&Mark> {
        self.marks.binary_search_by(|mark| mark.partition.cmp(partition)).ok().map(|at| &self.marks[at])
    }

    pub(super) fn is_at(&self, offsets: &Offsets) -> bool {
        self.marks.iter().map(|mark| (&mark.partition, &mark.next)).eq(offsets)
    }
}

impl Mark {
    pub fn has_read(&self) -> bool {
        self.first < self.next
    }
}

impl Partition {
    pub fn new(topic: &str, number: i32) -> Self {
        Self { topic: topic.to_owned(), number }
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "partition {} of `{}`", self.number, self.topic)
    }
}

#[cfg(test)]
mod tests {
    use super::{KafkaPosition, Mark, Partition};

    /// No fixture of stored tables can hold one, since writing it takes a broker.
    #[test]
    fn position_is_read_as_it_has_been_stored() {
        let stored = r#"{"marks":[{"partition":{"topic":"a","number":1},"first":2,"next":5,"older":4}],"seen_at":9}"#;
        let marks = vec![Mark { partition: Partition::new("a", 1), first: 2, next: 5, older: 4 }];
        assert_eq!(serde_json::from_str(stored).ok(), Some(KafkaPosition { marks, seen_at: 9, forgone: None }));
    }
}
