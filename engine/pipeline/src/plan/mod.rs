//! From definitions to a plan for each table. Planning reads logs and samples files, and writes nothing.

mod catalog;
mod cdc;
mod clustering;
mod columns;
mod filled;
mod flow;
mod planner;
mod reading;
mod selection;
mod snapshots;
mod stored;
mod streaming;
mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use deltaic_exec::keyed::Rules;
use deltaic_ingest::{FileSchema, KafkaSource};
use deltaic_sql::plan::{Query, SourceId};
use deltaic_storage::delta::{ColumnPath, Definition};
use deltaic_vector::{DataType, Field};

pub(crate) use clustering::{MAX_CLUSTERING_KEYS, can_cluster_by};
pub(crate) use columns::{declared as declared_columns, same_name};
pub(crate) use filled::Identity;
pub(crate) use planner::{EvolvedSchemas, Planner};
pub(crate) use reading::{OnChange, Reading};
pub(crate) use selection::{Mode, Origins, Reached, Selection};
pub(crate) use snapshots::SnapshotPlan;
pub(crate) use stored::{INCOMPATIBLE, check_writable, needs_full_refresh};
pub(crate) use streaming::StreamPlan;
pub(crate) use view::{ViewPlan, source_obstacle};

use crate::definition::{DatasetId, Definitions, Kind, Scope};
use crate::lineage::DirectReads;
use crate::listings::{FileRead, Listings};
use crate::progress::{CdcShape, Source};
use crate::sources::Sources;
use crate::tables::Tables;
use crate::{Error, Problem, Project};

/// What planning looks at.
#[derive(Clone, Copy)]
pub(crate) struct World<'a> {
    pub project: &'a Project,
    pub sources: &'a Sources,
    pub definitions: &'a Definitions,
    pub selection: &'a Selection,
    pub tables: &'a Tables,
    pub listings: &'a Listings,
}

#[derive(Default)]
pub(crate) struct Graph {
    /// Each after those that it reads.
    pub tables: Vec<Arc<TablePlan>>,
    pub views: BTreeMap<DatasetId, ViewOutline>,
    pub notices: Vec<Problem>,
    /// Only in a rehearsal: the tables that are planned as in a full refresh, since they cannot go on.
    pub incompatible: BTreeMap<DatasetId, Problem>,
}

/// What is told of a view that has no rows.
pub(crate) struct ViewOutline {
    pub query: Query,
    pub reads: DirectReads,
}

pub(crate) struct TablePlan {
    pub dataset: DatasetId,
    pub root: String,
    pub columns: Vec<Field>,
    pub definition: Definition,
    pub clustering: Vec<ColumnPath>,
    pub cdc: Option<CdcTarget>,
    pub flows: Vec<FlowPlan>,
}

#[derive(Clone)]
pub(crate) struct CdcTarget {
    pub rules: Rules,
    pub sequence: DataType,
    pub shape: CdcShape,
    /// For each flow, whether it has `IGNORE NULL UPDATES`.
    pub ignores_nulls: Vec<bool>,
}

pub(crate) struct FlowPlan {
    /// Yields the table's columns, or for a CDC flow what `CollectEvents` takes.
    pub query: Query,
    pub inputs: Inputs,
    pub reads: DirectReads,
    /// Those that are numbered as they are written.
    pub identities: Vec<Identity>,
    pub view: Option<ViewPlan>,
    pub stream: Option<StreamPlan>,
    pub snapshot: Option<SnapshotPlan>,
    /// The table's columns that its query fills.
    pub given: Vec<String>,
    /// The pipeline's event log, which is not among `inputs` before the first update has made it.
    pub reads_own_log: bool,
}

pub(crate) type Inputs = BTreeMap<SourceId, Input>;

/// Something that a flow reads.
#[derive(Clone)]
pub(crate) struct Input {
    /// What the flow's position in it is kept under. Edits that leave the source the same leave this the same.
    pub key: String,
    /// For people.
    pub name: Arc<str>,
    pub streaming: bool,
    pub kind: InputKind,
}

#[derive(Clone)]
pub(crate) enum InputKind {
    /// `columns` are those that the flow was bound against.
    Table {
        root: String,
        columns: Vec<Field>,
        dataset: Option<DatasetId>,
        reading: Reading,
    },
    Files {
        read: FileRead,
        schema: FileSchema,
    },
    Kafka(KafkaSource),
}

impl Graph {
    /// Reports every mistake that does not merely follow from another.
    pub fn plan(world: World) -> Result<Self, Error> {
        let notices = Scope::check(&world.project.conf)?;
        let evolved = EvolvedSchemas::new();
        let plan = || Planner::new(world, &evolved).plan_all();
        let is_unknown_name = |problem: &Problem| {
            problem.class.is_some_and(|class| class.starts_with("UNRESOLVED_COLUMN") || class == "FIELD_NOT_FOUND")
        };
        let mut graph = match plan() {
            // An edit may use a column that only files yet to be read have.
            Err(Error::Refused(problems)) if problems.iter().any(is_unknown_name) && world.listings.look_ahead() => {
                plan().map_err(
                    |error| if matches!(error, Error::Refused(_)) { error } else { Error::Refused(problems) },
                )?
            }
            outcome => outcome?,
        };
        if world.definitions.datasets.iter().all(|dataset| dataset.kind == Kind::TemporaryView) {
            let problem = Problem::new("the pipeline defines no table").with_class("RUN_EMPTY_PIPELINE");
            return Err(Error::refused(problem.with_help(
                "declare a STREAMING TABLE or a MATERIALIZED VIEW in a .sql file, or a `@dp.table` in a .py file",
            )));
        }
        graph.notices.splice(..0, notices);
        Ok(graph)
    }
}

impl Input {
    /// `None` if it is no table.
    pub fn table_root(&self) -> Option<&str> {
        if let InputKind::Table { root, .. } = &self.kind { Some(root) } else { None }
    }

    pub fn to_source(&self, project: &Project) -> Source {
        let (root, is_feed, starts_late) = match &self.kind {
            InputKind::Table { root, reading, .. } => {
                (root.as_str(), reading.feed, matches!(reading.start, Some(reading::Start::Latest)))
            }
            InputKind::Files { read, .. } => (read.source.root(), false, !read.source.includes_existing_files()),
            InputKind::Kafka(source) => (&*self.name, false, source.starts_late()),
        };
        let within = Path::new(root).strip_prefix(project.folder()).ok().and_then(Path::to_str);
        Source { root: within.unwrap_or(root).to_owned(), is_feed, starts_late, is_batch: !self.streaming }
    }
}

impl TablePlan {
    /// The pipeline's own tables that it reads.
    pub fn upstream(&self) -> BTreeSet<DatasetId> {
        let inputs = self.flows.iter().flat_map(|flow| flow.inputs.values());
        inputs
            .filter_map(|input| if let InputKind::Table { dataset, .. } = input.kind { dataset } else { None })
            .collect()
    }
}
