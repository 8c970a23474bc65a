//! `deltaic test`: what a test can give and expect, how it fails, and that the examples' tests can.

use std::fs;

use libtest_mimic::Trial;

use crate::sandbox::Sandbox;
use crate::{files_below, in_sandboxes, repository};

const PIPELINE: &str = "
    CREATE STREAMING TABLE orders (CONSTRAINT priced EXPECT (amount > 0) ON VIOLATION DROP ROW) AS
    SELECT * FROM STREAM read_files('landing', format => 'json', schema => 'id INT, amount DECIMAL(5, 2), day DATE');
    CREATE MATERIALIZED VIEW total AS SELECT sum(amount) AS amount FROM orders;
    CREATE TEMPORARY VIEW passing AS SELECT * FROM orders;";

pub fn trials() -> Vec<Trial> {
    in_sandboxes!("testing":
        any_source_or_table_can_be_given,
        a_given_table_has_the_types_of_its_definition,
        no_real_data_is_read_or_written,
        a_failure_has_its_diff_and_its_junit_case,
        a_mistake_comes_with_its_line,
        a_value_that_is_not_read_as_meant_is_told_of,
        breaking_a_rule_of_an_example_fails_its_tests
    )
}

fn any_source_or_table_can_be_given(project: Sandbox) {
    project.write(
        "pipeline.sql",
        "CREATE STREAMING TABLE from_csv AS SELECT * FROM STREAM read_files('s3://lake/in', format => 'csv', sep => '|', pathGlobFilter => '*.csv');
         CREATE STREAMING TABLE from_parquet AS SELECT n + 1 AS n FROM cloud_files('/Volumes/a/b/c/*/p', 'parquet');
         CREATE STREAMING TABLE from_delta AS SELECT * FROM STREAM(delta.`/mnt/events`);
         CREATE MATERIALIZED VIEW from_outside AS SELECT *, typeof(zip) AS kind, current_date() AS today FROM crm.public.people;
         CREATE TEMPORARY VIEW judged (CONSTRAINT small EXPECT (n < 5)) AS SELECT * FROM STREAM(from_parquet);
         CREATE PRIVATE STREAMING TABLE kept AS SELECT n * ${factor} AS n, 0.1D + 0.2D AS sum FROM STREAM(judged);
         CREATE STREAMING TABLE never_given AS SELECT * FROM cloud_files('elsewhere', 'json')",
    );
    project.write("tests/people.csv", "name,zip\nCy,00501\n");
    project.write(
        "tests/sources.yml",
        r#"
tests:
  - name: rows for any format
    conf: {factor: 10}
    given:
      s3://lake/in/*.csv: [{id: 1, name: "a|b"}]
      /Volumes/a/b/c/*/p: [{n: 1}, {n: 7}]
    expect:
      from_csv: [{id: 1, name: "a|b"}]
      judged: {expectations: {small: {passed: 1, failed: 1}}}
      kept: [{n: 80, sum: 0.3}, {n: 20, sum: 0.3}]
  - name: a file meets the source's own options
    given:
      s3://lake/in/a.csv: {text: "id|name\n1|Ada\n"}
      s3://lake/in/b.txt: {text: "id|name\n2|Bo\n"}
    expect: {from_csv: [{name: Ada}]}
  - name: a view
    given: {judged: {columns: n INT, rows: [{n: 3}]}}
    expect: {kept: [{n: 3}]}
  - name: nested values
    given:
      /mnt/events:
        columns: tags ARRAY<STRING>, at STRUCT<x INT, y INT>, counts MAP<STRING, INT>, raw BINARY, any VARIANT
        rows: [&row {tags: [a, null], at: {y: 2}, counts: {b: 1, a: 2}, raw: 00ff, any: {k: [1, "1"]}}, {tags: []}]
    expect:
      from_delta: [{tags: []}, {<<: *row, at: {x: null, y: 2}, counts: {a: 2, b: 1}}]
  - name: an outside table that changes
    updates:
      - now: 2025-03-01 09:00:00
        given: {people: [{name: no, zip: 007}, {name: Ada, zip: "1"}]}
        expect: {from_outside: [{name: "no", zip: "007", kind: string, today: 2025-03-01}, {name: Ada, zip: 1, kind: string, today: 2025-03-01}]}
      - now: 2025-03-02
        given: {people: {rows: [{name: Bo}], replace: true}}
        expect: {from_outside: [{name: Bo, today: 2025-03-02}]}
  - name: a table from a file
    given: {crm.public.people: {file: people.csv, columns: "name STRING, zip STRING, age INT"}}
    expect: {from_outside: [{zip: "00501", age: null}]}
  - name: quotes make text
    given: {people: [{zip: "1"}]}
    expect: {from_outside: [{kind: string}]}
"#,
    );
    project.says(0, &["test", "--conf", "factor=1"], &["7 tests passed"]);
    project.says(0, &["test", "tests/sources.yml", "--conf", "factor=1", "--filter", "NESTED"], &["1 test passed"]);
    project.says(2, &["test", "--filter", "nothing"], &["no test has `nothing`"]);
}

fn a_given_table_has_the_types_of_its_definition(project: Sandbox) {
    project.write(
        "pipeline.sql",
        "CREATE STREAMING TABLE raw AS SELECT * FROM cloud_files('landing', 'json');
         CREATE STREAMING TABLE orders AS SELECT id, amount::DECIMAL(5, 2) AS amount, rate FROM STREAM(raw), fx.rates;
         CREATE MATERIALIZED VIEW kinds AS SELECT typeof(id) AS id, typeof(amount) AS amount FROM orders",
    );
    let test = |given: &str, kinds: &str| {
        project.write(
            "tests/a.yml",
            &format!("tests: [{{name: a, given: {{orders: {given}}}, expect: {{kinds: [{kinds}]}}}}]"),
        )
    };
    let rows = "[{id: 1, amount: 1.5}]";
    test(rows, "{id: bigint, amount: double}");
    project.says(2, &["test"], &["`orders` cannot be told", "no test gives `landing`", "tests/a.yml:1:", "`columns:"]);
    test(&format!("{{columns: 'id INT, amount FLOAT', rows: {rows}}}"), "{id: int, amount: float}");
    project.call(0, &["test"]);

    project.write(
        "tests/b.yml",
        "tests: [{name: b, given: {landing: [{id: 7, amount: 7}], rates: [{rate: 7}]}, expect: {kinds: {count: 1}}}]",
    );
    test(rows, "{id: string, amount: 'decimal(5,2)'}");
    project.says(0, &["test", "tests/a.yml"], &["1 test passed"]);
    project.edit("pipeline.sql", "SELECT id, amount", "SELECT id, amuont");
    project.says(2, &["test", "tests/a.yml"], &["`orders` cannot be told", "no column `amuont`"]);
}

fn no_real_data_is_read_or_written(mut project: Sandbox) {
    project.write("pipeline.sql", PIPELINE);
    project.write("landing/1.json", r#"{"id": 1, "amount": 100}"#);
    project.call(0, &["run"]);
    let stored = files_below(project.folder.path(), "json");
    project.write(
        "tests/a.yml",
        "tests:
           - {name: nothing is given, expect: {orders: []}}
           - {name: one row is, given: {landing: [{amount: 1}]}, expect: {total: [{amount: 1}]}}
           - {name: a file is, given: {landing/../landing/1.json: {text: x}, landing/: []}, expect: {orders: []}}",
    );
    fs::create_dir(project.path("scratch")).unwrap();
    project.environment.push(("TMPDIR", project.path("scratch").display().to_string()));
    let options =
        ["--storage", ".deltaic", "--attach", "gone=/no/such/folder", "--conf", "deltaic.notify.command=touch told"];
    project.says(2, &[&["test"], &options[..]].concat(), &["2 tests passed, 1 could not run"]);
    assert_eq!(files_below(project.folder.path(), "json"), stored);
    assert!(fs::read_to_string(project.path("landing/1.json")).unwrap().contains("100"));
    assert!(!project.path("told").exists() && project.path("scratch").read_dir().unwrap().next().is_none());
}

fn a_failure_has_its_diff_and_its_junit_case(project: Sandbox) {
    project.write("pipeline.sql", PIPELINE);
    project.write(
        "tests/a.yml",
        r#"tests:
  - name: "<rows> & \e[2J"
    given: {landing: [{id: 1, amount: 2}, {id: 1, amount: 2}, {id: 2, amount: 3}, {id: 3, amount: 0}]}
    expect:
      orders:
        rows: [{id: 1, amount: 2}, {id: 2, amount: 3.5}]
        expectations: {priced: {failed: 0}}
      total: {count: 2, fails: true}
  - {name: passes, expect: {total: [{amount: null}]}}"#,
    );
    let words = [
        "1 missing, 2 unexpected, 1 as expected --> tests/a.yml:5:7",
        "id amount + found 1 2.00 - expected 2 3.50 + found 2 3.00",
        "`priced`: 1 failed, not 0",
        "has 1 rows, not 2",
        "was to fail, and did not",
        "1 test passed, 1 failed",
    ];
    assert!(!project.says(1, &["test", "--junit", "out/results.xml"], &words).contains('\u{1b}'));
    let (xml, mut tags) = (fs::read_to_string(project.path("out/results.xml")).unwrap(), Vec::new());
    let mut reader = quick_xml::Reader::from_str(&xml);
    loop {
        match reader.read_event().unwrap() {
            quick_xml::events::Event::Start(tag) | quick_xml::events::Event::Empty(tag) => {
                tags.push(format!("{:?}", tag.name()))
            }
            quick_xml::events::Event::Eof => break,
            _ => {}
        }
    }
    assert!(tags.len() == 5 && tags[3].contains("failure"), "{tags:?}");
    assert!(
        xml.contains(r#"tests="2" failures="1" errors="0""#)
            && xml.contains("- expected")
            && xml.contains("&lt;rows&gt; &amp; \\u{1b}")
    );
}

fn a_mistake_comes_with_its_line(project: Sandbox) {
    project.write("pipeline.sql", PIPELINE);
    project.says(2, &["test"], &["there is no .yml file"]);
    for (status, line, words) in [
        (2, "expect: {}", "checks nothing"),
        (2, "given: {landing: []}", "checks nothing"),
        (2, "expect: {orders: }", "nothing is checked of `orders`"),
        (2, "expect: {orders: {expectations: {priced: {}}}}", "nothing is checked of `priced`"),
        (2, "expcet: {orders: []}", "did you mean `expect`?"),
        (2, "expect: {odrers: []}", "did you mean `orders`?"),
        (2, "expect: {orders: [[1]]}", "a row is a map"),
        (2, "expect: {orders: [{id:1}]}", "`id:1` has no value"),
        (2, "expect: {orders: [{amount: 1,50}]}", "`50` has no value"),
        (2, "expect: {orders: {count: many}}", "a whole number"),
        (2, "expect: {orders: [}", "cannot read"),
        (2, "expect: {passing: []}", "is a temporary view"),
        (2, "expect: {passing: {expectations: {some: {failed: 0}}}}", "no table that the test checks reads `passing`"),
        (2, "expect: {orders: []}, now: soon", "`now` is a time"),
        (2, "expect: {orders: []}, given: {orders: []}", "would test nothing"),
        (2, "expect: {orders: []}, given: {landnig: []}", "did you mean `landing`?"),
        (2, "expect: {orders: []}, given: {'${no}/x': []}", "no parameter `no`"),
        (2, "expect: {orders: []}, given: {landing: {file: no.json}}", "cannot open `no.json`"),
        (2, "expect: {total: []}, given: {orders: [{amuont: 1}]}", "did you mean `amount`?"),
        (2, "expect: {total: []}, given: {orders: [{id: 1.5}]}", "`1.5` is no value of the type int"),
        (2, "expect: {total: []}, given: {orders: [{day: 01/02/2025}]}", "no value of the type date"),
        (1, "expect: {total: [{amount: 1.001}]}", "no value of the type decimal"),
        (1, "expect: {total: [{amount: 1005e-3}]}", "no value of the type decimal"),
        (1, "expect: {total: [{sum: 1}]}", "there is no column `sum`"),
        (1, "expect: {orders: {expectations: {prized: {failed: 0}}}}", "did you mean `priced`?"),
    ] {
        project.write("tests/a.yml", &format!("# A comment\ntests:\n  - {{name: a, {line}}}\n"));
        project.says(status, &["test"], &[words, "tests/a.yml:3:"]);
    }
    project.write("tests/a.yml", "");
    project.says(2, &["test"], &["has no test"]);
}

fn a_value_that_is_not_read_as_meant_is_told_of(project: Sandbox) {
    project.write(
        "pipeline.sql",
        &format!(
            "{PIPELINE} CREATE MATERIALIZED VIEW ids AS SELECT string(id) AS id FROM crm.people;
             CREATE MATERIALIZED VIEW shares AS SELECT 1 / id AS share FROM orders"
        ),
    );
    let test = |lines: &str| project.write("tests/a.yml", &format!("\u{feff}tests:\r\n  - {{name: a, {lines}}}\r\n"));
    test("given: {landing: [{amuont: 1}, {id: 007}]}, expect: {orders: []}");
    project.says(
        0,
        &["test"],
        &["no column `amuont` --> tests/a.yml:2:", "mean `amount`?", "\"007\" does not fit `id`"],
    );
    test(
        "given: {people: [{id: 12345678901234567891}, {id: 1}]}, expect: {ids: [{id: 12345678901234567891}, {id: 1}]}",
    );
    project.call(0, &["test"]);
    test("given: {orders: [{amount: 150e-2}, {amount: 1.5e1}]}, expect: {total: [{amount: 16.500}]}");
    project.call(0, &["test"]);
    for (words, status) in [("divide_by_zero", 0), ("shares", 1), ("failed", 1)] {
        test(&format!("given: {{orders: [{{id: 0}}]}}, expect: {{shares: {{fails: {words}}}}}"));
        project.call(status, &["test"]);
    }
}

fn breaking_a_rule_of_an_example_fails_its_tests(project: Sandbox) {
    project.call(0, &["init", "new"]);
    for extension in ["sql", "yml", "json"] {
        let files = files_below(&repository().join("examples"), extension);
        for file in files.iter().filter(|file| !file.to_string_lossy().contains("generated-")) {
            let name = file.strip_prefix(repository().join("examples")).unwrap().to_str().unwrap();
            project.write(name, &fs::read_to_string(file).unwrap());
        }
    }
    for (file, rule, broken, diff) in [
        ("new/transformations/orders.sql", "amount > 0", "amount >= 0", "+ found 2 0.00"),
        ("retail-cdc/pipeline.sql", "'DELETE'))", "'DELETE', 'MERGE'))", "+ found 4 \"dong@example.com\""),
        ("medallion/src/transform/orders.sql", "amount <= 0", "amount < 0", "- expected 3 \"no amount\""),
    ] {
        project.edit(file, rule, broken);
        project.says(1, &["test", file.split('/').next().unwrap()], &[diff]);
    }
}
