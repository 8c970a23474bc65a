//! A table's one manifest: everything that its flows must remember besides the rows.
//!
//! Each commit writes a new one, `_deltaic/manifest-<counter>-<attempt>.json`, and names it by two `txn` actions,
//! the one kind of action that every writer's checkpoints keep. The file is an `envelope` around
//! `{"parent": <file name>, ...}`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Table;
use super::action::AppTransaction;
use crate::state::{Keyspace, State, StateFolder};
use crate::{Error, Result, envelope};

const COUNTER_APP: &str = "deltaic.manifest.counter";
const ATTEMPT_APP: &str = "deltaic.manifest.attempt";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The pipeline that maintains the table.
    pub owner: String,
    /// Rises with each full refresh.
    pub generation: u64,
    pub state: State,
    /// The flows' positions and totals, which mean nothing to storage.
    pub progress: serde_json::Value,
}

#[derive(Serialize)]
struct Body<'a> {
    parent: Option<String>,
    #[serde(flatten)]
    manifest: &'a Manifest,
}

impl Manifest {
    pub fn run_paths(&self, table: &Table) -> Vec<String> {
        let folder = StateFolder::new(table.environment().clone(), table.root());
        self.state.values().flat_map(Keyspace::runs).map(|run| folder.path(run)).collect()
    }

    pub(super) fn read(table: &Table, name: ManifestName) -> Result<Self> {
        envelope::read(table.store(), &name.path(table))
    }

    pub(super) fn encode(&self, parent: Option<ManifestName>) -> Vec<u8> {
        envelope::seal(&Body { parent: parent.map(ManifestName::file), manifest: self })
    }
}

#[derive(Clone, Copy)]
pub(super) struct ManifestName {
    pub counter: i64,
    /// Random, so that two writers on one base never share a name.
    attempt: i64,
}

impl ManifestName {
    pub fn logged(table: &Table, transactions: &BTreeMap<String, AppTransaction>) -> Result<Option<Self>> {
        match (transactions.get(COUNTER_APP), transactions.get(ATTEMPT_APP)) {
            (Some(counter), Some(attempt)) => Ok(Some(Self { counter: counter.version, attempt: attempt.version })),
            (None, None) => Ok(None),
            _ => Err(Error::damaged(
                table.root(),
                "its log has only one of the two `txn` actions that name its manifest",
            )),
        }
    }

    pub fn after(parent: Option<Self>, table: &Table) -> Self {
        let random = xxh3_64(table.environment().ids.next().as_bytes());
        Self {
            counter: parent.map_or(0, |parent| parent.counter.saturating_add(1)),
            attempt: (random >> 1).cast_signed(),
        }
    }

    pub fn is_part(transaction: &AppTransaction) -> bool {
        [COUNTER_APP, ATTEMPT_APP].contains(&transaction.app_id.as_str())
    }

    pub fn to_actions(self, now: i64) -> Vec<AppTransaction> {
        let action = |app: &str, version| AppTransaction { app_id: app.to_owned(), version, last_updated: Some(now) };
        vec![action(COUNTER_APP, self.counter), action(ATTEMPT_APP, self.attempt)]
    }

    pub fn path(self, table: &Table) -> String {
        table.path(&format!("_deltaic/{}", self.file()))
    }

    fn file(self) -> String {
        format!("manifest-{:020}-{:016x}.json", self.counter, self.attempt)
    }
}
