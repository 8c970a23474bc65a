use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::{LocalStore, Put, Store};
use crate::Error;

fn scratch() -> (TempDir, String, LocalStore) {
    let folder = TempDir::new().unwrap();
    let root = folder.path().to_str().unwrap().to_owned();
    (folder, root, LocalStore::default())
}

fn walked(store: &LocalStore, root: &str, enter: &(dyn Fn(&str) -> bool + Sync)) -> Vec<String> {
    let files = store.walk(root, enter).unwrap().unwrap();
    let mut paths: Vec<_> = files.iter().map(|file| file.path[root.len() + 1..].to_owned()).collect();
    paths.sort();
    paths
}

#[test]
fn one_of_many_racing_puts_wins_and_leaves_only_its_file() {
    let (_folder, root, store) = scratch();
    let path = format!("{root}/a/b/commit");
    let puts: Vec<_> = std::thread::scope(|scope| {
        let (store, path) = (&store, &path);
        let racers: Vec<_> = (0..8).map(|n| scope.spawn(move || store.put_if_absent(path, vec![n].into()))).collect();
        racers.into_iter().map(|racer| racer.join().unwrap().unwrap()).collect()
    });
    let winners: Vec<u8> = (0..8).filter(|n| puts[usize::from(*n)] == Put::Created).collect();
    assert_eq!(fs::read(&path).unwrap(), winners);
    assert_eq!(store.list(&format!("{root}/a/b"), "").unwrap(), ["commit"]);
}

#[test]
fn upload_stays_only_if_finished() {
    let (_folder, root, store) = scratch();
    let mut kept = store.create(&format!("{root}/new/kept")).unwrap();
    kept.write_all(b"rows").unwrap();
    kept.finish().unwrap();
    store.create(&format!("{root}/new/dropped")).unwrap().write_all(b"rows").unwrap();
    assert_eq!(walked(&store, &root, &|_| true), ["new/kept"]);
    assert!(store.create(&format!("{root}/new/kept")).is_err());
    store.sync(&[format!("{root}/new/kept")]).unwrap();
    assert!(matches!(store.sync(&[format!("{root}/new/dropped")]), Err(Error::NotFound { .. })));
}

#[test]
fn listing_is_sorted_and_starts_after_a_name() {
    let (_folder, root, store) = scratch();
    for name in ["c", "a", "bb", "b"] {
        store.replace(&format!("{root}/{name}"), name.into()).unwrap();
    }
    assert_eq!(store.list(&root, "b").unwrap(), ["bb", "c"]);
    assert!(store.list(&format!("{root}/none"), "").unwrap().is_empty());
}

#[test]
fn entries_are_the_files_and_folders_of_one_level() {
    let (_folder, root, store) = scratch();
    for name in ["empty", "below/file"] {
        store.replace(&format!("{root}/{name}"), "".into()).unwrap();
    }
    let empty = format!("{root}/empty");
    assert_eq!(store.entries(&root).unwrap(), (vec![store.info(&empty).unwrap()], vec!["below".to_owned()]));
}

#[test]
fn range_of_a_file_that_shrank_is_an_error() {
    let (_folder, root, store) = scratch();
    let path = format!("{root}/file");
    fs::write(&path, "0123456789").unwrap();
    let file = store.open(&path).unwrap();
    assert_eq!(file.read_ranges(&[7..10, 0..2]).unwrap(), ["789", "01"]);
    assert!(matches!(file.read_range(5..u64::MAX), Err(Error::Damaged { .. })));
    fs::write(&path, "01").unwrap();
    assert!(matches!(file.read_range(0..5), Err(Error::Damaged { .. })));
}

#[test]
fn walk_follows_links_and_gives_each_folder_once() {
    let (_folder, top, store) = scratch();
    for path in ["in/z/1", "in/z/skip/2", "out/3"] {
        store.replace(&format!("{top}/{path}"), "x".into()).unwrap();
    }
    for (link, target) in [("a", "z"), ("z/up", ".."), ("far", "../out"), ("file", "z/1"), ("me", "me"), ("no", "x")] {
        symlink(target, format!("{top}/in/{link}")).unwrap();
    }
    let enter = |folder: &str| folder != "z/skip";
    assert_eq!(walked(&store, &format!("{top}/in"), &enter), ["far/3", "file", "z/1"]);
    assert_eq!(store.walk(&format!("{top}/out/3"), &enter).unwrap().unwrap()[0].size, 1);
    assert_eq!(store.walk(&format!("{top}/none"), &enter).unwrap(), None);
}

#[test]
fn walk_gives_every_file_of_a_large_folder_once() {
    let (_folder, root, store) = scratch();
    let names: Vec<_> = (0..2100).map(|number| format!("{number:04}")).collect();
    names.iter().for_each(|name| fs::write(format!("{root}/{name}"), "").unwrap());
    assert_eq!(walked(&store, &root, &|_| true), names);
}

#[test]
fn walk_passes_over_a_folder_that_vanishes() {
    let (_folder, root, store) = scratch();
    for path in ["gone/1", "stays"] {
        store.replace(&format!("{root}/{path}"), "x".into()).unwrap();
    }
    let remove = |folder: &str| fs::remove_dir_all(format!("{root}/{folder}")).is_ok();
    assert_eq!(walked(&store, &root, &remove), ["stays"]);
}

#[test]
fn lock_is_held_until_dropped() {
    let (_folder, root, store) = scratch();
    let path = format!("{root}/locks/run");
    let held = store.try_lock(&path).unwrap();
    assert!(held.is_some() && store.try_lock(&path).unwrap().is_none());
    drop(held);
    assert!(store.try_lock(&path).unwrap().is_some());
}
