"""What a running program can see: its numbers, its containers, and the values that might name a state."""

from __future__ import annotations

import re
import sys
import sysconfig
from functools import lru_cache
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any, Mapping, cast

import numpy as np

from tdcheck_host.errors import is_users

from .labels import NUMBERS, as_number, is_tensor
from .tables import is_frame

SETTING = re.compile(r"(?i)eps|explor|greed|alpha|gamma|lam|lmb|discount|rate|step_?size|^lr|^e$|[αγελ]")
"""Names that are worth keeping after their function has returned."""

# Code that no learner is written in. Other installed packages are watched like the user's own.
_PLUMBING = {"numpy", "scipy", "pandas", "gym", "gymnasium", "torch", "jax", "jaxlib", "sklearn", "numba"}
_PLUMBING |= {"tdcheck_host", "tdcheck_watch", "cloudpickle", "tensorflow", "checks", "mdps", "_pytest"}
_PLUMBING |= {"Box2D", "pygame", "mujoco", "ale_py", "marimo", "sympy", "mpmath", "networkx"}
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_DEEPEST = 3  # self.config.gamma, or agent.q.table
_MOST_FIELDS = 60  # A dict with more is data, and no group of settings.


@lru_cache(maxsize=None)
def is_watched(filename: str, module: str) -> bool:
    if is_users(filename):
        return filename != "<string>" or module != "builtins"
    is_standard = filename.startswith(("<", _STANDARD_LIBRARY)) and "-packages" not in filename
    is_host = Path(filename).parent.name == "tdcheck_host"  # Its main module is called __main__ too.
    return not (is_standard or is_host) and module.partition(".")[0] not in _PLUMBING


@lru_cache(maxsize=None)
def _kind_of(kind: Any) -> str:
    if issubclass(kind, (bool, np.bool_, type(None))):
        return "other"
    if issubclass(kind, NUMBERS):
        return "number"
    for name, bases in ("dict", dict), ("list", list), ("array", np.ndarray), ("label", (str, tuple)):
        if issubclass(kind, bases):
            return name
    if issubclass(kind, (type, ModuleType)):
        return "namespace"
    if str(getattr(kind, "__module__", "")).startswith(("torch", "jax", "pandas")):
        return "foreign"
    if kind.__name__ in ("Namespace", "SimpleNamespace") or _is_programs(kind):
        return "object"
    return "other"


@lru_cache(maxsize=None)
def _is_programs(owner: Any) -> bool:
    """Whether a class or module is the program's own, or a watched package's."""
    module = (
        owner if isinstance(owner, ModuleType) else sys.modules.get(getattr(owner, "__module__", "builtins"))
    )
    if module is None:
        return True  # sent by value
    filename = vars(module).get("__file__")
    if isinstance(owner, ModuleType):
        return bool(filename) and is_users(str(filename))
    return module.__name__ == "__main__" or (bool(filename) and is_watched(str(filename), module.__name__))


class Scope:
    """Names read `function:variable.field`; a global has no function."""

    def __init__(self, frame: FrameType | None, roots: Mapping[str, Any]) -> None:
        self.numbers: dict[str, float] = {}
        self.containers: dict[str, Any] = {}
        self.labels: dict[str, Any] = {}
        self._seen: set[int] = set()
        frames = []
        while frame:
            if is_watched(frame.f_code.co_filename, frame.f_globals.get("__name__") or ""):
                frames.append(frame)
            frame = frame.f_back
        self._add("", roots, _DEEPEST + 1)
        for frame in reversed(frames):
            if frame.f_code.co_name != "<module>":
                self._add(f"{frame.f_code.co_name}:", frame.f_locals, _DEEPEST)
        for variables in {id(frame.f_globals): frame.f_globals for frame in reversed(frames)}.values():
            self._add(":", variables, _DEEPEST)

    def _add(self, prefix: str, variables: Mapping[Any, Any], depth: int) -> None:
        for field, value in variables.items():
            kind = _kind_of(cast(Any, type(value)))
            if kind == "other" or type(field) is not str or field[:2] == "__":
                continue
            name = prefix + field
            if kind == "number":
                self.numbers[name] = float(value)
            elif kind == "label":
                self.labels[name] = value
                if type(value) is not str and depth:
                    self._add_parts(name, value, depth)
            elif id(value) not in self._seen:
                self._seen.add(id(value))
                try:  # noqa: SIM105 (this is the hot path)
                    self._add_compound(name, value, kind, depth)
                except Exception:  # The user's object may raise anything, and that must not reach their code.
                    pass

    def _add_compound(self, name: str, value: Any, kind: str, depth: int) -> None:
        if kind == "array" or (kind == "foreign" and (is_tensor(value) or is_frame(value))):
            number = as_number(value) if not value.shape or value.shape == (1,) else None
            if number is None:
                self.containers[name] = value
            else:
                self.numbers[name] = number
        elif kind == "list":
            if not (depth and self._add_parts(name, value, depth)):
                self.containers[name] = value
        elif kind == "dict":
            is_record = depth and 0 < len(value) <= _MOST_FIELDS and _has_fields(value)
            if is_record:
                self._add(f"{name}.", value, depth - 1)
            if not is_record or len(set(map(type, value.values()))) <= 2:
                self.containers[name] = value
        elif kind == "object" and depth:
            self._add(f"{name}.", {**vars(type(value)), **_attributes(value)}, depth - 1)
        elif kind == "namespace" and depth == _DEEPEST and _is_programs(value):
            self._add(f"{name}.", vars(value), 0)

    def _add_parts(self, name: str, values: Any, depth: int) -> bool:
        """Open a named tuple, or a short sequence of whole tables or agents."""
        if hasattr(values, "_fields"):
            parts = dict(zip(values._fields, values))
        elif 0 < len(values) <= 2 and all(map(_is_whole, values)):
            parts = {str(place): part for place, part in enumerate(values)}
        else:
            return False
        self._add(f"{name}.", parts, depth - 1)
        return True


def _is_whole(part: Any) -> bool:
    if isinstance(part, dict):
        return not isinstance(next(iter(part), ()), str) and (not part or hasattr(part, "default_factory"))
    is_table = isinstance(part, np.ndarray) and part.ndim >= 2
    return is_table or _kind_of(cast(Any, type(part))) == "object"


def _has_fields(record: dict[Any, Any]) -> bool:
    first = next(iter(record))
    return type(first) is str and first.isidentifier() and not hasattr(record, "default_factory")


def _attributes(value: Any) -> Mapping[str, Any]:
    try:
        return dict(vars(value))
    except TypeError:
        return {name: getattr(value, name, None) for name in getattr(type(value), "__slots__", ())}


def settings_left_by(frame: FrameType, names: tuple[str, ...], returned: Any) -> dict[str, float]:
    """The settings that a returning function used, such as the ε that its caller passed."""
    function, variables = frame.f_code.co_name, frame.f_locals
    left = {f"{function}():{name}": variables.get(name) for name in names}
    if SETTING.search(function) and isinstance(returned, (float, np.floating)):
        left[f"{function}():{function}"] = returned
    return {name: float(value) for name, value in left.items() if isinstance(value, NUMBERS)}


def function_of(code: Any) -> FunctionType | None:
    """The plain function behind a method, a partial or a decorator."""
    for _ in range(10):
        inner = (
            getattr(code, "__wrapped__", None)
            or getattr(code, "__func__", None)
            or getattr(code, "func", None)
        )
        if inner is None:
            break
        code = inner
    return code if isinstance(code, FunctionType) else None
