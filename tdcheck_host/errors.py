"""What the host raises, and how it points at the user's own line."""

from __future__ import annotations

import errno
import site
import sysconfig
import traceback
from functools import lru_cache
from pathlib import Path
from typing import Sequence

_HOME = Path(__file__).resolve().parent.parent
OUR_PACKAGES = ("tdcheck", "checks", "harness", "mdps", "tdcheck_host")
_LIBRARIES = (
    *(_HOME / package for package in OUR_PACKAGES),
    *(Path(sysconfig.get_path(name)) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    Path(site.getusersitepackages()),
)


class CannotRun(Exception):
    """The code could not be read or started, or it ended with no result."""


class Refused(PermissionError):
    """The code tried to change something outside its scratch copy."""


class Cut(BaseException):
    """Ends a statement that has run for long enough. `except Exception` does not catch it."""


class Stalled(Cut):
    """Ends a statement that has run for too long with nothing to show."""


def is_refusal(error: BaseException | None) -> bool:
    """Whether the guard or the kernel caused the error, however a library has wrapped it since."""
    seen = set()
    while error is not None and id(error) not in seen:
        if isinstance(error, Refused) or (isinstance(error, OSError) and error.errno == errno.EACCES):
            return True
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return False


@lru_cache(maxsize=None)
def is_users(filename: str) -> bool:
    """Whether a file is the user's own, and no part of Python, an installed package or tdcheck."""
    if filename.startswith("<"):
        return filename.startswith(("<ipython-input", "<stdin>", "<string>"))
    folders = Path(filename).parents
    installed = any(folder.name in ("site-packages", "dist-packages") for folder in folders)
    return not installed and not any(library in folders for library in _LIBRARIES)


def users_frame(frames: Sequence[traceback.FrameSummary]) -> traceback.FrameSummary | None:
    """The innermost frame of the user's own code."""
    mine = [frame for frame in frames if is_users(frame.filename) and frame.filename != "<string>"]
    return mine[-1] if mine else None


def what_happened(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return f"the code called exit({'' if error.code is None else repr(error.code)})"
    if isinstance(error, MemoryError):
        return "the code ran out of memory"
    if isinstance(error, Stalled):
        return "the code ran on and on"
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
