"""Bounds that a verdict can rest on. `risk` is the chance that a bound is wrong."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

RISK = 0.01  # the chance of a wrong verdict that a check allows, unless it is told another
COVERAGE = 0.9  # the share of seeds that a pass speaks for; 0.99 would take ten times as many


def seeds_needed(risk: float, coverage: float = COVERAGE) -> int:
    """The fewest seeds that can show the coverage, which they do if none misses."""
    return math.ceil(math.log(risk) / math.log(coverage))


def proportion_at_least(hits: int, trials: int, risk: float) -> float:
    """The exact lower bound on a proportion (Clopper and Pearson 1934)."""
    from scipy.special import betaincinv

    return float(betaincinv(hits, trials - hits + 1, risk)) if hits else 0.0


@dataclass(frozen=True)
class Interval:
    """An estimate of a mean, and two-sided bounds on it."""

    mean: float
    low: float
    high: float

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high

    def __str__(self) -> str:
        return f"{self.mean:.4g} [{self.low:.4g}, {self.high:.4g}]"


def mean_interval(samples: ArrayLike, risk: float) -> Interval:
    """Student's interval, for samples that are themselves averages. Equal samples give a single point."""
    from scipy.special import stdtrit

    values = np.asarray(samples, dtype=float)
    mean, n = float(values.mean()), len(values)
    reach = -float(stdtrit(n - 1, risk / 2) * values.std(ddof=1)) / math.sqrt(n) if n > 1 else math.inf
    return Interval(mean, mean - reach, mean + reach)


def bounded_mean_interval(samples: ArrayLike, span: float, risk: float) -> Interval:
    """The empirical Bernstein bound (Maurer and Pontil 2009), for samples confined to a range of `span`.

    It assumes no shape, so a rare outcome that the samples missed cannot make it wrong.
    """
    values = np.asarray(samples, dtype=float)
    mean, n, log = float(values.mean()), len(values), math.log(4 / risk)
    reach = math.sqrt(2 * values.var(ddof=1) * log / n) + 7 * span * log / (3 * (n - 1))
    return Interval(mean, mean - reach, mean + reach)


@dataclass(frozen=True)
class Checkpoint:
    """A point of a learning curve: the error at the 10th, 50th and 90th percentile of seeds."""

    steps: int
    low: float
    median: float
    high: float

    @classmethod
    def of(cls, steps: int, errors: ArrayLike) -> Self:
        # The nearest seed is taken, as there is nothing between a finite error and an infinite one.
        return cls(steps, *np.quantile(np.asarray(errors), [0.1, 0.5, 0.9], method="nearest").tolist())
