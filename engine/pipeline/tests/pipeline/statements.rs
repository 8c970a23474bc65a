//! `INSERT`, `UPDATE`, `DELETE` and `MERGE` against a model and against other writers, and what a table's log tells.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use deltaic_pipeline::{Error, Options};
use deltaic_storage::store::LocalStore;
use deltaic_storage::{Clock, Environment};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::scratch::Scratch;

fn table(clauses: &str) -> Scratch {
    let scratch = Scratch::new(&format!(
        "CREATE STREAMING TABLE t {clauses};
         CREATE FLOW load AS INSERT ONCE INTO t BY NAME SELECT id, id % 3 AS v FROM range(12)"
    ));
    scratch.update();
    scratch
}

/// Each statement is for the keys that leave `rest` when divided by `of`.
fn apply(model: &mut BTreeMap<i64, i64>, (kind, of, rest): (u8, i64, i64)) -> String {
    let (is_picked, picked) = (|id: i64| id % of == rest % of, format!("id % {of} = {}", rest % of));
    let (old, source) = (model.clone(), format!("(SELECT id, 1L AS v FROM range(16) WHERE {picked}) s"));
    let unmatched = (0..16).filter(|id| is_picked(*id) && !old.contains_key(id)).map(|id| (id, 1));
    match kind {
        0 => {
            model.retain(|id, _| !is_picked(*id));
            format!("DELETE FROM t WHERE {picked}")
        }
        1 => {
            model.iter_mut().filter(|(id, _)| is_picked(**id)).for_each(|(_, v)| *v += 1);
            format!("UPDATE t SET v = v + 1 WHERE {picked}")
        }
        2 => {
            model.extend(unmatched);
            format!("INSERT INTO t SELECT * FROM {source} ANTI JOIN t USING (id)")
        }
        _ => {
            model.retain(|id, v| if is_picked(*id) { *v != 0 } else { *v != 3 });
            model.iter_mut().filter(|(id, _)| is_picked(**id)).for_each(|(_, v)| *v -= 1);
            model.extend(unmatched);
            format!(
                "MERGE INTO t USING {source} ON t.id = s.id WHEN MATCHED AND t.v = 0 THEN DELETE
                 WHEN MATCHED THEN UPDATE SET v = t.v - s.v WHEN NOT MATCHED THEN INSERT *
                 WHEN NOT MATCHED BY SOURCE AND v = 3 THEN DELETE"
            )
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn table_follows_the_model_and_its_feed_holds_exactly_the_changes(
        (vectors, partitioned, mapped) in any::<(bool, bool, bool)>(),
        statements in prop::collection::vec((0..5_u8, 1..5_i64, 0..5_i64), 5),
    ) {
        let scratch = table(&format!(
            "{} TBLPROPERTIES (delta.enableChangeDataFeed = true, delta.enableDeletionVectors = {vectors},
                               delta.columnMapping.mode = '{}')",
            if partitioned { "PARTITIONED BY (v)" } else { "" },
            if mapped { "id" } else { "none" },
        ));
        let mut model: BTreeMap<_, _> = (0..12).map(|id| (id, id % 3)).collect();
        let mut feed: Vec<_> = model.iter().map(|(id, v)| format!("{id}|{v}|insert")).collect();
        for statement in statements {
            let old = model.clone();
            scratch.rows(&apply(&mut model, statement));
            feed.extend((0..16).flat_map(|id| match (old.get(&id), model.get(&id)) {
                (None, Some(v)) => vec![format!("{id}|{v}|insert")],
                (Some(v), None) => vec![format!("{id}|{v}|delete")],
                (Some(a), Some(b)) if a != b => vec![format!("{id}|{a}|update_preimage"), format!("{id}|{b}|update_postimage")],
                _ => Vec::new(),
            }));
        }
        let mut rows: Vec<_> = model.iter().map(|(id, v)| format!("{id}|{v}")).collect();
        rows.sort();
        feed.sort();
        prop_assert_eq!(scratch.rows("SELECT * FROM t"), rows);
        prop_assert_eq!(scratch.rows("SELECT id, v, _change_type FROM table_changes('t', 0)"), feed);
    }
}

/// A statement asks for the time once it is planned, and before it commits.
struct Rival(Mutex<Option<Arc<Scratch>>>);

impl Clock for Rival {
    fn now(&self) -> i64 {
        if let Some(scratch) = self.0.lock().unwrap().take() {
            scratch.rows("UPDATE t SET v = 100 WHERE id = 0; INSERT INTO t VALUES (12, 100)");
        }
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_micros() as i64
    }
}

#[test]
fn statement_that_loses_a_race_runs_again_on_the_winners_rows() {
    let scratch = Arc::new(table(""));
    let clock = Arc::new(Rival(Mutex::new(Some(scratch.clone()))));
    let mut options = Options::default();
    options.environment = Some(Environment { clock, ..Environment::new(Arc::new(LocalStore::default())) });
    assert_eq!(scratch.try_rows(options, "UPDATE t SET v = v + 1").unwrap(), ["13"]);
    assert_eq!(scratch.rows("SELECT id, v FROM t WHERE id % 12 = 0"), ["0|101", "12|101"]);
}

#[test]
fn statement_that_is_wrong_or_fails_changes_nothing() {
    let scratch = Scratch::new(
        "CREATE STREAMING TABLE t (id INT NOT NULL, who STRUCT<age: INT>);
         CREATE FLOW load AS INSERT ONCE INTO t BY NAME SELECT 1 AS id;
         CREATE MATERIALIZED VIEW ids AS SELECT id FROM t",
    );
    scratch.update();
    let refused = [
        ("UPDATE t SET id = array(1)", "CANNOT_SAFELY_CAST"),
        ("UPDATE t SET who = NULL, who.age = 1", "`who` is assigned twice"),
        ("UPDATE t SET who.size = 1", "FIELD_NOT_FOUND"),
        ("UPDATE t SET _metadata = NULL", "UNRESOLVED_COLUMN"),
        ("INSERT INTO t VALUES (1)", "NOT_ENOUGH_DATA_COLUMNS"),
        ("INSERT INTO t PARTITION (id = 1) VALUES (NULL)", "INSERT with PARTITION"),
        ("MERGE INTO t USING ids s ON false WHEN NOT MATCHED THEN INSERT *", "the source has no `who`"),
        ("MERGE INTO t USING ids s ON false WHEN NOT MATCHED THEN INSERT (id) VALUES (t.id)", "UNRESOLVED_COLUMN"),
        ("MERGE INTO t USING ids ON true WHEN MATCHED THEN DELETE WHEN MATCHED THEN DELETE", "NON_LAST_MATCHED"),
        ("DELETE FROM ids", "a materialized view always equals its query"),
        ("DELETE FROM delta.`.deltaic/pipelines/shop/event_log`", "written only by its pipeline"),
        ("CREATE TEMPORARY VIEW v AS SELECT * FROM t; DELETE FROM v", "EXPECT_TABLE_NOT_VIEW"),
        ("DROP TABLE missing", "TABLE_OR_VIEW_NOT_FOUND"),
        ("DROP TABLE delta.`.deltaic/tables/main/default/t`", "DROP TABLE of a path"),
        ("SELECT * FROM t VERSION AS OF 1", "its newest is 0"),
        ("SELECT * FROM t TIMESTAMP AS OF '2001-01-01'", "no version as early"),
        ("SELECT * FROM t TIMESTAMP AS OF '9001-01-01'", "yet to come"),
        ("SELECT * FROM t TIMESTAMP AS OF 'noon'", "no timestamp"),
        ("SELECT * FROM t WITH (startingVersion = 0)", "needs readChangeFeed"),
    ];
    let failed = [
        ("MERGE INTO t USING range(2) ON true WHEN MATCHED THEN UPDATE SET id = 2", "DELTA_MULTIPLE_SOURCE_ROW"),
        ("UPDATE t SET id = NULL", "DELTA_NOT_NULL_CONSTRAINT_VIOLATED"),
        ("SET spark.sql.ansi.enabled = false; UPDATE t SET id = 'x'", "CAST_INVALID_INPUT"),
        ("SELECT * FROM table_changes('t', 0)", "delta.enableChangeDataFeed"),
    ];
    for (cases, is_refused) in [(&refused[..], true), (&failed[..], false)] {
        for (statement, words) in cases {
            let error = scratch.try_rows(Options::default(), statement).unwrap_err();
            assert!(error.to_string().contains(words), "{statement}: {error}");
            assert_eq!(matches!(error, Error::Refused(_)), is_refused, "{statement}");
        }
    }
    assert_eq!(scratch.rows("DESCRIBE HISTORY t").len(), 1);
    assert_eq!(scratch.table("t").read_dir().unwrap().count(), 3, "the log, the state and one data file");
}

#[test]
fn log_tells_of_each_version() {
    let scratch = table("PARTITIONED BY (v) COMMENT 'ids' TBLPROPERTIES (quality = 'gold')");
    scratch.rows("DELETE FROM t WHERE id > 0");
    let [newest] = &scratch.rows("DESCRIBE HISTORY t LIMIT 1")[..] else { panic!("one version was asked for") };
    assert!(
        newest.starts_with("1|") && newest.contains("|DELETE|") && newest.contains("numDeletedRows -> 11"),
        "{newest}"
    );
    let detail = &scratch.rows("DESCRIBE DETAIL t")[0];
    assert!(detail.contains("|main.default.t|ids|") && detail.contains("|[v]|[]|1|"), "{detail}");
    assert_eq!(
        scratch.rows("SHOW TBLPROPERTIES t"),
        ["delta.minReaderVersion|1", "delta.minWriterVersion|2", "quality|gold"]
    );
    assert_eq!(scratch.rows("SELECT id FROM t TIMESTAMP AS OF current_timestamp()"), ["0"]);
    assert_eq!(scratch.rows("SELECT _metadata.row_index FROM t@v0 WHERE id = 10"), ["3"]);
}

#[test]
fn dropped_table_goes_with_its_state_and_a_linked_one_keeps_its_files() {
    let scratch = table("");
    std::os::unix::fs::symlink(scratch.table("t"), scratch.table("link")).unwrap();
    scratch.rows("DROP TABLE link; DROP TABLE IF EXISTS link");
    assert_eq!(scratch.rows("DELETE FROM t"), ["12"]);
    scratch.rows("DROP TABLE t");
    assert_eq!(scratch.table("").read_dir().unwrap().count(), 0);
    scratch.update();
    assert_eq!(scratch.rows("SELECT count(*) FROM t"), ["12"]);
}

#[test]
fn a_dynamic_overwrite_deletes_no_partition() {
    let scratch = Scratch::new(
        "CREATE OR REFRESH STREAMING TABLE sales (day INT, amount INT) PARTITIONED BY (day) AS
        SELECT * FROM STREAM read_files('landing', format => 'json', schema => 'day INT, amount INT');",
    );
    scratch.update();
    scratch.rows("INSERT INTO sales VALUES (1, 10), (2, 20)");
    let overwrite = "SET spark.sql.sources.partitionOverwriteMode = dynamic; INSERT OVERWRITE sales VALUES (2, 21)";
    let refusal = scratch.try_rows(Options::default(), overwrite).unwrap_err().to_string();
    assert!(refusal.contains("a dynamic partitionOverwriteMode is not supported"), "{refusal}");
    assert_eq!(scratch.rows("SELECT sum(amount) FROM sales"), ["30"]);
}
