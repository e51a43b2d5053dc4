"""Proof that an estimate is near the answer, whatever produced it.

Let gain = reward + γ P v - v for each row, and let w be any vector, with drift = w - γ P w. Suppose that

    gain < c drift for every row, and -gain ≤ c drift with drift > 0 for the chosen rows.

Then every row's backup lowers v + c w, so every cycle loses reward and no policy earns more than v + c w.
The chosen policy is discounted or sure to end, and its backup raises v - c w, so it earns at least that.
Both are within c max|w| of v. For γ < 1, w = 1 gives the classic bound, residual / (1 - γ). At γ = 1, w is
like the expected number of steps left. Every quantity is rounded against the proof.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mdps.arrays import Bools, Floats
from mdps.solvers.graphs import approach, end_components, owners
from mdps.solvers.methods import auto
from mdps.solvers.problem import EPS, UNDERFLOW, BellmanProblem
from mdps.solvers.sweeps import Estimate


def residual_bound(problem: BellmanProblem, q: Floats, error: Floats, estimate: Estimate) -> float:
    """The classic bound, from q = reward + γ P v alone. It is the quickest, and usually enough for γ < 1."""
    above = q.take(problem.best(q)) - estimate.v
    below = estimate.v - q.take(estimate.choice)
    residual = np.maximum(above, below).max() + error.max() + _rounding_of(problem, estimate.v)
    bound = residual / np.float64(problem.least_leak * (1 - problem.rounding)) * (1 + 8 * EPS)
    return float(bound) if bound < np.inf else np.inf  # NaN proves nothing.


def _rounding_of(problem: BellmanProblem, v: Floats) -> float:
    """A bound on the error in γ P v - v."""
    return float(2 * problem.rounding * abs(v).max() + UNDERFLOW)


@dataclass(frozen=True, eq=False)
class Gains:
    problem: BellmanProblem
    estimate: Estimate
    high: Floats  # [row]: the most that it can add to the estimate
    slack: Floats  # [row]: how far that may be above the truth
    excess: float = 0.0  # the most that the rows left out by `capped` can add in all

    @classmethod
    def of(cls, problem: BellmanProblem, q: Floats, error: Floats, estimate: Estimate) -> Self:
        """The gains of an estimate with q = reward + γ P v, for rewards only known to within `error`."""
        slack = error + _rounding_of(problem, estimate.v)
        high = np.repeat(-estimate.v, problem.widths)
        high += q
        high += slack
        slack *= 2
        return cls(problem, estimate, high, slack)

    @cached_property
    def low(self) -> Floats:
        """[node]: the least that its chosen row can add."""
        return self.high.take(self.estimate.choice) - self.slack.take(self.estimate.choice)

    def bound(self, w: Floats | None) -> float:
        """The error proven by the witness `w`, or by all ones for None; infinite if it proves nothing."""
        problem = self.problem
        if w is None:
            height, drift = 1.0, problem.leak * (1 - problem.rounding)
        else:
            height = float(abs(w).max())
            drift = np.repeat(w, problem.widths)
            drift -= problem.ahead(w)
            drift -= _rounding_of(problem, w)
        chosen = drift.take(self.estimate.choice)
        if not chosen.min() > 0:
            return np.inf
        gaining = np.flatnonzero(self.high > 0)
        c = max((self.high[gaining] / drift[gaining]).max(initial=0), (-self.low / chosen).max())
        c *= 1 + 8 * EPS
        drift *= c
        return float(c * height + self.excess) if (self.high < drift).all() else np.inf

    def capped(self, room: Floats, near: float) -> Self:
        """The same gains, less the rows not chosen at nodes whose `room` to improve is under `near`.

        Where winning is all but sure, nearly every action ties, and some put off the end for 1e100 steps.
        No witness can cover those, but none needs to: the proof may stop at such a node. The choice there
        becomes a tied row that heads for the end.
        """
        problem, full = self.problem, room <= near
        free, tied = full[problem.node], self.high >= -near / 100
        tied[self.estimate.choice] = True
        has_ties = np.count_nonzero(free & tied) > np.count_nonzero(full)
        if not has_ties or not (goals := free & tied & problem.ends).any():
            return self
        prompt = approach(problem, goals, tied)
        choice = np.where(full & tied[prompt], prompt, self.estimate.choice)
        free[choice] = False
        high, estimate = np.where(free, -np.inf, self.high), self.estimate._replace(choice=choice)
        return replace(self, estimate=estimate, high=high, excess=float(room[full].max(initial=0)))

    def witness(self, margin: float) -> Floats:
        """A w made for these gains: the most that a policy can collect if each step is paid for its doubt.

        Each step gets `margin` times the largest doubt on top, so that a rough solution is enough.
        """
        doubt = self._doubt()
        extra = margin * doubt.max() + UNDERFLOW * 1e3
        reward = np.maximum(self.high, -extra / EPS**2) + (3 * doubt + extra)[self.problem.node]
        estimate = start = self.estimate._replace(v=np.zeros(self.problem.size))
        for estimate in auto(self.problem, reward, start, lambda size: extra / 4):
            if estimate.residual < extra / 4:
                break
        return estimate.v

    def tied_cycles(self) -> Bools:
        """[node]: whether it is on a cycle of rows that cannot be shown to be worse than the chosen ones."""
        return owners(self.problem, end_components(self.problem, self.high >= -100 * self._doubt().max())[0])

    def _doubt(self) -> Floats:
        """[node]: how far its chosen row's gain may be from zero."""
        return np.maximum(self.high[self.estimate.choice], -self.low)
