//! Why a task has failed. It comes back as a result, so Spark logs nothing of it: it may quote a row or a secret.

use std::sync::Arc;

use deltaic_ingest::Error;
use serde::{Deserialize, Serialize};

use super::settings::PROGRAM;
use super::task::VERSION;
use crate::Problem;

#[derive(Serialize, Deserialize)]
pub(super) enum Failure {
    /// The driver goes on from these three as if it had met them itself.
    NewColumns {
        path: String,
        column: String,
    },
    Changed {
        path: String,
    },
    Definition {
        path: String,
        reason: String,
    },
    Problem {
        class: Option<String>,
        message: String,
        help: Option<String>,
        may_pass: bool,
        lacks_file: bool,
        violated: Option<Box<[Arc<str>; 2]>>,
    },
    Unseen {
        folder: String,
    },
    OtherVersion {
        program: String,
        version: String,
    },
    /// These two come only from the Python that starts the task.
    NoProgram {
        tried: Vec<String>,
    },
    Crashed {
        status: String,
        said: String,
    },
}

impl Failure {
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Problem { may_pass: true, .. })
    }

    /// As the driver tells it, of the executor on `host`.
    pub fn on(self, host: &str) -> Error {
        let install = format!(
            "install deltaic {VERSION} on every executor, beside its Python or on its PATH, or set {PROGRAM} to its path there"
        );
        elsewhere(match self {
            Self::NewColumns { path, column } => return Error::NewColumns { path, column },
            Self::Changed { path } => return Error::Changed { path },
            Self::Definition { path, reason } => return Error::Definition { path, reason },
            Self::Problem { class, message, help, may_pass, lacks_file, violated } => {
                // A few bytes for each failed batch.
                let class = class.map(|class| &*class.leak());
                let problem = Problem { class, may_pass, lacks_file, violated, ..Problem::new(message) };
                help.into_iter().fold(problem, Problem::with_help)
            }
            Self::Unseen { folder } => {
                unshared(&format!("the executor on {host} cannot see the files that are in {folder} here"))
            }
            Self::NoProgram { tried } => {
                Problem::new(format!("the executor on {host} has no deltaic at {}", tried.join(", ")))
                    .with_help(install)
            }
            Self::OtherVersion { program, version } => {
                let message =
                    format!("the driver is deltaic {VERSION}, and {program} on {host} says that it is `{version}`");
                Problem::new(message).with_help(install)
            }
            Self::Crashed { status, said } => {
                let message = format!("a task on {host} has ended ({status}) {said}");
                Problem { may_pass: true, ..Problem::new(message.trim_end()) }
                    .with_help("if it ran out of memory, lower --memory-limit, which holds for each task")
            }
        })
    }
}

pub(super) fn unshared(fault: &str) -> Problem {
    Problem::new(fault).with_help(
        "the storage, the sources and Delta sinks must be folders that every executor has under the same paths, or \
         object storage that they have credentials for",
    )
}

pub(super) fn elsewhere(problem: Problem) -> Error {
    Error::Elsewhere(problem.into())
}

impl From<Problem> for Failure {
    fn from(Problem { class, message, help, may_pass, lacks_file, violated, .. }: Problem) -> Self {
        Self::Problem { class: class.map(str::to_owned), message, help, may_pass, lacks_file, violated }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::NewColumns { path, column } => Self::NewColumns { path, column },
            Error::Changed { path } => Self::Changed { path },
            Error::Definition { path, reason } => Self::Definition { path, reason },
            other => Problem::from(other).into(),
        }
    }
}

impl From<deltaic_exec::Error> for Failure {
    fn from(error: deltaic_exec::Error) -> Self {
        match error {
            deltaic_exec::Error::Source(source) => source
                .downcast::<Error>()
                .map_or_else(|other| Problem::new(other.to_string()).into(), |error| (*error).into()),
            other => Problem::from(other).into(),
        }
    }
}

impl From<deltaic_storage::Error> for Failure {
    fn from(error: deltaic_storage::Error) -> Self {
        Problem::from(error).into()
    }
}
