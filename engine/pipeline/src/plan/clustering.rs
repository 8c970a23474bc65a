//! The keys that a table's rows are laid out by.

use deltaic_sql::syntax::Name;
use deltaic_sql::{Diagnostic, Span};
use deltaic_storage::delta::{ColumnPath, Z_ORDER_COLUMNS};
use deltaic_vector::{DataType, Field};

use super::same_name;
use crate::definition::{Clustering, Dataset};
use crate::tables::StoredTable;

pub(crate) const MAX_CLUSTERING_KEYS: usize = 4;
/// Each needs a few bits of a position on the curve.
const MAX_Z_ORDER_COLUMNS: usize = 16;

/// The types whose bounds the log keeps.
pub(crate) fn can_cluster_by(data_type: &DataType) -> bool {
    data_type.is_numeric()
        || matches!(data_type, DataType::String | DataType::Date | DataType::Timestamp | DataType::TimestampNtz)
}

/// Those of `CLUSTER BY`, as `columns` spell them. Under `AUTO`, the stored ones that still can be.
pub(super) fn keys(
    dataset: &Dataset,
    columns: &[Field],
    stored: Option<&StoredTable>,
) -> Result<Vec<ColumnPath>, Diagnostic> {
    let clauses = &dataset.clauses;
    if let Some((paths, at)) = &clauses.z_order {
        if !matches!(clauses.clustering, Clustering::None) {
            let message = format!("a table has CLUSTER BY or {Z_ORDER_COLUMNS}, not both");
            return Err(Diagnostic::new("DELTA_CLUSTERING_WITH_ZORDER_BY", message, *at));
        }
        let is_ordered = |data_type: &DataType| can_cluster_by(data_type) || *data_type == DataType::Boolean;
        let rule = Rule { clause: Z_ORDER_COLUMNS, most: MAX_Z_ORDER_COLUMNS, allows: is_ordered };
        rule.resolve(paths.iter().map(|path| (path.clone(), *at)), columns)?;
    }
    let rule = Rule { clause: "CLUSTER BY", most: MAX_CLUSTERING_KEYS, allows: can_cluster_by };
    match &clauses.clustering {
        Clustering::None if dataset.sink.is_some() => {
            Ok(stored.and_then(|table| table.snapshot.clustering_columns()).unwrap_or_default())
        }
        Clustering::None => Ok(Vec::new()),
        Clustering::By(names) => rule.resolve(names.iter().map(|name: &Name| (name.texts(), name.span)), columns),
        Clustering::Auto => {
            let chosen = stored.and_then(|table| table.snapshot.clustering_columns()).unwrap_or_default();
            Ok(chosen.iter().filter_map(|path| rule.find(path, dataset.at, columns).ok()).collect())
        }
    }
}

struct Rule {
    clause: &'static str,
    most: usize,
    allows: fn(&DataType) -> bool,
}

impl Rule {
    fn resolve(
        &self,
        given: impl Iterator<Item = (ColumnPath, Span)>,
        columns: &[Field],
    ) -> Result<Vec<ColumnPath>, Diagnostic> {
        let (Self { clause, most, .. }, mut keys) = (self, Vec::new());
        for (path, at) in given {
            let key = self.find(&path, at, columns)?;
            if keys.contains(&key) {
                let message = format!("{clause} names `{}` twice", key.join("."));
                return Err(Diagnostic::new("DELTA_DUPLICATE_COLUMNS_FOUND", message, at));
            }
            if keys.len() == *most {
                let message = format!("{clause} takes at most {most} columns, and `{}` is one more", key.join("."));
                return Err(Diagnostic::new("DELTA_CLUSTER_BY_INVALID_NUM_COLUMNS", message, at));
            }
            keys.push(key);
        }
        Ok(keys)
    }

    fn find(&self, path: &[String], at: Span, mut fields: &[Field]) -> Result<ColumnPath, Diagnostic> {
        let (clause, shown, mut found) = (self.clause, path.join("."), Vec::new());
        for name in path {
            let Some(field) = fields.iter().find(|field| same_name(&field.name, name)) else {
                let message = format!("{clause} names `{shown}`, which is no column of the table");
                let error = Diagnostic::new("DELTA_COLUMN_NOT_FOUND_IN_SCHEMA", message, at);
                return Err(error.with_nearest(name, fields.iter().map(|field| field.name.as_str())));
            };
            found.push(field.name.clone());
            fields = if let DataType::Struct(inner) = &field.data_type { inner } else { &[] };
            if found.len() == path.len() && !(self.allows)(&field.data_type) {
                let message = format!("{clause} cannot use `{shown}`, which is {}", field.data_type);
                let error = Diagnostic::new("DELTA_CLUSTERING_COLUMNS_DATATYPE_NOT_SUPPORTED", message, at);
                return Err(error.with_help("a key is a number, a date, a timestamp or a string"));
            }
        }
        Ok(found)
    }
}
