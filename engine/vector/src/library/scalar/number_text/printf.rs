//! The formats of Java's `Formatter`: `%[argument$][flags][width][.precision]conversion`.
//!
//! Spark hands Java its values as it stores them, so a date is its number of days, and a timestamp its microseconds.

use std::fmt::Write;

use super::figure::Figure;
use super::{run, skip};
use crate::kernel::{Integer, Prepared, with_integer};
use crate::library::prelude::*;
use crate::library::scalar::string_building::{check_length, repeat};
use crate::library::scalar::substrings::Units;
use crate::text::{write_java_decimal, write_text};

pub(super) fn bind(site: &Site) -> Result<Kernel> {
    site.expect_count(1..=usize::MAX)?;
    let mut wanted: Vec<_> = site.types().cloned().collect();
    wanted[0] = STRING;
    let is_plain = |value: &&DataType| {
        value.is_numeric()
            || value.is_datetime()
            || matches!(value, DataType::Void | DataType::Boolean | DataType::String)
    };
    if let Some(other) = wanted.iter().find(|value| !is_plain(value)) {
        return Err(ValueError::unsupported(format!("`format_string` of {other}, without a cast to string,")));
    }
    let formats = Prepared::new(site.text(0), parse)?;
    let body = move |args: &Args| {
        let (sources, mut formats, mut field) = (args.column::<&str>(0), formats.reader(), String::new());
        args.write_rows(args.nulls_of(0), |out, row| {
            formats.get(sources.value(row))?.iter().try_for_each(|piece| match piece {
                Piece::Text(text) => repeat(out, text, 1),
                Piece::Field(specifier) => specifier.write(out, &mut field, args, row),
            })
        })
    };
    Ok(Kernel::new(site.takes(0, &wanted)?, STRING, body).can_fail(true))
}

enum Piece {
    Text(String),
    Field(Specifier),
}

struct Specifier {
    source: String,
    /// Its position in the call, whose first argument is the format; 0 if it takes none.
    argument: usize,
    flags: String,
    width: usize,
    precision: Option<usize>,
    /// In small letters.
    conversion: char,
    in_capitals: bool,
}

fn parse(mut format: &str) -> Result<Vec<Piece>> {
    let (rest, mut pieces) = (&mut format, Vec::new());
    let (mut in_turn, mut previous) = (0, None);
    loop {
        pieces.push(Piece::Text(run(rest, |c| c != '%').to_owned()));
        let start = *rest;
        if !skip(rest, "%") {
            return Ok(pieces);
        }
        let digits = |rest: &mut &str| {
            Some(run(rest, |c| c.is_ascii_digit())).filter(|run| !run.is_empty()).map(str::parse::<i32>)
        };
        let has_position = rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('$');
        let position = if has_position { digits(rest).filter(|_| skip(rest, "$")) } else { None };
        let flags = run(rest, |c| "-#+ 0,(<".contains(c));
        let width = digits(rest);
        let precision = skip(rest, ".").then(|| digits(rest).and_then(std::result::Result::ok));
        let letter = rest.chars().next().unwrap_or_default();
        *rest = rest.strip_prefix(letter).unwrap_or(rest);

        let source = &start[..start.len() - rest.len()];
        let invalid = || ValueError::new("INVALID_FORMAT", format!("'{source}' is not a valid format specifier"));
        let (position, width) =
            (position.transpose().map_err(|_| invalid())?, width.transpose().map_err(|_| invalid())?);
        let precision = precision.map(|digits| digits.ok_or_else(invalid)).transpose()?;
        if position == Some(0) {
            return Err(ValueError::new("INVALID_PARAMETER_VALUE.ZERO_INDEX", "a format counts its arguments from 1$"));
        }
        let (allowed, has_precision) = match letter {
            's' | 'S' | 'b' | 'B' => ("-<", true),
            'c' | 'C' | '%' => ("-<", false),
            'n' if width.is_none() => ("", false),
            'd' => ("-+ 0,(<", false),
            'o' | 'x' | 'X' => ("-#0<", false),
            'e' | 'E' => ("-#+ 0(<", true),
            'f' => ("-#+ 0,(<", true),
            'g' | 'G' => ("-+ 0,(<", true),
            'a' | 'A' | 'h' | 'H' | 't' | 'T' => {
                return Err(ValueError::unsupported(format!("the conversion %{letter}")));
            }
            _ => return Err(invalid()),
        };
        let has_all = |these: &str| these.chars().all(|flag| flags.contains(flag));
        if flags.chars().any(|flag| !allowed.contains(flag) || flags.matches(flag).count() > 1)
            || (precision.is_some() && !has_precision)
            || (width.is_none() && flags.contains(['-', '0']))
            || has_all("-0")
            || has_all("+ ")
        {
            return Err(invalid());
        }
        let (width, precision) = (width.unwrap_or(0) as usize, precision.map(|digits| digits as usize));
        check_length(width)?;
        let argument = match position {
            _ if matches!(letter, '%' | 'n') => 0,
            _ if flags.contains('<') => previous.ok_or_else(invalid)?,
            Some(position) => position as usize,
            None => {
                in_turn += 1;
                in_turn
            }
        };
        previous = if argument > 0 { Some(argument) } else { previous };
        pieces.push(Piece::Field(Specifier {
            source: source.to_owned(),
            argument,
            flags: flags.to_owned(),
            width,
            precision,
            conversion: letter.to_ascii_lowercase(),
            in_capitals: letter.is_ascii_uppercase(),
        }));
    }
}

