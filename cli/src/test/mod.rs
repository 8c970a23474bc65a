//! `deltaic test`.

mod junit;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Args;
use deltaic_pipeline::{Error, Mismatch, Observer, Problem, RowDiff, TestOutcome, TestReport, Tests};

use crate::arguments::ProjectOptions;
use crate::console::{self, Console, printable};
use crate::summary::{counted, duration, text_columns};
use crate::{FAILED, REFUSED};

const MOST_ROWS_SHOWN: usize = 50;

#[derive(Args)]
pub struct Arguments {
    /// The project's folder, or one file in its folder `tests`
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Only the tests with this in their name or their file's
    #[arg(long, short = 'k', value_name = "TEXT", default_value = "", hide_default_value = true)]
    filter: String,
    /// Also write the results there, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectOptions,
}

pub fn run(arguments: Arguments, console: &Console) -> Result<ExitCode, Error> {
    let (began, mut reports, mut told) = (Instant::now(), Vec::new(), Vec::new());
    let tests = Tests::find(&arguments.path, arguments.project.into_options(), console)?;
    for report in tests.run(&arguments.filter) {
        show(&report, &mut told, console);
        reports.push(report);
    }
    if reports.is_empty() {
        return Err(crate::refused(format!("no test has `{}` in its name", arguments.filter)));
    }
    let count = |is: fn(&TestOutcome) -> bool| reports.iter().filter(|report| is(&report.outcome)).count();
    let (failed, refused) =
        (count(|it| matches!(it, TestOutcome::Failed(_))), count(|it| matches!(it, TestOutcome::Refused(_))));
    let passed = counted((reports.len() - failed - refused) as u64, "test");
    let others = [(failed, "failed"), (refused, "could not run")].into_iter().filter(|(count, _)| *count > 0);
    let others: String = others.map(|(count, what)| format!(", {count} {what}")).collect();
    _ = writeln!(std::io::stdout(), "\n{passed} passed{others}, in {}.", duration(began.elapsed()));
    if let Some(path) = &arguments.junit {
        let written = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        written
            .and_then(|()| std::fs::write(path, junit::of(&reports)))
            .map_err(|error| crate::failed(format!("cannot write {}: {error}", path.display())))?;
    }
    Ok(ExitCode::from(if refused > 0 {
        REFUSED
    } else if failed > 0 {
        FAILED
    } else {
        0
    }))
}

/// A mistake in the pipeline, or a warning of it, is met by every test, and `told` once.
fn show(report: &TestReport, told: &mut Vec<Problem>, console: &Console) {
    let mut out = anstream::stdout();
    let mut headline = |verdict: &str| {
        let name = if report.name.is_empty() { String::new() } else { format!(": {}", report.name) };
        _ = writeln!(out, "{verdict:7}{}", printable(&format!("{}{name}", report.file)));
    };
    match &report.outcome {
        TestOutcome::Passed => headline("ok"),
        TestOutcome::Failed(mismatches) => {
            headline("FAILED");
            for Mismatch { problem, diff, .. } in mismatches {
                let rows = diff.as_ref().map(drawn).unwrap_or_default();
                _ = write!(out, "{}\n\n{rows}", console::error(problem));
            }
        }
        TestOutcome::Refused(problems) => {
            headline("ERROR");
            let new = Vec::from_iter(problems.iter().filter(|problem| !told.contains(problem)).cloned());
            told.extend(new.iter().cloned());
            console.error(&Error::Refused(new));
        }
    }
    // Also of a test that passes, which may do so because a value was not read as it was meant.
    for warning in &report.warnings {
        if !told.contains(warning) {
            console.warning(warning);
            told.push(warning.clone());
        }
    }
}

/// Rows that start alike stand together, so that a changed value is seen under the one that was expected.
fn drawn(RowDiff { columns, missing, unexpected, .. }: &RowDiff) -> String {
    let mut rows = Vec::from_iter(missing.iter().map(|row| ("- expected", row)));
    rows.extend(unexpected.iter().map(|row| ("+ found", row)));
    rows.sort_by_key(|(_, row)| row.first());
    let line = |(side, row): &(&str, &Vec<String>)| {
        std::iter::once((*side).to_owned()).chain(row.iter().map(|cell| printable(cell))).collect()
    };
    let names = Vec::from_iter(columns.iter().map(|name| printable(name)));
    let header = Vec::from_iter([""].into_iter().chain(names.iter().map(String::as_str)));
    let text = text_columns(&header, rows.iter().take(MOST_ROWS_SHOWN).map(line).collect());
    match rows.len().saturating_sub(MOST_ROWS_SHOWN) {
        0 => text,
        more => format!("{}\n... and {more} more\n\n", text.trim_end()),
    }
}
