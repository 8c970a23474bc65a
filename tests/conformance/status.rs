//! `deltaic status` of updates that run, fail and die, and of tables that go stale.

use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::in_sandboxes;
use crate::sandbox::{Sandbox, eventually};

const PIPELINE: &str = "
    CREATE STREAMING TABLE numbers AS SELECT 10 / n AS n FROM STREAM read_files('landing', format => 'json', schema => 'n INT')";
const NOTIFY: &str = "--conf=deltaic.notify.command=cat >> alerts";

pub fn trials() -> Vec<Trial> {
    in_sandboxes!("status":
        a_killed_update_is_dead_until_the_next_run_closes_it,
        so_is_one_that_was_killed_before_it_had_logged_anything,
        a_check_fails_for_a_failed_update_and_a_stale_table,
        an_update_that_cannot_be_planned_is_a_failed_one,
        counts_describe_the_tables_as_they_stand,
        every_shell_has_completions
    )
}

fn define(project: &Sandbox) {
    project.write("pipeline.sql", PIPELINE);
    project.write("landing/1.json", r#"{"n": 1}"#);
}

fn status(project: &Sandbox) -> Value {
    project.json(0, &["status"])
}

fn is_closed_by_the_next_run(project: &Sandbox) {
    let dead = status(project)["updates"][0].clone();
    assert_eq!((&dead["state"], &dead["git_commit"]), (&json!("DEAD"), &json!("0123abc")));
    project.says(1, &["status", "--check"], &["has died"]);
    project.says(0, &["run", NOTIFY], &["closed as FAILED"]);
    let id = dead["id"].as_str().unwrap();
    let query = format!(
        "SELECT max_by(details:update_progress.state, timestamp), max(details:create_update.git_commit)
         FROM event_log() WHERE origin.update_id = '{id}'"
    );
    project.says(0, &["sql", "--format", "csv", &query], &["FAILED,0123abc"]);
    let alerts = std::fs::read_to_string(project.path("alerts")).unwrap();
    assert!(alerts.lines().next().is_some_and(|it| it.contains("on-update-failure") && it.contains(id)), "{alerts}");
    project.says(0, &["status", "--check"], &["COMPLETED"]);
    assert!(!project.says(0, &["run"], &[]).contains("closed"));
}

fn a_killed_update_is_dead_until_the_next_run_closes_it(mut project: Sandbox) {
    define(&project);
    project.environment.push(("DELTAIC_GIT_COMMIT", "0123abc".into()));
    let running = project.start(&["run", "--continuous"]);
    eventually("the flow is idle", || status(&project)["tables"][0]["status"] == "IDLE");
    project.says(0, &["status", "--max-age", "1m"], &["RUNNING"]);
    project.says(1, &["run", NOTIFY], &["running already"]);
    assert!(!project.path("alerts").exists());
    drop(running);
    assert_eq!(status(&project)["tables"][0]["status"], "DEAD");
    is_closed_by_the_next_run(&project);
}

fn so_is_one_that_was_killed_before_it_had_logged_anything(mut project: Sandbox) {
    define(&project);
    project.environment.push(("DELTAIC_GIT_COMMIT", "0123abc".into()));
    project.write("spark-pipeline.yml", "{name: shop, libraries: [{glob: {include: pipeline.sql}}]}");
    let running = project.start(&["run", "--continuous"]);
    eventually("it has begun", || project.path(".deltaic/pipelines/shop/update.json").exists());
    drop(running);
    // On a slow machine the log may have come first.
    _ = std::fs::remove_dir_all(project.path(".deltaic/pipelines/shop/event_log"));
    is_closed_by_the_next_run(&project);
}

fn a_check_fails_for_a_failed_update_and_a_stale_table(project: Sandbox) {
    define(&project);
    project.call(0, &["status", "--check"]);
    project.says(1, &["status", "--max-age", "1h"], &["never been brought up to date"]);
    assert!(!project.path(".deltaic").exists());
    project.call(0, &["run"]);
    let before = status(&project)["tables"][0].clone();
    project.call(0, &["status", "--check", "--max-age", "1h", "--max-quiet", "1 hour"]);
    project.says(1, &["status", "--check", "--max-age", "1ms"], &["`main.default.numbers` is stale"]);
    project.says(1, &["status", "--max-quiet", "1ms", "--table", "numbers"], &["last written"]);
    project.says(2, &["status", "--max-age", "1h", "--table", "nimbers"], &["no table `nimbers`"]);
    project.says(2, &["status", "--max-age", "15"], &["as in 90s"]);

    project.call(0, &["run"]);
    let idle = status(&project)["tables"][0].clone();
    assert!(idle["caught_up"].as_str() > before["caught_up"].as_str() && idle["updated"] == before["updated"]);
    project.write("landing/2.json", r#"{"n": 0}"#);
    project.call(1, &["run"]);
    project.says(1, &["status", "--check"], &["FAILED", "DIVIDE_BY_ZERO"]);
    assert_eq!(status(&project)["tables"][0]["caught_up"], idle["caught_up"]);
}

fn an_update_that_cannot_be_planned_is_a_failed_one(project: Sandbox) {
    project.write(
        "pipeline.sql",
        "CREATE MATERIALIZED VIEW v AS SELECT * FROM read_files('landing', format => 'parquet')",
    );
    project.write("landing/1.parquet", "no Parquet");
    project.call(1, &["run"]);
    project.says(1, &["status", "--check"], &["FAILED", "1.parquet"]);
}

fn counts_describe_the_tables_as_they_stand(project: Sandbox) {
    let view = |policy| {
        format!(
            "CREATE MATERIALIZED VIEW by_{policy} (CONSTRAINT small EXPECT (total < 10) ON VIOLATION DROP ROW,
               CONSTRAINT even EXPECT (total % 2 = 0), CONSTRAINT known EXPECT (total > 0) ON VIOLATION FAIL UPDATE)
             REFRESH POLICY {policy} AS SELECT key, sum(n) AS total FROM odd GROUP BY key;"
        )
    };
    let start = "CREATE STREAMING TABLE numbers (CONSTRAINT low EXPECT (n < 9)) AS
        SELECT * FROM STREAM read_files('landing', format => 'csv', header => false, schema => 'key STRING, n INT');
        CREATE TEMPORARY VIEW odd (CONSTRAINT odd EXPECT (n % 2 = 1) ON VIOLATION DROP ROW) AS SELECT * FROM numbers;";
    project.write("pipeline.sql", &[start, &view("incremental"), &view("full")].concat());
    let has = |of_table: &str, of_views: &str| {
        let (status, counts) = (status(&project), |rule: &Value| format!("{}/{}", rule["passed"], rule["failed"]));
        let of = |table: &Value| Vec::from_iter(table["expectations"].as_array().unwrap().iter().map(counts)).join(" ");
        assert_eq!(Vec::from_iter(status["tables"].as_array().unwrap().iter().map(of)), [of_table, of_views, of_views]);
        assert_eq!(status["tables"][1]["flows"][0]["rows_dropped"], status["tables"][2]["flows"][0]["rows_dropped"]);
    };
    project.write("landing/1.csv", "a,1\nb,9\nb,3\nc,2\n");
    project.call(0, &["run"]);
    has("3/1", "1/1 1/1 2/0 3/1");
    project.write("landing/2.csv", "a,1\nb,1\nd,5\n");
    project.says(0, &["run"], &["by_incremental incremental"]);
    has("6/1", "2/1 1/2 3/0 6/1");
    project.call(0, &["sql", "DELETE FROM numbers WHERE key IN ('b', 'c')"]);
    project.says(0, &["run"], &["by_incremental incremental"]);
    has("6/1", "2/0 1/1 2/0 3/0");
    project.call(0, &["rewind", "--table", "numbers", "--to", "0"]);
    has("3/1", "1/1 1/1 2/0 3/1");
    project.call(0, &["run", "--full-refresh-all"]);
    has("6/1", "2/1 1/2 3/0 6/1");
}

fn every_shell_has_completions(project: Sandbox) {
    for shell in ["bash", "zsh", "fish"] {
        project.says(0, &["completions", shell], &["max-age", "rewind"]);
    }
}
