//! One flow: bound on its own first, then fitted to the columns that its table turns out to have.

use std::collections::HashSet;
use std::sync::Arc;

use deltaic_sql::incremental::Obstacle;
use deltaic_sql::plan::{self, Column, Expectations, Expr, ExprKind, Plan, Query};
use deltaic_sql::syntax::{self, FlowAction};
use deltaic_sql::{Diagnostic, Span, Visible, optimize};
use deltaic_vector::Field;

use super::catalog::FlowCatalog;
use super::cdc::{self, CdcClauses};
use super::planner::Planner;
use super::{FlowPlan, Inputs, SnapshotPlan, ViewPlan, columns, filled, snapshots, streaming};
use crate::definition::{Dataset, DatasetId, Flow, Kind};
use crate::lineage::DirectReads;
use crate::progress::FlowProgress;

pub(super) struct BoundFlow<'a> {
    pub flow: &'a Flow,
    /// Yields what the flow gives its table.
    pub query: Query,
    pub inputs: Inputs,
    pub cdc: Option<CdcClauses>,
    snapshot: Option<SnapshotPlan>,
    reads: DirectReads,
    reads_own_log: bool,
    notes: Vec<(Obstacle, Span)>,
}

impl<'a> BoundFlow<'a> {
    pub fn bind(
        planner: &mut Planner,
        id: DatasetId,
        flow: &'a Flow,
        stored: Option<&FlowProgress>,
    ) -> Result<Self, Diagnostic> {
        let dataset = &planner.world.definitions[id];
        let (mut catalog, mut snapshot) = (FlowCatalog::new(planner, &flow.name, &flow.scope, stored), None);
        let (mut query, cdc) = match &flow.action {
            FlowAction::Insert(query) => catalog.bind(|binder| binder.query(query)).map(|query| (query, None)),
            FlowAction::AutoCdc(clauses) if flow.snapshots.is_some() => {
                let last = stored.and_then(|stored| stored.snapshot.as_ref());
                snapshots::bind(&mut catalog, (id, dataset), (flow, clauses), last).map(|(query, cdc, plan)| {
                    snapshot = Some(plan);
                    (query, Some(cdc))
                })
            }
            FlowAction::AutoCdc(clauses) => cdc::bind(&mut catalog, clauses).map(|(query, cdc)| (query, Some(cdc))),
        }
        .map_err(|error| streaming::name_table(dataset, error))?;
        streaming::check(dataset, flow, &query.plan)?;
        columns::rename(dataset, &mut query.columns)?;
        let (notes, reads_own_log) = (std::mem::take(&mut catalog.notes), catalog.reads_own_log);
        let reads = std::mem::take(&mut catalog.reads);
        Ok(Self { flow, inputs: catalog.into_inputs(&query), query, cdc, snapshot, reads, reads_own_log, notes })
    }

    /// `table` are the columns that its rows or events fill.
    pub fn finish(self, planner: &mut Planner, dataset: &Dataset, table: &[Field]) -> Result<FlowPlan, Diagnostic> {
        let given = self.query.columns.iter().map(|column| column.name.clone()).collect();
        let mut values = columns::assign(dataset, &self.query.columns, table, &self.flow.scope.settings)?;
        let mut catalog = FlowCatalog::new(planner, &self.flow.name, &dataset.scope, None);
        let identities = filled::fill(&mut catalog, dataset, &self.query.columns, &mut values, self.flow.at)?;
        filled::check_flow(dataset, self.flow)?;
        let mut query = match self.cdc {
            None => with_expectations(&mut catalog, dataset, self.query.project(values), table.len(), None)?,
            Some(clauses) => {
                let values = columns::as_partitions_hold(dataset, values);
                events(&mut catalog, dataset, self.query, values, clauses)?
            }
        };
        filled::check_unjudged(dataset, &query, &identities)?;
        count_each_dataset_once(&mut query.plan, &mut HashSet::new());
        limit_samples(&mut query.plan, dataset.clauses.kept_samples());
        if dataset.kind == Kind::MaterializedView {
            let notes = [self.notes, catalog.notes].concat();
            let query = filled::numbered(dataset, query, &identities)?;
            let view = ViewPlan::new(dataset, self.flow, as_stored(dataset, query), &self.inputs, &notes);
            planner.notices.extend(view.check_policy(dataset)?);
            let query = optimize(view.view.query().clone());
            return Ok(FlowPlan {
                query,
                inputs: self.inputs,
                reads: self.reads,
                identities: Vec::new(),
                view: Some(view),
                stream: None,
                snapshot: None,
                given,
                reads_own_log: self.reads_own_log,
            });
        }
        let (query, stream) = streaming::plan(dataset, self.flow, query, &self.inputs)?;
        if !identities.is_empty() && stream.as_ref().is_some_and(|stream| stream.shape.running.is_some()) {
            return Err(Diagnostic::unsupported(
                "an identity column over an aggregate without a watermark",
                self.flow.at,
            ));
        }
        planner.notices.extend(streaming::growth_warnings(dataset, self.flow, &query.plan));
        Ok(FlowPlan {
            query: optimize(query),
            inputs: self.inputs,
            reads: self.reads,
            identities,
            view: None,
            stream,
            snapshot: self.snapshot,
            given,
            reads_own_log: self.reads_own_log,
        })
    }
}

