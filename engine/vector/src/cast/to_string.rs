//! The cast to `STRING`.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;

use super::{Rules, nested};
use crate::call::Kernel;
use crate::kernel::Args;
use crate::{DataType, Field, Result, text};

pub(super) fn conversion(from: &DataType, rules: Rules) -> Option<Kernel> {
    let spelled = if rules == Rules::Legacy { with_fine_decimals_spelled(from) } else { from.clone() };
    let plain = Kernel::new([spelled.clone()], DataType::String, plain);
    Some(match from {
        DataType::Binary => Kernel::new([DataType::Binary], DataType::String, from_bytes),
        _ if spelled == *from => plain,
        &DataType::Decimal { scale, .. } => Kernel::new([from.clone()], DataType::String, move |args| {
            args.write1(|out, unscaled| text::write_java_decimal(out, unscaled, scale))
        }),
        _ => nested::conversion(from, &spelled, rules)?.then(plain),
    })
}

fn plain(args: &Args) -> Result<ArrayRef> {
    let array = args.array(0)?;
    args.write_rows(args.nulls(), |out, row| text::write_text(out, &array, row, args.zone()))
}

/// Bytes that are all UTF-8 stay where they are.
fn from_bytes(args: &Args) -> Result<ArrayRef> {
    match args.array(0)?.as_binary_view().clone().to_string_view() {
        Ok(texts) => Ok(Arc::new(texts)),
        Err(_) => plain(args),
    }
}

/// `data_type`, with a string for each decimal that may need an exponent.
fn with_fine_decimals_spelled(data_type: &DataType) -> DataType {
    let inner = with_fine_decimals_spelled;
    match data_type {
        DataType::Decimal { scale, .. } if *scale > text::PLAIN_PLACES => DataType::String,
        DataType::Array(element) => DataType::array(inner(element)),
        DataType::Map(key, value) => DataType::map(inner(key), inner(value)),
        DataType::Struct(fields) => {
            DataType::Struct(fields.iter().map(|field| Field::new(&field.name, inner(&field.data_type))).collect())
        }
        other => other.clone(),
    }
}
