"""Agents with eligibility traces. Sutton and Barto (2018), chapter 12."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from harness.core.agents import Blueprint, OneStep
from harness.core.arrays import Reals, Shape, Whole, own
from harness.core.steps import NO_ACTION, Step
from harness.core.tables import IndexSet
from harness.tags import Tag

KINDS = ("accumulating", "replacing", "true-online")
ACCUMULATING, REPLACING, TRUE_ONLINE = range(len(KINDS))
NEGLIGIBLE = 2.0**-53  # a trace's share of an update is then below the rounding error of that update


@dataclass(slots=True)
class Eligibility:
    """The traces z, with a list of the entries that have one, so that no step scans the table."""

    z: Reals
    entries: Whole
    size: int = 0

    @classmethod
    def of(cls, n_entries: int) -> Self:
        return cls(own(np.zeros(n_entries), float), own(np.zeros(n_entries), np.int32))

    def set(self, entry: int, value: float) -> None:
        if self.z[entry] == 0:
            self.entries[self.size] = entry
            self.size += 1
        self.z[entry] = value

    def decay(self, factor: float, floor: float) -> None:
        """Multiply every trace by `factor`, and drop those that are then no more than `floor`."""
        z, entries, kept = self.z, self.entries, 0
        for place in range(self.size):
            entry = entries[place]
            z[entry] *= factor
            if z[entry] > floor:
                entries[kept] = entry
                kept += 1
            else:
                z[entry] = 0.0
        self.size = kept

    def clear(self) -> None:
        self.decay(0.0, 0.0)


@dataclass(slots=True)
class Traces(OneStep):
    """Spreads each step's TD error over the entries visited before it.

    Offline, the changes are held until the episode ends, so that every target reads the same table.
    """

    tags: ClassVar[frozenset[Tag]] = frozenset({Tag.TRACES, Tag.LONG_RETURNS})

    traces: Eligibility
    offline: Shape
    held: Reals  # [entry]: the change that is held
    holding: IndexSet
    old_value: float = 0.0  # of this step's entry, as the last step's target read it

    @classmethod
    def workspace(cls, blueprint: Blueprint) -> dict[str, Any]:
        entries = len(blueprint.table.values)
        holdable = entries if blueprint.offline else 0
        return {
            "traces": Eligibility.of(entries),
            "offline": int(blueprint.offline),
            "held": own(np.zeros(holdable), float),
            "holding": IndexSet.of(holdable),
        }

    def update(self, step: Step) -> None:
        if self.parameters.eligibility == TRUE_ONLINE:
            self.spread_true_online(step)
        else:
            self.spread(step)
        if step.terminated or step.truncated:
            self.end_sequence()

    def spread(self, step: Step) -> None:
        """z(s) ← z(s) + 1, or 1 if replacing; then v ← v + α δ z, and z ← γ λ z. Sutton (1988)."""
        traces, visited = self.traces, self.entry(step.state, step.action)
        error = self.one_step_target(step) - self.table.values[visited]
        self.step_size(visited)  # only this entry's clock moves on
        traces.set(visited, 1.0 if self.parameters.eligibility == REPLACING else traces.z[visited] + 1)
        for place in range(traces.size):
            entry = traces.entries[place]
            self.add(entry, self.alpha.at(entry) * error * traces.z[entry])
        traces.decay(step.discount * self.parameters.lambda_, NEGLIGIBLE)

    def spread_true_online(self, step: Step) -> None:
        """z(s) ← z(s) + α (1 - z(s)); then v ← v + δ z + (v(s) - v_old) (z - α 1ₛ), and z ← γ λ z.

        van Seijen and Sutton (2014). With α inside the trace, it stays exact when α changes.
        """
        traces, visited = self.traces, self.entry(step.state, step.action)
        value = self.table.values[visited]
        if self.offline:
            value += self.held[visited]
        error, shift, alpha = (
            self.one_step_target(step) - value,
            value - self.old_value,
            self.step_size(visited),
        )
        if not step.terminated:
            self.old_value = self.table.values[self.entry(step.next_state, step.next_action)]
        traces.set(visited, traces.z[visited] + alpha * (1 - traces.z[visited]))
        for place in range(traces.size):
            entry = traces.entries[place]
            z = traces.z[entry]
            self.add(entry, error * z + shift * (z - alpha if entry == visited else z))
        traces.decay(step.discount * self.parameters.lambda_, alpha * NEGLIGIBLE)

    def add(self, entry: int, change: float) -> None:
        if self.offline:
            self.held[entry] += change
            self.holding.add(entry)
        else:
            self.table.write_entry(entry, self.table.values[entry] + change)

    def end_sequence(self) -> None:
        self.traces.clear()
        self.old_value = 0.0
        while self.holding.size:
            entry = self.holding.pop()
            self.table.write_entry(entry, self.table.values[entry] + self.held[entry])
            self.held[entry] = 0.0


@dataclass(slots=True)
class CutTraces(Traces):
    """Clears the traces after an action that is not greedy. Watkins (1989).

    An action is judged in the table from which it was chosen: before the update if it is already known, and
    otherwise when its own step arrives.
    """

    unjudged: int = 0

    def is_greedy(self, state: int, action: int) -> bool:
        return self.q(state, action) == self.max_q(state)

    def update(self, step: Step) -> None:
        if self.unjudged and not self.is_greedy(step.state, step.action):
            self.traces.clear()
        self.unjudged = 1 if step.next_action == NO_ACTION else 0
        explores = step.next_action != NO_ACTION and not self.is_greedy(step.next_state, step.next_action)
        self.spread(step)
        if step.terminated or step.truncated:
            self.end_sequence()
        elif explores:
            self.traces.clear()
