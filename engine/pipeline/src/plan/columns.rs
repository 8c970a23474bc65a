//! A dataset's columns: from its column list, or else from its flows and what it has stored.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::BinaryViewArray;
use arrow_schema::{Schema, SchemaRef};
use deltaic_sql::plan::{Column, Expr, ExprKind};
use deltaic_sql::syntax::Ident;
use deltaic_sql::{Diagnostic, Span};
use deltaic_vector::{DataType, Field, Scalar, Settings, assignment, common_type};

use super::flow::BoundFlow;
use super::stored::{can_become, type_has_changed};
use crate::definition::Dataset;

const NOT_COMPATIBLE: &str = "USER_SPECIFIED_AND_INFERRED_SCHEMA_NOT_COMPATIBLE";

pub(crate) fn same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// A list of names without types renames the query's columns by position.
pub(super) fn rename(dataset: &Dataset, columns: &mut [Column]) -> Result<(), Diagnostic> {
    if dataset.columns.first().is_none_or(|first| first.data_type.is_some()) {
        return Ok(());
    }
    if dataset.columns.len() != columns.len() {
        let message = format!(
            "`{}` lists {} columns, and its query has {}",
            dataset.label(),
            dataset.columns.len(),
            columns.len()
        );
        return Err(Diagnostic::new("CREATE_VIEW_COLUMN_ARITY_MISMATCH", message, dataset.at));
    }
    columns.iter_mut().zip(&dataset.columns).for_each(|(column, listed)| column.name.clone_from(&listed.name.text));
    Ok(())
}

/// The column list, if it has types.
pub(crate) fn declared(dataset: &Dataset) -> Result<Option<Vec<Field>>, Diagnostic> {
    let typed = dataset.columns.iter().filter_map(|column| Some((&column.name.text, column.data_type.as_ref()?)));
    let columns = typed
        .map(|(name, data_type)| Ok(Field::new(name, data_type.resolve()?)))
        .collect::<Result<Vec<_>, Diagnostic>>()?;
    check_distinct(dataset, columns.iter().map(|column| &*column.name), dataset.at)?;
    Ok(Some(columns).filter(|columns| !columns.is_empty()))
}

/// Without a column list a table keeps the columns it has, and gains those that its flows bring.
pub(super) fn of_table(dataset: &Dataset, flows: &[BoundFlow], stored: &[Field]) -> Result<Vec<Field>, Diagnostic> {
    if let Some(declared) = declared(dataset)? {
        return Ok(declared);
    }
    let mut columns = stored.to_vec();
    let mut positions: HashMap<_, _> = columns.iter().map(|column| column.name.to_lowercase()).zip(0..).collect();
    for (flow, brought) in flows.iter().flat_map(|flow| flow.query.columns.iter().map(|column| (flow.flow, column))) {
        let at = *positions.entry(brought.name.to_lowercase()).or_insert(columns.len());
        let Some(own) = columns.get_mut(at) else {
            columns.push(Field::new(&brought.name, brought.data_type.clone()));
            continue;
        };
        let is_stored = at < stored.len();
        let widened = || Some(brought.data_type.clone()).filter(|wider| can_become(dataset, &own.data_type, wider));
        let merged = holding(&own.data_type, &brought.data_type).or_else(widened);
        own.data_type =
            merged.or_else(|| holding(&brought.data_type, &own.data_type).filter(|_| !is_stored)).ok_or_else(|| {
                let fault = format!(
                    "the column `{}` is {}, and the flow `{}` gives {}",
                    own.name, own.data_type, flow.name, brought.data_type
                );
                match is_stored {
                    true => type_has_changed(dataset, &own.data_type, &brought.data_type, &fault, flow.at),
                    false => Diagnostic::new("CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE", fault, flow.at),
                }
            })?;
    }
    Ok(columns)
}

/// `own`, with any struct fields that `other` adds, if that holds every value of `other`.
pub(super) fn holding(own: &DataType, other: &DataType) -> Option<DataType> {
    use DataType::{Array, BigInt, Decimal, Double, Float, Int, Map, SmallInt, Struct, TinyInt, Void};
    let is_exact = |data_type: &DataType| matches!(data_type, TinyInt | SmallInt | Int | BigInt | Decimal { .. });
    match (own, other) {
        _ if own == other => Some(own.clone()),
        (_, Void) | (Double, Float | Int | SmallInt | TinyInt) => Some(own.clone()),
        (Array(own), Array(other)) => holding(own, other).map(DataType::array),
        (Map(key, value), Map(other_key, other_value)) => {
            Some(DataType::map(holding(key, other_key)?, holding(value, other_value)?))
        }
        (Struct(own), Struct(other)) => {
            let mut fields = own.to_vec();
            for brought in other.iter() {
                match fields.iter_mut().find(|field| same_name(&field.name, &brought.name)) {
                    Some(field) => field.data_type = holding(&field.data_type, &brought.data_type)?,
                    None => fields.push(brought.clone()),
                }
            }
            Some(Struct(fields.into()))
        }
        // Past 38 digits the common type gives up scale.
        (Decimal { scale, .. }, Decimal { scale: finer, .. }) if finer > scale => None,
        _ if is_exact(own) && is_exact(other) => {
            common_type(own, other, &Settings::default()).filter(|common| common == own)
        }
        _ => None,
    }
}

