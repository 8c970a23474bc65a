//! The syntax tree. It holds what a text means, not how it was spelt: parentheses, comments and older spellings
//! leave no trace, and special forms such as `substring(s FROM 2)` are plain calls.

mod change;
mod data_frame;
mod expr;
mod literal;
mod name;
mod query;
mod statement;
mod table_ref;

pub use change::*;
pub use data_frame::*;
pub use expr::*;
pub use literal::*;
pub use name::*;
pub use query::*;
pub use statement::*;
pub use table_ref::*;
