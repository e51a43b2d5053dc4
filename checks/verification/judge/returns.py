"""The Monte Carlo rule, as in Sutton and Barto (2018), chapter 5, with its faults and valid variants."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from operator import mul

from checks.verification.catalog import Departure, replacing
from checks.verification.judge.departures import RATIO_FIX
from checks.verification.judge.values import Cell

RETURN_FIX = "Walk the episode backwards with G = reward + gamma * G, and update once G is complete."

Returns = list[list[float]]
"""For each step, the targets that its entry is moved towards. A right rule has one."""
Weighted = list[tuple[float, float]]
"""For each step, the weights of its target and of its error."""


def discounted_sums(rewards: Sequence[float], gamma: float, tail: float) -> Returns:
    """G(t) = r(t) + γ G(t + 1). `tail` is the value beyond the last step."""
    gains: Returns = []
    gain = tail
    for reward in reversed(rewards):
        gain = reward + gamma * gain if gains or tail else reward
        gains.append([gain])
    return gains[::-1]


def every_visit(cells: Sequence[Cell]) -> list[int]:
    return list(range(len(cells)))


def first_visits(cells: Sequence[Cell]) -> list[int]:
    return sorted({cell: t for t, cell in reversed(list(enumerate(cells)))}.values())


def on_policy(ratios: Sequence[float]) -> Weighted:
    return [(1, 1)] * len(ratios)


def _from_each_step_on(ratios: Sequence[float]) -> list[float]:
    return list(accumulate(reversed(ratios), mul))[::-1]


def importance_sampled(ratios: Sequence[float]) -> Weighted:
    """ρ(t) = Π π/μ, from step t to the episode's end"""
    return [(ratio, 1) for ratio in _from_each_step_on(ratios)]


@dataclass(frozen=True)
class MonteCarlo:
    """The rule, as parts that a fault or a variant can replace one at a time."""

    returns: Callable[[Sequence[float], float, float], Returns] = discounted_sums
    visits: Callable[[Sequence[Cell]], list[int]] = every_visit
    weights: Callable[[Sequence[float]], Weighted] = on_policy
    is_backward: bool = True
    departures: tuple[Departure, ...] = ()


OF_RETURNS: list[Departure] = []
OF_VISITS: list[Departure] = []
OF_WEIGHTS: list[Departure] = []
returns = partial(replacing, "returns", OF_RETURNS)
visits = partial(replacing, "visits", OF_VISITS)
weights = partial(replacing, "weights", OF_WEIGHTS)


@returns("half-summed-return", RETURN_FIX)
def summed_forwards(rewards: Sequence[float], gamma: float, tail: float) -> Returns:
    """A value is updated from a return that is only partly summed, or summed from the wrong end."""
    return discounted_sums(rewards[::-1], gamma, tail)[::-1]


@returns("half-summed-return", RETURN_FIX)
def total_so_far(rewards: Sequence[float], gamma: float, tail: float) -> Returns:
    return [[total] for total in accumulate(gamma**t * reward for t, reward in enumerate(rewards))]


@returns("half-summed-return", RETURN_FIX)
def updated_while_summing(rewards: Sequence[float], gamma: float, tail: float) -> Returns:
    return [list(accumulate(gamma**k * r for k, r in enumerate(rewards[t:]))) for t in range(len(rewards))]


@returns("discounted-backwards", RETURN_FIX)
def discounted_backwards(rewards: Sequence[float], gamma: float, tail: float) -> Returns:
    """Returns are discounted from the end of the episode."""
    return [[tail + total] for total in accumulate(gamma**k * r for k, r in enumerate(reversed(rewards)))][
        ::-1
    ]


@returns("discounted-backwards", RETURN_FIX)
def accumulated_forwards(rewards: Sequence[float], gamma: float, tail: float) -> Returns:
    return [discounted_sums(rewards[t:][::-1], gamma, 0)[0] for t in range(len(rewards))]


