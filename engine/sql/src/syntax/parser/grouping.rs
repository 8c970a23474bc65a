//! `GROUP BY`.

use super::{Parser, Result};
use crate::syntax::lexer::TokenKind;
use crate::syntax::{Expr, GroupBy, Grouping};

impl Parser<'_> {
    pub(super) fn group_by(&mut self) -> Result<GroupBy> {
        let start = self.here();
        let next = self.ahead(1);
        if (next.kind != TokenKind::Symbol || next.is_any(&[")", "|>"])) && self.eat("ALL") {
            return Ok(GroupBy::All(start));
        }
        let groupings = self.list(|parser| parser.grouping(|parser| parser.expr().map(Grouping::Key)))?;
        if !["WITH ROLLUP", "WITH CUBE", "GROUPING SETS"].iter().any(|suffix| self.at_phrase(suffix)) {
            return Ok(GroupBy::Keys(groupings));
        }
        let key = |grouping| match grouping {
            Grouping::Key(key) => Ok(key),
            _ => Err(self.expected("the end of `GROUP BY`")),
        };
        let keys = groupings.into_iter().map(key).collect::<Result<Vec<_>>>()?;
        let whole = if self.eat("WITH") {
            let grouping = if self.advance().is("CUBE") { Grouping::Cube } else { Grouping::Rollup };
            grouping(keys.into_iter().map(|key| vec![key]).collect(), self.since(start))
        } else {
            Grouping::Announced(keys, Box::new(self.grouping(|parser| Err(parser.expected("`GROUPING SETS`")))?))
        };
        Ok(GroupBy::Keys(vec![whole]))
    }

    /// `ROLLUP`, `CUBE` or `GROUPING SETS`, and `plain` for anything else.
    fn grouping(&mut self, plain: fn(&mut Self) -> Result<Grouping>) -> Result<Grouping> {
        let start = self.here();
        if self.at_phrase("ROLLUP (") || self.at_phrase("CUBE (") {
            let grouping = if self.advance().is("CUBE") { Grouping::Cube } else { Grouping::Rollup };
            Ok(grouping(self.parenthesized_list(Self::grouping_set)?, self.since(start)))
        } else if self.eat_phrase("GROUPING SETS") {
            let set = |parser: &mut Self| parser.grouping(|parser| parser.grouping_set().map(Grouping::Set));
            Ok(Grouping::Sets(self.nested(|parser| parser.parenthesized_list(set))?, self.since(start)))
        } else {
            plain(self)
        }
    }

    /// `()`, `(a, b)` or `a`. In `(a + b) * 2` the parentheses are the expression's.
    fn grouping_set(&mut self) -> Result<Vec<Expr>> {
        if self.eat_phrase("( )") {
            Ok(Vec::new())
        } else if self.after_parentheses(0).is_some_and(|after| after.is_any(&[",", ")"])) && !self.at_query(1) {
            self.parenthesized_list(Self::expr)
        } else {
            Ok(vec![self.expr()?])
        }
    }
}
