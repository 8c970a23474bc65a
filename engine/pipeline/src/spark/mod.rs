//! `--engine spark`. Spark schedules tasks, and each task is this same program.
//!
//! [`Placement`] says which flows go to Spark. For a batch of one, `deltaic_exec::tasks` cuts the bound plan into jobs,
//! and [`Jobs`] shares the batch's files out among each job's tasks, as `pieces`. The [`Cluster`] hands those to a Python
//! process, which is the Spark Connect client. On an executor a Python UDF starts `deltaic spark-task`, which is `task`,
//! and returns its report or its `failure`. Rows move only between the tasks and the storage, which `check` tries first.

mod check;
mod cluster;
mod failure;
mod jobs;
mod pieces;
mod placement;
mod settings;
mod task;

use std::sync::Arc;

use deltaic_ingest::Surveyor;

pub(crate) use check::check;
pub(crate) use cluster::{Cluster, Connections};
pub(crate) use jobs::Jobs;
pub use placement::Engine;
pub(crate) use placement::{ENGINE_PROPERTY, Placement, takes};
pub(crate) use settings::{SETTINGS, is_setting};
pub use task::serve_spark_task;

use crate::definition::{DatasetId, Definitions};
use crate::plan::{Mode, Selection, World};
use crate::{Error, Project};
use placement::engine_of;

/// Refuses an update that asks for Spark, if its settings or this machine's Python will not do. Nothing is written.
pub(crate) fn prepare(project: &Project, definitions: &Definitions, selection: &Selection) -> Result<(), Error> {
    let asks = |id| selection.mode(id) != Mode::Excluded && engine_of(project, &definitions[id]) == Engine::Spark;
    if !definitions.ids().filter(|&id| definitions[id].kind.is_table()).any(asks) {
        return Ok(());
    }
    Cluster::of(project).and_then(|cluster| cluster.start_client()).map_err(Error::refused)
}

/// Who reads files to infer their schema for `table`, or for Python that asks outside any. `None` is this process.
pub(crate) fn surveyor(world: World, table: Option<DatasetId>) -> Option<Arc<dyn Surveyor>> {
    let World { project, definitions, selection, .. } = world;
    let engine = match table {
        Some(id) if selection.mode(id) == Mode::Excluded => Engine::Native,
        Some(id) => engine_of(project, &definitions[id]),
        None => project.engine,
    };
    // Settings that will not do are refused before the update begins.
    Some((engine == Engine::Spark).then(|| Cluster::of(project))?.ok()?)
}
