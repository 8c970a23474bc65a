//! Queries, from `WITH` to `OFFSET`.

use std::collections::HashSet;

use super::{Parser, Result};
use crate::syntax::{
    Cte, Expr, ExprKind, Name, Query, QueryBody, Select, SelectItem, SetOp, SetOperation, SortKey, TableRef,
};
use crate::{Diagnostic, Span};

/// What may follow a query in parentheses, and never an expression or a table in parentheses.
const CONTINUATIONS: &[&str] =
    &["UNION", "INTERSECT", "EXCEPT", "MINUS", "ORDER", "SORT", "CLUSTER", "DISTRIBUTE", "LIMIT", "OFFSET", "|>"];

/// The first binds tighter than the rest.
pub const SET_OPERATORS: [(&str, SetOp); 4] =
    [("INTERSECT", SetOp::Intersect), ("UNION", SetOp::Union), ("EXCEPT", SetOp::Except), ("MINUS", SetOp::Except)];

impl Parser<'_> {
    pub(super) fn query(&mut self) -> Result<Box<Query>> {
        self.nested(|parser| {
            let start = parser.here();
            let recursive = parser.at_phrase("WITH RECURSIVE") && !parser.ahead(2).is_any(&["AS", "("]);
            parser.position += usize::from(recursive);
            let ctes = if recursive || parser.at("WITH") { parser.ctes()? } else { Vec::new() };
            let mut query = bare_query(parser.sibling(Self::union)?, start);
            parser.query_clauses(&mut query)?;
            query.span = parser.since(start);
            while parser.eat("|>") {
                query = parser.pipe(query)?;
            }
            (query.recursive, query.ctes) = (recursive, ctes);
            Ok(match query.body {
                QueryBody::Nested(inner) if !has_clauses(&query) => inner,
                _ => query,
            })
        })
    }

    /// Whether what starts at this distance, just inside a `(`, is a query.
    pub(super) fn at_query(&self, distance: usize) -> bool {
        let (first, next) = (self.ahead(distance), self.ahead(distance + 1));
        if first.is("(") {
            self.after_parentheses(distance).is_some_and(|after| after.is_any(CONTINUATIONS))
        } else if first.is("SELECT") {
            !next.is_any(&[",", ")", "."])
        } else if first.is("VALUES") {
            self.at_values(distance)
        } else {
            first.is_any(&["WITH", "FROM", "TABLE"]) && (next.is_name() || next.is("(")) && !next.follows_value()
        }
    }

    /// Whether a query starts at this distance in one pair of parentheses, or in several.
    pub(super) fn at_enclosed_query(&self, mut distance: usize) -> bool {
        while self.ahead(distance).is("(") {
            if self.at_query(distance + 1) {
                return true;
            }
            distance += 1;
            if !self.after_parentheses(distance).is_some_and(|after| after.is(")")) {
                break;
            }
        }
        false
    }

    /// From the word before the first name.
    pub(super) fn ctes(&mut self) -> Result<Vec<Cte>> {
        self.advance();
        let mut names = HashSet::new();
        self.list(|parser| {
            let name = parser.ident()?;
            if !names.insert(name.text.to_lowercase()) {
                let message = format!("`WITH` defines `{}` twice", name.text);
                return Err(Diagnostic::new("DUPLICATED_CTE_NAMES", message, name.span));
            }
            let columns = if parser.at_enclosed_query(0) { Vec::new() } else { parser.optional_idents()? };
            if !parser.eat("AS") && !parser.at("(") {
                return Err(parser.expected("`AS`"));
            }
            Ok(Cte { name, columns, query: *parser.parenthesized(Self::query)? })
        })
    }

    pub(super) fn query_clauses(&mut self, query: &mut Query) -> Result<()> {
        let sort_keys = |parser: &mut Self| parser.list(Self::sort_key);
        let exprs = |parser: &mut Self| parser.list(Self::expr);
        query.order_by.extend(self.after("ORDER BY", sort_keys)?.unwrap_or_default());
        if let Some(keys) = self.after("CLUSTER BY", exprs)? {
            let ascending = |expr: &Expr| SortKey { expr: expr.clone(), descending: false, nulls_first: true };
            query.sort_by = keys.iter().map(ascending).collect();
            query.distribute_by = keys;
        } else {
            query.distribute_by.extend(self.after("DISTRIBUTE BY", exprs)?.unwrap_or_default());
            query.sort_by.extend(self.after("SORT BY", sort_keys)?.unwrap_or_default());
        }
        if let QueryBody::Select(select) = &mut query.body {
            self.named_windows(select)?;
        }
        if !self.eat_phrase("LIMIT ALL") {
            query.limit = self.after("LIMIT", Self::boxed_expr)?;
        }
        query.offset = self.after("OFFSET", Self::boxed_expr)?;
        Ok(())
    }

    pub(super) fn sort_key(&mut self) -> Result<SortKey> {
        let expr = self.expr()?;
        let descending = !self.eat("ASC") && self.eat("DESC");
        let nulls_first = self.after("NULLS", |parser| parser.choose(&[("FIRST", true), ("LAST", false)]))?;
        Ok(SortKey { expr, descending, nulls_first: nulls_first.unwrap_or(!descending) })
    }

    fn union(&mut self) -> Result<QueryBody> {
        self.set_operations(&SET_OPERATORS[1..], |parser| parser.set_operations(&SET_OPERATORS[..1], Self::arm))
    }

    /// Takes one of `ops`, and tells whether `ALL` follows it.
    pub(super) fn set_operator(&mut self, ops: &[(&str, SetOp)]) -> Option<(SetOp, bool)> {
        let (_, op) = ops.iter().find(|(word, _)| self.eat(word))?;
        Some((*op, !self.eat("DISTINCT") && self.eat("ALL")))
    }

    /// Operators of one precedence. A run of the same one is one node.
    fn set_operations(&mut self, ops: &[(&str, SetOp)], arm: fn(&mut Self) -> Result<QueryBody>) -> Result<QueryBody> {
        let start = self.here();
        let mut left = arm(self)?;
        let mut run = None;
        while let Some((op, all)) = self.set_operator(ops) {
            let right = self.sibling(arm)?;
            let span = self.since(start);
            match &mut left {
                QueryBody::SetOperation(operation) if run == Some((op, all)) => {
                    operation.arms.push(right);
                    operation.span = span;
                }
                _ => {
                    self.grow()?;
                    left = QueryBody::SetOperation(SetOperation { op, all, arms: vec![left, right], span });
                }
            }
            run = Some((op, all));
        }
        Ok(left)
    }

    pub(super) fn arm(&mut self) -> Result<QueryBody> {
        if !self.at("(") {
            return self.select().map(QueryBody::Select);
        }
        self.parenthesized(Self::query).map(into_body)
    }

    fn select(&mut self) -> Result<Box<Select>> {
        let span = self.here();
        let mut select = select_all(self.leading_source()?, span);
        if self.eat("SELECT") {
            let start = self.position;
            select.distinct = self.quantifier();
            select.items = self.select_list()?;
            select.hints = self.hints_since(start);
            if select.from.is_none() {
                select.from = self.after("FROM", Self::table_ref)?;
            }
            self.select_clauses(&mut select)?;
        } else if select.from.is_none() {
            return Err(self.expected_among("a query", ["SELECT", "WITH", "VALUES"]));
        }
        select.span = self.since(span);
        Ok(select)
    }

    /// `VALUES ...`, `TABLE t`, or the `FROM t` of `FROM t SELECT ...`.
    fn leading_source(&mut self) -> Result<Option<TableRef>> {
        if self.at("VALUES") || self.eat("TABLE") {
            self.table_primary().map(Some)
        } else {
            self.after("FROM", Self::table_ref)
        }
    }

    fn select_list(&mut self) -> Result<Vec<SelectItem>> {
        let mut items = vec![self.select_item()?];
        while self.at(",") {
            let comma = self.advance().span;
            if self.at("FROM") && self.at_misplaced_keyword() {
                return Err(Diagnostic::new("TRAILING_COMMA_IN_SELECT", "a comma stands before `FROM`", comma)
                    .with_help("remove it, or add the column that is missing"));
            }
            items.push(self.select_item()?);
        }
        Ok(items)
    }

    pub(super) fn select_item(&mut self) -> Result<SelectItem> {
        let expr = self.expr_or_star()?;
        let aliases = if self.at_phrase("AS (") {
            self.advance();
            self.optional_idents()?
        } else {
            self.alias()?.into_iter().collect()
        };
        Ok(SelectItem { expr, aliases })
    }

    fn select_clauses(&mut self, select: &mut Select) -> Result<()> {
        select.filter = self.after("WHERE", Self::expr)?;
        select.group_by = self.after("GROUP BY", Self::group_by)?;
        select.having = self.after("HAVING", Self::expr)?;
        self.named_windows(select)?;
        select.qualify = self.after("QUALIFY", Self::expr)?;
        self.named_windows(select)?;
        let mut names = HashSet::new();
        select.windows.iter().find(|(name, _)| !names.insert(name.text.to_lowercase())).map_or(Ok(()), |(name, _)| {
            let message = format!("`WINDOW` defines `{}` twice", name.text);
            Err(Diagnostic::new("INVALID_SQL_SYNTAX.REPETITIVE_WINDOW_DEFINITION", message, name.span))
        })
    }

    fn named_windows(&mut self, select: &mut Select) -> Result<()> {
        let definition = |parser: &mut Self| {
            let name = parser.ident()?;
            parser.expect("AS")?;
            Ok((name, parser.window()?))
        };
        select.windows.extend(self.after("WINDOW", |parser| parser.list(definition))?.unwrap_or_default());
        Ok(())
    }
}

