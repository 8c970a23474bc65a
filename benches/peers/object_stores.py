"""Real object stores on loopback, with made-up keys, and a proxy that counts, delays and loses their requests."""

from __future__ import annotations

import base64
import http.client
import os
import secrets
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from pyarrow import fs

INSTALLED = Path(__file__).resolve().parents[2] / "target" / "servers"
BUCKET = "lake"
ACCOUNT = "shop"
START_SECONDS = 60


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@dataclass(frozen=True)
class Server:
    """One bucket. `files` reaches it by paths that start with BUCKET."""

    url: str
    port: int
    secret: str
    files: Any

    def variables(self, port: int | None = None) -> dict[str, str]:
        """What leads Deltaic and delta-rs to it, or to a proxy on `port`."""
        endpoint = f"http://127.0.0.1:{port or self.port}"
        if self.url.startswith("s3:"):
            keys = {"AWS_ACCESS_KEY_ID": ACCOUNT, "AWS_SECRET_ACCESS_KEY": self.secret}
            return keys | {"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": "us-east-1", "AWS_ALLOW_HTTP": "true"}
        keys = {"AZURE_STORAGE_ACCOUNT_NAME": ACCOUNT, "AZURE_STORAGE_ACCOUNT_KEY": self.secret}
        return keys | {"AZURE_STORAGE_ENDPOINT": f"{endpoint}/{ACCOUNT}", "AZURE_ALLOW_HTTP": "true"}

    def put(self, key: str, content: bytes) -> None:
        with self.files.open_output_stream(f"{BUCKET}/{key}", compression=None) as stream:
            stream.write(content)

    def get(self, key: str) -> bytes:
        with self.files.open_input_stream(f"{BUCKET}/{key}", compression=None) as stream:
            return bytes(stream.read())

    def put_folder(self, folder: Path, key: str) -> None:
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            self.put(f"{key}/{path.relative_to(folder)}", path.read_bytes())

    def sizes(self, key: str) -> dict[str, int]:
        """Of every object below `key`, by the rest of its name."""
        top = f"{BUCKET}/{key}"
        found = self.files.get_file_info(fs.FileSelector(top, allow_not_found=True, recursive=True))
        return {info.path[len(top) + 1 :]: info.size for info in found if info.is_file}


