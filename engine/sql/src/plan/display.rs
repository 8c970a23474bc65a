//! A plan as text: an operator a line, above its inputs.
//!
//! The text is also a definition's fingerprint. So it shows all that bears on the result, and columns are
//! numbered in the order in which the plan defines them, whatever their ids.

use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

use deltaic_vector::text::backquoted;
use deltaic_vector::{DataType, Scalar, SortOrder, TimeZone, text};

use super::{
    Aggregate, Bound, Build, Column, ColumnId, Expectations, Expr, ExprKind, Frame, Generate, Groups, Join, JoinKey,
    JoinKind, OnViolation, Plan, Query, Scan, Side, Stateful, StatefulOperator, StreamJoin, Window, WindowFunction,
};

impl Display for Query {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(&|_| String::new(), f)
    }
}

impl Query {
    /// The plan, with what `note` says of each operator at the end of its line.
    pub fn annotated(&self, note: &dyn Fn(&Plan) -> String) -> impl Display {
        fmt::from_fn(move |f| self.write(note, f))
    }

    fn write(&self, note: &dyn Fn(&Plan) -> String, f: &mut Formatter<'_>) -> fmt::Result {
        let mut printer = Printer::default();
        printer.label(&self.plan);
        write!(f, "Output: {}", list(&self.columns, |column, f| printer.output(column, f)))?;
        let mut pending = vec![(&self.plan, 1)];
        while let Some((plan, depth)) = pending.pop() {
            write!(f, "\n{}", "  ".repeat(depth))?;
            printer.operator(plan, f)?;
            f.write_str(&note(plan))?;
            pending.extend(plan.inputs().into_iter().rev().map(|input| (input, depth + 1)));
        }
        Ok(())
    }
}

/// Columns appear as bare ids. Two expressions have the same text only if they are equal.
impl Display for Expr {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Printer::default().expr(self).fmt(f)
    }
}

#[derive(Default)]
struct Printer {
    labels: HashMap<ColumnId, String>,
}

impl Printer {
    fn label(&mut self, plan: &Plan) {
        plan.inputs().into_iter().for_each(|input| self.label(input));
        for column in plan.defined_columns() {
            let number = self.labels.len();
            self.labels.entry(column.id).or_insert_with(|| format!("{}#{number}", quoted(&column.name)));
        }
    }

    fn column(&self, id: ColumnId) -> impl Display {
        fmt::from_fn(move |f| match self.labels.get(&id) {
            Some(label) => f.write_str(label),
            None => write!(f, "#{}", id.0),
        })
    }

    fn columns(&self, columns: &[Column]) -> impl Display {
        list(columns, |column, f| self.column(column.id).fmt(f))
    }

    fn output(&self, column: &Column, f: &mut Formatter<'_>) -> fmt::Result {
        let (label, name) = (self.column(column.id).to_string(), quoted(&column.name));
        match label.rsplit_once('#') {
            Some((own_name, _)) if own_name == name => write!(f, "{label} {}", column.data_type),
            _ => write!(f, "{label} AS {name} {}", column.data_type),
        }
    }

    fn operator(&self, plan: &Plan, f: &mut Formatter<'_>) -> fmt::Result {
        match plan {
            Plan::Scan(scan) => self.scan(scan, f),
            Plan::Values { columns, rows } => {
                let rows = list(rows, |row, f| write!(f, "({})", self.exprs(row, ", ")));
                write!(f, "Values [{}]: {rows}", self.columns(columns))
            }
            Plan::Range { column, start, end, step } => {
                write!(f, "Range [{}]: {start} to {end} by {step}", self.column(column.id))
            }
            Plan::Filter { predicate, .. } => write!(f, "Filter: {}", self.expr(predicate)),
            Plan::Project { columns, .. } => write!(f, "Project [{}]", self.definitions(columns)),
            Plan::Expect { expectations, .. } => self.expectations(expectations, f),
            Plan::Aggregate { keys, aggregates, .. } => self.grouping(keys, aggregates, f),
            Plan::Watermark { time, delay, .. } => write!(f, "Watermark: {} less {}", self.expr(time), seconds(*delay)),
            Plan::Stateful(stateful) => self.stateful(stateful, f),
            Plan::Join(join) => self.join(join, f),
            Plan::Window(window) => self.window(window, f),
            Plan::Generate(generate) => self.generate(generate, f),
            Plan::Expand { columns, projections, .. } => {
                let projections = list(projections, |row, f| write!(f, "({})", self.exprs(row, ", ")));
                write!(f, "Expand [{}]: {projections}", self.columns(columns))
            }
            Plan::UnionAll { inputs, columns } => {
                let inputs = list(inputs, |input, f| write!(f, "({})", self.columns(&input.columns)));
                write!(f, "Union all [{}]: {inputs}", self.columns(columns))
            }
            Plan::Sort { keys, .. } => write!(f, "Sort: {}", self.order(keys)),
            Plan::Limit { offset, count: Some(count), .. } => write!(f, "Limit: {count} from {offset}"),
            Plan::Limit { offset, count: None, .. } => write!(f, "Limit: all from {offset}"),
        }
    }

