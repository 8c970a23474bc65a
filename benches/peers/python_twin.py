#!/usr/bin/env python3
"""What `cdc_load` costs more in Python than in SQL, for the same tables; see README.md."""

from __future__ import annotations

import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench import Arena, Failure, Result, generated, show
from options import parser_of
from workloads import HERE, WORKLOADS

PROJECTS = {"sql": "cdc_load", "python": "cdc_load_python"}
MOST_EXTRA_SECONDS = 1.5


@dataclass
class Twins(Arena):
    def update(self, who: str) -> tuple[float, int]:
        options = ("--storage", self.storage(who), "--conf", f"source={self.root / 'landing'}")
        return self.call(who, str(self.binary), "run", HERE / "pipelines" / PROJECTS[who], *options)[:2]


def main() -> int:
    args = parser_of(__doc__).parse_args()
    os.environ.setdefault("DELTAIC_PYTHON", sys.executable)
    workload, results = WORKLOADS["cdc_load"], {who: Result() for who in PROJECTS}
    size = workload.scaled(args.scale)
    with tempfile.TemporaryDirectory(prefix="run-", dir=args.cache) as root:
        twins = Twins(workload, size, generated(workload, size, args.cache), Path(root), args.bin)
        try:
            twins.prepare(list(results))
            agreed = twins.race_updates(results, args.runs)
        except Failure as failure:
            print(f"FAIL {failure}")
            return 1
    show(results)
    extra = results["python"].seconds - results["sql"].seconds
    is_missed = extra > MOST_EXTRA_SECONDS and args.scale >= 1
    print(f"  both agree: {agreed}")
    print(f"Python takes {extra:.2f} s longer (target {MOST_EXTRA_SECONDS} s){'  MISS' if is_missed else ''}")
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main())
