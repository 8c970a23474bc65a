//! Spark's types, and what can be done to a column of them.
//!
//! Follow `split_part(email, '@', 2)`. The binder looks the name up with [`function`] and calls [`Function::bind`]
//! with what it knows of each [`Argument`]. The `registry` picks an overload by the rules of `coercion` and returns a
//! [`Call`], which names the types that it takes; the binder wraps each argument of another type in a [`cast()`]. For
//! every [`Batch`], the executor passes [`Call::invoke`] one [`Vector`] for each argument. The loop in `kernel` deals
//! with NULLs and constants, so the entry in `library` is only a rule from two strings and a number to a string.
//!
//! Arrow has no types for Spark's intervals and variants. `interval` and `variant` give their layouts, and rules take
//! and return them like any other value.
//!
//! Beside that path, [`text`] reads and writes single values for casts, file decoders and the command line,
//! [`RowCodec`] turns rows into keys, and [`aggregate_function`] finds what reduces many rows to one. A call
//! keeps its `recipe`, by which another process binds it again.

mod aggregate;
mod batch;
mod calendar;
mod call;
mod cast;
mod coercion;
mod decimal;
mod error;
mod external;
mod higher_order;
mod interval;
mod kernel;
mod library;
mod recipe;
mod registry;
mod rows;
mod scalar;
mod settings;
pub mod text;
mod time_zone;
mod types;
mod variant;

pub use aggregate::{
    Accumulator, AggregateCall, AggregateFunction, SAVED_FORMAT, aggregate_function, aggregate_functions,
};
pub use batch::{BATCH_ROWS, Batch, Vector};
pub use call::Call;
pub use cast::{CastMode, assignment, cast};
pub use coercion::common_type;
pub(crate) use coercion::{can_store, compare_type};
pub use error::{Result, ValueError};
pub use external::External;
pub use higher_order::{HigherOrderCall, HigherOrderFunction, Lambda, higher_order_function, higher_order_functions};
pub use interval::{IntervalField, IntervalFields, parse_duration};
pub use library::{JsonStep, json_path, struct_field, variant_path};
pub use registry::{Argument, Function, function, functions};
pub use rows::{EncodedValue, RowCodec, Rows, SortOrder};
pub use scalar::Scalar;
pub use settings::{Context, Settings};
pub use time_zone::TimeZone;
pub use types::{DataType, Field, Fields};
