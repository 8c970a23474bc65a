#!/usr/bin/env python3
"""Time deltaic against hand-written peers on the same work, and check that the results agree; see README.md."""

from __future__ import annotations

import argparse
import hashlib
import importlib.metadata
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from data import TPCH_ORDERS, TPCH_TABLES
from delta_log import live_files, table_dir
from options import add_options
from verify import Digest, Rows, digest, rows_differ
from workloads import BY_DEFAULT, HERE, WORKLOADS, Workload, bind_tables, tpch_queries

PRODUCT = "deltaic"
PEERS = ("duckdb", "polars", "merge", "spark")
PACKAGES = ["duckdb", "polars", "deltalake", "pyspark"]


class Failure(Exception):
    """A contender failed, or the results disagree."""


@dataclass
class Result:
    """One contender's runs of one workload."""

    times: dict[str, list[float]] = field(default_factory=dict)  # by query, or under "update"
    peak_rss: int = 0
    bytes_written: int = 0

    def note(self, part: str, seconds: float, rss: int) -> None:
        self.times.setdefault(part, []).append(seconds)
        self.peak_rss = max(self.peak_rss, rss)

    @property
    def seconds(self) -> float:
        return statistics.geometric_mean(min(runs) for runs in self.times.values())

    @property
    def median(self) -> float:
        return statistics.geometric_mean(statistics.median(runs) for runs in self.times.values())


def generated(workload: Workload, size: int, cache: Path) -> Path:
    """The workload's inputs, made once for each size and version of data.py."""
    version = hashlib.sha256((HERE / "data.py").read_bytes()).hexdigest()[:8]
    folder = cache / f"{workload.name}-{size}-{version}"
    if not folder.is_dir():
        print(f"generating {folder}", file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory(prefix="partial-", dir=cache) as partial:
            (out := Path(partial) / "data").mkdir()
            workload.generate(out, size)
            flush(out)
            if not folder.is_dir():  # Another run may have finished first.
                out.rename(folder)
    return folder


def overlay(source: Path, target: Path) -> None:
    """Lays `source` over `target`. Nobody writes into a Parquet or landed file, so those are linked."""

    def place(old: str, new: str) -> None:
        (os.link if old.endswith(".parquet") or source.name == "landing" else shutil.copy2)(old, new)

    target.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, copy_function=place, dirs_exist_ok=True)


def flush(folder: Path) -> None:
    """Puts our own writes on disk, so that no contender's fsync pays for them."""
    for path in [*folder.rglob("*"), folder]:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


def listing(folder: Path) -> set[tuple[Path, int, int]]:
    return {(path, (info := path.stat()).st_size, info.st_mtime_ns) for path in folder.rglob("*") if path.is_file()}


