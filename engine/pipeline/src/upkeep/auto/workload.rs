//! How a table has lately been read: the names of columns and the kinds of their predicates, and never a value.
//!
//! It is a hint beside the table, outside any commit. Of two notes made at once one may be lost, and so may all of
//! them, which only puts off a better choice.

use std::collections::BTreeMap;

use deltaic_exec::layout::Spread;
use deltaic_sql::plan::{Lookup, Query};
use deltaic_storage::envelope;
use deltaic_storage::store::Store;
use serde::{Deserialize, Serialize};

use super::choice::Demand;
use super::is_automatic;
use crate::definition::Dataset;
use crate::plan::{Input, Inputs, TablePlan, World};
use crate::tables::StoredTable;

const RECENT_QUERIES: usize = 100;
const RECENT_DAYS: i64 = 30;
const DAY_MICROS: i64 = 86_400_000_000;
/// In queries. A flow runs again and again, but a stream meets clustered files only when it starts over.
const FLOW_WEIGHT: f64 = 5.0;
const STREAM_WEIGHT: f64 = 2.0;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Workload {
    /// Oldest first.
    queries: Vec<Reading>,
    flows: BTreeMap<String, Vec<Reading>>,
    /// By column, with the table's rows at the time.
    spreads: BTreeMap<String, (u64, Spread)>,
}

/// One scan.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Reading {
    day: i64,
    is_stream: bool,
    columns: Vec<(String, Use)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Use {
    Equality,
    Range,
    Join,
}

pub(crate) fn note_query(world: World, query: &Query, inputs: &Inputs) {
    note(world, query, inputs, |workload, readings| {
        workload.queries.extend(readings);
        workload.queries.drain(..workload.queries.len().saturating_sub(RECENT_QUERIES));
    });
}

pub(in crate::upkeep) fn note_flows(world: World, dataset: &Dataset, plan: &TablePlan) {
    for (flow, plan) in dataset.flows.iter().zip(&plan.flows).filter(|(flow, _)| !flow.once) {
        note(world, &plan.query, &plan.inputs, |workload, readings| {
            workload.flows.insert(flow.name.clone(), readings);
            workload.flows.retain(|_, readings| !readings.is_empty());
        });
    }
}

/// Has `add` note the query's scans of each table that chooses its own keys.
fn note(
    World { project, tables, .. }: World,
    query: &Query,
    inputs: &Inputs,
    add: impl Fn(&mut Workload, Vec<Reading>),
) {
    let mut by_table: BTreeMap<&str, (_, Vec<_>)> = BTreeMap::new();
    for (scan, lookups) in query.plan.lookups() {
        let Some(root) = inputs.get(&scan.source).and_then(Input::table_root) else { continue };
        let Some(table) = tables.get(root).ok().flatten().filter(|table| is_automatic(table)) else { continue };
        let is_in_storage = std::path::Path::new(root).starts_with(&project.layout.storage);
        if !is_in_storage || project.layout.is_read_only(root) || !project.may_write(&table) {
            continue;
        }
        let named = |(place, lookup): (usize, Lookup)| Some((table.columns.get(place)?.name.clone(), lookup.into()));
        let columns = lookups.into_iter().filter_map(named).collect();
        let reading = Reading { day: today(&table), is_stream: scan.streaming, columns };
        by_table.entry(root).or_insert((table, Vec::new())).1.extend(Some(reading).filter(|it| !it.columns.is_empty()));
    }
    for (table, readings) in by_table.into_values() {
        let known = Workload::read(&table);
        let mut workload = known.clone();
        add(&mut workload, readings);
        if workload != known {
            workload.write(&table);
        }
    }
}

impl Workload {
    pub fn read(table: &StoredTable) -> Self {
        let (store, path) = place(table);
        let mut workload: Self = envelope::read(store, &path).unwrap_or_default();
        let is_recent = |reading: &Reading| reading.day >= today(table) - RECENT_DAYS;
        workload.queries.retain(is_recent);
        workload.flows.retain(|_, readings| readings.iter().all(is_recent));
        workload
    }

    pub fn write(&self, table: &StoredTable) {
        let (store, path) = place(table);
        // Whoever queries a table need not be allowed to write it.
        _ = envelope::replace(store, &path, self);
    }

    pub fn demands(&self) -> Vec<Demand> {
        let queries = self.queries.iter().map(|reading| Demand::new("queries", 1.0, reading.columns.clone()));
        let flows = self.flows.iter().flat_map(|(flow, readings)| {
            readings.iter().map(|Reading { is_stream, columns, .. }| {
                Demand::new(flow, if *is_stream { STREAM_WEIGHT } else { FLOW_WEIGHT }, columns.clone())
            })
        });
        queries.chain(flows).collect()
    }

    /// Measured again only when the table has doubled or halved, so that it costs in proportion to what was written.
    pub fn spread<E>(&mut self, column: &str, rows: u64, measure: impl Fn() -> Result<Spread, E>) -> Result<Spread, E> {
        match self.spreads.get(column) {
            Some(&(then, spread)) if rows / 2 < then && then / 2 < rows => Ok(spread),
            _ => measure().inspect(|spread| _ = self.spreads.insert(column.to_owned(), (rows, *spread))),
        }
    }
}

impl From<Lookup> for Use {
    fn from(lookup: Lookup) -> Self {
        match lookup {
            Lookup::Equality => Self::Equality,
            Lookup::Range => Self::Range,
            Lookup::Join => Self::Join,
        }
    }
}

/// No commit names the file, so it may be stale or gone.
fn place(table: &StoredTable) -> (&dyn Store, String) {
    let table = table.snapshot.table();
    (&*table.environment().store, format!("{}/_deltaic/workload.json", table.root()))
}

fn today(table: &StoredTable) -> i64 {
    table.snapshot.table().environment().clock.now().div_euclid(DAY_MICROS)
}
