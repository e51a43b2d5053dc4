"""Reads a script or a notebook as cells of plain Python."""

from __future__ import annotations

import ast
import importlib.util
import json
import re
import warnings
from pathlib import Path
from typing import NamedTuple

from tdcheck_host.errors import CannotRun

MAX_BYTES = 200_000_000  # notebooks carry their plots
_RUN_THEIR_CODE = ("time", "timeit", "prun", "lprun", "mprun", "memit", "capture")
_CELL_MAGIC = re.compile(rf"\s*%%(?:{'|'.join(_RUN_THEIR_CODE)})\b.*")
_LINE_MAGIC = re.compile(rf"%(?:{'|'.join(_RUN_THEIR_CODE)}) +(?:-[qoec] +|-\w *\S+ +)*")


class Cell(NamedTuple):
    """A script is one cell, with no number. A notebook's are numbered from 1, text cells included."""

    number: int | None
    text: str

    def filename(self, path: str) -> str:
        return path if self.number is None else f"{path}, cell {self.number}"


def read_cells(path: Path) -> list[Cell]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise CannotRun(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
        data = path.read_bytes()
        if path.suffix.lower() == ".ipynb":
            return _notebook(path, data)
        parse(data, str(path))
        return [Cell(None, importlib.util.decode_source(data))]
    except OSError as error:
        raise CannotRun(f"cannot read {path}: {error.strerror}") from None
    except SyntaxError as error:
        raise CannotRun(f"{path}, line {error.lineno or 1}: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise CannotRun(f"cannot read {path} as Python in UTF-8: {error}") from None


def parse(text: str | bytes, filename: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # such as a backslash in a plot's label
        return ast.parse(text, filename)


def _notebook(path: Path, data: bytes) -> list[Cell]:
    try:
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(data)["cells"]]
    except (ValueError, KeyError, TypeError) as error:
        raise CannotRun(f"{path} is not a Jupyter notebook: {type(error).__name__}: {error}") from None
    return [Cell(number, _plain(text)) for number, (kind, text) in enumerate(cells, 1) if kind == "code"]


def _plain(text: str) -> str:
    """The cell with IPython's syntax turned into Python. Magics that only time their code leave the code."""
    try:
        parse(text, "cell")
    except (SyntaxError, ValueError):
        from IPython.core.inputtransformer2 import TransformerManager  # slow to import

        if magic := _CELL_MAGIC.match(text):
            text = "\n" * magic[0].count("\n") + text[magic.end() :]
        text = _LINE_MAGIC.sub("", text)
        blank_lines = text[: len(text) - len(text.lstrip())].count("\n")  # IPython drops them
        return "\n" * blank_lines + str(TransformerManager().transform_cell(text))
    return text
