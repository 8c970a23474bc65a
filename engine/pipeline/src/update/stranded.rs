//! The streams that a full refresh leaves without their positions, in whichever pipeline of the storage.

use std::collections::HashSet;

use super::{Refresh, some_of};
use crate::Problem;
use crate::plan::{Graph, Mode, World};
use crate::upkeep::Readers;

/// One for each table that is refreshed fully while a stream that has read it is not.
pub(super) fn warnings(world: World, graph: &Graph, refresh: &Refresh) -> Vec<Problem> {
    let World { project, definitions, selection, tables, .. } = world;
    let refreshed = graph.tables.iter().filter(|plan| selection.mode(plan.dataset) == Mode::Full);
    let refreshed = Vec::from_iter(refreshed.filter_map(|plan| Some((plan.dataset, tables.get(&plan.root).ok()??))));
    if refreshed.is_empty() {
        return Vec::new();
    }
    let going_on =
        definitions.ids().filter(|&id| selection.mode(id) != Mode::Full).flat_map(|id| &definitions[id].flows);
    let going_on: HashSet<_> =
        going_on.filter(|flow| !flow.once && !selection.resets(&flow.name)).map(|flow| &*flow.name).collect();
    let spreads = refresh.full_all || refresh.full_tables.iter().any(|name| name.trim().ends_with('+'));
    let goes_on = |pipeline: &str, flow: &str| match pipeline == project.name {
        true => going_on.contains(flow),
        false => !(spreads && project.setup.spec.chosen().any(|spec| spec.name == pipeline)),
    };
    // Others' tables that cannot be read are no reason to hold this update up.
    let Ok(readers) = Readers::find(project, tables, Some(definitions), goes_on) else { return Vec::new() };
    let warnings = refreshed.into_iter().filter_map(|(id, table)| {
        let (name, stranded) = (definitions[id].label(), some_of(readers.streams_of(&table))?);
        let warning = format!(
            "these tables stream `{name}`, and fail after its full refresh until they have one too: {stranded}"
        );
        Some(Problem::new(warning).with_help(format!("`--full-refresh {name}+` takes all that is downstream")))
    });
    warnings.collect()
}
