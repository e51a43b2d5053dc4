"""What each line of the program does, from its bytecode: the names that it reads, and whether it
may write.
"""

from __future__ import annotations

import dis
import linecache
import re
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, Iterator

from tdcheck_host import inside
from tdcheck_host.errors import is_users

from .scope import SETTING, is_watched

_WRITING_METHODS = {
    "update",
    "setdefault",
    "fill",
    "at",
    "add_",
    "sub_",
    "mul_",
    "itemset",
    "put",
    "__setitem__",
}


class Line:
    """One line of one function. The counts belong to whoever traces it."""

    def __init__(self, code: CodeType, number: int) -> None:
        self.code, self.number = code, number
        self.names: set[str] = set()
        self.assigned: set[str] = set()
        self.constants: set[float] = set()
        self.compares = self.computes = False
        self.phase = -1
        """The last in which it ran. Each stretch has two: before its first step, and after."""
        self.runs = self.moves = 0
        self.tables_moved = self.lasting_moves = self.rewrites = 0
        self.is_muted = False

    def note(self, instruction: dis.Instruction) -> None:
        operation, argument = instruction.opname, instruction.argval
        if operation in ("LOAD_CONST", "LOAD_SMALL_INT"):
            if type(argument) in (int, float):
                self.constants.add(float(argument))
            elif type(argument) is str and argument.isidentifier():
                self.names.add(argument)  # as in settings["gamma"]
        elif operation.startswith("LOAD_") and isinstance(argument, (str, tuple)):
            self.names.update([argument] if isinstance(argument, str) else map(str, argument))
        if operation.startswith("STORE_") and isinstance(argument, str):
            self.assigned.add(argument)
        self.compares |= operation == "COMPARE_OP"
        self.computes |= operation.startswith("BINARY_") and "SUBSCR" not in operation

    def described(self) -> dict[str, Any]:
        return {
            **place(self.code.co_filename, self.number),
            "function": getattr(self.code, "co_qualname", self.code.co_name),
            "names": sorted(self.names),
            "constants": sorted(self.constants),
            "compares": self.compares,
            "computes": self.computes,
        }


class Function:
    def __init__(self, code: CodeType) -> None:
        self.settings = tuple(name for name in (*code.co_varnames, *code.co_freevars) if SETTING.search(name))
        self.leaves_settings = bool(self.settings or SETTING.search(code.co_name))
        self.is_installed = not is_users(code.co_filename)
        self.lines: dict[int, Line] = {}
        self.before_store: set[int] = set()
        """Offsets from which the same line goes on to a store.

        A long statement enters its first line twice.
        """
        run: list[int] = []
        last_number = None
        for number, instruction in _instructions(code):
            line = self.lines.setdefault(number, Line(code, number))
            line.note(instruction)
            run = [*run, instruction.offset] if number == last_number else [instruction.offset]
            last_number = number
            if _may_store(instruction):
                self.before_store.update(run)


def _may_store(instruction: dis.Instruction) -> bool:
    operation = instruction.opname
    if operation in ("LOAD_METHOD", "LOAD_ATTR"):
        return instruction.argval in _WRITING_METHODS
    in_place = operation.startswith("INPLACE_") or (operation == "BINARY_OP" and "=" in instruction.argrepr)
    return in_place or operation in ("STORE_SUBSCR", "STORE_SLICE", "STORE_ATTR")


def _instructions(code: CodeType) -> Iterator[tuple[int, dis.Instruction]]:
    starts, number = dict(dis.findlinestarts(code)), code.co_firstlineno
    for instruction in dis.get_instructions(code):
        number = starts.get(instruction.offset) or number
        yield number, instruction


_functions: dict[int, tuple[CodeType, Function | None]] = {}


def function_in(frame: FrameType) -> Function | None:
    """None for code that is not watched."""
    code = frame.f_code
    known = _functions.get(id(code))
    if known is None:
        watched = is_watched(code.co_filename, frame.f_globals.get("__name__") or "")
        known = _functions[id(code)] = code, Function(code) if watched else None
    return known[1]


def line_in(frame: FrameType | None) -> Line | None:
    """The line that the innermost watched frame is at."""
    while frame:
        function = function_in(frame)
        if function:
            return function.lines.get(frame.f_lineno)
        frame = frame.f_back
    return None


def place(filename: str, number: int) -> dict[str, Any]:
    in_notebook = re.fullmatch(r"(.*), cell (\d+)", filename)
    return {
        "file": inside.shown(in_notebook[1] if in_notebook else filename),
        "cell": int(in_notebook[2]) if in_notebook else None,
        "line": number,
        "text": linecache.getline(filename, number).strip(),
    }


@lru_cache(maxsize=None)
def names_receiving(code: CodeType, offset: int) -> tuple[str, ...]:
    """The names that receive the call at this offset, as in `state, reward = world.step(action)`."""
    following = [instruction for instruction in dis.get_instructions(code) if instruction.offset > offset]
    following = [instruction for instruction in following if instruction.opname != "CALL"] or following
    if not following or following[0].opname != "UNPACK_SEQUENCE":
        return ()
    names: list[str] = []
    for instruction in following[1:]:
        if instruction.opname == "UNPACK_SEQUENCE":
            return ()
        if instruction.opname.startswith("STORE_"):
            stored = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
            names += map(str, stored[:1] if "LOAD" in instruction.opname else stored)
        if len(names) >= following[0].argval:
            break
    return tuple(names[: following[0].argval])
