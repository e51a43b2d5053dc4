"""Refuses writes outside the scratch folder, the network, other programs and signals, by audit hooks."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, Iterator, Sequence
from urllib.parse import unquote, urlsplit

from tdcheck_host import landlock
from tdcheck_host.errors import Refused
from tdcheck_host.mirror import Mirror

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
# For each event, the places of each path that it changes and of the folder that the path is relative to.
_CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "os.remove": [(0, 1)],
    "os.rmdir": [(0, 1)],
    "os.mkdir": [(0, 2)],
    "os.rename": [(0, 2), (1, 3)],
    "os.link": [(0, 2), (1, 3)],
    "os.symlink": [(1, 2)],
    "os.truncate": [(0, None)],
    "os.chmod": [(0, 2)],
    "os.chown": [(0, 3)],
    "os.utime": [(0, 3)],
    "os.setxattr": [(0, None)],
    "os.removexattr": [(0, None)],
    "shutil.rmtree": [(0, None)],
}
_LISTS = {"os.listdir", "os.scandir", "os.chdir"}
_NETWORK = {"socket.connect", "socket.bind", "socket.sendto", "socket.sendmsg", "socket.getaddrinfo"}
_NETWORK |= {"socket.gethostbyname", "socket.gethostbyaddr"}
_PROGRAMS = {"os.system", "os.exec", "os.spawn", "os.posix_spawn", "os.startfile", "subprocess.Popen"}
_PROGRAMS |= {"webbrowser.open", "os.fork", "os.forkpty"}
_SIGNALS = {"os.kill", "os.killpg", "signal.pthread_kill"}
_WATCHED = {"open", "sqlite3.connect", *_CHANGES, *_LISTS, *_NETWORK, *_PROGRAMS, *_SIGNALS}
# Locks between processes live in /dev/shm, and a GPU is written to.
_DEVICES = (
    os.devnull,
    "/dev/shm",
    "/dev/dri",
    "/dev/kfd",
    "/dev/dxg",
    *map(str, Path("/dev").glob("nvidia*")),
)


class Guard:
    """`workers` lets tdcheck's own code start and stop its Python workers."""

    def __init__(
        self, writable: Sequence[Path], mirror: Mirror | None = None, *, workers: bool = False
    ) -> None:
        self._writable = [os.path.realpath(path) for path in (*map(str, writable), *_DEVICES)]
        self._mirror, self._workers = mirror, workers

    def confine_process(self) -> None:
        global _everywhere
        _install()
        landlock.restrict(self._writable)
        _everywhere = self

    def confine_thread(self) -> None:
        """Only the calling thread, for as long as it lives."""
        _install()
        landlock.restrict(self._writable)
        _thread.guard = self

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._touch(arguments[0], changes=bool(arguments[2] & _WRITING))
        elif event == "sqlite3.connect":
            self._connect(os.fsdecode(arguments[0]))
        elif event in _LISTS:
            self._list(arguments[0])
        elif event in _CHANGES:
            for path, folder in _CHANGES[event]:
                relative_to = arguments[folder] if folder is not None and folder < len(arguments) else None
                if event != "os.mkdir" or not os.path.isdir(arguments[path]):
                    self._touch(arguments[path], changes=True, relative_to=relative_to)
        elif event in _NETWORK:
            if not _called_from("socketpair", "_fallback_socketpair"):
                raise Refused("tdcheck does not let the code use the network")
        elif not (self._workers and _is_pools_own()):
            doing = "send signals" if event in _SIGNALS else "start other programs or processes"
            raise Refused(f"tdcheck does not let the code {doing}")

    def _connect(self, database: str) -> None:
        if database.startswith("file:"):
            address = urlsplit(database)
            if "mode=memory" not in address.query and address.path != ":memory:":
                self._touch(unquote(address.path), changes="mode=ro" not in address.query)
        elif database not in ("", ":memory:"):
            self._touch(database, changes=True)

    def _list(self, folder: Any) -> None:
        if self._mirror and not isinstance(folder, int):
            path = Path(os.path.abspath(os.fsdecode(folder or ".")))
            if self._mirror.holds(path):
                self._mirror.fill(path)

    def _touch(self, name: Any, *, changes: bool, relative_to: int | None = None) -> None:
        if isinstance(name, int):
            return
        path = os.fsdecode(name)
        if relative_to is not None and relative_to >= 0:
            folder = f"/proc/self/fd/{relative_to}"
            if not os.path.exists(folder):
                return  # Only rmtree does this, and its own event has been heard.
            path = os.path.join(folder, path)
        if self._mirror and self._mirror.holds(Path(os.path.abspath(path))):
            self._mirror.fetch(Path(os.path.abspath(path)))
        if changes:
            real = os.path.realpath(path) + os.sep
            if not any(real.startswith(folder + os.sep) for folder in self._writable):
                raise Refused(f"tdcheck does not let the code change {os.fsdecode(name)}")


_everywhere: Guard | None = None
_thread = threading.local()


def current_guard() -> Guard | None:
    return _everywhere


@contextmanager
def _unheard() -> Iterator[None]:
    """The guard's own copying raises events too."""
    _thread.busy = True
    try:
        yield
    finally:
        _thread.busy = False


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _WATCHED and not getattr(_thread, "busy", False):
        guard = _everywhere or getattr(_thread, "guard", None)
        if guard:
            with _unheard():
                guard.hear(event, arguments)


@lru_cache(maxsize=None)
def _install() -> None:
    sys.addaudithook(_hook)


def _frames() -> Iterator[Any]:
    frame: Any = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def _called_from(*functions: str) -> bool:
    return any(frame.f_code.co_name in functions for frame in _frames())


def _is_pools_own() -> bool:
    pools = ("loky.", "multiprocessing.", "tdcheck_host.launch", "harness.processes")
    return any(frame.f_globals.get("__name__", "").startswith(pools) for frame in _frames())
