//! The run of one test.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use deltaic_storage::store::LocalStore;
use deltaic_storage::{Clock, Environment};
use deltaic_vector::text::parse_timestamp;
use deltaic_vector::{Field, TimeZone};
use parking_lot::Mutex;
use tempfile::TempDir;

use super::file::{Expected, Test};
use super::names::{datasets, find_dataset, with_parameters};
use super::{Mismatch, StandIns, TestOutcome, check};
use crate::definition::{Dataset, Kind, Scope, Sink, Snapshots};
use crate::pipelines::{Member, declare, plan_in_order, run_unheard};
use crate::plan::declared_columns;
use crate::python::Purpose;
use crate::spec::Node;
use crate::{Error, Observer, Options, Problem, Project, Refresh};

/// With what its updates warned of.
pub(super) fn run(test: &Test, path: &Path, options: Options) -> (TestOutcome, Vec<Problem>) {
    let (warnings, clock) = (Warnings::default(), Arc::new(TestClock::new()));
    let outcome = open(test, path, options, &clock).and_then(|(members, stand_ins)| {
        let outcome = Trial { members, stand_ins: &stand_ins, clock, warnings: &warnings }.run(test);
        stand_ins.take_warnings().iter().for_each(|warning| warnings.warning(warning));
        let plain = |problem| stand_ins.plain(problem);
        warnings.edit(|all| *all = all.drain(..).map(plain).collect());
        match (stand_ins.take_mistake(), outcome) {
            (Some(mistake), _) => Err(Error::refused(mistake)),
            (_, Err(Error::Refused(problems))) => Err(Error::Refused(problems.into_iter().map(plain).collect())),
            (_, Err(Error::Failed(problem))) => Err(Error::failed(plain(*problem))),
            (_, Ok(all)) => Ok(Vec::from_iter(all.into_iter().map(|it| Mismatch { problem: plain(it.problem), ..it }))),
        }
    });
    let outcome = match outcome {
        Ok(mismatches) if mismatches.is_empty() => TestOutcome::Passed,
        Ok(mismatches) => TestOutcome::Failed(mismatches),
        Err(Error::Failed(problem)) => TestOutcome::Failed(vec![Mismatch { problem: *problem, diff: None }]),
        Err(Error::Refused(problems)) => TestOutcome::Refused(problems),
    };
    (outcome, warnings.edit(std::mem::take))
}

pub(super) fn scratch() -> Result<TempDir, Error> {
    let folder = tempfile::Builder::new().prefix("deltaic-").tempdir();
    folder.map_err(|error| Error::failed(Problem::new(format!("cannot make a scratch folder: {error}"))))
}

fn open(
    test: &Test,
    path: &Path,
    mut options: Options,
    clock: &Arc<TestClock>,
) -> Result<(Vec<Member>, Arc<StandIns>), Error> {
    let scratch = scratch()?;
    options.storage = Some(scratch.path().join("storage"));
    options.environment =
        Some(Environment { clock: clock.clone(), ..Environment::new(Arc::new(LocalStore::scratch())) });
    options.conf.extend(test.conf.clone());
    let project = Project::open(path, options)?;
    let (mut members, mut loading) = (declare(&project, &Refresh::default(), Purpose::Nothing, &())?, None);
    if members.iter().any(|member| member.sources.lacks_python()) {
        members = load_python(&project, loading.insert(Arc::new(StandIns::for_loading(test, &members)?)))?;
    }
    let errors = members.iter().flat_map(|member| member.sources.problems(member.definitions.errors.clone()));
    refuse(errors.collect())?;
    let stand_ins = Arc::new(StandIns::for_test(test, &members, scratch)?);
    loading.inspect(|loading| stand_ins.keep_to(loading));
    members.iter_mut().for_each(|member| member.project = member.project.with_stand_ins(&stand_ins));
    Ok((members, stand_ins))
}

