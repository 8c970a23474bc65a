#!/usr/bin/env python3
"""Run pipelines whose sources and tables lie in MinIO or Azurite, which it installs and starts on loopback."""

from __future__ import annotations

import argparse
import gzip
import itertools
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, QueryBuilder, write_deltalake

import crash

REPOSITORY = Path(__file__).resolve().parents[2]
sys.path.append(str(REPOSITORY / "benches/peers"))

from object_stores import BUCKET, Proxy, Request, Server, azurite, bare_environment, free_port, minio  # noqa: E402

RUN_SECONDS = 120
KEYED = """
CREATE OR REFRESH STREAMING TABLE latest TBLPROPERTIES (delta.enableDeletionVectors = true);
CREATE TEMPORARY VIEW changes AS SELECT * FROM STREAM read_files('landing', format => 'parquet');
APPLY CHANGES INTO latest FROM STREAM(changes) KEYS (id) SEQUENCE BY seq;
"""
COPY = "CREATE OR REFRESH STREAMING TABLE copy AS SELECT * FROM STREAM read_files('landing', format => 'json');"


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise crash.Failure(f"{what}: {found!r:.600}, not {wanted!r:.600}")


def parquet(**columns: Any) -> bytes:
    pq.write_table(pa.table(columns), out := pa.BufferOutputStream())
    return bytes(out.getvalue())


def until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + RUN_SECONDS
    while not holds():
        expect(what, time.monotonic() < deadline, True)
        time.sleep(0.1)


class Site:
    """A project on this machine, whose `landing` and storage lie under one key of the bucket, behind the proxy."""

    def __init__(self, args: argparse.Namespace, server: Server, proxy: Proxy, root: Path) -> None:
        self.args, self.server, self.proxy, self.root = args, server, proxy, root
        self.key, self.url, self.project = root.name, f"{server.url}/{root.name}", root / "project"
        self.variables = server.variables(proxy.server_port) | {"XDG_CACHE_HOME": str(root / "cache")}
        self.places = ["--storage", f"{self.url}/storage", "--mount", f"landing={self.url}/landing"]
        self.project.mkdir(parents=True)

    def define(self, text: str, name: str = "pipeline.sql") -> None:
        (self.project / name).write_text(text)

    def land(self, name: str, content: bytes) -> None:
        self.server.put(f"{self.key}/landing/{name}", content)

    @contextmanager
    def start(self, verb: str, *more: str, **variables: str) -> Iterator[subprocess.Popen[str]]:
        with subprocess.Popen(
            [self.args.bin, verb, *self.places, *more], cwd=self.project, start_new_session=True, text=True,
            env=bare_environment() | self.variables | variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        ) as child:  # fmt: skip
            try:
                yield child
            finally:
                crash.kill(child)

    def call(self, verb: str, *more: str, status: int = 0, **variables: str) -> str:
        """Its output, or if it is to fail, its message."""
        with self.start(verb, *more, **variables) as child:
            output, message = child.communicate(timeout=RUN_SECONDS)
        expect(f"`{verb}` said {message!r} and ended with", child.returncode, status)
        return message if status else output

    def refuses(self, words: str, *more: str, status: int = 1, **variables: str) -> None:
        message = self.call("run", *more, status=status, **variables)
        expect(f"{message!r} has {words!r}", words in " ".join(message.split()), True)
        for secret in ("hunter2", self.server.secret):
            expect(f"{message!r} has a secret", secret in message, False)

    def sql(self, query: str, *more: str) -> list[list[Any]]:
        lines = self.call("sql", "--format", "jsonl", query, *more).splitlines()
        return [list(json.loads(line).values()) for line in lines]

    def by_delta_rs(self, table: str, query: str = "SELECT * FROM t") -> list[Any]:
        stored = DeltaTable(f"{self.url}/storage/tables/main/default/{table}", storage_options=self.server.variables())
        return rows(stored, query)

    def requests_of(self, verb: str, *more: str, **variables: str) -> list[Request]:
        self.proxy.requests.clear()
        self.call(verb, *more, status=0, **variables)
        return list(self.proxy.requests)


