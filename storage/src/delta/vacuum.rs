//! The files of a table that no version that is kept needs.
//!
//! A version is kept until it has been superseded for the retention, and with it all that it names: data files,
//! vectors, its change feed, its manifest and that manifest's runs. Its log has a retention of its own.
//!
//! A file that no commit names may yet be a running transaction's. But of two commits of ours on one base, the second
//! always loses. So each is a *fence*: whoever made a file before it has committed already, or never will.

use std::collections::{BTreeMap, HashSet};

use super::action::AppTransaction;
use super::log::{self, Segment};
use super::manifest::ManifestName;
use super::purge::Purge;
use super::replay::Replay;
use super::transaction::check_writable;
use super::{DeletionVector, Manifest, Snapshot, Table, Version, checkpoint};
use crate::store::FileInfo;
use crate::{Error, Result};

const LOG: &str = "_delta_log/";
const OWN: &str = "_deltaic/";
const SIDECAR_GRACE_MICROS: i64 = 2 * 86_400 * 1_000_000;

/// A table's files at one time, and a version that is at least as new.
pub struct Inventory {
    snapshot: Snapshot,
    files: Vec<FileInfo>,
    /// When each commit was made, in microseconds.
    commits: BTreeMap<Version, i64>,
}

/// What is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Horizon {
    /// The oldest version whose files stay.
    pub files: Version,
    /// The oldest version whose log stays.
    pub log: Version,
    /// Files that were made or removed after this time stay too.
    micros: i64,
}

impl Inventory {
    /// `None` if there is no table.
    pub fn take(table: &Table) -> Result<Option<Self>> {
        let files = table.store().walk(table.root(), &is_tables_folder)?.unwrap_or_default();
        let Some(snapshot) = table.snapshot()? else { return Ok(None) };
        // With a feature that we lack, files may be named in ways that we do not see.
        check_writable(&snapshot)?;
        let commit = |file: &FileInfo| {
            let version = log_version(table, file).filter(|version| file.path == log::commit_path(table, *version))?;
            Some((version, file.modified))
        };
        Ok(Some(Self { commits: files.iter().filter_map(commit).collect(), snapshot, files }))
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Under the table's retention of its log, and `retention_millis` for its files.
    pub fn horizon(&self, retention_millis: i64) -> Horizon {
        let now = self.snapshot.table().environment().clock.now();
        let ago = |millis: i64| now.saturating_sub(millis.saturating_mul(1000));
        let files = self.version_at(ago(retention_millis));
        let by_age = self.snapshot.log_retention_millis().map_or(Version(0), |millis| self.version_at(ago(millis)));
        let is_erasing = |purge: &Purge| purge.version <= files && self.oldest_logged() < purge.version;
        let log = Purge::logged(self.snapshot.contents()).filter(is_erasing).map_or(by_age, |_| by_age.max(files));
        Horizon { files, log, micros: ago(retention_millis) }
    }

    /// In the order in which they may go, so that the log never has a gap.
    pub fn expired(&self, horizon: Horizon) -> Result<Vec<FileInfo>> {
        let table = self.snapshot.table();
        let is_old = |file: &&FileInfo| file.modified <= horizon.micros && is_ours_to_delete(relative(table, file));
        let mut expired: Vec<_> = self.files.iter().filter(is_old).cloned().collect();
        if !expired.is_empty() {
            let needed = self.needed(horizon)?;
            expired.retain(|file| !needed.has(&file.path));
        }
        let first_kept = match Segment::at(table, horizon.log) {
            Ok(segment) => segment.checkpoint.map(|checkpoint| checkpoint.version),
            // Its log has gone already.
            Err(Error::Refused { .. }) => None,
            Err(error) => return Err(error),
        };
        let is_below = |file: &&FileInfo| log_version(table, file).is_some_and(|version| Some(version) < first_kept);
        let mut log: Vec<_> = self.files.iter().filter(is_below).cloned().collect();
        log.sort_by(|a, b| a.path.cmp(&b.path));
        expired.extend(log);
        expired.extend(self.idle_sidecars(horizon, first_kept)?);
        Ok(expired)
    }

    /// The sidecars that no checkpoint from `first_kept` on names. Those of the last two days may be of a checkpoint in
    /// the making, which no fence stops: the protocol spares all from yesterday's midnight on.
    fn idle_sidecars(&self, horizon: Horizon, first_kept: Option<Version>) -> Result<Vec<FileInfo>> {
        let table = self.snapshot.table();
        let latest = horizon.micros.min(table.environment().clock.now().saturating_sub(SIDECAR_GRACE_MICROS));
        let is_old = |file: &&FileInfo| file.modified <= latest && relative(table, file).starts_with(log::SIDECARS);
        let mut idle: Vec<_> = self.files.iter().filter(is_old).cloned().collect();
        for file in &self.files {
            let is_kept = log_version(table, file).is_some_and(|version| Some(version) >= first_kept);
            if is_kept && !idle.is_empty() && log::is_checkpoint(last_part(&file.path)) {
                let named = checkpoint::sidecars(table, &file.path)?;
                let names: HashSet<_> = named.iter().map(|path| last_part(path)).collect();
                idle.retain(|sidecar| !names.contains(last_part(&sidecar.path)));
            }
        }
        Ok(idle)
    }

    /// Those of `expired` that are behind a fence already.
    pub fn fenced(&self, mut expired: Vec<FileInfo>) -> Result<Vec<FileInfo>> {
        let table = self.snapshot.table();
        let manifest = self.snapshot.manifest_name()?.map(|name| name.path(table));
        let fence = self.files.iter().find(|file| Some(&file.path) == manifest.as_ref()).map(|file| file.modified);
        expired.retain(|file| Some(file.modified) < fence || log_version(table, file).is_some());
        Ok(expired)
    }

    /// The version that was the newest at that time, or else the oldest that the log can tell of.
    fn version_at(&self, micros: i64) -> Version {
        match self.commits.iter().find(|(_, made)| **made > micros) {
            Some((later, _)) => Version(later.0.saturating_sub(1)),
            None => self.commits.keys().next_back().copied().unwrap_or(self.snapshot.version()),
        }
    }

    fn oldest_logged(&self) -> Version {
        self.commits.keys().next().copied().unwrap_or(Version(self.snapshot.version().0 + 1))
    }

    /// A file of a kept version is live now, or a later commit removed it.
    fn needed(&self, horizon: Horizon) -> Result<Needed<'_>> {
        let (snapshot, table) = (&self.snapshot, self.snapshot.table());
        let mut needed = Needed { table, paths: HashSet::new(), names: HashSet::new() };
        snapshot.files().iter().try_for_each(|file| needed.add_file(&file.path, &file.deletion_vector))?;
        // The log may not reach as far back as they do.
        let mut replay = Replay::with_tombstones(table);
        snapshot.segment().replay(table, &mut replay)?;
        for file in replay.take_tombstones() {
            if file.deletion_timestamp.is_some_and(|millis| millis.saturating_mul(1000) > horizon.micros) {
                needed.add_file(&file.path, &file.deletion_vector)?;
            }
        }
        // Without the newest manifest, nobody knows which runs the table needs.
        snapshot.manifest()?;
        needed.add_manifest(&snapshot.contents().transactions)?;
        let first = Version(horizon.files.0 + 1).max(self.oldest_logged());
        match table.snapshot_at(Version(first.0 - 1)) {
            Ok(oldest) => needed.add_manifest(&oldest.contents().transactions)?,
            Err(Error::Refused { .. }) => {}
            Err(error) => return Err(error),
        }
        let mut outcome = Ok(());
        log::read_commits(table, first.0..=snapshot.version().0, |_, commit| {
            let add = || {
                commit.removes.iter().try_for_each(|file| needed.add_file(&file.path, &file.deletion_vector))?;
                commit.changes.iter().try_for_each(|file| needed.add_file(&file.path, &None))?;
                needed.add_manifest(&commit.transactions.into_iter().map(|txn| (txn.app_id.clone(), txn)).collect())
            };
            if outcome.is_ok() {
                outcome = add();
            }
        })?;
        outcome.map(|()| needed)
    }
}

