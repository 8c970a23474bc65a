//! Records between two jobs. Each task leaves one run in the format of the state store, which has a shard's records
//! under the numbers of their pieces. No manifest names it, so a vacuum takes one that a crash has left.

use deltaic_sql::plan::{Column, Expr, Query};
use deltaic_storage::state::{Keyspace, Run, Shard, StateFolder};
use deltaic_vector::{BATCH_ROWS, Batch, RowCodec};
use rayon::prelude::*;
use roaring::RoaringTreemap;
use serde::{Deserialize, Serialize};

use super::Share;
use crate::expression::{Scope, evaluate_all};
use crate::records::{Record, RecordBuffer, ShardedRecords, encode, gather};
use crate::{Batches, Error, Execution, Memory, Morsels, Result};

/// What is read at a go: few requests to an object store, and little memory.
const PIECE_BYTES: usize = 4 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Exchange {
    runs: Vec<Run>,
    records: u64,
    bytes: u64,
}

impl Exchange {
    pub fn write(records: &ShardedRecords, folder: &StateFolder) -> Result<Self> {
        let (mut run, mut piece, mut bytes) = (folder.writer(), Vec::new(), 0);
        for shard in Shard::all() {
            let mut number = 0_u32;
            let mut put = |piece: &mut Vec<u8>, least_bytes: usize| {
                if piece.len() >= least_bytes {
                    run.put(shard, &number.to_be_bytes(), piece)?;
                    (number, bytes) = (number + 1, bytes + piece.len() as u64);
                    piece.clear();
                }
                Ok(())
            };
            records.drain(shard, |chunk| {
                piece.extend(chunk);
                put(&mut piece, PIECE_BYTES)
            })?;
            put(&mut piece, 1)?;
        }
        let runs = Vec::from_iter(run.finish()?);
        folder.sync(&runs)?;
        Ok(Self { runs, records: records.len() as u64, bytes })
    }

    /// The query's rows, each in the shard of its `keys`.
    pub fn of_rows(execution: &Execution, query: &Query, keys: &[Expr], folder: &StateFolder) -> Result<Self> {
        let (scope, codec) = (Scope::new(&query.columns, execution.context), row_codec(&query.columns));
        let key_codec = RowCodec::keys(keys.iter().map(|key| key.data_type.clone()));
        let keys: Vec<_> = keys.iter().map(|key| scope.compile(key)).collect();
        let [records] = gather(execution.query(query)?, &execution.memory, |batch, [records]| {
            let keys = encode(&key_codec, &evaluate_all(&keys, batch)?, batch.rows());
            let rows = encode(&codec, batch.columns(), batch.rows());
            let mut pairs = keys.iter().zip(rows.iter());
            pairs.try_for_each(|(key, values)| records.push(Shard::of(key), Record { key: &[], tag: &[], values }))
        })?;
        Self::write(&ShardedRecords::new(records), folder)
    }

    /// Each is of some kind, and of the file of some number. Those of one file lie in one shard.
    pub fn of_positions<'p>(
        positions: impl Iterator<Item = (u8, u32, &'p RoaringTreemap)>,
        folder: &StateFolder,
        memory: &Memory,
    ) -> Result<Self> {
        let (mut records, mut values) = (RecordBuffer::new(memory.reserve()), Vec::new());
        for (kind, file, rows) in positions {
            values.clear();
            rows.serialize_into(&mut values).expect("memory takes all that is written");
            let key = &file.to_be_bytes();
            records.push(Shard::of(key), Record { key, tag: &[kind], values: &values })?;
        }
        Self::write(&ShardedRecords::new(vec![records]), folder)
    }

    pub fn plus(mut self, later: Self) -> Self {
        self.runs.extend(later.runs);
        Self { runs: self.runs, records: self.records + later.records, bytes: self.bytes + later.bytes }
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn paths(&self, folder: &StateFolder) -> impl Iterator<Item = String> {
        self.runs.iter().map(|run| folder.path(run))
    }
}

fn row_codec<'c>(columns: impl IntoIterator<Item = &'c Column>) -> RowCodec {
    RowCodec::exact(columns.into_iter().map(|column| column.data_type.clone()))
}

