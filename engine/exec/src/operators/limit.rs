//! `LIMIT` and `OFFSET`: the first rows in the input's order, whatever the number of workers.
//!
//! A row's place is known once all earlier morsels have ended, and it is dropped then if it is to be skipped. What
//! memory cannot hold of the others goes to disk.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use deltaic_vector::Batch;
use parking_lot::Mutex;

use crate::spill::{SpillFile, SpilledBatch};
use crate::{Batches, Memory, Morsels, Reservation, Result, Sink, held};

pub(crate) struct Limit<'a> {
    /// The rows to skip and the rows to keep.
    needed: u64,
    gathered: Mutex<Gathered>,
    /// The lowest morsel known to complete the answer, with those before it.
    completed_by: AtomicUsize,
    memory: &'a Memory,
    file: SpillFile,
}

#[derive(Default)]
struct Gathered {
    by_morsel: BTreeMap<usize, Morsel>,
    /// In `by_morsel`.
    rows: u64,
    /// The morsels before this one have been skipped whole.
    first: usize,
    offset: u64,
    skipped: u64,
}

#[derive(Default)]
struct Morsel {
    pieces: VecDeque<Piece>,
    ended: bool,
}

enum Piece {
    InMemory { batch: Batch, _memory: Reservation },
    OnDisk(SpilledBatch),
}

impl<'a> Limit<'a> {
    pub fn new(offset: u64, count: Option<u64>, memory: &'a Memory) -> Self {
        let needed = count.map_or(u64::MAX, |count| offset.saturating_add(count));
        let completed_by = AtomicUsize::new(if count == Some(0) { 0 } else { usize::MAX });
        let gathered = Mutex::new(Gathered { offset, ..Gathered::default() });
        Self { needed, gathered, completed_by, memory, file: SpillFile::default() }
    }

    /// How many of the input's first rows it looks at.
    pub fn needed(&self) -> u64 {
        self.needed
    }

    fn hold(&self, batch: &Batch) -> Result<Piece> {
        let (batch, mut memory) = (held::compact(batch), self.memory.reserve());
        let bytes = held::memory(&batch);
        let about_held = (self.gathered.lock().rows as usize).saturating_mul(bytes / batch.rows());
        if self.memory.can_spare(about_held) && memory.try_grow(bytes) {
            return Ok(Piece::InMemory { batch, _memory: memory });
        }
        let spilled = self.file.write(&batch)?;
        self.memory.count_spilled(spilled.bytes());
        Ok(Piece::OnDisk(spilled))
    }
}

impl Gathered {
    /// Drops the pieces that are known to lie wholly before the offset.
    fn skip(&mut self) {
        while let Some(morsel) = self.by_morsel.get_mut(&self.first) {
            while let Some(piece) = morsel.pieces.pop_front_if(|piece| self.skipped + piece.rows() <= self.offset) {
                self.skipped += piece.rows();
                self.rows -= piece.rows();
            }
            if !morsel.ended || !morsel.pieces.is_empty() {
                return;
            }
            self.by_morsel.remove(&self.first);
            self.first += 1;
        }
    }

    /// Drops the morsels after the one that completes the first `needed` rows, and gives that one, if there is one yet.
    fn complete(&mut self, needed: u64) -> Option<usize> {
        while self.skipped + self.rows >= needed {
            let last = self.by_morsel.last_entry()?;
            let others = self.rows - last.get().pieces.iter().map(Piece::rows).sum::<u64>();
            if self.skipped + others < needed {
                return Some(*last.key());
            }
            last.remove();
            self.rows = others;
        }
        None
    }
}

impl Piece {
    fn rows(&self) -> u64 {
        match self {
            Self::InMemory { batch, .. } => batch.rows() as u64,
            Self::OnDisk(spilled) => spilled.rows() as u64,
        }
    }
}

impl Sink for Limit<'_> {
    /// The morsel that the worker is in.
    type Local = Option<usize>;
    type Output = Kept;

    fn start(&self, _memory: Reservation) -> Self::Local {
        None
    }

    fn enter(&self, local: &mut Self::Local, morsel: usize) {
        let (ended, mut gathered) = (local.replace(morsel), self.gathered.lock());
        if let Some(ended) = ended.filter(|_| gathered.skipped < gathered.offset) {
            gathered.by_morsel.entry(ended).or_default().ended = true;
            gathered.skip();
        }
    }

    fn push(&self, local: &mut Self::Local, batch: &Batch) -> Result<()> {
        let Some(morsel) = local.filter(|&morsel| self.wants(morsel)) else { return Ok(()) };
        let piece = self.hold(&batch.slice(0, self.needed.min(batch.rows() as u64) as usize))?;
        let mut gathered = self.gathered.lock();
        gathered.rows += piece.rows();
        gathered.by_morsel.entry(morsel).or_default().pieces.push_back(piece);
        gathered.skip();
        if let Some(last) = gathered.complete(self.needed) {
            self.completed_by.fetch_min(last, Relaxed);
        }
        Ok(())
    }

    fn wants(&self, morsel: usize) -> bool {
        morsel < self.completed_by.load(Relaxed)
    }

    fn finish(&self, _locals: Vec<Self::Local>) -> Result<Kept> {
        let Gathered { by_morsel, offset, skipped: mut first, .. } = std::mem::take(&mut *self.gathered.lock());
        let kept = by_morsel.into_values().flat_map(|morsel| morsel.pieces).filter_map(|piece| {
            let row = |position: u64| position.saturating_sub(first).min(piece.rows()) as usize;
            let rows = row(offset)..row(self.needed);
            first += piece.rows();
            (!rows.is_empty()).then_some((piece, rows))
        });
        Ok(Kept(kept.collect()))
    }
}

/// Each piece, with the rows of it that are in the answer, is a morsel.
pub(crate) struct Kept(Vec<(Piece, Range<usize>)>);

impl Morsels for Kept {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn read(&self, morsel: usize) -> Result<Batches<'_>> {
        let (piece, rows) = &self.0[morsel];
        let batch = match piece {
            Piece::InMemory { batch, .. } => batch.clone(),
            Piece::OnDisk(spilled) => spilled.read()?,
        };
        Ok(Box::new(std::iter::once(Ok(batch.slice(rows.start, rows.len())))))
    }

    fn estimated_bytes(&self) -> u64 {
        let bytes = |(piece, _): &(Piece, _)| match piece {
            Piece::InMemory { batch, .. } => held::memory(batch),
            Piece::OnDisk(spilled) => spilled.bytes(),
        };
        self.0.iter().map(bytes).sum::<usize>() as u64
    }
}
