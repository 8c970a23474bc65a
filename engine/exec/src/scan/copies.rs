//! The rows that a rewrite has only copied, which a table's change has on both sides.
//!
//! A writer without deletion vectors changes a row by writing its whole file again, mostly in the same order. So a file
//! that is gone is paired with the new one that it most resembles, and each row group is compared with its like, once
//! and when a scan first comes to it. All scans then go by that outcome, so all see the same change.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use deltaic_storage::delta::{Changes, DataFile, FileRows, Opener, Snapshot};
use deltaic_vector::{BATCH_ROWS, Batch, DataType, RowCodec};
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use rayon::prelude::*;

use super::checked;
use super::diff::difference;
use super::skipping::key;
use super::statistics::bounded_columns;
use crate::{Batches, Memory, Reservation, Result};

/// A smaller file is not worth opening twice.
const LEAST_BYTES: u64 = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChangeSide {
    Gained,
    Lost,
}

pub struct CopiedRows {
    opener: Opener,
    /// The table's positions of the columns in which a copy is equal, and their types.
    columns: Vec<usize>,
    types: Vec<DataType>,
    /// By the place of each of its files among those of that side.
    pairs: HashMap<(ChangeSide, usize), Arc<FilePair>>,
    /// The other files of the pairs that were compared last. Opening one reads the whole of its footer.
    partners: Mutex<VecDeque<((ChangeSide, usize), DataFile)>>,
    memory: Memory,
    reserved: Mutex<Reservation>,
    cancelled_rows: AtomicU64,
}

/// Arrays go by [`ChangeSide`].
struct FilePair {
    files: [FileRows; 2],
    /// Of each row group that both have.
    left: Vec<Left>,
}

/// `None` if the row group is to be read as it is.
type Left = OnceLock<Option<[Vec<Batch>; 2]>>;

/// What a file is recognised by: the lower bounds of its first row group, and the upper bounds of its last.
struct Outline {
    place: usize,
    row_groups: usize,
    marks: Vec<(usize, bool, Vec<u8>)>,
}

impl CopiedRows {
    /// `columns` must have all that any scan of the change reads. `None` if no file seems to have been rewritten.
    pub fn find(snapshot: &Snapshot, changes: &Changes, columns: Vec<usize>, memory: &Memory) -> Option<Self> {
        let sides = [&changes.added, &changes.removed];
        let is_large = |rows: &FileRows| rows.bytes() >= LEAST_BYTES;
        if !sides.iter().all(|files| files.iter().any(is_large)) {
            return None;
        }
        let fields = snapshot.schema().fields();
        let types = columns.iter().map(|column| DataType::from_arrow(fields.get(*column)?.data_type()));
        let (types, opener) = (types.collect::<Option<_>>()?, snapshot.opener(std::iter::empty()));
        // What is wrong with a file that does not open is for its scan to say.
        let outline = |(place, rows)| Outline::of(snapshot, &opener.open_rows(rows).ok()?, place);
        let [gained, lost] = sides.map(|files| {
            Vec::from_par_iter(files.par_iter().enumerate().filter(|(_, rows)| is_large(rows)).filter_map(outline))
        });
        let mut pairs = HashMap::default();
        for [new, old] in most_alike(&gained, &lost) {
            let files = [changes.added[new.place].clone(), changes.removed[old.place].clone()];
            let pair = Arc::new(FilePair { files, left: vec![OnceLock::new(); new.row_groups.min(old.row_groups)] });
            pairs.extend([((ChangeSide::Gained, new.place), pair.clone()), ((ChangeSide::Lost, old.place), pair)]);
        }
        let (memory, reserved) = (memory.clone(), memory.reserve().into());
        (!pairs.is_empty()).then_some(Self {
            opener,
            columns,
            types,
            pairs,
            partners: Mutex::default(),
            memory,
            reserved,
            cancelled_rows: 0.into(),
        })
    }

    /// They were read, but no scan yields them.
    pub fn cancelled_rows(&self) -> u64 {
        self.cancelled_rows.load(Relaxed)
    }

