"""Which step size explains a learner's updates.

Any change fits some step size. So α must lie in (0, 1], and be a constant, a number in scope, or a monotone
function of a count.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from checks.verification.judge.recording import Scope, leaf

_FEWEST_COMPARISONS = 15  # Noise falls this many times in a row less than once in 30,000.
_SMALLEST = 1e-5
_CLEAR = 300  # An error this many times the tolerance shows α to two or three digits.


class Clock(NamedTuple):
    """All that a step size may depend on. `visits` counts the entry's updates, this one included."""

    time: int
    visits: float
    entry: Hashable
    scope: Scope


class Observed(NamedTuple):
    """An update that should be `new = base + α * slope`, for one of the (base, slope) in `readings`."""

    clock: Clock
    readings: Sequence[tuple[float, float]]
    new: float
    tolerance: float

    def implied(self) -> list[tuple[float, float]]:
        """The α of each reading that shows one clearly, with its margin of error."""
        clear = [(base, slope) for base, slope in self.readings if abs(slope) > _CLEAR * self.tolerance]
        return [((self.new - base) / slope, self.tolerance / abs(slope)) for base, slope in clear]


class StepSize:
    is_loose = False
    """Whether it only brackets α, so that a wrong rule has a better chance to fit."""
    grows = False

    def bounds(self, clock: Clock) -> tuple[float, float]:
        raise NotImplementedError

    def exact(self, clock: Clock) -> float | None:
        low, high = self.bounds(clock)
        return (low + high) / 2 if high - low <= 1e-5 * high else None

    def fitting(self, observed: Observed) -> list[int]:
        """Which readings it explains."""
        low, high = self.bounds(observed.clock)
        new, tolerance, found = observed.new, observed.tolerance, []
        for place, (base, slope) in enumerate(observed.readings):
            first, second = base + low * slope, base + high * slope
            is_idle = abs(slope) <= tolerance and abs(new - base) <= tolerance  # Any α would do.
            if is_idle or min(first, second) - tolerance <= new <= max(first, second) + tolerance:
                found.append(place)
        return found

    def shown(self, observed: Observed) -> float:
        """The value to print for this update."""
        low, high = self.bounds(observed.clock)
        return next((alpha for alpha, _ in observed.implied() if low <= alpha <= high), (low + high) / 2)


@dataclass
class Constant(StepSize):
    value: float

    def bounds(self, clock: Clock) -> tuple[float, float]:
        return self.value, self.value

    def __str__(self) -> str:
        return f"{self.value:.4g}"


@dataclass
class Variable(StepSize):
    name: str
    first: float
    last: float
    grows: bool = False

    def bounds(self, clock: Clock) -> tuple[float, float]:
        value = clock.scope.get(self.name, math.nan)
        return (value, value) if 0 <= value <= 1 or self.grows else (math.nan, math.nan)

    def __str__(self) -> str:
        return f"{leaf(self.name)}, from {self.first:.4g} to {self.last:.4g}"


@dataclass
class Average(StepSize):
    def bounds(self, clock: Clock) -> tuple[float, float]:
        return 1 / clock.visits, 1 / clock.visits

    def __str__(self) -> str:
        return "1/n(visits)"


class Reciprocal(StepSize):
    """One over some count of the code's own."""

    is_loose = True

    def bounds(self, clock: Clock) -> tuple[float, float]:
        return 0.0, 1.0

    def fitting(self, observed: Observed) -> list[int]:
        found = []
        for place, (base, slope) in enumerate(observed.readings):
            change = observed.new - base
            count = max(1, round(slope / change)) if change and math.isfinite(slope / change) else 1
            if count <= 2 * observed.clock.time + 2 and abs(change - slope / count) <= observed.tolerance:
                found.append(place)
        return found

    def __str__(self) -> str:
        return "1/n, for a count of the code's own"


