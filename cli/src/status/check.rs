//! `deltaic status --check`: what somebody should look at.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use clap::Args;
use deltaic_pipeline::{Error, Problem, Status, TableStatus, UpdateStatus};

use super::time_to_second;
use crate::refused;

#[derive(Args)]
#[command(next_help_heading = "Check")]
pub struct Check {
    /// Exit with 1 if the last update failed or died, or a flow has failed
    #[arg(long)]
    check: bool,
    /// Also if a table has not been brought up to date for this long, as in 90m or 2h. Implies --check
    #[arg(long, value_name = "D", value_parser = duration)]
    max_age: Option<Duration>,
    /// Also if nothing has been committed to a table for this long. Implies --check
    #[arg(long, value_name = "D", value_parser = duration)]
    max_quiet: Option<Duration>,
    /// Judge only these tables by their age
    #[arg(long, value_name = "T1,T2", value_delimiter = ',')]
    table: Vec<String>,
}

impl Check {
    /// `None` if none was asked for.
    pub fn findings(
        &self,
        Status { updates, tables, faults, unknown, .. }: &Status,
    ) -> Result<Option<Vec<String>>, Error> {
        let has_limit = self.max_age.or(self.max_quiet).is_some();
        if !has_limit && !self.table.is_empty() {
            return Err(refused("--table goes with --max-age or --max-quiet".to_owned()));
        }
        let defined = || tables.iter().filter(|table| table.is_defined);
        let stray = self.table.iter().find(|name| !defined().any(|table| is_named(table, name)));
        if let Some(name) = stray.filter(|_| unknown.is_empty()) {
            return Err(refused(format!("the project has no table `{name}`")));
        }
        let mut findings =
            Vec::from_iter(updates.iter().filter_map(of_update).chain(faults.iter().map(Problem::to_string)));
        let unknown = unknown.iter().filter(|_| has_limit);
        findings.extend(unknown.map(|pipeline| format!("the Python of `{pipeline}` has never run")));
        for table in defined() {
            // The end of an update has said it all.
            let is_running =
                updates.iter().any(|it| it.pipeline == table.pipeline && it.state == UpdateStatus::RUNNING);
            let failed = table.flows.iter().filter(|flow| is_running && flow.status.as_deref() == Some("FAILED"));
            findings.extend(failed.map(|flow| format!("the flow `{}` has failed", flow.name)));
            if self.table.is_empty() || self.table.iter().any(|name| is_named(table, name)) {
                findings.extend(too_old(table, table.caught_up, self.max_age, "brought up to date"));
                findings.extend(too_old(table, table.updated, self.max_quiet, "written"));
            }
        }
        Ok((self.check || has_limit).then_some(findings))
    }
}

fn of_update(UpdateStatus { pipeline, state, started, error, .. }: &UpdateStatus) -> Option<String> {
    let started = time_to_second(*started);
    match state.as_str() {
        UpdateStatus::DEAD => Some(format!("the update of `{pipeline}` that started at {started} UTC has died")),
        "FAILED" => Some(format!("the last update of `{pipeline}` failed: {}", error.as_deref().unwrap_or_default())),
        _ => None,
    }
}

fn too_old(
    TableStatus { name, .. }: &TableStatus,
    time: Option<i64>,
    most: Option<Duration>,
    what: &str,
) -> Option<String> {
    let since = SystemTime::now().checked_sub(most?).and_then(|since| since.duration_since(UNIX_EPOCH).ok());
    match time {
        None => Some(format!("`{name}` is stale: it has never been {what}")),
        Some(time) => (i128::from(time) < since?.as_micros().cast_signed())
            .then(|| format!("`{name}` is stale: it was last {what} at {} UTC", time_to_second(time))),
    }
}

fn is_named(table: &TableStatus, name: &str) -> bool {
    format!(".{}", table.name).ends_with(&format!(".{}", name.trim().replace('`', "").to_lowercase()))
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    deltaic_pipeline::duration(text).ok_or("write a time as in 90s, 15m, 2h or 1d")
}
