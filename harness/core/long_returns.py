"""Agents whose targets hold several rewards: Monte Carlo and n-step. Sutton and Barto (2018), ch. 5 and 7."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from harness.core.agents import Blueprint, OneStep
from harness.core.arrays import Reals, own
from harness.core.steps import Step, StepRing, Steps
from harness.core.tables import IndexSet
from harness.tags import Tag


@dataclass(slots=True)
class MonteCarlo(OneStep):
    """Learns from whole returns. It must be given an episode's steps from last to first."""

    tags: ClassVar[frozenset[Tag]] = frozenset({Tag.MONTE_CARLO, Tag.LONG_RETURNS})

    visited: IndexSet
    earliest: Reals  # [entry]: the target of its earliest visit so far
    gain: float = 0.0  # G
    weight: float = 1.0  # ρ

    @classmethod
    def workspace(cls, blueprint: Blueprint) -> dict[str, Any]:
        entries = len(blueprint.table.values)
        return {"visited": IndexSet.of(entries), "earliest": own(np.zeros(entries), float)}

    def update(self, step: Step) -> None:
        if step.terminated:
            self.gain, self.weight = 0.0, 1.0
        elif step.truncated:
            self.gain = self.v(step.next_state) if self.learns_v else self.expected_q(step.next_state)
            self.weight = 1.0
        target = self.target(self, step.reward, step.discount, step.state, step.action)
        if self.parameters.first_visit:
            entry = self.entry(step.state, step.action)
            self.visited.add(entry)
            self.earliest[entry] = target
        else:
            self.move(step.state, step.action, target)

    def finish(self) -> None:
        while self.visited.size:
            entry = self.visited.pop()
            self.move(entry // self.table.width, entry % self.table.width, self.earliest[entry])
        self.updates.episode[0] += 1


@dataclass(slots=True)
class NStep(OneStep):
    """Updates each step once n have followed, toward G = r₁ + γ r₂ + ... + γⁿ⁻¹ (the n-th step's target)."""

    tags: ClassVar[frozenset[Tag]] = frozenset({Tag.N_STEP, Tag.LONG_RETURNS})

    window: Steps

    @classmethod
    def workspace(cls, blueprint: Blueprint) -> dict[str, Any]:
        return {"window": StepRing.of(blueprint.parameters["n"])}

    def update(self, step: Step) -> None:
        self.window.append(step)
        ended = step.terminated or step.truncated
        self.shorten_window(0 if ended else self.parameters.n - 1)

    def end_sequence(self) -> None:
        self.shorten_window(0)

    def shorten_window(self, keep: int) -> None:
        window = self.window
        while window.count() > keep:
            newest = window.count() - 1
            gain = self.one_step_target(window.at(newest))
            for place in range(newest - 1, -1, -1):
                earlier = window.at(place)
                gain = earlier.reward + earlier.discount * gain
            oldest = window.pop_oldest()
            self.move(oldest.state, oldest.action, gain)
