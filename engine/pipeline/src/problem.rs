//! What a user is told. These are facts; only the command line draws them.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use deltaic_sql::{Diagnostic, nearest};

use crate::{python, secrets};

#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The call or the pipeline's definition is wrong, and nothing was written. Mend all of these.
    #[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
    Refused(Vec<Problem>),

    /// The data or the machine was at fault. What was committed stands, and the next run goes on from there.
    #[error("{0}")]
    Failed(Box<Problem>),
}

impl Error {
    pub(crate) fn refused(problem: Problem) -> Self {
        Self::Refused(vec![problem])
    }

    pub(crate) fn failed(problem: impl Into<Problem>) -> Self {
        Self::Failed(Box::new(problem.into()))
    }

    pub(crate) fn into_problems(self) -> Vec<Problem> {
        match self {
            Self::Refused(problems) => problems,
            Self::Failed(problem) => vec![*problem],
        }
    }
}

/// An error or a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// Spark's error class, where it has one.
    pub class: Option<&'static str>,
    pub message: String,
    pub place: Option<Arc<Place>>,
    /// What to do next.
    pub help: Option<String>,
    /// Whether the machine was at fault, so that trying again may help.
    pub(crate) may_pass: bool,
    /// The dataset and the name of the expectation that failed the update.
    pub(crate) violated: Option<Box<[Arc<str>; 2]>>,
    pub(crate) lacks_file: bool,
}

/// A stretch of a source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// From the project's folder.
    pub file: Arc<str>,
    /// The whole source.
    pub text: Arc<str>,
    pub bytes: Range<usize>,
}

impl Problem {
    /// Any secret that a pipeline has read is taken out of `message`.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            class: None,
            message: secrets::redact(message.into()),
            place: None,
            help: None,
            may_pass: false,
            lacks_file: false,
            violated: None,
        }
    }

    pub(crate) fn with_class(self, class: &'static str) -> Self {
        Self { class: Some(class), ..self }
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(secrets::redact(help.into())), ..self }
    }

    /// Suggests the one of `known` that is nearest to `name`, or else lists them.
    pub(crate) fn with_choices<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known = Vec::from_iter(known);
        let all = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        self.with_help(format!("there are {all}")).with_nearest(name, known)
    }

    /// Where none of `known` is near to `name`, its help stays.
    pub(crate) fn with_nearest<'a>(self, name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        match nearest(name, known) {
            Some(near) => self.with_help(format!("did you mean `{near}`?")),
            None => self,
        }
    }

    pub(crate) fn at(self, place: &Arc<Place>) -> Self {
        Self { place: Some(place.clone()), ..self }
    }

    /// At `at`, whatever its own place.
    pub(crate) fn into_diagnostic(self, at: deltaic_sql::Span) -> Diagnostic {
        Diagnostic { class: self.class.unwrap_or("QUERY_FAILED"), message: self.message, at, help: self.help }
    }

    /// Without its place, which only the sources can tell.
    pub(crate) fn of(Diagnostic { class, message, help, .. }: Diagnostic) -> Self {
        Self { class: Some(class), help: help.map(secrets::redact), ..Self::new(message) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.iter().try_for_each(|place| write!(f, "{place}: "))?;
        self.class.iter().try_for_each(|class| write!(f, "[{class}] "))?;
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

impl std::error::Error for Problem {}

impl Place {
    /// The source as it may be shown: a password that is written in it is as many stars.
    pub fn shown_text(&self) -> Cow<'_, str> {
        secrets::shown_source(&self.text)
    }
}

/// `file:line:column`, counted from 1.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let before = self.text.get(..self.bytes.start).unwrap_or_default();
        let column = before.chars().rev().take_while(|&letter| letter != '\n').count() + 1;
        write!(f, "{}:{}:{column}", self.file, before.matches('\n').count() + 1)
    }
}

impl From<deltaic_storage::Error> for Problem {
    fn from(error: deltaic_storage::Error) -> Self {
        Self {
            may_pass: error.may_pass(),
            lacks_file: matches!(error, deltaic_storage::Error::NotFound { .. }),
            ..Self::new(error.to_string())
        }
    }
}

impl From<deltaic_ingest::Error> for Problem {
    fn from(error: deltaic_ingest::Error) -> Self {
        match error {
            deltaic_ingest::Error::Storage(error) => error.into(),
            deltaic_ingest::Error::Value(error) => error.into(),
            deltaic_ingest::Error::Kafka { message, may_pass } => Self { may_pass, ..Self::new(message) },
            deltaic_ingest::Error::Elsewhere(error) => {
                error.downcast().map_or_else(|other| Self::new(other.to_string()), |problem| *problem)
            }
            other => Self { class: other.class(), ..Self::new(other.to_string()) },
        }
    }
}

impl From<deltaic_vector::ValueError> for Problem {
    fn from(error: deltaic_vector::ValueError) -> Self {
        Self { may_pass: error.class == python::PASSING, ..Self::new(error.message).with_class(error.class) }
    }
}

impl From<deltaic_exec::Error> for Problem {
    fn from(error: deltaic_exec::Error) -> Self {
        use deltaic_exec::Error::{ExpectationFailed, NotNull, NullSequence, Source, Storage, Value};
        let plain = Self::new(error.to_string());
        match error {
            Value(error) => error.into(),
            Storage(error) => error.into(),
            Source(source) => source.downcast::<deltaic_ingest::Error>().map_or(plain, |error| Self::from(*error)),
            NotNull { .. } => plain.with_class("DELTA_NOT_NULL_CONSTRAINT_VIOLATED"),
            ExpectationFailed { dataset, expectation, .. } => {
                Self { violated: Some([dataset, expectation].into()), ..plain }
                    .with_class("EXPECTATION_VIOLATION")
                    .with_help("mend the row in the query, or change the rule; the next update takes this batch again")
            }
            NullSequence => plain.with_class("AUTOCDC_MICROBATCH_VALIDATION.NULL_SEQUENCE").with_help(
                "filter such events out in a view that the flow reads, or give them a sequence with coalesce",
            ),
            _ => plain,
        }
    }
}
