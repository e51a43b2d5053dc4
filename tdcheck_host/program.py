"""Runs a program, and the user's modules that it imports, one top-level statement at a time."""

from __future__ import annotations
import __future__

import ast
import ctypes
import importlib.util
import linecache
import sys
import warnings
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any, Callable, ContextManager, Iterator, NamedTuple, Sequence

from tdcheck_host import cushions, inside
from tdcheck_host.errors import Stalled, is_users
from tdcheck_host.inert import INERT
from tdcheck_host.source import Cell, parse

_LEVELS_UP = 3


class Statement(NamedTuple):
    """`node` is None for a cell that could not be parsed."""

    node: ast.stmt | None
    filename: str
    namespace: dict[str, Any]


Supervisor = Callable[[Statement], ContextManager[None]]
"""Each statement runs in this context, which decides what its errors and cuts cost."""


class Runner:
    """With `cushion`, statements are rewritten as `cushions` describes."""

    def __init__(self, supervisor: Supervisor, *, cushion: bool) -> None:
        self._supervisor, self._cushion = supervisor, cushion

    def run(self, cells: Sequence[Cell], path: str, namespace: dict[str, Any]) -> None:
        if any(cell.number for cell in cells):
            namespace.update(get_ipython=_Shell, display=INERT)
        if self._cushion:
            namespace[cushions.NAME] = cushions
        for cell in cells:
            filename = cell.filename(path)
            linecache.cache[filename] = (len(cell.text), None, cell.text.splitlines(True), filename)
            body: list[ast.stmt] = []
            with self._supervisor(Statement(None, filename, namespace)):  # Jupyter too runs the other cells.
                body = parse(cell.text, filename).body
            self.run_block(body, filename, namespace)

    def run_block(self, block: Sequence[ast.stmt], filename: str, namespace: dict[str, Any]) -> None:
        for node in _one_import_each(block):
            branch: Sequence[ast.stmt] = ()
            with self._supervisor(Statement(node, filename, namespace)):
                if isinstance(node, ast.If):  # The main block's statements are the program's own.
                    test = compile(ast.Expression(node.test), filename, "eval", dont_inherit=True)
                    branch = node.body if eval(test, namespace) else node.orelse
                else:
                    exec(self._compiled(node, filename, namespace), namespace)
            self.run_block(branch, filename, namespace)

    def _compiled(self, node: ast.stmt, filename: str, namespace: dict[str, Any]) -> CodeType:
        postponed = namespace.get("annotations") is __future__.annotations
        flags = __future__.annotations.compiler_flag if postponed else 0

        def compiled(body: list[ast.stmt]) -> CodeType:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                code: CodeType = compile(ast.Module(body, []), filename, "exec", flags, dont_inherit=True)
            return code

        try:
            return compiled(cushions.cushioned(node) if self._cushion else [node])
        except (SyntaxError, RecursionError):  # Python allows only twenty nested blocks.
            return compiled([node])

    @contextmanager
    def importing(self) -> Iterator[None]:
        """While this lasts, the user's own modules are run in the same way: they may be scripts too."""
        finder: Any = _Finder(self)
        sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
        try:
            yield
        finally:
            sys.meta_path.remove(finder)


def _one_import_each(block: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """In `import a, b`, a package that is missing must not take the other with it."""
    for node in block:
        if isinstance(node, ast.Import):
            yield from (ast.copy_location(ast.Import([name]), node) for name in node.names)
        else:
            yield node


class FurtherUp:
    """Finds a module that only the folders above the program have, as if it were run from one of them."""

    def __init__(self, folder: Path, runner: Runner) -> None:
        self._home, self._runner = folder, runner
        self._folders = list(folder.parents)[:_LEVELS_UP]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is not None or not is_imported_by_user():
            return None
        for file in self._home.glob("*.py"):  # Windows and macOS find Maze.py for `import maze`.
            if file.stem.lower() == name.lower():
                copy = str(inside.copy_of(file))
                return importlib.util.spec_from_file_location(
                    name, copy, loader=_Loader(name, copy, self._runner)
                )
        for folder in self._folders:
            if (folder / f"{name}.py").is_file() or any((folder / name).glob("*.py")):
                sys.path.append(str(inside.copy_of(folder)))
                inside.copy_of(folder / name)
                return importlib.util.find_spec(name) if sys.path.count(sys.path[-1]) == 1 else None
        return None


def is_imported_by_user() -> bool:
    """Whether the import that is under way is in the user's own code."""
    frame: FrameType | None = sys._getframe(2)
    machinery = ("importlib", "_frozen_importlib", "tdcheck_host", "cloudpickle")
    while frame and frame.f_globals.get("__name__", "").startswith(machinery):
        frame = frame.f_back
    return (
        frame is None or is_users(frame.f_code.co_filename) or "tdcheck_watch" in frame.f_globals["__name__"]
    )


class _Finder:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.origin and type(spec.loader) is SourceFileLoader and is_users(spec.origin):
            spec.loader = _Loader(name, spec.origin, self._runner)
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, runner: Runner) -> None:
        super().__init__(name, path)
        self._runner = runner

    def exec_module(self, module: ModuleType) -> None:
        self._runner.run([Cell(None, self.get_source(self.name) or "")], self.path, vars(module))


class _Shell:
    """What `get_ipython()` gives. Of the magics that are left by now, only one matters to later cells."""

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        if name in ("writefile", "file"):
            Path(line.split()[-1]).write_text(cell, encoding="utf-8")

    def __getattr__(self, name: str) -> Any:
        return INERT


def package_of(path: Path) -> tuple[Path, str]:
    """The folder from which the file is imported, and the name of its package, or ''."""
    folder, names = path.parent, []
    while (folder / "__init__.py").is_file() and folder.name.isidentifier():
        names.append(folder.name)
        folder = folder.parent
    return folder, ".".join(reversed(names))


def interrupt(thread: int) -> None:
    """Raise `Stalled` in a thread, as soon as it next runs Python code."""
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Stalled))
