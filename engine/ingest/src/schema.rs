//! The columns that a source has settled on.

use deltaic_sql::plan::FileMetadata;
use deltaic_sql::syntax::parse_schema;
use deltaic_storage::store::FileInfo;
use deltaic_vector::text::backquoted;
use deltaic_vector::{DataType, Field};
use serde::{Deserialize, Serialize};

use crate::options::Hint;

/// A stream keeps this between updates, so that a column never moves or changes its type by chance.
///
/// It is stored as `{"columns": [{"name": "day", "type": "date", "partition": true}], "hints": ["day date"]}`, with
/// types in SQL.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileSchema {
    pub(crate) columns: Vec<SchemaColumn>,
    /// The hints that have been applied. One that is applied again would undo a widening.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) hints: Vec<String>,
    /// It is that of text or binary files, so it never gains a rescued column.
    #[serde(default, rename = "plain", skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_plain: bool,
    #[serde(skip)]
    pub(crate) surprises: Vec<Surprise>,
}

/// What inference has to say of a column. The scan that reads the file passes it on.
#[derive(Clone, Debug)]
pub(crate) struct Surprise {
    pub path: String,
    pub column: String,
    pub warning: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SchemaColumn {
    pub name: String,
    #[serde(rename = "type", with = "as_sql")]
    pub data_type: DataType,
    /// Whether a `name=value` folder fills it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partition: bool,
}

impl FileSchema {
    pub fn columns(&self) -> Vec<Field> {
        self.columns.iter().map(|column| Field::new(&column.name, column.data_type.clone())).collect()
    }

    /// What inference had to say about these files.
    pub fn warnings_about(&self, files: &[FileInfo]) -> Vec<String> {
        self.surprises_in(files).map(|surprise| surprise.warning.clone()).collect()
    }

    pub(crate) fn surprises_in(&self, files: &[FileInfo]) -> impl Iterator<Item = &Surprise> {
        self.surprises.iter().filter(|surprise| files.iter().any(|file| file.path == surprise.path))
    }

    /// `_metadata`, which a query may name but `*` leaves out. A scan numbers it after the columns.
    pub fn hidden(&self) -> Vec<Field> {
        vec![Field::new("_metadata", DataType::Struct(FileMetadata::fields().into()))]
    }
}

impl PartialEq for FileSchema {
    fn eq(&self, other: &Self) -> bool {
        self.columns == other.columns && self.hints == other.hints
    }
}

/// A hint as [`FileSchema::hints`] keeps it.
pub(crate) fn hint_text((path, data_type): &Hint) -> String {
    format!("{} {}", path.join("."), sql(data_type))
}

fn sql(data_type: &DataType) -> String {
    match data_type {
        DataType::Array(element) => format!("array<{}>", sql(element)),
        DataType::Map(key, value) => format!("map<{},{}>", sql(key), sql(value)),
        DataType::Struct(fields) => {
            let field = |field: &Field| format!("{}:{}", backquoted(&field.name), sql(&field.data_type));
            format!("struct<{}>", fields.iter().map(field).collect::<Vec<_>>().join(","))
        }
        plain => plain.to_string(),
    }
}

mod as_sql {
    use serde::de::Error;
    use serde::{Deserializer, Serializer};

    use super::*;

    pub fn serialize<S: Serializer>(data_type: &DataType, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&sql(data_type))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DataType, D::Error> {
        let text = String::deserialize(deserializer)?;
        match parse_schema(&format!("c {text}")).map_err(D::Error::custom)?.as_slice() {
            [field] => Ok(field.data_type.clone()),
            _ => Err(D::Error::custom(format!("`{text}` is not one type"))),
        }
    }
}
