//! Moves each conjunct as near to the scans as it may go, and turns equalities into join keys.
//!
//! | A conjunct passes | if |
//! | --- | --- |
//! | Filter, sort, union | always |
//! | Projection | the projection draws nothing at random |
//! | Aggregate | it reads only keys, and there is a key |
//! | Window | it reads only columns of the partition |
//! | Generator | it reads only the input |
//! | Expansion | it reads only what every projection computes alike |
//! | Join | `join` says so |
//! | Watermark | it reads neither the event time nor the clock |
//! | Expectations, limit, stateful operator | never |
//!
//! Conjuncts travel in the order of their evaluation. One that can fail never overtakes another, so
//! `n <> 0 AND 1 / n > 2` stays safe. One that draws at random does not move.

mod carried;
mod join;
mod join_kind;

use std::collections::{HashMap, HashSet};

use deltaic_vector::DataType;

use crate::plan::{Column, ColumnId, Expr, Plan, Query};

/// The most nodes that moving a conjunct may copy. Without a bound, a chain of projections that each
/// read a column twice would double it at every step.
const MAX_COPIED_NODES: usize = 256;

pub fn rewrite(query: &mut Query) {
    push(&mut query.plan, Vec::new());
}

/// Makes `plan` yield only the rows that pass each of `conjuncts` in turn.
fn push(plan: &mut Plan, mut conjuncts: Vec<Expr>) {
    absorb_filters(plan, &mut conjuncts);
    join_kind::mark_to_semi(plan, &mut conjuncts);
    let Routes { below, mut staying } = route(plan, conjuncts);
    drop_repeats(&mut staying);
    let mut below = below.into_iter();
    for input in plan.inputs_mut() {
        push(input, below.next().unwrap_or_default());
    }
    *plan = plan.take().filter(staying);
}

/// Where the conjuncts over an operator go.
struct Routes {
    /// For each input, in terms of its columns.
    below: Vec<Vec<Expr>>,
    staying: Vec<Expr>,
}

fn absorb_filters(plan: &mut Plan, conjuncts: &mut Vec<Expr>) {
    while let Plan::Filter { input, predicate } = plan {
        let predicate = std::mem::replace(predicate, Expr::literal(true));
        conjuncts.splice(..0, predicate.into_conjuncts());
        *plan = input.take();
    }
}

fn route(plan: &mut Plan, conjuncts: Vec<Expr>) -> Routes {
    match plan {
        Plan::Join(join) => join::route(join, conjuncts),
        _ if conjuncts.is_empty() => Routes { below: Vec::new(), staying: conjuncts },
        Plan::Scan(scan) => {
            let (moving, staying) = split(conjuncts, |_| true);
            scan.filters.extend(moving);
            drop_repeats(&mut scan.filters);
            Routes { below: Vec::new(), staying }
        }
        Plan::Sort { .. } => {
            let (moving, staying) = split(conjuncts, |_| true);
            Routes { below: vec![moving], staying }
        }
        Plan::Watermark { time, .. } => {
            let passes = |one: &Expr| one.is_deterministic() && one.columns().all(|id| Some(id) != time.as_column());
            let (moving, staying) = split(conjuncts, passes);
            Routes { below: vec![moving], staying }
        }
        // A stream's group outlives the update, and with it the clock's reading.
        Plan::Aggregate { input, .. } if !conjuncts.iter().all(Expr::is_deterministic) && input.is_streaming() => {
            Routes { below: Vec::new(), staying: conjuncts }
        }
        Plan::Project { columns, .. } if columns.iter().all(|(_, expr)| !expr.draws_at_random()) => {
            route_through(columns.iter().map(|(column, expr)| (column.id, expr)), conjuncts)
        }
        Plan::Aggregate { keys, .. } if !keys.is_empty() => {
            let exact = keys.iter().filter(|(_, key)| !key.draws_at_random() && groups_exactly(key));
            route_through(exact.map(|(column, key)| (column.id, key)), conjuncts)
        }
        Plan::Window(window) => {
            let exact = window.partition.iter().filter(|key| groups_exactly(key));
            route_through(exact.filter_map(|key| Some((key.as_column()?, key))), conjuncts)
        }
        Plan::Generate(generate) => {
            let input: HashSet<_> = generate.input.columns().iter().map(|column| column.id).collect();
            // Below, it would also see the rows whose array is empty.
            let is_safe = |conjunct: &Expr| generate.outer || !conjunct.can_fail();
            let (moving, staying) = split(conjuncts, |one| is_safe(one) && one.columns().all(|id| input.contains(&id)));
            Routes { below: vec![moving], staying }
        }
        Plan::Expand { columns, projections, .. } => {
            let shared = columns.iter().enumerate().filter_map(|(at, column)| {
                let (first, others) = projections.split_first()?;
                others.iter().all(|other| other[at] == first[at]).then(|| (column.id, &first[at]))
            });
            route_through(shared, conjuncts)
        }
        Plan::UnionAll { inputs, columns } => route_into_union(inputs, columns, conjuncts),
        _ => Routes { below: Vec::new(), staying: conjuncts },
    }
}

