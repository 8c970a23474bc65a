//! Numbers to and from text, in three languages of formats: Java's `Formatter` and `DecimalFormat`, and SQL's pictures.

mod decimal_format;
mod figure;
mod picture;
mod printf;

use self::decimal_format::DecimalFormat;
use self::figure::Figure;
use self::picture::Picture;
use super::prelude::*;
use super::{date_text, encodings, radix};
use crate::decimal::Digits;
use crate::kernel::Prepared;
use crate::library::operators::arithmetic::number_argument;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["format_string", "printf"],
        about: "Values written by a format of Java's `Formatter`, such as `%s`, `%05d` or `%,.2f`.",
        example: ("format_string('%s owes %,.2f', 'Ana', 1234.5D)", "Ana owes 1,234.50"),
        forms: Custom(printf::bind),
    },
    Function {
        names: &["format_number"],
        about: "A number with commas and so many decimals, or written by a pattern of Java's `DecimalFormat`.",
        example: ("format_number(1234567.891, 2)", "1,234,567.89"),
        forms: Custom(format_number),
    },
    Function {
        names: &["to_char", "to_varchar"],
        about: "A number written by a picture of `0 9 , G . D $ S MI PR`; a time by a pattern; or a binary value as \
                'hex', 'base64' or 'utf-8'.",
        example: ("to_char(-1234.5, '9,999.00MI')", "1,234.50-"),
        forms: Custom(to_char),
    },
    Function {
        names: &["to_number"],
        about: "The decimal that a text spells by a picture of `to_char`.",
        example: ("to_number('$1,234.5', '$9,999.99')", "1234.50"),
        forms: Custom(|site| to_number(site, true)),
    },
    Function {
        names: &["try_to_number"],
        about: "As `to_number`, but NULL for a text that does not fit the picture.",
        example: ("try_to_number('12x', '999') IS NULL", "true"),
        forms: Custom(|site| to_number(site, false)),
    },
];

fn format_number(site: &Site) -> Result<Kernel> {
    let [_, format] = site.exactly()?;
    let number = match number_argument(site)? {
        DataType::Float => DOUBLE,
        integer if integer.is_integral() => Digits::of(&integer).map_or(integer, Digits::data_type),
        number => number,
    };
    let takes = site.takes(0, &[number, if *format == STRING { STRING } else { INT }])?;
    let patterns = Prepared::new(site.text(1), DecimalFormat::new)?;
    let body = move |args: &Args| {
        let write = |out: &mut String, format: &DecimalFormat, row| match args.takes[0] {
            DataType::Decimal { scale, .. } => {
                format.write_decimal(out, Figure::of_decimal(args.column::<i128>(0).value(row), scale))
            }
            _ => format.write_double(out, args.column::<f64>(0).value(row)),
        };
        if args.takes[1] == INT {
            let decimals = args.column::<i32>(1);
            return args.write_rows(args.nulls(), |out, row| {
                let decimals = usize::try_from(decimals.value(row)).ok()?;
                Some(write(out, &DecimalFormat::with_decimals(decimals), row))
            });
        }
        let (sources, mut patterns) = (args.column::<&str>(1), patterns.reader());
        args.write_rows(args.nulls(), |out, row| write(out, patterns.get(sources.value(row))?, row))
    };
    Ok(Kernel::new(takes, STRING, body).can_fail(true))
}

fn to_char(site: &Site) -> Result<Kernel> {
    let digits = match site.exactly()? {
        [time, _] if time.is_datetime() => return date_text::date_format(site),
        [DataType::Binary, _] => return binary_to_char(site),
        [other, _] => Digits::for_any(other),
    };
    let (takes, picture) = (site.takes(0, &[digits.data_type(), STRING])?, picture(site)?);
    Ok(Kernel::new(takes, STRING, move |args| {
        args.write1(|out, value| {
            picture.as_ref().map(|picture| picture.write(out, Figure::of_decimal(value, digits.scale)))
        })
    }))
}

fn binary_to_char(site: &Site) -> Result<Kernel> {
    let format = site.expect_constant(1)?.as_str().unwrap_or_default();
    let body: Body = match format.trim().to_ascii_lowercase().as_str() {
        "hex" => |args| args.write1(radix::hex),
        "base64" => |args| args.write1(encodings::base64),
        "utf-8" => |args| {
            let malformed = || ValueError::new("MALFORMED_CHARACTER_CODING", "`to_char` got bytes that are not UTF-8");
            args.write1(|out, bytes| encodings::utf8(out, bytes).ok_or_else(malformed))
        },
        _ => {
            let problem = "writes a binary value as 'hex', 'base64' or 'utf-8'";
            return Err(site.mismatch("INVALID_PARAMETER_VALUE.BINARY_FORMAT", problem));
        }
    };
    Ok(Kernel::new([BINARY, STRING], STRING, body).can_fail(true))
}

fn to_number(site: &Site, fails: bool) -> Result<Kernel> {
    let (takes, picture) = (site.takes(0, &[STRING, STRING])?, picture(site)?);
    let returns = picture.as_ref().map_or(Ok(DataType::Decimal { precision: 10, scale: 0 }), Picture::data_type)?;
    let body = move |args: &Args| {
        let texts = args.column::<&str>(0);
        args.map_rows(args.nulls(), |row| match picture.as_ref().and_then(|picture| picture.read(texts.value(row))) {
            None if fails => {
                let (text, picture) = (args.show(0, row), args.show(1, row));
                let message = format!("{text} is not a number of the form {picture}; use try_to_number to get NULL");
                Err(ValueError::new("INVALID_FORMAT.MISMATCH_INPUT", message))
            }
            number => Ok(number),
        })
    };
    Ok(Kernel::new(takes, returns, body).can_fail(fails))
}

/// The second argument, unless it is NULL.
fn picture(site: &Site) -> Result<Option<Picture>> {
    let (constant, mut source) = (site.expect_constant(1)?, String::new());
    crate::text::write_text(&mut source, constant.array(), 0, &site.settings.time_zone);
    (!constant.is_null()).then(|| Picture::new(&source)).transpose()
}

/// Takes `text` off the start, if it is there.
fn skip(rest: &mut &str, text: &str) -> bool {
    rest.strip_prefix(text).map(|after| *rest = after).is_some()
}

/// Takes the characters at the start that pass `test`.
fn run<'a>(rest: &mut &'a str, test: impl Fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !test(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}
