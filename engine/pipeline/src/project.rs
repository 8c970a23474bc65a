//! A project, and what can be done with it.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use deltaic_exec::Memory;
use deltaic_ingest::KafkaClients;
use deltaic_storage::Environment;
use deltaic_storage::store::Routes;
use deltaic_vector::Context;
use rayon::ThreadPool;

use crate::alerts::Alerts;
use crate::definition::{Dataset, Definitions, Sink};
use crate::mounts::Mounts;
use crate::names::Layout;
use crate::pipelines::{self, Neighbours, Pace};
use crate::plan::{Graph, Mode, TablePlan, World};
use crate::python::{self, Purpose};
use crate::spark::{Connections, Engine};
use crate::spec::{Locations, ProjectSpec, Spec};
use crate::tables::{StoredTable, Tables};
use crate::testing::StandIns;
use crate::upkeep::{self, Optimize, Optimized, Vacuum, Vacuumed};
use crate::views::{self, Explanation, Verification};
use crate::{
    Error, Lineage, Observer, Outlook, Problem, Refresh, Rewind, Rewound, Session, Status, UpdateReport, lineage,
    rewind, status, validation,
};

/// Trees are walked by recursion, within stated limits of depth. Only the pages that a walk touches are memory.
pub(crate) const STACK_BYTES: usize = 256 << 20;
/// The class of the error that a second call gets. No update has failed then.
pub(crate) const ALREADY_RUNNING: &str = "PIPELINE_ALREADY_RUNNING";
const MAX_THREADS: usize = 1024;
const DEFAULT_MEMORY_PERCENT: u64 = 60;

/// A project's chosen pipelines, and the storage that their tables live in.
//
// Inside the crate it mostly stands for one of them. Where several are chosen, `members` gives one for each, and the
// one that `open` gave has no name and only the call's settings.
pub struct Project {
    pub(crate) name: String,
    pub(crate) conf: BTreeMap<String, String>,
    pub(crate) spec: Arc<Spec>,
    pub(crate) setup: Arc<Setup>,
    /// Only while several pipelines are planned together.
    pub(crate) neighbours: Option<Arc<Neighbours>>,
    /// Only in a test, and where `validate` lacks data.
    pub(crate) stand_ins: Option<Arc<StandIns>>,
    pub(crate) engine: Engine,
    /// Only in an update. No other command needs a cluster.
    pub(crate) connections: Option<Arc<Connections>>,
    pub(crate) layout: Layout,
    pub(crate) environment: Environment,
    pub(crate) kafka: Arc<KafkaClients>,
    pub(crate) memory: Memory,
    pub(crate) pool: Arc<ThreadPool>,
    stop_flag: Arc<AtomicBool>,
}

/// What all pipelines of a project share.
pub(crate) struct Setup {
    pub spec: ProjectSpec,
    pub mounts: Mounts,
    /// As the call gives it.
    pub memory_limit: Option<u64>,
}

#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The folder or URL where tables live. By default where the environment or the spec says, or else `.deltaic` in the
    /// project's folder.
    pub storage: Option<PathBuf>,
    /// Parameters, and settings such as `spark.sql.ansi.enabled`.
    pub conf: BTreeMap<String, String>,
    /// A bundle's target. By default the one that it marks so, or its only one.
    pub target: Option<String>,
    /// Values for a bundle's variables.
    pub variables: BTreeMap<String, String>,
    /// A pipeline's key or name. By default all.
    pub pipeline: Option<String>,
    /// Folders, by the prefixes of the paths that they stand for.
    pub mounts: BTreeMap<String, String>,
    /// The folders of outside catalogs, schemas and Delta tables, by the names to read them under.
    pub attachments: BTreeMap<String, String>,
    /// By default as the pipeline and its target say.
    pub development: Option<bool>,
    /// By default, every core.
    pub threads: Option<NonZeroUsize>,
    /// In bytes. By default 60% of the machine's or the container's memory.
    pub memory_limit: Option<u64>,
    /// For the tables that have no property `deltaic.engine`.
    pub engine: Engine,
    /// Where state that lies in a bucket is cached. By default `deltaic` in the user's cache folder.
    pub cache: Option<PathBuf>,
    /// In bytes. By default 10 GiB.
    pub cache_size: Option<u64>,
    /// For this crate's tests, which bring their own store, clock and ids. It is no part of the interface.
    #[doc(hidden)]
    pub environment: Option<Environment>,
    /// For a test, which reads no real table.
    pub(crate) attaches_nothing: bool,
}

impl Project {
    /// `path` is a folder, or a spec or a source in it. Nothing is written.
    pub fn open(path: &Path, options: Options) -> Result<Self, Error> {
        Self::with_spec(ProjectSpec::read(path, &options)?, options)
    }

