"""An agent that also learns from a model of what it has seen. Sutton and Barto (2018), section 8.2."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from harness.core.agents import Blueprint, OneStep
from harness.core.arrays import GrowingReals, GrowingWhole, Shape, Whole, own
from harness.core.draws import below
from harness.core.steps import NO_ACTION, Step
from harness.tags import Tag

TERMINATED = -1  # in place of a next state
NO_OUTCOME = 0  # ends a list, so outcomes are numbered from 1


@dataclass(slots=True)
class SampleModel:
    """For each pair tried, a linked list of its next states, each with its count and its mean reward.

    The book's model keeps only the last outcome, which does not lead to q* on a stochastic MDP.
    """

    width: Shape
    pairs: Whole  # those tried so far
    tries: Whole  # [pair]
    first: Whole  # [pair]: the head of its list
    following: GrowingWhole  # [outcome], as are the next four
    next_state: GrowingWhole
    count: GrowingWhole
    reward: GrowingReals
    discount: GrowingReals
    n_pairs: int = 0
    n_outcomes: int = 0

    @classmethod
    def of(cls, n_pairs: int, width: int, n_outcomes: int) -> Self:
        by_pair = [own(np.zeros(n_pairs), kind) for kind in (np.int32, np.int64, np.int32)]
        by_outcome = [
            own(np.zeros(n_outcomes + 1), kind) for kind in (np.int32, np.int32, np.int64, float, float)
        ]
        return cls(width, *by_pair, *by_outcome)

    def remember(self, step: Step) -> None:
        pair = step.state * self.width + step.action
        if self.tries[pair] == 0:
            self.pairs[self.n_pairs] = pair
            self.n_pairs += 1
        self.tries[pair] += 1
        outcome = self.outcome(pair, TERMINATED if step.terminated else step.next_state)
        self.count[outcome] += 1
        self.reward[outcome] += (step.reward - self.reward[outcome]) / self.count[outcome]
        self.discount[outcome] += (step.discount - self.discount[outcome]) / self.count[outcome]

    def outcome(self, pair: int, next_state: int) -> int:
        """Find it in the pair's list, or add it."""
        outcome = self.first[pair]
        while outcome != NO_OUTCOME:
            if self.next_state[outcome] == next_state:
                return outcome
            outcome = self.following[outcome]
        self.n_outcomes += 1
        outcome = self.n_outcomes
        self.next_state[outcome], self.following[outcome] = next_state, self.first[pair]
        self.first[pair] = outcome
        return outcome

    def sample(self, pair_draw: int, outcome_draw: int) -> Step:
        """Any pair that was tried, and one of its outcomes, as often as that was seen."""
        pair = self.pairs[below(self.n_pairs, pair_draw)]
        outcome, skipped = self.first[pair], below(self.tries[pair], outcome_draw)
        while skipped >= self.count[outcome]:
            skipped -= self.count[outcome]
            outcome = self.following[outcome]
        state, action, next_state = pair // self.width, pair % self.width, self.next_state[outcome]
        reward, discount = self.reward[outcome], self.discount[outcome]
        return Step(
            state, action, reward, discount, next_state, NO_ACTION, next_state == TERMINATED, False, 0
        )


@dataclass(slots=True)
class Dyna(OneStep):
    """Follows each real update with some on imagined steps, which do not advance α's clock. Sutton (1990)."""

    tags: ClassVar[frozenset[Tag]] = frozenset({Tag.PLANNING})

    model: SampleModel

    @classmethod
    def workspace(cls, blueprint: Blueprint) -> dict[str, Any]:
        table = blueprint.table
        return {"model": SampleModel.of(len(table.values), table.width, blueprint.outcomes)}

    @classmethod
    def updates_per_step(cls, parameters: Mapping[str, Any]) -> int:
        return 1 + int(parameters["planning"])

    def update(self, step: Step) -> None:
        self.move(step.state, step.action, self.one_step_target(step))
        self.model.remember(step)
        for _ in range(self.parameters.planning):
            imagined = self.model.sample(self.target_draws.draw(), self.target_draws.draw())
            state, action = imagined.state, imagined.action
            alpha, value = self.alpha.at(self.entry(state, action)), self.q(state, action)
            self.table.write(state, action, value + alpha * (self.one_step_target(imagined) - value))
