"""UDFs. To the engine each is a function from a batch to a column.

An aggregate is given the list of each group's rows. So is `applyInPandas`, which gives back a list of rows for each.
"""

import contextlib
import decimal
import functools
import inspect
import itertools
import pickle
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple, dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import types as T
from pyspark.sql.conversion import ArrowBatchTransformer, ArrowTableToRowsConversion
from pyspark.util import PythonEvalType as Eval

from . import arrow, fingerprints, sql
from .coercion import Pickled, ThroughArrow, of_one_type
from .pipe import Json
from .places import Refused, unsupported
from .session import session

ROW_WISE = {Eval.SQL_BATCHED_UDF, Eval.SQL_ARROW_BATCHED_UDF}
COLUMN_WISE = {Eval.SQL_SCALAR_PANDAS_UDF, Eval.SQL_SCALAR_ARROW_UDF}
ITERATING = {Eval.SQL_SCALAR_PANDAS_ITER_UDF, Eval.SQL_SCALAR_ARROW_ITER_UDF}
AGGREGATES = {Eval.SQL_GROUPED_AGG_PANDAS_UDF, Eval.SQL_GROUPED_AGG_ARROW_UDF}
GROUP_MAPS = {Eval.SQL_GROUPED_MAP_PANDAS_UDF, Eval.SQL_GROUPED_MAP_ARROW_UDF}
BATCH_MAPS = {Eval.SQL_MAP_PANDAS_ITER_UDF, Eval.SQL_MAP_ARROW_ITER_UDF}
KINDS = {value: name for name, value in vars(Eval).items() if name.startswith("SQL_")}


@dataclass(eq=False)
class Udf:
    key: int
    shown: str
    name: str
    """Tells it from the others, in every run alike."""
    function: Callable[..., Any]
    returns: T.DataType
    kind: int
    keywords: tuple[str, ...]
    """Of each argument, or empty."""
    is_deterministic: bool
    coercion: ThroughArrow
    registered: list[str] = field(default_factory=list)

    @property
    def sql_name(self) -> str:
        return sql.dotted(["#udf", str(self.key), self.shown])

    @property
    def takes_groups(self) -> bool:
        return self.kind in AGGREGATES

    @property
    def _gives(self) -> T.DataType:
        return T.ArrayType(self.returns) if self.kind in GROUP_MAPS | BATCH_MAPS else self.returns

    @property
    def _takes_arrow(self) -> bool:
        return "ARROW" in KINDS[self.kind] and self.kind not in ROW_WISE

    @functools.cached_property
    def _pickled(self) -> Pickled:
        return Pickled(lambda what: session.notice(f"the UDF `{self.shown}` gave {what}, as in Spark"))

    def for_engine(self) -> Json:
        return {
            "key": self.key,
            "name": self.name,
            "registered": self.registered,
            "revision": fingerprints.of(self.function, self.kind, self.keywords, astuple(self.coercion)),
            "returns": sql.ddl(self._gives),
            # What a batch map gives for a row may depend on the rows beside it.
            "is_deterministic": self.is_deterministic and self.kind not in BATCH_MAPS,
        }

    def apply(self, stream: bytes) -> bytes:
        rows = arrow.decode(stream)
        if self.kind in ROW_WISE:
            values = ArrowTableToRowsConversion.convert(rows, arrow.schema_of(rows), return_as_tuples=True)
            result = self._from_values([self._call(row) for row in values])
        elif self.kind in AGGREGATES:
            result = self._from_scalars([self._call(self._columns(group)) for group in _groups(rows)])
        elif self.kind in GROUP_MAPS:
            result = self._lists(list(self._mapped_groups(rows)))
        elif self.kind in BATCH_MAPS:
            batch = pa.RecordBatch.from_struct_array(arrow.whole(rows.column(0)))
            outputs = [self._table(output) for output in self.function(iter([self._frame(batch)]))]
            nothing = pa.nulls(0, arrow.arrow_type(self.returns))
            # The first row stands for the batch.
            result = self._lists([pa.concat_arrays([nothing, *outputs]), *[nothing] * (rows.num_rows - 1)])
        else:
            columns = self._columns(rows)
            batches = iter([columns[0] if len(columns) == 1 else tuple(columns)])
            outputs = self.function(batches) if self.kind in ITERATING else [self._call(columns)]
            result = pa.chunked_array([self._column(output) for output in outputs], arrow.arrow_type(self.returns))
        if len(result) != rows.num_rows:
            raise Refused(f"the UDF `{self.shown}` gave {len(result)} values for {rows.num_rows} rows")
        return arrow.encode([result], [self._gives])

    def _call(self, arguments: Iterable[Any]) -> Any:
        if not any(self.keywords):
            return self.function(*arguments)
        named = list(zip(self.keywords, arguments, strict=True))
        return self.function(*(value for key, value in named if not key), **{key: it for key, it in named if key})

    def _columns(self, rows: Any, structs_as_frames: bool = True) -> list[Any]:
        if self._takes_arrow:
            return [arrow.whole(column) for column in rows.columns]
        zone, schema = self.coercion.time_zone, arrow.schema_of(rows)
        return list(ArrowBatchTransformer.to_pandas(rows, zone, schema, df_for_struct=structs_as_frames))

    def _frame(self, rows: Any) -> Any:
        return rows if self._takes_arrow else pd.concat(self._columns(rows, structs_as_frames=False), axis=1)

    def _mapped_groups(self, rows: pa.Table) -> Iterator[pa.Array]:
        takes_key = len(inspect.getfullargspec(self.function).args) == 2
        for at, group in enumerate(_groups(rows)):
            key = [self._key(rows.slice(at, 1).remove_column(0))] if takes_key else []
            yield self._table(self.function(*key, self._frame(group)))

    def _key(self, row: pa.Table) -> tuple[Any, ...]:
        """Each on its own: beside another group's NULL, pandas would make a float of an integer."""
        return tuple(column[0] for column in self._columns(row, structs_as_frames=False)) if row.num_columns else ()

    def _from_values(self, values: list[Any]) -> pa.Array:
        with self._fitting():
            return (self._pickled if self.kind == Eval.SQL_BATCHED_UDF else self.coercion).values(values, self.returns)

    def _from_scalars(self, values: list[Any]) -> pa.ChunkedArray:
        with self._fitting():
            if self._takes_arrow:
                columns = [pa.array([value]) for value in values]
            else:
                columns = [pd.Series(run) for run in of_one_type(values)]
        return pa.chunked_array([self._column(column) for column in columns], arrow.arrow_type(self.returns))

    def _column(self, output: Any) -> pa.Array:
        if not isinstance(output, pa.Array | pa.ChunkedArray if self._takes_arrow else pd.Series | pd.DataFrame):
            raise self._misfit(f"it gave a {type(output).__name__}, not a column")
        with self._fitting():
            if self._takes_arrow:
                return arrow.whole(output).cast(arrow.arrow_type(self.returns))
            return self.coercion.series(output, T.StructField(self.shown, self.returns))

    def _table(self, output: Any) -> pa.Array:
        """A function's rows, as structs."""
        if not isinstance(output, pa.Table | pa.RecordBatch if self._takes_arrow else pd.DataFrame):
            raise self._misfit(f"it gave a {type(output).__name__}, not a table")
        given, wanted = output.schema.names if self._takes_arrow else list(output.columns), self.returns.names
        if not given and not len(output):
            return pa.nulls(0, arrow.arrow_type(self.returns))
        is_named = any(isinstance(name, str) for name in given)
        if len(given) != len(wanted) or (is_named and set(given) != set(wanted)):
            raise self._misfit(f"it gave the columns {given}")
        return self._column(output.select(wanted).to_struct_array() if self._takes_arrow else output)

    @staticmethod
    def _lists(groups: list[pa.Array]) -> pa.Array:
        offsets = pa.array(itertools.accumulate(map(len, groups), initial=0), pa.int32())
        return pa.ListArray.from_arrays(offsets, pa.concat_arrays(groups))

    @contextlib.contextmanager
    def _fitting(self) -> Iterator[None]:
        try:
            yield
        except decimal.InvalidOperation:
            raise self._misfit("it has too many digits") from None
        except Exception as error:
            raise self._misfit(error) from None

    def _misfit(self, reason: object) -> Refused:
        detail = f": {reason}" if str(reason) else ""
        return Refused(
            f"the result of the UDF `{self.shown}` does not fit its type {self.returns.simpleString()}{detail}"
        )


