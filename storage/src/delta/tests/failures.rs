use super::*;
use crate::store::{Fault, FaultyStore};

const BATCHES: u64 = 3;

/// Takes the batches that the manifest does not count yet. Each adds three rows and deletes one of the first file's.
fn update(table: &Table) -> Result<()> {
    let mut base = table.snapshot()?;
    let done = base.as_ref().map(Snapshot::manifest).transpose()?.flatten().map_or(0, |manifest| manifest.generation);
    for batch in done..BATCHES {
        let mut transaction =
            Transaction::new(table, base.clone(), id_definition(&[("delta.checkpointInterval", "2")]))?;
        let first = batch as i64 * 10;
        append(&mut transaction, &id_batch(first..first + 3))?;
        if let Some(base) = &base {
            hide(&mut transaction, &base.files()[0], [batch])?;
        }
        match transaction.commit("WRITE", Manifest { generation: batch + 1, ..Manifest::default() })? {
            Outcome::Committed { snapshot, .. } => base = Some(snapshot),
            Outcome::Lost => panic!("there is no other writer"),
        }
    }
    Ok(())
}

#[test]
fn failure_of_any_store_call_loses_and_doubles_nothing() {
    let after_batch: [&[i64]; 3] = [&[0, 1, 2], &[0, 2, 10, 11, 12], &[0, 10, 11, 12, 20, 21, 22]];
    for fault in Fault::ALL {
        for call in 0.. {
            let scratch = Scratch::new();
            let store = Arc::new(FaultyStore::new(Arc::new(LocalStore::default()), call, fault));
            let result = update(&Table::new(Environment::new(store.clone()), scratch.table.root()));
            let left = scratch.table.snapshot().unwrap();
            if let Some(left) = &left {
                assert_eq!(ids(left).unwrap(), after_batch[left.version().0 as usize], "{fault:?} at {call}");
            }
            let is_whole = left.is_some_and(|left| left.version() == Version(BATCHES - 1));
            assert_eq!(result.is_ok(), is_whole, "{fault:?} at {call}");
            update(&scratch.table).unwrap();
            assert_eq!(scratch.ids(), after_batch[2], "{fault:?} at {call}");
            if !store.has_failed() {
                break;
            }
        }
    }
}

#[test]
fn damaged_or_missing_file_is_named() {
    type Harm = fn(&str, Vec<u8>);
    let remove: Harm = |path, _| fs::remove_file(path).unwrap();
    let empty: Harm = |path, _| fs::write(path, "").unwrap();
    let cut: Harm = |path, bytes| fs::write(path, &bytes[..bytes.len() - 5]).unwrap();
    let flip: Harm = |path, mut bytes| {
        *bytes.iter_mut().nth_back(5).unwrap() ^= 1;
        fs::write(path, bytes).unwrap();
    };
    let cases: [(&str, &[Harm]); 5] = [
        ("3.json", &[remove, empty, cut]),
        (".checkpoint.", &[empty, cut]),
        ("/manifest-", &[remove, empty, cut, flip]),
        ("/_dv/", &[remove, empty, cut, flip]),
        ("/part-", &[remove, empty, cut]),
    ];
    for (part, harms) in cases {
        for harm in harms {
            let scratch = Scratch::with_ids(&[("delta.checkpointInterval", "2")], &[0..2, 2..3, 3..4, 4..5]);
            let mut transaction = scratch.begin();
            hide(&mut transaction, &scratch.snapshot().files()[0], [1]).unwrap();
            commit(transaction);
            if part == "3.json" {
                scratch.table.store().delete(&scratch.stored("4.checkpoint")).unwrap();
            }
            let path =
                scratch.stored(part).into_iter().rfind(|path| part != "3.json" || path.contains("_log")).unwrap();
            harm(&path, fs::read(&path).unwrap());
            let read = scratch.table.snapshot().and_then(|snapshot| {
                let snapshot = snapshot.unwrap();
                snapshot.manifest().and_then(|_| ids(&snapshot))
            });
            assert_fails(read, &path);
        }
    }
}

#[test]
fn flipped_bit_of_a_checkpoint_is_named_or_harmless() {
    let scratch = Scratch::with_ids(&[("delta.checkpointInterval", "2")], &[0..2, 2..3, 3..4]);
    let path = &scratch.stored("2.checkpoint")[0];
    let (sound, files) = (fs::read(path).unwrap(), scratch.snapshot().files().to_vec());
    for at in (0..sound.len()).step_by(29) {
        let mut bytes = sound.clone();
        bytes[at] ^= 1 << (at % 8);
        fs::write(path, bytes).unwrap();
        match scratch.table.snapshot() {
            Ok(snapshot) => assert_eq!(snapshot.unwrap().files(), files, "byte {at}"),
            failed => assert_fails(failed, path),
        }
    }
}

#[test]
fn hint_that_is_wrong_is_passed_over() {
    let scratch = Scratch::with_ids(&[("delta.checkpointInterval", "1")], &[0..1, 1..2, 2..3]);
    scratch.table.store().delete(&scratch.stored("2.checkpoint")).unwrap();
    for hint in ["", "{\"vers", r#"{"version":1}"#, r#"{"version":2}"#, r#"{"version":99}"#] {
        fs::write(scratch.table.path(log::HINT), hint).unwrap();
        assert_eq!(scratch.ids(), [0, 1, 2], "{hint}");
    }
}

#[test]
fn manifest_of_a_later_format_is_refused() {
    let scratch = Scratch::with_ids(&[], &[0..1, 1..2]);
    fs::write(&scratch.stored("/manifest-")[1], r#"{"format":2}"#).unwrap();
    assert_fails(scratch.snapshot().manifest(), "uses format 2");
}
