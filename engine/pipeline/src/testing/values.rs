//! The values that a test file spells: as columns of a known type, as JSON records, and their types where none is known.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StringViewArray, StructArray, new_null_array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::DataType as Arrow;
use deltaic_vector::text::{parse_date, parse_timestamp, write_json};
use deltaic_vector::{Argument, CastMode, Context, DataType, Field, Settings, TimeZone, Vector, cast, function};

use crate::Problem;
use crate::spec::{Entry, Node, Value};

/// Rows that each bring names of their own would make a table of their number squared.
const MOST_COLUMNS: usize = 1000;
/// For a whole number that no BIGINT holds. It is likely an id, which a DOUBLE would round.
const LONG_NUMBER: DataType = DataType::Decimal { precision: 38, scale: 0 };
const DATE_LENGTH: usize = "2025-03-01".len();

/// `None` for NULL.
type Cell<'a> = Option<&'a Node>;

/// A column for each of `fields`. What a record leaves out is NULL.
pub(super) fn columns(records: &[Cell], fields: &[Field], settings: &Settings) -> Result<Vec<ArrayRef>, Problem> {
    let places: HashMap<_, _> = fields.iter().map(|field| field.name.to_lowercase()).zip(0_usize..).collect();
    let mut cells = vec![vec![None; records.len()]; fields.len()];
    for (row, record) in records.iter().enumerate() {
        for entry in record.map_or(Ok(&[][..]), |record| record.entries("a struct"))? {
            let place = *places.get(&entry.key.to_lowercase()).ok_or_else(|| unknown_column(entry, fields))?;
            if cells[place][row].replace(&entry.node).is_some() {
                return Err(Problem::new(format!("the row has `{}` twice", entry.key)).at(&entry.at));
            }
        }
    }
    cells.iter().zip(fields).map(|(cells, field)| column(cells, &field.data_type, settings)).collect()
}

pub(super) fn unknown_column(Entry { key, at, .. }: &Entry, fields: &[Field]) -> Problem {
    let names = fields.iter().map(|field| field.name.as_str());
    Problem::new(format!("there is no column `{key}`")).with_choices(key, names).at(at)
}

fn column(cells: &[Cell], data_type: &DataType, settings: &Settings) -> Result<ArrayRef, Problem> {
    let cells = &Vec::from_iter(cells.iter().map(|cell| cell.filter(|node| !node.is_null())));
    let nulls = || Some(cells.iter().map(Option::is_some).collect::<NullBuffer>());
    Ok(match (data_type, data_type.to_arrow()) {
        (DataType::Struct(fields), Arrow::Struct(parts)) => {
            Arc::new(StructArray::new(parts, columns(cells, fields, settings)?, nulls()))
        }
        (DataType::Array(element), Arrow::List(field)) => {
            let (offsets, items) = flatten(cells, |node| node.items("an array"))?;
            let items = column(&Vec::from_iter(items.into_iter().map(Some)), element, settings)?;
            Arc::new(ListArray::new(field, offsets, items, nulls()))
        }
        (DataType::Map(key, value), Arrow::Map(field, _)) => {
            let (offsets, entries) = flatten(cells, |node| node.entries("a map"))?;
            let keys = entries.iter().map(|it| Node { value: Value::Text(it.key.clone()), at: it.at.clone() });
            let keys = column(&Vec::from_iter(Vec::from_iter(keys).iter().map(Some)), key, settings)?;
            let values = column(&Vec::from_iter(entries.iter().map(|entry| Some(&entry.node))), value, settings)?;
            let Arrow::Struct(parts) = field.data_type().clone() else { unreachable!("a map holds pairs") };
            Arc::new(MapArray::new(field, offsets, StructArray::new(parts, vec![keys, values], None), nulls(), false))
        }
        (_, arrow) if cells.iter().all(Option::is_none) => new_null_array(&arrow, cells.len()),
        _ => scalars(cells, data_type, settings)?,
    })
}

