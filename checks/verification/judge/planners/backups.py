"""The Bellman backup on a recorded model, as it should be and with the slips that people make in it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from checks.verification.results import Example
from mdps.arrays import Bools, Floats

_MOST_SWEEPS = 20_000
NO_REWARD = "The reward is left out."
_OWN_VALUE = "The value of the state itself is used in place of the next state's."
SLIPS = (
    NO_REWARD,
    "The reward is not weighted by its probability.",
    "The next value is not weighted by its probability.",
    "Outcomes are not weighted by their probabilities.",
    "Only the last outcome of an action counts: is there `=` in place of `+=`?",
    "Only the first outcome of an action counts.",
    "The reward is discounted too.",
    _OWN_VALUE,
)


class Model:
    """Each array has one entry for each outcome."""

    def __init__(self, recorded: Mapping[str, Any]) -> None:
        self.states, self.actions, self.has_flags = (
            recorded["states"],
            recorded["actions"],
            recorded["has_flags"],
        )
        self.shape = len(self.states), len(self.actions)
        columns = map(np.array, zip(*recorded["outcomes"], strict=True))
        self.state, self.action, self.chance, self.next_state, self.reward, self.terminated = columns
        self.pair = self.state * self.shape[1] + self.action
        self.is_available: Bools = self.summed(self.chance) > 0
        is_live = (self.next_state != self.state) | (self.reward != 0)
        self.absorbs: Bools = np.asarray(self.summed(is_live).sum(axis=1) == 0)
        self.is_end: Bools = self.absorbs | np.isin(range(self.shape[0]), self.next_state[self.terminated])

    def summed(self, terms: Any) -> Floats:
        return np.bincount(self.pair, terms, self.shape[0] * self.shape[1]).reshape(self.shape).astype(float)

    def as_policy(self, table: Floats) -> Floats | None:
        """The probability of each action, if the table holds those or one action for each state."""
        if table.ndim == 1:
            table = table[:, None] == np.arange(self.shape[1])
        policy = np.nan_to_num(table.astype(float))
        is_valid = (abs(policy.sum(axis=1) - 1) < 1e-3) & (policy >= 0).all(axis=1)
        if (is_valid | self.is_end).all() or (not self.has_flags and is_valid.mean() > 0.5):
            return np.where(is_valid[:, None], policy, 1 / self.shape[1])
        return None


@dataclass(frozen=True, eq=False)
class Backup:
    """With no policy it takes the best action. States that are `held` keep their values."""

    model: Model
    gamma: float
    policy: Floats | None = None
    is_masked: bool = True
    slip: str | None = None
    held: Bools | None = None

    @cached_property
    def _weights(self) -> tuple[Floats, Floats]:
        """Of each outcome's reward, and of its next value."""
        model, p = self.model, self.model.chance
        one = np.ones_like(p)
        last = np.where(np.diff(model.pair, append=-1) != 0, p, 0.0)
        first = np.where(np.diff(model.pair, prepend=-1) != 0, 1.0, 0.0)
        slipped = [
            (0 * p, p),
            (one, p),
            (p, one),
            (one, one),
            (last, last),
            (first, first),
            (self.gamma * p, p),
            (p, p),
        ]
        of_reward, of_value = slipped[SLIPS.index(self.slip)] if self.slip else (p, p)
        return of_reward, np.where(model.terminated & self.is_masked, 0.0, self.gamma * of_value)

    @property
    def _next_state(self) -> Any:
        return self.model.state if self.slip == _OWN_VALUE else self.model.next_state

    @cached_property
    def is_swept(self) -> Bools:
        has_actions = np.asarray(self.model.is_available.any(axis=1))
        return has_actions if self.held is None else has_actions & ~self.held

    def q(self, v: Floats) -> Floats:
        model, (of_reward, of_value) = self.model, self._weights
        return model.summed(of_reward * model.reward + of_value * v[self._next_state])

    def v(self, table: Floats) -> Floats:
        """The state values of a table of either kind."""
        if table.ndim == 1:
            return table
        if self.policy is not None:
            return np.asarray((self.policy * table).sum(axis=1))
        best = np.where(self.model.is_available, table, -np.inf).max(axis=1)
        return np.where(np.isneginf(best), 0.0, best)

    def applied(self, table: Floats) -> Floats:
        q = self.q(self.v(table))
        if table.ndim == 1:
            return np.where(self.is_swept, self.v(q), table)
        return np.where(self.is_swept[:, None] & self.model.is_available, q, table)

    def residual(self, table: Floats) -> float:
        return float(abs(self.applied(table) - table).max())

    def sweeps(self, v: Floats, *, in_place: bool) -> Iterator[Floats]:
        """The values after each sweep from `v`, without end."""
        while not in_place:
            v = self.applied(v)
            yield v
        model, (of_reward, of_value) = self.model, self._weights
        rows: dict[int, dict[int, list[Any]]] = {}
        columns = model.state, model.action, of_reward * model.reward, of_value, self._next_state
        for state, action, *term in zip(*(column.tolist() for column in columns), strict=True):
            if self.is_swept[state]:
                rows.setdefault(state, {}).setdefault(action, []).append(term)
        values, policy = v.tolist(), None if self.policy is None else self.policy.tolist()
        while True:
            for state, row in rows.items():
                q = {a: sum([r + weight * values[s] for r, weight, s in terms]) for a, terms in row.items()}
                values[state] = sum(policy[state][a] * q[a] for a in q) if policy else max(q.values())
            yield np.array(values)

    @cached_property
    def exact(self) -> Floats:
        """The action values at the fixed point. It is for our own small models."""
        v = np.zeros(self.model.shape[0])
        for _ in range(_MOST_SWEEPS):
            v, old = self.applied(v), v
            if abs(v - old).max() < 1e-9:
                break
        return self.q(v)

    def losses(self, policy: Floats, v: Floats) -> Floats:
        """How much each state's likeliest action falls short of its best."""
        q = np.where(self.model.is_available, self.q(v), np.nan)
        taken = q[np.arange(len(q)), policy.argmax(axis=1)]
        return np.asarray(np.nan_to_num(np.fmax.reduce(q, axis=1) - taken))

    def example(
        self, title: str, v: Floats, cell: tuple[int, ...], observed: float, entry: str = ""
    ) -> Example:
        """The right backup of one entry from the values `v`, beside what the code has."""
        model, q, state = self.model, self.q(v), cell[0]
        available = np.flatnonzero(model.is_available[state])
        action = cell[1] if len(cell) == 2 else available[q[state, available].argmax()]
        shown, arithmetic = [action], self._arithmetic(v, state, action)
        if len(cell) == 1 and self.policy is not None:
            shown = [each for each in available if self.policy[state, each]]
            arithmetic = " + ".join(
                f"{self.policy[state, each]:.4g} * {q[state, each]:.6g}" for each in shown
            )
        lines = [
            f"P[{model.states[state]}][{model.actions[each]}] = {self._outcomes(state, each)}"
            for each in shown
        ]
        name = (
            f"q[{model.states[state]}, {model.actions[action]}]"
            if len(cell) == 2
            else f"v[{model.states[state]}]"
        )
        expected = float(q[cell] if len(cell) == 2 else self.v(q)[state])
        title = f"{title}, with gamma {self.gamma:g}"
        return Example(title, tuple(lines), entry or name, expected, observed, arithmetic)

    def policy_example(self, title: str, v: Floats, policy: Floats, state: int) -> Example:
        action = int(policy[state].argmax())
        entry = f"value of the action in state {self.model.states[state]}"
        best = self.example(title, v, (state,), float(self.q(v)[state, action]), entry)
        taken = self.example(title, v, (state, action), 0.0)
        return replace(best, lines=best.lines + taken.lines, observed_arithmetic=taken.expected_arithmetic)

    def _each_outcome(self, state: int, action: int) -> Iterator[tuple[Any, ...]]:
        model = self.model
        chosen = (model.state == state) & (model.action == action)
        columns = model.chance, model.next_state, model.reward, model.terminated
        return zip(*(column[chosen] for column in columns), strict=True)

    def _outcomes(self, state: int, action: int) -> str:
        outcomes = self._each_outcome(state, action)
        parts = [f"({p:.4g}, {self.model.states[s]}, {r:g}, {ends})" for p, s, r, ends in outcomes]
        return f"[{', '.join(parts)}]"

    def _arithmetic(self, v: Floats, state: int, action: int) -> str:
        return " + ".join(
            f"{p:.4g} * {r:g}"
            if ends and self.is_masked
            else f"{p:.4g} * ({r:g} + {self.gamma:g} * {v[s]:.6g})"
            for p, s, r, ends in self._each_outcome(state, action)
        )
