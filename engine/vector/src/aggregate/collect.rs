//! Aggregates of a group's list of values, or of its set of them.

use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray, UInt64Array};
use arrow_select::take::take;

use super::gathered::{Gathered, Lists};
use super::{AggregateCall, AggregateFunction, Binding};
use crate::kernel::{list_array, offsets_of};
use crate::{DataType, Result, RowCodec, Rows, SortOrder, ValueError};

pub(super) const COLLECT_LIST: AggregateFunction = AggregateFunction {
    names: &["collect_list", "array_agg"],
    about: "An array of the values that are not NULL, in the order of the input.",
    example: ("collect_list(x) FROM VALUES (2), (NULL), (1), (2) AS t(x)", "[2, 1, 2]"),
    bind: |binding| {
        let [of] = binding.types()?;
        let gathered = Gathered::all(vec![(0, of.clone())], arrays_of(of));
        Ok(binding.gathering([of.clone()], DataType::array(of.clone()), gathered))
    },
};

pub(super) const COLLECT_SET: AggregateFunction = AggregateFunction {
    names: &["collect_set"],
    about: "An array of the distinct values that are not NULL, in the order in which they first came.",
    example: ("collect_set(x) FROM VALUES (2), (NULL), (1), (2) AS t(x)", "[2, 1]"),
    bind: |binding| {
        let [of] = binding.types()?;
        comparable(binding, of)?;
        Ok(binding.call([of.clone()], DataType::array(of.clone()), Gathered::distinct(of, arrays_of(of))))
    },
};

pub(super) const LISTAGG: AggregateFunction = AggregateFunction {
    names: &["listagg", "string_agg"],
    about: "The values that are not NULL, joined by a separator, in the order of `WITHIN GROUP`; NULL if there is none.",
    example: ("listagg(x, '-') FROM VALUES ('b'), (NULL), ('a') AS t(x)", "b-a"),
    bind: listagg,
};

pub(super) const MODE: AggregateFunction = AggregateFunction {
    names: &["mode"],
    about: "The commonest value that is not NULL; of several, the least, or the first by `WITHIN GROUP`.",
    example: ("mode(x) FROM VALUES (2), (1), (2) AS t(x)", "2"),
    bind: mode,
};

impl Binding<'_> {
    /// As [`Self::call`], for states that are larger than their answers.
    pub(super) fn gathering(
        &self,
        takes: impl IntoIterator<Item = DataType>,
        returns: DataType,
        empty: Gathered,
    ) -> AggregateCall {
        AggregateCall { keeps_every_row: true, ..self.call(takes, returns, empty) }
    }
}

fn arrays_of(element: &DataType) -> impl Fn(Lists) -> Result<ArrayRef> + use<> {
    let returns = DataType::array(element.clone());
    move |mut lists| list_array(offsets_of(lists.ends)?, lists.columns.remove(0), None, &returns)
}

pub(super) fn comparable(binding: &Binding, of: &DataType) -> Result<()> {
    if !of.contains(&|inner| matches!(inner, DataType::Map(..) | DataType::Variant)) {
        return Ok(());
    }
    let message = format!("`{}` cannot tell whether two values of type {of} are equal", binding.name);
    Err(ValueError::new("DATATYPE_MISMATCH.UNSUPPORTED_INPUT_TYPE", message))
}

