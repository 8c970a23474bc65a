//! Tables that hold rows by key, changed at the cost of the change.
//!
//! [`CollectEvents`] sorts a flow's change events into the state store's shards. [`Target::apply`] then takes the
//! shards side by side: it asks the state what is known of each key, works out which rows change (`cdc`), and tells
//! the keyed `writer`. That appends the new rows and hides the old ones by position, so it reads no data file, unless
//! two events tie, the change feed wants the old rows, or the table may not have deletion vectors.
//!
//! Whoever rewrites a target's files calls [`Target::follow_rewrite`] in the same transaction. A [`Bag`] has the same
//! writer serve a materialized view.

mod bag;
mod cdc;
mod entry;
mod files;
mod layout;
mod writer;

pub use bag::Bag;
pub use cdc::{CollectEvents, ColumnPick, END_AT, Events, MergeCounts, Rules, START_AT, SentEvents, Target};
pub(crate) use cdc::{EventFacts, TargetWork};
pub use writer::Draft;
pub(crate) use writer::NumberedFiles;