    fn grouping(&self, keys: &[(Column, Expr)], calls: &[(Column, Aggregate)], f: &mut Formatter<'_>) -> fmt::Result {
        let aggregates = list(calls, |(column, aggregate), f| {
            write!(f, "{} := ", self.column(column.id))?;
            self.aggregate(aggregate, f)
        });
        write!(f, "Aggregate [{aggregates}] by [{}]", self.definitions(keys))
    }

    fn stateful(&self, stateful: &Stateful, f: &mut Formatter<'_>) -> fmt::Result {
        match &stateful.operator {
            StatefulOperator::Join(join) => self.stream_join(join, f)?,
            StatefulOperator::Aggregate(aggregate) => {
                self.grouping(&aggregate.keys, &aggregate.aggregates, f)?;
                match &aggregate.groups {
                    Groups::Running => f.write_str(", running")?,
                    Groups::Timed(_) => f.write_str(", closed by the first key")?,
                    Groups::Sessions { close: true } => f.write_str(", in sessions")?,
                    Groups::Sessions { close: false } => f.write_str(", in running sessions")?,
                    Groups::Duplicates { time, remembered } => {
                        f.write_str(", once each")?;
                        time.iter().try_for_each(|time| write!(f, ", late by {}", self.expr(time)))?;
                        remembered.iter().try_for_each(|time| write!(f, ", remembered for {}", seconds(*time)))?;
                    }
                }
            }
        }
        if stateful.lag > 0 { write!(f, ", {} behind", seconds(stateful.lag)) } else { Ok(()) }
    }

