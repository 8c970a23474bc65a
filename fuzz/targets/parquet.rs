//! A Parquet file. A row group that reads without an error has as many rows as the footer says, and the same values
//! however it is cut into batches.

#![no_main]

use deltaic_fuzz::environment;
use deltaic_storage::Result;
use deltaic_storage::data::ParquetFile;

/// A few bytes can hold billions.
const MOST_ROWS: usize = 10_000;
const PIECE_ROWS: usize = 37;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let store = environment([("/f".to_owned(), input.to_vec())]).store;
    let Some(file) = ParquetFile::open(&*store, "/f").ok().filter(|it| it.rows() <= MOST_ROWS as u64) else { return };
    for row_group in 0..file.row_groups() {
        let read = |rows| file.read(row_group, file.schema(), rows)?.collect::<Result<Vec<_>>>();
        let (Ok(whole), Ok(pieces)) = (read(MOST_ROWS), read(PIECE_ROWS)) else { continue };
        let [whole] = &whole[..] else { continue };
        let end = pieces.iter().fold(0, |start, piece| {
            assert_eq!(whole.slice(start, piece.num_rows()), *piece);
            start + piece.num_rows()
        });
        assert_eq!(end, file.positions(row_group).count());
    }
});
