//! Whether a rewind can be made, and the update after it can read everything again.

use std::collections::BTreeSet;
use std::sync::Arc;

use deltaic_storage::Error;
use deltaic_storage::delta::{AddFile, Snapshot, Version};
use deltaic_storage::state::{Keyspace, StateFolder};

use super::steps::Step;
use crate::definition::{Definitions, Kind, RESET_ALLOWED};
use crate::ledger::{Ledger, keyspace_name};
use crate::progress::{FlowProgress, Position, Source, TablePosition, Undone};
use crate::sources::Sources;
use crate::tables::{StoredTable, Tables};
use crate::update::FLOW_OPERATIONS;
use crate::{Problem, Project};

#[derive(Default)]
pub(super) struct Findings {
    pub refusals: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The next update would succeed, but not bring back all rows. Each is a table's name, and why.
    losses: Vec<(String, String)>,
}

impl Findings {
    /// Makes a warning or a refusal of each.
    pub fn weigh_losses(&mut self, are_allowed: bool) {
        for (table, loss) in self.losses.drain(..) {
            let problem = |verb| Problem::new(format!("a rewind of `{table}` {verb} rows: {loss}"));
            match are_allowed {
                true => self.warnings.push(problem("loses")),
                false => self.refusals.push(problem("would lose").with_help("to go ahead, add --allow-data-loss")),
            }
        }
    }
}

pub(super) fn examine(project: &Project, tables: &Tables, steps: &[Step]) -> Result<Findings, Problem> {
    let (mut findings, declared) = (Findings::default(), declared_flows(project));
    for step in steps {
        let mut examination = Examination { project, tables, steps, step, findings: &mut findings };
        examination.table()?;
        examination.history()?;
        let then = step.target_progress()?;
        let is_stream = step.progress.kind == Some(Kind::StreamingTable);
        if is_stream && step.undoes_full_refresh()? {
            examination.warn("it goes back to before its full refresh, to rows that earlier code wrote".to_owned());
        }
        for (flow, now) in
            step.progress.flows.iter().filter(|(flow, now)| is_stream && then.flows.get(*flow) != Some(now))
        {
            if step.owner == project.name && declared.as_ref().is_some_and(|declared| !declared.contains(flow)) {
                examination
                    .warn(format!("the rows of the flow `{flow}`, which has left the pipeline, do not come back"));
            }
            examination.sources(flow, now, then.flows.get(flow))?;
        }
    }
    Ok(findings)
}

/// `None` while the sources have mistakes, and where only Python could tell.
fn declared_flows(project: &Project) -> Option<BTreeSet<String>> {
    let mut problems = Vec::new();
    let sources = Sources::read(project, &(), &mut problems);
    let definitions = project.pool.install(|| Definitions::declare(&sources, project));
    let flows = definitions.datasets.iter().flat_map(|dataset| &dataset.flows).map(|flow| flow.name.clone());
    (problems.is_empty() && definitions.errors.is_empty() && !sources.lacks_python()).then(|| flows.collect())
}

struct Examination<'a> {
    project: &'a Project,
    tables: &'a Tables,
    steps: &'a [Step],
    step: &'a Step,
    findings: &'a mut Findings,
}

