//! The stored tables, as one update knows them. Each log is read once, and our own commits need no reading.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use deltaic_exec::table_statistics;
use deltaic_sql::plan::Statistics;
use deltaic_storage::delta::{Manifest, Snapshot, Table, Version};
use deltaic_storage::store::{FileInfo, is_url};
use deltaic_storage::{Environment, Error, Result};
use deltaic_vector::Field;
use parking_lot::Mutex;

use crate::progress::{TablePosition, TableProgress, Undone};
use crate::project::STACK_BYTES;
use crate::{Problem, Project};

pub(crate) struct Tables {
    environment: Environment,
    /// By root. `None` where there is no table.
    known: Mutex<HashMap<String, Option<Arc<StoredTable>>>>,
    /// By root, the numbers of the manifests that it and its forks have last committed in a row.
    written: Arc<Mutex<HashMap<String, Range<i64>>>>,
}

pub(crate) struct StoredTable {
    pub snapshot: Snapshot,
    pub columns: Vec<Field>,
    /// `None` for another tool's table. One that is damaged or lost stops only what needs it, not queries of the rows
    /// or the full refresh that replaces it.
    manifest: Result<Option<Manifest>, Problem>,
    statistics: OnceLock<Option<Arc<Statistics>>>,
}

impl Tables {
    pub fn new(project: &Project) -> Self {
        Self { environment: project.environment.clone(), known: Mutex::default(), written: Arc::default() }
    }

    pub fn table(&self, root: &str) -> Table {
        Table::new(self.environment.clone(), root)
    }

    pub fn get(&self, root: &str) -> Result<Option<Arc<StoredTable>>> {
        let known = self.known.lock().get(root).cloned();
        known.map_or_else(|| self.reload(root), Ok)
    }

    /// Reads those that lie in buckets side by side, as each takes several round trips. `get` meets any fault again.
    pub fn preload(&self, roots: impl Iterator<Item = String>) {
        const MOST_THREADS: usize = 32;
        let roots = Vec::from_iter(roots.filter(|root| is_url(root) && !self.known.lock().contains_key(root)));
        let (threads, roots) = (roots.len().min(MOST_THREADS), Mutex::new(roots));
        let next = || roots.lock().pop();
        let load = |root: String| self.get(&root)?.map(|table| table.snapshot.mark()).transpose().map(drop);
        std::thread::scope(|scope| {
            for _ in 0..threads {
                let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
                _ = thread.spawn_scoped(scope, || std::iter::from_fn(next).try_for_each(load));
            }
        });
    }

    /// For a table that somebody else has written since.
    pub fn reload(&self, root: &str) -> Result<Option<Arc<StoredTable>>> {
        let Some(snapshot) = self.table(root).snapshot()? else {
            self.known.lock().insert(root.to_owned(), None);
            return Ok(None);
        };
        self.adopt(snapshot).map(Some)
    }

    /// For the newest version, which the caller has read.
    pub fn adopt(&self, snapshot: Snapshot) -> Result<Arc<StoredTable>> {
        Ok(self.keep(StoredTable::read(snapshot)?))
    }

    /// An earlier version.
    pub fn at(&self, root: &str, version: Version) -> Result<Arc<StoredTable>> {
        StoredTable::read(self.table(root).snapshot_at(version)?).map(Arc::new)
    }

    /// Whether somebody else has written it since.
    pub fn has_moved(&self, root: &str) -> bool {
        let version = |table: Result<Option<Arc<StoredTable>>>| Some(table.ok()??.snapshot.version());
        version(self.get(root)) < version(self.reload(root))
    }

    /// What is known now, for work that must not see tables move under it.
    pub fn fork(&self) -> Self {
        self.knowing(self.known.lock().clone())
    }

