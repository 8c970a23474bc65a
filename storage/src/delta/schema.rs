//! A table's schema, between the log's JSON and Arrow.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use serde_json::{Value, json};

use super::widens;
use crate::data::{FOUND_BY_ID, is_variant, list_of, map_of, timestamp, variant};
use crate::{Error, Result};

pub(super) const COLUMN_ID: &str = "delta.columnMapping.id";
pub(super) const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";
pub(super) const TYPE_CHANGES: &str = "delta.typeChanges";
const COMMENT: &str = "comment";
/// A struct costs three levels of JSON, and readers' parsers stop at 128.
const MOST_NESTING: usize = 32;

/// Field metadata that binds a writer, by the start of its key.
const WRITE_RULES: [(&str, &str); 5] = [
    ("delta.invariants", "an invariant"),
    ("delta.generationExpression", "a generated column"),
    ("delta.identity.", "an identity column"),
    ("CURRENT_DEFAULT", "a column default"),
    ("__CHAR_VARCHAR_TYPE_STRING", "a CHAR or VARCHAR length"),
];

fn primitives() -> [(&'static str, DataType); 13] {
    [
        ("boolean", DataType::Boolean),
        ("byte", DataType::Int8),
        ("short", DataType::Int16),
        ("integer", DataType::Int32),
        ("long", DataType::Int64),
        ("float", DataType::Float32),
        ("double", DataType::Float64),
        ("string", DataType::Utf8View),
        ("binary", DataType::BinaryView),
        ("date", DataType::Date32),
        ("timestamp", timestamp()),
        ("timestamp_ntz", DataType::Timestamp(TimeUnit::Microsecond, None)),
        ("variant", variant()),
    ]
}

/// How a file's columns are matched with the table's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mapping {
    None,
    /// By physical name.
    Name,
    /// By Parquet field id.
    Id,
}

/// The columns as files name them under `mapping`, and the first rule for writers that they cannot express. Only a
/// column may be `NOT NULL` or have a comment. Whatever is nested in it is nullable.
pub(super) fn parse(text: &str, mapping: Mapping, root: &str) -> Result<(SchemaRef, Option<String>)> {
    let mut parser = Parser { root, mapping, write_rule: None };
    let schema: Value = serde_json::from_str(text).map_err(|error| parser.damaged(error))?;
    let columns = parser.fields(&schema)?.iter().map(|column| {
        let field = parser.field(column)?.with_nullable(column["nullable"] != false);
        Ok(match column["metadata"][COMMENT].as_str() {
            Some(comment) if mapping == Mapping::None => field.with_metadata([(COMMENT, comment)]),
            _ => field,
        })
    });
    Ok((Arc::new(Schema::new(columns.collect::<Result<Fields>>()?)), parser.write_rule))
}

struct Parser<'a> {
    root: &'a str,
    mapping: Mapping,
    write_rule: Option<String>,
}

impl Parser<'_> {
    fn fields<'v>(&self, of: &'v Value) -> Result<&'v Vec<Value>> {
        of["fields"].as_array().ok_or_else(|| self.damaged("a struct has no fields"))
    }

    fn field(&mut self, field: &Value) -> Result<Field> {
        let name = field["name"].as_str().ok_or_else(|| self.damaged("a field has no name"))?;
        for key in field["metadata"].as_object().into_iter().flat_map(|metadata| metadata.keys()) {
            if let Some((_, rule)) = WRITE_RULES.iter().find(|(start, _)| key.starts_with(start)) {
                self.write_rule.get_or_insert_with(|| format!("{rule} (`{name}`)"));
            }
        }
        for change in field["metadata"][TYPE_CHANGES].as_array().into_iter().flatten() {
            self.check_type_change(change, name)?;
        }
        let logical = Field::new(name, self.data_type(&field["type"], name)?, true);
        if self.mapping == Mapping::None {
            return Ok(logical);
        }
        let lacks = |key| self.damaged(format!("`{name}` has no `{key}`"));
        let physical_name = field["metadata"][PHYSICAL_NAME].as_str().ok_or_else(|| lacks(PHYSICAL_NAME))?;
        let id = field["metadata"][COLUMN_ID].as_i64().ok_or_else(|| lacks(COLUMN_ID))?;
        let by_id = (self.mapping == Mapping::Id).then(|| (FOUND_BY_ID.to_owned(), String::new()));
        let metadata: HashMap<_, _> =
            by_id.into_iter().chain([(PARQUET_FIELD_ID_META_KEY.to_owned(), id.to_string())]).collect();
        Ok(logical.with_name(physical_name).with_metadata(metadata))
    }

    /// Beside the protocol's widenings, Spark has logged integers that became shorter decimals, and changes among CHAR,
    /// VARCHAR and STRING.
    fn check_type_change(&self, change: &Value, name: &str) -> Result<()> {
        let [from, to] = ["fromType", "toType"].map(|end| change[end].as_str().unwrap_or_default());
        match primitive(from).zip(primitive(to)) {
            Some((old, DataType::Decimal128(..))) if old.is_integer() => Ok(()),
            Some((old, new)) if old != new && !old.is_null() && !widens(&old, &new) => {
                Err(Error::unsupported(self.root, format!("a change of type from {from} to {to} (column `{name}`)")))
            }
            _ => Ok(()),
        }
    }

    fn data_type(&mut self, json: &Value, name: &str) -> Result<DataType> {
        if let Some(spelled) = json.as_str() {
            return primitive(spelled)
                .ok_or_else(|| Error::unsupported(self.root, format!("the type {spelled} (column `{name}`)")));
        }
        let mut may_be_null = json["containsNull"] != false && json["valueContainsNull"] != false;
        let data_type = match json["type"].as_str() {
            Some("array") => list_of(self.data_type(&json["elementType"], name)?),
            Some("map") => map_of(self.data_type(&json["keyType"], name)?, self.data_type(&json["valueType"], name)?),
            Some("struct") => {
                let fields = self.fields(json)?;
                may_be_null = fields.iter().all(|field| field["nullable"] != false);
                DataType::Struct(fields.iter().map(|field| self.field(field)).collect::<Result<_>>()?)
            }
            Some(other) => return Err(Error::unsupported(self.root, format!("the type {other} (column `{name}`)"))),
            None => return Err(self.damaged(format!("`{name}` has no type"))),
        };
        if !may_be_null {
            self.write_rule.get_or_insert_with(|| format!("NOT NULL inside a nested type (`{name}`)"));
        }
        Ok(data_type)
    }

    fn damaged(&self, reason: impl std::fmt::Display) -> Error {
        Error::damaged(self.root, format!("its schema: {reason}"))
    }
}

