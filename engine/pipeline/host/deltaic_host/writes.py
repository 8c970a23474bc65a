"""`df.write`, to files and to Delta tables that no pipeline owns. The rows stay in the engine."""

import shutil
import uuid
from pathlib import Path

from . import actions, frames, reads, sql
from .dbutils import is_url
from .expressions import Proto
from .frames import Step, by_plan, source
from .pipe import Json
from .places import Refused, unsupported
from .session import session

EXTENSIONS = {"json": "json", "csv": "csv", "text": "txt", "parquet": "parquet"}


def write(operation: Proto) -> None:
    step, options = by_plan[operation.input.common.plan_id], dict(operation.options)
    kind, path = (operation.source or "delta").lower(), operation.path or reads.take(options, "path")
    mode = operation.SaveMode.Name(operation.mode).removeprefix("SAVE_MODE_")
    if operation.HasField("bucket_by") or operation.sort_column_names or operation.clustering_columns:
        raise unsupported("`bucketBy`, `sortBy` or `clusterBy` in `df.write`")
    if kind != "delta" and (kind not in EXTENSIONS or operation.HasField("table")):
        raise unsupported(f"writing {'a table in ' if operation.HasField('table') else ''}the format `{kind}`")
    if kind != "delta" and operation.partitioning_columns:
        raise unsupported("`partitionBy` for files", "write a Delta table, or each part to its own folder")
    if bool(path) == operation.HasField("table"):
        raise Refused("`df.write` takes a path or a table's name, and not both")
    if not session.may_write("`df.write`"):
        return
    if kind == "delta":
        _write_table(step, operation, path, mode, options)
    else:
        _write_files(step, kind, str(path), mode, options)


def _is_true(option: str | None) -> bool:
    return (option or "").lower() == "true"


def _send(step: Step, target: Json) -> None:
    session.ask_about_datasets({"write": {"steps": step.for_engine(), "target": target}})


def _already_there(what: str) -> Refused:
    return Refused(f"{what} exists already", advice='write with `mode("overwrite")` or `mode("append")`')


def _write_table(step: Step, operation: Proto, path: str | None, mode: str, options: dict[str, str]) -> None:
    name = None if path else operation.table.table_name
    exists, root, partitions = actions.stored_table(name, path)
    inserts = operation.table.save_method == operation.table.TABLE_SAVE_METHOD_INSERT_INTO
    replaces = _is_true(reads.take(options, "overwriteSchema")) and mode == "OVERWRITE"
    # A new column is then refused by its name, as it is without the option.
    reads.take(options, "mergeSchema")
    if reads.take(options, "txnVersion") is not None:
        advice = "a batch that comes again may have more rows under its number; use a Delta sink, or merge by a key"
        raise unsupported("the option `txnVersion` of a Delta write", advice)
    if options:
        raise unsupported(f"the option `{min(options)}` of a Delta write")
    if not inserts and (replaces or not exists):
        _send(step, {"delta": {"root": root, "partitions": list(operation.partitioning_columns)}})
    elif inserts or mode in ("APPEND", "OVERWRITE"):
        if [column.lower() for column in operation.partitioning_columns] not in ([], partitions):
            advice = 'leave it out, or replace the table with `mode("overwrite")` and the option `overwriteSchema`'
            raise Refused(f"`partitionBy` differs from the partitions of {name or path}: {partitions}", advice=advice)
        table = sql.table_name(name) if name else f"delta.{sql.quoted(root)}"
        verb, matching = "OVERWRITE" if mode == "OVERWRITE" else "INTO", "" if inserts else "BY NAME"
        actions.change(f"INSERT {verb} {table} {matching} SELECT * FROM `#rows`", {"#rows": step})
    elif mode != "IGNORE":
        raise _already_there(f"the table {name or path}")


def _write_files(step: Step, kind: str, written: str, mode: str, options: dict[str, str]) -> None:
    if is_url(located := session.ask({"path": written})[0]):
        raise unsupported(f"writing {kind} files to object storage", "write a Delta table there, or --mount a folder")
    folder = Path(located)
    was_there = folder.exists()
    if was_there and mode == "IGNORE":
        return
    if was_there and mode not in ("APPEND", "OVERWRITE"):
        raise _already_there(written)
    precious = (Path(session.load[key]).resolve() for key in ("folder", "storage"))
    if mode == "OVERWRITE" and any(path.is_relative_to(folder.resolve()) for path in precious):
        raise Refused(f"overwriting {written} would delete the project or its tables")
    # Readers pass over a name that starts with a dot.
    name = f"part-00000-{uuid.uuid4()}.{EXTENSIONS[kind]}"
    partial = folder / f".{name}"
    step, target = _as_file(step, kind, str(partial), options)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        _send(step, target)
    except BaseException:
        partial.unlink(missing_ok=True)
        if not was_there:
            folder.rmdir()
        raise
    for old in [path for path in folder.iterdir() if path != partial and mode == "OVERWRITE"]:
        if old.is_dir() and not old.is_symlink():
            shutil.rmtree(old)
        else:
            old.unlink()
    partial.rename(folder / name)


def _as_file(step: Step, kind: str, path: str, options: dict[str, str]) -> tuple[Step, Json]:
    compression = (reads.take(options, "compression") or "none").lower()
    if kind != "parquet" and compression not in ("none", "uncompressed"):
        raise unsupported(f"writing {kind} with the compression `{compression}`")
    if kind in ("parquet", "text") and options:
        raise unsupported(f"the option `{min(options)}` in writing {kind}")
    if kind == "parquet":
        return step, {"parquet": {"path": path}}
    has_header, header = kind == "csv" and _is_true(reads.take(options, "header")), None
    given = f", map({sql.pairs(options.items(), ', ')})" if options else ""
    if has_header:
        names = sql.commas(map(sql.string, actions.schema(step).names))
        header = actions.collect(frames.query(f"SELECT to_csv(struct({names}){given})"))[0].column(0)[0].as_py()
    if kind == "text" and len(actions.schema(step)) != 1:
        raise Refused("a text file takes one column of strings")
    lines = step if kind == "text" else frames.query(f"SELECT to_{kind}(struct(*){given}) FROM {source(0)}", step)
    return lines, {"lines": {"path": path, "header": header}}
