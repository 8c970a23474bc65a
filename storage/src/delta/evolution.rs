//! From one schema of a table to the next: what the files that stay allow, and what fields inherit.

use std::collections::BTreeMap;

use arrow_schema::{DataType, Fields, Schema};
use serde_json::{Map, Value, json};

use super::Table;
use super::columns::Columns;
use super::properties::{COLUMN_MAPPING, MAX_COLUMN_ID, Properties};
use super::schema::{COLUMN_ID, Mapping, PHYSICAL_NAME, TYPE_CHANGES, primitive};
use crate::data::find_field;

/// Whether Delta's type widening lets a column go from `old` to `new`, with its files as they are.
pub fn widens(old: &DataType, new: &DataType) -> bool {
    use DataType::{Date32, Decimal128, Float32, Float64, Int8, Int16, Int32, Int64, Timestamp};
    let (digits, scale) = match (old, new) {
        (Int8, Int16 | Int32 | Int64) | (Int16, Int32 | Int64) | (Int32, Int64) => return true,
        (Int8 | Int16 | Int32 | Float32, Float64) | (Date32, Timestamp(_, None)) => return true,
        (Int8 | Int16 | Int32, _) => (10, 0),
        (Int64, _) => (20, 0),
        (&Decimal128(precision, scale), _) if old != new => (i16::from(precision), i16::from(scale)),
        _ => return false,
    };
    let &Decimal128(new_digits, new_scale) = new else { return false };
    (0..=i16::from(new_digits) - digits).contains(&(i16::from(new_scale) - scale))
}

/// Why files written under `old` cannot stay in a table of `new`. Columns and struct fields may be added or moved.
/// One that was dropped would come back with its old values if its name were used again.
pub(super) fn check_files_can_stay(old: &Columns, new: &Columns, may_widen: bool) -> Result<(), String> {
    check_layout(old, (&new.logical, &new.partitions), new.mapping)?;
    check_fields(old.logical.fields(), new.logical.fields(), "", may_widen)
}

/// The part of that which concerns the partition columns, given as places in a schema, and the mapping.
pub(super) fn check_layout(old: &Columns, partitions: (&Schema, &[usize]), mapping: Mapping) -> Result<(), String> {
    let names = |(schema, places): (&Schema, &[usize])| {
        Vec::from_iter(places.iter().map(|place| schema.field(*place).name().as_str())).join(", ")
    };
    let (before, now) = (names((&old.logical, &old.partitions)), names(partitions));
    if before != now {
        return Err(format!("its partition columns would change from ({before}) to ({now})"));
    }
    if old.mapping != mapping && (old.mapping, mapping) != (Mapping::None, Mapping::Name) {
        return Err(format!("`{COLUMN_MAPPING}` would change"));
    }
    Ok(())
}

fn check_fields(old: &Fields, new: &Fields, prefix: &str, may_widen: bool) -> Result<(), String> {
    old.iter().try_for_each(|field| {
        let path = format!("{prefix}{}", field.name());
        let place = find_field(new, field.name()).ok_or_else(|| format!("column `{path}` would be dropped"))?;
        check_type(field.data_type(), new[place].data_type(), &path, may_widen)
    })
}

fn check_type(old: &DataType, new: &DataType, path: &str, may_widen: bool) -> Result<(), String> {
    match (old, new) {
        (DataType::Struct(old), DataType::Struct(new)) => check_fields(old, new, &format!("{path}."), may_widen),
        (DataType::List(old), DataType::List(new)) | (DataType::Map(old, _), DataType::Map(new, _)) => {
            check_type(old.data_type(), new.data_type(), path, may_widen)
        }
        _ if old == new || (may_widen && widens(old, new)) => Ok(()),
        _ => Err(format!("column `{path}` would change its type")),
    }
}

/// Gives the fields of `schema` the ids, physical names and records of widening that `properties` call for.
/// `old` is the table's schema so far and its properties. Both schemas are as the log spells them.
pub(super) fn inherit(
    table: &Table,
    (schema, properties): (&mut Value, &mut BTreeMap<String, String>),
    (old, old_properties): (&Value, Properties),
) {
    let maps_columns = Properties(properties).mapping() != Ok(Mapping::None);
    let mut heir = Heir {
        table,
        last_id: maps_columns.then(|| old_properties.max_column_id()),
        may_widen: Properties(properties).widens_types(),
    };
    heir.fields(schema, old);
    if let Some(last_id) = heir.last_id {
        properties.insert(MAX_COLUMN_ID.to_owned(), last_id.to_string());
    }
}

struct Heir<'a> {
    table: &'a Table,
    /// `None` unless columns are mapped.
    last_id: Option<i64>,
    may_widen: bool,
}

impl Heir<'_> {
    fn fields(&mut self, new: &mut Value, old: &Value) {
        let name = |field: &Value| field["name"].as_str().map(str::to_lowercase);
        let old: BTreeMap<_, _> = old["fields"].as_array().into_iter().flatten().map(|it| (name(it), it)).collect();
        for field in new["fields"].as_array_mut().into_iter().flatten() {
            self.field(field, old.get(&name(field)).unwrap_or(&&Value::Null));
        }
    }

    /// `old` is null for a new field.
    fn field(&mut self, new: &mut Value, old: &Value) {
        let mut inherited = Map::new();
        if let Some(last_id) = &mut self.last_id {
            let id = old["metadata"][COLUMN_ID].as_i64().unwrap_or(last_id.saturating_add(1));
            *last_id = id.max(*last_id);
            // Files that were written before mapping began go by the field's own name.
            let known = old["metadata"][PHYSICAL_NAME].as_str().or(old["name"].as_str());
            let name = known.map_or_else(|| format!("col-{}", self.table.environment().ids.next()), str::to_owned);
            inherited.extend([(COLUMN_ID.to_owned(), id.into()), (PHYSICAL_NAME.to_owned(), name.into())]);
        }
        let mut changes = old["metadata"][TYPE_CHANGES].as_array().cloned().unwrap_or_default();
        self.data_type(&mut new["type"], &old["type"], &[], &mut changes);
        if !changes.is_empty() {
            inherited.insert(TYPE_CHANGES.to_owned(), changes.into());
        }
        if let Some(metadata) = new["metadata"].as_object_mut() {
            metadata.append(&mut inherited);
        }
    }

    /// `path` leads from the nearest field to this type, through arrays and maps.
    fn data_type(&mut self, new: &mut Value, old: &Value, path: &[&str], changes: &mut Vec<Value>) {
        let parts: &[_] = match new["type"].as_str() {
            Some("struct") => return self.fields(new, old),
            Some("array") => &[("elementType", "element")],
            Some("map") => &[("keyType", "key"), ("valueType", "value")],
            _ if new == old => return,
            _ => return self.note_change(new, old, &path.join("."), changes),
        };
        for (key, step) in parts {
            self.data_type(&mut new[key], &old[key], &[path, &[step]].concat(), changes);
        }
    }

    fn note_change(&self, new: &Value, old: &Value, path: &str, changes: &mut Vec<Value>) {
        let [from, to] = [old, new].map(|spelled| spelled.as_str().and_then(primitive));
        if self.may_widen && from.zip(to).is_some_and(|(from, to)| widens(&from, &to)) {
            let change = changes.push_mut(json!({ "fromType": old, "toType": new }));
            if !path.is_empty() {
                change["fieldPath"] = path.into();
            }
        } else {
            // No file of the old type stays.
            changes.retain(|change| change["fieldPath"].as_str().unwrap_or_default() != path);
        }
    }
}
