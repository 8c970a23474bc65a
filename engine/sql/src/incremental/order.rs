//! Where the order in which rows happen to come bears on an answer.

use std::collections::HashSet;

use deltaic_vector::{AggregateCall, DataType};

use crate::plan::{Bound, Expr, Plan, Window, WindowFunction};

/// They give the same answer in any order, but for the sign of a zero.
const ORDER_FREE: [&str; 8] =
    ["approx_count_distinct", "bit_and", "bit_or", "bit_xor", "bool_and", "bool_or", "max", "min"];

/// They pick among rows, or list them.
const ARBITRARY: [&str; 10] = [
    "any_value",
    "approx_percentile",
    "collect_list",
    "collect_set",
    "first",
    "last",
    "listagg",
    "max_by",
    "min_by",
    "mode",
];

/// Whether the same rows give the same answer, bit for bit.
pub(super) fn is_order_free(call: &AggregateCall) -> bool {
    call.can_subtract() || (ORDER_FREE.contains(&call.name()) && !call.returns().contains(&DataType::is_floating))
}

pub(super) fn is_arbitrary(call: &AggregateCall) -> bool {
    ARBITRARY.contains(&call.name())
}

pub(super) fn arbitrary_construct(plan: &Plan) -> Option<&str> {
    match plan {
        Plan::Limit { .. } => Some("LIMIT"),
        Plan::Window(window) if window.ties.is_none() && minds_ties(window) => Some("a window whose rows may tie"),
        Plan::Aggregate { aggregates, .. } => {
            aggregates.iter().map(|(_, it)| &it.call).find(|call| is_arbitrary(call)).map(AggregateCall::name)
        }
        _ => None,
    }
}

/// Whether something is computed from floats that were added up, so that their last digits may decide more than
/// last digits.
pub(super) fn builds_on_rounding(plan: &Plan) -> bool {
    let mut rounded = HashSet::new();
    let nodes: Vec<_> = plan.nodes().collect();
    nodes.into_iter().rev().any(|node| {
        let is_rounded = |expr: &Expr| expr.as_column().is_some_and(|id| rounded.contains(&id));
        let passes_on = |expr: &Expr| matches!(node, Plan::Project { .. }) && is_rounded(expr);
        let builds = node.exprs().into_iter().any(|expr| !passes_on(expr) && expr.nodes().any(is_rounded));
        let more: Vec<_> = match node {
            Plan::Project { columns, .. } => columns.iter().filter(|it| is_rounded(&it.1)).map(|it| it.0.id).collect(),
            Plan::Aggregate { aggregates, .. } => {
                aggregates.iter().filter(|it| rounds(&it.1.call)).map(|it| it.0.id).collect()
            }
            _ => Vec::new(),
        };
        rounded.extend(more);
        builds
    })
}

fn rounds(call: &AggregateCall) -> bool {
    call.returns().is_floating() && !call.can_subtract() && !ORDER_FREE.contains(&call.name())
}

/// Has each window that minds ties put them in the order of their other columns.
pub(super) fn settle_ties(plan: &mut Plan) {
    plan.inputs_mut().into_iter().for_each(settle_ties);
    if let Plan::Window(window) = plan
        && minds_ties(window)
    {
        let keys: Vec<_> = window.partition.iter().chain(window.order.iter().map(|(key, _)| key)).collect();
        // Equal keys may still be different zeros.
        let tells = |column: &Expr| !keys.contains(&column) || column.data_type.contains(&DataType::is_floating);
        window.ties = Some(window.input.columns().into_iter().map(Expr::column).filter(tells).collect());
    }
}

fn minds_ties(window: &Window) -> bool {
    window.functions.iter().any(|(_, function)| match function {
        WindowFunction::Rank | WindowFunction::DenseRank | WindowFunction::PercentRank | WindowFunction::CumeDist => {
            false
        }
        WindowFunction::Aggregate { aggregate, frame } => {
            !is_order_free(&aggregate.call) || [&frame.start, &frame.end].iter().any(|it| matches!(it, Bound::Rows(_)))
        }
        _ => true,
    })
}
