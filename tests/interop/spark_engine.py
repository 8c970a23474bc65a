#!/usr/bin/env python3
"""`--engine spark` on a real cluster. Run it under `with-spark`."""

from __future__ import annotations

import json
import os
import random
import shlex
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path

import yaml

from python_host import HERE, Project, is_gone, main, wait_for
from scenarios import Loader, Mismatch, Run

sys.path.append(str(HERE.parents[1] / "benches/peers"))

from object_stores import bare_environment, minio

SCENARIOS = ["expectations/on_a_cdc_target", "flows/snapshot_then_changes", "cdc_basic/columns_arrive_as_strings"]
# These inputs would be worth one task, and each side of a join would go to every task.
SPREAD = ["--engine=spark", "--conf=deltaic.spark.tasks=3", "--conf=deltaic.spark.broadcastBytes=0"]
ON_SPARK = """
SELECT DISTINCT split_part(origin.flow_name, '.', -1) AS flow FROM event_log()
WHERE details:flow_progress.metrics.num_spark_tasks::BIGINT > 0
"""
CHOSEN = """
SELECT DISTINCT split_part(origin.flow_name, '.', -1) AS flow FROM event_log()
WHERE event_type = 'engine_choice' AND details:engine_choice.engine = '{}'
"""
QUALITY = """
SELECT origin.flow_name, sum(details:flow_progress.data_quality.expectations[0].failed_records::BIGINT) AS failed
FROM event_log() WHERE event_type = 'flow_progress' GROUP BY ALL HAVING failed IS NOT NULL
"""
FEED = "SELECT * EXCEPT (_commit_version, _commit_timestamp) FROM table_changes('history', 0)"
SHOP = """
CREATE OR REFRESH STREAMING TABLE events (CONSTRAINT has_key EXPECT (id IS NOT NULL) ON VIOLATION DROP ROW) AS
SELECT * EXCEPT (_rescued_data), _rescued_data:amount AS rescued FROM STREAM read_files('landing', format => 'json');

CREATE OR REFRESH MATERIALIZED VIEW kinds TBLPROPERTIES (deltaic.engine = 'native') AS
SELECT id AS kind, concat('kind ', id) AS name FROM range(4);

CREATE TEMPORARY VIEW named AS
SELECT id, seq, gone, amount, name FROM STREAM(events) LEFT JOIN kinds USING (kind);

CREATE OR REFRESH STREAMING TABLE latest TBLPROPERTIES (delta.enableDeletionVectors = true);
APPLY CHANGES INTO latest FROM STREAM(named) KEYS (id) APPLY AS DELETE WHEN gone SEQUENCE BY seq;

CREATE OR REFRESH STREAMING TABLE history TBLPROPERTIES (delta.enableChangeDataFeed = true);
APPLY CHANGES INTO history FROM STREAM(events) KEYS (id) APPLY AS DELETE WHEN gone SEQUENCE BY seq
COLUMNS (id, kind) STORED AS SCD TYPE 2;

CREATE OR REFRESH MATERIALIZED VIEW totals AS
SELECT name, count(*) AS n, sum(amount) AS amount FROM latest GROUP BY name;

CREATE OR REFRESH STREAMING TABLE minutes AS
SELECT window(at, '1 minute') AS span, count(*) AS n
FROM (SELECT timestamp_seconds(seq) AS at FROM STREAM(events)) WATERMARK at DELAY OF INTERVAL 1 MINUTE GROUP BY ALL;
"""
SHOP_TABLES = ["events", "latest", "history", "totals", "minutes"]
# Each is cut into jobs in another way. Both sides have NULL keys.
SHAPES = [
    "SELECT a.k, a.v, b.v AS w FROM a FULL JOIN b ON a.k = b.k AND a.v < b.v",
    "SELECT * FROM a WHERE k NOT IN (SELECT k FROM b WHERE v % 50 = a.v) OR EXISTS (SELECT 1 FROM b WHERE b.k = a.v)",
    "SELECT * FROM a SEMI JOIN b ON a.k = b.k UNION ALL SELECT * FROM b ANTI JOIN a ON a.k = b.k",
    "SELECT v, (SELECT max(v) FROM b WHERE b.k = a.k) AS most, (SELECT count(*) FROM b) AS n FROM a",
    "SELECT v, rank() OVER (PARTITION BY k ORDER BY v % 5) AS place FROM a ORDER BY v DESC LIMIT 50",
    "SELECT k % 3 AS third, count(DISTINCT v % 7) AS n, avg(v) AS mean FROM a GROUP BY ROLLUP (k % 3)",
]
KEYED = """
import dlt

@dlt.view
@dlt.expect_or_drop("has_key", "id IS NOT NULL")
def events():
    return spark.readStream.schema("id LONG, seq LONG, amount LONG").json("landing")

dlt.create_streaming_table("latest", table_properties={"delta.enableDeletionVectors": "true"})
dlt.create_auto_cdc_flow("latest", "events", keys=["id"], sequence_by="seq")
"""
COPY = "CREATE OR REFRESH STREAMING TABLE copy AS SELECT * FROM STREAM read_files('landing', schema => 'id BIGINT');"
SINK = """
import dlt

dlt.create_sink("out", "delta", {"path": "export"})

@dlt.append_flow(target="out")
def exported():
    return spark.readStream.table("copy")
"""
JUDGED = """
CREATE TEMPORARY VIEW seen (CONSTRAINT noted EXPECT (word LIKE 'public%'))
TBLPROPERTIES (deltaic.expectations.sampleRows = 2)
AS SELECT word FROM STREAM read_files('landing', schema => 'word STRING');

CREATE STREAMING TABLE words (CONSTRAINT is_public EXPECT (word LIKE 'public%') ON VIOLATION DROP ROW)
TBLPROPERTIES (deltaic.expectations.sampleRows = 7) AS SELECT word FROM STREAM(seen);

CREATE MATERIALIZED VIEW distinct_words (CONSTRAINT not_first EXPECT (word != 'private-0-0-0') ON VIOLATION DROP ROW)
AS SELECT DISTINCT word FROM read_files('landing', schema => 'word STRING') WHERE word NOT RLIKE 'private.*[1-9]';
"""


