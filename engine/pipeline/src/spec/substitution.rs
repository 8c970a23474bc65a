//! A bundle's `${...}`. Only what is asked for is resolved, so a variable that nothing here uses needs no value.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;

use super::ignored::near_miss;
use super::yaml::{Entry, Node, Value};
use crate::Problem;
use crate::project::user_name;

/// References and nested values, one inside the other.
const MAX_DEPTH: usize = 128;
/// Of all settings together: the bytes of their texts, and [`NODE_SIZE`] for each value. A few variables that each
/// repeat the last would fill any memory.
const MAX_SIZE: usize = 32 << 20;
const NODE_SIZE: usize = 64;
pub(super) const TOO_LARGE: &str = "substitutions expand to over 32 MiB, or nest over 128 deep";
/// Any other `${...}` is a pipeline's parameter, and stays.
const ROOTS: [&str; 6] = ["var", "variables", "bundle", "workspace", "resources", "presets"];

pub(super) struct Substitution<'a> {
    root: &'a Node,
    variables: &'a BTreeMap<String, Option<Node>>,
    folder: &'a Path,
    target: Option<&'a str>,
    /// The references that are being resolved, outermost first.
    open: RefCell<Vec<String>>,
    size: Cell<usize>,
}

impl<'a> Substitution<'a> {
    pub fn new(
        root: &'a Node,
        variables: &'a BTreeMap<String, Option<Node>>,
        folder: &'a Path,
        target: Option<&'a str>,
    ) -> Self {
        Self { root, variables, folder, target, open: RefCell::default(), size: Cell::new(0) }
    }

    pub fn resolve(&self, node: &Node) -> Result<Node, Problem> {
        self.node(node, 0)
    }

    fn node(&self, node: &Node, depth: usize) -> Result<Node, Problem> {
        self.size.update(|size| size + NODE_SIZE + node.text("").map_or(0, str::len));
        if self.size.get() > MAX_SIZE || depth > MAX_DEPTH {
            return Err(node.problem(TOO_LARGE.to_owned()));
        }
        let inner = |node| self.node(node, depth + 1);
        Ok(node.with(match &node.value {
            Value::Null => Value::Null,
            Value::Text(text) => return self.text(text, node, depth),
            Value::List(items) => Value::List(items.iter().map(inner).collect::<Result<_, _>>()?),
            Value::Map(entries) => {
                let entries = entries.iter().map(|Entry { key, at, node }| {
                    self.size.update(|size| size + key.len());
                    Ok(Entry { key: key.clone(), at: at.clone(), node: inner(node)? })
                });
                Value::Map(entries.collect::<Result<_, Problem>>()?)
            }
        }))
    }

    /// A text that is one whole reference takes its value's type.
    fn text(&self, text: &str, node: &Node, depth: usize) -> Result<Node, Problem> {
        let mut pieces = text.split("${");
        let mut resolved = pieces.next().unwrap_or_default().to_owned();
        let is_ours = |path: &str| path.split_once('.').is_some_and(|(root, _)| ROOTS.contains(&root));
        // As in `${var.catalog_${bundle.target}}`, where the inner reference completes the outer.
        let (mut is_within_reference, mut has_completed_one) = (false, false);
        for piece in pieces {
            let Some((path, rest)) = piece.split_once('}').filter(|(path, _)| is_ours(path)) else {
                self.refuse_slip(piece, node)?;
                is_within_reference |= is_ours(piece) && !piece.contains('}');
                resolved.extend(["${", piece]);
                continue;
            };
            has_completed_one |= is_within_reference;
            let value = self.reference(path, node, depth + 1)?;
            match &value.value {
                Value::List(_) | Value::Map(_) if text.len() == path.len() + "${}".len() => return Ok(value),
                Value::List(_) | Value::Map(_) => {
                    return Err(node.problem(format!("${{{path}}} is a map or a list, and cannot be part of a text")));
                }
                _ => resolved.extend([value.text("")?, rest]),
            }
        }
        let resolved = node.with(Value::Text(resolved));
        if has_completed_one { self.node(&resolved, depth + 1) } else { Ok(resolved) }
    }

