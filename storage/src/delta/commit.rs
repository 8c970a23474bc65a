//! Publishing a transaction's actions as the next version, against other writers.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::to_raw_value;

use super::action::Actions;
use super::log::{self, Segment, commit_path};
use super::manifest::ManifestName;
use super::properties::Properties;
use super::purge::Purge;
use super::replay::Replay;
use super::staging::Staging;
use super::{AddFile, Manifest, Snapshot, Table, Version, checkpoint, clustering};
use crate::store::Put;
use crate::{Error, Result};

/// Past this many winners, a new snapshot is the quicker way to catch up.
const MOST_ATTEMPTS: u64 = 1000;

#[must_use]
pub enum Outcome {
    Committed {
        snapshot: Snapshot,
        /// The table features that readers need from this commit on.
        new_features: Vec<String>,
    },
    /// Another writer changed what this one relied on, and nothing was committed. Plan again from a new snapshot.
    Lost,
}

pub(super) struct Proposal {
    pub staging: Arc<Staging>,
    pub base: Option<Snapshot>,
    pub actions: Actions,
    /// The staged files that the commit names.
    pub new_files: Vec<String>,
    pub new_features: Vec<String>,
    pub metrics: BTreeMap<&'static str, u64>,
    pub depends_on_rows: bool,
}

impl Proposal {
    pub fn publish(mut self, operation: &str, manifest: Manifest) -> Result<Outcome> {
        let table = &self.staging.table().clone();
        let parent = self.base.as_ref().map(Snapshot::manifest_name).transpose()?.flatten();
        if self.base_is_gone(table, parent)? {
            return Ok(Outcome::Lost);
        }
        let name = ManifestName::after(parent, table);
        self.staging.write(&name.path(table), &manifest.encode(parent))?;
        self.new_files.push(name.path(table));
        match table.store().sync(&self.new_files) {
            // A vacuum commits before it deletes what no commit names.
            Err(Error::NotFound { .. }) if self.is_overtaken(table)? => return Ok(Outcome::Lost),
            synced => synced?,
        }

        let id = table.environment().ids.next().to_string();
        self.actions.transactions.extend(name.to_actions(table.now()));
        self.describe(operation, &id, table.now());
        let content = Bytes::from(self.actions.to_json());
        let first = self.base.as_ref().map_or(0, |base| base.version().0 + 1);
        let mut winners = Vec::new();
        for version in (first..first + MOST_ATTEMPTS).map(Version) {
            // While the outcome is unknown, the files may be the table's.
            self.staging.release(&self.new_files);
            let Some(winner) = put(table, version, &content, &id)? else {
                let new_features = std::mem::take(&mut self.new_features);
                let snapshot = self.committed(table, version, winners)?;
                snapshot.remember(manifest);
                snapshot.remember_mark(log::mark(&content));
                return Ok(Outcome::Committed { snapshot, new_features });
            };
            self.staging.hold(self.new_files.iter().cloned());
            if self.conflicts_with(&winner, table) {
                break;
            }
            winners.push(winner);
        }
        Ok(Outcome::Lost)
    }

    /// If the table was dropped or made anew, or its log cleaned past the base, the next version's name is free and yet not ours to take.
    fn base_is_gone(&self, table: &Table, manifest: Option<ManifestName>) -> Result<bool> {
        let Some(base) = &self.base else { return Ok(false) };
        let witnesses = manifest.map(|name| name.path(table)).into_iter().chain([base.segment().last_file(table)]);
        // A full refresh mends a table that has only lost its manifest.
        Ok(!table.store().missing(&Vec::from_iter(witnesses))?.is_empty()
            && table.snapshot()?.is_none_or(|newest| (newest.id(), newest.version()) != (base.id(), base.version())))
    }

    fn is_overtaken(&self, table: &Table) -> Result<bool> {
        Ok(table.snapshot()?.map(|newest| newest.version()) > self.base.as_ref().map(Snapshot::version))
    }