def changes(batch: int) -> str:
    """Over 300 keys and in no order. Later ones bring a new column, and an amount that is no number."""
    rng, lines = random.Random(batch), []
    for moment in rng.sample(range(2000), 600):
        event = {"id": rng.choice([*range(300), None]), "seq": moment * 10 + batch, "gone": rng.random() < 0.15}
        more = {"note": "new", "amount": rng.choice([1, 2, "many"])} if batch > 1 else {"amount": rng.randrange(100)}
        lines.append(json.dumps(event | {"kind": rng.randrange(5)} | more) + "\n")
    return "".join(lines)


def land(project: Project, batch: int) -> None:
    lines = changes(batch).splitlines(keepends=True)
    for file in range(4):
        project.write("".join(lines[file::4]), f"landing/{batch}-{file}.json")


def flows(project: Project, query: str) -> list[str]:
    return [json.loads(row)["flow"] for row in project.rows(query)]


def stand_in(project: Project, script: str) -> str:
    """An option that has executors run this in place of a task, which is `task` there. It starts in the project."""
    program = project.folder / "stand-in"
    own = f"task() {{ '{project.binary}' spark-task --threads 1; }}\ncd '{project.folder}'"
    program.write_text(f"#!/usr/bin/env bash\n[[ $1 == --version ]] && exec '{project.binary}' $1\n{own}\n{script}\n")
    program.chmod(0o755)
    return f"--conf=deltaic.spark.program={program}"


def rewriting(project: Project, old: str, new: str) -> str:
    """As `stand_in`, for executors to whom a path, or anything else that they are told, means another."""
    told = """for _ in order part; do read -r line; printf '%s\\n' "${line//"$old"/"$new"}"; done"""
    return stand_in(project, f"old={shlex.quote(old)} new={shlex.quote(new)}\ntask < <({told})")


def spark_logs() -> str:
    files = (path for path in Path(os.environ["SPARK_LOG_DIR"]).rglob("*") if path.is_file())
    return "".join(path.read_text(errors="replace") for path in files)


