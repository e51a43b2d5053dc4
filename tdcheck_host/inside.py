"""What code can ask of the host that it runs in. Outside a host, each path stands for itself."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Callable, NoReturn

from tdcheck_host.guard import Guard, current_guard
from tdcheck_host.mirror import Mirror

_scratch: Path | None = None
_mirror: Mirror | None = None
_launched_in: Path | None = None


def begin(scratch: Path, mirror: Mirror, launched_in: Path) -> None:
    global _scratch, _mirror, _launched_in
    _scratch, _mirror, _launched_in = scratch, mirror, launched_in


def worker_setup() -> Callable[[], None] | None:
    """What a pool's new worker must call first, to be held as this process is. None outside a host."""
    guard = current_guard()
    if _scratch is None or _launched_in is None or guard is None:
        return None
    return partial(_confine_worker, _scratch, _launched_in, guard)


def _confine_worker(scratch: Path, launched_in: Path, guard: Guard) -> None:
    begin(scratch, Mirror(scratch), launched_in)
    sys.dont_write_bytecode = True
    guard.confine_process()


def is_hosted() -> bool:
    return _mirror is not None


def copy_of(path: str | os.PathLike[str]) -> Path:
    """Where the code sees a file or folder of the user's, and may change it."""
    absolute = Path(os.path.abspath(path))
    if _mirror is None:
        return absolute
    copy = _mirror.copy_of(absolute)
    _mirror.fetch(copy)
    return copy


def original_of(path: str | os.PathLike[str]) -> Path:
    absolute = Path(os.path.abspath(path))
    return _mirror.original_of(absolute) if _mirror and _mirror.holds(absolute) else absolute


def shown(filename: str) -> str:
    """A file's name as the user would write it: relative to where they are, if it is under there."""
    if filename.startswith("<"):
        return filename
    original, here = original_of(filename), _launched_in or Path.cwd()
    return str(original.relative_to(here) if here in original.parents else original)


def delivered(path: str | os.PathLike[str]) -> Path:
    """Where to write one of tdcheck's own outputs, so that it is at `path` when the command ends."""
    if _scratch is None:
        return Path(path)
    with (_scratch / "outputs").open("a", encoding="utf-8") as outputs:
        outputs.write(json.dumps([str(copy_of(path)), str(original_of(path))]) + "\n")
    return copy_of(path)


def finish(result: bytes) -> NoReturn:
    """Hand back the result and end at once: the code's threads and exit handlers could run for ever."""
    assert _scratch
    (_scratch / "unfinished").write_bytes(result)
    (_scratch / "unfinished").replace(_scratch / "result")
    for stream in sys.stdout, sys.stderr:
        with suppress(Exception):
            stream.flush()
    os._exit(0)
