//! A Databricks Asset Bundle: its files become one tree, the target is laid over it, and each pipeline is read from that.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::ignored::near_miss;
use super::libraries::matching;
use super::substitution::{Substitution, TOO_LARGE};
use super::yaml::{Entry, Node};
use super::{Ignored, ProjectSpec, locations, settings, variables};
use crate::{Error, Options, Problem};

const USED: [&str; 7] = ["bundle", "include", "variables", "resources", "targets", "environments", "presets"];
const USED_IN_TARGET: [&str; 6] = ["default", "mode", "variables", "resources", "presets", "bundle"];
const FOREIGN: [&str; 9] =
    ["workspace", "artifacts", "sync", "permissions", "python", "run_as", "experimental", "scripts", "git"];
const DEVELOPMENT_PRESET: &str = "pipelines_development";
const TARGET_VARIABLE: &str = "DATABRICKS_BUNDLE_TARGET";
const CONNECTORS: [&str; 2] = ["ingestion_definition", "gateway_definition"];

pub(super) fn read(project: &mut ProjectSpec, root: Node, options: &Options) -> Result<(), Error> {
    let (mut problems, mut ignored) = (Vec::new(), Ignored::default());
    let mut root = with_includes(&project.folder, root, &mut ignored).map_err(Error::Refused)?;
    ignored.all_but(&root, &USED, &FOREIGN);
    let target = target(&root, options).map_err(Error::refused)?;
    project.target = target.as_ref().map(|target| target.key.clone());
    let variables =
        variables::values(project, &root, target.as_ref().map(|it| &it.node), options, &mut problems, &mut ignored);
    let mode = target.as_ref().and_then(|target| target.node.get("mode")).cloned();
    if let Some(Entry { node, .. }) = target {
        ignored.all_but(&node, &USED_IN_TARGET, &FOREIGN);
        problems.extend(misspelt_pipelines(&root, &node));
        root.merge(node);
    }
    root.get("resources").inspect(|resources| ignored.all_but(resources, &["pipelines"], &[]));
    root.get("presets").inspect(|presets| ignored.all_but(presets, &[DEVELOPMENT_PRESET], &[]));

    let (folder, target) = (project.folder.clone(), project.target.clone());
    let substitution = Substitution::new(&root, &variables, &folder, target.as_deref());
    let development =
        is_development(project, &root, mode.as_ref(), &substitution).map_err(|problem| problems.push(problem));
    let (mut findings, replaced) = (Vec::new(), locations::keys_of_call(options));
    let entries = pipelines(&root).map_err(|problem| problems.push(problem)).unwrap_or_default();
    for entry @ Entry { key, node, .. } in entries {
        if let Some(kind) = CONNECTORS.iter().find(|kind| node.get(kind).is_some()) {
            let message = format!("the pipeline `{key}` is skipped: its {kind} makes it a managed connector");
            ignored.notice(Problem::new(message));
            continue;
        }
        let (spec, own) = settings::of_bundle(entry, development.unwrap_or_default(), &substitution, &replaced);
        project.pipelines.push(spec);
        findings.push(own);
    }
    problems.extend(project.choose(options).err());
    problems.extend(shared_event_logs(project));
    for (own, spec) in findings.into_iter().zip(&project.pipelines) {
        let counts =
            |key: &String| spec.is_chosen || !project.chosen().any(|chosen| chosen.locations.contains_key(key));
        problems.extend(own.of_locations.into_iter().filter(|(key, _)| counts(key)).map(|(_, problem)| problem));
        if spec.is_chosen {
            problems.extend(own.problems);
            ignored.extend(own.ignored);
        }
    }
    project.notices.extend(ignored.into_notices());
    // A variable without a value is met by each setting that uses it, and the limit by each that comes after.
    let (mut told, may_repeat) = (HashSet::new(), |it: &str| it.starts_with("the variable") || it == TOO_LARGE);
    problems.retain(|problem| !may_repeat(&problem.message) || told.insert(problem.message.clone()));
    if problems.is_empty() { Ok(()) } else { Err(Error::Refused(problems)) }
}

fn pipelines(file: &Node) -> Result<&[Entry], Problem> {
    let Some(resources) = file.get("resources") else { return Ok(&[]) };
    resources.entries("`resources`")?;
    resources.get("pipelines").map_or(Ok(&[]), |pipelines| pipelines.entries("`pipelines`"))
}

/// A target's settings under a key that is nearly a pipeline's would not reach that pipeline.
fn misspelt_pipelines(root: &Node, target: &Node) -> Vec<Problem> {
    let keys = Vec::from_iter(pipelines(root).unwrap_or_default().iter().map(|entry| &*entry.key));
    let stands_alone = |node: &Node| CONNECTORS.iter().chain(&["libraries"]).any(|key| node.get(key).is_some());
    let own = pipelines(target).unwrap_or_default().iter();
    let unknown = own.filter(|entry| !keys.contains(&&*entry.key) && !stands_alone(&entry.node));
    let refusal = |Entry { key, at, .. }: &Entry| {
        let help = format!("did you mean `{}`?", near_miss(key, &keys)?);
        Some(Problem::new(format!("the target changes `{key}`, which is no pipeline")).with_help(help).at(at))
    };
    unknown.filter_map(refusal).collect()
}

