"""The reference rule of a one-step learner that has been added to `harness.rules`, from its own target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from checks.verification.judge import rules, settings
from checks.verification.judge.rules import Choices, Rule, Update
from checks.verification.judge.values import Row


@dataclass(frozen=True)
class _Agent:
    """What a target may read, at the next state of one update."""

    update: Update
    next_row: Row
    parameters: SimpleNamespace

    def v(self, state: int) -> float:
        return self.next_row[()]

    def q(self, state: int, action: int) -> float:
        return list(self.next_row.values())[action]

    def max_q(self, state: int) -> float:
        return max(self.next_row.values())

    def expected_q(self, state: int) -> float:
        self.update.epsilon = next(iter(settings.named("epsilon", self.update.scope).values()), 1.0)
        mean = rules.policy_mean if self.update.policy else rules.epsilon_mean
        return mean(self.update, self.next_row)[None]


def rule_from_target(learner: str, target: Callable[..., float], parameters: Mapping[str, Any]) -> Rule:
    def next_value(update: Update, next_row: Row) -> Choices:
        """The target with no reward and no discount, for each next action that it may have had."""
        agent, columns = _Agent(update, next_row, SimpleNamespace(**parameters)), list(next_row)
        actions = [action for action in rules.taken(update, next_row) if action is not None]
        return {action: target(agent, 0, 1, 0, columns.index(action)) for action in actions}

    return Rule(learner, next_value)
