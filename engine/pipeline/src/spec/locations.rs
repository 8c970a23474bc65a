//! The storage, the mounts and the attachments. Each comes from the strongest of: its option, `--conf`, the
//! environment, and the pipelines' settings. What one pipeline sets holds for all, since they share the storage.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use deltaic_sql::Span;
use deltaic_storage::store::{Store, is_url};

use super::{ProjectSpec, near_miss};
use crate::mounts::{self, Mounts};
use crate::names::{Namespace, name_parts};
use crate::{Error, Options, Place, Problem};

pub(super) const STORAGE: &str = "deltaic.storage";
const MOUNT: &str = "deltaic.mount.";
const ATTACH: &str = "deltaic.attach.";

pub(super) fn is_setting(key: &str) -> bool {
    key == STORAGE || key.starts_with(MOUNT) || key.starts_with(ATTACH)
}

/// A warning for a `key` that looks like one of these settings, and has been passed over.
pub(crate) fn why_no_location(key: &str) -> Option<String> {
    if is_setting(key) {
        return Some(format!("{key} is ignored here: it counts only in a pipeline's `configuration` and in --conf"));
    }
    let start = &key[..key.match_indices('.').nth(1).map_or(key.len(), |(dot, _)| dot + 1)];
    near_miss(start, &[STORAGE, MOUNT, ATTACH]).map(|near| format!("{key} is no setting; did you mean `{near}`?"))
}

/// The settings that the call gives, as [`canonical`] spells them.
pub(super) fn keys_of_call(options: &Options) -> BTreeSet<String> {
    of_call(options).unwrap_or_default().into_keys().chain(options.conf.keys().cloned()).collect()
}

/// One spelling for each setting, so that a stronger one replaces a weaker.
pub(super) fn canonical(key: &str) -> String {
    match (key.strip_prefix(MOUNT), key.strip_prefix(ATTACH)) {
        (Some(prefix), _) if prefix.len() > 1 => format!("{MOUNT}{}", mounts::plain(prefix.trim_end_matches('/'))),
        (_, Some(name)) => format!("{ATTACH}{}", name_parts(name).join(".").to_lowercase()),
        _ => key.to_owned(),
    }
}

pub(crate) struct Locations {
    /// `None` for the default.
    pub storage: Option<String>,
    pub mounts: Mounts,
    /// Folders, by the one to three parts of their names.
    pub attachments: BTreeMap<Vec<String>, String>,
}

struct Given {
    value: String,
    /// `None` if it comes from the call, whose relative paths start at the working directory.
    at: Option<Arc<Place>>,
}

impl Locations {
    /// The short name of an attached table is completed by `namespace`, and by each chosen pipeline's.
    pub fn settle(
        project: &mut ProjectSpec,
        namespace: &Namespace,
        options: &Options,
        store: &dyn Store,
    ) -> Result<Self, Error> {
        let mut locations = Self { storage: None, mounts: Mounts::new(&project.folder), attachments: BTreeMap::new() };
        let mut problems = Vec::new();
        let mut given = of_call(options).map_err(Error::refused)?;
        let storage = given.remove(STORAGE);
        let shared = of_pipelines(project, |key| key != STORAGE && !given.contains_key(key), &mut problems);
        given.extend(shared);
        given.retain(|key, _| !(options.attaches_nothing && key.starts_with(ATTACH)));
        for (key, given) in &given {
            if let Some(prefix) = key.strip_prefix(MOUNT) {
                let folder = given.folder(&project.folder, &Mounts::default());
                // A stream would only find nothing new there.
                if let Some(missing) =
                    folder.as_ref().ok().filter(|folder| !is_url(folder) && !Path::new(folder).exists())
                {
                    let notice = format!("{} is mounted from {missing}, which does not exist", mounts::shown(prefix));
                    project.notices.push(Problem::new(notice));
                }
                problems.extend(locations.mounts.add(prefix, folder).map_err(|reason| given.problem(reason)).err());
            }
        }
        let namespaces = BTreeSet::from_iter(project.chosen().map(|spec| &spec.namespace).chain([namespace]));
        for (key, given) in &given {
            if let Some(name) = key.strip_prefix(ATTACH) {
                let attach = |namespace: &&Namespace| locations.attach(name, given, &project.folder, namespace, store);
                problems.extend(namespaces.iter().try_for_each(attach).err());
            }
        }
        let storage = storage.or_else(|| {
            locations.drop_cloud_storages(project, &mut problems);
            of_pipelines(project, |key| key == STORAGE, &mut problems).remove(STORAGE)
        });
        if let Some(given) = storage {
            match given.folder(&project.folder, &locations.mounts) {
                Ok(folder) if Path::new(&folder).is_file() => {
                    problems.push(given.problem(format!("the storage {} is a file, not a folder", given.value)));
                }
                Ok(folder) => locations.storage = Some(folder),
                Err(reason) if given.at.is_none() => problems.push(given.problem(reason)),
                Err(reason) => {
                    problems.push(given.problem(reason).with_help("--storage DIR puts the tables elsewhere"))
                }
            }
        }
        if problems.is_empty() { Ok(locations) } else { Err(Error::Refused(problems)) }
    }

