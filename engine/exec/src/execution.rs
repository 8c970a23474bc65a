//! From a plan to pipelines.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use deltaic_sql::plan::{Expr, Plan, Query, Scan};
use deltaic_vector::{BATCH_ROWS, Batch, Context, ValueError};
use foldhash::HashSet;
use parking_lot::Mutex;

use crate::expression::{Predicate, Scope};
use crate::operators::aggregate::aggregate;
use crate::operators::collect::{Buffered, Collect};
use crate::operators::expand::Expand;
use crate::operators::expect::Expect;
use crate::operators::generate::generate;
use crate::operators::join::join;
use crate::operators::limit::Limit;
use crate::operators::range::Range;
use crate::operators::row_wise::{CountRows, Filter, Project};
use crate::operators::sort::Sort;
use crate::operators::window::window;
use crate::pipeline::Pipeline;
use crate::profile::{Discard, Profile};
use crate::{Memory, Morsels, Quality, Result, Sink, Stream, held};

/// Where a plan's scans get their rows.
pub trait Sources: Sync {
    fn open(&self, scan: &Scan) -> Result<Box<dyn Morsels + '_>>;
}

/// Runs queries on the current rayon pool, and keeps their counts.
pub struct Execution<'a> {
    pub(crate) sources: &'a dyn Sources,
    pub(crate) context: Context,
    pub(crate) memory: Memory,
    rows_read: AtomicU64,
    quality: Mutex<Quality>,
    profile: Option<&'a Profile>,
    stream: Option<&'a Stream>,
}

const ALL_ROWS: u64 = u64::MAX;

impl<'a> Execution<'a> {
    pub fn new(sources: &'a dyn Sources, context: Context, memory: Memory) -> Self {
        Self {
            sources,
            context,
            memory,
            rows_read: AtomicU64::new(0),
            quality: Mutex::default(),
            profile: None,
            stream: None,
        }
    }

    /// A query with a watermark or a stateful operator needs its stream, and runs once.
    pub fn with_stream(self, stream: Option<&'a Stream>) -> Self {
        Self { stream, ..self }
    }

    /// Pushes batches of `query.columns` into `sink`. The rows of a sort all go to one local, in order.
    pub fn run<S: Sink>(&self, query: &Query, sink: &S) -> Result<S::Output> {
        if let Some(stream) = self.stream {
            return stream.run(self, || self.query(query), sink);
        }
        let pipeline = self.query(query)?;
        if pipeline.sorted { pipeline.run_in_order(sink, &self.memory) } else { pipeline.run(sink, &self.memory) }
    }

    /// The query's rows, in the order of its sort or else of its source. No batch is empty.
    pub fn collect(&self, query: &Query) -> Result<Vec<Batch>> {
        self.query(query)?.run(&Collect, &self.memory)
    }

    /// Runs the query for its counts alone.
    pub fn profile(self, query: &Query) -> Result<Profile> {
        let profile = Profile::new(query);
        Execution { profile: Some(&profile), ..self }.run(query, &Discard)?;
        Ok(profile)
    }

    /// How many rows scans have read so far, before their filters.
    pub fn rows_read(&self) -> u64 {
        self.rows_read.load(Relaxed)
    }

    /// How many bytes joins and aggregates have spilled so far, of this and of any other user of its memory.
    pub fn bytes_spilled(&self) -> u64 {
        self.memory.spilled()
    }

    pub fn quality(&self) -> Quality {
        self.quality.lock().clone()
    }

    pub(crate) fn query<'p>(&'p self, query: &'p Query) -> Result<Pipeline<'p>> {
        let scope = self.scope(&query.plan);
        let columns = query.columns.iter().map(|column| scope.compile(&Expr::column(column)));
        Ok(self.pipeline(&query.plan, ALL_ROWS)?.then_prunable(Project(columns.collect())))
    }

    pub(crate) fn all_rows<'p>(&'p self, plan: &'p Plan) -> Result<Pipeline<'p>> {
        self.pipeline(plan, ALL_ROWS)
    }

    /// The pipeline that yields `plan`'s rows, of which the reader looks at the first `wanted`.
    /// The pipelines that must end before it can start have run by then.
    fn pipeline<'p>(&'p self, plan: &'p Plan, wanted: u64) -> Result<Pipeline<'p>> {
        Ok(self.watched(self.operator(plan, wanted)?, plan))
    }

    fn watched<'p>(&'p self, rows: Pipeline<'p>, of: &Plan) -> Pipeline<'p> {
        match self.profile {
            Some(profile) => rows.then_prunable(CountRows(profile.counter(of))),
            None => rows,
        }
    }

