"""pyspark's session, with the engine where Spark's server would be. It opens no socket.

This leans on private names of pyspark 4.3. Plans and sessions of any other client are left as they are.
"""

import contextvars
import functools
import warnings
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NoReturn

import pyarrow as pa
import pyspark.sql
from pyspark.errors import AnalysisException, SparkNoSuchElementException
from pyspark.sql.avro import functions as avro
from pyspark.sql.connect import proto
from pyspark.sql.connect.avro import functions as connect_avro
from pyspark.sql.connect.client import ChannelBuilder, SparkConnectClient
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.expressions import (
    CastExpression,
    Expression,
    UnresolvedExtractValue,
    UnresolvedFunction,
    WithField,
)
from pyspark.sql.connect.functions import builtin
from pyspark.sql.connect.plan import LogicalPlan
from pyspark.sql.connect.session import SparkSession

from . import actions, relations, sql, udfs, writes
from .expressions import NO_SEED, Proto, set_aside
from .frames import Step, by_plan
from .places import At, places, unsupported
from .session import parse_type, session

DEEPEST_MESSAGE = 16
_depth = contextvars.ContextVar("depth", default=0)

COMMANDS = {
    "write_stream_operation_start": "writeStream",
    "write_operation_v2": "writeTo",
    "checkpoint_command": "checkpoint",
    "register_table_function": "udtf",
    "register_data_source": "dataSource.register",
}


class NoChannel(ChannelBuilder):
    """For the few calls that `Client` does not take itself."""

    host = "deltaic"

    def toChannel(self) -> "NoChannel":
        return self

    def unary_unary(self, method: str, **_: object) -> Callable[..., NoReturn]:
        def refuse(*_: object, **__: object) -> NoReturn:
            raise unsupported(f"Spark Connect's `{method.rpartition('/')[2]}`")

        return refuse

    unary_stream = stream_unary = unary_unary

    def close(self) -> None:
        pass


class Client(SparkConnectClient):
    def _on_exit(self) -> None:
        pass

    def _set_relation_in_plan(self, plan: Proto, relation: Proto) -> None:
        plan.root.CopyFrom(relation)

    def _set_command_in_plan(self, plan: Proto, command: Proto) -> None:
        plan.command.CopyFrom(command)

    def config(self, operation: Proto) -> SimpleNamespace:
        kind = operation.WhichOneof("op_type")
        asked, conf = getattr(operation, kind), session.conf
        pairs: list[tuple[str, str | None]] = []
        match kind:
            case "set":
                for pair in asked.pairs:
                    session.set(pair.key, pair.value)
            case "unset":
                for key in asked.keys:
                    session.unset(key)
            case "get":
                pairs = [(key, conf[key] if key in conf else _unset(key)) for key in asked.keys]
            case "get_with_default":
                pairs = [(it.key, conf.get(it.key, it.value if it.HasField("value") else None)) for it in asked.pairs]
            case "get_option":
                pairs = [(key, conf.get(key)) for key in asked.keys]
            case "get_all":
                pairs = list(conf.items())
            case _:
                pairs = [(key, "true") for key in asked.keys]
        return SimpleNamespace(pairs=pairs, warnings=[])

    def _analyze(self, method: str, **asked: Any) -> SimpleNamespace:
        match method:
            case "schema":
                return SimpleNamespace(schema=actions.schema(_step(asked["plan"].root)))
            case "is_streaming":
                return SimpleNamespace(is_streaming=actions.is_streaming(_step(asked["plan"].root)))
            case "tree_string":
                columns = actions.schema(_step(asked["plan"].root))
                return SimpleNamespace(tree_string=columns.treeString(asked.get("level") or 0))
            case "ddl_parse":
                return SimpleNamespace(parsed=parse_type(asked["ddl_string"]))
            case "json_to_ddl":
                fields = parse_type(asked["json_string"])
                return SimpleNamespace(
                    ddl_string=sql.commas(f"{sql.quoted(it.name)} {sql.ddl(it.dataType)}" for it in fields)
                )
            case "spark_version":
                return SimpleNamespace(spark_version=pyspark.__version__)
            case "explain":
                return SimpleNamespace(explain_string="`deltaic explain` shows the plan of each dataset")
            case "persist" | "unpersist":
                return SimpleNamespace()
        raise unsupported(f"`{actions.camel_case(method)}`")

    def _execute(self, request: Proto) -> None:
        kind = request.plan.command.WhichOneof("command_type")
        command = getattr(request.plan.command, kind)
        match kind:
            case "sql_command":
                pass  # Lowering has done it.
            case "register_function":
                udfs.register(command)
            case "write_operation":
                writes.write(command)
            case "create_dataframe_view" if command.is_global:
                raise unsupported("a global temporary view", "use `createOrReplaceTempView`")
            case "create_dataframe_view" if command.name.lower() in session.views and not command.replace:
                condition = "TEMP_TABLE_OR_VIEW_ALREADY_EXISTS"
                raise AnalysisException(f"there is a view `{command.name}` already", condition)
            case "create_dataframe_view":
                session.views[sql.parts(command.name)[-1].lower()] = _step(command.input)
            case _:
                advice = "return the stream from a dataset's function, or a flow's" if "stream" in kind else None
                raise unsupported(f"`{COMMANDS.get(kind) or actions.camel_case(kind)}`", advice)

    def _execute_and_fetch_as_iterator(self, request: Proto, *_: object, **__: object) -> Iterator[object]:
        if request.plan.HasField("command"):
            self._execute(request)
            return
        rows, columns = actions.collect(_step(request.plan.root))
        yield columns
        yield from rows.to_batches() or [pa.RecordBatch.from_pylist([], rows.schema)]


