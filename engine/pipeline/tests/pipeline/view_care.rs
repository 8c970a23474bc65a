//! When a view is recomputed, what it says of that, and what `verify` finds.

use deltaic_pipeline::{FlowReport, FlowStatus, Optimize, Options, Refresh, Verdict};
use deltaic_storage::delta::{Outcome, Transaction};

use crate::scratch::{Scratch, files_below, vacuum_all};

const SALES: &str = "CREATE OR REFRESH STREAMING TABLE sales (id BIGINT, shop STRING, amount BIGINT) AS
    SELECT * FROM STREAM read_files('landing', format => 'json', schema => 'id BIGINT, shop STRING, amount BIGINT');";
const TOTALS: &str = "SELECT shop, sum(amount) AS total FROM sales GROUP BY shop";

/// `sales` has `rows` rows in ten shops, and the view `v` is up to date.
fn shop(clauses: &str, query: &str, rows: u64) -> Scratch {
    let scratch = Scratch::new(SALES);
    scratch.update();
    scratch.rows(&format!("INSERT INTO sales SELECT id, concat('shop ', id % 10), id % 100 FROM range({rows})"));
    scratch.define(&format!("{SALES} CREATE OR REFRESH MATERIALIZED VIEW v {clauses} AS {query}"));
    scratch.update();
    scratch
}

fn refresh(scratch: &Scratch) -> FlowReport {
    scratch.open(Options::default()).update(&Refresh::default(), &()).unwrap().flows.pop().unwrap()
}

fn verdict(scratch: &Scratch) -> Verdict {
    scratch.open(Options::default()).verify(&[], &()).unwrap()[0].verdict
}

/// The technique and the first issue of the last refresh.
fn planned(scratch: &Scratch) -> String {
    let query = "SELECT regexp_extract(message, 'executed as (\\\\w+)'),
        details:planning_information.technique_information[0].incrementalization_issues[0].issue_type
        FROM event_log() WHERE event_type = 'planning_information' ORDER BY timestamp DESC LIMIT 1";
    scratch.rows(query).remove(0)
}

#[test]
fn auto_takes_the_cheaper_way() {
    let scratch = shop("", TOTALS, 300_000);
    scratch.rows("INSERT INTO sales VALUES (-1, 'shop 1', 5)");
    assert_eq!(refresh(&scratch).rows_in, 1);
    assert_eq!(planned(&scratch), "GROUP_AGGREGATE|NULL");
    scratch.rows("UPDATE sales SET amount = 1");
    refresh(&scratch);
    assert_eq!(planned(&scratch), "COMPLETE_RECOMPUTE|INCREMENTAL_PLAN_REJECTED_BY_COST_MODEL");
    assert_eq!(verdict(&scratch), Verdict::Equal);
}

#[test]
fn a_view_with_vectors_keeps_its_files_and_hands_on_a_small_change() {
    let reader =
        "; CREATE OR REFRESH MATERIALIZED VIEW w REFRESH POLICY INCREMENTAL AS SELECT sum(twice) AS total FROM v";
    let clauses = "TBLPROPERTIES (delta.enableDeletionVectors = true) REFRESH POLICY INCREMENTAL";
    let scratch = shop(clauses, &format!("SELECT id, amount * 2 AS twice FROM sales {reader}"), 1000);
    let first = scratch.snapshot("v").files()[0].path.clone();
    scratch.rows("UPDATE sales SET amount = amount + 1 WHERE id = 7");
    assert_eq!(refresh(&scratch).rows_in, 2);
    assert!(scratch.snapshot("v").file(&first).is_some());
    assert_eq!(scratch.rows("SELECT * FROM w"), ["99002"]);
}

#[test]
fn vacuumed_history_recomputes_unless_the_policy_is_strict() {
    for (policy, recomputes) in [("INCREMENTAL", true), ("INCREMENTAL STRICT", false)] {
        let scratch = shop(&format!("REFRESH POLICY {policy}"), TOTALS, 100);
        scratch.rows("DELETE FROM sales WHERE id < 50");
        vacuum_all(&scratch.folder(), Options::default(), &()).unwrap();
        assert_eq!(verdict(&scratch), Verdict::Unchecked);
        match refresh(&scratch).status {
            FlowStatus::Failed(problem) => assert!(!recomputes && problem.to_string().contains("--full-refresh")),
            _ => assert!(recomputes && verdict(&scratch) == Verdict::Equal),
        }
        assert_eq!(planned(&scratch), "COMPLETE_RECOMPUTE|DATA_FILE_MISSING");
    }
}

