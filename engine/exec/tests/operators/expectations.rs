use deltaic_exec::{Error, Quality, Result};
use deltaic_sql::plan::OnViolation::{self, DropRow, FailUpdate, Keep};
use deltaic_sql::plan::{Expectation, Expectations, Plan};
use deltaic_vector::DataType::{Boolean, Int};

use crate::plans::*;
use crate::values::*;

const YES: Value = Value::Boolean(true);
const NO: Value = Value::Boolean(false);

/// Judges rows of a number and a verdict for each rule. Gives the numbers of the rows that come out.
fn judge<const N: usize>(
    actions: [OnViolation; N],
    verdicts: &[[Value; N]],
    above: impl FnOnce(Plan) -> Plan,
) -> (Result<Vec<Value>>, Quality) {
    let rows: Vec<_> = verdicts.iter().enumerate().map(|(at, row)| [&[whole(at)], &row[..]].concat()).collect();
    let mut tables = Tables::new(SMALL_BATCHES);
    let (scan, columns) = tables.add(&[vec![Int], vec![Boolean; N]].concat(), &rows);
    let rule = |(at, on_violation)| {
        let condition = Vec::clone(&columns).remove(at + 1);
        Expectation { name: format!("rule{at}").into(), condition, on_violation }
    };
    let rules = actions.into_iter().enumerate().map(rule).collect();
    let expectations = Expectations {
        dataset: "orders".into(),
        rules,
        record: query(scan.clone()).columns,
        sample_rows: 3,
        withdraws: false,
    };
    let query = query(above(Plan::Expect { input: Box::new(scan), expectations }));
    tables.with_execution(usize::MAX, |execution| {
        let rows = execution.collect(&query).map(|batches| to_rows(&batches));
        (rows.map(|rows| rows.into_iter().map(|mut row| row.remove(0)).collect()), execution.quality())
    })
}

fn counts(quality: &Quality) -> Vec<(&str, u64, u64)> {
    quality.expectations.iter().map(|counts| (&*counts.name, counts.passed, counts.failed)).collect()
}

#[test]
fn every_rule_judges_every_row_and_a_dropped_row_counts_once() {
    let verdicts = [[YES, YES, YES], [NO, NO, NO], [Value::Null, YES, YES], [YES, Value::Null, YES], [YES, YES, NO]];
    let (kept, quality) = judge([Keep, DropRow, DropRow], &verdicts, |plan| plan);
    assert_eq!(kept.unwrap(), [whole(0), whole(2)]);
    assert_eq!(counts(&quality), [("rule0", 3, 2), ("rule1", 3, 2), ("rule2", 3, 2)]);
    assert_eq!(quality.dropped_records, 3);
}

#[test]
fn a_sample_is_bounded_and_holds_only_rows_that_failed() {
    let verdicts: Vec<_> = (0..200).map(|row| [if row % 2 == 0 { YES } else { NO }, YES]).collect();
    let (_, quality) = judge([Keep, DropRow], &verdicts, |plan| plan);
    let [odd, none] = &quality.expectations[..] else { panic!("there are two rules") };
    assert_eq!((odd.sample.len(), none.sample.len()), (3, 0));
    assert!(odd.sample.iter().all(|record| record.contains(r#""c1":false"#)), "{odd:?}");
}

#[test]
fn rules_that_saw_no_row_report_zeros() {
    let (_, quality) = judge([DropRow, FailUpdate], &[], |plan| plan);
    assert_eq!(counts(&quality), [("rule0", 0, 0), ("rule1", 0, 0)]);
}

#[test]
fn a_failed_update_names_the_first_violating_record_even_if_another_rule_drops_it() {
    let mut verdicts = vec![[YES, YES]; 20];
    verdicts.push([NO, Value::Null]);
    verdicts.extend(vec![[YES, NO]; 20]);
    let Err(Error::ExpectationFailed { dataset, expectation, record }) =
        judge([DropRow, FailUpdate], &verdicts, |plan| plan).0
    else {
        panic!("the update did not fail");
    };
    assert_eq!((&*dataset, &*expectation), ("orders", "rule1"));
    assert_eq!(record.replace(' ', ""), r#"{"c0":20,"c1":false,"c2":null}"#);
}

#[test]
fn a_limit_above_hides_no_row_from_the_rules() {
    let mut verdicts = vec![[YES]; 50];
    verdicts.push([NO]);
    let (kept, quality) = judge([Keep], &verdicts, |plan| limit(plan, 0, Some(1)));
    assert_eq!(kept.unwrap(), [whole(0)]);
    assert_eq!(counts(&quality), [("rule0", 50, 1)]);
    assert!(judge([FailUpdate], &verdicts, |plan| limit(plan, 0, Some(1))).0.is_err());
}
