#!/usr/bin/env python3
"""`cdc_load` under `--engine spark`, with one worker and with two, and as its input grows tenfold; see README.md."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from bench import PRODUCT, Arena, Failure, Result, generated
from growth import report
from options import at_least, parser_of
from workloads import HERE, WORKLOADS

WORKLOAD = WORKLOADS["cdc_load"]
ON_SPARK = "on-spark"
MOST_GROWTH = 1.25


@contextmanager
def cluster(workers: int) -> Iterator[tuple[str, Path]]:
    """Its address, and the folder of its logs."""
    script = 'echo "$SPARK_REMOTE"; echo "$SPARK_LOG_DIR"; cat'
    command = [str(HERE.parents[1] / "tests/interop/with-spark"), "--workers", str(workers), "sh", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout
        remote, logs = (holder.stdout.readline().strip() for _ in range(2))
        if not remote:
            raise Failure("the cluster did not start")
        yield remote, Path(logs)


def returned_bytes(logs: Path) -> int:
    """All that tasks have sent to the Connect server, which is Spark's own driver."""
    events = "".join(file.read_text() for file in logs.glob("eventlog*/events*"))
    return sum(map(int, re.findall(r'"Result Size":(\d+)', events)))


@dataclass
class Engines(Arena):
    remote: str = ""
    # The most memory of `deltaic` itself, and of its Spark Connect client.
    peaks: dict[str, int] = field(default_factory=dict)

    def update(self, who: str) -> tuple[float, int]:
        if who == PRODUCT:
            return super().update(who)
        command = [str(self.binary), "run", str(self.root / WORKLOAD.name), f"--storage={self.storage(who)}"]
        command += [f"--conf=source={self.root / 'landing'}", "--engine=spark", f"--conf=spark.remote={self.remote}"]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as driver:
            while driver.poll() is None:
                self.note_peaks(driver.pid)
                time.sleep(0.02)
            seconds, said = time.perf_counter() - start, driver.communicate()[1]
        if driver.returncode:
            raise Failure(f"the update on Spark exited with {driver.returncode}: {said[-1500:]}")
        return seconds, sum(self.peaks.values())

    def note_peaks(self, driver: int) -> None:
        """What `wait` reports is the larger of the two, and the client's would hide the other's growth."""
        with suppress(OSError):
            children = [pid for it in Path(f"/proc/{driver}/task").glob("*/children") for pid in it.read_text().split()]
            for name, process in [("engine", str(driver)), *(("client", child) for child in children)]:
                if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text()):
                    self.peaks[name] = max(self.peaks.get(name, 0), int(peak[1]) * 1024)


def load(size: int, remote: str, logs: Path, args: argparse.Namespace) -> int:
    """Prints one line, and gives the peak of the driver's engine."""
    results, before = {PRODUCT: Result(), ON_SPARK: Result()}, returned_bytes(logs)
    with tempfile.TemporaryDirectory(prefix="run-", dir=args.cache) as root:
        arena = Engines(WORKLOAD, size, generated(WORKLOAD, size, args.cache), Path(root), args.bin, remote)
        arena.prepare(list(results))
        arena.race_updates(results, args.runs)
    engine, client = (arena.peaks[name] for name in ("engine", "client"))
    print(
        f"  {size:>11,} events: {results[ON_SPARK].seconds:6.2f} s; driver {engine / 1e6:.0f} MB and its client "
        f"{client / 1e6:.0f} MB; tasks returned {(returned_bytes(logs) - before) / args.runs / 1e3:.0f} kB. "
        f"Native {results[PRODUCT].seconds:.2f} s, {results[PRODUCT].peak_rss / 1e6:.0f} MB",
        flush=True,
    )
    return engine


def main() -> int:
    parser = parser_of(__doc__, runs=2, scale=3.0)
    parser.add_argument("--workers", type=at_least(1), nargs="+", default=[1, 2], help="a cluster is started for each")
    args = parser.parse_args()
    os.environ.setdefault("DELTAIC_PYTHON", sys.executable)

    met, size = [], WORKLOAD.scaled(args.scale / 10)
    for workers in args.workers:
        print(f"\nWorkers of one core: {workers}", flush=True)
        try:
            with cluster(workers) as (remote, logs):
                small, large = (load(size * times, remote, logs, args) for times in (1, 10))
        except Failure as failure:
            print(f"  FAIL {failure}")
            return 1
        growth = large / small
        met.append(report("the driver's memory, as a multiple", growth, f"under {MOST_GROWTH}", growth < MOST_GROWTH))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
