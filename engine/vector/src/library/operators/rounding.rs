//! Rounding to a number of places. Negative places count to the left of the point.

use arrow_array::new_null_array;

use super::arithmetic::{narrow, number_argument, overflow};
use super::prelude::*;
use crate::decimal::{Digits, MAX_PRECISION, Rounding, power_of_ten};
use crate::kernel::{Integer, with_integer};
use crate::text;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["round"],
        about: "The nearest number with `places` digits after the point (by default none); a tie goes away from zero.",
        example: ("round(2.345, 2)", "2.35"),
        forms: Custom(|site| to_places(site, number_argument(site)?, Rounding::HalfUp)),
    },
    Function {
        names: &["bround"],
        about: "As `round`, but a tie goes to the even digit.",
        example: ("bround(2.345, 2)", "2.34"),
        forms: Custom(|site| to_places(site, number_argument(site)?, Rounding::HalfEven)),
    },
    Function {
        names: &["rint"],
        about: "The nearest whole number, as a double; a tie goes to the even one.",
        example: ("rint(2.5)", "2.0"),
        forms: Overloads(&[Overload::new(&[DOUBLE], DOUBLE, |args| Ok(args.sweep1(f64::round_ties_even)))]),
    },
    Function {
        names: &["floor"],
        about: "The greatest whole number that is not above the argument; with `places`, a decimal of that scale.",
        example: ("floor(-0.5)", "-1"),
        forms: Custom(|site| directed(site, Rounding::Floor)),
    },
    Function {
        names: &["ceil", "ceiling"],
        about: "The least whole number that is not below the argument; with `places`, a decimal of that scale.",
        example: ("ceil(3.141, 2)", "3.15"),
        forms: Custom(|site| directed(site, Rounding::Ceiling)),
    },
];

fn directed(site: &Site, rounding: Rounding) -> Result<Kernel> {
    site.expect_count(1..=2)?;
    let number = number_argument(site)?;
    if site.args.len() == 2 {
        let decimal = Digits::of(&number).unwrap_or_else(|| Digits::for_any(&site.args[0].data_type));
        return to_places(site, decimal.data_type(), rounding);
    }
    Ok(match number {
        DataType::Decimal { scale: 0, .. } => Kernel::new([number.clone()], number, |args| args.array(0)),
        DataType::Decimal { .. } => return to_places(site, number, rounding),
        _ if number.is_integral() => Kernel::new([BIGINT], BIGINT, |args| args.array(0)),
        _ => Kernel::new([DOUBLE], BIGINT, move |args| {
            args.map1(|value: f64| match if rounding == Rounding::Floor { value.floor() } else { value.ceil() } {
                whole if args.settings.ansi && whole.abs() > i64::MAX as f64 => {
                    Err(overflow("ARITHMETIC_OVERFLOW", &format!("{whole:e}"), args))
                }
                whole => Ok(whole as i64),
            })
        })
        .can_fail(site.settings.ansi),
    })
}

fn to_places(site: &Site, number: DataType, rounding: Rounding) -> Result<Kernel> {
    let takes = site.takes(1, &[number.clone(), INT])?;
    let is_null = site.args.len() == 2 && site.expect_constant(1)?.is_null();
    let places = match site.integer(1).map(i32::try_from) {
        Some(Ok(places)) => places,
        None if site.args.len() == 1 || is_null => 0,
        _ => return Err(site.wrong_type(1, INT)),
    };
    let can_fail = places < 0 && Digits::of(&number).is_some();
    let returns = match number {
        DataType::Decimal { precision, scale } => {
            let whole = precision - scale + 1;
            let kept = places.clamp(0, scale.into()) as u8;
            let precision = (whole + kept).max(1i32.saturating_sub(places).clamp(0, MAX_PRECISION.into()) as u8);
            DataType::Decimal { precision: precision.min(MAX_PRECISION), scale: kept }
        }
        other => other,
    };
    let body = move |args: &Args| match (&args.takes[0], args.returns) {
        _ if is_null => Ok(new_null_array(&args.returns.to_arrow(), args.rows)),
        (DataType::Double, _) => args.map1(|value: f64| round_double(value, places, rounding)),
        (DataType::Float, _) => {
            args.map1(|value: f32| round_digits(value.into(), places, rounding).unwrap_or(value + 0.0))
        }
        (&DataType::Decimal { scale: from, .. }, &DataType::Decimal { precision, scale }) => args.map1(|value| {
            let result = Digits { precision, scale };
            let rounded = round_exact(value, from, places, rounding).filter(|rounded| result.holds(*rounded));
            rounded.ok_or_else(|| result.out_of_range("a rounded value"))
        }),
        (integer, _) => with_integer!(integer, T => {
            args.map1(|value: T| narrow::<T>(round_exact(value.wide(), 0, places, rounding).unwrap_or(0), args))
        }),
    };
    Ok(Kernel::new(takes, returns, body).can_fail(can_fail))
}

/// The result has the scale `places`, or `scale` if that is less, or none if that is negative.
fn round_exact(unscaled: i128, scale: u8, places: i32, rounding: Rounding) -> Option<i128> {
    let Ok(excess) = u64::try_from(i64::from(scale) - i64::from(places)) else { return Some(unscaled) };
    let zeros = places.min(0).unsigned_abs().min(MAX_PRECISION.into()) as u8;
    rounding.drop_digits(unscaled, excess).checked_mul(power_of_ten(zeros))
}

fn round_double(value: f64, places: i32, rounding: Rounding) -> f64 {
    // Away from a tie, rounding the scaled value picks the same digits, and one exact division gives their double.
    if let Ok(places @ ..=15) = u8::try_from(places) {
        let unit = power_of_ten(places) as i64 as f64;
        let scaled = value * unit;
        let nearest = (scaled + 0.5f64.copysign(scaled)) as i64 as f64;
        if scaled.abs() < 1e12 && (scaled - nearest).abs() < 0.499 {
            return nearest / unit;
        }
    }
    round_digits(value, places, rounding).unwrap_or(value + 0.0)
}

/// Spark rounds the digits that a double prints with, so 1.005 goes up. `None` if there is nothing to round.
fn round_digits<F: text::Float>(value: f64, places: i32, rounding: Rounding) -> Option<F> {
    let (digits, exponent) = value.is_finite().then(|| text::shortest_digits(value))?;
    let excess = u64::try_from(-i64::from(exponent) - i64::from(places)).ok()?;
    Some(text::nearest_float(rounding.drop_digits(digits.into(), excess), places.saturating_neg()))
}
