//! Reads a file of tests. No name is looked up here, and no value is given a type.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use deltaic_sql::syntax::parse_schema;
use deltaic_vector::Field;

use crate::spec::{Entry, Node, Value};
use crate::{Place, Problem};

pub(super) struct Test {
    pub name: String,
    pub conf: BTreeMap<String, String>,
    pub updates: Vec<Step>,
}

/// One update.
pub(super) struct Step {
    pub now: Option<Node>,
    pub given: Vec<Given>,
    pub expected: Vec<Expected>,
}

/// What one source or table gains before an update.
#[derive(Clone)]
pub(super) struct Given {
    pub name: String,
    pub at: Arc<Place>,
    pub content: Content,
    /// As they are written, and parsed.
    pub columns: Option<(String, Vec<Field>)>,
    pub replaces: bool,
}

#[derive(Clone)]
pub(super) enum Content {
    Rows(Vec<Node>),
    Text(String),
    /// Or a folder.
    File(PathBuf),
}

/// What must hold of one dataset after an update.
pub(super) struct Expected {
    pub name: String,
    pub at: Arc<Place>,
    pub rows: Option<Vec<Node>>,
    pub count: Option<u64>,
    pub expectations: Vec<ExpectedCounts>,
    /// Words of the error. With none, any will do.
    pub failure: Option<String>,
}

pub(super) struct ExpectedCounts {
    pub name: String,
    pub at: Arc<Place>,
    pub passed: Option<u64>,
    pub failed: Option<u64>,
}

