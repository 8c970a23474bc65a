//! A project and the updates that it goes through; `tests/scenarios/README.md` describes the format.

pub mod fixture;
mod input;
mod project;
mod table;
mod yaml;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::Checked;
use crate::cell::{Cell, same_rows};
use crate::entries::Entries;
use input::Content;
use project::Project;
use table::Table;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    about: String,
    expected_from: String,
    #[serde(default)]
    conf: Entries<String>,
    #[serde(default)]
    options: Vec<String>,
    files: Entries<Content>,
    steps: Vec<Step>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    remove: Vec<String>,
    write: Entries<Content>,
    delta: Vec<IgnoredAny>,
    command: Option<String>,
    args: Vec<String>,
    exit: Option<Exit>,
    says: Vec<String>,
    never_says: Vec<String>,
    tables: Entries<ExpectedTable>,
    absent: Vec<String>,
    queries: Vec<Query>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Exit {
    One(i32),
    AnyOf(Vec<i32>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExpectedTable {
    columns: Entries<String>,
    #[serde(default)]
    partial: bool,
    #[serde(default)]
    any_column_order: bool,
    rows: Vec<Vec<Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Query {
    sql: String,
    rows: Vec<Vec<Value>>,
}

impl Scenario {
    pub fn parse(text: &str) -> Checked<Self> {
        let scenario: Self = yaml::parse(text)?;
        if scenario.steps.is_empty() { Err("the scenario has no step".into()) } else { Ok(scenario) }
    }

    /// Why this harness cannot run the scenario, if it cannot.
    pub fn needs_python(&self) -> Option<&'static str> {
        let mut files = self.files.0.iter().chain(self.steps.iter().flat_map(|step| &step.write.0));
        if files.any(|(name, _)| name.ends_with(".py") || name.ends_with(".ipynb")) {
            return Some("needs Python");
        }
        self.steps.iter().any(|step| !step.delta.is_empty()).then_some("needs delta-rs")
    }

    pub fn run(&self) -> Checked {
        let mut project = Project::new(&self.options, &self.conf);
        project.write(&self.files)?;
        for (step, number) in self.steps.iter().zip(1..) {
            step.run(&mut project).map_err(|problem| {
                format!("step {number}: {problem}\n{} (expected from: {})", self.about, self.expected_from)
            })?;
        }
        Ok(())
    }
}

impl Step {
    fn change_files(&self, project: &mut Project) -> Checked {
        self.remove.iter().try_for_each(|name| project.remove(name))?;
        project.write(&self.write)
    }

    fn run(&self, project: &mut Project) -> Checked {
        self.change_files(project)?;
        self.call(project)?;
        for (name, want) in &self.tables.0 {
            want.check(project.table(name)?).map_err(|problem| format!("{name}: {problem}"))?;
        }
        for name in &self.absent {
            if project.table(name)?.is_some_and(|table| !table.rows.is_empty()) {
                return Err(format!("{name}: holds rows, expected none or no table"));
            }
        }
        for query in &self.queries {
            query.check(project).map_err(|problem| format!("{}: {problem}", query.sql))?;
        }
        Ok(())
    }

    fn call(&self, project: &Project) -> Checked {
        let output = project.call(self.command.as_deref().unwrap_or("run"), &self.args)?;
        let said = output.stdout + &output.stderr;
        let allowed = match &self.exit {
            None => &[0],
            Some(Exit::One(status)) => std::slice::from_ref(status),
            Some(Exit::AnyOf(statuses)) => statuses,
        };
        if !allowed.contains(&output.status) {
            return Err(format!("exit {}, expected {allowed:?}: {said}", output.status));
        }
        let is_said = |words: &str| said.to_lowercase().contains(&words.to_lowercase());
        if let Some(words) = self.says.iter().find(|words| !is_said(words)) {
            return Err(format!("output lacks {words:?}: {said}"));
        }
        if let Some(words) = self.never_says.iter().find(|words| is_said(words)) {
            return Err(format!("output holds {words:?}: {said}"));
        }
        Ok(())
    }
}

impl ExpectedTable {
    fn check(&self, table: Option<Table>) -> Checked {
        let table = table.ok_or("there is no Delta table")?;
        let want = &self.columns.0;
        let position = |column| table.columns.iter().position(|other| other == column);
        let fits = |positions: &Vec<usize>| {
            self.partial || (positions.len() == table.columns.len() && (self.any_column_order || positions.is_sorted()))
        };
        let Some(positions) = want.iter().map(position).collect::<Option<Vec<_>>>().filter(fits) else {
            return Err(format!("columns are {:?}, expected {want:?}", table.columns));
        };
        let types: Vec<_> = want.iter().map(|(_, data_type)| data_type.clone()).collect();
        let got: Vec<_> = table.rows.iter().map(|row| positions.iter().map(|&i| row[i].clone()).collect()).collect();
        same_rows(&types, &cells(&self.rows), &got)
    }
}

impl Query {
    fn check(&self, project: &Project) -> Checked {
        same_rows(&[], &cells(&self.rows), &project.sql(&self.sql)?.rows()?)
    }
}

fn cells(rows: &[Vec<Value>]) -> Vec<Vec<Cell>> {
    rows.iter().map(|row| row.iter().map(Cell::from).collect()).collect()
}
