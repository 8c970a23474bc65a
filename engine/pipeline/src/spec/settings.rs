//! One pipeline's settings, as a bundle, a settings file or a Spark spec spells them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use deltaic_sql::Span;

use super::ignored::near_miss;
use super::libraries::{Library, LibraryKind};
use super::substitution::Substitution;
use super::yaml::{Entry, Node};
use super::{Ignored, Libraries, Spec, locations};
use crate::alerts::{Alert, Notification};
use crate::definition::Scope;
use crate::names::{Namespace, is_folder_name};
use crate::{Error, Place, Problem};

const USED: [&str; 13] = [
    "name",
    "catalog",
    "schema",
    "target",
    "libraries",
    "configuration",
    "parameters",
    "development",
    "continuous",
    "event_log",
    "storage",
    "root_path",
    "notifications",
];
const FOREIGN: [&str; 5] = ["channel", "clusters", "environment", "tags", "trigger"];
const SPARK: [&str; 7] = ["name", "storage", "catalog", "database", "schema", "configuration", "libraries"];
/// The two spellings of the default schema.
const SCHEMA_KEYS: [&str; 2] = ["schema", "target"];
const SPARK_SCHEMA_KEYS: [&str; 2] = ["schema", "database"];
const LIBRARIES: [(&str, &str, LibraryKind); 3] = [
    ("glob", "include", LibraryKind::Glob),
    ("file", "path", LibraryKind::File),
    ("notebook", "path", LibraryKind::Notebook),
];

/// What is to be told of one pipeline of a bundle.
#[derive(Default)]
pub(super) struct Findings {
    pub problems: Vec<Problem>,
    /// By setting, those of storage, mounts and attachments. They concern the other pipelines too.
    pub of_locations: Vec<(String, Problem)>,
    pub ignored: Ignored,
}

/// What cannot be read is left out. So are the keys that the call has `replaced`, which may need a workspace.
pub(super) fn of_bundle(
    Entry { key, at, node }: &Entry,
    development: bool,
    substitution: &Substitution,
    replaced: &BTreeSet<String>,
) -> (Spec, Findings) {
    let mut findings = Findings::default();
    let Findings { problems, of_locations, ignored } = &mut findings;
    if !is_folder_name(key) {
        problems.push(Problem::new(format!("`{key}` cannot name a folder, as a pipeline's key must")).at(at));
    }
    ignored.all_but(node, &USED, &FOREIGN);
    let spec = Spec { name: key.to_owned(), development, ..Spec::default() };
    let reader = Reader { substitution: Some(substitution), replaced, problems, of_locations, ignored };
    (reader.read(node, at, SCHEMA_KEYS, spec), findings)
}

pub(super) fn of_json(file: &Node, unnamed: &str, ignored: &mut Ignored) -> Result<Spec, Vec<Problem>> {
    let node = file.get("spec").unwrap_or(file);
    if let Some(connector) = node.get("ingestion_definition").or(node.get("gateway_definition")) {
        return Err(vec![connector.problem("this pipeline is a managed connector, which cannot run here".into())]);
    }
    ignored.all_but(node, &USED, &FOREIGN);
    on_its_own(node, unnamed, SCHEMA_KEYS, ignored)
}

pub(super) fn of_spark(file: &Node, unnamed: &str, ignored: &mut Ignored) -> Result<Spec, Vec<Problem>> {
    let unexpected = file.entries("").unwrap_or_default().iter().filter(|entry| !SPARK.contains(&&*entry.key));
    let problems = Vec::from_iter(unexpected.map(|Entry { key, at, .. }| {
        Problem::new(format!("a pipeline spec has no field `{key}`"))
            .with_class("PIPELINE_SPEC_UNEXPECTED_FIELD")
            .with_choices(key, SPARK)
            .at(at)
    }));
    if problems.is_empty() {
        on_its_own(file, unnamed, SPARK_SCHEMA_KEYS, ignored).map(|spec| Spec { is_sparks: true, ..spec })
    } else {
        Err(problems)
    }
}

/// Without a key, a pipeline is stored under its name.
fn on_its_own(node: &Node, unnamed: &str, schema_keys: [&str; 2], ignored: &mut Ignored) -> Result<Spec, Vec<Problem>> {
    let (mut problems, of_locations, replaced) = (Vec::new(), &mut Vec::new(), &BTreeSet::new());
    let reader = Reader { substitution: None, replaced, problems: &mut problems, of_locations, ignored };
    let mut spec = reader.read(node, &node.at, schema_keys, Spec::default());
    problems.extend(of_locations.drain(..).map(|(_, problem)| problem));
    spec.name = spec.display_name.as_deref().unwrap_or(unnamed).replace(['/', '\\'], "_");
    if !is_folder_name(&spec.name) {
        let message = format!("`{}` cannot name a folder, as a pipeline's name must", spec.name.escape_debug());
        problems.push(node.get("name").unwrap_or(node).problem(message));
    }
    if problems.is_empty() { Ok(spec) } else { Err(problems) }
}