    /// As [`Self::open`], and a refusal is an alert too, for whoever `options` name.
    pub fn open_to_run(path: &Path, options: Options, observer: &dyn Observer) -> Result<Self, Error> {
        let opened = Self::open(path, options.clone());
        if let Err(Error::Refused(problems)) = &opened
            && let Ok(bare) =
                Self::with_spec(ProjectSpec::of_call(path, &options), Options { attaches_nothing: true, ..options })
        {
            Alerts::during(&bare, observer, |alerts| alerts.definition_refused(&bare, problems));
        }
        opened
    }

    fn with_spec(mut all: ProjectSpec, options: Options) -> Result<Self, Error> {
        let threads =
            options.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        if threads > MAX_THREADS {
            return Err(Error::refused(Problem::new(format!("--threads may be at most {MAX_THREADS}"))));
        }
        let mut spec = match Vec::from_iter(all.chosen())[..] {
            [only] => only.clone(),
            _ => Spec::of_call(&options),
        };
        let everywhere = || Environment::new(Arc::new(Routes::new(options.cache.clone(), options.cache_size)));
        let environment = options.environment.clone().unwrap_or_else(everywhere);
        let Locations { storage, mounts, attachments } =
            Locations::settle(&mut all, &spec.namespace, &options, &*environment.store)?;
        let is_named_after_folder = storage.is_none() && spec.is_chosen && spec.libraries.are_unlisted();
        let storage = storage.unwrap_or_else(|| all.folder.join(".deltaic").to_string_lossy().into_owned());
        let layout = Layout::new(storage, attachments, environment.store.clone());
        // A storage inside the project goes with it, so its one pipeline keeps its name when the folder gets another.
        if is_named_after_folder {
            let mut stored = environment.store.list(&layout.pipelines(), "").map_err(Error::failed)?;
            stored.retain(|name| !name.starts_with('.'));
            if let [only] = &stored[..] {
                spec.name.clone_from(only);
                all.pipelines = vec![spec.clone()];
            }
        }
        let (setup, stop_flag) =
            (Arc::new(Setup { spec: all, mounts, memory_limit: options.memory_limit }), Arc::default());
        Ok(Self {
            name: spec.name.clone(),
            conf: spec.conf.clone(),
            spec: Arc::new(spec),
            kafka: crate::kafka::clients(&setup, &environment, &stop_flag),
            setup,
            neighbours: None,
            stand_ins: None,
            engine: options.engine,
            connections: None,
            layout,
            environment,
            memory: Memory::new(options.memory_limit.unwrap_or_else(default_memory_limit) as usize)
                .stopped_by(Arc::clone(&stop_flag)),
            pool: pool(threads).map_err(Error::failed)?,
            stop_flag,
        })
    }

    /// Runs one update of each pipeline. A flow that fails is no `Err`: the others go on, and the report tells of each.
    pub fn update(&self, refresh: &Refresh, observer: &dyn Observer) -> Result<UpdateReport, Error> {
        pipelines::run(self, refresh, Pace::Triggered, observer)
    }

    /// Runs each flow whenever its inputs move, until [`Self::stop_flag`] is raised or no flow is left.
    pub fn update_continuously(&self, refresh: &Refresh, observer: &dyn Observer) -> Result<UpdateReport, Error> {
        pipelines::run(self, refresh, Pace::Continuous, observer)
    }

    /// Updates each pipeline once or continuously, as its settings say.
    pub fn run(&self, refresh: &Refresh, observer: &dyn Observer) -> Result<UpdateReport, Error> {
        pipelines::run(self, refresh, Pace::Configured, observer)
    }

    /// Whether [`Self::run`] goes on until it is stopped.
    pub fn is_continuous(&self) -> bool {
        self.setup.spec.chosen().any(Spec::keeps_going)
    }

