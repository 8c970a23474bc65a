//! Delivers one channel's alerts, on a thread that no update waits for.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crossbeam::channel::Receiver;
use deltaic_storage::envelope;

use super::{Channel, transport};
use crate::{Observer, Problem, Project};

/// Of those that are about one flow or one expectation, in one interval. What fails many flows has one cause.
const MOST_DETAILS: usize = 10;

pub(super) struct Letter {
    pub pipeline: String,
    pub address: String,
    pub body: String,
    /// Whether it is about one flow or one expectation.
    pub is_detail: bool,
    /// `None` for one that is sent however often it comes.
    pub topic: Option<Topic>,
}

/// The same for alerts that say the same.
pub(super) struct Topic {
    pub key: String,
    pub min_interval: Duration,
}

/// When each topic was last delivered, and whether it is a detail. It is stored, since a schedule starts a new process
/// for each update.
type Sent = BTreeMap<String, (i64, bool)>;

/// `call_ended` is set when no more letters will come.
pub(super) fn run(
    project: &Project,
    channel: Channel,
    letters: Receiver<Letter>,
    call_ended: &OnceLock<Instant>,
    observer: &dyn Observer,
) {
    let (mut sent, mut given_up) = (HashMap::<String, Sent>::new(), 0);
    let time_left = || channel.patience().saturating_sub(call_ended.get().map_or(Duration::ZERO, Instant::elapsed));
    let deliver = |letter: &Letter| {
        let delivered = match channel {
            Channel::Command => transport::run(&letter.address, &letter.body, project.folder(), &time_left),
            _ => transport::post(&letter.address, &letter.body, &time_left),
        };
        let fault = |reason| Problem::new(format!("an alert did not reach {}: {reason}", channel.setting()));
        delivered.map_err(|reason| observer.warning(&fault(reason))).is_ok()
    };
    let mut waiting = VecDeque::new();
    let next = || {
        waiting.extend(waiting.is_empty().then(|| letters.recv().ok()).flatten().into_iter().chain(letters.try_iter()));
        // The update's own alert comes last, and must not be the one that a slow channel has no time left for.
        let is_pressed = time_left() < channel.patience() * 3 / 4;
        let first = waiting.iter().position(|letter: &Letter| !(is_pressed && letter.is_detail));
        waiting.remove(first.unwrap_or(0))
    };
    for letter in std::iter::from_fn(next) {
        if time_left().is_zero() {
            given_up += 1;
            continue;
        }
        let Some(topic) = &letter.topic else {
            deliver(&letter);
            continue;
        };
        // To forget is only to repeat an alert, so neither reading nor writing can fail one.
        let (store, path) = (&*project.environment.store, project.layout.sent_alerts(&letter.pipeline, channel.name()));
        let stored = || envelope::read(store, &path).unwrap_or_default();
        let (sent, now) = (sent.entry(letter.pipeline.clone()).or_insert_with(stored), project.environment.clock.now());
        sent.retain(|_, (time, _)| u128::from(now.abs_diff(*time)) < topic.min_interval.as_micros());
        let is_drowned = letter.is_detail && sent.values().filter(|(_, is_detail)| *is_detail).count() >= MOST_DETAILS;
        if !is_drowned && !sent.contains_key(&topic.key) && deliver(&letter) {
            sent.insert(topic.key.clone(), (now, letter.is_detail));
            // A refused definition makes no storage.
            if store.list(&project.layout.pipelines(), "").is_ok_and(|all| !all.is_empty()) {
                _ = envelope::replace(store, &path, sent);
            }
        }
    }
    if given_up > 0 {
        observer.warning(&Problem::new(format!("no time was left for {given_up} more to {}", channel.setting())));
    }
}
