"""One seed's run with its ticks counted, for compiled code: random durations, and a learner behind a queue.

It keeps the order of events of the SimPy engine, but no list of them. The agent's clock leads, and the world
and the learner are brought up to that time whenever the agent could notice what they did.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from harness.assembly import Parts, StepStore, held_back, memory_of, queue_of
from harness.core.arrays import Whole, own
from harness.core.draws import Purpose, Stream
from harness.core.durations import Duration
from harness.core.steps import NO_ACTION, Step, followed_by
from harness.core.tallies import Tally
from harness.core.update_buffers import UpdateQueue
from harness.core.worlds import NO_LIMIT, Cycle, Memory, Observation, World
from harness.experiment import Experiment
from harness.orders import Phase
from harness.timing import DURATIONS


@dataclass(slots=True)
class Waiting:
    """A world that waits. Like `RealTime`, it is told the agent's time in each call."""

    world: World
    gamma: float
    observation_delay: Duration
    action_delay: Duration
    action: int = NO_ACTION
    arrival: int = 0  # of the next observation

    def reset(self, now: int) -> None:
        self.action, self.arrival = NO_ACTION, now + self.observation_delay.draw()

    def act(self, action: int, now: int) -> None:
        self.action = action
        self.arrival = now + self.action_delay.draw() + 1 + self.observation_delay.draw()

    def observe(self, now: int) -> tuple[int, Observation]:
        """When the agent gets its next observation, and that observation."""
        if self.action == NO_ACTION:
            return self.arrival, (self.world.reset(), 0.0, self.gamma, False, False, 0)
        state, reward, terminated, truncated = self.world.step(self.action)
        return max(now, self.arrival), (state, reward, self.gamma, terminated, truncated, 1)


@dataclass(slots=True)
class RealTime:
    """A real-time environment. It moves only as far as its next reading, which then waits to be taken."""

    world: World
    memory: Memory
    rewards: Cycle
    cycle: int
    discount: float
    observation_delay: Duration
    action_delay: Duration
    span: int  # ticks, more than an action can land after the move that the world has got to
    landing: Whole  # [tick % span]: the number of the latest action that lands then
    landing_action: Whole
    tick: int = 0  # of the next move
    moves_left: int = 0  # until the next reading
    held: int = 0
    sent: int = 0  # actions are numbered, and only one above `landed` may land
    landed: int = 0
    state: int = 0
    terminated: int = 0
    truncated: int = 0
    arrival: int = 0  # of the latest reading
    observed_at: int = 0

    def reset(self, now: int) -> None:
        self.memory.clear()
        self.held, self.landed = self.memory.oldest(), self.sent
        self.state, self.terminated, self.truncated = self.world.reset(), 0, 0
        self.tick, self.observed_at, self.moves_left = now, now, 0
        self.arrival = now + self.observation_delay.draw()

    def act(self, action: int, now: int) -> None:
        self.memory.push(action)
        self.sent += 1
        slot = (now + self.action_delay.draw()) % self.span
        self.landing[slot], self.landing_action[slot] = self.sent, action

    def move_until(self, tick: int) -> None:
        """Make the moves before that tick, but none after the next reading."""
        while self.moves_left and self.tick < tick:
            slot = self.tick % self.span
            if self.landing[slot] > self.landed:
                self.held, self.landed = self.landing_action[slot], self.landing[slot]
            self.state, reward, self.terminated, self.truncated = self.world.step(self.held)
            self.rewards.add(reward)
            self.tick += 1
            self.moves_left = 0 if self.terminated else self.moves_left - 1
            if not self.moves_left:
                self.arrival = max(self.arrival, self.tick + self.observation_delay.draw())

    def observe(self, now: int) -> tuple[int, Observation]:
        """The newest reading that has arrived, with the rewards of the others; or else the next to arrive."""
        self.move_until(NO_LIMIT)
        first_arrival, since, reward, discount = self.arrival, self.observed_at, 0.0, 1.0
        while True:
            reward, discount = reward + discount * self.rewards.take(), discount * self.discount
            state, terminated, truncated = self.state, self.terminated > 0, self.truncated > 0
            landed, self.observed_at, self.moves_left = self.landed, self.tick, self.cycle
            if terminated or truncated or first_arrival > now:
                break
            self.move_until(now)
            if self.moves_left or self.arrival > now:
                break
        self.memory.land(self.sent - landed + 1)
        seen = self.memory.joint(state)
        return max(now, first_arrival), (
            seen,
            reward,
            discount,
            terminated,
            truncated,
            self.observed_at - since,
        )


@dataclass(slots=True)
class QueuedLearner:
    """Gets its turn whenever the actor waits."""

    not_inlined: ClassVar = ("work",)  # it holds the whole update, and many copies take long to compile

    queue: UpdateQueue
    cost: Duration
    finished_at: int = 0  # of the update in hand

    def work(self, now: int, until: int) -> None:
        queue, free_at = self.queue, now
        while queue.in_hand.count() or queue.waiting.count():
            if not queue.in_hand.count():
                queue.take()
                self.finished_at = free_at + self.cost.draw()
            if self.finished_at > until:
                break
            queue.apply()
            free_at = self.finished_at


