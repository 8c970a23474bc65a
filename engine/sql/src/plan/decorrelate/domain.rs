//! Gives the right side columns of its own that hold the outer values.

use deltaic_vector::DataType;

use super::lift::Lifted;
use super::{Decorrelator, Result, equality};
use crate::plan::{Column, Expr, Join, JoinKind, Plan};

/// The most operators and expression nodes that one subquery may copy. Copies nest, so they could double at each level.
const MAX_COPIED_NODES: usize = 50_000;

/// Outer columns, each with the inner column that stands in for it.
pub struct StandIns(Vec<(Column, Column)>);

impl StandIns {
    /// Any other column stands for itself.
    pub fn of<'a>(&'a self, column: &'a Column) -> &'a Column {
        self.0.iter().find(|(outer, _)| outer.id == column.id).map_or(column, |(_, inner)| inner)
    }

    pub fn substitute(&self, expr: &mut Expr) {
        let stand_in = |id| self.0.iter().find(|(outer, _)| outer.id == id).map(|(_, inner)| Expr::column(inner));
        expr.replace_columns(&mut |id| stand_in(id));
    }

    /// That each holds the outer row's value.
    pub fn links(&self) -> Result<Vec<Expr>> {
        self.0.iter().map(|(outer, inner)| equality(Expr::column(outer), Expr::column(inner), true)).collect()
    }
}

impl Decorrelator<'_> {
    /// Finds stand-ins for the `needed` outer columns: those that they are linked to if all are, else the domain's.
    pub(super) fn provide(&mut self, lifted: &mut Lifted, mut needed: Vec<Column>) -> Result<StandIns> {
        let links: Vec<_> = lifted.conditions.iter().filter_map(|condition| self.as_link(condition)).collect();
        let linked = |outer: &Column| {
            // Equal floats may differ in their sign.
            let links = links.iter().filter(|link| link.left.as_column() == Some(outer.id));
            let id = links
                .filter(|_| !outer.data_type.contains(&DataType::is_floating))
                .find_map(|link| link.right.as_column())?;
            Some((outer.clone(), Column { id, ..outer.clone() }))
        };
        if let Some(pairs) = needed.iter().map(linked).collect() {
            return Ok(StandIns(pairs));
        }
        let more: Vec<_> = self.outer_columns(&lifted.conditions).into_iter().filter(|c| !needed.contains(c)).collect();
        needed.extend(more);
        self.join_domain(lifted, needed)
    }

    /// Joins `lifted` with the domain on its conditions, which must read no outer column but `outer`.
    pub(super) fn join_domain(&mut self, lifted: &mut Lifted, outer: Vec<Column>) -> Result<StandIns> {
        let (domain, stand_ins) = self.domain(outer)?;
        let mut conditions = std::mem::replace(&mut lifted.conditions, stand_ins.links()?);
        conditions.iter_mut().for_each(|condition| stand_ins.substitute(condition));
        let join = Join::new(JoinKind::Inner, lifted.plan.take(), domain, None);
        lifted.plan = Plan::Join(Box::new(join)).filter(conditions);
        Ok(stand_ins)
    }

    /// The distinct values of `outer`, from a copy of the left side.
    pub(super) fn domain(&mut self, outer: Vec<Column>) -> Result<(Plan, StandIns)> {
        if outer.is_empty() {
            return Ok((Plan::one_row(), StandIns(Vec::new())));
        }
        let source = source_of(&self.left, &outer);
        check_repeatable(source)?;
        self.copied += source.nodes().count() + source.nodes().flat_map(Plan::exprs).flat_map(Expr::nodes).count();
        if self.copied > MAX_COPIED_NODES {
            return Err("a subquery that is correlated by more than equalities, under so large a query");
        }
        let (copy, copied_ids) = source.copy(self.new_id);
        let stand_ins = self.new_stand_ins(outer);
        let key = |(outer, inner): &(Column, Column)| {
            (inner.clone(), Expr::column(&Column { id: copied_ids[&outer.id], ..outer.clone() }))
        };
        let keys = stand_ins.0.iter().map(key).collect();
        Ok((Plan::Aggregate { input: Box::new(copy), keys, aggregates: Vec::new() }, stand_ins))
    }

    pub(super) fn new_stand_ins(&mut self, outer: Vec<Column>) -> StandIns {
        StandIns(outer.into_iter().map(|column| (column.clone(), self.twin(&column))).collect())
    }
}

/// The smallest part of `plan` with the same values in `columns`. It leaves out the joins of earlier subqueries.
fn source_of<'a>(mut plan: &'a Plan, columns: &[Column]) -> &'a Plan {
    loop {
        let input = match plan {
            Plan::Project { input, .. } | Plan::Sort { input, .. } => input,
            Plan::Window(window) => &window.input,
            Plan::Join(join) if matches!(join.kind, JoinKind::Left | JoinKind::Single | JoinKind::Mark(_)) => {
                &join.left
            }
            _ => return plan,
        };
        if !columns.iter().all(|column| input.yields(column.id)) {
            return plan;
        }
        plan = input;
    }
}

/// A copy must give the same rows as the original, and reading it must leave no trace.
fn check_repeatable(plan: &Plan) -> Result<()> {
    if plan.is_streaming() {
        Err("a subquery that is correlated with a stream by more than equalities")
    } else if plan.has_expectations() {
        Err("a subquery that is correlated by more than equalities with a view that has expectations")
    } else if plan.draws_at_random() || plan.nodes().any(picks_arbitrary_rows) {
        Err("a subquery that is correlated by more than equalities with a query that is not deterministic")
    } else {
        Ok(())
    }
}

/// Whether it is a limit on rows whose order may differ from one run to the next.
fn picks_arbitrary_rows(plan: &Plan) -> bool {
    let Plan::Limit { input, .. } = plan else { return false };
    let mut plan = &**input;
    while let Plan::Project { input, .. } | Plan::Filter { input, .. } | Plan::Limit { input, .. } = plan {
        plan = input;
    }
    let shuffles = |node: &Plan| matches!(node, Plan::Join(_) | Plan::Aggregate { .. } | Plan::Window(_));
    !matches!(plan, Plan::Sort { .. }) && plan.nodes().any(shuffles)
}
