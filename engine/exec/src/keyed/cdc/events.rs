//! The sink that gathers a batch of change events.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use deltaic_storage::state::Shard;
use deltaic_vector::{Batch, DataType, Field, RowCodec, Rows};

use super::{DigitCounts, Rules};
use crate::keyed::layout::Layout;
use crate::records::{Record, RecordBuffer, ShardedRecords};
use crate::{Error, Reservation, Result, Sink};

/// An event's tag is its sequence and then one of these, so at one sequence a delete comes before an upsert.
pub(super) const DELETE: u8 = 0;
pub(super) const UPSERT: u8 = 1;
/// An upsert of a flow with `IGNORE NULL UPDATES`.
pub(super) const PARTIAL_UPSERT: u8 = 2;

pub(super) trait Event<'a> {
    fn sequence(&self) -> &'a [u8];
    fn kind(&self) -> u8;

    fn is_upsert(&self) -> bool {
        self.kind() != DELETE
    }
}

impl<'a> Event<'a> for Record<'a> {
    #[inline]
    fn sequence(&self) -> &'a [u8] {
        &self.tag[..self.tag.len() - 1]
    }

    #[inline]
    fn kind(&self) -> u8 {
        self.tag[self.tag.len() - 1]
    }
}

/// Takes batches of [`Rules::event_columns`], then the sequence, a boolean that is true for a delete or a truncate,
/// and one that is true for a truncate.
pub struct CollectEvents {
    layout: Layout,
    sequences: RowCodec,
    upsert: u8,
}

/// The events of one batch, in no order.
pub struct Events {
    pub(super) records: ShardedRecords,
    /// The greatest sequence of a truncate.
    pub(super) truncated_at: Option<Vec<u8>>,
    pub(super) removals: u64,
    pub(super) digits: DigitCounts,
}

impl Events {
    /// How many are deletes or truncates.
    pub fn removals(&self) -> u64 {
        self.removals
    }
}

/// One worker's events, and the buffers that it encodes each batch into.
pub struct WorkerEvents {
    buffer: RecordBuffer,
    truncated_at: Option<Vec<u8>>,
    removals: u64,
    digits: DigitCounts,
    encoded: [Rows; 3],
}

impl CollectEvents {
    pub fn new(rules: &Rules, table: &[Field], sequence: DataType) -> Result<Self> {
        let columns = rules.event_columns(table);
        let layout = Layout::new(&columns, &rules.key_columns(&columns)?);
        Ok(Self { layout, sequences: RowCodec::keys([sequence]), upsert: UPSERT })
    }

    /// Whether the flow has `IGNORE NULL UPDATES`.
    pub fn ignoring_nulls(self, ignores_nulls: bool) -> Self {
        Self { upsert: if ignores_nulls { PARTIAL_UPSERT } else { UPSERT }, ..self }
    }
}

impl Sink for CollectEvents {
    type Local = WorkerEvents;
    type Output = Events;

    fn start(&self, memory: Reservation) -> Self::Local {
        let (digits, encoded) = Default::default();
        WorkerEvents { buffer: RecordBuffer::new(memory), truncated_at: None, removals: 0, digits, encoded }
    }

    fn push(&self, local: &mut Self::Local, batch: &Batch) -> Result<()> {
        let WorkerEvents { buffer, truncated_at, removals, digits, encoded: [keys, sequences, values] } = local;
        let [.., sequence, is_removal, is_truncate] = batch.columns() else {
            unreachable!("an event ends in a sequence and two flags")
        };
        if sequence.logical_null_count() > 0 {
            return Err(Error::NullSequence);
        }
        *digits = DigitCounts::of(sequence).plus(digits);
        [&mut *keys, sequences, values].into_iter().for_each(Rows::clear);
        self.layout.names.encode(batch.project(&self.layout.name_columns).columns(), batch.rows(), keys);
        self.layout.values.encode(batch.project(&self.layout.value_columns).columns(), batch.rows(), values);
        self.sequences.encode(std::slice::from_ref(sequence), batch.rows(), sequences);

        let (is_removal, is_truncate) = (is_removal.as_boolean(), is_truncate.as_boolean());
        *removals += is_removal.true_count() as u64;
        let mut tag = Vec::new();
        for (row, is_removal) in is_removal.iter().enumerate() {
            let (kind, values) = match is_removal {
                Some(true) if is_truncate.is_valid(row) && is_truncate.value(row) => {
                    *truncated_at = truncated_at.take().max(Some(sequences.get(row).to_vec()));
                    continue;
                }
                Some(true) => (DELETE, &[][..]),
                _ => (self.upsert, values.get(row)),
            };
            sequences.get(row).clone_into(&mut tag);
            tag.push(kind);
            let key = keys.get(row);
            buffer.push(Shard::of(key), Record { key, tag: &tag, values })?;
        }
        Ok(())
    }

    fn finish(&self, locals: Vec<Self::Local>) -> Result<Events> {
        Ok(Events {
            removals: locals.iter().map(|local| local.removals).sum(),
            digits: locals.iter().map(|local| &local.digits).fold(DigitCounts::default(), DigitCounts::plus),
            truncated_at: locals.iter().filter_map(|local| local.truncated_at.clone()).max(),
            records: ShardedRecords::new(locals.into_iter().map(|local| local.buffer).collect()),
        })
    }
}
