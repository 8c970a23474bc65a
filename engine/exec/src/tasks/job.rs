//! What a task is told, what it does, and what it answers.

use std::collections::BTreeMap;

use deltaic_sql::incremental::StoredAggregate;
use deltaic_sql::plan::{Expr, Plan, Query, Scan, SourceId};
use deltaic_storage::Environment;
use deltaic_storage::delta::{AddFile, ChangeFile, Delegation};
use deltaic_storage::state::{Keyspace, Run, State, StateFolder};
use deltaic_vector::{Context, DataType};
use serde::{Deserialize, Serialize};

use super::{Exchange, Inbox, SentSamples, Share};
use crate::keyed::{CollectEvents, Draft, EventFacts, MergeCounts, NumberedFiles, Rules, TargetWork};
use crate::operators::range::Range;
use crate::records::ShardedRecords;
use crate::removal::copy_survivors;
use crate::view::{GroupScan, group_parts, store_groups};
use crate::{Append, Execution, Memory, Morsels, Quality, Result, Sources};

/// It may hold a secret, as any plan may.
#[derive(Serialize, Deserialize)]
pub struct Job {
    pub(super) table: Delegation,
    pub(super) now: i64,
    pub(super) work: Work,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Work {
    Query {
        query: Box<Query>,
        leaves: BTreeMap<SourceId, Leaf>,
        outlet: Outlet,
    },
    Target(Box<TargetWork>),
    /// The rows of `files` that are not `removed`, which names them by their places.
    Copy {
        files: Vec<AddFile>,
        removed: Exchange,
    },
    Groups {
        number: usize,
        aggregate: StoredAggregate,
        parts: Exchange,
    },
    Tier {
        tier: Keyspace,
        shards: std::ops::Range<usize>,
    },
}

/// What an earlier job has left for a scan.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Leaf {
    /// Each task reads its shards.
    Shards(Exchange),
    /// Each task reads all.
    Whole(Exchange),
    Groups {
        aggregate: StoredAggregate,
        keyspace: Keyspace,
        rows: u64,
    },
}

/// Where a query's rows go.
#[derive(Serialize, Deserialize)]
pub(crate) enum Outlet {
    Table,
    Rows { keys: Vec<Expr> },
    Events { rules: Rules, sequence: DataType, ignores_nulls: bool },
    Groups(StoredAggregate),
}

/// Names, statistics and counts. Each kind of work fills in its own.
#[derive(Default, Serialize, Deserialize)]
pub struct Done {
    /// The paths of its files that a commit may name. They are durable.
    pub(crate) staged: Vec<String>,
    pub(crate) sent: Exchange,
    /// Its samples are in `samples`.
    pub(crate) quality: Quality,
    pub(crate) samples: Option<Run>,
    pub(crate) files: Vec<AddFile>,
    pub(crate) numbered: NumberedFiles,
    pub(crate) changes: Vec<ChangeFile>,
    /// By keyspace, oldest first.
    pub(crate) layers: BTreeMap<String, Vec<Vec<Run>>>,
    pub(crate) runs: Vec<Run>,
    pub(crate) events: EventFacts,
    pub(crate) merged: MergeCounts,
    pub(crate) groups: u64,
}

impl Done {
    /// One of the files that it has written, by which to tell that it wrote where the driver reads.
    pub fn witness(&self, folder: &StateFolder) -> Option<String> {
        self.staged.first().cloned().or_else(|| self.sent.paths(folder).next())
    }

    pub(crate) fn exchange(tasks: Vec<Self>) -> Exchange {
        tasks.into_iter().map(|done| done.sent).fold(Exchange::default(), Exchange::plus)
    }

    /// The tasks share no shard, so their first layers together are one, and so are their second.
    pub(crate) fn push_layers(tasks: &mut [Self], state: &mut State) {
        let mut united = BTreeMap::<_, Vec<Run>>::new();
        for (name, layers) in tasks.iter_mut().flat_map(|done| std::mem::take(&mut done.layers)) {
            for (place, runs) in layers.into_iter().enumerate() {
                united.entry((name.clone(), place)).or_default().extend(runs);
            }
        }
        united.into_iter().for_each(|((name, _), runs)| state.entry(name).or_default().push_layer(runs));
    }
}

impl Job {
    /// What it reads of the query's own sources.
    pub fn sources(&self) -> Vec<SourceId> {
        let Work::Query { query, leaves, .. } = &self.work else { return Vec::new() };
        let mut sources: Vec<_> = query.plan.scans().iter().map(|scan| scan.source).collect();
        sources.retain(|source| !leaves.contains_key(source));
        sources.sort();
        sources.dedup();
        sources
    }