pub(super) fn primitive(spelled: &str) -> Option<DataType> {
    if let Some(numbers) = spelled.strip_prefix("decimal(") {
        let (precision, scale) = numbers.strip_suffix(')')?.split_once(',')?;
        let (precision, scale): (u8, u8) = (precision.trim().parse().ok()?, scale.trim().parse().ok()?);
        let is_valid = (1..=DECIMAL128_MAX_PRECISION).contains(&precision) && scale <= precision;
        return is_valid.then_some(DataType::Decimal128(precision, scale.cast_signed()));
    }
    // Spark lets such a column into a schema, and into no file.
    if spelled == "void" {
        return Some(DataType::Null);
    }
    primitives().into_iter().find(|(name, _)| *name == spelled).map(|(_, data_type)| data_type)
}

/// The schema as the log holds it, or why a table cannot have it.
pub(super) fn print(schema: &Schema) -> Result<Value, String> {
    if schema.fields().is_empty() {
        return Err("a table needs at least one column".to_owned());
    }
    print_struct(schema.fields(), "", 0)
}

fn print_struct(fields: &Fields, prefix: &str, depth: usize) -> Result<Value, String> {
    let mut names = HashSet::new();
    let fields = fields.iter().map(|field| {
        let path = format!("{prefix}{}", field.name());
        if !names.insert(field.name().to_lowercase()) {
            return Err(format!("two columns are named `{path}`; give one another name"));
        }
        let metadata = field.metadata().get(COMMENT).map_or(json!({}), |comment| json!({ COMMENT: comment }));
        let data_type = print_type(field.data_type(), &path, depth)?;
        Ok(json!({ "name": field.name(), "type": data_type, "nullable": field.is_nullable(), "metadata": metadata }))
    });
    Ok(json!({ "type": "struct", "fields": fields.collect::<Result<Vec<_>, _>>()? }))
}

fn print_type(data_type: &DataType, path: &str, depth: usize) -> Result<Value, String> {
    if depth > MOST_NESTING {
        return Err(format!("column `{path}` is nested over {MOST_NESTING} levels deep"));
    }
    let inner = |field: &Field| print_type(field.data_type(), path, depth + 1);
    match data_type {
        DataType::Null => {
            Err(format!("column `{path}` has the type void, which Delta cannot store; CAST it to a type"))
        }
        DataType::Decimal128(precision, scale) => Ok(format!("decimal({precision},{scale})").into()),
        DataType::List(element) => Ok(json!({ "type": "array", "elementType": inner(element)?, "containsNull": true })),
        DataType::Map(entry, _) if let DataType::Struct(pair) = entry.data_type() => {
            let (key, value) = (inner(&pair[0])?, inner(&pair[1])?);
            Ok(json!({ "type": "map", "keyType": key, "valueType": value, "valueContainsNull": true }))
        }
        DataType::Struct(fields) if fields.is_empty() => {
            Err(format!("column `{path}` is a struct with no fields, which Parquet cannot store"))
        }
        DataType::Struct(fields) if !is_variant(data_type) => print_struct(fields, &format!("{path}."), depth + 1),
        _ => match primitives().into_iter().find(|(_, primitive)| primitive == data_type) {
            Some((name, _)) => Ok(name.into()),
            None => Err(format!("column `{path}` has the type {data_type}, which Delta cannot store")),
        },
    }
}

/// Whether a column's type, or one within it, passes `test`.
pub(super) fn holds(schema: &Schema, test: fn(&DataType) -> bool) -> bool {
    schema.flattened_fields().iter().any(|field| test(field.data_type()))
}

/// `field` as a new file has it: the parts of a variant are required there.
pub(super) fn as_written(field: &Field) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(parts) if is_variant(field.data_type()) => {
            DataType::Struct(parts.iter().map(|part| Field::clone(part).with_nullable(false)).collect())
        }
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| as_written(field)).collect()),
        DataType::List(element) => DataType::List(as_written(element)),
        DataType::Map(entry, sorted) => DataType::Map(as_written(entry), *sorted),
        flat => flat.clone(),
    };
    Arc::new(field.clone().with_data_type(data_type))
}

/// The schema as Spark spells it in JSON. `None` for one that no table can have.
pub fn schema_json(schema: &Schema) -> Option<String> {
    print(schema).ok().map(|json| json.to_string())
}
