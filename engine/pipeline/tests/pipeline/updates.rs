//! What an update commits, and what it leaves alone.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier};

use deltaic_pipeline::{Error, FlowReport, FlowStatus, Observer, Options, Refresh, RowCounter};
use deltaic_storage::Environment;
use deltaic_storage::store::{Fault, FaultyStore, LocalStore};
use serde_json::json;

use crate::continuous::eventually;
use crate::scratch::Scratch;

const PIPELINE: &str = "
    CREATE STREAMING TABLE raw AS SELECT id FROM STREAM read_files('landing', format => 'json', schema => 'id INT');
    CREATE STREAMING TABLE even AS SELECT id FROM STREAM(raw) WHERE id % 2 = 0;
    CREATE MATERIALIZED VIEW total AS SELECT sum(id) AS total FROM even";

fn commits(scratch: &Scratch, table: &str) -> usize {
    scratch.table(table).join("_delta_log").read_dir().unwrap().count()
}

fn statuses(scratch: &Scratch) -> Vec<FlowStatus> {
    scratch.update().flows.into_iter().map(|flow| flow.status).collect()
}

fn started() -> Scratch {
    let mut scratch = Scratch::new(PIPELINE);
    scratch.land([json!({"id": 2})]);
    scratch.update();
    scratch
}

#[test]
fn an_update_with_nothing_new_commits_to_no_table() {
    let scratch = started();
    assert_eq!(statuses(&scratch), vec![FlowStatus::UpToDate; 3]);
    assert_eq!(["raw", "even", "total"].map(|table| commits(&scratch, table)), [1, 1, 1]);
}

#[test]
fn a_view_is_recomputed_only_if_its_rows_may_differ() {
    let mut scratch = started();
    scratch.land([json!({"id": 3})]);
    assert_eq!(statuses(&scratch), [FlowStatus::Completed, FlowStatus::Completed, FlowStatus::UpToDate]);

    scratch.define(&PIPELINE.replace("FROM even", "/* the same */ FROM  LIVE.even AS e"));
    assert_eq!(statuses(&scratch)[2], FlowStatus::UpToDate);

    scratch.define(&PIPELINE.replace("sum(id)", "sum(id + 1)"));
    assert_eq!(statuses(&scratch)[2], FlowStatus::Completed);
    assert_eq!(scratch.rows("SELECT * FROM total"), ["3"]);

    scratch.define(&PIPELINE.replace("sum(id)", "current_timestamp()"));
    assert_eq!(
        [statuses(&scratch).remove(2), statuses(&scratch).remove(2)],
        [FlowStatus::Completed, FlowStatus::Completed]
    );
}

#[test]
fn a_refused_definition_writes_nothing() {
    let scratch = Scratch::new(&PIPELINE.replace("sum(id)", "sum(ids)"));
    let outcome = scratch.open(Options::default()).update(&Refresh::default(), &());
    assert!(matches!(outcome, Err(Error::Refused(problems)) if problems.len() == 1));
    assert!(!scratch.folder().join(".deltaic").exists());
}

/// Meets the barrier twice when `raw` starts, so that a test can act between the two.
struct Pause(Barrier);

impl Observer for Pause {
    fn flow_started(&self, flow: &str, _: RowCounter) {
        if flow.ends_with("raw") {
            self.0.wait();
            self.0.wait();
        }
    }
}

/// Runs `meanwhile` while an update with a new file is under way.
fn during_an_update(meanwhile: impl FnOnce(&Scratch) -> Result<(), String>) -> Result<(), String> {
    let (mut scratch, pause) = (started(), Pause(Barrier::new(2)));
    scratch.land([json!({"id": 4})]);
    let outcome = std::thread::scope(|scope| {
        let first = scope.spawn(|| scratch.open(Options::default()).update(&Refresh::default(), &pause).unwrap());
        pause.0.wait();
        let outcome = meanwhile(&scratch);
        pause.0.wait();
        assert!(first.join().unwrap().succeeded());
        outcome
    });
    assert_eq!([scratch.rows("SELECT * FROM raw"), scratch.rows("SELECT * FROM even")], [["2", "4"], ["2", "4"]]);
    assert_eq!(scratch.rows("SELECT * FROM total"), ["6"]);
    outcome
}

