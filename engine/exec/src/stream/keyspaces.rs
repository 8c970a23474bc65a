//! The state of a flow's operators, and how a batch's records get into it.

use deltaic_storage::state::{Keyspace, KeyspaceReader, RunWriter, Shard, State, StateFolder};
use deltaic_vector::Batch;
use parking_lot::Mutex;

use super::Pass;
use crate::Result;
use crate::pipeline::Pipeline;
use crate::records::{RecordBuffer, gather, write_layers};

/// The expiry of what is kept for ever.
pub(super) const NEVER: i64 = i64::MAX;

pub(super) struct Keyspaces {
    flow: String,
    folder: StateFolder,
    state: Mutex<State>,
}

/// What the names of a flow's keyspaces start with.
pub(super) fn prefix(flow: &str) -> String {
    format!("{flow} operator ")
}

pub(super) fn name(flow: &str, operator: usize, part: &str) -> String {
    format!("{}{operator} {part}", prefix(flow))
}

impl Keyspaces {
    pub fn new(flow: &str, folder: &StateFolder, state: &State) -> Self {
        let prefix = prefix(flow);
        let own = state.iter().filter(|(name, _)| name.starts_with(&prefix));
        let state = Mutex::new(own.map(|(name, keyspace)| (name.clone(), keyspace.clone())).collect());
        Self { flow: flow.to_owned(), folder: folder.clone(), state }
    }

    pub fn into_state(self) -> State {
        std::mem::take(&mut self.state.lock())
    }
}

/// An operator's keyspaces go by the names of their `part`s.
impl Pass<'_> {
    pub(super) fn reader(self, part: &str) -> KeyspaceReader {
        self.with_keyspace(part, |keyspace| self.stream.keyspaces.folder.reader(keyspace))
    }

    pub(super) fn has_stored(self, part: &str) -> bool {
        self.with_keyspace(part, |keyspace| keyspace.runs().next().is_some())
    }

    pub(super) fn expire(self, part: &str, until: i64) {
        self.with_keyspace(part, |keyspace| keyspace.expire(until));
    }

    /// Runs `rows` to their end, and has `encode` make `N` kinds of records of them.
    pub(super) fn gather<const N: usize>(
        self,
        rows: Pipeline,
        encode: impl Fn(&Batch, &mut [RecordBuffer; N]) -> Result<()> + Sync,
    ) -> Result<[Vec<RecordBuffer>; N]> {
        gather(rows, &self.execution.memory, encode)
    }

    /// Gives each of `parts` a layer of what `write` puts for each shard. There are about `records` entries.
    pub(super) fn write_layers<const N: usize>(
        self,
        parts: [&str; N],
        records: usize,
        write: impl Fn(Shard, &mut [RunWriter; N]) -> Result<()> + Sync,
    ) -> Result<()> {
        let write = |shard, runs: &mut _| self.execution.memory.go_on().and_then(|()| write(shard, runs));
        for (part, runs) in parts.into_iter().zip(write_layers(&self.stream.keyspaces.folder, records, write)?) {
            self.with_keyspace(part, |keyspace| keyspace.push_layer(runs));
        }
        Ok(())
    }

    fn with_keyspace<T>(self, part: &str, action: impl FnOnce(&mut Keyspace) -> T) -> T {
        let Keyspaces { flow, state, .. } = &self.stream.keyspaces;
        action(state.lock().entry(name(flow, self.number, part)).or_default())
    }
}

pub(super) const TIME_BYTES: usize = 9;

/// A time as a key starts with it, which is how `RowCodec` encodes it.
pub(super) fn time_key(time: i64) -> [u8; TIME_BYTES] {
    let mut key = [1; TIME_BYTES];
    key[1..].copy_from_slice(&(time ^ i64::MIN).to_be_bytes());
    key
}

/// The inverse of [`time_key`].
pub(super) fn time_of(key: &[u8]) -> i64 {
    key.get(1..).and_then(<[u8]>::first_chunk).map_or(NEVER, |time| i64::from_be_bytes(*time) ^ i64::MIN)
}

/// Calls `visit` with the entries of `shard` whose keys start with a time after `after` and no later than `until`.
pub(super) fn scan_due(
    reader: &KeyspaceReader,
    shard: Shard,
    (after, until): (i64, i64),
    visit: impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    if after >= until {
        return Ok(());
    }
    reader.scan_range(shard, &time_key(after + 1), |key| time_of(key) <= until, visit)
}
