//! The encoding of variants.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryViewArray, StructArray};
use deltaic_vector::{Batch, DataType, RowCodec, Rows, Scalar, Settings};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::calls::{call, show, typed};

fn parse(json: &str) -> deltaic_vector::Result<Scalar> {
    call("parse_json", &[json.into()], &Settings::default())
}

fn parts(variant: &Scalar) -> [Vec<u8>; 2] {
    [0, 1].map(|at| variant.array().as_struct().column(at).as_binary_view().value(0).to_vec())
}

/// The variant of these bytes, as a scan takes it from a table.
fn stored(parts: [&[u8]; 2]) -> deltaic_vector::Result<Scalar> {
    let arrow_schema::DataType::Struct(fields) = DataType::Variant.to_arrow() else { unreachable!() };
    let parts = parts.map(|bytes| Arc::new(BinaryViewArray::from(vec![bytes])) as ArrayRef);
    let array: ArrayRef = Arc::new(StructArray::new(fields, parts.into(), None));
    Batch::new(vec![array.clone()], 1).check_variants()?;
    Ok(Scalar::at(&array, 0, DataType::Variant))
}

/// Compact, with sorted keys, as a variant is written.
fn json() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        "null|true|false",
        any::<i64>().prop_map(|n| n.to_string()),
        r#""[a-zé😀]{0,70}""#,
        r"-?[1-9][0-9]{0,19}\.[0-9]{0,17}[1-9]"
    ];
    leaf.prop_recursive(3, 40, 8, |inner| {
        let array = prop::collection::vec(inner.clone(), 0..8).prop_map(|items| format!("[{}]", items.join(",")));
        let object = prop::collection::btree_map("[a-c]{0,2}", inner, 0..8).prop_map(|members| {
            let members: Vec<_> = members.iter().map(|(key, value)| format!("\"{key}\":{value}")).collect();
            format!("{{{}}}", members.join(","))
        });
        prop_oneof![array, object]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn json_reads_back_as_written(json in json()) {
        prop_assert_eq!(show(&parse(&json).unwrap()), json);
    }

    #[test]
    fn damaged_bytes_are_refused_or_read(json in json(), part in 0..2_usize, at: prop::sample::Index, byte: u8) {
        let mut parts = parts(&parse(&json).unwrap());
        prop_assert!(stored([&parts[0], &parts[1]]).is_ok());
        *at.get_mut(&mut parts[part]) = byte;
        if let Ok(variant) = stored([&parts[0], &parts[1]]) {
            show(&variant);
            call("schema_of_variant", &[variant], &Settings::default()).unwrap();
        }
    }

    #[test]
    fn no_text_panics(text in r#"[]\[{}":,\\u0-9ade.é -]{0,14}"#) {
        _ = parse(&text).map(|variant| show(&variant));
        _ = call("variant_get", &[parse("{}").unwrap(), format!("${text}").as_str().into()], &Settings::default());
    }
}

#[test]
fn the_bytes_are_those_of_the_specification() {
    let [metadata, value] = parts(&parse(r#"{"b": "x", "a": [300]}"#).unwrap());
    assert_eq!(metadata, [1, 2, 0, 1, 2, b'b', b'a']);
    assert_eq!(value, [2, 2, 1, 0, 2, 0, 9, 5, b'x', 3, 1, 0, 3, 16, 44, 1]);
}

#[test]
fn what_cannot_be_read_is_refused() {
    let (uuid, cut, overlapping) = ([20 << 2; 17], [6 << 2, 1], [3, 2, 0, 0, 1, 0]);
    for value in [&uuid[..], &cut, &overlapping, &[]] {
        assert_eq!(stored([&[1, 0, 0], value]).unwrap_err().class, "MALFORMED_VARIANT");
    }
}

#[test]
fn keys_in_the_order_that_spark_gives_them_are_found() {
    let metadata = [&[1, 2, 0, 4, 7], "😀～".as_bytes()].concat();
    let variant = stored([&metadata, &[2, 2, 0, 1, 0, 2, 4, 12, 1, 12, 2]]).unwrap();
    for (path, value) in [("$.😀", "1"), ("$.～", "2")] {
        assert_eq!(show(&call("variant_get", &[variant.clone(), path.into()], &Settings::default()).unwrap()), value);
    }
}

#[test]
fn large_containers_take_wider_numbers() {
    let members: Vec<_> = (10_000..30_000).map(|key| format!("\"{key}\":[{key}]")).collect();
    let json = format!("{{{}}}", members.join(","));
    let variant = parse(&json).unwrap();
    assert_eq!(show(&variant), json);
    assert_eq!(show(&call("variant_get", &[variant, "$.29999[0]".into()], &Settings::default()).unwrap()), "29999");
}

#[test]
fn nesting_stops_at_a_thousand_levels() {
    // A debug build needs more than a test has, and far less than a worker has.
    std::thread::Builder::new().stack_size(8 << 20).spawn(nest_to_the_limit).unwrap().join().unwrap();
}

fn nest_to_the_limit() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let deepest = parse(&nested(1000)).unwrap();
    assert_eq!(show(&deepest), nested(1000));
    for name in ["schema_of_variant", "array"] {
        let value = call(name, std::slice::from_ref(&deepest), &Settings::default()).unwrap();
        _ = call("to_variant_object", &[value], &Settings::default());
    }
    assert!(parse(&nested(1001)).is_err() && parse(&nested(1_000_000)).is_err());
}

#[test]
fn variants_and_intervals_survive_the_row_encoding() {
    for value in [parse(r#"{"a":[0,1]}"#).unwrap(), typed("-3", "interval_month"), typed("1 day -1 hour", "interval")] {
        let null = Scalar::null(value.data_type().clone());
        let list = call("array", &[value.clone(), null, value], &Settings::default()).unwrap();
        let (codec, mut rows) = (RowCodec::exact([list.data_type().clone()]), Rows::default());
        codec.encode(std::slice::from_ref(list.array()), 1, &mut rows);
        assert_eq!(&codec.decode(&[rows.get(0)]).unwrap()[0], list.array());
    }
}
