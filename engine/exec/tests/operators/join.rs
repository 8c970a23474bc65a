use std::ops::Range;

use deltaic_sql::plan::{Build, Expr, Join, JoinKey, JoinKind, Plan, Side};
use deltaic_vector::BATCH_ROWS;
use deltaic_vector::DataType::{self, BigInt, Int};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::plans::*;
use crate::values::*;

const NULL: Value = Value::Null;

pub fn equi_join(kind: JoinKind, (left, lefts): (Plan, Vec<Expr>), (right, rights): (Plan, Vec<Expr>)) -> Plan {
    let keys = vec![JoinKey { left: lefts[0].clone(), right: rights[0].clone(), nulls_match: false }];
    Plan::Join(Box::new(Join { keys, ..Join::new(kind, left, right, None) }))
}

/// A join as a nested loop can check it. Both tables have the same types: keys, members, two bounds and a payload.
#[derive(Clone, Debug)]
struct Case {
    kind: JoinKind,
    built: Side,
    /// For each key, whether NULLs match.
    keys: Vec<bool>,
    members: usize,
    /// Comparisons of a left bound with a right one, each perhaps written the other way round.
    residual: Vec<(usize, &'static str, usize, bool)>,
    types: Vec<DataType>,
    left: Vec<Row>,
    right: Vec<Row>,
}

fn every_kind() -> Vec<JoinKind> {
    use JoinKind::*;
    vec![Inner, Left, Full, Single, Semi, Anti, Mark(column(&DataType::Boolean))]
}

fn any_case(comparisons: Range<usize>, rows: usize) -> impl Strategy<Value = Case> {
    let key_type = || prop_oneof![Just(Int), Just(BigInt), any_type()];
    let bound_type = select(vec![Int, BigInt, DataType::Double, DataType::String]);
    let comparison = (0..2_usize, select(vec!["<", "<=", ">", ">=", "<=", ">=", "!="]), 0..2_usize, any::<bool>());
    let keys = prop_oneof![vec((key_type(), any::<bool>()), 0..2), vec((key_type(), any::<bool>()), 0..3)];
    let join = (select(every_kind()), select(vec![Side::Left, Side::Right]), vec(comparison, comparisons));
    (join, keys, vec(key_type(), 0..4), bound_type, any_type()).prop_flat_map(
        move |((kind, built, residual), keys, mut members, bound, payload)| {
            if !matches!(kind, JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_)) {
                members.clear();
            }
            let (key_types, keys): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
            let types = [&key_types[..], &members, &[bound.clone(), bound, payload]].concat();
            let tables = (any_rows(&types, rows), any_rows(&types, rows));
            let case = Case { kind, built, keys, members: members.len(), residual, types, left: vec![], right: vec![] };
            tables.prop_map(move |(left, right)| Case { left, right, ..case.clone() })
        },
    )
}

impl Case {
    fn matches(&self, left: &Row, right: &Row) -> bool {
        let bounds = self.keys.len() + self.members;
        let is_equal = |(at, nulls_match): (usize, &bool)| left[at] == right[at] && (*nulls_match || left[at] != NULL);
        let passes = |&(ours, name, theirs, _): &(usize, &str, usize, bool)| {
            let (a, b) = (&left[bounds + ours], &right[bounds + theirs]);
            let holds = [("<", a < b), ("<=", a <= b), (">", a > b), (">=", a >= b), ("!=", a != b)];
            *a != NULL && *b != NULL && holds.contains(&(name, true))
        };
        self.keys.iter().enumerate().all(is_equal) && self.residual.iter().all(passes)
    }

    fn verdict(&self, left: &Row, partners: &[&Row]) -> Value {
        let members = || self.keys.len()..self.keys.len() + self.members;
        if partners.iter().any(|right| members().all(|at| left[at] == right[at] && left[at] != NULL)) {
            return Value::Boolean(true);
        }
        let may_equal =
            |right: &&Row| members().all(|at| left[at] == right[at] || left[at] == NULL || right[at] == NULL);
        if partners.iter().any(may_equal) { NULL } else { Value::Boolean(false) }
    }