    fn stream_join(&self, join: &StreamJoin, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} join of streams on [{}]", join.kind, self.join_keys(&join.keys))?;
        join.residual.iter().try_for_each(|residual| write!(f, " where {}", self.expr(residual)))?;
        ["left", "right"].into_iter().zip(&join.sides).try_for_each(|(name, side)| match &side.expiry {
            Some((time, slack)) => write!(f, ", {name} held until {} + {}", self.expr(time), seconds(*slack)),
            None => write!(f, ", {name} held for ever"),
        })
    }

    fn join_keys(&self, keys: &[JoinKey]) -> impl Display {
        list(keys, |key, f| {
            let equals = if key.nulls_match { "<=>" } else { "=" };
            write!(f, "{} {equals} {}", self.expr(&key.left), self.expr(&key.right))
        })
    }

    fn scan(&self, scan: &Scan, f: &mut Formatter<'_>) -> fmt::Result {
        let verb = if scan.streaming { "Stream" } else { "Scan" };
        let columns =
            list(&scan.columns, |(column, _), f| write!(f, "{} {}", self.column(column.id), column.data_type));
        write!(f, "{verb} {} [{columns}]", scan.name)?;
        if !scan.filters.is_empty() {
            write!(f, " where {}", self.exprs(&scan.filters, ", "))?;
        }
        Ok(())
    }

    fn definitions(&self, definitions: &[(Column, Expr)]) -> impl Display {
        list(definitions, |(column, expr), f| match expr.as_column() {
            Some(id) if id == column.id => self.column(id).fmt(f),
            _ => write!(f, "{} := {}", self.column(column.id), self.expr(expr)),
        })
    }

    fn expectations(&self, expectations: &Expectations, f: &mut Formatter<'_>) -> fmt::Result {
        let rules = list(&expectations.rules, |rule, f| {
            let action = match rule.on_violation {
                OnViolation::Keep => "keep",
                OnViolation::DropRow => "drop row",
                OnViolation::FailUpdate => "fail update",
            };
            write!(f, "{} {} or {action}", quoted(&rule.name), self.expr(&rule.condition))
        });
        let word = if expectations.withdraws { "Withdraw" } else { "Expect" };
        write!(f, "{word} of {}: {rules}", expectations.dataset)?;
        if !expectations.record.is_empty() {
            write!(f, " showing [{}]", self.columns(&expectations.record))?;
        }
        Ok(())
    }

    fn order(&self, keys: &[(Expr, SortOrder)]) -> impl Display {
        list(keys, |(key, order), f| write!(f, "{}{}", self.expr(key), direction(*order)))
    }

    fn generate(&self, generate: &Generate, f: &mut Formatter<'_>) -> fmt::Result {
        let outer = if generate.outer { " outer" } else { "" };
        write!(f, "Generate{outer} {}", self.column(generate.element.id))?;
        generate.position.iter().try_for_each(|position| write!(f, " at {}", self.column(position.id)))?;
        write!(f, " from {}", self.expr(&generate.array))
    }

    fn window(&self, window: &Window, f: &mut Formatter<'_>) -> fmt::Result {
        let functions = list(&window.functions, |(column, function), f| {
            write!(f, "{} := ", self.column(column.id))?;
            self.window_function(function, f)
        });
        write!(
            f,
            "Window [{functions}] by [{}] order [{}]",
            self.exprs(&window.partition, ", "),
            self.order(&window.order)
        )?;
        window.ties.iter().try_for_each(|ties| write!(f, " ties [{}]", self.exprs(ties, ", ")))
    }

    fn window_function(&self, function: &WindowFunction, f: &mut Formatter<'_>) -> fmt::Result {
        let nulls = |ignored: bool| if ignored { " IGNORE NULLS" } else { "" };
        match function {
            WindowFunction::RowNumber => f.write_str("row_number()"),
            WindowFunction::Rank => f.write_str("rank()"),
            WindowFunction::DenseRank => f.write_str("dense_rank()"),
            WindowFunction::PercentRank => f.write_str("percent_rank()"),
            WindowFunction::CumeDist => f.write_str("cume_dist()"),
            WindowFunction::Ntile(buckets) => write!(f, "ntile({buckets})"),
            WindowFunction::Shift { value, offset, default, ignore_nulls } => {
                write!(f, "lead({}, {offset}, {}){}", self.expr(value), self.expr(default), nulls(*ignore_nulls))
            }
            WindowFunction::NthValue { value, n, ignore_nulls, frame } => {
                write!(f, "nth_value({}, {n}){}", self.expr(value), nulls(*ignore_nulls))?;
                self.frame(frame, f)
            }
            WindowFunction::Aggregate { aggregate, frame } => {
                self.aggregate(aggregate, f)?;
                self.frame(frame, f)
            }
        }
    }

    fn frame(&self, frame: &Frame, f: &mut Formatter<'_>) -> fmt::Result {
        [("FROM", &frame.start), ("TO", &frame.end)].into_iter().try_for_each(|(word, bound)| match bound {
            Bound::Unbounded => write!(f, " {word} UNBOUNDED"),
            Bound::Rows(offset) => write!(f, " {word} ROW {offset:+}"),
            Bound::Peers => write!(f, " {word} PEERS"),
            Bound::Reaching(value) => write!(f, " {word} VALUE {}", self.expr(value)),
        })
    }

    fn aggregate(&self, aggregate: &Aggregate, f: &mut Formatter<'_>) -> fmt::Result {
        let distinct = if aggregate.distinct { "DISTINCT " } else { "" };
        let args = self.exprs(&aggregate.args, ", ");
        write!(f, "{}({distinct}{args})", aggregate.call)?;
        aggregate.filter.iter().try_for_each(|filter| write!(f, " FILTER {}", self.expr(filter)))
    }

    fn join(&self, join: &Join, f: &mut Formatter<'_>) -> fmt::Result {
        let kind = match join.kind {
            JoinKind::Inner => "Inner",
            JoinKind::Left => "Left",
            JoinKind::Full => "Full",
            JoinKind::Single => "Single",
            JoinKind::Semi => "Semi",
            JoinKind::Anti => "Anti",
            JoinKind::Mark(_) => "Mark",
        };
        write!(f, "{kind} join")?;
        if let JoinKind::Mark(verdict) = &join.kind {
            write!(f, " as {}", self.column(verdict.id))?;
        }
        write!(f, " on [{}]", self.join_keys(&join.keys))?;
        join.residual.iter().try_for_each(|residual| write!(f, " where {}", self.expr(residual)))?;
        if !join.membership.is_empty() {
            let members =
                list(&join.membership, |(sought, held), f| write!(f, "{} IN {}", self.expr(sought), self.expr(held)));
            write!(f, " testing [{members}]")?;
        }
        join.build.iter().try_for_each(|Build { side, hinted }| {
            let side = if *side == Side::Left { "left" } else { "right" };
            write!(f, ", {} {side}", if *hinted { "broadcast" } else { "build" })
        })
    }

    fn expr(&self, expr: &Expr) -> impl Display {
        fmt::from_fn(move |f| self.write_expr(expr, f))
    }

    fn exprs(&self, exprs: &[Expr], separator: &'static str) -> impl Display {
        separated(exprs, separator, |expr, f| self.write_expr(expr, f))
    }

    fn write_expr(&self, expr: &Expr, f: &mut Formatter<'_>) -> fmt::Result {
        match &expr.kind {
            ExprKind::HigherOrder(call, args) => write!(f, "{call}({})", self.exprs(args, ", ")),
            ExprKind::Lambda(body) => write!(f, "-> {}", self.expr(body)),
            ExprKind::Parameter { up, position } => write!(f, "{}{position}", "$".repeat(up + 1)),
            ExprKind::Column(id) => self.column(*id).fmt(f),
            ExprKind::Literal(value) => literal(value, f),
            ExprKind::Call(call, args) => match args.as_slice() {
                [left, right] if call.name().starts_with(|first: char| !first.is_alphabetic()) => {
                    write!(f, "({} {call} {})", self.expr(left), self.expr(right))
                }
                _ => write!(f, "{call}({})", self.exprs(args, ", ")),
            },
            ExprKind::And(operands) => write!(f, "({})", self.exprs(operands, " AND ")),
            ExprKind::Or(operands) => write!(f, "({})", self.exprs(operands, " OR ")),
            ExprKind::Coalesce(operands) => write!(f, "coalesce({})", self.exprs(operands, ", ")),
            ExprKind::Case { branches, otherwise } => {
                let branches = separated(branches, " ", |(when, then), f| {
                    write!(f, "WHEN {} THEN {}", self.expr(when), self.expr(then))
                });
                write!(f, "CASE {branches} ELSE {} END", self.expr(otherwise))
            }
        }
    }
}

