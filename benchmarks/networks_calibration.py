"""How often `verify` accuses a correct PyTorch program, and how many mechanical mutants it lets pass.

    python -m benchmarks.networks_calibration correct [--runs 200]
    python -m benchmarks.networks_calibration mutants

A mutant changes one expression in the lines that build the targets. Any that does not fail is printed.
"""

import argparse
import ast
import copy
import itertools
from collections import Counter

from mdps.errors import InputError
from tests.networks.corpus import MEASURED, VALID, Case, judged_together
from tests.returns.mutants import replacements

TOGETHER = 10
TARGET_LINES = {
    "dqn_script": ("target = r",),
    "rainbow_agent": ("paid = sum", "discount = self", "targets = paid"),
    "dqn_vector": ("paid = sum", "weight = 0.0"),
    "ppo_arrays": ("delta =", "advantages[t] =", "returns = adv"),
    "a2c_lists": ("onward =", "later = reward"),
    "episodic": ("later = reward",),
    "twin_critics": ("target = r",),
}


def verdicts(sources, seed):
    """A program that raises would spoil the file that it shares, so then each is run alone."""
    try:
        judgements = judged_together(sources, seed)
    except InputError:
        judgements = [None] * len(sources)
    for source, judged in zip(sources, judgements, strict=True):
        if judged is None and len(sources) > 1:
            yield from verdicts([source], seed)
        else:
            yield (str(judged.verdict), [each.name for each in judged.findings]) if judged else ("raises", [])


def correct(runs, first_seed):
    cases = list(itertools.islice(itertools.cycle([*map(Case, MEASURED), *VALID]), runs))
    counts = Counter()
    for seed, first in enumerate(range(0, runs, TOGETHER), first_seed):
        chosen = cases[first : first + TOGETHER]
        for each, (verdict, names) in zip(chosen, verdicts([c.source for c in chosen], seed), strict=True):
            counts[verdict] += 1
            if verdict != "pass":
                print(f"seed {seed}: {verdict} {names} for {each}", flush=True)
    return counts


def mutants_of(style):
    """Each changed line, with the program that has it."""
    tree = ast.parse(Case(style).source)
    for statement in ast.walk(tree):
        if isinstance(statement, ast.Assign) and ast.unparse(statement).startswith(TARGET_LINES[style]):
            for node in ast.walk(statement.value):
                for new in replacements(node):
                    line, program = (
                        ast.unparse(copy.deepcopy(it, {id(node): new})) for it in (statement, tree)
                    )
                    yield f"{style}: {line}", f"{program}\n"


def mutants(seed):
    made, counts = list(dict(each for style in TARGET_LINES for each in mutants_of(style)).items()), Counter()
    for first in range(0, len(made), TOGETHER):
        lines, sources = zip(*made[first : first + TOGETHER], strict=True)
        for line, (verdict, names) in zip(lines, verdicts(sources, seed), strict=True):
            counts[verdict] += 1
            if verdict != "fail":
                print(f"{verdict} {names}: {line}", flush=True)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["correct", "mutants"])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    counts = correct(options.runs, options.seed) if options.what == "correct" else mutants(options.seed)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))


if __name__ == "__main__":
    main()