/// A row that is to be removed is found by its values, so those must be what reading it back gives.
fn as_stored(dataset: &Dataset, query: Query) -> Query {
    if dataset.clauses.partitions.is_empty() {
        return query;
    }
    let values = query.columns.iter().map(|column| (column.name.clone(), Expr::column(column))).collect();
    query.project(columns::as_partitions_hold(dataset, values))
}

/// `values`, then the sequence and the two flags. An event that is dropped never happened, so its sequence is computed
/// only after the expectations.
fn events(
    catalog: &mut FlowCatalog,
    dataset: &Dataset,
    source: Query,
    mut values: Vec<(String, Expr)>,
    CdcClauses { mut sequence, is_removal, is_truncate, .. }: CdcClauses,
) -> Result<Query, Diagnostic> {
    let width = values.len();
    let is_read = |column: &&Column| sequence.columns().any(|id| id == column.id);
    let read: Vec<_> = source.plan.columns().into_iter().filter(is_read).cloned().collect();
    values.extend([("is_removal".into(), is_removal), ("is_truncate".into(), is_truncate)]);
    values.extend(read.iter().map(|column| (column.name.clone(), Expr::column(column))));
    let events = source.project(values);

    let mut columns: Vec<_> = events.columns.iter().map(|column| (column.name.clone(), Expr::column(column))).collect();
    let carried = columns.split_off(width + 2);
    sequence.replace_columns(&mut |id| Some(carried[read.iter().position(|column| column.id == id)?].1.clone()));
    let is_removal = columns[width].1.clone();
    columns.insert(width, ("sequence".into(), sequence));
    Ok(with_expectations(catalog, dataset, events, width, Some(is_removal))?.project(columns))
}

/// Where a flow reads a view twice, the first read judges and counts the rows, and later ones only drop the same.
fn count_each_dataset_once(plan: &mut Plan, counted: &mut HashSet<Arc<str>>) {
    if let Plan::Expect { input, expectations } = plan
        && !counted.insert(expectations.dataset.clone())
    {
        *plan = std::mem::replace(&mut **input, Plan::one_row()).filter(expectations.dropping_conditions());
        return count_each_dataset_once(plan, counted);
    }
    plan.inputs_mut().into_iter().for_each(|input| count_each_dataset_once(input, counted));
}

/// The table stores the samples of the views that it reads too, so its limit holds for all.
fn limit_samples(plan: &mut Plan, limit: usize) {
    if let Plan::Expect { expectations: Expectations { rules, record, sample_rows, .. }, .. } = plan {
        *sample_rows = limit.min(*sample_rows);
        if *sample_rows == 0 && rules.iter().all(|rule| rule.on_violation != plan::OnViolation::FailUpdate) {
            record.clear();
        }
    }
    plan.inputs_mut().into_iter().for_each(|input| limit_samples(input, limit));
}

/// The conditions see the first `judged` columns. Rows for which `exempt` is true pass without being looked at.
pub(super) fn with_expectations(
    catalog: &mut FlowCatalog,
    dataset: &Dataset,
    query: Query,
    judged: usize,
    exempt: Option<Expr>,
) -> Result<Query, Diagnostic> {
    if dataset.expectations.is_empty() {
        return Ok(query);
    }
    let columns = &query.columns[..judged];
    let rules: Vec<_> = (0..dataset.expectations.len())
        .map(|rule| bind_rule(catalog, dataset, rule, columns, exempt.clone()))
        .collect();
    let rules = catalog.planner.all(rules)?;
    let (record, sample_rows) = (columns.to_vec(), dataset.clauses.sample_rows.unwrap_or(usize::MAX));
    let expectations = Expectations { dataset: dataset.label().into(), rules, record, sample_rows, withdraws: false };
    Ok(Query { plan: Plan::Expect { input: Box::new(query.plan), expectations }, columns: query.columns })
}

fn bind_rule(
    catalog: &mut FlowCatalog,
    dataset: &Dataset,
    at: usize,
    columns: &[Column],
    exempt: Option<Expr>,
) -> Result<plan::Expectation, Diagnostic> {
    let rule = &dataset.expectations[at];
    if dataset.expectations[..at].iter().any(|earlier| earlier.name.is(&rule.name.text)) {
        let message = format!("`{}` has two expectations named `{}`", dataset.label(), rule.name.text);
        return Err(Diagnostic::new("DUPLICATE_CONSTRAINT_NAME", message, rule.name.span));
    }
    let condition = catalog.bind(|binder| binder.condition(&rule.condition, &Visible::columns(columns)))?;
    Ok(plan::Expectation {
        name: rule.name.text.as_str().into(),
        condition: match exempt {
            Some(exempt) => {
                Expr { data_type: condition.data_type.clone(), kind: ExprKind::Or(vec![exempt, condition]) }
            }
            None => condition,
        },
        on_violation: match rule.on_violation {
            syntax::OnViolation::Keep => plan::OnViolation::Keep,
            syntax::OnViolation::DropRow => plan::OnViolation::DropRow,
            syntax::OnViolation::FailUpdate => plan::OnViolation::FailUpdate,
        },
    })
}
