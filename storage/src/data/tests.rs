use std::fs::{self, File};
use std::io::Write;
use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_schema::{DataType, Field, Schema};
use parquet::arrow::ArrowWriter;
use parquet::data_type::{self as physical, Int96};
use parquet::file::metadata::{ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use tempfile::NamedTempFile;

use super::{Encoder, ParquetFile, timestamp};
use crate::store::LocalStore;
use crate::{Error, Result};

fn open(file: &NamedTempFile) -> Result<ParquetFile> {
    ParquetFile::open(&LocalStore::default(), file.path().to_str().unwrap())
}

/// A file with one column `c`, as another tool would write it.
fn foreign(column: impl Array + 'static) -> NamedTempFile {
    let batch = RecordBatch::try_from_iter([("c", Arc::new(column) as ArrayRef)]).unwrap();
    let file = NamedTempFile::new().unwrap();
    let mut writer = ArrowWriter::try_new(file.reopen().unwrap(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    file
}

fn read_as(file: &NamedTempFile, name: &str, data_type: &DataType) -> Result<ArrayRef> {
    let wanted = Arc::new(Schema::new(vec![Field::new(name, data_type.clone(), true)]));
    Ok(open(file)?.read(0, &wanted, 100)?.next().unwrap()?.column(0).clone())
}

fn decimals(values: Vec<i128>, precision: u8, scale: i8) -> Decimal128Array {
    Decimal128Array::from(values).with_precision_and_scale(precision, scale).unwrap()
}

fn int_lists<const N: usize>(lists: [Vec<Option<i32>>; N]) -> ListArray {
    let (_, offsets, values, nulls) = ListArray::from_iter_primitive::<Int32Type, _, _>(lists.map(Some)).into_parts();
    ListArray::new(Arc::new(Field::new("element", DataType::Int32, true)), offsets, values, nulls)
}

#[test]
fn stored_types_become_the_engines() {
    fn check(stored: impl Array + 'static, expected: impl Array) {
        let file = foreign(stored);
        assert_eq!(open(&file).unwrap().schema().field(0).data_type(), expected.data_type());
        assert_eq!(read_as(&file, "c", expected.data_type()).unwrap().to_data(), expected.to_data());
    }
    check(LargeStringArray::from(vec![Some("é"), None]), StringViewArray::from(vec![Some("é"), None]));
    check(DictionaryArray::<Int32Type>::from_iter(["a", "a"]), StringViewArray::from(vec!["a", "a"]));
    check(FixedSizeBinaryArray::try_from(vec![b"ab"]).unwrap(), BinaryViewArray::from_iter_values([b"ab"]));
    check(UInt8Array::from(vec![255]), Int16Array::from(vec![255]));
    check(UInt64Array::from(vec![u64::MAX]), decimals(vec![u64::MAX.into()], 20, 0));
    check(TimestampNanosecondArray::from(vec![-1, 1999]), TimestampMicrosecondArray::from(vec![-1, 1]));
    check(
        TimestampMillisecondArray::from(vec![7]).with_timezone("+09:00"),
        TimestampMicrosecondArray::from(vec![7000]).with_timezone("UTC"),
    );
    let items = [Some(vec![Some(1), None])];
    check(LargeListArray::from_iter_primitive::<Int32Type, _, _>(items), int_lists([vec![Some(1), None]]));
}

#[test]
fn narrower_types_widen_and_names_match_in_any_case() {
    fn check(stored: impl Array + 'static, expected: impl Array) {
        assert_eq!(read_as(&foreign(stored), "C", expected.data_type()).unwrap().to_data(), expected.to_data());
    }
    check(Int8Array::from(vec![Some(-128), None]), Int64Array::from(vec![Some(-128), None]));
    check(Int32Array::from(vec![i32::MIN]), Float64Array::from(vec![f64::from(i32::MIN)]));
    check(Int32Array::from(vec![-5]), decimals(vec![-500], 12, 2));
    check(decimals(vec![123], 3, 1), decimals(vec![12300], 20, 3));
    check(Float32Array::from(vec![0.1]), Float64Array::from(vec![f64::from(0.1_f32)]));
    check(Date32Array::from(vec![-1]), TimestampMicrosecondArray::from(vec![-86_400_000_000]));
}

#[test]
fn conversion_that_would_change_a_value_is_refused() {
    let cases = [
        (foreign(Int64Array::from(vec![1 << 40])), DataType::Int32),
        (foreign(Int64Array::from(vec![i64::MAX])), DataType::Float64),
        (foreign(Float64Array::from(vec![0.1])), DataType::Float32),
        (foreign(decimals(vec![15], 3, 1)), DataType::Int32),
        (foreign(decimals(vec![999], 3, 0)), DataType::Decimal128(3, 1)),
        (foreign(StringArray::from(vec!["1"])), DataType::Int32),
        (foreign(BinaryArray::from_iter_values([[0xff]])), DataType::Utf8View),
        (foreign(TimestampMillisecondArray::from(vec![i64::MAX])), timestamp()),
    ];
    for (file, wanted) in cases {
        let error = read_as(&file, "c", &wanted).unwrap_err();
        assert!(matches!(&error, Error::Refused { reason, .. } if reason.contains("column `c`")), "{wanted}: {error}");
    }
}

#[test]
fn missing_columns_and_fields_are_null() {
    let field = |name| Arc::new(Field::new(name, DataType::Int32, true));
    let (ones, nulls): (ArrayRef, _) = (Arc::new(Int32Array::from(vec![1, 1])), new_null_array(&DataType::Int32, 2));
    let file = foreign(StructArray::from(vec![(field("old"), ones.clone()), (field("kept"), ones.clone())]));
    let expected = StructArray::from(vec![(field("kept"), ones), (field("new"), nulls.clone())]);
    assert_eq!(read_as(&file, "c", expected.data_type()).unwrap().to_data(), expected.to_data());
    assert_eq!(&read_as(&file, "absent", &DataType::Int32).unwrap(), &nulls);
}

#[test]
fn int96_beyond_the_range_of_nanoseconds_and_legacy_lists_are_read() {
    let message = "message m { required int96 t; optional group l (LIST) { repeated int32 array; } }";
    let file = NamedTempFile::new().unwrap();
    let schema = Arc::new(parse_message_type(message).unwrap());
    let mut writer = SerializedFileWriter::new(file.reopen().unwrap(), schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let last_julian_day_of_9999 = Int96::from(vec![1000, 0, 5_373_484]);
    column.typed::<physical::Int96Type>().write_batch(&[last_julian_day_of_9999], None, None).unwrap();
    column.close().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<physical::Int32Type>().write_batch(&[4, 5], Some(&[2, 2]), Some(&[0, 1])).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();

    let parquet = open(&file).unwrap();
    let batch = parquet.read(0, parquet.schema(), 10).unwrap().next().unwrap().unwrap();
    let time = TimestampMicrosecondArray::from(vec![253_402_214_400_000_001]).with_timezone("UTC");
    assert_eq!(batch.column(0).to_data(), time.to_data());
    assert_eq!(batch.column(1).to_data(), int_lists([vec![Some(4), Some(5)]]).to_data());
}

/// Takes the footer off a file's bytes, and gives it without its length and the magic number.
fn split_footer(bytes: &mut Vec<u8>) -> Vec<u8> {
    let trailer = bytes.split_off(bytes.len() - 8);
    bytes.split_off(bytes.len() - u32::from_le_bytes(*trailer.first_chunk().unwrap()) as usize)
}

#[test]
fn dictionary_at_offset_zero_is_none() {
    let file = foreign(BooleanArray::from(vec![true, false]));
    let mut bytes = fs::read(file.path()).unwrap();
    let mut metadata = ParquetMetaDataReader::decode_metadata(&split_footer(&mut bytes)).unwrap().into_builder();
    let mut row_groups = metadata.take_row_groups();
    let column = &mut row_groups[0].columns_mut()[0];
    *column = column.clone().into_builder().set_dictionary_page_offset(Some(0)).build().unwrap();
    ParquetMetaDataWriter::new(&mut bytes, &metadata.set_row_groups(row_groups).build()).finish().unwrap();
    fs::write(file.path(), bytes).unwrap();
    assert_eq!(
        read_as(&file, "c", &DataType::Boolean).unwrap().to_data(),
        BooleanArray::from(vec![true, false]).to_data()
    );
}

#[test]
fn bounds_of_text_count_only_in_a_named_order() {
    let file = foreign(StringArray::from(vec!["a", "é"]));
    let has_bounds = || open(&file).unwrap().summary(0, &Field::new("c", DataType::Utf8View, true)).max.is_some();
    assert!(has_bounds());
    let mut bytes = fs::read(file.path()).unwrap();
    let footer = split_footer(&mut bytes);
    // In Thrift, the last field: a list of one `TypeDefinedOrder`. Then the footer's own end.
    let footer = [footer.strip_suffix(b"\x19\x1c\x1c\0\0\0").unwrap(), b"\0"].concat();
    fs::write(file.path(), [&bytes[..], &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat()).unwrap();
    assert!(!has_bounds());
}

#[test]
fn file_that_is_cut_short_is_damaged() {
    let file = foreign(Int32Array::from(vec![1, 2, 3]));
    let whole = fs::read(file.path()).unwrap();
    for rest in [&whole[..0], &whole[..whole.len() - 1], &whole[whole.len() - 20..]] {
        fs::write(file.path(), rest).unwrap();
        assert!(matches!(open(&file), Err(Error::Damaged { .. })));
    }
}

#[test]
fn no_flipped_bit_makes_a_read_panic() {
    let file = foreign(Int32Array::from(vec![Some(1), None, Some(1)]));
    let whole = fs::read(file.path()).unwrap();
    let mut errors = 0;
    for (at, bit) in (0..whole.len()).flat_map(|at| [(at, 1), (at, 4), (at, 128)]) {
        let mut flipped = whole.clone();
        flipped[at] ^= bit;
        file.reopen().unwrap().write_all(&flipped).unwrap();
        let read = open(&file).and_then(|parquet| {
            (0..parquet.row_groups())
                .try_for_each(|group| parquet.read(group, parquet.schema(), 10)?.try_for_each(|batch| batch.map(drop)))
        });
        errors += usize::from(read.is_err_and(|error| error.to_string().contains(file.path().to_str().unwrap())));
    }
    assert!(errors > 100);
}

#[test]
fn encoder_bounds_row_groups_and_keeps_dictionaries_for_values_that_repeat() {
    let rows = 0..140_000;
    let batch = RecordBatch::try_from_iter([
        ("distinct", Arc::new(Int32Array::from_iter_values(rows.clone())) as ArrayRef),
        ("repeats", Arc::new(Int32Array::from_iter_values(rows.clone().map(|row| row % 100)))),
        ("nan", Arc::new(Float32Array::from_iter_values(rows.map(|row| if row == 5 { f32::NAN } else { 1.0 })))),
    ])
    .unwrap();
    let file = NamedTempFile::new().unwrap();
    let mut encoder = Encoder::<File>::new(file.reopen().unwrap(), &batch).unwrap();
    encoder.write(&batch).unwrap();
    let written = encoder.finish().unwrap();
    assert_eq!(written.size, fs::metadata(file.path()).unwrap().len());
    let [first, second] = &written.row_groups[..] else { panic!("expected two row groups") };
    assert_eq!([0, 1].map(|column| first.column(column).dictionary_page_offset().is_some()), [false, true]);
    assert_eq!(
        [first, second].map(|group| group.column(2).statistics().unwrap().max_bytes_opt().is_some()),
        [false, true]
    );

    let parquet = open(&file).unwrap();
    let read = parquet.read(1, parquet.schema(), 10_000).unwrap().next().unwrap().unwrap();
    assert_eq!(parquet.positions(1), 131_072..140_000);
    assert_eq!(read.columns(), batch.slice(131_072, 8928).columns());
}
