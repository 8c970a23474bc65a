//! Compares what an update did with what a test expects.

use std::collections::BTreeMap;
use std::io;

use deltaic_vector::text::backquoted;
use deltaic_vector::{Batch, Field, TimeZone};

use super::file::{Expected, ExpectedCounts};
use super::{Mismatch, RowDiff, values};
use crate::definition::{Dataset, Kind};
use crate::spec::Node;
use crate::tables::Tables;
use crate::{Error, FlowReport, Problem, Project, Results};

pub(super) struct Check<'a> {
    pub expected: &'a Expected,
    pub dataset: &'a Dataset,
    /// The dataset's pipeline.
    pub project: &'a Project,
}

/// After a failure that was not expected, wrong rows would only follow from it.
pub(super) fn update(checks: &[Check], flows: &[FlowReport]) -> Result<Vec<Mismatch>, Error> {
    let is_expected = |flow: &FlowReport| checks.iter().any(|it| it.expected.failure.is_some() && it.has_flow(flow));
    let failures = flows.iter().filter(|flow| !is_expected(flow)).filter_map(FlowReport::failure);
    let mut mismatches = Vec::from_iter(failures.cloned().map(Mismatch::from));
    for check in checks.iter().take(if mismatches.is_empty() { checks.len() } else { 0 }) {
        mismatches.extend(check.failure(flows).map(Mismatch::from));
        mismatches.extend(check.rows()?);
        let rules = check.expected.expectations.iter();
        mismatches.extend(rules.filter_map(|rule| check.counts(rule, flows)).map(Mismatch::from));
    }
    Ok(mismatches)
}

