//! Keeping tables fast and small. None of it changes a row, and all of it goes by what is stored, not by definitions.
//!
//! `routine` runs at the end of each update, and `optimize` and `vacuum` on demand. They share one step that moves
//! rows (`rearrange`), the choice of keys under `CLUSTER BY AUTO` (`auto`), and the question which flows have yet to
//! read what has expired (`readers`).

mod auto;
mod optimize;
mod readers;
mod rearrange;
mod routine;
pub(crate) mod stored;
mod vacuum;

pub(crate) use auto::{AUTO_PROPERTY, Choice, note_query};
pub(crate) use optimize::optimize;
pub use optimize::{Optimize, Optimized};
pub(crate) use readers::Readers;
pub(crate) use routine::Routine;
pub(crate) use vacuum::vacuum;
pub use vacuum::{Vacuum, Vacuumed};

use crate::Problem;
use crate::tables::Tables;
use stored::Folder;

/// How often a command starts over because other writers keep committing first.
const MAX_LOST_RACES: usize = 20;

fn keeps_losing() -> Problem {
    Problem::new(format!("other writers committed first {MAX_LOST_RACES} times"))
        .with_help("try again when the table is quieter")
}

/// Another process may delete a file that `work` has just made or listed. One that is lost is missing the second time too.
fn despite_deletions<T>(tables: &Tables, folder: &Folder, work: impl Fn() -> Result<T, Problem>) -> Result<T, Problem> {
    match work() {
        Err(problem) if problem.lacks_file => tables.reload(&folder.root).map_err(Problem::from).and_then(|_| work()),
        other => other,
    }
}
