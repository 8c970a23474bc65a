//! The shapes of the datasets of a pipeline that validates.

use std::collections::{BTreeSet, HashMap};

use deltaic_exec::keyed::{END_AT, START_AT};
use deltaic_sql::plan::{Origin, Query};
use deltaic_vector::Field;

use super::{ColumnOutline, Shape};
use crate::definition::Kind;
use crate::lineage::DirectReads;
use crate::plan::{Graph, TablePlan, World};
use crate::views;

/// The sequence and two flags follow the columns of a CDC flow's events.
const CDC_COLUMNS: usize = 3;

type Origins = Vec<(String, BTreeSet<Origin>)>;

/// Each with the place of its dataset among the definitions.
pub(super) fn shapes(world: World, graph: &Graph) -> Vec<(usize, Shape)> {
    let views = graph
        .views
        .iter()
        .map(|(id, view)| (id.0, shape(&view.query.fields(), [(&view.reads, origins(&view.query))].into_iter())));
    graph.tables.iter().map(|table| (table.dataset.0, of_table(world, table))).chain(views).collect()
}

fn of_table(world: World, table: &TablePlan) -> Shape {
    let flows = table.flows.iter().map(|flow| {
        let mut origins = origins(&flow.query);
        if let Some(cdc) = &table.cdc {
            let sequence = origins.drain(origins.len().saturating_sub(CDC_COLUMNS)..).next().unwrap_or_default().1;
            let bounds = [START_AT, END_AT].into_iter().filter(|_| cdc.rules.tracked.is_some());
            origins.extend(bounds.map(|bound| (bound.to_owned(), sequence.clone())));
        }
        // A snapshot is compared with the flow's own table, which is no source of its values.
        let own = flow.inputs.values().filter(|it| it.table_root() == Some(&table.root));
        for own in own.filter(|_| flow.snapshot.is_some()) {
            origins.iter_mut().for_each(|(_, origins)| origins.retain(|origin| origin.source != own.name));
        }
        (&flow.reads, origins)
    });
    let is_stream = world.definitions[table.dataset].kind == Kind::StreamingTable;
    let explained = is_stream.then(|| views::explain(world, table).ok()).flatten().unwrap_or_default();
    Shape {
        manners: explained.into_iter().map(|it| (it.flow, it.next)).collect(),
        // A function that has no further snapshot gives no query to follow.
        is_traced: table.flows.iter().filter_map(|flow| flow.snapshot.as_ref()).all(|it| it.version.is_some()),
        stored_columns: world.tables.get(&table.root).ok().flatten().map(|stored| stored.columns.clone()),
        ..shape(&table.columns, flows)
    }
}

fn origins(query: &Query) -> Origins {
    query.columns.iter().map(|column| column.name.clone()).zip(query.origins()).collect()
}

fn shape<'a>(columns: &[Field], flows: impl Iterator<Item = (&'a DirectReads, Origins)>) -> Shape {
    let (mut shape, mut by_name) = (Shape { is_traced: true, ..Shape::default() }, HashMap::<_, BTreeSet<_>>::new());
    for (reads, origins) in flows {
        shape.datasets.extend(reads.datasets.iter().cloned());
        shape.paths.extend(reads.paths.iter().cloned());
        origins.into_iter().for_each(|(name, own)| by_name.entry(name.to_lowercase()).or_default().extend(own));
    }
    shape.columns.extend(columns.iter().map(|column| ColumnOutline {
        name: column.name.clone(),
        data_type: column.data_type.to_string(),
        origins: by_name.remove(&column.name.to_lowercase()).unwrap_or_default(),
    }));
    shape
}