def scenarios_pass_and_spark_ran_their_flows(project: Project) -> None:
    for name in SCENARIOS:
        scenario = yaml.load((HERE.parent / f"scenarios/{name}.yml").read_text(), Loader)
        run = Run(project.binary, project.folder / name, scenario, ["--engine=spark"])
        for step in scenario["steps"]:
            try:
                run.step(step)
            except Mismatch as mismatch:
                raise AssertionError(name) from mismatch
        ran, chosen, native = (
            sorted(run.call("sql", "--project", str(run.project), "--format=jsonl", query).stdout.splitlines())
            for query in (ON_SPARK, CHOSEN.format("spark"), CHOSEN.format("native"))
        )
        assert ran == chosen != [] == native, (name, ran, chosen, native)


def take_turns(alone: Project, mixed: Project, spark: list[str], deliver: Callable[[Path], None]) -> None:
    """Spark loads, one machine takes late changes, and Spark takes more. `alone` never leaves its machine."""
    for batch, options in enumerate([spark, ["--conf=deltaic.views.preferIncremental=true"], spark]):
        for twin in (alone, mixed):
            twin.write(SHOP, "pipeline.sql")
            land(twin, batch)
        deliver(mixed.folder / "landing")
        alone.call("run")
        mixed.call("run", *options)
        for query in [*(f"SELECT * FROM {table}" for table in SHOP_TABLES), QUALITY, FEED]:
            assert mixed.rows(query) == alone.rows(query) != [], (batch, query)
    assert mixed.rows("SELECT DISTINCT note, rescued FROM events WHERE rescued IS NOT NULL") != []
    assert flows(mixed, ON_SPARK) == flows(mixed, CHOSEN.format("spark")) == ["events", "history", "latest", "totals"]
    assert flows(mixed, CHOSEN.format("native")) == ["kinds", "minutes"]
    assert mixed.rows("SELECT 1 FROM event_log() WHERE message LIKE '%GROUP_AGGREGATE%'") != []


def engines_take_turns_in_a_folder(project: Project) -> None:
    alone, mixed = (Project(project.binary, project.folder / name) for name in ("alone", "mixed"))
    take_turns(alone, mixed, SPREAD, lambda _: None)


def views_of_any_shape_equal_native_ones(project: Project) -> None:
    rng = random.Random(1)
    for side, file in [(side, file) for side in "ab" for file in range(3)]:
        keys = [None, *range(40)] if side == "a" else [None, *range(20, 60)]
        lines = (json.dumps({"k": rng.choice(keys), "v": 40 * file + row}) + "\n" for row in range(40))
        project.write("".join(lines), f"{side}/{file}.json")
    sides = [f"CREATE TEMPORARY VIEW {side} AS SELECT k, v FROM json.`{side}/`" for side in "ab"]
    views = [f"CREATE MATERIALIZED VIEW v{number} AS {query}" for number, query in enumerate(SHAPES)]
    project.write(";\n".join(sides + views), "pipeline.sql")
    project.call("run", *SPREAD)
    assert flows(project, ON_SPARK) == [f"v{number}" for number in range(len(SHAPES))]
    on_spark = [project.rows(f"TABLE v{number}") for number in range(len(SHAPES))]
    project.call("run", "--full-refresh-all")
    for number, rows in enumerate(on_spark):
        assert rows == project.rows(f"TABLE v{number}") != [], SHAPES[number]


def engines_take_turns_in_a_bucket(project: Project) -> None:
    with minio() as server:
        # The cluster is running, so its executors get the keys as the driver does: from a script around the program.
        places = {"DELTAIC_STORAGE": f"{server.url}/storage", "DELTAIC_MOUNT": f"landing={server.url}/landing"}
        own = server.variables() | places | {"XDG_CACHE_HOME": str(project.folder / "cache")}
        unset = [f"-u{name}" for name in os.environ.keys() - bare_environment().keys()]
        command = shlex.join(["env", *unset, *(f"{name}={value}" for name, value in own.items()), project.binary])
        project.write(f'#!/bin/sh\nexec {command} "$@"', "with-keys")
        (program := project.folder / "with-keys").chmod(0o755)
        take_turns(
            Project(project.binary, project.folder / "alone"),
            Project(str(program), project.folder / "mixed"),
            [*SPREAD, f"--conf=deltaic.spark.program={program}"],
            lambda folder: server.put_folder(folder, "landing"),
        )
        assert server.secret not in spark_logs()


