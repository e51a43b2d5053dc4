"""Moved to `checks.limits` and `checks.tolerance`."""

from dataclasses import dataclass

import numpy as np

from checks.limits import Limit
from checks.limits import judged_entries as judged_entries
from checks.limits import limit_of as limit_of
from checks.tolerance import HEADROOM as OUTLIER
from checks.tolerance import Rival
from mdps.arrays import Bools, Floats
from mdps.model import MDP


@dataclass(frozen=True, eq=False)
class Goal:
    """Where a learner must end up."""

    limit: Limit
    judged: Bools
    scale: float
    rivals: tuple[Rival, ...]
    tolerance: float

    def errors(self, tables: Floats, values: Floats | None = None) -> Floats:
        """[seed]: the largest distance from the limit, or from `values`; infinite for a diverged table."""
        centre = self.limit.values if values is None else values
        largest = abs(tables[:, self.judged] - centre[self.judged]).max(axis=1)
        return np.where(np.isnan(largest), np.inf, largest)


def capped(scale: float, mdp: MDP, values: Floats, judged: Bools) -> float:
    """The scale, unless a huge penalty or a rare prize makes it dwarf the values that matter."""
    sizes = np.where(judged, abs(values), 0)
    met = sizes
    if values.ndim == 2:
        q = np.where(judged, values, -np.inf)
        best = judged & (q == q.max(axis=1, keepdims=True))
        met = sizes[best & mdp.reachable(best.astype(float))[:, None]]
    zero = 1e-9 * scale
    usual = met.max(initial=0)
    return min(
        scale, OUTLIER * float(usual if usual > zero else sizes.min(initial=scale, where=sizes > zero))
    )
