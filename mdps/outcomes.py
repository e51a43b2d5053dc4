"""MDPs from lists of (probability, next state, reward, terminated), in a dictionary or from a function."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from mdps.errors import InputError, require_count, require_number
from mdps.model import MDP
from mdps.validation import LIMITS, require_size

MAX_LABEL = 1000  # characters; a longer one is no label, but a file that was split wrongly
OUTCOMES_PER_STATE = 20  # On average. It also stops an exploration that has few states but endless outcomes.


class _Numbering(dict[Hashable, int]):
    """Gives each new state or action the next index."""

    def __init__(self, kind: str, limit: int, advice: str = "") -> None:
        self.kind, self.limit, self.advice = kind, limit, advice
        self.items_in_order: list[Any] = []
        self.labels: list[str] = []

    def __missing__(self, item: Hashable) -> int:
        try:
            label = str(item)
        except ValueError:  # Python declines to write a very long integer.
            label = None
        if label is None or len(label) > MAX_LABEL:
            raise InputError(
                f"one {self.kind} takes over {MAX_LABEL:,} characters to write; do they keep growing?"
            )
        if len(self) == self.limit:
            raise InputError(
                f"found more than {self.limit:,} {self.kind}s, such as {label[:60]}{self.advice}"
            )
        self[item] = len(self)
        self.items_in_order.append(item)
        self.labels.append(label)
        return len(self) - 1

    def index(self, item: Any) -> int:
        try:
            return self[item]
        except TypeError:
            raise InputError(
                f"the {self.kind} {item!r} is not hashable; use a tuple, number or string"
            ) from None


class _Table:
    """Outcomes gathered as flat rows of state, action, next state, probability, reward and terminated."""

    def __init__(self, max_states: int, max_outcomes: int, advice: str = "") -> None:
        self.states = _Numbering("state", max_states, advice)
        self.actions = _Numbering("action", LIMITS["actions"])
        self.max_outcomes, self.advice = max_outcomes, advice
        self.rows = array("d")
        self.single_precision = False

    def add(self, state: Hashable, action: Hashable, outcomes: Any) -> list[int]:
        """Record one pair. Returns the states in which the episode may go on."""
        s, a, onward = self.states.index(state), self.actions.index(action), []
        if not isinstance(outcomes, Iterable):
            raise InputError(f"state {state}, action {action}: expected a list of outcomes, not {outcomes!r}")
        for outcome in outcomes:
            try:
                probability, next_state, reward, end = outcome if len(outcome) == 4 else (*outcome, False)
                successor = self.states.index(next_state)
                self.rows.extend((s, a, successor, probability, reward, end))
            except InputError:
                raise
            except (TypeError, ValueError, OverflowError):
                raise InputError(
                    f"state {state}, action {action}: expected outcomes of the form "
                    f"(probability, next state, reward, terminated), but found {outcome!r}"
                ) from None
            if len(self.rows) > 6 * self.max_outcomes:
                raise InputError(f"found more than {self.max_outcomes:,} outcomes{self.advice}")
            self.single_precision |= type(probability) is np.float32
            if probability and not end:
                onward.append(successor)
        return onward

    def columns(self) -> list[Any]:
        columns = list(np.frombuffer(self.rows).reshape(-1, 6).T)
        if self.single_precision:
            columns[3] = columns[3].astype(np.float32)
        return columns


def from_p(
    table: Any, *, start: Any = None, name: str = "mdp", first_state: int = 0, first_action: int = 0
) -> MDP:
    """From Gymnasium's `P[state][action]`, a list of (probability, next state, reward, terminated).

    Keys are indices if all are whole numbers from 0, and otherwise labels. `start` is a state (by default the
    first), a dictionary of probabilities, or an array of them [state]. `first_state` and `first_action`
    are for numbers that begin elsewhere than at 0, as in Gymnasium's `Discrete(n, start=1)`.
    """
    found = _Table(LIMITS["states"], LIMITS["outcomes"])
    by_state = _items("P", table)
    for state, _ in by_state:
        found.states.index(state)
    for state, by_action in by_state:
        for action, outcomes in _items(f"P[{state!r}]", by_action):
            found.add(state, action, outcomes)
    if not found.rows:
        raise InputError("P holds no outcomes")
    states, state_index = _as_indices(found.states, first_state)
    actions, action_index = _as_indices(found.actions, first_action)
    state, action, next_state, *rest = found.columns()
    if start is None:
        start = state_index[0]
    elif not isinstance(start, list | np.ndarray):
        chances = start if isinstance(start, Mapping) else {start: 1}
        start = np.zeros(states if isinstance(states, int) else len(states))
        for item, chance in chances.items():
            if item not in found.states:
                raise InputError(f"the start {item!r} is not a state of P")
            start[state_index[found.states[item]]] = require_number("a start probability", chance)
    numbered = (
        state_index[state.astype(int)],
        action_index[action.astype(int)],
        state_index[next_state.astype(int)],
    )
    return MDP.from_outcomes(*numbered, *rest, states=states, actions=actions, start=start, name=name)


def _items(name: str, table: Any) -> list[tuple[Any, Any]]:
    if isinstance(table, Mapping):
        return list(table.items())
    if isinstance(table, list | tuple) or (isinstance(table, np.ndarray) and table.dtype == object):
        return list(enumerate(table))
    raise InputError(f"{name} must be a dictionary or a list, not {type(table).__name__}")


def _as_indices(numbering: _Numbering, first: int) -> tuple[int | list[str], Any]:
    """A count or the labels, and the final index of each item."""
    items = numbering.items_in_order
    whole = [int(item) - first for item in items if isinstance(item, Integral) and int(item) >= first]
    if len(whole) < len(items):
        return numbering.labels, np.arange(len(items))
    count = max(whole) + 1
    require_size(**{f"{numbering.kind}s": count})
    if first:
        return [str(first + index) for index in range(count)], np.array(whole)
    return count, np.array(whole)


def explore(
    outcomes: Callable[[Any, Any], Iterable[tuple[Any, ...]]],
    *,
    start: Any,
    actions: Iterable[Hashable] | Callable[[Any], Iterable[Hashable]],
    max_states: int = 200_000,
    name: str = "mdp",
) -> MDP:
    """The MDP of every state that `outcomes(state, action)` can lead to from the start.

    `outcomes` gives (probability, next state, reward) or (..., terminated) for each thing that can happen,
    and nothing for an unavailable action. `actions` lists the actions, or is a function from a state to them.
    `start` is a state, a list of equally likely ones, or a dictionary of probabilities.
    """
    limit = require_count("max_states", max_states, 1, LIMITS["states"])
    found = _Table(limit, OUTCOMES_PER_STATE * limit, "; if there is an end to them, raise max_states")
    if isinstance(start, Mapping):
        chances = list(start.items())
    else:
        starts: Sequence[Any] = start if isinstance(start, list | range) else [start]
        chances = [(state, 1 / len(starts)) for state in starts]
    firsts = [found.states.index(state) for state, _ in chances]
    fixed = [] if callable(actions) else list(_listed(actions))
    for action in fixed:
        found.actions.index(action)

    queue, queued = list(dict.fromkeys(firsts)), set(firsts)
    for index in queue:
        state = found.states.items_in_order[index]
        for action in _listed(actions(state)) if callable(actions) else fixed:
            for successor in found.add(state, action, outcomes(state, action)):
                if successor not in queued:
                    queued.add(successor)
                    queue.append(successor)
    if not found.rows:
        raise InputError("no start state has an outcome")
    weights = [require_number("a start probability", chance) for _, chance in chances]
    return MDP.from_outcomes(
        *found.columns(),
        states=found.states.labels,
        actions=found.actions.labels,
        start=np.bincount(firsts, weights, len(found.states)),
        name=name,
    )


def _listed(actions: object) -> Iterable[Any]:
    if isinstance(actions, str) or not isinstance(actions, Iterable):
        raise InputError(f"actions must be a list, or a function from a state to one; found {actions!r}")
    return islice(actions, LIMITS["actions"] + 1)
