//! Sending requests to one bucket: how many at once, how long each may take, and when one is sent again.
//!
//! Every request of ours may be repeated. A write either has a condition, or the same bytes for the same name.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use super::client::{self, Client};
use super::fault::{Fault, Reply};
use crate::store::url::{Cloud, Url};

const MOST_AT_ONCE: usize = 64;
/// For a first try, beside the time for its bytes. A try that runs out doubles it for the next.
const FIRST_LIMIT: Duration = Duration::from_secs(5);
const SLOWEST_BYTES_PER_SECOND: u64 = 256 << 10;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(60);
/// Also for a store that has never answered, which is more likely misnamed than down.
const SHORT_PATIENCE: Duration = Duration::from_secs(3);
const VERDICT_STANDS: Duration = Duration::from_secs(5);

pub(super) struct Connection {
    pub client: Box<dyn Client>,
    pub cloud: Cloud,
    /// The bucket's URL.
    pub root: String,
    lanes: Semaphore,
    has_answered: AtomicBool,
    /// When a request was last given up and why, so that those that follow do not each wait as long.
    given_up: Mutex<Option<(Instant, Fault)>>,
}

impl Connection {
    pub fn new(url: Url) -> Reply<Self> {
        Ok(Self {
            client: client::build(url)?,
            cloud: url.cloud,
            root: url.bucket.to_owned(),
            lanes: Semaphore::new(MOST_AT_ONCE),
            has_answered: AtomicBool::new(false),
            given_up: Mutex::default(),
        })
    }

    /// `bytes` is how many it sends or fetches, as far as that is known. It gets at least two tries.
    pub async fn send<T, F>(&self, bytes: u64, request: impl Fn() -> F) -> Reply<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        self.send_within(PATIENCE, bytes, request).await
    }

    /// For tidying up, which must not hold an update back.
    pub async fn send_briefly<T, F>(&self, request: impl Fn() -> F) -> Reply<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        self.send_within(SHORT_PATIENCE, 0, request).await
    }

    async fn send_within<T, F>(&self, patience: Duration, bytes: u64, request: impl Fn() -> F) -> Reply<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let _lane = self.lanes.acquire().await;
        let given_up = || self.given_up.lock();
        if let Some((_, fault)) = given_up().clone().filter(|(at, _)| at.elapsed() < VERDICT_STANDS) {
            return Err(fault);
        }
        let (began, mut pause) = (Instant::now(), FIRST_PAUSE);
        let mut limit = FIRST_LIMIT + Duration::from_secs(bytes / SLOWEST_BYTES_PER_SECOND);
        let fault = loop {
            let reply = match timeout(limit, request()).await {
                Ok(reply) => reply.map_err(|error| Fault::of(&error, self.cloud)),
                Err(_) => Err(Fault::Silent(format!("no reply in {} s", limit.as_secs()))).inspect_err(|_| limit *= 2),
            };
            let is_silent = matches!(reply, Err(Fault::Silent(_)));
            let is_stranger = !self.has_answered.fetch_or(!is_silent, Ordering::Relaxed) && is_silent;
            let is_past = |patience| pause > FIRST_PAUSE && began.elapsed() > patience;
            match reply {
                Err(Fault::Silent(reason)) if is_stranger && is_past(SHORT_PATIENCE) => {
                    let advice = format!("check the endpoint, and {}", self.cloud.usual());
                    break Fault::Lasting(format!(
                        "the store or its source of keys does not answer ({reason}); {advice}"
                    ));
                }
                Err(fault @ Fault::Silent(_)) if is_past(PATIENCE) => break fault,
                Err(fault @ (Fault::Silent(_) | Fault::Busy(_))) if is_past(patience) => return Err(fault),
                Err(Fault::Silent(_) | Fault::Busy(_)) => {}
                settled => return settled,
            }
            // Requests that were throttled together must not come back together.
            sleep(pause.mul_f32(0.5 + f32::from(Uuid::new_v4().as_bytes()[0]) / 512.0)).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        };
        *given_up() = Some((Instant::now(), fault.clone()));
        Err(fault)
    }
}