/// After the value and the separator, each key of the order is three arguments: itself, descending, NULLs first.
fn listagg(binding: &Binding) -> Result<AggregateCall> {
    let count = binding.args.len();
    if count != 1 && count % 3 != 2 {
        return Err(binding.wrong_count("1 or 2"));
    }
    let text = if binding.args[0].data_type == DataType::Binary { DataType::Binary } else { DataType::String };
    let mut takes: Vec<_> = binding.args.iter().map(|arg| arg.data_type.clone()).collect();
    for of in takes.iter_mut().take(2) {
        if !of.is_atomic() && *of != DataType::Void {
            return Err(binding.wrong_type("a string or binary", of));
        }
        *of = text.clone();
    }
    let separator = (count > 1).then(|| binding.constant(1, &text)).transpose()?.filter(|value| !value.is_null());
    let separator = separator.map_or_else(Vec::new, |value| bytes(value.array()).value(0).to_vec());

    let (mut gathered, mut orders) = (vec![(0, text.clone())], Vec::new());
    for at in (2..count).step_by(3) {
        binding.orderable(&takes[at])?;
        gathered.push((at, takes[at].clone()));
        orders.push((
            takes[at].clone(),
            SortOrder { descending: binding.flag(at + 1)?, nulls_first: binding.flag(at + 2)? },
        ));
    }
    let codec = RowCodec::sorted(orders);
    Ok(binding.gathering(takes, text, Gathered::all(gathered, move |lists| join(&lists, &separator, &codec))))
}

fn join(lists: &Lists, separator: &[u8], order: &RowCodec) -> Result<ArrayRef> {
    let (values, mut keys) = (bytes(&lists.columns[0]), Rows::default());
    order.encode(&lists.columns[1..], values.len(), &mut keys);
    let (mut answers, mut rows, mut joined) = (BinaryViewBuilder::new(), Vec::new(), Vec::new());
    for group in lists.groups() {
        rows.clear();
        rows.extend(group);
        rows.sort_by_key(|&row| keys.get(row));
        if rows.iter().map(|&row| values.value(row).len() + separator.len()).sum::<usize>() > i32::MAX as usize {
            return Err(ValueError::new("EXCEED_LIMIT_LENGTH", "`listagg` cannot make a value of over 2 GiB"));
        }
        joined.clear();
        for &row in &rows {
            joined.extend_from_slice(separator);
            joined.extend_from_slice(values.value(row));
        }
        answers.append_option((!rows.is_empty()).then(|| &joined[separator.len()..]));
    }
    Ok(match lists.columns[0].as_string_view_opt() {
        Some(_) => Arc::new(answers.finish().to_string_view()?),
        None => Arc::new(answers.finish()),
    })
}

fn bytes(text: &ArrayRef) -> BinaryViewArray {
    text.as_string_view_opt().map_or_else(|| text.as_binary_view().clone(), |text| text.clone().to_binary_view())
}

/// `mode(value[, deterministic])`, which it always is. The binder adds whether `WITHIN GROUP` descends.
fn mode(binding: &Binding) -> Result<AggregateCall> {
    binding.expect_count(1..=3)?;
    let of = binding.args[0].data_type.clone();
    comparable(binding, &of)?;
    let flags = (1..binding.args.len()).map(|at| binding.flag(at)).collect::<Result<Vec<_>>>()?;
    let descending = flags.get(1) == Some(&true);
    let codec = RowCodec::sorted([(of.clone(), SortOrder { descending, nulls_first: true })]);
    let gathered = Gathered::distinct(&of, move |lists| {
        let mut keys = Rows::default();
        codec.encode(&lists.columns, lists.counts.len(), &mut keys);
        let rank = |&row: &usize| (std::cmp::Reverse(lists.counts[row]), keys.get(row));
        pick(&lists.columns[0], lists.groups().map(|rows| rows.min_by_key(rank)))
    });
    Ok(binding.gathering(binding.args.iter().map(|arg| arg.data_type.clone()), of, gathered))
}

/// The value at each of `rows`, or NULL.
pub(super) fn pick(values: &ArrayRef, rows: impl Iterator<Item = Option<usize>>) -> Result<ArrayRef> {
    let rows: UInt64Array = rows.map(|row| row.map(|row| row as u64)).collect();
    Ok(if values.is_empty() {
        arrow_array::new_null_array(values.data_type(), rows.len())
    } else {
        take(values, &rows, None)?
    })
}
