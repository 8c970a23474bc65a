//! Where a session's results go, as they are computed.

use std::io;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringViewArray};
use deltaic_exec::{Reservation, Sink};
use deltaic_vector::{Batch, DataType, Field, TimeZone};
use parking_lot::Mutex;

use crate::{Error, Problem};

/// Takes each query's result, a batch at a time. An error stops the query.
pub trait Results: Send {
    /// `time_zone` is the one to show timestamps in.
    fn start(&mut self, columns: &[Field], time_zone: &TimeZone) -> io::Result<()>;

    fn rows(&mut self, batch: &Batch) -> io::Result<()>;

    /// Not called for a query that fails.
    fn end(&mut self) -> io::Result<()>;
}

pub(super) struct Unread;

impl Results for Unread {
    fn start(&mut self, _: &[Field], _: &TimeZone) -> io::Result<()> {
        Ok(())
    }

    fn rows(&mut self, _: &Batch) -> io::Result<()> {
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn cannot_write(error: io::Error) -> Error {
    Error::failed(Problem::new(format!("cannot write the result: {error}")))
}

pub(crate) struct Deliver<'a>(pub Mutex<&'a mut dyn Results>);

impl Sink for Deliver<'_> {
    type Local = ();
    type Output = ();

    /// One worker keeps the source's order, which a small result is easier to read in.
    const BYTES_PER_WORKER: u64 = 16 << 20;

    fn start(&self, _: Reservation) {}

    fn push(&self, (): &mut (), batch: &Batch) -> deltaic_exec::Result<()> {
        let written = self.0.lock().rows(batch);
        written.map_err(|error| deltaic_exec::Error::Source(Box::new(cannot_write(error))))
    }

    fn finish(&self, _: Vec<()>) -> deltaic_exec::Result<()> {
        Ok(())
    }
}

/// A result that is at hand, such as a list of tables.
pub(super) fn deliver(results: &mut dyn Results, columns: Vec<(&str, ArrayRef)>) -> Result<(), Error> {
    deliver_in(results, columns, &TimeZone::utc())
}

/// The same, for one that has timestamps.
pub(super) fn deliver_in(
    results: &mut dyn Results,
    columns: Vec<(&str, ArrayRef)>,
    zone: &TimeZone,
) -> Result<(), Error> {
    let field = |(name, values): &(&str, ArrayRef)| Some(Field::new(*name, DataType::from_arrow(values.data_type())?));
    let (fields, rows) = (columns.iter().filter_map(field).collect::<Vec<_>>(), columns[0].1.len());
    let batch = Batch::new(columns.into_iter().map(|(_, values)| values).collect(), rows);
    results.start(&fields, zone).and_then(|()| results.rows(&batch)).and_then(|()| results.end()).map_err(cannot_write)
}

pub(super) fn texts(values: impl IntoIterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter_values(values))
}