def _unset(key: str) -> NoReturn:
    variable = session.load["unset_secrets"].get(key)
    advice = f"set the environment variable {variable}" if variable else f"pass `--conf {key}=VALUE`"
    raise SparkNoSuchElementException(f"`{key}` is not set; {advice}", "SQL_CONF_NOT_FOUND")


def _step(relation: Proto) -> Step:
    return by_plan[relation.common.plan_id]


def step_of(frame: DataFrame) -> Step:
    return by_plan[frame._plan._plan_id]


class Lowered(LogicalPlan):
    """The plan of a step that no method of pyspark's has made."""

    def __init__(self, step: Step) -> None:
        super().__init__(None)
        self._root_plan_id, self._lowered = step.id, step
        by_plan[step.id] = step

    def plan(self, _: object) -> Proto:
        return _reference(self._lowered)


def frame_of(step: Step) -> DataFrame:
    return DataFrame(Lowered(step), spark())


def _reference(step: Step) -> Proto:
    return proto.Relation(common=proto.RelationCommon(plan_id=step.id))


def _lower_once(kind: type[LogicalPlan]) -> None:
    """Has a plan give only its id. Nested plans would grow with each step, and double with each self-join."""
    in_full = kind.plan

    def plan(self: LogicalPlan, client: SparkConnectClient) -> Proto:
        if not isinstance(client, Client):
            return in_full(self, client)
        if "_lowered" not in vars(self):
            self._lowered = relations.lower(in_full(self, client))
            self._lowered.id = self._plan_id
            by_plan[self._plan_id] = self._lowered
        return _reference(self._lowered)

    kind.plan = plan


def _cut_when_deep(kind: type[Expression]) -> None:
    """Protobuf refuses to copy a message that nests a hundred deep, as a long run of `|` does."""
    in_full = kind.to_plan

    def to_plan(self: Expression, client: SparkConnectClient) -> Proto:
        depth = _depth.get() + 1
        token = _depth.set(depth)
        try:
            whole = in_full(self, client)
        finally:
            _depth.reset(token)
        return set_aside(whole) if isinstance(client, Client) and depth % DEEPEST_MESSAGE == 0 else whole

    kind.to_plan = to_plan


def _kinds_of(kind: type) -> Iterator[type]:
    subclasses: list[type] = kind.__subclasses__()
    for subclass in subclasses:
        yield subclass
        yield from _kinds_of(subclass)


@functools.cache
def _origin(at: At) -> Proto:
    return proto.Origin(python_origin=proto.PythonOrigin(call_site=sql.mark(at).strip("\0")))


def display(*_: object, **__: object) -> None:
    """There is no notebook to show anything in."""


def _take_avro(name: str) -> None:
    """Databricks' function also takes a schema registry, which would only be a `TypeError` of pyspark's."""
    plain = getattr(connect_avro, name)

    @functools.wraps(plain)
    def function(*arguments: Any, **named: Any) -> Any:
        has_address = any(isinstance(it, str) for it in arguments[2:])
        if has_address or any(key == "subject" or "Registry" in key for key in named):
            advice = "give the schema itself, and read past Confluent's five bytes with `F.expr('substring(value, 6)')`"
            raise unsupported("a schema registry", advice)
        return plain(*arguments, **named)

    setattr(avro, name, function)


def _keep_seed_of_sample() -> None:
    """pyspark draws a seed where none is given, and also in place of that of `sample(0.5, seed=1)`."""
    plain = DataFrame._preapare_args_for_sample

    def arguments(frame: DataFrame, first: Any, second: Any, seed: Any) -> tuple[bool, float, int]:
        replaces, fraction, _ = plain(frame, first, second, seed)
        given = second if isinstance(first, float) and second is not None else seed
        return replaces, fraction, NO_SEED if given is None else int(given)

    DataFrame._preapare_args_for_sample = arguments


def _adapt_pyspark() -> None:
    _keep_seed_of_sample()
    for name in ("from_avro", "to_avro"):
        _take_avro(name)
    for kind in set(_kinds_of(LogicalPlan)) - {Lowered}:
        if "plan" in vars(kind):
            _lower_once(kind)
    for nesting in (UnresolvedFunction, CastExpression, WithField, UnresolvedExtractValue):
        _cut_when_deep(nesting)
    new_frame = DataFrame.__init__

    def frame(self: DataFrame, plan: LogicalPlan, session: SparkSession) -> None:
        """Lowering it now tells a refusal at its own line, and never recurses."""
        new_frame(self, plan, session)
        if isinstance(session.client, Client):
            plan.plan(session.client)

    def expression(self: Expression) -> None:
        self.origin = _origin(places.here())

    DataFrame.__init__, Expression.__init__ = frame, expression
    # pyspark asks for a row of no columns, which no query can give.
    DataFrame.isEmpty = lambda frame: not frame.select(builtin.lit(1)).take(1)
    DataFrame.display = display
    builtin.py_random = SimpleNamespace(randint=lambda *_: NO_SEED)
    warnings.filterwarnings("ignore", "WARN WindowExpression|Cannot infer the eval type")
    warnings.filterwarnings("ignore", category=FutureWarning, module="pyspark")


@functools.cache
def spark() -> SparkSession:
    _adapt_pyspark()
    own = SparkSession(NoChannel())
    own.client.close()
    own._client = Client(NoChannel())
    own.stop = lambda: None
    SparkSession._set_default_and_active_session(own)

    def get_or_create(builder: Any) -> SparkSession:
        for key, value in builder._options.items():
            own.conf.set(key, value)
        return own

    pyspark.sql.SparkSession.Builder.getOrCreate = SparkSession.Builder.getOrCreate = get_or_create
    pyspark.sql.SparkSession = SparkSession  # For `isinstance`.
    return own
