//! A bundle's variables, each with the strongest of the values that it is given.

use std::collections::BTreeMap;

use super::ignored::near_miss;
use super::yaml::{Entry, Node, Value};
use super::{Ignored, ProjectSpec};
use crate::{Options, Problem};

const DECLARATION: [&str; 4] = ["default", "description", "type", "lookup"];

/// Each declared variable with its value. `None` if it has none, or only a lookup in a workspace.
pub(super) fn values(
    project: &ProjectSpec,
    root: &Node,
    target: Option<&Node>,
    options: &Options,
    problems: &mut Vec<Problem>,
    ignored: &mut Ignored,
) -> BTreeMap<String, Option<Node>> {
    let mut entries = |node: Option<&Node>| {
        let entries = node.map_or(Ok(&[][..]), |node| node.entries("`variables`"));
        entries.map_err(|problem| problems.push(problem)).unwrap_or_default().to_vec()
    };
    let mut values = BTreeMap::new();
    for Entry { key, node, .. } in entries(root.get("variables")) {
        ignored.all_but(&node, &DECLARATION, &[]);
        let value = if matches!(node.value, Value::Map(_)) { node.get("default").cloned() } else { Some(node) };
        values.insert(key, value.filter(|value| !value.is_null()));
    }
    let declared = Vec::from_iter(values.keys().cloned());
    let declared = Vec::from_iter(declared.iter().map(String::as_str));
    let mut note_slip = |Entry { key, at, .. }: &Entry| {
        if let Some(meant) = declared.binary_search(&&**key).err().and_then(|_| near_miss(key, &declared)) {
            let notice = Problem::new(format!("{at}: `{key}` is not among the bundle's variables"));
            ignored.notice(notice.with_help(format!("did you mean `{meant}`?")));
        }
    };
    let of_target = entries(target.and_then(|target| target.get("variables")));
    of_target.iter().for_each(&mut note_slip);
    for Entry { key, node, .. } in of_target {
        let is_declaration = node.entries("").is_ok_and(|own| own.iter().all(|it| DECLARATION.contains(&&*it.key)));
        match (node.get("default"), node.get("lookup")) {
            (default @ Some(_), _) | (default, Some(_)) if is_declaration => _ = values.insert(key, default.cloned()),
            _ if node.is_null() => {}
            _ => _ = values.insert(key, Some(node)),
        }
    }
    let target = project.target.as_deref().unwrap_or("default");
    let file = project.folder.join(format!(".databricks/bundle/{target}/variable-overrides.json"));
    let overrides = file.exists().then(|| Node::read(&project.folder, &file)).transpose();
    for entry in entries(overrides.as_ref().ok().and_then(Option::as_ref)) {
        note_slip(&entry);
        values.entry(entry.key).and_modify(|value| *value = Some(entry.node));
    }
    problems.extend(overrides.err());
    let of_call = unpacked(&options.variables, |name| values.contains_key(name));
    for (name, value) in &mut values {
        let given = of_call.get(name).cloned().or_else(|| std::env::var(format!("BUNDLE_VAR_{name}")).ok());
        *value = given.map(|text| root.with(Value::Text(text))).or(value.take());
    }
    problems.extend(options.variables.keys().filter(|name| !values.contains_key(*name)).map(|name| {
        Problem::new(format!("--var names `{name}`, which the bundle does not declare"))
            .with_choices(name, values.keys().map(String::as_str))
    }));
    values
}

/// Databricks lets one `--var` hold several, as in `a=1,b=2`. A comma before anything else is part of the value.
fn unpacked(given: &BTreeMap<String, String>, is_declared: impl Fn(&str) -> bool) -> BTreeMap<String, String> {
    let mut values = BTreeMap::new();
    for (name, value) in given {
        let mut rest = value.as_str();
        for (comma, _) in value.rmatch_indices(',') {
            if let Some((other, own)) = rest[comma + 1..].split_once('=').filter(|(other, _)| is_declared(other.trim()))
            {
                values.insert(other.trim().to_owned(), own.to_owned());
                rest = &rest[..comma];
            }
        }
        values.insert(name.clone(), rest.to_owned());
    }
    values
}
