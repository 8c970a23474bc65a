//! The rows that a table gained and lost between two versions. The log alone tells, with or without a change feed.

use std::collections::{BTreeMap, HashMap};

use arrow_schema::{DataType, Fields};
use serde::{Deserialize, Serialize};

use super::action::{Actions, Metadata};
use super::columns::Columns;
use super::feed::FeedMark;
use super::schema::Mapping;
use super::{AddFile, DeletionVector, Snapshot, Table, Version, log};
use crate::data::find_field;
use crate::{Error, Result};

/// Some rows of a data file, for [`super::Opener::open_rows`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileRows {
    /// They are among the rows that this has live.
    pub file: AddFile,
    /// The same file under another deletion vector. The rows that it has live are left out.
    pub(super) less: Option<Box<AddFile>>,
    /// Rows of the change feed have its columns too.
    pub(super) mark: Option<FeedMark>,
}

impl FileRows {
    /// About how many they are, if the log tells.
    pub fn count(&self) -> Option<u64> {
        let hidden = |file: &AddFile| file.deletion_vector.as_ref().map_or(0, DeletionVector::cardinality);
        self.less.as_ref().map_or(self.file.live_rows(), |less| Some(hidden(less).saturating_sub(hidden(&self.file))))
    }

    /// Their share of the file's size.
    pub fn bytes(&self) -> u64 {
        match self.count().zip(self.file.rows()) {
            Some((own, all)) if own < all => (self.file.size as f64 * own as f64 / all as f64) as u64,
            _ => self.file.size,
        }
    }
}

/// All its live rows.
impl From<AddFile> for FileRows {
    fn from(file: AddFile) -> Self {
        Self { file, less: None, mark: None }
    }
}

/// What a commit did to a table's rows. Files that were only rearranged are left out.
#[derive(Clone, Debug)]
pub struct Commit {
    pub version: Version,
    pub added: Vec<AddFile>,
    /// As they stood before it.
    pub removed: Vec<AddFile>,
}

/// As bags: the newer version's rows are the older's and `added`, less `removed`. A row that was copied from one
/// file to another stands on both sides, and so may one that came and went.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub added: Vec<FileRows>,
    pub removed: Vec<FileRows>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }

    /// A file that came and went is left out, and one whose vector changed gives only the rows that differ.
    pub(super) fn net(table: &Table, commits: Vec<Commit>) -> Self {
        // For each path, in order of appearance, the states of it that are removed and added on balance.
        let (mut states, mut places) = (Vec::<[Vec<AddFile>; 2]>::new(), HashMap::new());
        for Commit { added, removed, .. } in commits {
            for (side, file) in removed.into_iter().map(|file| (0, file)).chain(added.into_iter().map(|file| (1, file)))
            {
                let place = *places.entry(table.identity(&file.path).into_owned()).or_insert(states.len());
                states.resize_with(states.len().max(place + 1), Default::default);
                let sides = &mut states[place];
                match sides[1 - side].iter().position(|other| other.vector_id() == file.vector_id()) {
                    Some(undone) => _ = sides[1 - side].remove(undone),
                    None => sides[side].push(file),
                }
            }
        }
        let mut changes = Self::default();
        for [mut old, mut new] in states {
            if let ([_, ..], [_, ..]) = (&old[..], &new[..]) {
                let (old, new) = (old.remove(0), new.remove(0));
                changes.removed.extend(difference(&old, &new));
                changes.added.extend(difference(&new, &old));
            }
            changes.removed.extend(old.into_iter().map(FileRows::from));
            changes.added.extend(new.into_iter().map(FileRows::from));
        }
        changes
    }
}

/// The rows that `file` has live and `less` has not. `None` if `less` hides none.
fn difference(file: &AddFile, less: &AddFile) -> Option<FileRows> {
    less.deletion_vector.as_ref().map(|_| FileRows { less: Some(Box::new(less.clone())), ..file.clone().into() })
}

impl Snapshot {
    /// From `version` to this one. [`Error::NotFound`] if a commit has been cleaned away, and [`Error::Refused`] if
    /// this version's schema would misread the files of an earlier one.
    pub fn changes_since(&self, version: Version) -> Result<Changes> {
        Ok(Changes::net(self.table(), self.commits_after(version)?))
    }

