//! Which tables a rewind takes, and how far back. Manifests tell who has read what.

use std::sync::Arc;

use deltaic_sql::Span;
use deltaic_storage::Error;
use deltaic_storage::delta::Version;

use super::{Rewound, checks};
use crate::definition::Kind;
use crate::plan::check_writable;
use crate::progress::{Position, TablePosition, TableProgress};
use crate::tables::{StoredTable, Tables};
use crate::upkeep::stored;
use crate::{Problem, Project};

pub(super) struct Step {
    pub name: String,
    pub owner: String,
    pub now: Arc<StoredTable>,
    pub progress: TableProgress,
    /// `None` for the table as it was before its first version.
    pub target: Option<Arc<StoredTable>>,
}

impl Step {
    /// One that leaves the table where it is. `None` for another tool's table.
    pub fn of(name: String, now: Arc<StoredTable>) -> Result<Option<Self>, Problem> {
        let Some(owner) = now.manifest()?.map(|manifest| manifest.owner.clone()) else { return Ok(None) };
        let progress = now.progress()?;
        Ok(progress.kind.map(|_| Self { name, owner, progress, target: Some(now.clone()), now }))
    }

    pub fn first_undone(&self) -> Version {
        Version(self.target.as_ref().map_or(0, |target| target.snapshot.version().0 + 1))
    }

    pub fn target_progress(&self) -> Result<TableProgress, Problem> {
        self.target.as_ref().map_or(Ok(TableProgress::default()), |target| target.progress())
    }

    /// As it is after a rewind to the same version.
    pub fn is_there_already(&self) -> Result<bool, Problem> {
        let Some(target) = &self.target else { return Ok(false) };
        let (now, then) = (&self.now.snapshot, &target.snapshot);
        Ok(self.target_progress()?.flows == self.progress.flows
            && now.schema() == then.schema()
            && now.files().len() == then.files().len()
            && then.files().iter().all(|file| checks::is_live(file, now)))
    }

    pub fn report(&self) -> Rewound {
        Rewound {
            table: self.name.clone(),
            pipeline: self.owner.clone(),
            from_version: self.now.snapshot.version().0,
            to_version: self.first_undone().0.checked_sub(1),
        }
    }

    pub fn undoes_full_refresh(&self) -> Result<bool, Problem> {
        self.target.as_ref().map_or(Ok(false), |target| is_before_full_refresh(target, &self.now))
    }

    fn moves(&self) -> bool {
        self.first_undone() <= self.now.snapshot.version()
    }

    fn undoes(&self, position: &TablePosition) -> bool {
        self.moves() && position.id == self.now.snapshot.id() && position.version >= self.first_undone().0
    }

    fn reads(&self, other: &Self) -> bool {
        table_positions(&self.progress).any(|position| position.id == other.now.snapshot.id())
    }
}

/// `steps` with the tables that follow them, each before those that it reads, and a warning for each reader that this call may not write.
pub(super) fn with_downstream(
    project: &Project,
    tables: &Tables,
    mut steps: Vec<Step>,
) -> Result<(Vec<Step>, Vec<Problem>), Problem> {
    let named = Vec::from_iter(steps.iter().map(|step| step.now.snapshot.table().root().to_owned()));
    for folder in stored::all(project)?.into_iter().filter(|folder| !named.contains(&folder.root)) {
        let table = folder.readable_table(tables)?;
        steps.extend(table.and_then(|table| Step::of(folder.name, table).ok().flatten()));
    }
    let is_closed = |step: &mut Step| check_writable(project, &step.name, &step.now, Span::default()).is_err();
    let closed: Vec<_> = steps.extract_if(.., is_closed).collect();
    // A table that goes back may take others further back in turn.
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        for at in 0..steps.len() {
            if has_read_too_far(&steps[at].target_progress()?, &steps) {
                let target = newest_before_too_far(tables, &steps[at], &steps)?;
                let target = unless_discarded(target, &steps[at], &steps)?;
                // The next update recomputes a view in any case.
                let is_view = steps[at].progress.kind == Some(Kind::MaterializedView);
                if !is_view || checks::can_restore(project, &steps[at].now, target.as_deref())? {
                    (steps[at].target, is_settled) = (target, false);
                }
            }
        }
    }
    steps.retain(Step::moves);
    let warnings =
        closed.iter().filter(|step| has_read_too_far(&step.progress, &steps)).map(|Step { name, .. }| {
            Problem::new(format!(
                "`{name}` has read what is undone, and stays as it is: it is attached, or another target's"
            ))
            .with_help("rewind or fully refresh it where it is defined")
        });
    let warnings = warnings.collect();

    let mut ordered = Vec::with_capacity(steps.len());
    while !steps.is_empty() {
        // Pipelines may read one another in a circle. Then the table that was named first stays last.
        let unread = steps.iter().rposition(|step| !steps.iter().any(|reader| reader.reads(step)));
        ordered.push(steps.remove(unread.unwrap_or(steps.len() - 1)));
    }
    Ok((ordered, warnings))
}

fn table_positions(progress: &TableProgress) -> impl Iterator<Item = &TablePosition> {
    let positions = progress.flows.values().flat_map(|flow| flow.positions.values());
    positions.filter_map(|position| if let Position::Table(position) = position { Some(position) } else { None })
}

fn has_read_too_far(progress: &TableProgress, steps: &[Step]) -> bool {
    table_positions(progress).any(|position| steps.iter().any(|step| step.undoes(position)))
}

/// Leaving out the versions that rewinds have undone, positions only rise, so it halves. `None` if the oldest version
/// that is left had read too far.
fn newest_before_too_far(tables: &Tables, step: &Step, steps: &[Step]) -> Result<Option<Arc<StoredTable>>, Problem> {
    let undone = step.target_progress()?.undone;
    let counts = |version: &u64| !undone.iter().any(|undone| undone.holds(*version));
    let versions: Vec<_> = (0..step.first_undone().0).filter(counts).collect();
    let (mut rest, mut newest) = (&versions[..], None);
    while !rest.is_empty() {
        let middle = rest.len() / 2;
        match earlier(tables, &step.now, Version(rest[middle]))? {
            Some(table) if has_read_too_far(&table.progress()?, steps) => rest = &rest[..middle],
            table => (newest, rest) = (table, &rest[middle + 1..]),
        }
    }
    Ok(newest)
}

/// A full refresh has thrown the older rows away, most likely for being wrong. They come back only together with those
/// of a source, as when `--full-refresh T+` is undone.
fn unless_discarded(
    target: Option<Arc<StoredTable>>,
    step: &Step,
    steps: &[Step],
) -> Result<Option<Arc<StoredTable>>, Problem> {
    let Some(target) = target else { return Ok(None) };
    let mut is_discarded = is_before_full_refresh(&target, &step.now)?;
    for source in steps.iter().filter(|source| step.reads(source)) {
        is_discarded &= !source.undoes_full_refresh()?;
    }
    Ok(Some(target).filter(|_| !is_discarded))
}

fn is_before_full_refresh(then: &StoredTable, now: &StoredTable) -> Result<bool, Problem> {
    Ok(then.position()?.generation < now.position()?.generation)
}

/// `None` if that version's log or manifest is not there.
pub(super) fn earlier(
    tables: &Tables,
    now: &StoredTable,
    version: Version,
) -> Result<Option<Arc<StoredTable>>, Problem> {
    match tables.at(now.snapshot.table().root(), version) {
        Ok(table) => Ok(table.manifest().is_ok().then_some(table)),
        Err(Error::Refused { .. }) => Ok(None),
        Err(error) => Err(error.into()),
    }
}
