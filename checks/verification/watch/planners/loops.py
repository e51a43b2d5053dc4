"""What a loop's source says of it: whether it sweeps a model again and again, and what it can read."""

from __future__ import annotations

import ast
import inspect
import linecache
import re
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, Iterable, Iterator, Pattern

from ..lines import place

VALUE_NAME = re.compile(r"(?i)(.*_|new|old|next)?([vqu]s?|val|values?|util\w*)(_.*|\d|new|table|func\w*)?")
POLICY_NAME = re.compile(r"(?i).*policy.*|(.*_)?pi(_.*)?|(best|greedy|optimal)_actions")
_STEP_NAME = re.compile(
    r"(?i)(env|take|do|make|one|next)?_?step|(take|do|perform|execute)_?action|move|transition"
)
_STEP_SIZE = re.compile(r"(?i)alpha|lr|learning_?rate|step_?size|α")
_DRAWS = {"random", "rand", "choice", "choices", "uniform", "sample", "randint", "integers", "multinomial"}
_STOPPING = re.compile(r"(?i)theta|^tol|thresh|stable|converg|allclose|array_equal")
_COUNTERS = {"range", "count", "trange", "tqdm"}
_WRAPPED = {"env", "unwrapped"}
_DEEPEST = 7  # Gym's wrappers nest.

definitions: dict[str, list[tuple[str, ast.AST]]] = {}
"""The program's functions and methods by name, each with its file."""
names_read: set[str] = set()
"""By any statement of the program so far."""


def note_definitions(filename: str, statement: ast.AST) -> None:
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            names_read.add(node.id)
        elif isinstance(node, ast.FunctionDef):
            others = [each for each in definitions.get(node.name, []) if node is not statement]
            definitions[node.name] = [*others, (filename, node)]


@lru_cache(maxsize=None)
def loops_in(filename: str) -> dict[int, ast.stmt]:
    try:
        tree = ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):
        return {}
    return {node.lineno: node for node in ast.walk(tree) if isinstance(node, (ast.For, ast.While))}


def _name(node: ast.AST) -> Any:
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) else None  # as in settings["gamma"]
    return getattr(node, "id", None) or getattr(node, "attr", None)


def names_in(node: ast.AST) -> set[str]:
    return {name for name in map(_name, ast.walk(node)) if name}


def _names_in_code(code: CodeType) -> set[str]:
    inner = [_names_in_code(each) for each in code.co_consts if isinstance(each, CodeType)]
    return {*code.co_names, *code.co_freevars}.union(*inner)


def _reach(names: set[str]) -> tuple[set[str], list[tuple[str, ast.AST]]]:
    """These names and those in the functions that they lead to, and those functions."""
    waiting, names, functions = sorted(names), set(names), []
    for name in waiting:
        for filename, function in definitions.get(name, ()):
            functions.append((filename, function))
            waiting += sorted(names_in(function) - names)
            names |= names_in(function)
    return names, functions


