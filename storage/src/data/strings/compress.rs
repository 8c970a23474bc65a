//! Compressing a column chunk's pages with zstd.
//!
//! Looking for repeats is two thirds of zstd's time, and finds little in keys, hashes or addresses. Such a column gets
//! only the other third, the coding of single bytes, which is also quicker to read.

use std::cell::RefCell;
use std::io;

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use zstd::zstd_safe::{CParameter, ParamSwitch};

use crate::data::encoder::zstd_level;

/// A table of matches that stays in the first-level cache makes zstd a quarter faster on text, for a sixth more bytes.
const HASH_LOG: u32 = 10;
const SAMPLE_BYTES: usize = 32 << 10;

/// How far apart the places are at which zstd looks for a repeat.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Search {
    Everywhere = 0,
    /// A quarter faster. Long repeats are still found.
    InSteps = 7,
    NextToNowhere = 4096,
}

#[derive(Default)]
pub(super) struct Compressor {
    /// Decided by the first large page of plain values.
    search: Option<Search>,
}

impl Compressor {
    pub fn plain_page(&mut self, body: &[u8]) -> Result<Bytes> {
        if self.search.is_none() && body.len() >= 8 * SAMPLE_BYTES {
            self.search = Some(quickest_search(&body[body.len() - SAMPLE_BYTES..])?);
        }
        zstd(body, self.search.unwrap_or(Search::Everywhere))
    }
}

/// The more time one saves, the more bytes it may cost.
fn quickest_search(sample: &[u8]) -> Result<Search> {
    let least = zstd(sample, Search::Everywhere)?.len();
    for (search, most_percent) in [(Search::NextToNowhere, 125), (Search::InSteps, 110)] {
        if zstd(sample, search)?.len() * 100 <= least * most_percent {
            return Ok(search);
        }
    }
    Ok(Search::Everywhere)
}

pub(super) fn zstd(body: &[u8], search: Search) -> Result<Bytes> {
    thread_local! {
        /// Its tables are as large as a page, so a thread keeps one for all columns.
        static ZSTD: RefCell<(zstd::bulk::Compressor<'static>, Vec<u8>)> = RefCell::default();
    }
    const MOST_KEPT_BYTES: usize = 2 << 20;
    if i32::try_from(body.len()).is_err() {
        return Err(ParquetError::General("a string is too long for a Parquet page, which holds 2 GiB".into()));
    }
    let compressed = ZSTD.with_borrow_mut(|(zstd, out)| {
        zstd.set_compression_level(zstd_level().map_err(io::Error::other)?.compression_level())?;
        zstd.set_parameter(CParameter::HashLog(HASH_LOG))?;
        zstd.set_parameter(CParameter::TargetLength(search as u32))?;
        zstd.set_parameter(CParameter::LiteralCompressionMode(ParamSwitch::Enable))?;
        out.reserve(zstd::zstd_safe::compress_bound(body.len()));
        zstd.compress_to_buffer(body, out)?;
        let compressed = Bytes::copy_from_slice(out);
        out.clear();
        out.shrink_to(MOST_KEPT_BYTES);
        Ok::<_, io::Error>(compressed)
    });
    Ok(compressed?)
}

#[cfg(test)]
mod tests {
    use xxhash_rust::xxh3::xxh3_128;

    use super::{Compressor, Search};

    #[test]
    fn repeats_are_looked_for_only_where_they_pay() {
        let hash = |number: u32| format!("{:032x}", xxh3_128(&number.to_le_bytes()));
        let hashes = String::from_iter((0..10_000).map(hash));
        let paths = String::from_iter((0..10_000).map(|number| format!("/var/lib/shop/customers/by-id/{number}")));
        let links = (0..10_000).map(|number| format!("https://shop.example/catalog/items?ref={}", hash(number)));
        let cases = [
            (hashes, Search::NextToNowhere, 52),
            (links.collect(), Search::InSteps, 35),
            (paths, Search::Everywhere, 15),
        ];
        for (body, search, most_percent) in cases {
            let mut compressor = Compressor::default();
            let page = compressor.plain_page(body.as_bytes()).unwrap();
            assert_eq!(compressor.search, Some(search));
            assert!(page.len() * 100 <= body.len() * most_percent);
            assert_eq!(zstd::decode_all(&page[..]).unwrap(), body.as_bytes());
        }
    }
}
