//! Noticing a sequence of text that holds numbers. As text `9` is greater than `10`, which nobody means.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use serde::{Deserialize, Serialize};

/// For each text in a sequence, a bit for each count of whole digits that it has had while it was a number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct DigitCounts(Vec<u64>);

impl DigitCounts {
    pub fn of(sequences: &dyn Array) -> Self {
        if let Some(fields) = sequences.as_struct_opt() {
            return Self(fields.columns().iter().flat_map(|field| Self::of(field).0).collect());
        }
        let Some(texts) = sequences.as_string_view_opt() else { return Self::default() };
        let counts = texts.iter().flatten().filter_map(|text| whole_digits(text.as_bytes()));
        Self(vec![counts.fold(0, |bits, count| bits | 1 << count.min(63))])
    }

    pub fn plus(mut self, other: &Self) -> Self {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own |= other);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&bits| bits == 0)
    }

    pub fn differ(&self) -> bool {
        self.0.iter().any(|bits| bits.count_ones() > 1)
    }
}

/// `None` unless it is a number such as `12` or `12.5`.
fn whole_digits(text: &[u8]) -> Option<usize> {
    let (whole, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let fraction = rest.strip_prefix(b".").unwrap_or(rest);
    (!whole.is_empty() && fraction.iter().all(u8::is_ascii_digit)).then_some(whole.len())
}
