"""One backup of every node, in NumPy for a small problem and compiled for a large one."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from mdps.arrays import Floats, Ints
from mdps.solvers import kernels
from mdps.solvers.kernels import in_parallel, unsigned
from mdps.solvers.problem import BellmanProblem, offsets

SAMPLE = 1000  # Nodes or outcomes. Enough to steer by, and few enough to cost microseconds.
MOST_STRIDES = 7  # Groups of sweeps between two choices of rows: enough to cancel six slow modes.
SETTLED = 0.8  # Unless this share of the nodes can be skipped, visiting the rest costs as much as all.


class Slots:
    """Copies of some of a large problem's rows, side by side, so that a sweep reads memory in order."""

    def __init__(self, problem: BellmanProblem, reward: Floats, lengths: Ints) -> None:
        self.source = *problem.table, reward
        self.first = offsets(lengths)
        self.held = np.full(len(lengths), -1)  # [slot]: the row that it is a copy of
        self.reward = np.empty(len(lengths))
        self.probability, self.successor = np.empty(self.first[-1]), np.empty(self.first[-1], np.int32)
        self.table = kernels.table(self.first, self.probability, self.successor)

    def fill(self, picked: Ints) -> None:
        old = unsigned(picked), unsigned(self.held), *self.source
        new = unsigned(self.first), self.probability, self.successor, self.reward
        in_parallel(kernels.copy_rows, len(picked), len(self.successor), *old, *new)


class Backups:
    """Here v has one more entry, the 0 at the end of an episode. No method overwrites it."""

    def __init__(self, problem: BellmanProblem, reward: Floats, in_place: bool = False) -> None:
        self.problem, self.reward, self.in_place = problem, reward, in_place
        # What a backup takes off a common shift of v, per unit; or 0 if that differs between nodes.
        self.leak = 0.0 if in_place else problem.common_leak
        # Room for evaluate_partly. Fresh arrays would cost a page fault for every 512 values.
        self.history = np.empty((MOST_STRIDES + 1, problem.size + 1))
        self._followed: Ints | None = None  # The choice whose rows have been gathered

    def improve(self, v: Floats, choice: Ints) -> tuple[Floats, Ints]:
        """The backup of v over all rows, and the rows that give it."""
        q = self.problem.backup(self.reward, v[:-1])
        choice = self.problem.best(q)
        return np.append(q[choice], 0.0), choice

    def follow(self, v: Floats, choice: Ints, times: int, out: Floats) -> Floats:
        """Back up v over the chosen rows alone, into `out`."""
        if choice is not self._followed:
            self._followed, self._chain = choice, self.problem.following(self.problem.weights(choice))
        out[:], reward = v, self.reward[choice]
        for _ in range(times):
            out[:-1] = self._chain.backup(reward, out[:-1])
        return out


class CompiledBackups(Backups):
    """The same on every core; or as Gauss-Seidel sweeps on one, if `backwards` gives each one's direction."""

    def __init__(
        self, problem: BellmanProblem, reward: Floats, backwards: Iterator[bool] | None = None
    ) -> None:
        super().__init__(problem, reward, in_place=backwards is not None)
        self.backwards = backwards or repeat(False)
        if problem.longest * problem.n_rows == len(problem.successor):
            room = np.full(problem.size, problem.longest)
        else:
            room = np.maximum.reduceat(problem.lengths, problem.rows[:-1])
        self.slots = Slots(problem, reward, room)
        self.spare = np.zeros(problem.size + 1)
        self.lead = np.zeros(problem.size)  # [node]: the least by which its choice beats every other row
        self.seen = np.zeros(problem.size + 1)  # the v that `lead` holds for

    def improve(self, v: Floats, choice: Ints) -> tuple[Floats, Ints]:
        problem = self.problem
        if self._most_choices_stand(v):
            out = self.follow(v, choice, 1, np.empty_like(v))
        else:
            out, self.lead[:] = v.copy(), 0
        source, shared = (out, 0) if self.in_place else (v, len(problem.successor))
        model = unsigned(problem.rows), *problem.table, self.reward, problem.gamma, problem.epsilon
        choice = choice.copy()
        arrays = source, out, unsigned(choice), self.lead
        in_parallel(kernels.improve, problem.size, shared, next(self.backwards), *model, *arrays)
        return out, choice

    def _most_choices_stand(self, v: Floats) -> bool:
        """Update the leads: no row gains on another by more than the span of v's change (Hastings, 1976)."""
        if self.in_place or self.problem.epsilon:
            return False
        self.seen -= v
        self.lead -= np.ptp(self.seen[:-1] if self.leak else self.seen)
        self.seen[:] = v
        return bool(np.count_nonzero(self.lead > 0) > SETTLED * self.problem.size)

    def follow(self, v: Floats, choice: Ints, times: int, out: Floats) -> Floats:
        problem, slots = self.problem, self.slots
        if problem.epsilon:  # An exploring policy takes every row, so there is no work to save.
            for _ in range(times):
                v, choice = self.improve(v, choice)
            out[:] = v
            return out
        if choice is not self._followed:
            slots.fill(choice)
            self._followed = choice
        chain = *slots.table, slots.reward, problem.gamma
        if self.in_place:
            out[:] = v
            for _ in range(times):
                in_parallel(kernels.back_up, problem.size, 0, next(self.backwards), *chain, out, out)
            return out
        out[-1] = 0
        for left in reversed(range(times)):  # Two arrays take turns, so that the last sweep fills `out`.
            new = self.spare if left % 2 else out
            in_parallel(kernels.back_up, problem.size, len(slots.successor), False, *chain, v, new)
            v = new
        return out


def backups_for(problem: BellmanProblem, reward: Floats) -> Backups:
    return (CompiledBackups if problem.large else Backups)(problem, reward)
