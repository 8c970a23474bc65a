//! Sources, workers, errors and the memory budget.

use deltaic_exec::{Reservation, Result, Sink};
use deltaic_sql::plan::{Expr, ExprKind, JoinKind, Plan};
use deltaic_sql::syntax::MAX_DEPTH;
use deltaic_vector::DataType::BigInt;
use deltaic_vector::{Batch, SortOrder};

use crate::join::equi_join;
use crate::plans::*;
use crate::sort::order_by;
use crate::values::*;

fn range(start: i64, end: i64, step: i64) -> (Plan, Vec<Expr>) {
    let column = column(&BigInt);
    let id = Expr::column(&column);
    (Plan::Range { column, start, end, step }, vec![id])
}

fn numbers(values: impl IntoIterator<Item = i64>) -> Vec<Row> {
    values.into_iter().map(|value| vec![whole(value)]).collect()
}

/// Gives the rows that each worker received.
struct ByWorker;

impl Sink for ByWorker {
    type Local = Vec<Batch>;
    type Output = Vec<Vec<Row>>;

    fn start(&self, _memory: Reservation) -> Vec<Batch> {
        Vec::new()
    }

    fn push(&self, local: &mut Vec<Batch>, batch: &Batch) -> Result<()> {
        local.push(batch.clone());
        Ok(())
    }

    fn finish(&self, locals: Vec<Vec<Batch>>) -> Result<Vec<Vec<Row>>> {
        Ok(locals.iter().map(|batches| to_rows(batches)).collect())
    }
}

fn by_worker(plan: Plan) -> Vec<Vec<Row>> {
    Tables::new(FULL_BATCHES).with_execution(usize::MAX, |execution| execution.run(&query(plan), &ByWorker)).unwrap()
}

#[test]
fn a_range_stops_short_of_its_end_in_either_direction() {
    let run = |start, end, step| Tables::new(FULL_BATCHES).run(range(start, end, step).0).unwrap();
    assert_eq!(run(0, 10, 3), numbers([0, 3, 6, 9]));
    assert_eq!(run(3, -3, -2), numbers([3, 1, -1]));
    assert_eq!(run(3, 0, 1), numbers([]));
    assert_eq!(run(i64::MIN, i64::MAX, i64::MAX), numbers([i64::MIN, -1, i64::MAX - 1]));
    assert!(run(0, 70_000, 1) == numbers(0..70_000));
}

#[test]
fn a_small_union_goes_to_one_worker_in_the_order_of_its_arms() {
    let rows = [7_i64, 8].map(|value| vec![Expr::literal(value)]).to_vec();
    let arms = [range(0, 2, 1).0, range(0, 0, 1).0, Plan::Values { columns: vec![column(&BigInt)], rows }];
    let union = Plan::UnionAll { inputs: arms.map(query).to_vec(), columns: vec![column(&BigInt)] };
    assert_eq!(by_worker(union), [numbers([0, 1, 7, 8])]);
}

#[test]
fn a_sink_receives_sorted_rows_in_order() {
    let (plan, id) = range(0, 50_000, 1);
    assert!(by_worker(order_by(plan, &id, &[SortOrder::DESCENDING])) == [numbers((0..50_000).rev())]);
}

#[test]
fn a_limit_ends_an_input_that_would_never_end() {
    let endless = range(0, i64::MAX, 1).0;
    assert_eq!(Tables::new(FULL_BATCHES).run(limit(endless, 70_000, Some(2))).unwrap(), numbers([70_000, 70_001]));
}

#[test]
fn an_error_ends_an_input_that_would_never_end() {
    let (endless, id) = range(-100_000, i64::MAX, 1);
    let remainders = project(endless, &[call("%", &[&id[0], &id[0]])]);
    assert!(Tables::new(FULL_BATCHES).run(group_by(remainders, &[], vec![aggregate("count", &[])])).is_err());
}

#[test]
fn a_limit_raises_no_error_of_a_batch_that_it_does_not_need() {
    let mut tables = Tables::new(SMALL_BATCHES);
    let (scan, columns) = tables.add(&[BigInt], &numbers([2, 3, 4].into_iter().chain([0; 30])));
    let remainders = project(scan, &[call("%", &[&Expr::literal(5_i64), &columns[0]])]);
    assert_eq!(tables.run(limit(remainders.clone(), 0, Some(3))).unwrap(), numbers([1, 2, 1]));
    assert!(tables.run(limit(remainders, 0, Some(4))).is_err());
}

#[test]
fn every_type_passes_whole_through_each_operator_that_holds_rows() {
    let row = |id| {
        let long = format!("'a string too long for its view {id}'");
        let nested = format!("array({long}, NULL), named_struct('s', {long}, 'a', array({id})), map({long}, {id})");
        let flat = format!("1Y, 2S, 1.5F, 2.50, DATE'2024-02-29', TIMESTAMP'2024-02-29 01:02:0{id}', X'0001FF', NULL");
        format!("({id}, {nested}, {flat})")
    };
    let table = format!("(VALUES {}, {}, {}) AS t(id, a, b, c, d, e, f, g, h, i, j, k)", row(1), row(3), row(2));
    let run = |text: String| {
        let query = sql(&text);
        Tables::new(SMALL_BATCHES).with_execution(usize::MAX, |execution| execution.collect(&query)).unwrap()
    };
    let picks: Vec<_> = ('a'..='k').map(|column| format!("max_by({column}, id)")).collect();
    let expected = run(format!("SELECT * FROM {table} WHERE id = 3"));
    for query in [
        format!("SELECT * FROM {table} LIMIT 1 OFFSET 1"),
        format!("SELECT * FROM {table} ORDER BY b DESC LIMIT 1"),
        format!("SELECT t.* FROM (SELECT 3 AS id) AS wanted LEFT JOIN {table} ON wanted.id = t.id"),
        format!("SELECT max(id), {} FROM {table}", picks.join(", ")),
    ] {
        assert_eq!(run(query.clone()), expected, "{query}");
    }
}

#[test]
fn plans_and_expressions_as_deep_as_sql_may_nest_fit_the_stack() {
    let (mut plan, mut id) = range(0, 2, 1);
    for _ in 0..MAX_DEPTH {
        plan = project(equi_join(JoinKind::Inner, (plan, id.clone()), range(0, 2, 1)), &id);
        id = vec![Expr::column(plan.columns()[0])];
    }
    let coalesced = |expr, _| Expr { kind: ExprKind::Coalesce(vec![expr]), data_type: BigInt };
    let columns = vec![(column(&BigInt), (0..MAX_DEPTH).fold(id.remove(0), coalesced))];
    let plan = Plan::Project { input: Box::new(plan), columns };
    assert_eq!(sorted(Tables::new(FULL_BATCHES).run(plan).unwrap()), numbers([0, 1]));
}

#[test]
fn a_short_values_list_needs_no_budget() {
    let query = sql("SELECT * FROM VALUES (1L), (2L)");
    let rows = Tables::new(FULL_BATCHES).with_execution(1, |it| it.collect(&query));
    assert_eq!(to_rows(&rows.unwrap()), numbers(1..3));
}
