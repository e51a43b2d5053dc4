"""The one-step agent, on which all others build, and Double Q's two tables."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

from harness.core.arrays import Reals, Shape, own
from harness.core.draws import Stream, below
from harness.core.rates import Clock, Rate
from harness.core.steps import Step
from harness.core.tables import Table
from harness.tags import Tag

Target: TypeAlias = Callable[[Any, float, float, int, int], float]


@dataclass(frozen=True)
class Blueprint:
    """What an agent may need to know to make its workspace."""

    table: Table
    parameters: Mapping[str, Any]
    offline: bool  # every update waits for the episode's end
    outcomes: int  # the most distinct (state, action, next state, terminated) that a compiled run can meet


@dataclass(slots=True)
class OneStep:
    """Chooses by the behavior policy, and moves one entry toward the rule's target at each step."""

    tags: ClassVar[frozenset[Tag]] = frozenset({Tag.ONE_STEP})
    tables: ClassVar[int] = 1

    target: Target
    parameters: Any  # the rule's own, as attributes
    table: Table
    learns_v: bool
    alpha: Rate
    behavior: Any
    policy: Any
    exploring_starts: Shape
    behavior_draws: Stream
    target_draws: Stream
    updates: Clock
    choices: Clock
    counts_choices: bool  # only a schedule needs them, and the count costs time
    counts_total: bool

    @classmethod
    def workspace(cls, blueprint: Blueprint) -> dict[str, Any]:
        """The fields that a subclass adds."""
        return {}

    @classmethod
    def updates_per_step(cls, parameters: Mapping[str, Any]) -> int:
        """How many times a step pays the cost of an update."""
        return 1

    def v(self, state: int) -> float:
        return self.table.values[state]

    def q(self, state: int, action: int) -> float:
        return self.table.values[state * self.table.width + action]

    def max_q(self, state: int) -> float:
        return self.table.best[state]

    def expected_q(self, state: int) -> float:
        """Σ π(a|s) q(s, a)"""
        return self.policy.expectation(self.table, state)  # type: ignore[no-any-return]

    def choose(self, state: int) -> int:
        if self.counts_choices:
            self.choices.each[state] += 1
            self.choices.total[0] += 1
        return self.behavior.pick(state, self.behavior_draws.draw())  # type: ignore[no-any-return]

    def choose_first(self, state: int) -> int:
        """The first action of an episode."""
        if self.exploring_starts:
            return self.table.choice(state, below(self.table.choices(state), self.behavior_draws.draw()))
        return self.choose(state)

    def entry(self, state: int, action: int) -> int:
        """The place in the table that a step from this state and action updates."""
        return state if self.learns_v else state * self.table.width + action

    def step_size(self, counter: int) -> float:
        """α for one more update of `counter`."""
        self.updates.each[counter] += 1
        if self.counts_total:
            self.updates.total[0] += 1
        alpha = self.alpha
        return alpha.scale if alpha.constant else alpha.at(counter)

    def one_step_target(self, step: Step) -> float:
        if step.terminated:
            return step.reward
        return self.target(self, step.reward, step.discount, step.next_state, step.next_action)

    def move(self, state: int, action: int, target: float) -> None:
        """q(s, a) ← q(s, a) + α (target - q(s, a)), or the same for v(s)."""
        table, column = self.table, 0 if self.learns_v else action
        entry = state * table.width + column
        alpha, value = self.step_size(entry), table.values[entry]
        table.write(state, column, value + alpha * (target - value))

    def assign(self, entry: int, value: float) -> None:
        """Set an entry from outside."""
        self.table.write_entry(entry, value)

    def update(self, step: Step) -> None:
        self.move(step.state, step.action, self.one_step_target(step))

    def end_sequence(self) -> None:
        """The next step will not follow on from the last: an episode has ended, or a queue has lost some."""

    def finish(self) -> None:
        """An episode is over."""
        self.updates.episode[0] += 1


@dataclass(slots=True)
class TwoTables(OneStep):
    """Learns two tables, and acts on their mean. A coin picks which half to update."""

    tags: ClassVar[frozenset[Tag]] = frozenset({Tag.TWO_TABLES})
    tables: ClassVar[int] = 2

    halves: Reals  # [state, action, half]
    updated: int = 0  # the half that this step updates

    @classmethod
    def workspace(cls, blueprint: Blueprint) -> dict[str, Any]:
        return {"halves": own(np.repeat(blueprint.table.values, 2), float)}

    def half_q(self, half: int, state: int, action: int) -> float:
        return self.halves[2 * (state * self.table.width + action) + half]

    def best_action(self, half: int, state: int) -> int:
        """argmax of one half; the first of a tie."""
        row, best_action, best = 2 * state * self.table.width + half, 0, -math.inf
        for action in range(self.table.width):
            value = self.halves[row + 2 * action]
            best_action = action if value > best else best_action
            best = value if value > best else best
        return best_action

    def assign(self, entry: int, value: float) -> None:
        self.halves[2 * entry] = self.halves[2 * entry + 1] = value
        self.table.write_entry(entry, value)

    def update(self, step: Step) -> None:
        self.updated = self.target_draws.draw() & 1
        target, halves = self.one_step_target(step), self.halves
        updated = 2 * (step.state * self.table.width + step.action) + self.updated
        value, other = halves[updated], halves[updated ^ 1]
        halves[updated] = value = value + self.step_size(updated) * (target - value)
        self.table.write(step.state, step.action, (value + other) / 2)