def a_killed_executor_changes_no_result(project: Project) -> None:
    """It is a Python project, and its next update shows that one machine goes on from the index that tasks wrote."""
    # The first tasks to have written a data file: one takes its executor with it, and one dies alone.
    program = stand_in(
        project,
        """
outcome=$(task) status=$?
if [[ $outcome == *.parquet* ]]; then
    if mkdir killed 2>/dev/null; then
        echo "$outcome" >killed/outcome
        process=$PPID
        until [[ $(ps -o comm= -p $process) == java ]]; do process=$(($(ps -o ppid= -p $process))); done
        ps -o args= -ww -p $process | grep -q CoarseGrainedExecutorBackend && kill -KILL $process $$
    elif mkdir crashed 2>/dev/null; then
        echo "$outcome" >crashed/outcome
        kill -KILL $$
    fi
fi
printf %s "$outcome"
exit $status""",
    )
    project.write(KEYED)
    land(project, 0)
    project.call("run", *SPREAD, program)
    assert "Lost executor" in spark_logs()
    newest = (
        "SELECT id, max(seq) AS seq, max_by(amount, seq) AS amount FROM read_files('landing') WHERE id >= 0 GROUP BY id"
    )
    assert project.rows("SELECT * FROM latest") == project.rows(newest)

    table = project.folder / ".deltaic/tables/main/default/latest"
    lost = "".join((project.folder / fate / "outcome").read_text() for fate in ("killed", "crashed"))
    strays = [file for file in table.glob("*.parquet") if file.name in lost]
    log = "".join(commit.read_text() for commit in table.glob("_delta_log/*.json"))
    assert len(strays) >= 2 and not any(file.name in log for file in strays), strays
    project.call("vacuum", "--retain-hours=0", "--conf=spark.databricks.delta.retentionDurationCheck.enabled=false")
    assert not any(file.exists() for file in strays)

    # A late change, a newer one and a new key: with its data files blanked, reading the table would fail.
    stored = {file: file.read_bytes() for file in table.glob("*.parquet")}
    for file, content in stored.items():
        file.write_bytes(bytes(len(content)))
    events = [{"id": 1, "seq": -1}, {"id": 2, "seq": 10**6}, {"id": 10**6, "seq": 0}]
    project.write("".join(json.dumps(event | {"amount": 5}) + "\n" for event in events), "landing/late.json")
    project.call("run")
    for file, content in stored.items():
        file.write_bytes(content)
    assert project.rows("SELECT * FROM latest") == project.rows(newest)


def an_unfit_cluster_is_found_before_any_work(project: Project) -> None:
    project.write(COPY, "pipeline.sql")
    land(project, 0)

    def refuses(words: list[str], *options: str, status: int = 1, **variables: str) -> None:
        said = " ".join(project.call("run", "--engine=spark", *options, status=status, **variables)[1].split())
        assert all(word in said for word in words) and project.has_no_table(), said

    refuses(["needs the address", "spark.remote=sc://"], status=2, SPARK_REMOTE="")
    refuses(["pyspark 4.3", "pip install"], status=2, DELTAIC_PYTHON="/no/python")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        refuses(
            [f"cannot reach Spark Connect at {address}", "check spark.remote"], f"--conf=spark.remote=sc://{address}"
        )
    refuses(["has no deltaic at /no/deltaic", "on every executor"], "--conf=deltaic.spark.program=/no/deltaic")
    older = stand_in(project, "")
    project.write("#!/bin/sh\necho deltaic 0.0.1", "stand-in")
    refuses(["`deltaic 0.0.1`", "on every executor"], older)
    refuses(["the driver is deltaic", "on every executor"], rewriting(project, '"version":"', '"version":"9'))
    refuses(["cannot see", "under the same paths"], rewriting(project, ".deltaic/tables", ".absent"))

    # The executors have a folder of their own where the source is, whose files would pass for ones that have gone.
    project.write("{}", "own/other.json")
    refuses(["cannot see", "under the same paths"], rewriting(project, "/landing", "/own"))

    # An attached table whose rows have all gone, and whose changes are still there.
    other = Project(project.binary, project.folder / "other")
    other.write("CREATE MATERIALIZED VIEW t TBLPROPERTIES (delta.enableChangeDataFeed = true) AS SELECT 1 a", "t.sql")
    other.call("run", "--storage=lake")
    other.write((other.folder / "t.sql").read_text() + " WHERE false", "t.sql")
    other.call("run", "--storage=lake")
    (other.folder / "t.sql").unlink()
    project.write("CREATE MATERIALIZED VIEW changes AS SELECT a FROM table_changes('far.t', 0)", "pipeline.sql")
    attached = f"--attach=main.far.t={other.folder}/lake/tables/main/default/t"
    refuses(["cannot see", "under the same paths"], attached, rewriting(project, "/lake/", "/absent/"))

    project.write(COPY, "pipeline.sql")
    project.write(SINK)
    refuses(["cannot see", "Delta sinks"], rewriting(project, "/export", "/absent"))
    project.call("run", "--engine=spark")
    assert flows(project, ON_SPARK) == ["copy", "exported"]
    assert len(project.rows("SELECT id FROM delta.`export`")) == 600
    assert not list(project.folder.rglob("spark-check-*"))


