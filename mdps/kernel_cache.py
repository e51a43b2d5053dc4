"""Numba's `cache=True`, made safe: a cache that is damaged or cannot be written only costs a compilation."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps


def cached_jit(function: Callable[..., Any], **options: Any) -> Any:
    """What `numba.njit(function, cache=True, **options)` gives."""
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # there is no folder that can be written
        dispatcher._cache = _Cache(function)
    return dispatcher


class _Cache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file: Any = _CheckedFiles(self._cache_file)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # the disk is full, or the index is damaged and cannot be replaced
            super().save_overload(signature, compiled)


class _CheckedFiles:
    """Stores each kernel with a digest, since damaged machine code would load and then crash or mislead.

    The digest covers the key too: processes that save at once can give two kernels the same file.
    """

    def __init__(self, files: Any) -> None:
        self._files = files
        self.flush = files.flush

    def save(self, key: Any, kernel: Any) -> None:
        content = dumps(kernel)
        self._files.save(key, (_digest(key, content), content))

    def load(self, key: Any) -> Any:
        try:
            if (found := self._files.load(key)) is None:
                return None
            digest, content = found
            return pickle.loads(content) if digest == _digest(key, content) else None
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None


def _digest(key: Any, content: bytes) -> bytes:
    return hashlib.sha256(repr(key).encode() + content).digest()
