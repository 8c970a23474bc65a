//! Spark's types, and the one Arrow type that holds each of them in memory.

use std::fmt;
use std::sync::Arc;

use arrow_array::{ArrayRef, StructArray};
use arrow_buffer::NullBuffer;
use arrow_schema as arrow;
use serde::{Deserialize, Serialize};

use crate::IntervalFields;

/// Arrow has no types for intervals with fields, nor for variants. Each is held as a struct of its
/// [parts](DataType::parts), whose first field names the type under this key, so no struct of a user's looks the same.
const TYPE_KEY: &str = "deltaic.type";

/// The type of a value. Whatever stands inside an array, a struct or a map's values may be NULL.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DataType {
    /// The type of a bare `NULL`.
    Void,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    String,
    Binary,
    /// Days since 1970-01-01.
    Date,
    /// An instant, in microseconds since 1970-01-01 UTC.
    Timestamp,
    /// A wall-clock time, in microseconds since 1970-01-01 00:00.
    TimestampNtz,
    /// Months, as an `i32`.
    YearMonthInterval(IntervalFields),
    /// Microseconds, as an `i64`.
    DayTimeInterval(IntervalFields),
    /// Months, days and microseconds, each on its own.
    CalendarInterval,
    Variant,
    Array(Arc<DataType>),
    Map(Arc<DataType>, Arc<DataType>),
    Struct(Fields),
}

/// A column of a table, or a field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub data_type: DataType,
}

pub type Fields = Arc<[Field]>;

impl Field {
    pub fn new(name: impl Into<String>, data_type: DataType) -> Self {
        Self { name: name.into(), data_type }
    }

    pub fn to_arrow(&self) -> arrow::Field {
        arrow::Field::new(&self.name, self.data_type.to_arrow(), true)
    }

    /// `None` where the type is not one that [`DataType::to_arrow`] gives.
    pub fn from_arrow(field: &arrow::Field) -> Option<Self> {
        Some(Self::new(field.name(), DataType::from_arrow(field.data_type())?))
    }
}

impl DataType {
    pub fn array(element: Self) -> Self {
        Self::Array(Arc::new(element))
    }

    pub fn map(key: Self, value: Self) -> Self {
        Self::Map(Arc::new(key), Arc::new(value))
    }

    /// Every array of this type has exactly this Arrow type, so kernels downcast without asking.
    pub fn to_arrow(&self) -> arrow::DataType {
        use arrow::DataType as Arrow;
        match self {
            Self::Void => Arrow::Null,
            Self::Boolean => Arrow::Boolean,
            Self::TinyInt => Arrow::Int8,
            Self::SmallInt => Arrow::Int16,
            Self::Int => Arrow::Int32,
            Self::BigInt => Arrow::Int64,
            Self::Float => Arrow::Float32,
            Self::Double => Arrow::Float64,
            Self::Decimal { precision, scale } => Arrow::Decimal128(*precision, scale.cast_signed()),
            Self::String => Arrow::Utf8View,
            Self::Binary => Arrow::BinaryView,
            Self::Date => Arrow::Date32,
            Self::Timestamp => Arrow::Timestamp(arrow::TimeUnit::Microsecond, Some("UTC".into())),
            Self::TimestampNtz => Arrow::Timestamp(arrow::TimeUnit::Microsecond, None),
            Self::Array(element) => Arrow::List(Arc::new(arrow::Field::new("element", element.to_arrow(), true))),
            Self::Map(key, value) => {
                let key = arrow::Field::new("key", key.to_arrow(), false);
                let value = arrow::Field::new("value", value.to_arrow(), true);
                Arrow::Map(Arc::new(arrow::Field::new_struct("key_value", vec![key, value], false)), false)
            }
            Self::Struct(fields) => Arrow::Struct(fields.iter().map(Field::to_arrow).collect()),
            Self::YearMonthInterval(_) | Self::DayTimeInterval(_) | Self::CalendarInterval | Self::Variant => {
                Arrow::Struct(self.part_fields())
            }
        }
    }