    /// While it is true, updates and queries stop at their next batch of rows. What is not committed is dropped.
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.stop_flag.clone()
    }

    /// Resolves and type-checks the pipelines, and says what an update will do to each table, if the tables and flows
    /// that `refresh` starts over do so. Writes nothing.
    pub fn validate(&self, refresh: &Refresh, observer: &dyn Observer) -> Result<Vec<Outlook>, Error> {
        validation::run(self, refresh, observer)
    }

    /// Each flow's plan, and how it will run next. With no `tables`, of all. Writes nothing.
    pub fn explain(&self, tables: &[String], observer: &dyn Observer) -> Result<Vec<Explanation>, Error> {
        self.inspect(tables, observer, views::explain).map(|flows| flows.concat())
    }

    /// Compares materialized views with their queries, over the rows that they last read. Writes nothing.
    pub fn verify(&self, views: &[String], observer: &dyn Observer) -> Result<Vec<Verification>, Error> {
        let verified = self.inspect(views, observer, |world, table| match views::verify(world, table)? {
            None if !views.is_empty() => {
                let name = world.definitions[table.dataset].label();
                Err(Error::refused(Problem::new(format!("`{name}` is no materialized view"))))
            }
            verified => Ok(verified),
        });
        Ok(verified?.into_iter().flatten().collect())
    }

    /// The datasets and the flows between them. Writes nothing.
    pub fn lineage(&self, observer: &dyn Observer) -> Result<Lineage, Error> {
        let mut all = Lineage::default();
        for Lineage { datasets, flows } in self.survey(&[], observer, |world, graph| Ok(lineage::of(world, graph)))? {
            all.datasets.extend(datasets);
            all.flows.extend(flows);
        }
        Ok(all)
    }

    /// How the last updates and the tables stand. Writes nothing.
    pub fn status(&self, observer: &dyn Observer) -> Result<Status, Error> {
        let members = pipelines::declare(self, &Refresh::default(), Purpose::Nothing, observer)?;
        self.pool.install(|| status::of(self, &members))
    }

    /// Has `look` at the `named` tables, or else at all.
    fn inspect<T: Send>(
        &self,
        named: &[String],
        observer: &dyn Observer,
        look: impl Fn(World, &TablePlan) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let seen = self.survey(named, observer, |world, graph| {
            let chosen = graph.tables.iter().filter(|table| world.selection.mode(table.dataset) != Mode::Excluded);
            chosen.map(|table| look(world, table)).collect::<Result<Vec<_>, _>>()
        });
        Ok(seen?.into_iter().flatten().collect())
    }

    /// Plans the pipelines, and has `look` at each.
    fn survey<T: Send>(
        &self,
        named: &[String],
        observer: &dyn Observer,
        look: impl Fn(World, &Graph) -> Result<T, Error> + Sync,
    ) -> Result<Vec<T>, Error> {
        let refresh = Refresh { tables: named.to_vec(), ..Refresh::default() };
        let members = pipelines::declare(self, &refresh, Purpose::Planning, observer)?;
        let planned = pipelines::plan_in_order(&members, &|world, graph| {
            graph.notices.iter().for_each(|notice| observer.warning(notice));
            look(world, graph)
        });
        planned?.into_iter().filter_map(|planned| planned.outcome).map(|seen| seen.map_err(Error::failed)).collect()
    }

    /// Parses the sources, and looks at no name and no data. An unset parameter stands for a name.
    pub fn check_syntax(&self, observer: &dyn Observer) -> Result<(), Error> {
        let mut problems = Vec::new();
        for (member, mut sources) in pipelines::read(self, observer)? {
            python::load(&mut sources, &member, &Refresh::default(), Purpose::Syntax)?;
            let (errors, notices) = self.pool.install(|| Definitions::parse_only(&sources, &member.conf));
            sources.notices(notices).iter().for_each(|notice| observer.warning(notice));
            problems.extend(sources.problems(errors));
        }
        if problems.is_empty() { Ok(()) } else { Err(Error::Refused(problems)) }
    }

    /// Compacts and clusters stored tables. Their rows stay as they are.
    pub fn optimize(&self, options: &Optimize) -> Result<Vec<Optimized>, Error> {
        upkeep::optimize(self, options)
    }

    /// Deletes the files that no kept version of a table needs.
    pub fn vacuum(&self, options: &Vacuum, observer: &dyn Observer) -> Result<Vec<Vacuumed>, Error> {
        upkeep::vacuum(self, options, observer)
    }

    /// Puts tables back to earlier versions, with the tables that have read later ones.
    pub fn rewind(&self, rewind: &Rewind, observer: &dyn Observer) -> Result<Vec<Rewound>, Error> {
        let (Some((first, _)), tables) = (rewind.tables.first(), &Tables::new(self)) else { return Ok(Vec::new()) };
        let table = upkeep::stored::named(self, tables, first)?.table(tables).map_err(Error::failed)?;
        let owner = table.manifest().ok().flatten().map(|manifest| &manifest.owner);
        // It is logged by the first table's own pipeline, where that is among the chosen.
        let member = self.members().find(|member| Some(&member.name) == owner).or_else(|| self.members().next());
        rewind::run(member.as_ref().unwrap_or(self), rewind, observer)
    }

    /// For `deltaic sql`. It is no part of the interface: a program reads the tables with any Delta reader.
    #[doc(hidden)]
    pub fn session(&self, observer: &dyn Observer) -> Result<Session<'_>, Error> {
        Session::new(self, observer)
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stop_flag.load(Ordering::Relaxed)
    }

    /// One for each chosen pipeline.
    pub(crate) fn members(&self) -> impl Iterator<Item = Self> {
        let member = |spec: &Spec| Self {
            name: spec.name.clone(),
            conf: spec.conf.clone(),
            spec: spec.clone().into(),
            ..self.copy()
        };
        self.setup.spec.chosen().map(member)
    }

    pub(crate) fn with_own_pool(&self) -> Result<Self, Problem> {
        Ok(Self { pool: pool(self.pool.current_num_threads())?, ..self.copy() })
    }

    pub(crate) fn with_connections(&self) -> Self {
        Self { connections: Some(Arc::default()), ..self.copy() }
    }

    pub(crate) fn beside(&self, neighbours: Arc<Neighbours>) -> Self {
        Self { neighbours: Some(neighbours), ..self.copy() }
    }

    pub(crate) fn with_stand_ins(&self, stand_ins: &Arc<StandIns>) -> Self {
        Self { stand_ins: Some(stand_ins.clone()), ..self.copy() }
    }

    /// Nothing outside the scratch storage may then be written, or told.
    pub(crate) fn is_tested(&self) -> bool {
        self.stand_ins.as_ref().is_some_and(|stand_ins| stand_ins.is_sealed())
    }

    /// A test plans only what it checks, and what that reads.
    pub(crate) fn wants(&self, dataset: &Dataset) -> bool {
        self.stand_ins.as_ref().is_none_or(|stand_ins| stand_ins.wants(&dataset.label()))
    }

    pub(crate) fn copy(&self) -> Self {
        Self {
            name: self.name.clone(),
            conf: self.conf.clone(),
            spec: self.spec.clone(),
            setup: self.setup.clone(),
            neighbours: None,
            stand_ins: self.stand_ins.clone(),
            engine: self.engine,
            connections: self.connections.clone(),
            layout: self.layout.clone(),
            environment: self.environment.clone(),
            kafka: self.kafka.clone(),
            memory: self.memory.clone(),
            pool: self.pool.clone(),
            stop_flag: self.stop_flag(),
        }
    }

    pub(crate) fn target(&self) -> Option<&str> {
        self.setup.spec.target.as_deref()
    }

    /// A table that one target has written is closed to the others.
    pub(crate) fn may_write(&self, table: &StoredTable) -> bool {
        self.target().zip(table.target()).is_none_or(|(own, stored)| own == stored)
    }

    /// Whether it is this pipeline's, under this target.
    pub(crate) fn owns(&self, table: &StoredTable) -> bool {
        matches!(table.manifest(), Ok(Some(manifest)) if manifest.owner == self.name) && self.may_write(table)
    }

    pub(crate) fn root(&self, dataset: &Dataset) -> String {
        if let Some(Sink::Delta(root)) = &dataset.sink {
            root.clone()
        } else if dataset.private {
            self.layout.private_table(&self.name, &dataset.name)
        } else {
            self.layout.table(&dataset.name)
        }
    }

    /// Keeps a pipeline of this storage from running, for as long as it is held.
    pub(crate) fn lock(&self, pipeline: &str) -> Result<Box<dyn Send + Sync>, Error> {
        let running = || {
            Problem::new(format!("the pipeline `{pipeline}` is running already"))
                .with_class(ALREADY_RUNNING)
                .with_help("wait for that update to end")
        };
        let lock = self.environment.store.try_lock(&self.layout.lock(pipeline)).map_err(Error::failed)?;
        lock.ok_or_else(|| Error::failed(running()))
    }

    /// For one batch or one query: all its rows see one time.
    pub(crate) fn context(&self) -> Context {
        Context { now: self.environment.clock.now(), seed: self.environment.ids.next().as_u64_pair().0 }
    }

    /// What a relative data path starts from.
    pub(crate) fn folder(&self) -> &Path {
        &self.setup.spec.folder
    }
}

pub(crate) fn pool(threads: usize) -> Result<Arc<ThreadPool>, Problem> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    pool.map(Arc::new).map_err(|error| Problem::new(format!("cannot start threads: {error}")))
}

/// The login name.
pub(crate) fn user_name() -> String {
    let named = ["USER", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok().filter(|name| !name.is_empty()));
    let of_home = || Some(std::env::home_dir()?.file_name()?.to_str()?.to_owned());
    named.or_else(of_home).unwrap_or_else(|| "unknown".to_owned())
}

/// Where the machine does not tell its memory, there is no limit.
pub(crate) fn default_memory_limit() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else { return u64::MAX };
    system.refresh_memory();
    let total = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    total / 100 * DEFAULT_MEMORY_PERCENT
}