    fn nested_loop(&self) -> Result<Vec<Row>, &'static str> {
        let (no_partner, mut rows) = (vec![NULL; self.types.len()], Vec::new());
        for left in &self.left {
            let mut partners: Vec<_> = self.right.iter().filter(|right| self.matches(left, right)).collect();
            match (&self.kind, self.verdict(left, &partners)) {
                (JoinKind::Single, _) if partners.len() > 1 => return Err("SCALAR_SUBQUERY_TOO_MANY_ROWS"),
                (JoinKind::Semi, Value::Boolean(true)) | (JoinKind::Anti, Value::Boolean(false)) => {
                    rows.push(left.clone())
                }
                (JoinKind::Semi | JoinKind::Anti, _) => {}
                (JoinKind::Mark(_), verdict) => rows.push([left.clone(), vec![verdict]].concat()),
                (kind, _) => {
                    if partners.is_empty() && *kind != JoinKind::Inner {
                        partners.push(&no_partner);
                    }
                    rows.extend(partners.into_iter().map(|right| [&left[..], right].concat()));
                }
            }
        }
        if self.kind == JoinKind::Full {
            let unmatched = self.right.iter().filter(|right| !self.left.iter().any(|left| self.matches(left, right)));
            rows.extend(unmatched.map(|right| [&no_partner[..], right].concat()));
        }
        Ok(sorted(rows))
    }

    /// The rows or the error's class, and whether it spilled.
    fn run(&self, shape: Shape, memory: usize) -> (Result<Vec<Row>, &'static str>, bool) {
        let mut tables = Tables::new(shape);
        let (left, lefts) = tables.add(&self.types, &self.left);
        let (right, rights) = tables.add(&self.types, &self.right);
        let bounds = self.keys.len() + self.members;
        let residual = self.residual.iter().map(|&(ours, name, theirs, mirrored)| {
            let (a, b) = (&lefts[bounds + ours], &rights[bounds + theirs]);
            let mirror = if name.contains('<') { name.replace('<', ">") } else { name.replace('>', "<") };
            if mirrored { call(&mirror, &[b, a]) } else { call(name, &[a, b]) }
        });
        let key = |(at, &nulls_match): (usize, _)| JoinKey {
            left: lefts[at].clone(),
            right: rights[at].clone(),
            nulls_match,
        };
        let mut kind = self.kind.clone();
        if let JoinKind::Mark(verdict) = &mut kind {
            *verdict = column(&DataType::Boolean);
        }
        let joined = query(Plan::Join(Box::new(Join {
            keys: self.keys.iter().enumerate().map(key).collect(),
            membership: (self.keys.len()..bounds).map(|at| (lefts[at].clone(), rights[at].clone())).collect(),
            build: Some(Build { side: self.built, hinted: false }),
            ..Join::new(kind, left, right, Expr::all(residual.collect()))
        })));
        tables.with_execution(memory, |execution| {
            let rows = execution.collect(&joined).map(|batches| sorted(to_rows(&batches))).map_err(class);
            (rows, execution.bytes_spilled() > 0)
        })
    }
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn a_join_equals_a_nested_loop(case in any_case(0..2, 30), shape in any_shape()) {
        prop_assert_eq!(case.run(shape, usize::MAX), (case.nested_loop(), false));
    }

    #[test]
    fn a_range_join_equals_a_nested_loop(case in any_case(2..4, 60), shape in any_shape()) {
        prop_assert_eq!(case.run(shape, usize::MAX), (case.nested_loop(), false));
    }

    #[test]
    fn a_spilled_join_equals_a_nested_loop(case in any_case(0..3, 40), shape in any_shape(), memory in 0..200_usize) {
        let built = if case.built == Side::Left { &case.left } else { &case.right };
        let (rows, spilled) = case.run(shape, memory);
        prop_assert_eq!(rows, case.nested_loop());
        prop_assert!(spilled || built.is_empty() || memory > 100);
    }
}

fn numbers(keys: impl Iterator<Item = i64>) -> Vec<Row> {
    keys.map(|key| vec![whole(key)]).collect()
}

fn built_on(side: Side, mut plan: Plan) -> Plan {
    if let Plan::Join(join) = &mut plan {
        join.build = Some(Build { side, hinted: true });
    }
    plan
}

#[test]
fn parts_that_are_too_large_are_split_again_and_a_hot_key_is_joined_in_blocks() {
    let (hot, others) = (-1, 20_000);
    let mut tables = Tables::new(FULL_BATCHES);
    let left = tables.add(&[BigInt], &numbers((0..others).step_by(2).chain([hot, hot, others])));
    let right = tables.add(&[BigInt], &numbers((0..others).chain([hot; 10_000])));
    let joined = query(built_on(Side::Right, equi_join(JoinKind::Full, left, right)));
    let rows = tables.with_execution(200_000, |execution| {
        let rows = to_rows(&execution.collect(&joined).unwrap());
        assert!(execution.bytes_spilled() > 0);
        rows
    });
    let expected = (0..others).map(|key| vec![if key % 2 == 0 { whole(key) } else { NULL }, whole(key)]);
    let expected = expected.chain(vec![vec![whole(hot); 2]; 20_000]).chain([vec![whole(others), NULL]]);
    assert!(sorted(rows) == sorted(expected.collect()));
}