struct Reader<'a> {
    substitution: Option<&'a Substitution<'a>>,
    replaced: &'a BTreeSet<String>,
    problems: &'a mut Vec<Problem>,
    of_locations: &'a mut Vec<(String, Problem)>,
    ignored: &'a mut Ignored,
}

impl Reader<'_> {
    fn read(mut self, node: &Node, at: &Arc<Place>, schema_keys: [&str; 2], mut spec: Spec) -> Spec {
        if self.check(node.entries("a pipeline")).is_none() {
            return spec;
        }
        spec.display_name = self.word(node, "name").map(|(name, _)| name);
        spec.namespace = self.namespace(node, &schema_keys, &Namespace::default());
        let target = node.get("target").filter(|target| !target.is_null());
        let deprecated =
            |target: &Node| target.problem("the setting `target` is deprecated in favor of `schema`".into());
        spec.deprecations.extend(target.map(deprecated));
        spec.development = self.flag(node, "development").unwrap_or(spec.development);
        spec.continuous = self.flag(node, "continuous").unwrap_or(false);
        if !self.replaced.contains(locations::STORAGE) {
            spec.locations.extend(self.word(node, "storage").map(|storage| (locations::STORAGE.to_owned(), storage)));
        }
        for (key, (value, at)) in self.texts(node, "configuration") {
            if locations::is_setting(&key) {
                spec.locations.insert(locations::canonical(&key), (value, at));
            } else if let Err(Error::Refused(problems)) = Scope::check(&[(key.clone(), value.clone())].into()) {
                self.problems.extend(problems.into_iter().map(|problem| problem.at(&at)));
            } else {
                spec.conf.insert(key, value);
            }
        }
        spec.parameters = self.texts(node, "parameters").into_iter().map(|(key, (value, _))| (key, value)).collect();
        if let Some(log) =
            self.setting(node, "event_log").filter(|log| self.check(log.entries("`event_log`")).is_some())
        {
            self.ignored.all_but(&log, &["name", "catalog", "schema"], &[]);
            let namespace = self.namespace(&log, &["schema"], &spec.namespace);
            spec.event_log = self.word(&log, "name").and_then(|(name, at)| {
                self.check(namespace.complete(&[name], Span::default()).map_err(|fault| Problem::of(fault).at(&at)))
            });
        }
        spec.root_path = self.word(node, "root_path");
        spec.notifications = self.notifications(node);
        spec.libraries = Libraries::Listed(self.libraries(node), at.clone());
        spec
    }

    fn namespace(&mut self, node: &Node, schema_keys: &[&str], defaults: &Namespace) -> Namespace {
        let mut namespace = defaults.clone();
        if let Some((name, at)) = self.word(node, "catalog") {
            let named = Namespace::use_catalog(name.trim_matches('`'), Span::default());
            let named = self.check(named.map_err(|fault| Problem::of(fault).at(&at)));
            namespace.catalog = named.map_or(namespace.catalog, |named| named.catalog);
        }
        let schemas = Vec::from_iter(schema_keys.iter().filter_map(|key| self.word(node, key)));
        if let [(first, first_at), (second, at)] = &schemas[..]
            && !first.eq_ignore_ascii_case(second)
        {
            let message =
                format!("this sets the schema to `{second}`, and `schema` at {first_at} sets it to `{first}`");
            self.problems.push(Problem::new(message).with_help("use one of the two keys throughout").at(at));
        }
        if let Some((name, at)) = schemas.into_iter().next() {
            let named = namespace.use_schema(&[name.trim_matches('`').to_owned()], Span::default());
            namespace = self.check(named.map_err(|fault| Problem::of(fault).at(&at))).unwrap_or(namespace);
        }
        namespace
    }

    fn libraries(&mut self, node: &Node) -> Vec<Library> {
        let Some(list) = self.collection(node, "libraries") else { return Vec::new() };
        let (kinds, mut libraries) = (LIBRARIES.map(|(name, ..)| name), Vec::new());
        for item in self.check(list.items("`libraries`")).unwrap_or_default() {
            if ["jar", "maven", "whl"].iter().any(|kind| item.get(kind).is_some()) {
                self.ignored.all_but(item, &[], &[]);
                continue;
            }
            let Some(item) = self.resolved(item) else { continue };
            let found = LIBRARIES.iter().find_map(|&(name, key, kind)| Some((item.get(name)?.get(key)?, kind)));
            let malformed = || {
                let meant = item.entries("").ok().and_then(|entries| near_miss(&entries.first()?.key, &kinds));
                let forms = LIBRARIES.iter().filter(|(name, ..)| meant.is_none_or(|meant| meant == *name));
                let forms = Vec::from_iter(forms.map(|(name, key, _)| format!("`{name}: {{{key}: ...}}`")));
                item.problem("this library names no source".into()).with_help(format!("write {}", forms.join(" or ")))
            };
            libraries.extend(self.check(found.ok_or_else(malformed).and_then(|(path, kind)| {
                Ok(Library { kind, path: path.text("a library's path")?.to_owned(), at: path.at.clone() })
            })));
        }
        libraries
    }

    /// Recipients often come from a variable that only a deployment sets, and are then left out.
    fn notifications(&mut self, node: &Node) -> Vec<Notification> {
        let Some(list) = self.collection(node, "notifications") else { return Vec::new() };
        let (items, substitution) = (self.check(list.items("`notifications`")).unwrap_or_default(), self.substitution);
        let read = |item: &Node| {
            let resolve = |node: &Node| substitution.map_or_else(|| Ok(node.clone()), |it| it.resolve(node));
            let item = &if item.text("").is_ok() { resolve(item)? } else { item.clone() };
            item.entries("a notification")?;
            let (mut recipients, mut alerts) = (Vec::new(), Vec::new());
            if let Some(Ok(list)) = item.get("email_recipients").map(resolve) {
                for recipient in list.items("`email_recipients`")? {
                    recipients.push(recipient.text("a recipient")?.to_owned());
                }
            }
            if let Some(list) = item.get("alerts").map(resolve).transpose()? {
                for alert in list.items("`alerts`")? {
                    alerts.push(Alert::named(alert.text("an alert")?).map_err(|problem| problem.at(&alert.at))?);
                }
            }
            Ok(Notification { recipients, alerts })
        };
        items.iter().filter_map(|item| self.check(read(item))).collect()
    }

    /// Each value is resolved by itself, so that all their mistakes are told.
    fn texts(&mut self, node: &Node, key: &str) -> BTreeMap<String, (String, Arc<Place>)> {
        let Some(map) = self.collection(node, key) else { return BTreeMap::new() };
        let entries = self.check(map.entries(&format!("`{key}`"))).unwrap_or_default();
        let mut texts = BTreeMap::new();
        for Entry { key, node, .. } in entries {
            let setting = locations::canonical(key);
            if self.replaced.contains(&setting) {
                continue;
            }
            match self.text(key, node) {
                Ok(text) => _ = texts.insert(key.clone(), text),
                Err(problem) if locations::is_setting(key) => self.of_locations.push((setting, problem)),
                Err(problem) => self.problems.push(problem),
            }
        }
        texts
    }

    fn text(&self, key: &str, node: &Node) -> Result<(String, Arc<Place>), Problem> {
        let node = self.resolve(node).map_err(|problem| {
            let help = problem.help.as_ref().map(|help| format!("{help}. `--conf {key}=VALUE` replaces this setting"));
            Problem { help, ..problem }
        })?;
        let text = if locations::is_setting(key) { whole_text(key, &node)? } else { node.text(&format!("`{key}`"))? };
        Ok((text.to_owned(), node.at.clone()))
    }

    /// A map or a list as it is written, or the one that a reference stands for.
    fn collection(&mut self, node: &Node, key: &str) -> Option<Node> {
        let written = node.get(key)?;
        if written.text("").is_ok() { self.resolved(written) } else { Some(written.clone()) }
    }

    /// A whole text that is not empty.
    fn word(&mut self, node: &Node, key: &str) -> Option<(String, Arc<Place>)> {
        let node = self.setting(node, key)?;
        let text = self.check(whole_text(key, &node))?;
        (!text.is_empty()).then(|| (text.to_owned(), node.at.clone()))
    }

    fn flag(&mut self, node: &Node, key: &str) -> Option<bool> {
        let node = self.setting(node, key)?;
        self.check(node.flag(&format!("`{key}`")))
    }

    fn setting(&mut self, node: &Node, key: &str) -> Option<Node> {
        self.resolved(node.get(key)?)
    }

    fn resolved(&mut self, node: &Node) -> Option<Node> {
        self.check(self.resolve(node))
    }

    fn resolve(&self, node: &Node) -> Result<Node, Problem> {
        self.substitution.map_or_else(|| Ok(node.clone()), |substitution| substitution.resolve(node))
    }

    fn check<T>(&mut self, outcome: Result<T, Problem>) -> Option<T> {
        outcome.map_err(|problem| self.problems.push(problem)).ok()
    }
}

/// Of a setting that no pipeline parameter can complete.
fn whole_text<'n>(key: &str, node: &'n Node) -> Result<&'n str, Problem> {
    let text = node.text(&format!("`{key}`"))?;
    if text.contains("${") || text.contains("{{secrets/") {
        let problem = node.problem(format!("`{key}` has a substitution that is not known here: {text}"));
        return Err(problem.with_help("a bundle's variable is written ${var.NAME}"));
    }
    Ok(text)
}
