//! What a project's own files say of its pipelines: a bundle, a Spark spec, a settings file, or nothing at all.
//!
//! `yaml` reads each file into nodes that know their places. `bundle` merges a bundle's files and its target, and
//! `substitution` fills in `${...}` from its `variables`. `settings` turns one pipeline's nodes into a [`Spec`], whose
//! `libraries` are looked for only when its sources are wanted. `locations` settles storage, mounts and attachments.

mod bundle;
mod ignored;
mod libraries;
mod locations;
mod settings;
mod substitution;
mod variables;
mod yaml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignored::Ignored;
pub(crate) use ignored::near_miss;
pub(crate) use libraries::{Libraries, has_extension, matching};
pub(crate) use locations::{Locations, why_no_location};
pub(crate) use yaml::{Entry, Node, Value};

use crate::alerts::{self, Notification};
use crate::names::{FullName, Namespace};
use crate::{Error, Options, Place, Problem, secrets};

const BUNDLE_FILES: [&str; 2] = ["databricks.yml", "databricks.yaml"];
const SPARK_FILES: [&str; 2] = ["spark-pipeline.yml", "spark-pipeline.yaml"];

#[derive(Default)]
pub(crate) struct ProjectSpec {
    pub folder: PathBuf,
    pub target: Option<String>,
    /// Whether the target says `mode: production`.
    has_production_mode: bool,
    /// Those that the call does not choose too, as far as their settings can be read.
    pub pipelines: Vec<Spec>,
    pub notices: Vec<Problem>,
}

/// One pipeline's settings.
#[derive(Clone, Default)]
pub(crate) struct Spec {
    /// Its folder in the storage.
    pub name: String,
    pub display_name: Option<String>,
    pub is_chosen: bool,
    pub namespace: Namespace,
    /// With the call's own laid over it.
    pub conf: BTreeMap<String, String>,
    pub parameters: BTreeMap<String, String>,
    /// The keys that are left out of `conf` for want of a secret, each with the variable that would hold it.
    pub unset_secrets: BTreeMap<String, String>,
    /// The settings of alerts, as they are written. They are no parameters, so no query can show an address.
    pub notify: BTreeMap<String, String>,
    pub notifications: Vec<Notification>,
    pub development: bool,
    pub continuous: bool,
    pub deprecations: Vec<Problem>,
    pub event_log: Option<FullName>,
    pub libraries: Libraries,
    /// `root_path`, and the place that a relative one starts from.
    root_path: Option<(String, Arc<Place>)>,
    /// Whether it is a `spark-pipeline.yml`, under which a Python function runs at its decorator.
    pub is_sparks: bool,
    /// `storage`, and what the configuration says of storage, mounts and attachments.
    locations: BTreeMap<String, (String, Arc<Place>)>,
}

impl ProjectSpec {
    /// Of a project that cannot be read: only what the call says.
    pub fn of_call(path: &Path, options: &Options) -> Self {
        let path = std::path::absolute(path).unwrap_or_default();
        let folder = path.ancestors().find(|folder| folder.is_dir()).unwrap_or(&path).to_owned();
        let spec = Spec { name: file_stem(&folder, ""), is_chosen: true, ..Spec::of_call(options) };
        Self { folder, target: options.target.clone(), pipelines: vec![spec], ..Self::default() }
    }

    /// `path` is a folder, a spec file or a source.
    pub fn read(path: &Path, options: &Options) -> Result<Self, Error> {
        let path = path
            .canonicalize()
            .map_err(|error| Error::refused(Problem::new(format!("cannot open {}: {error}", path.display()))))?;
        let (folder, file) = match path.parent() {
            Some(parent) if !path.is_dir() => (parent.to_owned(), Some(path)),
            _ => {
                let file = BUNDLE_FILES.iter().chain(&SPARK_FILES).map(|name| path.join(name)).find(|it| it.exists());
                (path, file)
            }
        };
        let mut project = Self { folder, ..Self::default() };
        match file {
            Some(file) if ["yml", "yaml", "json"].iter().any(|kind| has_extension(&file, kind)) => {
                project.read_file(&file, options)?
            }
            source => {
                let libraries = source.map_or(Libraries::Folder, Libraries::File);
                project
                    .add_only(Spec { name: file_stem(&project.folder, ""), libraries, ..Spec::default() }, options)?
            }
        }
        project.pipelines.iter_mut().for_each(|spec| spec.take_call(options));
        Ok(project)
    }

