//! Checkpoints: all that a version holds, as Parquet, with one action a row and one column for each kind.

mod cell;
mod columns;
mod parsed;

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, StructArray, new_null_array};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use parquet::errors::ParquetError;
use serde::Deserialize;
use serde_json::json;

use self::cell::Cell;
use super::action::{Actions, Line, Sidecar};
use super::columns::Columns;
use super::log::{self, Checkpoint, Segment};
use super::properties::Properties;
use super::purge::Purge;
use super::replay::{Contents, Replay};
use super::{AddFile, RemoveFile, Table};
use crate::data::{Encoder, ParquetFile};
use crate::store::Put;
use crate::{Error, Result};

const BATCH_ROWS: usize = 4096;

/// Replays one part of a checkpoint, and its sidecars.
pub(super) fn read(table: &Table, path: &str, replay: &mut Replay) -> Result<()> {
    let sidecars = if path.ends_with(".json") {
        let mut actions = Actions::from_json(&table.read_file(path)?).map_err(|reason| Error::damaged(path, reason))?;
        let sidecars = std::mem::take(&mut actions.sidecars);
        replay.apply(actions);
        sidecars
    } else {
        read_parquet(table, path, replay)?
    };
    sidecars
        .iter()
        .try_for_each(|sidecar| read_parquet(table, &log::sidecar_path(table, &sidecar.path), replay).map(drop))
}

fn read_parquet(table: &Table, path: &str, replay: &mut Replay) -> Result<Vec<Sidecar>> {
    let file = ParquetFile::open(table.store(), path)?;
    // Damage that still decodes would hide files from a query, and then hand them to `vacuum`.
    file.check_seal()?;
    let skips_removes = !replay.keeps_tombstones();
    let plain = schema(&columns::adds(&[], true, Vec::new()));
    let mut wanted = [&plain.fields()[..], &[sidecar_field()]].concat();
    wanted.retain(|kind| !(skips_removes && kind.name() == "remove"));
    let mut sidecars = Vec::new();
    for row_group in 0..file.row_groups() {
        if skips_removes && holds_only_removes(&file, row_group) {
            continue;
        }
        let parsed = parsed::field(&file, row_group);
        let with_parsed = |kind: &FieldRef| match (kind.data_type(), &parsed) {
            (DataType::Struct(own), Some(parsed)) if kind.name() == "add" => {
                Arc::new(Field::new_struct("add", Vec::from_iter(own.iter().chain([parsed]).cloned()), true))
            }
            _ => kind.clone(),
        };
        let wanted = Arc::new(Schema::new(Vec::from_iter(wanted.iter().map(with_parsed))));
        for batch in file.read(row_group, &wanted, BATCH_ROWS)? {
            let rows = StructArray::from(batch?);
            let mut actions = Actions::default();
            for (row, cell) in Cell::rows(&rows).enumerate() {
                let mut line = Line::deserialize(cell).map_err(|error| Error::damaged(path, error))?;
                if let Some(file) = line.add.as_mut().filter(|file| file.stats.is_none()) {
                    file.stats = parsed::text(&rows, row).map(Into::into);
                }
                actions.push(line);
            }
            sidecars.append(&mut actions.sidecars);
            replay.apply(actions);
        }
    }
    Ok(sidecars)
}

/// The paths of the sidecars that one part of a checkpoint names.
pub(super) fn sidecars(table: &Table, path: &str) -> Result<Vec<String>> {
    let mut actions = Actions::default();
    if path.ends_with(".json") {
        actions = Actions::from_json(&table.read_file(path)?).map_err(|reason| Error::damaged(path, reason))?;
    } else {
        let (file, wanted) = (ParquetFile::open(table.store(), path)?, Arc::new(Schema::new([sidecar_field()])));
        for row_group in 0..file.row_groups() {
            for batch in file.read(row_group, &wanted, BATCH_ROWS)? {
                for cell in Cell::rows(&StructArray::from(batch?)) {
                    actions.push(Line::deserialize(cell).map_err(|error| Error::damaged(path, error))?);
                }
            }
        }
    }
    Ok(actions.sidecars.iter().map(|sidecar| log::sidecar_path(table, &sidecar.path)).collect())
}

fn sidecar_field() -> FieldRef {
    Arc::new(Field::new_struct("sidecar", vec![Field::new("path", DataType::Utf8View, true)], true))
}

