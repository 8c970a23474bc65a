//! Secrets come from the environment, and are kept out of messages, the event log and the storage.
//!
//! The environment belongs to the process, and so does the memory of what has been read from it.

mod exposure;
mod spellings;
mod written;

use std::borrow::Cow;
use std::collections::BTreeSet;

use deltaic_sql::plan::Query;
use deltaic_sql::{Diagnostic, Span};
use parking_lot::RwLock;

pub(crate) const PREFIX: &str = "DELTAIC_SECRET_";
const REDACTED: &str = "[REDACTED]";
/// A short secret, such as a user's name, is part of many an innocent word.
const SHORTEST_FOUND_WITHIN: usize = 6;

/// Each value that has been read, in the spellings that a message may give it.
static READ: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());

/// Where alerts go, and the passwords of connections. No query gives these, so they are only kept from being shown.
static HIDDEN: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());

/// The error is the name of the variable that is not set.
pub(crate) fn read(scope: &str, key: &str) -> Result<String, String> {
    let value = look_up(scope, key)?;
    READ.write().extend(spellings::of(&value));
    Ok(value)
}

fn look_up(scope: &str, key: &str) -> Result<String, String> {
    let name = format!("{scope}_{key}").replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let variable = format!("{PREFIX}{}", name.to_uppercase());
    std::env::var(&variable).or_else(|_| std::env::var(format!("{PREFIX}{name}"))).map_err(|_| variable)
}

pub(crate) fn required(scope: &str, key: &str, at: Span) -> Result<String, Diagnostic> {
    read(scope, key).map_err(|variable| {
        Diagnostic::new("INVALID_SECRET_LOOKUP", format!("there is no secret `{key}` in the scope `{scope}`"), at)
            .with_help(format!("set the environment variable {variable}"))
    })
}

/// Replaces each `{{secrets/scope/key}}` of a setting. The error is as that of [`read`].
pub(crate) fn fill_in(setting: &str) -> Result<String, String> {
    fill_in_with(setting, read)
}

/// The same for a setting that says where alerts go.
pub(crate) fn fill_in_address(setting: &str) -> Result<String, String> {
    fill_in_with(setting, |scope, key| look_up(scope, key).inspect(|value| hide(value)))
}

/// Like Spark, it also hides a value if that or its key only looks like a credential.
pub(crate) fn shown_setting(key: &str, value: &str) -> String {
    const SIGNS: [&str; 6] = ["secret", "password", "token", "accesskey", "access.key", "account.key"];
    let both = format!("{key} {value}").to_ascii_lowercase();
    if SIGNS.iter().any(|sign| both.contains(sign)) { REDACTED.to_owned() } else { redact(value.to_owned()) }
}

/// For Python to keep out of what it prints. It may come by any secret unseen, in a setting or in the environment.
pub(crate) fn spellings_of_all() -> BTreeSet<String> {
    let variables = std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()));
    let values = variables.filter_map(|(_, value)| value.into_string().ok());
    let long = values.filter(|value| value.len() >= SHORTEST_FOUND_WITHIN);
    long.flat_map(|value| Vec::from_iter(spellings::of(&value))).collect()
}

pub(crate) fn hide(secret: &str) {
    if secret.trim().len() >= SHORTEST_FOUND_WITHIN {
        HIDDEN.write().insert(secret.trim().to_owned());
    }
}

/// A source's text, with a star for each byte of what is hidden, so that places in it stay.
pub(crate) fn starred(text: &str) -> Cow<'_, str> {
    let hidden = HIDDEN.read();
    let mut written = Vec::from_iter(hidden.iter().filter(|secret| text.contains(*secret)));
    written.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    written.into_iter().fold(text.into(), |text, secret| text.replace(secret, &"*".repeat(secret.len())).into())
}

/// As [`starred`], and also without what only looks like a password.
pub(crate) fn shown_source(text: &str) -> Cow<'_, str> {
    match starred(text) {
        Cow::Borrowed(text) => written::starred(text),
        Cow::Owned(text) => written::starred(&text).into_owned().into(),
    }
}

fn fill_in_with(setting: &str, read: fn(&str, &str) -> Result<String, String>) -> Result<String, String> {
    const START: &str = "{{secrets/";
    let mut pieces = setting.split(START);
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once("}}").and_then(|(name, rest)| Some((name.split_once('/')?, rest))) {
            Some(((scope, key), rest)) => filled.extend([&read(scope, key)?, rest]),
            None => filled.extend([START, piece]),
        }
    }
    Ok(filled)
}

pub(crate) fn redact(text: String) -> String {
    let read = READ.read();
    let hidden = HIDDEN.read();
    let all = || read.iter().chain(hidden.iter());
    if !all().any(|secret| text.contains(secret)) {
        return text;
    }
    let (mut redacted, mut rest) = (String::new(), text.as_str());
    while let Some(letter) = rest.chars().next() {
        // A text may come by twice, and a short secret may be part of the word that replaces it.
        let hidden = all().map(String::as_str).chain([REDACTED]).filter(|secret| rest.starts_with(secret));
        let length = hidden.map(str::len).max();
        if length.is_some() {
            redacted.push_str(REDACTED)
        } else {
            redacted.push(letter)
        }
        rest = &rest[length.unwrap_or(letter.len_utf8())..];
    }
    redacted
}

fn holds_one(text: &str) -> bool {
    let holds = |secret: &String| text == secret || secret.len() >= SHORTEST_FOUND_WITHIN && text.contains(secret);
    READ.read().iter().any(holds)
}

pub(crate) fn none_is_read() -> bool {
    READ.read().is_empty()
}

/// A plan may hold a secret in any form that constants fold to, so none is shown once one has been read.
pub(crate) fn shown_plan(plan: &dyn std::fmt::Display) -> String {
    match none_is_read() {
        true => plan.to_string(),
        false => "The plan is not shown, as it may hold a secret.".to_owned(),
    }
}

/// `what` would be stored or shown as `text`.
pub(crate) fn check_text(what: &str, text: &str, at: Span) -> Result<(), Diagnostic> {
    if holds_one(text) { Err(given_away(what, at)) } else { Ok(()) }
}

/// Refuses an optimized query that has a secret in a column's name, or in its values.
pub(crate) fn check_result(query: &Query, at: Span) -> Result<(), Diagnostic> {
    if none_is_read() {
        return Ok(());
    }
    let exposed = exposure::columns(&query.plan, holds_one);
    query.columns.iter().try_for_each(|column| {
        check_text("a column's name", &column.name, at)?;
        if exposed.contains(&column.id) {
            Err(given_away(&format!("the column `{}`", column.name), at))
        } else {
            Ok(())
        }
    })
}

fn given_away(what: &str, at: Span) -> Diagnostic {
    Diagnostic::new("SECRET_FUNCTION_INVALID_LOCATION", format!("{what} would give a secret away"), at)
        .with_help("a secret may be compared, hashed or used as a key, and is never stored or shown")
}
