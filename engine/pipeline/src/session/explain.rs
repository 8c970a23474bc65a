//! `EXPLAIN` and `EXPLAIN ANALYZE`.

use std::time::Instant;

use deltaic_sql::syntax;

use super::results::{deliver, texts};
use super::{Results, Session, with_execution};
use crate::{Error, Observer, secrets};

impl Session<'_> {
    /// A row for each line of the optimized plan.
    pub(super) fn explain(
        &self,
        query: &syntax::Query,
        observer: &dyn Observer,
        results: &mut dyn Results,
    ) -> Result<(), Error> {
        let (query, _) = self.with_world(|world| self.plan(world, query, observer))?;
        deliver(results, vec![("plan", texts(secrets::shown_plan(&query).lines()))])
    }

    /// Runs the query and drops its rows. Each operator's line says how many it gave.
    pub(super) fn explain_analyze(
        &self,
        query: &syntax::Query,
        observer: &dyn Observer,
        results: &mut dyn Results,
    ) -> Result<(), Error> {
        self.with_world(|world| {
            let ((query, inputs), started) = (self.plan(world, query, observer)?, Instant::now());
            let profile = with_execution(world, &inputs, observer, |execution| execution.profile(&query))?;
            let total = format!("Time: {:.1} ms", started.elapsed().as_secs_f64() * 1000.0);
            let text = secrets::shown_plan(&query.annotated(&|plan| format!("  => {} rows", profile.rows(plan))));
            deliver(results, vec![("plan", texts(text.lines().chain([&*total])))])
        })
    }
}
