//! Expectations: every rule judges every row, even one that another rule drops.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, StringViewArray, StructArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::Field;
use deltaic_sql::plan::{Expectation, Expectations, OnViolation};
use deltaic_vector::{Batch, TimeZone, text};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::expression::{Predicate, Scope};
use crate::pipeline::{Flow, Next, Operator};
use crate::{Error, Result};

/// A record shows this much of a value.
const SHOWN_BYTES: usize = 1024;

/// What expectations made of the rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quality {
    /// A row counts once, however many rules it breaks.
    pub dropped_records: u64,
    /// Every rule of the plan, even one that saw no row.
    pub expectations: Vec<ExpectationCounts>,
    /// What they make of the rows that a view has lost.
    pub withdrawn: Option<Box<Self>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExpectationCounts {
    pub dataset: Arc<str>,
    pub name: Arc<str>,
    pub passed: u64,
    pub failed: u64,
    /// Some of the last rows that failed it, as JSON objects.
    pub sample: VecDeque<String>,
}

impl Quality {
    /// Takes in what expectations made of other rows.
    pub(crate) fn add(&mut self, later: Self) {
        self.dropped_records += later.dropped_records;
        for ExpectationCounts { dataset, name, passed, failed, sample } in later.expectations {
            let place = self.place(&dataset, &name);
            let own = &mut self.expectations[place];
            (own.passed, own.failed) = (own.passed + passed, own.failed + failed);
            own.sample.extend(sample);
        }
    }

    /// Takes in what the rules of other datasets made of their rows.
    pub(crate) fn append(&mut self, other: Self) {
        self.dropped_records += other.dropped_records;
        self.expectations.extend(other.expectations);
        if let Some(withdrawn) = other.withdrawn {
            self.withdrawn.get_or_insert_default().append(*withdrawn);
        }
    }

    fn side_of(&mut self, plan: &Expectations) -> &mut Self {
        if plan.withdraws { self.withdrawn.get_or_insert_default() } else { self }
    }

    /// Where a rule is counted. A plan that reads a view twice counts both reads together.
    fn place(&mut self, dataset: &Arc<str>, name: &Arc<str>) -> usize {
        let known = self.expectations.iter().position(|counts| counts.dataset == *dataset && counts.name == *name);
        known.unwrap_or_else(|| {
            let (dataset, name) = (dataset.clone(), name.clone());
            self.expectations.push(ExpectationCounts { dataset, name, passed: 0, failed: 0, sample: VecDeque::new() });
            self.expectations.len() - 1
        })
    }
}

pub(crate) struct Expect<'a> {
    plan: &'a Expectations,
    rules: Vec<Rule<'a>>,
    /// The positions of `plan.record`.
    record: Vec<usize>,
    quality: &'a Mutex<Quality>,
}

struct Rule<'a> {
    plan: &'a Expectation,
    condition: Predicate,
    place: usize,
}

impl<'a> Expect<'a> {
    pub fn new(plan: &'a Expectations, scope: &Scope, quality: &'a Mutex<Quality>) -> Self {
        let mut counts = quality.lock();
        let rules = plan.rules.iter().map(|rule| Rule {
            plan: rule,
            condition: Predicate::new([&rule.condition], scope),
            place: counts.side_of(plan).place(&plan.dataset, &rule.name),
        });
        let record = plan.record.iter().map(|column| scope.position(column.id)).collect();
        Self { plan, rules: rules.collect(), record, quality }
    }

    fn count(&self, batch: &Batch, verdicts: &[BooleanArray], kept: &BooleanArray) -> Result<()> {
        let mut quality = self.quality.lock();
        let quality = quality.side_of(self.plan);
        quality.dropped_records += kept.false_count() as u64;
        for (rule, passed) in self.rules.iter().zip(verdicts) {
            let counts = &mut quality.expectations[rule.place];
            counts.passed += passed.true_count() as u64;
            counts.failed += passed.false_count() as u64;
            self.sample(batch, passed, &mut counts.sample)?;
        }
        Ok(())
    }

    /// Once the sample is full, a batch gives it only one row, so that rows which fail cost next to nothing.
    fn sample(&self, batch: &Batch, passed: &BooleanArray, sample: &mut VecDeque<String>) -> Result<()> {
        let (limit, failed) = (self.plan.sample_rows, passed.false_count());
        if limit == 0 || failed == 0 {
            return Ok(());
        }
        for row in (!passed.values()).set_indices().skip(failed.saturating_sub((limit - sample.len()).max(1))) {
            sample.drain(..usize::from(sample.len() == limit));
            sample.push_back(self.record_as_json(batch, row)?);
        }
        Ok(())
    }

    fn record_as_json(&self, batch: &Batch, row: usize) -> Result<String> {
        let values: Vec<_> =
            batch.project(&self.record).slice(row, 1).into_columns().into_iter().map(shortened).collect();
        let names = self.plan.record.iter().map(|column| &column.name);
        let fields = names.zip(&values).map(|(name, value)| Field::new(name, value.data_type().clone(), true));
        let mut json = String::new();
        let record = StructArray::try_new_with_length(fields.collect(), values.clone(), None, 1)?;
        text::write_json(&mut json, &record, 0, &TimeZone::utc());
        Ok(json)
    }
}

/// One value, or if it is long, the start of its text.
fn shortened(value: ArrayRef) -> ArrayRef {
    let mut shown = String::new();
    if value.is_valid(0) {
        text::write_text(&mut shown, &value, 0, &TimeZone::utc());
    }
    if shown.len() <= SHOWN_BYTES {
        return value;
    }
    Arc::new(StringViewArray::from_iter_values([format!("{}...", &shown[..shown.floor_char_boundary(SHOWN_BYTES)])]))
}

impl Operator for Expect<'_> {
    fn push(&self, batch: Batch, next: &mut Next) -> Result<Flow> {
        let verdicts = self.rules.iter().map(|rule| rule.condition.test(&batch)).collect::<Result<Vec<_>>>()?;
        let under = |action| self.rules.iter().zip(&verdicts).filter(move |(rule, _)| rule.plan.on_violation == action);

        let violations = under(OnViolation::FailUpdate)
            .filter_map(|(rule, passed)| Some(((!passed.values()).set_indices().next()?, rule)));
        if let Some((row, rule)) = violations.min_by_key(|(row, _)| *row) {
            let (dataset, expectation) = (self.plan.dataset.clone(), rule.plan.name.clone());
            return Err(Error::ExpectationFailed { dataset, expectation, record: self.record_as_json(&batch, row)? });
        }

        let all = BooleanBuffer::new_set(batch.rows());
        let kept = under(OnViolation::DropRow).fold(all, |kept, (_, passed)| &kept & passed.values()).into();
        self.count(&batch, &verdicts, &kept)?;
        next(batch.filter(&kept)?)
    }
}
