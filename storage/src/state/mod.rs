//! The state store: what a table's flows remember, as immutable sorted runs beside the table.
//!
//! State is named keyspaces of byte strings. A batch writes only the keys that it changed, as one new layer of
//! runs, and a later layer hides an earlier one. Nothing here is mutable or has a commit of its own: [`State`]
//! is a list of file names that travels in the table's manifest, so state moves when the table does.
//!
//! Every key belongs to one of 64 shards. The runs of a layer hold different shards, so threads write and merge
//! them without meeting.
//!
//! The entries of a keyspace may all have an expiry, a time that is kept before the value. [`Keyspace::expire`] then
//! hides those up to a bound without reading any: a run with nothing later is dropped, and merges leave out the rest.

mod block;
mod index;
mod merge;
mod reader;
mod run;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use merge::Merge;
pub use reader::KeyspaceReader;
pub use run::RunWriter;

use crate::Environment;

/// A table's keyspaces, by name.
pub type State = BTreeMap<String, Keyspace>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Keyspace {
    /// Oldest first.
    layers: Vec<Vec<Run>>,
    /// Entries whose expiry is no later are gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    expired: Option<i64>,
    /// Of different layers, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    merges: Vec<Merge>,
}

impl Keyspace {
    /// Lays `runs`, which share no shard, over what is there.
    pub fn push_layer(&mut self, runs: Vec<Run>) {
        if !runs.is_empty() {
            self.layers.push(runs);
        }
    }

    /// The layers that have been pushed since it was `earlier`.
    pub fn layers_since(&self, earlier: &Self) -> &[Vec<Run>] {
        self.layers.get(earlier.layers.len()..).unwrap_or_default()
    }

    /// Forgets the entries whose expiry is no later than `until`.
    pub fn expire(&mut self, until: i64) {
        self.expired = self.expired.max(Some(until));
        self.layers.iter_mut().for_each(|layer| layer.retain(|run| run.last_expiry.is_none_or(|last| last > until)));
        // A merge that has begun knows its layers by their places.
        if self.merges.is_empty() {
            self.layers.retain(|layer| !layer.is_empty());
        }
    }

    pub fn bytes(&self) -> u64 {
        self.runs().map(|run| run.bytes).fold(0, u64::saturating_add)
    }

    /// Every file that it needs.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.layers.iter().flatten().chain(self.merges.iter().flat_map(Merge::runs))
    }
}

/// One file of sorted keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    file: String,
    /// A bit for each shard that it holds.
    shards: u64,
    bytes: u64,
    /// If its entries have expiries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    last_expiry: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shard(u8);

impl Shard {
    pub const COUNT: usize = 64;

    /// By a fixed hash: it decides where a key is stored.
    #[inline]
    pub fn of(key: &[u8]) -> Self {
        Self((xxh3_64(key) >> 58) as u8)
    }

    pub fn all() -> impl ExactSizeIterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    fn bit(self) -> u64 {
        1 << self.0
    }
}

#[cfg(feature = "object-storage")]
pub(crate) fn is_run(path: &str) -> bool {
    path.rsplit_once('/').is_some_and(|(folder, name)| folder.ends_with("/_deltaic") && name.ends_with(".run"))
}

/// Where one table's runs live.
#[derive(Clone)]
pub struct StateFolder {
    environment: Environment,
    folder: String,
}

impl StateFolder {
    pub fn new(environment: Environment, table_root: &str) -> Self {
        Self { environment, folder: format!("{table_root}/_deltaic") }
    }

    /// Opens nothing until a key is asked for.
    pub fn reader(&self, keyspace: &Keyspace) -> KeyspaceReader {
        KeyspaceReader::new(self, &keyspace.layers, keyspace.expired)
    }

    pub fn writer(&self) -> RunWriter {
        RunWriter::new(self.clone())
    }

    pub fn path(&self, run: &Run) -> String {
        self.path_of(&run.file)
    }

    /// For runs that no commit will name, and that other processes are to read.
    pub fn sync(&self, runs: &[Run]) -> crate::Result<()> {
        self.environment.store.sync(&Vec::from_iter(runs.iter().map(|run| self.path(run))))
    }

    fn path_of(&self, file: &str) -> String {
        format!("{}/{file}", self.folder)
    }
}

#[cfg(test)]
mod tests;
