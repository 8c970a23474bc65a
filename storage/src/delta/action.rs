//! The actions of the log, as the protocol spells them. Times are milliseconds since 1970.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use super::protocol::Protocol;
use super::{DeletionVector, statistics};

pub(super) type TextMap = BTreeMap<String, Option<String>>;

/// The actions of one commit, or of part of a checkpoint, by kind. Their order within a commit means nothing.
#[derive(Default)]
pub(super) struct Actions {
    /// Free-form, and seldom looked at.
    pub info: Option<Box<RawValue>>,
    pub protocol: Option<Protocol>,
    pub metadata: Option<Metadata>,
    pub transactions: Vec<AppTransaction>,
    pub domains: Vec<Domain>,
    pub removes: Vec<RemoveFile>,
    pub adds: Vec<AddFile>,
    pub changes: Vec<ChangeFile>,
    /// Only in a V2 checkpoint.
    pub sidecars: Vec<Sidecar>,
}

/// A line of a commit or a row of a checkpoint. Kinds that are not named here are passed over, as the protocol asks.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Line {
    commit_info: Option<Box<RawValue>>,
    protocol: Option<Protocol>,
    meta_data: Option<Metadata>,
    txn: Option<AppTransaction>,
    domain_metadata: Option<Domain>,
    remove: Option<RemoveFile>,
    pub add: Option<AddFile>,
    cdc: Option<ChangeFile>,
    sidecar: Option<Sidecar>,
}

impl Actions {
    pub fn from_json(text: &[u8]) -> Result<Self, String> {
        if text.trim_ascii().is_empty() {
            return Err("it is empty".to_owned());
        }
        let mut actions = Self::default();
        for line in serde_json::Deserializer::from_slice(text).into_iter() {
            actions.push(line.map_err(|error| error.to_string())?);
        }
        Ok(actions)
    }

    pub fn push(&mut self, line: Line) {
        self.info = line.commit_info.or(self.info.take());
        self.protocol = line.protocol.or(self.protocol.take());
        self.metadata = line.meta_data.or(self.metadata.take());
        self.transactions.extend(line.txn);
        self.domains.extend(line.domain_metadata);
        self.removes.extend(line.remove);
        self.adds.extend(line.add);
        self.changes.extend(line.cdc);
        self.sidecars.extend(line.sidecar);
    }

    pub fn changes_rows(&self) -> bool {
        self.adds.iter().any(|file| file.data_change) || self.removes.iter().any(|file| file.data_change)
    }

    pub fn to_json(&self) -> Vec<u8> {
        fn lines(out: &mut Vec<u8>, kind: &str, actions: impl IntoIterator<Item: Serialize>) {
            for action in actions {
                serde_json::to_writer(&mut *out, &BTreeMap::from([(kind, action)])).expect("actions have text keys");
                out.push(b'\n');
            }
        }
        let mut out = Vec::new();
        lines(&mut out, "commitInfo", &self.info);
        lines(&mut out, "protocol", &self.protocol);
        lines(&mut out, "metaData", &self.metadata);
        lines(&mut out, "txn", &self.transactions);
        lines(&mut out, "domainMetadata", &self.domains);
        lines(&mut out, "remove", &self.removes);
        lines(&mut out, "add", &self.adds);
        lines(&mut out, "cdc", &self.changes);
        out
    }
}

/// A data file of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AddFile {
    /// As the log has it: a URI, nearly always relative to the table. No two live files share one.
    pub path: Arc<str>,
    #[serde(default, deserialize_with = "or_default")]
    pub partition_values: TextMap,
    pub size: u64,
    #[serde(default, deserialize_with = "or_default")]
    pub modification_time: i64,
    /// Whether its commit brought new rows, rather than moved old ones. Means nothing in a snapshot's files.
    pub(super) data_change: bool,
    /// JSON text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stats: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<TextMap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) clustering_provider: Option<String>,
}

