#!/usr/bin/env python3
"""Tables that take many updates: how well they are clustered, and whether they stay fast; see README.md."""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow.parquet as pq
from deltalake import DeltaTable, WriterProperties

import data
from bench import PEERS, PRODUCT, Arena, Failure, flush, generated, overlay
from delta_log import commit, live_files, table_dir
from options import add_options
from verify import Digest, digest
from workloads import CUSTOMER, EVENT, HERE, WORKLOADS, Columns, Workload

KEYS = ("customer_id", "product_id")
SALE: Columns = dict.fromkeys(["sale_id", *KEYS, "amount"], "BIGINT")
LEAST_GROUP_ROWS = 32_768
CLUSTERED_GROUP_ROWS = 40_960
Filters = dict[str, list[tuple[int, int]]]  # for each column, ranges that each select a hundredth of the rows


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    most: float | None = None
    form: str = ".2f"

    @property
    def is_missed(self) -> bool:
        return self.most is not None and not self.value <= self.most

    def __str__(self) -> str:
        target = "" if self.most is None else f"  at most {self.most:{self.form}}  {'MISS' if self.is_missed else 'ok'}"
        return f"  {self.name:72}{self.value:10{self.form}}{target}"


def arena_for(pipeline: str, args: argparse.Namespace, root: Path, **parameters: str) -> Arena:
    """A project whose inputs arrive in `root/landing`."""
    (root / pipeline).mkdir(parents=True)
    text = (HERE / "pipelines" / pipeline / "pipeline.sql").read_text()
    for name, value in parameters.items():
        text = text.replace(f"${{{name}}}", value)
    (root / pipeline / "pipeline.sql").write_text(text)
    return Arena(Workload(pipeline, 0, "", lambda *_: None, (), {}), 0, root, root, args.bin)


def check_rows(table: Path, columns: Columns, query: str, scratch: Path) -> None:
    """Fails unless the table holds what DuckDB gives for `query`."""
    (expected := scratch / "expected").mkdir()
    with duckdb.connect() as db:
        db.execute(f"COPY ({query}) TO '{expected}/rows.parquet'")
    found: list[Digest] = [digest(table, columns), digest(expected, columns, delta=False)]
    if found[0] != found[1]:
        raise Failure(f"{table.name} has {found[0]}, and its input gives {found[1]}")


def sales(update: int, rows: int) -> pl.DataFrame:
    rng = data.rng_for(11, update)
    return pl.DataFrame({
        "sale_id": update * rows + np.arange(rows),
        "customer_id": data.skewed(rng, 10_000_000, rows),
        "product_id": (rng.pareto(1.0, rows) * 1000).astype(np.int64),
        "amount": rng.integers(50, 50_000, rows),
    })  # fmt: skip


def hundredths() -> Filters:
    sample = sales(0, 1_000_000)
    cuts = {key: np.quantile(sample[key], np.linspace(0, 1, 101), method="lower").tolist() for key in KEYS}
    return {key: list(pairwise(bounds)) for key, bounds in cuts.items()}


def share_read(table: Path, column: str, filters: Filters) -> float:
    """The mean share of rows that row-group statistics cannot exclude. Too small a row group is never excluded."""
    groups = []
    for path in live_files(table):
        footer = pq.read_metadata(path)
        for group in map(footer.row_group, range(footer.num_row_groups)):
            bounds = group.column(footer.schema.names.index(column)).statistics
            groups.append((group.num_rows, bounds.min, bounds.max))
    rows, low, high = np.array(groups).T
    kept = (
        rows[(rows < LEAST_GROUP_ROWS) | ((low <= last) & (high >= first))].sum() for first, last in filters[column]
    )
    return float(statistics.fmean(kept) / rows.sum())


def rows_written(table: Path) -> int:
    actions = (json.loads(line) for path in table.glob("_delta_log/*.json") for line in path.read_text().splitlines())
    return sum(json.loads(action["add"]["stats"])["numRecords"] for action in actions if "add" in action)


