"""Load one object from a user's script, notebook or module, without running the training at its top level."""

import __future__

import ast
import ctypes
import importlib
import importlib.util
import json
import linecache
import os
import re
import sys
import sysconfig
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from mdps.errors import InputError, unknown
from mdps.slicing import Import, Statement, analyse, needed

MAX_BYTES = 200_000_000  # notebooks carry their plots
_OURS = ("mdps", "harness", "checks", "tdcheck")
_HOME = Path(__file__).resolve().parent.parent
_NOT_THE_USERS = (
    "<",
    *(f"{_HOME / package}{os.sep}" for package in _OURS),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
)
_MAGIC = re.compile(r"^([ \t]*)(?:%time +|(?:\w+ *= *)?(?:%[a-z]|!(?!=)).*|[\w.]+\?\??$)", re.MULTILINE)
_folders: set[Path] = set()


def load_object(reference: str) -> Any:
    """The object that `FILE.py:NAME`, `FILE.ipynb:NAME` or `module:NAME` refers to.

    Only the top-level statements that NAME depends on are run, and what they print is dropped.
    """
    script = Script(reference)
    with silenced():
        return script.load()


class Script:
    """A parsed `FILE:NAME`. Each `load` runs its statements afresh, so no global survives from the last."""

    def __init__(self, reference: str) -> None:
        source, _, self.name = reference.rpartition(":")
        if not source or not all(part.isidentifier() for part in self.name.split(".")):
            raise InputError(
                f"expected FILE:NAME, a function or class such as agent.py:train, not {reference!r}"
            )
        self.source, self._root = source, self.name.partition(".")[0]
        self.namespace: dict[str, Any] = {}  # the globals of the last load
        self.owner: Any = None  # what the object was an attribute of: its module, or for a method its class
        self._package: str | None = None
        self._statements: list[Statement] = []
        self._compiled: dict[frozenset[str], list[CodeType]] = {}
        self._path = self._locate(source)
        if self._path is None:
            return
        _put_first(self._path.resolve().parent)
        self._statements = analyse(_parse(self._path, self._root))
        defined = {name for statement in self._statements for name in statement.changes}
        if self._root not in defined and "*" not in defined:
            own = {name for s in self._statements if not isinstance(s.node, Import) for name in s.binds}
            cause = unknown("name", self._root, sorted(own)) if own else "it defines nothing"
            raise InputError(f"{source}: {cause}")

    def _locate(self, source: str) -> Path | None:
        """The file to read, or None for an installed module, which is simply imported."""
        path = Path(source).expanduser()
        if path.suffix.lower() in (".py", ".ipynb") or not all(map(str.isidentifier, source.split("."))):
            return path
        _put_first(Path.cwd())
        with blamed(f"cannot import {source}"), silenced():
            found = importlib.util.find_spec(source)
        if found is None:
            raise InputError(f"there is no module named {source!r}; a file's name ends in .py or .ipynb")
        origin = found.origin or ""
        self._package = found.parent
        return Path(origin) if origin.endswith(".py") and not origin.startswith(_NOT_THE_USERS) else None

    def variables(self) -> set[str]:
        """The global variables that the object depends on."""
        kept = needed(self._statements, self._root)
        code = (s.binds for s in kept if isinstance(s.node, Import | ast.FunctionDef | ast.ClassDef))
        return set().union(*(s.reads for s in kept)).difference(*code)

    def assigned(self) -> set[str]:
        """Every name that the top level assigns, needed or not."""
        return set().union(
            *(s.binds for s in self._statements if isinstance(s.node, ast.Assign | ast.AnnAssign))
        )

    def literals(self) -> dict[str, Any]:
        """The names that the top level sets only once, and to a literal."""
        times = Counter(name for statement in self._statements for name in statement.binds)
        found = {}
        for statement in self._statements:
            match statement.node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    with suppress(ValueError, TypeError):
                        found[name] = ast.literal_eval(value)
        return {name: value for name, value in found.items() if times[name] == 1}

    def load(self, given: Mapping[str, object] | None = None) -> Any:
        """The object. The globals in `given` take the place of the script's own."""
        given = given or {}
        with blamed(f"cannot load {self.source}"), _as_script(self.source):
            if self._path is None:
                found: Any = importlib.import_module(self.source)
                vars(found).update(given)
            else:
                found = self._run(self._path, given)
            self.namespace = vars(found)
            for part in self.name.split("."):
                self.owner, found = found, getattr(found, part)
        return found

    def _run(self, path: Path, given: Mapping[str, object]) -> ModuleType:
        module = ModuleType(f"tdcheck_user_{path.stem}")
        module.__file__, module.__package__ = str(path.resolve()), self._package
        sys.modules[module.__name__] = module  # dataclasses and pickle look classes up there
        vars(module).update(given)
        if (key := frozenset(given)) not in self._compiled:
            kept = needed(self._statements, self._root, key)
            _refuse_clash(path, kept)
            self._compiled[key] = [_compile(statement) for statement in kept]
        for code in self._compiled[key]:
            exec(code, vars(module))
            vars(module).update(given)
        return module