#[test]
fn a_spilled_in_finds_a_null_whichever_part_it_looks_in() {
    let mut tables = Tables::new(FULL_BATCHES);
    let (left, sought) = tables.add(&[BigInt], &[numbers(0..20_000), vec![vec![NULL]]].concat());
    for (extra, absent) in [(whole(0), Value::Boolean(false)), (NULL, NULL)] {
        let (right, among) = tables.add(&[BigInt], &[numbers((0..40_000).step_by(2)), vec![vec![extra]]].concat());
        let expected =
            (0..20_000).map(|key| vec![whole(key), if key % 2 == 0 { Value::Boolean(true) } else { absent.clone() }]);
        let expected = sorted(expected.chain([vec![NULL, NULL]]).collect());
        for side in [Side::Left, Side::Right] {
            let join = Join::new(JoinKind::Mark(column(&DataType::Boolean)), left.clone(), right.clone(), None);
            let join = Join { membership: vec![(sought[0].clone(), among[0].clone())], ..join };
            let marked = query(built_on(side, Plan::Join(Box::new(join))));
            tables.with_execution(200_000, |execution| {
                assert!(sorted(to_rows(&execution.collect(&marked).unwrap())) == expected);
                assert!(execution.bytes_spilled() > 0);
            });
        }
    }
}

#[test]
fn a_semi_join_holds_only_distinct_keys() {
    let mut tables = Tables::new(FULL_BATCHES);
    let left = tables.add(&[BigInt], &numbers(8..12));
    let right = tables.add(&[BigInt], &numbers((0..200_000).map(|row| row % 10)));
    let joined = query(built_on(Side::Right, equi_join(JoinKind::Semi, left, right)));
    tables.with_execution(1 << 20, |execution| {
        assert_eq!(to_rows(&execution.collect(&joined).unwrap()), numbers(8..10));
        assert_eq!(execution.bytes_spilled(), 0);
    });
}

/// Comparing all pairs would take billions of steps.
#[test]
fn one_long_interval_does_not_make_a_range_join_quadratic() {
    const ROWS: i64 = 50_000;
    let intervals = (0..ROWS).map(|at| [2 * at, 2 * at + 1]).chain([[i64::MIN, i64::MAX]]);
    let mut tables = Tables::new(FULL_BATCHES);
    let (points, point) = tables.add(&[BigInt], &numbers(0..ROWS));
    let (intervals, ends) =
        tables.add(&[BigInt, BigInt], &intervals.map(|it| it.map(whole).into()).collect::<Vec<_>>());
    let between = Expr::all(vec![call(">=", &[&point[0], &ends[0]]), call("<=", &[&point[0], &ends[1]])]);
    for side in [Side::Left, Side::Right] {
        let join = Plan::Join(Box::new(Join::new(JoinKind::Inner, points.clone(), intervals.clone(), between.clone())));
        let count = group_by(built_on(side, join), &[], vec![aggregate("count", &[])]);
        assert_eq!(tables.run(count).unwrap(), [[whole(2 * ROWS)]]);
    }
}

/// The probing side has each id once, and in turn no order. A key comes once or many times in a slab, or is NULL.
#[test]
fn a_built_side_in_the_order_of_the_range_gives_every_pair() {
    const ROWS: i64 = 200_000;
    let keys = [("{} % 20000", 20_000, 0), ("string({} % 1000)", 1000, 0), ("nullif({} % 20000, 7)", 20_000, 19)];
    for ((key, period, lost), id) in keys.into_iter().flat_map(|key| [(key, "id"), (key, "id * 7919 % 200000")]) {
        let [left, right] = ["a.id", "b.id"].map(|column| key.replace("{}", column));
        let query = deltaic_sql::optimize(sql(&format!(
            "SELECT /*+ BROADCAST(b) */ count(*) FROM (SELECT {id} AS id FROM range({ROWS})) a JOIN range({ROWS}) b
             ON {left} = {right} AND b.id BETWEEN a.id - {period} AND a.id + {period} - 1"
        )));
        let pairs = Tables::new(FULL_BATCHES).with_execution(usize::MAX, |execution| execution.collect(&query));
        assert_eq!(to_rows(&pairs.unwrap()), [[whole(2 * ROWS - period - lost)]], "{key} of {id}");
    }
}

