//! Before any flow runs: whether the executors can run tasks, and reach each place that those will read or write.
//!
//! A path proves nothing, as an executor may have a folder of its own there. So it must open a file that the driver
//! sees in each source, and write beside one that the driver has just put into each table's folder.

use std::collections::BTreeSet;

use deltaic_storage::Environment;
use deltaic_storage::store::{Store, is_url};
use serde::{Deserialize, Serialize};

use super::failure::{Failure, unshared};
use super::{Cluster, takes};
use crate::Problem;
use crate::plan::{Graph, Input, InputKind, Mode, World};
use crate::tables::StoredTable;

/// What a task in each slot tries.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Visit {
    markers: Vec<Sight>,
    sources: BTreeSet<Sight>,
}

/// A file that the driver sees, and the folder that it stands for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Sight {
    file: String,
    folder: String,
}

pub(crate) fn check(world: World, graph: &Graph) -> Result<(), Problem> {
    let World { project, definitions, selection, tables, .. } = world;
    let (mut roots, mut sources) = (BTreeSet::new(), BTreeSet::new());
    for table in graph.tables.iter().filter(|table| selection.mode(table.dataset) != Mode::Excluded) {
        for flow in table.flows.iter().filter(|flow| takes(project, &definitions[table.dataset], flow)) {
            roots.insert(&table.root);
            for input in flow.inputs.values() {
                match &input.kind {
                    // The update is yet to make it.
                    InputKind::Table { root, .. } if matches!(tables.get(root), Ok(None)) => _ = roots.insert(root),
                    _ => sources.extend(sights(world, input).unwrap_or_default()),
                }
            }
        }
    }
    if roots.is_empty() {
        return Ok(());
    }
    // A bucket has no links or mounts and each call there is a round trip, so one table stands for its neighbours.
    let mut roots = Vec::from_iter(roots);
    roots.dedup_by(|next, kept| is_url(next) && parent(next) == parent(kept));

    let (store, id) = (&*project.environment.store, project.environment.ids.next());
    let files = Vec::from_iter(roots.iter().map(|root| format!("{root}/spark-check-{id}")));
    let markers = files.iter().zip(roots).map(|(file, root)| Sight { file: file.clone(), folder: root.clone() });
    let visit = Visit { markers: markers.collect(), sources };
    let placed = files.iter().try_for_each(|file| store.replace(file, Default::default())).map_err(Problem::from);
    let visited = placed.and_then(|()| visit.send(&*Cluster::of(project)?, store));
    visited.and(store.delete(&files).map_err(Problem::from))
}

/// `None` if it has no file yet. A source that cannot be read here fails its own flow.
fn sights(world: World, input: &Input) -> Option<Vec<Sight>> {
    match &input.kind {
        InputKind::Table { root, reading, .. } => {
            Some(of_table(root, &*reading.pinned.clone().or_else(|| world.tables.get(root).ok()?)?))
        }
        InputKind::Files { read, .. } => {
            let file = world.listings.files(read).ok()?.pop()?.path;
            Some(vec![Sight { file, folder: read.source.root().to_owned() }])
        }
        InputKind::Kafka(_) => None,
    }
}

/// A table without rows may still have changes to read, and a shallow clone has files in another table's folder.
fn of_table(root: &str, StoredTable { snapshot, .. }: &StoredTable) -> Vec<Sight> {
    let paths = || snapshot.files().iter().map(|file| snapshot.table().locate(&file.path));
    let is_inside = |path: &String| path.strip_prefix(root).is_some_and(|rest| rest.starts_with('/'));
    let own = paths().find(is_inside).or_else(|| Some(snapshot.commit_if_newest()?.path));
    let own = own.map(|file| Sight { file, folder: root.to_owned() });
    let other = paths().find(|path| !is_inside(path)).map(|file| Sight { folder: parent(&file).to_owned(), file });
    own.into_iter().chain(other).collect()
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(parent, _)| parent)
}

impl Visit {
    /// On the driver. A file that has been moved away since it was listed is not the executors' fault.
    fn send(mut self, cluster: &Cluster, store: &dyn Store) -> Result<(), Problem> {
        loop {
            let Err(fault) = cluster.visit(self.clone()) else { return Ok(()) };
            let gone = store.missing(&Vec::from_iter(self.sources.iter().map(|sight| sight.file.clone())))?;
            if gone.is_empty() {
                return Err(fault.into());
            }
            self.sources.retain(|sight| !gone.contains(&sight.file));
        }
    }

    /// On an executor.
    pub fn run(self, Environment { store, ids, .. }: &Environment) -> Result<(), Failure> {
        for Sight { file, folder } in self.markers.iter().chain(&self.sources) {
            store.open(file).map_err(|error| match error {
                deltaic_storage::Error::NotFound { .. } => Failure::Unseen { folder: folder.clone() },
                _ => {
                    let problem = unshared(&format!("an executor cannot read {folder}: {error}"));
                    Problem { may_pass: error.may_pass(), ..problem }.into()
                }
            })?;
        }
        for Sight { file, folder } in &self.markers {
            let own = format!("{file}-{}", ids.next());
            store.replace(&own, Default::default()).and_then(|()| store.delete(&[own])).map_err(|error| {
                Problem::new(format!("an executor cannot write to {folder}: {error}"))
                    .with_help("give the user or the role that executors run as the right to write there")
            })?;
        }
        Ok(())
    }
}