    /// The columns that hold an interval or a variant; none for any other type.
    pub(crate) fn parts(&self) -> &'static [(&'static str, Self)] {
        match self {
            Self::YearMonthInterval(_) => &[("months", Self::Int)],
            Self::DayTimeInterval(_) => &[("micros", Self::BigInt)],
            Self::CalendarInterval => &[("months", Self::Int), ("days", Self::Int), ("micros", Self::BigInt)],
            Self::Variant => &[("metadata", Self::Binary), ("value", Self::Binary)],
            _ => &[],
        }
    }

    /// The array of this type that is made of `parts`.
    pub(crate) fn assemble(&self, parts: Vec<ArrayRef>, nulls: Option<NullBuffer>) -> ArrayRef {
        Arc::new(StructArray::new(self.part_fields(), parts, nulls))
    }

    fn part_fields(&self) -> arrow::Fields {
        let mut label = Some(std::collections::HashMap::from([(TYPE_KEY.to_owned(), self.to_string())]));
        let fields = self.parts().iter().map(|(name, part)| arrow::Field::new(*name, part.to_arrow(), true));
        fields.map(|field| field.with_metadata(label.take().unwrap_or_default())).collect()
    }

    /// The interval or variant that an Arrow struct of `fields` holds; `None` for a plain struct.
    pub(crate) fn of_parts(fields: &arrow::Fields) -> Option<Self> {
        Some(match fields.first()?.metadata().get(TYPE_KEY)?.as_str() {
            "variant" => Self::Variant,
            "interval" => Self::CalendarInterval,
            name => IntervalFields::named(name.strip_prefix("interval ")?)?.data_type(),
        })
    }

    /// The inverse of [`Self::to_arrow`].
    pub fn from_arrow(data_type: &arrow::DataType) -> Option<Self> {
        use arrow::DataType as Arrow;
        Some(match data_type {
            Arrow::Null => Self::Void,
            Arrow::Boolean => Self::Boolean,
            Arrow::Int8 => Self::TinyInt,
            Arrow::Int16 => Self::SmallInt,
            Arrow::Int32 => Self::Int,
            Arrow::Int64 => Self::BigInt,
            Arrow::Float32 => Self::Float,
            Arrow::Float64 => Self::Double,
            Arrow::Decimal128(precision, scale) => {
                Self::Decimal { precision: *precision, scale: u8::try_from(*scale).ok()? }
            }
            Arrow::Utf8View => Self::String,
            Arrow::BinaryView => Self::Binary,
            Arrow::Date32 => Self::Date,
            Arrow::Timestamp(arrow::TimeUnit::Microsecond, Some(_)) => Self::Timestamp,
            Arrow::Timestamp(arrow::TimeUnit::Microsecond, None) => Self::TimestampNtz,
            Arrow::List(element) => Self::array(Self::from_arrow(element.data_type())?),
            Arrow::Map(entry, _) => match Self::from_arrow(entry.data_type())? {
                Self::Struct(pair) if pair.len() == 2 => {
                    Self::map(pair[0].data_type.clone(), pair[1].data_type.clone())
                }
                _ => return None,
            },
            Arrow::Struct(fields) => match Self::of_parts(fields) {
                Some(whole) => whole,
                None => Self::Struct(fields.iter().map(|field| Field::from_arrow(field)).collect::<Option<_>>()?),
            },
            _ => return None,
        })
    }

    /// Whether this type, or one inside it at any depth, passes `test`.
    pub fn contains(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Array(element) => element.contains(test),
                Self::Map(key, value) => key.contains(test) || value.contains(test),
                Self::Struct(fields) => fields.iter().any(|field| field.data_type.contains(test)),
                _ => false,
            }
    }

    pub fn is_integral(&self) -> bool {
        matches!(self, Self::TinyInt | Self::SmallInt | Self::Int | Self::BigInt)
    }

    /// `FLOAT` or `DOUBLE`.
    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub fn is_decimal(&self) -> bool {
        matches!(self, Self::Decimal { .. })
    }

    pub fn is_numeric(&self) -> bool {
        self.is_integral() || self.is_decimal() || matches!(self, Self::Float | Self::Double)
    }

    pub fn is_datetime(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::TimestampNtz)
    }

    /// Whether it is any of the three kinds of interval.
    pub fn is_interval(&self) -> bool {
        matches!(self, Self::YearMonthInterval(_) | Self::DayTimeInterval(_) | Self::CalendarInterval)
    }

    /// The fields of a year-month or a day-time interval.
    pub fn interval_fields(&self) -> Option<IntervalFields> {
        match self {
            Self::YearMonthInterval(fields) | Self::DayTimeInterval(fields) => Some(*fields),
            _ => None,
        }
    }

    /// Plain files hold no intervals and no variants, at any depth.
    pub fn is_storable(&self) -> bool {
        !self.contains(&|inner| inner.is_interval() || *inner == Self::Variant)
    }

    /// Whether it has values, and no other type inside.
    pub(crate) fn is_atomic(&self) -> bool {
        !matches!(
            self,
            Self::Void | Self::CalendarInterval | Self::Variant | Self::Array(_) | Self::Map(..) | Self::Struct(_)
        )
    }

    /// Spark can sort and compare everything but maps, variants and calendar intervals.
    pub fn is_orderable(&self) -> bool {
        !self.contains(&|inner| matches!(inner, Self::Map(..) | Self::Variant | Self::CalendarInterval))
    }
}

/// As `typeof` spells it.
impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Void => "void",
            Self::Boolean => "boolean",
            Self::TinyInt => "tinyint",
            Self::SmallInt => "smallint",
            Self::Int => "int",
            Self::BigInt => "bigint",
            Self::Float => "float",
            Self::Double => "double",
            Self::String => "string",
            Self::Binary => "binary",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::TimestampNtz => "timestamp_ntz",
            Self::CalendarInterval => "interval",
            Self::Variant => "variant",
            Self::YearMonthInterval(fields) | Self::DayTimeInterval(fields) => return write!(f, "interval {fields}"),
            Self::Decimal { precision, scale } => return write!(f, "decimal({precision},{scale})"),
            Self::Array(element) => return write!(f, "array<{element}>"),
            Self::Map(key, value) => return write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let fields: Vec<_> = fields.iter().map(|field| format!("{}:{}", field.name, field.data_type)).collect();
                return write!(f, "struct<{}>", fields.join(","));
            }
        })
    }
}
