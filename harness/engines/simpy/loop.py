"""One seed of an experiment, as processes in a SimPy event loop."""

from typing import Any

import simpy
from simpy.events import Timeout

from harness.assembly import Parts, held_back, memory_of, queue_of
from harness.core.draws import Purpose
from harness.core.steps import NO_ACTION, Step, StepDeque, followed_by
from harness.core.tallies import Tally
from harness.core.update_buffers import Backlog
from harness.core.worlds import World
from harness.engines.simpy.queued_learner import LearnerProcess
from harness.engines.simpy.worlds import Process, RealTimeWorld, WaitingWorld
from harness.experiment import Experiment
from harness.orders import Phase
from harness.timing import DURATIONS
from harness.trace import MAX_EVENTS, Event
from mdps.arrays import Ints
from mdps.errors import InputError


class Loop:
    """It can be advanced again and again; where it pauses changes nothing."""

    def __init__(
        self, experiment: Experiment, parts: Parts, world: World, tally: Tally,
        tallies: bool, keys: Ints, trace: list[Event] | None,
    ) -> None:  # fmt: skip
        self.experiment, timing = experiment, experiment.timing
        self.env = env = simpy.Environment()
        self.agent, self.tally, self.tallies = parts.agent, tally, tallies
        self.trace = [] if trace is None else trace
        self.record = record = None if trace is None else self._record
        self.steps = 0
        self.costs = {
            name: timing.durations(name, keys[Purpose.TIME + place], experiment.repeats(name))
            for place, name in enumerate(DURATIONS)
        }

        updater = parts.updater
        if timing.queue is not None:
            queue = queue_of(parts, experiment, StepDeque)
            updater = LearnerProcess(env, queue, self.costs[Phase.UPDATE], record)
        self.updater = held_back(updater, experiment, StepDeque)

        delays = self.costs["observation_delay"], self.costs["action_delay"]
        self.world: WaitingWorld | RealTimeWorld
        if timing.cycle is None:
            self.world = WaitingWorld(env, world, experiment.gamma, *delays, record)
        else:
            memory = memory_of(experiment)
            self.world = RealTimeWorld(env, world, experiment.gamma, timing.cycle, memory, *delays, record)
        env.process(self._agent())

    def step(self) -> None:
        self.advance(1)

    def advance(self, steps: int) -> None:
        goal, next_event = self.steps + steps, self.env.step
        while self.steps < goal:
            next_event()

    def _agent(self) -> Process:
        env, world, tally, experiment, record = self.env, self.world, self.tally, self.experiment, self.record
        choose, update, act, observe = self.agent.choose, self.updater.update, world.act, world.observe
        spent = experiment.timing.spent(experiment.order)
        costs = {phase: self.costs[phase] if phase in spent else None for phase in Phase}
        plan = [(phase, costs[phase]) for phase in experiment.order.phases[1:]]
        observe_cost, choosing, updating = costs[Phase.OBSERVE], Phase.CHOOSE, Phase.UPDATE
        new = tuple.__new__  # half the time of calling the class

        state, action, arrival = 0, NO_ACTION, world.reset()
        while True:
            yield arrival
            next_state, reward, discount, terminated, truncated, elapsed = world.observation
            ticks, next_action, begun = 0, NO_ACTION, action != NO_ACTION
            if observe_cost and (ticks := observe_cost()):
                yield Timeout(env, ticks)
            if record:
                record("observe", ticks, next_state, None, reward if begun else None)
            if terminated or truncated:
                last = state, action, reward, discount, next_state, NO_ACTION, terminated, truncated, elapsed
                yield from self._end_episode(new(Step, last))
                action, arrival = NO_ACTION, world.reset()
                self.steps += 1
                continue
            for phase, cost in plan:
                # An episode's first step has nothing to update but takes as long, so every reaction is equal.
                if cost and (ticks := cost()):
                    yield Timeout(env, ticks)
                if phase is choosing:
                    next_action = choose(next_state) if begun else self.agent.choose_first(next_state)
                elif phase is not updating:
                    act(next_action)
                elif begun:
                    fields = state, action, reward, discount, next_state, next_action, False, False, elapsed
                    update(new(Step, fields))
                    if self.tallies:
                        tally.add(action, reward, discount)
                if record:
                    about = (state, action) if phase is updating else (next_state, next_action)
                    record(phase, ticks if cost else 0, *(about if begun or phase is not updating else ()))
            state, action, arrival = next_state, next_action, observe()
            if begun:
                self.steps += 1

    def _end_episode(self, step: Step) -> Process:
        """Draw a' if the rule needs it and there is one, then make every pending update."""
        record = self.record
        if step.truncated and self.experiment.rule.needs_next_action:
            cost = self.costs[Phase.CHOOSE]
            if ticks := cost() if cost else 0:
                yield Timeout(self.env, ticks)
            step = followed_by(step, self.agent.choose(step.next_state))
            if record:
                record(Phase.CHOOSE, ticks, step.next_state, step.next_action)
        cost = self.costs[Phase.UPDATE] if self.experiment.timing.queue is None else None
        pending = 1 + (self.updater.held.count() if isinstance(self.updater, Backlog) else 0)
        if ticks := sum(cost() for _ in range(pending)) if cost else 0:
            yield Timeout(self.env, ticks)
        self.updater.update(step)
        if record:
            record(Phase.UPDATE, ticks, step.state, step.action)
        self.updater.finish()
        self.tally.add(step.action, step.reward, step.discount)
        self.tally.finish()

    def _record(self, kind: str, duration: int, *about: Any, tick: int | None = None) -> None:
        when = int(self.env.now if tick is None else tick)
        self.trace.append(Event(when, str(kind), self.tally.episodes + 1, duration, *about))

    def record_write(self, state: int, action: int, value: float) -> None:
        if len(self.trace) > MAX_EVENTS:  # one step may write many entries, so no count of steps bounds this
            raise InputError(f"the trace is over the limit of {MAX_EVENTS:,} events; trace fewer steps")
        self._record("write", 0, state, None if self.experiment.rule.learns_v else action, None, None, value)
