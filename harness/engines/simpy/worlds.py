"""The two worlds as the agent's SimPy process meets them: `reset`, `act` and `observe`.

`reset` and `observe` give an event to wait for, after which the world's `observation` can be read.
"""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeAlias

import simpy
from simpy.events import Timeout

from harness.core.worlds import Cycle, Memory, Observation, World
from harness.engines.simpy.priorities import AGENT, DELIVER, MOVE, WithPriority

Durations: TypeAlias = Callable[[], int] | None
Record: TypeAlias = Callable[..., None] | None
Process: TypeAlias = Generator[simpy.Event, Any, None]


class WaitingWorld:
    """Moves once for each action, which takes one tick."""

    __slots__ = (
        "action", "action_delay", "arrival", "env", "gamma", "observation", "observation_delay",
        "observed_at", "ready", "record", "world",
    )  # fmt: skip

    def __init__(
        self, env: simpy.Environment, world: World, gamma: float,
        observation_delay: Durations, action_delay: Durations, record: Record,
    ) -> None:  # fmt: skip
        self.env, self.world, self.gamma, self.record = env, world, gamma, record
        self.observation_delay, self.action_delay = observation_delay, action_delay
        self.action = 0
        self.ready: float = 0
        self.observed_at: float = 0  # kept up only for a trace

    def reset(self) -> simpy.Event:
        self.observed_at = self.env.now
        self.observation: Observation = self.world.reset(), 0.0, self.gamma, False, False, 0
        self.arrival = Timeout(self.env, self.observation_delay() if self.observation_delay else 0)
        return self.arrival

    def act(self, action: int) -> None:
        self.action = action
        self.ready = self.env.now + 1

    def observe(self) -> simpy.Event:
        world, now = self.world, self.env.now
        state = world.state
        next_state, reward, terminated, truncated = world.step(self.action)
        if self.action_delay:
            self.ready += self.action_delay()
        delay = self.observation_delay() if self.observation_delay else 0
        if self.record:
            self.record("deliver", self.ready - 1 - self.observed_at, None, self.action, tick=self.ready - 1)
            self.record("move", 1, state, self.action, reward, next_state, tick=self.ready)
            # This world stands still, so its state does not age while the agent is busy.
            self.observed_at = max(self.ready, now - delay)
        self.observation = next_state, reward, self.gamma, terminated, truncated, 1
        wait, arrival = self.ready + delay - now, self.arrival
        arrival.callbacks = []  # using an event again is much cheaper than making one
        self.env.schedule(arrival, AGENT, wait if wait > 0 else 0)
        return arrival


class Reading(NamedTuple):
    """The world at the end of a cycle, on its way to the agent."""

    state: int
    reward: float
    terminated: bool
    truncated: bool
    taken_at: float
    landed: int  # the number of the action that was held


class RealTimeWorld:
    """A process of its own, which moves every tick under the action that it last received.

    Overrun: an agent that was busy while several observations arrived takes the newest, with the rewards of
    the others folded in. Overtaking: observations keep their order, and an action that lands after a later
    one is lost.
    """

    def __init__(
        self, env: simpy.Environment, world: World, gamma: float, cycle: int, memory: Memory,
        observation_delay: Durations, action_delay: Durations, record: Record,
    ) -> None:  # fmt: skip
        self.env, self.world, self.memory, self.record = env, world, memory, record
        self.deliveries, self.moves = WithPriority(env, DELIVER), WithPriority(env, MOVE)
        self.cycle, self.rewards, self.discount = cycle, Cycle(gamma), float(gamma**cycle)
        self.observation_delay, self.action_delay = observation_delay, action_delay
        self.inbox: list[Reading] = []
        self.waiting: simpy.Event | None = None
        self.last_arrival: float = 0
        self.observed_at: float = 0
        self.held = 0
        self.sent = self.landed = 0  # actions are numbered, and only one above `landed` may land
        self.earlier = 0  # how many were sent in earlier episodes
        self.running = False

    def reset(self) -> simpy.Event:
        self.memory.clear()
        self.held, self.running, self.observed_at = self.memory.oldest(), True, self.env.now
        self.earlier = self.landed = self.sent
        self._send(self.world.reset(), False, False, 0)
        self.env.process(self._episode())
        return self.observe()

    def _episode(self) -> Process:
        env, world, rewards, record = self.env, self.world, self.rewards, self.record
        tick = Timeout(self.moves, 0)
        while self.running:
            for _ in range(self.cycle):
                yield tick
                state = world.state
                next_state, reward, terminated, truncated = world.step(self.held)
                rewards.add(reward)
                if record:
                    record("move", 1, state, self.held, reward, next_state, tick=env.now + 1)
                if terminated or truncated:
                    self.running = False
                    break
                tick.callbacks = []  # using an event again is much cheaper than making one
                env.schedule(tick, MOVE, 1)
            self._send(next_state, terminated, truncated, 1)

    def _send(self, state: int, terminated: bool, truncated: bool, after: int) -> None:
        now = self.env.now
        arrival = now + after + (self.observation_delay() if self.observation_delay else 0)
        self.last_arrival = arrival = arrival if arrival > self.last_arrival else self.last_arrival
        reading = Reading(state, self.rewards.take(), terminated, truncated, now + after, self.landed)
        Timeout(self.deliveries, arrival - now, reading).callbacks.append(self._arrive)

    def _arrive(self, arrival: Any) -> None:
        self.inbox.append(arrival.value)
        if self.waiting:
            self._hand_over(self.waiting)

    def observe(self) -> simpy.Event:
        self.waiting = event = simpy.Event(self.env)
        if self.inbox:
            self._hand_over(event)
        return event

    def _hand_over(self, event: simpy.Event) -> None:
        reward, discount = 0.0, 1.0
        for reading in self.inbox:
            reward, discount = reward + discount * reading.reward, discount * self.discount
        if self.record:
            for passed_over in self.inbox[:-1]:
                self.record("overrun", 0, passed_over.state)
        state, _, terminated, truncated, taken_at, landed = self.inbox[-1]
        ticks, self.observed_at = int(taken_at - self.observed_at), taken_at
        self.memory.land(self.sent - landed + 1)
        self.observation: Observation = (
            self.memory.joint(state),
            reward,
            discount,
            terminated,
            truncated,
            ticks,
        )
        self.inbox.clear()
        self.waiting = None
        event.succeed()

    def act(self, action: int) -> None:
        self.memory.push(action)
        self.sent += 1
        delay = self.action_delay() if self.action_delay else 0
        Timeout(self.deliveries, delay, (self.sent, action, self.observed_at)).callbacks.append(self._deliver)

    def _deliver(self, delivery: Any) -> None:
        number, action, observed_at = delivery.value
        lands = self.running and number > self.landed
        if lands:
            self.held, self.landed = action, number
        if self.record:
            lost = "overtaken" if self.running and number > self.earlier else "drop"
            self.record("deliver" if lands else lost, self.env.now - observed_at, None, action)
