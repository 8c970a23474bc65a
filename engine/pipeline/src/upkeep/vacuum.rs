//! `deltaic vacuum`.

use std::time::Duration;

use deltaic_storage::delta::Inventory;

use super::readers::Readers;
use super::rearrange::Rearrangement;
use super::stored::{self, Folder};
use super::{MAX_LOST_RACES, despite_deletions, keeps_losing};
use crate::tables::Tables;
use crate::{Error, Observer, Problem, Project};

const RETENTION_CHECK: &str = "spark.databricks.delta.retentionDurationCheck.enabled";
const HOUR_MILLIS: f64 = 3_600_000.0;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Vacuum {
    /// By default the pipeline's own, and its event log.
    pub tables: Vec<String>,
    /// By default each table's `delta.deletedFileRetentionDuration`.
    pub retention: Option<Duration>,
    /// Only tells what it would delete.
    pub dry_run: bool,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Vacuumed {
    pub table: String,
    pub paths: Vec<String>,
    pub bytes: u64,
}

impl Vacuum {
    fn retention_millis(&self) -> Option<i64> {
        self.retention.map(|retention| retention.as_millis().try_into().unwrap_or(i64::MAX))
    }
}

pub(crate) fn vacuum(project: &Project, options: &Vacuum, observer: &dyn Observer) -> Result<Vec<Vacuumed>, Error> {
    let tables = &Tables::new(project);
    let folders = stored::chosen(project, tables, &options.tables)?;
    let is_checked = project.conf.get(RETENTION_CHECK).is_none_or(|value| !value.trim().eq_ignore_ascii_case("false"));
    if let Some(asked) = options.retention_millis().filter(|_| is_checked) {
        folders.iter().try_for_each(|folder| check_retention(tables, folder, asked))?;
    }
    let readers = &Readers::find(project, tables, None, |_, _| true).map_err(Error::failed)?;
    let vacuum = |folder: &Folder| {
        despite_deletions(tables, folder, || vacuum_table(project, tables, folder, readers, options, observer))
            .map_err(|problem| Error::failed(folder.blame("vacuum", problem)))
    };
    folders.iter().map(vacuum).collect()
}

fn check_retention(tables: &Tables, folder: &Folder, asked: i64) -> Result<(), Error> {
    let own = folder.table(tables).map_err(Error::failed)?.snapshot.file_retention_millis();
    if asked >= own {
        return Ok(());
    }
    let message = format!(
        "{} keeps its files for {} hours, and a shorter retention may delete files that a running query or another \
         writer needs",
        folder.name,
        own as f64 / HOUR_MILLIS
    );
    let problem = Problem::new(message).with_class("DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT");
    Err(Error::refused(problem.with_help(format!("if nothing does, add --conf {RETENTION_CHECK}=false"))))
}

fn vacuum_table(
    project: &Project,
    tables: &Tables,
    folder: &Folder,
    readers: &Readers,
    options: &Vacuum,
    observer: &dyn Observer,
) -> Result<Vacuumed, Problem> {
    for _ in 0..MAX_LOST_RACES {
        let inventory = Inventory::take(&tables.table(&folder.root))?;
        let inventory = inventory.ok_or_else(|| Problem::new("it has been dropped"))?;
        let table = tables.adopt(inventory.snapshot().clone())?;
        let retention = options.retention_millis().unwrap_or_else(|| table.snapshot.file_retention_millis());
        let mut horizon = inventory.horizon(retention);
        let behind = readers.behind(&table, &mut horizon)?;
        let expired = inventory.expired(horizon)?;
        let deletes = !options.dry_run && !expired.is_empty();
        // What another tool committed just before the fence may be among the expired files.
        if deletes
            && !(Rearrangement::begin(project, &table)?.commit("VACUUM START", tables)?
                && folder.table(tables)?.snapshot.version().0 == table.snapshot.version().0 + 1)
        {
            continue;
        }
        for (flow, version) in behind.into_iter().filter(|_| !expired.is_empty()) {
            let message = format!("`{flow}` has read {} only up to version {version}, which is not kept", folder.name);
            observer.warning(&Problem::new(message).with_help("if it is a stream, it may need a full refresh"));
        }
        let (bytes, paths) =
            (expired.iter().map(|file| file.size).sum(), Vec::from_iter(expired.into_iter().map(|file| file.path)));
        if deletes {
            project.environment.store.delete(&paths)?;
        }
        return Ok(Vacuumed { table: folder.name.clone(), paths, bytes });
    }
    Err(keeps_losing())
}
