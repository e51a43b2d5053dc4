"""Reads a model out of the program's data, and lays its tables out by that model's states and actions."""

from __future__ import annotations

import math
from itertools import islice, permutations
from typing import Any, Iterator, Sequence

import numpy as np

from ..labels import NUMBERS, Label, label

_MOST_ENTRIES = 200_000
_DEEPEST = 4


class Model:
    """`rows[state, action]` lists (probability, next state, reward, terminated)."""

    def __init__(self, rows: dict[tuple[Label, Label], list[Any]], *, has_flags: bool) -> None:
        self.rows, self.has_flags = rows, has_flags
        next_states = [outcome[1] for outcomes in rows.values() for outcome in outcomes]
        self.states = _numbered([*(state for state, _ in rows), *next_states])
        self.actions = _numbered([action for _, action in rows])

    def recording(self) -> dict[str, Any]:
        states, actions = self.states, self.actions
        return {
            "states": [", ".join(map(str, state)) for state in states],
            "actions": [", ".join(map(str, action)) for action in actions],
            "has_flags": self.has_flags,
            "outcomes": [
                (states[state], actions[action], float(chance), states[next_state], float(reward), bool(ends))
                for (state, action), outcomes in self.rows.items()
                for chance, next_state, reward, ends in outcomes
            ],
        }

    def aligned(self, entries: dict[Label, Any], *, is_exact: bool = False) -> list[Any] | None:
        """A table as [state] or [state][action], with NaN for no entry. Actions become their numbers."""
        states, actions = self.states, self.actions
        is_counted = all(state == (number,) for state, number in states.items())
        if is_counted and len(entries) == len(states) and all(len(key) == 2 for key in entries):
            entries = dict(zip(states, entries.values()))  # a grid

        def covers(keys: list[Label]) -> bool:
            found = sum(key in entries for key in keys)
            if is_exact:
                return (
                    found == len(entries)
                    and found > 0
                    and (found == len(keys) or (len(states) - 1,) not in entries)
                )
            return 2 * found >= len(keys) and (not is_counted or len(entries) <= found + len(actions))

        if covers(list(states)):
            cells = [entries.get(state, math.nan) for state in states]
            if any(label(cell) in actions and not isinstance(cell, float) for cell in cells):
                return [actions.get(label(cell), math.nan) for cell in cells]
            return [_number(cell) for cell in cells]
        for columns in list(actions), [(number,) for number in actions.values()]:
            if covers([state + column for state in states for column in columns]):
                return [[_number(entries.get(state + column)) for column in columns] for state in states]
        return None


def _number(cell: Any) -> float:
    return cell if isinstance(cell, float) else math.nan


def _numbered(labels: Sequence[Label]) -> dict[Label, int]:
    distinct = list(dict.fromkeys(labels))
    if all(len(each) == 1 and isinstance(each[0], int) for each in distinct):
        distinct.sort()
    return {each: number for number, each in enumerate(distinct)}


def _items(container: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(container, dict):
        return iter(dict.items(container))
    return enumerate(container if isinstance(container, list) else ())


def entries_of(table: Any) -> dict[Label, Any]:
    """A copy of a container's numbers, by their keys. Strings and tuples may be actions, and stay whole."""
    return (
        dict(islice(_entries(table, ()), _MOST_ENTRIES))
        if isinstance(table, (dict, list, np.ndarray))
        else {}
    )


def _entries(part: Any, key: Label) -> Iterator[tuple[Label, Any]]:
    if isinstance(part, np.ndarray):
        if part.size <= _MOST_ENTRIES:
            yield from _entries(part.squeeze().tolist(), key)
    elif isinstance(part, (*NUMBERS, str, tuple)) or part is None:
        yield key, float(part) if isinstance(part, NUMBERS) else part
    elif len(key) < _DEEPEST:
        for index, inner in _items(part):
            yield from _entries(inner, key + label(index))


def _is_outcomes(part: Any) -> bool:
    return (
        isinstance(part, list)
        and bool(part)
        and isinstance(part[0], (tuple, list))
        and 3 <= len(part[0]) <= 4
    )


def model_in(table: Any) -> Model | None:
    """`P[state][action]` or `P[state, action]`, with the parts of an outcome in any order."""
    rows = {}
    for key, row in _items(table):
        if isinstance(key, tuple) and len(key) == 2 and _is_outcomes(row):
            rows[label(key[0]), label(key[1])] = row
        elif isinstance(row, (dict, list)):
            rows.update(
                {(label(key), label(action)): each for action, each in _items(row) if _is_outcomes(each)}
            )
        else:
            return None
    outcomes = [outcome for row in rows.values() for outcome in row]
    if len(rows) < 2 or not all(
        isinstance(each, (tuple, list)) and len(each) == len(outcomes[0]) for each in outcomes
    ):
        return None
    has_flags, states = len(outcomes[0]) == 4, {state for state, _ in rows}
    for p, s, r in permutations(range(3)):
        if (
            all(isinstance(each[p], NUMBERS) and isinstance(each[r], NUMBERS) for each in outcomes)
            and all(abs(sum(each[p] for each in row) - 1) < 0.02 for row in rows.values())
            and 2 * sum(label(each[s]) in states for each in outcomes) >= len(outcomes)
        ):
            ordered = {
                pair: [(each[p], label(each[s]), each[r], has_flags and each[3]) for each in row]
                for pair, row in rows.items()
            }
            return Model(ordered, has_flags=has_flags)
    return None


def models_in_arrays(chances: Any, others: Sequence[Any]) -> Iterator[Model]:
    """Each way to read an array of probabilities, with one of the other arrays as its rewards."""
    if not (isinstance(chances, np.ndarray) and chances.ndim == 3 and chances.dtype.kind in "fi"):
        return
    for axes in (0, 1, 2), (1, 0, 2), (0, 2, 1):
        p = chances.transpose(axes)
        sums = p.sum(axis=2)
        if (
            p.shape[0] != p.shape[2]
            or not sums.any()
            or (p < 0).any()
            or abs(sums[sums > 0] - 1).max() > 0.02
        ):
            continue
        for array in others:
            for rewards in _as_rewards(array, p.shape, axes) if array is not chances else ():
                r = np.broadcast_to(rewards, p.shape)
                rows: dict[tuple[Label, Label], list[Any]] = {
                    ((s,), (a,)): [
                        (p[s, a, t], (t,), r[s, a, t], False) for t in np.flatnonzero(p[s, a]).tolist()
                    ]
                    for s, a in np.argwhere(sums).tolist()
                }
                yield Model(rows, has_flags=False)


def _as_rewards(array: Any, shape: tuple[int, ...], axes: tuple[int, ...]) -> list[Any]:
    if array.ndim == 1:  # for leaving a state, or for entering it
        return [array[:, None, None], array] if len(array) == shape[0] else []
    if array.ndim == 2:
        return [each[:, :, None] for each in (array, array.T) if each.shape == shape[:2]]
    return [each for each in [array.transpose(axes)] if each.shape == shape] if array.ndim == 3 else []
