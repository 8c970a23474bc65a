//! The files of one partition, or of a table that has none, and the merges among them.

use std::collections::{BTreeMap, VecDeque};

use super::{CLUSTERED_GROUP_ROWS, Rewrite, live_bytes, tiers};
use crate::delta::{AddFile, ColumnPath, Snapshot};

/// A cube is sorted as a whole, so this bounds how long one update may pause for it.
const CUBE_BYTES: u64 = 1 << 30;
/// `optimize` leaves less than this in one file. Nor do such cubes have enough row groups to skip any.
const SMALL_BYTES: u64 = 1 << 20;
const FILE_GROWTH: u64 = 8;
/// Less than for files, since a filter reads some of every cube.
const CUBE_GROWTH: u64 = 4;
/// New rows are clustered without waiting for their tier once they are one in this many.
const UNCLUSTERED_SHARE: u64 = 8;

pub(super) struct Partition<'a> {
    snapshot: &'a Snapshot,
    is_clustered: bool,
    file_bytes: u64,
    /// What may be merged, smallest first.
    units: VecDeque<Unit<'a>>,
    /// What is large enough already, or not ours to cluster.
    finished: Vec<&'a AddFile>,
    /// Cubes of other keys.
    outdated: Vec<Unit<'a>>,
}

/// A cube, or a file that is in none.
#[derive(Default)]
struct Unit<'a> {
    /// Each with its place in the table.
    files: Vec<(usize, &'a AddFile)>,
    bytes: u64,
    is_cube: bool,
}

impl<'a> Partition<'a> {
    pub fn new(snapshot: &'a Snapshot, files: Vec<&'a AddFile>, keys: &[ColumnPath], file_bytes: u64) -> Self {
        let (is_clustered, mut units, mut cubes) = (!keys.is_empty(), Vec::new(), BTreeMap::<_, Unit>::new());
        let (foreign, files): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.has_foreign_layout());
        for (place, file) in files.into_iter().enumerate() {
            let unit = match file.cube().filter(|_| is_clustered) {
                Some(cube) => cubes.entry(cube).or_insert_with(|| Unit { is_cube: true, ..Unit::default() }),
                None => units.push_mut(Unit::default()),
            };
            unit.files.push((place, file));
            unit.bytes += live_bytes(file);
        }
        let mut outdated = Vec::new();
        for (cube, unit) in cubes {
            if cube.has_keys(keys) { units.push(unit) } else { outdated.push(Unit { is_cube: false, ..unit }) }
        }
        let is_finished = |unit: &Unit| match is_clustered {
            true => unit.is_cube && unit.bytes >= CUBE_BYTES / 2,
            false => unit.bytes >= file_bytes / 2,
        };
        let (finished, mut units): (Vec<_>, Vec<_>) = units.into_iter().partition(is_finished);
        units.sort_by_key(|unit| unit.bytes);
        let finished = finished.iter().flat_map(Unit::files).chain(foreign).collect();
        Self { snapshot, is_clustered, file_bytes, units: units.into(), finished, outdated }
    }

    /// A merge that pays for itself.
    pub fn take_due_merge(&mut self) -> Option<Rewrite> {
        match self.due() {
            0 if self.has_many_unclustered_rows() => self.take_unclustered(),
            count => self.take_smallest(count),
        }
    }

    /// A merge that leaves the partition better than it is.
    pub fn take_any_merge(&mut self, full: bool) -> Option<Rewrite> {
        if full {
            self.units.extend(self.outdated.drain(..));
        }
        if full || !self.is_clustered || self.units.iter().map(|unit| unit.bytes).sum::<u64>() < SMALL_BYTES {
            return self.take_smallest(self.count_until_enough(self.units.iter()));
        }
        match self.due() {
            // A tier takes the new files along, or else they make a cube of their own.
            count if self.units.range(count..).all(|unit| unit.is_cube) => self.take_smallest(count),
            _ => self.take_unclustered(),
        }
    }

    /// The files that no merge has taken.
    pub fn into_files(self) -> impl Iterator<Item = &'a AddFile> {
        self.units.into_iter().chain(self.outdated).flat_map(|unit| Vec::from_iter(unit.files())).chain(self.finished)
    }

    fn due(&self) -> usize {
        let growth = |bytes| if self.is_clustered && bytes >= SMALL_BYTES / 4 { CUBE_GROWTH } else { FILE_GROWTH };
        tiers::due(self.units.iter().map(|unit| unit.bytes), growth, self.enough())
    }

    fn enough(&self) -> u64 {
        if self.is_clustered { CUBE_BYTES } else { self.file_bytes }
    }

    fn count_until_enough<'u>(&self, units: impl Iterator<Item = &'u Unit<'u>>) -> usize {
        tiers::due(units.map(|unit| unit.bytes), |_| 1, self.enough())
    }

    fn has_many_unclustered_rows(&self) -> bool {
        if !self.is_clustered {
            return false;
        }
        let new = self.units.iter().filter(|unit| !unit.is_cube).flat_map(Unit::files);
        let all = self.units.iter().flat_map(Unit::files).chain(self.finished.iter().copied());
        let new = live_rows(new);
        new >= 2 * CLUSTERED_GROUP_ROWS && new >= live_rows(all) / UNCLUSTERED_SHARE
    }

    fn take_unclustered(&mut self) -> Option<Rewrite> {
        let (mut taken, mut left): (Vec<_>, Vec<_>) = self.units.drain(..).partition(|unit| !unit.is_cube);
        left.extend(taken.split_off(self.count_until_enough(taken.iter())));
        left.sort_by_key(|unit| unit.bytes);
        self.units = left.into();
        self.merge(taken)
    }

    fn take_smallest(&mut self, count: usize) -> Option<Rewrite> {
        let is_alone = count == 1 && (self.units[0].is_cube || !self.is_clustered);
        let taken = self.units.drain(..if is_alone { 0 } else { count }).collect();
        self.merge(taken)
    }

    /// In the table's order, in which rows that came together stay together.
    fn merge(&self, units: Vec<Unit>) -> Option<Rewrite> {
        let mut files: Vec<_> = units.into_iter().flat_map(|unit| unit.files).collect();
        files.sort_unstable_by_key(|(place, _)| *place);
        let files: Vec<_> = files.into_iter().map(|(_, file)| file.clone()).collect();
        (!files.is_empty()).then(|| match self.snapshot.new_cube() {
            Some(cube) => Rewrite::Cluster { files, cube, file_bytes: self.file_bytes },
            None => Rewrite::Compact { files },
        })
    }
}

impl<'a> Unit<'a> {
    fn files(&self) -> impl Iterator<Item = &'a AddFile> {
        self.files.iter().map(|(_, file)| *file)
    }
}

fn live_rows<'a>(files: impl Iterator<Item = &'a AddFile>) -> u64 {
    files.filter_map(AddFile::live_rows).fold(0, u64::saturating_add)
}
