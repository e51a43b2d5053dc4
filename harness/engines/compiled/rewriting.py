"""Say a user's function another way, where Numba would refuse it or round it differently."""

import ast
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType

from harness.engines.compiled.numba_types import described

POWER = "tdcheck_power"  # the global that stands for **


class _Rewriter(ast.NodeTransformer):
    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.AST:
        self.generic_visit(node)
        return ast.copy_location(ast.ListComp(node.elt, node.generators), node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Pow):
            return node
        return ast.copy_location(ast.Call(ast.Name(POWER, ast.Load()), [node.left, node.right], []), node)


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of every function and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def rewritten(function: FunctionType) -> CodeType:
    """Its code, with lists for generator expressions and a call for each `**`.

    If its source is gone, or has changed since it was loaded, the code is given as it is.
    """
    code = function.__code__

    def namesakes(tree: ast.Module) -> list[CodeType]:
        with warnings.catch_warnings(action="ignore"):
            module = compile(ast.fix_missing_locations(tree), code.co_filename, "exec", dont_inherit=True)
        place = code.co_name, code.co_firstlineno
        return [other for other in nested(module) if (other.co_name, other.co_firstlineno) == place]

    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
        originals = namesakes(tree)
        for original, changed in zip(originals, namesakes(_Rewriter().visit(tree)), strict=True):
            if described(original) == described(code):
                return changed
    except (SyntaxError, ValueError):
        pass
    return code
