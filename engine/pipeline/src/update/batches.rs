//! What a streaming table's flow has yet to take in. No data file is opened to find out.

use std::collections::BTreeMap;

use deltaic_ingest::KafkaBatch;
use deltaic_sql::plan::SourceId;
use deltaic_storage::store::FileInfo;

use super::reads::{Read, stored_input};
use super::staging::Staging;
use super::table_stream::TableStream;
use crate::definition::{Dataset, Flow};
use crate::event_log::Backlog;
use crate::ledger::{Ledger, Seen, keyspace_name};
use crate::plan::{FlowPlan, Input, InputKind, Reading, World};
use crate::progress::{FlowProgress, Position, SnapshotProgress};
use crate::{Problem, Project};

#[derive(Default)]
pub(super) struct Pending {
    /// None if the flow is up to date.
    pub batches: Vec<FlowBatch>,
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub(super) struct FlowBatch {
    pub reads: BTreeMap<SourceId, Read>,
    /// Where the flow stands after this batch.
    pub positions: BTreeMap<String, Position>,
    /// Files for the ledger, by their keyspace and the root of their source.
    pub taken: Vec<(String, String, Vec<FileInfo>)>,
    pub snapshot: Option<SnapshotProgress>,
}

impl FlowBatch {
    pub fn backlog(&self) -> Backlog {
        let offsets = self.reads.values().map(|read| if let Read::Kafka(batch) = read { batch.offsets() } else { 0 });
        Backlog::of(self.taken.iter().flat_map(|(.., files)| files), offsets.fold(0, u64::saturating_add))
    }

    /// Makes the flow stand after it.
    pub fn move_on(self, progress: &mut FlowProgress, plan: &FlowPlan, project: &Project) {
        let inputs = plan.inputs.values().filter(|input| self.positions.contains_key(&input.key));
        progress.sources = inputs.map(|input| (input.key.clone(), input.to_source(project))).collect();
        (progress.positions, progress.snapshot) = (self.positions, self.snapshot);
    }
}

impl Pending {
    pub fn find(
        world: World,
        dataset: &Dataset,
        flow: &Flow,
        plan: &FlowPlan,
        staging: &Staging,
    ) -> Result<Self, Problem> {
        let progress = staging.flow_progress(&flow.name);
        if let Some(snapshot) = &plan.snapshot {
            return super::snapshots::pending(world, (flow, plan), snapshot, &staging.plan().root, progress);
        }
        if flow.once && progress.is_some() {
            return Ok(Self::default());
        }
        Stream { world, dataset, flow, plan, staging, progress }.pending()
    }
}

struct Stream<'a> {
    world: World<'a>,
    dataset: &'a Dataset,
    flow: &'a Flow,
    plan: &'a FlowPlan,
    staging: &'a Staging<'a>,
    progress: Option<&'a FlowProgress>,
}

/// A batch's share of one stream.
struct Slice {
    read: Read,
    position: Position,
    taken: Option<(String, String, Vec<FileInfo>)>,
}

