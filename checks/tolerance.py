"""How near its limit a table must be. `converge`, `timing`, `learn` and `baseline` all ask here.

Each entry has a scale, and may be off by one common share of it. The share is then cut until every rival, the
fixed point of a plausible mistake, is out of bounds on some entry. So no size of reward lets a mistake pass.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from checks.limits import (
    ACCURACY,
    Limit,
    distances,
    final_epsilon,
    has_random_targets,
    judged_entries,
    largest_errors,
    mean_rewards,
    paid_only_in,
    smallest_reward,
    state_values,
    target_policy,
    values_of,
)
from harness.experiment import Experiment
from harness.policies import Fixed, Policy
from mdps.arrays import Bools, Floats
from mdps.errors import InputError
from mdps.model import MDP

SHARE_OF_SCALE = 0.02  # The default tolerance. Half of it would take about four times the steps.
SHARE_OF_SCALE_IN_A_BAND = 0.05  # A constant α and random targets leave even the average biased.
SHARE_OF_RIVAL_GAP = 0.4  # Under a half, so that no table is near both.
HEADROOM = 5  # A scale is at most this many times the values that it is for, so a table of zeros is far off.
OUTSIZED = 10  # An entry this many times the problem's scale is judged by its own size.
FAR_APART = 100  # Of two scales this far apart, the error allowed in the larger hides the smaller.
DISTINCT = 1e-6  # of an entry's value: a rival this far off is another limit, and not the solver's rounding
# Once a check of the updates has excluded every rival, a run is not made far longer to exclude near ones.
# These are shares of an entry's scale. With γ near 1 and short episodes, a wrong discount is always near.
NEAREST_POLICY, NEAREST_MISTAKE = 0.002, 0.01


@dataclass(frozen=True, eq=False)
class Rival:
    """The fixed point that a plausible mistake would lead to, and its largest distance from the right one."""

    name: str
    distance: float
    values: Floats = field(repr=False)


@dataclass(frozen=True, eq=False)
class Goal:
    """Where a learner must end up. Tables are [seed, entry...], and other arrays [entry...]."""

    limit: Limit
    judged: Bools
    rivals: tuple[Rival, ...]
    scale: float
    """Of the problem as a whole."""
    scales: Floats
    tolerance: float
    """The most that an entry may be off, unless it is outsized."""
    allowed: Floats
    """The most that each entry may be off."""

    @property
    def outsized(self) -> Bools:
        """The entries, such as a huge penalty's, that may be off by more than the tolerance."""
        return self.judged & (self.allowed > self.tolerance)

    def misses(self, tables: Floats, values: Floats | None = None) -> Floats:
        """[seed]: the largest distance from the limit, or from `values`, as a multiple of what is allowed."""
        gaps = distances(tables, self.limit.values if values is None else values, self.judged)
        with np.errstate(over="ignore"):
            return np.asarray((gaps / self.allowed[self.judged]).max(axis=1))

    def within(self, tables: Floats) -> Bools:
        """[seed]: whether every judged entry is near enough."""
        return self.misses(tables) <= 1

    def errors(self, tables: Floats, values: Floats | None = None) -> Floats:
        """[seed]: the largest distance among the entries that `tolerance` applies to."""
        centre = self.limit.values if values is None else values
        return largest_errors(tables, centre, self.judged & ~self.outsized)

    def excludes(self, rival: Rival) -> bool:
        """Whether no table can be near both the limit and the rival."""
        return bool(self.misses(rival.values[None])[0] > 2)


def goal_of(
    experiment: Experiment,
    limit: Limit,
    tolerance: float | None = None,
    *,
    share: float | None = None,
    judged: Bools | None = None,
    updates_checked: bool = False,
) -> Goal:
    """A given `tolerance` holds for every entry. Otherwise each is allowed at most `share` of its scale.

    With `updates_checked`, the learner is already known to make no mistake too small for a run to show.
    """
    judged = judged_entries(experiment) if judged is None else judged
    scale, scales = scales_of(experiment.seen, limit, judged)
    rounding = DISTINCT * (abs(limit.values[judged]) + smallest_reward(experiment.seen))
    gaps: dict[Rival, float] = {}  # the largest, as a share of its entry's scale
    for others, nearest in (
        (_other_policies(experiment, judged), NEAREST_POLICY),
        (_mistakes(experiment, limit, judged), NEAREST_MISTAKE),
    ):
        alike = nearest * scales[judged] if updates_checked else rounding
        for other in others:
            distance = abs(other.values - limit.values)[judged]
            if (distance > alike).any():
                rival = Rival(other.name, float(distance.max()), other.values)
                gaps[rival] = float((distance / scales[judged]).max())
    if tolerance is not None:
        return Goal(limit, judged, tuple(gaps), scale, scales, tolerance, np.full(judged.shape, tolerance))
    if share is None:
        in_a_band = experiment.alpha.final > 0 and has_random_targets(experiment, limit)
        share = SHARE_OF_SCALE_IN_A_BAND if in_a_band else SHARE_OF_SCALE
    share = min([share, *(SHARE_OF_RIVAL_GAP * gap for gap in gaps.values())])
    return Goal(limit, judged, tuple(gaps), scale, scales, share * scale, share * scales)


