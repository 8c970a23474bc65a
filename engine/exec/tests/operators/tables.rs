//! Appending to Delta tables, and scanning them.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryViewArray, StructArray};
use arrow_schema::Schema;
use deltaic_exec::{Append, ChangeSide, CopiedRows, Error, Execution, Memory, Morsels, Result, Sources, TableScan};
use deltaic_sql::plan::{Column, Expr, ExprKind, JoinKind, Plan, Scan};
use deltaic_storage::Environment;
use deltaic_storage::delta::{Definition, Manifest, Outcome, Snapshot, Table, Transaction};
use deltaic_storage::store::LocalStore;
use deltaic_vector::DataType::{self, BigInt, Boolean};
use deltaic_vector::{Context, Field, Scalar};
use proptest::prelude::*;
use proptest::sample::select;
use tempfile::TempDir;

use crate::join::equi_join;
use crate::plans::*;
use crate::values::*;

/// A table of one column.
struct Stored {
    snapshot: Snapshot,
    scan: Scan,
    _folder: TempDir,
}

impl Stored {
    /// Appends each of `inputs`, which are small enough to make one file each.
    fn new(tables: &Tables, inputs: Vec<Plan>, nullable: bool) -> Result<Self> {
        let data_type = inputs[0].columns()[0].data_type.clone();
        let folder = tempfile::tempdir().unwrap();
        let table = Table::new(Environment::new(Arc::new(LocalStore::default())), folder.path().to_str().unwrap());
        let schema = Schema::new(vec![Field::new("c0", data_type.clone()).to_arrow().with_nullable(nullable)]);
        let definition = Definition::new(Arc::new(schema));
        let mut transaction = Transaction::new(&table, None, definition)?;
        for input in inputs {
            let append = Append::new(&transaction);
            let files = tables.with_execution(usize::MAX, |execution| execution.run(&query(input), &append))?;
            transaction.add(files);
        }
        let Outcome::Committed { snapshot, .. } = transaction.commit("WRITE", Manifest::default())? else {
            panic!("nobody else writes");
        };
        Ok(Self { snapshot, scan: scan(0, &[data_type]), _folder: folder })
    }

    fn of_range(rows: i64) -> Self {
        let range = Plan::Range { column: column(&BigInt), start: 0, end: rows, step: 1 };
        Self::new(&Tables::new(FULL_BATCHES), vec![range], true).unwrap()
    }

    fn column(&self) -> &Column {
        &self.scan.columns[0].0
    }

    /// The rows of `plan`, and how many were read for them.
    fn run(&self, plan: Plan) -> (Vec<Row>, u64) {
        let execution = Execution::new(self, Context::default(), Memory::new(usize::MAX));
        (to_rows(&execution.collect(&query(plan)).unwrap()), execution.rows_read())
    }

    fn select(&self, filter: Expr) -> (Vec<Row>, u64) {
        self.run(Plan::Scan(Scan { filters: vec![filter], ..self.scan.clone() }))
    }
}

impl Sources for Stored {
    fn open(&self, scan: &Scan) -> Result<Box<dyn Morsels + '_>> {
        Ok(Box::new(TableScan::new(&self.snapshot, self.snapshot.files(), scan)?))
    }
}

fn any_files() -> impl Strategy<Value = (DataType, Vec<Vec<Row>>, Vec<Value>)> {
    select(vec![Boolean, DataType::Int, BigInt, DataType::Double, DataType::String]).prop_flat_map(|of| {
        let files = prop::collection::vec(any_rows(std::slice::from_ref(&of), 4), 1..6);
        (Just(of.clone()), files, prop::collection::vec(any_value(&of), 4))
    })
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn skipping_by_statistics_loses_no_row((of, files, values) in any_files()) {
        let mut tables = Tables::new(Shape { threads: 1, ..FULL_BATCHES });
        let inputs = files.iter().map(|rows| tables.add(std::slice::from_ref(&of), rows).0).collect();
        let stored = Stored::new(&tables, inputs, true).unwrap();
        prop_assert_eq!(sorted(stored.run(Plan::Scan(stored.scan.clone())).0), sorted(files.concat()));

        let column = Expr::column(stored.column());
        let values: Vec<_> = values.iter().map(|value| literal(value, &of)).collect();
        let mut filters = vec![call("isnull", &[&column]), call("isnotnull", &[&column])];
        filters.push(call("in", &[&column, &values[0], &values[1]]));
        for value in &values {
            for name in ["=", "!=", "<", "<=", ">", ">=", "<=>"] {
                filters.extend([call(name, &[&column, value]), call(name, &[value, &column])]);
            }
        }
        let either = |pair: &[Expr]| Expr { kind: ExprKind::Or(pair.to_vec()), data_type: Boolean };
        for predicate in filters.iter().cloned().chain(filters.windows(2).step_by(3).map(either)) {
            let unskipped = Plan::Filter { input: Box::new(Plan::Scan(stored.scan.clone())), predicate: predicate.clone() };
            prop_assert_eq!(stored.select(predicate).0, stored.run(unskipped).0);
        }
    }
}

