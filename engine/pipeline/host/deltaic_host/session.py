"""What user code shares with the engine: its settings, and the way to ask."""

import contextlib
import functools
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import types as T

from .frames import Step
from .pipe import Call, Json, Message
from .places import Refused, places, unsupported

TIME_ZONE = "spark.sql.session.timeZone"
ANSWERED = ("load", "snapshot", "batch")
UNLIMITED = str(2**62)
# Those that are read here. The client is to send all local rows inline, and to leave the places of expressions to us.
DEFAULTS = {
    TIME_ZONE: "UTC",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.shuffle.partitions": "200",
    "spark.sql.execution.arrow.pyspark.selfDestruct.enabled": "false",
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
    "spark.sql.execution.pandas.convertToArrowArraySafely": "true",
    "spark.sql.execution.pandas.inferPandasDictAsMap": "false",
    "spark.sql.execution.pandas.structHandlingMode": "legacy",
    "spark.sql.execution.pyspark.binaryAsBytes": "true",
    "spark.sql.execution.pythonUDF.arrow.enabled": "true",
    "spark.sql.execution.pythonUDF.pandas.intToDecimalCoercionEnabled": "false",
    "spark.sql.execution.pythonUDTF.arrow.enabled": "false",
    "spark.sql.pyspark.inferNestedDictAsStruct.enabled": "false",
    "spark.sql.pyspark.legacy.inferArrayTypeFromFirstElement.enabled": "false",
    "spark.sql.pyspark.legacy.inferMapTypeFromFirstPair.enabled": "false",
    "spark.sql.repl.eagerEval.enabled": "false",
    "spark.sql.repl.eagerEval.maxNumRows": "20",
    "spark.sql.repl.eagerEval.truncate": "20",
    "spark.sql.session.localRelationBatchOfChunksSizeBytes": UNLIMITED,
    "spark.sql.session.localRelationCacheThreshold": UNLIMITED,
    "spark.sql.session.localRelationChunkSizeBytes": UNLIMITED,
    "spark.sql.session.localRelationChunkSizeRows": UNLIMITED,
    "spark.sql.session.localRelationSizeLimit": UNLIMITED,
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}


class Pending(Exception):
    """The engine needs the columns of a dataset whose function has not run."""


class Session:
    def __init__(self) -> None:
        self.load: Json = {}
        """The engine's first call."""
        self.changed: dict[str, str] = {}
        self.uses: list[str] = []
        """The `USE` statements of the running file."""
        self.notices: list[Json] = []
        self.is_loading = False
        self.in_dataset_function = False
        self.has_written = False
        self.new_functions: Callable[[], Json] = list
        self.ask_about_datasets: Callable[[Json], Message] = self.ask
        self._outside_functions: dict[str, str] | None = None
        self._loaded_views: dict[str, Step] = {}
        self._calls: dict[Call, dict[str, Step]] = {}
        """Those that the engine answers on, each with its views."""
        self._thread = threading.local()

    @property
    def conf(self) -> dict[str, str]:
        return DEFAULTS | dict(self.load["conf"]) | self.changed

    @property
    def time_zone(self) -> str:
        return self.conf[TIME_ZONE].strip("'\" ")

    @property
    def settings(self) -> Json:
        return {"uses": list(self.uses), "conf": list(self.changed.items())}

    @property
    def views(self) -> dict[str, Step]:
        """Those of `createOrReplaceTempView`, by lower-case name. Handlers run side by side, so each has its own."""
        return self._calls[call] if (call := self._call) else self._loaded_views

    def set(self, key: str, value: str) -> None:
        self.changed[key] = value
        self.follow_time_zone()

    def unset(self, key: str) -> None:
        self.changed.pop(key, None)
        self.follow_time_zone()

    def follow_time_zone(self) -> None:
        """pyspark reads a `datetime` without a zone in the process's, so that must be the session's."""
        offset = re.fullmatch(r"(?:UTC|GMT|UT)?([+-])(\d\d?):?(\d\d)?", zone := self.time_zone)
        # POSIX counts westwards.
        zone = f"LOC{'-' if offset[1] == '+' else '+'}{offset[2]}:{offset[3] or 0}" if offset else zone
        if os.environ.get("TZ") != zone:
            os.environ["TZ"] = zone
            time.tzset()

    @contextlib.contextmanager
    def dataset_function(self, uses: list[str], conf: Mapping[str, str]) -> Iterator[None]:
        """What such a function sets holds for its own dataset alone, even if another's runs in its midst."""
        before = self.uses, self.changed, self.in_dataset_function, self._outside_functions
        self._outside_functions = self.changed if self._outside_functions is None else self._outside_functions
        self.uses, self.changed, self.in_dataset_function = list(uses), {**self._outside_functions, **conf}, True
        self.follow_time_zone()
        try:
            yield
        finally:
            self.uses, self.changed, self.in_dataset_function, self._outside_functions = before
            self.follow_time_zone()

    @contextlib.contextmanager
    def serving(self, call: Call) -> Iterator[None]:
        """Threads that user code starts meanwhile ask on the newest call that the engine answers on."""
        self._thread.call = call
        if call.head["do"] in ANSWERED:
            self._calls[call] = self._loaded_views if call.head["do"] == "load" else dict(self._loaded_views)
        try:
            yield
        finally:
            self._calls.pop(call, None)

    @property
    def _call(self) -> Call | None:
        calls = list(self._calls)
        call: Call | None = getattr(self._thread, "call", calls[-1] if calls else None)
        return call if call in calls else None

    @property
    def can_ask(self) -> bool:
        return self._call is not None

    def exchange(self, question: Json) -> Message:
        if (call := self._call) is None:
            raise unsupported("`spark` or `dbutils.fs` in a UDF or a hook")
        return call.ask(question)

    def ask(self, about: Json) -> Message:
        looks_again, self.has_written = self.has_written or not self.in_dataset_function, False
        question = {"at": places.here(), "settings": self.settings, "looks_again": looks_again, "about": about}
        head, rows = self.exchange(question | {"functions": self.new_functions()})
        if "answer" in head:
            return head["answer"], rows
        refusal = head["refusal"]
        if "pending" in refusal:
            raise Pending(int(refusal["pending"]))
        condition = refusal.get("class")
        kind = ParseException if "PARSE" in (condition or "") else AnalysisException
        error = kind(refusal["message"].removeprefix(f"[{condition}] "), condition)
        error.deltaic_refusal = refusal.get("number")
        raise error

    def notice(self, message: str) -> None:
        if self.is_loading:
            self.notices.append((message, places.here()))
        else:
            print(f"warning: {message}", file=sys.stderr)

    def may_write(self, what: str) -> bool:
        if self.in_dataset_function:
            advice = "a dataset's function only returns a DataFrame; write to a sink, or at the file's top level"
            raise Refused(f"{what} cannot stand in a dataset's function", "UNSUPPORTED_FEATURE", advice)
        if self.load["purpose"] != "update":
            self.notice(f"{what} is left out, as only `deltaic run` writes")
            return False
        self.has_written = True
        return True


session = Session()


@functools.cache
def _type_json(ddl: str) -> Json:
    return session.ask({"type": ddl})[0]


def parse_type(ddl: str) -> T.DataType:
    """A type or a schema, as DDL or as Spark's JSON."""
    return T._parse_datatype_json_value(_type_json(ddl))


@functools.cache
def parse_item(text: str) -> tuple[str, list[str]]:
    """An expression as the engine prints it, so that it cannot reach into the SQL around it; and its aliases."""
    expression, aliases = session.ask({"item": text})[0]
    return expression, aliases
