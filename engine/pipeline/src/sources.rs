//! A pipeline's source files.

use std::path::Path;
use std::sync::Arc;

use deltaic_sql::{Diagnostic, FileId, Span};
use serde_json::{Value, json};

use crate::spec::has_extension;
use crate::{Observer, Place, Problem, Project, jupyter, python};

/// A larger source is a data file under the wrong name.
const MAX_SOURCE_BYTES: u64 = 64 << 20;

#[derive(Clone, Default)]
pub(crate) struct Sources {
    /// By [`FileId`].
    files: Vec<Source>,
    pub python: python::Loaded,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Sql,
    Python,
    /// Python that is only imported.
    Module,
}

#[derive(Clone)]
struct Source {
    language: Language,
    name: Arc<str>,
    text: Arc<str>,
    /// If `text` was made from an `.ipynb`.
    cells: Vec<jupyter::Cell>,
}

impl Sources {
    /// Those that can be read. The others are told in `problems`.
    pub fn read(project: &Project, observer: &dyn Observer, problems: &mut Vec<Problem>) -> Self {
        let found = project.spec.libraries.find(project.folder(), &project.setup.mounts);
        found.notices.iter().for_each(|notice| observer.warning(notice));
        problems.extend(found.problems);
        let mut sources = Self::default();
        for path in found.paths {
            let name = path.strip_prefix(project.folder()).unwrap_or(&path).to_string_lossy();
            match read_source(&path) {
                Ok((language, text, cells)) => {
                    sources.files.push(Source { language, name: name.into(), text: text.into(), cells })
                }
                Err(reason) => problems.push(Problem::new(format!("cannot read {name}: {reason}"))),
            }
        }
        sources
    }

    pub fn add(&mut self, name: &str, text: &str) -> FileId {
        self.files.push(Source { language: Language::Sql, name: name.into(), text: text.into(), cells: Vec::new() });
        FileId(self.files.len() as u32 - 1)
    }

    pub fn add_module(&mut self, name: &str, text: &str) {
        self.files.push(Source { language: Language::Module, name: name.into(), text: text.into(), cells: Vec::new() });
    }

    pub fn next_file(&self) -> FileId {
        FileId(self.files.len() as u32)
    }

    fn written_in(&self, language: Language) -> impl Iterator<Item = (FileId, &Source)> {
        (0..).map(FileId).zip(&self.files).filter(move |(_, source)| source.language == language)
    }

    /// Of the SQL.
    pub fn texts(&self) -> impl Iterator<Item = (FileId, &str)> {
        self.written_in(Language::Sql).map(|(file, source)| (file, &*source.text))
    }

    pub fn is_sql(&self, at: Span) -> bool {
        self.files.get(at.file.0 as usize).is_some_and(|source| source.language == Language::Sql)
    }

    /// Whether there are datasets that are not known, because Python has not run.
    pub fn lacks_python(&self) -> bool {
        self.python.host.is_none() && self.written_in(Language::Python).next().is_some()
    }

    /// As the host takes them. A file that is no Jupyter notebook is one cell.
    pub fn python_files(&self, folder: &Path) -> Vec<Value> {
        let file = |(file, Source { name, text, cells, .. }): (FileId, &Source)| {
            let path = folder.join(&**name);
            let cells = match has_extension(&path, "ipynb") {
                true => cells.iter().map(|cell| json!([cell.number, cell.start, cell.text])).collect(),
                false => vec![json!([null, 0, text])],
            };
            json!({"number": file.0, "name": name, "path": path.to_string_lossy(), "cells": cells})
        };
        self.written_in(Language::Python).map(file).collect()
    }

    pub fn place(&self, at: Span) -> Option<Arc<Place>> {
        let Source { name, text, cells, .. } = self.files.get(at.file.0 as usize)?;
        let (file, text, start) = match cells[..cells.partition_point(|cell| cell.start <= at.start as usize)].last() {
            Some(cell) => (format!("{name}:cell {}", cell.number).into(), cell.text.clone(), cell.start),
            None => (name.clone(), text.clone(), 0),
        };
        let boundary = |offset: u32| text.floor_char_boundary(offset as usize - start);
        let bytes = boundary(at.start)..boundary(at.end.max(at.start));
        Some(Arc::new(Place { file, text, bytes }))
    }