    /// As [`Self::fork`], at the cost of only these tables.
    pub fn fork_of<'r>(&self, roots: impl Iterator<Item = &'r str>) -> Self {
        let known = self.known.lock();
        self.knowing(roots.filter_map(|root| Some((root.to_owned(), known.get(root)?.clone()))).collect())
    }

    fn knowing(&self, known: HashMap<String, Option<Arc<StoredTable>>>) -> Self {
        Self { environment: self.environment.clone(), known: Mutex::new(known), written: self.written.clone() }
    }

    /// As [`Self::catch_up_with`], for one table.
    pub fn catch_up_on(&self, root: &str, other: &Self) {
        let theirs = other.known.lock().get(root).cloned().flatten();
        self.catch_up_with(&self.knowing(HashMap::from([(root.to_owned(), theirs)])));
    }

    /// Whether each manifest after `base`, up to that of `newest`, was committed through it or a fork.
    pub fn has_written_all_between(&self, base: Option<&Snapshot>, newest: &Snapshot) -> Result<bool> {
        let next_number =
            |snapshot: &Snapshot| snapshot.manifest_number().map(|it| it.map_or(0, |it| it.saturating_add(1)));
        let between = base.map_or(Ok(0), next_number)?..next_number(newest)?;
        let written = self.written.lock().get(newest.table().root()).cloned().unwrap_or_default();
        Ok(base.is_none_or(|base| base.id() == newest.id())
            && (between.is_empty() || (written.start <= between.start && between.end <= written.end)))
    }

    /// Takes the later versions that a fork has come to know.
    pub fn catch_up_with(&self, fork: &Self) {
        let mut known = self.known.lock();
        for (root, theirs) in fork.known.lock().iter().filter_map(|(root, table)| Some((root, table.as_ref()?))) {
            let is_later = |ours: &Arc<StoredTable>| {
                ours.snapshot.id() == theirs.snapshot.id() && ours.snapshot.version() < theirs.snapshot.version()
            };
            if known.get(root).and_then(Option::as_ref).is_none_or(is_later) {
                known.insert(root.clone(), Some(theirs.clone()));
            }
        }
    }

    /// Reads a known table again if its log has moved on, and says whether it did. It never goes back a version.
    ///
    /// `last_commit` is the caller's to keep between calls. It gives away a new table that stands at the same version.
    pub fn follow(&self, root: &str, last_commit: &mut Option<FileInfo>) -> bool {
        let Ok(Some(known)) = self.get(root) else { return false };
        if let Some(commit) = known.snapshot.commit_if_newest()
            && last_commit.replace(commit.clone()).is_none_or(|last| last.path != commit.path || last == commit)
        {
            return false;
        }
        let fresh = self.knowing(HashMap::new());
        let Ok(Some(table)) = fresh.reload(root) else { return false };
        if table.snapshot.id() != known.snapshot.id() {
            self.known.lock().insert(root.to_owned(), Some(table));
        }
        self.catch_up_with(&fresh);
        true
    }

    /// After a commit of ours.
    pub fn remember(&self, snapshot: Snapshot, manifest: Manifest) -> Result<Arc<StoredTable>> {
        if let Some(number) = snapshot.manifest_number()? {
            let mut written = self.written.lock();
            let row = written.entry(snapshot.table().root().to_owned()).or_default();
            *row = if row.end == number { row.start } else { number }..number.saturating_add(1);
        }
        Ok(self.keep(StoredTable::new(snapshot, Ok(Some(manifest)))?))
    }

    fn keep(&self, table: StoredTable) -> Arc<StoredTable> {
        let table = Arc::new(table);
        self.known.lock().insert(table.snapshot.table().root().to_owned(), Some(table.clone()));
        table
    }
}

impl StoredTable {
    fn read(snapshot: Snapshot) -> Result<Self> {
        let manifest = match snapshot.manifest() {
            Err(error @ (Error::Damaged { .. } | Error::NotFound { .. })) => Err(unusable(error)),
            // A table that no pipeline owns stays another tool's when a statement changes it.
            other => Ok(other?.filter(|manifest| !manifest.owner.is_empty())),
        };
        Self::new(snapshot, manifest)
    }

