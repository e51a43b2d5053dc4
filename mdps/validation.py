"""What an MDP's table must satisfy, and the limits on its size."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdps.arrays import Floats, Ints
from mdps.errors import InputError, listing, require_count

LIMITS = {"states": 10**7, "actions": 10**6, "state-action pairs": 5 * 10**7, "outcomes": 10**8}
MOST_LINES = 5  # named in one message
ROUNDED = 0.02  # A sum this near to 1 may come from probabilities that were rounded to two digits.


def require_size(states: int = 0, actions: int = 0, outcomes: int = 0) -> None:
    """Refuse a model past the limits, before any memory is spent on it."""
    sizes = states, actions, states * actions, outcomes
    for (kind, limit), size in zip(LIMITS.items(), sizes, strict=True):
        if size > limit:
            raise InputError(f"too large: {size:,} {kind}, and the limit is {limit:,}")


def sum_tolerance(probabilities: NDArray[Any]) -> float:
    """How far from 1 a sum may be: enough for nine typed digits, or for single precision."""
    return 4e-6 if probabilities.dtype == np.float32 else 1e-8


def numbers(name: str, values: object) -> NDArray[Any]:
    """An array of real numbers, in the precision that they came in."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = array.astype(float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must be a rectangular array of numbers") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype.name}")
    return array


def indices(name: str, values: object, count: int) -> Ints:
    """An array of whole numbers in [0, count)."""
    array = numbers(name, values)
    bad = (array < 0) | ~(array < np.int64(count))
    if array.dtype.kind == "f":
        bad |= array != np.floor(array)
    if bad.any():
        place = f"entry {bad.argmax()}: " if array.ndim else ""
        raise InputError(f"{place}{name} is {array[bad][0]}, not an index from 0 to {count - 1}")
    return array.astype(np.int32, copy=False)


def labels(states: int | Sequence[str], actions: int | Sequence[str]) -> tuple[tuple[str, ...], ...]:
    """Distinct labels for the states and for the actions; a count stands for "0", "1", ..."""
    given = {"states": states, "actions": actions}
    counts = [
        require_count(f"the number of {kind}", len(value) if _is_list(value) else value)
        for kind, value in given.items()
    ]
    require_size(*counts)
    both = []
    for kind, value in given.items():
        counted = isinstance(value, int | np.integer)
        names = tuple(map(str, range(value) if isinstance(value, int | np.integer) else value))
        if not counted and len(set(names)) < len(names):
            raise InputError(f"two {kind} have the label {Counter(names).most_common(1)[0][0]!r}")
        both.append(names)
    return tuple(both)


def _is_list(value: object) -> TypeGuard[Sized]:
    return isinstance(value, Sized) and not isinstance(value, str)


def start_distribution(start: ArrayLike, states: Sequence[str], terminal: NDArray[Any]) -> Floats:
    """Probabilities [state], from those or from one state's index."""
    given = numbers("start", start)
    if given.ndim == 0:
        given = np.arange(len(states)) == indices("start", given, len(states))
    if given.shape != (len(states),):
        raise InputError(f"start has shape {given.shape}, but there are {len(states):,} states")
    weights = given.astype(float)
    improper = ~((weights >= 0) & (weights <= 1 + sum_tolerance(given)))
    if improper.any():
        state = int(improper.argmax())
        raise InputError(f"start, state {states[state]}: {weights[state]} is not a probability")
    total = weights.sum()
    if abs(total - 1) > sum_tolerance(given):
        raise InputError(f"the start probabilities sum to {total:.12g}, not 1")
    stuck = terminal & (weights > 0)
    if stuck.any():
        raise InputError(
            f"an episode cannot start in state {states[int(stuck.argmax())]}, which has no action"
        )
    rounded = abs(total - 1) <= np.count_nonzero(weights) * np.finfo(float).eps
    return weights if rounded else weights / total