    /// One task. `sources` give only its part of their rows.
    pub fn run(self, share: Share, sources: &dyn Sources, environment: &Environment, memory: &Memory) -> Result<Done> {
        let folder = &StateFolder::new(environment.clone(), self.table.root());
        let (mut transaction, state) = (self.table.take_up(environment.clone())?, &mut State::new());
        let draft = Draft { transaction: &mut transaction, state, folder, memory };
        let done = match self.work {
            Work::Query { mut query, leaves, outlet } => {
                keep_share(&mut query.plan, share);
                let context = Context { now: self.now, seed: environment.ids.next().as_u64_pair().0 };
                let sources = TaskSources { leaves, sources, folder, share };
                let execution = Execution::new(&sources, context, memory.clone());
                let done = outlet.take(&execution, &query, &draft)?;
                let mut quality = execution.quality();
                Done { samples: SentSamples::write(&mut quality, folder)?, quality, ..done }
            }
            Work::Target(work) => work.run(share, draft)?,
            Work::Copy { files, removed } => {
                let mut rows = Vec::new();
                Inbox::new(removed, folder, share)
                    .for_each_positions(|_, place, positions| rows.push((files[place as usize].clone(), positions)))?;
                Done { files: copy_survivors(draft.transaction, &rows)?, ..Done::default() }
            }
            Work::Groups { number, aggregate, parts } => {
                store_groups(number, &aggregate, Inbox::new(parts, folder, share), folder)?
            }
            Work::Tier { tier, shards } => {
                Done { runs: folder.merge_range(&tier, share.among(shards))?, ..Done::default() }
            }
        };
        let runs = done.layers.values().flatten().flatten().chain(&done.runs);
        transaction.also_sync(runs.map(|run| folder.path(run)).collect());
        Ok(Done { staged: transaction.hand_in()?, ..done })
    }
}

impl Outlet {
    fn take(self, execution: &Execution, query: &Query, draft: &Draft) -> Result<Done> {
        let sending = |sent| Done { sent, ..Done::default() };
        match self {
            Self::Table => {
                Ok(Done { files: execution.run(query, &Append::new(draft.transaction))?, ..Done::default() })
            }
            Self::Rows { keys } => Exchange::of_rows(execution, query, &keys, draft.folder).map(sending),
            Self::Events { rules, sequence, ignores_nulls } => {
                let collect = CollectEvents::new(&rules, &draft.columns(), sequence)?;
                execution.run(query, &collect.ignoring_nulls(ignores_nulls))?.send(draft.folder)
            }
            Self::Groups(aggregate) => {
                let parts = ShardedRecords::new(group_parts(execution, query, &aggregate)?);
                Exchange::write(&parts, draft.folder).map(sending)
            }
        }
    }
}

/// Of the rows that a plan makes itself.
fn keep_share(plan: &mut Plan, share: Share) {
    match plan {
        Plan::Values { rows, .. } => *rows = rows.drain(share.among(0..rows.len())).collect(),
        Plan::Range { start, end, step, .. } => {
            let all = Range::new(*start, *end, *step);
            let (own, bound) = (share.of(all.rows()), |row| if row < all.rows() { all.value(row) } else { *end });
            (*start, *end) = (bound(own.start), bound(own.end));
        }
        _ => plan.inputs_mut().into_iter().for_each(|input| keep_share(input, share)),
    }
}

struct TaskSources<'a> {
    leaves: BTreeMap<SourceId, Leaf>,
    sources: &'a dyn Sources,
    folder: &'a StateFolder,
    share: Share,
}

impl Sources for TaskSources<'_> {
    fn open(&self, scan: &Scan) -> Result<Box<dyn Morsels + '_>> {
        let (columns, positions): (Vec<_>, _) =
            scan.columns.iter().map(|(column, position)| (column, *position)).unzip();
        Ok(match self.leaves.get(&scan.source) {
            None => self.sources.open(scan)?,
            Some(Leaf::Shards(sent)) => Inbox::new(sent.clone(), self.folder, self.share).into_rows(columns),
            Some(Leaf::Whole(sent)) => Inbox::new(sent.clone(), self.folder, Share::ALL).into_rows(columns),
            Some(Leaf::Groups { aggregate, keyspace, rows }) => Box::new(GroupScan {
                aggregate,
                stored: self.folder.reader(keyspace),
                shards: self.share.shards().collect(),
                columns: positions,
                rows: rows / u64::from(self.share.count),
            }),
        })
    }
}
