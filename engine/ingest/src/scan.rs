//! Reading a set of files, a morsel at a time, from any number of threads.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_array::Array;
use arrow_select::concat::concat;
use deltaic_storage::store::{FileInfo, Store};
use deltaic_vector::Batch;
use parking_lot::Mutex;

use crate::csv::CsvFile;
use crate::json::JsonFile;
use crate::morsel::{self, Morsel, Part};
use crate::names::same_name;
use crate::notes::{Cause, Note, Notes};
use crate::options::Format;
use crate::plain::{self, TextFile};
use crate::rows::Rows;
use crate::schema::Surprise;
use crate::target::Target;
use crate::text::Text;
use crate::typed::{self, TypedFile};
use crate::xml::XmlFile;
use crate::{Error, FileSchema, FileSource, Result, parquet};

pub struct FileScan {
    store: Arc<dyn Store>,
    files: Vec<FileInfo>,
    format: Format,
    target: Target,
    morsels: Vec<Morsel>,
    /// What inference had to say about these files.
    surprises: Vec<Surprise>,
    /// By file and slice, so that a morsel that is read twice counts once.
    notes: Mutex<BTreeMap<(usize, u64), Notes>>,
}

impl FileScan {
    pub(crate) fn plan(
        source: &FileSource,
        store: Arc<dyn Store>,
        schema: &FileSchema,
        files: &[FileInfo],
        columns: &[usize],
    ) -> Result<Self> {
        let format = source.format(files)?;
        let target = Target::new(source, schema, columns);
        let morsels = match format {
            Format::Parquet => parquet::morsels(store.as_ref(), files, &source.options),
            _ => morsel::of_text(store.as_ref(), files, format, &source.options, Some(&target)),
        };
        Ok(Self {
            surprises: schema.surprises_in(files).cloned().collect(),
            target,
            files: files.to_vec(),
            notes: Mutex::default(),
            store: morsel::reading_ahead(&*store, files, format, &source.options).unwrap_or(store),
            format,
            morsels,
        })
    }

    /// Morsels follow the order of the files and of the records in them.
    pub fn morsels(&self) -> usize {
        self.morsels.len()
    }

    /// The batches of one morsel. They end after an error.
    pub fn read(&self, morsel: usize) -> Result<impl Iterator<Item = Result<Batch>> + '_> {
        let parts = self.morsels[morsel].as_slice();
        let mut reader = Reader { scan: self, parts, open: None, rows: Rows::new(&self.target) };
        Ok(std::iter::from_fn(move || {
            let batch = if self.format.is_typed() { reader.next_of_typed() } else { reader.next_of_text() };
            batch.map_err(|error| reader.fail(error)).transpose()
        }))
    }

    /// One for each file and cause, of the morsels that have been read.
    pub fn warnings(&self) -> Vec<String> {
        let mut merged: BTreeMap<(usize, &Cause), (u64, Note)> = BTreeMap::new();
        let notes = self.notes.lock();
        for (&(file, slice), notes) in notes.iter() {
            for (cause, note) in &notes.0 {
                match merged.entry((file, cause)) {
                    Entry::Vacant(entry) => _ = entry.insert((slice, note.clone())),
                    Entry::Occupied(entry) => entry.into_mut().1.count += note.count,
                }
            }
        }
        let mut told = BTreeSet::new();
        merged.retain(|(_, cause), _| match cause {
            Cause::Zeros(column) if self.surprises.iter().any(|it| same_name(&it.column, column)) => false,
            Cause::Zeros(_) | Cause::OtherNames(_) | Cause::UnlikeSpark(_) => told.insert(*cause),
            _ => true,
        });
        let mut counted = BTreeMap::new();
        let warning = |((file, cause), (slice, mut note)): ((usize, &Cause), (u64, Note))| {
            let path = &self.files[file].path;
            let count = || morsel::lines_before(self.store.as_ref(), path, slice).ok();
            match if note.line > 0 { *counted.entry((file, slice)).or_insert_with(count) } else { None } {
                Some(lines_before) => note.line += lines_before,
                None => note.line = 0,
            }
            note.warning(cause, path)
        };
        self.surprises.iter().map(|it| it.warning.clone()).chain(merged.into_iter().map(warning)).collect()
    }
}

struct Reader<'a> {
    scan: &'a FileScan,
    /// The parts that are not finished. The first may be open.
    parts: &'a [Part],
    open: Option<Open<'a>>,
    /// For a typed file it only holds the notes.
    rows: Rows<'a>,
}