def failed_rows_stay_with_the_executors(project: Project) -> None:
    alone, mixed = (Project(project.binary, project.folder / name) for name in ("alone", "mixed"))
    for batch in range(2):
        for twin in (alone, mixed):
            twin.write(JUDGED, "pipeline.sql")
            # The first batch has more failures than are kept, in every task. The second has one.
            for file in range(3):
                failing = 5 if batch == 0 else int(file == 0)
                words = [f"private-{batch}-{file}-{row}" for row in range(failing)] + ["public-word-0"] * (6 - failing)
                twin.write("".join(json.dumps({"word": word}) + "\n" for word in words), f"landing/{batch}-{file}.json")
        alone.call("run", "--threads=1")
        mixed.call("run", *SPREAD, stand_in(mixed, "set -o pipefail; task | tee -a answers"))
        for table in ("words", "distinct_words"):
            query = f"SELECT dataset, expectation, flow, record FROM expectation_samples(TABLE({table}))"
            assert mixed.rows(query) == alone.rows(query) != [], (batch, table, mixed.rows(query), alone.rows(query))
    answers = (mixed.folder / "answers").read_text()
    assert '"failed":5' in answers and "private" not in answers
    state = (mixed.folder / ".deltaic/tables/main/default/words/_deltaic").glob("*.run")
    assert sum(b"private" in run.read_bytes() for run in state) == 2, "one run for each version, and none of a task"


def ctrl_c_cancels_the_job(project: Project) -> None:
    # A task of a job waits for the end of its input, which is how it learns that it has been cancelled.
    waiting = """
read -r order && read -r part
[[ $order == '{"Job"'* ]] || { printf '%s\\n' "$order" "$part" | task; exit; }
echo $$ >pid.tmp && mv pid.tmp pid
exec cat"""
    project.write(COPY, "pipeline.sql")
    land(project, 0)
    update = project.start("run", "--engine=spark", stand_in(project, waiting))
    task = project.host()
    update.send_signal(signal.SIGINT)
    update.communicate()
    assert update.returncode != 0 and project.has_no_table()
    wait_for("the task to end", lambda: is_gone(task))


def secrets_and_rows_reach_no_log_of_spark(project: Project) -> None:
    secret, cell = "open-sesame-1001", "a-private-cell"
    project.write(json.dumps({"word": cell}), "landing/1.json")
    project.write(
        """
CREATE OR REFRESH STREAMING TABLE guesses AS SELECT int(concat(word, secret('door', 'key'))) > 0 AS is_right
FROM STREAM read_files('landing', schema => 'word STRING');""",
        "pipeline.sql",
    )
    said = project.call("run", "--engine=spark", status=1, DELTAIC_SECRET_DOOR_KEY=secret)[1]
    assert "CAST_INVALID_INPUT" in said and cell in said and secret not in said, said
    logs = spark_logs()
    assert "SparkListenerJobStart" in logs and secret not in logs and cell not in logs


CHECKS: list[Callable[[Project], None]] = [
    scenarios_pass_and_spark_ran_their_flows,
    engines_take_turns_in_a_folder,
    views_of_any_shape_equal_native_ones,
    engines_take_turns_in_a_bucket,
    an_unfit_cluster_is_found_before_any_work,
    failed_rows_stay_with_the_executors,
    ctrl_c_cancels_the_job,
    secrets_and_rows_reach_no_log_of_spark,
    a_killed_executor_changes_no_result,
]

if __name__ == "__main__":
    sys.exit(main(__doc__, CHECKS) if "SPARK_LOG_DIR" in os.environ else "run this under tests/interop/with-spark")
