use serde_json::json;

use super::*;

#[test]
fn changes_to_staged_files_net_out() {
    let scratch = Scratch::with_ids(&[], &[0..3, 3..4]);
    let mut transaction = scratch.begin();
    let base = scratch.snapshot().files()[0].clone();
    let undone = append(&mut transaction, &id_batch(10..12)).unwrap();
    let thinned = append(&mut transaction, &id_batch(20..23)).unwrap();
    transaction.remove(&undone);
    hide(&mut transaction, &base, [0]).unwrap();
    let deletions = [(base.clone(), [2].into()), (thinned, [1].into())];
    let standing = transaction.delete_rows(deletions.into()).unwrap();
    assert!(standing.iter().all(|file| file.vector_id().is_some() && transaction.open(file).is_ok()));
    commit(transaction);

    assert_eq!(scratch.ids(), [1, 3, 20, 22]);
    let removes = scratch.logged(2, "remove");
    assert_eq!((removes.len(), &removes[0]["path"], removes[0].get("deletionVector")), (1, &json!(base.path), None));
    assert_eq!(scratch.logged(2, "add").len(), 2);
    assert_eq!((scratch.stored("part-").len(), scratch.stored("/_dv/").len()), (3, 1));
}

#[test]
fn deleting_rows_opens_no_data_file() {
    let scratch = Scratch::with_ids(&[], &[0..3, 3..6]);
    scratch.table.store().delete(&scratch.stored("part-")).unwrap();
    for row in [0, 2] {
        let mut transaction = scratch.begin();
        hide(&mut transaction, &scratch.snapshot().files()[1], [row]).unwrap();
        commit(transaction);
    }
    let snapshot = scratch.snapshot();
    let file = &snapshot.files()[1];
    assert_eq!(snapshot.deleted_rows(file).unwrap(), [0, 2].into());
    assert_eq!((file.rows(), file.live_rows()), (Some(3), Some(1)));
    assert!(file.stats.as_ref().unwrap().contains(r#""tightBounds":false"#));
}

#[test]
fn positions_count_across_row_groups() {
    let scratch = Scratch::with_ids(&[], &[0..1, 0..140_000]);
    let mut transaction = scratch.begin();
    let standing = hide(&mut transaction, &scratch.snapshot().files()[1], (0..139_998).filter(|row| *row != 131_072));
    let file = transaction.open(&standing.unwrap()[0]).unwrap();
    assert_eq!(file.read(0, &[0], 4096).unwrap().count(), 0);
    let positions = Vec::from_iter(placed_rows(&file, 1, &[]).into_iter().map(|(_, position)| position));
    assert_eq!(positions, [131_072, 139_998, 139_999]);
    assert_eq!(ids(&commit(transaction)).unwrap(), [0, 131_072, 139_998, 139_999]);
}

#[test]
fn file_left_with_no_row_is_removed_without_a_vector() {
    let scratch = Scratch::with_ids(&[], &[0..2, 2..3]);
    let mut transaction = scratch.begin();
    assert_eq!(hide(&mut transaction, &scratch.snapshot().files()[0], 0..2).unwrap(), []);
    assert_eq!(commit(transaction).files().len(), 1);
    assert!(scratch.logged(2, "protocol").is_empty() && scratch.stored("/_dv/").is_empty());
}

#[test]
fn deleting_what_is_not_there_is_refused() {
    let scratch = Scratch::with_ids(&[], &[0..2, 2..3]);
    let (mut transaction, file) = (scratch.begin(), scratch.snapshot().files()[0].clone());
    assert_fails(hide(&mut transaction, &file, [2]), "none at position 2");
    transaction.remove(&file);
    assert_fails(hide(&mut transaction, &file, [0]), "not one of its files");
}

#[test]
fn dropped_transaction_leaves_no_file() {
    let scratch = Scratch::new();
    let mut transaction = scratch.define(id_definition(&[])).unwrap();
    let file = append(&mut transaction, &id_batch(0..5)).unwrap();
    hide(&mut transaction, &file, [1]).unwrap();
    let mut unfinished = transaction.writer();
    unfinished.write(&id_batch(0..5000)).unwrap();
    let state = scratch.table.path("_deltaic/state");
    scratch.table.write_file(&state, b"keys").unwrap();
    transaction.also_sync(vec![state]);
    assert_eq!(scratch.stored("").len(), 4);
    drop((transaction, unfinished));
    assert!(scratch.stored("").is_empty() && scratch.table.snapshot().unwrap().is_none());
}

#[test]
fn manifest_outlives_the_commits_before_a_checkpoint() {
    let scratch = Scratch::with_ids(&[("delta.checkpointInterval", "2")], &[0..1, 1..2]);
    let manifest =
        Manifest { owner: "p".to_owned(), generation: 3, progress: json!({"f": [1]}), ..Manifest::default() };
    assert!(matches!(scratch.begin().commit("WRITE", manifest.clone()), Ok(Outcome::Committed { .. })));
    scratch.table.store().delete(&[0, 1, 2].map(|version| scratch.commit_path(version))).unwrap();
    assert_eq!(scratch.snapshot().manifest().unwrap(), Some(manifest));
    assert_fails(scratch.snapshot().commits_after(Version(0)), &scratch.commit_path(1));
    assert_eq!(commit(scratch.begin()).version(), Version(3));
}

#[test]
fn commits_show_data_changes_only() {
    let scratch = Scratch::with_ids(&[], &[0..2, 2..4]);
    let files = scratch.snapshot().files().to_vec();
    let mut transaction = scratch.begin();
    hide(&mut transaction, &files[0], [0]).unwrap();
    commit(transaction);
    let moved = json!({"path": "moved.parquet", "size": 1, "dataChange": false});
    scratch
        .commit_foreign(3, &[json!({"remove": {"path": files[1].path, "dataChange": false}}), json!({"add": moved})]);
    let commits = scratch.snapshot().commits_after(Version(0)).unwrap();
    let counts: Vec<_> =
        commits.iter().map(|commit| (commit.version.0, commit.added.len(), commit.removed.len())).collect();
    assert_eq!(counts, [(1, 1, 0), (2, 1, 1), (3, 0, 0)]);
    assert!(scratch.snapshot().commits_after(Version(3)).unwrap().is_empty());
}

#[test]
fn mark_is_that_of_the_commit_that_was_read_or_written() {
    let scratch = Scratch::with_ids(&[], &[0..1, 1..2]);
    let (written, read) = (commit(scratch.begin()), scratch.snapshot());
    let mark = scratch.table.commit_mark(Version(2)).unwrap();
    fs::remove_file(scratch.commit_path(2)).unwrap();
    assert!(mark.is_some());
    assert_eq!([written.mark().unwrap(), read.mark().unwrap()], [mark; 2]);
}