/// What the files would write is left out. Each sink becomes a table in the scratch storage, so no handler is called.
fn load_python(project: &Project, stand_ins: &Arc<StandIns>) -> Result<Vec<Member>, Error> {
    let members = declare(&project.with_stand_ins(stand_ins), &Refresh::default(), Purpose::Planning, &());
    let mut members = stand_ins.take_mistake().map_or(members, |mistake| Err(Error::refused(mistake)))?;
    for Member { project, sources, definitions, .. } in &mut members {
        for Dataset { name, sink, flows, .. } in &mut definitions.datasets {
            sink.iter_mut().for_each(|sink| *sink = Sink::Delta(project.layout.private_table(&project.name, name)));
            // A snapshot that has been asked for may be of another test's files.
            for flow in flows {
                if let (Some(Snapshots::Function(function)), Some(host)) = (flow.snapshots, &sources.python.host) {
                    host.forget_snapshot(function);
                }
            }
        }
    }
    Ok(members)
}

struct Trial<'a> {
    members: Vec<Member>,
    stand_ins: &'a StandIns,
    clock: Arc<TestClock>,
    warnings: &'a Warnings,
}

impl Trial<'_> {
    fn run(&self, test: &Test) -> Result<Vec<Mismatch>, Error> {
        let checks = test.updates.iter().map(|update| update.expected.iter().map(|it| self.resolve(it)).collect());
        let checks: Vec<Vec<_>> = checks.collect::<Result<_, _>>().map_err(Error::refused)?;
        for (number, (update, own)) in test.updates.iter().zip(&checks).enumerate() {
            let zone = &Scope::of(&self.members[0].project).settings.time_zone;
            update.now.iter().try_for_each(|now| self.clock.set(now, zone)).map_err(Error::refused)?;
            self.stand_ins.land(number).map_err(Error::refused)?;
            if number == 0 {
                self.prepare(&Vec::from_iter(checks.iter().flatten()))?;
            }
            let flows = run_unheard(&self.members, self.warnings)?;
            refuse(self.stand_ins.unread())?;
            let mut mismatches = check::update(own, &flows)?;
            if test.updates.len() > 1 {
                let problems = mismatches.iter_mut().map(|mismatch| &mut mismatch.problem);
                problems.for_each(|problem| problem.message = format!("in update {}, {}", number + 1, problem.message));
            }
            if !mismatches.is_empty() {
                return Ok(mismatches);
            }
        }
        Ok(Vec::new())
    }

    fn resolve<'t>(&'t self, expected: &'t Expected) -> Result<check::Check<'t>, Problem> {
        let (at, members) = (&expected.at, &self.members[..]);
        let name = with_parameters(&expected.name, at, members)?;
        let dataset = find_dataset(&name, at, members)?.ok_or_else(|| {
            let last = name.rsplit('.').next().unwrap_or_default();
            let others = datasets(members).map(|dataset| &*dataset.name.table).filter(|other| *other != last);
            Problem::new(format!("the project defines no table `{name}`")).with_nearest(last, others).at(at)
        })?;
        let asks_for_rows = expected.rows.is_some() || expected.count.is_some();
        let fault = match dataset.kind {
            _ if self.stand_ins.replaces(&dataset.label()).is_some() => "is given, so checking it would test nothing",
            Kind::TemporaryView if asks_for_rows => "is a temporary view: check the rows of a table that reads it",
            Kind::TemporaryView | Kind::View if expected.failure.is_some() => "is a view: a table that reads it fails",
            _ => {
                let owns = |member: &&Member| member.definitions.datasets.iter().any(|it| std::ptr::eq(it, dataset));
                let project = &members.iter().find(owns).expect("a dataset has its pipeline").project;
                return Ok(check::Check { expected, dataset, project });
            }
        };
        Err(Problem::new(format!("`{name}` {fault}")).at(at))
    }

    /// Gives each dataset that is replaced the columns that it would have had, and finds all that `checks` need.
    fn prepare(&self, checks: &[&check::Check]) -> Result<(), Error> {
        for dataset in datasets(&self.members).filter(|it| self.stand_ins.replaces(&it.label()) == Some(false)) {
            let columns = self.defined_columns(dataset)?;
            self.stand_ins.settle(&self.members[0].project, &dataset.label(), columns).map_err(Error::refused)?;
        }
        self.stand_ins.want(checks.iter().map(|check| check.dataset.label()));
        self.plan("")?;
        let mut mistakes = Vec::new();
        for check::Check { expected, dataset, .. } in checks {
            if dataset.kind == Kind::TemporaryView && !self.stand_ins.is_read(&dataset.label()) {
                let problem = Problem::new(format!("no table that the test checks reads `{}`", expected.name));
                mistakes.push(problem.with_help("its rows are counted only as one does").at(&expected.at));
            }
        }
        refuse(mistakes)
    }

    /// Its rows are never asked: they would make a DOUBLE of a DECIMAL, and the test would try another pipeline than runs.
    /// The inner error says why the columns are not known.
    fn defined_columns(&self, dataset: &Dataset) -> Result<Result<Vec<Field>, String>, Error> {
        let planned = || {
            self.stand_ins.want([dataset.label()]);
            self.plan(&dataset.label())
        };
        if let Some(columns) = planned().ok().flatten().or_else(|| declared_columns(dataset).ok()?) {
            return Ok(Ok(columns));
        }
        self.stand_ins.borrow(&self.members)?;
        let outcome = planned();
        self.stand_ins.stop_borrowing();
        Ok(match outcome {
            Ok(columns) => columns.ok_or_else(|| "it cannot be planned".to_owned()),
            Err(error) => Err(error.into_problems().first().map(Problem::to_string).unwrap_or_default()),
        })
    }

    /// Plans until no pipeline asks another for more, and gives the columns of `label`.
    fn plan(&self, label: &str) -> Result<Option<Vec<Field>>, Error> {
        loop {
            let wanted = self.stand_ins.count_wanted();
            let planned = plan_in_order(&self.members, &|world, graph| {
                let tables = graph.tables.iter().map(|table| (table.dataset, table.columns.clone()));
                let mut all = tables.chain(graph.views.iter().map(|(id, view)| (*id, view.query.fields())));
                Ok(all.find(|(id, _)| world.definitions[*id].label() == label).map(|(_, columns)| columns))
            });
            if self.stand_ins.count_wanted() == wanted {
                let outcomes = planned?.into_iter().filter_map(|planned| planned.outcome);
                return Ok(outcomes
                    .collect::<Result<Vec<_>, _>>()
                    .map_err(Error::failed)?
                    .into_iter()
                    .flatten()
                    .next());
            }
        }
    }
}

