//! The batch of a flow that takes snapshots.

use super::batches::{FlowBatch, Pending};
use super::reads::Read;
use crate::Problem;
use crate::definition::{Flow, Snapshots};
use crate::plan::{FlowPlan, SnapshotPlan, World};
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
    let reads = plan.inputs.iter().map(|(&source, input)| Ok((source, Read::whole(world, input)?)));
    let (reads, snapshot) = (reads.collect::<Result<_, Problem>>()?, Some(SnapshotProgress { version, seen }));
    Ok(Pending { batches: vec![FlowBatch { reads, snapshot, ..FlowBatch::default() }], ..nothing })
}
