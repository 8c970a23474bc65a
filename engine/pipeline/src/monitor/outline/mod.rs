//! What the sources define: the datasets, what each reads, and where each column comes from.
//!
//! That takes planning. Where a pipeline does not validate, its datasets are as they are declared, and what they read
//! is as its latest update `logged` it.

mod logged;
mod planned;
mod python;

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use deltaic_sql::Span;
use deltaic_sql::plan::Origin;
use deltaic_sql::syntax::{Expectation, OnViolation};
use deltaic_vector::{Field, TimeZone};
use parking_lot::Mutex;
use serde::Serialize;

use super::excerpt;
use super::followed::Followed;
use super::history::History;
use crate::definition::{Dataset, Kind, Sink};
use crate::pipelines::{self, Member};
use crate::python::Purpose;
use crate::sources::Sources;
use crate::{Place, Problem, Project, Refresh, secrets};

#[derive(Default)]
pub(super) struct Outline {
    pub nodes: Vec<Node>,
    pub problems: Vec<Problem>,
    /// The sources, by the names that messages give them.
    pub texts: HashMap<Arc<str>, Arc<str>>,
    by_id: HashMap<String, usize>,
}

/// A dataset.
#[derive(Default)]
pub(super) struct Node {
    /// Its name, or `pipeline/name` if only its own pipeline can read it.
    pub id: String,
    pub name: String,
    pub kind: &'static str,
    pub pipeline: String,
    /// Of a table.
    pub root: Option<String>,
    pub comment: Option<String>,
    pub time_zone: Option<TimeZone>,
    /// Its own, and those of its flows.
    pub statements: Vec<Arc<Place>>,
    pub flows: Vec<FlowOutline>,
    pub rules: Vec<Rule>,
    pub shape: Shape,
}

/// What binding tells of a dataset.
#[derive(Default)]
pub(super) struct Shape {
    /// The names of the datasets that it reads.
    pub datasets: BTreeSet<String>,
    pub paths: BTreeSet<String>,
    pub columns: Vec<ColumnOutline>,
    /// How its streams run, by flow.
    pub manners: HashMap<String, String>,
    /// If not, its columns' origins are not known.
    pub is_traced: bool,
    /// Of its table, as planning found it.
    stored_columns: Option<Vec<Field>>,
}

pub(super) struct ColumnOutline {
    pub name: String,
    pub data_type: String,
    pub origins: BTreeSet<Origin>,
}

pub(super) struct FlowOutline {
    pub name: String,
    pub kind: &'static str,
    pub takes_snapshots: bool,
}

#[derive(Serialize)]
pub(super) struct Rule {
    pub name: String,
    condition: String,
    action: &'static str,
}

impl Outline {
    pub fn of(project: &Project, tables: &Followed, histories: &[History]) -> Self {
        let mut outline = Self::default();
        let members = pipelines::declare(project, &Refresh::default(), Purpose::Planning, &());
        let members = members.map_err(|error| outline.problems = error.into_problems()).unwrap_or_default();
        let mut shapes = outline.plan(&members, tables);
        for history in histories {
            let member = members.iter().find(|member| member.project.name == history.project.name);
            let mut nodes = member.map(|member| outline.declared(member)).unwrap_or_default();
            match shapes.remove(&history.project.name) {
                Some(shapes) => shapes.into_iter().for_each(|(at, shape)| nodes[at].shape = shape),
                None => logged::complete(&mut nodes, member, history, tables),
            }
            for node in nodes {
                // Of two pipelines that define one table, a problem tells.
                if *outline.by_id.entry(node.id.clone()).or_insert(outline.nodes.len()) == outline.nodes.len() {
                    outline.nodes.push(node);
                }
            }
        }
        outline
    }

    pub fn get(&self, id: &str) -> Option<&Node> {
        self.by_id.get(id).map(|&at| &self.nodes[at])
    }

    /// The dataset that `name` stands for in a pipeline.
    pub fn named(&self, pipeline: &str, name: &str) -> Option<&Node> {
        self.get(&own_id(pipeline, name)).or_else(|| self.get(name).filter(|node| node.name == name))
    }

    pub fn inputs<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = &'a Node> {
        node.shape.datasets.iter().filter_map(|name| self.named(&node.pipeline, name))
    }

    /// Whether a table has been made since, or has other columns.
    pub fn is_behind(&self, tables: &Followed) -> bool {
        self.nodes.iter().any(|node| {
            let table = node.root.as_ref().and_then(|root| tables.get(root).ok()?);
            table.is_some_and(|table| node.shape.stored_columns.as_ref() != Some(&table.columns))
        })
    }

    /// The shapes of each pipeline that validates, by the places of their datasets.
    fn plan(&mut self, members: &[Member], tables: &Followed) -> HashMap<String, Vec<(usize, Shape)>> {
        let shapes = Mutex::new(HashMap::new());
        let outcome = pipelines::plan_in_order(members, &|world, graph| {
            tables.adopt(world.tables);
            let own = planned::shapes(world, graph);
            shapes.lock().insert(world.project.name.clone(), own);
            Ok(())
        });
        match outcome {
            Ok(planned) => self.problems.extend(planned.into_iter().filter_map(|planned| planned.outcome?.err())),
            Err(error) => self.problems.extend(error.into_problems()),
        }
        shapes.into_inner()
    }

    fn declared(&mut self, member: &Member) -> Vec<Node> {
        let nodes: Vec<_> = member.definitions.datasets.iter().map(|it| Node::declared(member, it)).collect();
        let places = nodes.iter().flat_map(|node| &node.statements);
        self.texts.extend(places.map(|place| (place.file.clone(), place.text.clone())));
        nodes
    }
}

