"""One seed's run without a clock, for a timing that needs none.

Time then matters in just two ways: whether the update comes before the choice, and for how many
of a cycle's ticks the old action is still held.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness.assembly import Parts, StepStore, held_back, memory_of
from harness.core.arrays import Shape
from harness.core.steps import NO_ACTION, Step
from harness.core.tallies import EpisodeLog, Tally
from harness.core.worlds import Cycle, Memory, World
from harness.experiment import Experiment
from harness.orders import Phase
from mdps.delays import held_ticks


@dataclass(slots=True)
class Cycles:
    """A real-time environment, a whole cycle at a time."""

    world: World
    memory: Memory
    rewards: Cycle
    cycle: int
    switch: int  # the tick of the cycle at which the next action in flight lands
    ticks: int = 0  # that the last step lasted

    def reset(self) -> int:
        self.memory.clear()
        return self.memory.joint(self.world.reset())

    def step(self, action: int) -> tuple[int, float, bool, bool]:
        held = self.memory.oldest()
        self.memory.push(action)
        state, terminated, truncated, tick = 0, False, False, 0
        while tick < self.cycle and not terminated:
            if tick == self.switch:
                held = self.memory.oldest()
            state, reward, terminated, truncated = self.world.step(held)
            self.rewards.add(reward)
            tick += 1
        self.ticks = tick
        return self.memory.joint(state), self.rewards.take(), terminated, truncated


def _as_step(fields: Any) -> Step:
    return Step(*fields)


@dataclass(slots=True)
class Lane:
    """The agent's loop."""

    agent: Any
    updater: Any
    world: World | Cycles
    tally: Tally
    tallies: bool
    needs_next_action: bool
    chooses_first: Shape
    discount: float
    as_step: Callable[[Any], Any] = _as_step  # Python has quicker ways
    state: int = 0
    action: int = NO_ACTION

    def step(self) -> None:
        agent, world, state, action = self.agent, self.world, self.state, self.action
        if action == NO_ACTION:
            state = world.reset()
            action = agent.choose_first(state)
        next_state, reward, terminated, truncated = world.step(action)
        ended, next_action = terminated or truncated, NO_ACTION
        if (truncated and self.needs_next_action) if ended else self.chooses_first:
            next_action = agent.choose(next_state)
        discount, ticks = self.discount, world.ticks
        fields = state, action, reward, discount, next_state, next_action, terminated, truncated, ticks
        self.updater.update(self.as_step(fields))
        if self.tallies:
            self.tally.add(action, reward, discount)
        if ended:
            self.updater.finish()
            if self.tallies:
                self.tally.finish()
            next_action = NO_ACTION
        elif not self.chooses_first:
            next_action = agent.choose(next_state)
        self.state, self.action = next_state, next_action


@dataclass(slots=True)
class UntilLogged:
    """A lane that stands still once its episodes have all been run."""

    lane: Any
    log: EpisodeLog

    def step(self) -> None:
        if not self.log.full():
            self.lane.step()


def lane_of(
    experiment: Experiment, parts: Parts, world: World, tally: Tally, tallies: bool, store: StepStore
) -> Lane:
    cycle = experiment.timing.cycle
    stepped: World | Cycles = world
    if cycle is not None:
        switch = held_ticks(cycle, experiment.reaction)
        stepped = Cycles(world, memory_of(experiment), Cycle(experiment.gamma), cycle, switch)
    return Lane(
        agent=parts.agent,
        updater=held_back(parts.updater, experiment, store),
        world=stepped,
        tally=tally,
        tallies=tallies,
        needs_next_action=experiment.rule.needs_next_action,
        chooses_first=int(experiment.order.precedes(Phase.CHOOSE, Phase.UPDATE)),
        discount=experiment.discount,
    )
