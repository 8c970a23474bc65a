//! A range of offsets in each partition.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::options::Options;
use super::position::{KafkaPosition, Partition};
use super::{KafkaScan, KafkaSource};
use crate::morsel::share;
use crate::{Error, Result};

/// Each is held in memory until its turn, with a position of its own.
const MOST_SLICES: u64 = 1000;

#[derive(Clone)]
pub struct KafkaBatch {
    pub(super) source: KafkaSource,
    /// One for each mark of the position.
    starts: Vec<i64>,
    position: KafkaPosition,
    pub(super) losses: Losses,
}

impl KafkaBatch {
    pub(super) fn new(source: KafkaSource, starts: Vec<i64>, position: KafkaPosition, losses: Losses) -> Self {
        Self { source, starts, position, losses }
    }

    pub(super) fn empty(source: KafkaSource, position: KafkaPosition) -> Self {
        let (starts, losses) = (position.marks.iter().map(|mark| mark.next).collect(), Losses::new(&source.options));
        Self { source, starts, position, losses }
    }

    /// Where a flow stands that has read it.
    pub fn position(&self) -> &KafkaPosition {
        &self.position
    }

    /// The nothing that follows it.
    pub fn emptied(&self) -> Self {
        Self::empty(self.source.clone(), self.position.clone())
    }

    /// How many it spans. Compaction and transactions leave fewer records.
    pub fn offsets(&self) -> u64 {
        self.ranges().map(|(_, range)| range.end.abs_diff(range.start)).fold(0, u64::saturating_add)
    }

    /// Whether it is the very batch that ended at `position`, of a source that is no stream.
    pub fn is_unchanged_since(&self, position: &KafkaPosition) -> Result<bool> {
        let stored = position.marks.iter().map(|mark| (&mark.partition, mark.first..mark.next));
        Ok(self.ranges().eq(stored) && self.source.loss_behind(position)?.is_none())
    }

    /// As `maxOffsetsPerTrigger` cuts it. There is at least one.
    pub fn slices(self) -> Vec<Self> {
        let Some(most) = self.source.options.batch_offsets else { return vec![self] };
        let (most, mut rest, mut slices) = (most.get().max(self.offsets().div_ceil(MOST_SLICES)), self, Vec::new());
        while rest.offsets() > most {
            let lengths = Vec::from_iter(rest.ranges().map(|(_, range)| range.end.abs_diff(range.start)));
            let mut slice = rest.clone();
            for ((mark, start), share) in
                slice.position.marks.iter_mut().zip(&mut rest.starts).zip(shares(&lengths, most))
            {
                *start = start.saturating_add_unsigned(share);
                mark.next = *start;
            }
            slices.push(slice);
        }
        slices.push(rest);
        slices
    }

    /// `columns` are positions among [`KafkaSource::columns`].
    pub fn scan(&self, columns: &[usize]) -> KafkaScan {
        KafkaScan::new(self, columns)
    }

    /// Those since it was last asked.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.losses.warnings.lock())
    }

    pub(super) fn ranges(&self) -> impl Iterator<Item = (&Partition, Range<i64>)> {
        self.position.marks.iter().zip(&self.starts).map(|(mark, &start)| (&mark.partition, start..mark.next))
    }
}

/// Divides `budget`, which is less than their sum, in proportion to `lengths`.
fn shares(lengths: &[u64], budget: u64) -> impl Iterator<Item = u64> {
    let total = lengths.iter().copied().fold(0, u64::saturating_add);
    lengths.iter().scan(0_u64, move |sum, &length| {
        let before = std::mem::replace(sum, sum.saturating_add(length));
        Some(share(budget, *sum, total) - share(budget, before, total))
    })
}

/// Does with lost records as `failOnDataLoss` says.
#[derive(Clone)]
pub(super) struct Losses {
    fails: bool,
    warnings: Arc<Mutex<Vec<String>>>,
}

impl Losses {
    pub fn new(options: &Options) -> Self {
        Self { fails: options.fails_on_loss, warnings: Arc::default() }
    }

    pub fn note(&self, loss: String) -> Result<()> {
        if self.fails {
            return Err(Error::KafkaDataLoss(loss));
        }
        self.warn(format!("{loss}; it goes on with all that is there, since `failOnDataLoss` is false"));
        Ok(())
    }

    pub fn warn(&self, warning: String) {
        self.warnings.lock().push(warning);
    }
}