/// As JSON, with the type wherever the text leaves it open.
fn literal(value: &Scalar, f: &mut Formatter<'_>) -> fmt::Result {
    let mut json = String::new();
    text::write_json(&mut json, value.array(), 0, &TimeZone::utc());
    match value.data_type() {
        DataType::Boolean | DataType::Int | DataType::String if !value.is_null() => f.write_str(&json),
        data_type => write!(f, "{json}::{data_type}"),
    }
}

fn seconds(micros: i64) -> String {
    format!("{} s", micros as f64 / 1e6)
}

fn direction(order: SortOrder) -> &'static str {
    match (order.descending, order.nulls_first) {
        (false, true) => "",
        (false, false) => " NULLS LAST",
        (true, false) => " DESC",
        (true, true) => " DESC NULLS FIRST",
    }
}

fn quoted(name: &str) -> String {
    if !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_') {
        name.to_owned()
    } else {
        backquoted(name)
    }
}

fn list<T>(items: &[T], write: impl Fn(&T, &mut Formatter<'_>) -> fmt::Result) -> impl Display {
    separated(items, ", ", write)
}

fn separated<T>(
    items: &[T],
    separator: &'static str,
    write: impl Fn(&T, &mut Formatter<'_>) -> fmt::Result,
) -> impl Display {
    fmt::from_fn(move |f| {
        items.iter().enumerate().try_for_each(|(position, item)| {
            f.write_str(if position == 0 { "" } else { separator })?;
            write(item, f)
        })
    })
}
