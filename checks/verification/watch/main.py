"""The child's task: run the program, or the part of it that was named, and send back the recording."""

from __future__ import annotations

import importlib
import inspect
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, Iterator, Mapping

from tdcheck_host import inside
from tdcheck_host.mirror import project_root
from tdcheck_host.program import FurtherUp, Runner, package_of
from tdcheck_host.source import Cell, parse

from . import networks, old_gym, planners, return_functions
from .binding import CannotCall, unknown
from .session import Session
from .subject import Subject, finished
from .training import train


def watch(request: Mapping[str, Any]) -> bytes:
    session = Session(request)
    session.begin()
    networks.install(session)
    planners.install(session)
    runner = Runner(session.supervising, cushion=True)
    with runner.importing():
        if request["name"] is None:
            namespace = _run_program(session, runner)
            if not _has_shown_anything(session):
                _try_definitions(session, namespace)
        else:
            _verify_named(session, runner)
    session.finish()


def _run_program(session: Session, runner: Runner) -> dict[str, Any]:
    """As `python FILE` would, with the project's root importable too."""
    request, original = session.request, Path(session.request["path"])
    path = inside.copy_of(original)
    top, package = package_of(original)
    further = [inside.copy_of(folder) for folder in (top, project_root(original.parent))]
    sys.path[:] = dict.fromkeys([str(path.parent), *sys.path, *map(str, further)])
    further_up: Any = FurtherUp(original.parent, runner)
    sys.meta_path.append(further_up)
    sys.argv[:] = [path.name, *request["arguments"]]
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__, main.__package__ = str(path), package or None
    cells = [Cell(*cell) for cell in request["cells"]]
    for cell in cells:  # A reset may come before the loop that shows which Gym the program expects.
        with suppress(SyntaxError, ValueError):
            old_gym.interface.note(parse(cell.text, "cell"))
    runner.run(cells, str(path), vars(main))
    return vars(main)


def _has_shown_anything(session: Session) -> bool:
    return session.watcher.has_seen_learning or any(read() for read in session.readers.values())


def _try_definitions(session: Session, namespace: dict[str, Any]) -> None:
    """A file that only defines its learners has no world, so they get our probe."""
    if any(problem["in_training"] for problem in session.problems):
        return
    for name, code, owner in _definitions(namespace):
        before = len(session.problems)
        _examine(session, name, code, owner)
        for problem in session.problems[before:]:
            problem.update(tried=name, in_training=False)


def _definitions(namespace: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """The file's own functions and methods that step a world or read its model, and its other classes."""
    own = {name: code for name, code in namespace.items() if getattr(code, "__module__", "") == "__main__"}
    for name, code in own.items():
        if inspect.isfunction(code) and _may_learn(code):
            yield name, code, None
        elif inspect.isclass(code) and not (hasattr(code, "step") and hasattr(code, "observation_space")):
            methods = {key: method for key, method in inspect.getmembers(code) if inspect.isfunction(method)}
            trainers = [key for key, method in methods.items() if _may_learn(method) and key != "__init__"]
            yield from ((f"{name}.{key}", methods[key], code) for key in trainers)
            if not trainers and any(map(_is_told_reward, methods.values())):
                yield name, code, None


def _is_told_reward(function: Any) -> bool:
    code = inspect.unwrap(function).__code__
    return bool({"reward", "r", "rew"} & set(code.co_varnames[: code.co_argcount]))


def _may_learn(function: Any) -> bool:
    code = inspect.unwrap(function).__code__
    return bool(
        {"step", "P"} & set(code.co_names) or {"env", "P"} & set(code.co_varnames[: code.co_argcount])
    )


def _verify_named(session: Session, runner: Runner) -> None:
    request, watcher = session.request, session.watcher
    own_calls = _OwnCalls(request["name"].rpartition(".")[2])
    watcher.budget.is_loading = True
    watcher.on_call.append(own_calls.hear)
    found: list[tuple[Any, Any]] = []
    if request["path"]:
        namespace = _run_program(session, runner)
    for problem in session.problems:
        problem.update(in_training=False, while_loading=True)
    with session.attempt(is_import=True):
        if request["pickled"]:
            found = pickle.loads(request["pickled"])
        else:
            module = namespace if request["path"] else vars(importlib.import_module(request["module"]))
            found = [_look_up(request["name"], module)]
    watcher.on_call.remove(own_calls.hear)
    watcher.budget.is_loading = False
    watcher.forget()
    for code, owner in found:
        before = len(session.problems)
        _examine(session, request["name"], code, owner)
        if len(session.problems) > before and own_calls.arguments is not None and not request["bind"]:
            del session.problems[before:]
            watcher.forget()
            _borrow(session, code, own_calls.arguments)


def _look_up(name: str, namespace: Mapping[str, Any]) -> tuple[Any, Any]:
    first, *attributes = name.split(".")
    if first not in namespace:
        known = [key for key, value in namespace.items() if callable(value)]
        raise CannotCall(f"{unknown('name', first, known)}\n  To verify the whole script, leave out :{name}")
    code, owner = namespace[first], None
    for attribute in attributes:
        owner, code = code, getattr(code, attribute)
    if not callable(code):
        raise CannotCall(f"{name} is a {type(code).__name__}, not a function or a class. Try the file alone")
    return code, owner


def _examine(session: Session, name: str, code: Any, owner: Any) -> None:
    request, watcher = session.request, session.watcher
    if request["is_return_function"]:
        with session.attempt(is_import=True):
            return_functions.examine(session, code)
        return
    problems_before, steps_before = len(session.problems), watcher.steps_seen
    if not request["is_planner"]:
        watcher.budget.is_endless = True
        with session.attempt(is_our_call=True):
            session.binding.update(train(Subject(name, code, owner, request), watcher, request))
        watcher.budget.is_endless, watcher.given = False, {}
    if request["is_planner"] or (request["learner"] is None and watcher.steps_seen == steps_before):
        with session.attempt(is_our_call=True):
            if planners.examine(session, Subject(name, code, owner, request)):
                del session.problems[problems_before:]


class _OwnCalls:
    """Keeps the arguments of the file's first call of a function."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.arguments: dict[str, Any] | None = None

    def hear(self, frame: FrameType) -> None:
        code = frame.f_code
        if code.co_name == self._name and self.arguments is None:
            count = code.co_argcount + code.co_kwonlyargcount
            self.arguments = {name: frame.f_locals.get(name) for name in code.co_varnames[:count]}


def _borrow(session: Session, code: Any, arguments: dict[str, Any]) -> None:
    """Call it as the file itself does, in the file's own world."""
    session.binding.clear()
    session.binding["arguments"] = "those of the file's own call"
    given = {
        **arguments,
        **{name: value for name, value in session.request["set"].items() if name in arguments},
    }
    if inspect.ismethod(code):
        given.pop("self", None)
    with session.attempt(is_our_call=True):
        finished(code(**given))