    fn attach(
        &mut self,
        name: &str,
        given: &Given,
        project: &Path,
        namespace: &Namespace,
        store: &dyn Store,
    ) -> Result<(), Problem> {
        let refuse = |reason: &str| given.problem(format!("cannot attach `{name}`: {reason}"));
        let folder = given.folder(project, &self.mounts).map_err(|reason| refuse(&reason))?;
        let has_log = has_delta_log(&folder, store).map_err(|error| refuse(&error.to_string()))?;
        let has_log = has_log.ok_or_else(|| refuse(&format!("there is no folder {folder}")))?;
        let mut parts = name_parts(name);
        let is_table = parts.len() > 2 || has_log;
        let kept = if is_table { 3 } else { parts.len() };
        if !is_table {
            parts.resize(3, "any".to_owned());
        }
        let full = namespace.complete(&parts, Span::default()).map_err(|fault| refuse(&fault.message))?;
        self.attachments.insert(full.parts()[..kept].iter().map(|part| part.to_string()).collect(), folder);
        Ok(())
    }

    /// A `storage` that was written for Databricks gives way to the default, unless it holds production's tables.
    fn drop_cloud_storages(&self, project: &mut ProjectSpec, problems: &mut Vec<Problem>) {
        let mut any_dropped = None;
        for spec in &mut project.pipelines {
            // A bucket is never given up, or where the tables are would depend on which variables happen to be set.
            if spec.locations.get(STORAGE).is_some_and(|(path, _)| !is_url(path) && self.mounts.locate(path).is_err()) {
                let dropped = spec.locations.remove(STORAGE).filter(|_| spec.is_chosen);
                any_dropped = any_dropped.or(dropped);
            }
        }
        let Some((path, at)) = any_dropped else { return };
        let has_other = project.pipelines.iter().any(|spec| spec.locations.contains_key(STORAGE));
        let fault = format!("the storage {} is not on this machine", mounts::shown(&path));
        if project.has_production_mode && !has_other {
            let help =
                "pass --storage DIR or --mount it; a production target does not fall back to the project's folder";
            problems.push(Problem::new(fault).with_help(help).at(&at));
        } else {
            project
                .notices
                .push(Problem::new(format!("{fault}, and is not used; --storage or --mount says where it is")));
        }
    }
}