pub fn bare_query(body: QueryBody, span: Span) -> Box<Query> {
    Box::new(Query {
        recursive: false,
        ctes: Vec::new(),
        body,
        order_by: Vec::new(),
        distribute_by: Vec::new(),
        sort_by: Vec::new(),
        limit: None,
        offset: None,
        span,
    })
}

pub fn select_all(from: Option<TableRef>, span: Span) -> Box<Select> {
    Box::new(Select {
        hints: Vec::new(),
        distinct: false,
        items: vec![star(Vec::new(), span)],
        from,
        filter: None,
        group_by: None,
        having: None,
        windows: Vec::new(),
        qualify: None,
        span,
    })
}

pub fn star(except: Vec<Name>, span: Span) -> SelectItem {
    SelectItem { expr: Expr { kind: ExprKind::Star { qualifier: None, except }, span }, aliases: Vec::new() }
}

pub fn into_body(query: Box<Query>) -> QueryBody {
    if has_clauses(&query) { QueryBody::Nested(query) } else { query.body }
}

/// Whether the query is more than its body.
fn has_clauses(query: &Query) -> bool {
    let Query { ctes, order_by, distribute_by, sort_by, limit, offset, .. } = query;
    let is_unordered = order_by.is_empty() && distribute_by.is_empty() && sort_by.is_empty();
    !(ctes.is_empty() && is_unordered && limit.is_none() && offset.is_none())
}