fn refuse(mistakes: Vec<Problem>) -> Result<(), Error> {
    if mistakes.is_empty() { Ok(()) } else { Err(Error::Refused(mistakes)) }
}

/// The machine's, until a test sets it. Then it stands still.
struct TestClock {
    machine: Arc<dyn Clock>,
    set: AtomicI64,
}

impl TestClock {
    const UNSET: i64 = i64::MIN;

    fn new() -> Self {
        Self { machine: Environment::new(Arc::new(LocalStore::scratch())).clock, set: Self::UNSET.into() }
    }

    fn set(&self, now: &Node, zone: &TimeZone) -> Result<(), Problem> {
        let time = parse_timestamp(now.text("`now`")?, zone);
        let time = time.ok_or_else(|| now.problem("`now` is a time such as `2025-03-01 09:30:00`".into()))?;
        self.set.store(time, Ordering::Relaxed);
        Ok(())
    }
}

impl Clock for TestClock {
    fn now(&self) -> i64 {
        Some(self.set.load(Ordering::Relaxed)).filter(|time| *time != Self::UNSET).unwrap_or_else(|| self.machine.now())
    }
}

#[derive(Default)]
struct Warnings(Mutex<Vec<Problem>>);

impl Warnings {
    fn edit<T>(&self, edit: impl FnOnce(&mut Vec<Problem>) -> T) -> T {
        edit(&mut self.0.lock())
    }
}

impl Observer for Warnings {
    fn warning(&self, warning: &Problem) {
        self.edit(|all| all.extend((!all.contains(warning)).then(|| warning.clone())));
    }
}
