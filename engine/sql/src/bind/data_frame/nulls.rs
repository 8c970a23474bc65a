//! `fillna`, `dropna` and `replace`. The first two take NaN for NULL.

use std::collections::HashMap;
use std::slice::from_ref;

use deltaic_vector::{DataType, Scalar};

use super::columns::{named_or_all, visible};
use crate::Span;
use crate::bind::expr::{ExprBinder, Place};
use crate::bind::scope::{Entry, Visibility};
use crate::bind::{Binder, Result, Rows};
use crate::plan::{Column, Expr};
use crate::syntax;

impl Binder<'_> {
    pub(super) fn fill_nulls(
        &mut self,
        input: Rows,
        names: &[String],
        values: &[syntax::Expr],
        at: Span,
    ) -> Result<Rows> {
        let mut filled = Vec::new();
        for (position, value) in values.iter().enumerate() {
            let (value, is_for_all) = (self.standalone(value)?, values.len() == 1);
            let names = if is_for_all { names } else { names.get(position..=position).unwrap_or_default() };
            for column in named_or_all(&input.scope, names, at)? {
                if !is_for_all || is_same_kind(&column.data_type, &value.data_type) {
                    let value = self.coerce(value.clone(), &column.data_type, at)?;
                    let own = self.without_nan(Expr::column(&column), at)?;
                    filled.push((self.coalesce("fillna", vec![own, value], at)?, column));
                }
            }
        }
        self.computed_anew(input, filled, at)
    }

    pub(super) fn drop_nulls(&mut self, input: Rows, names: &[String], least: Option<i32>, at: Span) -> Result<Rows> {
        let mut values = Vec::from_iter(input.scope.visible().filter(|_| names.is_empty()).map(Expr::column));
        for written in names {
            match syntax::parse_name(written, at) {
                Ok(path) if path.parts.len() > 1 && input.scope.positions(written).next().is_none() => {
                    values.push(ExprBinder::new(self, &input.scope, Place::Where).column(&path)?);
                }
                _ => values.extend(named_or_all(&input.scope, from_ref(written), at)?.iter().map(Expr::column)),
            }
        }
        let is_present = |value| self.call("isnotnull", vec![self.without_nan(value, at)?], at);
        let mut conditions = values.into_iter().map(is_present).collect::<Result<Vec<_>>>()?;
        if let Some(least) = least {
            let mut count = Expr::literal(0);
            for is_present in conditions {
                count = self.call("+", vec![count, self.coerce(is_present, &DataType::Int, at)?], at)?;
            }
            conditions = vec![self.call(">=", vec![count, Expr::literal(least)], at)?];
        }
        Ok(Rows { plan: input.plan.filter(conditions), scope: input.scope })
    }

    pub(super) fn replace_values(
        &mut self,
        input: Rows,
        names: &[String],
        pairs: &[(syntax::Expr, syntax::Expr)],
        at: Span,
    ) -> Result<Rows> {
        let pairs = pairs.iter().map(|(old, new)| Ok((self.standalone(old)?, self.standalone(new)?)));
        let (pairs, mut replaced) = (pairs.collect::<Result<Vec<_>>>()?, Vec::new());
        for column in named_or_all(&input.scope, names, at)? {
            let mut branches = Vec::new();
            for (old, new) in pairs.iter().filter(|(old, _)| is_same_kind(&column.data_type, &old.data_type)) {
                let is_old = self.call("=", vec![Expr::column(&column), old.clone()], at)?;
                branches.push((is_old, self.coerce(new.clone(), &column.data_type, at)?));
            }
            if !branches.is_empty() {
                self.grow(branches.len(), at)?;
                replaced.push((self.case("replace", branches, Some(Expr::column(&column)), at)?, column));
            }
        }
        self.computed_anew(input, replaced, at)
    }

    fn without_nan(&self, value: Expr, at: Span) -> Result<Expr> {
        if !value.data_type.is_floating() {
            return Ok(value);
        }
        let is_nan = self.call("isnan", vec![value.clone()], at)?;
        let null = Expr::literal(Scalar::null(value.data_type.clone()));
        self.case("fillna", vec![(is_nan, null)], Some(value), at)
    }

    /// Each value takes its column's place.
    fn computed_anew(&mut self, input: Rows, values: Vec<(Expr, Column)>, at: Span) -> Result<Rows> {
        let (mut successors, mut computed) = (HashMap::new(), Vec::new());
        for (value, old) in values {
            let new = self.new_column(&old.name, value.data_type.clone());
            successors.insert((old.id, old.name), new.clone());
            computed.push((new, value));
        }
        let succeeded = |entry: Entry| match successors.get(&(entry.column.id, entry.column.name.clone())) {
            Some(new) if entry.visibility == Visibility::Visible => visible(new.clone()),
            _ => entry,
        };
        let scope = input.scope.into_entries().into_iter().map(succeeded).collect();
        Ok(Rows { plan: self.with_values(input.plan, computed, None, at)?, scope })
    }
}

fn is_same_kind(column: &DataType, value: &DataType) -> bool {
    column == value || column.is_numeric() && value.is_numeric()
}
