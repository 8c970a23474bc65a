//! Moving a table's rows into better files. `deltaic_storage::layout` decides which.
//!
//! To cluster, a `sample` of the keys gives each value a rank, the ranks give each row a position on the `curve`, and
//! the engine's own sort, which spills, puts the rows in that order. It is then cut into files and row groups.

mod cluster;
mod curve;
mod sample;
mod spread;

use deltaic_storage::delta::{AddFile, DataFile, DataWriter, Transaction};
use deltaic_storage::layout::Rewrite;
use deltaic_vector::{BATCH_ROWS, Batch};
use rayon::prelude::*;
use roaring::RoaringTreemap;
pub use spread::{Spread, measure_spread};

use crate::{Memory, Result};

/// What some rewrites did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rearranged {
    pub files_removed: u64,
    pub files_added: u64,
    pub rows_written: u64,
    pub bytes_written: u64,
}

/// The rows of `left` are those of `added`.
struct Moved {
    added: Vec<AddFile>,
    left: Left,
}

enum Left {
    Files(Vec<AddFile>),
    /// A file's rows before this position.
    Start(AddFile, u64),
}

/// Stages `rewrites`, which share no file, in a transaction that only rearranges.
pub fn rearrange(transaction: &mut Transaction, rewrites: &[Rewrite], memory: &Memory) -> Result<Rearranged> {
    // A sort takes every thread and its share of memory by itself.
    let (sorted, copied): (Vec<_>, Vec<_>) = rewrites.iter().partition(|it| matches!(it, Rewrite::Cluster { .. }));
    let mut moves = copied.into_par_iter().map(|it| write(transaction, it, memory)).collect::<Result<Vec<_>>>()?;
    for rewrite in sorted {
        moves.push(write(transaction, rewrite, memory)?);
    }
    let mut done = Rearranged::default();
    for Moved { added, left } in moves {
        done.files_added += added.len() as u64;
        done.rows_written += added.iter().filter_map(AddFile::rows).sum::<u64>();
        done.bytes_written += AddFile::total_size(&added);
        transaction.add(added);
        match left {
            Left::Files(files) => {
                done.files_removed += files.len() as u64;
                files.iter().for_each(|file| transaction.remove(file));
            }
            Left::Start(file, end) => {
                let mut rows = RoaringTreemap::new();
                rows.insert_range(..end);
                transaction.delete_rows(vec![(file, rows)])?;
            }
        }
    }
    Ok(done)
}

fn write(transaction: &Transaction, rewrite: &Rewrite, memory: &Memory) -> Result<Moved> {
    let moved = match rewrite {
        Rewrite::Compact { files } => compact(transaction, files)?,
        Rewrite::Cluster { files, cube, file_bytes } => {
            let mut added = cluster::cluster(transaction, files, *file_bytes, memory)?;
            added.iter_mut().for_each(|file| file.join_cube(cube));
            Moved { added, left: Left::Files(files.clone()) }
        }
        Rewrite::Fold { file, rows } => fold(transaction, file, *rows)?,
    };
    // Nothing downstream would notice a lost row, so a file that is not what the log says stops here.
    let rows = |files: &[AddFile]| files.iter().map(AddFile::live_rows).sum::<Option<u64>>();
    if let Left::Files(files) = &moved.left
        && let (Some(logged), Some(found)) = (rows(files), rows(&moved.added))
        && logged != found
    {
        let reason = format!("it and the files merged with it hold {found} rows, and the log says {logged}");
        return Err(deltaic_storage::Error::damaged(&*files[0].path, reason).into());
    }
    Ok(moved)
}

fn compact(transaction: &Transaction, files: &[AddFile]) -> Result<Moved> {
    let mut writer = transaction.writer();
    for file in files {
        let file = transaction.open(file)?;
        (0..file.row_groups()).try_for_each(|row_group| copy(transaction, &file, row_group, &mut writer).map(drop))?;
    }
    Ok(Moved { added: writer.finish()?, left: Left::Files(files.to_vec()) })
}

fn fold(transaction: &Transaction, logged: &AddFile, rows: u64) -> Result<Moved> {
    let (file, cube, mut writer) = (transaction.open(logged)?, logged.cube(), transaction.writer());
    let (mut row_groups, mut copied) = (0..file.row_groups(), 0);
    while copied <= rows
        && let Some(row_group) = row_groups.next()
    {
        copied += copy(transaction, &file, row_group, &mut writer)?;
        if cube.is_some() {
            writer.end_row_group()?;
        }
    }
    let mut added = writer.finish()?;
    cube.iter().for_each(|cube| added.iter_mut().for_each(|file| file.join_cube(cube)));
    let left = match row_groups.next().filter(|_| logged.live_rows() != Some(copied)) {
        Some(next) => Left::Start(logged.clone(), file.positions(next).start),
        None => Left::Files(vec![logged.clone()]),
    };
    Ok(Moved { added, left })
}

/// Says how many rows there were.
fn copy(transaction: &Transaction, file: &DataFile, row_group: usize, writer: &mut DataWriter) -> Result<u64> {
    let (schema, mut rows) = (transaction.schema(), 0);
    for batch in file.read(row_group, &Vec::from_iter(0..schema.fields().len()), BATCH_ROWS)? {
        let batch = Batch::from(batch?);
        rows += batch.rows() as u64;
        writer.write(&batch.to_record_batch(schema)?)?;
    }
    Ok(rows)
}