    fn describe(&mut self, operation: &str, id: &str, now: i64) {
        let Actions { adds, removes, .. } = &self.actions;
        self.metrics.extend([("numAddedFiles", adds.len() as u64), ("numRemovedFiles", removes.len() as u64)]);
        let metrics: BTreeMap<_, _> = self.metrics.iter().map(|(name, count)| (name, count.to_string())).collect();
        let mut info = json!({
            "timestamp": now,
            "operation": operation,
            "operationParameters": {},
            "operationMetrics": metrics,
            "isBlindAppend": !self.depends_on_rows && self.actions.removes.is_empty(),
            "engineInfo": concat!("Deltaic/", env!("CARGO_PKG_VERSION")),
            "txnId": id,
        });
        if let Some(base) = &self.base {
            info["readVersion"] = base.version().0.into();
        }
        self.actions.info = Some(to_raw_value(&info).expect("a value is JSON"));
    }

    fn conflicts_with(&self, winner: &Actions, table: &Table) -> bool {
        let ours: HashSet<_> = self.actions.removes.iter().map(|file| table.identity(&file.path)).collect();
        let changed_rows = winner.adds.iter().any(|file| file.data_change) || !winner.removes.is_empty();
        self.base.is_none()
            || Purge::is_in(&self.actions)
            || winner.transactions.iter().any(ManifestName::is_part)
            || winner.protocol.is_some()
            || winner.metadata.is_some()
            || winner.domains.iter().any(|domain| domain.domain == clustering::DOMAIN)
            || (self.depends_on_rows && changed_rows)
            || winner.removes.iter().any(|file| ours.contains(&table.identity(&file.path)))
    }

    fn committed(self, table: &Table, version: Version, winners: Vec<Actions>) -> Result<Snapshot> {
        let (mut replay, checkpoint) = match &self.base {
            Some(base) => (Replay::resume(table, base.contents().clone()), base.segment().checkpoint.clone()),
            None => (Replay::new(table), None),
        };
        let adds_plain_file = self.actions.adds.iter().any(|file| file.deletion_vector.is_none());
        let only_takes_away = !adds_plain_file && !self.actions.removes.is_empty();
        winners.into_iter().chain([self.actions]).for_each(|actions| replay.apply(actions));
        let contents = replay.finish()?;
        let mut segment = Segment { checkpoint, version };

        // Counting from the last one makes up for a checkpoint that failed, or whose turn fell to another writer.
        let last = segment.checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.version.0);
        let interval = Properties(&contents.metadata.configuration).checkpoint_interval();
        let follows_purge = Purge::logged(&contents).is_some_and(|purge| purge.version.0 > last);
        if version.0 / interval > last / interval || follows_purge || (only_takes_away && is_mixed(&contents.files)) {
            // A checkpoint only saves time, and the commit stands without it.
            segment.checkpoint = checkpoint::write(table, &segment).ok().or(segment.checkpoint);
        }
        Snapshot::new(table.clone(), segment, contents)
    }
}

/// Whether a small table has files both with and without a deletion vector. delta-rs 1.7 fails to list such a table's
/// files in flat form if the newest commit that has any has only the former. A checkpoint puts them all together.
fn is_mixed(files: &[AddFile]) -> bool {
    const MOST_FILES: usize = 1000;
    let with_vectors = files.iter().filter(|file| file.deletion_vector.is_some()).count();
    files.len() <= MOST_FILES && (1..files.len()).contains(&with_vectors)
}

/// Tries for `version`. Returns the commit that has it, unless that is ours, whose `txnId` is `id`.
fn put(table: &Table, version: Version, content: &Bytes, id: &str) -> Result<Option<Actions>> {
    let path = commit_path(table, version);
    let found = match table.store().put_if_absent(&path, content.clone()) {
        Ok(Put::Created) => return Ok(None),
        // A store that repeats a request may be refused by its own first try.
        Ok(Put::AlreadyExists) => table.read_file(&path)?,
        // The commit may be there to read and still not outlast a crash.
        Err(error @ Error::NotDurable { .. }) => return Err(error),
        // Finding nothing settles nothing: the request may still be on its way.
        Err(error) => table.read_file(&path).map_err(|_| error)?,
    };
    let found = Actions::from_json(&found).map_err(|reason| Error::damaged(&path, reason))?;
    Ok((transaction_id(&found).as_deref() != Some(id)).then_some(found))
}

fn transaction_id(commit: &Actions) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Info {
        txn_id: Option<String>,
    }
    serde_json::from_str::<Info>(commit.info.as_ref()?.get()).ok()?.txn_id
}
