//! A stream over a Delta table: the rows that its commits have brought since the stream last stood.

use deltaic_storage::Error;
use deltaic_storage::delta::{Commit, FileRows, Version};

use crate::Problem;
use crate::plan::{OnChange, Reading};
use crate::progress::{TablePosition, Undone};
use crate::tables::StoredTable;

pub(crate) struct TableStream<'a> {
    pub table: &'a StoredTable,
    pub reading: &'a Reading,
    /// The names of the table that is read, and of the one that it flows into.
    pub source: &'a str,
    pub target: &'a str,
}

impl TableStream<'_> {
    /// What is new, and where the stream stands after it.
    pub fn since(&self, before: Option<&TablePosition>) -> Result<(Vec<FileRows>, TablePosition), Problem> {
        let (snapshot, now) = (&self.table.snapshot, self.table.position()?);
        let Some(before) = before else { return Ok((self.first_rows()?, now)) };
        if !self.table.has_been_at(before)? {
            return Err(self.start_over(format!("its source `{}` has been replaced", self.source)));
        }
        if let Some(undone) = self.table.undone()?.into_iter().find(|undone| undone.holds(before.version)) {
            return Err(self.rewound(undone));
        }
        // A feed tells of a full refresh as of any other change.
        if now.generation != before.generation && !self.reading.feed {
            return Err(self.start_over(format!("its source `{}` has been fully refreshed", self.source)));
        }
        let next = Version(snapshot.resume_after(Version(before.version))?.0 + 1);
        let rows = self.rows_from(next)?;
        // Commits that change nothing are worth a commit of ours only once log cleanup could take them.
        let stays = rows.is_empty()
            && now.generation == before.generation
            && snapshot.checkpoint().is_none_or(|checkpoint| checkpoint <= next)
            && snapshot.commits_from(next)?.iter().all(|commit| commit.removed.is_empty());
        Ok((rows, if stays { before.clone() } else { now }))
    }

    fn first_rows(&self) -> Result<Vec<FileRows>, Problem> {
        let snapshot = &self.table.snapshot;
        match self.reading.start {
            Some(start) => self.rows_from(start.version(snapshot)?),
            None if self.reading.feed => Ok(snapshot.rows_as_inserts()?),
            None => Ok(snapshot.files().iter().cloned().map(FileRows::from).collect()),
        }
    }

    fn rows_from(&self, first: Version) -> Result<Vec<FileRows>, Problem> {
        let unreadable = |error| match error {
            Error::NotFound { .. } | Error::Refused { .. } => {
                self.start_over(format!("`{}` no longer has the commits to read: {error}", self.source))
            }
            other => other.into(),
        };
        let mut rows = Vec::new();
        for (first, last) in self.table.stretches(first, &self.table.undone()?).map_err(unreadable)? {
            rows.extend(match self.reading.feed {
                true => last.change_feed(first).map_err(unreadable)?,
                false => self.appended(last.commits_from(first).map_err(unreadable)?)?,
            });
        }
        Ok(rows)
    }

    fn appended(&self, commits: Vec<Commit>) -> Result<Vec<FileRows>, Problem> {
        let mut rows = Vec::new();
        for Commit { version, added, removed } in commits {
            match self.reading.on_change {
                _ if removed.is_empty() => {}
                OnChange::TakeFiles => {}
                OnChange::Skip => continue,
                OnChange::PassDeletes if added.is_empty() => {}
                OnChange::PassDeletes | OnChange::Fail => return Err(self.changed(version)),
            }
            rows.extend(added.into_iter().map(FileRows::from));
        }
        Ok(rows)
    }

    fn changed(&self, version: Version) -> Problem {
        let Self { source, target, .. } = self;
        Problem::new(format!("version {version} of `{source}` changed or removed rows, and a stream takes only new ones"))
            .with_class("DELTA_SOURCE_TABLE_IGNORE_CHANGES")
            .with_help(format!(
                "use a materialized view, read `STREAM({source}) WITH (skipChangeCommits)`, or start over with `--full-refresh {target}`"
            ))
    }

    fn rewound(&self, Undone { first, rewind }: Undone) -> Problem {
        let Self { source, target, .. } = self;
        Problem::new(format!("it has read some of the versions {first} to {} of `{source}`, which a rewind undid", rewind - 1))
            .with_help(format!(
                "go back to before it did with `deltaic rewind --table {target}`, or start over with `--full-refresh {target}`"
            ))
    }

    fn start_over(&self, fault: String) -> Problem {
        Problem::new(fault).with_help(format!("read it from its start with `--full-refresh {}`", self.target))
    }
}