impl Examination<'_> {
    fn table(&mut self) -> Result<(), Problem> {
        let Step { now, target, .. } = self.step;
        let is =
            |key, value: &str| now.snapshot.property(key).is_some_and(|own| own.trim().eq_ignore_ascii_case(value));
        if is("delta.appendOnly", "true") {
            self.refuse("its property delta.appendOnly is true".into());
        }
        match target {
            None if is(RESET_ALLOWED, "false") => {
                self.refuse(format!("it would be emptied, and its property {RESET_ALLOWED} is false"));
            }
            Some(target) if !can_restore(self.project, now, Some(target))? => {
                self.refuse(format!("files of its version {} have been vacuumed", target.snapshot.version()));
            }
            _ => {}
        }
        Ok(())
    }

    fn history(&mut self) -> Result<(), Problem> {
        let (snapshot, first) = (&self.step.now.snapshot, self.step.first_undone());
        let mut history = snapshot.table().history()?;
        history.retain(|entry| entry.version >= first);
        let Some(oldest) = history.first() else { return Ok(()) };
        let mut changing = BTreeSet::new();
        for (first, last) in self.step.now.stretches(oldest.version, &self.step.progress.undone)? {
            let commits = last.commits_from(first)?.into_iter();
            changing.extend(commits.filter(|it| !it.added.is_empty() || !it.removed.is_empty()).map(|it| it.version));
        }
        for entry in history {
            let (version, operation) =
                (entry.version, entry.info.get("operation").and_then(|it| it.as_str()).unwrap_or("?"));
            if operation == "REORG" && self.step.target.is_some() {
                self.refuse(format!("that would bring back what the purge of version {version} erased"));
            } else if changing.contains(&version) && !FLOW_OPERATIONS.contains(&operation) {
                self.warn(format!("version {version} ({operation}) was no flow's, and no update does it again"));
            }
        }
        Ok(())
    }

    fn sources(&mut self, flow: &str, now: &FlowProgress, then: Option<&FlowProgress>) -> Result<(), Problem> {
        for (input, position) in &now.positions {
            let Some(source) = now.sources.get(input) else { continue };
            let root = self.step.progress.locate(&source.root, &self.step.owner, self.project);
            let before = then.and_then(|then| then.positions.get(input));
            let told = |fault| format!("the flow `{flow}` must read {input} again, and {fault}");
            let loss = match (position, before) {
                (_, None) if source.starts_late => Some("would pass over all that is there".to_owned()),
                (Position::FileStream { .. }, _) => self.files_gone(&keyspace_name(flow, input), &root)?,
                // Only the pipeline's code has the brokers and the keys, and a rewind goes without it.
                (Position::Kafka(_), _) => {
                    self.warn(format!(
                        "the flow `{flow}` must read {input} again, so see that its records have not expired"
                    ));
                    None
                }
                // No loss to be allowed: the stream could not go on at all.
                (Position::Table(_), Some(Position::Table(before))) if !source.is_batch => {
                    self.commits_gone(source, &root, before)?.into_iter().for_each(|fault| self.refuse(told(fault)));
                    None
                }
                (Position::Table(now), _) => self.table_at(&root, &now.id)?.is_none().then(|| GONE.to_owned()),
                _ => None,
            };
            self.findings.losses.extend(loss.map(|loss| (self.step.name.clone(), told(loss))));
        }
        Ok(())
    }

    fn files_gone(&self, keyspace: &str, root: &str) -> Result<Option<String>, Problem> {
        let ledger = |table: Option<&StoredTable>| -> Result<Keyspace, Problem> {
            let manifest = table.map(StoredTable::manifest).transpose()?.flatten();
            Ok(manifest.and_then(|manifest| manifest.state.get(keyspace).cloned()).unwrap_or_default())
        };
        let (now, then) = (ledger(Some(&self.step.now))?, ledger(self.step.target.as_deref())?);
        let folder = &state_folder(self.project, &self.step.now);
        let read = Ledger { folder, root }.read_since(&now, &then)?;
        let gone = self.project.environment.store.missing(&read)?;
        Ok(gone.first().map(|first| format!("{} of those files are gone, such as {first}", gone.len())))
    }

    fn commits_gone(&self, source: &Source, root: &str, before: &TablePosition) -> Result<Option<String>, Problem> {
        let Some(table) = self.table_at(root, &before.id)? else { return Ok(Some(GONE.to_owned())) };
        if table.position()?.generation != before.generation && !source.is_feed {
            return Ok(Some("that table has been fully refreshed since".to_owned()));
        }
        let undone = table.undone()?;
        if undone.iter().any(|undone| undone.holds(before.version)) {
            return Ok(Some(format!("would go on from its version {}, which a rewind undid", before.version)));
        }
        let files = match files_to_stream(&table, before, source, &undone) {
            Ok(files) => files,
            Err(Error::NotFound { .. } | Error::Refused { .. }) => {
                return Ok(Some(format!("its log after version {} is gone", before.version)));
            }
            Err(error) => return Err(error.into()),
        };
        let paths = Vec::from_iter(files.iter().map(|file| table.snapshot.table().locate(&file.path)));
        let gone = self.project.environment.store.missing(&paths)?;
        Ok(gone.first().map(|first| format!("{} of its data files have been vacuumed, such as {first}", gone.len())))
    }

    /// As the rewind leaves it. `None` if no table of that id is there.
    fn table_at(&self, root: &str, id: &str) -> Result<Option<Arc<StoredTable>>, Problem> {
        match self.steps.iter().find(|step| step.now.snapshot.id() == id) {
            Some(step) => Ok(Some(step.target.as_ref().unwrap_or(&step.now).clone())),
            None => Ok(self.tables.get(root)?.filter(|table| table.snapshot.id() == id)),
        }
    }

    fn refuse(&mut self, reason: String) {
        self.findings.refusals.push(Problem::new(format!("`{}` cannot be rewound: {reason}", self.step.name)));
    }

    fn warn(&mut self, warning: String) {
        self.findings.warnings.push(Problem::new(format!("{}: {warning}", self.step.name)));
    }
}

/// Of a plain stream only the appends count: it fails at any other commit, or is told to pass over it.
fn files_to_stream(
    table: &StoredTable,
    before: &TablePosition,
    source: &Source,
    undone: &[Undone],
) -> Result<Vec<AddFile>, Error> {
    let (next, mut files) = (Version(table.snapshot.resume_after(Version(before.version))?.0 + 1), Vec::new());
    for (first, last) in table.stretches(next, undone)? {
        match source.is_feed {
            true => files.extend(last.change_feed(first)?.into_iter().map(|rows| rows.file)),
            false => {
                let appends = last.commits_from(first)?.into_iter().filter(|commit| commit.removed.is_empty());
                files.extend(appends.flat_map(|commit| commit.added));
            }
        }
    }
    Ok(files)
}

const GONE: &str = "that table is gone, or has been replaced";

/// Whether there is a `target`, and all its files are there.
pub(super) fn can_restore(project: &Project, now: &StoredTable, target: Option<&StoredTable>) -> Result<bool, Problem> {
    let Some(target) = target else { return Ok(false) };
    for file in target.snapshot.files().iter().filter(|file| !is_live(file, &now.snapshot)) {
        match target.snapshot.open(file) {
            Err(Error::NotFound { .. }) => return Ok(false),
            other => other?,
        };
    }
    let (folder, manifest) = (state_folder(project, now), target.manifest()?);
    let runs = manifest.into_iter().flat_map(|manifest| manifest.state.values()).flat_map(Keyspace::runs);
    Ok(project.environment.store.missing(&Vec::from_iter(runs.map(|run| folder.path(run))))?.is_empty())
}

pub(super) fn is_live(file: &AddFile, snapshot: &Snapshot) -> bool {
    snapshot.file(&file.path).is_some_and(|own| own.vector_id() == file.vector_id())
}

fn state_folder(project: &Project, table: &StoredTable) -> StateFolder {
    StateFolder::new(project.environment.clone(), table.snapshot.table().root())
}
