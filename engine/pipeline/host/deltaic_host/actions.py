"""What user code wants at once: a schema, rows, a statement's effect."""

import re

import pyarrow as pa
from pyspark.sql import types as T

from . import arrow, frames, reads, sql
from .expressions import Proto
from .frames import Sql, Step, source
from .places import Refused, places, unsupported
from .session import session
from .sql import commas, quoted, string

MOST_PIVOT_VALUES = 10_000
# Catalogs and schemas come into being with their first table, and a volume is a mounted folder.
_NEEDLESS = re.compile(r"(?i)\s*CREATE\s+(CATALOG|SCHEMA|DATABASE|VOLUME)\b")


def camel_case(name: str) -> str:
    return re.sub("_(.)", lambda found: found[1].upper(), name)


def schema(step: Step) -> T.StructType:
    return T.StructType.fromJson(session.ask_about_datasets({"schema": step.for_engine()})[0]["schema"])


def is_streaming(step: Step) -> bool:
    if step.streams is None:
        step.streams = session.ask_about_datasets({"schema": step.for_engine()})[0]["is_streaming"]
    return bool(step.streams)


def _stored_rows(step: Step) -> tuple[pa.Table, T.StructType, list[str]]:
    answer, streams = session.ask_about_datasets({"rows": step.for_engine()})
    columns = T.StructType.fromJson(answer["schema"])
    return arrow.decode(streams).rename_columns(columns.names), columns, answer["own_tables"]


def collect(step: Step) -> tuple[pa.Table, T.StructType]:
    rows, columns, own = _stored_rows(step)
    if own and session.is_loading:
        session.notice(f"this takes the rows that `{own[0]}` had before the update, since Python runs first")
    return rows, columns


def pivot_values(step: Step, column: str) -> list[str]:
    """As constants."""
    distinct = f"SELECT DISTINCT {column} FROM {source(0)} ORDER BY 1 LIMIT {MOST_PIVOT_VALUES + 1}"
    rows, columns, own = _stored_rows(
        frames.query(f"SELECT {column}, CAST({column} AS STRING) FROM ({distinct})", step)
    )
    if own or not 0 < rows.num_rows <= MOST_PIVOT_VALUES:
        fault = f"before `{own[0]}` is updated" if own else f"as there are none, or over {MOST_PIVOT_VALUES}"
        raise Refused(f"`pivot` cannot find its values {fault}", advice='list them: `pivot("column", ["a", "b"])`')
    data_type = sql.ddl(columns[0].dataType)
    return [f"CAST({'NULL' if text is None else string(text)} AS {data_type})" for text in rows.column(1).to_pylist()]


def show(step: Step, most_rows: int, width: int) -> Step:
    names = schema(step).names
    numbered = Step({"rename_all": [f"_{at}" for at in range(len(names))]}, [step])
    texts = commas(f"coalesce(CAST(_{at} AS STRING), 'NULL')" for at in range(len(names)))
    rows, _ = collect(frames.query(f"SELECT {texts} FROM {source(0)} LIMIT {most_rows + 1}", numbered))
    cells = ([_shortened(it, width) for it in column.to_pylist()[:most_rows]] for column in rows.columns)
    columns = [[name, *column] for name, column in zip(names, cells, strict=True)]
    columns = [[cell.rjust(max(3, *map(len, column))) for cell in column] for column in columns]
    head, *body = (f"|{'|'.join(row)}|" for row in zip(*columns, strict=True))
    rule = f"+{'+'.join('-' * len(column[0]) for column in columns)}+"
    more = f"only showing top {most_rows} rows" if rows.num_rows > most_rows else ""
    return _constant(string("\n".join([rule, head, rule, *body, rule, more])))


def _shortened(cell: str, width: int) -> str:
    return f"{cell[: max(width - 3, 0)]}..." if 0 < width < len(cell) else cell


def _constant(value: str) -> Step:
    return frames.query(f"SELECT {value} AS value")


def stored_table(name: str | None = None, path: str | None = None) -> tuple[bool, str, list[str]]:
    """Whether there is such a Delta table, where it is or would be, and its partition columns in lower case."""
    exists, root, partitions = session.ask({"table": {"name": name and sql.table_name(name), "path": path}})[0]
    return exists, root, partitions


def catalog(question: Proto) -> Step:
    kind = question.WhichOneof("cat_type")
    asked = getattr(question, kind)
    match kind:
        case "current_catalog" | "current_database":
            return _constant(f"{kind}()")
        case "table_exists":
            name = f"{asked.db_name}.{asked.table_name}" if asked.HasField("db_name") else asked.table_name
            return _constant(str(name.lower() in session.views or stored_table(name)[0]))
        case "drop_temp_view":
            return _constant(str(session.views.pop(asked.view_name.lower(), None) is not None))
        case "set_current_catalog":
            return run_sql(f"USE CATALOG {sql.table_name(asked.catalog_name)}", [], {})
        case "set_current_database":
            return run_sql(f"USE SCHEMA {sql.table_name(asked.db_name)}", [], {})
    raise unsupported(f"`spark.catalog.{camel_case(kind)}`")


def run_sql(text: str, arguments: list[tuple[str, Sql]], given: dict[str, Step]) -> Step:
    """A query is only planned. Any other statement takes effect now, and has no rows."""
    match session.ask({"statement": text})[0]:
        case ["query", query]:
            return reads.text_query(query, arguments, given)
        case ["view", query, name]:
            session.views[name.lower()] = reads.text_query(query, arguments, given)
        case ["use", statement]:
            session.uses.append(statement)
        case ["set", key, value] if value is not None:
            session.set(key, value)
        case ["change", statement] if not arguments:
            change(statement, reads.views_in(statement, given))
        case ["change", _]:
            raise unsupported("`args` in a statement that changes a table")
        case ["other", _] if _NEEDLESS.match(text):
            pass
        case [_, name, *_]:
            raise unsupported(f"`{name}` in `spark.sql`")
    return frames.query("SELECT 1 AS value WHERE false")


def change(statement: str, views: dict[str, Step]) -> None:
    if session.may_write(f"`{statement.split()[0]}`"):
        steps = [(name, view.for_engine()) for name, view in views.items()]
        session.ask_about_datasets(
            {"change": {"sql": sql.for_engine(sql.embedded(statement), places.here()), "views": steps}}
        )


def read_batch(root: str, columns: list[str]) -> Step:
    return frames.query(f"SELECT {commas(map(quoted, columns))} FROM delta.{quoted(root)}")
