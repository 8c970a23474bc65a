//! The operators that run a plan.
//!
//! [`Execution::run`] walks a plan and cuts it into pipelines. A pipeline starts at [`Morsels`] (a [`TableScan`], a
//! folder of files, an earlier pipeline's result), goes through operators that hold nothing (filter, project, expect,
//! a join's probe), and ends in a [`Sink`] (an aggregate, a sort, a limit, a join's build side, [`Append`]).
//! `pipeline` runs one: workers of the rayon pool draw morsels from a counter, and push each batch all the way to a
//! part of the sink that is theirs alone.
//!
//! `expression` evaluates expressions, `hash` has the table under aggregates and joins, and whatever an operator holds
//! is reserved from [`Memory`]. When that is spent it goes to a `spill` file, and comes back through a `Producer`, as
//! do a join's rows that found no partner. Rows that go to the state store travel as `records`.
//!
//! [`keyed`] is the CDC merge and the writer under it, and a [`Stream`] has the operators that remember earlier batches.
//! [`view`] runs the several queries of a view's refresh, and [`tasks`] has other processes do the work of a batch.
//!
//! But for the rounding of float sums and the order of unsorted rows, neither an answer nor which row's error is raised
//! depends on the number of threads.

mod change;
mod error;
mod execution;
mod expression;
mod hash;
mod held;
pub mod keyed;
pub mod layout;
mod memory;
mod operators;
mod pipeline;
mod profile;
mod records;
mod removal;
mod scan;
mod spill;
mod stream;
pub mod tasks;
pub mod view;

pub use change::ChangedRows;
pub use error::{Error, Result};
pub use execution::{Execution, Sources};
pub use memory::{Memory, Reservation};
pub use operators::append::Append;
pub(crate) use operators::append::check_not_null;
pub use operators::expect::{ExpectationCounts, Quality};
pub use pipeline::{Batches, Morsels, Sink};
pub use profile::Profile;
pub use scan::{ChangeSide, CopiedRows, TableScan, change_statistics, hidden_columns, table_statistics};
pub use stream::{Holding, Stream, StreamBatch, StreamOutcome, StreamPosition};
