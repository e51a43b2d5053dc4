"""How often the baseline check is wrong, measured on learners whose true ratio is known to be on one side."""

import sys
from collections import Counter
from dataclasses import dataclass

import numpy as np

from checks.baseline.check import MARGIN, SEEDS, STEPS
from checks.baseline.comparing import compare
from checks.baseline.measuring import goal_for, measure, yardstick_for
from checks.statistics import RISK
from checks.verdicts import Verdict
from harness.experiment import Experiment
from harness.learner import Learner

# MDP, gamma, learner, its step size, and a step size with which it learns more slowly
PROBLEMS = (
    ("garnet", 0.8, Learner("q-learning", epsilon=0.3), "n^-0.7", "n^-1"),
    ("random-walk", 1.0, Learner("td0-v"), "0.1", "0.05"),
    ("gridworld", 0.9, Learner("q-learning", epsilon=0.5), "0.5", "0.3"),
)


@dataclass(frozen=True)
class Rates:
    """The share of trials with each verdict. `wrong` is the share that the stated risk bounds."""

    problem: str
    change: str
    ratio: float
    """In the worst stage, over all the trials together."""
    margin: float
    trials: int
    passed: float
    failed: float
    inconclusive: float
    wrong: float


def error_rates(trials: int) -> list[Rates]:
    """Each trial has a new baseline. The unchanged learner gets new draws, or it would be identical.

    The hardest case is a learner right at the margin, so the slowed one is also judged with the margin set to
    its own ratio. There a pass and a fail both count as wrong.
    """
    found = []
    for mdp, gamma, learner, alpha, slower in PROBLEMS:
        before = Experiment(mdp, learner, gamma).changed(alpha=alpha)
        after, goal = before.changed(alpha=slower), goal_for(before)
        yardstick, unchanged, slowed = yardstick_for(goal), [], []
        for trial in range(trials):
            draws = 2 * trial
            baseline = measure(before, goal, yardstick, STEPS, SEEDS, draws)
            unchanged.append((baseline, measure(before, goal, yardstick, STEPS, SEEDS, draws + 1)))
            slowed.append((baseline, measure(after, goal, yardstick, STEPS, SEEDS, draws)))
        ratio = float(np.exp(np.mean([b.scores - a.scores for a, b in slowed], axis=(0, 1)).max()))
        for change, pairs, true, margin, wrong in (
            ("unchanged", unchanged, 1.0, MARGIN, [Verdict.FAIL]),
            (f"α = {slower}", slowed, ratio, MARGIN, [Verdict.PASS if ratio > 1 + MARGIN else Verdict.FAIL]),
            (f"α = {slower}, at the margin", slowed, ratio, ratio - 1, [Verdict.PASS, Verdict.FAIL]),
        ):
            count = Counter(compare(*pair, margin, RISK).verdict for pair in pairs)
            shares = {verdict: count[verdict] / trials for verdict in Verdict}
            found.append(
                Rates(
                    f"{before.rule.name} on {mdp}, α = {alpha}",
                    change,
                    true,
                    margin,
                    trials,
                    shares[Verdict.PASS],
                    shares[Verdict.FAIL],
                    shares[Verdict.INCONCLUSIVE],
                    sum(shares[verdict] for verdict in wrong),
                )
            )
    return found


def main(trials=400):
    print("| learner | change | true ratio | margin | trials | pass | fail | inconclusive | wrong |")
    print("| --- | --- |" + " ---: |" * 7)
    for row in error_rates(trials):
        shares = " | ".join(f"{share:.1%}" for share in (row.passed, row.failed, row.inconclusive, row.wrong))
        print(
            f"| {row.problem} | {row.change} | {row.ratio:.2f} | {row.margin:.2f} | {row.trials} | {shares} |"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
