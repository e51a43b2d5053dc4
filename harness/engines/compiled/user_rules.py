"""Compile a user's plain rule, if that is sure to give the bits that Python gives.

The rule is copied with other globals: numbers as they now stand, helpers copied likewise, and a stand-in for
each library function. A rule that reads anything else, such as a random generator, is left to Python.
"""

import builtins
import dis
import hashlib
import operator
from collections import defaultdict
from collections.abc import Hashable
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.extending import register_jitable

from harness.core.agents import OneStep, Target
from harness.custom import UserRule
from harness.engines.compiled import stand_ins
from harness.engines.compiled.numba_types import described
from harness.engines.compiled.rewriting import POWER, nested, rewritten
from harness.engines.compiled.stand_ins import CHECKED, STAND_INS, ValuesType, viewer
from mdps.errors import InputError
from tdcheck_host.errors import is_users

MAX_WIDTH = 128  # actions; a row is compiled entry by entry
MAX_ARRAY_BYTES = 10**6  # Numba builds no larger array into a kernel
_NUMBERS = bool, int, float, np.float64, np.int64  # NumPy and Numba disagree on arithmetic with narrower ones
_OUR_CODE = Path(__file__).read_bytes() + Path(stand_ins.__file__).read_bytes()


class NotCompilable(InputError):
    """Its message is a clause, which begins with "your rule"."""


def compiled_target(rule: UserRule, width: int) -> Target:
    """A target that the compiled engine can call. It is named by all that it was made from."""
    if width > MAX_WIDTH:
        raise NotCompilable(f"your rule would read rows of over {MAX_WIDTH} actions")
    if not isinstance(rule.function, FunctionType):
        raise NotCompilable("your rule is not a plain function")
    facts: list[object] = [width, rule.learns_v]
    function, view = _copy(rule.function, facts, ()), viewer(ValuesType(width, rule.learns_v))

    def target(agent: OneStep, reward: float, discount: float, next_state: int, next_action: int) -> float:
        values = view(agent.table.values, agent.table.n_states)
        return float(function(values, reward, discount, np.int64(next_state), np.int64(next_action)))

    vars(target)["digest"] = hashlib.sha256(_OUR_CODE + repr(facts).encode()).hexdigest()
    return target


def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [instruction for part in nested(code) for instruction in dis.get_instructions(part)]


def _attributes(instructions: list[dis.Instruction]) -> dict[str, set[str]]:
    """What is looked up on each name: {"np": {"random"}, "np.random": {"rand"}}."""
    found, name = defaultdict(set), ""
    for instruction in instructions:
        if instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            found[name].add(instruction.argval)
            name += f".{instruction.argval}"
        elif instruction.opname != "EXTENDED_ARG":
            name = instruction.argval if instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF") else ""
    return found


def _copy(function: FunctionType, facts: list[object], callers: tuple[FunctionType, ...]) -> FunctionType:
    """Adds to `facts` all that the copy's machine code depends on."""
    if function in callers:
        raise NotCompilable("your rule is recursive")
    code = function.__code__
    if any(_needs_rewriting(instruction) for instruction in _instructions(code)):
        code = rewritten(function)
    instructions = _instructions(code)
    for instruction in instructions:
        _refuse_if_unlike(instruction, code)
    attributes = _attributes(instructions)

    def fixed(name: str, value: Any) -> Any:
        facts.append(name)
        if isinstance(value, Hashable) and callable(value) and value in STAND_INS:
            facts.append([getattr(value, part, None) for part in ("__module__", "__name__")])
            return STAND_INS[value]
        if isinstance(value, ModuleType):
            module = ModuleType(value.__name__)
            for attribute in sorted(attributes[name]):
                setattr(module, attribute, fixed(f"{name}.{attribute}", getattr(value, attribute, None)))
            return module
        if isinstance(value, FunctionType) and is_users(value.__code__.co_filename):
            return _copy(value, facts, (*callers, function))
        constant = _constant(name, value)
        facts.append(described(constant))
        return constant

    facts.append(described(code))
    scope = vars(builtins) | function.__globals__ | {POWER: operator.pow}
    names = sorted({i.argval for i in instructions if i.opname == "LOAD_GLOBAL"})
    try:
        named = {name: scope[name] for name in names}
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    except (KeyError, ValueError):
        raise NotCompilable("your rule uses a name that is not defined") from None
    own_globals = {name: fixed(name, value) for name, value in named.items()}
    closure = tuple(CellType(fixed(*cell)) for cell in zip(code.co_freevars, enclosed, strict=True))
    defaults = tuple(fixed("a default argument", value) for value in function.__defaults__ or ())
    copy = FunctionType(
        code, own_globals | {"__name__": __name__}, function.__name__, defaults or None, closure
    )
    copy.__qualname__ = f"rule_{hashlib.sha256(repr(facts).encode()).hexdigest()[:24]}"
    register_jitable(**CHECKED)(copy)
    return copy


def _needs_rewriting(instruction: dis.Instruction) -> bool:
    name = instruction.opname
    return name == "YIELD_VALUE" or (name == "BINARY_OP" and instruction.argrepr.startswith("**"))


def _refuse_if_unlike(instruction: dis.Instruction, code: CodeType) -> None:
    name = instruction.opname
    if _needs_rewriting(instruction):
        raise NotCompilable(
            "your rule uses yield or **=, or else ** or a generator in code whose source cannot be read"
        )
    if name == "STORE_GLOBAL" or (name == "STORE_DEREF" and instruction.argval in code.co_freevars):
        raise NotCompilable(f"your rule changes {instruction.argval}")
    if name == "IMPORT_NAME":
        raise NotCompilable("your rule imports inside its body")


def _constant(name: str, value: Any) -> Any:
    """A number or a table of numbers, in a form that cannot be changed."""
    if type(value) in _NUMBERS:
        return value
    if type(value) in (tuple, list) and len(value) <= MAX_WIDTH:
        return tuple(_constant(name, item) for item in value)
    if (
        type(value) is np.ndarray
        and value.dtype in (np.float64, np.int64)
        and value.nbytes <= MAX_ARRAY_BYTES
    ):
        return value.copy()
    raise NotCompilable(f"your rule uses {name}")