fn flatten<'a, T>(
    cells: &[Cell<'a>],
    parts: impl Fn(&'a Node) -> Result<&'a [T], Problem>,
) -> Result<(OffsetBuffer<i32>, Vec<&'a T>), Problem> {
    let lists = cells.iter().map(|cell| cell.map_or(Ok(&[][..]), &parts)).collect::<Result<Vec<_>, _>>()?;
    Ok((OffsetBuffer::from_lengths(lists.iter().map(|list| list.len())), lists.into_iter().flatten().collect()))
}

/// Each as a cast reads its text. Binary is hexadecimal, as results spell it.
fn scalars(cells: &[Cell], data_type: &DataType, settings: &Settings) -> Result<ArrayRef, Problem> {
    let text = |node: &Node| match data_type {
        DataType::Variant => Ok(json(node)),
        _ => node.text(&format!("a value of the type {data_type}")).map(str::to_owned),
    };
    let texts = cells.iter().map(|cell| cell.map(text).transpose()).collect::<Result<StringViewArray, _>>()?;
    let call_of = |name| {
        let argument = Argument { data_type: DataType::String, constant: None };
        function(name).expect("it is built in").bind(&[argument], settings)
    };
    let call = match data_type {
        DataType::Variant => call_of("try_parse_json"),
        DataType::Binary => call_of("unhex"),
        _ => cast(&DataType::String, data_type, CastMode::Try, settings),
    };
    let context = Context { now: 0, seed: 0 };
    let values = call.and_then(|call| call.invoke(&[Vector::Flat(Arc::new(texts.clone()))], cells.len(), &context));
    let values = values.and_then(|values| values.into_array(cells.len()));
    for (row, node) in cells.iter().enumerate().filter_map(|(row, cell)| Some((row, (*cell)?))) {
        if !values.as_ref().is_ok_and(|values| values.is_valid(row)) || would_be_cut(texts.value(row), data_type) {
            return Err(node.problem(format!("`{}` is no value of the type {data_type}", texts.value(row))));
        }
    }
    Ok(values?)
}

/// A cast rounds a decimal and drops a date's time, and a test would then pass on a value that it does not state.
fn would_be_cut(text: &str, data_type: &DataType) -> bool {
    match data_type {
        DataType::Decimal { scale, .. } => {
            let (number, exponent) = text.trim().split_once(['e', 'E']).unwrap_or((text.trim(), "0"));
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            let last = format!("{whole}{fraction}").rfind(|digit| ('1'..='9').contains(&digit));
            let places =
                last.map(|last| (last as i64 + 1 - whole.len() as i64).saturating_sub(exponent.parse().unwrap_or(0)));
            places.is_some_and(|places| places > i64::from(*scale))
        }
        DataType::Date => text.trim().contains([' ', 'T']),
        _ => false,
    }
}

/// The same for values that count as equal. Sums of floating-point numbers differ with their order, so those are rounded.
pub(super) fn spelled(array: &dyn Array, row: usize, data_type: &DataType, zone: &TimeZone) -> String {
    let rounded =
        |value: f64, digits: usize| format!("{:?}", format!("{value:.*e}", digits - 1).parse().unwrap_or(value) + 0.0);
    let each =
        |values: &ArrayRef, data_type| Vec::from_iter((0..values.len()).map(|at| spelled(values, at, data_type, zone)));
    match data_type {
        _ if array.is_null(row) => "null".to_owned(),
        DataType::Float => rounded(array.as_primitive::<Float32Type>().value(row).into(), 6),
        DataType::Double => rounded(array.as_primitive::<Float64Type>().value(row), 12),
        DataType::Array(element) => format!("[{}]", each(&array.as_list::<i32>().value(row), element).join(", ")),
        DataType::Map(key, value) => {
            let pairs = array.as_map().value(row);
            let pairs = each(pairs.column(0), key).into_iter().zip(each(pairs.column(1), value));
            let mut pairs = Vec::from_iter(pairs.map(|(key, value)| format!("{key}: {value}")));
            pairs.sort();
            format!("{{{}}}", pairs.join(", "))
        }
        DataType::Struct(fields) => {
            let parts = fields.iter().zip(array.as_struct().columns());
            let parts = parts.map(|(it, part)| format!("{}: {}", it.name, spelled(part, row, &it.data_type, zone)));
            format!("{{{}}}", Vec::from_iter(parts).join(", "))
        }
        _ => {
            let mut text = String::new();
            write_json(&mut text, array, row, zone);
            text
        }
    }
}

/// A number or a boolean is one only without quotes, and only as JSON spells it: `007` and `no` stay text.
pub(super) fn json(node: &Node) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    match &node.value {
        Value::Null => "null".to_owned(),
        Value::Text(text) => match type_of(node, text) {
            DataType::Boolean => text.to_lowercase(),
            DataType::BigInt | DataType::Double | LONG_NUMBER => text.clone(),
            _ => quoted(text),
        },
        Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(json)).join(",")),
        Value::Map(entries) => {
            let entries = entries.iter().map(|entry| format!("{}:{}", quoted(&entry.key), json(&entry.node)));
            format!("{{{}}}", Vec::from_iter(entries).join(","))
        }
    }
}