/// One task's shards of an exchange. No file stays open, since there is one for each task that sent.
pub(crate) struct Inbox {
    sent: Exchange,
    folder: StateFolder,
    share: Share,
}

impl Inbox {
    pub fn new(sent: Exchange, folder: &StateFolder, share: Share) -> Self {
        Self { sent, folder: folder.clone(), share }
    }

    pub fn estimated_records(&self) -> usize {
        (self.sent.records / u64::from(self.share.count)) as usize
    }

    /// None of a shard that is another task's.
    pub fn read(&self, shard: Shard) -> Result<Vec<Vec<u8>>> {
        let runs = if self.share.of_shards().contains(&shard.index()) { &self.sent.runs[..] } else { &[] };
        runs.par_iter().flat_map_iter(|run| self.pieces(run, shard)).collect()
    }

    /// What [`Exchange::of_positions`] took.
    pub fn for_each_positions(&self, mut visit: impl FnMut(u8, u32, RoaringTreemap)) -> Result<()> {
        for shard in self.share.shards() {
            for Record { key, tag, values } in self.read(shard)?.iter().flat_map(|piece| Record::all_in(piece)) {
                let (Ok(file), [kind], Ok(rows)) = (key.try_into(), tag, RoaringTreemap::deserialize_from(values))
                else {
                    return Err(Error::UnreadableState);
                };
                visit(*kind, u32::from_be_bytes(file), rows);
            }
        }
        Ok(())
    }

    /// What [`Exchange::of_rows`] took.
    pub fn into_rows<'c>(self, columns: impl IntoIterator<Item = &'c Column>) -> Box<dyn Morsels> {
        Box::new(SentRows { shards: self.share.shards().collect(), codec: row_codec(columns), inbox: self })
    }

    /// They end after an error.
    fn pieces(&self, run: &Run, shard: Shard) -> impl Iterator<Item = Result<Vec<u8>>> + use<> {
        let mut keyspace = Keyspace::default();
        keyspace.push_layer(vec![run.clone()]);
        let (reader, mut next) = (self.folder.reader(&keyspace), Some(0_u32));
        std::iter::from_fn(move || {
            let (number, mut piece) = (next.take()?, None);
            if let Err(error) = reader.probe(shard, &[&number.to_be_bytes()], |_, bytes| piece = Some(bytes.to_vec())) {
                return Some(Err(error.into()));
            }
            next = piece.as_ref().is_some_and(|piece| piece.len() >= PIECE_BYTES).then_some(number + 1);
            piece.map(Ok)
        })
    }
}

/// A morsel is what one task has sent to one shard.
struct SentRows {
    inbox: Inbox,
    shards: Vec<Shard>,
    codec: RowCodec,
}

impl Morsels for SentRows {
    fn count(&self) -> usize {
        self.shards.len() * self.inbox.sent.runs.len()
    }

    fn read(&self, morsel: usize) -> Result<Batches<'_>> {
        let runs = &self.inbox.sent.runs;
        let decode = |piece: Vec<u8>| {
            let rows: Vec<_> = Record::all_in(&piece).map(|record| record.values).collect();
            rows.chunks(BATCH_ROWS).map(|rows| Ok(Batch::new(self.codec.decode(rows)?, rows.len()))).collect()
        };
        let pieces = self.inbox.pieces(&runs[morsel % runs.len()], self.shards[morsel / runs.len()]);
        Ok(Box::new(pieces.flat_map(move |piece| piece.map_or_else(|error| vec![Err(error)], decode))))
    }

    fn estimated_bytes(&self) -> u64 {
        self.inbox.sent.bytes / u64::from(self.inbox.share.count)
    }
}
