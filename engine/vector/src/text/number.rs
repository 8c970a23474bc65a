//! Booleans, integers and decimals.

use super::trim;
use crate::decimal::{Digits, MAX_PRECISION, power_of_ten};

/// `t`, `true`, `y`, `yes`, `1` and their opposites, in any letter case.
pub(crate) fn parse_boolean(text: &str) -> Option<bool> {
    let text = trim(text);
    let is_any = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    is_any(["true", "t", "yes", "y", "1"]).then_some(true).or(is_any(["false", "f", "no", "n", "0"]).then_some(false))
}

/// An optional sign, and digits.
pub(crate) fn parse_integer(text: &str) -> Option<i64> {
    trim(text).parse().ok()
}

/// With ANSI mode off a fraction may follow, and is dropped.
pub(crate) fn truncate_to_integer(text: &str) -> Option<i64> {
    match trim(text).split_once('.') {
        None => parse_integer(text),
        Some((_, fraction)) if !fraction.bytes().all(|byte| byte.is_ascii_digit()) => None,
        Some(("" | "+" | "-", _)) => Some(0),
        Some((whole, _)) => whole.parse().ok(),
    }
}

/// The unscaled value of text such as `-1.25` or `1e3`, rounded half up; `None` also if it does not fit.
pub fn parse_decimal(text: &str, precision: u8, scale: u8) -> Option<i128> {
    read_decimal(text, Digits { precision: precision.min(MAX_PRECISION), scale }).ok()
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum NotADecimal {
    Malformed,
    OutOfRange,
}

pub(crate) fn read_decimal(text: &str, target: Digits) -> Result<i128, NotADecimal> {
    let text = trim(text);
    let (mantissa, exponent) = match text.bytes().position(|byte| byte | 0x20 == b'e') {
        Some(at) => (&text[..at], text[at + 1..].parse::<i32>().map_err(|_| NotADecimal::Malformed)?),
        None => (text, 0),
    };
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let mut digits = whole.bytes().chain(fraction.bytes()).map(|byte| byte.wrapping_sub(b'0'));
    let count = whole.len() + fraction.len();
    if count == 0 || digits.clone().any(|digit| digit > 9) {
        return read_decimal(&with_ascii_digits(text).ok_or(NotADecimal::Malformed)?, target);
    }

    // The result's digits are the first `kept` of the text's, with zeros after those run out.
    let Ok(kept) = usize::try_from(whole.len() as i64 + i64::from(exponent) + i64::from(target.scale)) else {
        return Ok(0);
    };
    let mut value = 0;
    for digit in digits.by_ref().take(kept) {
        if value >= power_of_ten(MAX_PRECISION - 1) {
            return Err(NotADecimal::OutOfRange);
        }
        value = value * 10 + i128::from(digit);
    }
    value += i128::from(digits.next().is_some_and(|digit| digit >= 5));
    let zeros = kept.saturating_sub(count).min(MAX_PRECISION.into()) as u8;
    let value = value.checked_mul(power_of_ten(zeros)).filter(|value| target.holds(*value));
    value.map(|value| if text.starts_with('-') { -value } else { value }).ok_or(NotADecimal::OutOfRange)
}

/// Java's decimals, unlike its other numbers, may be written in the digits of any script. `None` if `text` has no such.
#[cold]
fn with_ascii_digits(text: &str) -> Option<String> {
    const ZEROS: [u32; 36] = [
        0x0660, 0x06F0, 0x07C0, 0x0966, 0x09E6, 0x0A66, 0x0AE6, 0x0B66, 0x0BE6, 0x0C66, 0x0CE6, 0x0D66, 0x0DE6, 0x0E50,
        0x0ED0, 0x0F20, 0x1040, 0x1090, 0x17E0, 0x1810, 0x1946, 0x19D0, 0x1A80, 0x1A90, 0x1B50, 0x1BB0, 0x1C40, 0x1C50,
        0xA620, 0xA8D0, 0xA900, 0xA9D0, 0xA9F0, 0xAA50, 0xABF0, 0xFF10,
    ];
    let digit = |c: char| ZEROS.iter().find_map(|&zero| char::from_digit(u32::from(c).checked_sub(zero)?, 10));
    let ascii: String = text.chars().map(|c| if c.is_ascii() { c } else { digit(c).unwrap_or(c) }).collect();
    (ascii != text).then_some(ascii)
}

/// Every digit of the scale, and never an exponent.
pub(crate) fn write_decimal(out: &mut String, unscaled: i128, scale: u8) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(unscaled.unsigned_abs());
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale.into()));
    if unscaled < 0 {
        out.push('-');
    }
    out.push_str(if whole.is_empty() { "0" } else { whole });
    if scale > 0 {
        out.push('.');
        out.extend(std::iter::repeat_n('0', usize::from(scale) - fraction.len()));
        out.push_str(fraction);
    }
}

/// Java gives an exponent to a decimal whose first digit lies further behind the point than this.
pub(crate) const PLAIN_PLACES: u8 = 6;

/// As Java's `BigDecimal.toString`: `0E-18`, `1.20E-7`.
pub(crate) fn write_java_decimal(out: &mut String, unscaled: i128, scale: u8) {
    let after_first = unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as u8;
    match scale.saturating_sub(after_first) {
        ..=PLAIN_PLACES => write_decimal(out, unscaled, scale),
        exponent => {
            write_decimal(out, unscaled, after_first);
            out.extend(["E-", itoa::Buffer::new().format(exponent)]);
        }
    }
}

/// At least `width` digits.
pub(super) fn write_padded(out: &mut String, value: u32, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
}