def rows(table: DeltaTable, query: str = "SELECT * FROM t") -> list[Any]:
    found = pa.table(QueryBuilder().register("t", table).execute(query).read_all())
    return sorted((list(row.values()) for row in found.to_pylist()), key=repr)


def retail_gives_the_tables_that_it_gives_on_disk(site: Site) -> None:
    example, on_disk = REPOSITORY / "examples/retail-cdc", site.root / "on-disk"
    shutil.copy(example / "pipeline.sql", site.project)
    shutil.copytree(site.project, on_disk)
    site.places += ["--mount", f"data={site.url}/data"]
    tracked = subprocess.check_output(["git", "ls-files", "data"], cwd=example, text=True).split()
    firsts = {min(name for name in tracked if Path(name).parent == Path(other).parent) for other in tracked}
    for names in (firsts, set(tracked) - firsts):
        for name in sorted(names):
            (on_disk / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(example / name, on_disk / name)
            site.server.put(f"{site.key}/{name}", (example / name).read_bytes())
        site.call("run")
        subprocess.run([site.args.bin, "run", on_disk], check=True, capture_output=True, env=bare_environment())
        tables = sorted((on_disk / ".deltaic/tables/main/default").iterdir())
        expect("tables", len(tables), 6)
        for table in tables:
            # A rescued value names its file.
            rescues = "_rescued_data" in DeltaTable(table).schema().to_json()
            query = "SELECT * EXCEPT (_rescued_data), _rescued_data IS NULL FROM t" if rescues else "SELECT * FROM t"
            expect(table.name, site.by_delta_rs(table.name, query), rows(DeltaTable(table), query))
    expect("customers", site.sql("SELECT count(*) FROM customers"), [[7]])


class World(crash.World):
    """Its folders are copies of the bucket's, for the checks to read."""

    site: Site

    def key(self, folder: Path) -> str:
        return f"{self.site.key}/{self.root.name}/{folder.name}"

    def place(self, folder: Path) -> str:
        return f"{self.site.server.url}/{self.key(folder)}"

    def environment(self) -> dict[str, str]:
        return bare_environment() | self.site.variables

    def land_file(self, *what: Any) -> None:
        super().land_file(*what)
        name = f"{self.files:06}.json"
        self.site.server.put(f"{self.key(self.landing)}/{name}", (self.landing / name).read_bytes())

    def check(self, complete: bool, closed: bool = False) -> None:
        server, key = self.site.server, self.key(self.storage)
        # A killed run's last commit may still be on its way, so the logs are listed before the files that they name.
        logs = [name for name in server.sizes(key) if "/_delta_log/0" in name]
        files = [name for name in server.sizes(key) if name.endswith((".zstd.parquet", ".bin"))]
        for copy in {*self.storage.rglob("*.zstd.parquet")} - {self.storage / name for name in files}:
            copy.unlink()
        for name in files + logs:
            if not (copy := self.storage / name).exists() or (closed and name in logs):
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(server.get(f"{key}/{name}"))
        super().check(complete, closed)


def stress(site: Site, attempt: Callable[[crash.Stress, crash.World], bool]) -> None:
    args = argparse.Namespace(**vars(site.args), stateful=True, rows=200, run_arg=[])
    faults, world = crash.Stress(args, site.root), World(args, site.root / "world", random.Random(args.seed))
    world.site = site
    world.land()
    faults.seconds = world.run()
    took_effect = 0
    for _ in range(crash.TRIES_PER_FAULT * args.faults):
        if (took_effect := took_effect + attempt(faults, world)) == args.faults:
            break
    expect("faults that took effect", took_effect, args.faults)
    site.proxy.mishap = lambda _: None
    world.finish()


def kills_lose_and_double_nothing(site: Site) -> None:
    stress(site, crash.Stress.kill)


def racing_runs_lose_and_double_nothing(site: Site) -> None:
    """In most races the lock looks free to both, so that both run and only their commits keep them right."""

    def race(faults: crash.Stress, world: crash.World) -> bool:
        is_locked = faults.rng.random() < 0.3
        site.proxy.mishap = lambda it: None if is_locked or not it.path.endswith("/lock") else "blank content"
        return faults.race(world)

    stress(site, race)


def lost_replies_lose_and_double_nothing(site: Site) -> None:
    def lossy(faults: crash.Stress, world: crash.World) -> bool:
        seen: Counter[Request] = Counter()

        def mishap(request: Request) -> str | None:
            seen[request] += 1
            if request.is_conditional and seen[request] == 1:
                return "lose reply"
            return faults.rng.choice(Proxy.MISHAPS) if faults.rng.random() < 0.1 else None

        site.proxy.mishap = mishap
        world.land()
        world.run()
        return any(request.is_conditional and "_delta_log" in request.path for request in seen)

    stress(site, lossy)


def faults_in_mid_flight_commit_nothing_wrong(site: Site) -> None:
    def on_request(chosen: Callable[[Request], bool], act: Callable[[], str | None], times: int = 1) -> None:
        left = iter(range(times))
        site.proxy.mishap = lambda request: act() if chosen(request) and next(left, None) is not None else None

    def writes(ending: str) -> Callable[[Request], bool]:
        return lambda request: request.method == "PUT" and "/copy/" in request.path and request.path.endswith(ending)

    def lines(id: int) -> bytes:
        return (b'{"id": %d, "text": "%s"}\n' % (id, b"x" * 1000)) * 20_000

    site.define(COPY)
    site.land("1.json", b'{"id": 0, "text": ""}')
    on_request(lambda _: True, lambda: time.sleep(6))
    site.call("run")
    for ending in (".run", ".zstd.parquet", ".json"):
        site.land(f"{ending[1:4]}.json", b'{"id": 0}')
        on_request(writes(ending), lambda: "deny", times=1000)
        site.refuses("AccessDenied")
    on_request(lambda it: it.is_conditional and "/copy/_delta_log/0" in it.path, lambda: "conflict")
    site.call("run", XDG_CACHE_HOME=str(site.root / "another machine"))
    site.land("2.json", lines(1))
    gets = itertools.count(1)
    on_request(lambda it: it.path.endswith("/2.json") and next(gets) == 10, lambda: site.land("2.json", lines(20)))
    site.call("run")
    site.call("run")
    expect("rows", site.sql("SELECT id, count(*) FROM copy GROUP BY id ORDER BY id"), [[0, 4], [20, 20_000]])


def large_files_travel_in_pieces(site: Site) -> None:
    rng, count = random.Random(1), 300_000
    texts = [rng.randbytes(40).hex() for _ in range(count)]
    lines = "".join(f'{{"id": {number}, "text": "{text}"}}\n' for number, text in enumerate(texts)).encode()
    site.land("json/plain.json", lines)
    site.land("packed/all.json.gz", gzip.compress(lines, 1))
    site.land("csv/all.csv", "".join(["id,text\n", *(f'{n},"{text}"\n' for n, text in enumerate(texts))]).encode())
    # Its one row group is too large to be fetched at once.
    filler = pa.FixedSizeBinaryArray.from_buffers(
        pa.binary(200), count, [None, pa.py_buffer(rng.randbytes(200 * count))]
    )
    site.land("parquet/all.parquet", parquet(id=range(count), text=texts, filler=filler))
    kinds = {"json": "json", "packed": "json", "csv": "csv", "parquet": "parquet"}
    table = "CREATE STREAMING TABLE from_{0} AS SELECT id, text FROM STREAM read_files('landing/{0}', format => '{1}');"
    site.define("\n".join(table.format(*kind) for kind in kinds.items()))
    seen: Counter[Request] = Counter()

    def lose_each_first_reply(request: Request) -> str | None:
        seen[request] += 1
        return "lose reply" if "uploadId=" in request.path and seen[request] == 1 else None

    site.proxy.mishap = lose_each_first_reply
    requests = site.requests_of("run", "--threads", "1")
    expect("an upload in parts", any("partNumber=2" in it.path or "comp=block&" in it.path for it in requests), True)
    query = "SELECT count(*), sum(id), max(text), sum(ascii(text) * id) FROM {}"
    wanted = [[count, sum(range(count)), max(texts), sum(ord(text[0]) * n for n, text in enumerate(texts))]]
    for name in kinds:
        expect(name, site.sql(query.format(f"from_{name}")), wanted)
    expect("by delta-rs", site.by_delta_rs("from_csv", query.format("t")), wanted)
    whole = f"SELECT max(text), sum(id), sum(length(filler)) FROM parquet.`{site.url}/landing/parquet`"
    expect("in windows", site.sql(whole), [[max(texts), sum(range(count)), 200 * count]])
    expect("one row", site.sql("SELECT text FROM from_parquet WHERE id = 222222"), [[texts[222222]]])


def listing_has_pages_and_any_names(site: Site) -> None:
    site.define(COPY.replace("AS SELECT *", "PARTITIONED BY (at) AS SELECT id, at, _metadata.file_path"))
    odd = ["at=12%3A30/a b+c.json", "at=한글/100%.json", "at=x/q&a=1#2.json"]
    for number, name in enumerate([*odd, *(f"at=many/{number}.json" for number in range(1010))]):
        site.land(name, b'{"id": %d}' % number)
    for name in ("_hidden/1.json", "at=x/.1.json", "at=x/1.json.tmp"):
        site.land(name, b'{"id": -1}')
    site.land("at=x/empty.json", b"")
    site.server.put(f"{site.key}/landing-beside/1.json", b'{"id": -1}')
    requests = site.requests_of("run")
    expect("a file is asked about", [it for it in requests if it.method == "HEAD" and "/landing/" in it.path], [])
    counts = [["12:30", 1, 0], ["many", 1010, 3], ["x", 1, 2], ["한글", 1, 1]]
    expect("rows", site.by_delta_rs("copy", 'SELECT "at", count(*), min(id) FROM t GROUP BY "at"'), counts)
    expect("rows", site.sql("SELECT at, count(*), min(id) FROM copy GROUP BY at ORDER BY at"), counts)
    path = f"{site.url}/landing/at=12%253A30/a%20b+c.json"
    expect("its path", site.sql("SELECT file_path FROM copy WHERE id = 0"), [[path]])
    expect("a glob", site.sql(f"SELECT count(*) FROM json.`{site.url}/landing/at=m*/10?.json`"), [[10]])
    expect("one file", site.sql(f"SELECT id FROM json.`{site.url}/landing/at=many/7.json`"), [[10]])


def state_comes_from_the_cache_or_else_the_bucket(site: Site) -> None:
    site.define(KEYED)
    model: dict[int, int] = {}
    cache = site.root / "cache/deltaic/runs"

    def update(count: int, *more: str, **variables: str) -> int:
        """Returns how many requests read state."""
        seq = max(model.values(), default=0) + 1
        ids = random.Random(seq).sample(range(200_000), count)
        model.update(dict.fromkeys(ids, seq))
        site.land(f"{seq}.parquet", parquet(id=ids, seq=[seq] * count))
        requests = site.requests_of("run", *more, **variables)
        wanted = [[len(model), sum(key * seq for key, seq in model.items())]]
        expect("rows", site.by_delta_rs("latest", "SELECT count(*), sum(id * seq) FROM t"), wanted)
        return sum(request.method == "GET" and request.path.endswith(".run") for request in requests)

    update(150_000)
    expect("reads with a warm cache", update(500), 0)
    shutil.rmtree(cache)
    expect("a new machine reads the bucket", update(500) > 0, True)
    expect("reads once it is warm again", update(500), 0)
    for is_cut in (False, True):
        for copy in cache.iterdir():
            half = len(held := copy.read_bytes()) // 2
            copy.write_bytes(held[:half] if is_cut else bytes(half) + held[half:])
        expect("a damaged copy is passed over", update(500) > 0, True)
    update(50_000, "--cache", str(small := site.root / "small"), "--cache-size", "300KB")
    expect("within its bound", 0 < sum(path.stat().st_size for path in small.glob("runs/*")) <= 300 << 10, True)
    update(500, "--cache", str(site.project / "pipeline.sql"))


def upkeep_and_statements_work(site: Site) -> None:
    site.define(KEYED + "CREATE VIEW shown AS SELECT count(*) AS n FROM latest;")
    for seq in range(3):
        site.land(f"{seq}.parquet", parquet(id=range(seq, seq + 5), seq=[seq] * 5))
        between = datetime.now(UTC)
        site.call("run")
    site.call("rewind", "--table", "latest", "--to", f"{between:%Y-%m-%d %H:%M:%S.%f}")
    expect("rewound", site.sql("SELECT n FROM shown"), [[6]])
    site.call("run")
    site.sql("DELETE FROM latest WHERE id = 0")
    site.call("optimize", "--purge")
    table = f"{site.key}/storage/tables/main/default/latest"
    time.sleep(1)  # A bucket's times are in seconds.
    site.call("vacuum", "--retain-hours", "0", "--conf", "spark.databricks.delta.retentionDurationCheck.enabled=false")
    live = DeltaTable(f"{site.server.url}/{table}", storage_options=site.server.variables()).file_uris()
    expect("data files", len([name for name in site.server.sizes(table) if name.startswith("part-")]), len(live))
    kept = [name for name in site.server.sizes(table) if name.endswith(".run")]
    expect("cached runs", len(list((site.root / "cache/deltaic/runs").iterdir())), len(kept))
    expect("rows", site.by_delta_rs("latest", "SELECT id FROM t"), [[id] for id in range(1, 7)])
    [status] = json.loads(site.call("status", "--format", "json"))["tables"]
    expect("status", (status["path"], status["rows"]), (f"{site.server.url}/{table}", 6))
    site.sql("DROP TABLE latest")
    expect("what is left", site.server.sizes(table), {})


def outside_tables_are_attached_and_sinks_written(site: Site) -> None:
    options = site.server.variables()
    write_deltalake(f"{site.url}/prod/Sales/Orders", pa.table({"id": [1, 2]}), storage_options=options)
    site.places = ["--mount", f"/Volumes/in={site.url}/landing", "--attach", f"prod={site.url}/prod"]
    site.land("day=1/a.json", b'{"id": 3}')
    site.land("_SUCCESS", b"")
    site.define(
        f"""
import dlt
from pyspark.errors import AnalysisException
dlt.create_sink("out", "delta", {{"path": "{site.url}/out"}})
dlt.append_flow(target="out", name="orders")(lambda: spark.readStream.table("prod.sales.orders"))
@dlt.table
def listed():
    entries = dbutils.fs.ls("/Volumes/in") + dbutils.fs.ls("/Volumes/in/day=1/a.json")
    return spark.createDataFrame([(it.path, it.name, it.size) for it in entries], "path STRING, name STRING, size INT")
def snapshot(last):
    try:
        return spark.read.schema("id INT").json("/Volumes/in/day=%d" % (day := (last or 0) + 1)), day
    except AnalysisException:
        return None
dlt.create_streaming_table("days")
dlt.create_auto_cdc_from_snapshot_flow("days", snapshot, ["id"])
""",
        "pipeline.py",
    )
    site.call("run")
    expect("the sink", rows(DeltaTable(f"{site.url}/out", storage_options=options)), [[1], [2]])
    listed = [["_SUCCESS", "_SUCCESS", 0], ["day=1/", "day=1/", 0], ["day=1/a.json", "a.json", 9]]
    expect("ls", site.sql("SELECT substr(path, 13), name, size FROM listed ORDER BY path"), listed)
    expect("snapshots", site.sql("SELECT id FROM days"), [[3]])
    respelled = site.url.replace("s3:", "s3a:").replace("abfss:", "abfs:")
    message = site.call("sql", f"DELETE FROM delta.`{respelled}/prod/Sales/Orders`", status=2)
    expect(message, "read-only" in message, True)


def commits_of_copy(site: Site) -> int:
    return len(site.server.sizes(f"{site.key}/storage/tables/main/default/copy/_delta_log"))


def continuous_run_holds_the_lock_until_it_dies(site: Site) -> None:
    def state() -> str:
        return "".join(update["state"] for update in json.loads(site.call("status", "--format", "json"))["updates"])

    site.define(COPY)
    site.land("1.json", b'{"id": 1}')
    with site.start("run", "--continuous") as child:
        until("the first file is taken", lambda: commits_of_copy(site))
        site.land("2.json", b'{"id": 2}')
        site.refuses("PIPELINE_ALREADY_RUNNING")
        site.refuses("PIPELINE_ALREADY_RUNNING", XDG_CACHE_HOME=str(site.root / "another machine"))
        until("the second file is taken", lambda: commits_of_copy(site) > 1)
        expect("state", state(), "RUNNING")
        child.send_signal(signal.SIGKILL)
    expect("state", state(), "DEAD")
    site.call("run")
    site.call("run", XDG_CACHE_HOME=str(site.root / "another machine"))
    expect("rows", site.sql("SELECT id FROM copy ORDER BY id"), [[1], [2]])


def a_lock_that_was_deleted_is_lost_and_nothing_else(site: Site) -> None:
    """S3 answers the holder's `If-Match` with 404. MinIO may write the object anew, so the proxy gives that answer."""
    refused: list[Request] = []

    def delete_lock(request: Request) -> str | None:
        if request.method != "PUT" or not request.path.endswith("/lock"):
            return None
        if not refused:
            site.server.files.delete_file(f"{BUCKET}/{site.key}/storage/pipelines/project/lock")
        refused.append(request)
        return "no such key"

    site.define(COPY)
    site.land("1.json", b'{"id": 1}')
    with site.start("run", "--continuous") as child:
        until("the first file is taken", lambda: commits_of_copy(site))
        site.proxy.mishap = delete_lock
        until("the lock is written again", lambda: len(refused))
        site.land("2.json", b'{"id": 2}')
        until("the second file is taken", lambda: commits_of_copy(site) > 1)
        child.send_signal(signal.SIGTERM)
        expect("status", child.wait(RUN_SECONDS), 0)
    expect("writes of the lost lock", len(refused), 1)
    site.proxy.mishap = lambda _: None
    site.call("run")
    expect("rows", site.sql("SELECT id FROM copy ORDER BY id"), [[1], [2]])


def mistakes_are_named_without_secrets(site: Site) -> None:
    site.define(COPY)
    site.land("1.json", b'{"id": 1}')
    site.refuses("SignatureDoesNotMatch", AWS_SECRET_ACCESS_KEY="hunter2-hunter2")
    site.refuses("403", AWS_SESSION_TOKEN="hunter2-hunter2")
    site.refuses("does not answer", AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_port()}")
    site.refuses("AWS_PROFILE is not supported", status=2, AWS_PROFILE="dev", AWS_ACCESS_KEY_ID="")
    site.refuses("nothing says how to reach s3://lake", status=2, **dict.fromkeys(site.server.variables(), ""))
    site.proxy.mishap = lambda _: "ignore condition"
    site.refuses("ignores conditional writes")
    expect("what was written", list(site.server.sizes(f"{site.key}/storage")), ["pipelines/project/lock"])
    site.proxy.mishap = lambda _: None
    site.call("run")
    site.proxy.mishap = lambda _: "ignore condition"
    message = site.call("sql", "DELETE FROM copy", status=1)
    expect(message, "ignores conditional writes" in message, True)
    site.proxy.mishap = lambda _: None
    site.call("sql", "DROP TABLE IF EXISTS copy", status=1, AWS_SECRET_ACCESS_KEY="hunter2")
    expect("rows", site.sql("SELECT id FROM copy"), [[1]])
    for storage, landing, words, status in (
        ("s3://absent/storage", f"{site.url}/landing", "no such bucket", 1),
        ("local", "s3://absent/landing", "no such bucket", 1),
        ("s3://shop:hunter2@lake/storage", "landing", "keys and tokens go in the environment", 2),
    ):
        site.places = ["--storage", storage, "--mount", f"landing={landing}"]
        site.refuses(words, status=status)
    site.places = []
    site.define(f"name: own\nstorage: {site.url}/own\nlibraries: [glob: {{include: '*.sql'}}]", "spark-pipeline.yml")
    site.refuses("--storage DIR", status=2, **dict.fromkeys(site.server.variables(), ""))
    # There is no server for Google's cloud. This shows only that its client reaches the endpoint.
    site.places = ["--storage", "gs://lake/storage"]
    google = {"GOOGLE_BASE_URL": f"http://127.0.0.1:{site.server.port}", "GOOGLE_BEARER_TOKEN": "hunter2-hunter2"}
    site.refuses("AccessDenied", status=1, **google)


def azure_takes_a_connection_string_and_names_mistakes(site: Site) -> None:
    site.define(COPY)
    site.land("1.json", b'{"id": 1}')
    site.refuses("403", AZURE_STORAGE_ACCOUNT_KEY="hunter22" * 4)
    endpoint, unset = site.variables["AZURE_STORAGE_ENDPOINT"], dict.fromkeys(site.server.variables(), "")
    connection = f"DefaultEndpointsProtocol=http;AccountKey={site.server.secret};BlobEndpoint={endpoint};"
    site.call("run", status=0, **unset, AZURE_STORAGE_CONNECTION_STRING=connection)
    expect("rows", site.sql("SELECT id FROM copy"), [[1]])
    site.places = ["--storage", site.url.replace("lake@", "absent@")]
    site.refuses("no such container")
    site.places = ["--storage", site.url.replace("@shop.", "@production.")]
    site.refuses("another account", status=1, **unset, AZURE_STORAGE_CONNECTION_STRING=connection)


EVERYWHERE = [
    retail_gives_the_tables_that_it_gives_on_disk,
    large_files_travel_in_pieces,
    upkeep_and_statements_work,
    outside_tables_are_attached_and_sinks_written,
    racing_runs_lose_and_double_nothing,
]
ON_S3 = [
    kills_lose_and_double_nothing,
    lost_replies_lose_and_double_nothing,
    faults_in_mid_flight_commit_nothing_wrong,
    listing_has_pages_and_any_names,
    state_comes_from_the_cache_or_else_the_bucket,
    continuous_run_holds_the_lock_until_it_dies,
    a_lock_that_was_deleted_is_lost_and_nothing_else,
    mistakes_are_named_without_secrets,
]
STORES = {
    "s3": (minio, EVERYWHERE + ON_S3),
    "azure": (azurite, [*EVERYWHERE, azure_takes_a_connection_string_and_names_mistakes]),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", choices=STORES)
    parser.add_argument("--bin", type=os.path.abspath, default="target/release/deltaic")
    parser.add_argument("--only", default="", metavar="WORD", help="only the checks with this in their names")
    parser.add_argument("--faults", type=int, default=8, help="how many kills, races and lossy runs")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    os.environ["DELTAIC_PYTHON"] = sys.executable
    start, checks = STORES[args.store]
    checks, failed = [check for check in checks if args.only in check.__name__], 0
    with start() as server, tempfile.TemporaryDirectory(prefix="object-storage-") as folder:
        for number, check in enumerate(checks):
            began = time.monotonic()
            try:
                with Proxy(server.port) as proxy:
                    check(Site(args, server, proxy, Path(folder) / f"check-{number}"))
                print(f"ok   {check.__name__} ({time.monotonic() - began:.0f} s)", flush=True)
            except Exception:
                failed += 1
                print(f"FAIL {check.__name__}\n{traceback.format_exc(limit=-3)}", flush=True)
    print(f"{len(checks) - failed} passed, {failed} failed")
    return int(failed > 0 or not checks)


if __name__ == "__main__":
    sys.exit(main())