@dataclass
class Arena:
    """One workload in a scratch folder: a landing folder that all share, and a storage for each contender."""

    workload: Workload
    size: int
    inputs: Path
    root: Path
    binary: str | None

    def storage(self, who: str) -> Path:
        return self.root / who / "storage"

    def call(self, who: str, *command: str | Path, stdin: str = "") -> tuple[float, int, str]:
        """Returns the whole process's seconds, its peak RSS and its standard output."""
        report = self.root / "measured"
        report.unlink(missing_ok=True)
        done = subprocess.run(
            [sys.executable, "-I", "-S", HERE / "measure.py", report, *command],
            input=stdin, capture_output=True, text=True, errors="replace", cwd=self.root, check=False,
        )  # fmt: skip
        if not report.exists():
            raise Failure(f"{who} did not start: {done.stderr.strip()[-300:]}")
        seconds, rss, status = report.read_text().split()
        if int(status):
            raise Failure(f"{who} exited with {status}: {done.stderr.strip()[-1500:]}")
        return float(seconds), int(rss), done.stdout

    def call_peer(self, who: str, stdin: str = "") -> tuple[Any, int]:
        """Returns what the peer reports, timed by its own clock, and its peak RSS."""
        arguments = (who, self.workload.name, self.root / "landing", self.storage(who))
        _, rss, output = self.call(who, sys.executable, HERE / "peer.py", *arguments, stdin=stdin)
        return json.loads(output.splitlines()[-1]), rss

    def update(self, who: str) -> tuple[float, int]:
        if who != PRODUCT:
            return self.call_peer(who)
        options = ("--storage", self.storage(who), "--conf", f"source={self.root / 'landing'}")
        return self.call(who, str(self.binary), "run", self.root / self.workload.name, *options)[:2]

    def prepare(self, contenders: list[str]) -> None:
        """Each contender builds its own base state, untimed. Then the timed inputs arrive."""
        if (project := HERE / "pipelines" / self.workload.name).is_dir():
            shutil.copytree(project, self.root / project.name)
        for phase in (self.inputs / "base", self.inputs / "timed"):
            overlay(phase / "landing", self.root / "landing")
            for who in contenders:
                overlay(phase / "storage", self.storage(who))
                if phase.name == "base" and phase.is_dir():
                    self.update(who)
        for who in contenders:
            self.storage(who).rename(self.root / who / "saved")
        flush(self.root)

    def restore(self, who: str) -> None:
        if self.storage(who).exists():
            shutil.rmtree(self.storage(who))
        overlay(self.root / who / "saved", self.storage(who))
        flush(self.storage(who))

    def digests(self, who: str) -> dict[str, Digest]:
        found = {}
        for name, columns in self.workload.tables.items():
            try:
                found[name] = digest(table_dir(self.storage(who), name), columns, delta=who != "spark")
            except Exception as error:
                raise Failure(f"cannot read {who}'s {name}: {error}") from error
        return found

    def race_updates(self, results: dict[str, Result], runs: int) -> str:
        """Contenders take turns, so that a busy spell hits them alike. Returns what they agreed on."""
        first = next(iter(results))
        want: dict[str, Digest] = {}
        for run in range(runs):
            for who, result in results.items():
                self.restore(who)
                before = listing(self.storage(who))
                result.note("update", *self.update(who))
                result.bytes_written = sum(size for _, size, _ in listing(self.storage(who)) - before)
                if run == 0 or who == PRODUCT:
                    for name, got in self.digests(who).items():
                        if got != want.setdefault(name, got):
                            raise Failure(f"{name} disagrees: {who} has {got}; {first} has {want[name]}")
                        if not got.rows:
                            raise Failure(f"{who}'s {name} is empty")
        return ", ".join(f"{name} {found.rows:,} rows" for name, found in want.items())

    def answers(self, who: str, queries: dict[str, str]) -> Iterator[tuple[str, float, int, Rows]]:
        """Each query's name, seconds, peak RSS and rows."""
        tables = {name: table_dir(self.storage(who), name) for name in TPCH_TABLES}
        if who != PRODUCT:
            spelled = {name: f"read_parquet({live_files(table)})" for name, table in tables.items()}
            answers, rss = self.call_peer(who, json.dumps([bind_tables(sql, spelled) for sql in queries.values()]))
            yield from ((name, seconds, rss, rows) for name, (seconds, rows) in zip(queries, answers, strict=True))
            return
        spelled = {name: f"delta.`{table}`" for name, table in tables.items()}
        for name, sql in queries.items():
            command = (str(self.binary), "sql", "--format", "jsonl", bind_tables(sql, spelled))
            seconds, rss, output = self.call(f"{who} on {name}", *command)
            try:
                rows = [list(json.loads(line).values()) for line in output.split("\n") if line]
            except (ValueError, AttributeError) as error:
                raise Failure(f"{who} answered {name} with other than JSON lines: {output[:200]!r}") from error
            yield name, seconds, rss, rows

    def race_queries(self, results: dict[str, Result], runs: int, queries: dict[str, str]) -> str:
        want: dict[str, Rows] = {}
        for who in results:
            self.restore(who)
        for _ in range(runs):
            for who, result in results.items():
                for name, seconds, rss, rows in self.answers(who, queries):
                    result.note(name, seconds, rss)
                    if difference := rows_differ(want.setdefault(name, rows), rows):
                        raise Failure(f"{name} disagrees: {who} has {difference}")
        return f"{len(want)} answers, {sum(map(len, want.values())):,} rows"


def show(results: dict[str, Result]) -> None:
    parts = list(next(iter(results.values())).times)
    if len(parts) > 1:
        print(" " * 10 + "".join(f"{who:>10}" for who in results))
        for part in parts:
            print(f"  {part:8}" + "".join(f"{min(result.times[part]):10.3f}" for result in results.values()))
        print("  geometric mean:")
    print(f"  {'':8}{'best s':>10}{'median s':>10}{'peak RSS MB':>13}{'written MB':>12}")
    for who, r in results.items():
        print(f"  {who:8}{r.seconds:10.3f}{r.median:10.3f}{r.peak_rss / 1e6:13.0f}{r.bytes_written / 1e6:12.2f}")


