"""Mechanical mutants of the correct styles, and a second method that says which are equivalent."""

import ast
import copy
import dataclasses

import numpy as np

from checks.returns import probe
from tests.returns import styles
from tests.returns.planting import defined, judged, kind_of, names, source_of

SWAPS = {ast.Add: [ast.Sub], ast.Sub: [ast.Add], ast.Mult: [ast.Add, ast.Div], ast.Pow: [ast.Mult]}


def replacements(node):
    if isinstance(node, ast.BinOp):
        yield from (node.left, node.right)
        for operator in SWAPS.get(type(node.op), []):
            yield ast.BinOp(node.left, operator(), node.right)
    elif isinstance(node, ast.Constant) and type(node.value) in (int, float):
        yield from (ast.Constant(node.value + 1), ast.Constant(node.value - 1))
    elif isinstance(node, ast.BoolOp):
        yield from node.values
    elif isinstance(node, ast.UnaryOp):
        yield node.operand
    elif isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Name):
        yield ast.Subscript(node.value, ast.BinOp(node.slice, ast.Sub(), ast.Constant(1)), node.ctx)


def mutants(style):
    """The source of the style, with one expression of its body changed."""
    tree = ast.parse(source_of(style))
    for statement in tree.body[0].body:
        for node in list(ast.walk(statement)):
            for new in replacements(node):
                yield ast.unparse(copy.deepcopy(tree, {id(node): new}))


def is_equivalent(style, mutant, convention):
    """Whether it gives the original's numbers on 200 rollouts that the verifier never saw."""
    callers = [probe.Caller(code, kind_of(style), {}) for code in (getattr(styles, style), mutant)]
    rng = np.random.default_rng(7)
    for seed in range(200):
        endings = rng.choice([0, 0, 0, *convention.endings], (rng.integers(6, 20), convention.width))
        rollout = convention.expressible(probe._rollout(endings, seed))
        gamma, lam, c_bar = rng.uniform(0.3, 1, 3)
        settings = {"gamma": gamma, "lam": lam, "n": rng.integers(1, 6), "rho_bar": 1.5, "c_bar": c_bar}
        try:
            right, mutated = (list(it.outputs(convention, rollout, settings).values()) for it in callers)
            if not np.allclose(right, mutated, atol=1e-6, equal_nan=True):
                return False
        except Exception:
            return False
    return True


@dataclasses.dataclass
class Fate:
    outcome: str
    source: str
    report: str


def fates(style):
    """What becomes of each mutant: it fails, meets a named doubt, or passes for one of three reasons."""
    original = judged(getattr(styles, style), kind_of(style))
    recording = probe.record(getattr(styles, style), kind_of(style), {})
    conventions = [probe.Convention(**next(iter(it.values()))["convention"]) for it in recording["meanings"]]
    for source in mutants(style):
        mutant = defined(style, source)
        judgement = judged(mutant, kind_of(style))
        outcome = str(judgement.verdict)
        if outcome == "inconclusive":
            outcome = min(names(judgement, "doubt"))
        elif outcome == "pass":
            stated = judgement.convention, names(judgement, "assumption", "variant")
            if stated != (original.convention, names(original, "assumption", "variant")):
                outcome = "another convention"
            else:
                same = any(is_equivalent(style, mutant, convention) for convention in conventions)
                outcome = "equivalent" if same else "missed"
        yield Fate(outcome, source, str(judgement))
