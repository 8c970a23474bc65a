//! Delta tables, read and written by the open protocol (`PROTOCOL.md` of delta-io/delta).
//!
//! **Reading.** [`Table::snapshot`] finds the newest checkpoint and the commits after it (`log`), folds their
//! actions into the table's state (`replay`), and refuses a feature that it lacks (`protocol`). [`Snapshot::open`]
//! gives a [`DataFile`]: a Parquet file under the table's schema, less the rows of its deletion vector.
//! [`Snapshot::changes_since`] gives the rows gained and lost since an earlier version (`changes`), and
//! [`Snapshot::change_feed`] the change data feed (`feed`), both as [`FileRows`] to open likewise.
//!
//! **Writing.** A [`Transaction`] holds what will differ from its base snapshot: a [`Definition`], files from its
//! [`DataWriter`]s, removed files and deleted rows. [`Transaction::commit`] writes the table's [`Manifest`], syncs
//! every new file together, and publishes the next version with one put-if-absent. Before that put nothing has
//! happened, and after it everything has. A lost race is an [`Outcome`], not an error.
//!
//! **Removing.** An [`Inventory`] tells which files no kept version needs (`vacuum`), and after a `purge` those include
//! the log that came before it.

mod action;
mod changes;
mod checkpoint;
mod clustering;
mod columns;
mod commit;
mod data_file;
mod definition;
mod evolution;
mod feed;
mod history;
mod log;
mod manifest;
mod partition;
mod properties;
mod protocol;
mod purge;
mod replay;
mod schema;
mod snapshot;
mod staging;
mod statistics;
mod table;
mod transaction;
mod vacuum;
mod value;
mod vector;
mod writer;

use action::RemoveFile;
pub use action::{AddFile, ChangeFile};
pub use changes::{Changes, Commit, FileRows};
pub use clustering::{ColumnPath, Cube};
pub use commit::Outcome;
pub use data_file::DataFile;
pub use definition::Definition;
pub use evolution::widens;
pub use feed::{ChangeType, ChangeWriter, feed_fields};
pub use history::HistoryEntry;
pub use manifest::Manifest;
pub use properties::{
    COLUMN_MAPPING, CheckedProperties, DELETION_VECTORS, PropertyError, TYPE_WIDENING, Z_ORDER_COLUMNS,
    check_properties, column_paths,
};
pub use protocol::Protocol;
pub use schema::schema_json;
pub use snapshot::{Opener, Outline, Snapshot};
pub use staging::Staging;
pub use table::{Table, Version};
pub use transaction::{Delegation, Transaction};
pub use vacuum::{Horizon, Inventory};
pub use vector::DeletionVector;
pub use writer::{DataWriter, Placement};

#[cfg(test)]
mod tests;
