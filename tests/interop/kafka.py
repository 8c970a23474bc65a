#!/usr/bin/env python3
"""Kafka as a source and as a sink, against a real broker."""

from __future__ import annotations

import functools
import json
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import debian
from kafka_cluster import PASSWORD, STORE_PASSWORD, USER, cluster, running
from python_host import PATIENCE_SECONDS, Project, main, wait_for

Options = dict[str, object]

PLAIN = "kafkashaded.org.apache.kafka.common.security.plain.PlainLoginModule"
SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule"


def read(topic: str | None, options: Options | None = None, **more: object) -> str:
    given = {"bootstrapServers": cluster().address, "subscribe": topic, **(options or {}), **more}
    texts = {
        key: str(value).replace("\\", "\\\\").replace("'", "\\'") for key, value in given.items() if value is not None
    }
    return "read_kafka(" + ", ".join(f"`{key}` => '{text}'" for key, text in texts.items()) + ")"


def stream(project: Project, topic: str | None, options: Options | None = None, **more: object) -> None:
    """Makes `t` a table of the topic's numbers."""
    source = read(topic, {"startingOffsets": "earliest", **(options or {})}, **more)
    project.write(f"CREATE STREAMING TABLE t AS SELECT int(string(value)) AS n FROM STREAM {source}", "pipeline.sql")


def cells(project: Project, query: str) -> list[list[Any]]:
    return [list(json.loads(line).values()) for line in project.call("sql", "--format=jsonl", query)[0].splitlines()]


def numbers(project: Project, source: str = "t") -> list[int]:
    column = "int(string(value))" if source.startswith("read_kafka") else "n"
    return sorted(number for (number,) in cells(project, f"SELECT {column} FROM {source}"))


def updated(project: Project, *arguments: str) -> list[int]:
    project.call("run", *arguments)
    return numbers(project)


def fails(project: Project, words: str, *arguments: str, status: int = 1) -> str:
    """For good: nothing is tried again."""
    said = project.call(*(arguments or ["run"]), status=status)[1]
    assert words in said and "tried again" not in said, said
    return said


@contextmanager
def continuously(project: Project) -> Iterator[subprocess.Popen[str]]:
    with project.start("run", "--continuous", "--conf=deltaic.retry.firstWait=100ms") as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_numbers(project: Project, wanted: range) -> None:
    wait_for("the table", lambda: not project.has_no_table())
    wait_for(f"the numbers of {wanted}", lambda: numbers(project) == list(wanted))


def records_become_rows(project: Project) -> None:
    kafka = cluster()
    kafka.create("rows", 2)
    kafka.create("stamped", settings={"message.timestamp.type": "LogAppendTime"})
    kafka.send("rows", ["é"], key=b"\xff\x00", timestamp=1_700_000_000_123, headers=[("a", b"1"), ("a", None)])
    kafka.send("rows", [None, ""], key=b"", partition=1, timestamp=1)
    kafka.send("stamped", [1], timestamp=1)
    headers = [{"key": "a", "value": "31"}, {"key": "a", "value": None}]
    assert cells(project, f"SELECT * FROM {read('rows', includeHeaders=True)} ORDER BY 4, 5") == [
        ["ff00", "c3a9", "rows", 0, 0, "2023-11-14 22:13:20.123000", 0, headers],
        ["", None, "rows", 1, 0, "1970-01-01 00:00:00.001000", 0, None],
        ["", "", "rows", 1, 1, "1970-01-01 00:00:00.001000", 0, None],
    ]
    assert cells(project, f"SELECT count(*), count(headers) FROM {read('rows, stamped')}") == [[4, 0]]
    assert cells(project, f"SELECT timestampType, year(timestamp) > 1970 FROM {read('stamped')}") == [[1, True]]


def a_header_key_that_is_no_text_is_named(project: Project) -> None:
    cluster().create("keys")
    cluster().send_header_key("keys", b"\xff")
    said = fails(project, "offset 0 of partition 0", "sql", f"SELECT * FROM {read('keys', includeHeaders=True)}")
    assert "not UTF-8" in said and "panicked" not in said, said
    assert cells(project, f"SELECT offset FROM {read('keys')}") == [[0]]