impl Specifier {
    /// `field` is room to work in.
    fn write(&self, out: &mut String, field: &mut String, args: &Args, row: usize) -> Result<()> {
        field.clear();
        self.convert(field, args, row)?;
        let fill = self.width.saturating_sub(field.length()) as i32;
        let (before, after) = if self.has('-') { (0, fill) } else { (fill, 0) };
        repeat(out, " ", before)?;
        if self.in_capitals {
            out.extend(field.chars().flat_map(char::to_uppercase));
        } else {
            out.push_str(field);
        }
        repeat(out, " ", after)
    }

    fn convert(&self, out: &mut String, args: &Args, row: usize) -> Result<()> {
        let at = self.argument;
        let invalid = |problem: &str| ValueError::new("INVALID_FORMAT", format!("'{}' {problem}", self.source));
        let vector = args.vectors.get(at).ok_or_else(|| invalid("has no argument"))?;
        let data_type = match &args.takes[at] {
            DataType::Date => &INT,
            time if time.is_datetime() => &BIGINT,
            other => other,
        };
        let is_null = *data_type == DataType::Void || vector.values().is_null(vector.position(row));
        let integer = || with_integer!(data_type, T => (args.column::<T>(at).value(row).wide() as i64, T::BITS));
        match (self.conversion, data_type) {
            ('%', _) => out.push('%'),
            ('n', _) => out.push('\n'),
            ('b', _) if is_null => out.push_str("false"),
            _ if is_null => out.push_str("null"),
            ('b', other) if *other != BOOLEAN => out.push_str("true"),
            ('s', _) if data_type.is_integral() => out.push_str(itoa::Buffer::new().format(integer().0)),
            ('s', DataType::Decimal { scale, .. }) => {
                write_java_decimal(out, args.column::<i128>(at).value(row), *scale);
            }
            ('s' | 'b', _) => write_text(out, vector.values(), vector.position(row), args.zone()),
            ('c', DataType::TinyInt | DataType::SmallInt | DataType::Int) => {
                out.push(char::from_u32(integer().0 as u32).ok_or_else(|| invalid("got no code point"))?);
            }
            ('d' | 'o' | 'x', _) if data_type.is_integral() => return self.write_integer(out, integer()),
            ('e' | 'f' | 'g', DataType::Float) => {
                return self.write_double(out, args.column::<f32>(at).value(row).into());
            }
            ('e' | 'f' | 'g', DataType::Double) => return self.write_double(out, args.column::<f64>(at).value(row)),
            ('e' | 'f' | 'g', DataType::Decimal { scale, .. }) => {
                return self.write_real(out, Figure::of_decimal(args.column::<i128>(at).value(row), *scale));
            }
            _ => return Err(invalid(&format!("cannot write a value of {}", args.takes[at]))),
        }
        // The precision cuts any text short, even the `null` that stands for a number.
        out.truncate(out.cut(self.precision.unwrap_or(usize::MAX)).0.len());
        Ok(())
    }

