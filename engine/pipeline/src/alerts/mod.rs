//! Telling people, and their programs, of what went wrong.
//!
//! An update only puts a letter in a queue. `settings` say who gets which, `forms` spell it for each channel, and that
//! channel's `courier` holds back repeats and hands the rest to `transport`.

mod courier;
mod forms;
mod settings;
mod transport;

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crossbeam::channel::{Sender, unbounded};
use parking_lot::Mutex;

use courier::{Letter, Topic};
use settings::Settings;
pub(crate) use settings::{Notification, PREFIX};

use crate::event_log::{Event, FlowOrigin, UpdateState};
use crate::pipelines::Member;
use crate::progress::{Counts, ExpectationCounts, digest};
use crate::{Error, FlowStatus, Observer, Problem, Project};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Alert {
    UpdateSuccess,
    UpdateFailure,
    UpdateFatalFailure,
    FlowFailure,
    ExpectationFailure,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Channel {
    Command,
    Slack,
    PagerDuty,
    Webhook,
}

/// Those of one call, for all its pipelines.
#[derive(Default)]
pub(crate) struct Alerts {
    /// By pipeline.
    settings: HashMap<String, Settings>,
    queues: HashMap<Channel, Sender<Letter>>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// When each topic was last queued for each destination.
    raised: HashMap<String, Instant>,
    /// Rows that passed and failed, by flow and expectation, while they are too few to judge.
    unjudged: HashMap<String, (u64, u64)>,
}

struct Occasion<'a> {
    alert: Alert,
    /// With the class of the error, it tells a repeat from news.
    subject: &'a str,
    class: Option<&'static str>,
    summary: String,
    event: Event,
    update_id: Option<&'a str>,
}

impl Alerts {
    /// They have the settings, and deliver nothing.
    pub fn unheard(project: &Project) -> Self {
        let settings = project.setup.spec.chosen().map(|spec| (spec.name.clone(), Settings::read(spec)));
        Self { settings: settings.collect(), ..Self::default() }
    }

    /// Delivers what `call` raises while it runs, and for a few seconds more.
    pub fn during<T>(project: &Project, observer: &dyn Observer, call: impl FnOnce(&Self) -> T) -> T {
        let mut alerts = Self::unheard(project);
        let destinations = alerts.settings.values().flat_map(|settings| &settings.destinations);
        let channels: BTreeSet<_> = destinations.map(|destination| destination.channel).collect();
        let call_ended = &OnceLock::new();
        std::thread::scope(move |scope| {
            for channel in channels {
                let (queue, letters) = unbounded();
                let work = move || courier::run(project, channel, letters, call_ended, observer);
                match std::thread::Builder::new().spawn_scoped(scope, work) {
                    Ok(_) => _ = alerts.queues.insert(channel, queue),
                    Err(error) => observer.warning(&Problem::new(format!("cannot start a thread for alerts: {error}"))),
                }
            }
            let outcome = call(&alerts);
            call_ended.get_or_init(Instant::now);
            drop(alerts);
            outcome
        })
    }

    /// Refuses settings that are wrong, and warns of those that will tell nobody.
    pub fn check(&self, members: &[Member], observer: &dyn Observer) -> Result<(), Error> {
        let (datasets, mut told) = (members.iter().flat_map(|member| &member.definitions.datasets), BTreeSet::new());
        for settings in members.iter().filter_map(|member| self.settings.get(&member.project.name)) {
            if !settings.mistakes.is_empty() {
                return Err(Error::Refused(settings.mistakes.clone()));
            }
            let notices = settings.idle_rates(datasets.clone()).into_iter().chain(settings.notices.iter().cloned());
            notices.filter(|notice| told.insert(notice.message.clone())).for_each(|notice| observer.warning(&notice));
        }
        Ok(())
    }

    pub fn update_succeeded(&self, project: &Project, update_id: Option<&str>) {
        let (summary, event) = ("the update completed".to_owned(), Event::update(UpdateState::Completed));
        self.raise(
            project,
            Occasion { alert: Alert::UpdateSuccess, subject: "", class: None, summary, event, update_id },
        );
    }

    pub fn update_failed(&self, project: &Project, update_id: Option<&str>, problem: &Problem) {
        self.raise_failure(project, "the update failed", update_id, problem);
    }

    pub fn update_died(&self, project: &Project, update_id: &str, problem: &Problem) {
        self.raise_failure(project, "an earlier update failed", Some(update_id), problem);
    }

    /// In development whoever made the mistake is looking at it.
    pub fn definition_refused(&self, project: &Project, problems: &[Problem]) {
        if let Some(first) = problems.first().filter(|_| !project.spec.development) {
            let more = if problems.len() > 1 { format!(" (and {} more)", problems.len() - 1) } else { String::new() };
            let problem = Problem { message: format!("{}{more}", first.message), may_pass: false, ..first.clone() };
            self.raise_failure(project, "the definition was refused", None, &problem);
        }
    }

    pub fn flow_failed(&self, project: &Project, update_id: Option<&str>, flow: &FlowOrigin, problem: &Problem) {
        let event = Event::flow_ended(flow, &FlowStatus::Failed(problem.clone()), None);
        let (subject, class, summary) = (&*flow.name, class_of(problem), problem.to_string());
        self.raise(project, Occasion { alert: Alert::FlowFailure, subject, class, summary, event, update_id });
    }

