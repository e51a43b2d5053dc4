"""How a result leaves the program: terminal, JSON, report page and exit status."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from checks.verdicts import Verdict
from tdcheck.terminal import Terminal, cell, printable

STATUS = {Verdict.PASS: 0, Verdict.FAIL: 1, Verdict.INCONCLUSIVE: 3}
LOG_EVERY = 10  # Seconds between lines of progress where there is no terminal, as in CI.


def plain(value: Any) -> Any:
    """Strict JSON data. NaN and infinities become null; fields with `repr=False` are left out."""
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value) if field.repr}
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return np.where(np.isfinite(value), value.astype(object), np.array(None)).tolist()
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def emit(
    result: object,
    view: Iterable[RenderableType],
    *,
    as_json: bool,
    report: Path | None = None,
    document: Callable[[], object] | None = None,
) -> int:
    """Print the result, write its report, and return the exit status of its verdict, if it has one."""
    console = Terminal()
    if as_json:
        try:
            print(json.dumps(plain(document() if document else result), allow_nan=False), flush=True)
        except BrokenPipeError:
            console.on_broken_pipe()
    else:
        for part in view:
            # Soft wrapping leaves a replay command on one line, ready to paste.
            console.print(
                cell(part) if isinstance(part, str) else part, soft_wrap=isinstance(part, str | Text)
            )
    if report is not None:
        from tdcheck.reports import write_report

        write_report(result, report)
    return STATUS[getattr(result, "verdict", Verdict.PASS)]


@contextmanager
def progress() -> Iterator[Callable[[str, float], None]]:
    """A callback that takes what is being done and the fraction finished, and shows it on standard error."""
    console = Terminal(stderr=True)
    display = _progress_bar if console.is_terminal else _progress_lines
    # What a user's agent prints must not spoil the result.
    with display(console) as show, redirect_stdout(sys.stderr):
        yield show


@contextmanager
def _progress_bar(console: Terminal) -> Iterator[Callable[[str, float], None]]:
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda doing, done: bar.update(task, description=printable(doing), completed=done)


@contextmanager
def _progress_lines(console: Terminal) -> Iterator[Callable[[str, float], None]]:
    logged = console.get_time()

    def show(doing: str, done: float) -> None:
        nonlocal logged
        if console.get_time() > logged + LOG_EVERY:
            logged = console.get_time()
            console.print(cell(f"{doing}: {done:.0%}"))

    yield show
