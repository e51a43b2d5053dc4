"""Value iteration and modified policy iteration. Nothing here is trusted until it is certified."""

from collections.abc import Callable, Generator
from typing import NamedTuple, TypeAlias

import numpy as np

from mdps.arrays import Floats, Ints
from mdps.solvers.evaluation import evaluate_partly
from mdps.solvers.operators import Backups
from mdps.solvers.problem import BellmanProblem

MOST_FOLLOWS = 30  # However many actions there are: a policy that will change is not worth more.
STEADY = 0.02  # With no more of the nodes changing their choice, a policy gets three times the backups.
ROUGHLY = (
    0.05  # Any other is evaluated until its steps are this share of the residual; a steady one, further.
)


class Estimate(NamedTuple):
    v: Floats
    choice: Ints  # [node]: a row that is greedy in v, or nearly
    residual: float  # about the largest change that one more backup would make
    method: str
    iterations: int


Estimates: TypeAlias = Generator[Estimate, None, Estimate]  # Returns the last one reached, wanted or not.
Wanted: TypeAlias = Callable[[float], float]
"""Given the largest size of a value, the residual at which an estimate is worth yielding."""


class Patience(NamedTuple):
    """How many backups to make before giving up: some at first, and more for each halving of the residual."""

    at_first: int
    per_halving: int


def follows_for(problem: BellmanProblem, least: int) -> int:
    """How often to back up the chosen rows alone: for about as long as a backup of all rows takes."""
    return min(max(least, problem.n_rows // problem.size), MOST_FOLLOWS)


def sweep(backups: Backups, start: Estimate, wanted: Wanted, follows: int, patience: Patience) -> Estimates:
    """Back up every node again and again: once over all rows, then about `follows` times over the best."""
    method = "modified-policy-iteration" if follows else "value-iteration"
    v, choice, iterations, leak = np.append(start.v, 0.0), start.choice, start.iterations, backups.leak
    if follows and leak and not iterations:  # From zero, the best rows are those that pay most.
        choice = backups.problem.best(backups.reward)
        v, _ = evaluate_partly(backups, v, choice, follows, ROUGHLY * np.ptp(backups.reward.take(choice)))
    record, allowance = np.inf, float(patience.at_first)
    while True:
        new, greedy = backups.improve(v, choice)
        unsteady = np.count_nonzero(greedy != choice) / (STEADY * len(choice))
        choice, iterations = greedy, iterations + 1

        # If every row has the same leak, adding c to v takes leak c from every change (MacQueen, 1966).
        change = new[:-1] - v[:-1]
        low, high = float(change.min()), float(change.max())
        centre = (low + high) / 2 if leak else 0.0
        shift, residual = centre / leak if leak else 0.0, max(high - centre, centre - low)

        target = wanted(max(v[:-1].max() + shift, -v[:-1].min() - shift))
        if residual <= target:
            yield Estimate(v[:-1] + shift, choice, residual, method, iterations)
        if 0 < residual < record < np.inf:
            allowance += patience.per_halving * np.log2(record / residual)
        record, allowance = min(record, residual), allowance - 1
        if allowance < 0:
            return Estimate(v[:-1] + shift, choice, residual, method, iterations)

        v = new
        if follows:
            enough = max(target / 3, ROUGHLY * residual * min(unsteady, 1))
            v, made = evaluate_partly(backups, v, choice, follows if unsteady > 1 else 3 * follows, enough)
            allowance -= made