    /// The rows of a row group of `file` that are no copies. `None` if all are to be read.
    pub(super) fn others(
        &self,
        (side, place, file): (ChangeSide, usize, &DataFile),
        row_group: usize,
        columns: &[usize],
    ) -> Result<Option<Vec<Batch>>> {
        let Some(pair) = self.pairs.get(&(side, place)) else { return Ok(None) };
        let Some(left) = pair.left.get(row_group) else { return Ok(None) };
        // Two workers that come at once both compare, rather than one wait for the other.
        if left.get().is_none() {
            let mut files = [file.clone(), file.clone()];
            let other = 1 - side as usize;
            files[other] = self.open_partner((side, place), &pair.files[other])?;
            self.compare(files, row_group, left)?;
        }
        let place_of = |column| self.columns.iter().position(|own| own == column).expect("it was compared");
        let places = Vec::from_iter(columns.iter().map(place_of));
        let left = left.get().and_then(Option::as_ref);
        Ok(left.map(|left| left[side as usize].iter().map(|batch| batch.project(&places)).collect()))
    }

    fn open_partner(&self, of: (ChangeSide, usize), rows: &FileRows) -> Result<DataFile> {
        if let Some((_, file)) = self.partners.lock().iter().find(|(own, _)| *own == of) {
            return Ok(file.clone());
        }
        let file = self.opener.open_rows(rows)?;
        let mut partners = self.partners.lock();
        partners.truncate(rayon::current_num_threads());
        partners.push_front((of, file.clone()));
        Ok(file)
    }

    fn compare(&self, files: [DataFile; 2], row_group: usize, outcome: &Left) -> Result<()> {
        // It never spills, so it leaves most of the memory to operators.
        const SHARES: usize = 8;
        let read = |file: DataFile| -> Result<Batches> {
            let batches = file.read(row_group, &self.columns, BATCH_ROWS)?.map(|batch| checked(batch?.into()));
            // Once another worker has set the outcome, what this one finds is thrown away.
            Ok(Box::new(batches.take_while(|_| outcome.get().is_none())))
        };
        let ([gained, lost], mut own) = (files.map(read), self.memory.reserve());
        let found = difference([gained?, lost?], &self.types, |bytes| {
            own.record(bytes);
            self.memory.can_spare(SHARES * (self.reserved.lock().bytes() + bytes))
        })?;
        let kept = found.as_ref().map(|found| (2 * found.cancelled_pairs as u64, own.bytes()));
        if outcome.set(found.map(|found| found.left)).is_ok()
            && let Some((cancelled_rows, bytes)) = kept
        {
            self.cancelled_rows.fetch_add(cancelled_rows, Relaxed);
            let reserved = &mut *self.reserved.lock();
            reserved.record(reserved.bytes() + bytes);
        }
        Ok(())
    }
}

impl Outline {
    fn of(snapshot: &Snapshot, file: &DataFile, place: usize) -> Option<Self> {
        let (last, mut marks) = (file.row_groups().checked_sub(1)?, Vec::new());
        for (column, data_type) in bounded_columns(snapshot) {
            let Some(codec) = data_type.map(|data_type| RowCodec::keys([data_type])) else { continue };
            let bounds = [(false, file.statistics(0, column).min), (true, file.statistics(last, column).max)];
            marks.extend(
                bounds.iter().filter_map(|(is_upper, at)| Some((column, *is_upper, key(&codec, at.as_ref()?)))),
            );
        }
        Some(Self { place, row_groups: last + 1, marks })
    }
}

/// No file is in two pairs. A mark counts only if no other gained file has it.
fn most_alike<'a>(gained: &'a [Outline], lost: &'a [Outline]) -> Vec<[&'a Outline; 2]> {
    let mut owners = HashMap::default();
    for (new, outline) in gained.iter().enumerate() {
        outline.marks.iter().for_each(|mark| _ = owners.entry(mark).and_modify(|it| *it = None).or_insert(Some(new)));
    }
    let mut shared = BTreeMap::<_, usize>::new();
    for (old, outline) in lost.iter().enumerate() {
        let alike = outline.marks.iter().filter_map(|mark| *owners.get(mark)?);
        alike.for_each(|new| *shared.entry((new, old)).or_default() += 1);
    }
    let mut candidates = Vec::from_iter(shared);
    candidates.sort_by_key(|(_, marks)| Reverse(*marks));
    let (mut paired_new, mut paired_old, mut pairs) = (HashSet::default(), HashSet::default(), Vec::new());
    for ((new, old), _) in candidates {
        if !paired_old.contains(&old) && paired_new.insert(new) {
            paired_old.insert(old);
            pairs.push([&gained[new], &lost[old]]);
        }
    }
    pairs
}
