//! The files of `_delta_log`: which of them make up a version, and reading commits.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use serde::Deserialize;
use xxhash_rust::xxh3::xxh3_64;

use super::action::Actions;
use super::replay::Replay;
use super::{Table, Version, checkpoint};
use crate::{Error, Result};

pub(super) const HINT: &str = "_delta_log/_last_checkpoint";
pub(super) const SIDECARS: &str = "_delta_log/_sidecars";
const FOLDER: &str = "_delta_log";
const COMMITS_PER_CALL: usize = 64;

/// The files that say what a version holds: a whole checkpoint, if there is one, and every commit after it.
#[derive(Clone)]
pub(super) struct Segment {
    pub checkpoint: Option<Checkpoint>,
    pub version: Version,
}

#[derive(Clone)]
pub(super) struct Checkpoint {
    pub version: Version,
    pub parts: Vec<String>,
}

impl Segment {
    pub fn newest(table: &Table) -> Result<Option<Self>> {
        let hinted = hinted_version(table)?;
        let listing = Listing::of(table, hinted, None)?;
        if (hinted.is_none() || listing.checkpoint.is_some())
            && let Ok(segment) = listing.into_segment(table)
        {
            return Ok(segment);
        }
        // The hint may be stale, and a listing taken during two commits may show the second alone.
        Listing::of(table, None, None)?.into_segment(table)
    }

    /// [`Error::Refused`] for a version that has not been made, or that has been cleaned away.
    pub fn at(table: &Table, version: Version) -> Result<Self> {
        let listing = Listing::of(table, None, Some(version))?;
        let is_cleaned = listing.checkpoint.is_none() && !listing.commits.contains(&0);
        if listing.newest == Some(version) && !is_cleaned {
            return Ok(listing.into_segment(table)?.expect("the listing has the version"));
        }
        let fault = match Self::newest(table)? {
            None => "there is no Delta table".to_owned(),
            Some(newest) if newest.version < version => {
                format!("it has no version {version}; its newest is {}", newest.version)
            }
            Some(_) => format!("version {version} is no longer in its log"),
        };
        Err(Error::refused(table.root(), fault))
    }

    /// Gives the [`mark`] of its version's commit, unless the checkpoint stands in for that.
    pub fn replay(&self, table: &Table, replay: &mut Replay) -> Result<Option<u64>> {
        for part in self.checkpoint.iter().flat_map(|checkpoint| &checkpoint.parts) {
            checkpoint::read(table, part, replay)?;
        }
        let mut last = None;
        read_with_text(table, self.commits(), |version, text, actions| {
            last = (version == self.version).then(|| mark(text));
            replay.apply(actions);
        })?;
        Ok(last)
    }

    /// One of its files that holds the version itself.
    pub fn last_file(&self, table: &Table) -> String {
        match &self.checkpoint {
            Some(checkpoint) if checkpoint.version == self.version => checkpoint.parts[0].clone(),
            _ => commit_path(table, self.version),
        }
    }

    fn commits(&self) -> RangeInclusive<u64> {
        self.checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.version.0 + 1)..=self.version.0
    }
}

/// What [`Table::commit_mark`] gives for a commit of this text.
pub(super) fn mark(commit: &[u8]) -> u64 {
    xxh3_64(commit)
}

pub(super) fn read_commits(
    table: &Table,
    versions: RangeInclusive<u64>,
    mut visit: impl FnMut(Version, Actions),
) -> Result<()> {
    read_with_text(table, versions, |version, _, actions| visit(version, actions))
}

fn read_with_text(
    table: &Table,
    mut versions: RangeInclusive<u64>,
    mut visit: impl FnMut(Version, &[u8], Actions),
) -> Result<()> {
    while !versions.is_empty() {
        let some: Vec<_> = versions.by_ref().take(COMMITS_PER_CALL).map(Version).collect();
        let paths: Vec<_> = some.iter().map(|version| commit_path(table, *version)).collect();
        for ((version, path), text) in some.into_iter().zip(&paths).zip(table.store().read(&paths)?) {
            visit(version, &text, Actions::from_json(&text).map_err(|reason| Error::damaged(path, reason))?);
        }
    }
    Ok(())
}

/// The newest commits that have no gap between them.
pub(super) fn unbroken_commits(table: &Table) -> Result<Option<RangeInclusive<u64>>> {
    let commits = Listing::of(table, None, None)?.commits;
    let Some(&last) = commits.last() else { return Ok(None) };
    Ok((0..=last).rev().take_while(|version| commits.contains(version)).last().map(|first| first..=last))
}

