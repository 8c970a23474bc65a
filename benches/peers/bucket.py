#!/usr/bin/env python3
"""Time a workload with its source and storage on S3 and on disk, and count its requests. Exits 1 if a target is missed.

S3 is MinIO on loopback, behind a proxy that holds each request back.
"""

from __future__ import annotations

import argparse
import os
import shutil
import sys
from collections import Counter
from pathlib import Path

from bench import PRODUCT, Arena, Failure, Result, all_met, generated
from object_stores import BUCKET, Proxy, Server, bare_environment, minio
from options import at_least, one_of, parser_of
from workloads import UPDATES, WORKLOADS

MOST_EXTRA_SECONDS = {"cdc_update": 1.0}


class OnS3:
    """The arena's project, with a landing folder and a storage in the bucket."""

    def __init__(self, arena: Arena, server: Server, proxy: Proxy) -> None:
        self.arena, self.server, self.proxy, self.key = arena, server, proxy, arena.workload.name
        self.storage, self.cache = f"{self.key}/storage", arena.root / "cache"
        self.saved: dict[str, int] = {}

    def prepare(self) -> None:
        for phase in (self.arena.inputs / "base", self.arena.inputs / "timed"):
            self.server.put_folder(phase, self.key)
            if phase.name == "base" and phase.is_dir():
                self.update(self.cache)
        self.saved = self.server.sizes(self.storage)

    def restore(self) -> None:
        for name in self.server.sizes(self.storage).keys() - self.saved.keys():
            self.server.files.delete_file(f"{BUCKET}/{self.storage}/{name}")

    def update(self, cache: Path) -> tuple[float, int]:
        self.proxy.requests.clear()
        top, arena = f"{self.server.url}/{self.key}", self.arena
        options = ("--storage", f"{top}/storage", "--conf", f"source={top}/landing", "--cache", cache)
        return arena.call("on S3", str(arena.binary), "run", arena.root / self.key, *options)[:2]

    def requests(self) -> str:
        kinds = Counter(request.kind for request in self.proxy.requests)
        return f"{kinds.total()} requests: " + ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))

    def check(self) -> None:
        for name in self.server.sizes(self.storage):
            if not name.endswith(".run"):
                (copy := self.arena.storage("copy") / name).parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(self.server.get(f"{self.storage}/{name}"))
        if (found := self.arena.digests("copy")) != (wanted := self.arena.digests(PRODUCT)):
            raise Failure(f"S3 has {found}; the disk has {wanted}")
        shutil.rmtree(self.arena.storage("copy"))


def measure(name: str, args: argparse.Namespace, server: Server, proxy: Proxy, root: Path) -> bool:
    workload = WORKLOADS[name]
    size, disk, warm = workload.scaled(args.scale), Result(), Result()
    print(f"\n{name}: {size:,} {workload.unit}, {args.delay:g} ms added to each request", flush=True)
    arena = Arena(workload, size, generated(workload, size, args.cache), root, args.bin)
    remote = OnS3(arena, server, proxy)
    arena.prepare([PRODUCT])
    proxy.delay = 0
    remote.prepare()
    proxy.delay = args.delay / 1000
    os.sync()
    arena.race_updates({PRODUCT: disk}, args.runs)
    for _ in range(args.runs):
        remote.restore()
        warm.note("update", *remote.update(remote.cache))
    print(f"  {'on disk':20}{disk.seconds:7.3f} s {disk.peak_rss / 1e6:5.0f} MB")
    print(f"  {'on S3, warm cache':20}{warm.seconds:7.3f} s {warm.peak_rss / 1e6:5.0f} MB   {remote.requests()}")
    remote.check()
    seconds, rss = remote.update(remote.cache)
    print(f"  {'on S3, nothing new':20}{seconds:7.3f} s {rss / 1e6:5.0f} MB   {remote.requests()}")
    remote.restore()
    seconds, rss = remote.update(root / "empty-cache")
    print(f"  {'on S3, empty cache':20}{seconds:7.3f} s {rss / 1e6:5.0f} MB   {remote.requests()}")
    remote.check()
    extra, most = warm.seconds - disk.seconds, MOST_EXTRA_SECONDS.get(name)
    target = "" if most is None else f", of at most {most:g}{'' if extra <= most else '   MISSED'}"
    print(f"  S3 takes {extra:.3f} s longer{target}", flush=True)
    return most is None or extra <= most


def main() -> int:
    parser = parser_of(__doc__)
    parser.add_argument("workloads", nargs="*", type=one_of(UPDATES), metavar="WORKLOAD", default=["cdc_update"])
    parser.add_argument("--delay", type=at_least(0.0), default=20.0, help="milliseconds; the target is for 20")
    args = parser.parse_args()

    with minio() as server, Proxy(server.port) as proxy:
        variables = bare_environment() | server.variables(proxy.server_port)
        os.environ.clear()
        os.environ.update(variables)
        met = all_met(args.workloads, args.cache, lambda name, root: measure(name, args, server, proxy, root))
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
