//! All that happens to a key at one sequence.

use std::borrow::Cow;

use deltaic_vector::EncodedValue;

use super::History;
use crate::Result;
use crate::keyed::cdc::events::{Event, UPSERT};
use crate::keyed::layout::{Layout, compare_rows};
use crate::records::Record;

/// The removal comes first, then the upsert.
#[derive(Clone, PartialEq)]
pub(super) struct Moment<'a> {
    pub sequence: &'a [u8],
    pub removes: bool,
    pub upsert: Option<Cow<'a, [u8]>>,
    /// Whether every upsert in it came from a flow that ignores NULLs.
    pub inherits: bool,
    /// Not an event, but the row that earlier chunks leave open, at its start.
    pub is_carried: bool,
}

impl<'a> Moment<'a> {
    pub fn of(event: &Record<'a>) -> Self {
        match event.is_upsert() {
            true => Self { inherits: event.kind() != UPSERT, ..Self::whole_row(event.sequence(), event.values.into()) },
            false => Self::removal(event.sequence()),
        }
    }

    pub fn removal(sequence: &'a [u8]) -> Self {
        Self { sequence, removes: true, upsert: None, inherits: true, is_carried: false }
    }

    pub fn whole_row(sequence: &'a [u8], values: Cow<'a, [u8]>) -> Self {
        Self { sequence, removes: false, upsert: Some(values), inherits: false, is_carried: false }
    }

    /// Without an upsert, all NULL.
    pub fn values(&self) -> &[u8] {
        self.upsert.as_deref().unwrap_or_default()
    }

    /// Whether it is this event, which has come again, and no other.
    pub fn is_just(&self, event: &Record) -> bool {
        *self == Moment::of(event)
    }

    /// The order in which events are absorbed makes no difference.
    pub fn absorb(&mut self, event: &Record<'a>, history: &History, layout: &Layout) -> Result<()> {
        let other = Self::of(event);
        self.removes |= other.removes;
        self.inherits &= other.inherits;
        self.upsert = match (self.upsert.take(), other.upsert) {
            (Some(own), Some(other)) if history.inherited.is_some() => {
                Some(greater_of_each_column(&own, &other, history)?.into())
            }
            (Some(own), Some(other)) => Some(if layout.compare(&own, &other)?.is_lt() { other } else { own }),
            (own, other) => own.or(other),
        };
        Ok(())
    }
}

fn greater_of_each_column(a: &[u8], b: &[u8], history: &History) -> Result<Vec<u8>> {
    let mut row = Vec::with_capacity(a.len().max(b.len()));
    for (a, b) in EncodedValue::split(a, &history.columns).zip(EncodedValue::split(b, &history.columns)) {
        let order = compare_rows(a.bytes, b.bytes, std::slice::from_ref(a.data_type))?;
        row.extend_from_slice(if order.is_lt() { b.bytes } else { a.bytes });
    }
    Ok(row)
}
