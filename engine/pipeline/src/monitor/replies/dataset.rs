//! One dataset: what it is, how it is stored, and how it has been refreshed.

use std::sync::Arc;

use deltaic_storage::delta::{HistoryEntry, Version};
use deltaic_storage::state::Keyspace;
use serde_json::{Value, json};

use super::columns::columns;
use super::figures::Figures;
use super::graph::standing;
use super::{history_of, node, unreadable};
use crate::monitor::followed::Followed;
use crate::monitor::history::Effort;
use crate::monitor::outline::Node;
use crate::monitor::{Monitor, excerpt};
use crate::tables::StoredTable;
use crate::{Error, Problem};

const MOST_VERSIONS: u64 = 50;
const MOST_FILES: usize = 100;
const MOST_REFRESHES: usize = 30;

pub(super) fn dataset(monitor: &mut Monitor, id: &str, effort: &mut Effort) -> Result<Value, Error> {
    let Monitor { project, outline, tables, histories, .. } = monitor;
    let node = node(outline, id)?;
    let table = node.root.as_deref().map_or(Ok(None), |root| tables.get(root));
    let history = history_of(histories, node);
    let update = history.latest();
    let latest = update.as_ref().map(|update| (history.activity(update, effort), update));
    let rows = table.clone().map(|table| table?.snapshot.live_rows());
    let mut reply = standing(outline, node, rows, latest, project.environment.clock.now());

    let table = table.unwrap_or_default();
    let progress = table.as_ref().and_then(|table| noted(node, table.progress(), effort)).unwrap_or_default();
    let flows = node.flows.iter().map(|flow| {
        let activity = latest.and_then(|(activity, _)| activity.datasets.get(&node.name)?.get(&flow.name));
        let stored = progress.flows.get(&flow.name);
        json!({
            "name": flow.name,
            "kind": flow.kind,
            "takes_snapshots": flow.takes_snapshots,
            "manner": node.shape.manners.get(&flow.name),
            "batches": stored.map(|stored| stored.batches),
            "watermark": stored.and_then(|stored| stored.stream.as_ref()?.position.watermark),
            "backlog": activity.and_then(|activity| activity.backlog.get()),
            "refresh": activity.and_then(|activity| activity.refresh.get()),
        })
    });
    let readers = outline.nodes.iter().filter(|reader| outline.inputs(reader).any(|input| input.id == node.id));
    reply["comment"] = json!(node.comment.as_deref().map(excerpt::message));
    reply["definition"] = node.statements.iter().map(|place| excerpt::statement(place)).collect();
    reply["readers"] = readers.map(|reader| &*reader.id).collect();
    reply["flows"] = flows.collect();
    reply["expectations"] = json!(node.rules.len());
    (reply["column_count"], reply["columns"]) = columns(outline, node, table.as_deref());
    reply["table"] = json!(table.filter(|_| node.keeps_rows()).map(|table| storage(&table)));
    Ok(reply)
}

pub(super) fn versions(monitor: &Monitor, id: &str, effort: &mut Effort) -> Result<Value, Error> {
    let node = node(&monitor.outline, id)?;
    let Some(table) = stored(&monitor.tables, node, effort) else { return Ok(json!({"versions": [], "files": []})) };
    let first = Version(table.snapshot.version().0.saturating_sub(MOST_VERSIONS - 1));
    let commits = noted(node, table.snapshot.table().history_from(first).map_err(Problem::from), effort);
    let version = |HistoryEntry { version, millis, info }: &HistoryEntry| {
        let [operation, engine] = ["operation", "engineInfo"].map(|key| info.get(key)?.as_str().map(excerpt::message));
        let time = millis.saturating_mul(1000);
        json!({"version": version, "time": time, "operation": operation, "engine": engine})
    };
    let files = table.snapshot.files().iter().rev().take(MOST_FILES).map(|file| {
        let hidden = file.rows().zip(file.live_rows()).map(|(all, live)| all.saturating_sub(live));
        let is_clustered = file.cube().is_some();
        json!({"path": file.path, "bytes": file.size, "rows": file.live_rows(), "hidden": hidden, "is_clustered": is_clustered})
    });
    let versions: Value = commits.iter().flatten().rev().map(version).collect();
    Ok(json!({"versions": versions, "files": files.collect::<Value>()}))
}

/// What each of the latest updates did to it.
pub(super) fn refreshes(monitor: &mut Monitor, id: &str, effort: &mut Effort) -> Result<Value, Error> {
    let (node, now) = (node(&monitor.outline, id)?, monitor.project.environment.clock.now());
    let (history, mut refreshes) = (history_of(&mut monitor.histories, node), Vec::new());
    for update in history.updates(i64::MAX, MOST_REFRESHES, effort) {
        for (name, flow) in history.activity(&update, effort).datasets.get(&node.name).into_iter().flatten() {
            let figures = Figures::of([flow], &update, now);
            let error = figures.failure.map(|failure| excerpt::message(&failure.message));
            refreshes.push(
                json!({"update": update, "flow": name, "figures": figures, "refresh": flow.refresh.get(), "error": error}),
            );
        }
    }
    Ok(json!({"refreshes": refreshes}))
}

pub(super) fn stored(tables: &Followed, node: &Node, effort: &mut Effort) -> Option<Arc<StoredTable>> {
    noted(node, tables.get(node.root.as_deref()?), effort)?
}

pub(super) fn noted<T>(node: &Node, outcome: Result<T, Problem>, effort: &mut Effort) -> Option<T> {
    outcome.map_err(|problem| effort.note(Err(unreadable(node, problem)))).ok()
}

fn storage(table: &StoredTable) -> Value {
    let snapshot = &table.snapshot;
    let keyspaces = table.manifest().ok().flatten().into_iter().flat_map(|manifest| manifest.state.values());
    let partitions = snapshot.partition_columns().iter().map(|&at| &**snapshot.schema().field(at).name());
    let properties = snapshot.properties().iter().map(|(key, value)| (key, excerpt::message(value)));
    json!({
        "path": snapshot.table().root(),
        "version": snapshot.version(),
        "updated": snapshot.time().ok().map(|millis| millis.saturating_mul(1000)),
        "files": snapshot.files().len(),
        "clustered_files": snapshot.files().iter().filter(|file| file.cube().is_some()).count(),
        "bytes": snapshot.size(),
        "state_bytes": keyspaces.map(Keyspace::bytes).fold(0, u64::saturating_add),
        "clustering": snapshot.layout_keys().iter().map(|path| path.join(".")).collect::<Value>(),
        "partitions": partitions.collect::<Value>(),
        "features": snapshot.protocol().features().into_iter().collect::<Value>(),
        "properties": properties.collect::<Value>(),
    })
}
