//! The mark that a purge leaves in the log.
//!
//! Commits and checkpoints hold values: bounds, partitions, conditions. So the version of a purge always gets a
//! checkpoint, and a vacuum that removes the files of earlier versions removes their log too. The mark is two `txn`
//! actions, which outlast the log, a full refresh and other writers.

use super::action::{Actions, AppTransaction};
use super::replay::Contents;
use super::{RemoveFile, Snapshot, Version, log};
use crate::{Error, Result};

const VERSION_APP: &str = "deltaic.purge.version";
const CHANGED_APP: &str = "deltaic.purge.lastChange";

#[derive(Clone, Copy)]
pub(super) struct Purge {
    pub version: Version,
    /// No commit after this one, up to the purge, changed a row.
    last_change: Version,
    millis: i64,
}

impl Purge {
    /// The newest.
    pub fn logged(contents: &Contents) -> Option<Self> {
        Self::marked(|app| contents.transactions.get(app))
    }

    fn marked<'t>(transaction: impl Fn(&str) -> Option<&'t AppTransaction>) -> Option<Self> {
        let (own, changed) = (transaction(VERSION_APP)?, transaction(CHANGED_APP)?);
        let version = |txn: &AppTransaction| txn.version.try_into().ok().map(Version);
        Some(Self { version: version(own)?, last_change: version(changed)?, millis: own.last_updated? })
    }

    /// For the version after `base`.
    pub fn after(base: &Snapshot) -> Result<Self> {
        let (table, earlier) = (base.table(), Self::logged(base.contents()));
        let mut version = base.version();
        while version.0 > 0 {
            if let Some(earlier) = earlier.filter(|earlier| earlier.version == version) {
                version = earlier.last_change;
                break;
            }
            let mut changes_rows = true;
            match log::read_commits(table, version.0..=version.0, |_, commit| changes_rows = commit.changes_rows()) {
                Ok(()) if !changes_rows => version.0 -= 1,
                Ok(()) | Err(Error::NotFound { .. }) => break,
                Err(error) => return Err(error),
            }
        }
        Ok(Self { version: Version(base.version().0 + 1), last_change: version, millis: table.now() })
    }

    /// Its own version, for a reader of `read` that it leaves nothing to read before that.
    fn skip(self, read: Version) -> Version {
        if read >= self.last_change { read.max(self.version) } else { read }
    }

    pub fn to_actions(self) -> [AppTransaction; 2] {
        [(VERSION_APP, self.version), (CHANGED_APP, self.last_change)].map(|(app, version)| AppTransaction {
            app_id: app.to_owned(),
            version: version.0.cast_signed(),
            last_updated: Some(self.millis),
        })
    }

    pub fn is_in(commit: &Actions) -> bool {
        commit.transactions.iter().any(|txn| txn.app_id == VERSION_APP)
    }

    /// Whether a checkpoint must do without the tombstone: its partition may be all that is left of a deleted value.
    pub fn erases(self, tombstone: &RemoveFile) -> bool {
        let has_values = tombstone.partition_values.as_ref().is_none_or(|values| !values.is_empty());
        has_values && tombstone.deletion_timestamp.unwrap_or(0) <= self.millis
    }
}

impl Snapshot {
    /// The version after which a reader that has seen `version` goes on: past a purge that left it nothing to read,
    /// since the commits in between may be gone.
    pub fn resume_after(&self, version: Version) -> Result<Version> {
        let (table, Some(newest)) = (self.table(), Purge::logged(self.contents())) else { return Ok(version) };
        let mut resumed = newest.skip(version);
        if version >= newest.last_change || table.store().missing(&[log::commit_path(table, version)])?.is_empty() {
            return Ok(resumed);
        }
        // An earlier purge may have taken the log that far, and then its own commit has its mark.
        let oldest = log::oldest_commit(table)?.unwrap_or(newest.version);
        log::read_commits(table, oldest.0..=newest.last_change.0, |_, commit| {
            let mark = Purge::marked(|app| commit.transactions.iter().find(|txn| txn.app_id == app));
            resumed = mark.map_or(resumed, |purge| purge.skip(resumed));
        })?;
        Ok(resumed)
    }
}
