"""What the native module tells its user: progress, notices, and libraries to install."""

import importlib
import sys
import warnings
from types import ModuleType
from typing import Any

from spile.errors import Notice


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def is_watched() -> bool:
    return in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """One line that rewrites itself, and is gone once the read has ended."""

    def __init__(self) -> None:
        self.width = 0
        self.output: Any = None
        if in_notebook():
            self.output = importlib.import_module("IPython.display").display({}, raw=True, display_id=True)

    def update(self, rows: int, total: int | None, seconds: float) -> None:
        of_total = f" of {total:,}" if total else ""
        self.show(f"{rows:,}{of_total} rows read, {rows / seconds:,.0f} rows/s, {seconds:.0f} s")

    def close(self) -> None:
        self.show("")

    def show(self, line: str) -> None:
        if self.output:
            self.output.update({"text/plain": line}, raw=True)
        else:
            print(f"\r{line:{self.width}}\r", end="", file=sys.stderr, flush=True)
            self.width = len(line)


def warn(notice: str) -> None:
    warnings.warn(notice, Notice, stacklevel=2)


def library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise ModuleNotFoundError(f"this needs {name}: pip install {name}", name=name) from None