def bare_environment() -> dict[str, str]:
    """The caller's, less all that could lead a request off this machine."""
    leads_away = ("AWS_", "AZURE_", "GOOGLE_", "IDENTITY_", "DELTAIC_SECRET_", "DELTAIC_STORAGE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(leads_away)}
    return {name: value for name, value in kept.items() if not name.lower().endswith("_proxy")}


@contextmanager
def serving(command: list[str | Path], variables: dict[str, str], make_bucket: Callable[[], None]) -> Iterator[None]:
    with (
        tempfile.TemporaryDirectory(prefix="object-store-") as folder,
        (Path(folder) / "log").open("w+") as log,
        subprocess.Popen(command, env=bare_environment() | variables, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + START_SECONDS
            while True:
                try:
                    make_bucket()
                    break
                except OSError as error:
                    if server.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(f"{command[0]} did not start: {Path(log.name).read_text()}") from error
                    time.sleep(0.2)
            yield
        finally:
            server.kill()


@contextmanager
def minio() -> Iterator[Server]:
    program, port, secret = INSTALLED / "minio/bin/minio", free_port(), secrets.token_hex(16)
    if not program.exists():
        install = ["micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge", "minio-server"]
        subprocess.run([*install, "--prefix", program.parents[1]], check=True)
    endpoint = f"http://127.0.0.1:{port}"
    # Or pyarrow would ask a metadata server for a region.
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    files = fs.S3FileSystem(
        access_key=ACCOUNT, secret_key=secret, region="us-east-1", endpoint_override=endpoint,
        allow_bucket_creation=True, allow_delayed_open=True,
    )  # fmt: skip
    variables = {"MINIO_ROOT_USER": ACCOUNT, "MINIO_ROOT_PASSWORD": secret, "MINIO_UPDATE": "off"}
    command: list[str | Path] = [program, "server", "data", "--address", f"127.0.0.1:{port}", "--certs-dir", "certs"]
    with serving(command, variables | {"MINIO_BROWSER": "off"}, lambda: files.create_dir(BUCKET)):
        yield Server(f"s3://{BUCKET}", port, secret, files)


@contextmanager
def azurite() -> Iterator[Server]:
    program, port = INSTALLED / "azurite/node_modules/.bin/azurite-blob", free_port()
    secret = base64.b64encode(secrets.token_bytes(32)).decode()
    if not program.exists():
        install = ["npm", "install", "--silent", "--no-audit", "--no-fund", "azurite@3.35"]
        subprocess.run([*install, "--prefix", program.parents[2]], check=True)
    authority = f"127.0.0.1:{port}"
    files = fs.AzureFileSystem(
        ACCOUNT, account_key=secret, blob_storage_authority=authority, dfs_storage_authority=authority,
        blob_storage_scheme="http", dfs_storage_scheme="http",
    )  # fmt: skip
    command: list[str | Path] = [program, "--blobHost", "127.0.0.1", "--blobPort", str(port), "--silent"]
    command += ["--inMemoryPersistence", "--skipApiVersionCheck", "--disableTelemetry"]

    def make_container() -> None:
        socket.create_connection(("127.0.0.1", port)).close()
        files.create_dir(BUCKET)

    with serving(command, {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{secret}"}, make_container):
        yield Server(f"abfss://{BUCKET}@{ACCOUNT}.dfs.core.windows.net", port, secret, files)


class Request(NamedTuple):
    method: str
    path: str
    is_conditional: bool

    @property
    def kind(self) -> str:
        if "list-type=" in self.path:
            return "LIST"
        return "DELETE" if self.path.endswith("?delete") else self.method


class Proxy(ThreadingHTTPServer):
    """`mishap` gives a request's fate: None, one of MISHAPS or REFUSALS, "ignore condition" or "blank content"."""

    MISHAPS = ("lose request", "lose reply", "cut reply", "throttle")
    REFUSALS: ClassVar = {
        "throttle": (503, "SlowDown"),
        "deny": (403, "AccessDenied"),
        "no such key": (404, "NoSuchKey"),
        "conflict": (409, "ConditionalRequestConflict"),
    }
    request_queue_size = 128

    def __init__(self, upstream: int) -> None:
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.upstream, self.delay = upstream, 0.0
        self.mishap: Callable[[Request], str | None] = lambda _: None
        self.requests: list[Request] = []

    def __enter__(self) -> Proxy:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, *_: Any) -> None:
        """A client that is killed leaves in mid-request."""


class _Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def setup(self) -> None:
        super().setup()
        self.upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream)

    def finish(self) -> None:
        self.upstream.close()
        super().finish()

    def forward(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        request = Request(self.command, self.path, "If-None-Match" in self.headers or "If-Match" in self.headers)
        self.server.requests.append(request)
        mishap = self.server.mishap(request)
        time.sleep(self.server.delay)
        self.close_connection = len(body) < length or mishap in ("lose request", "lose reply", "cut reply")
        if len(body) < length or mishap == "lose request":
            return
        if refusal := Proxy.REFUSALS.get(mishap or ""):
            self.reply(refusal[0], [], f"<Error><Code>{refusal[1]}</Code></Error>".encode())
            return
        self.upstream.request(self.command, self.path, body or None, dict(self.headers))
        reply = self.upstream.getresponse()
        content = b" " * len(reply.read()) if mishap == "blank content" and reply.status == 200 else reply.read()
        if mishap == "ignore condition" and reply.status == 412:
            self.reply(200, [("ETag", '"0"')], b"")
        elif mishap != "lose reply":
            self.reply(reply.status, reply.getheaders(), content, len(content) // 2 if mishap == "cut reply" else None)

    def reply(self, status: int, headers: list[tuple[str, str]], content: bytes, cut: int | None = None) -> None:
        self.send_response_only(status)
        own = {name.lower(): value for name, value in headers if name.lower() != "transfer-encoding"}
        for name, value in ({"content-length": str(len(content))} | own).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[:cut])

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward
