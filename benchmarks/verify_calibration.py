"""Measure how often `verify` accuses correct code, and how often it lets wrong code through.

    python -m benchmarks.verify_calibration [accusations] [detection] [mutation]

Run it from the project's root.
The learners are those of corpus.py and planner_corpus.py in tests/verification.
"""

import argparse
import ast
import copy
import difflib
import random
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

from checks.verification import Kind, verify
from mdps.errors import InputError
from tests.verification import corpus, planner_corpus

SWAPS = {
    ast.Add: [ast.Sub, ast.Mult],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Add, ast.Div],
    ast.Div: [ast.Mult],
    ast.Lt: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.Or: [ast.And],
}
CONFUSED = [
    ("state", "next_state"),
    ("action", "next_action"),
    ("terminated", "truncated"),
    ("alpha", "gamma", "epsilon"),
    ("policy", "behavior"),
    ("mine", "other"),
    ("q1", "q2"),
    ("max", "min"),
    ("state", "s"),
    ("reward", "gain"),
]


def _replacements(node, names):
    """Each way to change one node."""

    def changed(**fields):
        twin = copy.copy(node)
        vars(twin).update(fields)
        return twin

    if isinstance(node, ast.BinOp | ast.AugAssign | ast.BoolOp):
        yield from (changed(op=op()) for op in SWAPS.get(type(node.op), ()))
    match node:
        case ast.BinOp():
            yield from (node.left, node.right)
        case ast.BoolOp():
            yield from node.values
        case ast.AugAssign():
            yield ast.Assign([node.target], node.value, lineno=0)
        case ast.Compare():
            yield from (changed(ops=[op()]) for op in SWAPS.get(type(node.ops[0]), ()))
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))
        case ast.Name(ctx=ast.Load()):
            others = {other for group in CONFUSED if node.id in group for other in group} & names
            yield from (changed(id=other) for other in sorted(others - {node.id}))
        case ast.Attribute(attr="argmax"):
            yield changed(attr="argmin")
        case ast.Subscript(slice=ast.Name()):
            yield changed(slice=ast.Constant(0))
        case ast.Subscript(slice=ast.Tuple(elts=[first, second])):
            zero = ast.Constant(0)
            yield from (changed(slice=ast.Tuple(pair)) for pair in ([zero, second], [first, zero]))
        case ast.UnaryOp():
            yield node.operand
        case ast.Call(func=ast.Name(id="abs" | "reversed")):
            yield node.args[0]
        case ast.If() | ast.IfExp():
            tests = ast.Constant(True), ast.Constant(False), ast.UnaryOp(ast.Not(), node.test)
            yield from (changed(test=test) for test in tests)


def _mutate(node, names):
    """Apply each mutation under `node` in place, yield while it holds, and undo it."""
    for field, value in ast.iter_fields(node):
        children = value if isinstance(value, list) else [value]
        for index, child in enumerate(children):
            if not isinstance(child, ast.AST):
                continue
            before, after = children[:index], children[index + 1 :]
            versions = [[*before, new, *after] for new in _replacements(child, names)]
            if isinstance(child, ast.stmt):
                versions.append([*before, ast.Pass(), *after])
                versions += [[*before, after[0], child, *after[1:]]] if after else []
            for version in versions:
                setattr(node, field, version if isinstance(value, list) else version[0])
                yield
            setattr(node, field, value)
            yield from _mutate(child, names)


def _text(learner):
    """The plain learner as one function, which is the last statement of its file."""
    if learner in planner_corpus.TEXTS:
        return planner_corpus.source(planner_corpus.Case("", learner), "function")
    return corpus.source(corpus.case("", learner), "array")


def mutants(learner):
    """(change, text) for each mutant of the learner."""
    tree = ast.parse(_text(learner)[0])
    original, train = ast.unparse(tree), tree.body[-1]
    names = {node.id for node in ast.walk(train) if isinstance(node, ast.Name)} | {"min"}
    for text in dict.fromkeys(ast.unparse(tree) for _ in _mutate(train, names)):
        lines = difflib.ndiff(original.splitlines(), text.splitlines())
        if changes := [
            f"`{line[0]}{line[1:].strip()}`" for line in lines if line[0] in "+-" and line[1:].strip()
        ]:
            yield " ".join(changes), text