    pub fn commits_after(&self, version: Version) -> Result<Vec<Commit>> {
        self.commits_from(Version(self.resume_after(version)?.0.saturating_add(1)))
    }

    /// Every commit from `first` through this snapshot's own. It fails as [`Self::changes_since`] does.
    pub fn commits_from(&self, first: Version) -> Result<Vec<Commit>> {
        let (mut commits, mut definitions) = (Vec::new(), BTreeMap::new());
        log::read_commits(self.table(), first.0..=self.version().0, |version, mut actions| {
            definitions.extend(actions.metadata.take().map(|metadata| (version, metadata)));
            commits.push(self.commit_of(version, actions));
        })?;
        let commits = commits.into_iter().collect::<Result<Vec<_>>>()?;
        // Up to the first new definition, files were written under that of the version before. Under mapping,
        // a new definition alone can put other values behind a name.
        let is_older = |commit: &Commit, redefined: Version| {
            !commit.removed.is_empty() || (commit.version < redefined && !commit.added.is_empty())
        };
        if let Some(&redefined) = definitions.keys().next()
            && let Some(version) = first.0.checked_sub(1).map(Version)
            && (self.columns().mapping != Mapping::None || commits.iter().any(|commit| is_older(commit, redefined)))
        {
            match self.table().snapshot_at(version) {
                Ok(older) => _ = definitions.insert(version, older.contents().metadata.clone()),
                // The log has been cleaned up to the very next commit.
                Err(Error::Refused { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        definitions.iter().try_for_each(|(version, metadata)| self.check_reads_files_of(metadata, *version))?;
        Ok(commits)
    }

    pub(super) fn commit_of(&self, version: Version, actions: Actions) -> Result<Commit> {
        let added = actions.adds.into_iter().filter(|file| file.data_change).collect();
        let removes: Vec<_> = actions.removes.into_iter().filter(|file| file.data_change).collect();
        // Old writers leave a removed file's partition values to the action that added it.
        let is_bare = !self.columns().partitions.is_empty() && removes.iter().any(|it| it.partition_values.is_none());
        let before = version.0.checked_sub(1).filter(|_| is_bare);
        let before = before.map(|before| self.table().snapshot_at(Version(before))).transpose()?;
        let removed = removes.into_iter().map(|removal| {
            let known = before.as_ref().and_then(|before| before.file(&removal.path));
            known.cloned().unwrap_or_else(|| removal.into_data_file())
        });
        Ok(Commit { version, added, removed: removed.collect() })
    }

    /// A column that files name otherwise than they did under `older` would read as NULL from the files of that time.
    pub(super) fn check_reads_files_of(&self, older: &Metadata, version: Version) -> Result<()> {
        let root = self.table().root();
        if older.schema_string.is_empty() {
            return Ok(());
        }
        let (old, new) = (Columns::of(&self.protocol().without_idle_mapping(older.clone()), root)?, self.columns());
        let renamed = renamed_in_files(
            [old.logical.fields(), old.physical.fields()],
            [new.logical.fields(), new.physical.fields()],
        );
        renamed.map_or(Ok(()), |name| {
            let fault = format!("the column `{name}` has been replaced or mapped anew since version {version}");
            Err(Error::refused(root, fault))
        })
    }
}

/// Each side is some fields under their logical and their physical names. A field that users have renamed is the same.
fn renamed_in_files<'a>([old, old_stored]: [&'a Fields; 2], [new, new_stored]: [&Fields; 2]) -> Option<&'a str> {
    fn inner(data_type: &DataType) -> Option<&Fields> {
        match data_type {
            DataType::Struct(fields) => Some(fields),
            DataType::List(item) | DataType::Map(item, _) => inner(item.data_type()),
            _ => None,
        }
    }
    old.iter().zip(old_stored).find_map(|(field, stored)| {
        let place = find_field(new_stored, stored.name());
        if find_field(new, field.name()).is_some_and(|namesake| Some(namesake) != place) {
            return Some(field.name().as_str());
        }
        let place = place?;
        let old = [inner(field.data_type())?, inner(stored.data_type())?];
        renamed_in_files(old, [inner(new[place].data_type())?, inner(new_stored[place].data_type())?])
    })
}
