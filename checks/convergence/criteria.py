"""What a seed must achieve: a table near the limit, or a greedy policy that earns nearly the most."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from checks.greedy import earned, greedy_policy
from checks.limits import ACCURACY, judged_entries, mean_rewards, smallest_reward, state_values, values_of
from checks.tolerance import DISTINCT, SHARE_OF_RIVAL_GAP, SHARE_OF_SCALE, largest_in_greedy_play
from harness.experiment import Experiment
from harness.policies import Fixed
from harness.rules import Aim
from harness.tags import Tag
from mdps.arrays import Floats

Criterion: TypeAlias = Literal["values", "policy"]
JudgedTable: TypeAlias = Literal["last", "average"]


@dataclass(frozen=True)
class PolicyLoss:
    """How much less than the best policy the seeds' greedy policies earn from the start. Each is exact."""

    optimal: float
    """What the best policy earns."""
    median: float
    largest: float
    """Infinite if a table has diverged or if, at γ = 1, its policy may run up costs for ever."""
    optimal_seeds: int
    """How many seeds lose nothing."""


def learns_control(experiment: Experiment) -> bool:
    """Whether the learner seeks a good policy, and not the values of a given one."""
    return experiment.rule.aim is Aim.OPTIMAL or not isinstance(experiment.policy, Fixed)


def lacks_a_proof(experiment: Experiment) -> bool:
    """Control with long returns may settle elsewhere though it is right, so where it ends accuses nobody."""
    return learns_control(experiment) and Tag.LONG_RETURNS in experiment.rule.tags


class PolicyGoal:
    """The loss of greedy policies, and how much of it is allowed."""

    def __init__(self, experiment: Experiment, tolerance: float | None = None) -> None:
        mdp, self._gamma = experiment.seen, experiment.discount
        self._mdp, self._known = mdp, dict[bytes, float]()
        best = values_of(experiment, None, self._gamma)
        assert best is not None, "the best policy always has values"
        self.optimal = float(mdp.start @ state_values(best.values, greedy_policy(mdp, best.values)))
        scale = largest_in_greedy_play(mdp, best.values, judged_entries(experiment)) or smallest_reward(mdp)
        self._rounding = DISTINCT * abs(self.optimal) + ACCURACY * smallest_reward(mdp)
        # As with values, the policies of no learning and of no bootstrap must not pass.
        mistaken = np.array([experiment.init, mean_rewards(mdp)])
        rivals = [loss for loss in self.losses(mistaken).tolist() if loss > 0]
        default = min([SHARE_OF_SCALE * scale, *(SHARE_OF_RIVAL_GAP * loss for loss in rivals)])
        self.tolerance = default if tolerance is None else tolerance

    def losses(self, tables: Floats) -> Floats:
        """[seed]"""
        return np.array([self._loss(table) for table in tables])

    def _loss(self, q: Floats) -> float:
        mdp = self._mdp
        policy = greedy_policy(mdp, q)
        reached = mdp.reachable(policy)
        if np.isnan(q[reached[:, None] & mdp.available]).any():
            return math.inf
        key = np.packbits(reached[:, None] & (policy > 0)).tobytes()
        if key not in self._known:
            loss = self.optimal - earned(mdp, policy, self._gamma)
            self._known[key] = math.inf if math.isnan(loss) else loss
        return 0.0 if self._known[key] <= self._rounding else self._known[key]

    def summary(self, tables: Floats) -> PolicyLoss:
        losses = self.losses(tables)
        median = float(np.quantile(losses, 0.5, method="nearest"))
        return PolicyLoss(self.optimal, median, float(losses.max()), int((losses == 0).sum()))
