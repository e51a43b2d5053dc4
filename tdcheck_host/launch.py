"""Starts a fresh interpreter on a task. It never forks: that hangs once torch or JAX has run."""

from __future__ import annotations

import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tdcheck_host.errors import CannotRun, is_users
from tdcheck_host.mirror import Mirror

_OLDEST_PICKLE = 4  # what Python 3.8 reads
_SECONDS_TO_TIDY = 10


@dataclass(frozen=True)
class Task:
    """`entry` names a function, as `module:name`, that takes `argument` and returns bytes."""

    entry: str
    argument: Any
    folders: Sequence[Path]
    """Copied ahead, nearest first. The copy of the first is the working folder."""
    package: Path | None = None
    """A folder to import as the first part of the entry's module."""
    python: str | None = None
    """Another environment's interpreter. Without it, the child finds the modules that this process finds."""
    timeout: float | None = None
    memory: int | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    writable: Sequence[Path] = ()
    workers: bool = False
    """Whether tdcheck's own code may start Python processes, which are confined too."""
    speaks: bool = False
    """Whether the child prints to our own output."""


def run(task: Task, deliver: Callable[[Path, Path], None] | None = None) -> bytes:
    """The task's result. `deliver` gets each output that it asked to keep, and where that belongs."""
    with tempfile.TemporaryDirectory(prefix="tdcheck-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        (scratch / "tmp").mkdir()
        (scratch / "task").write_bytes(pickle.dumps(_orders(task), _OLDEST_PICKLE))
        try:
            status = _run_child(task, scratch)
        finally:
            if deliver and (scratch / "outputs").exists():
                for line in dict.fromkeys((scratch / "outputs").read_text("utf-8").splitlines()):
                    written, destination = map(Path, json.loads(line))
                    if written.is_file():
                        deliver(written, destination)
        if not (scratch / "result").exists():
            raise CannotRun(_why_no_result(status, scratch))
        return (scratch / "result").read_bytes()


def _orders(task: Task) -> dict[str, Any]:
    return {
        "entry": task.entry,
        "argument": task.argument,
        "package": task.package and str(task.package),
        "folders": [os.path.abspath(folder) for folder in task.folders],
        "launched_in": os.getcwd(),
        "search_path": None if task.python else [os.path.abspath(entry) for entry in sys.path],
        "memory": task.memory,
        "writable": [str(path) for path in task.writable],
        "workers": task.workers,
    }


def _run_child(task: Task, scratch: Path) -> int:
    python = shutil.which(os.path.expanduser(task.python)) if task.python else sys.executable
    if not python:
        raise CannotRun(f"there is no Python interpreter at {task.python}")
    temporary = dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(scratch / "tmp"))
    command = [os.path.abspath(python), str(Path(__file__).with_name("child.py")), str(scratch)]
    with (
        (scratch / "messages").open("wb") as messages,
        subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=None if task.speaks else subprocess.DEVNULL,
            stderr=None if task.speaks else messages,
            env={**os.environ, **temporary, **task.environment},
        ) as child,
    ):
        try:
            return child.wait(task.timeout)
        except subprocess.TimeoutExpired:
            raise CannotRun(
                f"the code did not finish in {task.timeout:g} s, and could not be stopped"
            ) from None
        except KeyboardInterrupt:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_SECONDS_TO_TIDY if task.speaks else 0)  # It has had the same interrupt.
            raise
        finally:
            child.kill()


def _why_no_result(status: int, scratch: Path) -> str:
    crash = scratch / "crash"
    if not crash.exists():
        last_words = (scratch / "messages").read_text("utf-8", "replace").strip().splitlines()[-1:]
        return f"Python could not start the code: {''.join(last_words) or f'exit status {status}'}"
    how = "the system may have run out of memory" if status == -9 else f"status {status}"
    mirror = Mirror(scratch)
    for file, line in re.findall(r'File "(.*)", line (\d+)', crash.read_text("utf-8", "replace")):
        if is_users(file):
            original = mirror.original_of(Path(file)) if mirror.holds(Path(file)) else file
            return f"the code ended its process ({how})\n  at {original}, line {line}"
    return f"the code ended its process ({how})"
