"""A learner that runs as its own SimPy process, behind a queue."""

import simpy
from simpy.events import Timeout

from harness.core.steps import Step
from harness.core.update_buffers import UpdateQueue
from harness.engines.simpy.priorities import DELIVER, WithPriority
from harness.engines.simpy.worlds import Durations, Process, Record


class LearnerProcess:
    """The actor never waits: a full queue loses its oldest step, and the queue outlives episodes."""

    def __init__(self, env: simpy.Environment, queue: UpdateQueue, cost: Durations, record: Record) -> None:
        self.env, self.queue, self.cost, self.record = env, queue, cost, record
        self.wake = env.event()
        env.process(self._learn())

    def update(self, step: Step) -> None:
        queue = self.queue
        if self.record and queue.waiting.count() == queue.capacity:
            lost = queue.waiting.at(0)
            self.record("overflow", 0, lost.state, lost.action)
        queue.update(step)
        if not self.wake.triggered:
            self.wake.succeed()

    def finish(self) -> None:
        self.queue.finish()

    def _learn(self) -> Process:
        # Ahead of the actor in its tick, whichever of the two began its work first.
        queue, early = self.queue, WithPriority(self.env, DELIVER)
        while True:
            yield self.wake
            while queue.waiting.count():
                queue.take()
                if ticks := self.cost() if self.cost else 0:
                    yield Timeout(early, ticks)
                if self.record:
                    step = queue.in_hand.at(0)
                    self.record("learn", ticks, step.state, step.action)
                refreshed = queue.apply()
                if refreshed and self.record:
                    self.record("sync", 0)
            self.wake = self.env.event()