#[test]
fn a_file_that_the_log_rules_out_is_not_opened() {
    let stored = Stored::of_range(10);
    assert_eq!(stored.snapshot.files().len(), 1);
    std::fs::remove_file(format!("{}/{}", stored.snapshot.table().root(), stored.snapshot.files()[0].path)).unwrap();
    assert_eq!(stored.select(call(">", &[&Expr::column(stored.column()), &Expr::literal(9_i64)])), (vec![], 0));
}

#[test]
fn each_row_group_is_read_once_and_only_if_it_may_hold_a_match() {
    const ROWS: i64 = 300_000;
    let stored = Stored::of_range(ROWS);
    let id = Expr::column(stored.column());
    let total = group_by(Plan::Scan(stored.scan.clone()), &[], vec![aggregate("sum", &[&id])]);
    assert_eq!(stored.run(total), (vec![vec![whole(ROWS * (ROWS - 1) / 2)]], ROWS as u64));

    let no_columns = Plan::Scan(Scan { columns: Vec::new(), ..stored.scan.clone() });
    assert_eq!(stored.run(group_by(no_columns, &[], vec![aggregate("count", &[])])).0, [[whole(ROWS)]]);

    let (rows, read) = stored.select(call("=", &[&id, &Expr::literal(ROWS - 1)]));
    assert_eq!(rows, [[whole(ROWS - 1)]]);
    assert!(read < ROWS as u64 / 2, "{read} rows were read");
}

#[test]
fn the_keys_of_a_join_rule_out_row_groups_of_its_other_side() {
    const ROWS: i64 = 300_000;
    let stored = Stored::of_range(ROWS);
    let key = column(&BigInt);
    let few = (Plan::Range { column: key.clone(), start: ROWS - 2, end: ROWS + 2, step: 1 }, vec![Expr::column(&key)]);
    let scanned = (Plan::Scan(stored.scan.clone()), vec![Expr::column(stored.column())]);
    let (rows, read) = stored.run(equi_join(JoinKind::Semi, scanned, few));
    assert_eq!(rows, [[whole(ROWS - 2)], [whole(ROWS - 1)]]);
    assert!(read < ROWS as u64 / 2, "{read} rows were read");
}

#[test]
fn a_null_in_a_not_null_column_is_refused_by_name() {
    let mut tables = Tables::new(SMALL_BATCHES);
    let (input, _) = tables.add(&[BigInt], &[vec![whole(1)], vec![Value::Null]]);
    assert!(matches!(Stored::new(&tables, vec![input], false), Err(Error::NotNull { column }) if column == "c0"));
}

#[test]
fn a_stored_variant_that_cannot_be_read_fails_the_scan() {
    let arrow_schema::DataType::Struct(fields) = DataType::Variant.to_arrow() else { unreachable!() };
    let part = |bytes: &[u8]| Arc::new(BinaryViewArray::from(vec![bytes])) as ArrayRef;
    let uuid: ArrayRef = Arc::new(StructArray::new(fields, vec![part(&[1, 0, 0]), part(&[20 << 2; 17])], None));
    let input = Box::new(Plan::Range { column: column(&BigInt), start: 0, end: 1, step: 1 });
    let columns = vec![(column(&DataType::Variant), Expr::literal(Scalar::at(&uuid, 0, DataType::Variant)))];
    let stored = Stored::new(&Tables::new(FULL_BATCHES), vec![Plan::Project { input, columns }], true).unwrap();
    let execution = Execution::new(&stored, Context::default(), Memory::new(usize::MAX));
    let outcome = execution.collect(&query(Plan::Scan(stored.scan.clone())));
    assert!(matches!(outcome, Err(Error::Value(error)) if error.class == "MALFORMED_VARIANT"));
}

#[test]
fn scans_of_a_change_leave_out_what_a_rewrite_copied() {
    let (old, tables) = (Stored::of_range(300_000), Tables::new(Shape { threads: 1, ..FULL_BATCHES }));
    let mut transaction = Transaction::on(&old.snapshot).unwrap();
    transaction.remove_all();
    let rows = sql("SELECT if(id = 200000, -1, id) FROM range(300000) WHERE id != 299000");
    let append = Append::new(&transaction);
    let files = tables.with_execution(usize::MAX, |execution| execution.run(&rows, &append)).unwrap();
    transaction.add(files);
    let Outcome::Committed { snapshot, .. } = transaction.commit("WRITE", Manifest::default()).unwrap() else {
        panic!("nobody else writes");
    };
    let changes = snapshot.changes_since(old.snapshot.version()).unwrap();
    let scanned = |memory| {
        let copies = Arc::new(CopiedRows::find(&snapshot, &changes, vec![0], &Memory::new(memory)).unwrap());
        [(&changes.added, ChangeSide::Gained), (&changes.removed, ChangeSide::Lost)].map(|(rows, side)| {
            let scan = TableScan::of_rows(&snapshot, rows.clone(), &old.scan).unwrap();
            let scan = scan.without(Some((copies.clone(), side)));
            let batches = (0..scan.count()).flat_map(|morsel| scan.read(morsel).unwrap());
            to_rows(&batches.collect::<Result<Vec<_>>>().unwrap()).concat()
        })
    };
    assert_eq!(scanned(usize::MAX), [vec![whole(-1)], vec![whole(200_000), whole(299_000)]]);
    let [gained, lost] = scanned(0);
    assert!(gained.len() > 100_000 && lost.len() == gained.len() + 1);
}
