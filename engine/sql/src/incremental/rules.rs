//! The walk, and the operators that treat each row by itself.
//!
//! ```text
//! ΔT         = gained − lost
//! Δf(X)      = f(ΔX)            a filter, a projection, a generator, an expansion
//! Δ(X ∪ Y)   = ΔX + ΔY
//! ```

use super::Leaf;
use super::rewriter::{Held, Rewriter, Term, columns_of};
use crate::plan::{Column, Expectations, Expr, OnViolation, Plan, Query, Scan};

/// A table's change is netted at once up to this size. A larger one is mostly rows that a rewrite has copied. Scans
/// drop those that kept their order, and sums cancel the rest for less than it costs to sort them.
const NETTED_ROWS: u64 = 250_000;

/// An operator's rows after and before, and the change between.
pub(super) struct Versions {
    pub new: Plan,
    /// `None` if it has not changed.
    pub old: Option<Term>,
    pub terms: Vec<Term>,
    /// Whether every removed row of the terms cancels.
    pub only_gains: bool,
}

impl Versions {
    pub fn unchanged(new: Plan) -> Self {
        Self { new, old: None, terms: Vec::new(), only_gains: true }
    }

    pub fn take_old(&mut self) -> Term {
        self.old.take().unwrap_or_else(|| Term::added(self.new.clone()))
    }
}

