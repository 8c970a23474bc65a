//! A full refresh reads what the sources still hold. Rows that came from anything else would go with the old table.
//!
//! Files that are gone, records that have expired and a stream that starts at its source's end are refused. What an
//! edit or a statement has plainly asked for is only warned of.

mod topics;

use std::collections::BTreeSet;

use deltaic_storage::delta::Version;
use deltaic_storage::state::StateFolder;

use crate::definition::{Flow, Kind, Snapshots};
use crate::ledger::{Ledger, keyspace_name};
use crate::plan::{Graph, Input, InputKind, Mode, OnChange, TablePlan, World};
use crate::progress::TableProgress;
use crate::tables::StoredTable;
use crate::{Error, Problem};

/// Gives the warnings.
pub(super) fn check(world: World, graph: &Graph) -> Result<Vec<Problem>, Error> {
    let (mut refusals, mut warnings) = (Vec::new(), Vec::new());
    for plan in graph.tables.iter().filter(|plan| world.selection.mode(plan.dataset) == Mode::Full) {
        let Some(table) = world.tables.get(&plan.root).map_err(Error::failed)? else { continue };
        let progress = &table.progress().map_err(Error::failed)?;
        if progress.kind != Some(Kind::StreamingTable) {
            continue;
        }
        let (old, dataset) = (OldTable { world, plan, table: &table, progress }, &world.definitions[plan.dataset]);
        let (name, version) = (dataset.label(), table.snapshot.version());
        let refusal = |fault: String, remedy: &str| {
            let problem = Problem::new(format!("a full refresh of `{name}` would lose rows: {fault}"))
                .with_help(format!("{remedy}, or go ahead with --allow-data-loss"));
            Problem { place: world.sources.place(dataset.at), ..problem }
        };
        let (gone, overwritten) = old.files_lost().map_err(Error::failed)?;
        if gone > 0 {
            refusals.push(refusal(format!("{gone} of the files that it has read are gone"), "put the files back"));
        }
        let (losses, dropped) = topics::check(&dataset.flows, plan, progress).map_err(Error::failed)?;
        refusals.extend(losses.into_iter().map(|(fault, remedy)| refusal(fault, remedy)));
        let starts_late =
            |input: &&Input| input.to_source(world.project).starts_late && !matches!(input.kind, InputKind::Kafka(_));
        for input in old.streams().filter(starts_late).filter(|_| !table.snapshot.files().is_empty()) {
            let fault = format!("a new stream passes over all that is in {} already", input.name);
            refusals.push(refusal(fault, "take out `includeExistingFiles` or `startingVersion`"));
        }
        let replaced = overwritten.into_iter().chain(old.history_lost());
        warnings.extend(old.rows_left_behind().into_iter().chain(replaced).chain(dropped).map(|rows| {
            Problem::new(format!("a full refresh of `{name}` does not bring back {rows}"))
                .with_help(format!("its version {version} has them until it is vacuumed"))
        }));
    }
    if refusals.is_empty() { Ok(warnings) } else { Err(Error::Refused(refusals)) }
}

struct OldTable<'a> {
    world: World<'a>,
    plan: &'a TablePlan,
    table: &'a StoredTable,
    progress: &'a TableProgress,
}

impl OldTable<'_> {
    /// How many are gone, and what those held that were overwritten. They are of all flows that ever wrote its rows,
    /// though those have since been renamed, reset or pointed elsewhere.
    fn files_lost(&self) -> Result<(usize, BTreeSet<String>), Problem> {
        let World { project, listings, .. } = self.world;
        let Some(manifest) = self.table.manifest()? else { return Ok(Default::default()) };
        let own = self.progress.flows.iter().flat_map(|(flow, progress)| {
            progress.sources.iter().map(move |(key, source)| (keyspace_name(flow, key), Some(key), &source.root))
        });
        let former = self.progress.former_ledgers.iter().map(|(keyspace, root)| (keyspace.clone(), None, root));
        let folder = &StateFolder::new(project.environment.clone(), &self.plan.root);
        let (mut gone, mut overwritten) = (BTreeSet::new(), BTreeSet::new());
        for (keyspace, key, root) in own.chain(former) {
            let Some(keyspace) = manifest.state.get(&keyspace) else { continue };
            if let Some(Input { name, kind: InputKind::Files { read, .. }, .. }) = key.and_then(|key| self.input(key)) {
                let ledger = Ledger { folder, root: read.source.root() };
                let (unlisted, has_changed) = ledger.compare(keyspace, &listings.files(read)?)?;
                gone.extend(unlisted);
                if has_changed || read.source.allows_overwrites() {
                    overwritten.insert(format!("what any file in {name} held before it was overwritten"));
                }
            } else {
                let ledger = Ledger { folder, root: &self.progress.locate(root, &manifest.owner, project) };
                gone.extend(project.environment.store.missing(&ledger.compare(keyspace, &[])?.0)?);
            }
        }
        Ok((gone.len(), overwritten))
    }

    fn rows_left_behind(&self) -> Vec<String> {
        let declared = &self.world.definitions[self.plan.dataset].flows;
        let departed = self.progress.flows.iter().filter(|(flow, progress)| {
            declared.iter().all(|own| own.name != **flow)
                && progress.positions.keys().any(|key| self.input(key).is_none())
        });
        let departed = departed.map(|(flow, _)| format!("the rows of the flow `{flow}`, which has left the pipeline"));
        let changed = self.streams().filter(|input| self.has_lost_rows(input));
        departed
            .chain(changed.map(|input| format!("rows that `{}` has since changed or removed", input.name)))
            .collect()
    }

    /// The table of a snapshot holds only the last.
    fn history_lost(&self) -> Option<String> {
        let keeps_history = self.plan.cdc.as_ref().is_some_and(|cdc| cdc.rules.tracked.is_some());
        let has_taken_several = |flow: &Flow| {
            flow.snapshots == Some(Snapshots::Table)
                && self.progress.flows.get(&flow.name).is_some_and(|progress| progress.batches > 1)
        };
        (keeps_history && self.world.definitions[self.plan.dataset].flows.iter().any(has_taken_several))
            .then(|| "the history of earlier snapshots".to_owned())
    }

    /// A new stream starts with the rows that its table has now. Only one that goes on past changes can have had more.
    fn has_lost_rows(&self, input: &Input) -> bool {
        let InputKind::Table { root, reading, .. } = &input.kind else { return false };
        let Ok(Some(source)) = self.world.tables.get(root) else { return false };
        let only_grew =
            || source.snapshot.commits_from(Version(0)).is_ok_and(|all| all.iter().all(|it| it.removed.is_empty()));
        reading.start.is_none() && (reading.feed || reading.on_change != OnChange::Fail) && !only_grew()
    }

    /// Those of the new definition that the table has read before.
    fn streams(&self) -> impl Iterator<Item = &Input> {
        let was_read = |input: &Input| self.progress.flows.values().any(|flow| flow.positions.contains_key(&input.key));
        self.inputs().filter(move |input| input.streaming && was_read(input))
    }

    fn input(&self, key: &str) -> Option<&Input> {
        self.inputs().find(|input| input.key == key)
    }

    fn inputs(&self) -> impl Iterator<Item = &Input> {
        self.plan.flows.iter().flat_map(|flow| flow.inputs.values())
    }
}
