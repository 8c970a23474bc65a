//! Queries.

use std::fmt::{Display, Formatter, Result, from_fn};

use super::{clause, commas, enclosed, parenthesized_if, word_if};
use crate::syntax::{Cte, Expr, GroupBy, Grouping, Query, QueryBody, Select, SelectItem, SetOp, SetOperation, SortKey};

impl Display for Query {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        enclosed(if self.recursive { "WITH RECURSIVE " } else { "WITH " }, &self.ctes, " ").fmt(f)?;
        self.body.fmt(f)?;
        clause(" ORDER BY ", &self.order_by).fmt(f)?;
        clause(" DISTRIBUTE BY ", &self.distribute_by).fmt(f)?;
        clause(" SORT BY ", &self.sort_by).fmt(f)?;
        clause(" LIMIT ", &self.limit).fmt(f)?;
        clause(" OFFSET ", &self.offset).fmt(f)
    }
}

impl Display for Cte {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{}{} AS ({})", self.name, enclosed("(", &self.columns, ")"), self.query)
    }
}

impl Display for QueryBody {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Select(select) => select.fmt(f),
            Self::SetOperation(operation) => operation.fmt(f),
            Self::Nested(query) => write!(f, "({query})"),
        }
    }
}

impl Display for SetOperation {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let binds_tightly = |operation: &Self| operation.op == SetOp::Intersect;
        for (position, arm) in self.arms.iter().enumerate() {
            if position > 0 {
                write!(f, " {}{} ", self.op, word_if(self.all, " ALL"))?;
            }
            let needs_parentheses = match arm {
                QueryBody::SetOperation(inner) if binds_tightly(inner) != binds_tightly(self) => binds_tightly(self),
                QueryBody::SetOperation(inner) => position > 0 || (inner.op, inner.all) == (self.op, self.all),
                _ => false,
            };
            parenthesized_if(needs_parentheses, arm).fmt(f)?;
        }
        Ok(())
    }
}

impl Display for SetOp {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(match self {
            Self::Union => "UNION",
            Self::Intersect => "INTERSECT",
            Self::Except => "EXCEPT",
        })
    }
}

impl Display for Select {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let hints = self.hints.iter().map(|hint| from_fn(move |f| write!(f, "{}({})", hint.name, commas(&hint.names))));
        write!(f, "SELECT {}", enclosed("/*+ ", hints, " */ "))?;
        write!(f, "{}{}", word_if(self.distinct, "DISTINCT "), commas(&self.items))?;
        clause(" FROM ", &self.from).fmt(f)?;
        clause(" WHERE ", &self.filter).fmt(f)?;
        clause(" GROUP BY ", &self.group_by).fmt(f)?;
        clause(" HAVING ", &self.having).fmt(f)?;
        let windows = self.windows.iter().map(|(name, window)| from_fn(move |f| write!(f, "{name} AS {window}")));
        clause(" WINDOW ", windows).fmt(f)?;
        clause(" QUALIFY ", &self.qualify).fmt(f)
    }
}

impl Display for SelectItem {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self.aliases.as_slice() {
            [alias] => write!(f, "{} AS {alias}", self.expr),
            aliases => write!(f, "{}{}", self.expr, enclosed(" AS (", aliases, ")")),
        }
    }
}

impl Display for GroupBy {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::All(_) => f.write_str("ALL"),
            Self::Keys(groupings) => commas(groupings).fmt(f),
        }
    }
}

impl Display for Grouping {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        fn sets(sets: &[Vec<Expr>]) -> impl Display {
            commas(sets.iter().map(|keys| parenthesized_if(keys.len() != 1, commas(keys))))
        }
        match self {
            Self::Key(key) => key.fmt(f),
            Self::Rollup(elements, _) => write!(f, "ROLLUP({})", sets(elements)),
            Self::Cube(elements, _) => write!(f, "CUBE({})", sets(elements)),
            Self::Sets(groupings, _) => write!(f, "GROUPING SETS ({})", commas(groupings)),
            Self::Announced(keys, sets) => write!(f, "{} {sets}", commas(keys)),
            Self::Set(keys) => write!(f, "({})", commas(keys)),
        }
    }
}

impl Display for SortKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let order = match (self.descending, self.nulls_first) {
            (false, true) => "",
            (false, false) => " NULLS LAST",
            (true, false) => " DESC",
            (true, true) => " DESC NULLS FIRST",
        };
        write!(f, "{}{order}", self.expr)
    }
}