class Monotone(StepSize):
    """Never rises along a count, within each group of updates. Between two updates it is only bracketed."""

    is_loose = True

    def __init__(
        self, words: str, along: Callable[[Clock], tuple[Hashable, float]], observations: Sequence[Observed]
    ) -> None:
        self._words, self._along = words, along
        points: dict[Hashable, list[tuple[float, float, float]]] = defaultdict(list)
        for observed in observations:
            if len(set(observed.readings)) == 1:
                group, count = along(observed.clock)
                points[group] += [(count, alpha, margin) for alpha, margin in observed.implied()]
        self._points = {group: sorted(found) for group, found in points.items()}
        self._counts = {group: [count for count, _, _ in found] for group, found in self._points.items()}

    def holds(self) -> bool:
        pairs = [pair for found in self._points.values() for pair in pairwise(found)]
        in_range = all(
            _SMALLEST <= alpha <= 1 + margin for found in self._points.values() for _, alpha, margin in found
        )
        falls = all(later <= earlier + a + b for (_, earlier, a), (_, later, b) in pairs)
        return in_range and falls and len(pairs) >= _FEWEST_COMPARISONS

    def bounds(self, clock: Clock) -> tuple[float, float]:
        group, count = self._along(clock)
        points, counts = self._points.get(group, []), self._counts.get(group, [])
        at_or_after, at_or_before = bisect_left(counts, count), bisect_right(counts, count) - 1
        low = points[at_or_after][1] - points[at_or_after][2] if at_or_after < len(points) else _SMALLEST
        high = points[at_or_before][1] + points[at_or_before][2] if at_or_before >= 0 else 1.0
        return min(low, high), max(low, high)

    def __str__(self) -> str:
        alphas = [alpha for found in self._points.values() for _, alpha, _ in found]
        return f"falling with {self._words}, from {max(alphas):.3g} to {min(alphas):.3g}"


_COUNTS: dict[str, Callable[[Clock], tuple[Hashable, float]]] = {
    "visits": lambda clock: (None, clock.visits),
    "time": lambda clock: (None, clock.time),
    "each entry's updates": lambda clock: (clock.entry, clock.time),
}


def fit_step_size(observations: Sequence[Observed]) -> tuple[StepSize, list[int]] | None:
    """The simplest step size that explains all the updates, or else the most, and the places of the rest."""
    best: tuple[StepSize, list[int]] | None = None
    for step_size in _candidates(observations):
        misfits = [place for place, observed in enumerate(observations) if not step_size.fitting(observed)]
        if not misfits:
            return step_size, misfits
        if best is None or len(misfits) < len(best[1]):
            best = step_size, misfits
    return best


def _candidates(observations: Sequence[Observed]) -> Iterator[StepSize]:
    sample = observations[:: max(1, len(observations) // 60)]
    shown = [(observed, observed.implied()) for observed in sample]
    shown = [
        (observed, [pair for pair in implied if 0 < pair[0] <= 1.5]) for observed, implied in shown if implied
    ]
    if not any(implied for _, implied in shown):
        return
    yield _commonest([implied for _, implied in shown], sample[0].clock.scope)
    yield Average()
    matches = Counter(
        name
        for observed, implied in shown[:: max(1, len(shown) // 12)]
        for name, number in observed.clock.scope.items()
        if any(abs(number - alpha) <= margin for alpha, margin in implied)
    )
    for name, _ in matches.most_common(3):
        numbers = [observed.clock.scope[name] for observed in observations if name in observed.clock.scope]
        if min(numbers) < max(numbers):
            grows = all(later >= earlier for earlier, later in pairwise(numbers))
            yield Variable(name, numbers[0], numbers[-1], grows)
    if sum(bool(implied) for _, implied in shown) > 0.5 * len(shown):
        for words, along in _COUNTS.items():
            if (monotone := Monotone(words, along, observations)).holds():
                yield monotone
        yield Reciprocal()


def _commonest(implied: list[list[tuple[float, float]]], scope: Scope) -> Constant:
    votes = Counter(value for pairs in implied for value in {float(f"{alpha:.3g}") for alpha, _ in pairs})
    rough = votes.most_common(1)[0][0]
    near = [pair for pairs in implied for pair in pairs if float(f"{pair[0]:.3g}") == rough]
    middle = sorted(near)[len(near) // 2]
    alpha, margin = min(
        (pair for pair in near if abs(pair[0] - middle[0]) <= middle[1]), key=lambda pair: pair[1]
    )
    tidy = [rough, *scope.values(), float(f"{alpha:.5g}")]
    value = next((number for number in tidy if abs(number - alpha) <= margin), alpha)
    return Constant(value if value <= 1 else math.nan)
