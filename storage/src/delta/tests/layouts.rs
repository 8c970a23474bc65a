//! Partitions, column mapping, type widening and variants.

use arrow_array::*;
use serde_json::json;

use super::*;
use crate::data::{ParquetFile, list_of, variant};

fn partitioned_by(data_type: &DataType) -> Definition {
    let fields = vec![id_field(), Field::new("k", data_type.clone(), true)];
    Definition { partition_columns: vec![1], ..definition(fields, &[]) }
}

fn with_ids(values: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter([("id", id_batch(0..values.len() as i64).column(0).clone()), ("k", values)]).unwrap()
}

#[test]
fn partition_value_of_each_type_is_spelled_as_the_protocol_says() {
    let time = || TimestampMicrosecondArray::from(vec![-1]);
    let cases: [(ArrayRef, Value, &str); 9] = [
        (Arc::new(StringViewArray::from(vec!["12:30 é/%"])), json!("12:30 é/%"), "k=12%253A30%20%C3%A9%252F%2525/"),
        (Arc::new(StringViewArray::from(vec![None::<&str>])), json!(null), "k=__HIVE_DEFAULT_PARTITION__/"),
        (Arc::new(BooleanArray::from(vec![true])), json!("true"), "k=true/"),
        (Arc::new(Float32Array::from(vec![f32::NEG_INFINITY])), json!("-Infinity"), "k=-Infinity/"),
        (Arc::new(Float64Array::from(vec![0.1])), json!("0.1"), "k=0.1/"),
        (Arc::new(Decimal128Array::from(vec![-5])), json!("-0.0000000005"), "k=-0.0000000005/"),
        (Arc::new(Date32Array::from(vec![-1])), json!("1969-12-31"), "k=1969-12-31/"),
        (Arc::new(time().with_timezone("UTC")), json!("1969-12-31T23:59:59.999999Z"), "k=1969-12-31T23%253A59"),
        (Arc::new(time()), json!("1969-12-31 23:59:59.999999"), "k=1969-12-31%2023%253A59"),
    ];
    for (values, logged, folder) in cases {
        let (scratch, batch) = (Scratch::new(), with_ids(values.clone()));
        let mut transaction = scratch.define(partitioned_by(values.data_type())).unwrap();
        let file = append(&mut transaction, &batch).unwrap();
        assert!(file.path.starts_with(folder), "{}", file.path);
        assert_eq!(scan(&commit(transaction), &[0, 1]).unwrap()[0].columns(), batch.columns());
        assert_eq!(scratch.logged(0, "add")[0]["partitionValues"], json!({ "k": logged }));
    }
}

#[test]
fn scattered_rows_of_many_partitions_land_where_they_were_placed_in_one_file_each() {
    let scratch = Scratch::new();
    let mut transaction = scratch.define(partitioned_by(&DataType::Int64)).unwrap();
    let batch =
        with_ids(Arc::new(Int64Array::from_iter_values((0..6000).map(|id| if id < 3000 { id % 50 } else { 7 }))));
    let (mut writer, mut places) = (transaction.writer(), Vec::new());
    for start in (0..6000).step_by(1500) {
        for Placement { path, positions } in writer.write_placed(&batch.slice(start, 1500)).unwrap() {
            places.extend(positions.map(|position| (path.clone(), position)));
        }
    }
    transaction.add(writer.finish().unwrap());
    let snapshot = commit(transaction);
    assert_eq!((snapshot.files().len(), ids(&snapshot).unwrap().len()), (50, 6000));
    for file in snapshot.files() {
        for (row, position) in placed_rows(&snapshot.open(file).unwrap(), 0, &[0, 1]) {
            let id = row.column(0).as_primitive::<Int64Type>().value(0) as usize;
            assert_eq!((row.columns(), &places[id]), (batch.slice(id, 1).columns(), &(file.path.clone(), position)));
        }
    }
}

#[test]
fn what_no_partition_can_hold_is_refused() {
    let write =
        |definition, values: ArrayRef| append(&mut Scratch::new().define(definition).unwrap(), &with_ids(values));
    assert_fails(
        write(partitioned_by(&DataType::Date32), Arc::new(Date32Array::from(vec![3_000_000]))),
        "a year outside",
    );
    let required = definition(vec![id_field(), Field::new("k", DataType::Utf8View, false)], &[]);
    let required = Definition { partition_columns: vec![1], ..required };
    assert_fails(write(required, Arc::new(StringViewArray::from(vec![""]))), "`k` is NOT NULL");
    assert!(partitioned_by(&variant()).check().unwrap_err().contains("partitioned by `k`"));
    assert!(Definition { partition_columns: vec![0], ..id_definition(&[]) }.check().unwrap_err().contains("all its"));
}

