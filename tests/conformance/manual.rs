//! Every example runs, and so does every `deltaic` command that the README and the guides print.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use libtest_mimic::Trial;
use serde_json::json;
use tempfile::TempDir;

use crate::cell::{Cell, same_rows};
use crate::{Checked, deltaic, files_below, repository};

const FROM_THE_ROOT: &str = "cargo run --release -- ";
/// `tests/interop/python_host.py` runs it.
const NEEDS_PYTHON: &str = "examples/retail-cdc-python";
/// `tests/interop/debezium.py` runs it. Only its tests do without servers.
const NEEDS_SERVERS: &str = "examples/debezium";

pub fn trials() -> Vec<Trial> {
    let mut pages = vec![repository().join("README.md")];
    pages.extend(["docs", "examples", "cli/template"].iter().flat_map(|it| files_below(&repository().join(it), "md")));
    // Its commands need generated data and a release build.
    pages.retain(|page| !page.ends_with("performance.md") && !commands_on(page).is_empty());
    let [python, debezium] = [NEEDS_PYTHON, NEEDS_SERVERS].map(|example| repository().join(example));
    pages.retain(|page| !page.starts_with(&python) && !page.starts_with(&debezium));
    let name = |path: &Path| format!("manual/{}", path.strip_prefix(repository()).unwrap().display());
    let mut trials: Vec<_> =
        pages.into_iter().map(|it| Trial::test(name(&it), move || Ok(commands_run(&it)?))).collect();
    trials.extend(folders_in(&repository().join("examples")).filter(|it| *it != python).map(|example| {
        let first = if example == debezium { "deltaic validate" } else { "deltaic run; deltaic verify" };
        Trial::test(name(&example), move || Ok(shell(&Scratch::new().of(&example), &format!("{first}; deltaic test"))?))
    }));
    trials.push(Trial::test("manual/the_medallion_gives_what_its_readme_says", || Ok(medallion()?)));
    trials
}

fn commands_on(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let lines = text.split("```sh\n").skip(1).flat_map(|block| block.split("```").next().unwrap().lines());
    lines.filter(|line| line.starts_with("deltaic ") || line.starts_with(FROM_THE_ROOT)).map(str::to_owned).collect()
}

/// In the project that the page is about, which for most is the retail example after its first update.
fn commands_run(page: &Path) -> Checked {
    let (copy, examples) = (Scratch::new(), repository().join("examples"));
    let (project, start) = match page.parent().unwrap() {
        folder if folder.starts_with(&examples) => (copy.of(folder), "true"),
        folder if folder.ends_with("template") || folder == repository() => (copy.0.path().join("new"), "deltaic init"),
        _ if ["databricks.md", "production.md"].iter().any(|it| page.ends_with(it)) => {
            (copy.of(&examples.join("medallion")), "true")
        }
        _ => (copy.of(&examples.join("retail-cdc")), "deltaic run"),
    };
    fs::create_dir_all(&project).unwrap();
    shell(&project, start)?;
    commands_on(page).iter().try_for_each(|line| match line.strip_prefix(FROM_THE_ROOT) {
        Some(arguments) => shell(copy.0.path(), &format!("deltaic {arguments}")),
        None => shell(&project, line),
    })
}

fn medallion() -> Checked {
    let copy = Scratch::new();
    let project = copy.of(&repository().join("examples/medallion"));
    shell(&project, "deltaic run --pipeline ingest; deltaic run")?;
    let expect = |query: &str, rows: serde_json::Value| {
        let cells = |row: &serde_json::Value| row.as_array().unwrap().iter().map(Cell::from).collect();
        let want: Vec<_> = rows.as_array().unwrap().iter().map(cells).collect();
        same_rows(&[], &want, &deltaic::sql(&project, &[], &format!("USE CATALOG shop_dev; {query}"))?.rows()?)
    };
    expect("SELECT order_id, fault FROM silver.orders_quarantine", json!([[3, "no customer"], [5, "no amount"]]))?;
    expect(
        "SELECT country, orders FROM gold.revenue_by_country",
        json!([["Nigeria", 1], ["Italy", 2], ["Sweden", 1]]),
    )?;
    expect("SELECT hour(hour), orders FROM gold.hourly_sales", json!([[9, 2], [10, 2]]))?;
    expect("SELECT name FROM gold.current_customers", json!([["Amara"], ["Chiara"]]))
}

fn shell(folder: &Path, line: &str) -> Checked {
    let binaries = Path::new(env!("CARGO_BIN_EXE_deltaic")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), env::var("PATH").unwrap());
    let output = deltaic::run(Command::new("sh").args(["-ec", line]).env("PATH", path).current_dir(folder), "")?;
    if output.status == 0 { Ok(()) } else { Err(format!("{line}: exit {}: {}", output.status, output.stderr)) }
}

/// A scratch repository that has only the examples.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        let copy = Self(tempfile::tempdir().unwrap());
        copy.add(&repository().join("examples"));
        copy
    }

    /// Without the tables and the events that someone made in the real folder.
    fn add(&self, folder: &Path) {
        fs::create_dir_all(self.of(folder)).unwrap();
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            match path.file_name().unwrap().to_str().unwrap() {
                name if name.starts_with('.') || name.contains("generated-") => {}
                _ if path.is_dir() => self.add(&path),
                _ => _ = fs::copy(&path, self.of(&path)).unwrap(),
            }
        }
    }

    fn of(&self, original: &Path) -> PathBuf {
        self.0.path().join(original.strip_prefix(repository()).unwrap())
    }
}

fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir())
}