def _compile(statement: Statement) -> CodeType:
    tree = ast.Module([statement.node], [])
    code: CodeType = compile(tree, statement.filename, "exec", __future__.annotations.compiler_flag)
    return code


def _parse(path: Path, name: str) -> list[tuple[ast.stmt, str]]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
        data = path.read_bytes()
        if path.suffix.lower() != ".ipynb":
            tree = ast.parse(data, str(path))
            _remember(str(path), importlib.util.decode_source(data))
            return [(node, str(path)) for node in tree.body]
        return list(_parse_notebook(path, data, name))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except SyntaxError as error:
        raise InputError(f"{error.filename or path}, line {error.lineno or 1}: {error.msg}") from None
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot read {path} as Python in UTF-8: {error}") from None


def _remember(filename: str, text: str) -> None:
    """Let tracebacks quote the text, whatever the working folder is by then."""
    linecache.cache[filename] = (len(text), None, [f"{line}\n" for line in text.split("\n")], filename)


def _parse_notebook(path: Path, data: bytes, name: str) -> Iterator[tuple[ast.stmt, str]]:
    try:
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(data)["cells"]]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a Jupyter notebook: {type(error).__name__}: {error}") from None
    for number, (kind, text) in enumerate(cells, 1):
        if kind != "code" or re.match(r"\s*%%(?!time|capture)", text):
            continue
        filename = f"{path}, cell {number}"
        _remember(filename, text)
        try:
            yield from ((node, filename) for node in _parse_cell(text, filename).body)
        except SyntaxError:
            # Jupyter too runs the other cells when one is broken.
            if re.search(rf"\b{name}\b", text):
                raise


def _parse_cell(text: str, filename: str) -> ast.Module:
    try:
        return ast.parse(text, filename)
    except SyntaxError:
        text = re.sub(r"^%%.*", "", text, flags=re.MULTILINE)
        return ast.parse(_MAGIC.sub(r"\1pass; ", text), filename)


def _put_first(folder: Path) -> None:
    """Let the script import its neighbours, in place of any that an earlier script had."""
    for package in _OURS:
        if _neighbour(folder, package) and (_HOME / package).is_dir():
            importlib.import_module(package)  # while ours is still the one that is found
    others = _folders - {folder}
    for name, module in list(sys.modules.items()):
        top, file = name.partition(".")[0], vars(module).get("__file__") if module else None
        stale = file and top not in _OURS and any(file.startswith(str(other / top)) for other in others)
        if stale and _neighbour(folder, top):
            del sys.modules[name]
    _folders.add(folder)
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
    importlib.invalidate_caches()


def _is_ours(path: Path) -> bool:
    return path.resolve().parent.parent == _HOME and path.name == "__init__.py"


def _neighbour(folder: Path, name: str) -> Path | None:
    paths = folder / f"{name}.py", folder / name / "__init__.py"
    return next((path for path in paths if path.is_file() and not _is_ours(path)), None)


def _refuse_clash(path: Path, statements: Sequence[Statement]) -> None:
    """Refuse to hand our package to code that means its own module of the same name."""
    folder = path.resolve().parent
    if not any(_neighbour(folder, package) for package in _OURS):
        return
    todo: list[ast.AST] = [statement.node for statement in statements]
    seen: set[str] = set()
    while todo:
        for node in ast.walk(todo.pop()):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
            for name in {name.partition(".")[0] for name in names} - seen:
                seen.add(name)
                if (neighbour := _neighbour(folder, name)) and name in _OURS:
                    raise InputError(f"{neighbour} clashes with tdcheck's own package {name!r}; rename it")
                todo += [ast.parse(neighbour.read_bytes(), str(neighbour))] if neighbour else []


def users_line(frames: Sequence[traceback.FrameSummary]) -> str:
    """`agent.py, line 7: the code` for the innermost of the frames that is the user's own, or ''."""
    for frame in reversed(frames):
        if not frame.filename.startswith(_NOT_THE_USERS):
            return f"{frame.filename}, line {frame.lineno}: {frame.line}".removesuffix(": ")
    return ""


def describe(error: BaseException) -> str:
    """An exception, and the user's line that led to it."""
    what = f"{type(error).__name__}: {error}".removesuffix(": ")
    if isinstance(error, SystemExit):
        what = f"the code called exit({'' if error.code is None else repr(error.code)})"
    where = users_line(traceback.extract_tb(error.__traceback__))
    return f"{what}\n  at {where}" if where else what


@contextmanager
def blamed(doing: str) -> Iterator[None]:
    """Turn whatever the user's code raises into an InputError that points at their line."""
    try:
        yield
    except InputError as error:
        where = users_line(traceback.extract_tb(error.__traceback__))
        raise InputError(f"{error}\n  at {where}" if where else str(error)) from None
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