/// Both counts must agree, as some old writers leave the NULLs of a struct out of its fields' counts.
fn holds_only_removes(file: &ParquetFile, row_group: usize) -> bool {
    let positions = file.positions(row_group);
    file.null_count(row_group, &["remove", "path"]) == Some(0)
        && file.null_count(row_group, &["add", "path"]) == Some(positions.end - positions.start)
}

/// Publishes a checkpoint of the segment's version. It replays the segment, as no snapshot holds tombstones.
pub(super) fn write(table: &Table, segment: &Segment) -> Result<Checkpoint> {
    let mut replay = Replay::with_tombstones(table);
    segment.replay(table, &mut replay)?;
    let tombstones = replay.take_tombstones();
    let contents = replay.finish()?;
    let expiry = table.now().saturating_sub(Properties(&contents.metadata.configuration).file_retention_millis());
    let purge = Purge::logged(&contents);
    let stays = |file: &RemoveFile| {
        file.deletion_timestamp.unwrap_or(0) > expiry && !purge.is_some_and(|purge| purge.erases(file))
    };
    let tombstones: Vec<_> = tombstones.filter(stays).collect();

    let path = log::checkpoint_path(table, segment.version);
    let adds = adds(table, &contents)?;
    let (bytes, size) = encode(&contents, &adds, &tombstones).map_err(|error| Error::encoding(&path, error))?;
    if table.store().put_if_absent(&path, bytes.into())? == Put::Created {
        let hint = json!({ "version": segment.version, "size": size });
        table.store().replace(&table.path(log::HINT), hint.to_string().into())?;
    }
    Ok(Checkpoint { version: segment.version, parts: vec![path] })
}

/// The column `add`, with statistics in the forms that the table asks for. They are never left out altogether.
fn adds(table: &Table, contents: &Contents) -> Result<ArrayRef> {
    let Contents { protocol, metadata, files, .. } = contents;
    let (properties, rows) = (Properties(&metadata.configuration), Vec::<&AddFile>::from_iter(files));
    if !properties.checkpoints_structs() {
        return Ok(columns::adds(&rows, true, Vec::new()));
    }
    let named = Columns::of(&protocol.without_idle_mapping(metadata.clone()), table.root())?;
    let structs = parsed::members(files, &named).map_err(|reason| Error::damaged(table.root(), reason))?;
    Ok(columns::adds(&rows, properties.checkpoints_json(), structs))
}

/// The file, and the number of its actions.
fn encode(contents: &Contents, adds: &ArrayRef, tombstones: &[RemoveFile]) -> Result<(Vec<u8>, i64), ParquetError> {
    let schema = schema(adds);
    let batch = |kind: &str, actions: ArrayRef| {
        let column = |field: &Field| {
            if field.name() == kind { actions.clone() } else { new_null_array(field.data_type(), actions.len()) }
        };
        RecordBatch::try_new(schema.clone(), schema.fields().iter().map(|field| column(field)).collect())
    };
    let mut encoder = Encoder::new(Vec::new(), &RecordBatch::new_empty(schema.clone()))?;
    encoder.write(&batch("protocol", columns::protocols(&[&contents.protocol]))?)?;
    encoder.write(&batch("metaData", columns::metadata(&[&contents.metadata]))?)?;
    encoder.write(&batch("txn", columns::transactions(&Vec::from_iter(contents.transactions.values())))?)?;
    encoder.write(&batch("domainMetadata", columns::domains(&Vec::from_iter(contents.domains.values())))?)?;
    for first in (0..adds.len()).step_by(BATCH_ROWS) {
        encoder.write(&batch("add", adds.slice(first, BATCH_ROWS.min(adds.len() - first)))?)?;
    }
    // In row groups of their own, tombstones are not decoded by a reader.
    encoder.end_row_group()?;
    for files in tombstones.chunks(BATCH_ROWS) {
        encoder.write(&batch("remove", columns::removes(&Vec::from_iter(files)))?)?;
    }
    let written = encoder.finish_sealed()?;
    Ok((written.out, written.row_groups.iter().map(|group| group.num_rows()).sum()))
}

fn schema(adds: &ArrayRef) -> SchemaRef {
    let kinds = [
        ("txn", columns::transactions(&[])),
        ("add", adds.clone()),
        ("remove", columns::removes(&[])),
        ("metaData", columns::metadata(&[])),
        ("protocol", columns::protocols(&[])),
        ("domainMetadata", columns::domains(&[])),
    ];
    Arc::new(Schema::new(kinds.map(|(name, rows)| Field::new(name, rows.data_type().clone(), true)).to_vec()))
}