/// The error has the first mistake of each test.
pub(super) fn read(project: &Path, path: &Path) -> Result<Vec<Test>, Vec<Problem>> {
    let root = Node::read(project, path).map_err(|problem| vec![problem])?;
    let listed = fields(&root, "a test file", ["tests", "shared"]).and_then(|[tests, _]| {
        let tests = tests.map_or(Ok(&[][..]), |tests| tests.items("`tests`"))?;
        let none = || root.problem("the file has no test".into()).with_help("list them under `tests:`");
        if tests.is_empty() { Err(none()) } else { Ok(tests) }
    });
    let (mut tests, mut mistakes, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    for node in listed.map_err(|problem| vec![problem])? {
        match test(node, path.parent().unwrap_or(project)) {
            Ok(test) if names.insert(test.name.clone()) => tests.push(test),
            Ok(test) => mistakes.push(node.problem(format!("the file has two tests named `{}`", test.name))),
            Err(mistake) => mistakes.push(mistake),
        }
    }
    if mistakes.is_empty() { Ok(tests) } else { Err(mistakes) }
}

fn test(node: &Node, folder: &Path) -> Result<Test, Problem> {
    let [name, conf, updates, now, given, expect] =
        fields(node, "a test", ["name", "conf", "updates", "now", "given", "expect"])?;
    let name = name.ok_or_else(|| node.problem("a test needs a `name`".into()))?;
    let updates = match (updates, now.or(given).or(expect)) {
        (None, _) => vec![step([now, given, expect], folder)?],
        (Some(_), Some(stray)) => {
            return Err(stray.problem("with `updates`, this belongs in one of them".into()));
        }
        (Some(updates), None) => {
            let update = |node| step(fields(node, "an update", ["now", "given", "expect"])?, folder);
            updates.items("`updates`")?.iter().map(update).collect::<Result<_, _>>()?
        }
    };
    if updates.iter().all(|update| update.expected.is_empty()) {
        let problem = name.problem("this test checks nothing".into());
        return Err(problem.with_help("name a table under `expect:`, with the rows that it must have"));
    }
    let setting = |Entry { key, node, .. }: &Entry| Ok((key.clone(), node.text("a setting")?.to_owned()));
    let conf = entries(conf, "`conf`")?.iter().map(setting).collect::<Result<_, Problem>>()?;
    Ok(Test { name: name.text("`name`")?.trim().to_owned(), conf, updates })
}

fn step([now, given, expect]: [Option<&Node>; 3], folder: &Path) -> Result<Step, Problem> {
    Ok(Step {
        now: now.cloned(),
        given: entries(given, "`given`")?.iter().map(|it| Given::read(it, folder)).collect::<Result<_, _>>()?,
        expected: entries(expect, "`expect`")?.iter().map(Expected::read).collect::<Result<_, _>>()?,
    })
}

impl Given {
    fn read(Entry { key, at, node }: &Entry, folder: &Path) -> Result<Self, Problem> {
        let [listed, text, file, columns, replace] = match &node.value {
            Value::List(_) => [Some(node), None, None, None, None],
            Value::Map(_) => fields(node, "what is given", ["rows", "text", "file", "columns", "replace"])?,
            Value::Null | Value::Text(_) => [None; 5],
        };
        let content = match (listed, text, file) {
            (Some(listed), None, None) => Content::Rows(rows(listed)?),
            (None, Some(text), None) => Content::Text(text.text("`text`")?.to_owned()),
            (None, None, Some(file)) => Content::File(fixture(file, folder)?),
            (None, None, None) if columns.is_some() => Content::Rows(Vec::new()),
            _ => {
                let problem =
                    Problem::new(format!("`{key}` needs a list of rows, or one of `rows`, `text` and `file`"));
                return Err(problem.with_help("for no rows, write `[]`").at(at));
            }
        };
        let replaces = replace.map_or(Ok(false), |flag| flag.flag("`replace`"))?;
        Ok(Self { name: key.clone(), at: at.clone(), content, columns: columns.map(schema).transpose()?, replaces })
    }
}

impl Expected {
    fn read(Entry { key, at, node }: &Entry) -> Result<Self, Problem> {
        let [listed, count, expectations, fails] = match &node.value {
            Value::List(_) => [Some(node), None, None, None],
            Value::Map(_) => fields(node, "what is expected", ["rows", "count", "expectations", "fails"])?,
            Value::Null | Value::Text(_) => [None; 4],
        };
        let expected = Self {
            name: key.clone(),
            at: at.clone(),
            rows: listed.map(rows).transpose()?,
            count: count.map(number).transpose()?,
            expectations: entries(expectations, "`expectations`")?.iter().map(counts).collect::<Result<_, _>>()?,
            failure: fails.map(failure).transpose()?,
        };
        if listed.or(count).or(fails).is_none() && expected.expectations.is_empty() {
            let help = "list its rows, `[]` for none, or give `count`, `expectations` or `fails`";
            return Err(Problem::new(format!("nothing is checked of `{key}`")).with_help(help).at(at));
        }
        Ok(expected)
    }
}

fn counts(Entry { key, at, node }: &Entry) -> Result<ExpectedCounts, Problem> {
    let [passed, failed] = fields(node, "an expectation", ["passed", "failed"])?.map(|it| it.map(number).transpose());
    match (passed?, failed?) {
        (None, None) => Err(Problem::new(format!("nothing is checked of `{key}`: give `passed` or `failed`")).at(at)),
        (passed, failed) => Ok(ExpectedCounts { name: key.clone(), at: at.clone(), passed, failed }),
    }
}

fn failure(node: &Node) -> Result<String, Problem> {
    match node.flag("`fails`") {
        Ok(true) => Ok(String::new()),
        Ok(false) => Err(node.problem("leave out `fails`: a failure that is not expected fails the test".into())),
        Err(_) => node.text("`fails`").map(|words| words.trim().to_owned()),
    }
}

fn rows(list: &Node) -> Result<Vec<Node>, Problem> {
    let rows = list.items("`rows`")?;
    for row in rows {
        if row.entries("").is_ok_and(|cells| !cells.is_empty()) {
            refuse_slips(row)?;
        } else {
            return Err(row
                .problem("a row is a map of columns and values".into())
                .with_help("write `{id: 1, name: Ada}`"));
        }
    }
    Ok(rows.to_vec())
}

/// YAML reads `{id:1}` and the tail of `{amount: 1,50}` as keys without a value.
fn refuse_slips(node: &Node) -> Result<(), Problem> {
    let is_left_out = |node: &Node| node.is_null() && !node.at.text[node.at.bytes.start..].starts_with(['n', 'N', '~']);
    match &node.value {
        Value::List(items) => items.iter().try_for_each(refuse_slips),
        Value::Map(entries) => entries.iter().try_for_each(|Entry { key, at, node }| match is_left_out(node) {
            true => Err(Problem::new(format!("`{key}` has no value"))
                .with_help("write `name: value` with a space, `null` for NULL, and quotes around a value with a comma")
                .at(at)),
            false => refuse_slips(node),
        }),
        Value::Null | Value::Text(_) => Ok(()),
    }
}

fn fixture(node: &Node, folder: &Path) -> Result<PathBuf, Problem> {
    let written = node.text("`file`")?;
    folder.join(written).canonicalize().map_err(|error| {
        node.problem(format!("cannot open `{written}`: {error}")).with_help("the path starts at this file's folder")
    })
}

fn schema(node: &Node) -> Result<(String, Vec<Field>), Problem> {
    let text = node.text("`columns`")?;
    let columns = parse_schema(text).map_err(|error| Problem::of(error).at(&node.at))?;
    Ok((text.to_owned(), columns))
}

fn number(node: &Node) -> Result<u64, Problem> {
    let text = node.text("a count")?;
    text.parse().map_err(|_| node.problem(format!("a count is a whole number, not `{text}`")))
}

fn entries<'a>(node: Option<&'a Node>, what: &str) -> Result<&'a [Entry], Problem> {
    node.map_or(Ok(&[]), |node| node.entries(what))
}

/// The value of each of `keys`. Another key is a mistake, and so is one without a value: a slip of indentation makes both.
fn fields<'a, const N: usize>(node: &'a Node, what: &str, keys: [&str; N]) -> Result<[Option<&'a Node>; N], Problem> {
    for Entry { key, at, node } in node.entries(what)? {
        if !keys.contains(&key.as_str()) {
            return Err(Problem::new(format!("{what} has no key `{key}`")).with_choices(key, keys).at(at));
        }
        if node.is_null() {
            return Err(Problem::new(format!("`{key}` is empty")).with_help("indent what belongs to it").at(at));
        }
    }
    Ok(keys.map(|key| node.get(key)))
}
