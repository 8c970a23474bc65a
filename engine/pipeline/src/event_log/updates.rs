//! What is known of each target's last update, and how one whose process died is found.
//!
//! The log is a second behind, and many a death comes sooner. So an update also leaves its record in a file of its own
//! when it begins, and takes that away once the log has its end.

use deltaic_storage::envelope;
use serde::{Deserialize, Serialize};

use super::Summary;
use crate::status::DeclaredTable;
use crate::tables::Tables;
use crate::{GitCommit, Problem, Project};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct UpdateRecord {
    pub id: String,
    /// Targets that share a storage share a pipeline's log. Empty outside a bundle.
    pub target: String,
    pub started: i64,
    pub is_retry: bool,
    pub git: Option<GitCommit>,
    pub end: Option<UpdateEnd>,
    /// Those that Python has a part in, so that `status` need not start it. `None` until it has run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub python_tables: Option<Vec<DeclaredTable>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct UpdateEnd {
    pub state: String,
    pub time: i64,
    pub error: Option<String>,
}

/// What an event does to the record of its update.
pub(super) enum Milestone {
    Began(UpdateRecord),
    Ended(&'static str),
}

/// A pipeline's last updates.
#[derive(Default)]
pub(crate) struct Updates {
    pub log: Summary,
    /// One that has begun, and of which the log has nothing.
    pub unlogged: Option<UpdateRecord>,
}

impl Updates {
    pub fn read(project: &Project, tables: &Tables) -> Result<Self, Problem> {
        let open = UpdateRecord::left_open(project);
        let log = Summary::read(project, tables)?;
        let is_later = |open: &UpdateRecord| {
            log.updates.get(&open.target).is_none_or(|last| last.id != open.id && last.started <= open.started)
        };
        Ok(Self { unlogged: open.filter(is_later), log })
    }

    pub fn last(&self, project: &Project) -> Option<&UpdateRecord> {
        let target = project.target().unwrap_or_default();
        self.unlogged.as_ref().filter(|open| open.target == target).or(self.log.updates.get(target))
    }

    /// Under the pipeline's lock, these are dead.
    pub fn without_end(&self) -> impl Iterator<Item = &UpdateRecord> {
        self.log.updates.values().filter(|update| update.end.is_none()).chain(&self.unlogged)
    }
}

impl UpdateRecord {
    /// A store that fails here fails the log too, which is reported.
    pub fn open(&self, project: &Project) {
        _ = envelope::replace(&*project.environment.store, &path(project), self);
    }

    /// A power cut may leave the file damaged, and the log then has the last word.
    pub fn left_open(project: &Project) -> Option<Self> {
        envelope::read(&*project.environment.store, &path(project)).ok()
    }

    /// A file that stays is passed over, since the log knows its update.
    pub fn close(project: &Project) {
        _ = project.environment.store.delete(&[path(project)]);
    }

    /// Whether an update that was just seen without an end has died. It may have ended since, so `is_still_open` looks
    /// again once the lock is known to be free.
    pub fn has_died(project: &Project, is_still_open: impl FnOnce() -> Result<bool, Problem>) -> Result<bool, Problem> {
        Ok(project.environment.store.is_locked(&project.layout.lock(&project.name))? == Some(false) && is_still_open()?)
    }

    pub fn death() -> Problem {
        let message = "the update never ended: its process died, or could not write the event log";
        Problem { may_pass: true, ..Problem::new(message) }
    }
}

fn path(project: &Project) -> String {
    project.layout.open_update(&project.name)
}

/// Whether a flow of this status has yet to end.
pub(crate) fn is_under_way(status: &str) -> bool {
    matches!(status, "QUEUED" | "STARTING" | "RUNNING" | "IDLE")
}