/// Two logs cannot be read by one name.
fn shared_event_logs(project: &ProjectSpec) -> Vec<Problem> {
    let mut owners = HashMap::new();
    let refusals = project.pipelines.iter().filter_map(|spec| {
        let log = spec.event_log.as_ref()?;
        let first = owners.insert(log, &spec.name)?;
        let message = format!("the pipelines `{first}` and `{}` both name their event log `{log}`", spec.name);
        Some(Problem::new(message).with_help("give one another `event_log.name`"))
    });
    refusals.collect()
}

fn with_includes(folder: &Path, mut root: Node, ignored: &mut Ignored) -> Result<Node, Vec<Problem>> {
    let patterns = root.get("include").map_or(Ok(&[][..]), |list| list.items("`include`")).map_err(|it| vec![it])?;
    let (mut problems, mut files, mut seen) = (Vec::new(), Vec::new(), HashSet::from([folder.join(&*root.at.file)]));
    for pattern in patterns {
        match included(folder, pattern) {
            Ok(paths) => files.extend(paths.into_iter().filter(|path| seen.insert(path.clone()))),
            Err(problem) => problems.push(problem),
        }
    }
    let own = pipelines(&root).unwrap_or_default();
    let mut defined: HashMap<_, _> = own.iter().map(|entry| (entry.key.clone(), entry.at.clone())).collect();
    for file in files.iter().map(|path| Node::read(folder, path)) {
        let Ok(file) = file.map_err(|problem| problems.push(problem)) else { continue };
        for Entry { key, at, .. } in pipelines(&file).map_err(|problem| problems.push(problem)).unwrap_or_default() {
            if let Some(first) = defined.insert(key.clone(), at.clone()) {
                let problem = Problem::new(format!("the pipeline `{key}` is already defined at {first}")).at(at);
                problems.push(problem.with_help("rename one; only a target may add to a pipeline's settings"));
            }
        }
        if let Some(nested) = file.get("include") {
            ignored.notice(Problem::new(format!("{}: `include` counts only in {}", nested.at, root.at.file)));
        }
        root.merge(file);
    }
    if problems.is_empty() { Ok(root) } else { Err(problems) }
}

/// A pattern may match nothing, and a plain name may not.
fn included(folder: &Path, pattern: &Node) -> Result<Vec<std::path::PathBuf>, Problem> {
    let text = pattern.text("an item of `include`")?;
    let mut paths = matching(folder, text).map_err(|reason| pattern.problem(reason))?;
    paths.retain(|path| ["yml", "yaml", "json"].iter().any(|kind| super::has_extension(path, kind)));
    if paths.is_empty() && !text.contains(super::libraries::WILDCARDS) {
        return Err(pattern
            .problem(format!("there is no YAML file `{text}`"))
            .with_help("mend the path, or take it out"));
    }
    Ok(paths)
}

fn target(root: &Node, options: &Options) -> Result<Option<Entry>, Problem> {
    let targets = root.get("targets").or(root.get("environments")).map_or(Ok(&[][..]), |it| it.entries("`targets`"))?;
    let (names, mut defaults) = (targets.iter().map(|target| &*target.key), Vec::new());
    for target in targets {
        target.node.entries("a target")?;
        if target.node.get("default").map_or(Ok(false), |flag| flag.flag("`default`"))? {
            defaults.push(target);
        }
    }
    let of_environment = || std::env::var(TARGET_VARIABLE).ok().filter(|name| !name.is_empty() && !targets.is_empty());
    let chosen = match (&options.target.clone().or_else(of_environment), &defaults[..], targets) {
        (Some(name), ..) => targets
            .iter()
            .find(|target| target.key == *name)
            .ok_or_else(|| Problem::new(format!("the bundle has no target `{name}`")).with_choices(name, names))?,
        (None, _, []) => return Ok(None),
        (None, &[only], _) | (None, _, [only]) => only,
        (None, _, [first, ..]) => {
            let count = if defaults.is_empty() { "no" } else { "more than one" };
            let problem = Problem::new(format!("the bundle has {count} default target")).at(&first.at);
            return Err(problem.with_help(format!("choose one with --target: {}", Vec::from_iter(names).join(", "))));
        }
    };
    Ok(Some(chosen.clone()))
}

fn is_development(
    project: &mut ProjectSpec,
    root: &Node,
    mode: Option<&Node>,
    substitution: &Substitution,
) -> Result<bool, Problem> {
    let mode = mode.map(|mode| substitution.resolve(mode)).transpose()?;
    let is_development = match mode.as_ref().map(|mode| Ok::<_, Problem>((mode, mode.text("`mode`")?))).transpose()? {
        None => false,
        Some((_, "development")) => true,
        Some((_, "production")) => {
            project.has_production_mode = true;
            false
        }
        Some((mode, other)) => {
            return Err(mode.problem(format!("`mode` is `development` or `production`, not `{other}`")));
        }
    };
    let preset = root.get("presets").and_then(|presets| presets.get(DEVELOPMENT_PRESET));
    preset.map_or(Ok(is_development), |preset| substitution.resolve(preset)?.flag(DEVELOPMENT_PRESET))
}
