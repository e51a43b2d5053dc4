"""Writing a file so that it is either whole or untouched."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mdps.errors import InputError
from tdcheck_host import inside


def require_destination(path: str | os.PathLike[str]) -> None:
    """Raise unless `replacing` could write there, so that no long run ends in a failed write."""
    target = Path(os.path.realpath(inside.original_of(path)))
    if not (os.access(target.parent, os.W_OK | os.X_OK) and target.parent.is_dir()):
        raise InputError(f"cannot write {path}: its folder is missing or read-only")
    _require_ordinary(path, target)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a scratch path to write; it takes the place of `path` only if the block succeeds.

    A symbolic link stays, and the file behind it is replaced. That file keeps its mode, owner and group.
    Inside the host of users' code, the file is written to the host's copy, and delivered when it ends.
    """
    target = inside.copy_of(path) if inside.is_hosted() else Path(os.path.realpath(path))
    scratch = target.parent / f".tdcheck-{secrets.token_hex(4)}{Path(path).suffix}"
    try:
        _require_ordinary(path, target)
        if target.exists():
            scratch.touch(mode=0o600)  # The new text of a private file is never on view.
        yield scratch
        with scratch.open("r+b") as file:
            os.fsync(file.fileno())
        if target.exists():
            _copy_permissions(target, scratch)
        scratch.replace(target)
        inside.delivered(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def _require_ordinary(path: str | os.PathLike[str], target: Path) -> None:
    if not os.path.lexists(target):
        return
    if not target.is_file():
        raise InputError(
            f"cannot write {path}: it is {'a folder' if target.is_dir() else 'no ordinary file'}"
        )
    if not os.access(target, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only")


def _copy_permissions(old: Path, new: Path) -> None:
    if sys.platform != "win32":
        with suppress(PermissionError):  # Only root can give a file away.
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
    shutil.copymode(old, new)
