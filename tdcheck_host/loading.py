"""Loads one object from a user's file into this process, without the training or saving at its top level."""

from __future__ import annotations

import ast
import atexit
import pickle
import shutil
import sys
import tempfile
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, Iterator, Sequence

from tdcheck_host import inside, standins
from tdcheck_host.errors import Cut, Stalled, is_refusal
from tdcheck_host.guard import Guard
from tdcheck_host.program import Runner, Statement, interrupt, package_of
from tdcheck_host.source import Cell, parse

# Once the object exists, what follows is usually training. Data may still be being filled in, so it gets
# longer.
_SECONDS_AFTER_CODE, _SECONDS_AFTER_DATA = 1.0, 5.0
_STEPS_FOR_DATA = 20_000  # A model may be built by stepping a world from each state.


class Unfinished(Exception):
    """A statement that changes the object was cut short, so the object is not what Python would make."""


class _Loading:
    """Supervises the statements. Only what could have changed the object is an error."""

    def __init__(self, namespace: dict[str, Any], name: str, *, as_data: bool) -> None:
        self._namespace, self._name, self._as_data = namespace, name, as_data
        self.errors: list[BaseException] = []
        self.deadline: float | None = None
        self._steps = 0
        self._was_cut = False

    @contextmanager
    def __call__(self, statement: Statement) -> Iterator[None]:
        if isinstance(statement.node, (ast.Import, ast.ImportFrom)):
            with self._forgiving(statement):
                yield
            return
        before, exists = dict(statement.namespace), self._name in self._namespace
        fingerprint = self._fingerprint()
        self._steps, errors_before = 0, len(self.errors)
        try:
            with self._forgiving(statement):
                try:
                    if exists:
                        seconds = _SECONDS_AFTER_DATA if self._as_data else _SECONDS_AFTER_CODE
                        self.deadline = time.process_time() + seconds
                    if exists or not self._as_data:
                        sys.setprofile(self._hear_call)
                    yield
                finally:
                    self.deadline = None
                    sys.setprofile(None)
        except Cut as cut:
            self._was_cut = True
            if self._fingerprint() != fingerprint:
                cause = f"{self._name} is changed by a statement that trains or runs on and on"
                raise Unfinished(cause).with_traceback(cut.__traceback__) from None
            self.errors.append(cut)
        if len(self.errors) > errors_before:
            statement.namespace.update(before)  # such as an epsilon that had begun to decay

    @contextmanager
    def _forgiving(self, statement: Statement) -> Iterator[None]:
        fingerprint = self._fingerprint()
        try:
            yield
        except (Exception, SystemExit) as error:
            self.errors.append(error)
            is_harmless = is_refusal(error) or isinstance(error, (ImportError, SystemExit)) or self._was_cut
            if self._as_data and statement.node and not (is_harmless or self._is_missing_import(error)):
                raise
            if self._fingerprint() != fingerprint:
                raise

    def _is_missing_import(self, error: BaseException) -> bool:
        """A plot that fails for want of its package is no reason to refuse the data."""
        lacking = any(isinstance(earlier, ImportError) for earlier in self.errors)
        return lacking and isinstance(error, NameError) and not self._is_handed_over(error)

    def _is_handed_over(self, error: BaseException) -> bool:
        return any(self._name in (frame.line or "") for frame in traceback.extract_tb(error.__traceback__))

    def _fingerprint(self) -> bytes | None:
        if self._as_data:
            with suppress(Exception):
                return pickle.dumps(self._namespace.get(self._name))
        return None

    def _hear_call(self, frame: FrameType, event: str, _: object) -> None:
        """Training shows itself by calling `step` on something that also has `reset`."""
        code = frame.f_code
        if event == "call" and code.co_name == "step" and code.co_argcount:
            self._steps += hasattr(frame.f_locals[code.co_varnames[0]], "reset")
            if self._steps > (_STEPS_FOR_DATA if self._as_data else 0):
                raise Cut


def load_module(
    path: Path, cells: Sequence[Cell], name: str, *, as_data: bool
) -> tuple[ModuleType, list[BaseException]]:
    """The file as a module, and the errors of the statements that failed or were cut."""
    module = ModuleType(f"tdcheck_user_{path.stem}")
    module.__file__, module.__package__ = str(path), package_of(path)[1] or None
    sys.modules[module.__name__] = module  # dataclasses look their class up there
    namespace = vars(module)
    loading = _Loading(namespace, name, as_data=as_data)
    runner = Runner(loading, cushion=False)

    def run() -> None:
        with runner.importing():
            runner.run(cells, str(path), namespace)
            for cell, block in _main_blocks_needed(cells, name, namespace):
                before = dict(namespace)
                runner.run_block(block, cell.filename(str(path)), namespace)
                namespace.update(before)

    try:
        _run_confined(run, loading)
    finally:
        del sys.modules[module.__name__]  # so that cloudpickle sends its code, and not its name
    return module, loading.errors


def _main_blocks_needed(
    cells: Sequence[Cell], name: str, namespace: dict[str, Any]
) -> Iterator[tuple[Cell, list[ast.stmt]]]:
    """An import skips `if __name__ == "__main__"`, but the object, or a global of its, may be made there."""
    for cell in cells:
        with suppress(SyntaxError):
            body = parse(cell.text, "cell").body
            definitions = [node for node in body if isinstance(node, (ast.FunctionDef, ast.ClassDef))]
            lacking = (_names(definitions, ast.Load) - _names(definitions, ast.Store) | {name}) - set(
                namespace
            )
            for node in body:
                is_main = isinstance(node, ast.If) and "__name__" in _names([node.test], ast.Load)
                if isinstance(node, ast.If) and is_main and lacking & _names(node.body, ast.Store):
                    yield cell, node.body


def _names(nodes: Sequence[ast.AST], use: type) -> set[str]:
    found = set()
    for part in (part for node in nodes for part in ast.walk(node)):
        if isinstance(part, ast.Name) and isinstance(part.ctx, use):
            found.add(part.id)
        elif use is ast.Store and isinstance(part, (ast.arg, ast.FunctionDef, ast.ClassDef)):
            found.add(part.arg if isinstance(part, ast.arg) else part.name)
    return found


@lru_cache(maxsize=None)
def _temporary_folder() -> Path:
    """Libraries make temporary files as they are imported, and may go on using them."""
    folder = tempfile.mkdtemp(prefix="tdcheck-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    if "torch" in sys.modules:
        standins.announce_saves(sys.modules["torch"])
    return Path(folder)


def _run_confined(run: Any, loading: _Loading) -> None:
    """Landlock cannot be lifted, but it can be put on one thread, which then ends."""
    raised: list[BaseException] = []
    temporary, usual = _temporary_folder(), tempfile.tempdir

    def confined() -> None:
        try:
            if not inside.is_hosted():
                Guard([temporary]).confine_thread()
            run()
        except BaseException as error:
            raised.append(error)

    thread = threading.Thread(target=confined, daemon=True)
    tempfile.tempdir = str(temporary)
    try:
        thread.start()
        while thread.is_alive():
            thread.join(0.05)
            deadline = loading.deadline
            if deadline is not None and time.process_time() > deadline and thread.ident:
                loading.deadline = time.process_time() + 1  # again, if a bare `except:` swallows it
                interrupt(thread.ident)
    finally:
        tempfile.tempdir = usual
    if raised and not isinstance(raised[0], Stalled):
        raise raised[0]
