//! Which columns follow a watermark: the clause's own, under any name, and the windows over it.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;

use crate::plan::{Column, ColumnId, EventTime, Expr, Groups, Plan, StatefulOperator};

#[derive(Default)]
pub(super) struct EventTimes(HashMap<ColumnId, EventTime>);

impl EventTimes {
    /// Among the columns of `plan`.
    pub fn of(plan: &Plan) -> Self {
        if let Plan::Watermark { time, .. } = plan {
            return Self(time.columns().map(|id| (id, EventTime::Instant)).collect());
        }
        let mut below = Self(plan.inputs().into_iter().flat_map(|input| Self::of(input).0).collect());
        let define = |(column, expr): &(Column, Expr)| Some((column.id, below.kind(expr)?));
        Self(match plan {
            Plan::Project { columns, .. } | Plan::Aggregate { keys: columns, .. } => {
                columns.iter().filter_map(define).collect()
            }
            Plan::UnionAll { inputs, columns } => {
                let arm = inputs.iter().take(1).flat_map(|first| first.columns.iter().zip(columns).enumerate());
                let united = arm.filter_map(|(at, (own, column))| {
                    let kind = *below.0.get(&own.id)?;
                    let is_uniform = inputs.iter().all(|arm| below.0.get(&arm.columns[at].id) == Some(&kind));
                    let varies = kind != EventTime::Instant && !is_uniform;
                    Some((column.id, if varies { EventTime::Window { length: None } } else { kind }))
                });
                united.collect()
            }
            Plan::Expand { columns, projections, .. } => {
                let shared = columns.iter().enumerate().filter_map(|(at, column)| {
                    let first = &projections.first()?[at];
                    Some((column.id, below.kind(first).filter(|_| projections.iter().all(|row| row[at] == *first))?))
                });
                shared.collect()
            }
            Plan::Generate(generate) => {
                if let Some(("window_starts", [time, length, ..])) = generate.array.as_named_call()
                    && below.kind(time) == Some(EventTime::Instant)
                {
                    let length = length.as_literal().map(|length| length.array().as_primitive::<Int64Type>().value(0));
                    below.0.insert(generate.element.id, EventTime::Window { length });
                }
                below.0
            }
            Plan::Stateful(stateful) => match &stateful.operator {
                StatefulOperator::Join(_) => below.0,
                StatefulOperator::Aggregate(aggregate) => match aggregate.groups {
                    Groups::Running => HashMap::new(),
                    Groups::Duplicates { .. } => {
                        below.0.clone().into_iter().chain(aggregate.keys.iter().filter_map(define)).collect()
                    }
                    Groups::Timed(time) => HashMap::from([(aggregate.keys[0].0.id, time)]),
                    Groups::Sessions { .. } => {
                        let session = aggregate.keys.iter().take(1).filter(|(_, key)| below.has_session_over_one(key));
                        session.map(|(column, _)| (column.id, EventTime::Window { length: None })).collect()
                    }
                },
            },
            _ => below.0,
        })
    }

    /// The time of each of `columns` that has one.
    pub fn among<'a>(&'a self, columns: impl IntoIterator<Item = &'a Column>) -> impl Iterator<Item = Expr> {
        columns.into_iter().filter_map(|column| Some(self.0.get(&column.id)?.of(Expr::column(column))))
    }

    /// The place of the key that closes a group. A window that holds the time closes later, so the time comes first.
    pub fn closing_key(&self, keys: &[(Column, Expr)]) -> Option<(usize, EventTime)> {
        let timed = keys.iter().enumerate().filter_map(|(at, (_, key))| Some((at, self.kind(key)?)));
        timed.min_by_key(|(_, time)| *time != EventTime::Instant)
    }

    /// Whether `session`, a struct of a start and an end, starts at an event time.
    pub fn has_session_over_one(&self, session: &Expr) -> bool {
        matches!(session.as_named_call(), Some((_, [_, start, ..])) if self.kind(start) == Some(EventTime::Instant))
    }

    fn kind(&self, expr: &Expr) -> Option<EventTime> {
        if let Some(id) = expr.as_column() {
            return self.0.get(&id).copied();
        }
        // The last microsecond of a window stands for it.
        let ("-", [end, less]) = expr.as_named_call()? else { return None };
        let [window] = end.as_named_call()?.1 else { return None };
        let is_last = less.as_literal()?.interval_amount() == Some(1)
            && window.is_window()
            && window.clone().window_end() == *end;
        is_last.then(|| self.kind(window))?.map(|_| EventTime::Instant)
    }
}