impl Node {
    fn declared(Member { project, sources, definitions, .. }: &Member, dataset: &Dataset) -> Self {
        let whole = |at: Span| {
            let before = definitions.statements.partition_point(|it| (it.file, it.start) <= (at.file, at.start));
            let last = definitions.statements[..before].last().copied();
            match last.filter(|statement| statement.file == at.file && at.end <= statement.end) {
                Some(statement) => sources.place(statement),
                None => sources.place(at).map(|call| {
                    Arc::new(Place { bytes: python::statement(&call.text, call.bytes.start), ..Place::clone(&call) })
                }),
            }
        };
        let names = [dataset.at].into_iter().chain(dataset.flows.iter().map(|flow| flow.at));
        let mut statements: Vec<_> = names.filter_map(whole).collect();
        statements.dedup_by(|a, b| (&a.file, &a.bytes) == (&b.file, &b.bytes));
        let flows = dataset.flows.iter().map(|flow| FlowOutline {
            name: flow.name.clone(),
            kind: dataset.flow_type(flow),
            takes_snapshots: flow.snapshots.is_some(),
        });
        let (name, is_temporary) = (dataset.label(), dataset.kind == Kind::TemporaryView);
        Self {
            id: if dataset.private || is_temporary { own_id(&project.name, &name) } else { name.clone() },
            name,
            kind: match dataset.sink {
                Some(Sink::Delta(_)) => "SINK",
                Some(Sink::Handler(_)) => HANDLER_SINK,
                Some(Sink::Kafka(_)) => KAFKA_SINK,
                None if is_temporary => TEMPORARY_VIEW,
                None => dataset.kind.name(),
            },
            pipeline: project.name.clone(),
            root: dataset.kind.is_table().then(|| project.root(dataset)),
            comment: dataset.clauses.comment.clone().map(secrets::redact),
            time_zone: Some(dataset.scope.settings.time_zone.clone()),
            statements,
            flows: flows.collect(),
            rules: dataset.expectations.iter().map(|rule| Rule::of(rule, sources)).collect(),
            shape: Shape::default(),
        }
    }

    /// The table of a sink with a handler or a topic keeps only its flows' positions.
    pub fn keeps_rows(&self) -> bool {
        self.root.is_some() && ![HANDLER_SINK, KAFKA_SINK].contains(&self.kind)
    }

    /// Whether `problem` points into its definition.
    pub fn is_at_fault(&self, problem: &Problem) -> bool {
        let holds = |own: &Place, fault: &Place| own.file == fault.file && own.bytes.contains(&fault.bytes.start);
        problem.place.as_ref().is_some_and(|fault| self.statements.iter().any(|own| holds(own, fault)))
    }
}

impl Rule {
    fn of(rule: &Expectation, sources: &Sources) -> Self {
        // As it is written, it has no secret in place of a parameter. In Python, though, that is the decorator's call.
        let condition = sources.place(rule.condition.span).and_then(|place| {
            if sources.is_sql(rule.condition.span) || !secrets::none_is_read() {
                place.text.get(place.bytes.clone()).map(str::to_owned)
            } else {
                Some(rule.condition.to_string())
            }
        });
        let action = match rule.on_violation {
            OnViolation::Keep => "WARN",
            OnViolation::DropRow => "DROP",
            OnViolation::FailUpdate => "FAIL",
        };
        Self { name: rule.name.text.clone(), condition: excerpt::message(&condition.unwrap_or_default()), action }
    }
}

const TEMPORARY_VIEW: &str = "TEMPORARY_VIEW";
const HANDLER_SINK: &str = "FOREACH_BATCH_SINK";
const KAFKA_SINK: &str = "KAFKA_SINK";

/// Neither name can hold a slash.
fn own_id(pipeline: &str, name: &str) -> String {
    format!("{pipeline}/{name}")
}

/// It changes when a setting or a source does.
pub(super) fn mark_of_edits(project: &Project) -> u64 {
    let mut mark = DefaultHasher::new();
    (&project.layout.storage, &project.layout.attachments, &project.setup.mounts, project.target()).hash(&mut mark);
    for spec in project.setup.spec.chosen() {
        (&spec.name, &spec.display_name, &spec.namespace, &spec.conf, &spec.parameters).hash(&mut mark);
        let found = spec.libraries.find(project.folder(), &project.setup.mounts);
        found.problems.len().hash(&mut mark);
        for path in found.paths {
            (path.metadata().ok().map(|file| (file.len(), file.modified().ok())), path).hash(&mut mark);
        }
    }
    mark.finish()
}
