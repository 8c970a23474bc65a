//! One task, on an executor. It knows no project: it reads an [`Order`] and its [`Part`] as two lines of JSON from its
//! standard input, and prints its outcome as one. When that input ends, it has been cancelled.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deltaic_exec::tasks::{Done, Fraction, Job, SentSamples, Share};
use deltaic_exec::{Memory, Morsels, Sources};
use deltaic_ingest::{Findings, Survey};
use deltaic_sql::plan::{Scan, SourceId};
use deltaic_storage::Environment;
use deltaic_storage::state::{Keyspace, State, StateFolder};
use deltaic_storage::store::{Routes, Store};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::check::Visit;
use super::failure::Failure;
use super::pieces::{Files, Piece, PieceMorsels, morsels_of};
use crate::project::{default_memory_limit, pool};
use crate::samples::Sampling;
use crate::update::{Read, Reads};
use crate::{Problem, RowCounter};

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The exit status of a failure that another attempt may not meet, as `sysexits.h` has it.
const MAY_PASS: u8 = 75;
/// What a cancelled task has to delete its files.
const GRACE: Duration = Duration::from_secs(2);

/// What all tasks of a job are told.
#[derive(Serialize, Deserialize)]
pub(super) enum Order<J, S> {
    Visit(Visit),
    Survey(S),
    Job {
        job: J,
        has_stream: bool,
    },
    /// For one task. `state` has only the samples of the table at `root`, and so has the report's.
    Samples {
        root: String,
        sampling: Sampling,
        sent: SentSamples,
        state: State,
    },
}

