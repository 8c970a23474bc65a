//! Pipelines: from a project's files to committed tables. This is the crate that other programs embed.
//!
//! Follow one `deltaic run`:
//!
//! 1. [`Project::open`] has `spec` read the bundle or the spec, and `Sources::read` finds each pipeline's files.
//!    `python` runs those that are Python. `pipelines` puts several in order; the rest of this tour is of one.
//! 2. `definition::Definitions::declare` parses them into datasets and flows. No name is looked up yet.
//! 3. `plan::Planner` binds each flow. When the binder meets another dataset's name the planner plans that dataset
//!    first, so the graph is a by-product of binding. It checks each table against what is stored.
//! 4. `update::run` takes the tables in dependency order, side by side. For each flow, `update::batches` finds what
//!    is new, `update::staging` runs the plan into a transaction, and one Delta commit publishes the rows together
//!    with the `progress::TableProgress` that says what they came from. For a materialized view, `views::Choice`
//!    first decides whether to compute its change or all its rows. `spark` may have a cluster run the plan.
//! 5. `upkeep::Routine` compacts and clusters the tables that changed, and removes what has expired.
//! 6. `event_log::EventLog` records it all in a Delta table of its own, off the data path.
//! 7. `update::call` starts over with a new update if a fault may pass, and otherwise has `alerts` tell of the end.
//!
//! The other commands have a module each: `session` is `deltaic sql`, `monitor` answers the page, and `testing`,
//! `validation`, `status`, `lineage` and `rewind` are what they say.
//!
//! ```no_run
//! use deltaic_pipeline::{Options, Project, Refresh};
//!
//! let project = Project::open("examples/retail-cdc".as_ref(), Options::default())?;
//! let report = project.update(&Refresh::default(), &())?;
//! assert!(report.succeeded());
//! # Ok::<(), deltaic_pipeline::Error>(())
//! ```

mod alerts;
mod definition;
mod durations;
mod event_log;
mod git;
mod jupyter;
mod kafka;
mod ledger;
mod lineage;
mod listings;
mod monitor;
mod mounts;
mod names;
mod pipelines;
mod plan;
mod problem;
mod progress;
mod project;
mod python;
mod report;
mod rewind;
mod samples;
mod secrets;
mod session;
mod sources;
mod spark;
mod spec;
mod status;
mod stored_views;
mod tables;
mod testing;
mod update;
mod upkeep;
mod validation;
mod views;

pub use git::GitCommit;
pub use lineage::{Lineage, LineageDataset, LineageFlow};
pub use problem::{Error, Place, Problem};
pub use project::{Options, Project};
pub use report::{ExpectationReport, FlowReport, FlowStatus, Observer, RowCounter, UpdateReport};
pub use rewind::{Rewind, Rewound};
pub use spark::Engine;
pub use status::{FlowStanding, Status, TableStatus, UpdateStatus};
pub use testing::{Mismatch, RowDiff, TestOutcome, TestReport, Tests};
pub use update::Refresh;
pub use upkeep::{Optimize, Optimized, Vacuum, Vacuumed};
pub use validation::{Effect, Outlook};
pub use views::{Explanation, Verdict, Verification};

// Only for the `deltaic` command. They are no part of the library's interface, and may change in any release.
#[doc(hidden)]
pub use {
    durations::duration,
    monitor::{EventFilter, Monitor, Question},
    session::{ParquetResults, Results, Session},
    spark::serve_spark_task,
};
