//! `deltaic explain` and `deltaic verify`.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use deltaic_pipeline::{Error, Project, Verdict};

use crate::FAILED;
use crate::arguments::{Engine, ProjectOptions};
use crate::console::{Console, note, printable};

#[derive(Args)]
pub struct Arguments {
    /// The project's folder, or one spec or source file
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Only these tables
    #[arg(long, value_name = "T1,T2", value_delimiter = ',')]
    table: Vec<String>,
    #[command(flatten)]
    project: ProjectOptions,
}

#[derive(Args)]
pub struct Explain {
    /// As `run` would be given it
    #[arg(long, default_value = "native")]
    engine: Engine,
    #[command(flatten)]
    arguments: Arguments,
}

pub fn explain(Explain { engine, arguments }: Explain, console: &Console) -> Result<ExitCode, Error> {
    let mut options = arguments.project.into_options();
    options.engine = engine.into();
    let flows = Project::open(&arguments.path, options)?.explain(&arguments.table, console)?;
    let sections = flows.iter().map(|flow| {
        let heading = [printable(&flow.flow), flow.next.clone()].into_iter().chain(flow.engine.clone());
        let plan = flow.plan.lines().map(|line| format!("    {}", printable(line)));
        Vec::from_iter(heading.chain(flow.reasons.iter().map(note)).chain(plan)).join("\n")
    });
    crate::print_result(&(Vec::from_iter(sections).join("\n\n") + "\n")).map(|()| ExitCode::SUCCESS)
}

pub fn verify(arguments: Arguments, console: &Console) -> Result<ExitCode, Error> {
    let views = arguments.project.open(&arguments.path)?.verify(&arguments.table, console)?;
    let mut out = std::io::stdout();
    for view in &views {
        let verdict = match view.verdict {
            Verdict::Equal => "equals its query",
            Verdict::Differs => "DIFFERS from its query",
            _ => "was not checked",
        };
        _ = writeln!(out, "{} {verdict}: {}", printable(&view.view), printable(&view.detail));
    }
    if views.iter().any(|view| view.verdict == Verdict::Differs) {
        _ = writeln!(out, "Use --full-refresh to recompute a view that differs.");
        return Ok(ExitCode::from(FAILED));
    }
    if views.is_empty() {
        _ = writeln!(out, "The pipeline has no materialized view.");
    }
    Ok(ExitCode::SUCCESS)
}
