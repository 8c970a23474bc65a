//! End-to-end tests that need only Rust. Each drives the `deltaic` binary as a user would.
//!
//! - [`scenario`]: one test for each file of `tests/scenarios/<area>/`, a project and the updates it goes through.
//! - [`scenario::fixture`]: one test for each storage of `tests/fixtures/`, which an earlier version wrote.
//! - [`sql`]: one test for each topic file of `tests/sql/`, queries with Spark's answers.
//! - [`example`]: `examples/retail-cdc` against a model.
//! - [`commands`]: what the commands print and write.
//! - [`projects`]: what scenarios cannot say of projects, such as the environment and what is never written.
//! - [`ui`]: what the page's server takes and refuses.
//! - [`testing`], [`validation`], [`alerts`], [`status`]: what takes a project to production, and watches it there.
//! - [`manual`]: every example, and the commands that the README and the guides print.
//! - [`functions`]: the manual page of functions, and its examples.
//! - [`self_check`]: the harness fails when it should.
//!
//! `cargo test --test conformance -- cdc_basic` runs those with a word in their name. `DELTAIC_CASES` names another
//! folder that holds `scenarios/` and `sql/`.

#![allow(clippy::unwrap_used)]

mod alerts;
mod cell;
mod commands;
mod deltaic;
mod entries;
mod example;
mod functions;
mod manual;
mod projects;
mod sandbox;
mod scenario;
mod self_check;
mod sql;
mod status;
mod testing;
mod ui;
mod validation;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use libtest_mimic::{Arguments, Completion, Trial};

use scenario::Scenario;

/// The error says how the product departs from the case, or what is wrong with the case.
type Checked<T = ()> = Result<T, String>;

fn main() -> ExitCode {
    let cases = env::var_os("DELTAIC_CASES").map_or_else(|| repository().join("tests"), PathBuf::from);
    let mut trials = self_check::trials();
    trials.extend(scenario::fixture::trials());
    trials.extend(ui::trials());
    trials.extend(
        [example::trials(), commands::trials(), functions::trials(), manual::trials(), projects::trials()]
            .into_iter()
            .flatten(),
    );
    trials.extend([testing::trials(), validation::trials(), alerts::trials(), status::trials()].into_iter().flatten());
    trials.extend(trials_in(&cases, "scenarios", "yml", |text| {
        let scenario = Scenario::parse(text)?;
        match scenario.needs_python() {
            Some(why) => Ok(Completion::ignored_with(format!("{why}; tests/interop/run runs it"))),
            None => scenario.run().map(|()| Completion::Completed),
        }
    }));
    trials.extend(trials_in(&cases, "sql", "jsonl", |text| sql::check_topic(text).map(|()| Completion::Completed)));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// One test for each file, named by its path. A folder without any is a failure, so that none goes missing unseen.
fn trials_in(cases: &Path, folder: &str, extension: &str, check: fn(&str) -> Checked<Completion>) -> Vec<Trial> {
    let files = files_below(&cases.join(folder), extension);
    if files.is_empty() {
        let problem = format!("{} holds no .{extension} file", cases.join(folder).display());
        return vec![Trial::test(folder, || Err(problem.into()))];
    }
    let trial = |file: PathBuf| {
        let name = file.strip_prefix(cases).unwrap().with_extension("").display().to_string();
        Trial::ignorable_test(name, move || Ok(check(&fs::read_to_string(file)?)?))
    };
    files.into_iter().map(trial).collect()
}

/// At any depth, in the order of their paths.
fn files_below(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display())) {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_below(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
    files.sort();
    files
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}