    /// The file and line of each span. Spans in the order of the text take one pass over it.
    pub fn lines(&self, spans: impl Iterator<Item = Span>) -> impl Iterator<Item = (String, usize)> {
        let mut last: Option<(Arc<Place>, usize)> = None;
        spans.map(move |at| {
            let Some(place) = self.place(at) else { return Default::default() };
            let before = last.take().filter(|(it, _)| it.file == place.file && it.bytes.start <= place.bytes.start);
            let (from, line) = before.map_or((0, 1), |(before, line)| (before.bytes.start, line));
            let line = line + place.text[from..place.bytes.start].matches('\n').count();
            (last.insert((place, line)).0.file.to_string(), line)
        })
    }

    pub fn problem(&self, diagnostic: Diagnostic) -> Problem {
        let mut problem = Problem { place: self.place(diagnostic.at), ..Problem::of(diagnostic) };
        // A misplaced quote makes a word of a password, and a syntax error names the word.
        if let Some(place) = problem.place.as_ref().filter(|_| problem.class == Some("PARSE_SYNTAX_ERROR")) {
            let culprit = |text: &str| format!("`{}`", text.get(place.bytes.clone()).unwrap_or_default());
            problem.message = problem.message.replace(&culprit(&place.text), &culprit(&place.shown_text()));
        }
        problem
    }

    /// In the order of the text, each once: a view's mistake is met by every flow that reads the view.
    pub fn problems(&self, mut diagnostics: Vec<Diagnostic>) -> Vec<Problem> {
        diagnostics.sort_by(|a, b| (a.at, &a.message).cmp(&(b.at, &b.message)));
        diagnostics.dedup();
        diagnostics.into_iter().map(|diagnostic| self.problem(diagnostic)).collect()
    }

    pub fn notices(&self, diagnostics: Vec<Diagnostic>) -> Vec<Problem> {
        self.problems(diagnostics).into_iter().map(|notice| Problem { class: None, ..notice }).collect()
    }
}

fn read_source(path: &Path) -> Result<(Language, String, Vec<jupyter::Cell>), String> {
    if has_extension(path, "py") {
        Ok((Language::Python, read_text(path, MAX_SOURCE_BYTES)?, Vec::new()))
    } else if has_extension(path, "ipynb") {
        jupyter::export(&read_text(path, MAX_SOURCE_BYTES)?)
    } else if has_extension(path, "sql") {
        Ok((Language::Sql, read_text(path, MAX_SOURCE_BYTES)?, Vec::new()))
    } else {
        Err("a source is a .sql, a .py or an .ipynb file, and a spec a .yml or a .json file".into())
    }
}

/// Without its byte-order mark. Where lines end in a carriage return alone, they are given line feeds.
pub(crate) fn read_text(path: &Path, most_bytes: u64) -> Result<String, String> {
    match path.metadata().map_err(|error| error.to_string())? {
        file if !file.is_file() => return Err("it is no file".into()),
        file if file.len() > most_bytes => return Err(format!("it may hold at most {} MiB", most_bytes >> 20)),
        _ => {}
    }
    match encoding_rs::UTF_8.decode(&std::fs::read(path).map_err(|error| error.to_string())?) {
        (text, _, false) if has_bare_returns(&text) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        (text, _, false) => Ok(text.into_owned()),
        (_, _, true) => Err("it is not valid UTF-8; save it as UTF-8".into()),
    }
}

/// The first line decides, so that a carriage return within a string of any other file stays as it is.
fn has_bare_returns(text: &str) -> bool {
    text.find(['\r', '\n']).is_some_and(|end| text[end..].starts_with('\r') && !text[end..].starts_with("\r\n"))
}
