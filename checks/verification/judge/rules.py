"""The one-step rules, as in Sutton and Barto (2018), chapter 6. Each gives the values that a target may use.

There is more than one where the code makes a draw that we do not see.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from checks.verification.catalog import Departure
from checks.verification.judge.history import Visit
from checks.verification.judge.recording import Label, Line, Scope
from checks.verification.judge.step_sizes import Clock
from checks.verification.judge.values import Cell, Row, Values


@dataclass(eq=False)
class Update:
    """One step's change to its own entry, with everything that the code could have read for it."""

    visit: Visit
    values: Values
    cell: Cell
    old: float
    new: float
    clock: Clock
    line: Line | None
    row: Row
    next_row: Row | None
    other_next_row: Row | None = None
    """In Double Q, that of the table which is not updated."""
    other_row: Row | None = None
    policy: dict[Label, Row] | None = None
    behavior: dict[Label, Row] | None = None
    epsilon: float = 0.0

    @property
    def scope(self) -> Scope:
        return self.clock.scope

    @property
    def was_skipped(self) -> bool:
        """Whether no update ran. One that ran may still have changed nothing."""
        return self.new == self.old and not any(write.table is None for write in self.visit.step.writes)

    @property
    def next_action(self) -> Label | None:
        return self.visit.after.column if self.visit.after else None

    def ratio(self, row: Label | None, action: Label) -> float:
        """ρ = π(a|s) / μ(a|s)"""
        assert self.policy and self.behavior and row
        return self.policy[row][action] / self.behavior[row][action]


Choices = dict[Label | None, float]
"""Next values, by the next action that each belongs to, or None."""


def best_actions(row: Row) -> list[Label]:
    best = max(row.values())
    return [action for action, value in row.items() if value == best] or list(row)  # NaN equals nothing


def state_value(update: Update, next_row: Row) -> Choices:
    """v(s')"""
    return {None: next_row[()]}


def greatest(update: Update, next_row: Row) -> Choices:
    """max q(s', ·)"""
    return {None: max(next_row.values())}


def drawn(update: Update, next_row: Row) -> Choices:
    """q(s', a'), for an a' that is drawn and not taken"""
    return dict(next_row.items())


def taken(update: Update, next_row: Row) -> Choices:
    """q(s', a'), for the next action. After an episode's last step, that is drawn and not taken."""
    action = update.next_action
    return (
        {action: next_row[action]} if action is not None and action in next_row else drawn(update, next_row)
    )


def epsilon_mean(update: Update, next_row: Row) -> Choices:
    """Σ π(a|s') q(s', a), for π ε-greedy"""
    epsilon, values = update.epsilon, next_row.values()
    return {None: (1 - epsilon) * max(values) + epsilon / len(values) * sum(values)}


def policy_mean(update: Update, next_row: Row) -> Choices:
    """Σ π(a|s') q(s', a), for a given π"""
    assert update.policy and update.visit.next_row
    return {None: sum(chance * next_row[a] for a, chance in update.policy[update.visit.next_row].items())}


def double(update: Update, next_row: Row) -> Choices:
    """q₂(s', argmax q₁(s', ·))"""
    assert update.other_next_row
    return {action: update.other_next_row[action] for action in best_actions(next_row)}


def backup(reward: float, gamma: float, next_value: float, old: float) -> float:
    return reward + gamma * next_value


def move(old: float, alpha: float, target: float) -> float:
    return old + alpha * (target - old)


def unweighted(update: Update, next_action: Label | None) -> tuple[float, float, float]:
    """The weights of the next value, of the whole target and of the error."""
    return 1, 1, 1


def importance_ratio(update: Update, next_action: Label | None) -> tuple[float, float, float]:
    if next_action is None:  # A target with no one action has no ratio, and so fits nothing.
        return math.nan, 1, 1
    return update.ratio(update.visit.next_row, next_action), 1, 1


@dataclass(frozen=True)
class Rule:
    """A learner's rule, as parts that a fault or a variant can replace one at a time."""

    learner: str
    next_value: Callable[[Update, Row], Choices]
    backup: Callable[[float, float, float, float], float] = backup
    move: Callable[[float, float, float], float] = move
    weights: Callable[[Update, Label | None], tuple[float, float, float]] = unweighted
    departures: tuple[Departure, ...] = field(default=())

    def new_value(
        self, update: Update, reward: float, gamma: float, alpha: float, choice: tuple[Label | None, float]
    ) -> float:
        action, next_value = choice
        if self.weights is unweighted:
            return self.move(update.old, alpha, self.backup(reward, gamma, next_value, update.old))
        on_next, on_target, on_error = self.weights(update, action)
        target = _times(on_target, self.backup(reward, gamma, _times(on_next, next_value), update.old))
        return self.move(update.old, _times(on_error, alpha), target)


def _times(weight: float, value: float) -> float:
    """A weight of 1 is left out of the printed arithmetic."""
    return value if weight == 1 else weight * value


TD0_V = Rule("td0-v", state_value)
Q_LEARNING = Rule("q-learning", greatest)
SARSA = Rule("sarsa", taken)
EXPECTED_SARSA = Rule("expected-sarsa", epsilon_mean)
EXPECTED_UNDER_POLICY = Rule("expected-sarsa", policy_mean)
DOUBLE_Q = Rule("double-q", double)
OFF_POLICY_TD0 = Rule("off-policy-td0", taken, weights=importance_ratio)
OFF_POLICY_SAMPLED = Rule("off-policy-sampled", drawn)
LEARNERS = {"td0-q"} | {
    rule.learner
    for rule in (TD0_V, Q_LEARNING, SARSA, EXPECTED_SARSA, DOUBLE_Q, OFF_POLICY_TD0, OFF_POLICY_SAMPLED)
}
