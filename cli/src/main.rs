//! The `deltaic` command. It reads its arguments, calls `deltaic_pipeline`, and draws what comes back.
//!
//! Results go to standard output; progress, warnings and errors to standard error.

mod arguments;
mod console;
mod graph;
mod heap;
mod init;
mod inspect;
mod prompt;
mod results;
mod rewind;
mod signals;
mod sql;
mod status;
mod summary;
mod test;
mod ui;
mod upkeep;
mod validate;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use deltaic_pipeline::{Error, Problem};

use crate::arguments::{Arguments, Command, Layout, Run};
use crate::console::Console;

const FAILED: u8 = 1;
const REFUSED: u8 = 2;

fn main() -> ExitCode {
    let (arguments, console) = (Arguments::parse(), Console::new());
    heap::allow_huge_pages();
    let outcome = match arguments.command {
        Command::Init(arguments) => init::run(&arguments),
        Command::Status(arguments) => status::run(arguments, &console),
        Command::Graph(arguments) => graph::run(arguments, &console),
        Command::Ui(arguments) => ui::run(arguments, &console),
        Command::Run(arguments) if arguments.ui => ui::beside(arguments, run, &console),
        Command::Run(arguments) => run(arguments, &console),
        Command::Validate(arguments) => validate::run(arguments, &console),
        Command::Test(arguments) => test::run(arguments, &console),
        Command::Sql(arguments) => sql::run(arguments, &console),
        Command::Explain(arguments) => inspect::explain(arguments, &console),
        Command::Verify(arguments) => inspect::verify(arguments, &console),
        Command::Rewind(arguments) => rewind::run(arguments, &console),
        Command::Optimize(arguments) => upkeep::optimize(arguments),
        Command::Vacuum(arguments) => upkeep::vacuum(arguments, &console),
        Command::Completions { shell } => Ok(completions(shell)),
        Command::SparkTask { threads } => Ok(deltaic_pipeline::serve_spark_task(threads)),
    };
    outcome.unwrap_or_else(|error| {
        console.error(&error);
        ExitCode::from(if matches!(error, Error::Refused(_)) { REFUSED } else { FAILED })
    })
}

fn run(arguments: Run, console: &Console) -> Result<ExitCode, Error> {
    heap::start_with_small_pages();
    let refresh = arguments.refresh();
    let project = arguments.open(console)?;
    if arguments.continuous || project.is_continuous() && !arguments.triggered {
        signals::raise_on_signal(project.stop_flag(), console.has_failed.clone())
            .map_err(|error| failed(format!("cannot wait for signals: {error}")))?;
        console.print("Running continuously. Press Ctrl-C to stop.");
    }
    let report = match (arguments.continuous, arguments.triggered) {
        (true, _) => project.update_continuously(&refresh, console)?,
        (_, true) => project.update(&refresh, console)?,
        _ => project.run(&refresh, console)?,
    };
    let text = if arguments.format == Layout::Json { summary::as_json(&report) } else { summary::of(&report) };
    // The update is committed, whether or not anybody reads of it.
    _ = std::io::stdout().write_all(text.as_bytes());
    Ok(if report.succeeded() { ExitCode::SUCCESS } else { ExitCode::from(FAILED) })
}

/// For a command that is called for what it prints. A reader such as `head` may have seen enough.
fn print_result(text: &str) -> Result<(), Error> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(failed(format!("cannot write the result: {error}"))),
        _ => Ok(()),
    }
}

fn refused(message: String) -> Error {
    Error::Refused(vec![Problem::new(message)])
}

fn failed(message: String) -> Error {
    Error::Failed(Box::new(Problem::new(message)))
}

fn completions(shell: clap_complete::Shell) -> ExitCode {
    // The generator panics where it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "deltaic", &mut script);
    std::io::stdout().write_all(&script).map_or(ExitCode::from(FAILED), |()| ExitCode::SUCCESS)
}
