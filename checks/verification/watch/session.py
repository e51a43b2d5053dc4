"""One run of a user's program: its statements, what went wrong in them, and how long it may take."""

from __future__ import annotations

import ast
import json
import random
import sys
import threading
import time
import traceback
from contextlib import contextmanager
from typing import Any, Callable, Iterator, Mapping, NoReturn

import numpy as np

from tdcheck_host import cushions, inside, standins
from tdcheck_host.errors import Cut, Stalled, is_refusal, is_users, users_frame, what_happened
from tdcheck_host.program import Statement, interrupt

from . import old_gym, old_libraries
from .binding import CannotCall
from .lines import place
from .transitions import Transitions
from .watcher import Watcher

# Seconds of processor time with no step and no update, before a statement is given up.
_PATIENCE, _PATIENCE_AFTER_LEARNING = 5.0, 1.0


class Session:
    def __init__(self, request: Mapping[str, Any]) -> None:
        self.request, self.watcher = request, Watcher()
        self._transitions = Transitions(self.watcher, request["seed"], tamper=request["tamper"])
        self.worlds = self._transitions.worlds
        self.problems: list[dict[str, Any]] = []
        self.binding: dict[str, str] = {}
        self.readers: dict[str, Callable[[], Any]] = {}
        """Each gives its own part of the recording, under its key."""
        self.after_statement: list[Callable[[Statement], None]] = []
        self.patience = _PATIENCE
        self._is_importing = True
        self._main_thread = threading.get_ident()

    def begin(self) -> None:
        standins.install()
        old_gym.install()
        old_libraries.install()
        old_gym.interface.chosen = self.request["old_gym"]
        old_gym.interface.has_old_reset = self.request["old_reset"]
        _seed_everything(self.request["seed"])
        threading.Thread(target=self._keep_time, daemon=True).start()

    @contextmanager
    def supervising(self, statement: Statement) -> Iterator[None]:
        """A top-level statement that fails, or is cut, costs only itself."""
        node, namespace = statement.node, statement.namespace
        if node:
            old_gym.interface.note(node)
        with self.attempt(is_import=isinstance(node, (ast.Import, ast.ImportFrom))):
            yield
        if isinstance(node, ast.FunctionDef) and node.name in namespace:
            namespace[node.name] = self.worlds.hear_function(namespace[node.name])
        namespace.update({name: value for name, value in self.request["set"].items() if name in namespace})
        for listener in self.after_statement:
            listener(statement)

    @contextmanager
    def attempt(self, *, is_import: bool = False, is_our_call: bool = False) -> Iterator[None]:
        """Watch the block as one stretch, and note how it fails."""
        watcher, was_importing = self.watcher, self._is_importing
        is_nested = not was_importing  # An import inside a function runs statements too.
        self._is_importing, watcher.last_progress = is_import, time.process_time()
        if is_import and not is_nested:
            watcher.stop()  # Tracing would double the time that a large library takes to load.
        else:
            watcher.start()
        self.worlds.hear_new_classes(as_they_are_made=not is_import)
        try:
            yield
        except Cut:
            pass
        except (Exception, SystemExit) as error:
            traceback.clear_frames(error.__traceback__)  # They may hold all the memory there is.
            self._note_error(error, is_our_call)
        finally:
            self._is_importing = was_importing
            self.worlds.hear_new_classes(as_they_are_made=is_nested)
            if not is_nested:
                watcher.stop()
                watcher.end_stretch()
                cushions.forget_cuts()

    def _note_error(self, error: BaseException, is_our_call: bool) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        what = str(error) if isinstance(error, CannotCall) else what_happened(error)
        kind = "usage" if isinstance(error, CannotCall) else "refused" if is_refusal(error) else "error"
        problem = self._note(what, frames, "missing" if isinstance(error, ImportError) else kind)
        problem["in_training"] = self.watcher.broke_training(is_our_call=is_our_call)
        if isinstance(error, SyntaxError) and error.filename:
            problem["place"] = place(error.filename, error.lineno or 1)

    def _note(self, what: str, frames: Any, kind: str) -> dict[str, Any]:
        frame = users_frame(frames)
        where = frame and place(frame.filename, frame.lineno or 0)
        self.problems.append({"what": what, "kind": kind, "place": where, "in_training": False})
        self.problems[-1]["after_learning"] = (
            self.watcher.has_seen_learning or self.watcher.budget.has_learner
        )
        return self.problems[-1]

    def _keep_time(self) -> None:
        deadline = time.monotonic() + self.request["timeout"]
        while time.monotonic() < deadline:
            threading.Event().wait(0.1)
            patience = _PATIENCE_AFTER_LEARNING if self.watcher.has_seen_learning else self.patience
            if not self._is_importing and time.process_time() > self.watcher.last_progress + patience:
                self.watcher.last_progress = time.process_time()
                if self._is_loading_a_library():
                    continue
                self._note(f"{what_happened(Stalled())} without learning anything", self._frames(), "stalled")
                interrupt(self._main_thread)
                self.patience = _PATIENCE_AFTER_LEARNING
        self._note(f"the code did not finish in {self.request['timeout']:g} s", self._frames(), "timeout")
        self.watcher.end_stretch()
        self.finish()

    def _is_loading_a_library(self) -> bool:
        """An import inside a function can take seconds too."""
        for frame in reversed(self._frames()):
            if frame.filename.startswith("<frozen importlib") or is_users(frame.filename):
                return not is_users(frame.filename)
        return False

    def _frames(self) -> Any:
        return traceback.extract_stack(sys._current_frames()[self._main_thread])

    def finish(self) -> NoReturn:
        recording = {
            "stretches": [stretch.recording() for stretch in self.watcher.stretches],
            "problems": self.problems,
            "binding": self.binding,
            "has_tampered": self._transitions.has_tampered,
            "used_gym": old_gym.interface.was_used,
            "old_gym": old_gym.interface.is_old,
            **{key: read() for key, read in self.readers.items()},
        }
        inside.finish(json.dumps(recording).encode())


def _seed_everything(seed: int) -> None:
    """Generators that the code makes with no seed get one from ours, so that a verdict can be repeated."""
    source = random.Random(seed)
    random.seed(source.getrandbits(32))
    np.random.seed(source.getrandbits(32))
    setattr(sys.modules["numpy.random.bit_generator"], "randbits", source.getrandbits)  # noqa: B010
    standins.after_import("torch", lambda torch: torch.manual_seed(seed % 2**32))
