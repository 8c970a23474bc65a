//! How far the flows of a storage have read each of its tables.

use std::collections::BTreeSet;

use deltaic_storage::delta::{Horizon, Version};

use super::stored::{self, Folder};
use crate::definition::{Definitions, Sink};
use crate::progress::{Position, Source, TablePosition};
use crate::tables::{StoredTable, Tables};
use crate::{Problem, Project};

/// In the order of the ids of the tables that they read.
pub(crate) struct Readers(Vec<Reader>);

struct Reader {
    flow: String,
    /// The name of the table that it writes.
    target: String,
    position: TablePosition,
    /// `None` for a materialized view.
    source: Option<Source>,
}

impl Readers {
    /// Only `definitions` know of Delta sinks outside the storage. `is_active` is asked of a flow's pipeline and its name.
    pub fn find(
        project: &Project,
        tables: &Tables,
        definitions: Option<&Definitions>,
        is_active: impl Fn(&str, &str) -> bool,
    ) -> Result<Self, Problem> {
        let (mut folders, mut readers) = (stored::all(project)?, Vec::new());
        for dataset in definitions.into_iter().flat_map(|definitions| &definitions.datasets) {
            if let Some(Sink::Delta(root)) = &dataset.sink
                && folders.iter().all(|folder| folder.root != *root)
            {
                folders.push(Folder { name: dataset.label(), root: root.clone() });
            }
        }
        for folder in folders {
            let Some(table) = folder.readable_table(tables)? else { continue };
            let (Ok(Some(manifest)), Ok(progress)) = (table.manifest(), table.progress()) else { continue };
            for (flow, mut progress) in progress.flows.into_iter().filter(|(flow, _)| is_active(&manifest.owner, flow))
            {
                for (input, position) in progress.positions {
                    let source = progress.sources.remove(&input);
                    if let Position::Table(position) = position
                        && source.as_ref().is_none_or(|source| !source.is_batch)
                    {
                        readers.push(Reader { flow: flow.clone(), target: folder.name.clone(), position, source });
                    }
                }
            }
        }
        readers.sort_by(|a, b| a.position.id.cmp(&b.position.id));
        Ok(Self(readers))
    }

    /// The tables that stream its rows, rather than its change feed.
    pub fn streams_of(&self, table: &StoredTable) -> BTreeSet<&str> {
        let streams = self.of(table.snapshot.id()).iter().filter(|it| it.source.as_ref().is_some_and(|it| !it.is_feed));
        streams.map(|reader| reader.target.as_str()).collect()
    }

    /// Moves `horizon` back for the flows that have no row left to read, and only need the log to see that. Gives
    /// the others that it would cut off, each with the version that it has read.
    pub fn behind(&self, table: &StoredTable, horizon: &mut Horizon) -> Result<Vec<(&str, Version)>, Problem> {
        let (now, snapshot, mut behind) = (table.position()?, &table.snapshot, Vec::new());
        // Only a change feed goes on past a full refresh.
        let goes_on =
            |it: &&Reader| it.position.generation == now.generation || it.source.as_ref().is_some_and(|it| it.is_feed);
        for Reader { flow, position, .. } in self.of(&now.id).iter().filter(goes_on) {
            let read = snapshot.resume_after(Version(position.version))?;
            if read >= horizon.files.max(horizon.log) {
                continue;
            }
            match snapshot.commits_after(read) {
                Ok(commits) if commits.iter().all(|it| it.added.is_empty() && it.removed.is_empty()) => {
                    horizon.log = horizon.log.min(read);
                }
                Ok(_) => behind.push((flow.as_str(), read)),
                // It must start over in any case.
                Err(deltaic_storage::Error::NotFound { .. } | deltaic_storage::Error::Refused { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(behind)
    }

    fn of(&self, id: &str) -> &[Reader] {
        &self.0[self.0.partition_point(|it| *it.position.id < *id)..self.0.partition_point(|it| *it.position.id <= *id)]
    }
}
