//! A column chunk's finished pages, and the footer's entries for them.

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, EncodingMask, PageType, Type};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder, PageEncodingStats};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::bounds::Bounds;
use super::compress::{Compressor, Search, zstd};
use super::dictionary::Dictionary;
use crate::data::encoder::{BOUND_BYTES, zstd_level};

const PAGE_BOUND_BYTES: usize = 64;

pub(super) struct DataPage<'a> {
    pub body: &'a [u8],
    pub encoding: Encoding,
    pub rows: usize,
    pub nulls: usize,
    pub bounds: Bounds,
}

pub(super) struct Chunk {
    column: ColumnDescPtr,
    compressor: Compressor,
    pages: Vec<CompressedPage>,
    index: ColumnIndexBuilder,
    bounds: Bounds,
    nulls: u64,
}

impl Chunk {
    pub fn new(column: ColumnDescPtr) -> Self {
        Self {
            column,
            compressor: Compressor::default(),
            pages: Vec::new(),
            index: ColumnIndexBuilder::new(Type::BYTE_ARRAY),
            bounds: Bounds::default(),
            nulls: 0,
        }
    }

    pub fn is_nullable(&self) -> bool {
        self.column.max_def_level() > 0
    }

    pub fn pages(&self) -> u32 {
        self.pages.len() as u32
    }

    pub fn bytes(&self) -> usize {
        self.pages.iter().map(CompressedPage::compressed_size).sum()
    }

    pub fn push(&mut self, DataPage { body, encoding, rows, nulls, bounds }: DataPage) -> Result<()> {
        let [(least, _), (greatest, _)] = bounds.cut(PAGE_BOUND_BYTES).unwrap_or_default();
        self.index.append(nulls == rows, least, greatest, nulls as i64, None);
        self.bounds.merge(&bounds);
        self.nulls += nulls as u64;
        let buf = if encoding == Encoding::PLAIN {
            self.compressor.plain_page(body)
        } else {
            zstd(body, Search::Everywhere)
        }?;
        let (num_values, levels) = (rows as u32, Encoding::RLE);
        let page = Page::DataPage {
            buf,
            num_values,
            encoding,
            def_level_encoding: levels,
            rep_level_encoding: levels,
            statistics: None,
        };
        self.pages.push(CompressedPage::new(page, body.len()));
        Ok(())
    }

    pub fn close(self, dictionary: &Dictionary) -> Result<(Bytes, ColumnCloseResult)> {
        let dictionary_page = (dictionary.len() > 0).then(|| {
            let (buf, num_values) = (zstd(dictionary.plain(), Search::Everywhere)?, dictionary.len() as u32);
            let page = Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };
            Ok::<_, ParquetError>(CompressedPage::new(page, dictionary.plain().len()))
        });
        let mut out =
            TrackedWrite::new(Vec::with_capacity(self.bytes() + dictionary.plain().len() + 64 * self.pages.len()));
        let (mut writer, mut offsets) = (SerializedPageWriter::new(&mut out), OffsetIndexBuilder::new());
        let (mut encodings, mut rows, mut uncompressed, mut first_data_page) = (Vec::new(), 0, 0, None);
        for page in dictionary_page.transpose()?.into_iter().chain(self.pages) {
            count_page(&mut encodings, &page);
            let written = writer.write_page(page)?;
            uncompressed += written.uncompressed_size as i64;
            if written.page_type == PageType::DATA_PAGE {
                first_data_page.get_or_insert(written.offset as i64);
                rows += u64::from(written.num_values);
                offsets.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
                offsets.append_row_count(written.num_values.into());
            }
        }
        let bytes = Bytes::from(out.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(self.column)
            .set_compression(Compression::ZSTD(zstd_level()?))
            .set_encodings_mask(EncodingMask::new_from_encodings(
                encodings.iter().map(|it| &it.encoding).chain([&Encoding::RLE]),
            ))
            .set_page_encoding_stats(encodings)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(uncompressed)
            .set_num_values(rows as i64)
            .set_dictionary_page_offset((dictionary.len() > 0).then_some(0))
            .set_data_page_offset(first_data_page.unwrap_or(0))
            .set_statistics(statistics(&self.bounds, self.nulls))
            .build()?;
        let (column_index, offset_index) = (Some(self.index.build()?), Some(offsets.build()));
        let bytes_written = bytes.len() as u64;
        Ok((
            bytes,
            ColumnCloseResult {
                bytes_written,
                rows_written: rows,
                metadata,
                bloom_filter: None,
                column_index,
                offset_index,
            },
        ))
    }
}

fn count_page(counts: &mut Vec<PageEncodingStats>, page: &CompressedPage) {
    let (page_type, encoding) = (page.page_type(), page.encoding());
    match counts.iter_mut().find(|known| (known.page_type, known.encoding) == (page_type, encoding)) {
        Some(known) => known.count += 1,
        None => counts.push(PageEncodingStats { page_type, encoding, count: 1 }),
    }
}

fn statistics(bounds: &Bounds, nulls: u64) -> Statistics {
    let Some([(least, least_is_exact), (greatest, greatest_is_exact)]) = bounds.cut(BOUND_BYTES) else {
        return Statistics::byte_array(None, None, None, Some(nulls), false);
    };
    let statistics = ValueStatistics::new(Some(least.into()), Some(greatest.into()), None, Some(nulls), false);
    Statistics::ByteArray(statistics.with_min_is_exact(least_is_exact).with_max_is_exact(greatest_is_exact))
}
