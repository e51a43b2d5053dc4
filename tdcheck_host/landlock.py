"""Linux's Landlock, which also stops writers in C. See `man 7 landlock` for the numbers."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from typing import Iterable

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH, _NO_NEW_PRIVILEGES = 1, 1, 38
_WRITE_FILE, _REMOVE_AND_MAKE, _REFER, _TRUNCATE = 1 << 1, 0b1_1111_1111 << 4, 1 << 13, 1 << 14
_BIND_AND_CONNECT, _SOCKETS_AND_SIGNALS = 0b11, 0b11


def _call(number: int, *arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in (number, *arguments)]
    return int(ctypes.CDLL(None, use_errno=True).syscall(*words))


def version() -> int:
    """The kernel's Landlock version, or 0 if it has none."""
    return max(0, _call(_CREATE_RULESET, None, 0, _ASK_VERSION)) if sys.platform == "linux" else 0


def restrict(writable: Iterable[str]) -> None:
    """From now on, let this thread and all that it starts write only under these paths."""
    abi = version()
    if not abi:
        return
    on_files = _WRITE_FILE | (_TRUNCATE if abi >= 3 else 0)
    on_folders = on_files | _REMOVE_AND_MAKE | (_REFER if abi >= 2 else 0)
    tcp = _BIND_AND_CONNECT if abi >= 4 else 0
    rules = struct.pack("=QQQ", on_folders, tcp, _SOCKETS_AND_SIGNALS if abi >= 6 else 0)
    ruleset = _checked(_call(_CREATE_RULESET, rules, len(rules), 0))
    try:
        for path in filter(os.path.exists, writable):
            handle = os.open(path, os.O_PATH)
            rule = struct.pack("=Qi", on_folders if os.path.isdir(path) else on_files, handle)
            _checked(_call(_ADD_RULE, ruleset, _PATH_BENEATH, rule, 0))
            os.close(handle)
        _checked(ctypes.CDLL(None, use_errno=True).prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0))
        _checked(_call(_RESTRICT_SELF, ruleset, 0))
    finally:
        os.close(ruleset)


def _checked(result: int) -> int:
    """Where Landlock exists, a failure to apply it must not leave the code to run unconfined."""
    if result < 0:
        raise OSError(ctypes.get_errno(), "cannot confine the code with Landlock")
    return result