    fn read_file(&mut self, file: &Path, options: &Options) -> Result<(), Error> {
        let root = Node::read(&self.folder, file).map_err(Error::refused)?;
        let is_named = |names: &[&str]| names.iter().any(|name| file.ends_with(name));
        if is_named(&BUNDLE_FILES) || !is_named(&SPARK_FILES) && root.get("bundle").or(root.get("resources")).is_some()
        {
            return bundle::read(self, root, options);
        }
        let mut ignored = Ignored::default();
        let spec = match has_extension(file, "json") {
            true => settings::of_json(&root, &file_stem(file, ".json"), &mut ignored),
            false => settings::of_spark(&root, &file_stem(&self.folder, ""), &mut ignored),
        };
        self.notices.extend(ignored.into_notices());
        self.add_only(spec.map_err(Error::Refused)?, options)
    }

    fn add_only(&mut self, spec: Spec, options: &Options) -> Result<(), Error> {
        let given = [("--target", options.target.is_some()), ("--var", !options.variables.is_empty())];
        if let Some((option, _)) = given.iter().find(|(_, is_given)| *is_given) {
            let problem = Problem::new(format!("{option} is for a bundle, and this project is none"));
            return Err(Error::refused(problem.with_help("name a folder that has a databricks.yml, or use --conf")));
        }
        self.pipelines.push(spec);
        self.choose(options).map_err(Error::refused)
    }

    fn choose(&mut self, options: &Options) -> Result<(), Problem> {
        let Some(wanted) = &options.pipeline else {
            self.pipelines.iter_mut().for_each(|spec| spec.is_chosen = true);
            return Ok(());
        };
        let Some(name) = self.find(wanted).map(|spec| spec.name.clone()) else {
            let known = self.pipelines.iter().map(|spec| &*spec.name);
            return Err(Problem::new(format!("there is no pipeline `{wanted}`")).with_choices(wanted, known));
        };
        self.pipelines.iter_mut().for_each(|spec| spec.is_chosen = spec.name == name);
        Ok(())
    }

    /// By its key, or else by a name that only it has.
    pub fn find(&self, name: &str) -> Option<&Spec> {
        let mut displayed = self.pipelines.iter().filter(|spec| spec.display_name.as_deref() == Some(name));
        let only = displayed.next().filter(|_| displayed.next().is_none());
        self.pipelines.iter().find(|spec| spec.name == name).or(only)
    }

    /// The pipeline whose `event_log` setting gives its log this name.
    pub fn with_event_log(&self, name: &FullName) -> Option<&Spec> {
        self.pipelines.iter().find(|spec| spec.event_log.as_ref() == Some(name))
    }

    pub fn chosen(&self) -> impl Iterator<Item = &Spec> {
        self.pipelines.iter().filter(|spec| spec.is_chosen)
    }
}

impl Spec {
    /// The folder that Python imports from first.
    pub fn python_root(&self, project: &crate::Project) -> Option<PathBuf> {
        let (written, at) = self.root_path.as_ref()?;
        let mounted = project.setup.mounts.mounted(written).ok().flatten();
        Some(project.folder().join(&*at.file).with_file_name("").join(mounted.as_ref().unwrap_or(written)))
    }

    /// For what concerns several pipelines, or none: it has no name, and only the call's settings.
    pub fn of_call(options: &Options) -> Self {
        let mut spec = Self::default();
        spec.take_call(options);
        spec
    }

    /// Whether `run` goes on until it is stopped, unless it is told otherwise.
    pub fn keeps_going(&self) -> bool {
        self.continuous && !self.development
    }

    fn take_call(&mut self, options: &Options) {
        self.development = options.development.unwrap_or(self.development);
        self.parameters.retain(|key, _| !options.conf.contains_key(key));
        self.conf.extend(options.conf.clone().into_iter().filter(|(key, _)| !locations::is_setting(key)));
        self.notify.extend(self.conf.extract_if(.., |key, _| key.starts_with(alerts::PREFIX)));
        for values in [&mut self.conf, &mut self.parameters] {
            values.retain(|key, value| match secrets::fill_in(value) {
                Ok(filled) => {
                    *value = filled;
                    true
                }
                Err(variable) => {
                    self.unset_secrets.insert(key.clone(), variable);
                    false
                }
            });
        }
    }
}

fn file_stem(path: &Path, ending: &str) -> String {
    path.file_name().map_or("pipeline".into(), |name| name.to_string_lossy().trim_end_matches(ending).to_owned())
}
