"""Durations in ticks, fixed or random, and the distribution of the reaction time that they add up to.

A draw from a distribution is rounded up, and a negative one counts as zero.
"""

import ast
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from mdps.errors import InputError, require_count, require_fraction, unknown

MAX_TICKS = 100_000  # far above any real delay, so that a mistyped one is refused
MAX_SPREAD = 2000  # ticks from the shortest reaction to the longest; each costs a product of matrices
LONGEST_TEXT = 200  # characters of a distribution's name and parameters; keeps the parser's work small

Ticks: TypeAlias = Any  # a whole number, a frozen SciPy distribution, or its name: "poisson(2)"
Chances: TypeAlias = dict[int, float]
"""The probability of each number of ticks that can occur, shortest first."""


def distribution(name: str, given: object) -> Any:
    """A frozen SciPy distribution, from itself or from text such as `poisson(2)`. The text is never run."""
    try:
        frozen: Any = _parsed(name, given) if isinstance(given, str) else given
        if not -MAX_TICKS <= float(frozen.median()) <= MAX_TICKS:
            raise ValueError
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, AttributeError):
        is_list = isinstance(given, str) and "," in given and "(" not in given
        advice = ". Separate several values with spaces, as in 0 1 2" if is_list else ""
        raise InputError(
            f"{name} must be a whole number of ticks up to {MAX_TICKS:,}, or a SciPy distribution with valid "
            f"parameters such as randint(1, 4), not {given!r}{advice}"
        ) from None
    return frozen


def _parsed(name: str, text: str) -> Any:
    from scipy import stats

    call = ast.parse(text.strip()[:LONGEST_TEXT], mode="eval").body
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise ValueError
    kinds = stats.rv_discrete | stats.rv_continuous
    families: dict[str, Any] = {key: value for key, value in vars(stats).items() if isinstance(value, kinds)}
    if call.func.id not in families:
        raise unknown(f"SciPy distribution for {name}", call.func.id, families)
    options = {str(word.arg): float(ast.literal_eval(word.value)) for word in call.keywords}
    return families[call.func.id](*(float(ast.literal_eval(part)) for part in call.args), **options)


def chances_of(name: str, given: Ticks | Mapping[int, float]) -> Chances:
    """The distribution of a bounded duration."""
    if isinstance(given, str) and given.strip().lstrip("-").isdecimal():
        given = int(given)
    if isinstance(given, Real):
        return {require_count(name, given, 0): 1.0}
    if isinstance(given, Mapping):
        return _checked(name, given)
    frozen = distribution(name, given)
    low, high = (max(0.0, float(end)) for end in frozen.support())
    if high > MAX_TICKS:
        raise InputError(
            f"{name} has no upper bound; randint(1, 4) and binom(4, 0.5), for instance, have one"
        )
    ticks = np.arange(math.ceil(low), math.ceil(high) + 1)
    # Each tail is taken from the function that is precise there, so that no possible duration rounds to 0.
    from_below = np.diff(frozen.cdf(ticks), prepend=0.0)
    from_above = -np.diff(frozen.sf(ticks), prepend=1.0)
    chances = np.where(ticks <= frozen.median(), from_below, from_above)
    return _checked(name, dict(zip(ticks.tolist(), chances.clip(0, 1).tolist(), strict=True)))


def _checked(name: str, given: Mapping[int, float]) -> Chances:
    chances = {
        require_count(name, ticks, 0): require_fraction(f"a probability of {name}", chance)
        for ticks, chance in given.items()
    }
    total = math.fsum(chances.values())
    if not math.isclose(total, 1, abs_tol=1e-9):
        raise InputError(f"the probabilities of {name} sum to {total:g}, not 1")
    possible = {ticks: chance / total for ticks, chance in sorted(chances.items()) if chance > 0}
    _require_narrow(name, max(possible) - min(possible))
    return possible


def _require_narrow(name: str, spread: int) -> None:
    if spread > MAX_SPREAD:
        raise InputError(f"{name} varies by {spread:,} ticks, over the limit of {MAX_SPREAD:,}")


def _sum_of(durations: Iterable[Chances]) -> Chances:
    """The distribution of the sum of independent durations."""
    shortest, chances = 0, np.ones(1)
    for duration in durations:
        span = range(min(duration), max(duration) + 1)
        shortest += span.start
        chances = np.convolve(chances, [duration.get(ticks, 0.0) for ticks in span])
        _require_narrow("the reaction time", len(chances) - 1)
    return {shortest + extra: chance for extra, chance in enumerate(chances.tolist()) if chance > 0}


def reaction_chances(
    cycle: int,
    observation_delay: Ticks,
    before_acting: Sequence[Ticks],
    after_acting: Sequence[Ticks],
    action_delay: Ticks,
) -> Chances:
    """The reaction time of an agent whose work in each cycle takes the listed durations.

    Reactions are independent of each other only if no observation ever has to wait, whether for the agent or
    for the observation before it. Timings in which one could are refused.
    """
    arrival = chances_of("the observation delay", observation_delay)
    landing = chances_of("the action delay", action_delay)
    costs = {given: chances_of("a cost", given) for given in {*before_acting, *after_acting}}
    longest_work = sum(max(costs[given]) for given in (*before_acting, *after_acting))
    shortest_gap = cycle - (max(arrival) - min(arrival))
    if shortest_gap < 0:
        raise InputError(
            f"the observation delay varies by more than the cycle of {cycle}, "
            "so a late observation can hold back the next"
        )
    if longest_work > shortest_gap:
        raise InputError(
            f"the agent can still be busy when the next observation arrives: its work takes up to "
            f"{longest_work} ticks, and observations can be {shortest_gap} apart"
        )
    return _sum_of([arrival, *(costs[given] for given in before_acting), landing])


def lag_chances(cycle: int, *, reaction: Ticks, observation_delay: Ticks, action_delay: Ticks) -> Chances:
    """A reaction time with the two delays in transit added to it."""
    in_transit = reaction_chances(require_count("cycle", cycle), observation_delay, [], [], action_delay)
    return _sum_of([chances_of("the reaction time", reaction), in_transit])
