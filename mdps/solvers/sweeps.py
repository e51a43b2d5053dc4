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
FEW = 0.001  # A fall in the changes of choice no longer counts as progress below this share of the nodes.
# Any other policy is evaluated until its steps are this share of the residual; a steady one, further.
ROUGHLY = 0.05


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


class _Lowest:
    """The lowest of some positive numbers so far."""

    record = np.inf

    def halvings(self, number: float) -> float:
        """How far a new number beats the record, in powers of 2."""
        before, self.record = self.record, min(self.record, number)
        return float(np.log2(before / number)) if 0 < number < before < np.inf else 0.0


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
    residuals, changes, allowance = _Lowest(), _Lowest(), float(patience.at_first)
    while True:
        new, greedy = backups.improve(v, choice)
        changed = np.count_nonzero(greedy != choice) / len(choice)
        choice, iterations = greedy, iterations + 1

        # If every row has the same leak, adding c to v takes leak c from every change (MacQueen, 1966).
        change = new[:-1] - v[:-1]
        low, high = float(change.min()), float(change.max())
        centre = (low + high) / 2 if leak else 0.0
        shift, residual = centre / leak if leak else 0.0, max(high - centre, centre - low)

        target = wanted(max(v[:-1].max() + shift, -v[:-1].min() - shift))
        if residual <= target:
            yield Estimate(v[:-1] + shift, choice, residual, method, iterations)
        # A settling policy is progress too, at half the rate: the residual may fall only once it has settled.
        halvings = residuals.halvings(residual) + changes.halvings(changed + FEW) / 2
        allowance += patience.per_halving * halvings - 1
        if allowance < 0:
            return Estimate(v[:-1] + shift, choice, residual, method, iterations)

        v = new
        if follows:
            enough = max(target / 3, ROUGHLY * residual * min(changed / STEADY, 1))
            v, made = evaluate_partly(
                backups, v, choice, follows if changed > STEADY else 3 * follows, enough
            )
            allowance -= made
