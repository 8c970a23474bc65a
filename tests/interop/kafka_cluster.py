"""The broker of the Kafka suite, with every protocol, and another client that fills and reads its topics."""

from __future__ import annotations

import functools
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition, admin

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples/debezium/servers"))

from broker import HOST, Broker, free_ports
from python_host import PATIENCE_SECONDS, wait_for

USER, PASSWORD, STORE_PASSWORD = "reader", 'made-up "pass;word', "made-up-store"
QUIET = {"log_level": 0, "reconnect.backoff.max.ms": 200}
KEYS = f"""
key() {{ name=$1; shift; openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -x509 -subj /CN=$name \\
    -keyout $name.key -out $name.crt "$@"; }}
key ca; key stranger
key broker -CA ca.crt -CAkey ca.key -addext subjectAltName=IP:{HOST} -addext basicConstraints=CA:false
key client -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:false
cat broker.key broker.crt >broker.pem
openssl pkcs8 -topk8 -in client.key -passout pass:{STORE_PASSWORD} | cat - client.crt >client.pem
openssl pkcs12 -export -in client.crt -inkey client.key -passout pass:{STORE_PASSWORD} -out client.p12
for type in pkcs12 jks; do
    keytool -importcert -noprompt -file ca.crt -storetype $type -keystore trust.$type -storepass {STORE_PASSWORD}
done
"""

running = ExitStack()


@functools.cache
def cluster() -> Cluster:
    """It is started at the first call, and stopped with `running`."""
    return Cluster(Path(running.enter_context(tempfile.TemporaryDirectory(prefix="deltaic-kafka-"))))


def done(futures: dict[Any, Any]) -> None:
    for future in futures.values():
        future.result(PATIENCE_SECONDS)


def crc32c(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        subprocess.run(["sh", "-ec", KEYS], cwd=folder, check=True, capture_output=True)
        plain, *others = free_ports(4)
        self.ports = dict(zip(["SSL", "SASL_SSL", "SASL_PLAINTEXT"], others, strict=True))
        package, escaped = "org.apache.kafka.common.security", PASSWORD.replace('"', '\\\\"')
        scram = f"{package}.scram.ScramLoginModule required;"
        users = f'{package}.plain.PlainLoginModule required user_{USER}="{escaped}";'
        settings = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": folder / "broker.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": folder / "ca.crt",
            "listener.name.ssl.ssl.client.auth": "required",
            "listener.name.sasl_ssl.sasl.enabled.mechanisms": "SCRAM-SHA-256,SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
            "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": users,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS;User:CN=client",
            "auto.create.topics.enable": "false",
            "log.cleaner.backoff.ms": 100,
            "log.retention.ms": -1,
        }
        self.broker = running.enter_context(Broker(folder, plain, self.ports, settings))
        self.address = self.broker.address
        self.admin = admin.AdminClient({"bootstrap.servers": self.address, **QUIET})
        for mechanism in (admin.ScramMechanism.SCRAM_SHA_256, admin.ScramMechanism.SCRAM_SHA_512):
            login = admin.UserScramCredentialUpsertion(
                USER, admin.ScramCredentialInfo(mechanism, 4096), PASSWORD.encode()
            )
            done(self.admin.alter_user_scram_credentials([login]))
        # The user may have the topics that start with `open`, and no group.
        topics = (admin.ResourceType.TOPIC, "open", admin.ResourcePatternType.PREFIXED)
        rule = admin.AclBinding(*topics, f"User:{USER}", "*", admin.AclOperation.ALL, admin.AclPermissionType.ALLOW)
        done(self.admin.create_acls([rule]))

    def at(self, protocol: str) -> str:
        return f"{HOST}:{self.ports[protocol]}"

    def partitions(self, topic: str) -> int:
        known = self.admin.list_topics(timeout=PATIENCE_SECONDS).topics
        return sum(it.leader >= 0 for it in known[topic].partitions.values()) if topic in known else 0

    def create(self, topic: str, partitions: int = 1, settings: dict[str, str] | None = None) -> None:
        done(self.admin.create_topics([admin.NewTopic(topic, partitions, 1, config=settings or {})]))
        wait_for("the topic", lambda: self.partitions(topic) == partitions)

    def grow(self, topic: str, partitions: int) -> None:
        done(self.admin.create_partitions([admin.NewPartitions(topic, partitions)]))
        wait_for("the partitions", lambda: self.partitions(topic) == partitions)

    def delete(self, topic: str) -> None:
        done(self.admin.delete_topics([topic]))
        wait_for("the topic to go", lambda: not self.partitions(topic))

    def expire(self, topic: str, before: int) -> None:
        done(self.admin.delete_records([TopicPartition(topic, 0, before)]))

    def producer(self, settings: dict[str, Any] | None = None) -> Producer:
        own = {"bootstrap.servers": self.address, "max.in.flight": 1, "queue.buffering.max.messages": 0, **QUIET}
        return Producer(own | (settings or {}))

    def send(self, topic: str, values: Iterable[object], producer: Producer | None = None, **more: Any) -> None:
        """Each value as text, by default to partition 0."""
        producer = self.producer() if producer is None else producer
        producer.list_topics(topic, PATIENCE_SECONDS)
        for value in values:
            producer.produce(topic, None if value is None else str(value).encode(), **{"partition": 0, **more})
        assert producer.flush(PATIENCE_SECONDS) == 0

    def send_header_key(self, topic: str, key: bytes) -> None:
        """A record with only a header, in a Produce request of version 3. No client sends a key that is not UTF-8."""
        self.producer().list_topics(topic, PATIENCE_SECONDS)
        # Numbers within a record are zigzag varints: a length is doubled, and 1 stands for NULL.
        record = bytes([0, 0, 0, 1, 1, 2, 2 * len(key), *key, 1])
        checked = struct.pack(">hiqqqhiiB", 0, 0, 0, 0, -1, -1, -1, 1, 2 * len(record)) + record
        batch = struct.pack(">qiibI", 0, len(checked) + 9, -1, 2, crc32c(checked)) + checked
        request = struct.pack(">hhihhhiih", 0, 3, 1, 0, -1, -1, 30_000, 1, len(topic)) + topic.encode()
        request += struct.pack(">iii", 1, 0, len(batch)) + batch
        host, port = self.address.rsplit(":", 1)
        with socket.create_connection((host, int(port)), PATIENCE_SECONDS) as connection:
            connection.sendall(struct.pack(">i", len(request)) + request)
            error = connection.makefile("rb").read(24 + len(topic))[-2:]
        assert error == bytes(2), error

    def read(self, topic: str) -> list[Message]:
        settings = {
            "group.id": "suite",
            "enable.partition.eof": True,
            "enable.auto.commit": False,
            "fetch.wait.max.ms": 5,
        }
        consumer = Consumer({"bootstrap.servers": self.address, **settings, **QUIET})
        unread, messages = self.partitions(topic), []
        consumer.assign([TopicPartition(topic, number, 0) for number in range(unread)])
        while unread:
            message = consumer.poll(PATIENCE_SECONDS)
            assert message is not None, f"{topic} does not end"
            if (error := message.error()) is None:
                messages.append(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                unread -= 1
            else:
                raise KafkaException(error)
        consumer.close()
        return messages
