//! Who is told of what: a pipeline's `notifications`, and its settings under `deltaic.notify.`.

use std::collections::BTreeMap;
use std::time::Duration;

use ureq::http::Uri;

use super::{Alert, Channel};
use crate::definition::Dataset;
use crate::spec::Spec;
use crate::{Problem, duration, secrets};

pub(crate) const PREFIX: &str = "deltaic.notify.";
const RATE: &str = "maxFailureRate";
const KEYS: [&str; 11] = [
    "command",
    "slack",
    "slack.alerts",
    "pagerduty",
    "pagerduty.alerts",
    "pagerduty.url",
    "webhook",
    "webhook.alerts",
    "minInterval",
    "minRows",
    RATE,
];
const PAGERDUTY_URL: &str = "https://events.pagerduty.com/v2/enqueue";
const MIN_INTERVAL: Duration = Duration::from_secs(15 * 60);
/// A fatal failure is a failure too, and nobody is woken for a success.
const FOR_PEOPLE: [Alert; 3] = [Alert::UpdateFailure, Alert::FlowFailure, Alert::ExpectationFailure];

/// An item of a pipeline's `notifications`.
#[derive(Clone)]
pub(crate) struct Notification {
    pub recipients: Vec<String>,
    pub alerts: Vec<Alert>,
}

#[derive(Default)]
pub(super) struct Settings {
    pub destinations: Vec<Destination>,
    pub min_interval: Duration,
    pub min_rows: u64,
    /// By the last parts of `catalog.schema.table.expectation`, each with a dot before it; by none, for all.
    rates: BTreeMap<String, f64>,
    pub notices: Vec<Problem>,
    /// They refuse the call, and the destinations that are sound hear of that.
    pub mistakes: Vec<Problem>,
}

#[derive(Clone)]
pub(super) struct Destination {
    pub channel: Channel,
    /// A URL, or the command.
    pub address: String,
    pub routing_key: String,
    pub notifications: Vec<Notification>,
}

impl Settings {
    /// No message shows an address.
    pub fn read(spec: &Spec) -> Self {
        let mut settings = Self { min_interval: MIN_INTERVAL, min_rows: 1, ..Self::default() };
        let mut values = BTreeMap::new();
        for (key, value) in &spec.notify {
            let taken = settings.take(key, value, &mut values);
            settings.mistakes.extend(taken.err());
        }
        for channel in Channel::ALL {
            match Destination::read(channel, &values, &spec.notifications) {
                Ok(destination) => settings.destinations.extend(destination),
                Err(mistake) => settings.mistakes.push(mistake),
            }
        }
        if spec.notifications.iter().any(|it| !it.recipients.is_empty()) && !values.contains_key("command") {
            let notice = Problem::new("no mail is sent to the `email_recipients` of `notifications`");
            settings.notices.push(notice.with_help(format!("{PREFIX}command names a program that can send it")));
        }
        settings
    }

    /// What is about a destination goes to `values`.
    fn take(&mut self, key: &str, value: &str, values: &mut BTreeMap<&str, String>) -> Result<(), Problem> {
        let (name, rule) = known_name(key)?;
        match (name, secrets::fill_in_address(value).as_deref().map(str::trim)) {
            (_, Ok("")) => {}
            (RATE, Ok(text)) => _ = self.rates.insert(rule.to_lowercase(), rate(key, text)?),
            ("minInterval", Ok(text)) => {
                let interval = duration(text).filter(|interval| !interval.is_zero());
                self.min_interval = interval.ok_or_else(|| invalid(name, "a time such as `15 minutes`"))?;
            }
            ("minRows", Ok(text)) => self.min_rows = text.parse().map_err(|_| invalid(name, "a number of rows"))?,
            (_, Ok(text)) => _ = values.insert(name, text.to_owned()),
            (_, Err(variable)) => self.notices.push(
                Problem::new(format!("{key} is left out, as its secret is not set"))
                    .with_help(format!("set the environment variable {variable} where updates run")),
            ),
        }
        Ok(())
    }

    /// The share of rows that may fail an expectation, by the setting that names it most closely.
    pub fn rate_for(&self, dataset: &str, expectation: &str) -> Option<f64> {
        let name = full_name(dataset, expectation);
        let rates = self.rates.iter().filter(|(ending, _)| name.ends_with(*ending));
        rates.max_by_key(|(ending, _)| ending.len()).map(|(_, rate)| *rate)
    }

