//! A batch of events in tasks. Each merges the events of its shards, exactly as one machine merges all.
//!
//! Taking the retired rows out needs their positions from all shards, so the driver unites those. It writes deletion
//! vectors itself, and has further jobs do what reads rows: the change feed, and copying files that get no vector.

use deltaic_sql::plan::Query;
use deltaic_storage::delta::{AddFile, Transaction};
use deltaic_storage::state::{Keyspace, State, StateFolder};
use deltaic_vector::DataType;
use serde::{Deserialize, Serialize};

use super::{DigitCounts, Events, History, MergeCounts, Rules, Target};
use crate::Result;
use crate::keyed::files::{Difference, Origin};
use crate::keyed::writer::{Draft, KeyedWriter};
use crate::records::ShardedRecords;
use crate::tasks::{Done, Driver, Exchange, Inbox, Outlet, Share, Work};

/// The events of one batch, where tasks have left them.
#[derive(Serialize, Deserialize)]
pub struct SentEvents {
    records: Exchange,
    facts: EventFacts,
}

/// What [`Events`] has besides its records.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct EventFacts {
    truncated_at: Option<Vec<u8>>,
    removals: u64,
    digits: DigitCounts,
}

impl SentEvents {
    /// Has tasks run `query` into [`CollectEvents`](super::CollectEvents).
    pub fn collect(
        driver: &mut Driver,
        query: &Query,
        (rules, sequence, ignores_nulls): (&Rules, &DataType, bool),
        transaction: &mut Transaction,
    ) -> Result<Self> {
        let outlet = Outlet::Events { rules: rules.clone(), sequence: sequence.clone(), ignores_nulls };
        let done = driver.query(query, outlet, transaction)?;
        let facts = EventFacts {
            truncated_at: done.iter().filter_map(|done| done.events.truncated_at.clone()).max(),
            removals: done.iter().map(|done| done.events.removals).sum(),
            digits: done.iter().map(|done| &done.events.digits).fold(DigitCounts::default(), DigitCounts::plus),
        };
        Ok(Self { records: Done::exchange(done), facts })
    }

    /// How many are deletes or truncates.
    pub fn removals(&self) -> u64 {
        self.facts.removals
    }
}

impl Events {
    pub(crate) fn send(self, folder: &StateFolder) -> Result<Done> {
        let Self { records, truncated_at, removals, digits } = self;
        let (sent, events) = (Exchange::write(&records, folder)?, EventFacts { truncated_at, removals, digits });
        Ok(Done { sent, events, ..Done::default() })
    }
}

/// A target as it stands in the driver's transaction, and what tasks are to do to it.
#[derive(Serialize, Deserialize)]
pub(crate) struct TargetWork {
    target: Target,
    files: Vec<AddFile>,
    state: State,
    step: Step,
}

#[derive(Serialize, Deserialize)]
enum Step {
    Merge(SentEvents),
    Feed(Exchange),
    Index(Vec<AddFile>, Origin),
}

impl Target {
    /// As [`Self::apply`], and no row passes through this process.
    pub fn apply_by(&mut self, driver: &mut Driver, events: SentEvents, draft: Draft) -> Result<MergeCounts> {
        let (before, columns) = (self.clone(), draft.columns());
        // Each task changes its copy of the target in just this way.
        History::new(&self.rules, &columns, &mut self.outlines)?;
        self.truncated_at = self.truncated_at.take().max(events.facts.truncated_at.clone());
        self.digits = events.facts.digits.clone().plus(&self.digits);
        let scanned = draft.state.values().filter(|_| self.truncated_at != before.truncated_at).map(Keyspace::bytes);
        let bytes = events.records.bytes() + scanned.sum::<u64>();
        let (mut writer, Difference { unknown, .. }) = self.writer(draft, Share::ALL)?;
        let bytes = bytes + AddFile::total_size(&unknown);
        writer.number_files(unknown, Origin::Outside);

        let done = before.run(driver, Step::Merge(events), bytes, writer.draft())?;
        let counts = done.iter().map(|done| &done.merged).fold(MergeCounts::default(), MergeCounts::plus);
        writer.take_in(done)?;
        if writer.owes_feed() {
            let (changes, bytes) = writer.send_changes()?;
            driver.discard_later(&changes);
            let done = self.as_in(&writer).run(driver, Step::Feed(changes), bytes, writer.draft())?;
            writer.draft().transaction.add_changes(done.into_iter().flat_map(|done| done.changes).collect());
        }
        if let Some((copies, origin)) =
            writer.remove_retired_rows(|transaction, rows| driver.copy(rows, transaction))?
        {
            let (bytes, step) = (AddFile::total_size(&copies), Step::Index(copies.clone(), origin));
            let done = self.as_in(&writer).run(driver, step, bytes, writer.draft())?;
            writer.number_files(copies, origin);
            writer.take_in(done)?;
        }
        self.index = writer.header();
        Ok(counts)
    }

    /// One that indexes no file yet.
    fn writer<'a>(&self, draft: Draft<'a>, share: Share) -> Result<(KeyedWriter<'a>, Difference)> {
        let layout = self.rules.layout(&draft.columns())?;
        Ok(KeyedWriter::new(draft, self.index.clone(), layout, share))
    }

    fn as_in(&self, writer: &KeyedWriter) -> Self {
        Self { index: writer.header(), ..self.clone() }
    }

    fn run(self, driver: &mut Driver, step: Step, bytes: u64, draft: Draft) -> Result<Vec<Done>> {
        let work = TargetWork { target: self, files: draft.transaction.files(), state: draft.state.clone(), step };
        driver.run_by_shards(Work::Target(work.into()), bytes, draft.transaction)
    }
}

impl TargetWork {
    /// `draft` has no file and no state yet.
    pub fn run(self, share: Share, mut draft: Draft) -> Result<Done> {
        let Self { mut target, files, state: before, step } = self;
        draft.transaction.add(files);
        draft.state.clone_from(&before);
        let done = match step {
            Step::Merge(SentEvents { records, facts: EventFacts { truncated_at, removals, digits } }) => {
                let records = ShardedRecords::received(Inbox::new(records, draft.folder, share));
                let (writer, merged) =
                    target.merge(Events { records, truncated_at, removals, digits }, draft.reborrow(), share)?;
                Done { merged, ..writer.hand_in()? }
            }
            Step::Feed(changes) => {
                Done { changes: target.writer(draft.reborrow(), share)?.0.feed_changes(changes)?, ..Done::default() }
            }
            Step::Index(files, origin) => {
                let (mut writer, _) = target.writer(draft.reborrow(), share)?;
                writer.index_files(files, origin, &|_| false)?;
                writer.hand_in()?
            }
        };
        let layers = draft.state.iter().map(|(name, keyspace)| {
            (name.clone(), keyspace.layers_since(before.get(name).unwrap_or(&Keyspace::default())).to_vec())
        });
        Ok(Done { layers: layers.collect(), ..done })
    }
}