    /// `${vars.x}` for a variable `x` would pass for a pipeline's parameter. `piece` follows the `${`.
    fn refuse_slip(&self, piece: &str, at: &Node) -> Result<(), Problem> {
        let Some((root, name)) = piece.split_once('}').and_then(|(path, _)| path.split_once('.')) else {
            return Ok(());
        };
        if near_miss(root.trim(), &["var", "variables"]).is_none() || !self.variables.contains_key(name.trim()) {
            return Ok(());
        }
        let problem = at.problem(format!("${{{root}.{name}}} is no substitution"));
        Err(problem.with_help(format!("did you mean ${{var.{}}}?", name.trim())))
    }

    fn reference(&self, path: &str, at: &Node, depth: usize) -> Result<Node, Problem> {
        if self.open.borrow().iter().any(|open| open == path) {
            let chain = self.open.borrow().join("} uses ${");
            return Err(at.problem(format!("the substitutions form a loop: ${{{chain}}} uses ${{{path}}}")));
        }
        self.open.borrow_mut().push(path.to_owned());
        let value = self.value(path, at, depth);
        self.open.borrow_mut().pop();
        value
    }

    fn value(&self, path: &str, at: &Node, depth: usize) -> Result<Node, Problem> {
        let steps: Vec<_> = path.split(['.', '[', ']']).filter(|step| !step.is_empty()).collect();
        let literal = |text: &str| Ok(at.with(Value::Text(text.to_owned())));
        let made_of = |text: String| self.text(&text, at, depth);
        let missing = |known: &Node, step: &str| {
            let keys = known.entries("").unwrap_or_default().iter().map(|entry| &*entry.key);
            at.problem(format!("the bundle has no value for ${{{path}}}"))
                .with_help("write it into the bundle, or use a variable; no workspace is asked")
                .with_nearest(step, keys)
        };
        let (mut node, steps) = match steps[..] {
            ["var", name, ref rest @ ..] | ["variables", name, "value", ref rest @ ..] => {
                (self.variable(name, at)?, rest)
            }
            ["bundle", "target" | "environment"] => return literal(self.target.unwrap_or("default")),
            ["workspace", "file_path" | "root_path"] => return literal(&self.folder.to_string_lossy()),
            ["workspace", "current_user", "userName" | "id" | "displayName"] => return literal(&user_name()),
            ["workspace", "current_user", "short_name"] => {
                return literal(&user_name().replace(|letter: char| !letter.is_alphanumeric(), "_"));
            }
            ["workspace", "current_user", "domain_friendly_name"] => {
                return literal(&user_name().replace(|letter: char| !letter.is_alphanumeric(), "-"));
            }
            ["resources", "pipelines", key, "id"] => return literal(key),
            ["resources", "schemas", key, "id"] => {
                return made_of(format!("${{resources.schemas.{key}.catalog_name}}.${{resources.schemas.{key}.name}}"));
            }
            ["resources", "volumes", key, "volume_path"] => {
                let parts =
                    ["catalog_name", "schema_name", "name"].map(|it| format!("${{resources.volumes.{key}.{it}}}"));
                return made_of(format!("/Volumes/{}", parts.join("/")));
            }
            _ => (self.root, &steps[..]),
        };
        // The way may lead through a reference to a complex value, once: what that gives is resolved.
        let through = std::cell::OnceCell::new();
        for step in steps {
            if matches!(node.value, Value::Text(_)) && through.get().is_none() {
                let resolved = self.node(node, depth)?;
                node = through.get_or_init(|| resolved);
            }
            let item = || node.items("").ok()?.get(step.parse::<usize>().ok()?);
            node = node.get(step).or_else(item).ok_or_else(|| missing(node, step))?;
        }
        self.node(node, depth)
    }

    fn variable(&self, name: &str, at: &Node) -> Result<&'a Node, Problem> {
        match self.variables.get(name) {
            Some(Some(value)) => Ok(value),
            Some(None) => Err(at.problem(format!("the variable `{name}` has no value")).with_help(format!(
                "pass `--var {name}=VALUE`, or give it a `default`; a `lookup` is never made, as no workspace is asked"
            ))),
            None => Err(at
                .problem(format!("the variable `{name}` is not declared"))
                .with_choices(name, self.variables.keys().map(String::as_str))),
        }
    }
}
