//! The Rust types that a rule can take.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};
use arrow_array::{Array, BinaryViewArray, BooleanArray, StringViewArray};
use arrow_buffer::NullBuffer;

use crate::Vector;

/// A value as a rule sees it. A date is an `i32`, a timestamp an `i64`, and a decimal its unscaled `i128`.
/// A year-month interval is its `i32` of months, and a day-time interval its `i64` of microseconds.
pub(crate) trait Input<'a>: Copy {
    type Values: Copy;

    /// Whether the values lie in a plain slice.
    const IS_PRIMITIVE: bool = false;

    fn values(array: &'a dyn Array) -> Self::Values;
    fn read(values: Self::Values, row: usize) -> Self;

    /// Cuts a slice to `rows`, which shows the compiler that a loop over them needs no bounds checks.
    #[inline]
    fn head(values: Self::Values, _rows: usize) -> Self::Values {
        values
    }
}

pub(crate) fn cell<'a, T: Input<'a>>(array: &'a dyn Array, row: usize) -> T {
    T::read(T::values(array), row)
}

/// One argument, constant or flat.
#[derive(Clone, Copy)]
pub(crate) struct Column<'a, T: Input<'a>> {
    values: T::Values,
    nulls: Option<&'a NullBuffer>,
    /// Zero for a constant, which sends every row to its one value without a branch.
    mask: usize,
}

impl<'a, T: Input<'a>> Column<'a, T> {
    pub fn new(vector: &'a Vector) -> Self {
        let array = vector.values().as_ref();
        Self { values: T::values(array), nulls: array.nulls(), mask: if vector.is_constant() { 0 } else { usize::MAX } }
    }

    /// Arbitrary where the row is NULL.
    #[inline]
    pub fn value(&self, row: usize) -> T {
        T::read(self.values, row & self.mask)
    }

    /// A reader for a column that is not a constant. Unlike [`Self::value`], it lets a loop vectorize.
    #[inline]
    pub(super) fn flat(&self, rows: usize) -> impl Fn(usize) -> T + use<'a, T> {
        let values = T::head(self.values, rows);
        move |row| T::read(values, row)
    }

    #[inline]
    pub fn get(&self, row: usize) -> Option<T> {
        self.nulls.is_none_or(|nulls| nulls.is_valid(row & self.mask)).then(|| self.value(row))
    }
}

macro_rules! primitive_inputs {
    ($($native:ty: $arrow:ty $(| $other:ty)?;)*) => {$(
        impl<'a> Input<'a> for $native {
            type Values = &'a [$native];

            const IS_PRIMITIVE: bool = true;

            fn values(array: &'a dyn Array) -> Self::Values {
                let array = array.as_struct_opt().map_or(array, |interval| interval.column(0).as_ref());
                $(if let Some(array) = array.as_primitive_opt::<$other>() {
                    return array.values();
                })?
                array.as_primitive::<$arrow>().values()
            }

            #[inline]
            fn read(values: Self::Values, row: usize) -> Self {
                values[row]
            }

            #[inline]
            fn head(values: Self::Values, rows: usize) -> Self::Values {
                &values[..rows]
            }
        }
    )*};
}

primitive_inputs! {
    i8: Int8Type;
    i16: Int16Type;
    i32: Int32Type | Date32Type;
    i64: Int64Type | TimestampMicrosecondType;
    i128: Decimal128Type;
    f32: Float32Type;
    f64: Float64Type;
}

macro_rules! array_inputs {
    ($($native:ty: $array:ty, $downcast:ident;)*) => {$(
        impl<'a> Input<'a> for $native {
            type Values = &'a $array;

            fn values(array: &'a dyn Array) -> Self::Values {
                array.$downcast()
            }

            #[inline]
            fn read(values: Self::Values, row: usize) -> Self {
                values.value(row)
            }
        }
    )*};
}

array_inputs! {
    bool: BooleanArray, as_boolean;
    &'a str: StringViewArray, as_string_view;
    &'a [u8]: BinaryViewArray, as_binary_view;
}
