//! What the planner is given in the place of a project's data.
//!
//! For a test they are sealed: every path leads into the scratch folder, and only the tables that are wanted are
//! planned. For `validate` they only fill in for what is not there. `python` has those that a test's Python files load over.

mod python;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use deltaic_ingest::{FileSchema, KafkaSource};
use deltaic_sql::{Diagnostic, FileRead, Span};
use deltaic_vector::Field;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::file::{self, Content, Given, Test};
use super::names::{find_dataset, path_name, with_parameters};
use super::stand_in::StandIn;
use super::topic;
use super::trial::scratch;
use crate::pipelines::Member;
use crate::{Error, Observer, Problem, Project};

pub(crate) struct StandIns {
    role: Role,
    /// What the project's other tests give, for a source of which these know nothing.
    lender: OnceLock<Box<Self>>,
    /// Only columns are borrowed, so never in an update.
    is_borrowing: AtomicBool,
    /// What stored flows have inferred, by the keys of their inputs.
    pub stored_schemas: BTreeMap<String, FileSchema>,
    scratch: TempDir,
    state: Mutex<State>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Test,
    /// While a test's Python files load. It is not yet known which names are those of datasets.
    Loading,
    Validation,
}

#[derive(Default)]
struct State {
    all: Vec<StandIn>,
    update: usize,
    /// The labels of the datasets to plan.
    wanted: BTreeSet<String>,
    /// The tables and the paths that plans have read.
    read: BTreeSet<String>,
    /// One of the test file's, which the planner met.
    mistake: Option<Problem>,
    warnings: Vec<Problem>,
}

impl StandIns {
    pub fn for_validation(
        members: &[Member],
        stored_schemas: BTreeMap<String, FileSchema>,
        observer: &dyn Observer,
    ) -> Result<Self, Error> {
        Ok(Self { stored_schemas, ..Self::of_all_tests(Role::Validation, members, observer)? })
    }

    pub(super) fn for_test(test: &Test, members: &[Member], scratch: TempDir) -> Result<Self, Error> {
        Self::of_test(Role::Test, test, members, scratch)
    }

    fn new(role: Role, scratch: TempDir) -> Self {
        let (lender, is_borrowing) = Default::default();
        Self { role, lender, is_borrowing, stored_schemas: BTreeMap::new(), scratch, state: Mutex::default() }
    }

    /// Each source has the first rows or files that any test gives it.
    fn of_all_tests(role: Role, members: &[Member], observer: &dyn Observer) -> Result<Self, Error> {
        let (mut stand_ins, mut taken) = (Self::new(role, scratch()?), BTreeSet::new());
        let folder = members[0].project.folder();
        let files = super::files_of(folder).map_err(Error::refused)?.into_iter().map(|path| file::read(folder, &path));
        for tests in files {
            let tests = tests.inspect_err(|mistakes| mistakes.iter().for_each(|mistake| observer.warning(mistake)));
            for Test { updates, .. } in tests.unwrap_or_default() {
                let mut given = Vec::from_iter(updates.into_iter().flat_map(|update| update.given));
                given.retain(|it| {
                    it.columns.is_some() || !matches!(&it.content, Content::Rows(rows) if rows.is_empty())
                });
                given.retain(|it| !taken.contains(&it.name));
                taken.extend(given.iter().map(|it| it.name.clone()));
                // What a test says of other pipelines than the chosen is of no use here.
                given.into_iter().for_each(|given| _ = stand_ins.add(0, given, members));
            }
        }
        stand_ins.land_what_fits();
        Ok(stand_ins)
    }

    fn of_test(role: Role, test: &Test, members: &[Member], scratch: TempDir) -> Result<Self, Error> {
        let mut stand_ins = Self::new(role, scratch);
        for (number, update) in test.updates.iter().enumerate() {
            let add = |given: &Given| stand_ins.add(number, given.clone(), members);
            update.given.iter().try_for_each(add).map_err(Error::refused)?;
        }
        Ok(stand_ins)
    }

