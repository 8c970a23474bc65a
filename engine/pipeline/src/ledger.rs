//! The files that a stream has read: a keyspace from each path, below the source's root, to its size and time.

use std::collections::BTreeMap;

use deltaic_storage::Result;
use deltaic_storage::state::{Keyspace, Shard, StateFolder};
use deltaic_storage::store::FileInfo;

pub(crate) struct Ledger<'a> {
    pub folder: &'a StateFolder,
    /// The source's root.
    pub root: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Seen {
    Never,
    AsItIs,
    /// With another size or time.
    Changed,
}

pub(crate) fn keyspace_name(flow: &str, input: &str) -> String {
    format!("{flow} {input}")
}

impl Ledger<'_> {
    /// For each of `files`.
    pub fn look_up(&self, keyspace: &Keyspace, files: &[FileInfo]) -> Result<Vec<Seen>> {
        let (reader, mut seen) = (self.folder.reader(keyspace), vec![Seen::Never; files.len()]);
        for entries in self.sorted(files).chunk_by(|a, b| a.0 == b.0) {
            let keys: Vec<_> = entries.iter().map(|(_, key, _)| *key).collect();
            reader.probe(entries[0].0, &keys, |key, stored| {
                let file = entries[key].2;
                seen[file] = if stored == value(&files[file]) { Seen::AsItIs } else { Seen::Changed };
            })?;
        }
        Ok(seen)
    }

    pub fn record(&self, keyspace: &mut Keyspace, files: &[FileInfo]) -> Result<()> {
        let mut writer = self.folder.writer();
        self.sorted(files)
            .into_iter()
            .try_for_each(|(shard, key, file)| writer.put(shard, key, &value(&files[file])))?;
        keyspace.push_layer(writer.finish()?.into_iter().collect());
        Ok(())
    }

    /// The paths of the files that `now` has, and that `then` lacks or has as they were before a change.
    pub fn read_since(&self, now: &Keyspace, then: &Keyspace) -> Result<Vec<String>> {
        let (now, then) = (self.entries(now)?, self.entries(then)?);
        Ok(now.iter().filter(|(key, value)| then.get(*key) != Some(value)).map(|(key, _)| self.path(key)).collect())
    }

    /// The paths of the files that were read and are not among `files`, and whether any that is has changed since.
    pub fn compare(&self, keyspace: &Keyspace, files: &[FileInfo]) -> Result<(Vec<String>, bool)> {
        let (mut read, mut has_changed) = (self.entries(keyspace)?, false);
        for file in files {
            has_changed |= read.remove(self.key(file)).is_some_and(|stored| stored != value(file));
        }
        Ok((read.keys().map(|key| self.path(key)).collect(), has_changed))
    }

    fn entries(&self, keyspace: &Keyspace) -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
        let (reader, mut entries) = (self.folder.reader(keyspace), BTreeMap::new());
        for shard in Shard::all() {
            reader.scan(shard, &[], |key, value| {
                entries.insert(key.to_vec(), value.to_vec());
                Ok(())
            })?;
        }
        Ok(entries)
    }

    fn key<'f>(&self, file: &'f FileInfo) -> &'f [u8] {
        file.path.strip_prefix(self.root).unwrap_or(&file.path).trim_start_matches('/').as_bytes()
    }

    fn path(&self, key: &[u8]) -> String {
        let path = format!("{}/{}", self.root.trim_end_matches('/'), String::from_utf8_lossy(key));
        path.trim_end_matches('/').to_owned()
    }

    /// Each file's shard, key and place in `files`.
    fn sorted<'f>(&self, files: &'f [FileInfo]) -> Vec<(Shard, &'f [u8], usize)> {
        let keys = files.iter().map(|file| self.key(file));
        let mut entries: Vec<_> = keys.enumerate().map(|(file, key)| (Shard::of(key), key, file)).collect();
        entries.sort_unstable();
        entries
    }
}

fn value(file: &FileInfo) -> [u8; 16] {
    (u128::from(file.modified.cast_unsigned()) << 64 | u128::from(file.size)).to_le_bytes()
}