def _other_policies(experiment: Experiment, judged: Bools) -> Iterator[Limit]:
    """The values of the best policy and of the behavior, if the learner is to learn another's."""
    gamma, target, behavior = experiment.discount, target_policy(experiment), experiment.behavior
    if final_epsilon(target) != 0:
        yield from _if_finite(experiment, judged, None, gamma)
    if behavior is not target and final_epsilon(behavior) != 0:
        yield from _if_finite(experiment, judged, behavior, gamma, "μ")


def _mistakes(experiment: Experiment, limit: Limit, judged: Bools) -> Iterator[Limit]:
    """The values of the right policy with the wrong discount, and the table of no learning."""
    gamma, target = experiment.discount, target_policy(experiment)
    for mistake, discount in ("no discount", 1.0), ("γ²", gamma**2):
        if discount != gamma:
            for other in _if_finite(experiment, judged, target, discount):
                yield Limit(f"{limit.name} with {mistake}", other.values)
    rewards = mean_rewards(experiment.seen)
    if isinstance(target, Fixed) and experiment.rule.learns_v:
        rewards = state_values(rewards, target.probabilities)
    yield Limit(f"{limit.name} with no bootstrap", rewards)
    yield Limit("the initial table", experiment.init)


def _if_finite(
    experiment: Experiment, judged: Bools, policy: Policy | None, gamma: float, symbol: str = "π"
) -> Iterator[Limit]:
    """A policy's values. If they are infinite, there is no fixed point to be mistaken for the right one."""
    reached = np.asarray(judged.reshape(len(judged), -1).any(axis=1))
    with suppress(InputError):
        if values := values_of(experiment, policy, gamma, symbol, paid_only_in(experiment.seen, reached)):
            yield values


def scales_of(mdp: MDP, limit: Limit, judged: Bools) -> tuple[float, Floats]:
    """The problem's scale, and each entry's.

    An entry has the problem's scale, unless it is outsized, or all that can follow it is far smaller.
    """
    sizes, noise = np.where(judged, abs(limit.values), 0), _reward_deviations(mdp)
    scale = _problem_scale(mdp, limit.values, judged, float(max(sizes.max(), noise.max())) or 1.0)
    if limit.policy is None:
        return scale, np.full(judged.shape, scale)
    v = sizes if sizes.ndim == 1 else state_values(sizes, limit.policy)
    ahead = _largest_ahead(mdp, np.maximum(v, noise.max(axis=1)))
    local = np.maximum(ahead, noise)
    local = np.maximum(sizes, local.max(axis=1) if sizes.ndim == 1 else local)
    nothing = local <= ACCURACY * smallest_reward(mdp)
    scales = np.where(nothing, scale, np.minimum(scale, HEADROOM * local))
    return scale, np.where(sizes > OUTSIZED * scale, sizes, scales)


def _reward_deviations(mdp: MDP) -> Floats:
    """[state, action]: the standard deviation of the reward."""
    pairs, unit = mdp.available.size, float(abs(mdp.reward).max()) or 1.0
    reward = mdp.reward / unit  # so that no square overflows
    mean = np.bincount(mdp.pair, mdp.probability * reward, pairs)
    variance = np.bincount(mdp.pair, mdp.probability * (reward - mean[mdp.pair]) ** 2, pairs)
    return np.asarray(unit * np.sqrt(variance).reshape(mdp.available.shape))


def _problem_scale(mdp: MDP, values: Floats, judged: Bools, largest: float) -> float:
    """The largest value or deviation, unless a huge penalty or a rare prize dwarfs what good play meets."""
    sizes = np.where(judged, abs(values), 0)
    usual = largest_in_greedy_play(mdp, values, judged)
    zero = ACCURACY * smallest_reward(mdp)
    if usual <= zero:  # Good play earns nothing, so the least of the other values stands in.
        usual = float(sizes.min(initial=largest, where=sizes > zero))
    return min(largest, HEADROOM * usual)


def largest_in_greedy_play(mdp: MDP, values: Floats, judged: Bools) -> float:
    """The size of the largest entry that acting greedily meets; for state values, of any entry."""
    met = judged
    if values.ndim == 2:
        q = np.where(judged, values, -np.inf)
        best = judged & (q == q.max(axis=1, keepdims=True))
        met = best & mdp.reachable(best.astype(float))[:, None]
    return float(abs(values[met]).max(initial=0))


def _largest_ahead(mdp: MDP, sizes: Floats) -> Floats:
    """[state, action]: the largest of `sizes` [state] in any state that can follow, however much later."""
    live = ~mdp.terminated
    pair, next_state = mdp.pair[live], mdp.next_state[live]
    while True:
        ahead = np.zeros(mdp.available.shape)
        np.maximum.at(ahead.reshape(-1), pair, sizes[next_state])
        spread = np.maximum(sizes, ahead.max(axis=1))
        if (spread == sizes).all():
            return ahead
        sizes = spread
