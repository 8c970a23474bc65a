#!/usr/bin/env python3
"""JSON from Kafka into a table, beside Spark Structured Streaming on the same broker; see README.md."""

from __future__ import annotations

import dataclasses
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from confluent_kafka import Producer, admin

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples/debezium/servers"))

from bench import PRODUCT, Arena, Failure, Result, generated, show
from broker import Broker, free_ports, jars
from options import parser_of
from workloads import HERE, WORKLOADS

TOPIC, WARM_UP_TOPIC, PARTITIONS = "customers", "warm-up", 8
LEAST_RATIO = 2


class Race(Arena):
    def update(self, who: str) -> tuple[float, int]:
        if who != PRODUCT:
            return self.call_peer(who)
        options = ("--storage", self.storage(who), "--conf", f"brokers={os.environ['BENCH_KAFKA']}")
        return self.call(who, str(self.binary), "run", self.root / self.workload.name, *options)[:2]


def fill(broker: Broker, files: list[Path]) -> None:
    """A line is a record, with no key and no compression. The files take turns at the partitions."""
    settings: dict[str, Any] = {"bootstrap.servers": broker.address, "log_level": 0}
    client = admin.AdminClient(settings)
    for created in client.create_topics(
        [admin.NewTopic(name, PARTITIONS, 1) for name in (TOPIC, WARM_UP_TOPIC)]
    ).values():
        created.result()
    producer = Producer(settings | {"queue.buffering.max.messages": 0})
    for number, (topic, file) in enumerate([*((TOPIC, file) for file in files), (WARM_UP_TOPIC, files[0])]):
        for line in file.read_bytes().splitlines():
            producer.produce(topic, line, partition=number % PARTITIONS)
        producer.flush()
    os.sync()


def main() -> int:
    args = parser_of(__doc__).parse_args()
    size, results = WORKLOADS["ingest"].scaled(args.scale), {who: Result() for who in ("spark", PRODUCT)}
    inputs, workload = (
        generated(WORKLOADS["ingest"], size, args.cache),
        dataclasses.replace(WORKLOADS["ingest"], name="kafka_ingest"),
    )
    os.environ["BENCH_SPARK_JARS"] = ",".join(map(str, jars(HERE / "spark_kafka.xml").iterdir()))
    print(f"{workload.name}: {size:,} records in {PARTITIONS} partitions", flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="run-", dir=args.cache) as root,
        Broker(Path(root), free_ports(1)[0], options=()) as broker,
    ):
        os.environ["BENCH_KAFKA"] = broker.address
        fill(broker, sorted(inputs.rglob("*.json")))
        race = Race(workload, size, inputs, Path(root), args.bin)
        try:
            race.prepare(list(results))
            agreed = race.race_updates(results, args.runs)
            idle = min(race.update(PRODUCT)[0] for _ in range(5))
        except Failure as failure:
            print(f"FAIL {failure}")
            return 1
    show(results)
    ratio = results["spark"].seconds / results[PRODUCT].seconds
    is_missed = ratio < LEAST_RATIO and args.scale >= 1
    print(f"  both agree: {agreed}\n  with nothing new, {PRODUCT} takes {idle:.3f} s")
    print(f"spark / {PRODUCT} = {ratio:.2f} (target {LEAST_RATIO}){'  MISS' if is_missed else ''}")
    return int(is_missed)


if __name__ == "__main__":
    sys.exit(main())
