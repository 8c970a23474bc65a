//! The index of one shard in a run: which block may hold a key. It is searched as it lies, never parsed.
//!
//! ```text
//! blocks: u64, filter words: u64
//! where each block starts, and where the last ends: u64 each
//! where each block's separator ends: u64 each
//! the filter: u64 each
//! the separators
//! ```
//!
//! Numbers are little-endian. A separator is the shortest prefix of its block's first key that is greater than
//! every key before the block.

use std::ops::Range;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;

use super::block::precedes;

/// A larger shard gets no Bloom filter: it most likely has the key, and its filter would cost more to read than
/// a batch's probes do.
const FILTERED_KEYS: usize = 8192;
const KEYS_PER_FILTER_WORD: usize = 4;
const WORD: usize = size_of::<u64>();
const HEADER_WORDS: usize = 2;

pub(super) struct Index {
    bytes: Bytes,
    blocks: usize,
    filter_words: usize,
}

impl Index {
    pub fn new(bytes: Bytes) -> Option<Self> {
        let mut header = bytes.as_chunks::<WORD>().0.iter().map(|word| u64::from_le_bytes(*word) as usize);
        let (blocks, filter_words) = (header.next()?, header.next()?);
        let words = blocks.checked_mul(2)?.checked_add(filter_words)?.checked_add(HEADER_WORDS + 1)?;
        (blocks > 0 && words <= bytes.len() / WORD).then_some(Self { bytes, blocks, filter_words })
    }

    pub fn blocks(&self) -> usize {
        self.blocks
    }

    pub fn range(&self, block: usize) -> Range<u64> {
        self.word(HEADER_WORDS + block)..self.word(HEADER_WORDS + block + 1)
    }

    pub fn may_hold(&self, key: &[u8]) -> bool {
        self.filter_words == 0 || {
            let (word, bits) = filter_bits(xxh3_64(key), self.filter_words);
            self.word(self.filter_start() + word) & bits == bits
        }
    }

    /// The only block in which `key` can be.
    pub fn block_of(&self, key: &[u8]) -> usize {
        let (mut low, mut high) = (0, self.blocks);
        while high - low > 1 {
            let middle = low.midpoint(high);
            if precedes(key, self.separator(middle)) { high = middle } else { low = middle }
        }
        low
    }

    /// Not for the first block, which needs none.
    fn separator(&self, block: usize) -> &[u8] {
        let end = |block| self.word(HEADER_WORDS + self.blocks + 1 + block) as usize;
        let separators = &self.bytes[(self.filter_start() + self.filter_words) * WORD..];
        separators.get(end(block - 1)..end(block)).unwrap_or_default()
    }

    fn filter_start(&self) -> usize {
        HEADER_WORDS + 2 * self.blocks + 1
    }

    fn word(&self, at: usize) -> u64 {
        u64::from_le_bytes(self.bytes.as_chunks::<WORD>().0[at])
    }
}

#[derive(Default)]
pub(super) struct IndexBuilder {
    starts: Vec<u64>,
    separator_ends: Vec<u64>,
    separators: Vec<u8>,
    hashes: Vec<u64>,
}

impl IndexBuilder {
    pub fn start_block(&mut self, offset: u64, key_before: &[u8], first_key: &[u8]) {
        if !self.starts.is_empty() {
            let shared = key_before.iter().zip(first_key).take_while(|(a, b)| a == b).count();
            self.separators.extend(first_key.iter().take(shared + 1));
        }
        self.starts.push(offset);
        self.separator_ends.push(self.separators.len() as u64);
    }

    pub fn add_key(&mut self, key: &[u8]) {
        if self.hashes.len() <= FILTERED_KEYS {
            self.hashes.push(xxh3_64(key));
        }
    }

    /// Appends the index of blocks that end at `end`.
    pub fn finish(self, end: u64, out: &mut Vec<u8>) {
        let hashes = if self.hashes.len() <= FILTERED_KEYS { &self.hashes[..] } else { &[] };
        let mut filter = vec![0; hashes.len().div_ceil(KEYS_PER_FILTER_WORD)];
        for &hash in hashes {
            let (word, bits) = filter_bits(hash, filter.len());
            filter[word] |= bits;
        }
        let header = [self.starts.len() as u64, filter.len() as u64];
        let words = header.into_iter().chain(self.starts).chain([end]).chain(self.separator_ends).chain(filter);
        out.extend(words.flat_map(u64::to_le_bytes));
        out.extend(self.separators);
    }
}

/// Five bits in one word, so that a probe touches one cache line. The hash's top bits chose the shard.
fn filter_bits(hash: u64, words: usize) -> (usize, u64) {
    let bits = (0..5).fold(0, |bits, turn| bits | 1 << (hash >> (6 * turn) & 63));
    ((hash >> 30) as usize % words, bits)
}
