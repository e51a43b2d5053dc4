"""Rewrites a statement so that being cut short, or refused, costs it as little as possible.

A cut ends the loop that it happens in, so that a training function still returns its table. A refused call,
such as a log message to a server, is skipped. Every line keeps its number.
"""

from __future__ import annotations

import ast
import copy
import itertools
import sys
from typing import Any, Callable

from tdcheck_host import errors, inert

NAME = "__tdcheck__"
"""The global through which rewritten code reaches this module."""
Cut, INERT = errors.Cut, inert.INERT

_loop_numbers = itertools.count()
_loops_cut: set[int] = set()
_entries = itertools.count(1)
open_loops: list[int] = []
"""A serial number for each loop that is running, innermost last. A loop gets a new one at each entry."""
broken_loops: set[int] = set()
"""Those that an error has ended."""
on_cut: list[Callable[[], None]] = []
"""Called when a loop has ended by a cut."""


def enter_loop() -> None:
    open_loops.append(next(_entries))


def leave_loop() -> None:
    if isinstance(sys.exc_info()[1], Exception):
        broken_loops.update(open_loops[-1:])
    del open_loops[-1:]


def ends_here(loop: int) -> bool:
    """A loop that is entered and cut again is inside another, which is then the one to end."""
    is_first = loop not in _loops_cut and not isinstance(sys.exc_info()[1], errors.Stalled)
    _loops_cut.add(loop)
    for listener in on_cut:
        listener()
    return is_first


def forget_cuts() -> None:
    """The code has gone on to something new."""
    _loops_cut.clear()


def only_item(value: Any) -> Any:
    return value.item() if type(value).__name__ == "ndarray" and value.size == 1 else value


def was_refused() -> bool:
    return errors.is_refusal(sys.exc_info()[1])


def cushioned(statement: ast.stmt) -> list[ast.stmt]:
    module: ast.Module = _Cushions().visit(ast.Module([copy.deepcopy(statement)], []))
    return ast.fix_missing_locations(module).body


def _at(place: ast.AST, text: str) -> Any:
    """The statement in `text`, on the first line of `place`."""
    statement = ast.parse(text).body[0]
    line = getattr(place, "lineno", 1)
    for node in ast.walk(statement):
        vars(node).update(lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)
    return statement


def _unless_refused(statement: Any) -> Any:
    if not any(isinstance(node, ast.Call) for node in ast.walk(statement)):
        return statement
    wrapper = _at(statement, f"try: pass\nexcept Exception:\n if not {NAME}.was_refused(): raise")
    wrapper.body = [statement]
    for target in getattr(statement, "targets", ()):
        if not isinstance(target, ast.Subscript):
            stand_in = _at(statement, f"_ = {NAME}.INERT")
            stand_in.targets = [target]
            wrapper.handlers[0].body.append(stand_in)
    return wrapper


class _Cushions(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> Any:
        """Until NumPy 2.4, `int` and `float` took an array of one number."""
        self.generic_visit(node)
        is_conversion = isinstance(node.func, ast.Name) and node.func.id in ("int", "float")
        if (
            is_conversion
            and len(node.args) == 1
            and not isinstance(node.args[0], (ast.Constant, ast.Starred))
        ):
            unwrapping = _at(node, f"{NAME}.only_item(None)").value
            unwrapping.args, node.args = node.args, [unwrapping]
        return node

    def _loop(self, node: ast.stmt) -> Any:
        number = next(_loop_numbers)
        wrapper = _at(node, f"try: pass\nexcept {NAME}.Cut:\n if not {NAME}.ends_here({number}): raise")
        wrapper.body = [_at(node, f"{NAME}.enter_loop()"), self.generic_visit(node)]
        wrapper.finalbody = [_at(node, f"{NAME}.leave_loop()")]
        return wrapper

    def _simple(self, node: ast.stmt) -> Any:
        return _unless_refused(self.generic_visit(node))

    visit_For = visit_While = _loop
    visit_Expr = visit_Assign = _simple

    def visit_With(self, node: ast.With) -> Any:
        """A log that cannot be opened must not take the training inside the block with it."""
        self.generic_visit(node)
        if len(node.items) > 1:
            return node
        opening = _at(node, "__opened__ = None")
        opening.value, node.items[0].context_expr = node.items[0].context_expr, _at(node, "__opened__").value
        return [_unless_refused(opening), node]

    def visit_Try(self, node: ast.Try) -> Any:
        """A bare `except:` must not swallow a cut."""
        self.generic_visit(node)
        if node.handlers:
            node.handlers.insert(0, _at(node.handlers[0], f"try: pass\nexcept {NAME}.Cut: raise").handlers[0])
        return node