    /// `counts` are of one run of the flow.
    pub fn judge(&self, project: &Project, update_id: &str, flow: &FlowOrigin, counts: &Counts) {
        let Some(settings) = self.settings_of(project) else { return };
        for rule in &counts.expectations {
            let Some(most) = settings.rate_for(&rule.dataset, &rule.name) else { continue };
            let subject = &format!("`{}` of `{}`", rule.name, rule.dataset);
            let Some((passed, failed)) = self.tally(format!("{} {subject}", flow.name), rule, settings.min_rows) else {
                continue;
            };
            let (rows, rate) = (passed + failed, failed as f64 / (passed + failed) as f64);
            if rate > most {
                let [rate, most] = [rate, most].map(|share| (share * 1e6).round() / 1e4);
                let summary =
                    format!("{failed} of {rows} rows ({rate}%) failed the expectation {subject}, over {most}%");
                let rule = ExpectationCounts { passed_records: passed, failed_records: failed, ..rule.clone() };
                let (event, update_id) = (Event::quality_warning(flow, summary.clone(), &rule), Some(update_id));
                let alert = Alert::ExpectationFailure;
                self.raise(project, Occasion { alert, subject, class: None, summary, event, update_id });
            }
        }
    }

    /// `None` for a pipeline that has nowhere to send any.
    fn settings_of(&self, project: &Project) -> Option<&Settings> {
        self.settings.get(&project.name).filter(|settings| !settings.destinations.is_empty())
    }

    /// The rows that passed and failed, once there are enough.
    fn tally(&self, key: String, rule: &ExpectationCounts, min_rows: u64) -> Option<(u64, u64)> {
        let unjudged = &mut self.memory.lock().unjudged;
        let (passed, failed) = unjudged.remove(&key).unwrap_or_default();
        let (passed, failed) = (passed + rule.passed_records, failed + rule.failed_records);
        if passed + failed >= min_rows.max(1) {
            return Some((passed, failed));
        }
        unjudged.insert(key, (passed, failed));
        None
    }

    fn raise_failure(&self, project: &Project, subject: &str, update_id: Option<&str>, problem: &Problem) {
        for alert in [Alert::UpdateFailure].into_iter().chain((!problem.may_pass).then_some(Alert::UpdateFatalFailure))
        {
            let (summary, event) = (format!("{subject}: {problem}"), Event::update_failed(problem));
            self.raise(project, Occasion { alert, subject, class: class_of(problem), summary, event, update_id });
        }
    }

    fn raise(&self, project: &Project, occasion: Occasion) {
        let Some(Settings { destinations, min_interval, .. }) = self.settings_of(project) else { return };
        let (alert, target) = (occasion.alert, project.target().unwrap_or_default());
        let key = digest(&format!("{:?}", (target, alert.name(), occasion.subject, occasion.class)));
        // All pipelines are refused together, and whoever hears from several is told once.
        let pipeline = occasion.update_id.map(|_| &project.name);
        for destination in destinations {
            let Some(queue) = self.queues.get(&destination.channel) else { continue };
            for notification in destination.notifications.iter().filter(|it| it.alerts.contains(&alert)) {
                let whom = (&destination.address, &destination.routing_key, &notification.recipients);
                let is_success = alert == Alert::UpdateSuccess;
                if !is_success && !self.is_news(format!("{:?}", (&key, pipeline, whom)), *min_interval) {
                    continue;
                }
                let is_detail = matches!(alert, Alert::FlowFailure | Alert::ExpectationFailure);
                let topic = Topic { key: key.clone(), min_interval: *min_interval };
                _ = queue.send(Letter {
                    pipeline: project.name.clone(),
                    address: destination.address.clone(),
                    body: forms::body(project, &occasion, destination, &notification.recipients).to_string(),
                    is_detail,
                    // The command hears of every call.
                    topic: (!is_success && destination.channel != Channel::Command).then_some(topic),
                });
            }
        }
    }

    fn is_news(&self, key: String, min_interval: Duration) -> bool {
        let raised = &mut self.memory.lock().raised;
        let is_news = raised.get(&key).is_none_or(|last| last.elapsed() >= min_interval);
        raised.extend(is_news.then(|| (key, Instant::now())));
        is_news
    }
}

/// A failure for good is news, also soon after one that was to pass.
fn class_of(problem: &Problem) -> Option<&'static str> {
    if problem.may_pass { Some("passing") } else { problem.class }
}

impl Alert {
    const ALL: [Self; 5] = [
        Self::UpdateSuccess,
        Self::UpdateFailure,
        Self::UpdateFatalFailure,
        Self::FlowFailure,
        Self::ExpectationFailure,
    ];

    pub fn named(name: &str) -> Result<Self, Problem> {
        let (name, names) = (name.trim(), Self::ALL.map(Self::name));
        Self::ALL
            .into_iter()
            .find(|alert| alert.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| Problem::new(format!("there is no alert `{name}`")).with_choices(name, names))
    }

    fn name(self) -> &'static str {
        match self {
            Self::UpdateSuccess => "on-update-success",
            Self::UpdateFailure => "on-update-failure",
            Self::UpdateFatalFailure => "on-update-fatal-failure",
            Self::FlowFailure => "on-flow-failure",
            Self::ExpectationFailure => "on-expectation-failure",
        }
    }
}

impl Channel {
    const ALL: [Self; 4] = [Self::Command, Self::Slack, Self::PagerDuty, Self::Webhook];

    fn name(self) -> &'static str {
        match self {
            Self::Command => "command",
            Self::Slack => "slack",
            Self::PagerDuty => "pagerduty",
            Self::Webhook => "webhook",
        }
    }

    fn setting(self) -> String {
        format!("{PREFIX}{}", self.name())
    }

    /// How long its letters may keep a call that has ended. It bounds each request too.
    fn patience(self) -> Duration {
        Duration::from_secs(if self == Self::Command { 10 } else { 4 })
    }
}
