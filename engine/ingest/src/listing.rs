//! Finding files: globs, and the names that are never read.

use deltaic_sql::{Diagnostic, FileRead, Span};
use deltaic_storage::store::{FileInfo, Store};
use globset::{GlobBuilder, GlobMatcher};

use crate::Result;
use crate::options::{FileFilter, mistake};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// What programs call a file until they have written all of it.
const UNFINISHED: [&str; 3] = [".tmp", ".part", ".crdownload"];

#[derive(Clone)]
pub(crate) struct Listing {
    /// The path up to the first name with a wildcard.
    pub root: String,
    /// A path below the root has to match one of these, if there is any.
    globs: Vec<GlobMatcher>,
    /// What a folder has to match at each depth, where the glob tells.
    levels: Vec<GlobMatcher>,
    name: Option<GlobMatcher>,
    /// The endings of [`UNFINISHED`] that no glob asks for.
    unfinished: Vec<&'static str>,
    filter: FileFilter,
}

impl Listing {
    pub fn new(read: &FileRead, absolute_path: &str, filter: &FileFilter) -> Result<Self, Diagnostic> {
        // The folder that a relative path starts from is no pattern, whatever its name.
        let written_from = absolute_path.strip_suffix(read.path.trim_start_matches("./")).map_or(0, str::len);
        let wildcard = absolute_path[written_from..].find(WILDCARDS).filter(|_| read.path.contains(WILDCARDS));
        let (root, pattern) = match wildcard {
            Some(at) => absolute_path.split_at(absolute_path[..written_from + at].rfind('/').map_or(0, |at| at + 1)),
            None => (absolute_path, ""),
        };
        let bare = pattern.trim_end_matches('/');
        let patterns = match (bare, filter.strict_globs) {
            ("", _) => vec![],
            (_, false) => vec![format!("{}*", bare.trim_end_matches('*'))],
            (_, true) if bare.len() < pattern.len() => vec![format!("{bare}/**")],
            (_, true) => vec![bare.to_owned(), format!("{bare}/**")],
        };
        let levels = bare.split('/').take_while(|level| filter.strict_globs && !level.is_empty() && *level != "**");
        let name = filter.name_pattern.as_ref();
        let is_asked_for = |ending: &str| {
            let mut patterns = name.iter().map(|option| option.value.as_str()).chain([pattern]);
            patterns.any(|pattern| pattern.split(['{', ',', '}']).any(|choice| format!(".{choice}").ends_with(ending)))
        };
        Ok(Self {
            root: Some(root.trim_end_matches('/')).filter(|root| !root.is_empty()).unwrap_or("/").to_owned(),
            globs: patterns.iter().map(|text| glob(text, filter.strict_globs, read.at)).collect::<Result<_, _>>()?,
            levels: levels.map_while(|level| glob(level, true, read.at).ok()).collect(),
            name: name.map(|option| glob(&option.value, true, option.at)).transpose()?,
            unfinished: UNFINISHED.into_iter().filter(|ending| !is_asked_for(ending)).collect(),
            filter: filter.clone(),
        })
    }

    pub fn list(&self, store: &dyn Store) -> Result<Vec<FileInfo>> {
        let mut files = store.walk(&self.root, &|folder| self.enters(folder))?.unwrap_or_default();
        files.retain(|file| self.takes(file));
        files.sort_unstable_by(|a, b| (a.modified, &a.path).cmp(&(b.modified, &b.path)));
        Ok(files)
    }

    pub fn has_place(&self, store: &dyn Store) -> Result<bool> {
        Ok(self.globs.is_empty() && store.walk(&self.root, &|_| false)?.is_some())
    }

    /// Empty for the root itself.
    pub fn below_root<'a>(&self, path: &'a str) -> &'a str {
        path.strip_prefix(&self.root).unwrap_or(path).trim_start_matches('/')
    }

    fn enters(&self, folder: &str) -> bool {
        let names = || folder.split('/').filter(|name| !name.is_empty());
        !names().any(|name| name.starts_with('.') || (name.starts_with('_') && !name.contains('=')))
            && names().zip(&self.levels).all(|(name, level)| level.is_match(name))
    }

    fn takes(&self, file: &FileInfo) -> bool {
        let path = self.below_root(&file.path);
        let name = file.path.rsplit('/').next().unwrap_or_default();
        let is_hidden = name.starts_with(['.', '_']) || name.starts_with("~$");
        let is_unfinished = name.ends_with("._COPYING_") || self.unfinished.iter().any(|end| name.ends_with(end));
        file.size > 0
            && (path.is_empty() || !(is_hidden || is_unfinished))
            && (self.globs.is_empty() || self.globs.iter().any(|glob| glob.is_match(path)))
            && self.name.as_ref().is_none_or(|glob| glob.is_match(name))
            && self.filter.modified_after.is_none_or(|after| file.modified > after)
            && self.filter.modified_before.is_none_or(|before| file.modified < before)
    }
}

fn glob(pattern: &str, within_level: bool, at: Span) -> Result<GlobMatcher, Diagnostic> {
    const LONGEST: usize = 4096;
    if pattern.len() > LONGEST {
        return Err(mistake(format!("a glob may have at most {LONGEST} bytes"), at));
    }
    let glob = GlobBuilder::new(pattern).literal_separator(within_level).empty_alternates(true).build();
    glob.map(|glob| glob.compile_matcher()).map_err(|error| mistake(error.to_string(), at))
}
