#!/usr/bin/env python3
"""The TPC-H queries as materialized views, after a thousandth of the orders have come and gone; see README.md."""

from __future__ import annotations

import argparse
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench import PRODUCT, Arena, Failure, flush, generated, overlay
from options import parser_of
from workloads import WORKLOADS, tpch_queries

POLICIES = ("FULL", "INCREMENTAL STRICT", "AUTO")
MOST_AUTO_SLOWDOWN = 1.2
LEAST_SPEED_UP = {("newest", "q01"): 5, ("newest", "q06"): 5}


@dataclass
class Views:
    """Each query is a pipeline of its own over one storage, whose tables are linked."""

    arena: Arena

    def call(self, *arguments: str | Path) -> tuple[float, str]:
        storage = ("--storage", self.arena.storage(PRODUCT))
        seconds, _, output = self.arena.call(PRODUCT, str(self.arena.binary), *arguments, *storage)
        return seconds, output

    def project(self, name: str, query: str, policy: str) -> Path:
        (folder := self.arena.root / "projects" / name).mkdir(parents=True, exist_ok=True)
        unordered = re.sub(r"^ORDER BY .*", "", query, flags=re.MULTILINE | re.DOTALL)
        text = f"CREATE OR REFRESH MATERIALIZED VIEW {name} REFRESH POLICY {policy} AS {unordered}"
        (folder / "pipeline.sql").write_text(text)
        return folder

    def copy(self, source: Path, target: Path) -> None:
        shutil.rmtree(target, ignore_errors=True)
        overlay(source, target)
        flush(target)

    def change_orders(self, deleted: str) -> None:
        """A thousandth of the orders come again under new keys, and as many go, each with its line items."""
        last = int(self.call("sql", "--format", "csv", "SELECT max(o_orderkey) FROM orders")[1].split()[1])
        for table, key in (("orders", "o_orderkey"), ("lineitem", "l_orderkey")):
            copies = f"SELECT {key} + {last}, * EXCEPT ({key}) FROM {table} WHERE {key} % 1001 = 0"
            gone = f"{key} % 1001 = 1" if deleted == "spread" else f"{key} > {last - last // 1000}"
            self.call("sql", f"INSERT INTO {table} {copies}; DELETE FROM {table} WHERE {gone} AND {key} <= {last}")

    def refresh(self, name: str, query: str, runs: int) -> tuple[dict[str, float], bool]:
        """The best time under each policy, and whether AUTO was incremental. The view is put back for each run."""
        storage, saved = self.arena.storage(PRODUCT), self.arena.root / "saved"
        own = [Path("tables/main/default") / name, Path("pipelines") / name]
        best = dict.fromkeys(POLICIES, float("inf"))
        for run in range(runs):
            for policy in POLICIES:
                for folder in own:
                    self.copy(saved / folder, storage / folder)
                seconds, summary = self.call("run", project := self.project(name, query, policy))
                best[policy] = min(best[policy], seconds)
                is_incremental = " incremental " in summary
                if run == 0 and policy == "INCREMENTAL STRICT":
                    if not is_incremental and " up to date " not in summary:
                        raise Failure(f"{name} was not refreshed incrementally")
                    if "equals its query" not in (verdict := self.call("verify", project)[1]):
                        raise Failure(verdict)
        return best, is_incremental


def measure(views: Views, queries: dict[str, str], args: argparse.Namespace) -> bool:
    """Prints the figures, and says whether all targets are met."""
    storage, saved, is_met = views.arena.storage(PRODUCT), views.arena.root / "saved", True
    overlay(views.arena.inputs / "timed" / "storage", storage)
    for name, query in queries.items():
        views.call("run", views.project(name, query, "AUTO"))
    views.copy(storage, saved)
    for deleted in args.deleted:
        views.copy(saved, storage)
        views.change_orders(deleted)
        print(f"\nDeleted orders: {deleted}\n     recompute s  incremental s  speed-up    AUTO s  AUTO chose")
        for name, query in queries.items():
            times, is_incremental = views.refresh(name, query, args.runs)
            full, incremental, auto = times.values()
            is_missed = auto > MOST_AUTO_SLOWDOWN * full or full / incremental < LEAST_SPEED_UP.get((deleted, name), 0)
            is_met &= not is_missed
            notes = ("incremental" if is_incremental else "-") + ("  MISS" if is_missed else "")
            print(f"{name}{full:13.3f}{incremental:15.3f}{full / incremental:10.1f}{auto:10.3f}  {notes}", flush=True)
    return is_met


def main() -> int:
    parser = parser_of(__doc__)
    parser.add_argument("names", nargs="*", metavar="QUERY", help="q01 to q22; by default all")
    parser.add_argument("--tpch-queries", type=Path, metavar="FILE", required=True)
    parser.add_argument("--deleted", nargs="+", choices=["spread", "newest"], default=["spread", "newest"])
    args = parser.parse_args()
    workload = WORKLOADS["tpch"]
    orders = workload.scaled(args.scale)
    queries = tpch_queries(args.tpch_queries, orders)
    if unknown := set(args.names) - set(queries):
        parser.error(f"{args.tpch_queries} has no query named {min(unknown)}")
    inputs = generated(workload, orders, args.cache)
    with tempfile.TemporaryDirectory(prefix="run-", dir=args.cache) as root:
        views = Views(Arena(workload, orders, inputs, Path(root), args.bin))
        try:
            return int(not measure(views, {name: queries[name] for name in args.names or queries}, args))
        except Failure as failure:
            print(f"FAIL {failure}")
            return 1


if __name__ == "__main__":
    sys.exit(main())