@returns("discounted-from-start", RETURN_FIX)
def discounted_from_start(rewards: Sequence[float], gamma: float, tail: float) -> Returns:
    """Rewards are discounted from the episode's start, not from the visit."""
    return [[gamma**t * gain] for t, (gain,) in enumerate(discounted_sums(rewards, gamma, tail))]


@returns("reward-discounted", RETURN_FIX)
def first_reward_discounted(rewards: Sequence[float], gamma: float, tail: float) -> Returns:
    return discounted_sums([gamma * reward for reward in rewards], gamma, tail)


@returns("whole-episode-return", RETURN_FIX)
def whole_episode_return(rewards: Sequence[float], gamma: float, tail: float) -> Returns:
    """Every step is given the return of the whole episode, with the rewards that came before it."""
    return discounted_sums(rewards, gamma, tail)[:1] * len(rewards)


@returns("reward-off-by-one", RETURN_FIX)
def starts_one_late(rewards: Sequence[float], gamma: float, tail: float) -> Returns:
    """Each return begins one reward early or late."""
    return [*discounted_sums(rewards, gamma, tail)[1:], [tail]]


@returns("reward-off-by-one", RETURN_FIX)
def starts_one_early(rewards: Sequence[float], gamma: float, tail: float) -> Returns:
    return discounted_sums([0.0, *rewards], gamma, tail)[:-1]


@returns("no-bootstrap", RETURN_FIX)
def own_reward_only(rewards: Sequence[float], gamma: float, tail: float) -> Returns:
    return [[reward] for reward in rewards]


@visits("last-visit", "Skip a visit if its entry occurs earlier in the episode.")
def last_visits(cells: Sequence[Cell]) -> list[int]:
    """Only an entry's last visit is used.

    Its return never passes through that entry again, so it is biased.
    """
    return sorted({cell: t for t, cell in enumerate(cells)}.values())


@visits("first-visit-by-state", "Test whether the pair (state, action) occurs earlier.")
def first_visits_by_state(cells: Sequence[Cell]) -> list[int]:
    """The first-visit test looks at the state, and not at the state and action."""
    return first_visits([(row, ()) for row, _ in cells])


@visits("last-update-skipped", "Keep the last step too.")
def all_but_the_last(cells: Sequence[Cell]) -> list[int]:
    return list(range(len(cells) - 1))


@weights("ratio-on-error")
def ratio_on_error(ratios: Sequence[float]) -> Weighted:
    return [(1, ratio) for ratio in _from_each_step_on(ratios)]


@weights("weighted-importance-sampling")
def weighted_importance_sampling(ratios: Sequence[float]) -> Weighted:
    """Returns are averaged with the ratios as weights."""
    return [(1, ratio) for ratio in _from_each_step_on(ratios)]


@weights("whole-episode-ratio")
def whole_episode_ratio(ratios: Sequence[float]) -> Weighted:
    """Every return is weighted by the ratios of the whole episode."""
    return [(math.prod(ratios), 1)] * len(ratios)


@weights("per-decision-ratio")
def per_decision_ratio(ratios: Sequence[float]) -> Weighted:
    """Each reward is weighted by the ratios up to it."""
    return on_policy(ratios)  # The ratios go inside the sum: see `per_decision_sums`.


def per_decision_sums(
    rewards: Sequence[float], gamma: float, tail: float, ratios: Sequence[float]
) -> Returns:
    """G(t) = ρ(t) (r(t) + γ G(t + 1))"""
    gains, gain = [], tail
    for reward, ratio in zip(reversed(rewards), reversed(ratios), strict=True):
        gain = ratio * (reward + gamma * gain)
        gains.append([gain])
    return gains[::-1]


@weights("ratio-missing", RATIO_FIX)
def ratio_missing(ratios: Sequence[float]) -> Weighted:
    return on_policy(ratios)


@weights("ratio-inverted", RATIO_FIX)
def ratio_inverted(ratios: Sequence[float]) -> Weighted:
    return importance_sampled([1 / ratio for ratio in ratios])


@weights("ratio-wrong-action", RATIO_FIX)
def first_ratio_left_out(ratios: Sequence[float]) -> Weighted:
    return importance_sampled([*ratios[1:], 1.0])
