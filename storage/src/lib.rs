//! Bytes at rest. Nothing here knows SQL.
//!
//! Everything is reached through an [`Environment`]: a clock, a source of ids, and a [`store`], which is the local disk
//! or a bucket. One batch of one table goes like this:
//!
//! 1. [`delta::Table::snapshot`] replays the log. [`delta::Snapshot::manifest`] tells where the table's flows stood, and
//!    names the runs of their [`state`].
//! 2. Rows are read from Parquet files ([`data`]), and state is probed by key.
//! 3. A [`delta::Transaction`] takes new data files and deleted rows, while a [`state::RunWriter`] takes the keys that
//!    have changed. All go to files under new names.
//! 4. [`delta::Transaction::commit`] names them all in one new entry of the log.
//!
//! Afterwards [`layout`] tells which files are worth writing again, and [`delta::Inventory`] which have expired.

pub mod data;
pub mod delta;
pub mod envelope;
mod environment;
mod error;
pub mod layout;
mod panics;
pub mod state;
pub mod store;

pub use environment::{Clock, Environment, Ids};
pub use error::{Error, Result};
pub use panics::unless_it_panics;