/// Whether a file of this name is a checkpoint, or a part of one.
pub(super) fn is_checkpoint(name: &str) -> bool {
    matches!(classify(name), Some((_, Kind::CheckpointPart { .. })))
}

pub(super) fn sidecar_path(table: &Table, uri: &str) -> String {
    table.locate_in(SIDECARS, uri)
}

pub(super) fn oldest_commit(table: &Table) -> Result<Option<Version>> {
    let names = table.store().list(&table.path(FOLDER), "")?;
    Ok(names.iter().find_map(|name| name.strip_suffix(".json")?.parse().ok()).map(Version))
}

pub(super) fn commit_path(table: &Table, version: Version) -> String {
    table.path(&format!("{FOLDER}/{version:020}.json"))
}

pub(super) fn checkpoint_path(table: &Table, version: Version) -> String {
    table.path(&format!("{FOLDER}/{version:020}.checkpoint.parquet"))
}

/// Where listing may start. Some writers overwrite the hint in place, so one that does not parse is no fault.
fn hinted_version(table: &Table) -> Result<Option<Version>> {
    #[derive(Deserialize)]
    struct Hint {
        version: Version,
    }
    match table.read_file(&table.path(HINT)) {
        Ok(text) => Ok(serde_json::from_slice(&text).ok().map(|hint: Hint| hint.version)),
        Err(Error::NotFound { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

#[derive(Default)]
struct Listing {
    commits: BTreeSet<u64>,
    /// The newest that has all its parts.
    checkpoint: Option<Checkpoint>,
    /// The newest that any commit or checkpoint is named for.
    newest: Option<Version>,
}

impl Listing {
    fn of(table: &Table, first: Option<Version>, last: Option<Version>) -> Result<Self> {
        let folder = table.path(FOLDER);
        let after = first.map(|version| format!("{version:020}")).unwrap_or_default();
        let mut listing = Self::default();
        let mut parts_seen: BTreeMap<(Version, usize), Vec<String>> = BTreeMap::new();
        for name in table.store().list(&folder, &after)? {
            let Some((version, kind)) = classify(&name) else { continue };
            if last.is_some_and(|last| version > last) {
                break;
            }
            listing.newest = Some(version);
            match kind {
                Kind::Commit => drop(listing.commits.insert(version.0)),
                Kind::CheckpointPart { of } => {
                    let parts = parts_seen.entry((version, of)).or_default();
                    parts.push(format!("{folder}/{name}"));
                    if parts.len() == of {
                        listing.checkpoint = Some(Checkpoint { version, parts: std::mem::take(parts) });
                    }
                }
            }
        }
        Ok(listing)
    }

    fn into_segment(self, table: &Table) -> Result<Option<Segment>> {
        let Some(version) = self.newest else { return Ok(None) };
        let segment = Segment { checkpoint: self.checkpoint, version };
        match segment.commits().find(|version| !self.commits.contains(version)) {
            None => Ok(Some(segment)),
            Some(gap) => {
                let missing = commit_path(table, Version(gap));
                Err(Error::damaged(table.root(), format!("{missing} is missing, and no later checkpoint is whole")))
            }
        }
    }
}

enum Kind {
    Commit,
    CheckpointPart { of: usize },
}

/// `None` for the files that replay does without: checksums, compacted commits, leftovers.
fn classify(name: &str) -> Option<(Version, Kind)> {
    let number = |digits: &str, width| {
        let is_plain = digits.len() == width && digits.bytes().all(|byte| byte.is_ascii_digit());
        digits.parse().ok().filter(|_| is_plain).map(i64::unsigned_abs)
    };
    let (version, rest) = name.split_once('.')?;
    let version = Version(number(version, 20)?);
    if rest == "json" {
        return Some((version, Kind::Commit));
    }
    let kind = match rest.split('.').collect::<Vec<_>>()[..] {
        ["checkpoint", "parquet"] | ["checkpoint", _, "json" | "parquet"] => Kind::CheckpointPart { of: 1 },
        ["checkpoint", part, of, "parquet"] if (1..=number(of, 10)?).contains(&number(part, 10)?) => {
            Kind::CheckpointPart { of: of.parse().ok()? }
        }
        _ => return None,
    };
    Some((version, kind))
}