fn second_run(scratch: &Scratch) -> Result<(), String> {
    scratch.open(Options::default()).update(&Refresh::default(), &()).map(drop).map_err(|error| error.to_string())
}

#[test]
fn a_second_run_is_told_that_the_pipeline_is_running() {
    assert!(during_an_update(second_run).unwrap_err().contains("is running already"));
}

#[test]
fn two_runs_without_the_lock_double_nothing() {
    let outcome = during_an_update(|scratch| {
        std::fs::remove_file(scratch.folder().join(".deltaic/pipelines/shop/lock"))
            .map_err(|error| error.to_string())?;
        second_run(scratch)
    });
    assert_eq!(outcome, Ok(()));
}

/// The second finds a batch of `raw` that the first has yet to log, and takes `even` past what the first knows of `raw`.
#[test]
fn a_retry_goes_on_after_a_second_run_and_the_log_counts_each_row_once() {
    let mut scratch = started();
    scratch.land([json!({"id": 4})]);
    let (scratch, has_come) = (Arc::new(scratch), AtomicBool::new(false));
    let second = scratch.clone();
    let store = FaultyStore::scripted(Arc::new(LocalStore::default()), move |action, path| {
        (action == "sync" && path.contains("/even/") && !has_come.swap(true, Ordering::SeqCst)).then(|| {
            std::fs::remove_file(second.folder().join(".deltaic/pipelines/shop/lock")).unwrap();
            std::fs::write(second.folder().join("landing/later.json"), r#"{"id": 6}"#).unwrap();
            second.update();
            Fault::Before
        })
    });
    let mut options = Options::default();
    options.environment = Some(Environment::new(Arc::new(store)));
    options.conf.insert("deltaic.retry.firstWait".into(), "1 ms".into());
    scratch.update_with(options, &Refresh::default());
    let counted = "SELECT sum(details:flow_progress.metrics.num_output_rows::INT) FROM event_log()
                   WHERE origin.flow_name LIKE '%raw' OR origin.flow_name LIKE '%even' GROUP BY origin.flow_name";
    assert_eq!(scratch.answers(&["TABLE total", counted]), [vec!["12"], vec!["3", "3"]]);
}

/// While `held` is being written, `loser` loses to a second run that has added a row, and so reads `raw` anew.
#[test]
fn a_view_records_the_version_that_it_read_though_another_flow_finds_a_later_one() {
    #[derive(Default)]
    struct Race {
        held_writes: AtomicBool,
        loser_writes: AtomicBool,
        loser_has_ended: AtomicBool,
    }
    impl Observer for Race {
        fn flow_ended(&self, report: &FlowReport) {
            self.loser_has_ended.fetch_or(report.flow.ends_with(".loser"), Ordering::SeqCst);
        }
    }
    let view = |name| format!("; CREATE MATERIALIZED VIEW {name} AS SELECT sum(id) AS total FROM raw");
    let mut scratch = Scratch::new(&format!("{PIPELINE}{}{}", view("held"), view("loser")));
    scratch.land([json!({"id": 2})]);
    let (scratch, race) = (Arc::new(scratch), Arc::new(Race::default()));
    let (second, cues) = (scratch.clone(), race.clone());
    let store = FaultyStore::scripted(Arc::new(LocalStore::default()), move |_, path| {
        if path.contains("/held/part-") {
            cues.held_writes.store(true, Ordering::SeqCst);
            eventually("the loser ends", || cues.loser_has_ended.load(Ordering::SeqCst));
        } else if path.contains("/loser/part-") && !cues.loser_writes.swap(true, Ordering::SeqCst) {
            eventually("the held view is written", || cues.held_writes.load(Ordering::SeqCst));
            std::fs::remove_file(second.folder().join(".deltaic/pipelines/shop/lock")).unwrap();
            std::fs::write(second.folder().join("landing/later.json"), r#"{"id": 6}"#).unwrap();
            let mut refresh = Refresh::default();
            refresh.tables = vec!["raw".to_owned(), "loser".to_owned()];
            std::thread::scope(|scope| _ = scope.spawn(|| second.update_with(Options::default(), &refresh)));
        }
        None
    });
    let mut options = Options::default();
    (options.environment, options.threads) = (Some(Environment::new(Arc::new(store))), 4.try_into().ok());
    assert!(scratch.open(options).update(&Refresh::default(), &*race).unwrap().succeeded());
    assert_eq!(scratch.answers(&["TABLE held", "TABLE loser"]), [["2"], ["8"]]);
    scratch.update();
    assert_eq!(scratch.rows("TABLE held"), ["8"]);
}

#[test]
fn a_passing_fault_hides_no_table_from_a_plus() {
    let (scratch, mut options, mut refresh) = (started(), Options::default(), Refresh::default());
    let of_reader = |_: &str, path: &str| path.contains("/even/");
    let store = Arc::new(FaultyStore::among(Arc::new(LocalStore::default()), of_reader, 0, Fault::Before));
    options.environment = Some(Environment::new(store.clone()));
    options.conf.insert("deltaic.retry.firstWait".into(), "1 ms".into());
    refresh.full_tables = vec!["raw+".to_owned()];
    let statuses = scratch.update_with(options, &refresh).flows.into_iter().map(|flow| flow.status);
    assert!(store.has_failed());
    assert_eq!(Vec::from_iter(statuses), vec![FlowStatus::Completed; 3]);
}

#[test]
fn a_project_goes_on_after_its_folder_is_renamed() {
    let mut scratch = started();
    scratch.land([json!({"id": 4})]);
    let renamed = scratch.folder().with_file_name("store [new]");
    std::fs::rename(scratch.folder(), &renamed).unwrap();
    let report = deltaic_pipeline::Project::open(&renamed, Options::default())
        .unwrap()
        .update(&Refresh::default(), &())
        .unwrap();
    assert_eq!(report.flows.iter().map(|flow| flow.rows_written).collect::<Vec<_>>(), [1, 1, 1]);
}

#[test]
fn a_table_of_another_pipeline_is_not_overwritten() {
    let scratch = started();
    let other = scratch.folder().with_file_name("other");
    std::fs::create_dir(&other).unwrap();
    std::fs::write(other.join("view.sql"), "CREATE MATERIALIZED VIEW total AS SELECT 0 AS total").unwrap();
    let mut options = Options::default();
    options.storage = Some(scratch.folder().join(".deltaic"));
    let refusal =
        deltaic_pipeline::Project::open(&other, options).unwrap().update(&Refresh::default(), &()).unwrap_err();
    assert!(refusal.to_string().contains("belongs to the pipeline `shop`"), "{refusal}");
    assert_eq!(scratch.rows("SELECT * FROM total"), ["2"]);
}

#[test]
fn a_lost_manifest_leaves_the_rows_readable_and_a_full_refresh_mends_it() {
    let mut scratch = started();
    std::fs::remove_dir_all(scratch.table("even").join("_deltaic")).unwrap();
    assert_eq!(scratch.rows("SELECT * FROM even"), ["2"]);
    let failure = scratch.open(Options::default()).update(&Refresh::default(), &()).unwrap_err();
    assert!(failure.to_string().contains("--full-refresh"), "{failure}");

    let mut refresh = Refresh::default();
    (refresh.full_tables, refresh.allow_data_loss) = (vec!["even".into()], true);
    scratch.update_with(Options::default(), &refresh);
    scratch.land([json!({"id": 4})]);
    scratch.update();
    assert_eq!(scratch.rows("SELECT * FROM total"), ["6"]);
}
