//! Finds a Python that has pyspark, and starts the host in it.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde_json::json;

use super::pipe::{Fault, Pipe};
use crate::Problem;

const VARIABLE: &str = "DELTAIC_PYTHON";

macro_rules! modules {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../host/deltaic_host/", $name, ".py")))),*] };
}

/// It is the command line's program, and reads the `MODULES` from the pipe.
const BOOTSTRAP: &str = include_str!("../../host/bootstrap.py");
const MODULES: [(&str, &str); 24] = modules![
    "actions",
    "api",
    "arrow",
    "client",
    "coercion",
    "dbutils",
    "declarations",
    "delta_tables",
    "expressions",
    "files",
    "fingerprints",
    "frames",
    "hooks",
    "main",
    "pipe",
    "places",
    "reads",
    "relations",
    "session",
    "spark_driver",
    "spark_task",
    "sql",
    "udfs",
    "writes"
];

/// What a Python is started for.
#[derive(Clone, Copy)]
pub(crate) enum Program {
    Host,
    SparkClient,
}

/// `folder` is the project's.
pub(crate) fn start(program: Program, folder: &Path, stop_flag: &Arc<AtomicBool>) -> Result<Pipe, Problem> {
    let (module, who_needs) = match program {
        Program::Host => ("main", "Python sources need"),
        Program::SparkClient => ("spark_driver", "the engine `spark` needs"),
    };
    let mut tried = Vec::new();
    for python in candidates(folder) {
        match start_in(&python, module, folder, stop_flag) {
            Ok(pipe) => return Ok(pipe),
            Err(reason) => tried.push(format!("\n{}: {reason}", python.display())),
        }
    }
    let message = format!("{who_needs} Python 3.11 or later with pyspark 4.3, and none was found{}", tried.concat());
    Err(Problem::new(message).with_help(format!(
        "run `pip install \"pyspark-client>=4.3,<4.4\"`, or set {VARIABLE} to a Python that has it"
    )))
}

fn candidates(project: &Path) -> Vec<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    // The host starts in the project's folder, and a bare name is looked for on the PATH.
    let from_here = |path: PathBuf| match path.components().count() {
        1 => path,
        _ => std::path::absolute(&path).unwrap_or(path),
    };
    if let Some(named) = variable(VARIABLE) {
        return vec![from_here(named)];
    }
    let environments = variable("VIRTUAL_ENV").into_iter().chain([project.join(".venv")]);
    let beside = std::env::current_exe().and_then(|binary| binary.canonicalize()).map(|it| it.with_file_name("python"));
    let installed = environments.map(|folder| from_here(folder.join("bin/python"))).chain(beside);
    installed.filter(|python| python.exists()).chain(["python3".into()]).collect()
}

/// The error says why this Python will not do.
fn start_in(python: &Path, module: &str, folder: &Path, stop_flag: &Arc<AtomicBool>) -> Result<Pipe, String> {
    let mut command = Command::new(python);
    command.args(["-c", BOOTSTRAP]).current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped());
    // A loop over a set then makes the same plan in each run. Ctrl-C is for the engine, which ends the host in its turn.
    command.env("PYTHONHASHSEED", "0").process_group(0);
    let pipe =
        command.spawn().and_then(|child| Pipe::new(child, stop_flag.clone())).map_err(|error| error.to_string())?;
    let modules: serde_json::Map<_, _> = MODULES.iter().map(|&(name, text)| (name.to_owned(), text.into())).collect();
    match pipe.call(json!({"modules": modules, "main": module}), &[], None) {
        Ok(_) => Ok(pipe),
        Err(Fault::Raised(raised)) => Err(raised.message),
        Err(Fault::Gone(problem)) => Err(problem.message),
    }
}