def every_codec_is_read(project: Project) -> None:
    kafka, codecs = cluster(), ["none", "gzip", "snappy", "lz4", "zstd"]
    kafka.create("codecs")
    for at, codec in enumerate(codecs):
        kafka.send("codecs", [f"{at:0200}"] * 100, kafka.producer({"compression.type": codec}))
    assert numbers(project, read("codecs")) == sorted(list(range(len(codecs))) * 100)


def a_batch_is_read_between_its_bounds(project: Project) -> None:
    kafka = cluster()
    kafka.create("bounds", 2)
    producer = kafka.producer({"linger.ms": 0})
    for number in range(10):
        kafka.send("bounds", [number], producer, partition=number // 5, timestamp=1000 * (number + 1))

    def each(first: int, second: int) -> str:
        return json.dumps({"bounds": {0: first, 1: second}})

    for options, wanted in list[tuple[Options, list[int]]]([
        ({"startingOffsets": each(3, -2), "endingOffsets": each(-1, 2)}, [3, 4, 5, 6]),
        ({"startingTimestamp": 4500, "endingTimestamp": 8000}, [4, 5, 6]),
        ({"startingOffsetsByTimestamp": each(2000, 10000), "endingOffsetsByTimestamp": each(3000, 99999)}, [1, 9]),
        ({"startingTimestamp": 9000, "startingOffsetsByTimestampStrategy": "latest"}, [8, 9]),
        ({"subscribe": None, "assign": '{"bounds": [1]}'}, [5, 6, 7, 8, 9]),
        ({"subscribe": None, "subscribePattern": "b.*s|ound"}, list(range(10))),
        ({"endingOffsets": each(1, 99), "failOnDataLoss": False}, [0, 5, 6, 7, 8, 9]),
    ]):  # fmt: skip
        assert numbers(project, read("bounds", options)) == wanted, options
    for options, words in list[tuple[Options, str]]([
        ({"startingTimestamp": 9000}, "partition 0 of `bounds` has no record as late"),
        ({"startingOffsets": '{"bounds": {"0": 1}}'}, "lack partition 1 of `bounds`"),
        ({"startingOffsets": each(3, 3), "endingOffsets": each(2, 4)}, "from offset 3, and only up to 2"),
        ({"endingOffsets": each(1, 99)}, "KAFKA_DATA_LOSS"),
        ({"subscribe": None, "assign": '{"bounds": [2]}'}, "there is no partition 2 of `bounds`"),
    ]):  # fmt: skip
        fails(project, words, "sql", f"SELECT * FROM {read('bounds', options)}")


def a_stream_starts_at_the_end_and_takes_new_partitions_whole(project: Project) -> None:
    kafka = cluster()
    kafka.create("grow-a")
    kafka.send("grow-a", [0])
    stream(project, None, subscribePattern="grow-.*", startingOffsets=None)
    assert updated(project) == []
    kafka.send("grow-a", [1])
    kafka.grow("grow-a", 2)
    kafka.send("grow-a", [2], partition=1)
    kafka.create("grow-b")
    kafka.send("grow-b", [3])
    assert updated(project) == [1, 2, 3]
    assert project.worked() == []
    fails(project, "set `startingOffsets` to 'earliest'", "run", "--full-refresh-all", status=2)
    stream(project, "grow-a")
    fails(project, "has read kafka:grow-.*, and now reads kafka:grow-a", status=2)
    assert "the topic `grow-b`, which it no longer reads" in project.call("run", "--full-refresh-all")[1]
    assert numbers(project) == [0, 1, 2]


def commits_are_cut_and_can_be_rewound(project: Project) -> None:
    kafka = cluster()
    kafka.create("cut", 3)
    for partition, values in enumerate([range(1), range(1, 8), range(8, 25)]):
        kafka.send("cut", values, partition=partition)
    stream(project, "cut", maxOffsetsPerTrigger=10)
    assert updated(project) == list(range(25))
    metrics = "details:flow_progress.metrics"
    batches = f"SELECT int({metrics}.num_output_rows), int({metrics}.backlog_records) FROM event_log()"
    assert cells(project, f"{batches} WHERE level = 'METRICS' ORDER BY 2 DESC") == [[10, 15], [10, 5], [5, 0]]
    assert "have not expired" in project.call("rewind", "--table=t", "--to=0")[1]
    assert len(numbers(project)) == 10
    assert updated(project) == list(range(25))
    assert updated(project, "--full-refresh-all") == list(range(25))


def only_committed_transactions_are_read(project: Project) -> None:
    kafka = cluster()
    kafka.create("txn")
    first, second = (kafka.producer({"transactional.id": name}) for name in "ab")
    for producer in (first, second):
        producer.init_transactions()
    stream(project, "txn", maxOffsetsPerTrigger=1)
    for values, ends in [([1, 2], first.commit_transaction), ([-1, -2], first.abort_transaction)]:
        first.begin_transaction()
        kafka.send("txn", values, first)
        ends()
        wait_for("the commit", lambda: updated(project) == [1, 2])
    # What is stable now ends with an aborted record, whose marker comes after the open transaction's start.
    for producer, value in [(first, -3), (second, 3)]:
        producer.begin_transaction()
        kafka.send("txn", [value], producer)
    first.abort_transaction()
    kafka.send("txn", [4])
    assert updated(project) == [1, 2]
    assert numbers(project, read("txn", {"kafka.isolation.level": "read_uncommitted"})) == [-3, -2, -1, 1, 2, 3, 4]
    second.commit_transaction()
    wait_for("the commit", lambda: updated(project) == [1, 2, 3, 4])
    assert project.worked() == []


def compaction_is_no_loss_and_a_tombstone_deletes(project: Project) -> None:
    kafka = cluster()
    kafka.create(
        "compact", settings={"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": "100"}
    )
    source = read("compact", startingOffsets="earliest", maxOffsetsPerTrigger=3)
    project.write(
        f"""CREATE TEMPORARY VIEW changes AS
        SELECT string(key) AS k, int(string(value)) AS n, `offset` FROM STREAM {source};
        CREATE STREAMING TABLE t;
        APPLY CHANGES INTO t FROM STREAM(changes) KEYS (k) APPLY AS DELETE WHEN n IS NULL SEQUENCE BY `offset`""",
        "pipeline.sql",
    )
    producer = kafka.producer()
    for key in "ab":
        kafka.send("compact", [0], producer, key=key, timestamp=1000)
    assert updated(project) == [0, 0]
    kafka.send("compact", range(1, 11), producer, key="a", timestamp=1000)
    kafka.send("compact", [None], producer, key="b", timestamp=1000)
    # Its time starts a new segment, and only those before the last are compacted.
    kafka.send("compact", [11], producer, key="c")
    wait_for("compaction", lambda: len(kafka.read("compact")) == 3)
    assert updated(project) == [10, 11]


def expired_offsets_fail_or_warn(project: Project) -> None:
    kafka = cluster()
    kafka.create("expiry")
    kafka.send("expiry", range(3))
    stream(project, "expiry")
    project.call("run")
    kafka.send("expiry", range(3, 6))
    kafka.expire("expiry", 3)
    assert updated(project) == list(range(6))
    said = fails(
        project, "the offsets 0 to 2 of partition 0 of `expiry` have expired", "run", "--full-refresh-all", status=2
    )
    assert "--allow-data-loss" in said
    kafka.send("expiry", range(6, 10))
    kafka.expire("expiry", 8)
    fails(project, "the offsets 6 to 7 of partition 0 of `expiry` have expired; set `failOnDataLoss`")
    stream(project, "expiry", failOnDataLoss=False)
    assert "warning: main.default.t: the offsets 6 to 7" in project.call("run")[1]
    assert numbers(project) == [*range(6), 8, 9]
    stream(project, None, subscribePattern="expiry")
    assert updated(project, "--reset-flow=t") == [*range(6), 8, 8, 9, 9]
    fails(project, "the offsets 0 to 7", "run", "--full-refresh-all", status=2)
    assert updated(project, "--full-refresh-all", "--allow-data-loss") == [8, 9]
    assert updated(project, "--full-refresh-all") == [8, 9]


def retention_may_overtake_an_update(project: Project) -> None:
    kafka = cluster()
    for fails_on_loss in (True, False):
        kafka.create(topic := f"overtaken-{fails_on_loss}")
        kafka.send(topic, range(1000))
        shutil.rmtree(project.folder / ".deltaic", ignore_errors=True)
        stream(project, topic, maxOffsetsPerTrigger=10, failOnDataLoss=fails_on_loss)
        with project.start("run") as process:
            wait_for("the first of 100 commits", lambda: not project.has_no_table())
            process.send_signal(signal.SIGSTOP)
            kafka.expire(topic, 995)
            process.send_signal(signal.SIGCONT)
            said = process.communicate()[1]
        assert process.returncode == fails_on_loss and "have expired" in said, said
        found, last = numbers(project), [] if fails_on_loss else list(range(995, 1000))
        assert found == [*range(len(found) - len(last)), *last], found


def a_topic_that_is_made_anew_is_noticed(project: Project) -> None:
    kafka = cluster()
    kafka.create("anew")
    kafka.send("anew", range(3))
    source = read("anew")
    project.write(f"CREATE MATERIALIZED VIEW v AS SELECT int(string(value)) AS n FROM {source}", "view.sql")
    stream(project, "anew")
    assert updated(project) == numbers(project, "v") == [0, 1, 2]
    assert project.worked() == []
    kafka.delete("anew")
    fails(project, "partition 0 of `anew` is gone")
    kafka.create("anew")
    fails(project, "ends at offset 0, before 3", "run", "--refresh=t")
    # As many as before, so that only their times tell.
    kafka.send("anew", range(3, 6))
    project.call("run", "--refresh=v")
    assert numbers(project, "v") == [3, 4, 5]
    kafka.send("anew", [6])
    fails(project, "the topic `anew` has been made anew")
    stream(project, "anew", failOnDataLoss=False)
    assert updated(project) == list(range(7))
    fails(project, "would lose rows: the topic `anew` has been made anew", "run", "--full-refresh=t", status=2)


def other_topics_go_on_when_one_is_deleted(project: Project) -> None:
    kafka = cluster()
    kafka.create("stays")
    kafka.create("goes")
    kafka.send("goes", [0])
    stream(project, "stays,goes", failOnDataLoss=False)
    with continuously(project):
        wait_for_numbers(project, range(1))
        kafka.delete("goes")
        for count in (1, 2):
            kafka.send("stays", [count])
            wait_for_numbers(project, range(count + 1))


def a_partition_that_ends_earlier_is_not_read_again(project: Project) -> None:
    kafka = cluster()
    kafka.create("shorter", 2)
    kafka.send("shorter", range(3), timestamp=1000)
    kafka.send("shorter", [9], partition=1, timestamp=1000)
    stream(project, None, assign='{"shorter": [0, 1]}', failOnDataLoss=False)
    assert updated(project) == [0, 1, 2, 9]
    # As a broker is after it has lost its last write.
    kafka.delete("shorter")
    kafka.create("shorter", 2)
    kafka.send("shorter", range(2), timestamp=1000)
    kafka.send("shorter", [9], partition=1, timestamp=1000)
    assert "cut short" in project.call("run")[1]
    kafka.send("shorter", [3])
    assert updated(project) == [0, 1, 2, 3, 9]
    shutil.rmtree(project.folder / ".deltaic")
    project.call("run")
    stream(project, None, assign='{"shorter": [0]}')
    assert "partition 1 of `shorter`, which it no longer reads" in project.call("run", "--full-refresh-all")[1]


def a_window_keeps_its_state(project: Project) -> None:
    kafka = cluster()
    kafka.create("windows", 2)
    source = read("windows", startingOffsets="earliest", maxOffsetsPerTrigger=2)
    rows = f"STREAM {source} WATERMARK timestamp DELAY OF INTERVAL 1 SECOND"
    query = f"SELECT sum(int(string(value))) AS n FROM {rows} GROUP BY window(timestamp, '1 minute')"
    project.write(f"CREATE STREAMING TABLE t AS {query}", "pipeline.sql")
    kafka.send("windows", [1, 2, 3], timestamp=10_000)
    assert updated(project) == []
    kafka.send("windows", [100], timestamp=70_000)
    kafka.send("windows", [4, 5, 6], partition=1, timestamp=20_000)
    assert updated(project) == [21]


def login(protocol: str, mechanism: str, module: str, password: str = PASSWORD) -> Options:
    escaped = password.replace('"', '\\"')
    return {
        "bootstrapServers": cluster().at(protocol),
        "kafka.security.protocol": protocol,
        "kafka.sasl.mechanism": mechanism,
        "kafka.sasl.jaas.config": f"{module} required username='{USER}' password = \"{escaped}\";",
    }


def store(name: str, file: str, kind: str | None = None, password: str | None = None) -> Options:
    parts = {"location": cluster().folder / file, "type": kind, "password": password}
    return {f"kafka.ssl.{name}.{part}": value for part, value in parts.items()}


def tls_and_sasl_take_the_options_of_java(project: Project) -> None:
    kafka = cluster()
    kafka.create("open-secure")
    kafka.send("open-secure", [7])
    text = {name: (kafka.folder / name).read_text() for name in ("ca.crt", "client.crt", "client.key")}
    project.write(text["ca.crt"], "keys/ca.pem")
    tls: Options = {"bootstrapServers": kafka.at("SSL"), "kafka.security.protocol": "SSL"}
    pem = store("truststore", "ca.crt", "PEM")
    for options in [
        login("SASL_PLAINTEXT", "PLAIN", PLAIN) | {"kafka.group.id": "forbidden", "kafka.max.poll.records": 5},
        login("SASL_SSL", "SCRAM-SHA-256", SCRAM) | store("truststore", "trust.pkcs12", None, STORE_PASSWORD),
        login("SASL_SSL", "SCRAM-SHA-512", SCRAM) | pem | {"kafka.ssl.truststore.location": "keys/ca.pem"},
        tls | pem | store("keystore", "client.p12", "PKCS12", STORE_PASSWORD),
        tls | pem | store("keystore", "client.pem", "PEM") | {"kafka.ssl.key.password": STORE_PASSWORD},
        tls | {
            "kafka.ssl.truststore.certificates": text["ca.crt"].replace("\n", " "),
            "kafka.ssl.keystore.certificate.chain": text["client.crt"],
            "kafka.ssl.keystore.key": text["client.key"],
            "kafka.ssl.endpoint.identification.algorithm": "",
        },
    ]:  # fmt: skip
        assert numbers(project, read("open-secure", options)) == [7], options


def a_wrong_connection_fails_with_its_cause_and_no_secret(project: Project) -> None:
    kafka, wrong = cluster(), "made-up-and-wrong"
    kafka.create("closed")
    scram, pem = login("SASL_SSL", "SCRAM-SHA-256", SCRAM), store("truststore", "ca.crt", "PEM")
    # Its port is taken, and refuses connections.
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for options, words in list[tuple[Options, str]]([
            (login("SASL_PLAINTEXT", "PLAIN", PLAIN, wrong), "Invalid username or password"),
            (login("SASL_SSL", "SCRAM-SHA-512", SCRAM, wrong) | pem, "invalid credentials"),
            (login("SASL_PLAINTEXT", "PLAIN", PLAIN), "does not let this user have `closed`"),
            (scram | store("truststore", "stranger.crt", "PEM"), "certificate verify failed"),
            (scram | store("truststore", "trust.pkcs12", None, wrong), "its password is wrong"),
            (scram | store("truststore", "trust.jks", "JKS", STORE_PASSWORD), "keytool -importkeystore"),
            (scram | store("truststore", "ca.crt"), "set the store's `type` to PEM"),
            (scram | store("truststore", "absent"), "which `kafka.ssl.truststore.location` names"),
            ({"bootstrapServers": kafka.at("SASL_PLAINTEXT")}, "`kafka.security.protocol`"),
            ({"bootstrapServers": f"127.0.0.1:{deaf.getsockname()[1]}"}, "Connection refused"),
            ({"subscribe": "absent"}, "has no topic `absent`"),
        ]):  # fmt: skip
            stream(project, "closed", options)
            said = fails(project, words) + project.call("explain")[0]
            assert "made-up" not in said, said
    assert "made-up" not in project.call("sql", "--format=jsonl", "SELECT * FROM event_log()")[0]


def nothing_is_lost_or_doubled_by_kills(project: Project) -> None:
    kafka, count = cluster(), 120_000
    kafka.create("kills", 2)
    for partition in range(2):
        kafka.send("kills", range(partition, count, 2), partition=partition)
    stream(project, "kills", maxOffsetsPerTrigger=1500)

    def has_commits(wanted: int) -> bool:
        return len(list(project.folder.glob(".deltaic/tables/**/_delta_log/*.json"))) >= wanted

    for wanted in range(1, 70, 7):
        with continuously(project):
            wait_for("a commit", functools.partial(has_commits, wanted))
            time.sleep(random.uniform(0, 0.02))
    assert updated(project) == list(range(count))
    # In one batch, the morsels end within the partitions.
    assert cells(project, f"SELECT count(*), count(DISTINCT value) FROM {read('kills')}") == [[count, count]]


SINK = """
import dlt
from pyspark.sql import functions as F
from pyspark.sql.avro.functions import from_avro, to_avro

SCHEMA = '{"type": "record", "name": "r", "fields": [{"name": "n", "type": "long"}]}'
OPTIONS = {
    "kafka.bootstrap.servers": spark.conf.get("brokers"),
    "kafka.security.protocol": "SASL_PLAINTEXT",
    "kafka.sasl.mechanism": "PLAIN",
    "kafka.sasl.jaas.config": dbutils.secrets.get("kafka", "jaas"),
}

def topic(name):
    return spark.readStream.format("kafka").options(**OPTIONS, subscribe=name, startingOffsets="earliest").load()

assert topic("open-in").columns == ["key", "value", "topic", "partition", "offset", "timestamp", "timestampType"]
dlt.create_sink("out", "kafka", OPTIONS | {"topic": spark.conf.get("out"), "kafka.compression.type": "zstd"})

@dlt.append_flow(target="out")
def encoded():
    n = F.col("value").cast("string").cast("long")
    headers = F.array(F.struct(F.lit("from").alias("key"), F.col("topic").cast("binary").alias("value")))
    value = to_avro(F.struct(n.alias("n")), SCHEMA)
    return topic("open-in").select("key", value.alias("value"), headers.alias("headers"))

@dlt.table
def t():
    return topic("open-out").select(from_avro("value", SCHEMA).alias("r")).select("r.n")
"""


def a_sink_commits_what_is_acknowledged(project: Project) -> None:
    kafka = cluster()
    kafka.create("open-in")
    kafka.create("open-out", 4)
    keys = {number: f"key {number % 7}" for number in range(50)}
    like_java = kafka.producer({"partitioner": "murmur2"})
    for number, key in keys.items():
        like_java.produce("open-in", str(number).encode(), key.encode())
    like_java.flush()
    project.write(SINK)
    secret = {"DELTAIC_SECRET_KAFKA_JAAS": str(login("SASL_PLAINTEXT", "PLAIN", PLAIN)["kafka.sasl.jaas.config"])}

    def run(out: str, *more: str, status: int = 0) -> str:
        return project.call(
            "run", f"--conf=brokers={kafka.at('SASL_PLAINTEXT')}", f"--conf=out={out}", *more, status=status, **secret
        )[1]

    assert "does not let this user have `closed-out`" in run("closed-out", status=1)
    for _ in range(2):
        run("open-out")
    sent = kafka.read("open-out")
    # Avro doubles a small number.
    for key in set(keys.values()):
        assert [it.value() for it in sent if it.key() == key.encode()] == [
            bytes([2 * n]) for n in keys if keys[n] == key
        ]
    assert all(it.headers() == [("from", b"open-in")] for it in sent)
    assert numbers(project) == list(keys)
    for key in set(keys.values()):
        like_java.produce("open-out", b"\0", key.encode())
    like_java.flush()
    assert len({(it.key(), it.partition()) for it in kafka.read("open-out")}) == len(set(keys.values()))
    assert not any(b"made-up" in file.read_bytes() for file in project.folder.rglob("*") if file.is_file())


ROUTED = """
import dlt
dlt.create_sink("out", "kafka", {"kafka.bootstrap.servers": spark.conf.get("brokers")})
rows = spark.readStream.schema("topic STRING, partition INT, value STRING").json("in")
dlt.append_flow(target="out", name="routed")(lambda: rows)
"""


def a_row_chooses_its_topic_and_its_partition(project: Project) -> None:
    kafka = cluster()
    kafka.create("routed", 3)
    project.write(ROUTED)
    run = ("run", f"--conf=brokers={kafka.address}")
    for row, words in [
        ({"topic": "routed", "partition": 3}, "none of the topic `routed`"),
        ({"topic": "nowhere"}, "no topic `nowhere`"),
    ]:
        project.write(json.dumps(row), "in/1.json")
        fails(project, words, *run)
    project.write('{"topic": "routed", "partition": 2}', "in/1.json")
    project.call(*run)
    assert [(it.partition(), it.value()) for it in kafka.read("routed")] == [(2, None)]
    # Java's client takes up to 1 MiB.
    project.write(json.dumps({"topic": "routed", "value": "x" * 1_040_000}), "in/2.json")
    project.call(*run)
    assert sorted(len(it) for it in kafka.read("routed")) == [0, 1_040_000]


def a_continuous_update_outlasts_its_broker(project: Project) -> None:
    kafka = cluster()
    kafka.create("live")
    stream(project, "live", failOnDataLoss=False)
    with continuously(project) as process:
        kafka.send("live", range(2))
        wait_for_numbers(project, range(2))
        kafka.grow("live", 2)
        kafka.send("live", [2], partition=1)
        wait_for_numbers(project, range(3))
        kafka.delete("live")
        kafka.create("live")
        kafka.send("live", range(3, 8))
        wait_for_numbers(project, range(8))
        kafka.broker.stop()
        assert process.stderr
        assert any("tried again" in line for line in process.stderr), "it has ended"
        kafka.broker.start()
        kafka.send("live", [8])
        wait_for_numbers(project, range(9))
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE_SECONDS) == 0


CHECKS = [
    records_become_rows,
    a_header_key_that_is_no_text_is_named,
    every_codec_is_read,
    a_batch_is_read_between_its_bounds,
    a_stream_starts_at_the_end_and_takes_new_partitions_whole,
    commits_are_cut_and_can_be_rewound,
    only_committed_transactions_are_read,
    compaction_is_no_loss_and_a_tombstone_deletes,
    expired_offsets_fail_or_warn,
    retention_may_overtake_an_update,
    a_topic_that_is_made_anew_is_noticed,
    other_topics_go_on_when_one_is_deleted,
    a_partition_that_ends_earlier_is_not_read_again,
    a_window_keeps_its_state,
    tls_and_sasl_take_the_options_of_java,
    a_wrong_connection_fails_with_its_cause_and_no_secret,
    nothing_is_lost_or_doubled_by_kills,
    a_sink_commits_what_is_acknowledged,
    a_row_chooses_its_topic_and_its_partition,
    a_continuous_update_outlasts_its_broker,
]

if __name__ == "__main__":
    programs = {"default-jre-headless": "java", "maven": "mvn", "openssl": "openssl"}
    debian.install({package: shutil.which(program) for package, program in programs.items()})
    with running:
        sys.exit(main(__doc__, CHECKS))
