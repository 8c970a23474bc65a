#!/usr/bin/env python3
"""What many tables, a long event log and a project's tests cost; see README.md."""

from __future__ import annotations

import json
import resource
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import Failure, all_met
from options import one_of, parser_of

MEDALLION = Path(__file__).resolve().parents[2] / "examples/medallion"
OPEN_FILES = 1024
KEYS = 20
EARLY_UPDATES = 20
SOURCE = "STREAM read_files('landing/{n}', format => 'json', schema => 'id INT, amount INT, seq INT')"
CHAIN = f"""
CREATE STREAMING TABLE raw_{{n}} AS SELECT * FROM {SOURCE};
CREATE STREAMING TABLE clean_{{n}} (CONSTRAINT positive EXPECT (amount > 0) ON VIOLATION DROP ROW)
AS SELECT id, amount, seq FROM STREAM(raw_{{n}});
CREATE STREAMING TABLE latest_{{n}};
AUTO CDC INTO latest_{{n}} FROM STREAM(clean_{{n}}) KEYS (id) SEQUENCE BY seq;
CREATE MATERIALIZED VIEW sums_{{n}} AS SELECT id % 3 AS kind, sum(amount) AS total FROM latest_{{n}} GROUP BY 1;
CREATE MATERIALIZED VIEW joined_{{n}} AS SELECT id, total FROM latest_{{n}} JOIN sums_{{n}} ON id % 3 = kind;
"""
CHAIN_TABLES = 5
TARGET = f"""
CREATE STREAMING TABLE latest_{{n}};
AUTO CDC INTO latest_{{n}} FROM {SOURCE} KEYS (id) SEQUENCE BY seq;
"""


@dataclass
class Timing:
    seconds: float
    rss: int
    output: str

    def flows_that_worked(self) -> int:
        return sum(not flow["up_to_date"] for flow in json.loads(self.output)["flows"])


@dataclass
class Project:
    binary: str
    folder: Path
    runs: int
    scale: float
    landed: int = 0

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def build(self, template: str, copies: int) -> Timing:
        """Defines the tables, and gives them their first rows."""
        (self.folder / "pipeline.sql").write_text("".join(template.format(n=n) for n in range(copies)))
        spec = {"name": "bench", "libraries": [{"glob": {"include": "pipeline.sql"}}]}
        (self.folder / "spark-pipeline.yml").write_text(json.dumps(spec))
        self.land(range(copies))
        return self.update()

    def land(self, sources: range) -> None:
        self.landed += 1
        rows = ({"id": key, "amount": key + self.landed, "seq": self.landed} for key in range(KEYS))
        text = "".join(json.dumps(row) + "\n" for row in rows)
        for source in sources:
            (folder := self.folder / "landing" / str(source)).mkdir(parents=True, exist_ok=True)
            (folder / f"{self.landed:06}.json").write_text(text)

    def call(self, *arguments: str) -> Timing:
        report, measure = self.folder / "measured", Path(__file__).with_name("measure.py")
        command = [sys.executable, str(measure), str(report), self.binary, *arguments]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=True)
        seconds, rss, status = report.read_text().split()
        if status != "0":
            raise Failure(f"deltaic {arguments[0]} ended with {status}: {done.stderr[-2000:]}")
        return Timing(float(seconds), int(rss), done.stdout)

    def update(self, expected_flows: int | None = None) -> Timing:
        timing = self.call("run", "--format", "json")
        if expected_flows not in (None, timing.flows_that_worked()):
            raise Failure(f"{timing.flows_that_worked()} flows had work, not {expected_flows}")
        return timing

    def median(self, call: Callable[[], Timing]) -> float:
        return statistics.median(call().seconds for _ in range(self.runs))


def idle(project: Project) -> tuple[str, bool]:
    project.build(CHAIN, chains := project.scaled(100 // CHAIN_TABLES))
    seconds = project.median(lambda: project.update(expected_flows=0))
    return f"{chains * CHAIN_TABLES} tables: {seconds * 1000:.0f} ms (target 250 ms)", seconds < 0.25


def validate(project: Project) -> tuple[str, bool]:
    project.build(CHAIN, chains := project.scaled(1000 // CHAIN_TABLES))
    seconds = project.median(lambda: project.call("validate"))
    return f"{chains * CHAIN_TABLES} stored tables: {seconds * 1000:.0f} ms (target 1 s)", seconds < 1


def wide(project: Project) -> tuple[str, bool]:
    first = project.build(TARGET, targets := project.scaled(10_000))
    timings = []
    for run in range(project.runs):
        project.land(changed := range(run % min(100, targets), targets, 100))
        timings.append(project.update(expected_flows=len(changed)))
    seconds, rss = statistics.median(it.seconds for it in timings), max(it.rss for it in timings)
    text = f"{targets} targets: {seconds:.2f} s, {rss / 1e6:.0f} MB (targets 15 s, 1 GB)"
    return f"{text}; the first load: {first.seconds:.1f} s, {first.rss / 1e6:.0f} MB", seconds < 15 and rss < 1e9


def history(project: Project) -> tuple[str, bool]:
    def after(updates: int) -> tuple[float, float]:
        for _ in range(updates):
            project.land(range(1))
            project.update(expected_flows=CHAIN_TABLES)
        return project.median(lambda: project.update(expected_flows=0)), project.median(lambda: project.call("status"))

    project.build(CHAIN, 2)
    first, total = project.scaled(EARLY_UPDATES), project.scaled(1000)
    early, late = after(first), after(total - first)
    pairs = list(zip(("run", "status"), early, late, strict=True))
    text = ", ".join(f"{name} {then * 1000:.0f} -> {now * 1000:.0f} ms" for name, then, now in pairs)
    return f"after {first} and {total} updates: {text}", all(now < then * 1.25 + 0.005 for _, then, now in pairs)


def tests(project: Project) -> tuple[str, bool]:
    seconds = project.median(lambda: project.call("test", str(MEDALLION)))
    return f"the medallion example: {seconds * 1000:.0f} ms (target 2 s)", seconds < 2


FIGURES = {figure.__name__: figure for figure in (idle, validate, wide, history, tests)}


def main() -> int:
    parser = parser_of(__doc__, runs=5)
    parser.add_argument("names", nargs="*", type=one_of(FIGURES), default=list(FIGURES), help=", ".join(FIGURES))
    args = parser.parse_args()
    most = min(OPEN_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def is_met(name: str, folder: Path) -> bool:
        text, is_within = FIGURES[name](Project(args.bin, folder, args.runs, args.scale))
        is_missed = not is_within and args.scale >= 1
        print(f"{name:9}{text}{'  MISS' if is_missed else ''}", flush=True)
        return not is_missed

    return int(not all_met(args.names, args.cache, is_met))


if __name__ == "__main__":
    sys.exit(main())