impl Rewriter<'_> {
    pub(super) fn versions(&mut self, mut plan: Plan) -> Versions {
        let columns = columns_of(&plan);
        let arms: Vec<_> = if let Plan::UnionAll { inputs, .. } = &plan {
            inputs.iter().map(|arm| arm.columns.clone()).collect()
        } else {
            Vec::new()
        };
        let mut inputs: Vec<_> = plan.inputs_mut().into_iter().map(|input| self.versions(input.take())).collect();
        match plan {
            Plan::Scan(scan) => self.scan(scan, &columns),
            Plan::Values { .. } | Plan::Range { .. } => Versions::unchanged(plan),
            Plan::Filter { predicate, .. } => self.filter(predicate.into_conjuncts(), inputs.remove(0)),
            Plan::Project { .. } | Plan::Generate(_) | Plan::Expand { .. } => self.row_wise(&plan, inputs.remove(0)),
            Plan::Sort { .. } => {
                let input = inputs.remove(0);
                Versions { new: over(&plan, input.new), ..input }
            }
            Plan::Expect { expectations, .. } => self.expect(expectations, inputs.remove(0), &columns),
            Plan::UnionAll { .. } => self.union(inputs, arms, columns),
            Plan::Join(join) => self.join(*join, inputs.remove(0), inputs.remove(0), &columns),
            Plan::Aggregate { .. } => self.aggregate(plan, inputs.remove(0)),
            Plan::Window(ref window) => self.by_partition(&plan, &window.partition, inputs.remove(0)),
            Plan::Limit { .. } | Plan::Watermark { .. } | Plan::Stateful(_) => unreachable!("it is an obstacle"),
        }
    }

    /// Where the `terms` are cheap to compute twice.
    pub(super) fn changed_by(&mut self, new: Plan, terms: Vec<Term>, only_gains: bool) -> Versions {
        let undone = terms.iter().cloned().map(Term::negated);
        let old = self.sum([Term::added(new.clone())].into_iter().chain(undone).collect(), &columns_of(&new));
        Versions { new, old: Some(old), terms, only_gains }
    }

    pub(super) fn changed_by_held(&mut self, new: Plan, change: &Held, only_gains: bool) -> Versions {
        let change = self.read(change);
        self.changed_by(new, vec![change], only_gains)
    }

    fn scan(&mut self, mut scan: Scan, columns: &[Column]) -> Versions {
        let first_timed = scan.filters.iter().position(|filter| !filter.is_deterministic());
        let timed = scan.filters.split_off(first_timed.unwrap_or(scan.filters.len()));
        let moved = self.since.moved.get(&scan.source).cloned().unwrap_or_default();
        let (only_gains, mut terms, mut rows) = (moved.lost.is_none(), Vec::new(), 0);
        for (statistics, is_lost) in [(moved.gained, false), (moved.lost, true)] {
            let Some(statistics) = statistics else { continue };
            let (leaf, word) =
                if is_lost { (Leaf::Lost(scan.source), "lost") } else { (Leaf::Gained(scan.source), "gained") };
            rows += statistics.part.unwrap_or(statistics.rows);
            let (source, name) = (self.source(leaf), format!("{word} by {}", scan.name).into());
            let plan = Plan::Scan(Scan { source, name, statistics: Some(statistics), ..scan.clone() });
            terms.push(Term { plan, removed: Expr::literal(is_lost) });
        }
        let table = match terms.len() {
            0 => Versions::unchanged(Plan::Scan(scan)),
            1 => self.changed_by(Plan::Scan(scan), terms, only_gains),
            _ if rows <= NETTED_ROWS => {
                let change = self.net(terms, columns);
                self.changed_by_held(Plan::Scan(scan), &change, only_gains)
            }
            _ => {
                let change = self.sum(terms, columns);
                self.changed_by(Plan::Scan(scan), vec![change], only_gains)
            }
        };
        self.filter(timed, table)
    }

    fn row_wise(&mut self, operator: &Plan, input: Versions) -> Versions {
        Versions {
            new: over(operator, input.new),
            old: input.old.map(|old| self.through(operator, old)),
            terms: input.terms.into_iter().map(|term| self.through(operator, term)).collect(),
            only_gains: input.only_gains,
        }
    }

    /// `operator` over the term's rows, which keep their signs.
    fn through(&mut self, operator: &Plan, Term { plan, mut removed }: Term) -> Term {
        let is_sign = |column: &&Column| removed.columns().any(|id| id == column.id);
        let signs: Vec<_> = plan.columns().into_iter().filter(is_sign).cloned().collect();
        let mut plan = over(operator, plan);
        match &mut plan {
            Plan::Project { columns, .. } => columns.extend(signs.into_iter().map(Column::passed_through)),
            Plan::Expand { columns, projections, .. } if !signs.is_empty() => {
                projections.iter_mut().for_each(|projection| projection.push(removed.clone()));
                removed = Expr::column(columns.push_mut(self.sign()));
            }
            _ => {}
        }
        Term { plan, removed }
    }

    /// Only the rows that are really new or really gone are counted. For all others it is a filter.
    fn expect(&mut self, expectations: Expectations, input: Versions, columns: &[Column]) -> Versions {
        let new = input.new.filter(expectations.dropping_conditions());
        if input.terms.is_empty() {
            return Versions::unchanged(new);
        }
        let mut of_lost = Expectations { record: Vec::new(), sample_rows: 0, withdraws: true, ..expectations.clone() };
        for rule in of_lost.rules.iter_mut().filter(|rule| rule.on_violation == OnViolation::FailUpdate) {
            rule.on_violation = OnViolation::DropRow;
        }
        let withdraw = |plan| Plan::Expect { input: Box::new(plan), expectations: of_lost };
        let judge = |plan| Plan::Expect { input: Box::new(plan), expectations };
        let terms = if input.terms.iter().any(Term::may_remove) {
            let change = self.net(input.terms, columns);
            let removed = self.read(&change).only_removed().map(withdraw);
            vec![self.read(&change).only_added().map(judge), removed]
        } else {
            vec![self.sum(input.terms, columns).map(judge)]
        };
        let change = self.hold(terms, columns);
        self.changed_by_held(new, &change, input.only_gains)
    }

    /// Its change is one term, or a join above would read its other side once for each arm.
    fn union(&mut self, inputs: Vec<Versions>, arms: Vec<Vec<Column>>, columns: Vec<Column>) -> Versions {
        let only_gains = inputs.iter().all(|input| input.only_gains);
        let (mut new, mut old, mut terms) = (Vec::new(), Vec::new(), Vec::new());
        for (mut input, own) in inputs.into_iter().zip(arms) {
            let renamed = columns.iter().cloned().zip(own.iter().map(Expr::column)).collect();
            let rename = Plan::Project { input: Box::new(Plan::one_row()), columns: renamed };
            old.push(self.through(&rename, input.take_old()));
            terms.extend(input.terms.into_iter().map(|term| self.through(&rename, term)));
            new.push(Query { plan: input.new, columns: own });
        }
        let new = Plan::UnionAll { inputs: new, columns: columns.clone() };
        if terms.is_empty() {
            return Versions::unchanged(new);
        }
        Versions { new, old: Some(self.sum(old, &columns)), terms: vec![self.sum(terms, &columns)], only_gains }
    }
}

/// An `operator` that has given up its input, over this one.
pub(super) fn over(operator: &Plan, input: Plan) -> Plan {
    let mut plan = operator.clone();
    *plan.inputs_mut().remove(0) = input;
    plan
}
