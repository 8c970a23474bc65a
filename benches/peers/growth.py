#!/usr/bin/env python3
"""See how ingestion grows with the files already read, and with the input. Exits 1 if a target is missed."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from pathlib import Path

from bench import PRODUCT, Arena, Failure, Result, all_met, generated
from data import Customers, dirty_events, land, rng_for, slices
from options import one_of, parser_of
from workloads import HERE, WORKLOADS

FILES_READ = 100_000
GROWN = ("ingest", "ingest_csv", "ingest_nested")
SMALL_SHARE = 1 / 3  # of the workload's own size
MOST_MB = 500


def report(what: str, figure: float, target: str, is_met: bool) -> bool:
    print(f"  {what:44}{figure:9.2f}   {target}{'' if is_met else '   MISSED'}", flush=True)
    return is_met


def one_new_file(args: argparse.Namespace, root: Path) -> bool:
    """The listing is that of `find`, which like any update must ask for each file's size and time."""
    count = round(FILES_READ * args.scale)
    print(f"\n{count:,} files read, and one new", flush=True)
    arena, folder = Arena(WORKLOADS["noop"], count, root, root, args.bin), root / "landing" / "customers"
    shutil.copytree(HERE / "pipelines" / "noop", root / "noop")
    [(_, seconds)] = slices(10, 1)
    events = dirty_events(rng_for(3), Customers(), seconds, 5)
    land(root, "customers", 0, events, "json")
    content = (folder / "00000.json").read_bytes()
    for number in range(1, count):
        (folder / f"{number:05}.json").write_bytes(content)
    arena.update(PRODUCT)
    os.sync()

    before = arena.digests(PRODUCT)["customer_events"].rows
    find, listings, updates = shutil.which("find") or "find", [], []
    for run in range(args.runs):
        (folder / f"new-{run}.json").write_bytes(content)
        listings.append(arena.call("find", find, folder, "-fprintf", os.devnull, "%s %T@ %p")[0])
        updates.append(arena.update(PRODUCT)[0])
    if (rows := arena.digests(PRODUCT)["customer_events"].rows) * count != before * (count + args.runs) or not rows:
        raise Failure(f"{count:,} files gave {before:,} rows, and {args.runs} more like them made {rows:,}")
    print(f"  listing {min(listings):.3f} s, update {min(updates):.3f} s")
    ratio = min(updates) / min(listings)
    return report("update / listing", ratio, "under 2", ratio < 2)


def first_load(name: str, size: int, args: argparse.Namespace, root: Path) -> Result:
    workload, result = WORKLOADS[name], Result()
    (folder := root / f"{name}-{size}").mkdir()
    arena = Arena(workload, size, generated(workload, size, args.cache), folder, args.bin)
    arena.prepare([PRODUCT])
    agreed = arena.race_updates({PRODUCT: result}, args.runs)
    print(f"  {size:,} {workload.unit}: {result.seconds:.3f} s, {result.peak_rss / 1e6:.0f} MB; {agreed}", flush=True)
    shutil.rmtree(folder)
    return result


def ten_times(name: str, args: argparse.Namespace, root: Path) -> bool:
    print(f"\n{name}, and ten times the input", flush=True)
    size = WORKLOADS[name].scaled(args.scale * SMALL_SHARE)
    small, large = (first_load(name, size * times, args, root) for times in (1, 10))
    ratio, peak = large.seconds / small.seconds, large.peak_rss / 1e6
    is_linear = report("time, as a multiple", ratio, "at most 11", ratio <= 11)
    return report("peak MB", peak, f"under {MOST_MB}", peak < MOST_MB) and is_linear


def main() -> int:
    known = ("files", *GROWN)
    parser = parser_of(__doc__)
    parser.add_argument("checks", nargs="*", type=one_of(known), default=known[:2], help=", ".join(known))
    args = parser.parse_args()

    def is_met(check: str, root: Path) -> bool:
        return one_new_file(args, root) if check == "files" else ten_times(check, args, root)

    return int(not all_met(args.checks, args.cache, is_met))


if __name__ == "__main__":
    sys.exit(main())
