//! Sharing files out among tasks. They lie end to end, and each task takes as many bytes of that line as any other. So
//! it has some whole files, and perhaps some morsels of one before and one after them.

use std::ops::Range;

use deltaic_exec::tasks::{Fraction, Share};
use deltaic_exec::{Batches, Morsels, Result};
use deltaic_ingest::{FileSchema, FileSource};
use deltaic_sql::plan::SourceId;
use deltaic_storage::delta::{FileRows, Outline};
use deltaic_storage::store::FileInfo;
use deltaic_vector::Scalar;
use serde::{Deserialize, Serialize};

use crate::update::Read;

const NO_KAFKA: &str = "a flow that reads Kafka runs natively";

#[derive(Serialize, Deserialize)]
pub(super) struct Piece {
    pub of: Files,
    /// Of its one file. `None` if it has all of each.
    pub fraction: Option<Fraction>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Files {
    OfTable {
        id: SourceId,
        table: Box<Outline>,
        rows: Vec<FileRows>,
    },
    OfSource {
        id: SourceId,
        source: FileSource,
        schema: FileSchema,
        files: Vec<FileInfo>,
    },
    /// `first` is their place among all that are surveyed.
    Surveyed {
        first: usize,
        files: Vec<FileInfo>,
    },
}

impl Piece {
    pub fn scanned(id: SourceId, read: &Read, own: Range<usize>) -> Files {
        match read {
            Read::Table { snapshot, rows } => {
                Files::OfTable { id, table: Outline::of(snapshot).into(), rows: rows[own].to_vec() }
            }
            Read::Files { source, schema, files } => {
                Files::OfSource { id, source: source.clone(), schema: schema.clone(), files: files[own].to_vec() }
            }
            Read::Kafka(_) => unreachable!("{NO_KAFKA}"),
        }
    }

    pub fn surveyed(files: &[FileInfo], own: Range<usize>) -> Files {
        Files::Surveyed { first: own.start, files: files[own].to_vec() }
    }
}

/// Those of so many `morsels` that `fraction` stands for. Fractions that adjoin give ranges that do.
pub(super) fn morsels_of(fraction: Option<Fraction>, morsels: usize) -> Range<usize> {
    fraction.map(|it| it.within(morsels as u64)).map_or(0..morsels, |own| own.start as usize..own.end as usize)
}

/// Where each file starts on the line, and where the last ends.
pub(super) struct Sizes(Vec<u64>);

impl Sizes {
    pub fn of(read: &Read) -> Self {
        match read {
            Read::Table { rows, .. } => Self::new(rows.iter().map(FileRows::bytes)),
            Read::Files { files, .. } => Self::of_files(files),
            Read::Kafka(_) => unreachable!("{NO_KAFKA}"),
        }
    }

    pub fn of_files(files: &[FileInfo]) -> Self {
        Self::new(files.iter().map(|file| file.size))
    }

    /// Each file has some length, so that a task takes it, and not so much that the sum overflows.
    fn new(sizes: impl Iterator<Item = u64>) -> Self {
        let ends = sizes.scan(0, |end, size| {
            *end += size.clamp(1, 1 << 40);
            Some(*end)
        });
        Self([0].into_iter().chain(ends).collect())
    }

    pub fn total(&self) -> u64 {
        self.0[self.0.len() - 1]
    }

    /// At least one piece, in the order of the files. `files` gives those at some places.
    pub fn share_out(&self, share: Share, files: impl Fn(Range<usize>) -> Files) -> Vec<Piece> {
        self.stretches(share).into_iter().map(|(own, fraction)| Piece { of: files(own), fraction }).collect()
    }

    fn stretches(&self, share: Share) -> Vec<(Range<usize>, Option<Fraction>)> {
        let (own, mut stretches) = (share.of(self.total()), Vec::<(Range<usize>, _)>::new());
        let first = self.0.partition_point(|&start| start <= own.start) - 1;
        for file in first..self.0.partition_point(|&start| start < own.end) {
            let (start, end) = (self.0[file], self.0[file + 1]);
            let part = Fraction { from: own.start.max(start) - start, to: own.end.min(end) - start, of: end - start };
            match (stretches.last_mut(), (part.to - part.from < part.of).then_some(part)) {
                (Some((whole, None)), None) => whole.end += 1,
                (_, fraction) => stretches.push((file..file + 1, fraction)),
            }
        }
        stretches.extend(stretches.is_empty().then_some((0..0, None)));
        stretches
    }
}

/// The morsels of a task's pieces of one source.
pub(super) struct PieceMorsels<'a>(pub Vec<(Box<dyn Morsels + 'a>, Option<Fraction>)>);

impl PieceMorsels<'_> {
    fn ranges(&self) -> impl Iterator<Item = (&dyn Morsels, Range<usize>)> {
        self.0.iter().map(|(morsels, fraction)| (&**morsels, morsels_of(*fraction, morsels.count())))
    }
}

impl Morsels for PieceMorsels<'_> {
    fn count(&self) -> usize {
        self.ranges().map(|(_, own)| own.len()).sum()
    }

    fn read(&self, mut morsel: usize) -> Result<Batches<'_>> {
        for (morsels, own) in self.ranges() {
            if morsel < own.len() {
                return morsels.read(own.start + morsel);
            }
            morsel -= own.len();
        }
        unreachable!("a morsel lies in one of the pieces")
    }

    fn estimated_bytes(&self) -> u64 {
        let bytes =
            self.ranges().map(|(all, own)| all.estimated_bytes() / all.count().max(1) as u64 * own.len() as u64);
        bytes.fold(0, u64::saturating_add)
    }

    /// The morsels of a shared file must stay as the other tasks number them.
    fn restrict(&mut self, column: usize, low: &Scalar, high: &Scalar) {
        let whole = self.0.iter_mut().filter(|(_, fraction)| fraction.is_none());
        whole.for_each(|(morsels, _)| morsels.restrict(column, low, high));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn each_morsel_goes_to_one_task_in_order(
            files in prop::collection::vec((prop_oneof![0..4_u64, 0..1000_u64], 0..9_usize), 0..12),
            count in 1..20_u32,
        ) {
            let sizes = Sizes::new(files.iter().map(|(size, _)| *size));
            let stretches = (0..count).flat_map(|index| sizes.stretches(Share { index, count }));
            let morsels = |file: usize, fraction| morsels_of(fraction, files[file].1).map(move |morsel| (file, morsel));
            let taken = stretches.flat_map(|(own, fraction)| own.flat_map(move |file| morsels(file, fraction)));
            let all = (0..files.len()).flat_map(|file| morsels(file, None));
            prop_assert_eq!(Vec::from_iter(taken), Vec::from_iter(all));
        }
    }
}
