"""Stages that a step passes on its way to the agent. Each has the agent's `update` and `finish`."""

from dataclasses import dataclass
from typing import Any

from harness.core.steps import NO_ACTION, Step, Steps, followed_by
from harness.core.tables import Snapshot


@dataclass(slots=True)
class Backlog:
    """Holds each update back by `lag` steps, and applies those that remain when the episode ends."""

    inner: Any
    lag: int
    backwards: bool
    held: Steps

    def update(self, step: Step) -> None:
        held = self.held
        held.append(step)
        keep = 0 if step.terminated or step.truncated else self.lag
        while held.count() > keep:
            self.inner.update(held.pop_newest() if self.backwards else self.pop_oldest())

    def pop_oldest(self) -> Step:
        step = self.held.pop_oldest()
        if step.next_action == NO_ACTION and self.held.count():  # it was handed on before that choice
            return followed_by(step, self.held.at(0).action)
        return step

    def finish(self) -> None:
        self.inner.finish()


@dataclass(slots=True)
class UpdateQueue:
    """The steps that wait for a learner that runs apart. A full queue loses its oldest.

    The learner calls `take`, works for a while, and then calls `apply`.
    """

    inner: Any
    capacity: int
    waiting: Steps
    in_hand: Steps
    stale: Any  # the snapshot that the actor reads
    sync: int  # updates between refreshes of it; at 1 the actor reads the table itself
    lost: int = 0  # steps, since the last one was taken
    follows_gap: int = 0
    updates: int = 0

    def update(self, step: Step) -> None:
        if self.waiting.count() == self.capacity:
            self.waiting.pop_oldest()
            self.lost += 1
        self.waiting.append(step)

    def finish(self) -> None:
        self.inner.finish()

    def take(self) -> None:
        self.in_hand.append(self.waiting.pop_oldest())
        self.follows_gap, self.lost = self.lost, 0

    def apply(self) -> bool:
        """Make the update in hand. True if the actor's snapshot was then refreshed."""
        if self.follows_gap:  # no return or trace may reach across the steps that were lost
            self.inner.end_sequence()
        self.inner.update(self.in_hand.pop_oldest())
        self.updates += 1
        if self.sync == 1 or self.updates % self.sync:
            return False
        self.stale.publish()
        return True


@dataclass(slots=True)
class Improvement:
    """Policy improvement once an episode: the policy reads a snapshot that is refreshed only then."""

    inner: Any
    snapshot: Snapshot

    def update(self, step: Step) -> None:
        self.inner.update(step)

    def end_sequence(self) -> None:
        self.inner.end_sequence()

    def finish(self) -> None:
        self.inner.finish()
        self.snapshot.publish()
