//! Session windows.
//!
//! All open sessions of a key are one stored value, since a new row may join any of them. Each is its start and its
//! end (`i64`), and the length (`u64`) and the bytes of its saved group; numbers are little-endian. A timer, which is
//! the session's end and then the key, says when to look at the key again. A timer is not taken back when its session
//! grows: it then finds nothing to close. A closed session leaves the value at once, so that a purge can erase it.

use arrow_array::ArrayRef;
use deltaic_sql::plan::{Expr, StreamAggregate};
use deltaic_storage::state::Shard;
use deltaic_vector::{DataType, RowCodec, Rows};

use super::states::{Emitter, KeyForm, Merger, saved_group, saving, windows};
use super::{Records, open_rows, partial, pass_tag, scope, with_stored};
use crate::operators::buffer::Buffer;
use crate::records::{Record, ShardedRecords, encode};
use crate::stream::Pass;
use crate::stream::keyspaces::{NEVER, TIME_BYTES, scan_due, time_key, time_of};
use crate::{Error, Result};

pub(in crate::stream) const SESSIONS: &str = "sessions";
pub(in crate::stream) const TIMERS: &str = "timers";

/// A record's key is the keys but for the session, and its tag starts with the session's start and end.
pub(super) fn gather(pass: Pass, plan: &StreamAggregate) -> Result<Records> {
    let (own, others) = (&plan.keys[0].1, plan.keys[1..].iter().map(|(_, key)| key.clone()));
    let keys: Vec<Expr> = [own.clone().window_start(), own.clone().window_end()].into_iter().chain(others).collect();
    let rows = match plan.is_running() {
        true => pass.drop_timeless(open_rows(pass, plan, None)?, &keys[1], &scope(pass, plan)),
        false => open_rows(pass, plan, Some(&keys[1]))?,
    };
    let (sessions, codec) = (partial(pass, plan, rows, &keys, saving(plan))?, codec(plan));
    let [records] = pass.gather(sessions, |batch, [records]| {
        let ((keys, answers), mut saved) = (batch.columns().split_at(keys.len()), Vec::new());
        encode(&codec, keys, batch.rows()).iter().enumerate().try_for_each(|(row, encoded)| {
            saved_group(answers, row, &mut saved);
            let (bounds, key) = encoded.split_at(2 * TIME_BYTES);
            records.push(Shard::of(key), Record { key, tag: &[bounds, &pass_tag(pass)].concat(), values: &saved })
        })
    })?;
    Ok(records)
}

pub(super) fn settle(
    pass: Pass,
    plan: &StreamAggregate,
    close: bool,
    records: &ShardedRecords,
    emitted: &Buffer,
) -> Result<()> {
    let (stored, timers) = (pass.reader(SESSIONS), pass.reader(TIMERS));
    let closing = if close { (pass.late_until(), pass.closed_until()) } else { (i64::MIN, i64::MIN) };
    let restore = |keys: &mut Vec<ArrayRef>| {
        let starts = keys.remove(0);
        keys[0] = windows(&plan.keys[0].0.data_type, starts, keys[0].clone());
    };
    let form = KeyForm { codec: codec(plan), restore };
    pass.write_layers([SESSIONS, TIMERS], records.len(), |shard, [run, timer_run]| {
        let mut due = Rows::default();
        let mut note = |key: Option<&[u8]>| key.map(|key| due.push(key)).ok_or(Error::UnreadableState);
        match close {
            true => scan_due(&timers, shard, closing, |timer, _| note(timer.get(TIME_BYTES..)))?,
            false => stored.scan_range(shard, &[], |_| true, |key, _| note(Some(key)))?,
        }
        let records = records.take(shard)?;
        let records = records.sorted();
        let mut keys: Vec<_> = records.iter().map(|record| record.key).chain(due.iter()).collect();
        keys.sort();
        keys.dedup();

        let (mut emitter, mut merger) = (Emitter::new(plan, &form, shard, emitted), Merger::new(plan));
        let (mut rest, mut new_timers) = (&records[..], Vec::new());
        with_stored(&stored, shard, &keys, |at, stored| {
            let key = keys[at];
            let arrived;
            (arrived, rest) = rest.split_at(rest.iter().take_while(|record| record.key == key).count());
            let mut pieces = read(stored.unwrap_or_default()).ok_or(Error::UnreadableState)?;
            pieces.extend(arrived.iter().map(Session::of_record));

            let (sessions, mut open, mut last_end) = (unite(pieces), Vec::new(), NEVER);
            let has_changed = !arrived.is_empty() || sessions.first().is_some_and(|first| first.end <= closing.1);
            for session in sessions {
                if !close || session.end <= closing.1 {
                    emitter.emit(&[&time_key(session.start), &time_key(session.end), key].concat(), &session.parts)?;
                }
                if session.end > closing.1 && has_changed {
                    session.write(&mut merger, &mut open)?;
                    if close {
                        new_timers.push((session.end, key));
                        last_end = session.end;
                    }
                }
            }
            if open.is_empty() { Ok(()) } else { Ok(run.put_until(shard, key, last_end, &open)?) }
        })?;
        new_timers.sort_unstable();
        for (end, key) in new_timers {
            timer_run.put_until(shard, &[&time_key(end), key].concat(), end, &[])?;
        }
        emitter.flush()
    })?;
    [SESSIONS, TIMERS].into_iter().for_each(|part| pass.expire(part, closing.1));
    Ok(())
}

/// Of a session's start and end, and then the other keys.
fn codec(plan: &StreamAggregate) -> RowCodec {
    let others = plan.keys[1..].iter().map(|(_, key)| key.data_type.clone());
    RowCodec::keys([DataType::Timestamp, DataType::Timestamp].into_iter().chain(others))
}

struct Session<'a> {
    start: i64,
    end: i64,
    /// Saved groups.
    parts: Vec<&'a [u8]>,
}

impl<'a> Session<'a> {
    fn of_record(record: &Record<'a>) -> Self {
        Self { start: time_of(record.tag), end: time_of(&record.tag[TIME_BYTES..]), parts: vec![record.values] }
    }

    fn write(&self, merger: &mut Merger, out: &mut Vec<u8>) -> Result<()> {
        let mut saved = Vec::new();
        merger.merge(&self.parts, &mut saved)?;
        out.extend([self.start, self.end, saved.len() as i64].into_iter().flat_map(i64::to_le_bytes));
        out.extend(saved);
        Ok(())
    }
}

fn read(mut stored: &[u8]) -> Option<Vec<Session<'_>>> {
    let mut sessions = Vec::new();
    while !stored.is_empty() {
        let header = stored.split_off(..3 * size_of::<i64>())?.as_chunks().0;
        let [start, end, length] = [0, 1, 2].map(|at| i64::from_le_bytes(header[at]));
        sessions.push(Session { start, end, parts: vec![stored.split_off(..usize::try_from(length).ok()?)?] });
    }
    Some(sessions)
}

/// Makes one of those that overlap or touch, and gives them in the order of time.
fn unite(mut sessions: Vec<Session>) -> Vec<Session> {
    sessions.sort_by_key(|session| session.start);
    sessions.dedup_by(|later, earlier| {
        let meets = later.start <= earlier.end;
        if meets {
            earlier.end = earlier.end.max(later.end);
            earlier.parts.append(&mut later.parts);
        }
        meets
    });
    sessions
}
