//! Bound expressions.

use deltaic_vector::{Call, DataType, HigherOrderCall, Scalar};
use serde::{Deserialize, Serialize};

use super::{Column, ColumnId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expr {
    pub kind: ExprKind,
    pub data_type: DataType,
}

/// Only what evaluates some of its operands on some of the rows has a variant of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExprKind {
    Column(ColumnId),
    Literal(Scalar),
    /// A function, an operator, a cast or a field access. The arguments have the types that it takes.
    Call(Call, Vec<Expr>),
    /// Each operand sees only the rows that those before it left open.
    And(Vec<Expr>),
    Or(Vec<Expr>),
    Coalesce(Vec<Expr>),
    /// Each condition and result sees only the rows that reach it.
    Case {
        branches: Vec<(Expr, Expr)>,
        otherwise: Box<Expr>,
    },
    /// Its values, then its lambdas.
    HigherOrder(HigherOrderCall, Vec<Expr>),
    /// Only as an argument of [`Self::HigherOrder`]. Its type is its body's.
    Lambda(Box<Expr>),
    /// A parameter of the lambda around it or, for each step `up`, of the next one out.
    Parameter {
        up: usize,
        position: usize,
    },
}

impl Expr {
    pub fn column(column: &Column) -> Self {
        Self { kind: ExprKind::Column(column.id), data_type: column.data_type.clone() }
    }

    pub fn literal(value: impl Into<Scalar>) -> Self {
        let value = value.into();
        Self { data_type: value.data_type().clone(), kind: ExprKind::Literal(value) }
    }

    pub fn call(call: Call, args: Vec<Expr>) -> Self {
        Self { data_type: call.returns().clone(), kind: ExprKind::Call(call, args) }
    }

    /// The conjunction of `conjuncts`, in their order; `None` if there are none.
    pub fn all(mut conjuncts: Vec<Expr>) -> Option<Self> {
        match conjuncts.len() {
            0 | 1 => conjuncts.pop(),
            _ => Some(Self { kind: ExprKind::And(conjuncts), data_type: DataType::Boolean }),
        }
    }

    /// The inverse of [`Self::all`].
    pub fn into_conjuncts(self) -> Vec<Expr> {
        match self.kind {
            ExprKind::And(operands) => operands.into_iter().flat_map(Self::into_conjuncts).collect(),
            _ => vec![self],
        }
    }

    pub fn as_column(&self) -> Option<ColumnId> {
        match self.kind {
            ExprKind::Column(id) => Some(id),
            _ => None,
        }
    }

    pub fn as_literal(&self) -> Option<&Scalar> {
        match &self.kind {
            ExprKind::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// In the order of evaluation.
    pub fn operands(&self) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Column(_) | ExprKind::Literal(_) | ExprKind::Parameter { .. } => Vec::new(),
            ExprKind::Lambda(body) => vec![body],
            ExprKind::Call(_, list)
            | ExprKind::HigherOrder(_, list)
            | ExprKind::And(list)
            | ExprKind::Or(list)
            | ExprKind::Coalesce(list) => list.iter().collect(),
            ExprKind::Case { branches, otherwise } => {
                branches.iter().flat_map(|(when, then)| [when, then]).chain([&**otherwise]).collect()
            }
        }
    }

    pub(crate) fn operands_mut(&mut self) -> Vec<&mut Expr> {
        match &mut self.kind {
            ExprKind::Column(_) | ExprKind::Literal(_) | ExprKind::Parameter { .. } => Vec::new(),
            ExprKind::Lambda(body) => vec![body],
            ExprKind::Call(_, list)
            | ExprKind::HigherOrder(_, list)
            | ExprKind::And(list)
            | ExprKind::Or(list)
            | ExprKind::Coalesce(list) => list.iter_mut().collect(),
            ExprKind::Case { branches, otherwise } => {
                branches.iter_mut().flat_map(|(when, then)| [when, then]).chain([&mut **otherwise]).collect()
            }
        }
    }

    /// This expression and every one inside it, each before its operands.
    pub fn nodes(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.operands().into_iter().rev());
            Some(next)
        })
    }

    /// The calls among [`Self::nodes`].
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.nodes().filter_map(|node| match &node.kind {
            ExprKind::Call(call, _) => Some(call),
            _ => None,
        })
    }

    /// The columns that it reads, once for each mention.
    pub fn columns(&self) -> impl Iterator<Item = ColumnId> {
        self.nodes().filter_map(Self::as_column)
    }

    /// Whether the same row always gives the same value: no clock and no chance.
    pub fn is_deterministic(&self) -> bool {
        self.calls().all(Call::is_deterministic)
    }

    /// Whether each evaluation may give another value. If not, it can be moved and copied within a refresh.
    pub fn draws_at_random(&self) -> bool {
        self.calls().any(Call::draws_at_random)
    }

    /// Whether some row may make it raise an error.
    pub fn can_fail(&self) -> bool {
        self.calls().any(Call::can_fail) || self.nodes().any(|node| matches!(node.kind, ExprKind::HigherOrder(..)))
    }

    /// Puts what `replacement` gives, if anything, in the place of each column.
    pub fn replace_columns(&mut self, replacement: &mut dyn FnMut(ColumnId) -> Option<Expr>) {
        match self.as_column().and_then(&mut *replacement) {
            Some(expr) => *self = expr,
            None => self.operands_mut().into_iter().for_each(|operand| operand.replace_columns(replacement)),
        }
    }
}