/// The value of each of `table`'s columns: the one of `given` that has its name, cast as `INSERT` casts, or NULL.
pub(super) fn assign(
    dataset: &Dataset,
    given: &[Column],
    table: &[Field],
    settings: &Settings,
) -> Result<Vec<(String, Expr)>, Diagnostic> {
    check_distinct(dataset, given.iter().map(|column| &*column.name), dataset.at)?;
    let mut unused: HashMap<_, _> = given.iter().map(|column| (column.name.to_lowercase(), column)).collect();
    let mut values = Vec::with_capacity(table.len());
    for (at, Field { name, data_type }) in table.iter().enumerate() {
        let value = match unused.remove(&name.to_lowercase()) {
            None => Expr::literal(Scalar::null(data_type.clone())),
            Some(column) if column.data_type == *data_type => Expr::column(column),
            Some(column) => {
                let cast = assignment(&column.data_type, data_type, &settings.time_zone).ok_or_else(|| {
                    let message =
                        format!("the column `{name}` is {data_type}, and the query gives {}", column.data_type);
                    let listed_at = dataset.columns.get(at).map_or(dataset.at, |listed| listed.span);
                    Diagnostic::new(NOT_COMPATIBLE, message, listed_at).with_help("CAST it in the query")
                })?;
                Expr::call(cast, vec![Expr::column(column)])
            }
        };
        values.push((name.clone(), value));
    }
    let extra: Vec<_> = given
        .iter()
        .filter(|column| unused.contains_key(&column.name.to_lowercase()))
        .map(|column| format!("`{}`", column.name))
        .collect();
    if extra.is_empty() {
        return Ok(values);
    }
    let message = format!("the column list of `{}` lacks {}, which its query gives", dataset.label(), extra.join(", "));
    Err(Diagnostic::new(NOT_COMPATIBLE, message, dataset.at)
        .with_help("add it to the list, or leave it out of the query"))
}

/// With NULL for an empty value of a partition column. That is what is stored, so a key must be looked up as that.
pub(super) fn as_partitions_hold(dataset: &Dataset, mut values: Vec<(String, Expr)>) -> Vec<(String, Expr)> {
    for (_, value) in values.iter_mut().filter(|(name, _)| dataset.clauses.partitions.iter().any(|it| it.is(name))) {
        let empty = match value.data_type {
            DataType::String => Scalar::from(""),
            DataType::Binary => {
                Scalar::at(&(Arc::new(BinaryViewArray::from_iter_values([b""])) as _), 0, DataType::Binary)
            }
            _ => continue,
        };
        let is_empty = Expr::equality(value.clone(), Expr::literal(empty), false).expect("strings and bytes compare");
        let branches = vec![(is_empty, Expr::literal(Scalar::null(value.data_type.clone())))];
        value.kind = ExprKind::Case { branches, otherwise: Box::new(value.clone()) };
    }
    values
}

/// With the column list's comments and `NOT NULL`s.
pub(super) fn schema(dataset: &Dataset, columns: &[Field]) -> Result<SchemaRef, Diagnostic> {
    for column in columns {
        check_storable(dataset, column)?;
    }
    dataset.keys.iter().try_for_each(|key| places(&key.columns, columns).map(drop))?;
    let listed: HashMap<_, _> =
        dataset.columns.iter().map(|column| (column.name.text.to_lowercase(), column)).collect();
    let fields = columns.iter().map(|column| match listed.get(&column.name.to_lowercase()) {
        Some(listed) => {
            let comment: HashMap<_, _> =
                listed.comment.iter().map(|comment| ("comment".to_owned(), comment.clone())).collect();
            column.to_arrow().with_nullable(!listed.not_null).with_metadata(comment)
        }
        None => column.to_arrow(),
    });
    Ok(Arc::new(Schema::new(fields.collect::<Vec<_>>())))
}

/// Where each of `names` is among `columns`.
pub(super) fn places(names: &[Ident], columns: &[Field]) -> Result<Vec<usize>, Diagnostic> {
    let place = |name: &Ident| {
        columns.iter().position(|column| same_name(&column.name, &name.text)).ok_or_else(|| {
            Diagnostic::new("UNRESOLVED_COLUMN", format!("there is no column `{}`", name.text), name.span)
                .with_nearest(&name.text, columns.iter().map(|column| &*column.name))
        })
    };
    names.iter().map(place).collect()
}

fn check_storable(dataset: &Dataset, Field { name, data_type }: &Field) -> Result<(), Diagnostic> {
    let help = "CAST it to a type that a table can hold";
    if data_type.contains(&|inner| *inner == DataType::Void) {
        let message = format!("the column `{name}` is {data_type}: a bare NULL has no type to be stored as");
        return Err(Diagnostic::new("DELTA_UNSUPPORTED_DATA_TYPES", message, dataset.at).with_help(help));
    }
    if data_type.contains(&DataType::is_interval) {
        return Err(Diagnostic::unsupported(format!("storing the column `{name}` of type {data_type}"), dataset.at)
            .with_help(help));
    }
    Ok(())
}

fn check_distinct<'n>(dataset: &Dataset, names: impl Iterator<Item = &'n str>, at: Span) -> Result<(), Diagnostic> {
    first_repeated(names).map_or(Ok(()), |name| {
        let message = format!("`{}` has two columns named `{name}`", dataset.label());
        Err(Diagnostic::new("COLUMN_ALREADY_EXISTS", message, at).with_help("rename one with AS"))
    })
}

fn first_repeated<'n>(mut names: impl Iterator<Item = &'n str>) -> Option<&'n str> {
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(name.to_lowercase()))
}
