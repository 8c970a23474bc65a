//! What has expired goes, and what anybody needs stays.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use deltaic_pipeline::{Optimize, Options, Refresh};
use deltaic_storage::store::{FaultyStore, LocalStore};
use deltaic_storage::{Clock, Environment, Ids};
use serde_json::json;

use crate::scratch::{Scratch, files_below, vacuum_all};

const PIPELINE: &str = "
    CREATE STREAMING TABLE bronze TBLPROPERTIES (delta.checkpointInterval = 2)
    AS SELECT id FROM STREAM read_files('landing', format => 'json', schema => 'id INT');
    CREATE STREAMING TABLE silver AS SELECT id FROM STREAM(bronze)";

fn environment() -> Environment {
    Environment::new(Arc::new(LocalStore::default()))
}

fn days_ahead(days: i64) -> Options {
    struct Ahead(i64);
    impl Clock for Ahead {
        fn now(&self) -> i64 {
            environment().clock.now() + self.0 * 86_400_000_000
        }
    }
    let mut options = Options::default();
    options.environment = Some(Environment { clock: Arc::new(Ahead(days)), ..environment() });
    options
}

fn count(folder: &Path, part: &str) -> usize {
    files_below(folder).iter().filter(|path| path.file_name().unwrap().to_string_lossy().contains(part)).count()
}

#[test]
fn an_update_removes_what_has_expired_unless_a_flow_has_yet_to_read_it() {
    let (mut scratch, mut only_bronze) = (Scratch::new(PIPELINE), Refresh::default());
    only_bronze.tables = vec!["bronze".to_owned()];
    scratch.land([json!({"id": 0})]);
    scratch.update();
    for id in 1..9 {
        scratch.land([json!({"id": id})]);
        scratch.update_with(Options::default(), &only_bronze);
    }
    let (bronze, version) = (scratch.table("bronze"), scratch.snapshot("bronze").version());
    let counts = || ["part-", "manifest-"].map(|part| count(&bronze, part));
    assert_eq!(counts(), [10, 10]);

    let all = files_below(&bronze);
    scratch.update_with(days_ahead(6), &only_bronze);
    scratch.update_with(days_ahead(8), &only_bronze);
    assert_eq!(files_below(&bronze), all);
    let warnings = scratch.rows("SELECT message FROM event_log() WHERE event_type = 'upkeep' AND level = 'WARN'");
    assert_eq!(
        warnings,
        ["main.default.bronze keeps expired files until `main.default.silver` has read past version 0"]
    );

    scratch.update_with(days_ahead(9), &Refresh::default());
    assert_eq!((counts(), count(&bronze.join("_delta_log"), ".json")), ([2, 1], 10));
    scratch.update_with(days_ahead(31), &Refresh::default());
    assert_eq!(count(&bronze.join("_delta_log"), ".json"), 2);
    assert_eq!(scratch.snapshot("bronze").version(), version);

    scratch.land([json!({"id": 9})]);
    scratch.update();
    assert_eq!(scratch.rows("SELECT count(*), sum(id) FROM silver"), ["10|45"]);
}

#[test]
fn a_stream_that_was_idle_over_two_purges_goes_on() {
    let (mut scratch, mut only_bronze, mut purge) = (Scratch::new(PIPELINE), Refresh::default(), Optimize::default());
    (only_bronze.tables, purge.tables, purge.purge) = (vec!["bronze".to_owned()], vec!["bronze".to_owned()], true);
    scratch.land([json!({"id": 1})]);
    scratch.update();
    (0..2).for_each(|_| drop(scratch.open(Options::default()).optimize(&purge).unwrap()));
    scratch.update_with(days_ahead(31), &only_bronze);
    assert!(!scratch.table("bronze").join(format!("_delta_log/{:020}.json", 1)).exists());

    scratch.land([json!({"id": 2})]);
    scratch.update_with(Options::default(), &only_bronze);
    scratch.open(Options::default()).optimize(&purge).unwrap();
    scratch.update();
    assert_eq!(scratch.rows("SELECT count(*), sum(id) FROM silver"), ["2|3"]);
}

