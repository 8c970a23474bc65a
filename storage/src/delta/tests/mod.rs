//! Tables on a real disk, through the public interface.

mod changes;
mod clustering;
mod conflicts;
mod definitions;
mod failures;
mod foreign;
mod layouts;
mod random;
mod round_trip;
mod statistics;
mod transactions;

use std::fs;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use roaring::RoaringTreemap;
use serde_json::Value;
use tempfile::TempDir;

use super::*;
use crate::store::LocalStore;
use crate::{Environment, Result};

/// A table in a folder that goes with it.
struct Scratch {
    table: Table,
    _folder: TempDir,
}

impl Scratch {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let root = format!("{}/t", folder.path().display());
        Self { table: Table::new(Environment::new(Arc::new(LocalStore::default())), root), _folder: folder }
    }

    /// A table of the one column `id`, with one commit and one file for each range.
    fn with_ids(properties: &[(&str, &str)], files: &[Range<i64>]) -> Self {
        let scratch = Self::new();
        for ids in files {
            let mut transaction = scratch.define(id_definition(properties)).unwrap();
            append(&mut transaction, &id_batch(ids.clone())).unwrap();
            commit(transaction);
        }
        scratch
    }

    fn snapshot(&self) -> Snapshot {
        self.table.snapshot().unwrap().unwrap()
    }

    fn define(&self, definition: Definition) -> Result<Transaction> {
        Transaction::new(&self.table, self.table.snapshot()?, definition)
    }

    /// A transaction that leaves the definition as it is.
    fn begin(&self) -> Transaction {
        Transaction::on(&self.snapshot()).unwrap()
    }

    fn ids(&self) -> Vec<i64> {
        ids(&self.snapshot()).unwrap()
    }

    /// Commits as another tool would.
    fn commit_foreign(&self, version: u64, actions: &[Value]) {
        let text: String = actions.iter().map(|action| format!("{action}\n")).collect();
        self.table.store().replace(&self.commit_path(version), text.into()).unwrap();
    }

    fn commit_path(&self, version: u64) -> String {
        log::commit_path(&self.table, Version(version))
    }

    /// The actions of one kind in a commit.
    fn logged(&self, version: u64, kind: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.commit_path(version)).unwrap();
        text.lines().filter_map(|line| serde_json::from_str::<Value>(line).unwrap().get(kind).cloned()).collect()
    }

    /// The files whose path from the table's root on holds `part`.
    fn stored(&self, part: &str) -> Vec<String> {
        let files = self.table.store().walk(self.table.root(), &|_| true).unwrap().unwrap_or_default();
        let mut paths: Vec<_> = files.into_iter().map(|file| file.path).collect();
        paths.retain(|path| path[self.table.root().len()..].contains(part));
        paths.sort();
        paths
    }
}

fn definition(fields: Vec<Field>, properties: &[(&str, &str)]) -> Definition {
    let properties = properties.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect();
    Definition { properties, ..Definition::new(Arc::new(Schema::new(fields))) }
}

fn id_field() -> Field {
    Field::new("id", DataType::Int64, true)
}

fn id_definition(properties: &[(&str, &str)]) -> Definition {
    definition(vec![id_field()], properties)
}

fn id_batch(ids: Range<i64>) -> RecordBatch {
    RecordBatch::try_new(id_definition(&[]).schema, vec![Arc::new(Int64Array::from_iter_values(ids))]).unwrap()
}

fn append(transaction: &mut Transaction, batch: &RecordBatch) -> Result<AddFile> {
    let mut writer = transaction.writer();
    writer.write(batch)?;
    let files = writer.finish()?;
    transaction.add(files.clone());
    Ok(files[0].clone())
}

fn hide(transaction: &mut Transaction, file: &AddFile, rows: impl IntoIterator<Item = u64>) -> Result<Vec<AddFile>> {
    transaction.delete_rows(vec![(file.clone(), RoaringTreemap::from_iter(rows))])
}

fn try_commit(transaction: Transaction) -> Result<Option<Snapshot>> {
    Ok(match transaction.commit("WRITE", Manifest::default())? {
        Outcome::Committed { snapshot, .. } => Some(snapshot),
        Outcome::Lost => None,
    })
}

fn commit(transaction: Transaction) -> Snapshot {
    try_commit(transaction).unwrap().expect("no other writer")
}

fn scan(snapshot: &Snapshot, columns: &[usize]) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    for file in snapshot.files() {
        let file = snapshot.open(file)?;
        for row_group in 0..file.row_groups() {
            batches.extend(file.read(row_group, columns, 1000)?.collect::<Result<Vec<_>>>()?);
        }
    }
    Ok(batches)
}

/// Each live row of a row group, with its position in the file.
fn placed_rows(file: &DataFile, row_group: usize, columns: &[usize]) -> Vec<(RecordBatch, u64)> {
    let (live, first) = (file.live_rows(row_group), file.positions(row_group).start);
    let batches = file.read(row_group, columns, 5).unwrap().map(Result::unwrap);
    let rows = Vec::from_iter(batches.flat_map(|batch| (0..batch.num_rows()).map(move |row| batch.slice(row, 1))));
    assert_eq!(rows.len(), live.count_set_bits());
    rows.into_iter().zip(live.set_indices().map(|row| first + row as u64)).collect()
}

/// The first column, in the table's order.
fn ids(snapshot: &Snapshot) -> Result<Vec<i64>> {
    let batches = scan(snapshot, &[0])?;
    Ok(batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values().to_vec()).collect())
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, words: &str) {
    let message = result.err().unwrap_or_else(|| panic!("expected an error with {words:?}")).to_string();
    assert!(message.contains(words), "expected {words:?} in: {message}");
}
