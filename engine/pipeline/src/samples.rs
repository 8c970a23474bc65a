//! The latest rows that failed each expectation.
//!
//! They are one JSON value in a keyspace of the table that their flow writes. So they are committed, rewound and
//! refreshed with its rows, and a batch in which no row fails does not touch them.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, TimestampMicrosecondArray};
use deltaic_exec::Quality;
use deltaic_sql::plan::{Column, ColumnId, Expr, Plan, Query};
use deltaic_storage::state::{Keyspace, Shard, State, StateFolder};
use deltaic_storage::{Error, Result};
use deltaic_vector::{DataType, Scalar};
use serde::{Deserialize, Serialize};

use crate::Problem;
use crate::tables::StoredTable;

pub(crate) const KEYSPACE: &str = "samples";
const KEY: &[u8] = b"";

/// Oldest first.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Samples(pub Vec<Sample>);

#[derive(Serialize, Deserialize)]
pub(crate) struct Sample {
    pub dataset: String,
    pub expectation: String,
    pub flow: String,
    /// When its batch ran, in microseconds.
    pub time: i64,
    /// A JSON object.
    pub record: String,
}

/// How the samples of one batch are kept.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sampling {
    pub flow: String,
    /// In microseconds.
    pub time: i64,
    /// For each expectation.
    pub limit: usize,
}

impl Sampling {
    /// Adds the samples of `quality` to those of `state`.
    pub fn keep(&self, quality: &Quality, folder: &StateFolder, state: &mut State) -> Result<()> {
        if quality.expectations.iter().all(|rule| rule.sample.is_empty()) {
            return Ok(());
        }
        let mut samples = Samples::read(folder, state)?;
        samples.add(self, quality);
        samples.write(folder, state)
    }
}

impl Samples {
    pub fn of(table: &StoredTable) -> Result<Self, Problem> {
        let (Some(manifest), table) = (table.manifest()?, table.snapshot.table()) else { return Ok(Self::default()) };
        Ok(Self::read(&StateFolder::new(table.environment().clone(), table.root()), &manifest.state)?)
    }

    fn read(folder: &StateFolder, state: &State) -> Result<Self> {
        let Some(keyspace) = state.get(KEYSPACE) else { return Ok(Self::default()) };
        let mut samples = Ok(Self::default());
        folder.reader(keyspace).probe(Shard::of(KEY), &[KEY], |_, json| samples = serde_json::from_slice(json))?;
        samples.map_err(|error| Error::damaged("the samples of expectations", error))
    }

    pub fn clear(state: &mut State) {
        state.remove(KEYSPACE);
    }

    fn add(&mut self, &Sampling { ref flow, time, limit }: &Sampling, quality: &Quality) {
        for rule in &quality.expectations {
            self.0.extend(rule.sample.iter().map(|record| Sample {
                dataset: rule.dataset.to_string(),
                expectation: rule.name.to_string(),
                flow: flow.clone(),
                time,
                record: record.clone(),
            }));
        }
        let mut newer = HashMap::new();
        self.0.reverse();
        self.0.retain(|sample| {
            let count = newer.entry((sample.dataset.clone(), sample.expectation.clone())).or_insert(0);
            *count += 1;
            *count <= limit
        });
        self.0.reverse();
    }

    /// In place of those that `state` has.
    fn write(&self, folder: &StateFolder, state: &mut State) -> Result<()> {
        let (mut run, mut keyspace) = (folder.writer(), Keyspace::default());
        run.put(Shard::of(KEY), KEY, &serde_json::to_vec(self).expect("samples have text keys"))?;
        keyspace.push_layer(run.finish()?.into_iter().collect());
        state.insert(KEYSPACE.to_owned(), keyspace);
        Ok(())
    }

    /// What `expectation_samples` gives.
    pub fn into_query(self) -> Query {
        let text = |name| (name, DataType::String);
        let columns =
            [text("dataset"), text("expectation"), text("flow"), ("timestamp", DataType::Timestamp), text("record")];
        let column =
            |((name, data_type), id): ((&str, _), _)| Column { id: ColumnId(id), name: name.into(), data_type };
        let columns: Vec<_> = columns.into_iter().zip(0..).map(column).collect();
        let rows = self.0.into_iter().map(|Sample { dataset, expectation, flow, time, record }| {
            let time: ArrayRef =
                Arc::new(TimestampMicrosecondArray::from_value(time, 1).with_data_type(DataType::Timestamp.to_arrow()));
            let time = Scalar::at(&time, 0, DataType::Timestamp);
            let text = |text: String| Expr::literal(text.as_str());
            vec![text(dataset), text(expectation), text(flow), Expr::literal(time), text(record)]
        });
        Query { plan: Plan::Values { columns: columns.clone(), rows: rows.collect() }, columns }
    }
}
