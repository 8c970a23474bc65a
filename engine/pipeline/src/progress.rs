//! What a table's manifest says of its flows. It is committed with the rows, so the two never disagree.

use std::collections::BTreeMap;
use std::path::Path;

use deltaic_exec::keyed::Target;
use deltaic_exec::view::ViewState;
use deltaic_exec::{Holding, StreamPosition};
use deltaic_ingest::{FileSchema, KafkaPosition};
use deltaic_storage::delta::AddFile;
use deltaic_storage::state::State;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::definition::Kind;
use crate::ledger::keyspace_name;
use crate::{Problem, Project, samples};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TableProgress {
    pub kind: Option<Kind>,
    /// By name. A flow that leaves the pipeline stays here, and goes on where it was if it comes back.
    pub flows: BTreeMap<String, FlowProgress>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cdc: Option<CdcProgress>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub view: Option<ViewProgress>,
    /// Of each flow since the table was made. A full refresh keeps them.
    pub totals: BTreeMap<String, Counts>,
    /// Those that describe the table as it stands: without what a full refresh, a rewind or a view's refresh has undone.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub current: BTreeMap<String, Counts>,
    /// Oldest first. A full refresh keeps them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undone: Vec<Undone>,
    /// What flows had read before they were reset, whose rows are still there: each keyspace, and its source's root.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub former_ledgers: BTreeMap<String, String>,
    /// Likewise how far they had read Kafka, each with its flow's name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_offsets: Vec<(String, KafkaPosition)>,
    /// The project's folder at the last update.
    pub project: String,
    /// The bundle's target that writes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// The last value of each identity column.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub identities: BTreeMap<String, i64>,
    /// The columns that flows fill where a query does not, which the Delta schema does not tell.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub filled: BTreeMap<String, Filled>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Filled {
    Default,
    Generated,
    Identity,
}

impl TableProgress {
    /// As a manifest holds it.
    pub fn to_document(&self) -> Result<serde_json::Value, Problem> {
        serde_json::to_value(self).map_err(|error| Problem::new(error.to_string()))
    }

    /// What outlasts a full refresh.
    pub fn fully_refreshed(self) -> Self {
        Self { totals: self.totals, undone: self.undone, ..Self::default() }
    }

    pub fn forget_flow(&mut self, flow: &str, state: &mut State) {
        let FlowProgress { id, sources, positions, .. } = self.flows.remove(flow).unwrap_or_default();
        let offsets = positions.values().filter_map(Position::in_kafka);
        self.former_offsets.extend(offsets.map(|position| (flow.to_owned(), position.clone())));
        for (input, source) in sources {
            if let Some(ledger) = state.remove(&keyspace_name(flow, &input)) {
                state.insert(keyspace_name(&id, &input), ledger);
                self.former_ledgers.insert(keyspace_name(&id, &input), source.root);
            }
        }
    }

    /// Where a source's `root` is now. This project may have moved since its last update; another pipeline's is where
    /// its last update found it.
    pub fn locate(&self, root: &str, owner: &str, project: &Project) -> String {
        let folder = if owner == project.name { project.folder() } else { Path::new(&self.project) };
        crate::mounts::within(folder, root).trim_end_matches('/').to_owned()
    }

    /// Whether it is the target of AUTO CDC. A running aggregate's rows have a key index too.
    pub fn takes_changes(&self) -> bool {
        let is_running = |flow: &FlowProgress| flow.stream.as_ref().is_some_and(|it| it.shape.running.is_some());
        self.cdc.is_some() && !self.flows.values().any(is_running)
    }

    /// Of each flow that has stateful operators, by its name.
    pub fn holdings(&self) -> impl Iterator<Item = (&str, &[Holding])> {
        self.flows.iter().filter_map(|(name, flow)| Some((name.as_str(), &flow.stream.as_ref()?.holdings[..])))
    }

    /// The next batch of a running aggregate indexes the table's rows anew.
    pub fn forget_index_of_groups(&mut self, flow: &str, state: &mut State) {
        self.cdc = None;
        let own = format!("{flow} ");
        state.retain(|keyspace, _| keyspace.starts_with(&own) || keyspace == samples::KEYSPACE);
    }
}

/// The versions from `first` up to the commit of a `rewind`, which took them back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Undone {
    pub first: u64,
    pub rewind: u64,
}

