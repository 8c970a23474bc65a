//! The cluster, as the driver reaches it: through one Python process for each address, which holds the session.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use deltaic_exec::tasks::Share;
use deltaic_ingest::{Findings, Result, Survey, Surveyor};
use deltaic_storage::Environment;
use deltaic_storage::store::FileInfo;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::check::Visit;
use super::failure::{Failure, elsewhere};
use super::pieces::{Piece, Sizes};
use super::settings::{CHECK_TIMEOUT, Settings};
use super::task::{Order, Part, Report, VERSION, from_line};
use crate::python::{self, Fault, Pipe, Program};
use crate::{Problem, Project};

/// The cluster of each pipeline of one call. Those at one address share a connection.
#[derive(Default)]
pub(crate) struct Connections(Mutex<HashMap<String, Arc<Cluster>>>);

#[derive(Default)]
struct Connection {
    /// `None` until it is needed, and after a fault.
    client: Mutex<Option<Arc<Pipe>>>,
    /// How many tasks can run at once. 0 until the executors have answered.
    slots: AtomicU32,
}

pub(crate) struct Cluster {
    pub(super) settings: Settings,
    pub(super) environment: Environment,
    connection: Arc<Connection>,
    folder: PathBuf,
    memory_limit: Option<u64>,
    stop_flag: Arc<AtomicBool>,
}

#[derive(Deserialize)]
struct Answer {
    host: String,
    outcome: Result<Report, Failure>,
}

impl Cluster {
    /// Nothing is started yet.
    pub fn of(project: &Project) -> Result<Arc<Self>, Problem> {
        let connections = project.connections.as_ref().ok_or_else(|| Problem::new("only an update runs on Spark"))?;
        let mut clusters = connections.0.lock();
        if let Some(known) = clusters.get(&project.name) {
            return Ok(known.clone());
        }
        let settings = Settings::read(&project.conf)?;
        let same_address = clusters.values().find(|other| other.settings.remote == settings.remote);
        let cluster = Self {
            connection: same_address.map(|other| other.connection.clone()).unwrap_or_default(),
            settings,
            environment: project.environment.clone(),
            folder: project.folder().to_owned(),
            memory_limit: project.setup.memory_limit,
            stop_flag: project.stop_flag(),
        };
        Ok(clusters.entry(project.name.clone()).or_insert(cluster.into()).clone())
    }

    pub(super) fn start_client(&self) -> Result<(), Problem> {
        self.client().map(drop)
    }

    /// Runs a task in each slot.
    pub(super) fn visit(&self, visit: Visit) -> Result<()> {
        let mut reports = Vec::new();
        self.run(&Order::Visit(visit), 1, |_| Vec::new(), &mut reports)?;
        self.connection.slots.store(reports.len() as u32, Ordering::Relaxed);
        Ok(())
    }

    pub(super) fn tasks_for(&self, bytes: u64) -> u32 {
        self.settings.tasks_for(bytes, self.slots().max(1))
    }

    /// Gives `reports` those of the tasks before the first that fails, which cancels the others.
    pub(super) fn run(
        &self,
        order: &Order<&deltaic_exec::tasks::Job, &Survey>,
        tasks: u32,
        pieces: impl Fn(Share) -> Vec<Piece>,
        reports: &mut Vec<Report>,
    ) -> Result<()> {
        let mut lines = Vec::new();
        write_line(order, &mut lines)?;
        for index in 0..tasks {
            let pieces = pieces(Share { index, count: tasks });
            let part =
                Part { version: VERSION.to_owned(), index, count: tasks, memory_limit: self.memory_limit, pieces };
            write_line(&part, &mut lines)?;
        }
        let is_visit = matches!(order, Order::Visit(_));
        for line in self.call(&lines, is_visit).map_err(elsewhere)?.split(|&byte| byte == b'\n') {
            let Answer { host, outcome } = from_line(line).map_err(elsewhere)?;
            reports.push(outcome.map_err(|failure| failure.on(&host))?);
        }
        match is_visit || reports.len() == tasks as usize {
            true => Ok(()),
            false => Err(elsewhere(Problem::new(format!("Spark ran {} of {tasks} tasks", reports.len())))),
        }
    }

    fn call(&self, lines: &[u8], is_visit: bool) -> Result<Vec<u8>, Problem> {
        let Settings { remote, program, check_timeout, .. } = &self.settings;
        // A program that embeds this crate cannot run a task.
        let own = std::env::current_exe().ok().and_then(|path| path.into_os_string().into_string().ok());
        let own = own.filter(|path| path.rsplit('/').next().is_some_and(|name| name.starts_with("deltaic")));
        let call = json!({
            "do": if is_visit { "visit" } else { "run" },
            "remote": remote,
            "program": {"named": program, "drivers": own, "version": VERSION},
            "timeout": {"seconds": check_timeout.as_secs_f64(), "setting": CHECK_TIMEOUT},
        });
        self.client()?.call(call, lines, None).map(|(_, answers)| answers).map_err(|fault| {
            // The session may be gone, and the next try gets a new one.
            self.connection.client.lock().take();
            match fault {
                Fault::Raised(raised) => {
                    // A cluster that has never answered is more likely misspelled than restarting.
                    let problem =
                        Problem { may_pass: raised.may_pass && self.slots() > 0, ..Problem::new(raised.message) };
                    raised.help.into_iter().fold(problem, Problem::with_help)
                }
                Fault::Gone(problem) => problem,
            }
        })
    }

    fn client(&self) -> Result<Arc<Pipe>, Problem> {
        let mut client = self.connection.client.lock();
        match &*client {
            Some(pipe) => Ok(pipe.clone()),
            None => {
                Ok(client.insert(python::start(Program::SparkClient, &self.folder, &self.stop_flag)?.into()).clone())
            }
        }
    }

    fn slots(&self) -> u32 {
        self.connection.slots.load(Ordering::Relaxed)
    }
}

impl Surveyor for Cluster {
    fn survey(&self, survey: &Survey, files: &[FileInfo]) -> Result<Vec<Findings>> {
        if self.slots() == 0 {
            self.visit(Visit::default())?;
        }
        let (sizes, mut reports) = (Sizes::of_files(files), Vec::new());
        let pieces = |share| sizes.share_out(share, |own| Piece::surveyed(files, own));
        self.run(&Order::Survey(survey), self.tasks_for(sizes.total()), pieces, &mut reports)?;
        Ok(reports.into_iter().flat_map(|report| report.findings).collect())
    }
}

fn write_line(value: &impl Serialize, lines: &mut Vec<u8>) -> Result<()> {
    serde_json::to_writer(&mut *lines, value).map_err(|error| elsewhere(Problem::new(error.to_string())))?;
    lines.push(b'\n');
    Ok(())
}
