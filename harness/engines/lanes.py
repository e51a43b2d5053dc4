"""One seed's run without an event loop, which fixed costs make unnecessary.

With fixed costs, time matters in just two ways: whether the update comes before the choice, and for how many
of a cycle's ticks the old action is still held. Only a learner behind a queue needs the ticks counted.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from harness.assembly import Parts, StepStore, held_back, memory_of, queue_of
from harness.core.arrays import Shape
from harness.core.steps import NO_ACTION, Step
from harness.core.tallies import EpisodeLog, Tally
from harness.core.update_buffers import UpdateQueue
from harness.core.worlds import Cycle, Memory, World
from harness.experiment import Experiment
from harness.orders import Phase
from harness.timing import DURATIONS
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
        step = Step(
            state, action, reward, self.discount, next_state, next_action, terminated, truncated, world.ticks
        )
        self.updater.update(step)
        if self.tallies:
            self.tally.add(step)
        if ended:
            self.updater.finish()
            if self.tallies:
                self.tally.finish()
            next_action = NO_ACTION
        elif not self.chooses_first:
            next_action = agent.choose(next_state)
        self.state, self.action = next_state, next_action


@dataclass(slots=True)
class Costs:
    """Fixed durations, in ticks."""

    observe: int
    choose: int
    act: int
    update: int
    observation_delay: int
    action_delay: int


@dataclass(slots=True, kw_only=True)
class QueuedLane(Lane):
    """The loop of an actor whose learner is behind a queue, and gets its turn whenever the actor waits."""

    not_inlined: ClassVar = ("wait_until",)  # it holds the whole update, and six copies take long to compile

    queue: UpdateQueue
    costs: Costs
    acts_first: Shape
    real_time: Shape
    now: int = 0
    moved_at: int = 0  # when the world's latest step ends
    learned_at: int = 0  # when the update in hand will be finished

    def step(self) -> None:
        world, costs = self.world, self.costs
        if self.action == NO_ACTION:
            self.begin_episode()
        next_state, reward, terminated, truncated = world.step(self.action)
        self.moved_at += world.ticks
        self.observe()
        ended, next_action = terminated or truncated, NO_ACTION
        if (truncated and self.needs_next_action) if ended else self.chooses_first:
            self.spend(costs.choose)
            next_action = self.agent.choose(next_state)
        if self.acts_first and not ended:
            self.act()
        state, action = self.state, self.action
        step = Step(
            state, action, reward, self.discount, next_state, next_action, terminated, truncated, world.ticks
        )
        self.updater.update(step)
        self.tally.add(step)
        if ended:
            self.updater.finish()
            self.tally.finish()
            self.action = NO_ACTION
            return
        if not self.chooses_first:
            self.spend(costs.choose)
            next_action = self.agent.choose(next_state)
        if not self.acts_first:
            self.act()
        self.state, self.action = next_state, next_action

    def begin_episode(self) -> None:
        self.state, self.moved_at = self.world.reset(), self.now
        self.wait_until(self.now + self.costs.observation_delay + self.costs.observe + self.costs.choose)
        self.action = self.agent.choose_first(self.state)
        self.act()

    def observe(self) -> None:
        self.wait_until(max(self.now, self.moved_at + self.costs.observation_delay) + self.costs.observe)

    def act(self) -> None:
        self.spend(self.costs.act)
        if not self.real_time:
            self.moved_at = self.now + self.costs.action_delay

    def spend(self, ticks: int) -> None:
        if ticks:  # a free phase is no wait
            self.wait_until(self.now + ticks)

    def wait_until(self, tick: int) -> None:
        queue, free_at = self.queue, self.now
        while queue.in_hand.count() or queue.waiting.count():
            if not queue.in_hand.count():
                queue.take()
                self.learned_at = free_at + self.costs.update
            if self.learned_at > tick:
                break
            queue.apply()
            free_at = self.learned_at
        self.now = tick


@dataclass(slots=True)
class UntilLogged:
    """A lane that stands still once its episodes have all been run."""

    lane: Lane
    log: EpisodeLog

    def step(self) -> None:
        if not self.log.full():
            self.lane.step()


def lane_of(
    experiment: Experiment, parts: Parts, world: World, tally: Tally, tallies: bool, store: StepStore
) -> Lane:
    timing, order = experiment.timing, experiment.order
    stepped: World | Cycles = world
    if timing.cycle is not None:
        switch = held_ticks(timing.cycle, experiment.reaction)
        stepped = Cycles(world, memory_of(experiment), Cycle(experiment.gamma), timing.cycle, switch)
    needs_next_action, chooses_first = (
        experiment.rule.needs_next_action,
        order.precedes(Phase.CHOOSE, Phase.UPDATE),
    )
    settings = stepped, tally, tallies, needs_next_action, int(chooses_first), experiment.discount
    if timing.queue is None:
        return Lane(parts.agent, held_back(parts.updater, experiment, store), *settings)
    queue = queue_of(parts, experiment, store)
    return QueuedLane(
        parts.agent,
        held_back(queue, experiment, store),
        *settings,
        queue=queue,
        costs=Costs(**{name: experiment.typical(name) for name in DURATIONS}),
        acts_first=int(order.precedes(Phase.ACT, Phase.UPDATE)),
        real_time=int(timing.cycle is not None),
    )
