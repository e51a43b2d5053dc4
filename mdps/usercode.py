"""Names an object in a user's script, notebook or module, and words the errors that their code raises."""

import ctypes
import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from mdps.errors import InputError, unknown
from tdcheck_host import inside
from tdcheck_host.errors import OUR_PACKAGES, CannotRun, Cut, is_users, users_frame, what_happened
from tdcheck_host.loading import Unfinished, load_module
from tdcheck_host.program import package_of
from tdcheck_host.source import Cell, read_cells

_folders: set[Path] = set()


def load_object(reference: str, *, as_data: bool = False) -> Any:
    """The object that `FILE.py:NAME`, `FILE.ipynb:NAME` or `module:NAME` refers to.

    The file runs as if it were imported, except that it can change no file, its output is dropped, and a
    statement that starts to train is cut short. A statement that fails costs only itself. With `as_data`,
    the object must be exactly what Python would make, so a failure that could matter is an error.
    """
    source, name = split_reference(reference)
    if name is None:
        raise InputError(f"expected FILE:NAME, a function or class such as agent.py:train, not {reference!r}")
    first, *attributes = name.split(".")
    path = locate(source)
    cells = cells_of(path) if path else []
    errors: list[BaseException] = []
    with blamed(f"cannot load {source}"), silenced(), _as_script(source):
        if path is None:
            module = importlib.import_module(source)
        else:
            path = inside.copy_of(path)
            _put_first(path.parent, package_of(path)[0])
            module, errors = load_module(path, cells, first, as_data=as_data)
    if path is not None:
        _refuse_clash(path.parent, errors)
    with blamed(f"cannot load {source}"):
        if not hasattr(module, first) and (cause := _cause_of_absence(first, errors)):
            raise cause
    if not hasattr(module, first):
        own = [known for known in vars(module) if not known.startswith("_")]
        raise InputError(f"{source}: {unknown('name', first, own) if own else 'it defines nothing'}")
    with blamed(f"cannot load {reference}"):
        return reduce(getattr, attributes, getattr(module, first))


def split_reference(reference: str) -> tuple[str, str | None]:
    """FILE:NAME as its two parts. A plain FILE has no name, though it may begin with a drive."""
    source, _, name = reference.rpartition(":")
    if source and all(part.isidentifier() for part in name.split(".")) and not Path(reference).exists():
        return source, name
    return reference, None


def locate(source: str) -> Path | None:
    """The user's file of this name or module name, or None for an installed module. Nothing is run."""
    path = Path(source).expanduser()
    if path.suffix.lower() in (".py", ".ipynb") or not all(map(str.isidentifier, source.split("."))):
        return path
    top, *rest = source.split(".")
    found = PathFinder.find_spec(top, [str(Path.cwd())]) or importlib.util.find_spec(top)
    if found is None:
        raise InputError(f"there is no module named {source!r}; a file's name ends in .py or .ipynb")
    for part in rest:
        found = found and PathFinder.find_spec(part, list(found.submodule_search_locations or ()))
    origin = (found and found.origin) or ""
    return Path(origin) if origin.endswith(".py") and is_users(origin) else None


def cells_of(path: Path) -> list[Cell]:
    try:
        return read_cells(path)
    except CannotRun as error:
        raise InputError(str(error)) from None


def _cause_of_absence(name: str, errors: list[BaseException]) -> BaseException | None:
    """The first error, if a statement that mentions the name went wrong."""
    for error in errors:
        lines = [
            frame.line or ""
            for frame in traceback.extract_tb(error.__traceback__)
            if is_users(frame.filename)
        ]
        if isinstance(error, SyntaxError) or any(name in line for line in lines[:1]):
            if isinstance(error, Cut):
                return InputError(f"{name} is made by a statement that trains, which tdcheck does not run")
            is_consequence = isinstance(error, NameError) and not isinstance(errors[0], Cut)
            return errors[0] if is_consequence else error
    return None


def _put_first(*folders: Path) -> None:
    """Let the script import its neighbours, in place of any that an earlier script had."""
    for package in OUR_PACKAGES:
        if _neighbour(folders[0], package):
            importlib.import_module(package)  # while ours is still the one that is found
    others = _folders - set(folders)
    for name, module in list(sys.modules.items()):
        top, file = name.partition(".")[0], vars(module).get("__file__") if module else None
        stale = (
            file and top not in OUR_PACKAGES and any(file.startswith(str(other / top)) for other in others)
        )
        if stale and any(_neighbour(folder, top) for folder in folders):
            del sys.modules[name]
    _folders.update(folders)
    sys.path[:] = dict.fromkeys([*map(str, folders), *sys.path])
    importlib.invalidate_caches()


def _neighbour(folder: Path, name: str) -> Path | None:
    paths = folder / f"{name}.py", folder / name / "__init__.py"
    return next((path for path in paths if path.is_file() and is_users(str(inside.original_of(path)))), None)


def _refuse_clash(folder: Path, errors: list[BaseException]) -> None:
    """Code that means its own module must not be left with our package of the same name."""
    for error in errors:
        wanted = getattr(error, "name", None) if isinstance(error, ImportError) else None
        if wanted in OUR_PACKAGES and (neighbour := _neighbour(folder, wanted)):
            raise InputError(f"{inside.shown(str(neighbour))} clashes with tdcheck's own package; rename it")


def _users_line(error: BaseException) -> str:
    frame = users_frame(traceback.extract_tb(error.__traceback__))
    if frame is None:
        return ""
    return f"\n  at {inside.shown(frame.filename)}, line {frame.lineno}: {frame.line}".removesuffix(": ")


def describe(error: BaseException) -> str:
    """An exception, and the user's line that led to it."""
    return (str(error) if isinstance(error, InputError | Unfinished) else what_happened(error)) + _users_line(
        error
    )


@contextmanager
def blamed(doing: str) -> Iterator[None]:
    """Turn whatever the user's code raises into an InputError that points at their line."""
    try:
        yield
    except InputError as error:
        raise InputError(describe(error)) from None
    except (Exception, SystemExit) as error:
        raise InputError(f"{doing}: {describe(error)}") from error


@contextmanager
def _as_script(source: str) -> Iterator[None]:
    """Keep our own arguments from the script's argument parser."""
    arguments, sys.argv = sys.argv, [source]
    try:
        yield
    finally:
        sys.argv = arguments


@contextmanager
def silenced() -> Iterator[None]:
    """Drop all output, also that of C libraries and child processes, and keep plots off the screen."""
    os.environ.setdefault("MPLBACKEND", "agg")
    streams = [stream for stream in (sys.stdout, sys.__stdout__, sys.__stderr__) if stream]
    with Path(os.devnull).open("w", encoding="utf-8") as null:
        for stream in streams:
            stream.flush()
        saved = {number: os.dup(number) for number in (1, 2)}
        try:
            for number in saved:
                os.dup2(null.fileno(), number)
            with redirect_stdout(null), redirect_stderr(null):
                yield
        finally:
            for stream in streams:
                stream.flush()
            if os.name == "posix":
                ctypes.CDLL(None).fflush(None)
            for number, copy in saved.items():
                os.dup2(copy, number)
                os.close(copy)