    fn write_integer(&self, out: &mut String, (value, bits): (i64, u32)) -> Result<()> {
        if self.conversion == 'd' {
            return self
                .signed(out, value < 0, |out| Figure::of_decimal(value.into(), 0).write(out, 1, self.group(), 0));
        }
        let (unsigned, is_octal) = (value.cast_unsigned() & (u64::MAX >> (64 - bits)), self.conversion == 'o');
        if self.has('#') {
            out.push_str(if is_octal { "0" } else { "0x" });
        }
        let start = out.len();
        if is_octal { write!(out, "{unsigned:o}") } else { write!(out, "{unsigned:x}") }
            .expect("a string takes any text");
        self.fill_with_zeros(out, start);
        Ok(())
    }

    fn write_double(&self, out: &mut String, value: f64) -> Result<()> {
        if value.is_finite() {
            return self.write_real(out, Figure::of_double(value));
        }
        let (before, after) = self.signs(value < 0.0);
        out.extend(if value.is_nan() { ["", "NaN", ""] } else { [before, "Infinity", after] });
        Ok(())
    }

    fn write_real(&self, out: &mut String, figure: Figure) -> Result<()> {
        let precision = self.precision.unwrap_or(6) as i64;
        let half_up = |decimals| figure.round(decimals, |_| true);
        // `g` counts all digits, and has an exponent only where the number would be very small or lose whole digits.
        let decimals = if self.conversion == 'g' { precision.max(1) - 1 } else { precision };
        let rounded = half_up(if self.conversion == 'f' { decimals } else { decimals - figure.magnitude() });
        let power = rounded.magnitude();
        let (exponent, decimals) = match self.conversion {
            'f' => (None, decimals),
            'g' if (-4..=decimals).contains(&power) => (None, decimals - power),
            _ => (Some(power), decimals),
        };
        let mantissa = Figure { exponent: rounded.exponent - exponent.unwrap_or(0), ..rounded };
        self.signed(out, figure.is_negative, |out| {
            mantissa.write(out, 1, self.group(), decimals as usize)?;
            if decimals == 0 && self.has('#') {
                out.push('.');
            }
            if let Some(exponent) = exponent {
                write!(out, "e{exponent:+03}").expect("a string takes any text");
            }
            Ok(())
        })
    }

    fn signed(
        &self,
        out: &mut String,
        is_negative: bool,
        digits: impl FnOnce(&mut String) -> Result<()>,
    ) -> Result<()> {
        let (before, after) = self.signs(is_negative);
        out.push_str(before);
        digits(out)?;
        out.push_str(after);
        self.fill_with_zeros(out, before.len());
        Ok(())
    }

    fn signs(&self, is_negative: bool) -> (&'static str, &'static str) {
        match is_negative {
            true if self.has('(') => ("(", ")"),
            true => ("-", ""),
            false if self.has('+') => ("+", ""),
            false if self.has(' ') => (" ", ""),
            false => ("", ""),
        }
    }

    /// The digits begin at `start`.
    fn fill_with_zeros(&self, out: &mut String, start: usize) {
        const ZEROS: &str = "00000000000000000000000000000000";
        let missing = if self.has('0') { self.width.saturating_sub(out.len()) } else { 0 };
        match ZEROS.get(..missing) {
            Some(zeros) => out.insert_str(start, zeros),
            None => out.insert_str(start, &"0".repeat(missing)),
        }
    }

    fn group(&self) -> usize {
        if self.has(',') { 3 } else { 0 }
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }
}