impl Undone {
    pub fn holds(self, version: u64) -> bool {
        (self.first..self.rewind).contains(&version)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FlowProgress {
    /// New whenever the flow starts over.
    pub id: String,
    pub batches: u64,
    /// By `Input::key`: how far each stream has been read, or what each input of a materialized view was.
    pub positions: BTreeMap<String, Position>,
    /// For each position of a streaming table's flow.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, Source>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stream: Option<StreamProgress>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<SnapshotProgress>,
}

/// The last snapshot that a flow has taken.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SnapshotProgress {
    pub version: SnapshotVersion,
    /// A digest of its query and of that query's inputs, if the same would give the same rows.
    pub seen: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SnapshotVersion {
    Number(i64),
    Text(String),
    /// In microseconds.
    Time(i64),
}

impl SnapshotVersion {
    /// One of another kind follows too, and is then refused for its type.
    pub fn follows(&self, last: &Self) -> bool {
        match (self, last) {
            (Self::Number(own), Self::Number(last)) | (Self::Time(own), Self::Time(last)) => own > last,
            (Self::Text(own), Self::Text(last)) => own > last,
            _ => true,
        }
    }
}

/// Of a flow that has a watermark or a stateful operator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct StreamProgress {
    pub shape: StreamShape,
    pub position: StreamPosition,
    /// The update in which the last batch moved the watermark. `None` if slices of it are still to come.
    pub moved_in: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holdings: Vec<Holding>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct StreamShape {
    pub operators: Vec<OperatorShape>,
    /// Of each watermark clause, in microseconds.
    pub delays: Vec<i64>,
    /// If the table holds the result of a running aggregate, a digest of the whole plan.
    pub running: Option<String>,
}

/// A digest of each thing that an operator's state depends on, under the words that a message has for it.
pub(crate) type OperatorShape = BTreeMap<String, String>;

/// What a rewind must know of a source, to tell whether it can be read again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Source {
    /// From the project's folder, if it lies there.
    pub root: String,
    pub is_feed: bool,
    /// Whether a new flow passes over what the source has.
    pub starts_late: bool,
    /// Whether a backfill has read it as a batch, and so has no commit of it left to read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_batch: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Position {
    Table(TablePosition),
    /// The files themselves are in a keyspace of the table's state.
    FileStream {
        schema: FileSchema,
        files: u64,
    },
    FileSet {
        /// Of the files' names, sizes and times.
        digest: String,
        /// For `validate` where the files are not.
        schema: FileSchema,
    },
    Kafka(KafkaPosition),
}

impl Position {
    pub fn in_kafka(&self) -> Option<&KafkaPosition> {
        if let Self::Kafka(position) = self { Some(position) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TablePosition {
    pub id: String,
    pub generation: u64,
    pub version: u64,
    /// Of that version's commit.
    pub mark: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CdcProgress {
    pub shape: CdcShape,
    pub target: Target,
}

/// What the key index's entries are made of. Another shape cannot read them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CdcShape {
    /// Each key's name and type, in order of name.
    pub keys: Vec<String>,
    pub sequence: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ViewProgress {
    pub definition: ViewDefinition,
    /// What the clock read in the last refresh.
    pub time: i64,
    /// A digest of the files that the state goes with. `None` if there is no state to go on from.
    pub files: Option<String>,
    pub state: ViewState,
}

/// Only the digest of the plan decides whether a view is another. The rest tells why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ViewDefinition {
    pub plan: String,
    pub text: String,
    /// Of those that it reads.
    pub columns: String,
    pub is_ansi: bool,
    pub time_zone: String,
}

pub(crate) fn files_digest(files: &[AddFile]) -> String {
    let mut names: Vec<_> =
        files.iter().map(|file| format!("{} {}", file.path, file.vector_id().unwrap_or_default())).collect();
    names.sort();
    digest(&names.join("\n"))
}

/// For what a manifest must only tell apart.
pub(crate) fn digest(text: &str) -> String {
    format!("{:032x}", xxh3_128(text.as_bytes()))
}

/// The event log's figures, of one batch or of many.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Counts {
    /// Under the names that `flow_progress.metrics` gives them.
    pub metrics: BTreeMap<String, u64>,
    pub dropped_records: u64,
    pub expectations: Vec<ExpectationCounts>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ExpectationCounts {
    pub name: String,
    pub dataset: String,
    pub passed_records: u64,
    pub failed_records: u64,
}

pub(crate) mod metric {
    pub const INPUT_ROWS: &str = "num_input_rows";
    pub const OUTPUT_ROWS: &str = "num_output_rows";
    pub const OUTPUT_BYTES: &str = "num_output_bytes";
    pub const UPSERTED_ROWS: &str = "num_upserted_rows";
    pub const DELETED_ROWS: &str = "num_deleted_rows";
    pub const LATE_ROWS: &str = "num_late_rows";
    pub const LATE_EVENTS: &str = "num_late_events";
    pub const SPARK_TASKS: &str = "num_spark_tasks";
    pub const TIED_EVENTS: &str = "num_tied_events";
}

impl Counts {
    pub fn metric(&self, name: &str) -> u64 {
        self.metrics.get(name).copied().unwrap_or(0)
    }

    pub fn is_zero(&self) -> bool {
        // Only rows that were read are judged or dropped.
        self.metrics.values().all(|&value| value == 0)
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, u64::saturating_add);
    }

    /// What has been counted since the totals were `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let mut rest = self.clone();
        rest.combine(earlier, u64::saturating_sub);
        rest
    }

    fn combine(&mut self, other: &Self, operation: fn(u64, u64) -> u64) {
        for (name, &value) in &other.metrics {
            let own = self.metrics.entry(name.clone()).or_default();
            *own = operation(*own, value);
        }
        self.dropped_records = operation(self.dropped_records, other.dropped_records);
        for rule in &other.expectations {
            let known =
                self.expectations.iter().position(|own| (&own.name, &own.dataset) == (&rule.name, &rule.dataset));
            let own = match known {
                Some(at) => &mut self.expectations[at],
                None => self.expectations.push_mut(ExpectationCounts {
                    passed_records: 0,
                    failed_records: 0,
                    ..rule.clone()
                }),
            };
            own.passed_records = operation(own.passed_records, rule.passed_records);
            own.failed_records = operation(own.failed_records, rule.failed_records);
        }
    }
}