    fn add(&mut self, update: usize, given: Given, members: &[Member]) -> Result<(), Problem> {
        let name = with_parameters(&given.name, &given.at, members)?;
        let declaring = if self.role == Role::Loading { &[] } else { members };
        let dataset = find_dataset(&name, &given.at, declaring)?.map(|dataset| dataset.label());
        let (path, all) = (path_name(&members[0].project, &name), &mut self.state.lock().all);
        let given = match name.starts_with(KafkaSource::SCHEME) {
            true => topic::records(given, &name, all.iter().find(|it| it.path == path).map_or(&[], |it| &it.given))?,
            false => given,
        };
        let place = all.iter().position(|it| it.dataset == dataset && (dataset.is_some() || it.path == path));
        let place = place.unwrap_or_else(|| {
            let folder = format!("{}/given/{}", self.scratch.path().display(), all.len());
            all.push(StandIn::new(name, path, dataset, folder));
            all.len() - 1
        });
        let stand_in = &mut all[place];
        stand_in.given.push((update, given));
        stand_in.columns = stand_in.stated_columns().map(|(_, columns)| columns.clone());
        Ok(())
    }

    /// Starts to take from the project's other tests what these lack.
    pub(super) fn borrow(&self, members: &[Member]) -> Result<(), Error> {
        if self.lender.get().is_none() {
            _ = self.lender.set(Self::of_all_tests(self.role, members, &())?.into());
        }
        self.is_borrowing.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub(super) fn stop_borrowing(&self) {
        self.is_borrowing.store(false, Ordering::Relaxed);
    }

    fn lender(&self) -> Option<&Self> {
        self.lender.get().map(Box::as_ref).filter(|_| self.is_borrowing.load(Ordering::Relaxed))
    }

    pub fn is_sealed(&self) -> bool {
        self.role != Role::Validation
    }

    /// Where a path leads instead. One that is in the scratch folder stays.
    pub fn mirror(&self, name: &str) -> String {
        self.lender_of(name).unwrap_or(self).own_mirror(name)
    }

    fn own_mirror(&self, name: &str) -> String {
        if Path::new(name).starts_with(self.scratch.path()) && !name.contains("..") {
            return name.to_owned();
        }
        let parts =
            name.split('/').filter(|part| !matches!(*part, "" | ".")).map(|it| if it == ".." { "(up)" } else { it });
        let start = if name.starts_with('/') { "root" } else { "project" };
        format!("{}/{start}/{}", self.scratch.path().display(), Vec::from_iter(parts).join("/"))
    }

    pub fn wants(&self, label: &str) -> bool {
        self.role != Role::Test || self.state.lock().wanted.contains(label)
    }

    /// The root of the table that stands for `label`. Where there is none, whichever pipeline defines it is to plan it.
    pub fn table(&self, project: &Project, label: &str) -> Result<Option<String>, Problem> {
        let mut state = self.state.lock();
        state.read.insert(label.to_owned());
        let stands_for =
            |it: &StandIn| it.is_named(label) && (it.dataset.is_none() || self.is_sealed() && it.columns.is_some());
        let root = match (state.commit(project, stands_for)?, self.lender()) {
            (None, Some(lender)) => lender.table(project, label)?,
            (root, _) => root,
        };
        state.wanted.extend(root.is_none().then(|| label.to_owned()));
        Ok(root)
    }

    /// The same for a Delta table that is read by its path. A folder that is given is taken to be one.
    pub fn table_at(&self, project: &Project, path: &str) -> Result<Option<String>, Problem> {
        if let Some(lender) = self.lender_of(path) {
            return lender.table_at(project, path);
        }
        let (mirror, mut state) = (self.mirror(path), self.state.lock());
        state.read.insert(path.to_owned());
        let stands_for = |it: &StandIn| it.dataset.is_none() && it.path == path;
        if Path::new(&mirror).join("_delta_log").is_dir() {
            state.all.iter_mut().filter(|it| stands_for(it)).for_each(|it| it.is_read = true);
            return Ok(Some(mirror));
        }
        state.commit(project, stands_for)
    }

    /// The root of the table that stands for some topics. It is empty if they are given nothing.
    pub fn topic(&self, project: &Project, source: &KafkaSource) -> Result<String, Problem> {
        let (name, mut state) = (path_name(project, &source.name()), self.state.lock());
        state.read.insert(name.clone());
        let mut given = state.all.iter().filter(|it| it.path == name).flat_map(|it| &it.given);
        if let Some((_, given)) = given.find(|(_, given)| !source.has_headers() && topic::has_headers(given)) {
            let warning = format!("`{name}` is given headers, which a real read has only with `includeHeaders`");
            let warning = Problem::new(warning).at(&given.at);
            state.warnings.push(warning);
        }
        state.commit(project, |it| it.path == name)?.map_or_else(
            || {
                let folder = format!("{}/no topic", self.scratch.path().display());
                StandIn { columns: Some(KafkaSource::columns()), ..StandIn::new(name.clone(), name, None, folder) }
                    .table(project, 0)
            },
            Ok,
        )
    }

    /// The read that takes what is given for `path`, and where. A `filter` of file names may be part of a test's name
    /// for it.
    pub fn files(&self, read: &FileRead, path: &str, filter: Option<&str>) -> Option<(FileRead, String)> {
        if let Some(lender) = self.lender_of(path) {
            return lender.files(read, path, filter);
        }
        let (mirror, mut state) = (self.mirror(path), self.state.lock());
        state.read.insert(path.to_owned());
        for name in filter.map(|filter| format!("{path}/{filter}")).iter().map(String::as_str).chain([path]) {
            if let Some(rows) = state.all.iter_mut().find(|it| it.dataset.is_none() && it.path == name && it.has_rows())
            {
                rows.is_read = true;
                let (read, folder) = rows.read_of_rows(read);
                let strays = rows.strays(&read);
                state.warnings.extend(strays);
                return Some((read, folder));
            }
        }
        let files = state.all.iter_mut().filter(|it| it.dataset.is_none() && !it.has_rows() && overlap(&it.path, path));
        (files.map(|it| it.is_read = true).count() > 0).then(|| (read.clone(), mirror))
    }

    /// Whether anything is known of the files at `path`.
    pub fn knows(&self, path: &str) -> bool {
        self.stored_schemas.keys().any(|key| key.ends_with(&format!("files in {path}")))
            || self.has_files(path)
            || self.lender_of(path).is_some()
    }

    fn has_files(&self, path: &str) -> bool {
        self.state.lock().all.iter().any(|it| it.dataset.is_none() && overlap(&it.path, path))
    }

    fn lender_of(&self, path: &str) -> Option<&Self> {
        self.lender().filter(|lender| !self.has_files(path) && lender.has_files(path))
    }

    pub fn nothing_to_infer(&self, path: &str, at: Span) -> Diagnostic {
        let (fault, help) = match self.role {
            Role::Loading => ("Python asks for columns, and no test gives", ", in any test"),
            _ if self.lender().is_some() => ("no test gives", ", in another test"),
            _ => ("the test's first update does not give", ", or give the table that reads it"),
        };
        let message = format!("{fault} `{path}` anything to infer its columns from");
        Diagnostic::new("CF_EMPTY_DIR_FOR_SCHEMA_INFERENCE", message, at)
            .with_help(format!("under `given`, give it rows, a file or `columns`{help}"))
    }

    pub fn take_mistake(&self) -> Option<Problem> {
        self.state.lock().mistake.take().or_else(|| self.lender()?.take_mistake())
    }

    pub(super) fn take_warnings(&self) -> Vec<Problem> {
        std::mem::take(&mut self.state.lock().warnings)
    }

    /// Goes on to an update.
    pub(super) fn land(&self, update: usize) -> Result<(), Problem> {
        let mut state = self.state.lock();
        state.update = update;
        let mut sources = state.all.iter().filter(|it| it.dataset.is_none());
        sources.try_for_each(|it| it.land(update, self.own_mirror(&it.path).as_ref()))
    }

    /// What cannot be put in place is a mistake of its own test, which tells of it.
    fn land_what_fits(&self) {
        for source in self.state.lock().all.iter().filter(|it| it.dataset.is_none()) {
            _ = source.land(0, self.own_mirror(&source.path).as_ref());
        }
    }

    /// Starts planning anew, for these datasets.
    pub(super) fn want(&self, labels: impl IntoIterator<Item = String>) {
        let mut state = self.state.lock();
        (state.wanted, state.read) = (labels.into_iter().collect(), BTreeSet::new());
        state.all.iter_mut().for_each(|it| it.is_read = false);
    }

    pub(super) fn count_wanted(&self) -> usize {
        self.state.lock().wanted.len()
    }

    /// `None` if `label` is not replaced, and else whether its columns are settled.
    pub(super) fn replaces(&self, label: &str) -> Option<bool> {
        self.state.lock().all.iter().find(|it| it.dataset.as_deref() == Some(label)).map(|it| it.columns.is_some())
    }

    /// From here on it stands for its dataset. `columns` are those of the definition, or why they are not known.
    pub(super) fn settle(
        &self,
        project: &Project,
        label: &str,
        columns: Result<Vec<Field>, String>,
    ) -> Result<(), Problem> {
        let (mut state, stands_for) = (self.state.lock(), |it: &StandIn| it.dataset.as_deref() == Some(label));
        let State { all, warnings, .. } = &mut *state;
        let Some(own) = all.iter_mut().find(|it| stands_for(it)) else { return Ok(()) };
        let help = "state them beside its `rows`, as in `columns: id BIGINT, amount DECIMAL(10, 2)`";
        let columns = columns.map_err(|cause| {
            own.problem(format!("the columns of `{}` cannot be told from its definition: {cause}", own.name))
                .with_help(help)
        })?;
        if own.told.as_ref().is_some_and(|told| *told != columns) {
            let warning = format!("Python has seen other columns of `{}` than its definition gives it", own.name);
            warnings.push(own.problem(warning).with_help(help));
        }
        own.columns = Some(columns);
        state.commit(project, stands_for).map(drop)
    }

    pub(super) fn is_read(&self, label: &str) -> bool {
        self.state.lock().read.contains(label)
    }

    /// A name that nothing has read by the end of its update is a slip, and the test has run on no rows.
    pub(super) fn unread(&self) -> Vec<Problem> {
        let state = self.state.lock();
        let given = state.all.iter().filter(|it| it.given[0].0 <= state.update);
        let unread = given.filter(|it| !it.is_read && !it.is_read_by_python).map(|it| {
            let read = state.read.iter().filter(|name| !Path::new(name).starts_with(self.scratch.path()));
            let read = Vec::from_iter(read.map(String::as_str));
            let short =
                read.iter().map(|name| if name.contains('/') { name } else { name.rsplit('.').next().unwrap_or(name) });
            it.problem(format!("`{}` is given, but nothing that the test checks reads it", it.name))
                .with_help(format!("they read {}", read.join(", ")))
                .with_nearest(&it.path, short)
        });
        unread.collect()
    }

    /// With paths as the pipeline writes them.
    pub(super) fn plain(&self, problem: Problem) -> Problem {
        let mut message = problem.message.clone();
        for it in &self.state.lock().all {
            message = message.replace(&format!("{}/rows", it.folder), &it.path);
        }
        let scratch = self.scratch.path().display();
        let message = message.replace(&format!("{scratch}/project/"), "").replace(&format!("{scratch}/root"), "");
        Problem { message, ..problem }
    }
}

impl State {
    fn commit(&mut self, project: &Project, wanted: impl Fn(&StandIn) -> bool) -> Result<Option<String>, Problem> {
        let Some(stand_in) = self.all.iter_mut().find(|it| wanted(it)) else { return Ok(None) };
        stand_in.is_read = true;
        let root = stand_in.table(project, self.update);
        root.map(Some).inspect_err(|mistake| _ = self.mistake.get_or_insert_with(|| mistake.clone()))
    }
}

/// Whether the files at `given` may be among those at `read`, which may have wildcards.
fn overlap(given: &str, read: &str) -> bool {
    let fixed = read.find(['*', '?', '[', '{']).map_or(read, |at| &read[..read[..at].rfind('/').unwrap_or(0)]);
    Path::new(given).starts_with(fixed) || Path::new(fixed).starts_with(given)
}