@dataclass(frozen=True)
class Rows:
    """Outcomes as they were given, one entry each, with what it takes to point at a bad one."""

    pair: Ints
    next_state: Ints
    probability: NDArray[Any]
    reward: NDArray[Any]
    terminated: NDArray[Any]
    states: Sequence[str]
    actions: Sequence[str]
    lines: Ints | None

    @classmethod
    def of(
        cls, columns: Sequence[ArrayLike], states: Sequence[str], actions: Sequence[str], lines: Ints | None
    ) -> Self:
        names = "state", "action", "next_state", "probability", "reward", "terminated"
        arrays = [numbers(name, column) for name, column in zip(names, columns, strict=True)]
        try:
            shape = np.broadcast_shapes(*(array.shape for array in arrays))
        except ValueError:
            shapes = ", ".join(f"{name} {array.shape}" for name, array in zip(names, arrays, strict=True))
            raise InputError(f"the columns differ in shape: {shapes}") from None
        if 0 in shape:
            raise InputError("there are no outcomes")
        require_size(outcomes=math.prod(shape))
        state, action, next_state, *rest = arrays
        pair = indices("state", state, len(states)) * len(actions) + indices("action", action, len(actions))
        successor = indices("next_state", next_state, len(states))
        pair, successor, p, reward, end = (
            np.broadcast_to(c, shape).ravel() for c in (pair, successor, *rest)
        )
        return cls(pair, successor, p, reward, end, states, actions, lines)

    def checked_totals(self) -> Floats:
        """[pair]: the sum of its probabilities. Raises an error that lists the bad rows, if there are any."""
        tolerance, n_pairs = sum_tolerance(self.probability), len(self.states) * len(self.actions)
        improper = ~((self.probability >= 0) & (self.probability <= 1 + tolerance))
        rules = [
            ("probability", self.probability, improper, "from 0 to 1"),
            ("reward", self.reward, ~np.isfinite(self.reward), "a finite number"),
            ("terminated", self.terminated, (self.terminated != 0) & (self.terminated != 1), "true or false"),
        ]
        total = np.asarray(np.bincount(self.pair, self.probability.astype(float, copy=False), n_pairs), float)
        unbalanced = np.zeros(n_pairs, dtype=bool)
        unbalanced[self.pair] = True
        unbalanced &= abs(total - 1) > tolerance
        unbalanced[self.pair[improper]] = False
        count = int(unbalanced.sum() + sum(bad.sum() for _, _, bad, _ in rules))
        if count:
            cells = (
                f"{self._place([row])}: {name} is {values[row]}, not {wanted}"
                for name, values, bad, wanted in rules
                for row in np.flatnonzero(bad)
            )
            raise listing(chain(cells, self._sums(np.flatnonzero(unbalanced), total)), count)
        return total

    def in_order(self) -> Ints | slice:
        """The rows that can happen, sorted by pair."""
        possible = self.probability > 0
        if possible.all() and (self.pair[1:] >= self.pair[:-1]).all():
            return slice(None)
        rows = np.flatnonzero(possible)
        return rows[np.argsort(self.pair[rows], kind="stable")]

    def _sums(self, pairs: Ints, total: Floats) -> Iterator[str]:
        for pair in pairs:
            hint = "is an outcome missing?" if total[pair] < 1 else "is an outcome repeated?"
            if abs(total[pair] - 1) < ROUNDED:
                hint = "if they are rounded, give more digits or fractions such as 1/3"
            place = self._place(np.flatnonzero(self.pair == pair)[: MOST_LINES + 1].tolist())
            yield f"{place}: probabilities sum to {total[pair]:.12g}, not 1; {hint}"

    def _place(self, rows: Sequence[Any]) -> str:
        state, action = divmod(int(self.pair[rows[0]]), len(self.actions))
        place = f"state {self.states[state]}, action {self.actions[action]}"
        if self.lines is None:
            return place
        if len(rows) == 1:
            return f"line {self.lines[rows[0]]} ({place})"
        lines = [str(self.lines[row]) for row in rows[:MOST_LINES]]
        if len(rows) > MOST_LINES:
            lines.append("...")
        return f"lines {', '.join(lines)} ({place})"
