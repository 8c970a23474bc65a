//! `deltaic rewind`: a table's rows, state and positions go back to an earlier version's, so that the next update reads
//! the same input again, with whatever the code now says.
//!
//! A version names its manifest, so one commit that restores its files and that manifest puts all three back together.
//! The commit also records the versions that it undoes, which streams then pass over. A table that has read any of
//! those goes back too (`steps`), and goes first: whenever the process dies, every stream still stands on a version
//! that counts, and the same call finishes the work. No source file of any pipeline is needed.

mod checks;
mod steps;

use std::collections::BTreeSet;
use std::sync::Arc;

use deltaic_storage::delta::{Manifest, Outcome, Transaction, Version};
use deltaic_vector::text::parse_timestamp;

use crate::definition::Scope;
use crate::event_log::{Event, EventLog};
use crate::progress::{TableProgress, Undone};
use crate::tables::{StoredTable, Tables};
use crate::upkeep::stored;
use crate::{Error, Observer, Problem, Project};
use steps::Step;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Rewind {
    /// Each with where it goes: a version's number, or a time in the session's zone, which stands for the version that
    /// was the newest then.
    pub tables: Vec<(String, String)>,
    /// Says what would be done, and writes nothing.
    pub dry_run: bool,
    /// Lets it go ahead although the next update cannot read again all that is undone.
    pub allow_data_loss: bool,
}

impl Rewind {
    /// Of one table.
    pub fn new(table: impl Into<String>, to: impl ToString) -> Self {
        Self { tables: vec![(table.into(), to.to_string())], ..Self::default() }
    }
}

/// One table's part in a rewind.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rewound {
    pub table: String,
    pub pipeline: String,
    pub from_version: u64,
    /// `None` for a table that is emptied, because its first version, or its last full refresh, had read too far already.
    pub to_version: Option<u64>,
}

/// The tables, in the order of their commits.
pub(crate) fn run(project: &Project, rewind: &Rewind, observer: &dyn Observer) -> Result<Vec<Rewound>, Error> {
    Scope::check(&project.conf)?;
    let (mut locked, mut locks) = (BTreeSet::new(), Vec::new());
    // Which pipelines take part is known only from a plan, and a plan holds only while none of them runs.
    let (tables, steps, warnings) = loop {
        let tables = Tables::new(project);
        let (steps, warnings) = plan(project, &tables, rewind)?;
        let unlocked: BTreeSet<_> =
            steps.iter().map(|step| step.owner.clone()).filter(|it| !locked.contains(it)).collect();
        if rewind.dry_run || unlocked.is_empty() {
            break (tables, steps, warnings);
        }
        for pipeline in unlocked {
            locks.push(project.lock(&pipeline)?);
            locked.insert(pipeline);
        }
    };
    warnings.iter().for_each(|warning| observer.warning(warning));
    let report: Vec<_> = steps.iter().map(Step::report).collect();
    if rewind.dry_run || steps.is_empty() {
        return Ok(report);
    }
    for step in &steps {
        commit(step).map_err(|problem| {
            let message = format!("the rewind stopped at `{}`: {}", step.name, problem.message);
            Error::failed(Problem { message, ..problem }.with_help("the same call goes on from there"))
        })?;
    }
    let ((), logged) = EventLog::keep(project, &tables, |log| log.record(Event::rewind(&report)));
    if let Err(problem) = logged {
        observer.warning(&Problem {
            message: format!("the rewind is not in the event log: {}", problem.message),
            ..problem
        });
    }
    Ok(report)
}

/// The steps, and what to warn of.
fn plan(project: &Project, tables: &Tables, rewind: &Rewind) -> Result<(Vec<Step>, Vec<Problem>), Error> {
    let (mut named, mut roots) = (Vec::new(), BTreeSet::new());
    for (name, to) in &rewind.tables {
        let refusal = |fault: &str| Error::refused(Problem::new(format!("`{name}` {fault}")));
        let folder = stored::named(project, tables, name)?;
        let table = folder.table(tables).map_err(Error::failed)?;
        if !roots.insert(folder.root) {
            return Err(refusal("is named twice"));
        }
        let step = Step::of(folder.name, table).map_err(Error::failed)?;
        let mut step = step.ok_or_else(|| refusal("is no pipeline's table, so it has no positions to put back"))?;
        step.target = Some(version(project, tables, &step, to)?);
        if !step.is_there_already().map_err(Error::failed)? {
            named.push(step);
        }
    }
    if named.is_empty() {
        return Ok(Default::default());
    }
    let (steps, mut warnings) = steps::with_downstream(project, tables, named).map_err(Error::failed)?;
    let mut findings = checks::examine(project, tables, &steps).map_err(Error::failed)?;
    findings.weigh_losses(rewind.allow_data_loss);
    warnings.extend(findings.warnings);
    if findings.refusals.is_empty() { Ok((steps, warnings)) } else { Err(Error::Refused(findings.refusals)) }
}

fn version(project: &Project, tables: &Tables, step: &Step, to: &str) -> Result<Arc<StoredTable>, Error> {
    let (table, name) = (step.now.snapshot.table(), &step.name);
    let refuse = |fault: String| {
        Error::refused(Problem::new(fault).with_help(format!("`DESCRIBE HISTORY {name}` lists its versions")))
    };
    let version = match (to.trim().parse(), parse_timestamp(to, &Scope::new(&project.conf).settings.time_zone)) {
        (Ok(number), _) => Version(number),
        (_, Some(time)) => {
            let history = table.history().map_err(Error::failed)?;
            let last = history.iter().rfind(|commit| commit.millis <= time.div_euclid(1000));
            last.ok_or_else(|| refuse(format!("`{name}` has no version as early as {to}")))?.version
        }
        _ => return Err(refuse(format!("`{to}` is neither a version nor a time such as 2024-01-31 09:30:00"))),
    };
    match steps::earlier(tables, &step.now, version).map_err(Error::failed)? {
        Some(table) => Ok(table),
        None if version > step.now.snapshot.version() => Err(refuse(format!("`{name}` has no version {version} yet"))),
        None => Err(refuse(format!("the log or the manifest of version {version} of `{name}` has been removed"))),
    }
}

fn commit(step: &Step) -> Result<(), Problem> {
    let base = &step.now.snapshot;
    let (transaction, manifest, mut progress) = match &step.target {
        Some(target) => {
            let manifest = target.manifest()?.cloned().unwrap_or_default();
            (Transaction::restoring(base, &target.snapshot)?, manifest, target.progress()?)
        }
        None => {
            let mut transaction = Transaction::on(base)?;
            transaction.remove_all();
            let manifest = Manifest { generation: step.now.position()?.generation, ..Manifest::default() };
            (transaction, manifest, TableProgress { kind: step.progress.kind, ..TableProgress::default() })
        }
    };
    progress.undone.push(Undone { first: step.first_undone().0, rewind: base.version().0 + 1 });
    // The event log has counted those rows, and will count them again.
    progress.totals.clone_from(&step.progress.totals);
    progress.project.clone_from(&step.progress.project);
    progress.target.clone_from(&step.progress.target);
    let manifest = Manifest { owner: step.owner.clone(), progress: progress.to_document()?, ..manifest };
    match transaction.commit("REWIND", manifest)? {
        Outcome::Committed { .. } => Ok(()),
        Outcome::Lost => Err(Problem::new("another writer has committed to it")),
    }
}