/// The columns that `records` name, in the order in which they first do.
pub(super) fn infer_columns(records: &[&Node]) -> Result<Vec<Field>, Problem> {
    let (mut places, mut columns) = (HashMap::new(), Vec::<(&str, Vec<&Node>)>::new());
    for Entry { key, at, node } in records.iter().flat_map(|record| record.entries("").unwrap_or_default()) {
        match *places.entry(key.to_lowercase()).or_insert(columns.len()) {
            MOST_COLUMNS => return Err(Problem::new(format!("rows may name at most {MOST_COLUMNS} columns")).at(at)),
            place if place == columns.len() => columns.push((key, vec![node])),
            place => columns[place].1.push(node),
        }
    }
    columns.into_iter().map(|(name, values)| Ok(Field::new(name, infer(&values)?))).collect()
}

/// A value of another shape than the first is refused when it is read.
fn infer(values: &[&Node]) -> Result<DataType, Problem> {
    use DataType::{BigInt, Date, Double, String, Timestamp};
    Ok(match values.iter().find(|node| !node.is_null()).map(|node| &node.value) {
        Some(Value::Map(_)) => match infer_columns(values)? {
            fields if fields.is_empty() => DataType::map(String, String),
            fields => DataType::Struct(fields.into()),
        },
        Some(Value::List(_)) => {
            DataType::array(infer(&Vec::from_iter(values.iter().flat_map(|it| it.items("").unwrap_or_default())))?)
        }
        _ => {
            let texts = values.iter().filter(|node| !node.is_null());
            let types = texts.map(|node| type_of(node, node.text("").unwrap_or_default()));
            let common = types.reduce(|a, b| match (a, b) {
                (a, b) if a == b => a,
                (BigInt | LONG_NUMBER, BigInt | LONG_NUMBER) => LONG_NUMBER,
                (BigInt | LONG_NUMBER | Double, BigInt | LONG_NUMBER | Double) => Double,
                (Date | Timestamp, Date | Timestamp) => Timestamp,
                _ => String,
            });
            common.unwrap_or(String)
        }
    })
}

fn type_of(node: &Node, text: &str) -> DataType {
    let starts_with_date =
        || text.get(..DATE_LENGTH).is_some_and(|day| day.matches('-').count() == 2 && parse_date(day).is_some());
    match serde_json::from_str::<serde_json::Number>(text) {
        _ if node.at.text[node.at.bytes.clone()] != *text => DataType::String,
        Ok(number) if number.is_i64() => DataType::BigInt,
        Ok(_) if !text.contains(['.', 'e', 'E']) => LONG_NUMBER,
        Ok(_) => DataType::Double,
        Err(_) if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") => DataType::Boolean,
        Err(_) if text.len() == DATE_LENGTH && starts_with_date() => DataType::Date,
        Err(_) if starts_with_date() && parse_timestamp(text, &TimeZone::utc()).is_some() => DataType::Timestamp,
        Err(_) => DataType::String,
    }
}