impl AddFile {
    /// A file of which the log tells no more than this.
    fn bare(path: Arc<str>, partition_values: TextMap, size: u64) -> Self {
        let (stats, tags, deletion_vector, clustering_provider) = Default::default();
        Self {
            path,
            partition_values,
            size,
            modification_time: 0,
            data_change: true,
            stats,
            tags,
            deletion_vector,
            clustering_provider,
        }
    }

    /// The bytes of them all. Another tool's log may state any sizes.
    pub fn total_size<'a>(files: impl IntoIterator<Item = &'a Self>) -> u64 {
        files.into_iter().map(|file| file.size).fold(0, u64::saturating_add)
    }

    /// The rows that the file holds, deleted ones too, if the log says.
    pub fn rows(&self) -> Option<u64> {
        statistics::rows(self.stats.as_ref()?)
    }

    pub fn live_rows(&self) -> Option<u64> {
        self.rows()?.checked_sub(self.deletion_vector.as_ref().map_or(0, DeletionVector::cardinality))
    }

    /// With the path, this tells one state of a file from every other.
    pub fn vector_id(&self) -> Option<String> {
        self.deletion_vector.as_ref().map(DeletionVector::id)
    }

    pub(super) fn to_removal(&self, now: i64) -> RemoveFile {
        RemoveFile {
            path: self.path.clone(),
            deletion_timestamp: Some(now),
            data_change: true,
            extended_file_metadata: Some(true),
            partition_values: Some(self.partition_values.clone()),
            size: Some(self.size),
            tags: self.tags.clone(),
            deletion_vector: self.deletion_vector.clone(),
        }
    }
}

/// A file that left the table. A file that gets a new vector is removed with its old one, and added again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RemoveFile {
    pub path: Arc<str>,
    pub deletion_timestamp: Option<i64>,
    pub data_change: bool,
    pub extended_file_metadata: Option<bool>,
    pub partition_values: Option<TextMap>,
    pub size: Option<u64>,
    /// Only a commit has them, and nothing here reads them.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub tags: Option<TextMap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_vector: Option<DeletionVector>,
}

impl RemoveFile {
    pub fn vector_id(&self) -> Option<String> {
        self.deletion_vector.as_ref().map(DeletionVector::id)
    }

    /// The file as it stood, to be read.
    pub fn into_data_file(self) -> AddFile {
        let bare = AddFile::bare(self.path, self.partition_values.unwrap_or_default(), self.size.unwrap_or(0));
        AddFile { deletion_vector: self.deletion_vector, ..bare }
    }
}

/// A file of the change data feed: a `cdc` action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeFile {
    pub path: Arc<str>,
    #[serde(default, deserialize_with = "or_default")]
    partition_values: TextMap,
    size: u64,
    #[serde(skip_deserializing)]
    data_change: bool,
}

impl ChangeFile {
    pub(super) fn of(AddFile { path, partition_values, size, .. }: AddFile) -> Self {
        Self { path, partition_values, size, data_change: false }
    }

    pub(super) fn into_data_file(self) -> AddFile {
        AddFile::bare(self.path, self.partition_values, self.size)
    }
}

/// A file that holds some of a checkpoint's `add` and `remove` actions.
#[derive(Deserialize)]
pub(super) struct Sidecar {
    /// A URI, relative to the folder of sidecars.
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Metadata {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    pub format: Format,
    /// Databricks creates a pipeline's table without one, and adds it in a later commit.
    #[serde(default, deserialize_with = "or_default")]
    pub schema_string: String,
    #[serde(default, deserialize_with = "or_default")]
    pub partition_columns: Vec<String>,
    #[serde(default, deserialize_with = "without_nulls")]
    pub configuration: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_time: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Format {
    pub provider: String,
    #[serde(default, deserialize_with = "without_nulls")]
    pub options: BTreeMap<String, String>,
}

/// A `txn` action: a number that the table keeps for an application.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AppTransaction {
    pub app_id: String,
    pub version: i64,
    pub last_updated: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Domain {
    pub domain: String,
    pub configuration: String,
    pub removed: bool,
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

fn without_nulls<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    let entries: TextMap = or_default(from)?;
    Ok(entries.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}
