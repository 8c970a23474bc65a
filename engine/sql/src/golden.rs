//! Runs the scripts in `testscripts/` against a mock catalog.
//!
//! A script is cases with blank lines between them: comments that start with `#`, a query, `---`, and what the query
//! should give. `UPDATE_GOLDEN=1 cargo test` writes what it does give, for the diff to be read.

use std::collections::BTreeMap;
use std::path::Path;

use deltaic_vector::Settings;

use crate::plan::{Expectation, Expectations, OnViolation, Plan, Query, SourceId};
use crate::syntax::{self, Parameters, StatementKind, parse_schema, parse_script};
use crate::{Binder, Catalog, Diagnostic, EventLogRead, FileId, FileRead, ReadOption, Relation, Span, TableRead};

const TABLES: [(&str, &str); 4] = [
    ("emp", "id INT, name STRING, dept INT, pay BIGINT"),
    ("dept", "dept INT, title STRING, budget DOUBLE"),
    ("docs", "id INT, raw STRING, tags ARRAY<STRING>, attrs MAP<STRING, INT>, owner STRUCT<name: STRING, age: INT>"),
    ("json.things", "id INT"),
];

const VIEWS: [(&str, &str); 1] = [("rich", "SELECT id, pay * 2 AS double_pay FROM emp WHERE pay > 100")];

/// Compares what `run` makes of each query in the script with what stands there.
pub fn check(script: &str, run: impl Fn(&str) -> String) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("testscripts").join(script);
    let expected = std::fs::read_to_string(&path).unwrap();
    let cases: Vec<_> = expected.trim_end().split("\n\n").collect();
    let rerun = |case: &&str| {
        let question = case.split("\n---").next().unwrap();
        let sql: Vec<_> = question.lines().filter(|line| !line.starts_with('#')).collect();
        format!("{question}\n---\n{}", run(&sql.join("\n")))
    };
    let actual: Vec<_> = cases.iter().map(rerun).collect();
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        return std::fs::write(&path, actual.join("\n\n") + "\n").unwrap();
    }
    for (expected, actual) in cases.iter().zip(&actual) {
        assert!(expected == actual, "in {script}, expected\n{expected}\n\nbut found\n{actual}");
    }
}

pub fn parse(sql: &str) -> Result<syntax::Query, Diagnostic> {
    let mut script = parse_script(FileId(0), sql, &Parameters::default());
    match (script.errors.pop(), script.statements.pop().map(|statement| statement.kind)) {
        (Some(error), _) => Err(error),
        (None, Some(StatementKind::Query(query))) => Ok(*query),
        _ => panic!("not a query: {sql}"),
    }
}

pub fn bind(sql: &str) -> Result<Query, Diagnostic> {
    MockCatalog::default().bind(sql)
}

/// Serves [`TABLES`], [`VIEWS`], any file, and `checked`, which is `emp` under an expectation.
#[derive(Default)]
pub struct MockCatalog {
    /// What it was asked.
    pub reads: Vec<String>,
}

impl MockCatalog {
    pub fn bind(&mut self, sql: &str) -> Result<Query, Diagnostic> {
        let parameters = [("column", "pay"), ("table", "main.shop.emp"), ("folder", "/landing")];
        let parameters = parameters.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        Binder::new(self, &Settings::default(), &parameters).query(&parse(sql)?)
    }

    fn checked(&mut self) -> Result<Query, Diagnostic> {
        let Query { plan, columns } = self.bind("SELECT id, name, pay FROM emp")?;
        let syntax::QueryBody::Select(select) = parse("SELECT pay > 0")?.body else { unreachable!() };
        let condition = Binder::new(self, &Settings::default(), &BTreeMap::new())
            .condition(&select.items[0].expr, &crate::Visible::columns(&columns))?;
        let rules = vec![Expectation { name: "paid".into(), condition, on_violation: OnViolation::FailUpdate }];
        let expectations = Expectations {
            dataset: "checked".into(),
            rules,
            record: columns.clone(),
            sample_rows: 0,
            withdraws: false,
        };
        Ok(Query { plan: Plan::Expect { input: Box::new(plan), expectations }, columns })
    }

    fn record(&mut self, what: String, streaming: bool, options: &[ReadOption]) {
        let options: String = options.iter().map(|option| format!(" {}={}", option.name, option.value)).collect();
        self.reads.push(format!("{} {what}{options}", if streaming { "stream" } else { "batch" }));
    }

    fn source(&self, name: &str, columns: &str, hidden: Option<&str>) -> Result<Relation, Diagnostic> {
        let (columns, hidden) = (parse_schema(columns)?, hidden.map_or(Ok(Vec::new()), parse_schema)?);
        Ok(Relation::Source {
            id: SourceId(self.reads.len() as u32),
            name: name.into(),
            columns,
            hidden,
            statistics: None,
        })
    }
}

impl Catalog for MockCatalog {
    fn table(&mut self, read: &TableRead) -> Result<Relation, Diagnostic> {
        let written = read.name.join(".");
        self.record(written.clone(), read.streaming, &read.options);
        let is_read = |name: &str| written.to_lowercase().ends_with(name);
        if let Some((name, columns)) = TABLES.iter().find(|(name, _)| is_read(name)) {
            self.source(&format!("main.shop.{name}"), columns, None)
        } else if let Some((_, sql)) = VIEWS.iter().find(|(name, _)| is_read(name)) {
            self.bind(sql).map(Relation::View)
        } else if is_read("checked") {
            self.checked().map(Relation::View)
        } else if let Some(width) = written.strip_prefix("wide_") {
            let columns: Vec<_> = (0..width.parse().unwrap()).map(|number: u32| format!("c{number} INT")).collect();
            self.source(&written, &columns.join(", "), None)
        } else {
            Err(Diagnostic::new("TABLE_OR_VIEW_NOT_FOUND", format!("there is no table `{written}`"), read.at))
        }
    }

    fn files(&mut self, read: &FileRead) -> Result<Relation, Diagnostic> {
        self.record(format!("{:?} {}", read.function, read.path), read.streaming, &read.options);
        self.source(&read.path, "id INT, body STRING", Some("_metadata STRUCT<file_path: STRING>"))
    }

    fn event_log(&mut self, read: &EventLogRead) -> Result<Relation, Diagnostic> {
        self.record(format!("event log {:?}", read.of), false, &[]);
        self.source("event_log", "details STRING", None)
    }
}

/// The error, the text that it points at, and its help.
pub fn describe(error: &Diagnostic, sql: &str) -> String {
    let Span { start, end, .. } = error.at;
    let help = error.help.as_ref().map(|help| format!("\n  help: {help}")).unwrap_or_default();
    format!("{error}\n  at: {}{help}", &sql[start as usize..end as usize])
}
