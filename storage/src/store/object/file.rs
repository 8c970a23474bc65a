//! An object that is read by position. Ranges that lie close share a request, and requests run side by side.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use object_store::GetRange;
use parking_lot::Mutex;

use super::fault::{Fault, Reply};
use super::requests::{Object, PIECE_BYTES, Piece};
use super::task::Task;
use crate::store::ReadAt;
use crate::store::url::Cloud;
use crate::{Error, Result};

/// Opening fetches this much: a small file whole, and of a large one the footer and the indexes before it.
const OPENING_BYTES: u64 = 256 << 10;
/// Fetching a gap this wide is quicker than another request.
const WIDEST_GAP: u64 = 256 << 10;
const MOST_EXPECTED_BYTES: u64 = 64 << 20;

pub(super) struct RemoteFile {
    object: Object,
    opened: Piece,
    /// Oldest first.
    expected: Mutex<VecDeque<Fetch>>,
}

/// A range on its way, within the reply to a request that begins at `request_start`.
struct Fetch {
    range: Range<u64>,
    request_start: u64,
    request: Task<Bytes>,
}

impl RemoteFile {
    pub fn open(object: Object) -> Result<Self> {
        let opened = object.ask("read", open)?;
        Ok(Self { object, opened, expected: Mutex::default() })
    }

    /// What opening has fetched of `range`, if that is all of it.
    fn at_hand(&self, range: &Range<u64>) -> Option<Bytes> {
        let Piece { start, bytes, .. } = &self.opened;
        let (from, to) = (range.start.checked_sub(*start)? as usize, range.end.checked_sub(*start)? as usize);
        (from <= to && to <= bytes.len()).then(|| bytes.slice(from..to))
    }

    fn fetch(&self, ranges: Vec<Range<u64>>) -> Vec<Fetch> {
        let start = |(span, ranges): (Range<u64>, Vec<Range<u64>>)| {
            let request = Task::start(self.object.clone().get_as(self.opened.of.clone(), span.clone()));
            ranges.into_iter().map(move |range| Fetch { range, request_start: span.start, request: request.clone() })
        };
        spans(ranges).into_iter().flat_map(start).collect()
    }
}

async fn open(object: Object) -> Reply<Piece> {
    let range = match object.connection.cloud {
        // It cannot count from the end.
        Cloud::Azure => GetRange::Bounded(0..OPENING_BYTES),
        _ => GetRange::Suffix(OPENING_BYTES),
    };
    match object.clone().get(Some(range)).await {
        // An empty object has no range to give.
        Err(fault @ Fault::Lasting(_)) => match object.head().await {
            Ok(empty) if empty.size == 0 => Ok(Piece { of: Arc::new(empty), start: 0, bytes: Bytes::new() }),
            _ => Err(fault),
        },
        reply => reply,
    }
}

/// The ranges of the requests that cover `ranges`, each with those that it covers, in order.
fn spans(mut ranges: Vec<Range<u64>>) -> Vec<(Range<u64>, Vec<Range<u64>>)> {
    ranges.sort_unstable_by_key(|range| (range.start, range.end));
    let mut spans: Vec<(Range<u64>, Vec<_>)> = Vec::new();
    for range in ranges {
        match spans.last_mut() {
            Some((span, within)) if range.start <= span.end + WIDEST_GAP && range.end - span.start <= PIECE_BYTES => {
                span.end = span.end.max(range.end);
                within.push(range);
            }
            _ => spans.push((range.clone(), vec![range])),
        }
    }
    spans
}

pub(super) fn check_ranges(ranges: &[Range<u64>], size: u64, object: &Object) -> Result<()> {
    match ranges.iter().find(|range| range.start > range.end || range.end > size) {
        Some(Range { start, end }) => {
            Err(Error::damaged(object.path(), format!("it does not hold bytes {start} to {end}")))
        }
        None => Ok(()),
    }
}

impl ReadAt for RemoteFile {
    fn size(&self) -> u64 {
        self.opened.of.size
    }

    fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        check_ranges(ranges, self.size(), &self.object)?;
        let (mut fetches, mut missing) = (Vec::new(), Vec::new());
        for range in ranges.iter().filter(|range| self.at_hand(range).is_none()) {
            let mut expected = self.expected.lock();
            match expected.iter().position(|fetch| fetch.range == *range) {
                Some(place) => fetches.extend(expected.remove(place)),
                None => missing.push(range.clone()),
            }
        }
        fetches.extend(self.fetch(missing));
        fetches.sort_unstable_by_key(|fetch| (fetch.range.start, fetch.range.end));
        let read = |range: &Range<u64>| {
            let place = || fetches.partition_point(|it| (it.range.start, it.range.end) < (range.start, range.end));
            self.at_hand(range).map_or_else(|| fetches[place()].wait(), Ok)
        };
        ranges.iter().map(read).collect::<Reply<_>>().map_err(|fault| fault.into_error("read", self.object.path()))
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn expect(&self, ranges: &[Range<u64>]) {
        let bytes = |range: &Range<u64>| range.end - range.start;
        if check_ranges(ranges, self.size(), &self.object).is_err()
            || ranges.iter().map(bytes).fold(0, u64::saturating_add) > MOST_EXPECTED_BYTES / 4
        {
            return;
        }
        let fetches = self.fetch(ranges.iter().filter(|range| self.at_hand(range).is_none()).cloned().collect());
        let mut expected = self.expected.lock();
        expected.extend(fetches);
        let mut held: u64 = expected.iter().map(|fetch| bytes(&fetch.range)).sum();
        while held > MOST_EXPECTED_BYTES
            && let Some(passed_over) = expected.pop_front()
        {
            held -= bytes(&passed_over.range);
        }
    }
}

impl Fetch {
    fn wait(&self) -> Reply<Bytes> {
        let [from, to] = [self.range.start, self.range.end].map(|at| (at - self.request_start) as usize);
        Ok(self.request.wait()?.slice(from..to))
    }
}

#[cfg(test)]
mod tests {
    use super::{PIECE_BYTES, WIDEST_GAP, spans};

    #[test]
    fn near_ranges_share_a_request_until_it_is_full() {
        let far = 2 * WIDEST_GAP;
        let (inside, long) = (far + 1..far + 2, far + 10..far + 10 + PIECE_BYTES);
        assert_eq!(
            spans(vec![long.clone(), 90..100, inside.clone(), 0..10, far..far + 5]),
            [(0..100, vec![0..10, 90..100]), (far..far + 5, vec![far..far + 5, inside]), (long.clone(), vec![long])]
        );
    }
}
