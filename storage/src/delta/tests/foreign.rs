//! Logs as other tools write them.

use std::time::{Duration, SystemTime};

use arrow_array::*;
use arrow_select::concat::concat_batches;
use serde_json::json;

use super::*;
use crate::data::{Encoder, ParquetFile};

fn column(name: &str, data_type: impl Into<Value>) -> Value {
    json!({"name": name, "type": data_type.into(), "nullable": true, "metadata": {}})
}

fn metadata(columns: &[Value], partition_columns: &[&str], configuration: Value) -> Value {
    json!({"metaData": {
        "id": "theirs",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json!({"type": "struct", "fields": columns}).to_string(),
        "partitionColumns": partition_columns,
        "configuration": configuration,
    }})
}

fn id_metadata(configuration: Value) -> Value {
    metadata(&[column("id", "long")], &[], configuration)
}

fn versions(reader: u8, writer: u8) -> Value {
    json!({"protocol": {"minReaderVersion": reader, "minWriterVersion": writer}})
}

fn features(for_readers: &[&str], for_writers: &[&str]) -> Value {
    let mut action = versions(3, 7);
    action["protocol"]["readerFeatures"] = json!(for_readers);
    action["protocol"]["writerFeatures"] = json!([for_readers, for_writers].concat());
    action
}

fn add(path: &str) -> Value {
    json!({"add": {"path": path, "partitionValues": {}, "size": 1, "modificationTime": 0, "dataChange": true}})
}

fn write_parquet(scratch: &Scratch, path: &str, batch: &RecordBatch) {
    let mut encoder = Encoder::new(Vec::new(), batch).unwrap();
    encoder.write(batch).unwrap();
    scratch.table.write_file(&scratch.table.path(path), &encoder.finish().unwrap().out).unwrap();
}

#[test]
fn partition_values_come_from_the_log() {
    let times = |micros| TimestampMicrosecondArray::from(vec![micros; 2]).with_timezone("UTC");
    let cases: [(&str, Value, ArrayRef); 10] = [
        ("string", json!("12%3A30"), Arc::new(StringViewArray::from(vec!["12%3A30"; 2]))),
        ("string", json!(""), new_null_array(&DataType::Utf8View, 2)),
        ("integer", json!(null), new_null_array(&DataType::Int32, 2)),
        ("byte", json!("-128"), Arc::new(Int8Array::from(vec![-128; 2]))),
        ("boolean", json!("true"), Arc::new(BooleanArray::from(vec![true; 2]))),
        ("double", json!("-Infinity"), Arc::new(Float64Array::from(vec![f64::NEG_INFINITY; 2]))),
        ("decimal(38,10)", json!("-1.5E-3"), Arc::new(Decimal128Array::from(vec![-15_000_000; 2]))),
        ("date", json!("1969-12-31"), Arc::new(Date32Array::from(vec![-1; 2]))),
        ("timestamp", json!("1970-01-01 00:00:01"), Arc::new(times(1_000_000))),
        ("timestamp", json!("9999-12-31T23:59:59.999999Z"), Arc::new(times(253_402_300_799_999_999))),
    ];
    for (data_type, value, expected) in cases {
        let scratch = Scratch::new();
        write_parquet(&scratch, "k=12%3A30/a b.parquet", &id_batch(0..2));
        let mut file = add("k=12%253A30/a%20b.parquet");
        file["add"]["partitionValues"]["k"] = value;
        let metadata = metadata(&[column("k", data_type), column("id", "long")], &["k"], json!({}));
        scratch.commit_foreign(0, &[versions(1, 2), metadata, file]);
        assert_eq!(
            scan(&scratch.snapshot(), &[0, 1]).unwrap()[0].columns(),
            [expected, id_batch(0..2).column(0).clone()]
        );
    }
}

#[test]
fn partition_value_of_another_type_is_an_error() {
    let scratch = Scratch::new();
    write_parquet(&scratch, "a.parquet", &id_batch(0..2));
    let mut file = add("a.parquet");
    file["add"]["partitionValues"]["k"] = json!("128");
    let metadata = metadata(&[column("id", "long"), column("k", "byte")], &["k"], json!({}));
    scratch.commit_foreign(0, &[versions(1, 2), metadata, file]);
    assert_fails(ids(&scratch.snapshot()), "`128` for `k`");
}