struct Needed<'a> {
    table: &'a Table,
    paths: HashSet<String>,
    /// The last parts of paths outside the table, which may lead back into it by a link or a mount.
    names: HashSet<String>,
}

impl Needed<'_> {
    fn has(&self, path: &str) -> bool {
        self.paths.contains(path) || self.names.contains(last_part(path))
    }

    fn add_file(&mut self, uri: &str, vector: &Option<DeletionVector>) -> Result<()> {
        let vector = vector.as_ref().map(|vector| vector.path(self.table)).transpose()?.flatten();
        for path in [self.table.locate(uri)].into_iter().chain(vector) {
            let is_plain = |rest: &str| rest.starts_with('/') && !rest.contains("//") && !rest.contains("./");
            match path.strip_prefix(self.table.root()).is_some_and(is_plain) {
                true => self.paths.insert(path),
                false => self.names.insert(last_part(&path).to_owned()),
            };
        }
        Ok(())
    }

    fn add_manifest(&mut self, transactions: &BTreeMap<String, AppTransaction>) -> Result<()> {
        let table = self.table;
        let Some(name) = ManifestName::logged(table, transactions)? else { return Ok(()) };
        self.paths.insert(name.path(table));
        let manifest = match Manifest::read(table, name) {
            // A shorter retention has taken it, or a full refresh has replaced it.
            Err(Error::NotFound { .. } | Error::Damaged { .. }) => return Ok(()),
            other => other?,
        };
        self.paths.extend(manifest.run_paths(table));
        Ok(())
    }
}

/// As for Spark, what starts with `_` or `.` is somebody else's, unless it is a partition.
fn is_tables_folder(path: &str) -> bool {
    ["_delta_log", log::SIDECARS, "_deltaic", "_dv", "_change_data"].contains(&path)
        || !is_hidden(last_part(path))
        || last_part(path).contains('=')
}

/// Of the log, only what a crash left of a commit's first step.
fn is_ours_to_delete(path: &str) -> bool {
    let name = last_part(path);
    let is_leftover = name.starts_with('.') && name.ends_with(".tmp");
    match path {
        _ if path.starts_with(LOG) => is_leftover,
        _ if path.starts_with(OWN) => is_leftover || name.starts_with("manifest-") || name.ends_with(".run"),
        _ => !is_hidden(name),
    }
}

fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

/// Of a commit, a checkpoint or a checksum.
fn log_version(table: &Table, file: &FileInfo) -> Option<Version> {
    let (digits, _) = relative(table, file).strip_prefix(LOG)?.split_once('.')?;
    digits.parse().ok().filter(|_| digits.len() == 20).map(Version)
}

fn relative<'a>(table: &Table, file: &'a FileInfo) -> &'a str {
    file.path.strip_prefix(table.root()).unwrap_or(&file.path).trim_start_matches('/')
}

fn last_part(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
