"""The options that every benchmark takes."""

from __future__ import annotations

import argparse
import os
import shutil
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TypeVar

SMALLEST_SCALE = 0.001

Number = TypeVar("Number", int, float)


def at_least(least: Number) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        if not (value := type(least)(text)) >= least:
            raise argparse.ArgumentTypeError(f"it must be at least {least}")
        return value

    return number


def one_of(names: Collection[str]) -> Callable[[str], str]:
    """As `choices`, which in Python 3.11 refuses an empty list of positional arguments."""

    def name(text: str) -> str:
        if text not in names:
            raise argparse.ArgumentTypeError(f"{text!r} is none of {', '.join(names)}")
        return text

    return name


def program(text: str) -> str:
    if not (found := shutil.which(text)):
        raise argparse.ArgumentTypeError(f"there is no binary at {text}")
    return os.path.abspath(found)


def folder(text: str) -> Path:
    (path := Path(text).resolve()).mkdir(parents=True, exist_ok=True)
    return path


def add_options(
    parser: argparse.ArgumentParser, runs: int | None = 3, scale: float = 1.0, binary: Callable[[str], str] = program
) -> argparse.ArgumentParser:
    """With `runs` as None, the benchmark runs once."""
    parser.add_argument("--bin", type=binary, default="target/release/deltaic")
    parser.add_argument("--scale", type=at_least(SMALLEST_SCALE), default=scale, help=f"the targets are for {scale:g}")
    if runs:
        parser.add_argument("--runs", type=at_least(1), default=runs)
    parser.add_argument("--cache", type=folder, default=os.path.join(tempfile.gettempdir(), "deltaic-bench"))
    return parser


def parser_of(about: str | None, runs: int | None = 3, scale: float = 1.0) -> argparse.ArgumentParser:
    return add_options(argparse.ArgumentParser(description=about), runs, scale)
