//! Gives identity columns their values as rows are written, so that a dropped row takes none.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::Int64Array;
use deltaic_exec::{Reservation, Result, Sink};
use deltaic_vector::{Batch, ValueError};
use parking_lot::Mutex;

use crate::plan::Identity;

/// The last value of each column that has had one.
pub(super) type Marks = BTreeMap<String, i64>;

pub(super) struct Numbered<'a, S> {
    sink: S,
    identities: &'a [Identity],
    /// Committed or not. Flows that run side by side share them.
    given: &'a Mutex<Marks>,
}

impl<'a, S> Numbered<'a, S> {
    pub fn new(sink: S, identities: &'a [Identity], committed: &Marks, given: &'a Mutex<Marks>) -> Self {
        let numbered = Self { sink, identities, given };
        advance(&mut numbered.given.lock(), committed, identities);
        numbered
    }

    /// Moves `marks` past every value that it gave.
    pub fn record(self, marks: &mut Marks) {
        advance(marks, &self.given.lock(), self.identities);
    }

    /// The next `count` values, which is not 0.
    fn take(&self, identity: &Identity, count: usize) -> Result<Int64Array, ValueError> {
        let (mut given, step) = (self.given.lock(), i128::from(identity.step));
        let first = given.get(&identity.name).map_or(identity.start.into(), |&mark| i128::from(mark) + step);
        let value = move |row: usize| first + row as i128 * step;
        let last = value(count - 1).try_into().map_err(|_| {
            let message = format!("the identity column `{}` has run out of values", identity.name);
            ValueError::new("ARITHMETIC_OVERFLOW", message)
        })?;
        given.insert(identity.name.clone(), last);
        drop(given);
        Ok(Int64Array::from_iter_values((0..count).map(|row| value(row) as i64)))
    }
}

/// Takes those of `others` that are further along.
pub(super) fn advance(marks: &mut Marks, others: &Marks, identities: &[Identity]) {
    for Identity { name, step, .. } in identities {
        let Some(&other) = others.get(name) else { continue };
        let own = marks.entry(name.clone()).or_insert(other);
        *own = if *step > 0 { other.max(*own) } else { other.min(*own) };
    }
}

impl<S: Sink> Sink for Numbered<'_, S> {
    type Local = S::Local;
    type Output = S::Output;

    const BYTES_PER_WORKER: u64 = S::BYTES_PER_WORKER;

    fn start(&self, memory: Reservation) -> S::Local {
        self.sink.start(memory)
    }

    fn push(&self, local: &mut S::Local, batch: &Batch) -> Result<()> {
        if self.identities.is_empty() {
            return self.sink.push(local, batch);
        }
        let mut columns = batch.columns().to_vec();
        for identity in self.identities {
            columns[identity.place] = Arc::new(self.take(identity, batch.rows())?);
        }
        self.sink.push(local, &Batch::new(columns, batch.rows()))
    }

    fn finish(&self, locals: Vec<S::Local>) -> Result<S::Output> {
        self.sink.finish(locals)
    }
}
