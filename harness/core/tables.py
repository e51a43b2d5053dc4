"""A table of values that always knows its best actions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from harness.core.arrays import Reals, Shape, Whole, own
from mdps.arrays import Bools, Floats


@dataclass(slots=True)
class IndexSet:
    """A set of states or entries that is emptied in time proportional to its size."""

    member: Whole
    indices: Whole
    size: int = 0

    @classmethod
    def of(cls, capacity: int) -> Self:
        return cls(own(np.zeros(capacity), np.int8), own(np.zeros(capacity + 1), np.int32))

    def add(self, index: int) -> None:
        # Without a branch, which could not be predicted. So `indices` has one place to spare.
        self.indices[self.size] = index
        self.size += 1 - self.member[index]
        self.member[index] = 1

    def pop(self) -> int:
        self.size -= 1
        self.member[self.indices[self.size]] = 0
        return self.indices[self.size]


@dataclass(slots=True)
class BothSets:
    """Adds to two sets at once."""

    first: IndexSet
    second: IndexSet

    def add(self, index: int) -> None:
        self.first.add(index)
        self.second.add(index)


@dataclass(slots=True)
class Table:
    """`values[state * width + action]`, with each state's maximum kept up to date in constant time.

    `menus` holds two lists for each state, each a count followed by actions: the best actions, then the
    available ones. An unavailable action holds NaN. A table of state values has width 1.
    """

    values: Reals
    best: Reals
    runner_up: Reals  # at least the second-highest value; infinite while the best is tied
    menus: Whole
    n_states: int
    width: Shape
    menu_size: Shape
    changed: IndexSet | BothSets  # is told the state of every write, so no snapshot can miss one
    has_snapshot: bool = False
    ranked: bool = True  # False if nothing reads the best values or actions, which are then not kept

    @classmethod
    def of(cls, values: Floats, available: Bools) -> Self:
        width = available.shape[1]
        masked = np.where(available, values, -np.inf)
        best = masked.max(axis=1)
        listed = np.stack([available & (masked == best[:, None]), available], axis=1)
        menus = np.dstack([listed.sum(axis=2), np.argsort(~listed, axis=2, kind="stable")])
        return cls(
            own(np.where(available, values, np.nan), float),
            own(best, float),
            own(np.full(len(best), np.inf), float),
            own(menus, np.int16 if width < 2**15 else np.int32),
            len(best),
            width,
            width + 1,
            IndexSet.of(0),
        )

    def write(self, state: int, action: int, value: float) -> None:
        entry = state * self.width + action
        old, self.values[entry] = self.values[entry], value
        if self.has_snapshot:
            self.changed.add(state)
        if not self.ranked:
            return
        best, runner_up = self.best[state], self.runner_up[state]
        rival = value if old < best else runner_up
        best = value if old == best else best
        runner_up = rival if rival > runner_up else runner_up
        self.best[state], self.runner_up[state] = best, runner_up
        if not best > runner_up and value != old:
            self.rank(state)

    def write_entry(self, entry: int, value: float) -> None:
        state = entry // self.width
        self.write(state, entry - state * self.width, value)

    def rank(self, state: int) -> None:
        """Find a state's best actions afresh."""
        menus, values, row, menu = self.menus, self.values, state * self.width, 2 * state * self.menu_size
        best, runner_up, count = -math.inf, -math.inf, 0
        # Written without branches, as which way they would go cannot be predicted.
        for action in range(self.width):
            value = values[row + action]
            lesser = best if best < value else value
            runner_up = lesser if lesser > runner_up else runner_up
            best = value if value > best else best
        for action in range(self.width):
            menus[menu + 1 + count] = action
            count += values[row + action] == best
        if count == 0:  # the values have diverged to NaN
            menus[menu + 1] = self.choice(state, 0)
        menus[menu] = count
        self.best[state], self.runner_up[state] = best, runner_up if count == 1 else math.inf

    def choices(self, state: int) -> int:
        """How many actions are available."""
        return self.menus[(2 * state + 1) * self.menu_size]

    def choice(self, state: int, index: int) -> int:
        """The index-th available action."""
        return self.menus[(2 * state + 1) * self.menu_size + 1 + index]


@dataclass(slots=True)
class WatchedTable(Table):
    """Reports each write. It runs only in Python."""

    on_write: Callable[[int, int, float], None] | None = None

    def write(self, state: int, action: int, value: float) -> None:
        Table.write(self, state, action, value)
        if self.on_write:
            self.on_write(state, action, value)


@dataclass(slots=True)
class Snapshot:
    """A stale copy of a table, brought up to date on demand."""

    live: Table
    stale: Table
    changed: IndexSet

    @classmethod
    def of(cls, live: Table, stale: Table) -> Self:
        """From now on, `live` reports its writes to this snapshot. A table can have two."""
        changed = IndexSet.of(len(live.best))
        live.changed = BothSets(cast(IndexSet, live.changed), changed) if live.has_snapshot else changed
        live.has_snapshot = True
        return cls(live, stale, changed)

    def publish(self) -> None:
        live, stale = self.live, self.stale
        while self.changed.size:
            state = self.changed.pop()
            for action in range(live.width):
                entry = state * live.width + action
                stale.values[entry] = live.values[entry]
            stale.rank(state)