def _groups(rows: pa.Table) -> Iterator[pa.Table]:
    """The rows in each list of the first column."""
    return (pa.Table.from_batches([pa.RecordBatch.from_struct_array(group.values)]) for group in rows.column(0))


by_key: list[Udf] = []
_by_content: dict[tuple[object, ...], Udf] = {}
_namesakes: Counter[str] = Counter()
_untold: dict[Udf, None] = {}
_defining = threading.RLock()


def define(message: Any, keywords: tuple[str, ...] = ()) -> Udf:
    """From its pickle, which holds what it had captured when it was used."""
    if not message.HasField("python_udf"):
        raise unsupported("a UDF that is not written in Python")
    command, kind = message.python_udf.command, message.python_udf.eval_type
    if kind not in ROW_WISE | COLUMN_WISE | ITERATING | AGGREGATES | GROUP_MAPS | BATCH_MAPS:
        raise unsupported(f"a UDF of the kind {KINDS.get(kind, kind)}")
    coercion = ThroughArrow.under(session.conf, session.time_zone)
    content = (command, kind, message.deterministic, keywords, coercion)
    with _defining:
        if content not in _by_content:
            (function, returns), shown = pickle.loads(command), message.function_name
            # For pyspark a method such as `Faker().name`, with a hint for its result and no parameter, is an aggregate.
            if kind in AGGREGATES and not inspect.signature(function).parameters:
                kind = Eval.SQL_ARROW_BATCHED_UDF
            _namesakes[shown] += 1
            name = shown if _namesakes[shown] == 1 else f"{shown} {_namesakes[shown]}"
            udf = Udf(len(by_key), shown, name, function, returns, kind, keywords, message.deterministic, coercion)
            by_key.append(udf)
            _by_content[content], _untold[udf] = udf, None
        return _by_content[content]


def register(message: Any) -> None:
    udf = define(message)
    if udf.takes_groups:
        raise unsupported("registering an aggregate UDF", "call it in `agg`")
    for other in by_key:
        other.registered = [name for name in other.registered if name.lower() != message.function_name.lower()]
    udf.registered.append(message.function_name)
    _untold[udf] = None


def tell_all_again() -> None:
    """Their revisions are final only when all files have run."""
    _untold.update(dict.fromkeys(by_key))


def untold() -> Json:
    with _defining:
        told = [udf.for_engine() for udf in _untold]
        _untold.clear()
    return told
