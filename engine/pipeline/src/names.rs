//! The names of datasets, and where in the storage each one lives.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use deltaic_sql::syntax::Ident;
use deltaic_sql::{Diagnostic, Span};
use deltaic_storage::store::{Store, is_url};
use deltaic_vector::DataType;
use parking_lot::Mutex;

/// What one part of a path may hold on common file systems.
const MAX_PART_BYTES: usize = 255;

/// `catalog.schema.table`, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct FullName {
    pub namespace: Namespace,
    pub table: String,
}

/// What completes a short name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(crate) struct Namespace {
    pub catalog: String,
    pub schema: String,
}

impl Default for Namespace {
    fn default() -> Self {
        Self { catalog: "main".into(), schema: "default".into() }
    }
}

impl Namespace {
    pub fn use_catalog(name: &str, at: Span) -> Result<Self, Diagnostic> {
        Ok(Self { catalog: catalog(name, at)?, ..Self::default() })
    }

    pub fn use_schema(&self, name: &[String], at: Span) -> Result<Self, Diagnostic> {
        match name {
            [] => Ok(self.clone()),
            [schema] => Ok(Self { catalog: self.catalog.clone(), schema: part(schema, at)? }),
            [own_catalog, schema] => Ok(Self { catalog: catalog(own_catalog, at)?, schema: part(schema, at)? }),
            _ => Err(Diagnostic::new(
                "REQUIRES_SINGLE_PART_NAMESPACE",
                "a name has at most a catalog and a schema before it",
                at,
            )),
        }
    }

    pub fn complete(&self, name: &[String], at: Span) -> Result<FullName, Diagnostic> {
        let (table, namespace) = without_live(name).split_last().expect("a name has at least one part");
        Ok(FullName { namespace: self.use_schema(namespace, at)?, table: part(table, at)? })
    }
}

/// Of a name on the command line.
pub(crate) fn name_parts(name: &str) -> Vec<String> {
    name.split('.').map(|part| part.trim().trim_matches('`').to_owned()).collect()
}

/// In backquotes, unless it can be read as nothing else.
pub(crate) fn identifier(part: &str) -> String {
    Ident { text: part.to_owned(), span: Span::default() }.to_string()
}

/// Unlike a type's display, it parses again whatever its fields are named.
pub(crate) fn type_in_sql(data_type: &DataType) -> String {
    match data_type {
        DataType::Array(element) => format!("ARRAY<{}>", type_in_sql(element)),
        DataType::Map(key, value) => format!("MAP<{}, {}>", type_in_sql(key), type_in_sql(value)),
        DataType::Struct(fields) => {
            let fields = fields.iter().map(|it| format!("{}: {}", identifier(&it.name), type_in_sql(&it.data_type)));
            format!("STRUCT<{}>", Vec::from_iter(fields).join(", "))
        }
        plain => plain.to_string().to_uppercase(),
    }
}

/// The older `LIVE.t` is `t`.
pub(crate) fn without_live(name: &[String]) -> &[String] {
    match name {
        [first, rest @ ..] if !rest.is_empty() && first.eq_ignore_ascii_case("live") => rest,
        _ => name,
    }
}

pub(crate) fn live_deprecation(name: &[String], at: Span) -> Option<Diagnostic> {
    let message = "the schema `LIVE` is deprecated, and a name means the same without it";
    (without_live(name).len() < name.len()).then(|| Diagnostic::new("DEPRECATED", message, at))
}

fn catalog(name: &str, at: Span) -> Result<String, Diagnostic> {
    part(if name.eq_ignore_ascii_case("spark_catalog") { "main" } else { name }, at)
}

/// A part becomes a folder's name, and is joined to the others by dots.
fn part(name: &str, at: Span) -> Result<String, Diagnostic> {
    let lower = name.to_lowercase();
    if is_folder_name(&lower) && !lower.contains('.') {
        return Ok(lower);
    }
    let rule = format!("a name has 1 to {MAX_PART_BYTES} bytes, and no dot, slash or control character");
    Err(Diagnostic::new(
        "INVALID_SCHEMA_OR_RELATION_NAME",
        format!("`{}` is not a valid name", name.escape_debug()),
        at,
    )
    .with_help(rule))
}

pub(crate) fn is_folder_name(name: &str) -> bool {
    (1..=MAX_PART_BYTES).contains(&name.len())
        && !matches!(name, "." | "..")
        && !name.contains(|letter: char| letter.is_control() || matches!(letter, '/' | '\\'))
}

impl FullName {
    pub fn parts(&self) -> [&str; 3] {
        [&self.namespace.catalog, &self.namespace.schema, &self.table]
    }

    fn path(&self) -> String {
        self.parts().join("/")
    }
}

impl fmt::Display for FullName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.namespace.catalog, self.namespace.schema, self.table)
    }
}

/// The layout of a storage.
#[derive(Clone)]
pub(crate) struct Layout {
    pub storage: String,
    /// The folders of outside catalogs, schemas and tables, by the parts of their names. Nothing there is written.
    pub attachments: BTreeMap<Vec<String>, String>,
    folders: Arc<Folders>,
}

impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        (&self.storage, &self.attachments) == (&other.storage, &other.attachments)
    }
}

