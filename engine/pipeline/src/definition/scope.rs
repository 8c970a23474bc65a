//! What `SET` and `USE` have made of the defaults, at one statement of a file.

use std::collections::BTreeMap;
use std::time::Duration;

use deltaic_sql::syntax::{Parameters, StatementKind};
use deltaic_sql::{Diagnostic, Span};
use deltaic_vector::{Settings, TimeZone, parse_duration};

use super::portable::PORTABLE;
use super::unsupported_settings::{self, OVERWRITE_MODE};
use crate::names::Namespace;
use crate::spec::{near_miss, why_no_location};
use crate::{Error, Problem, Project, secrets, spark};

const ANSI: &str = "spark.sql.ansi.enabled";
const TIME_ZONE: &str = "spark.sql.session.timeZone";
const PREFER_INCREMENTAL: &str = "deltaic.views.preferIncremental";
pub(super) const TRIGGER_INTERVAL: &str = "pipelines.trigger.interval";

#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    pub namespace: Namespace,
    pub settings: Settings,
    pub conf: BTreeMap<String, String>,
    pub trigger_interval: Option<Duration>,
    /// Whether published tables keep to the oldest Delta protocol.
    pub portable: bool,
    /// Whether `REFRESH POLICY AUTO` skips its estimate.
    pub prefers_incremental: bool,
}

impl Scope {
    /// `conf` has passed [`Self::check`].
    pub fn new(conf: &BTreeMap<String, String>) -> Self {
        let mut scope = Self::default();
        conf.iter().for_each(|(key, value)| _ = scope.set(key, value));
        scope
    }

    /// At the start of each of the pipeline's files.
    pub fn of(project: &Project) -> Self {
        let mut scope = Self { namespace: project.spec.namespace.clone(), ..Self::new(&project.conf) };
        scope.conf.extend(project.spec.parameters.clone());
        scope
    }

    /// The part of `conf` that may bear on the meaning of `statement`.
    pub fn conf_for(&self, statement: &str) -> BTreeMap<String, String> {
        let is_setting = |key: &str| [ANSI, TIME_ZONE].iter().any(|setting| setting.eq_ignore_ascii_case(key));
        let is_named = |key: &str| [format!(":{key}"), format!(":`{key}`")].iter().any(|it| statement.contains(it));
        self.conf.clone().into_iter().filter(|(key, _)| is_setting(key) || is_named(key)).collect()
    }

    /// Whether `INSERT OVERWRITE` is to spare the partitions that it writes no row to.
    pub fn overwrites_by_partition(&self) -> bool {
        let is_dynamic = |mode: &str| unquoted(mode).eq_ignore_ascii_case("dynamic");
        self.conf.iter().any(|(key, mode)| key.eq_ignore_ascii_case(OVERWRITE_MODE) && is_dynamic(mode))
    }

    /// The settings that are fit to be logged. Others, such as `spark.hadoop.*`, often hold credentials.
    pub fn spark_conf(&self) -> impl Iterator<Item = (&String, &String)> {
        self.conf.iter().filter(|(key, _)| {
            key.starts_with("spark.sql.") && !key.starts_with("spark.sql.catalog") || key.starts_with("pipelines.")
        })
    }

    /// Refuses bad settings in `conf`, and gives a warning for each that has no effect.
    pub fn check(conf: &BTreeMap<String, String>) -> Result<Vec<Problem>, Error> {
        let set = |(key, value): (&String, &String)| Self::default().set(key, value).transpose();
        let warnings = conf.iter().filter_map(set).map(|outcome| outcome.map(Problem::new));
        warnings
            .collect::<Result<_, _>>()
            .map_err(|reason| Error::refused(Problem::new(reason).with_class("INVALID_CONF_VALUE")))
    }

    /// `statement` is a `SET` or a `USE`.
    pub fn apply(
        &mut self,
        statement: &StatementKind,
        at: Span,
        notices: &mut Vec<Diagnostic>,
    ) -> Result<(), Diagnostic> {
        match statement {
            StatementKind::UseCatalog(name) => self.namespace = Namespace::use_catalog(&name.text, name.span)?,
            StatementKind::UseSchema(name) => self.namespace = self.namespace.use_schema(&name.texts(), name.span)?,
            StatementKind::Set { key, value: Some(value) } => {
                let warning =
                    self.set(key, value).map_err(|reason| Diagnostic::new("INVALID_CONF_VALUE", reason, at))?;
                notices.extend(warning.map(|warning| Diagnostic::new("UNSUPPORTED_FEATURE", warning, at)));
            }
            _ => {}
        }
        Ok(())
    }

    /// Gives a warning, or the reason for a refusal.
    fn set(&mut self, key: &str, value: &str) -> Result<Option<String>, String> {
        self.conf.insert(key.to_owned(), value.to_owned());
        let plain = unquoted(value);
        let flag = || plain.to_lowercase().parse().map_err(|_| format!("{key} is `true` or `false`, not `{plain}`"));
        if key.eq_ignore_ascii_case(ANSI) {
            self.settings.ansi = flag()?;
        } else if key.eq_ignore_ascii_case(PORTABLE) {
            self.portable = flag()?;
        } else if key.eq_ignore_ascii_case(PREFER_INCREMENTAL) {
            self.prefers_incremental = flag()?;
        } else if key.eq_ignore_ascii_case(TIME_ZONE) {
            self.settings.time_zone =
                TimeZone::parse(plain).ok_or_else(|| format!("{TIME_ZONE}: there is no time zone `{plain}`"))?;
        } else if key.eq_ignore_ascii_case(TRIGGER_INTERVAL) {
            self.trigger_interval = Some(trigger_interval(plain)?);
        } else if unsupported_settings::would_differ(key, plain) {
            return Ok(Some(format!("the setting {key} is not supported; Spark's default applies")));
        } else if key.eq_ignore_ascii_case(spark::ENGINE_PROPERTY) {
            return Ok(Some(format!("{key} is ignored here: it is a table's property, and --engine chooses for all")));
        } else if key.to_lowercase().starts_with("deltaic.") && !spark::is_setting(key) {
            let near = near_miss(key, &[&[PORTABLE, PREFER_INCREMENTAL], &spark::SETTINGS[..]].concat());
            let slip = near.map(|near| format!("{key} is no setting; did you mean `{near}`?"));
            return Ok(slip.or_else(|| why_no_location(key)));
        }
        Ok(None)
    }
}

fn unquoted(value: &str) -> &str {
    value.trim().trim_matches(['\'', '"'])
}

pub(super) fn trigger_interval(text: &str) -> Result<Duration, String> {
    let micros = parse_duration(text).and_then(|micros| u64::try_from(micros).ok());
    micros
        .map(Duration::from_micros)
        .ok_or_else(|| format!("{TRIGGER_INTERVAL} is a time such as `10 seconds`, not `{text}`"))
}

/// Secrets are kept from `${env:...}`, whose values end up in plans and messages.
pub(crate) fn parameters(conf: &BTreeMap<String, String>) -> Parameters {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let environment = variables.filter(|(name, _)| !name.starts_with(secrets::PREFIX)).collect();
    Parameters { values: conf.clone(), environment, ..Parameters::default() }
}