fn logged_field(scratch: &Scratch, version: u64, column: usize) -> Value {
    let schema = scratch.logged(version, "metaData")[0]["schemaString"].as_str().unwrap().to_owned();
    serde_json::from_str::<Value>(&schema).unwrap()["fields"][column]["metadata"].clone()
}

#[test]
fn mapping_that_begins_late_keeps_the_old_files_and_cannot_end() {
    let scratch = Scratch::with_ids(&[], &[0..1, 1..2]);
    let mapped =
        definition(vec![id_field(), Field::new("k", DataType::Int64, true)], &[("delta.columnMapping.mode", "name")]);
    let mut transaction = scratch.define(mapped.clone()).unwrap();
    let file = append(&mut transaction, &with_ids(Arc::new(Int64Array::from(vec![5])))).unwrap();
    let snapshot = commit(transaction);
    assert_eq!(
        logged_field(&scratch, 2, 0),
        json!({"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "id"})
    );
    assert_eq!(snapshot.properties()["delta.columnMapping.maxColumnId"], "2");
    assert_eq!(scratch.logged(2, "protocol")[0]["readerFeatures"], json!(["columnMapping"]));
    let stored = ParquetFile::open(scratch.table.store(), &scratch.table.locate(&file.path)).unwrap();
    assert_eq!(logged_field(&scratch, 2, 1)["delta.columnMapping.physicalName"], **stored.schema().field(1).name());
    assert_eq!(ids(&snapshot).unwrap(), [0, 1, 0]);
    assert_eq!(snapshot.statistics(&file, 1).max.unwrap().as_primitive::<Int64Type>().value(0), 5);

    assert!(!scratch.define(mapped.clone()).unwrap().changes_definition());
    let unmapped = Definition::new(mapped.schema);
    assert_fails(try_commit(scratch.define(unmapped.clone()).unwrap()), "`delta.columnMapping.mode` would change");
    let mut refresh = scratch.define(unmapped).unwrap();
    refresh.remove_all();
    assert_fails(commit(refresh).changes_since(Version(2)), "`k` has been replaced or mapped anew");
}

#[test]
fn widened_column_keeps_its_files_and_records_the_change() {
    let of = |data_type, widening| {
        definition(
            vec![id_field(), Field::new("k", list_of(data_type), true)],
            &[("delta.enableTypeWidening", widening)],
        )
    };
    let lists = |data_type: &DataType, values: ArrayRef| -> ArrayRef {
        let element = Arc::new(Field::new("element", data_type.clone(), true));
        Arc::new(ListArray::new(element, arrow_buffer::OffsetBuffer::from_lengths([1]), values, None))
    };
    let scratch = Scratch::new();
    let mut transaction = scratch.define(of(DataType::Int32, "false")).unwrap();
    append(&mut transaction, &with_ids(lists(&DataType::Int32, Arc::new(Int32Array::from(vec![7]))))).unwrap();
    commit(transaction);
    assert_fails(try_commit(scratch.define(of(DataType::Int64, "false")).unwrap()), "would change its type");
    assert_fails(try_commit(scratch.define(of(DataType::Decimal128(11, 2), "true")).unwrap()), "would change its type");
    let read = scan(&commit(scratch.define(of(DataType::Int64, "true")).unwrap()), &[1]).unwrap();
    assert_eq!(read[0].column(0), &lists(&DataType::Int64, Arc::new(Int64Array::from(vec![7]))));
    let change = json!({"fromType": "integer", "toType": "long", "fieldPath": "element"});
    assert_eq!(logged_field(&scratch, 1, 1), json!({"delta.typeChanges": [change]}));
}

#[test]
fn variant_is_stored_as_its_two_parts_and_asks_for_its_feature() {
    let DataType::Struct(parts) = variant() else { unreachable!() };
    let part = |bytes: &[u8]| Arc::new(BinaryViewArray::from(vec![Some(bytes), None])) as ArrayRef;
    let values = StructArray::new(parts, vec![part(&[1, 0, 0]), part(&[12, 7])], Some(vec![true, false].into()));
    let (scratch, batch) = (Scratch::new(), with_ids(Arc::new(values)));
    let mut transaction = scratch.define(definition(vec![id_field(), Field::new("k", variant(), true)], &[])).unwrap();
    append(&mut transaction, &batch).unwrap();
    commit(transaction);
    assert_eq!(scan(&scratch.snapshot(), &[0, 1]).unwrap()[0].columns(), batch.columns());
    assert_eq!(scratch.logged(0, "protocol")[0]["readerFeatures"], json!(["variantType"]));
}