impl Layout {
    pub fn new(storage: String, attachments: BTreeMap<Vec<String>, String>, store: Arc<dyn Store>) -> Self {
        Self { storage, attachments, folders: Arc::new(Folders { store, listed: Mutex::default() }) }
    }

    pub fn tables(&self) -> String {
        format!("{}/tables", self.storage)
    }

    pub fn private_tables(&self, pipeline: &str) -> String {
        format!("{}/private", self.pipeline(pipeline))
    }

    pub fn schema(&self, namespace: &Namespace) -> String {
        self.attached(&[&namespace.catalog, &namespace.schema])
            .unwrap_or_else(|| format!("{}/{}/{}", self.tables(), namespace.catalog, namespace.schema))
    }

    pub fn table(&self, name: &FullName) -> String {
        self.attached(&name.parts()).unwrap_or_else(|| format!("{}/{}", self.tables(), name.path()))
    }

    /// Where `name` leads, if it or its schema or its catalog is attached.
    pub fn attached(&self, name: &[&str]) -> Option<String> {
        let starts = |(parts, _): &(&Vec<String>, _)| name.get(..parts.len()).is_some_and(|start| start == *parts);
        let (parts, folder) = self.attachments.iter().rfind(starts)?;
        let enter = |folder: String, part: &&str| {
            format!("{folder}/{}", self.folders.entry(&folder, part).as_deref().unwrap_or(part))
        };
        Some(name[parts.len()..].iter().fold(folder.clone(), enter))
    }

    /// The storage that `name` is attached from, if it is, and its folder is among the `tables` of one.
    pub fn outside(&self, name: &FullName) -> Option<Self> {
        let (storage, _) = self.origin(&name.parts())?;
        // What that storage lacks, its own pipelines must have had attached.
        let mut attachments = self.attachments.clone();
        attachments.retain(|parts, _| self.folders.entry(&format!("{storage}/tables"), &parts[0]).is_none());
        Some(Self { storage, attachments, folders: self.folders.clone() })
    }

    /// That storage, and the rest of the path after its `tables`.
    fn origin(&self, name: &[&str]) -> Option<(String, String)> {
        let folder = self.attached(name)?;
        let (start, rest) = folder.split_at(folder.rmatch_indices('/').nth(name.len() - 1)?.0);
        Some((start.strip_suffix("/tables")?.to_owned(), rest.to_owned()))
    }

    /// However the table at `root` was reached.
    pub fn is_read_only(&self, root: &str) -> bool {
        self.attachments.values().any(|folder| real(root).starts_with(real(folder)))
    }

    pub fn views(&self) -> String {
        format!("{}/views", self.storage)
    }

    pub fn view(&self, name: &FullName) -> String {
        format!("{}/view.json", self.views_under(&name.parts()))
    }

    /// The folder for a schema's views, or for one of them.
    pub fn views_under(&self, name: &[&str]) -> String {
        match self.origin(name) {
            Some((storage, rest)) => format!("{storage}/views{rest}"),
            None => format!("{}/{}", self.views(), name.join("/")),
        }
    }

    pub fn private_table(&self, pipeline: &str, name: &FullName) -> String {
        format!("{}/{}", self.private_tables(pipeline), name.path())
    }

    pub fn event_log(&self, pipeline: &str) -> String {
        format!("{}/event_log", self.pipeline(pipeline))
    }

    pub fn lock(&self, pipeline: &str) -> String {
        format!("{}/lock", self.pipeline(pipeline))
    }

    /// There from the start of an update until the event log has its end.
    pub fn open_update(&self, pipeline: &str) -> String {
        format!("{}/update.json", self.pipeline(pipeline))
    }

    pub fn sent_alerts(&self, pipeline: &str, channel: &str) -> String {
        format!("{}/alerts/{pipeline}/{channel}.json", self.storage)
    }

    pub fn pipelines(&self) -> String {
        format!("{}/pipelines", self.storage)
    }

    fn pipeline(&self, name: &str) -> String {
        format!("{}/{name}", self.pipelines())
    }
}

/// What is in outside folders.
struct Folders {
    store: Arc<dyn Store>,
    /// Those in buckets are listed once.
    listed: Mutex<HashMap<String, Vec<String>>>,
}

impl Folders {
    /// How `folder` spells `name`. Names ignore case, and another tool's folders may have capitals.
    fn entry(&self, folder: &str, name: &str) -> Option<String> {
        let find = |names: &Vec<String>| {
            names.iter().filter(|own| own.to_lowercase() == name).min_by_key(|own| *own != name).cloned()
        };
        if !is_url(folder) {
            let is_exact = Path::new(folder).join(name).exists();
            return if is_exact { Some(name.to_owned()) } else { find(&self.store.list(folder, "").ok()?) };
        }
        let mut listed = self.listed.lock();
        if !listed.contains_key(folder) {
            listed.insert(folder.to_owned(), self.store.list(folder, "").ok()?);
        }
        find(&listed[folder])
    }
}

/// Without links and `..`, though its end may not exist yet.
fn real(path: &str) -> PathBuf {
    if let Some((_, in_bucket)) = path.split_once("://").filter(|_| is_url(path)) {
        // A bucket has several schemes, and an Azure account two hosts.
        return in_bucket.replacen(".blob.", ".dfs.", 1).into();
    }
    let path = Path::new(path);
    let of_existing = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(of_existing).unwrap_or_else(|| path.into())
}
