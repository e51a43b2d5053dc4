"""Tests on how often something happened. They are the only checks that can accuse correct code by chance."""

import math
from collections.abc import Sequence

LEVEL = 1e-6
"""Of one test. A learner meets at most a few hundred, two for each state and action of the probe."""


def surprise(count: float, trials: int, expected: float) -> float:
    """-log of a bound on the chance of a count so far from its expectation (Hoeffding, 1963, theorem 1).

    The trials may each have a chance of their own.
    """
    if not trials:
        return 0.0
    seen, chance = count / trials, min(max(expected / trials, 1e-9), 1 - 1e-9)
    pairs = (seen, chance), (1 - seen, 1 - chance)
    return trials * sum(share * math.log(share / due) for share, due in pairs if share > 0)


def is_too_many(count: float, chances: Sequence[float], level: float = LEVEL) -> bool:
    return count > sum(chances) and surprise(count, len(chances), sum(chances)) > -math.log(level)


def is_too_few(count: float, chances: Sequence[float], level: float = LEVEL) -> bool:
    return count < sum(chances) and surprise(count, len(chances), sum(chances)) > -math.log(level)


def is_off(count: float, chances: Sequence[float], level: float = LEVEL) -> bool:
    return is_too_many(count, chances, level) or is_too_few(count, chances, level)