#[derive(Serialize, Deserialize)]
pub(super) struct Part {
    /// The driver's.
    pub version: String,
    pub index: u32,
    pub count: u32,
    pub memory_limit: Option<u64>,
    pub pieces: Vec<Piece>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Report {
    pub done: Done,
    pub findings: Vec<Findings>,
    pub state: State,
    pub rows: u64,
    pub warnings: Vec<String>,
    /// Into how many morsels it has cut each file that it shares with another task.
    pub cuts: Vec<(SourceId, String, usize)>,
}

/// The main of `deltaic spark-task`, which only the driver of the same version calls.
#[doc(hidden)]
pub fn serve_spark_task(threads: NonZeroUsize) -> ExitCode {
    let serve = || {
        let outcome = run(threads);
        let status = outcome.as_ref().map_or_else(|failure| if failure.may_pass() { MAY_PASS } else { 1 }, |_| 0);
        let mut out = io::BufWriter::new(io::stdout());
        serde_json::to_writer(&mut out, &outcome)
            .map_err(io::Error::from)
            .and_then(|()| out.flush())
            .ok()
            .map(|()| status)
    };
    pool(threads.get()).ok().and_then(|pool| pool.install(serve)).unwrap_or(MAY_PASS).into()
}

/// Plans nest deeper than the parser's own limit, and within ours.
pub(super) fn from_line<T: DeserializeOwned>(line: &[u8]) -> Result<T, Problem> {
    let mut json = serde_json::Deserializer::from_slice(line);
    json.disable_recursion_limit();
    // The parser's message may quote the plan.
    T::deserialize(&mut json).map_err(|error| {
        Problem::new(format!("the driver and an executor do not understand each other, at byte {}", error.column()))
            .with_help("install the same build of deltaic on both")
    })
}

fn run(threads: NonZeroUsize) -> Result<Report, Failure> {
    let (order, part) = read_task()?;
    // No cache: the next task of a shard may run anywhere, and no vacuum would reach the copies.
    let environment = &Environment::new(Arc::new(Routes::new(None, Some(0))));
    let store = &*environment.store;
    match order {
        Order::Visit(visit) => visit.run(environment).map(|()| Report::default()),
        Order::Samples { root, sampling, sent, mut state } => {
            let folder = &StateFolder::new(environment.clone(), &root);
            sampling.keep(&sent.read(folder)?, folder, &mut state)?;
            folder.sync(&Vec::from_iter(state.values().flat_map(Keyspace::runs).cloned()))?;
            Ok(Report { state, ..Report::default() })
        }
        Order::Survey(survey) => {
            let mut findings = Vec::new();
            for Piece { of, fraction } in part.pieces {
                let Files::Surveyed { first, files } = of else { continue };
                files.first().map_or(Ok(()), |file| check_sight(store, &file.path, survey.source().root()))?;
                findings.push(survey.read(store, (first, &files), |morsels| morsels_of(fraction, morsels))?);
            }
            Ok(Report { findings, ..Report::default() })
        }
        Order::Job { job, has_stream } => {
            let cores = std::thread::available_parallelism().unwrap_or(threads).max(threads);
            let own_share = || default_memory_limit() / cores.get() as u64 * threads.get() as u64;
            let memory = Memory::new(part.memory_limit.unwrap_or_else(own_share) as usize).stopped_by(cancellation()?);
            run_job(job, part, has_stream, environment, &memory)
        }
    }
}

/// Another version may understand the order, and yet carry it out otherwise.
fn read_task() -> Result<(Order<Job, Survey>, Part), Failure> {
    let (order, part): (_, Part) = (read_line()?, from_line(&read_line()?)?);
    if part.version != VERSION {
        let program = std::env::args_os().next().unwrap_or_default().display().to_string();
        return Err(Failure::OtherVersion { program, version: format!("deltaic {VERSION}") });
    }
    Ok((from_line(&order)?, part))
}

fn read_line() -> Result<Vec<u8>, Problem> {
    let mut line = Vec::new();
    let read = io::stdin().lock().read_until(b'\n', &mut line);
    read.map(|_| line).map_err(|error| Problem::new(format!("cannot read the task: {error}")))
}

/// A flag that is raised when the input ends.
fn cancellation() -> Result<Arc<AtomicBool>, Problem> {
    let flag = Arc::new(AtomicBool::new(false));
    let raised = flag.clone();
    let wait = move || {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        raised.store(true, Ordering::Relaxed);
        std::thread::sleep(GRACE);
        std::process::exit(MAY_PASS.into());
    };
    let started = std::thread::Builder::new().spawn(wait);
    started.map(|_| flag).map_err(|error| Problem::new(format!("cannot start a thread: {error}")))
}

/// Under `ignoreMissingFiles`, a folder that is not mounted would pass for files that have gone.
fn check_sight(store: &dyn Store, file: &str, folder: &str) -> Result<(), Failure> {
    match store.info(file) {
        Err(deltaic_storage::Error::NotFound { .. }) if store.list(folder, "")?.is_empty() => {
            Err(Failure::Unseen { folder: folder.to_owned() })
        }
        Ok(_) | Err(deltaic_storage::Error::NotFound { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

fn run_job(
    job: Job,
    part: Part,
    has_stream: bool,
    environment: &Environment,
    memory: &Memory,
) -> Result<Report, Failure> {
    let mut pieces = Vec::new();
    for Piece { of, fraction } in part.pieces {
        let (id, read) = match of {
            Files::OfTable { id, table, rows } => {
                (id, Read::Table { snapshot: table.into_snapshot(environment.clone())?, rows })
            }
            Files::OfSource { id, source, schema, files } => {
                files.first().map_or(Ok(()), |file| check_sight(&*environment.store, &file.path, source.root()))?;
                (id, Read::Files { source, schema, files })
            }
            Files::Surveyed { .. } => continue,
        };
        pieces.push((BTreeMap::from([(id, read)]), fraction));
    }
    let rows = RowCounter::default();
    let opened = pieces.iter().map(|(read, fraction)| OpenPiece {
        read,
        reads: Reads::in_store(environment.store.clone(), read, rows.clone(), has_stream),
        fraction: *fraction,
    });
    let sources = PieceSources { pieces: opened.collect(), cuts: Mutex::default() };
    let done = job.run(Share { index: part.index, count: part.count }, &sources, environment, memory)?;
    let warnings = sources.pieces.into_iter().flat_map(|piece| piece.reads.warnings()).collect();
    let cuts = sources.cuts.into_inner();
    Ok(Report { done, rows: rows.get(), warnings, cuts, ..Report::default() })
}

struct PieceSources<'a> {
    pieces: Vec<OpenPiece<'a>>,
    cuts: Mutex<Vec<(SourceId, String, usize)>>,
}

struct OpenPiece<'a> {
    /// Of one source.
    read: &'a BTreeMap<SourceId, Read>,
    reads: Reads<'a>,
    fraction: Option<Fraction>,
}

impl Sources for PieceSources<'_> {
    fn open(&self, scan: &Scan) -> deltaic_exec::Result<Box<dyn Morsels + '_>> {
        let mut opened = Vec::new();
        for OpenPiece { read, reads, fraction } in &self.pieces {
            let Some(read) = read.get(&scan.source) else { continue };
            let morsels = reads.open(scan)?;
            if let (Read::Files { files, .. }, Some(_)) = (read, fraction) {
                let cuts = files.iter().map(|file| (scan.source, file.path.clone(), morsels.count()));
                self.cuts.lock().extend(cuts);
            }
            opened.push((morsels, *fraction));
        }
        Ok(Box::new(PieceMorsels(opened)))
    }
}
