"""As much of Databricks' `dbutils` as pipelines use."""

import os
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from pyspark.errors import AnalysisException

from .places import Refused, unsupported
from .session import session

PREFIX = "DELTAIC_SECRET_"
hidden: set[str] = set()
"""The engine tells the spellings of every secret but the short ones, which are added as they are read."""


class _Utilities:
    """What a subclass lacks is refused by name."""

    _prefix = "dbutils"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise unsupported(f"`{self._prefix}.{name}`")


class FileInfo(NamedTuple):
    path: str
    name: str
    size: int
    modificationTime: int

    def isDir(self) -> bool:
        return self.name.endswith("/")

    def isFile(self) -> bool:
        return not self.isDir()


def is_url(located: str) -> bool:
    """Of a path that the engine has located, which is otherwise absolute."""
    return not located.startswith("/")


def _file_info(local: Path, path: str) -> FileInfo:
    facts, slash = local.stat(), "/" if local.is_dir() else ""
    return FileInfo(path + slash, local.name + slash, 0 if slash else facts.st_size, facts.st_mtime_ns // 1_000_000)


class Files(_Utilities):
    _prefix = "dbutils.fs"

    def ls(self, dir: str) -> list[FileInfo]:
        """Each path starts as `dir` does, so it leads through the same mount."""
        # Pipelines look for this name in the message.
        missing = f"java.io.FileNotFoundException: there is no {dir}"
        try:
            located: str = session.ask({"path": dir})[0]
        except AnalysisException as error:
            if error.getCondition() == "PATH_NOT_FOUND":
                raise FileNotFoundError(f"{missing}; say where it is with --mount PREFIX=DIR") from None
            raise
        if is_url(located):
            if not (entries := session.ask({"entries": located})[0]):
                raise FileNotFoundError(missing)
            return [
                FileInfo(f"{dir.rstrip('/')}/{name}" if name else dir, name or Path(located).name, size, modified)
                for name, size, modified in entries
            ]
        local = Path(located)
        if not local.exists():
            raise FileNotFoundError(missing)
        if not local.is_dir():
            return [_file_info(local, dir)]
        return [_file_info(it, f"{dir.rstrip('/')}/{it.name}") for it in sorted(local.iterdir()) if it.exists()]

    def mkdirs(self, dir: str) -> bool:
        # A bucket has no folders to make.
        if session.may_write("`dbutils.fs.mkdirs`") and not is_url(located := session.ask({"path": dir})[0]):
            Path(located).mkdir(parents=True, exist_ok=True)
        return True


class Widgets(_Utilities):
    _prefix = "dbutils.widgets"

    def __init__(self) -> None:
        self._defaults: dict[str, str] = {}

    def text(self, name: str, defaultValue: str, label: str | None = None) -> None:
        self._defaults[name] = defaultValue

    def dropdown(self, name: str, defaultValue: str, choices: list[str], label: str | None = None) -> None:
        self.text(name, defaultValue)

    combobox = multiselect = dropdown

    def get(self, name: str) -> str:
        if (value := (self._defaults | session.conf).get(name)) is None:
            raise Refused(f"the parameter `{name}` is not set", "SQL_CONF_NOT_FOUND", f"pass `--conf {name}=VALUE`")
        return value


class Library(_Utilities):
    _prefix = "dbutils.library"

    def restartPython(self) -> None:
        """Notebooks call it after `%pip`, which is skipped."""


class Secrets(_Utilities):
    _prefix = "dbutils.secrets"

    def get(self, scope: str, key: str) -> str:
        if session.can_ask:
            # The engine then knows to keep it out of messages and tables.
            value: str | None = session.ask({"secret": [scope, key]})[0]
        else:
            value = os.environ.get(PREFIX + re.sub("[^A-Za-z0-9]", "_", f"{scope}_{key}").upper())
        if value is None:
            raise Refused(f"there is no secret `{key}` in the scope `{scope}`")
        hidden.add(value)
        return value


def redacted(text: str) -> str:
    for secret in sorted(filter(None, hidden), key=len, reverse=True):
        text = text.replace(secret, "[REDACTED]")
    return text


class Redacting:
    """Standard error, without the secrets that are printed to it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(redacted(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class DBUtils(_Utilities):
    fs, widgets, secrets, library = Files(), Widgets(), Secrets(), Library()

    def __init__(self, spark: object = None) -> None:
        pass


def redact_output() -> None:
    sys.stdout = sys.stderr = Redacting(sys.stderr)