#[test]
fn every_kind_of_vector_descriptor_is_read() {
    // The magic number, one bucket, and a bitmap of one array that holds 1 and 3.
    let data = b"\xd1\xd3\x39\x64\x01\0\0\0\0\0\0\0\0\0\0\0\x3a\x30\0\0\x01\0\0\0\0\0\x01\0\x10\0\0\0\x01\0\x03\0";
    let scratch = Scratch::new();
    write_parquet(&scratch, "a.parquet", &id_batch(0..4));
    let path = scratch.table.path("ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin");
    let framed = [&[1, 0, 0, 0, 36], &data[..], &crc32fast::hash(data).to_be_bytes()].concat();
    scratch.table.write_file(&path, &framed).unwrap();
    for (kind, name, offset) in [
        ("u", "ab^-aqEH.-t@S}K{vb[*k^".to_owned(), Some(1)),
        ("p", format!("file://{path}"), Some(1)),
        ("i", z85::encode(data), None),
    ] {
        let mut file = add("a.parquet");
        file["add"]["deletionVector"] =
            json!({"storageType": kind, "pathOrInlineDv": name, "offset": offset, "sizeInBytes": 36, "cardinality": 2});
        scratch.commit_foreign(0, &[features(&["deletionVectors"], &[]), id_metadata(json!({})), file]);
        assert_eq!(scratch.ids(), [0, 2], "{kind}");
    }
    let mut transaction = scratch.begin();
    hide(&mut transaction, &scratch.snapshot().files()[0], [0]).unwrap();
    assert_eq!(commit(transaction).files()[0].live_rows(), Some(1));
    assert_eq!(scratch.ids(), [2]);
}

#[test]
fn file_is_removed_under_any_spelling_of_its_path() {
    let scratch = Scratch::new();
    scratch.commit_foreign(0, &[versions(1, 2), id_metadata(json!({})), add("a%3Db.parquet"), add("c.parquet")]);
    let remove = json!({"remove": {"path": format!("file:{}/a=b.parquet", scratch.table.root()), "dataChange": true}});
    scratch.commit_foreign(1, &[remove, json!({"futureAction": {}})]);
    assert_eq!(scratch.snapshot().files().iter().map(|file| &*file.path).collect::<Vec<_>>(), ["c.parquet"]);
}

fn checkpoint_rows(scratch: &Scratch) -> RecordBatch {
    let file = ParquetFile::open(scratch.table.store(), &scratch.stored(".checkpoint.").pop().unwrap()).unwrap();
    let batches = (0..file.row_groups()).flat_map(|row_group| file.read(row_group, file.schema(), 100).unwrap());
    concat_batches(file.schema(), &batches.map(Result::unwrap).collect::<Vec<_>>()).unwrap()
}