def clustering(args: argparse.Namespace, root: Path) -> Iterator[Figure]:
    """20 million rows with skewed keys in 100 updates, clustered by two columns, beside a full Z-order."""
    rows, filters = round(200_000 * args.scale), hundredths()
    arena = arena_for("clustering", args, root, keys=f"({', '.join(KEYS)})")
    table, seconds, shares = table_dir(arena.storage(PRODUCT), "sales"), 0.0, []
    for update in range(100):
        data.land(root, "sales", update, sales(update, rows))
        seconds += arena.update(PRODUCT)[0]
        if update >= 90:
            shares.append([share_read(table, key, filters) for key in KEYS])
    check_rows(table, SALE, f"FROM '{root}/landing/sales/*.parquet'", root)
    for key, share in zip(KEYS, np.mean(shares, axis=0), strict=True):
        yield Figure(f"rows read for 1% of {key}, over the last ten updates", share, 0.25, ".1%")
    yield Figure("times that a row was written", rows_written(table) / (100 * rows), 4)
    yield Figure("seconds for all updates", seconds)

    overlay(root / "landing" / "sales", peer := root / "z_order")
    commit(peer, sorted(peer.glob("*.parquet")))
    start, groups = time.perf_counter(), WriterProperties(max_row_group_size=CLUSTERED_GROUP_ROWS, compression="ZSTD")
    DeltaTable(peer).optimize.z_order(KEYS, writer_properties=groups)
    yield Figure("delta-rs: seconds for one full Z-order at the end", time.perf_counter() - start)
    for key in KEYS:
        yield Figure(f"delta-rs: rows read for 1% of {key}, after it", share_read(peer, key, filters), form=".1%")


def auto(args: argparse.Namespace, root: Path) -> Iterator[Figure]:
    """The same rows under CLUSTER BY AUTO. From the 50th update on, a query on one column follows each."""
    rows, filters, column = round(200_000 * args.scale), hundredths(), KEYS[1]
    arena = arena_for("clustering", args, root, keys="AUTO")
    table = table_dir(arena.storage(PRODUCT), "sales")

    def sql(query: str) -> str:
        options = ("--project", root / "clustering", "--storage", arena.storage(PRODUCT), "--format", "jsonl")
        return arena.call(PRODUCT, args.bin, "sql", *options, query)[2]

    before = 1.0
    for update in range(100):
        data.land(root, "sales", update, sales(update, rows))
        arena.update(PRODUCT)
        if update == 49:
            before = share_read(table, column, filters)
        if update >= 49:
            sql("SELECT sum(amount) FROM sales WHERE {} BETWEEN {} AND {}".format(column, *filters[column][update]))
    check_rows(table, SALE, f"FROM '{root}/landing/sales/*.parquet'", root)
    choices = sql(
        "SELECT details:clustering_choice.keys AS keys FROM event_log() WHERE event_type = 'clustering_choice'"
    )
    if [json.loads(json.loads(line)["keys"]) for line in choices.splitlines()] != [[column]]:
        raise Failure(f"AUTO was to choose {column} once, and chose: {choices or 'nothing'}")
    yield Figure(f"rows read for 1% of {column}, before any query", before, form=".1%")
    yield Figure("and at the end, with that column chosen", share_read(table, column, filters), before / 2, ".1%")


