"""Whether a training loop can reach any statement that copies weights.

A target network may be refreshed every 10,000 steps, so no short run shows that it never is. The source can.
Functions are matched by name alone, which errs towards finding a copy.
"""

from __future__ import annotations

import ast
import linecache
import re
import sys
from typing import Iterable

from tdcheck_host.errors import is_users

_COPIES = re.compile(
    r"(?i)load|load_state_dict|deepcopy|(_foreach_)?(copy|lerp|mul|add|set)_|lerp|vector_to_parameters|setattr|getattr"
)
_LIBRARY_COPIES = re.compile(r"(?i).*(polyak|sync|(soft|hard)_?update|update_?(target|param)).*")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def may_copy_weights(stack: Iterable[tuple[str, int]]) -> bool:
    """`stack` holds the file and line of each of the program's frames at an update."""
    lines = list(stack)
    if not all(is_users(filename) for filename, _ in lines):
        return True
    modules = [getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())]
    files = {name for name in [*modules, *linecache.cache] if isinstance(name, str) and is_users(name)}
    trees = {name: _parsed(name) for name in files}
    functions: dict[str, list[ast.AST]] = {}
    for tree in trees.values():
        for node in ast.walk(tree):
            if isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
                functions.setdefault(node.name, []).append(node)
    pending = [
        node
        for filename, line in lines
        for node in ast.walk(trees.get(filename) or _parsed(filename))
        if isinstance(node, (ast.For, ast.While)) and node.lineno <= line <= (node.end_lineno or line)
    ]
    kept = [node.value for tree in trees.values() for node in ast.walk(tree) if isinstance(node, ast.Assign)]
    aliases = [value for value in kept if isinstance(value, (ast.Name, ast.Attribute, ast.Lambda))]
    return not pending or _reaches_copy([*pending, *aliases, *functions.get("__call__", [])], functions)


def _parsed(filename: str) -> ast.AST:
    try:
        return ast.parse("".join(linecache.getlines(filename)))
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _reaches_copy(pending: list[ast.AST], functions: dict[str, list[ast.AST]]) -> bool:
    seen = set()
    while pending:
        for node in ast.walk(pending.pop()):
            name = getattr(node, "attr", None) or getattr(node, "id", "")
            written = node.value if isinstance(node, ast.Subscript) else node
            is_store = isinstance(getattr(node, "ctx", None), ast.Store)
            if _COPIES.fullmatch(name) or (is_store and getattr(written, "attr", "") in ("data", "weight")):
                return True
            if isinstance(node, ast.Call):
                called = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
                if called not in functions and _LIBRARY_COPIES.fullmatch(called):
                    return True
            if name not in seen:
                seen.add(name)
                pending += functions.get(name, [])
    return False