def run_workload(workload: Workload, args: argparse.Namespace) -> dict[str, Any]:
    """Prints the workload's figures and returns them for --json."""
    size = workload.scaled(args.scale)
    report: dict[str, Any] = {"size": size, "unit": workload.unit, "ratio": None, "error": None}
    print(f"\n{workload.name}: {size:,} {workload.unit}", flush=True)
    peers = [peer for peer in workload.peers if peer in args.peers]
    results = {who: Result() for who in [*peers, *([PRODUCT] if args.bin else [])]}
    try:
        if not peers:
            raise Failure(f"none of the chosen peers runs it; it has {', '.join(workload.peers)}")
        inputs = generated(workload, size, args.cache)
        with tempfile.TemporaryDirectory(prefix="run-", dir=args.cache) as root:
            arena = Arena(workload, size, inputs, Path(root), args.bin)
            arena.prepare(list(results))
            if workload.tables:
                agreed = arena.race_updates(results, args.runs)
            else:
                agreed = arena.race_queries(results, args.runs, tpch_queries(args.tpch_queries, size))
    except Failure as failure:
        print(f"  FAIL {failure}", flush=True)
        return report | {"error": str(failure)}
    show(results)
    print(f"  {'all agree' if len(results) > 1 else 'nothing to compare with'}: {agreed}", flush=True)
    report["fastest_peer"] = fastest = min(peers, key=lambda peer: results[peer].seconds)
    report["results"] = {who: {"seconds": result.seconds, **vars(result)} for who, result in results.items()}
    if args.bin:
        report["ratio"] = results[fastest].seconds / results[PRODUCT].seconds
        print(f"  {fastest} / {PRODUCT} = {report['ratio']:.3f}", flush=True)
    return report


def environment() -> dict[str, Any]:
    packages = {package.name.lower(): package.version for package in importlib.metadata.distributions()}
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    versions = {name: packages[name] for name in PACKAGES if name in packages}
    return {"machine": platform.machine(), "cores": cores, "load": round(os.getloadavg()[0], 1), **versions}


def arguments() -> argparse.Namespace:
    parser = add_options(argparse.ArgumentParser(description=__doc__), binary=str)
    parser.add_argument(
        "workloads", nargs="*", metavar="WORKLOAD", help=f"{', '.join(WORKLOADS)}; default: {', '.join(BY_DEFAULT)}"
    )
    parser.add_argument("--peers", type=lambda text: text.split(","), default=PEERS[:3], help=",".join(PEERS))
    parser.add_argument("--min-ratio", type=float, help="exit 1 if any workload's ratio is lower")
    parser.add_argument("--json", type=Path, help="also write every figure to this file")
    parser.add_argument("--tpch-queries", type=Path, metavar="FILE", help="the queries that `tpch` runs")
    args = parser.parse_args()
    for kind, given, known in (("workload", args.workloads, WORKLOADS), ("peer", args.peers, PEERS)):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"no {kind} named {unknown[0]!r}; there are {', '.join(known)}")
    if "tpch" in args.workloads:
        if not (args.tpch_queries and args.tpch_queries.is_file()):
            parser.error("tpch needs --tpch-queries FILE; README.md describes the file")
        if not tpch_queries(args.tpch_queries, TPCH_ORDERS):
            parser.error(f"{args.tpch_queries} holds no query that follows a line such as `-- q01` and ends with `;`")
    return args


def all_met(names: Iterable[str], cache: Path, is_met: Callable[[str, Path], bool]) -> bool:
    """Takes each measurement in a folder of its own. One that fails does not stop the others."""
    met = []
    for name in names:
        with tempfile.TemporaryDirectory(prefix="run-", dir=cache) as root:
            try:
                met.append(is_met(name, Path(root)))
            except Failure as failure:
                print(f"  FAIL {failure}")
                met.append(False)
    return all(met)


def main() -> int:
    args = arguments()
    found = shutil.which(args.bin)
    machine = environment()
    print(", ".join(f"{key} {value}" for key, value in machine.items()))
    print("Peers' times leave out Python and JVM start-up and imports; deltaic's is its whole process.")
    if not found:
        print(f"No binary at {args.bin}: peers only.")
    args.bin = found and os.path.abspath(found)

    names = args.workloads or [name for name in BY_DEFAULT if set(WORKLOADS[name].peers) & set(args.peers)]
    reports = {name: run_workload(WORKLOADS[name], args) for name in names}
    failed = [name for name, report in reports.items() if report["error"]]
    ratio = min(report["ratio"] for report in reports.values()) if args.bin and not failed else None
    if args.json:
        whole = {"environment": machine, "scale": args.scale, "runs": args.runs, "workloads": reports, "ratio": ratio}
        args.json.write_text(json.dumps(whole, indent=1) + "\n")

    print()
    too_slow = args.min_ratio is not None and (ratio is None or ratio < args.min_ratio)
    if failed:
        print(f"FAIL {', '.join(failed)}")
    elif too_slow:
        print(f"FAIL --min-ratio {args.min_ratio:g} is not met")
    print("ratio none" if ratio is None else f"ratio {ratio:.3f}")
    return 1 if failed or too_slow else 0


if __name__ == "__main__":
    sys.exit(main())