impl Given {
    fn folder(&self, project: &Path, mounts: &Mounts) -> Result<String, String> {
        if self.value.trim().is_empty() {
            return Err("the path of a storage, a mount or an attachment cannot be empty".to_owned());
        }
        // The call's paths are this machine's, though `dbfs:/mnt` or all of `dbfs:/` may be mounted.
        let is_local = self.at.is_none() && !mounts::is_of_the_cloud(&self.value);
        let path = if is_local { Ok(mounts::plain(&self.value)) } else { mounts.locate(&self.value) };
        let path = path.map_err(|fault| fault.message)?;
        if is_url(&path) {
            return Ok(path.trim_end_matches('/').to_owned());
        }
        let path = Path::new(".").join(path);
        let path = if self.at.is_some() { project.join(path) } else { path };
        let path = std::path::absolute(path).map_err(|error| format!("cannot use `{}`: {error}", self.value))?;
        Ok(path.to_string_lossy().trim_end_matches('/').to_owned())
    }

    fn problem(&self, message: String) -> Problem {
        Problem { place: self.at.clone(), ..Problem::new(message) }
    }
}

/// `None` if there is no such folder.
fn has_delta_log(folder: &str, store: &dyn Store) -> deltaic_storage::Result<Option<bool>> {
    // Nearly every table has one of these, and to list its folder is to list all its data files.
    let marks = ["00000000000000000000.json", "_last_checkpoint"].map(|name| format!("{folder}/_delta_log/{name}"));
    if store.missing(&marks)?.len() < marks.len() {
        return Ok(Some(true));
    }
    let entries = store.list(folder, "")?;
    Ok((!entries.is_empty() || Path::new(folder).is_dir()).then(|| entries.iter().any(|name| name == "_delta_log")))
}

fn of_call(options: &Options) -> Result<BTreeMap<String, Given>, Problem> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let mut values = BTreeMap::from_iter(variable("DELTAIC_STORAGE").map(|path| (STORAGE.to_owned(), path)));
    for (name, start) in [("DELTAIC_MOUNT", MOUNT), ("DELTAIC_ATTACH", ATTACH)] {
        for pair in variable(name).unwrap_or_default().split(';').filter(|pair| !pair.trim().is_empty()) {
            let malformed = || Problem::new(format!("{name} holds NAME=DIR pairs, with `;` between them"));
            let (key, path) = pair.split_once('=').ok_or_else(malformed)?;
            values.insert(canonical(&format!("{start}{}", key.trim())), path.trim().to_owned());
        }
    }
    values.extend(
        options.conf.iter().filter(|(key, _)| is_setting(key)).map(|(key, path)| (canonical(key), path.clone())),
    );
    for (pairs, start) in [(&options.mounts, MOUNT), (&options.attachments, ATTACH)] {
        values.extend(pairs.iter().map(|(key, path)| (canonical(&format!("{start}{key}")), path.clone())));
    }
    if let Some(path) = &options.storage {
        let text = path.to_str().ok_or_else(|| Problem::new(format!("{} is not valid Unicode", path.display())))?;
        values.insert(STORAGE.to_owned(), text.to_owned());
    }
    Ok(values.into_iter().map(|(key, value)| (key, Given { value, at: None })).collect())
}

/// The chosen pipelines must agree. What none of them sets may come from another.
fn of_pipelines(
    project: &ProjectSpec,
    is_wanted: impl Fn(&str) -> bool,
    problems: &mut Vec<Problem>,
) -> BTreeMap<String, Given> {
    let mut settled = BTreeMap::<String, (&String, &Arc<Place>)>::new();
    for spec in project.chosen().chain(project.pipelines.iter().filter(|spec| !spec.is_chosen)) {
        for (key, (value, at)) in spec.locations.iter().filter(|(key, _)| is_wanted(key)) {
            let (first, first_at) = *settled.entry(key.clone()).or_insert((value, at));
            if first != value && spec.is_chosen {
                let name = key.trim_start_matches("deltaic.");
                let problem = Problem::new(format!("`{name}` differs from that of the pipeline at {first_at}")).at(at);
                problems
                    .push(problem.with_help("make them agree, give it as an option, or choose one with --pipeline"));
            }
        }
    }
    settled.into_iter().map(|(key, (value, at))| (key, Given { value: value.clone(), at: Some(at.clone()) })).collect()
}