@dataclass(slots=True)
class NoQueuedLearner:
    def work(self, now: int, until: int) -> None:
        """The actor makes its own updates."""


@dataclass(slots=True)
class TimedLane:
    """The actor's loop."""

    agent: Any
    updater: Any
    learner: QueuedLearner | NoQueuedLearner
    world: Waiting | RealTime
    tally: Tally
    needs_next_action: bool
    observe_cost: Duration
    choose_cost: Duration
    act_cost: Duration
    update_cost: Duration  # zero behind a queue
    choose_place: int  # among the three phases that follow an observation
    update_place: int
    pays_each_step: int  # 0 if all updates are paid for when the episode ends
    lag: int
    unpaid: int = 0  # updates that are held back
    now: int = 0
    state: int = 0
    action: int = NO_ACTION

    def step(self) -> None:
        begun = False
        while not begun:  # an episode's first observation completes no step
            begun = self.action != NO_ACTION
            if not begun:
                self.world.reset(self.now)
            arrival, (next_state, reward, discount, terminated, truncated, ticks) = self.world.observe(
                self.now
            )
            self.wait_until(arrival + self.observe_cost.draw())
            step = Step(
                self.state, self.action, reward, discount, next_state, NO_ACTION, terminated, truncated, ticks
            )
            if terminated or truncated:
                self.end_episode(step)
            else:
                self.respond(step, begun)

    def respond(self, step: Step, begun: bool) -> None:
        state, action = step.next_state, NO_ACTION
        for place in range(3):
            if place == self.choose_place:
                self.spend(self.choose_cost.draw())
                action = self.agent.choose(state) if begun else self.agent.choose_first(state)
            elif place == self.update_place:
                self.spend(self.update_cost.draw() if self.pays_each_step else 0)
                if begun:
                    self.updater.update(followed_by(step, action))
                    self.tally.add(step.action, step.reward, step.discount)
                    self.unpaid = min(self.unpaid + 1, self.lag)
            else:
                self.spend(self.act_cost.draw())
                self.world.act(action, self.now)
        self.state, self.action = state, action

    def end_episode(self, step: Step) -> None:
        next_action = NO_ACTION
        if step.truncated and self.needs_next_action:
            self.spend(self.choose_cost.draw())
            next_action = self.agent.choose(step.next_state)
        for _ in range(self.unpaid + 1):
            self.spend(self.update_cost.draw())
        self.updater.update(followed_by(step, next_action))
        self.updater.finish()
        self.tally.add(step.action, step.reward, step.discount)
        self.tally.finish()
        self.unpaid, self.action = 0, NO_ACTION

    def spend(self, ticks: int) -> None:
        if ticks:  # a free phase is no wait
            self.wait_until(self.now + ticks)

    def wait_until(self, tick: int) -> None:
        self.learner.work(self.now, tick)
        self.now = tick


def timed_lane_of(
    experiment: Experiment, parts: Parts, world: World, tally: Tally, store: StepStore
) -> TimedLane:
    timing, phases = experiment.timing, experiment.order.phases[1:]

    def duration(name: str, repeats: int) -> Duration:
        draws = Stream(Purpose.TIME + DURATIONS.index(name))
        if timing.is_random(name):
            return Duration(0, repeats, timing.sampler(name), draws)
        return Duration(repeats * timing.typical(name), 0, timing.sampler(name), draws)

    updater, updates = parts.updater, experiment.updates_per_step
    learner: QueuedLearner | NoQueuedLearner = NoQueuedLearner()
    if timing.queue is not None:
        updater = queue_of(parts, experiment, store)
        learner, updates = QueuedLearner(updater, duration(Phase.UPDATE, updates)), 0

    delays = duration("observation_delay", 1), duration("action_delay", 1)
    timed: Waiting | RealTime = Waiting(world, experiment.gamma, *delays)
    if timing.cycle is not None:
        span, rewards = experiment.longest_reaction + 1, Cycle(experiment.gamma)
        landings = own(np.zeros(span), np.int64), own(np.zeros(span), np.int32)
        timed = RealTime(
            world, memory_of(experiment), rewards, timing.cycle, experiment.discount, *delays, span, *landings
        )
    return TimedLane(
        agent=parts.agent,
        updater=held_back(updater, experiment, store),
        learner=learner,
        world=timed,
        tally=tally,
        needs_next_action=experiment.rule.needs_next_action,
        observe_cost=duration(Phase.OBSERVE, 1),
        choose_cost=duration(Phase.CHOOSE, 1),
        act_cost=duration(Phase.ACT, 1),
        update_cost=duration(Phase.UPDATE, updates),
        choose_place=phases.index(Phase.CHOOSE),
        update_place=phases.index(Phase.UPDATE),
        pays_each_step=int(Phase.UPDATE in timing.spent(experiment.order)),
        lag=experiment.lag,
    )
