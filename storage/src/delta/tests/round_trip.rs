//! Random histories against a model: a map from each live row's place to the row.

use std::collections::BTreeMap;

use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_buffer::NullBuffer;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::value::RawValue;

use super::random::Random;
use super::*;
use crate::data::{Bound, ColumnStatistics};

type Model = BTreeMap<(Arc<str>, u64), RecordBatch>;

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        // A smaller seed is no simpler a case.
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    })]

    #[test]
    fn table_reads_back_what_was_written(seed: u64) {
        let (mut random, scratch, mut model) = (Random(seed), Scratch::new(), Model::new());
        let mapping = ("delta.columnMapping.mode", random.pick(&["none", "name", "id"]));
        let definition = definition(random.fields(4, 3), &[("delta.checkpointInterval", "2"), mapping]);
        let mut base = None;
        for _ in 0..6 {
            let mut transaction = Transaction::new(&scratch.table, base, definition.clone()).unwrap();
            for _ in 0..random.below(5) {
                change(&mut random, &mut transaction, &mut model);
            }
            let (committed, reloaded) = (commit(transaction), scratch.snapshot());
            assert_eq!(reloaded.schema(), &definition.schema);
            assert_eq!(reloaded.files(), committed.files());
            assert_eq!(rows_by_place(&reloaded), model);
            base = Some(random.pick(&[committed, reloaded]));
        }
    }

    #[test]
    fn statistics_bound_the_values(seed: u64) {
        let (mut random, scratch) = (Random(seed), Scratch::new());
        let all_indexed = [("delta.dataSkippingNumIndexedCols", "-1")];
        let mut transaction = scratch.define(definition(random.fields(30, 2), &all_indexed)).unwrap();
        let rows = 1 + random.below(12);
        let batch = random_batch(&mut random, &transaction, rows);
        let file = append(&mut transaction, &batch).unwrap();
        let logged = |kind| member(file.stats.as_deref(), kind);
        check_logged(&batch.clone().into(), None, ["minValues", "maxValues", "nullCount"].map(logged));

        let snapshot = commit(transaction);
        let opened = snapshot.open(&file).unwrap();
        for (column, values) in batch.columns().iter().enumerate() {
            check_trusted(values, &snapshot.statistics(&file, column));
            check_trusted(values, &opened.statistics(0, column));
        }
    }
}

fn random_batch(random: &mut Random, transaction: &Transaction, rows: usize) -> RecordBatch {
    let columns = transaction.schema().fields().iter().map(|field| random.column(field, rows + 1)).collect();
    RecordBatch::try_new(transaction.schema().clone(), columns).unwrap().slice(1, rows)
}

fn change(random: &mut Random, transaction: &mut Transaction, model: &mut Model) {
    let places: Vec<_> = model.keys().cloned().collect();
    // Only the path counts, whatever the file's vector has become.
    let file =
        |path: &Arc<str>| serde_json::from_value(serde_json::json!({"path": path, "size": 0, "dataChange": true}));
    match random.below(12) {
        0 => {
            transaction.remove_all();
            model.clear();
        }
        1 if !places.is_empty() => {
            let (path, _) = random.pick(&places);
            transaction.remove(&file(&path).unwrap());
            model.retain(|(other, _), _| *other != path);
        }
        2..7 if !places.is_empty() => {
            let doomed: Vec<_> = (0..=random.below(12)).map(|_| random.pick(&places)).collect();
            model.retain(|place, _| !doomed.contains(place));
            let deletions = doomed.iter().map(|(path, row)| (file(path).unwrap(), RoaringTreemap::from([*row])));
            for file in transaction.delete_rows(deletions.collect()).unwrap() {
                assert_eq!(file.live_rows(), Some(model.keys().filter(|(path, _)| *path == file.path).count() as u64));
            }
        }
        _ => {
            let mut writer = transaction.writer();
            for _ in 0..random.below(4) {
                let rows = random.below(8);
                let batch = random_batch(random, transaction, rows);
                let placed = writer.write_placed(&batch).unwrap().into_iter();
                let places =
                    placed.flat_map(|Placement { path, positions }| positions.map(move |at| (path.clone(), at)));
                model.extend(places.zip(0..).map(|(place, row)| (place, batch.slice(row, 1))));
            }
            transaction.add(writer.finish().unwrap());
        }
    }
}

