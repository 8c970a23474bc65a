//! Python sources. One child process, the *host*, runs them on Apache's `pyspark-client`.
//!
//! `interpreter` finds a Python and sends it the host's own code, which is in `host/` beside this crate's `src/`.
//! `loading` then has it run the files. It declares each dataset as a statement, whose query is a DataFrame: `steps` of
//! SQL over one another. From there on nothing tells a Python dataset from a SQL one.
//!
//! The engine makes *calls* over the `pipe`: to load, and later for a UDF's batch, a snapshot, a sink's batch or a
//! hook's events. While a call is open the host may *ask* for a schema, for rows or for a write, which `server`
//! answers. Rows cross as `arrow` IPC.

mod arrow;
mod hooks;
mod interpreter;
mod loading;
mod pipe;
mod server;
mod steps;
mod writes;

use std::collections::HashMap;
use std::sync::Arc;

use deltaic_sql::syntax::{self, DataFrame, UDF_MARK};
use deltaic_sql::{Diagnostic, Span};
use deltaic_vector::{Batch, External, ValueError};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

pub(crate) use hooks::Hooks;
pub(crate) use interpreter::{Program, start};
pub(crate) use loading::{Declared, Loaded, Purpose, load};
pub(crate) use pipe::{Fault, Pipe};
use server::Server;
pub(crate) use steps::{PENDING, relation};

use crate::plan::World;
use crate::progress::SnapshotVersion;
use crate::{Problem, Project};

/// The class of a UDF's timeout or lost connection. A value's error has nothing else to tell that a retry may help.
pub(crate) const PASSING: &str = "PYTHON_EXCEPTION.CONNECTION";

pub(crate) struct Host {
    pipe: Arc<Pipe>,
    /// By each name that SQL calls them by.
    functions: Mutex<HashMap<String, External>>,
    /// By function: the version that it was last given, and what it answered. Planning is repeated, and user code is not.
    snapshots: Mutex<HashMap<u64, Asked>>,
}

enum Asked {
    Running,
    Answered(Option<SnapshotVersion>, Option<Snapshot>),
}

pub(crate) type Snapshot = (DataFrame, SnapshotVersion);

#[derive(Deserialize)]
struct Function {
    key: u64,
    name: String,
    /// Those that `spark.udf.register` has given it.
    registered: Vec<String>,
    revision: String,
    returns: String,
    is_deterministic: bool,
}

impl Host {
    pub fn function(&self, name: &str) -> Option<External> {
        self.functions.lock().get(name).cloned()
    }

    fn define(
        &self,
        Function { key, name, registered, revision, returns, is_deterministic }: Function,
    ) -> Result<(), Diagnostic> {
        let (returns, pipe) = (syntax::parse_type_or_schema(&returns)?, self.pipe.clone());
        let wanted = returns.clone();
        let body = move |args: &Batch| {
            let failed = |Problem { class, message, may_pass, .. }| {
                ValueError::new(if may_pass { PASSING } else { class.unwrap_or("PYTHON_EXCEPTION") }, message)
            };
            let call = json!({"do": "udf", "key": key});
            let (_, result) =
                pipe.call(call, &arrow::encode(args, &[]).map_err(failed)?, None).map_err(|it| failed(it.into()))?;
            arrow::column(&result, &wanted, args.rows()).map_err(failed)
        };
        let function = External { name, revision: revision.into(), returns, is_deterministic, body: Arc::new(body) };
        let names = registered.iter().map(|name| name.to_lowercase()).chain([format!("{UDF_MARK}{key}")]);
        self.functions.lock().extend(names.map(|name| (name, function.clone())));
        Ok(())
    }

    /// The snapshot after `last`, from the user's `function`.
    pub fn snapshot(
        &self,
        world: World,
        function: u64,
        last: Option<&SnapshotVersion>,
    ) -> Result<Option<Snapshot>, Problem> {
        #[derive(Deserialize)]
        struct Given {
            steps: Vec<steps::Step>,
            version: SnapshotVersion,
        }
        let earlier = self.snapshots.lock().insert(function, Asked::Running);
        let snapshot = match earlier {
            // The function reads its own table, which has no columns before its answer.
            Some(Asked::Running) => return Ok(None),
            Some(Asked::Answered(given, snapshot)) if given.as_ref() == last => Ok(snapshot),
            _ => self.call(world, json!({"do": "snapshot", "function": function, "last": last})).and_then(|result| {
                let Some(Given { steps, version }) = pipe::decode(result)? else { return Ok(None) };
                Ok(Some((steps::data_frame(steps).map_err(|error| world.sources.problem(error))?, version)))
            }),
        };
        match &snapshot {
            Ok(snapshot) => self.snapshots.lock().insert(function, Asked::Answered(last.cloned(), snapshot.clone())),
            Err(_) => self.snapshots.lock().remove(&function),
        };
        snapshot
    }

    /// Whether `function` has been asked, and has yet to run out.
    pub fn is_amid_snapshots(&self, function: u64) -> bool {
        self.snapshots.lock().contains_key(&function)
    }

    /// Has `function` asked again, though with the same version.
    pub fn forget_snapshot(&self, function: u64) {
        self.snapshots.lock().remove(&function);
    }

    /// Gives a `foreach_batch` sink's `handler` the `columns` of the Delta table at `root`.
    pub fn hand_over(
        &self,
        world: World,
        handler: u64,
        root: &str,
        columns: &[String],
        batch: u64,
    ) -> Result<(), Problem> {
        self.call(world, json!({"do": "batch", "handler": handler, "root": root, "columns": columns, "batch": batch}))
            .map(drop)
    }

    /// A call of user code that may use `spark`.
    fn call(&self, world: World, call: Value) -> Result<Value, Problem> {
        let mut server = Server::new(world.project, self, None);
        let outcome = self.pipe.converse(call, &mut |ask| server.answer(ask, world.sources, world.definitions));
        outcome.map_err(|fault| match fault {
            Fault::Raised(raised) => match server.diagnostics(&raised).pop() {
                Some(error) => Problem { may_pass: raised.may_pass, ..world.sources.problem(error) },
                None => Problem::new(raised.message),
            },
            Fault::Gone(problem) => problem,
        })
    }
}

/// Where a path that Python names leads.
fn locate(project: &Project, written: &str, at: Span) -> Result<String, Diagnostic> {
    crate::secrets::check_text("this path", written, at)?;
    if let Some(mirror) = project.stand_ins.as_ref().and_then(|stand_ins| stand_ins.for_python(project, written)) {
        return Ok(mirror);
    }
    let path = project.setup.mounts.locate(written);
    let path = path.map_err(|fault| Diagnostic::new(fault.class, fault.message, at))?;
    Ok(crate::mounts::within(project.folder(), &path).trim_end_matches('/').to_owned())
}

/// Each one's name, size and time in milliseconds. A folder's name ends in `/`, and that of `url` itself is empty.
fn entries(project: &Project, url: &str) -> deltaic_storage::Result<serde_json::Value> {
    let store = &project.environment.store;
    let (mut files, folders) = store.entries(url)?;
    if files.is_empty() && folders.is_empty() {
        files = store.walk(url, &|_| false)?.unwrap_or_default();
    }
    let name = |path: &str| path.get(url.len() + 1..).unwrap_or_default().to_owned();
    let files = files.iter().map(|file| (name(&file.path), file.size, file.modified / 1000));
    let mut all = Vec::from_iter(files.chain(folders.iter().map(|folder| (format!("{folder}/"), 0, 0))));
    all.sort();
    Ok(serde_json::json!(all))
}
