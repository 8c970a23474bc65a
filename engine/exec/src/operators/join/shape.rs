//! What a join's plan comes to, once the side to build is chosen.

use arrow_array::ArrayRef;
use deltaic_sql::plan::{Column, ColumnId, Expr, Join, JoinKind, Side};
use deltaic_vector::{Batch, Context, DataType};

use super::heights::{self, Inequality};
use crate::Result;
use crate::expression::{Expression, Predicate, Scope, evaluate_all};
use crate::hash::{KeyCodec, Keys};

pub(super) struct Shape {
    pub kind: JoinKind,
    pub build: Input,
    pub probe: Input,
    pub keys: Vec<Key>,
    /// Over the columns that it reads: the probing side's, then the built side's.
    pub residual: Option<Predicate>,
    /// At most two of the residual's conjuncts, which an index can search by.
    pub inequalities: Vec<Inequality>,
}

pub(super) struct Key {
    pub data_type: DataType,
    pub null: Null,
}

/// What a NULL in a key is equal to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Null {
    Nothing,
    /// `<=>`.
    Itself,
    /// `IN`.
    PerhapsAnything,
}

/// One side. Its rows are *prepared*: the columns that the join yields or tests, then the keys that are computed.
pub(super) struct Input {
    pub side: Side,
    columns: Vec<Expression>,
    /// The types of the first columns, which the join yields.
    pub yields: Vec<DataType>,
    /// The position of each key.
    pub keys: Vec<usize>,
    /// For each key, the input's column that it is, if it is no more than that.
    pub key_columns: Vec<Option<ColumnId>>,
    /// The positions of the columns that the residual reads.
    pub tested: Vec<usize>,
    /// Whether something comes of a row once all its matches are known, even if there is none.
    pub concludes: bool,
}

impl Shape {
    pub fn new(plan: &Join, built: Side, context: Context) -> Self {
        // A semi join keeps neither false nor NULL, so it need not tell them apart.
        let member = if plan.kind == JoinKind::Semi { Null::Nothing } else { Null::PerhapsAnything };
        let keys = plan.keys.iter().map(|key| (&key.left, if key.nulls_match { Null::Itself } else { Null::Nothing }));
        let keys = keys.chain(plan.membership.iter().map(|(left, _)| (left, member)));

        let [(build, built_columns), (probe, probing_columns)] =
            [built, built.other()].map(|it| Input::new(plan, it, context));
        let tested = probe.tested.iter().map(|&at| probing_columns[at]);
        let tested = Scope::new(tested.chain(build.tested.iter().map(|&at| built_columns[at])), context);
        let inequalities = |residual| heights::inequalities(residual, &built_columns, &probing_columns, context);
        Self {
            kind: plan.kind.clone(),
            keys: keys.map(|(key, null)| Key { data_type: key.data_type.clone(), null }).collect(),
            residual: plan.residual.as_ref().map(|residual| Predicate::new([residual], &tested)),
            inequalities: plan.residual.as_ref().map(inequalities).unwrap_or_default(),
            build,
            probe,
        }
    }

    pub fn yields_pairs(&self) -> bool {
        yields_pairs(&self.kind)
    }

    /// Whether it may well yield every pair of rows.
    pub fn is_product(&self) -> bool {
        self.yields_pairs() && self.keys.is_empty() && self.inequalities.is_empty()
    }

    /// Whether all that matters of the built side is which keys it has.
    pub fn builds_only_keys(&self) -> bool {
        !self.yields_pairs() && self.build.side == Side::Right && self.residual.is_none()
    }

    /// The numbers of the keys whose NULLs are as `wanted`.
    pub fn keys_where(&self, wanted: impl Fn(Null) -> bool) -> Vec<usize> {
        (0..self.keys.len()).filter(|&key| wanted(self.keys[key].null)).collect()
    }

    pub fn codec(&self, keys: &[usize]) -> KeyCodec {
        KeyCodec::new(keys.iter().map(|&key| self.keys[key].data_type.clone()).collect())
    }

    /// All the keys of each prepared row of `input`.
    pub fn encode_keys(&self, input: &Input, batch: &Batch) -> Keys {
        let keys = self.keys_where(|_| true);
        self.codec(&keys).encode(&input.key_values(batch, &keys), batch.rows())
    }
}

impl Input {
    /// Also gives the input's columns that a prepared row starts with.
    fn new(plan: &Join, side: Side, context: Context) -> (Self, Vec<&Column>) {
        let is_left = side == Side::Left;
        let all = if is_left { plan.left.columns() } else { plan.right.columns() };
        let scope = Scope::new(all.iter().copied(), context);
        let tested: Vec<_> = plan.residual.iter().flat_map(Expr::columns).collect();
        let is_yielded = is_left || yields_pairs(&plan.kind);
        let kept: Vec<_> = all.into_iter().filter(|column| is_yielded || tested.contains(&column.id)).collect();

        let mut columns: Vec<_> = kept.iter().map(|column| scope.compile(&Expr::column(column))).collect();
        let pairs = plan.keys.iter().map(|key| (&key.left, &key.right));
        let pairs = pairs.chain(plan.membership.iter().map(|(left, right)| (left, right)));
        let keys: Vec<_> = pairs.map(|(left, right)| if is_left { left } else { right }).collect();
        let positions = keys.iter().map(|key| {
            kept.iter().position(|column| key.as_column() == Some(column.id)).unwrap_or_else(|| {
                columns.push(scope.compile(key));
                columns.len() - 1
            })
        });
        let input = Self {
            side,
            keys: positions.collect(),
            columns,
            yields: kept.iter().filter(|_| is_yielded).map(|column| column.data_type.clone()).collect(),
            key_columns: keys.iter().map(|key| key.as_column()).collect(),
            tested: (0..kept.len()).filter(|&at| tested.contains(&kept[at].id)).collect(),
            concludes: if is_left { plan.kind != JoinKind::Inner } else { plan.kind == JoinKind::Full },
        };
        (input, kept)
    }

    pub fn prepare(&self, batch: &Batch) -> Result<Batch> {
        Ok(Batch::new(evaluate_all(&self.columns, batch)?, batch.rows()))
    }

    /// The columns of prepared rows that the join yields.
    pub fn yielded(&self, batch: &Batch) -> Batch {
        Batch::new(batch.columns()[..self.yields.len()].to_vec(), batch.rows())
    }

    /// The columns of prepared rows that hold the keys of these numbers.
    pub fn key_values(&self, batch: &Batch, keys: &[usize]) -> Vec<ArrayRef> {
        keys.iter().map(|&key| batch.columns()[self.keys[key]].clone()).collect()
    }
}

fn yields_pairs(kind: &JoinKind) -> bool {
    matches!(kind, JoinKind::Inner | JoinKind::Left | JoinKind::Full | JoinKind::Single)
}