enum Open<'a> {
    Json(Box<JsonFile<'a>>),
    Csv(Box<CsvFile<'a>>),
    Xml(Box<XmlFile<'a>>),
    Text(Box<TextFile<'a>>),
    Typed(Box<TypedFile<'a>>),
}

impl<'a> Reader<'a> {
    fn next_of_text(&mut self) -> Result<Option<Batch>> {
        while let Some(part) = self.parts.first() {
            if self.open.is_none() {
                self.open = self.open_text(part)?;
            }
            let (more, damage) = match &mut self.open {
                Some(Open::Json(file)) => (file.read(&mut self.rows)?, &file.text.damage),
                Some(Open::Csv(file)) => (file.read(&mut self.rows)?, &file.records.text.damage),
                Some(Open::Xml(file)) => (file.read(&mut self.rows)?, &file.text.damage),
                Some(Open::Text(file)) => (file.read(&mut self.rows)?, &file.text.damage),
                _ => (false, &None),
            };
            if !more {
                if let Some(reason) = damage {
                    note_ignored(&mut self.rows.notes, reason);
                }
                self.close(part)?;
            }
            if self.rows.is_full()
                && let Some(batch) = self.rows.finish_batch()?
            {
                return Ok(Some(batch));
            }
        }
        if self.rows.len() == 0 { Ok(None) } else { self.rows.finish_batch() }
    }

    /// `None` where nothing is left to read.
    fn open_text(&mut self, part: &Part) -> Result<Option<Open<'a>>> {
        let FileScan { store, files, target, format, .. } = self.scan;
        let (info, options) = (&files[part.file], target.options.as_ref());
        let Some(file) = morsel::open(store.as_ref(), &info.path, options)? else {
            note_ignored(&mut self.rows.notes, "it does not exist");
            return Ok(None);
        };
        if file.size() != info.size {
            return Err(Error::Changed { path: info.path.clone() });
        }
        self.rows.start_file(info, &part.slice)?;
        Ok(match format {
            Format::Csv => {
                let file = CsvFile::open(&info.path, file, &part.slice, options, Some(target), &mut self.rows.notes)?;
                file.check_columns(target)?;
                Some(Open::Csv(Box::new(file)))
            }
            Format::Xml => Some(Open::Xml(Box::new(XmlFile::open(&info.path, file, options)?))),
            Format::Text => {
                let text = Text::open(&info.path, file.clone(), part.slice.bytes(file.as_ref())?, options)?;
                Some(Open::Text(Box::new(TextFile::new(text, target)?)))
            }
            Format::Binary => plain::read_binary(info, file.as_ref(), &mut self.rows).map(|()| None)?,
            _ => JsonFile::open(&info.path, file, &part.slice, options)?.map(|file| Open::Json(Box::new(file))),
        })
    }

    /// The small batches of small files are joined.
    fn next_of_typed(&mut self) -> Result<Option<Batch>> {
        let (mut batches, mut rows) = (Vec::new(), 0);
        while let Some(part) = self.parts.first().filter(|_| 2 * rows < self.scan.target.batch_rows()) {
            match self.read_typed(part) {
                Ok(Some(batch)) => {
                    rows += batch.rows();
                    batches.push(batch);
                }
                Ok(None) => self.close(part)?,
                Err(Error::Storage(error)) if typed::is_ignored(&error, &self.scan.target.options) => {
                    note_ignored(&mut self.rows.notes, &error.to_string());
                    self.close(part)?;
                }
                Err(error) => return Err(error),
            }
        }
        let [first, _, ..] = batches.as_slice() else { return Ok(batches.pop()) };
        let column =
            |at: usize| concat(&batches.iter().map(|batch| &*batch.columns()[at]).collect::<Vec<&dyn Array>>());
        Ok(Some(Batch::new((0..first.columns().len()).map(column).collect::<Result<_, _>>()?, rows)))
    }

    fn read_typed(&mut self, part: &Part) -> Result<Option<Batch>> {
        let FileScan { store, files, target, format, .. } = self.scan;
        let notes = &mut self.rows.notes;
        let mut file = match self.open.take() {
            Some(Open::Typed(file)) => file,
            _ => Box::new(TypedFile::open(store.as_ref(), &files[part.file], &part.slice, *format, target, notes)?),
        };
        let batch = file.next(notes)?;
        self.open = Some(Open::Typed(file));
        Ok(batch)
    }

    fn close(&mut self, part: &Part) -> Result<()> {
        if self.has_changed(part) {
            return Err(Error::Changed { path: self.scan.files[part.file].path.clone() });
        }
        self.hand_in_notes();
        self.open = None;
        self.parts = &self.parts[1..];
        Ok(())
    }

    /// Whether the file is no longer as it was listed. One that is gone has been read from an open handle, whole.
    fn has_changed(&self, part: &Part) -> bool {
        let listed = &self.scan.files[part.file];
        self.scan.store.info(&listed.path).is_ok_and(|now| (now.size, now.modified) != (listed.size, listed.modified))
    }

    fn hand_in_notes(&mut self) {
        if let Some(part) = self.parts.first().filter(|_| !self.rows.notes.0.is_empty()) {
            let mut all = self.scan.notes.lock();
            all.insert((part.file, part.slice.start()), std::mem::take(&mut self.rows.notes));
        }
    }

    /// Ends the morsel. A file that is being written looks damaged, so the change is what is reported.
    fn fail(&mut self, error: Error) -> Error {
        self.rows = Rows::new(&self.scan.target);
        match std::mem::take(&mut self.parts).first() {
            Some(part) if self.has_changed(part) => Error::Changed { path: self.scan.files[part.file].path.clone() },
            Some(part) => morsel::locate(error, self.scan.store.as_ref(), &part.slice),
            None => error,
        }
    }
}

/// A query with a limit stops early, and still tells of what it read.
impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.hand_in_notes();
    }
}

fn note_ignored(notes: &mut Notes, reason: &str) {
    notes.add(Cause::Skipped("ignored"), 0, || {
        format!("what cannot be read is left out, under `ignoreCorruptFiles` or `ignoreMissingFiles`: {reason}")
    });
}