impl Stream<'_> {
    fn pending(&self) -> Result<Pending, Problem> {
        let (mut streams, mut warnings) = (Vec::new(), Vec::new());
        for (&source, input) in self.plan.inputs.iter().filter(|(_, input)| input.streaming) {
            let before = self.progress.and_then(|progress| progress.positions.get(&input.key));
            let (slices, moved) = self.slices(input, before, &mut warnings)?;
            streams.push((source, input, slices, moved));
        }
        if self.progress.is_some() && !streams.iter().any(|(.., moved)| *moved) {
            return Ok(Pending { batches: Vec::new(), warnings });
        }
        let count = streams.iter().map(|(_, _, slices, _)| slices.len()).max().unwrap_or(1);
        let mut batches: Vec<_> = std::iter::repeat_with(FlowBatch::default).take(count).collect();
        for (source, input, slices, _) in streams {
            let rest = slices[slices.len() - 1].emptied();
            let slices = slices.into_iter().chain(std::iter::repeat_with(|| rest.emptied()));
            for (batch, Slice { read, position, taken }) in batches.iter_mut().zip(slices) {
                batch.reads.insert(source, read);
                batch.positions.insert(input.key.clone(), position);
                batch.taken.extend(taken);
            }
        }
        for (&source, input) in self.plan.inputs.iter().filter(|(_, input)| !input.streaming) {
            let read = Read::whole(self.world, input)?;
            batches.iter_mut().for_each(|batch| _ = batch.reads.insert(source, read.clone()));
            if self.plan.query.plan.is_streaming() {
                continue;
            }
            // A backfill's inputs are recorded as a stream's are, for a rewind and a full refresh to go by.
            if let InputKind::Table { root, reading: Reading { pinned: None, .. }, .. } = &input.kind {
                let position = stored_input(self.world, input, root)?.position()?;
                batches[0].positions.insert(input.key.clone(), Position::Table(position));
            } else if let Read::Kafka(batch) = &read {
                batches[0].positions.insert(input.key.clone(), Position::Kafka(batch.position().clone()));
            } else if let Read::Files { source, schema, files } = read {
                batches[0]
                    .positions
                    .insert(input.key.clone(), Position::FileStream { schema, files: files.len() as u64 });
                batches[0].taken.push((keyspace_name(&self.flow.name, &input.key), source.root().to_owned(), files));
            }
        }
        Ok(Pending { batches, warnings })
    }

    /// At least one slice, and whether the stream has moved.
    fn slices(
        &self,
        input: &Input,
        before: Option<&Position>,
        warnings: &mut Vec<String>,
    ) -> Result<(Vec<Slice>, bool), Problem> {
        let slices = match &input.kind {
            InputKind::Table { root, reading, .. } => {
                let (table, target) = (stored_input(self.world, input, root)?, self.dataset.label());
                let before = if let Some(Position::Table(before)) = before { Some(before) } else { None };
                let stream = TableStream { table: &table, reading, source: &input.name, target: &target };
                let (rows, position) = stream.since(before)?;
                let read = Read::Table { snapshot: table.snapshot.clone(), rows };
                vec![Slice { read, position: Position::Table(position), taken: None }]
            }
            InputKind::Files { read, schema } => self.new_files(input, read, schema, before, warnings)?,
            InputKind::Kafka(source) => {
                let new = source.since(before.and_then(Position::in_kafka))?;
                let batches = if self.flow.once { vec![new] } else { new.slices() };
                let slice = |batch: KafkaBatch| Slice {
                    position: Position::Kafka(batch.position().clone()),
                    read: Read::Kafka(batch),
                    taken: None,
                };
                batches.into_iter().map(slice).collect()
            }
        };
        let moved = before != Some(&slices[0].position) || slices[0].taken.is_some();
        Ok((slices, moved))
    }

    fn new_files(
        &self,
        input: &Input,
        read: &crate::listings::FileRead,
        schema: &deltaic_ingest::FileSchema,
        before: Option<&Position>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Slice>, Problem> {
        let (source, keyspace) = (&read.source, keyspace_name(&self.flow.name, &input.key));
        let listed = self.world.listings.files(read)?;
        if listed.is_empty() && before.is_none() {
            warnings.push(format!("there is no file in {} yet", input.name));
        }
        let ledger = Ledger { folder: self.staging.folder(), root: source.root() };
        let seen = ledger.look_up(&self.staging.keyspace(&keyspace), &listed)?;
        let (mut new, mut is_first_time, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        for (file, seen) in listed.into_iter().zip(seen) {
            match seen {
                Seen::AsItIs => {}
                Seen::Changed if !source.allows_overwrites() => changed.push(file.path),
                Seen::Changed | Seen::Never => {
                    new.push(file);
                    is_first_time.push(seen == Seen::Never);
                }
            }
        }
        if let [first, others @ ..] = &changed[..] {
            let others = if others.is_empty() { String::new() } else { format!(" (and {} more)", others.len()) };
            warnings.push(format!(
                "{first}{others} has changed since it was read, and is not read again unless `allowOverwrites` is true"
            ));
        }

        let passes_over = before.is_none() && !source.includes_existing_files();
        let mut known = if let Some(Position::FileStream { files, .. }) = before { *files } else { 0 };
        let (mut slices, mut start) = (Vec::new(), 0);
        while slices.is_empty() || start < new.len() {
            // A `ONCE` flow has one commit to take everything in.
            let end = if passes_over || self.flow.once { new.len() } else { start + source.next_batch(&new[start..]) };
            let files = new[start..end].to_vec();
            known += is_first_time[start..end].iter().filter(|&&first_time| first_time).count() as u64;
            slices.push(Slice {
                read: Read::Files {
                    source: source.clone(),
                    schema: schema.clone(),
                    files: if passes_over { Vec::new() } else { files.clone() },
                },
                position: Position::FileStream { schema: schema.clone(), files: known },
                taken: (!files.is_empty()).then(|| (keyspace.clone(), source.root().to_owned(), files)),
            });
            start = end;
        }
        Ok(slices)
    }
}

impl Slice {
    /// For the batches that other streams still need.
    fn emptied(&self) -> Self {
        let read = match &self.read {
            Read::Table { snapshot, .. } => Read::Table { snapshot: snapshot.clone(), rows: Vec::new() },
            Read::Files { source, schema, .. } => {
                Read::Files { source: source.clone(), schema: schema.clone(), files: Vec::new() }
            }
            Read::Kafka(batch) => Read::Kafka(batch.emptied()),
        };
        Self { read, position: self.position.clone(), taken: None }
    }
}