def small_updates(args: argparse.Namespace, root: Path) -> Iterator[Figure]:
    """2,000 updates of 100 rows each. The landed files stay."""
    updates, arena = max(round(2000 * args.scale), 50), arena_for("small_updates", args, root)
    events = data.dirty_events(data.rng_for(12), data.Customers(), np.arange(updates * 100), updates * 50)
    table, seconds = table_dir(arena.storage(PRODUCT), "customer_events"), []
    for update, frame in enumerate(events.iter_slices(100)):
        data.land(root, "customers", update, frame, "json")
        seconds.append(arena.update(PRODUCT)[0] * 1000)
    check_rows(table, EVENT, f"FROM read_json('{root}/landing/customers/*.json')", root)
    early, late = statistics.median(seconds[10:30]), statistics.median(seconds[-20:])
    yield Figure(f"live files after {updates:,} updates", len(live_files(table)), 49, ".0f")
    yield Figure("median ms of updates 11 to 30", early)
    yield Figure("median ms of the last 20", late, 1.5 * early)
    yield Figure("mean ms of all", statistics.fmean(seconds))
    yield Figure("slowest ms of 20 more with nothing new", max(arena.update(PRODUCT)[0] * 1000 for _ in range(20)), 100)


def cdc_batches(args: argparse.Namespace, root: Path) -> Iterator[Figure]:
    """200 successive batches like cdc_update's. The peers are timed on the first."""
    workload, customers = WORKLOADS["cdc_update"], data.Customers()
    keys = workload.scaled(args.scale)
    arena = Arena(workload, keys, generated(workload, keys, args.cache), root, args.bin)
    arena.prepare([*args.peers, PRODUCT])

    def first_batch(who: str) -> float:
        arena.restore(who)
        return arena.update(who)[0]

    peer_seconds = min(first_batch(peer) for peer in args.peers for _ in range(2))
    seconds = [statistics.median(first_batch(PRODUCT) for _ in range(3))]
    for batch in range(1, 200):
        data.land_changes(root / "next", customers, keys + keys // 50, keys + 2 * (keys // 50), batch)
        flush(landed := root / "next" / "timed" / "landing" / "customers")
        for path in landed.iterdir():
            path.rename(root / "landing" / "customers" / path.name)
        seconds.append(arena.update(PRODUCT)[0])
    events = f"FROM '{root}/landing/customers/*.parquet'"
    latest = f"{events} SEMI JOIN (SELECT id, max(operation_date) AS operation_date {events} GROUP BY id) newest"
    query = f"{latest} USING (id, operation_date) WHERE operation <> 'DELETE'"
    check_rows(table_dir(arena.storage(PRODUCT), "customers"), CUSTOMER, query, root)
    yield Figure("seconds of the fastest peer", peer_seconds, form=".3f")
    yield Figure("seconds of the first batch", seconds[0], form=".3f")
    yield Figure("median of all", statistics.median(seconds), form=".3f")
    yield Figure("mean of all, upkeep included", statistics.fmean(seconds), 3 * seconds[0], ".3f")
    yield Figure(f"the slowest, batch {seconds.index(max(seconds)) + 1}", max(seconds), peer_seconds / 2, ".3f")


Benchmark = Callable[[argparse.Namespace, Path], Iterator[Figure]]


def arguments(benchmarks: list[Benchmark], about: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=about)
    commands = parser.add_subparsers(required=True)
    for benchmark in benchmarks:
        own = commands.add_parser(benchmark.__name__, help=benchmark.__doc__)
        own.set_defaults(benchmark=benchmark)
        add_options(own, runs=None)
        if benchmark is cdc_batches:
            own.add_argument("--peers", type=lambda text: text.split(","), default=PEERS[:3], help=",".join(PEERS[:3]))
    return parser.parse_args()


def main(benchmarks: list[Benchmark], about: str | None) -> int:
    args = arguments(benchmarks, about)
    print(f"{args.benchmark.__name__} at scale {args.scale:g}", flush=True)
    is_missed = False
    with tempfile.TemporaryDirectory(prefix="run-", dir=args.cache) as root:
        try:
            for figure in args.benchmark(args, Path(root)):
                print(figure, flush=True)
                is_missed |= figure.is_missed
        except Failure as failure:
            print(f"  FAIL {failure}")
            return 1
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main([clustering, auto, small_updates, cdc_batches], __doc__))