fn rows_by_place(snapshot: &Snapshot) -> Model {
    let columns = Vec::from_iter(0..snapshot.schema().fields().len());
    let mut rows = Model::new();
    for file in snapshot.files() {
        for (row, position) in placed_rows(&snapshot.open(file).unwrap(), 0, &columns) {
            assert!(rows.insert((file.path.clone(), position), row).is_none());
        }
    }
    rows
}

fn member<'a>(object: Option<&'a str>, name: &str) -> Option<&'a str> {
    serde_json::from_str::<BTreeMap<String, &RawValue>>(object?).unwrap().get(name).map(|value| value.get())
}

/// The bounds as they stand in the log, with no allowance.
fn check_logged(record: &StructArray, above: Option<&NullBuffer>, logged: [Option<&str>; 3]) {
    for (field, values) in record.fields().iter().zip(record.columns()) {
        let nulls = NullBuffer::union(above, values.nulls());
        let logged @ [min, max, null_count] = logged.map(|object| member(object, field.name()));
        if let Some(inner) = values.as_struct_opt() {
            check_logged(inner, nulls.as_ref(), logged);
        } else if !field.data_type().is_nested() {
            assert_eq!(null_count.unwrap(), nulls.as_ref().map_or(0, NullBuffer::null_count).to_string());
            let parse = |json: &str| {
                let text = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
                value::parse_bound(&text, field.data_type()).unwrap()
            };
            check_between(values, nulls.as_ref(), min.map(parse), max.map(parse));
        }
    }
}

fn check_trusted(values: &ArrayRef, statistics: &ColumnStatistics) {
    assert!(statistics.may_hold_null || values.null_count() == 0);
    assert!(statistics.may_hold_value || values.null_count() == values.len());
    let [min, max] = [&statistics.min, &statistics.max].map(|bound| bound.as_ref().map(|bound| value_at(bound, 0)));
    check_between(values, values.nulls(), min, max);
}

fn check_between(values: &ArrayRef, nulls: Option<&NullBuffer>, min: Option<Bound>, max: Option<Bound>) {
    for row in (0..values.len()).filter(|row| nulls.is_none_or(|nulls| nulls.is_valid(*row))) {
        // NaN compares with nothing: it passes any minimum and no maximum, as the greatest value should.
        let is_below = |min: &Bound| value_at(values, row) < *min;
        assert!(!min.as_ref().is_some_and(is_below), "{min:?} is above row {row} of {values:?}");
        assert!(
            max.as_ref().is_none_or(|max| value_at(values, row) <= *max),
            "{max:?} is below row {row} of {values:?}"
        );
    }
}

fn value_at(values: &ArrayRef, row: usize) -> Bound {
    fn whole<T: ArrowPrimitiveType<Native: Into<i128>>>(values: &ArrayRef, row: usize) -> Bound {
        Bound::Whole(values.as_primitive::<T>().value(row).into())
    }
    match values.data_type() {
        DataType::Int8 => whole::<Int8Type>(values, row),
        DataType::Int16 => whole::<Int16Type>(values, row),
        DataType::Int32 => whole::<Int32Type>(values, row),
        DataType::Int64 => whole::<Int64Type>(values, row),
        DataType::Date32 => whole::<Date32Type>(values, row),
        DataType::Timestamp(..) => whole::<TimestampMicrosecondType>(values, row),
        DataType::Decimal128(..) => whole::<Decimal128Type>(values, row),
        DataType::Float32 => Bound::Float(values.as_primitive::<Float32Type>().value(row).into()),
        DataType::Float64 => Bound::Float(values.as_primitive::<Float64Type>().value(row)),
        DataType::Utf8View => Bound::Text(values.as_string_view().value(row).to_owned()),
        other => panic!("{other} has no bounds"),
    }
}
