#!/usr/bin/env python3
"""How much faster two cores are than one. Exits 1 if a workload gains too little."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path

from bench import Arena, Result, all_met, generated
from options import one_of, parser_of
from workloads import UPDATES, WORKLOADS

CORES = {"one": 1, "two": 2}
LEAST_GAIN = 1.7
BY_DEFAULT = ("ingest", "cdc_load", "cdc_update", "scd2_update", "view_refresh", "windows", "stream_join")


class Pinned(Arena):
    def update(self, who: str) -> tuple[float, int]:
        cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[: CORES[who]]))
        options = ("--storage", self.storage(who), "--conf", f"source={self.root / 'landing'}")
        command = (str(self.binary), "run", self.root / self.workload.name, *options)
        return self.call(who, "/usr/bin/env", "taskset", "--cpu-list", cores, *command)[:2]


def gains_enough(name: str, args: argparse.Namespace, root: Path) -> bool:
    workload, results = WORKLOADS[name], {who: Result() for who in CORES}
    size = workload.scaled(args.scale)
    arena = Pinned(workload, size, generated(workload, size, args.cache), root, args.bin)
    arena.prepare(list(results))
    arena.race_updates(results, args.runs)
    one, two = (result.seconds for result in results.values())
    is_missed = one / two < LEAST_GAIN
    print(f"{name:14}{one:8.3f} s{two:8.3f} s{one / two:7.2f}{'   MISSED' if is_missed else ''}", flush=True)
    return not is_missed


def main() -> int:
    parser = parser_of(__doc__)
    parser.add_argument("workloads", nargs="*", type=one_of(UPDATES), metavar="WORKLOAD", default=BY_DEFAULT)
    args = parser.parse_args()
    if len(os.sched_getaffinity(0)) < 2:
        parser.error("it needs two cores")
    print(f"{'':14}{'one core':>10}{'two':>10}{'gain':>7}")
    return int(not all_met(args.workloads, args.cache, lambda name, root: gains_enough(name, args, root)))


if __name__ == "__main__":
    sys.exit(main())
