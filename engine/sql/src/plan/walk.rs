//! The parts of an operator, whatever its kind. A pass that treats all operators alike needs only these.

use std::collections::HashMap;

use super::{Column, ColumnId, Expr, ExprKind, JoinKind, Plan, Query, Stateful, StatefulOperator};

impl Plan {
    /// This operator and every one below it, each before its inputs.
    pub fn nodes(&self) -> impl Iterator<Item = &Plan> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.inputs().into_iter().rev());
            Some(next)
        })
    }

    pub fn inputs(&self) -> Vec<&Plan> {
        match self {
            Self::Scan(_) | Self::Values { .. } | Self::Range { .. } => Vec::new(),
            Self::Join(join) => vec![&join.left, &join.right],
            Self::Stateful(stateful) => stateful.operator.inputs(),
            Self::Window(window) => vec![&window.input],
            Self::Generate(generate) => vec![&generate.input],
            Self::UnionAll { inputs, .. } => inputs.iter().map(|input| &input.plan).collect(),
            Self::Filter { input, .. }
            | Self::Expand { input, .. }
            | Self::Project { input, .. }
            | Self::Expect { input, .. }
            | Self::Aggregate { input, .. }
            | Self::Watermark { input, .. }
            | Self::Sort { input, .. }
            | Self::Limit { input, .. } => vec![input],
        }
    }

    pub fn inputs_mut(&mut self) -> Vec<&mut Plan> {
        match self {
            Self::Scan(_) | Self::Values { .. } | Self::Range { .. } => Vec::new(),
            Self::Join(join) => vec![&mut join.left, &mut join.right],
            Self::Stateful(stateful) => stateful.operator.inputs_mut(),
            Self::Window(window) => vec![&mut window.input],
            Self::Generate(generate) => vec![&mut generate.input],
            Self::UnionAll { inputs, .. } => inputs.iter_mut().map(|input| &mut input.plan).collect(),
            Self::Filter { input, .. }
            | Self::Expand { input, .. }
            | Self::Project { input, .. }
            | Self::Expect { input, .. }
            | Self::Aggregate { input, .. }
            | Self::Watermark { input, .. }
            | Self::Sort { input, .. }
            | Self::Limit { input, .. } => vec![input],
        }
    }

    /// The expressions that this operator itself evaluates.
    pub fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Range { .. } | Self::UnionAll { .. } | Self::Limit { .. } => Vec::new(),
            Self::Scan(scan) => scan.filters.iter().collect(),
            Self::Values { rows, .. } | Self::Expand { projections: rows, .. } => rows.iter().flatten().collect(),
            Self::Stateful(stateful) => stateful.operator.exprs(),
            Self::Window(window) => window.exprs(),
            Self::Generate(generate) => vec![&generate.array],
            Self::Filter { predicate, .. } => vec![predicate],
            Self::Watermark { time, .. } => vec![time],
            Self::Project { columns, .. } => columns.iter().map(|(_, expr)| expr).collect(),
            Self::Expect { expectations, .. } => expectations.rules.iter().map(|rule| &rule.condition).collect(),
            Self::Aggregate { keys, aggregates, .. } => (keys.iter().map(|(_, key)| key))
                .chain(aggregates.iter().flat_map(|(_, aggregate)| aggregate.args.iter().chain(&aggregate.filter)))
                .collect(),
            Self::Join(join) => join.exprs(),
            Self::Sort { keys, .. } => keys.iter().map(|(key, _)| key).collect(),
        }
    }

    pub(crate) fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Range { .. } | Self::UnionAll { .. } | Self::Limit { .. } => Vec::new(),
            Self::Scan(scan) => scan.filters.iter_mut().collect(),
            Self::Values { rows, .. } | Self::Expand { projections: rows, .. } => rows.iter_mut().flatten().collect(),
            Self::Stateful(stateful) => stateful.operator.exprs_mut(),
            Self::Window(window) => window.exprs_mut(),
            Self::Generate(generate) => vec![&mut generate.array],
            Self::Filter { predicate, .. } => vec![predicate],
            Self::Watermark { time, .. } => vec![time],
            Self::Project { columns, .. } => columns.iter_mut().map(|(_, expr)| expr).collect(),
            Self::Expect { expectations, .. } => {
                expectations.rules.iter_mut().map(|rule| &mut rule.condition).collect()
            }
            Self::Aggregate { keys, aggregates, .. } => {
                let operands = (aggregates.iter_mut())
                    .flat_map(|(_, aggregate)| aggregate.args.iter_mut().chain(&mut aggregate.filter));
                keys.iter_mut().map(|(_, key)| key).chain(operands).collect()
            }
            Self::Join(join) => {
                let members = join.membership.iter_mut().flat_map(|(left, right)| [left, right]);
                join.keys
                    .iter_mut()
                    .flat_map(|key| [&mut key.left, &mut key.right])
                    .chain(&mut join.residual)
                    .chain(members)
                    .collect()
            }
            Self::Sort { keys, .. } => keys.iter_mut().map(|(key, _)| key).collect(),
        }
    }

    /// The columns that this operator lists as its own. None where it yields those of its inputs.
    pub(crate) fn defined_columns(&self) -> Vec<&Column> {
        match self {
            Self::Scan(scan) => scan.columns.iter().map(|(column, _)| column).collect(),
            Self::Values { columns, .. } | Self::UnionAll { columns, .. } | Self::Expand { columns, .. } => {
                columns.iter().collect()
            }
            Self::Window(window) => window.functions.iter().map(|(column, _)| column).collect(),
            Self::Generate(generate) => generate.position.iter().chain([&generate.element]).collect(),
            Self::Join(join) => {
                if let JoinKind::Mark(verdict) = &join.kind {
                    vec![verdict]
                } else {
                    Vec::new()
                }
            }
            Self::Range { column, .. } => vec![column],
            Self::Project { columns, .. } => columns.iter().map(|(column, _)| column).collect(),
            Self::Aggregate { keys, aggregates, .. } => {
                keys.iter().map(|(column, _)| column).chain(aggregates.iter().map(|(column, _)| column)).collect()
            }
            Self::Stateful(Stateful { operator: operator @ StatefulOperator::Aggregate(_), .. }) => operator.columns(),
            Self::Stateful(_) | Self::Watermark { .. } => Vec::new(),
            Self::Filter { .. } | Self::Expect { .. } | Self::Sort { .. } | Self::Limit { .. } => Vec::new(),
        }
    }

    /// Every column that this operator names outside its expressions.
    fn named_columns_mut(&mut self) -> Vec<&mut Column> {
        match self {
            Self::Scan(scan) => scan.columns.iter_mut().map(|(column, _)| column).collect(),
            Self::Values { columns, .. } | Self::Expand { columns, .. } => columns.iter_mut().collect(),
            Self::Window(window) => window.functions.iter_mut().map(|(column, _)| column).collect(),
            Self::Generate(generate) => generate.position.iter_mut().chain([&mut generate.element]).collect(),
            Self::Join(join) => {
                if let JoinKind::Mark(verdict) = &mut join.kind {
                    vec![verdict]
                } else {
                    Vec::new()
                }
            }
            Self::UnionAll { inputs, columns } => {
                inputs.iter_mut().flat_map(|input| &mut input.columns).chain(columns).collect()
            }
            Self::Range { column, .. } => vec![column],
            Self::Project { columns, .. } => columns.iter_mut().map(|(column, _)| column).collect(),
            Self::Aggregate { keys, aggregates, .. } => (keys.iter_mut().map(|(column, _)| column))
                .chain(aggregates.iter_mut().map(|(column, _)| column))
                .collect(),
            Self::Expect { expectations, .. } => expectations.record.iter_mut().collect(),
            Self::Stateful(stateful) => stateful.operator.named_columns_mut(),
            Self::Filter { .. } | Self::Sort { .. } | Self::Limit { .. } | Self::Watermark { .. } => Vec::new(),
        }
    }

    /// The same plan under new ids, and the new id of each old one. What it reads of an outer query stays.
    pub(crate) fn copy(&self, new_id: &mut dyn FnMut() -> ColumnId) -> (Self, HashMap<ColumnId, ColumnId>) {
        let mut new_ids = HashMap::new();
        for column in self.nodes().flat_map(Self::defined_columns) {
            new_ids.entry(column.id).or_insert_with(&mut *new_id);
        }
        let mut copy = self.clone();
        copy.rename(&new_ids);
        (copy, new_ids)
    }

    /// Changes the ids that `new_ids` has, wherever they stand.
    pub(super) fn rename(&mut self, new_ids: &HashMap<ColumnId, ColumnId>) {
        renumber_plan(self, &mut |id| new_ids.get(&id).copied().unwrap_or(id));
    }

    /// Moves the plan out, so that a rewrite can put another in its place.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Values { columns: Vec::new(), rows: Vec::new() })
    }
}

impl Query {
    /// Changes every column id to what `new_id` gives for it, meeting the ids from the leaves up.
    pub(crate) fn renumber(&mut self, new_id: &mut dyn FnMut(ColumnId) -> ColumnId) {
        renumber_plan(&mut self.plan, new_id);
        self.columns.iter_mut().for_each(|column| column.id = new_id(column.id));
    }
}

fn renumber_plan(plan: &mut Plan, new_id: &mut dyn FnMut(ColumnId) -> ColumnId) {
    plan.inputs_mut().into_iter().for_each(|input| renumber_plan(input, new_id));
    plan.named_columns_mut().into_iter().for_each(|column| column.id = new_id(column.id));
    let mut pending = plan.exprs_mut();
    while let Some(expr) = pending.pop() {
        match &mut expr.kind {
            ExprKind::Column(id) => *id = new_id(*id),
            _ => pending.extend(expr.operands_mut()),
        }
    }
}
