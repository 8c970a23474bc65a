//! When each version was made, by whom and how.

use serde_json::{Map, Value};

use super::action::Actions;
use super::log::{self, commit_path};
use super::{Snapshot, Table, Version};
use crate::store::is_url;
use crate::{Error, Result};

/// A commit that the log still has.
#[derive(Clone, Debug)]
pub struct HistoryEntry {
    pub version: Version,
    /// Since 1970. It rises with the version.
    pub millis: i64,
    /// Its `commitInfo`, which is free-form.
    pub info: Map<String, Value>,
}

impl Table {
    /// Oldest first.
    pub fn history(&self) -> Result<Vec<HistoryEntry>> {
        self.history_from(Version(0))
    }

    /// The same, without reading the commits before `first`.
    pub fn history_from(&self, first: Version) -> Result<Vec<HistoryEntry>> {
        let mut commits = Vec::new();
        if let Some(versions) = log::unbroken_commits(self)? {
            let versions = first.0.max(*versions.start())..=*versions.end();
            log::read_commits(self, versions, |version, actions| {
                commits.push((version, Actions { info: actions.info, ..Actions::default() }));
            })?;
        }
        let mut history: Vec<HistoryEntry> = Vec::with_capacity(commits.len());
        for (version, actions) in commits {
            // Clocks go back, and two commits may share a millisecond.
            let earliest = history.last().map_or(i64::MIN, |last| last.millis.saturating_add(1));
            let millis = commit_time(self, version, &actions)?.max(earliest);
            history.push(HistoryEntry { version, millis, info: info(&actions) });
        }
        Ok(history)
    }

    /// What tells the commit of `version` from one that another copy of the table has made under that number. `None` if
    /// it has been cleaned away.
    pub fn commit_mark(&self, version: Version) -> Result<Option<u64>> {
        match self.store().read(&[commit_path(self, version)]) {
            Ok(files) => Ok(files.first().map(|commit| log::mark(commit))),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Snapshot {
    /// When its commit was made, in milliseconds since 1970.
    pub fn time(&self) -> Result<i64> {
        let mut commit = Actions::default();
        match log::read_commits(self.table(), self.version().0..=self.version().0, |_, actions| commit = actions) {
            Ok(()) => commit_time(self.table(), self.version(), &commit),
            Err(Error::NotFound { .. }) => modified(self.table(), &self.segment().last_file(self.table())),
            Err(error) => Err(error),
        }
    }
}

/// The commit file's time, unless the table keeps times within its commits. A bucket tells that time only in whole
/// seconds, and for a request each, so there the writer's word counts.
pub(super) fn commit_time(table: &Table, version: Version, commit: &Actions) -> Result<i64> {
    let info = info(commit);
    let told = || info.get("timestamp").filter(|_| is_url(table.root()));
    let within = info.get("inCommitTimestamp").or_else(told).and_then(Value::as_i64);
    within.map_or_else(|| modified(table, &commit_path(table, version)), Ok)
}

fn modified(table: &Table, path: &str) -> Result<i64> {
    Ok(table.store().info(path)?.modified.div_euclid(1000))
}

fn info(commit: &Actions) -> Map<String, Value> {
    commit.info.as_ref().and_then(|info| serde_json::from_str(info.get()).ok()).unwrap_or_default()
}
