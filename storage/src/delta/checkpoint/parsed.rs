//! What a checkpoint may hold of a file as structs, where a commit has text: its statistics and its partition values.
//!
//! Statistics that we read so must not be lost: our next checkpoint replaces this one, and a file with a deletion
//! vector has to have its count.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StructArray, new_null_array};
use arrow_schema::{DataType, Field, FieldRef, Fields};
use arrow_select::concat::concat;
use serde_json::Value;
use serde_json::value::RawValue;

use super::columns::nullable_record;
use crate::data::{ParquetFile, is_variant};
use crate::delta::columns::Columns;
use crate::delta::value::{parse_array, parse_bound, print_bound, print_partition};
use crate::delta::{AddFile, partition};

const NAME: &str = "stats_parsed";
const PARTITION_NAME: &str = "partitionValues_parsed";

/// As the file has it, unless every `add` of the row group has the text too.
pub(super) fn field(file: &ParquetFile, row_group: usize) -> Option<FieldRef> {
    let [paths, texts] = ["path", "stats"].map(|leaf| file.null_count(row_group, &["add", leaf]));
    let DataType::Struct(fields) = file.schema().field_with_name("add").ok()?.data_type() else { return None };
    fields.find(NAME).filter(|_| paths.is_none() || paths != texts).map(|(_, field)| field.clone())
}

/// Of one of a checkpoint's `rows`.
pub(super) fn text(rows: &StructArray, row: usize) -> Option<String> {
    spell(rows.column_by_name("add")?.as_struct().column_by_name(NAME)?, row)
}

/// `None` for what is NULL, or has no spelling that every reader takes.
fn spell(array: &ArrayRef, row: usize) -> Option<String> {
    match array.data_type() {
        _ if array.is_null(row) => None,
        DataType::Struct(fields) => {
            let members = fields.iter().zip(array.as_struct().columns());
            let members = members.filter_map(|(field, values)| {
                Some(format!("{}:{}", Value::from(field.name().as_str()), spell(values, row)?))
            });
            Some(format!("{{{}}}", Vec::from_iter(members).join(",")))
        }
        DataType::Boolean => Some(array.as_boolean().value(row).to_string()),
        data_type => print_bound(&parse_bound(&print_partition(array, row).ok()??, data_type)?, data_type),
    }
}

/// The members of `add` that `delta.checkpoint.writeStatsAsStruct` asks for, with a row for each of `files`.
pub(super) fn members(files: &[AddFile], columns: &Columns) -> Result<Vec<(&'static str, ArrayRef)>, String> {
    let stored: Fields = columns.stored().map(|column| columns.physical.fields()[column].clone()).collect();
    let kinds = [
        Field::new("numRecords", DataType::Int64, true),
        Field::new_struct("minValues", stored.clone(), true),
        Field::new_struct("maxValues", stored.clone(), true),
        Field::new_struct("nullCount", counts(&stored), true),
        Field::new("tightBounds", DataType::Boolean, true),
    ];
    let texts = Vec::from_iter(files.iter().map(|file| file.stats.as_deref()));
    let mut members =
        Vec::from_iter(parse(&texts, &DataType::Struct(kinds.to_vec().into())).map(|stats| (NAME, stats)));
    let partition = |&column: &usize| {
        let field = columns.physical.field(column);
        let values = files.iter().map(|file| partition::value_in(file, field).transpose());
        Ok((field.name().as_str(), join(&values.collect::<Result<Vec<_>, String>>()?, field.data_type())))
    };
    let partitions = columns.partitions.iter().map(partition).collect::<Result<Vec<_>, String>>()?;
    members.extend((!partitions.is_empty()).then(|| (PARTITION_NAME, nullable_record(partitions, None))));
    Ok(members)
}

/// The same structs, with a count in the place of each other type.
fn counts(fields: &Fields) -> Fields {
    let count = |field: &FieldRef| match field.data_type() {
        DataType::Struct(inner) if !is_variant(field.data_type()) => {
            Field::new_struct(field.name(), counts(inner), true)
        }
        _ => Field::new(field.name(), DataType::Int64, true),
    };
    fields.iter().map(count).collect()
}

/// A row for each JSON text, without the fields that none has. `None` if nothing is left.
fn parse(texts: &[Option<&str>], data_type: &DataType) -> Option<ArrayRef> {
    let DataType::Struct(fields) = data_type else {
        let values = Vec::from_iter(texts.iter().map(|text| parse_value((*text)?, data_type)));
        return values.iter().any(Option::is_some).then(|| join(&values, data_type));
    };
    let objects: Vec<Option<BTreeMap<String, &RawValue>>> =
        texts.iter().map(|text| serde_json::from_str((*text)?).ok()).collect();
    let members = Vec::from_iter(fields.iter().filter_map(|field| {
        let own = Vec::from_iter(objects.iter().map(|object| Some(object.as_ref()?.get(field.name())?.get())));
        Some((field.name().as_str(), parse(&own, field.data_type())?))
    }));
    (!members.is_empty()).then(|| nullable_record(members, Some(objects.iter().map(Option::is_some).collect())))
}

fn parse_value(json: &str, data_type: &DataType) -> Option<ArrayRef> {
    match serde_json::from_str::<String>(json) {
        // Writers do not agree on how to spell bytes.
        _ if *data_type == DataType::BinaryView => None,
        Ok(text) => parse_array(&text, data_type),
        Err(_) if data_type.is_numeric() || *data_type == DataType::Boolean => parse_array(json, data_type),
        Err(_) => None,
    }
}

/// One array of these arrays of one value.
fn join(values: &[Option<ArrayRef>], data_type: &DataType) -> ArrayRef {
    let (none, null) = (new_null_array(data_type, 0), new_null_array(data_type, 1));
    let parts = [&none].into_iter().chain(values.iter().map(|value| value.as_ref().unwrap_or(&null)));
    concat(&Vec::from_iter(parts.map(Arc::as_ref))).expect("the values are of one type")
}
