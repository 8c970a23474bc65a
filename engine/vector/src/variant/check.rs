//! The check of stored variants, which another tool may have written.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_buffer::NullBuffer;
use arrow_schema::DataType as Arrow;

use super::{Content, Variant};
use crate::kernel::Input;
use crate::{Batch, DataType, Result, ValueError};

/// JSON nests half as deep, which leaves room for what queries wrap around it.
const MAX_DEPTH: usize = 2000;

impl Batch {
    /// Refuses a variant, at any depth of any column, that functions could not read.
    pub fn check_variants(&self) -> Result<()> {
        if self.columns().iter().all(|column| is_sound(column, None)) {
            return Ok(());
        }
        let message = "a stored variant is damaged, nests over 2,000 deep, or holds a UUID, a time or nanoseconds";
        Err(ValueError::new("MALFORMED_VARIANT", message))
    }
}

/// `outer` has the NULLs of the structs around `array`.
fn is_sound(array: &dyn Array, outer: Option<&NullBuffer>) -> bool {
    match array.data_type() {
        Arrow::List(_) => is_sound(array.as_list::<i32>().values(), None),
        Arrow::Map(..) => is_sound(array.as_map().values(), None),
        Arrow::Struct(fields) => {
            let nulls = NullBuffer::union(outer, array.nulls());
            if DataType::of_parts(fields) != Some(DataType::Variant) {
                return array.as_struct().columns().iter().all(|field| is_sound(field, nulls.as_ref()));
            }
            let rows = (0..array.len()).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
            let parts = Variant::values(array);
            let mut variants = rows.map(|row| Variant::read(parts, row));
            variants.all(|variant| {
                variant.metadata.first().is_some_and(|head| head & 15 == 1) && size(variant, 0).is_some()
            })
        }
        _ => true,
    }
}

/// The bytes that a sound value takes. Items that add up to more overlap, and could unfold without bound.
fn size(variant: Variant, depth: usize) -> Option<usize> {
    let (content, length) = variant.decode().filter(|_| depth <= MAX_DEPTH)?;
    let (Content::Object(items) | Content::Array(items)) = content else { return Some(length) };
    let (mut left, mut before) = (items.values.len(), None::<&str>);
    for at in 0..items.len {
        left = left.checked_sub(size(items.value(at), depth + 1)?)?;
        if matches!(content, Content::Object(_)) {
            let key = str::from_utf8(items.key_bytes(at)?).ok()?;
            if before.replace(key).is_some_and(|before| before > key && before.encode_utf16().gt(key.encode_utf16())) {
                return None;
            }
        }
    }
    Some(length)
}
