//! What a table's log says of it: `DESCRIBE HISTORY`, `DESCRIBE DETAIL` and `SHOW TBLPROPERTIES`.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::builder::{ListBuilder, MapBuilder, MapFieldNames, StringViewBuilder};
use arrow_array::{ArrayRef, BooleanArray, Int32Array, Int64Array, StringViewArray, TimestampMicrosecondArray};
use deltaic_sql::syntax::Name;
use deltaic_storage::delta::Snapshot;
use deltaic_vector::{DataType, Field};
use serde_json::Value;

use super::results::{deliver, deliver_in, texts};
use super::{Results, Session};
use crate::Error;
use crate::plan::{EvolvedSchemas, Planner};
use crate::tables::StoredTable;

type Columns = Vec<(&'static str, ArrayRef)>;

impl Session<'_> {
    pub(super) fn describe_history(
        &self,
        table: &Name,
        limit: Option<usize>,
        results: &mut dyn Results,
    ) -> Result<(), Error> {
        let columns = history(&self.find_table(table)?.1.snapshot, limit.unwrap_or(usize::MAX));
        deliver_in(results, columns.map_err(Error::failed)?, &self.scope.settings.time_zone)
    }

    pub(super) fn describe_detail(&self, table: &Name, results: &mut dyn Results) -> Result<(), Error> {
        let (name, stored) = self.find_table(table)?;
        deliver_in(results, detail(&name, &stored.snapshot).map_err(Error::failed)?, &self.scope.settings.time_zone)
    }

    /// With the clustering among them, as Spark shows it.
    pub(super) fn show_properties(
        &self,
        table: &Name,
        key: Option<&str>,
        results: &mut dyn Results,
    ) -> Result<(), Error> {
        let (name, stored) = self.find_table(table)?;
        let (mut all, clustering) = (properties(&stored.snapshot), stored.snapshot.clustering_columns());
        all.extend(clustering.map(|keys| ("clusteringColumns".to_owned(), Value::from(keys).to_string())));
        if let Some(key) = key {
            let in_any_case = || all.iter().find(|(own, _)| own.eq_ignore_ascii_case(key)).map(|(_, value)| value);
            let value = all.get(key).or_else(in_any_case).cloned();
            let value = value.unwrap_or_else(|| format!("Table {name} does not have property: {key}"));
            all = BTreeMap::from([(key.to_owned(), value)]);
        }
        deliver(results, vec![("key", texts(all.keys())), ("value", texts(all.values()))])
    }

    /// With its full name, or its path.
    pub(super) fn find_table(&self, name: &Name) -> Result<(Arc<str>, Arc<StoredTable>), Error> {
        self.with_world(|world| Planner::new(world, &EvolvedSchemas::new()).find_table(name, &self.scope))
    }
}

/// Newest first.
fn history(table: &Snapshot, limit: usize) -> deltaic_storage::Result<Columns> {
    let commits: Vec<_> = table.table().history()?.into_iter().rev().take(limit).collect();
    let said = |key: &'static str| commits.iter().map(move |commit| commit.info.get(key).unwrap_or(&Value::Null));
    let text = |key| (key, Arc::new(said(key).map(Value::as_str).collect::<StringViewArray>()) as ArrayRef);
    let spell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let map = |key| {
        (key, maps(said(key).map(|value| Some(value.as_object()?.iter().map(|(key, value)| (key, spell(value)))))))
    };
    Ok(vec![
        ("version", longs(commits.iter().map(|commit| Some(commit.version.0)))),
        ("timestamp", times(commits.iter().map(|commit| Some(commit.millis)))),
        text("userId"),
        text("userName"),
        text("operation"),
        map("operationParameters"),
        map("job"),
        map("notebook"),
        text("clusterId"),
        ("readVersion", longs(said("readVersion").map(Value::as_u64))),
        text("isolationLevel"),
        ("isBlindAppend", Arc::new(said("isBlindAppend").map(Value::as_bool).collect::<BooleanArray>())),
        map("operationMetrics"),
        text("userMetadata"),
        text("engineInfo"),
    ])
}

fn detail(name: &str, table: &Snapshot) -> deltaic_storage::Result<Columns> {
    let (protocol, files) = (table.protocol(), table.files());
    let partitions = table.partition_columns().iter().map(|column| table.schema().field(*column).name());
    let clustering = table.clustering_columns().unwrap_or_default();
    Ok(vec![
        ("format", texts(["delta"])),
        ("id", texts([table.id()])),
        ("name", texts([name])),
        ("description", Arc::new(StringViewArray::from(vec![table.comment()]))),
        ("location", texts([table.table().root()])),
        ("createdAt", times([table.created()])),
        ("lastModified", times([Some(table.time()?)])),
        ("partitionColumns", list(partitions)),
        ("clusteringColumns", list(clustering.iter().map(|path| path.join(".")))),
        ("numFiles", longs([Some(files.len() as u64)])),
        ("sizeInBytes", longs([Some(table.size())])),
        ("properties", maps([Some(table.properties())])),
        ("minReaderVersion", Arc::new(Int32Array::from(vec![protocol.min_reader_version]))),
        ("minWriterVersion", Arc::new(Int32Array::from(vec![protocol.min_writer_version]))),
        ("tableFeatures", list(protocol.features())),
    ])
}

/// With the protocol among them, as Spark shows it.
pub(super) fn properties(table: &Snapshot) -> BTreeMap<String, String> {
    let (protocol, mut all) = (table.protocol(), table.properties().clone());
    all.insert("delta.minReaderVersion".to_owned(), protocol.min_reader_version.to_string());
    all.insert("delta.minWriterVersion".to_owned(), protocol.min_writer_version.to_string());
    all.extend(
        protocol.writer_features.iter().flatten().map(|it| (format!("delta.feature.{it}"), "supported".to_owned())),
    );
    all
}

fn longs(values: impl IntoIterator<Item = Option<u64>>) -> ArrayRef {
    Arc::new(Int64Array::from_iter(values.into_iter().map(|value| value.map(u64::cast_signed))))
}

fn times(millis: impl IntoIterator<Item = Option<i64>>) -> ArrayRef {
    let micros = millis.into_iter().map(|millis| millis?.checked_mul(1000));
    Arc::new(TimestampMicrosecondArray::from_iter(micros).with_data_type(DataType::Timestamp.to_arrow()))
}

/// One row.
fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> ArrayRef {
    let element = Field::new("element", DataType::String).to_arrow();
    let mut builder = ListBuilder::new(StringViewBuilder::new()).with_field(element);
    builder.append_value(items.into_iter().map(Some));
    Arc::new(builder.finish())
}

fn maps<K: AsRef<str>, V: AsRef<str>>(
    rows: impl IntoIterator<Item = Option<impl IntoIterator<Item = (K, V)>>>,
) -> ArrayRef {
    let names = MapFieldNames { entry: "key_value".into(), key: "key".into(), value: "value".into() };
    let mut builder = MapBuilder::new(Some(names), StringViewBuilder::new(), StringViewBuilder::new());
    for row in rows {
        let is_present = row.is_some();
        for (key, value) in row.into_iter().flatten() {
            builder.keys().append_value(key);
            builder.values().append_value(value);
        }
        builder.append(is_present).expect("each key has a value");
    }
    Arc::new(builder.finish())
}