class Block:
    """A loop or a top-level statement, with the functions that it calls."""

    def __init__(self, filename: str, node: ast.stmt, variables: dict[str, Any]) -> None:
        self.node, self.place, own = node, place(filename, node.lineno), names_in(node)
        self._passed = {
            name: {value.__name__, *_names_in_code(value.__code__)}
            for name, value in variables.items()
            if name in own and inspect.isfunction(value) and value.__name__ != name
        }
        self.names, functions = _reach(own.union(*self._passed.values()))
        self._parts = [
            (file, part) for file, tree in [(filename, node), *functions] for part in ast.walk(tree)
        ]
        calls = [part for _, part in self._parts if isinstance(part, ast.Call)]
        steps = [call for call in calls if _STEP_NAME.fullmatch(_name(call.func) or "")]
        self.step_names = {_name(call.func) for call in steps if len(call.args) >= 2}
        """Of functions that are told the state, and so can serve as a model."""
        acts = any(_name(call.func) == "step" and len(call.args) == 1 for call in steps)
        if "step" not in own and not self.names & _DRAWS and self._flags():
            acts = False  # It only tries its policy out between sweeps.
        samples = bool(self.names & _DRAWS) and not any(map(_STOPPING.search, self.names))
        self.may_plan = not (acts or samples or any(map(_STEP_SIZE.fullmatch, self.names)))
        if self.names & {*_DRAWS, "reset"}:
            self.step_names = set()

    def repeats(self, model_names: set[str]) -> bool:
        """Whether each round does the same, as against going through states, actions or outcomes."""
        loop = self.node
        if not isinstance(loop, ast.For):
            return isinstance(loop, ast.While)
        if not (isinstance(loop.iter, ast.Call) and _name(loop.iter.func) in _COUNTERS):
            return False
        varying = names_in(loop.target)
        for node in ast.walk(loop):
            if isinstance(node, ast.Assign) and names_in(node.value) & varying:
                varying |= {target.id for target in node.targets if isinstance(target, ast.Name)}
        for node in ast.walk(loop):
            if isinstance(node, ast.Subscript) and names_in(node.value) & model_names:
                if names_in(node.slice) & varying:
                    return False
            elif isinstance(node, ast.Call):
                called = {_name(node.func), *self._passed.get(_name(node.func), ())}
                if _reach(called - {None})[0] & model_names and names_in(node) & varying:
                    return False
        return True

    def assigned(self) -> set[str]:
        targets = [target for node in ast.walk(self.node) for target in getattr(node, "targets", ())]
        return {name for target in targets for name in names_in(target)}

    def constants(self) -> list[float]:
        values = [part.value for _, part in self._parts if isinstance(part, ast.Constant)]
        return sorted({float(value) for value in values if isinstance(value, (int, float))})

    def _flags(self) -> set[str]:
        """The last of the four names into which outcomes are unpacked."""
        targets = [part.target for _, part in self._parts if isinstance(part, (ast.For, ast.comprehension))]
        return {
            _name(each.elts[3]) for each in targets if isinstance(each, ast.Tuple) and len(each.elts) == 4
        }

    def ignores_flag(self) -> bool:
        names = [part for _, part in self._parts if isinstance(part, ast.Name)]
        read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        return bool(self._flags()) and not self._flags() & read

    def lines(self) -> list[dict[str, Any]]:
        assignments = (ast.Assign, ast.AugAssign)
        return [place(file, part.lineno) for file, part in self._parts if isinstance(part, assignments)]

    def variables(
        self, variables: dict[str, Any], prefix: str = "", depth: int = _DEEPEST
    ) -> Iterator[tuple[str, Any]]:
        """Those that the block mentions, and their fields that it mentions."""
        for name, value in list(variables.items()):
            if (name in self.names or (prefix and name in _WRAPPED)) and not inspect.isroutine(value):
                yield prefix + name, value
                fields = value if type(value) is dict else _fields(value)
                if depth and fields:
                    yield from self.variables(fields, f"{prefix}{name}.", depth - 1)


def _fields(value: Any) -> dict[str, Any]:
    if inspect.ismodule(value) and hasattr(value, "__path__"):
        return {}  # a library
    try:
        return {**vars(type(value)), **vars(value)}
    except TypeError:
        return {}


def variables_of(frame: FrameType) -> dict[str, Any]:
    return {**frame.f_globals, **frame.f_locals}


def writer(lines: Iterable[dict[str, Any]], name: Pattern[str]) -> dict[str, Any] | None:
    """The line that best stands for writing a table so named: one that computes an entry, if any does."""
    ranked = []
    statements = [(line, part.strip()) for line in lines for part in line["text"].split(";")]
    for line, statement in statements:
        found = re.search(r"^(?:\w+\.)*(\w+)(\[.*?\])? *\+?=(?!=)(.*)", statement)
        if found and name.fullmatch(found[1]):
            is_setup = bool(re.search(r"zeros|ones|copy|^ *[-\d.]+ *$", found[3]))
            ranked.append(((is_setup, not found[2], found[1][0] in "qQ" or "action" in found[1]), line))
    return min(ranked, key=lambda pair: pair[0])[1] if ranked else None