/// 0.0 and -0.0 are one group, but a conjunct can tell them apart.
fn groups_exactly(key: &Expr) -> bool {
    !key.data_type.contains(&DataType::is_floating)
}

/// A conjunct may arrive by two ways. Only the first few are compared, so that a long list takes linear time.
fn drop_repeats(conjuncts: &mut Vec<Expr>) {
    const COMPARED: usize = 32;
    for conjunct in std::mem::take(conjuncts) {
        if !conjuncts.iter().take(COMPARED).any(|earlier| *earlier == conjunct) || conjunct.draws_at_random() {
            conjuncts.push(conjunct);
        }
    }
}

/// Parts the conjuncts that move from those that stay, where `passes` says which the operator lets by.
fn split(conjuncts: Vec<Expr>, passes: impl Fn(&Expr) -> bool) -> (Vec<Expr>, Vec<Expr>) {
    let mut all_moved = true;
    conjuncts.into_iter().partition(|conjunct| {
        let moves = !conjunct.draws_at_random() && (all_moved || !conjunct.can_fail()) && passes(conjunct);
        all_moved &= moves;
        moves
    })
}

/// Passes the conjuncts that can be restated over the input by the `definitions` of their columns.
fn route_through<'a>(definitions: impl Iterator<Item = (ColumnId, &'a Expr)>, conjuncts: Vec<Expr>) -> Routes {
    let definitions: HashMap<_, _> = definitions.collect();
    let (mut moving, mut staying) = (Vec::new(), Vec::new());
    for conjunct in conjuncts {
        let restated = restate(&conjunct, &definitions);
        match restated.filter(|restated| !restated.draws_at_random() && (staying.is_empty() || !restated.can_fail())) {
            Some(restated) => moving.push(restated),
            None => staying.push(conjunct),
        }
    }
    Routes { below: vec![moving], staying }
}

fn restate(conjunct: &Expr, definitions: &HashMap<ColumnId, &Expr>) -> Option<Expr> {
    let mut growth = 0;
    for id in conjunct.columns() {
        growth += definitions.get(&id)?.nodes().skip(1).take(MAX_COPIED_NODES).count();
    }
    if growth > 0 && growth + conjunct.nodes().count() > MAX_COPIED_NODES {
        return None;
    }
    let mut restated = conjunct.clone();
    restated.replace_columns(&mut |id| definitions.get(&id).copied().cloned());
    Some(restated)
}

fn route_into_union(inputs: &[Query], columns: &[Column], conjuncts: Vec<Expr>) -> Routes {
    let (moving, staying) = split(conjuncts, |conjunct| conjunct.nodes().count() <= MAX_COPIED_NODES);
    let positions: HashMap<_, _> = columns.iter().enumerate().map(|(position, column)| (column.id, position)).collect();
    let restated_over = |input: &Query| {
        let mut restated = moving.clone();
        for conjunct in &mut restated {
            conjunct.replace_columns(&mut |id| positions.get(&id).map(|&at| Expr::column(&input.columns[at])));
        }
        restated
    };
    Routes { below: inputs.iter().map(restated_over).collect(), staying }
}