#[test]
fn checkpoints_keep_transactions_domains_and_unexpired_tombstones() {
    let scratch = Scratch::new();
    let domain = |name, removed| json!({"domainMetadata": {"domain": name, "configuration": "{}", "removed": removed}});
    let remove = |path, time| json!({"remove": {"path": path, "deletionTimestamp": time, "dataChange": true}});
    let metadata = id_metadata(json!({"delta.checkpointInterval": "2"}));
    let txn = json!({"txn": {"appId": "theirs", "version": 5}});
    scratch.commit_foreign(
        0,
        &[features(&[], &["domainMetadata"]), metadata, txn, domain("a", false), domain("b", false)],
    );
    scratch.commit_foreign(1, &[domain("b", true), remove("recent", scratch.table.now()), remove("expired", 1)]);
    for _ in 2..=4 {
        commit(scratch.begin());
    }
    let rows = checkpoint_rows(&scratch);
    let names = |kind, field| {
        let names = rows[kind].as_struct()[field].as_string_view().iter().flatten();
        names.filter(|name| !name.starts_with("deltaic.")).collect::<Vec<_>>()
    };
    assert_eq!(
        [names("txn", "appId"), names("domainMetadata", "domain"), names("remove", "path")],
        [["theirs"], ["a"], ["recent"]]
    );
    assert_eq!(fs::read_to_string(scratch.table.path(log::HINT)).unwrap(), r#"{"version":4,"size":7}"#);
}

#[test]
fn checkpoint_in_parts_counts_only_when_whole() {
    let scratch = Scratch::with_ids(&[("delta.checkpointInterval", "1")], &[0..1, 1..2]);
    let rows = checkpoint_rows(&scratch);
    scratch.table.store().delete(&scratch.stored(".checkpoint.")).unwrap();
    let name = |part| format!("_delta_log/{:020}.checkpoint.{part:010}.{:010}.parquet", 1, 2);
    write_parquet(&scratch, &name(1), &rows.slice(0, rows.num_rows() - 1));
    assert_eq!(scratch.ids(), [0, 1]);
    fs::remove_file(scratch.commit_path(0)).unwrap();
    assert_fails(scratch.table.snapshot(), &scratch.commit_path(0));
    write_parquet(&scratch, &name(2), &rows.slice(rows.num_rows() - 1, 1));
    assert_eq!(scratch.ids(), [0, 1]);
}

#[test]
fn table_that_we_cannot_read_is_refused_by_name() {
    let plain = id_metadata(json!({}));
    for (actions, words) in [
        (vec![versions(4, 7), plain.clone()], "reader version 4"),
        (vec![features(&["variantShredding"], &[]), plain.clone()], "variantShredding"),
        (vec![versions(2, 5), id_metadata(json!({"delta.columnMapping.mode": "name"}))], "physicalName"),
        (vec![versions(1, 2), metadata(&[column("g", "geometry")], &[], json!({}))], "geometry"),
        (vec![plain], "no `protocol`"),
        (vec![versions(1, 2)], "no `metaData`"),
    ] {
        let scratch = Scratch::new();
        scratch.commit_foreign(0, &actions);
        assert_fails(scratch.table.snapshot(), words);
    }
}

#[test]
fn table_that_we_can_only_read_refuses_a_write_by_name() {
    let mut generated = column("id", "long");
    generated["metadata"]["delta.generationExpression"] = json!("1");
    let required = column("l", json!({"type": "array", "elementType": "long", "containsNull": false}));
    for (actions, words) in [
        ([features(&[], &["rowTracking"]), id_metadata(json!({}))], "rowTracking"),
        ([versions(1, 3), id_metadata(json!({"delta.constraints.c": "id > 0"}))], "CHECK constraint"),
        ([versions(1, 4), metadata(&[generated], &[], json!({}))], "generated column"),
        ([versions(1, 2), metadata(&[required], &[], json!({}))], "NOT NULL inside"),
    ] {
        let scratch = Scratch::new();
        scratch.commit_foreign(0, &actions);
        assert_eq!(scratch.snapshot().manifest().unwrap(), None);
        assert_fails(scratch.define(id_definition(&[])), words);
    }
}

#[test]
fn features_that_an_old_version_implied_are_listed_with_the_first_new_one() {
    let scratch = Scratch::new();
    scratch.commit_foreign(0, &[versions(1, 3), id_metadata(json!({}))]);
    commit(scratch.define(id_definition(&[("delta.enableDeletionVectors", "true")])).unwrap());
    assert_eq!(scratch.logged(1, "protocol")[0]["writerFeatures"], json!(["checkConstraints", "deletionVectors"]));
}

#[test]
fn changes_go_past_a_renamed_column_and_not_past_swapped_names() {
    let named = |names: [&str; 2]| {
        let columns = [1, 2].map(|id| {
            let mut field = column(names[id - 1], "long");
            field["metadata"] =
                json!({"delta.columnMapping.id": id, "delta.columnMapping.physicalName": format!("c{id}")});
            field
        });
        metadata(&columns, &[], json!({"delta.columnMapping.mode": "name"}))
    };
    let scratch = Scratch::new();
    scratch.commit_foreign(0, &[versions(2, 5), named(["a", "b"])]);
    scratch.commit_foreign(1, &[named(["z", "b"])]);
    assert!(scratch.snapshot().changes_since(Version(0)).unwrap().is_empty());
    scratch.commit_foreign(2, &[named(["b", "z"])]);
    assert_fails(scratch.snapshot().changes_since(Version(1)), "`z` has been replaced or mapped anew");
}

#[test]
fn statistics_that_a_checkpoint_has_only_as_structs_are_kept() {
    let scratch = Scratch::new();
    let metadata = id_metadata(json!({"delta.checkpointInterval": "1"}));
    scratch.commit_foreign(0, &[versions(1, 2), metadata, add("a.parquet")]);
    commit(scratch.begin());
    let (rows, path) = (checkpoint_rows(&scratch), scratch.stored(".checkpoint.").pop().unwrap());
    let count = rows.num_rows();
    let record = |members: Vec<(&str, ArrayRef)>| Arc::new(StructArray::try_from(members).unwrap()) as ArrayRef;
    let least = record(vec![
        ("id", Arc::new(Int64Array::from_value(-3, count))),
        ("day", Arc::new(Date32Array::from_value(1, count))),
        ("ratio", Arc::new(Float64Array::from_value(f64::NAN, count))),
        ("a\"b", Arc::new(StringViewArray::from(vec!["x\"y"; count]))),
    ]);
    let parsed = record(vec![
        ("numRecords", Arc::new(Int64Array::from_value(7, count))),
        ("minValues", least),
        ("tightBounds", Arc::new(BooleanArray::from(vec![false; count]))),
    ]);
    let (fields, mut members, nulls) = rows["add"].as_struct().clone().into_parts();
    let fields = fields.iter().cloned().chain([Field::new("stats_parsed", parsed.data_type().clone(), true).into()]);
    members.push(parsed);
    let adds: ArrayRef = Arc::new(StructArray::new(fields.collect(), members, nulls));
    let kinds = ["protocol", "metaData", "txn"].map(|kind| (kind, rows[kind].clone()));
    fs::remove_file(&path).unwrap();
    let theirs = RecordBatch::try_from_iter(kinds.into_iter().chain([("add", adds)])).unwrap();
    write_parquet(&scratch, &path[scratch.table.root().len() + 1..], &theirs);

    let expected = r#"{"numRecords":7,"minValues":{"id":-3,"day":"1970-01-02","a\"b":"x\"y"},"tightBounds":false}"#;
    assert_eq!(scratch.snapshot().files()[0].stats.as_deref(), Some(expected));
    commit(scratch.begin());
    let ours = checkpoint_rows(&scratch);
    assert_eq!(Vec::from_iter(ours["add"].as_struct()["stats"].as_string_view().iter().flatten()), [expected]);
}

#[test]
fn empty_lists_under_an_old_version_take_no_feature_away() {
    let (scratch, mut protocol) = (Scratch::new(), versions(1, 2));
    (protocol["protocol"]["readerFeatures"], protocol["protocol"]["writerFeatures"]) = (json!([]), json!([]));
    scratch.commit_foreign(0, &[protocol, id_metadata(json!({"delta.appendOnly": "true"}))]);
    assert_eq!(commit(scratch.begin()).protocol().min_writer_version, 2);
    let feed = [("delta.appendOnly", "true"), ("delta.enableChangeDataFeed", "true")];
    commit(scratch.define(id_definition(&feed)).unwrap());
    let upgraded =
        json!({"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["changeDataFeed", "appendOnly"]});
    assert_eq!(scratch.logged(2, "protocol"), [upgraded]);
}

#[test]
fn clustering_keys_may_be_plain_names_and_a_removed_file_keeps_its_tags() {
    let (scratch, mut file) = (Scratch::new(), add("a.parquet"));
    file["add"]["tags"] = json!({"theirs": "1"});
    let keys =
        json!({"domain": "delta.clustering", "configuration": r#"{"clusteringColumns":["id"]}"#, "removed": false});
    let protocol = features(&[], &["domainMetadata", "clustering"]);
    scratch.commit_foreign(0, &[protocol, id_metadata(json!({})), json!({"domainMetadata": keys}), file]);
    assert_eq!(scratch.snapshot().layout_keys(), [["id"]]);
    let mut transaction = scratch.begin();
    transaction.remove_all();
    commit(transaction);
    assert_eq!(scratch.logged(1, "remove")[0]["tags"], json!({"theirs": "1"}));
}

fn mapped_id(physical_name: &str) -> Value {
    let mut field = column("id", "long");
    field["metadata"] = json!({"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": physical_name});
    field
}

#[test]
fn mapping_counts_only_where_the_protocol_has_it() {
    let (scratch, mode) = (Scratch::new(), json!({"delta.columnMapping.mode": "name"}));
    write_parquet(&scratch, "a.parquet", &id_batch(0..2));
    for protocol in [versions(1, 2), versions(1, 5), features(&[], &["columnMapping"])] {
        scratch.commit_foreign(0, &[protocol.clone(), metadata(&[mapped_id("c1")], &[], mode.clone())]);
        assert_fails(scratch.table.snapshot(), "column mapping without the table feature");
        scratch.commit_foreign(0, &[protocol, id_metadata(mode.clone()), add("a.parquet")]);
        assert_eq!(scratch.ids(), [0, 1]);
        assert_eq!(scratch.snapshot().commits_from(Version(0)).unwrap()[0].added.len(), 1);
    }
}

#[test]
fn turning_mapping_on_tells_readers_too() {
    let mode = |mode| id_definition(&[("delta.columnMapping.mode", mode)]);
    for protocol in [versions(1, 5), features(&[], &["columnMapping"])] {
        let scratch = Scratch::new();
        write_parquet(&scratch, "a.parquet", &id_batch(0..2));
        let idle = id_metadata(json!({"delta.columnMapping.mode": "name"}));
        scratch.commit_foreign(0, &[protocol, idle, add("a.parquet")]);
        let unmapped = commit(scratch.define(mode("none")).unwrap());
        assert!(!unmapped.protocol().reader_features.iter().flatten().any(|it| it == "columnMapping"));
        assert_eq!(scratch.snapshot().property("delta.columnMapping.mode"), Some("none"));
        let mapped = commit(scratch.define(mode("name")).unwrap());
        assert_eq!(mapped.protocol().reader_features, Some(vec!["columnMapping".to_owned()]));
        assert_eq!(scratch.ids(), [0, 1]);
    }
}

#[test]
fn file_without_ids_is_refused_where_columns_go_by_id() {
    let scratch = Scratch::new();
    write_parquet(&scratch, "a.parquet", &id_batch(0..2));
    let metadata = metadata(&[mapped_id("id")], &[], json!({"delta.columnMapping.mode": "id"}));
    scratch.commit_foreign(0, &[versions(2, 5), metadata, add("a.parquet")]);
    assert_fails(ids(&scratch.snapshot()), "no field ids");
}

#[test]
fn change_of_type_that_is_no_widening_is_refused() {
    let open = |from: &str, to: &str| {
        let (scratch, mut field) = (Scratch::new(), column("c", to));
        field["metadata"] = json!({"delta.typeChanges": [{"fromType": from, "toType": to}]});
        scratch.commit_foreign(0, &[features(&["typeWidening"], &[]), metadata(&[field], &[], json!({}))]);
        scratch.table.snapshot()
    };
    for (from, to) in [("integer", "double"), ("byte", "decimal(4,1)"), ("varchar(3)", "string")] {
        assert!(open(from, to).is_ok(), "{from} to {to}");
    }
    assert_fails(open("long", "double"), "from long to double (column `c`)");
}

#[test]
fn checkpoint_has_statistics_in_the_forms_that_the_table_asks_for() {
    let stats = r#"{"numRecords":3,"minValues":{"s":{"d":-1.50},"t":"1970-01-01T00:00:00.001Z"},"maxValues":{"n":"z"},"nullCount":{"s":{"d":2}},"tightBounds":false}"#;
    let inner = json!({"type": "struct", "fields": [column("d", "decimal(38,2)")]});
    let columns = [column("k", "date"), column("s", inner), column("t", "timestamp"), column("n", "string")];
    for as_json in [true, false] {
        let (scratch, mut files) = (Scratch::new(), [add("a.parquet"), add("b.parquet")]);
        files[0]["add"]["stats"] = stats.into();
        files[0]["add"]["partitionValues"]["k"] = "1970-01-03".into();
        files[1]["add"]["partitionValues"]["k"] = Value::Null;
        let properties = json!({
            "delta.checkpointInterval": "1",
            "delta.checkpoint.writeStatsAsStruct": "true",
            "delta.checkpoint.writeStatsAsJson": as_json.to_string(),
        });
        scratch.commit_foreign(0, &[[versions(1, 3), metadata(&columns, &["k"], properties)], files].concat());
        commit(scratch.begin());

        let rows = checkpoint_rows(&scratch);
        let adds = rows["add"].as_struct().slice(rows.num_rows() - 2, 2);
        let days = &adds["partitionValues_parsed"].as_struct()["k"];
        assert_eq!(days.to_data(), Date32Array::from(vec![Some(2), None]).to_data());
        let least = &adds["stats_parsed"].as_struct()["minValues"].as_struct()["s"].as_struct()["d"];
        assert_eq!(least.as_primitive::<types::Decimal128Type>().iter().collect::<Vec<_>>(), [Some(-150), None]);
        assert_eq!(adds.column_by_name("stats").is_some(), as_json);
        let snapshot = scratch.snapshot();
        assert_eq!(Vec::from_iter(snapshot.files().iter().map(|file| file.stats.as_deref())), [Some(stats), None]);
    }
}

#[test]
fn sidecars_go_with_the_last_checkpoint_that_names_them() {
    let scratch = Scratch::new();
    let definition = [features(&["v2Checkpoint"], &[]), id_metadata(json!({}))];
    let sidecar = |name: &str| format!("_delta_log/_sidecars/{name}.parquet");
    let record = |name, values: ArrayRef| Arc::new(StructArray::try_from(vec![(name, values)]).unwrap()) as ArrayRef;
    let column = |kind, path: &str| {
        let paths = Arc::new(StringViewArray::from(vec![path]));
        RecordBatch::try_from_iter([(kind, record("path", paths))]).unwrap()
    };
    for name in ["first", "both", "second", "third", "orphan"] {
        write_parquet(&scratch, &sidecar(name), &column("other", "nothing"));
        let file = std::fs::File::open(scratch.table.path(&sidecar(name))).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_hours(49)).unwrap();
    }
    write_parquet(&scratch, &sidecar("unfinished"), &column("other", "nothing"));
    (0..3).for_each(|version| scratch.commit_foreign(version, &definition));
    for (version, names) in [(0, ["first", "both"]), (2, ["both", "second"])] {
        let sidecars = names.map(|name| json!({"sidecar": {"path": format!("{name}.parquet")}}));
        let text: String = definition.iter().chain(&sidecars).map(|action| format!("{action}\n")).collect();
        let path = scratch.table.path(&format!("_delta_log/{version:020}.checkpoint.a.json"));
        scratch.table.write_file(&path, text.as_bytes()).unwrap();
    }
    write_parquet(&scratch, &format!("_delta_log/{:020}.checkpoint.b.parquet", 1), &column("sidecar", "third.parquet"));
    let inventory = Inventory::take(&scratch.table).unwrap().unwrap();
    let expired = |retention_millis, log| {
        let mut horizon = inventory.horizon(retention_millis);
        (horizon.files, horizon.log) = (Version(0), Version(log));
        let expired = inventory.expired(horizon).unwrap();
        let names = expired.iter().filter_map(|file| file.path.split_once("_sidecars/")?.1.strip_suffix(".parquet"));
        Vec::from_iter(std::collections::BTreeSet::from_iter(names)).join(" ")
    };
    assert_eq!([expired(0, 0), expired(0, 2), expired(50 * 3_600_000, 2)], ["orphan", "first orphan third", ""]);
}

#[test]
fn files_of_another_way_of_clustering_are_left_alone() {
    let scratch = Scratch::new();
    let keys =
        json!({"domain": "delta.clustering", "configuration": r#"{"clusteringColumns":["id"]}"#, "removed": false});
    let (protocol, mut theirs) = (features(&[], &["domainMetadata", "clustering"]), add("theirs"));
    theirs["add"]["clusteringProvider"] = "other".into();
    scratch.commit_foreign(0, &[protocol, id_metadata(json!({})), json!({"domainMetadata": keys}), theirs, add("new")]);
    let rewrites = crate::layout::on_demand(&scratch.snapshot(), crate::layout::Demand { full: true, purge: false });
    assert_eq!(Vec::from_iter(rewrites.iter().flat_map(|it| it.files()).map(|file| &*file.path)), ["new"]);
}
