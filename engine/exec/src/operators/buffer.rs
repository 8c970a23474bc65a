//! Batches that wait to be read, any number of times: in memory while there is some to spare, and then on disk.

use std::collections::BTreeMap;
use std::sync::Arc;

use deltaic_vector::Batch;
use parking_lot::Mutex;

use crate::pipeline::Pipeline;
use crate::spill::{SpillFile, SpilledBatch};
use crate::{Batches, Memory, Morsels, Reservation, Result, Sink, held};

/// Clones share their batches.
#[derive(Clone)]
pub(crate) struct Buffer {
    pieces: Arc<Mutex<Pieces>>,
    spill: SpillFile,
    memory: Memory,
}

struct Pieces {
    /// By rank, and then in the order in which they came.
    ranked: BTreeMap<(i64, usize), Piece>,
    pushed: usize,
    memory: Reservation,
}

#[derive(Clone)]
enum Piece {
    Held { batch: Batch, bytes: usize },
    Spilled(SpilledBatch),
}

impl Buffer {
    pub fn new(memory: &Memory) -> Self {
        let pieces = Pieces { ranked: BTreeMap::new(), pushed: 0, memory: memory.reserve() };
        Self { pieces: Arc::new(pieces.into()), spill: SpillFile::default(), memory: memory.clone() }
    }

    pub fn push(&self, rank: i64, batch: &Batch) -> Result<()> {
        // The batch operators that read it must find room too.
        const SHARES: usize = 4;
        if batch.is_empty() {
            return Ok(());
        }
        let batch = held::compact(batch);
        let (bytes, held) = (held::memory(&batch), self.pieces.lock().memory.bytes());
        let (piece, bytes) = if self.memory.can_spare(SHARES * (held + bytes)) {
            (Piece::Held { batch, bytes }, bytes)
        } else {
            self.memory.count_spilled(bytes);
            (Piece::Spilled(self.spill.write(&batch)?), 0)
        };
        let Pieces { ranked, pushed, memory } = &mut *self.pieces.lock();
        ranked.insert((rank, *pushed), piece);
        *pushed += 1;
        memory.record(memory.bytes() + bytes);
        Ok(())
    }

    /// Drops the batches of no greater rank.
    pub fn forget_until(&self, rank: i64) {
        let Pieces { ranked, memory, .. } = &mut *self.pieces.lock();
        while let Some(first) = ranked.first_entry().filter(|first| first.key().0 <= rank) {
            if let Piece::Held { bytes, .. } = first.remove() {
                memory.record(memory.bytes() - bytes);
            }
        }
    }

    /// What it holds now, by rank.
    pub fn rows<'a>(&self) -> Pipeline<'a> {
        Pipeline::new(self.reading(None))
    }

    /// The same, but only these columns.
    pub fn columns(&self, positions: Vec<usize>) -> Box<dyn Morsels> {
        self.reading(Some(positions))
    }

    pub fn for_each(&self, mut visit: impl FnMut(Batch) -> Result<()>) -> Result<()> {
        let reading = self.reading(None);
        (0..reading.count()).try_for_each(|morsel| reading.read(morsel)?.try_for_each(|batch| visit(batch?)))
    }

    pub fn len(&self) -> u64 {
        let rows = |piece: &Piece| match piece {
            Piece::Held { batch, .. } => batch.rows() as u64,
            Piece::Spilled(batch) => batch.rows() as u64,
        };
        self.pieces.lock().ranked.values().map(rows).sum()
    }

    fn reading(&self, columns: Option<Vec<usize>>) -> Box<dyn Morsels> {
        let pieces = self.pieces.lock().ranked.values().cloned().collect();
        Box::new(Reading { pieces, columns, _reserved: self.clone() })
    }
}

/// A batch's rank is its morsel, so the rows keep their order.
impl Sink for Buffer {
    type Local = i64;
    type Output = ();

    fn start(&self, _memory: Reservation) -> i64 {
        0
    }

    fn enter(&self, rank: &mut i64, morsel: usize) {
        *rank = morsel as i64;
    }

    fn push(&self, rank: &mut i64, batch: &Batch) -> Result<()> {
        Self::push(self, *rank, batch)
    }

    fn finish(&self, _locals: Vec<i64>) -> Result<()> {
        Ok(())
    }
}

struct Reading {
    pieces: Vec<Piece>,
    /// By default all.
    columns: Option<Vec<usize>>,
    _reserved: Buffer,
}

impl Morsels for Reading {
    fn count(&self) -> usize {
        self.pieces.len()
    }

    fn read(&self, morsel: usize) -> Result<Batches<'_>> {
        let batch = match &self.pieces[morsel] {
            Piece::Held { batch, .. } => batch.clone(),
            Piece::Spilled(batch) => batch.read()?,
        };
        Ok(Box::new(std::iter::once(Ok(self.columns.as_ref().map(|it| batch.project(it)).unwrap_or(batch)))))
    }

    fn estimated_bytes(&self) -> u64 {
        let bytes = self.pieces.iter().map(|piece| match piece {
            Piece::Held { bytes, .. } => *bytes as u64,
            Piece::Spilled(batch) => batch.bytes() as u64,
        });
        bytes.sum()
    }
}