    /// A notice of each threshold that would never be passed, for want of its expectation.
    pub fn idle_rates<'a>(&self, datasets: impl Iterator<Item = &'a Dataset> + Clone) -> Vec<Problem> {
        let has = |dataset: &Dataset, ending: &str| {
            dataset.expectations.iter().any(|rule| full_name(&dataset.label(), &rule.name.text).ends_with(ending))
        };
        let idle = self.rates.keys().filter(|it| !it.is_empty() && !datasets.clone().any(|dataset| has(dataset, it)));
        idle.map(|ending| Problem::new(format!("{PREFIX}{RATE}{ending} names no expectation"))).collect()
    }
}

impl Destination {
    fn read(
        channel: Channel,
        values: &BTreeMap<&str, String>,
        notifications: &[Notification],
    ) -> Result<Option<Self>, Problem> {
        let name = channel.name();
        let listed = values.get(&*format!("{name}.alerts")).map(|list| list.split(',').map(Alert::named).collect());
        let listed: Option<Vec<_>> = listed.transpose()?;
        let Some(value) = values.get(name) else { return Ok(None) };
        if channel == Channel::Command {
            let notifications = for_command(notifications);
            return Ok(Some(Self { channel, address: value.clone(), routing_key: String::new(), notifications }));
        }
        secrets::hide(value);
        let (address, routing_key) = match channel {
            Channel::PagerDuty if value.contains('/') => return Err(invalid(name, "an integration key, not a URL")),
            Channel::PagerDuty => {
                (url("pagerduty.url", values.get("pagerduty.url").map_or(PAGERDUTY_URL, |url| url))?, value.clone())
            }
            _ => (url(name, value)?, String::new()),
        };
        let everybody = Notification { recipients: Vec::new(), alerts: listed.unwrap_or(FOR_PEOPLE.to_vec()) };
        Ok(Some(Self { channel, address, routing_key, notifications: vec![everybody] }))
    }
}

/// Databricks has no alert for an expectation, so a bundle that is deployed there too cannot list ours. Setting a
/// threshold is asking for it.
fn for_command(listed: &[Notification]) -> Vec<Notification> {
    let mut all = listed.to_vec();
    all.iter_mut().filter(|it| it.alerts.is_empty()).for_each(|it| it.alerts = Alert::ALL.to_vec());
    if !all.iter().any(|it| it.alerts.contains(&Alert::ExpectationFailure)) {
        let alerts = if all.is_empty() { Alert::ALL.to_vec() } else { vec![Alert::ExpectationFailure] };
        all.push(Notification { recipients: Vec::new(), alerts });
    }
    all
}

/// One of [`KEYS`], and what follows [`RATE`].
fn known_name(key: &str) -> Result<(&'static str, &str), Problem> {
    let name = &key[PREFIX.len()..];
    match name.split_at_checked(RATE.len()) {
        Some((start, rule)) if start.eq_ignore_ascii_case(RATE) && rule.starts_with('.') => Ok((RATE, rule)),
        _ => {
            KEYS.into_iter().find(|known| known.eq_ignore_ascii_case(name)).map(|known| (known, "")).ok_or_else(|| {
                Problem::new(format!("there is no setting `{name}` under {}", PREFIX.trim_end_matches('.')))
                    .with_choices(name, KEYS)
            })
        }
    }
}

fn url(name: &str, text: &str) -> Result<String, Problem> {
    let is_web = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some();
    if text.parse().is_ok_and(is_web) { Ok(text.to_owned()) } else { Err(invalid(name, "an http or https URL")) }
}

fn rate(key: &str, text: &str) -> Result<f64, Problem> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let rate = number.trim().parse().ok().map(|number: f64| number / whole).filter(|rate| (0.0..=1.0).contains(rate));
    rate.ok_or_else(|| invalid(&key[PREFIX.len()..], "a share of the rows, such as `5%` or `0.05`"))
}

fn full_name(dataset: &str, expectation: &str) -> String {
    format!(".{dataset}.{expectation}").to_lowercase()
}

fn invalid(name: &str, what: &str) -> Problem {
    Problem::new(format!("{PREFIX}{name} must be {what}")).with_class("INVALID_CONF_VALUE")
}
