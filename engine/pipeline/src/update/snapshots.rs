//! The batch of a flow that takes snapshots.

use super::batches::{FlowBatch, Pending};
use super::reads::Read;
use crate::Problem;
use crate::definition::{Flow, Snapshots};
use crate::plan::{FlowPlan, Input, InputKind, SnapshotPlan, World};
use crate::progress::{FlowProgress, SnapshotProgress, digest};
use crate::views::position;

/// `root` is that of the flow's table.
pub(super) fn pending(
    world: World,
    (flow, plan): (&Flow, &FlowPlan),
    snapshot: &SnapshotPlan,
    root: &str,
    progress: Option<&FlowProgress>,
) -> Result<Pending, Problem> {
    let nothing = Pending { batches: Vec::new(), warnings: snapshot.warning.iter().cloned().collect() };
    let Some(version) = snapshot.version.clone() else {
        if let (Some(Snapshots::Function(function)), Some(host)) = (flow.snapshots, &world.sources.python.host) {
            host.forget_snapshot(function);
        }
        return Ok(nothing);
    };
    let sources = plan.inputs.values().filter(|input| input.table_root() != Some(root));
    let positions = sources.map(|input| position(world, input)).collect::<Result<Vec<_>, _>>()?;
    let seen = snapshot.query.as_ref().map(|query| digest(&format!("{query}{positions:?}")));
    let last = progress.and_then(|progress| progress.snapshot.as_ref());
    let is_done = flow.once && flow.snapshots == Some(Snapshots::Table);
    if last.is_some_and(|last| is_done || seen.is_some() && last.seen == seen) {
        return Ok(nothing);
    }
    let has_rows = world.tables.get(root)?.is_some_and(|table| !table.snapshot.files().is_empty());
    if has_rows && world.project.stand_ins.is_none() {
        plan.inputs.values().try_for_each(|input| check_found(world, input))?;
    }
    let reads = plan.inputs.iter().map(|(&source, input)| Ok((source, Read::whole(world, input)?)));
    let (reads, snapshot) = (reads.collect::<Result<_, Problem>>()?, Some(SnapshotProgress { version, seen }));
    Ok(Pending { batches: vec![FlowBatch { reads, snapshot, ..FlowBatch::default() }], ..nothing })
}

/// With a schema, a missing path reads as no rows. Taken for a snapshot, that would delete every key.
fn check_found(world: World, input: &Input) -> Result<(), Problem> {
    let InputKind::Files { read, .. } = &input.kind else { return Ok(()) };
    if !world.listings.files(read)?.is_empty() || read.source.has_place(&*world.project.environment.store)? {
        return Ok(());
    }
    let problem = Problem::new(format!("the snapshot reads {}, which is not there", input.name));
    Err(problem.with_class("PATH_NOT_FOUND").with_help("to delete every key, give it a folder that is empty"))
}
