//! A column of any type as variants. Structs and maps become objects.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};

use super::Rules;
use crate::kernel::{Args, cell, entries, with_integer};
use crate::variant::{Builder, Content, Variant, build_variants};
use crate::{DataType, Result};

pub(crate) fn to_variants(args: &Args, rules: Rules) -> Result<ArrayRef> {
    let array = args.array(0)?;
    build_variants(args, rules, |out, row| add(out, &array, &args.takes[0], row))
}

fn add(out: &mut Builder, array: &dyn Array, data_type: &DataType, row: usize) -> Result<()> {
    let open = out.open();
    let content = match *data_type {
        _ if array.is_null(row) => Content::Null,
        DataType::Void => Content::Null,
        DataType::Boolean => Content::Boolean(cell(array, row)),
        DataType::Float => Content::Float(cell(array, row)),
        DataType::Double => Content::Double(cell(array, row)),
        DataType::Decimal { scale, .. } => Content::Decimal { unscaled: cell(array, row), scale },
        DataType::String => Content::String(cell(array, row)),
        DataType::Binary => Content::Binary(cell(array, row)),
        DataType::Date => Content::Date(cell(array, row)),
        DataType::Timestamp => Content::Timestamp(cell(array, row)),
        DataType::TimestampNtz => Content::TimestampNtz(cell(array, row)),
        DataType::Variant => cell::<Variant>(array, row).content(),
        DataType::Array(ref element) => {
            let list = array.as_list::<i32>();
            for at in entries(list.offsets(), row) {
                out.start_element();
                add(out, list.values(), element, at)?;
            }
            return out.close_array(open);
        }
        DataType::Map(_, ref value) => {
            let map = array.as_map();
            for at in entries(map.offsets(), row) {
                out.start_member(cell(map.keys(), at));
                add(out, map.values(), value, at)?;
            }
            return out.close_object(open);
        }
        DataType::Struct(ref fields) => {
            for (field, column) in fields.iter().zip(array.as_struct().columns()) {
                out.start_member(&field.name);
                add(out, column, &field.data_type, row)?;
            }
            return out.close_object(open);
        }
        ref integer => with_integer!(integer, T => Content::Integer(Into::into(cell::<T>(array, row)))),
    };
    out.add(content)
}
