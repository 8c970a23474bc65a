//! The windows of `GROUP BY window(time, '10 minutes')`.

use multiversion::multiversion;

use super::prelude::*;
use crate::kernel::{Input, list_array, offsets_of, primitive_array, struct_array};
use crate::library::operators::date_shifts::in_range;
use crate::{Field, Vector};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["window_starts"],
        about: "Every window that holds a time, given their length, slide and offset in microseconds.",
        example: (
            "window_starts('2024-01-01 00:00:03', 2000000, 2000000, 0)",
            "[{2024-01-01 00:00:02, 2024-01-01 00:00:04}]",
        ),
        forms: Custom(|site| {
            let (time, window) = types(site.exactly::<4>()?[0]);
            let takes = site.takes(0, &[time, BIGINT, BIGINT, BIGINT])?;
            let returns = DataType::array(window.clone());
            Ok(Kernel::new(takes, returns, move |args| windows(args, &window)).can_fail(true))
        }),
    },
    Function {
        names: &["tumbling_window"],
        about: "The one window that holds a time, given the windows' length and offset in microseconds.",
        example: ("tumbling_window('2024-01-01 00:00:03', 2000000, 0)", "{2024-01-01 00:00:02, 2024-01-01 00:00:04}"),
        forms: Custom(|site| {
            let (time, window) = types(site.exactly::<3>()?[0]);
            Ok(Kernel::new(site.takes(0, &[time, BIGINT, BIGINT])?, window, tumbling_window).can_fail(true))
        }),
    },
];

/// The types of a time, and of its window.
fn types(given: &DataType) -> (DataType, DataType) {
    let time = if given == &TIMESTAMP_NTZ { TIMESTAMP_NTZ } else { TIMESTAMP };
    let window = DataType::Struct(["start", "end"].map(|name| Field::new(name, time.clone())).into());
    (time, window)
}

fn not_positive() -> ValueError {
    ValueError::new("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "a window's length and slide must be greater than zero")
}

fn tumbling_window(args: &Args) -> Result<ArrayRef> {
    let (columns, nulls) = ([0, 1, 2].map(|at| args.column::<i64>(at)), args.nulls());
    let is_plain = nulls.is_none() && args.vectors[1..].iter().all(Vector::is_constant);
    let close = || of_close_times(i64::values(args.vectors[0].values()), columns[1].value(0), columns[2].value(0));
    let mut bounds = is_plain.then(close).flatten();
    if bounds.is_none() {
        let [starts, ends] = bounds.insert([vec![0; args.rows], vec![0; args.rows]]);
        for row in (0..args.rows).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))) {
            [starts[row], ends[row]] = window_of(columns[0].value(row), columns[1].value(row), columns[2].value(row))?;
        }
    }
    let bounds = bounds.into_iter().flatten().map(|times| primitive_array(times, None, &args.takes[0]));
    struct_array(bounds.collect(), args.rows, nulls, args.returns)
}

fn window_of(time: i64, length: i64, offset: i64) -> Result<[i64; 2]> {
    if length <= 0 {
        return Err(not_positive());
    }
    let start = in_range(time.checked_sub(in_range(time.checked_sub(offset))?.rem_euclid(length)))?;
    Ok([start, in_range(start.checked_add(length))?])
}

/// The starts and the ends, if the times lie within about half an hour of the first, as a stream's mostly do. Their
/// distances then have 32 bits, and a multiplication does for the division.
fn of_close_times(times: &[i64], length: i64, offset: i64) -> Option<[Vec<i64>; 2]> {
    const REACH: i64 = 1 << 31;
    let [base, _] = window_of(times.first()?.checked_sub(REACH)?, length, offset).ok()?;
    window_of(base.checked_add(2 * REACH)?, length, offset).ok()?;
    let short = u32::try_from(length).ok().filter(|length| *length >= 2)?;
    let mut starts = times.to_vec();
    if !round_down(&mut starts, base, short) {
        return None;
    }
    let ends = starts.iter().map(|start| start + length).collect();
    Some([starts, ends])
}

/// To whole lengths from `base`. False if a time is not within 32 bits after it.
#[multiversion(targets("x86_64+avx2"))]
fn round_down(times: &mut [i64], base: i64, length: u32) -> bool {
    // A quotient is then at most one too small. Products of 32 bits are what vector instructions have.
    let (reciprocal, mut all_bits) = (((1_u64 << 32) / u64::from(length)) as u32, 0);
    for time in times {
        let distance = time.wrapping_sub(base);
        let quotient = ((u64::from(distance as u32) * u64::from(reciprocal)) >> 32) as u32;
        let rest = distance.wrapping_sub((u64::from(quotient) * u64::from(length)).cast_signed());
        *time = time.wrapping_sub(if rest < length.into() { rest } else { rest - i64::from(length) });
        all_bits |= distance;
    }
    all_bits >> 32 == 0
}

/// A slide far shorter than the length multiplies the rows. Past this many in one batch it is refused.
const MOST_WINDOWS: usize = 1 << 25;

fn windows(args: &Args, window: &DataType) -> Result<ArrayRef> {
    let (columns, nulls) = ([0, 1, 2, 3].map(|at| args.column::<i64>(at)), args.nulls());
    let (mut starts, mut ends, mut row_ends) = (Vec::new(), Vec::new(), Vec::with_capacity(args.rows));
    for row in 0..args.rows {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
            let [time, length, slide, offset] = columns.map(|column| column.value(row));
            if length <= 0 || slide <= 0 {
                return Err(not_positive());
            }
            if (length / slide) as usize > MOST_WINDOWS.saturating_sub(starts.len()) {
                let message = format!("each time lies in {} windows; use a longer slide", length / slide);
                return Err(ValueError::new("COLLECTION_SIZE_LIMIT_EXCEEDED", message));
            }
            let since_last_start = in_range(time.checked_sub(offset))?.rem_euclid(slide);
            for since_start in (since_last_start..length).step_by(slide as usize) {
                starts.push(in_range(time.checked_sub(since_start))?);
                ends.push(in_range(time.checked_add(length - since_start))?);
            }
        }
        row_ends.push(starts.len());
    }
    let count = starts.len();
    let bounds = [starts, ends].map(|times| primitive_array(times, None, &args.takes[0]));
    list_array(offsets_of(row_ends)?, struct_array(bounds.into(), count, None, window)?, nulls, args.returns)
}

#[cfg(test)]
mod tests {
    use super::{of_close_times, window_of};

    #[test]
    fn close_times_get_the_windows_that_dividing_gives() {
        for (length, offset) in [(2, 1), (7, -3), (1 << 20, 0), (60_000_000, 15_000_000), (999_999_937, 5)] {
            for first in [-1_700_000_000_000_001_i64, 0, 1_700_000_000_000_000] {
                let [start, end] = window_of(first + 1_000_000_000, length, offset).unwrap();
                let times = [first, first - (1 << 31), first + 1, start - 1, start];
                let [starts, ends] = of_close_times(&times, length, offset).unwrap();
                let expected = times.map(|time| window_of(time, length, offset).unwrap());
                assert_eq!(Vec::from_iter(starts.into_iter().zip(ends).map(<[i64; 2]>::from)), expected);
                assert_eq!(of_close_times(&[first, end + (1 << 32)], length, offset), None);
            }
        }
    }
}
