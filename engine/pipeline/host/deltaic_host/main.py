"""Takes the engine's calls, and gives each to its thread."""

import builtins
import datetime
import importlib.machinery
import numbers
import os
import queue
import re
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import IO

import pyspark
from pyspark.sql import functions
from pyspark.sql import types as T

from . import actions, api, client, dbutils, delta_tables, frames, hooks, reads, sql, udfs
from .declarations import Declaration, declarations, rows_of
from .files import Sources
from .pipe import Call, Json, Pipe
from .places import Refused, places
from .session import session

# A `when` of hundreds of branches nests as deep, and so do functions that wait for one another's columns.
RECURSION_LIMIT = 20_000
STACK_BYTES = 256 << 20
SECONDS_TO_EXIT = 2

Queue = queue.SimpleQueue[Call | None]


def serve(incoming: IO[bytes], outgoing: IO[bytes]) -> None:
    """The files run on the main thread, as their authors expect. UDFs take turns, and so do hooks."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.setrecursionlimit(RECURSION_LIMIT)
    threading.stack_size(STACK_BYTES)
    dbutils.redact_output()
    for_files, for_udfs, for_hooks = Queue(), Queue(), Queue()
    queues = {"load": for_files, "udf": for_udfs, "events": for_hooks, "drain": for_hooks}
    _start(_receive, Pipe(incoming, outgoing), queues)
    _start(_work, for_udfs)
    _start(_work, for_hooks)
    _work(for_files)


def _start(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _receive(pipe: Pipe, queues: dict[str, Queue]) -> None:
    try:
        for call in pipe.calls():
            if waiting := queues.get(call.head["do"]):
                waiting.put(call)
            else:
                _start(_answer, call)
    finally:
        # The engine is done, or has died. Nobody waits for what still runs, nor for the processes that it has started.
        if pipe.open_calls:
            os.killpg(0, signal.SIGKILL)
        signal.alarm(SECONDS_TO_EXIT)
        queues["load"].put(None)


def _work(calls: Queue) -> None:
    while call := calls.get():
        _answer(call)


def _answer(call: Call) -> None:
    head, rows, result = call.head, b"", None
    try:
        with session.serving(call):
            match head["do"]:
                case "load":
                    result = _load(head)
                case "udf":
                    rows = udfs.by_key[head["key"]].apply(call.rows)
                case "snapshot":
                    result = _snapshot(declarations.callbacks[head["function"]], head["last"])
                case "batch":
                    batch = client.frame_of(actions.read_batch(head["root"], head["columns"]))
                    declarations.callbacks[head["handler"]](batch, head["batch"])
                case "events":
                    hooks.deliver(call.rows, call.note)
                case "drain":
                    hooks.end_update()
    except BaseException as error:
        # A UDF's error reaches the user as a value's does, which has no place of its own.
        raised = {"message": places.describe(error)} if head["do"] == "udf" else places.raised(error)
        call.end({"raised": raised | {"message": dbutils.redacted(raised["message"]), "may_pass": _may_pass(error)}})
    else:
        call.end({"result": result}, rows)


def _may_pass(error: BaseException | None, depth: int = 20) -> bool:
    """Libraries wrap a timeout or a lost connection in errors of their own."""
    if error is None or depth == 0:
        return False
    return isinstance(error, ConnectionError | TimeoutError) or _may_pass(
        error.__cause__ or error.__context__, depth - 1
    )


def _load(head: Json) -> Json:
    session.load, session.is_loading, places.next_file = head, True, head["next_file"]
    session.new_functions, session.ask_about_datasets = udfs.untold, declarations.ask
    session.follow_time_zone()
    dbutils.hidden.update(head["hidden"])
    places.roots = [Path(folder).resolve() for folder in (head["folder"], head["root_path"]) if folder]
    sources = Sources(head["files"])
    _predefine(sources)
    failures: list[BaseException] = []
    for source in sources.all:
        try:
            if head["purpose"] == "syntax":
                source.compiled()
            else:
                sources.run(source)
        except BaseException as error:
            failures += [] if error in failures else [error]
    declarations.errors += map(places.raised, failures)
    for declaration in [] if failures else declarations.all:
        declarations.evaluate(declaration)
    _share_views(head["sql"])
    declarations.tell()
    session.is_loading, places.next_file = False, None
    udfs.tell_all_again()
    session.ask("nothing")
    stays = bool(udfs.by_key or declarations.callbacks or hooks.registered)
    return {"stays": stays, "hooks": [hook.name for hook in hooks.registered], "is_whole": not failures}


def _predefine(sources: Sources) -> None:
    spark = client.spark()
    predefined = {"spark": spark, "sql": spark.sql, "table": spark.table, "udf": functions.udf}
    predefined |= {"dbutils": dbutils.DBUtils(), "display": client.display, "displayHTML": client.display}
    runtime = ModuleType("databricks.sdk.runtime")
    vars(builtins).update(predefined)
    vars(runtime).update(predefined)
    sys.modules.update({"dlt": api, "pyspark.pipelines": api, "pyspark.dbutils": dbutils})
    sys.modules.update({runtime.__name__: runtime, "delta.tables": delta_tables})
    pyspark.pipelines = api
    sys.path[:0] = [str(root) for root in reversed(places.roots)]
    sys.meta_path.insert(sys.meta_path.index(importlib.machinery.PathFinder), sources)
    # Only `run` may write, and a cached module could hide an edit made within its second.
    sys.dont_write_bytecode = True


def _share_views(sql_files: list[str]) -> None:
    """Declares the views of `createOrReplaceTempView` that SQL files may read."""
    text = "\n".join(sql_files)
    for name, step in reads.views_in(text, {}).items():
        is_of_sql = re.search(rf"(?i)\b(TABLE|VIEW)\s+(IF\s+NOT\s+EXISTS\s+)?`?{re.escape(name)}\b", text)
        if not (is_of_sql or declarations.defines(name)):
            declarations.add(Declaration(sql.quoted(name), _temporary_view, step=frames.same_rows(step), at=step.at))


def _temporary_view(view: Declaration) -> str:
    return f"CREATE TEMPORARY VIEW {view.name} AS {api.ROWS}"


def _snapshot(function: Callable[..., object], last: Json) -> Json:
    kind, value = next(iter(last.items())) if last else (None, None)
    match function(T.TimestampType().fromInternal(value) if kind == "time" else value):
        case None | (None, _):
            return None
        case (frame, version):
            steps = rows_of(frame, "the snapshot function").for_engine()
            session.ask("nothing")  # This tells the engine of new UDFs.
            return {"steps": steps, "version": _version(version)}
    raise Refused("a snapshot function gives a DataFrame and its version, or else None")


def _version(version: object) -> Json:
    match version:
        case str():
            return {"text": version}
        case datetime.datetime():
            return {"time": T.TimestampType().toInternal(version)}
        case datetime.date():
            return _version(datetime.datetime.combine(version, datetime.time()))
        case numbers.Integral() if abs(int(version)) < 2**63:
            return {"number": int(version)}
    raise Refused(f"a snapshot's version is an int, a str or a datetime, not {version!r}")
