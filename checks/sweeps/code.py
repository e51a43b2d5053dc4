"""A user's own code in a sweep. It runs only in the host, in a new process that can change no file."""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from checks.digests import digest
from checks.kernel_caches import kernel_caches
from harness.custom import GlobalDraws
from mdps.errors import InputError
from mdps.usercode import locate, split_reference
from tdcheck_host import inside, launch
from tdcheck_host.errors import is_users

T = TypeVar("T")


@dataclass(frozen=True)
class Code:
    """A user's FILE:NAME. The digest is of that file alone, and not of what it imports or reads."""

    reference: str
    file: Path | None
    """None for an installed module."""
    digest: str

    @classmethod
    def at(cls, reference: str, folder: Path) -> Self:
        source, name = split_reference(reference)
        if source.lower().endswith((".py", ".ipynb")):
            source = str(folder / Path(source).expanduser())
        # In the host, a module is found in a scratch copy that will be gone by the time that it is run.
        file = inside.original_of(found) if (found := locate(source)) else None
        return cls(f"{source}:{name}" if name else source, file, _digest_of(file))

    @property
    def unchanged(self) -> bool:
        return _digest_of(self.file) == self.digest


def _digest_of(file: Path | None) -> str:
    try:
        return digest(file and file.read_bytes())
    except OSError:
        return ""  # Loading the code says what is wrong.


@contextmanager
def afresh(seed: int = 0) -> Iterator[None]:
    """Seed the global generators, and forget the user's modules afterwards, so that runs share no state."""
    before, search_path = set(sys.modules), list(sys.path)
    try:
        with GlobalDraws(seed):
            yield
    finally:
        for name in set(sys.modules) - before:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__") or ""
            if file.endswith(".py") and is_users(file):
                del sys.modules[name]
        sys.path[:] = search_path


def in_host(files: Iterable[Path | None], function: Callable[..., T], *arguments: object) -> T:
    """Call one of our functions, which will load these files. `CannotRun` means that its process died."""
    folders = dict.fromkeys([Path.cwd(), *(file.parent for file in files if file and file.is_file())])
    call = pickle.dumps((function, arguments))
    task = launch.Task(f"{__name__}:serve", call, list(folders), writable=kernel_caches())
    result, refusal = pickle.loads(launch.run(task))
    if refusal:
        raise InputError(refusal)
    return cast(T, result)


def serve(call: bytes) -> bytes:
    """The other end of `in_host`."""
    function, arguments = pickle.loads(call)
    reply: tuple[Any, str | None]
    try:
        reply = function(*arguments), None
    except InputError as error:
        reply = None, str(error)
    return pickle.dumps(reply)
