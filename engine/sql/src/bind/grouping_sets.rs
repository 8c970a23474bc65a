//! `ROLLUP`, `CUBE` and `GROUPING SETS`.
//!
//! Each row is given once for each set, with NULL for the keys that the set lacks and a mask that says which those
//! are. One aggregate over the keys and the mask then makes the groups of all the sets.

use std::collections::HashSet;

use deltaic_vector::{CastMode, DataType, Scalar};

use super::{Binder, Result, too_complex};
use crate::plan::{Aggregate, Column, Expr, Plan};
use crate::syntax::{self, GroupBy, Grouping};
use crate::{Diagnostic, Span};

const MAX_SETS: usize = 4096;

pub struct GroupingSets {
    /// For each set, a bit for each key that it lacks. The last key has the lowest bit.
    masks: Vec<u64>,
    mask: Column,
}

/// The keys as they are written, and the sets as positions among them.
#[derive(Default)]
pub struct WrittenSets<'q> {
    pub keys: Vec<&'q syntax::Expr>,
    pub sets: Vec<Vec<usize>>,
}

pub fn has_sets(group_by: Option<&GroupBy>) -> bool {
    matches!(group_by, Some(GroupBy::Keys(items)) if items.iter().any(|item| !matches!(item, Grouping::Key(_))))
}

impl Binder<'_> {
    /// Each way to choose one set of each item.
    pub(super) fn written_sets<'q>(&mut self, items: &'q [Grouping]) -> Result<WrittenSets<'q>> {
        let mut written = WrittenSets { keys: Vec::new(), sets: vec![Vec::new()] };
        for item in items {
            let choices = sets_of(item, &mut written.keys)?;
            let at = written.keys.last().map_or_else(Span::default, |key| key.span);
            check_count(written.sets.len() * choices.len(), at)?;
            self.grow(written.sets.len() * choices.iter().map(Vec::len).sum::<usize>(), at)?;
            if let [only] = choices.as_slice() {
                written.sets.iter_mut().for_each(|set| set.extend(only));
                continue;
            }
            self.grow(choices.len() * written.sets.iter().map(Vec::len).sum::<usize>(), at)?;
            let extended = |set: &Vec<usize>| choices.iter().map(|more| [&set[..], more].concat()).collect::<Vec<_>>();
            written.sets = written.sets.iter().flat_map(extended).collect();
        }
        Ok(written)
    }

    /// `sets` hold positions among `keys` different keys.
    pub(super) fn grouping_sets(&mut self, sets: Vec<Vec<usize>>, keys: usize, at: Span) -> Result<GroupingSets> {
        if keys > 64 {
            return Err(Diagnostic::new("GROUPING_SIZE_LIMIT_EXCEEDED", "grouping sets can have 64 keys at most", at));
        }
        let all = u64::MAX.checked_shr(64 - keys as u32).unwrap_or(0);
        let masks = sets.iter().map(|set| set.iter().fold(all, |mask, key| mask & !(1 << (keys - 1 - key)))).collect();
        Ok(GroupingSets { masks, mask: self.new_column("grouping_id", DataType::BigInt) })
    }

    /// The aggregate of `input` by each of the sets.
    pub(super) fn aggregate_sets(
        &mut self,
        input: Plan,
        keys: Vec<(Column, Expr)>,
        GroupingSets { masks, mask }: GroupingSets,
        mut aggregates: Vec<(Column, Aggregate)>,
        at: Span,
    ) -> Result<Plan> {
        // As in Spark, only a lone `()` gives a row for no input.
        if keys.is_empty() && masks.len() == 1 {
            let total = Plan::Aggregate { input: Box::new(input), keys, aggregates };
            return self.with_values(total, vec![(mask, Expr::literal(0_i64))], None, at);
        }
        let (mut columns, values): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
        columns.push(mask);
        // A set that is listed twice gives its groups twice.
        let has_repeats = masks.iter().collect::<HashSet<_>>().len() < masks.len();
        columns.extend(has_repeats.then(|| self.new_column("set", DataType::Int)));
        let keys = columns.iter().map(|column| (column.clone(), Expr::column(column))).collect();

        let mut operands: Vec<_> = (aggregates.iter_mut())
            .flat_map(|(_, aggregate)| aggregate.args.iter_mut().chain(&mut aggregate.filter))
            .collect();
        let read: HashSet<_> = operands.iter().flat_map(|operand| operand.columns()).collect();
        let passed: Vec<_> = input.columns().into_iter().filter(|column| read.contains(&column.id)).cloned().collect();
        let copies = self.copies(&passed);
        for operand in &mut operands {
            operand.replace_columns(&mut |id| copies.get(&id).map(Expr::column));
        }
        columns.extend(passed.iter().map(|column| copies[&column.id].clone()));

        let mut projections = Vec::new();
        for (&mask, number) in masks.iter().zip(0_i32..) {
            self.grow(columns.len(), at)?;
            let mut row = Vec::new();
            for (value, bit) in values.iter().zip((0..values.len()).rev()) {
                let null = || Expr::literal(Scalar::null(value.data_type.clone()));
                row.push(if (mask >> bit) & 1 == 1 { null() } else { self.copy(value, at)? });
            }
            row.push(Expr::literal(mask.cast_signed()));
            row.extend(has_repeats.then(|| Expr::literal(number)));
            row.extend(passed.iter().map(Expr::column));
            projections.push(row);
        }
        let input = Box::new(Plan::Expand { input: Box::new(input), columns, projections });
        Ok(Plan::Aggregate { input, keys, aggregates })
    }

    /// `grouping` if `result` is a `TINYINT`, else `grouping_id`, of the keys at `positions` among `keys`.
    pub(super) fn grouping(
        &self,
        sets: &GroupingSets,
        positions: &[Option<usize>],
        keys: usize,
        result: &DataType,
        at: Span,
    ) -> Result<Expr> {
        let mask = Expr::column(&sets.mask);
        match (result, positions) {
            (DataType::TinyInt, [Some(position)]) => {
                let shifted = self.call(">>", vec![mask, Expr::literal((keys - 1 - position) as i32)], at)?;
                self.cast(self.call("&", vec![shifted, Expr::literal(1_i64)], at)?, result, CastMode::Explicit, at)
            }
            (DataType::TinyInt, _) => {
                Err(Diagnostic::new("GROUPING_COLUMN_MISMATCH", "`grouping` takes one of the keys of GROUP BY", at))
            }
            _ if positions.is_empty() || positions.iter().copied().eq((0..keys).map(Some)) => Ok(mask),
            _ => {
                let message = "`grouping_id` takes all the keys of GROUP BY in their order, or none";
                Err(Diagnostic::new("GROUPING_ID_COLUMN_MISMATCH", message, at))
            }
        }
    }
}

