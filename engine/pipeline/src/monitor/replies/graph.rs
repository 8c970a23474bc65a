//! The project as a whole.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use rayon::prelude::*;
use serde_json::{Value, json};

use super::figures::Figures;
use super::{logged_problem, unreadable};
use crate::Problem;
use crate::monitor::history::{Activity, Effort, Update};
use crate::monitor::outline::{Node, Outline};
use crate::monitor::{Monitor, excerpt};

const MOST_PROBLEMS: usize = 50;

/// It is asked every second, so it reads nothing that has not moved.
pub(super) fn pulse(monitor: &Monitor) -> Value {
    let Monitor { project, outline, tables, histories, .. } = monitor;
    let version = |root: &str| {
        let table = tables.get(root).map_err(|problem| problem.message)?;
        Ok(table.map(|table| (table.snapshot.id().to_owned(), table.snapshot.version())))
    };
    let versions: Vec<Result<_, String>> =
        outline.nodes.par_iter().filter_map(|it| it.root.as_deref()).map(version).collect();
    let marks = histories.iter().map(|it| (it.mark(), it.latest().map(|update| (update.id, update.state))));
    let mut revision = DefaultHasher::new();
    (monitor.outline_expiry, versions, Vec::from_iter(marks)).hash(&mut revision);
    let pipelines = histories.iter().map(|history| {
        json!({"name": history.project.name, "title": history.project.spec.display_name, "update": history.latest()})
    });
    json!({
        "revision": format!("{:016x}", revision.finish()),
        "project": project.folder().file_name().map(|name| name.to_string_lossy()),
        "target": project.target(),
        "now": project.environment.clock.now(),
        "pipelines": pipelines.collect::<Value>(),
        "problem_count": monitor.known_problems().count(),
        "problems": monitor.known_problems().take(MOST_PROBLEMS).map(excerpt::problem).collect::<Value>(),
    })
}

pub(super) fn graph(monitor: &mut Monitor, effort: &mut Effort) -> Value {
    let Monitor { project, outline, tables, histories, .. } = monitor;
    let now = project.environment.clock.now();
    let latest = histories.iter_mut().filter_map(|history| {
        let update = history.latest()?;
        Some((update.pipeline.clone(), (history.activity(&update, effort), update)))
    });
    let latest: HashMap<_, _> = latest.collect();
    let datasets = outline.nodes.par_iter().map(|node| {
        let table = node.root.as_deref().map_or(Ok(None), |root| tables.get(root));
        let rows = table.map(|table| table?.snapshot.live_rows());
        standing(outline, node, rows, latest.get(&node.pipeline).map(|(activity, update)| (*activity, update)), now)
    });
    let sources: BTreeMap<_, _> = outline.nodes.iter().flat_map(|node| outside_inputs(outline, node)).collect();
    let sources = sources.into_iter().map(|(name, kind)| json!({"id": outside_id(name), "name": name, "kind": kind}));
    json!({"datasets": datasets.collect::<Vec<_>>(), "sources": sources.collect::<Value>()})
}

/// What the graph shows of a dataset.
pub(super) fn standing(
    outline: &Outline,
    node: &Node,
    rows: Result<Option<u64>, Problem>,
    latest: Option<(&Activity, &Update)>,
    now: i64,
) -> Value {
    let figures = latest.filter(|_| node.root.is_some());
    let figures = figures.map(|(activity, update)| Figures::of_table(&node.name, activity, update, now));
    let mistake = outline.problems.iter().find(|problem| node.is_at_fault(problem));
    let (state, problem) = match (&rows, mistake, figures.as_ref()) {
        (Err(problem), ..) => (Some("UNREADABLE"), Some(excerpt::problem(&unreadable(node, problem.clone())))),
        (_, Some(mistake), _) => (Some("INVALID"), Some(excerpt::problem(mistake))),
        (.., Some(figures)) => {
            (figures.state, figures.failure.map(|it| logged_problem(outline, &it.message, &it.exception)))
        }
        _ => (None, None),
    };
    let outside = outside_inputs(outline, node).map(|(name, _)| outside_id(name));
    json!({
        "id": node.id,
        "name": node.name,
        "kind": node.kind,
        "pipeline": node.pipeline,
        "inputs": outline.inputs(node).map(|input| input.id.clone()).chain(outside).collect::<Value>(),
        "state": state,
        "rows": rows.unwrap_or_default().filter(|_| node.keeps_rows()),
        "takes_snapshots": node.flows.iter().any(|flow| flow.takes_snapshots),
        "figures": figures,
        "problem": problem,
    })
}

/// The name and the kind of each input that the project does not define.
fn outside_inputs<'a>(outline: &'a Outline, node: &'a Node) -> impl Iterator<Item = (&'a str, &'static str)> {
    let tables = node.shape.datasets.iter().filter(|name| outline.named(&node.pipeline, name).is_none());
    let kind = |path: &str| if path.starts_with(deltaic_ingest::KafkaSource::SCHEME) { "KAFKA" } else { "FILES" };
    tables.map(|name| (&**name, "TABLE")).chain(node.shape.paths.iter().map(move |path| (&**path, kind(path))))
}

/// No dataset's id starts with a slash.
fn outside_id(name: &str) -> String {
    format!("/{name}")
}