impl Check<'_> {
    fn has_flow(&self, report: &FlowReport) -> bool {
        self.dataset.flows.iter().any(|flow| flow.name == report.flow)
    }

    fn problem(&self, fault: String) -> Problem {
        Problem::new(format!("`{}` {fault}", self.expected.name)).at(&self.expected.at)
    }

    fn failure(&self, flows: &[FlowReport]) -> Option<Problem> {
        let words = self.expected.failure.as_ref()?;
        let failures = flows.iter().filter(|flow| self.has_flow(flow)).filter_map(FlowReport::failure);
        // Without its place, its advice and its flow's name, whose words would match too easily.
        let errors = Vec::from_iter(failures.map(|Problem { class, message, .. }| {
            let cause = message.split_once("` failed: ").map_or(&**message, |(_, cause)| cause);
            Problem { class: *class, ..Problem::new(cause) }.to_string()
        }));
        match errors.iter().find(|error| !error.to_lowercase().contains(&words.to_lowercase())) {
            _ if errors.is_empty() => Some(self.problem("was to fail, and did not".to_owned())),
            Some(other) => Some(self.problem(format!("was to fail with `{words}`, and gave another error: {other}"))),
            None => None,
        }
    }

    fn counts(&self, rule: &ExpectedCounts, flows: &[FlowReport]) -> Option<Problem> {
        let (label, name) = (self.dataset.label(), &rule.name);
        let problem = |fault: String| Problem::new(format!("`{}` {fault}", self.expected.name)).at(&rule.at);
        let Some(declared) = self.dataset.expectations.iter().find(|declared| declared.name.is(name)) else {
            let known = self.dataset.expectations.iter().map(|declared| &*declared.name.text);
            return Some(problem(format!("has no expectation `{name}`")).with_choices(name, known));
        };
        let counted = flows.iter().flat_map(|flow| &flow.expectations);
        let counted = counted.filter(|it| it.dataset == label && it.name == declared.name.text);
        let counted = counted.map(|it| (it.passed, it.failed));
        // Each flow that reads a view judges the same rows of it.
        let (passed, failed) = match self.dataset.kind {
            Kind::TemporaryView => counted.max().unwrap_or_default(),
            _ => counted.fold((0, 0), |sum, own| (sum.0 + own.0, sum.1 + own.1)),
        };
        let pairs = [("passed", passed, rule.passed), ("failed", failed, rule.failed)].into_iter();
        let wrong = pairs.filter_map(|(what, found, stated)| {
            stated.filter(|stated| *stated != found).map(|stated| format!("{found} {what}, not {stated}"))
        });
        let wrong = Vec::from_iter(wrong).join(", and ");
        (!wrong.is_empty()).then(|| problem(format!("has other counts for `{name}`: {wrong}")))
    }

    fn rows(&self) -> Result<Vec<Mismatch>, Error> {
        let Expected { rows, count, .. } = self.expected;
        if rows.is_none() && count.is_none() {
            return Ok(Vec::new());
        }
        let found = self.read()?;
        let total = found.batches.iter().map(|batch| batch.rows() as u64).sum::<u64>();
        let miscount =
            count.filter(|count| *count != total).map(|it| self.problem(format!("has {total} rows, not {it}")));
        let difference = match rows {
            Some(rows) if found.columns.is_empty() => {
                (!rows.is_empty()).then(|| self.problem("was never written".to_owned()).into())
            }
            Some(rows) => self.compare(rows, &found).unwrap_or_else(|mistake| Some(mistake.into())),
            None => None,
        };
        Ok(miscount.map(Mismatch::from).into_iter().chain(difference).collect())
    }

    /// In any order, over the columns that `rows` name.
    fn compare(&self, rows: &[Node], found: &Found) -> Result<Option<Mismatch>, Problem> {
        let mut places = Vec::from_iter((0..found.columns.len()).filter(|_| rows.is_empty()));
        for entry in rows.iter().flat_map(|row| row.entries("").unwrap_or_default()) {
            let place = found.columns.iter().position(|it| it.name.to_lowercase() == entry.key.to_lowercase());
            let place = place.ok_or_else(|| values::unknown_column(entry, &found.columns))?;
            places.extend((!places.contains(&place)).then_some(place));
        }
        let (columns, settings) =
            (Vec::from_iter(places.iter().map(|&at| found.columns[at].clone())), &self.dataset.scope.settings);
        let stated =
            Batch::new(values::columns(&Vec::from_iter(rows.iter().map(Some)), &columns, settings)?, rows.len());

        // How many more of each row there are than should be.
        let mut surplus = BTreeMap::<Vec<String>, isize>::new();
        for (batch, weight) in found.batches.iter().map(|batch| (batch.project(&places), 1)).chain([(stated, -1)]) {
            for row in 0..batch.rows() {
                let cells = batch.columns().iter().zip(&columns);
                let cells = cells.map(|(cells, it)| values::spelled(cells, row, &it.data_type, &settings.time_zone));
                *surplus.entry(cells.collect()).or_default() += weight;
            }
        }
        let side = |sign: isize| {
            let repeated = surplus.iter().map(|(row, more)| (row, usize::try_from(more * sign).unwrap_or(0)));
            Vec::from_iter(repeated.flat_map(|(row, times)| std::iter::repeat_n(row.clone(), times)))
        };
        let (missing, unexpected) = (side(-1), side(1));
        if missing.is_empty() && unexpected.is_empty() {
            return Ok(None);
        }
        let (lacks, extra, agree) = (missing.len(), unexpected.len(), rows.len() - missing.len());
        let problem = self.problem(format!("has other rows: {lacks} missing, {extra} unexpected, {agree} as expected"));
        let columns = columns.into_iter().map(|column| column.name).collect();
        Ok(Some(Mismatch { problem, diff: Some(RowDiff { columns, missing, unexpected }) }))
    }

    /// No columns for a table whose first update failed.
    fn read(&self) -> Result<Found, Error> {
        let (root, mut found) = (self.project.root(self.dataset), Found::default());
        let name = match self.dataset.kind {
            Kind::View => self.dataset.name.parts().map(backquoted).join("."),
            _ if Tables::new(self.project).get(&root).map_err(Error::failed)?.is_none() => return Ok(found),
            _ => format!("delta.{}", backquoted(&root)),
        };
        self.project.session(&())?.execute(&format!("SELECT * FROM {name}"), &(), &mut found)?;
        Ok(found)
    }
}

impl From<Problem> for Mismatch {
    fn from(problem: Problem) -> Self {
        Self { problem, diff: None }
    }
}

#[derive(Default)]
struct Found {
    columns: Vec<Field>,
    batches: Vec<Batch>,
}

impl Results for Found {
    fn start(&mut self, columns: &[Field], _: &TimeZone) -> io::Result<()> {
        self.columns = columns.to_vec();
        Ok(())
    }

    fn rows(&mut self, batch: &Batch) -> io::Result<()> {
        self.batches.push(batch.clone());
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        Ok(())
    }
}