/// The additions leave different numbers under the two sides' NULLs.
#[test]
fn nulls_that_match_do_so_in_every_slab() {
    let query =
        deltaic_sql::optimize(sql("SELECT count(*) FROM (SELECT nullif(id % 10, 0) + 1 AS k, id FROM range(200000)) b
         JOIN (SELECT nullif(id % 10, 0) + 50 AS k, id FROM range(300000)) p
         ON p.k <=> b.k AND b.id BETWEEN p.id AND p.id + 1"));
    let pairs = Tables::new(FULL_BATCHES).with_execution(usize::MAX, |execution| execution.collect(&query));
    assert_eq!(to_rows(&pairs.unwrap()), [[whole(20_000)]]);
}

#[test]
fn a_bound_that_fails_is_an_error_only_where_no_conjunct_guards_it() {
    let mut tables = Tables::new(FULL_BATCHES);
    let (left, lefts) = tables.add(&[BigInt], &numbers(0..20));
    let (right, rights) = tables.add(&[BigInt], &numbers((0..20).chain([i64::MAX])));
    let guard = call("<", &[&rights[0], &Expr::literal(100_i64)]);
    let bounds = [call(">", &[&call("+", &[&rights[0], &Expr::literal(1_i64)]), &lefts[0]])];
    for side in [Side::Left, Side::Right] {
        let run = |residual| {
            let join = Join::new(JoinKind::Inner, left.clone(), right.clone(), Expr::all(residual));
            tables.run(built_on(side, Plan::Join(Box::new(join)))).map(|rows| rows.len()).map_err(class)
        };
        assert_eq!(run([&[guard.clone()][..], &bounds].concat()), Ok(210));
        assert_eq!(run(bounds.to_vec()), Err("ARITHMETIC_OVERFLOW"));
    }
}

/// The projection fails for every row that the join drops, so the query succeeds only if they go at the scan.
#[test]
fn the_built_keys_prune_the_probing_scan_unless_its_rows_are_kept_or_counted() {
    let mut tables = Tables::new(FULL_BATCHES);
    let (scan, columns) = tables.add(&[BigInt], &numbers(0..1000));
    let small = tables.add(&[BigInt], &numbers(0..3));
    let run = |kind, input| {
        let probing = project(input, &[columns[0].clone(), call("+", &[&columns[0], &Expr::literal(i64::MAX - 2)])]);
        let key = Expr::column(probing.columns()[0]);
        let join = built_on(Side::Right, equi_join(kind, (probing, vec![key]), small.clone()));
        tables.run(join).map(|rows| rows.len()).map_err(class)
    };
    assert_eq!(run(JoinKind::Inner, scan.clone()), Ok(3));
    assert_eq!(run(JoinKind::Semi, scan.clone()), Ok(3));
    assert_eq!(run(JoinKind::Left, scan.clone()), Err("ARITHMETIC_OVERFLOW"));
    assert_eq!(run(JoinKind::Inner, limit(scan, 0, Some(500))), Err("ARITHMETIC_OVERFLOW"));
}

#[test]
fn a_hot_key_comes_out_in_batches_of_bounded_size() {
    let mut tables = Tables::new(FULL_BATCHES);
    let left = tables.add(&[Int], &vec![vec![whole(1)]; 3]);
    let right = tables.add(&[Int], &vec![vec![whole(1)]; 10_000]);
    let joined = query(equi_join(JoinKind::Left, left, right));
    let batches = tables.with_execution(usize::MAX, |execution| execution.collect(&joined)).unwrap();
    assert!(batches.iter().all(|batch| batch.rows() <= BATCH_ROWS));
    assert_eq!(batches.iter().map(|batch| batch.rows()).sum::<usize>(), 30_000);
}

#[test]
fn a_table_of_many_partitions_finds_every_key() {
    let mut tables = Tables::new(FULL_BATCHES);
    let left = tables.add(&[BigInt], &(0..50_000).map(|key| vec![whole(key)]).collect::<Vec<_>>());
    let right = tables.add(&[BigInt], &(0..40_000).map(|key| vec![whole(2 * key)]).collect::<Vec<_>>());
    let expected = (0..50_000).map(|key| vec![whole(key), if key % 2 == 0 { whole(key) } else { Value::Null }]);
    assert!(tables.run(equi_join(JoinKind::Left, left, right)).unwrap().into_iter().eq(expected));
}

#[test]
fn an_inner_join_holds_only_its_smaller_side() {
    let mut tables = Tables::new(FULL_BATCHES);
    let small = tables.add(&[BigInt], &[vec![whole(7)]]);
    let large = tables.add(&[BigInt], &(0..50_000).map(|key| vec![whole(key)]).collect::<Vec<_>>());
    for (left, right) in [(small.clone(), large.clone()), (large, small)] {
        let joined = query(equi_join(JoinKind::Inner, left, right));
        tables.with_execution(10_000, |execution| {
            assert_eq!(to_rows(&execution.collect(&joined).unwrap()), [[whole(7), whole(7)]]);
            assert_eq!(execution.bytes_spilled(), 0);
        });
    }
}