def _verify(job):
    (text, name), learner, seed, timeout = job
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "learner.py")
        path.write_text(text)
        try:
            result = verify(f"{path}:{name}" if name else path, learner, seed=seed, timeout=timeout)
        except InputError:
            return "could not run", []
    return str(result.verdict), [(found.name, found.kind) for found in result.findings]


def _sources(cases):
    """Every case in turn, for ever, each time in its next style."""
    for index, case in enumerate(cycle(cases)):
        is_planner = case.learner in planner_corpus.TEXTS
        styles = case.styles if is_planner else corpus.styles(case)
        style = styles[(index // len(cases) + index % len(cases)) % len(styles)]
        source = (planner_corpus if is_planner else corpus).source(case, style)
        yield case, style, (source, case.learner, index, 120)


def _row(title, counts):
    cells = (counts[verdict] for verdict in ("fail", "could not run", "inconclusive", "pass"))
    return f"| {title} | {counts.total()} | {' | '.join(map(str, cells))} |"


def accusations(pool, options):
    jobs, counts = list(islice(_sources(corpus.VARIANTS + planner_corpus.VARIANTS), options.runs)), Counter()
    for (case, style, job), (verdict, found) in zip(
        jobs, pool.map(_verify, [job for *_, job in jobs]), strict=True
    ):
        counts[verdict] += 1
        if verdict != "pass":
            print(f"- {verdict}: {case}, {style}, seed {job[2]}: {[name for name, _ in found]}", flush=True)
    return [_row("correct learners", counts)]


def detection(pool, options):
    cases = [
        case
        for case in corpus.FAULTS + planner_corpus.FAULTS
        if not options.faults or case.name in options.faults
    ]
    jobs, counts, named = list(islice(_sources(cases), options.seeds * len(cases))), Counter(), 0
    results = pool.map(_verify, [job for *_, job in jobs])
    for (case, style, job), (verdict, found) in zip(jobs, results, strict=True):
        counts[verdict] += 1
        faults = [name for name, kind in found if kind is Kind.FAULT]
        named += faults == [case.name]
        if faults != [case.name]:
            print(f"- {verdict}: {case}, {style}, seed {job[2]}: {faults}", flush=True)
    return [_row(f"{len(cases)} faulty learners, {options.seeds} seeds each ({named} named exactly)", counts)]


def mutation(pool, options):
    every = [(learner, *mutant) for learner in options.learners for mutant in mutants(learner)]
    chosen = random.Random(0).sample(every, options.sample) if options.sample else every
    jobs = [((text, _text(learner)[1]), learner, 0, options.timeout) for learner, _, text in chosen]
    total = Counter()
    for (learner, change, _), (verdict, found) in zip(chosen, pool.map(_verify, jobs), strict=True):
        total[verdict] += 1
        if verdict in ("pass", "inconclusive"):
            print(f"- {verdict}: {learner}: {change} {[name for name, _ in found]}", flush=True)
    return [_row(f"mutants, of {len(every)}", total)]


def main():
    parts = {part.__name__: part for part in (accusations, detection, mutation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--runs", type=int, default=1000, help="verifications of correct learners")
    parser.add_argument("--seeds", type=int, default=100, help="seeds for each fault")
    parser.add_argument("--faults", nargs="+", help="only the faults with these names")
    parser.add_argument(
        "--learners", nargs="+", default=[*corpus.TEXTS, *planner_corpus.TEXTS], help="the learners to mutate"
    )
    parser.add_argument("--timeout", type=float, default=15, help="seconds for each mutant")
    parser.add_argument("--sample", type=int, help="only this many mutants, drawn at random")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.workers) as pool:
        rows = [row for name in options.parts for row in parts[name](pool, options)]
    print("\n| code | runs | fail | could not run | inconclusive | pass |\n" + "| --- " * 6 + "|")
    print("\n".join(rows))


if __name__ == "__main__":
    main()