/// The sets that `item` stands for. Its keys are added to `keys`.
fn sets_of<'q>(item: &'q Grouping, keys: &mut Vec<&'q syntax::Expr>) -> Result<Vec<Vec<usize>>> {
    let mut number = |set: &'q [syntax::Expr]| {
        keys.extend(set);
        (keys.len() - set.len()..keys.len()).collect::<Vec<_>>()
    };
    Ok(match item {
        Grouping::Key(key) => vec![number(std::slice::from_ref(key))],
        Grouping::Set(set) => vec![number(set)],
        Grouping::Announced(announced, sets) => {
            keys.extend(announced);
            sets_of(sets, keys)?
        }
        Grouping::Rollup(elements, at) => {
            check_count(elements.len() + 1, *at)?;
            let elements: Vec<_> = elements.iter().map(|element| number(element)).collect();
            (0..=elements.len()).rev().map(|length| elements[..length].concat()).collect()
        }
        Grouping::Cube(elements, at) => {
            let mut sets = vec![Vec::new()];
            for element in elements {
                check_count(sets.len() * 2, *at)?;
                let element = number(element);
                sets = sets.into_iter().flat_map(|set| [[&set[..], &element].concat(), set]).collect();
            }
            sets
        }
        Grouping::Sets(items, at) => {
            let mut sets = Vec::new();
            for item in items {
                sets.extend(sets_of(item, keys)?);
                check_count(sets.len(), *at)?;
            }
            sets
        }
    })
}

fn check_count(sets: usize, at: Span) -> Result<()> {
    if sets > MAX_SETS { Err(too_complex(format!("this GROUP BY has over {MAX_SETS} sets"), at)) } else { Ok(()) }
}
