"""What a UDF's result becomes under its declared type. Spark has a rule for each way that the result travels."""

import array
import decimal
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import types as T
from pyspark.sql.conversion import LocalDataToArrowConversion, PandasToArrowConversion

from .arrow import arrow_type

SAFE = "spark.sql.execution.pandas.convertToArrowArraySafely"
INT_TO_DECIMAL = "spark.sql.execution.pythonUDF.pandas.intToDecimalCoercionEnabled"
_BITS = {T.ByteType: 8, T.ShortType: 16, T.IntegerType: 32, T.LongType: 64}
# What the JVM can unpickle. Subclasses are not among it, and so neither are numpy's numbers nor enums.
_KNOWN = (bool, int, float, str, bytes, bytearray, decimal.Decimal, list, tuple, array.array, dict, set)


@dataclass(frozen=True)
class ThroughArrow:
    """For all but pickled UDFs. What Arrow cannot make into the type is an error."""

    time_zone: str
    is_safe: bool
    takes_int_as_decimal: bool

    @classmethod
    def under(cls, conf: Mapping[str, str], time_zone: str) -> "ThroughArrow":
        return cls(time_zone, *(conf[key].strip("'\" ").lower() == "true" for key in (SAFE, INT_TO_DECIMAL)))

    def values(self, values: list[Any], to: T.DataType) -> pa.Array:
        convert = LocalDataToArrowConversion._create_converter(
            to, none_on_identity=True, int_to_decimal_coercion_enabled=self.takes_int_as_decimal
        )
        values = list(map(convert, values)) if convert else values
        try:
            return pa.array(values, arrow_type(to))
        except pa.ArrowInvalid:
            return pa.array(values).cast(arrow_type(to), safe=self.is_safe)

    def series(self, values: pd.Series | pd.DataFrame, to: T.StructField) -> pa.Array:
        options = {"safecheck": self.is_safe, "int_to_decimal_coercion_enabled": self.takes_int_as_decimal}
        return PandasToArrowConversion.convert(
            [values], T.StructType([to]), timezone=self.time_zone, arrow_cast=True, assign_cols_by_name=True, **options
        ).column(0)


def of_one_type(values: list[Any]) -> list[list[Any]]:
    """Spark converts each group's aggregate alone. Beside a `None`, pandas would make a float of an integer."""
    return [list(run) for _, run in itertools.groupby(values, type)]


class Pickled:
    """A value of another type is NULL, and an integer that is too large wraps around. `tell` hears of the first."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell: Callable[[str], None] | None = tell

    def values(self, values: list[Any], to: T.DataType) -> pa.Array:
        internal = map(to.toInternal, values) if to.needConversion() else values
        return pa.array([self._value(value, to) for value in internal], arrow_type(to))

    def _value(self, value: Any, to: T.DataType) -> Any:
        kind = type(value)
        if value is None:
            return None
        if kind not in _KNOWN and kind.__module__ != "datetime":
            raise TypeError(f"it gave a {kind.__module__}.{kind.__name__}, which is no built-in type")
        match to:
            case T.StringType():
                return _as_java_prints(value)
            case T.BooleanType() if kind is bool:
                return value
            case T.IntegralType() if kind is int and -(2**63) <= value < 2**63:
                return self._wrapped(value, to)
            case T.FloatType() | T.DoubleType() if kind is float:
                return value
            case T.DecimalType() if kind is decimal.Decimal:
                digits = decimal.Context(prec=to.precision, rounding=decimal.ROUND_HALF_UP)
                return None if value.is_nan() else value.quantize(decimal.Decimal(1).scaleb(-to.scale), context=digits)
            case T.BinaryType() if kind in (str, bytes, bytearray):
                return value.encode() if kind is str else bytes(value)
            case T.ArrayType() if kind in (list, tuple, array.array):
                return [self._value(item, to.elementType) for item in value]
            case T.ArrayType() if kind in (bytes, bytearray):
                return self._value(array.array("b", value), to)
            case T.MapType() if kind is dict:
                return [(self._value(key, to.keyType), self._value(it, to.valueType)) for key, it in value.items()]
            case T.StructType():
                if len(value) != len(to):
                    raise ValueError(f"it gave {len(value)} fields for {len(to)}")
                return tuple(self._value(it, field.dataType) for it, field in zip(value, to, strict=True))
            case T.DatetimeType() | T.DayTimeIntervalType() | T.VariantType():
                # `toInternal` has checked it.
                return value
        self._lose(f"a value of the type {kind.__name__} for {to.simpleString()}, which becomes NULL")
        return None

    def _wrapped(self, number: int, to: T.DataType) -> int:
        half: int = 1 << (_BITS[type(to)] - 1)
        if not -half <= number < half:
            self._lose(f"a number too large for {to.simpleString()}, which wraps around")
        return (number + half) % (2 * half) - half

    def _lose(self, what: str) -> None:
        if tell := self._tell:
            self._tell = None
            tell(what)


def _as_java_prints(value: Any) -> str:
    """Of any other value Spark stores an address, a calendar's fields, or entries in the order of their hashes."""
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case float():
            return _double(value)
        case str() | int() | decimal.Decimal():
            return str(value)
        case list():
            return f"[{', '.join(map(_as_java_prints, value))}]"
    raise TypeError(f"it gave a {type(value).__name__}; make it a string, as with `str` or `json.dumps`")


def _double(number: float) -> str:
    if not math.isfinite(number):
        return repr(number).replace("nan", "NaN").replace("inf", "Infinity")
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, exponent = f"{decimal.Decimal(repr(number)):E}".split("E")
    whole, _, fraction = digits.partition(".")
    return f"{whole}.{fraction.rstrip('0') or 0}E{int(exponent)}"