#[test]
fn verify_goes_by_the_recorded_versions_and_finds_what_another_tool_wrote() {
    let scratch = shop("REFRESH POLICY INCREMENTAL STRICT", TOTALS, 100);
    scratch.rows("DELETE FROM sales WHERE id = 1");
    assert_eq!(verdict(&scratch), Verdict::Equal);

    let view = scratch.snapshot("v");
    let mut transaction = Transaction::on(&view).unwrap();
    transaction.remove_all();
    let outcome = transaction.commit("DELETE", view.manifest().unwrap().unwrap()).unwrap();
    assert!(matches!(outcome, Outcome::Committed { .. }));
    assert_eq!(verdict(&scratch), Verdict::Differs);
    refresh(&scratch);
    assert_eq!(
        (planned(&scratch), verdict(&scratch)),
        ("COMPLETE_RECOMPUTE|CHANGE_SET_MISSING".into(), Verdict::Equal)
    );
}

#[test]
fn an_error_of_rows_that_never_met_is_no_error() {
    let query = "SELECT 10 DIV (a.amount - b.amount + 50) AS share FROM sales a JOIN sales b ON a.id + 1 = b.id";
    let scratch = shop("REFRESH POLICY INCREMENTAL STRICT", query, 2);
    // The old first row and the new second one would divide by zero.
    scratch.rows("UPDATE sales SET amount = IF(id = 0, 10, 50)");
    assert_eq!(refresh(&scratch).status, FlowStatus::Completed);
    assert_eq!(scratch.rows("SELECT * FROM v"), ["1"]);
}

#[test]
fn an_empty_partition_value_is_found_again() {
    let scratch = shop("PARTITIONED BY (shop) REFRESH POLICY INCREMENTAL", "SELECT id, '' AS shop FROM sales", 3);
    scratch.rows("DELETE FROM sales WHERE id = 1");
    assert!(refresh(&scratch).is_incremental_refresh);
    assert_eq!(scratch.rows("SELECT * FROM v"), ["0|NULL", "2|NULL"]);
}

#[test]
fn a_purge_leaves_nothing_of_a_group_that_has_gone() {
    let scratch = shop("TBLPROPERTIES (delta.enableDeletionVectors = true) REFRESH POLICY INCREMENTAL", TOTALS, 100);
    scratch.rows("DELETE FROM sales WHERE shop = 'shop 3'");
    refresh(&scratch);
    let encoded: Vec<_> = b"shop 3".iter().map(|byte| byte + 1).collect();
    let holds_key = || {
        let state = files_below(&scratch.table("v").join("_deltaic"));
        state.iter().any(|file| std::fs::read(file).unwrap().windows(encoded.len()).any(|bytes| bytes == encoded))
    };
    assert!(holds_key());
    let mut purge = Optimize::default();
    purge.purge = true;
    scratch.open(Options::default()).optimize(&purge).unwrap();
    vacuum_all(&scratch.folder(), Options::default(), &()).unwrap();
    assert!(!holds_key());
    scratch.rows("INSERT INTO sales VALUES (-1, 'shop 1', 5)");
    refresh(&scratch);
    assert_eq!(verdict(&scratch), Verdict::Equal);
}

#[test]
fn explain_points_at_what_is_at_fault_and_writes_nothing() {
    let scratch = Scratch::new(&format!("{SALES}\nCREATE OR REFRESH MATERIALIZED VIEW v AS {TOTALS}\nLIMIT 3"));
    let explained = scratch.open(Options::default()).explain(&["v".to_owned()], &()).unwrap();
    assert!(explained[0].next.starts_with("COMPLETE_RECOMPUTE"));
    assert!(
        explained[0].reasons[0]
            .to_string()
            .starts_with("pipeline.sql:4:7: `main.default.v` is recomputed because it has a LIMIT;")
    );
    assert!(!scratch.folder().join(".deltaic").exists());
}

#[test]
fn the_two_zeros_do_not_tie() {
    let query = "SELECT s, sum(n) AS n FROM (
        SELECT string(f) AS s, row_number() OVER (PARTITION BY f ORDER BY f) AS n
        FROM (SELECT if(id IN (1, 2), -0.0D, 0D) AS f FROM sales)) GROUP BY s";
    let scratch = shop("REFRESH POLICY INCREMENTAL", query, 4);
    for id in [0, 2, 1] {
        scratch.rows(&format!("DELETE FROM sales WHERE id = {id}"));
        assert!(refresh(&scratch).is_incremental_refresh);
    }
    assert_eq!(scratch.rows("SELECT * FROM v"), ["0.0|1"]);
}