    fn new(snapshot: Snapshot, manifest: Result<Option<Manifest>, Problem>) -> Result<Self> {
        let root = snapshot.table().root();
        let column = |field: &Arc<_>| {
            Field::from_arrow(field).ok_or_else(|| Error::unsupported(root, format!("the column {field}")))
        };
        let columns = snapshot.schema().fields().iter().map(column).collect::<Result<_>>()?;
        Ok(Self { snapshot, columns, manifest, statistics: OnceLock::new() })
    }

    pub fn manifest(&self) -> Result<Option<&Manifest>, Problem> {
        self.manifest.as_ref().map(Option::as_ref).map_err(Problem::clone)
    }

    /// What our manifest holds for this crate: a [`TableProgress`], or the event log's own.
    pub fn document<T: serde::de::DeserializeOwned + Default>(&self) -> Result<T, Problem> {
        let Some(manifest) = self.manifest()? else { return Ok(T::default()) };
        T::deserialize(&manifest.progress).map_err(|error| {
            unusable(Error::damaged(format!("the manifest of {}", self.snapshot.table().root()), error))
        })
    }

    pub fn progress(&self) -> Result<TableProgress, Problem> {
        self.document()
    }

    /// [`TableProgress::target`], without the cost of the rest.
    pub fn target(&self) -> Option<&str> {
        self.manifest().ok()??.progress.get("target")?.as_str()
    }

    /// What rewinds have taken back.
    pub fn undone(&self) -> Result<Vec<Undone>, Problem> {
        #[derive(Default, serde::Deserialize)]
        struct Rewinds {
            #[serde(default)]
            undone: Vec<Undone>,
        }
        self.document().map(|Rewinds { undone }| undone)
    }

    /// The commits from `first` on that are not `undone`, in stretches: each its first version, and its last.
    pub fn stretches(&self, mut first: Version, undone: &[Undone]) -> Result<Vec<(Version, Snapshot)>> {
        let mut stretches = Vec::new();
        for undone in undone {
            if first.0 < undone.first {
                stretches.push((first, self.snapshot.table().snapshot_at(Version(undone.first - 1))?));
            }
            first = first.max(Version(undone.rewind + 1));
        }
        stretches.push((first, self.snapshot.clone()));
        Ok(stretches)
    }

    pub fn statistics(&self) -> Option<Arc<Statistics>> {
        self.statistics.get_or_init(|| table_statistics(&self.snapshot).map(Arc::new)).clone()
    }

    /// Where a reader that has seen all of this snapshot stands.
    pub fn position(&self) -> Result<TablePosition, Problem> {
        Ok(TablePosition {
            id: self.snapshot.id().to_owned(),
            generation: self.manifest()?.map_or(0, |manifest| manifest.generation),
            version: self.snapshot.version().0,
            mark: self.snapshot.mark()?,
        })
    }

    /// Whether it is the table that stood at `before`: not one made anew, nor a backup that was put back.
    pub fn has_been_at(&self, before: &TablePosition) -> Result<bool, Error> {
        let (snapshot, version) = (&self.snapshot, Version(before.version));
        if snapshot.id() != before.id || snapshot.version() < version {
            return Ok(false);
        }
        let mark = if snapshot.version() == version { snapshot.mark() } else { snapshot.table().commit_mark(version) }?;
        Ok(mark.zip(before.mark).is_none_or(|(found, recorded)| found == recorded))
    }
}

fn unusable(error: Error) -> Problem {
    Problem::from(error)
        .with_help("restore the file, or build its table anew with --full-refresh and --allow-data-loss")
}

/// Only for a feature that shuts some readers out, and that the user did not ask for by name.
pub(crate) fn feature_notice(feature: &str, properties: &BTreeMap<String, String>) -> Option<String> {
    let avoid = match feature {
        "deletionVectors" if !properties.contains_key("delta.enableDeletionVectors") => {
            "with the property delta.enableDeletionVectors = false, files are rewritten instead"
        }
        "timestampNtz" => "a table without TIMESTAMP_NTZ columns does not need it",
        "variantType" => "a table without VARIANT columns does not need it",
        _ => return None,
    };
    Some(format!("the table now uses the Delta feature {feature}, which some older readers lack; {avoid}"))
}
