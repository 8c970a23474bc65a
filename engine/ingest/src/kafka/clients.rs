//! The connections of one project. They outlast an update, so a continuous one connects once.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::client::Cluster;
use super::failure;
use super::settings::Settings;
use crate::Result;

pub struct KafkaClients {
    host: Arc<Host>,
    clusters: Mutex<HashMap<Settings, Arc<Cluster>>>,
}

/// What clients need of the program around them.
pub(super) struct Host {
    stop_flag: Arc<AtomicBool>,
    pub read_file: Box<ReadFile>,
}

type ReadFile = dyn Fn(&str) -> Result<Vec<u8>, String> + Send + Sync;

impl KafkaClients {
    /// `read_file` takes the path of a certificate or a key as the pipeline writes it. `stop_flag` ends any wait.
    pub fn new(
        stop_flag: Arc<AtomicBool>,
        read_file: impl Fn(&str) -> Result<Vec<u8>, String> + Send + Sync + 'static,
    ) -> Self {
        Self { host: Arc::new(Host { stop_flag, read_file: Box::new(read_file) }), clusters: Mutex::default() }
    }

    pub(super) fn cluster(&self, settings: &Settings) -> Arc<Cluster> {
        let mut clusters = self.clusters.lock();
        let new = || Arc::new(Cluster::new(settings.clone(), self.host.clone()));
        clusters.entry(settings.clone()).or_insert_with(new).clone()
    }
}

impl Host {
    pub fn go_on(&self) -> Result<()> {
        if self.stop_flag.load(Ordering::Relaxed) { Err(failure("it was told to stop")) } else { Ok(()) }
    }
}