#[test]
fn verify_does_not_read_an_input_by_the_columns_that_it_is_yet_to_get() {
    let views = |columns| {
        format!(
            "{SALES} CREATE MATERIALIZED VIEW a AS SELECT {columns} FROM sales;
            CREATE MATERIALIZED VIEW b AS SELECT shop, count(*) AS n FROM a GROUP BY shop"
        )
    };
    let mut scratch = Scratch::new(&views("id, shop"));
    scratch.land([r#"{"id": 1, "shop": "north"}"#]);
    scratch.update();
    scratch.define(&views("shop, id"));
    let project = scratch.open(Options::default());
    assert_eq!(project.verify(&[], &()).unwrap()[1].verdict, Verdict::Unchecked);
    project.explain(&[], &()).unwrap();
}

#[test]
fn verify_does_not_fail_on_what_follows_from_rounding() {
    let scratch = shop("REFRESH POLICY INCREMENTAL", "SELECT string(sum((id + 1) / 10)) AS s FROM sales", 1);
    scratch.rows("INSERT INTO sales VALUES (1, '', 0), (2, '', 0)");
    refresh(&scratch);
    assert_ne!(verdict(&scratch), Verdict::Differs);
}

#[test]
fn a_backup_that_was_put_back_is_another_history() {
    let source = shop("", TOTALS, 1);
    let backup = source.copy();
    source.rows("INSERT INTO sales VALUES (2, '', 0)");
    let sales = format!("delta.`{}`", source.table("sales").display());
    let reader = Scratch::new(&format!(
        "CREATE STREAMING TABLE s AS SELECT id FROM STREAM {sales};
        CREATE MATERIALIZED VIEW v REFRESH POLICY INCREMENTAL AS SELECT id FROM {sales}"
    ));
    reader.update();
    [3, 4].iter().for_each(|id| _ = backup.rows(&format!("INSERT INTO sales VALUES ({id}, '', 0)")));
    std::fs::remove_dir_all(source.table("sales")).unwrap();
    std::fs::rename(backup.table("sales"), source.table("sales")).unwrap();
    let flows = reader.open(Options::default()).update(&Refresh::default(), &()).unwrap().flows;
    let is_refused =
        |flow: &FlowReport| matches!(&flow.status, FlowStatus::Failed(it) if it.message.contains("replaced"));
    assert!(flows.iter().any(is_refused));
    assert_eq!(reader.rows("SELECT * FROM v ORDER BY id"), ["0", "3", "4"]);
}

#[test]
fn another_pinned_version_is_an_edit() {
    let source = shop("", TOTALS, 1);
    let view = |version| {
        let sales = source.table("sales").display().to_string();
        format!(
            "CREATE MATERIALIZED VIEW v REFRESH POLICY INCREMENTAL STRICT
            AS SELECT * FROM delta.`{sales}` VERSION AS OF {version}"
        )
    };
    let reader = Scratch::new(&view(1));
    reader.update();
    reader.define(&view(0));
    reader.update();
    assert_eq!(planned(&reader), "COMPLETE_RECOMPUTE|QUERY_FINGERPRINT_CHANGED");
}

#[test]
fn an_expectation_that_only_counts_may_read_the_clock() {
    let clauses = "(CONSTRAINT past EXPECT (timestamp(id) <= now())) REFRESH POLICY INCREMENTAL";
    let scratch = shop(clauses, "SELECT id FROM sales", 3);
    assert_eq!(refresh(&scratch).status, FlowStatus::UpToDate);
    scratch.rows("DELETE FROM sales WHERE id = 1");
    assert!(refresh(&scratch).is_incremental_refresh);
    assert_eq!(verdict(&scratch), Verdict::Equal);
}

#[test]
fn views_follow_a_source_whose_large_file_is_written_anew() {
    let queries = [
        TOTALS,
        "SELECT count(*) AS sales FROM sales",
        "SELECT shop, max(amount) AS most, count(DISTINCT amount) AS prices FROM sales GROUP BY shop",
        "SELECT id, amount FROM sales WHERE id > 149000",
        "SELECT count(*) AS pairs, sum(b.amount) AS total FROM sales a JOIN sales b ON a.id = b.id WHERE a.shop = 'shop 7'",
    ];
    let view =
        |(query, at)| format!("CREATE OR REFRESH MATERIALIZED VIEW v{at} REFRESH POLICY INCREMENTAL AS {query};");
    let sales = SALES.replacen(") AS", ") TBLPROPERTIES (delta.enableDeletionVectors = false) AS", 1);
    let scratch = Scratch::new(&sales);
    scratch.update();
    scratch.rows("INSERT INTO sales SELECT id, concat('shop ', id % 10), id % 100 FROM range(150000)");
    scratch.define(&format!("{sales}{}", String::from_iter(queries.iter().zip(0..).map(view))));
    scratch.update();
    for change in ["UPDATE sales SET amount = -amount WHERE id % 100 = 99", "DELETE FROM sales WHERE id % 700 = 7"] {
        scratch.rows(change);
        scratch.update();
        for (query, at) in queries.iter().zip(0..) {
            let rows_of = |query: &str| scratch.rows(&format!("SELECT * FROM ({query}) ORDER BY 1"));
            assert_eq!(rows_of(&format!("SELECT * FROM v{at}")), rows_of(query), "{query}, after {change}");
        }
    }
}
