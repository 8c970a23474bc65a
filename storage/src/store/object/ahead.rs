//! Files that a scan will read through, in order. They are one row of blocks, and reading a block starts the fetching
//! of those after it, in the same file or the next. So many small files cost no more waits than one large one.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::{GetRange, ObjectMeta};
use parking_lot::Mutex;

use super::file::check_ranges;
use super::requests::{Object, Piece};
use super::task::Task;
use crate::Result;
use crate::store::{FileInfo, ReadAt};

const BLOCK_BYTES: u64 = 2 << 20;
const WINDOW_BYTES: u64 = 16 << 20;
/// Each thread has a window of its own, and what it is reading.
const HELD_BYTES_PER_THREAD: u64 = 24 << 20;
/// A smaller block counts as this much, which bounds how many requests a window starts.
const LEAST_WEIGHT: u64 = 256 << 10;

pub(super) struct ReadAhead {
    files: Vec<Listed>,
    places: HashMap<String, usize>,
    most_held: u64,
    state: Mutex<State>,
}

struct Listed {
    object: Object,
    size: u64,
    first_block: usize,
}

struct State {
    /// Blocks by their numbers, with the one that was last of use at the back.
    held: VecDeque<(usize, Task<Piece>)>,
    weight: u64,
    /// For each block. None is fetched ahead twice, though a file's head is read again for each of its slices.
    was_fetched: Vec<bool>,
    /// For each file, what it was when its first block came.
    seen: Vec<Option<Arc<ObjectMeta>>>,
}

impl ReadAhead {
    pub fn new(files: impl Iterator<Item = (Object, u64)>) -> Self {
        const LARGEST_OBJECT: u64 = 1 << 43;
        let mut blocks = 0;
        let listed = files.filter(|(_, size)| (1..=LARGEST_OBJECT).contains(size)).map(|(object, size)| {
            let first_block = blocks;
            blocks += size.div_ceil(BLOCK_BYTES) as usize;
            Listed { object, size, first_block }
        });
        let files: Vec<_> = listed.collect();
        let (was_fetched, seen) = (vec![false; blocks], vec![None; files.len()]);
        Self {
            places: files.iter().map(|file| file.object.path()).zip(0..).collect(),
            files,
            most_held: (rayon::current_num_threads() as u64 + 1) * HELD_BYTES_PER_THREAD,
            state: Mutex::new(State { held: VecDeque::new(), weight: 0, was_fetched, seen }),
        }
    }

    /// `None` unless the file is among them, and there with the size that was given.
    pub fn open(self: &Arc<Self>, path: &str) -> Option<Arc<dyn ReadAt>> {
        let file = *self.places.get(path)?;
        let seen = self.state.lock().seen[file].clone();
        let opened = seen.or_else(|| Some(self.block(self.files[file].first_block).wait().ok()?.of))?;
        (opened.size == self.files[file].size).then_some(())?;
        self.state.lock().seen[file] = Some(opened.clone());
        Some(Arc::new(OpenFile { all: self.clone(), file, opened }))
    }

    /// As the file was when it was opened. Every block is held against that, so nobody need ask the store again.
    pub fn info(&self, path: &str) -> Option<FileInfo> {
        let file = *self.places.get(path)?;
        Some(self.files[file].object.describe(self.state.lock().seen[file].as_ref()?))
    }

    fn block(&self, number: usize) -> Task<Piece> {
        let mut state = self.state.lock();
        let place = state.held.iter().rposition(|(held, _)| *held == number);
        let task = match place.and_then(|place| state.held.remove(place)) {
            Some((_, task)) => task,
            None => self.fetch(&mut state, number),
        };
        state.held.push_back((number, task.clone()));
        let mut ahead = 0;
        for next in number + 1..state.was_fetched.len() {
            ahead += self.weight(next);
            if ahead > WINDOW_BYTES {
                break;
            }
            if !state.was_fetched[next] {
                let task = self.fetch(&mut state, next);
                state.held.push_back((next, task));
            }
        }
        while state.weight > self.most_held
            && let Some((oldest, _)) = state.held.pop_front()
        {
            state.weight -= self.weight(oldest);
        }
        task
    }

    fn fetch(&self, state: &mut State, number: usize) -> Task<Piece> {
        (state.was_fetched[number], state.weight) = (true, state.weight + self.weight(number));
        let (file, range) = self.locate(number);
        Task::start(file.object.clone().get(Some(GetRange::Bounded(range))))
    }

    fn locate(&self, number: usize) -> (&Listed, Range<u64>) {
        let file = &self.files[self.files.partition_point(|file| file.first_block <= number) - 1];
        let start = (number - file.first_block) as u64 * BLOCK_BYTES;
        (file, start..file.size.min(start + BLOCK_BYTES))
    }

    fn weight(&self, number: usize) -> u64 {
        let (_, range) = self.locate(number);
        LEAST_WEIGHT.max(range.end - range.start)
    }
}

struct OpenFile {
    all: Arc<ReadAhead>,
    file: usize,
    opened: Arc<ObjectMeta>,
}

impl OpenFile {
    fn read(&self, range: &Range<u64>) -> Result<Bytes> {
        let Listed { object, first_block, .. } = &self.all.files[self.file];
        let part = |block: u64| {
            let piece = self.all.block(first_block + block as usize).wait();
            let bytes = piece.and_then(|piece| piece.bytes_as(&self.opened)).map_err(|fault| {
                // The reader asks next whether the file has changed, and only the store can tell.
                self.all.state.lock().seen[self.file] = None;
                fault.into_error("read", object.path())
            })?;
            let within = |at: u64| (at.saturating_sub(block * BLOCK_BYTES) as usize).min(bytes.len());
            Ok(bytes.slice(within(range.start)..within(range.end)))
        };
        let blocks = range.start / BLOCK_BYTES..range.end.div_ceil(BLOCK_BYTES);
        let mut parts = blocks.map(part).collect::<Result<Vec<_>>>()?;
        Ok(if parts.len() == 1 { parts.remove(0) } else { parts.concat().into() })
    }
}

impl ReadAt for OpenFile {
    fn size(&self) -> u64 {
        self.opened.size
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        check_ranges(ranges, self.size(), &self.all.files[self.file].object)?;
        ranges.iter().map(|range| self.read(range)).collect()
    }
}
