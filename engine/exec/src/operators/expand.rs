//! Each row once for each of several projections.

use deltaic_vector::Batch;

use crate::Result;
use crate::expression::{Expression, evaluate_all};
use crate::pipeline::{Flow, Next, Operator, try_each};

pub(crate) struct Expand(pub Vec<Vec<Expression>>);

impl Operator for Expand {
    fn push(&self, batch: Batch, next: &mut Next) -> Result<Flow> {
        try_each(&self.0, |projection| next(Batch::new(evaluate_all(projection, &batch)?, batch.rows())))
    }
}
