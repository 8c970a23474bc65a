//! The change data feed.
//!
//! A commit that only adds rows, or only removes whole files, is its own feed. One that rewrites or updates rows lists
//! them in change files, which are then its whole feed.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringViewArray, TimestampMicrosecondArray};
use arrow_schema::{DataType, Field};
use serde::{Deserialize, Serialize};

use super::action::{Actions, ChangeFile};
use super::changes::{Changes, FileRows};
use super::properties::{CHANGE_FEED, Properties};
use super::writer::Target;
use super::{DataWriter, Snapshot, Version, history, log};
use crate::data::timestamp;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ChangeType {
    Insert,
    Delete,
    UpdatePreimage,
    UpdatePostimage,
}

impl ChangeType {
    fn repeated(self, rows: usize) -> ArrayRef {
        let name = match self {
            Self::Insert => "insert",
            Self::Delete => "delete",
            Self::UpdatePreimage => "update_preimage",
            Self::UpdatePostimage => "update_postimage",
        };
        Arc::new(StringViewArray::from_iter_values(std::iter::repeat_n(name, rows)))
    }
}

/// The columns that follow a table's own in its feed.
pub fn feed_fields() -> [Field; 3] {
    [("_change_type", DataType::Utf8View), ("_commit_version", DataType::Int64), ("_commit_timestamp", timestamp())]
        .map(|(name, data_type)| Field::new(name, data_type, true))
}

/// One thread's change files.
pub struct ChangeWriter(DataWriter);

impl ChangeWriter {
    /// `data` is the target of the table's data files.
    pub(super) fn new(data: &Target) -> Self {
        let columns = Arc::new(data.columns.followed_by(&feed_fields()[..1]));
        let (staging, file_schema) = (data.staging.clone(), columns.file_schema());
        Self(DataWriter::new(Target { staging, columns, file_schema, indexed: None, folder: "_change_data/" }))
    }

    /// Takes the table's columns by position.
    pub fn write(&mut self, batch: &RecordBatch, change: ChangeType) -> Result<()> {
        let arrays = batch.columns().iter().cloned().chain([change.repeated(batch.num_rows())]);
        self.0
            .write(&RecordBatch::try_from_iter(arrays.map(|array| ("", array))).expect("the columns are of one length"))
    }

    /// The files, for [`Transaction::add_changes`](super::Transaction::add_changes).
    pub fn finish(self) -> Result<Vec<ChangeFile>> {
        Ok(self.0.finish()?.into_iter().map(ChangeFile::of).collect())
    }
}

/// What the feed says of some rows besides their values.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct FeedMark {
    /// `None` for a change file, whose rows each say.
    change: Option<ChangeType>,
    version: Version,
    millis: i64,
}

impl FeedMark {
    /// The one value of each of [`feed_fields`].
    pub fn values(self) -> [Option<ArrayRef>; 3] {
        let time = TimestampMicrosecondArray::from_value(self.millis.saturating_mul(1000), 1).with_timezone("UTC");
        let version = Int64Array::from_value(self.version.0.cast_signed(), 1);
        [self.change.map(|change| change.repeated(1)), Some(Arc::new(version)), Some(Arc::new(time))]
    }
}

impl Snapshot {
    /// The feed from the commit `first` through this version. [`Error::NotFound`] if a commit has been cleaned away.
    pub fn change_feed(&self, first: Version) -> Result<Vec<FileRows>> {
        let (mut feed, mut commits) = (Vec::new(), Vec::new());
        log::read_commits(self.table(), first.0..=self.version().0, |version, actions| {
            commits.push((version, actions))
        })?;
        let redefines = commits.iter().any(|(_, actions)| actions.metadata.is_some());
        let at_first = if redefines { self.table().snapshot_at(first)? } else { self.clone() };
        let mut metadata = at_first.contents().metadata.clone();
        for (version, mut actions) in commits {
            metadata = actions.metadata.take().unwrap_or(metadata);
            self.check_feed_of(version, Properties(&metadata.configuration))?;
            if redefines && actions.changes_rows() {
                self.check_reads_files_of(&metadata, version)?;
            }
            let millis = history::commit_time(self.table(), version, &actions)?;
            feed.extend(self.feed_of(version, millis, actions)?);
        }
        Ok(feed)
    }

    /// This version's rows, as if it had inserted them all: where a reader of the feed starts.
    pub fn rows_as_inserts(&self) -> Result<Vec<FileRows>> {
        self.check_feed_of(self.version(), Properties(self.properties()))?;
        let mark = Some(FeedMark { change: Some(ChangeType::Insert), version: self.version(), millis: self.time()? });
        Ok(self.files().iter().map(|file| FileRows { mark, ..file.clone().into() }).collect())
    }

    fn check_feed_of(&self, version: Version, properties: Properties) -> Result<()> {
        let fault = format!("version {version} has no change data feed, as `{CHANGE_FEED}` was not true");
        if properties.has_change_feed() { Ok(()) } else { Err(Error::refused(self.table().root(), fault)) }
    }

    fn feed_of(&self, version: Version, millis: i64, actions: Actions) -> Result<Vec<FileRows>> {
        let marked = |change| move |rows| FileRows { mark: Some(FeedMark { change, version, millis }), ..rows };
        if !actions.changes.is_empty() {
            return Ok(actions
                .changes
                .into_iter()
                .map(|file| file.into_data_file().into())
                .map(marked(None))
                .collect());
        }
        let Changes { added, removed } = Changes::net(self.table(), vec![self.commit_of(version, actions)?]);
        let deletes = removed.into_iter().map(marked(Some(ChangeType::Delete)));
        Ok(deletes.chain(added.into_iter().map(marked(Some(ChangeType::Insert)))).collect())
    }
}