    fn operator<'p>(&'p self, plan: &'p Plan, wanted: u64) -> Result<Pipeline<'p>> {
        if let Some(stream) = self.stream
            && let Some(rows) = stream.pipeline(self, plan)?
        {
            return Ok(rows);
        }
        let memory = &self.memory;
        match plan {
            Plan::Watermark { .. } | Plan::Stateful(_) => {
                Err(ValueError::new("UNSUPPORTED_FEATURE", "a stream can run only in a flow").into())
            }
            Plan::Scan(scan) => {
                let filter = Filter(Predicate::new(&scan.filters, &self.scope(plan)));
                let rows = Pipeline::new(self.sources.open(scan)?).then(CountRows(&self.rows_read)).then(filter);
                Ok(rows.scanning(scan.columns.iter().map(|(column, _)| column.id)))
            }
            Plan::Values { rows, .. } => Ok(Pipeline::new(Box::new(self.values(rows)?))),
            Plan::Range { start, end, step, .. } => Ok(Pipeline::new(Box::new(Range::new(*start, *end, *step)))),
            Plan::Filter { input, predicate } => {
                let filter = Filter(Predicate::new([predicate], &self.scope(input)));
                Ok(self.pipeline(input, ALL_ROWS)?.then_prunable(filter))
            }
            Plan::Project { input, columns } => {
                let (rows, scope) = match &**input {
                    Plan::Generate(generator) => {
                        let read: HashSet<_> = columns.iter().flat_map(|(_, expr)| expr.columns()).collect();
                        let rows = self.pipeline(&generator.input, ALL_ROWS)?;
                        let (rows, yielded) = generate(generator, rows, |id| read.contains(&id), self.context);
                        (self.watched(rows, input), Scope::new(yielded, self.context))
                    }
                    _ => (self.pipeline(input, wanted)?, self.scope(input)),
                };
                let project = Project(columns.iter().map(|(_, expr)| scope.compile(expr)).collect());
                let unchanged = columns.iter().filter_map(|(column, expr)| Some((expr.as_column()?, column.id)));
                Ok(rows.then_prunable(project).renamed(unchanged))
            }
            Plan::Expect { input, expectations } => {
                let mut pipeline = self.pipeline(input, ALL_ROWS)?;
                pipeline.judged = true;
                Ok(pipeline.then(Expect::new(expectations, &self.scope(input), &self.quality)))
            }
            Plan::Aggregate { input, keys, aggregates } => {
                aggregate(keys, aggregates, (self.pipeline(input, ALL_ROWS)?, input.columns()), self.context, memory)
            }
            Plan::Join(plan) => {
                let (left, right) = (self.pipeline(&plan.left, ALL_ROWS)?, self.pipeline(&plan.right, ALL_ROWS)?);
                join(plan, left, right, self.context, memory)
            }
            Plan::Window(plan) => window(plan, self.pipeline(&plan.input, ALL_ROWS)?, self.context, memory),
            Plan::Generate(plan) => Ok(generate(plan, self.pipeline(&plan.input, ALL_ROWS)?, |_| true, self.context).0),
            Plan::Expand { input, projections, .. } => {
                let scope = self.scope(input);
                let projections =
                    projections.iter().map(|exprs| exprs.iter().map(|expr| scope.compile(expr)).collect());
                Ok(self.pipeline(input, ALL_ROWS)?.then(Expand(projections.collect())))
            }
            Plan::UnionAll { inputs, columns } => {
                let arms = inputs.iter().map(|input| {
                    Ok(self.query(input)?.renamed(input.columns.iter().zip(columns).map(|(old, new)| (old.id, new.id))))
                });
                Ok(Pipeline::chain(arms.collect::<Result<_>>()?))
            }
            Plan::Sort { input, keys } => {
                let sort = Sort::new(keys, &self.scope(input), wanted, memory);
                let mut pipeline = Pipeline::new(Box::new(self.pipeline(input, ALL_ROWS)?.run(&sort, memory)?));
                pipeline.sorted = true;
                Ok(pipeline)
            }
            Plan::Limit { input, offset, count } => {
                let limit = Limit::new(*offset, *count, memory);
                let input = self.pipeline(input, limit.needed())?;
                let sorted = input.sorted;
                let mut pipeline = Pipeline::new(Box::new(input.run(&limit, memory)?));
                pipeline.sorted = sorted;
                Ok(pipeline)
            }
        }
    }

    fn values(&self, rows: &[Vec<Expr>]) -> Result<Buffered> {
        const OPERATOR: &str = "a VALUES list";
        let (scope, one_row) = (Scope::new([], self.context), Batch::new(Vec::new(), 1));
        let row = |exprs: &Vec<Expr>| {
            Ok(Batch::new(exprs.iter().map(|expr| scope.compile(expr).column(&one_row)).collect::<Result<_>>()?, 1))
        };
        let batches = rows
            .chunks(BATCH_ROWS)
            .map(|rows| held::concatenate_serially(rows.iter().map(row).collect::<Result<_>>()?));
        Buffered::new(batches.collect::<Result<_>>()?, self.memory.reserve(), OPERATOR)
    }

    fn scope(&self, plan: &Plan) -> Scope {
        Scope::new(plan.columns(), self.context)
    }
}
