//! The rows that failed an expectation in a task. It leaves them in a run of their own, under the places of their rule
//! and of themselves, and answers only with its counts.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use deltaic_sql::plan::Plan;
use deltaic_storage::state::{Keyspace, Run, Shard, StateFolder};
use serde::{Deserialize, Serialize};

use super::Done;
use crate::{Quality, Result};

/// Where the tasks of one batch have left the last rows that failed each rule.
#[derive(Default, Serialize, Deserialize)]
pub struct SentSamples {
    /// Oldest first, each with its task's counts.
    runs: Vec<(Run, Quality)>,
    /// By dataset.
    limits: BTreeMap<Arc<str>, usize>,
}

impl SentSamples {
    /// Takes the samples out of `quality`. `None` if it has none.
    pub(super) fn write(quality: &mut Quality, folder: &StateFolder) -> Result<Option<Run>> {
        let mut run = folder.writer();
        for (rule, place) in quality.expectations.iter_mut().zip(0_u32..) {
            for (record, number) in rule.sample.drain(..).zip(0_u32..) {
                run.put(shard(), [place, number].map(u32::to_be_bytes).as_flattened(), record.as_bytes())?;
            }
        }
        let run = run.finish()?;
        folder.sync(run.as_slice())?;
        Ok(run)
    }

    /// Notes the runs of the `tasks` of one job, but for those whose rows later tasks have all pushed out.
    pub(super) fn add(&mut self, plan: &Plan, tasks: &[Done]) {
        self.limits.extend(plan.nodes().filter_map(|node| match node {
            Plan::Expect { expectations, .. } => Some((expectations.dataset.clone(), expectations.sample_rows)),
            _ => None,
        }));
        let (mut failed_later, mut needed) = (HashMap::new(), Vec::new());
        for Done { quality, samples, .. } in tasks.iter().rev() {
            let mut is_needed = false;
            for rule in quality.expectations.iter().filter(|rule| rule.failed > 0) {
                let later = failed_later.entry((&rule.dataset, &rule.name)).or_insert(0);
                is_needed |= *later < self.limit(&rule.dataset) as u64;
                *later += rule.failed;
            }
            needed.extend(samples.clone().filter(|_| is_needed).map(|run| (run, quality.clone())));
        }
        self.runs.extend(needed.into_iter().rev());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// The samples that one machine would have after the same rows. The counts are of only some tasks.
    pub fn read(&self, folder: &StateFolder) -> Result<Quality> {
        let mut all = Quality::default();
        for (run, mut quality) in self.runs.iter().cloned() {
            let mut keyspace = Keyspace::default();
            keyspace.push_layer(vec![run]);
            let reader = folder.reader(&keyspace);
            for (rule, place) in quality.expectations.iter_mut().zip(0_u32..) {
                reader.scan(shard(), &place.to_be_bytes(), |_, record| {
                    rule.sample.push_back(String::from_utf8_lossy(record).into_owned());
                    Ok(())
                })?;
            }
            all.add(quality);
            for rule in &mut all.expectations {
                rule.sample.drain(..rule.sample.len().saturating_sub(self.limit(&rule.dataset)));
            }
        }
        Ok(all)
    }

    fn limit(&self, dataset: &str) -> usize {
        self.limits.get(dataset).copied().unwrap_or(0)
    }
}

/// One holds them all.
fn shard() -> Shard {
    Shard::of(&[])
}
