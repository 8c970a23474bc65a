"""What a task runs on an executor: the engine's own program, between two pipes.

It is sent there by value, and so may use nothing but the standard library and pyspark.
"""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import zlib
from typing import Any

from pyspark.taskcontext import TaskContext

MAY_PASS = 75
# Spark gives a task four attempts unless it is told otherwise. The last of these has to bring the reason back.
ATTEMPTS = 3
MOST_SAID = 2000


def run(program: dict[str, Any], order: bytes, part: bytes) -> bytes:
    """One line, which starts with `+` if the task is done and with `-` if it has failed. The arguments are packed."""
    context = TaskContext.get()
    status, outcome = _outcome(program, context.cpus(), zlib.decompress(order) + zlib.decompress(part))
    if status == MAY_PASS and context.attemptNumber() + 1 < ATTEMPTS:
        # Spark logs an exception, so this one says nothing of the cause.
        raise RuntimeError("deltaic has met a fault that may pass")
    host = json.dumps(socket.gethostname()).encode()
    return b'%s{"host":%s,"outcome":%s}' % (b"-" if status else b"+", host, outcome)


def _outcome(program: dict[str, Any], threads: int, lines: bytes) -> tuple[int, bytes]:
    usual = [program["drivers"], os.path.join(os.path.dirname(sys.executable), "deltaic"), "deltaic"]
    tried = [program["named"]] if program["named"] else [path for path in usual if path]
    path = next(filter(None, map(shutil.which, tried)), None)
    if not path:
        return 1, _failure("NoProgram", tried=tried)
    try:
        status, outcome, said = _task(path, threads, lines)
        if outcome.startswith(b'{"') and status in (0, 1, MAY_PASS):
            return status, outcome
        # A task compares the versions itself, so only a program that gives no answer is asked what it is.
        asked = subprocess.run([path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        return 1, _failure("OtherVersion", program=path, version=str(error))
    if (version := _text(asked.stdout or asked.stderr)) != f"deltaic {program['version']}":
        return 1, _failure("OtherVersion", program=path, version=version)
    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return MAY_PASS, _failure("Crashed", status=str(how), said=_text(said))


def _task(path: str, threads: int, lines: bytes) -> tuple[int, bytes, bytes]:
    """Its exit status, its output, and the start of its standard error."""
    command = [path, "spark-task", "--threads", str(max(1, int(threads)))]
    with tempfile.TemporaryFile() as said:
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=said, bufsize=0) as task:
            assert task.stdin and task.stdout
            # Its input stays open: the end of it, which comes with the end of this process too, cancels the task.
            with contextlib.suppress(BrokenPipeError):
                rest = memoryview(lines)
                while rest:
                    rest = rest[task.stdin.write(rest) :]
            outcome, status = task.stdout.read(), task.wait()
        said.seek(0)
        return status, outcome, said.read(MOST_SAID)


def _text(said: bytes) -> str:
    return said[:MOST_SAID].decode(errors="replace").strip()


def _failure(kind: str, **fields: object) -> bytes:
    return json.dumps({"Err": {kind: fields}}).encode()
