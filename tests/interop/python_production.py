#!/usr/bin/env python3
"""Python pipelines on the way to production: their tests, `validate` without data, retries, alerts and `status`."""

from __future__ import annotations

import json
import shutil
import sys

from python_host import EXAMPLES, Project, main

NOTIFY = "--conf=deltaic.notify.command=cat >> alerts"

# Its functions look at their data, and it writes in every way that there is.
INQUISITIVE = """
import pathlib
import dlt

spark.range(1).write.mode("overwrite").json("written")
(rate,) = spark.table("finance.rates").first()

def bronze(folder):
    @dlt.table(name=folder.name.rstrip("/"))
    def _():
        reader = spark.readStream.format("cloudFiles").option("cloudFiles.format", "json")
        rows = reader.option("cloudFiles.inferColumnTypes", "true").load(folder.path)
        return rows.toDF(*[name.lower() for name in rows.columns])

for folder in dbutils.fs.ls("/Volumes/shop/landing"):
    bronze(folder)

@dlt.table
def priced():
    rows = dlt.read_stream("orders")
    return rows.select(*rows.columns, (rows.amount * rate).alias("price"))

@dlt.foreach_batch_sink
def handled(rows, batch_id):
    pathlib.Path("handled").touch()

dlt.create_sink("exported", "delta", {"path": "exported"})
for sink in ("handled", "exported"):
    dlt.append_flow(target=sink, name=f"into_{sink}")(lambda: dlt.read_stream("priced"))

@dlt.on_event_hook
def hook(event):
    pathlib.Path("hooked").touch()

def snapshot(last):
    later = [file for file in dbutils.fs.ls("/Volumes/shop/copies") if file.name > (last or "")]
    return (spark.read.json(later[0].path), later[0].name) if later else None

dlt.create_streaming_table("people")
dlt.create_auto_cdc_from_snapshot_flow("people", snapshot, keys=["id"], stored_as_scd_type=1)
"""
ITS_TESTS = """
tests:
  - name: sinks
    given:
      finance.rates: [{rate: 2}]
      /Volumes/shop/landing/orders: [{ID: 1, Amount: 5}]
    expect:
      handled: [{id: 1, price: 10}]
      exported: [{id: 1, price: 10}]
  - name: a table has the columns of its definition
    given:
      finance.rates: [{rate: 3}]
      orders: [{amount: 5}]
    expect:
      priced: [{id: null, price: 15}]
  - name: snapshots
    updates:
      - given:
          /Volumes/shop/copies/1.json: {text: '{"id": 1}'}
        expect:
          people: [{id: 1}]
      - given:
          /Volumes/shop/copies/2.json: {text: '{"id": 2}'}
        expect:
          people: [{id: 2}]
"""
# Each function raises the error of its parameter, the first time only.
FRAIL = """
import builtins, os, pathlib
import dlt

conf = {key: spark.conf.get(key, "") for key in ("load", "udf", "handler")}
if conf["load"]:
    os._exit(3)

def once(where):
    if conf[where] and not pathlib.Path(where).exists():
        pathlib.Path(where).touch()
        raise RuntimeError("no answer") from getattr(builtins, conf[where])()

@dlt.table
def numbers():
    rows = spark.readStream.schema("n LONG").json("landing")
    return rows.select(udf(lambda n: once("udf") or n, "long")("n").alias("n"))

dlt.foreach_batch_sink("handled")(lambda rows, batch_id: once("handler"))
dlt.append_flow(target="handled", name="handing")(lambda: dlt.read_stream("numbers"))
"""


def says(project: Project, status: int, *arguments: str, **variables: str) -> str:
    return " ".join(" ".join(project.call(*arguments, status=status, **variables)).split())


def alerts(project: Project) -> list[str]:
    """Those since the last call."""
    lines = (project.folder / "alerts").read_text().splitlines()
    (project.folder / "alerts").unlink()
    return sorted(json.loads(line)["alert"] for line in lines)


def a_broken_rule_fails_the_tests_of_the_example(project: Project) -> None:
    project.copy(EXAMPLES / "retail-cdc-python")
    for twin in (EXAMPLES / "retail-cdc/tests").iterdir():
        assert (project.folder / "tests" / twin.name).read_text() == twin.read_text(), twin
    assert "3 tests passed" in says(project, 0, "test")
    project.write((project.folder / "pipeline.py").read_text().replace('"DELETE"))', '"DELETE", "MERGE"))'))
    said = says(project, 1, "test", "--filter", "dropped")
    assert '+ found 4 "dong@example.com"' in said, said


def tests_type_the_table_of_another_pipeline_by_its_definition(project: Project) -> None:
    pipelines = "{a: {libraries: [{file: {path: a.sql}}]}, b: {libraries: [{file: {path: b.py}}]}}"
    project.write(f"resources: {{pipelines: {pipelines}}}", "databricks.yml")
    project.write("CREATE MATERIALIZED VIEW prices AS SELECT 1.50 AS price", "a.sql")
    rows = "spark.table('prices')"
    project.write(f"import dlt\n{rows}.columns\ndlt.table(lambda: {rows}.selectExpr('typeof(price) t'), 'k')", "b.py")
    test = "{name: a, given: {prices: [{price: 2.5}]}, expect: {k: [{t: 'decimal(3,2)'}]}}"
    project.write(f"tests: [{test}]", "tests/a.yml")
    assert "Python has seen other columns of `prices`" in says(project, 0, "test")


def tests_and_validate_need_no_data_and_touch_none(project: Project) -> None:
    project.write(INQUISITIVE)
    project.write(ITS_TESTS, "tests/all.yml")
    project.write("no JSON", "real/landing/orders/1.json")
    before = sorted(project.folder.rglob("*"))
    assert "3 tests passed" in says(project, 0, "test", "--mount", "/Volumes/shop=real", NOTIFY)
    assert "valid: 5 tables" in says(project, 0, "validate")
    assert sorted(project.folder.rglob("*")) == before
    project.write(ITS_TESTS.replace("copies/2.json", "copeis/2.json"), "tests/all.yml")
    assert "nothing that the test checks reads it" in says(project, 2, "test", "--filter", "snapshots")


def validate_takes_columns_from_stored_tables(project: Project) -> None:
    pipeline = """
import dlt
@dlt.table
def raw():
    reader = spark.readStream.format("cloudFiles").option("cloudFiles.format", "json")
    rows = reader.load("/Volumes/shop/landing")
    return rows.selectExpr(f"{rows.columns[0]} AS n")
"""
    project.write(pipeline)
    project.write('{"n": 1}', "real/1.json")
    project.call("run", "--mount", "/Volumes/shop/landing=real")
    shutil.rmtree(project.folder / "real")
    assert "raw carries on" in says(project, 0, "validate")
    project.write(pipeline.replace("{rows.columns[0]}", "int({rows.columns[0]})"))
    assert "raw NEEDS FULL REFRESH" in says(project, 2, "validate")


def a_lost_connection_is_retried_and_the_rest_alerts(project: Project) -> None:
    project.write(FRAIL)
    project.write('{"n": 1}', "landing/1.json")
    run = ("run", NOTIFY, "--conf=deltaic.retry.firstWait=1ms")
    said = says(project, 0, *run, "--conf=udf=TimeoutError", "--conf=handler=ConnectionResetError")
    assert said.count("tried again") == 2 and alerts(project) == ["on-update-success"], said
    assert project.rows("SELECT * FROM numbers") == ['{"n":1}']

    (project.folder / "handler").unlink()
    project.write('{"n": 2}', "landing/2.json")
    assert "tried again" not in says(project, 1, *run, "--conf=handler=KeyError")
    assert alerts(project) == ["on-flow-failure", "on-update-failure", "on-update-fatal-failure"]

    project.call(*run, "--conf=load=dies", status=1)
    assert alerts(project) == ["on-update-failure", "on-update-fatal-failure"]
    said = says(project, 1, "status", "--check")
    assert "the Python process has ended" in said and "not defined" not in said, said


def status_judges_what_python_last_declared(project: Project) -> None:
    pipeline = """
import dlt
dlt.create_sink("exported", "delta", {"path": "exported"})
for target in ("of_sql", "exported"):
    dlt.append_flow(target=target, name=f"into_{target}")(lambda: spark.readStream.schema("n INT").json("landing"))
"""
    project.write(pipeline + "dlt.table(name='gone')(lambda: spark.range(1))")
    project.write("CREATE STREAMING TABLE of_sql", "pipeline.sql")
    project.write('{"n": 1}', "landing/1.json")
    assert "has never run" in says(project, 1, "status", "--max-age=1h", DELTAIC_PYTHON="/no/python")
    project.call("run")
    project.write(pipeline)
    project.call("run")
    project.call("status", "--max-age=1h", DELTAIC_PYTHON="/no/python")
    findings = json.loads(project.call("status", "--max-age=1ms", "--format=json", status=1)[0])["findings"]
    assert [finding.split("`")[1] for finding in findings] == ["main.default.of_sql", "main.default.exported"], findings


CHECKS = [
    a_broken_rule_fails_the_tests_of_the_example,
    tests_type_the_table_of_another_pipeline_by_its_definition,
    tests_and_validate_need_no_data_and_touch_none,
    validate_takes_columns_from_stored_tables,
    a_lost_connection_is_retried_and_the_rest_alerts,
    status_judges_what_python_last_declared,
]

if __name__ == "__main__":
    sys.exit(main(__doc__, CHECKS))