#[test]
fn vacuum_deletes_orphans_and_leaves_what_is_not_the_tables() {
    let mut scratch = Scratch::new(PIPELINE);
    scratch.land([json!({"id": 0})]);
    scratch.update();
    let bronze = scratch.table("bronze");
    let place = |path: &str| {
        std::fs::create_dir_all(bronze.join(path).parent().unwrap()).unwrap();
        std::fs::write(bronze.join(path), "left here").unwrap();
    };
    ["_SUCCESS", "_notes/a.txt", ".hidden"].into_iter().for_each(place);
    let kept = files_below(&bronze);
    ["part-x.parquet", "k=1/part-y.parquet", "_dv/z.bin", "_deltaic/w.run", "_delta_log/.v.tmp"]
        .into_iter()
        .for_each(place);

    let deleted = scratch.open(Options::default()).vacuum(&Default::default(), &()).unwrap();
    assert!(deleted.iter().all(|table| table.paths.is_empty()), "{deleted:?}");
    vacuum_all(&scratch.folder(), Options::default(), &()).unwrap();
    let mut left = files_below(&bronze);
    left.retain(|path| !path.to_string_lossy().contains("00000000000000000001"));
    assert_eq!(left, kept);
    assert!(!bronze.join("k=1").exists());
}

/// Each new file takes an id first, so this puts a vacuum between any two of them.
#[test]
fn an_update_starts_over_if_a_vacuum_takes_its_files() {
    struct VacuumAt(usize, AtomicUsize, PathBuf);
    impl Ids for VacuumAt {
        fn next(&self) -> uuid::Uuid {
            if self.1.fetch_add(1, Ordering::SeqCst) == self.0 {
                vacuum_all(&self.2, Options::default(), &()).unwrap();
            }
            environment().ids.next()
        }
    }
    let mut before = Scratch::new(
        "CREATE STREAMING TABLE t AS SELECT id FROM STREAM read_files('landing', format => 'json', schema => 'id INT')",
    );
    before.land([json!({"id": 1})]);
    before.update();
    before.land([json!({"id": 2})]);
    for at in 0.. {
        let (scratch, mut options) = (before.copy(), Options::default());
        let ids = Arc::new(VacuumAt(at, AtomicUsize::new(0), scratch.folder()));
        options.environment = Some(Environment { ids: ids.clone(), ..environment() });
        scratch.update_with(options, &Refresh::default());
        assert_eq!(scratch.rows("TABLE t"), ["1", "2"], "id {at}");
        if ids.1.load(Ordering::SeqCst) <= at {
            return assert!(at > 10);
        }
    }
}

/// The key index reads the new file, which no commit names yet.
#[test]
fn optimize_starts_over_if_a_vacuum_takes_its_files() {
    let mut scratch = Scratch::new(
        "CREATE STREAMING TABLE t TBLPROPERTIES (delta.enableDeletionVectors = true); AUTO CDC INTO t
         FROM STREAM read_files('landing', format => 'json', schema => 'id INT', maxFilesPerTrigger => 1)
         KEYS (id) SEQUENCE BY id",
    );
    (1..=2).for_each(|id| scratch.land([json!({"id": id})]));
    scratch.update();
    let (old, folder, has_come) = (scratch.files("t", "parquet"), scratch.folder(), AtomicUsize::new(0));
    let store = FaultyStore::scripted(environment().store, move |action, path| {
        let is_new = path.contains("/t/part-") && !old.contains(&path.into());
        if action == "read" && is_new && has_come.fetch_add(1, Ordering::SeqCst) == 0 {
            vacuum_all(&folder, Options::default(), &()).unwrap();
        }
        None
    });
    let mut options = Options::default();
    options.environment = Some(Environment::new(Arc::new(store)));
    scratch.open(options).optimize(&Optimize::default()).unwrap();
    assert_eq!(scratch.snapshot("t").version().0, 3, "two batches, the vacuum and the compaction");
    assert_eq!((scratch.snapshot("t").files().len(), scratch.rows("TABLE t")), (1, vec!["1".into(), "2".into()]));
}
