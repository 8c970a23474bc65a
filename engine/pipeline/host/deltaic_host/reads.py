"""Where rows come from: tables, files, Kafka, SQL text and Python's own values."""

import base64
import itertools
import re
from pathlib import Path

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from . import arrow, frames, sql
from .dbutils import is_url
from .expressions import Proto
from .frames import Sql, Step, source
from .places import Refused, unsupported
from .session import parse_type, session
from .sql import commas, quoted, string

FILE_FORMATS = {"json", "csv", "parquet", "avro", "xml", "text", "binaryfile"}
# Strings, backquotes and comments, or else a `?`.
_POSITIONAL = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|--[^\n]*|/\*.*?\*/|\?(?!::)""", re.DOTALL)


def read(message: Proto) -> Step:
    if message.HasField("data_source"):
        return _data_source(message.data_source, message.is_streaming)
    name = message.named_table.unparsed_identifier.strip()
    if view := session.views.get(".".join(sql.parts(name)).lower()):
        return frames.relation(f"{source(0)} AS {quoted(sql.parts(name)[-1])}", view)
    return table(sql.table_name(name), dict(message.named_table.options), message.is_streaming)


def table(name: str, options: dict[str, str], streams: bool) -> Step:
    clause = f" WITH ({sql.pairs(options.items(), ' = ')})" if options else ""
    return frames.relation(f"{'STREAM ' if streams else ''}{name}{clause}", streams=streams)


def take(options: dict[str, str], name: str) -> str | None:
    """Removes an option, in whatever letter case it was given."""
    return next((options.pop(key) for key in list(options) if key.lower() == name.lower()), None)


def _data_source(message: Proto, streams: bool) -> Step:
    options, kind = dict(message.options), (message.format or "delta").lower()
    if kind == "kafka":
        return _kafka(message, options, streams)
    if kind not in {"cloudfiles", "delta", *FILE_FORMATS}:
        raise unsupported(f"reading the format `{message.format}`")
    paths = [*message.paths, *filter(None, [take(options, "path")])]
    if not paths:
        raise Refused(f"reading `{kind}` needs a path", advice="give it to `load`")
    if message.schema:
        options["schema"] = sql.ddl(parse_type(message.schema))
    reads = [_files(kind, path, dict(options), streams) for path in paths]
    return reads[0] if len(reads) == 1 else union(reads, by_name=True, allows_missing=True)


def _kafka(message: Proto, options: dict[str, str], streams: bool) -> Step:
    if message.schema:
        raise Refused("Kafka's columns are fixed, so it takes no schema", advice="read `value` with `from_json`")
    records = _function("read_kafka", [], options, streams)
    if (take(options, "includeHeaders") or "").strip().lower() == "true":
        return records
    return frames.query(f"SELECT * EXCEPT (headers) FROM {source(0)}", records)


def _files(kind: str, path: str, options: dict[str, str], streams: bool) -> Step:
    if kind == "delta":
        return table(f"delta.{quoted(path)}", options, streams)
    if kind == "cloudfiles":
        if not streams:
            raise Refused("Auto Loader is a stream", advice="read it with `spark.readStream`")
        if (files := take(options, "cloudFiles.format")) is None:
            raise Refused("Auto Loader needs the option `cloudFiles.format`")
        more = f", map({sql.pairs(options.items(), ', ')})" if options else ""
        return frames.relation(f"cloud_files({string(path)}, {string(files)}{more})", streams=True)
    if not (streams or session.is_loading):
        _check_exists(path)
    # Spark's own readers guess less than `read_files` does, and rescue nothing unasked.
    defaults = {"schemaEvolutionMode": "none"}
    if kind == "csv":
        defaults |= {"header": "false", "inferSchema": "false"}
    elif kind != "xml":
        take(options, "inferSchema")
    given = {key.lower() for key in options}
    options |= {key: value for key, value in defaults.items() if key.lower() not in given}
    return _function("read_files", [string(path)], options | {"format": kind}, streams)


def _check_exists(path: str) -> None:
    """A snapshot function may read until this fails. Taken as empty, a missing snapshot would delete all keys."""
    if re.search(r"[*?[{]", path):
        files = _function("read_files", [string(path)], {"format": "binaryFile"}, streams=False)
        first = frames.query(f"SELECT path FROM {source(0)} LIMIT 1", files)
        exists = arrow.decode(session.ask({"rows": first.for_engine()})[1]).num_rows > 0
    elif is_url(located := session.ask({"path": path})[0]):
        exists = bool(session.ask({"entries": located})[0])
    else:
        exists = Path(located).exists()
    if not exists:
        raise AnalysisException(f"there is no {path}", "PATH_NOT_FOUND")


def _function(name: str, arguments: list[str], options: dict[str, str], streams: bool) -> Step:
    arguments += [f"{quoted(key)} => {string(value)}" for key, value in sorted(options.items())]
    return frames.relation(f"{'STREAM ' if streams else ''}{name}({commas(arguments)})", streams=streams)


def union(inputs: list[Step], by_name: bool, allows_missing: bool) -> Step:
    text = " UNION ALL ".join(f"SELECT * FROM {source(number)}" for number in range(len(inputs)))
    if by_name:
        return Step({"by_name": {"sql": Sql(text), "allows_missing": allows_missing}}, inputs)
    return frames.query(text, *inputs)


def local_relation(message: Proto) -> Step:
    rows = pa.ipc.open_stream(message.data).read_all() if message.data else None
    if message.HasField("schema"):
        return local_rows(rows, parse_type(message.schema))
    return local_rows(rows, from_arrow_schema(rows.schema) if rows is not None else T.StructType())


def local_rows(rows: pa.Table | None, schema: T.StructType) -> Step:
    types = [field.dataType for field in schema]
    columns = [pa.nulls(0, arrow.arrow_type(own)) for own in types] if rows is None else rows.columns
    encoded = base64.b64encode(arrow.encode(columns, types)).decode()
    return Step({"rows": {"columns": [(field.name, sql.ddl(field.dataType)) for field in schema], "rows": encoded}})


def with_named_parameters(text: str) -> str:
    """Each `?` as `:_0`, `:_1` and so on."""
    numbers = itertools.count()
    return _POSITIONAL.sub(lambda found: f" :_{next(numbers)}" if found[0] == "?" else found[0], text)


def views_in(text: str, given: dict[str, Step]) -> dict[str, Step]:
    """Those that `text` may read. They are taken now, since a later function may use the same name."""
    lowered = text.lower()
    views = (session.views | given).items()
    return {name: view for name, view in views if re.search(rf"(?<![\w.]){re.escape(name)}(?!\w)", lowered)}


def text_query(text: str, arguments: list[tuple[str, Sql]], given: dict[str, Step]) -> Step:
    may_stream = re.search(r"(?i)\b(stream|cloud_files)\b", text)
    operation = {"query": {"sql": Sql(sql.embedded(text)), "arguments": arguments}}
    return Step(operation, views=views_in(text, given), streams=None if may_stream else False)
