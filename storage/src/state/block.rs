//! A block: about 2 KB of entries in key order, then their CRC-32.
//!
//! An entry is its key's length and its value's length, both LEB128, then the key and the value.

use bytes::Bytes;

/// A probe copies and checks a whole block, and a batch reads a shard's whole index. Readers take blocks of any size.
pub(super) const BLOCK_BYTES: usize = 2048;
pub(super) const CHECKSUM_BYTES: usize = 4;

pub(super) fn push_entry(block: &mut Vec<u8>, key: &[u8], value: [&[u8]; 2]) {
    for mut length in [key.len(), value[0].len() + value[1].len()] {
        while length >= 0x80 {
            block.push(length as u8 | 0x80);
            length >>= 7;
        }
        block.push(length as u8);
    }
    block.extend_from_slice(key);
    value.into_iter().for_each(|part| block.extend_from_slice(part));
}

/// The entry that `rest` starts with, which it then leaves behind.
#[inline]
pub(super) fn next_entry<'a>(rest: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (key, value) = (next_length(rest)?, next_length(rest)?);
    Some((rest.split_off(..key)?, rest.split_off(..value)?))
}

#[inline]
fn next_length(rest: &mut &[u8]) -> Option<usize> {
    let mut length = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = *rest.split_off_first()?;
        length |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(length);
        }
    }
    None
}

/// `a < b`. Most keys differ early, and then no function is called.
#[inline]
pub(super) fn precedes(a: &[u8], b: &[u8]) -> bool {
    match (a.first_chunk(), b.first_chunk()) {
        (Some(a), Some(b)) if a != b => u64::from_be_bytes(*a) < u64::from_be_bytes(*b),
        _ => a < b,
    }
}

/// Appends the checksum of `bytes[from..]`.
pub(super) fn seal(bytes: &mut Vec<u8>, from: usize) {
    bytes.extend(crc32fast::hash(&bytes[from..]).to_le_bytes());
}

/// What [`seal`] sealed, if it is whole.
pub(super) fn unseal(mut sealed: Bytes) -> Option<Bytes> {
    let (content, checksum) = sealed.split_last_chunk::<CHECKSUM_BYTES>()?;
    let (length, whole) = (content.len(), crc32fast::hash(content) == u32::from_le_bytes(*checksum));
    sealed.truncate(length);
    whole.then_some(sealed)
}
