"""The one equation behind v*, v_ε and v_π: v(node) = max over its rows of (reward + γ P v)."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from mdps.arrays import Bools, Floats, Ints
from mdps.model import MDP
from mdps.solvers import kernels

EPS = float(np.finfo(float).eps)
UNDERFLOW = 1e-300  # Added to every rounding bound, since a tiny product loses more than EPS of itself.
LARGE = 50_000  # Problems with fewer outcomes never load Numba.


class Stages(NamedTuple):
    """Stage k is the nodes `order[bounds[k]:bounds[k + 1]]`. Each leads only to itself and earlier stages."""

    order: Ints
    bounds: Ints

    @property
    def acyclic(self) -> bool:
        return len(self.bounds) == len(self.order) + 1


@dataclass(frozen=True, eq=False)
class BellmanProblem:
    """Node n chooses among rows `rows[n]:rows[n + 1]`, and row i has outcomes `first[i]:first[i + 1]`.

    Neither range is ever empty. The successor `size`, one past the last node, is the end of the episode.
    With probability `epsilon`, the chosen row gives way to one drawn evenly from the same node.
    """

    gamma: float
    rows: Ints
    first: Ints
    probability: Floats
    successor: Ints
    payoff: Floats  # [outcome]: its reward
    epsilon: float = 0.0

    @classmethod
    def of(cls, mdp: MDP, gamma: float) -> Self:
        """A node for each state that is not terminal, and a row for each available pair."""
        rows: Ints
        if mdp.available.all():
            rows, first, successor = np.arange(mdp.n_states + 1) * mdp.n_actions, mdp.first, mdp.next_state
        else:
            rows = offsets(mdp.available.sum(axis=1)[~mdp.terminal])
            first = mdp.first[np.append(mdp.available, True)]
            successor = (np.cumsum(~mdp.terminal, dtype=np.int32) - 1)[mdp.next_state]
        if mdp.terminated.any():
            successor = successor.copy()
            successor[mdp.terminated] = len(rows) - 1
        return cls(gamma, rows, first, mdp.probability, successor, mdp.reward)

    def following(self, weight: Floats) -> Self:
        """One row for each node: its old rows, drawn with the probabilities `weight` [row]."""
        used = np.flatnonzero(weight)
        first, outcomes = (self.first, slice(None)) if weight.all() else gather(self.first, used)
        return replace(
            self,
            rows=np.arange(self.size + 1),
            first=first[np.searchsorted(used, self.rows)],
            probability=self.probability[outcomes] * np.repeat(weight[used], np.diff(first)),
            successor=self.successor[outcomes],
            payoff=self.payoff[outcomes],
            epsilon=0.0,
        )

    @cached_property
    def size(self) -> int:
        return len(self.rows) - 1

    @property
    def n_rows(self) -> int:
        return len(self.first) - 1

    @property
    def large(self) -> bool:
        return len(self.successor) >= LARGE

    @property
    def lingers(self) -> bool:
        """Whether a policy might go on for ever undiscounted. Once collapsed, that takes a real choice."""
        return self.gamma == 1 and not self.epsilon and self.widest > 1 and not self.ends.all()

    @cached_property
    def table(self) -> tuple[Ints, Floats, Ints]:
        """The transitions, as the kernels take them."""
        return kernels.table(self.first, self.probability, self.successor)

    @cached_property
    def lengths(self) -> Ints:
        """[row]: how many outcomes it has."""
        return self.first[1:] - self.first[:-1]

    @cached_property
    def widths(self) -> Ints:
        """[node]: how many rows it has."""
        return self.rows[1:] - self.rows[:-1]

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max())

    @cached_property
    def widest(self) -> int:
        return int(self.widths.max())

    @cached_property
    def node(self) -> Ints:
        """[row]: the node that it belongs to."""
        return np.repeat(np.arange(self.size), self.widths)

    @cached_property
    def row(self) -> Ints:
        """[outcome]: the row that it belongs to."""
        return np.repeat(np.arange(len(self.first) - 1), self.lengths)

    @cached_property
    def rounding(self) -> float:
        """A bound on the relative error of an expectation, with that of probabilities that miss 1."""
        return (2 * (self.longest + (self.widest if self.epsilon else 0)) + 8) * EPS

    @cached_property
    def moments(self) -> tuple[Floats, Floats, Floats]:
        """[row]: expected reward, expected absolute reward, and probability of ending."""
        if not self.large:
            ending = self.successor == self.size
            return self.expect(self.payoff), self.expect(abs(self.payoff)), self.expect(ending)
        out = np.empty((3, self.n_rows))
        work = self.n_rows, len(self.successor)
        kernels.in_parallel(
            kernels.moments, *work, *self.table, kernels.read_only(self.payoff), self.size, out
        )
        return self.explore(out[0]), self.explore(out[1]), self.explore(out[2])

    @property
    def reward(self) -> Floats:
        return self.moments[0]

    @cached_property
    def ends(self) -> Bools:
        """[row]: whether it can end the episode."""
        return self.moments[2] > 0

    @cached_property
    def leak(self) -> Floats:
        """[row]: 1 - γ Σ P, found without that subtraction, which would cancel most digits."""
        return (1 - self.gamma) + self.gamma * self.moments[2]

    @cached_property
    def least_leak(self) -> float:
        return (1 - self.gamma) + self.gamma * float(self.moments[2].min())

    @cached_property
    def common_leak(self) -> float:
        """The leak, if every row has the same but for rounding, and otherwise 0."""
        most = (1 - self.gamma) + self.gamma * float(self.moments[2].max())
        return self.least_leak if most <= self.least_leak * (1 + 1e-12) else 0.0

    @cached_property
    def stages(self) -> Stages | None:
        """The stages of a large problem, unless one of them holds over a quarter of the nodes."""
        if not self.large or self.epsilon:
            return None
        order, bounds = np.empty(self.size, np.uint32), np.empty(self.size + 1, np.int64)
        first, _, successor = self.table
        graph = kernels.unsigned(self.rows), first, successor
        count = kernels.compiled(kernels.find_stages)(*graph, self.size // 4 + 2, order, bounds)
        return Stages(order, bounds[: count + 1]) if count else None

    @cached_property
    def ceiling(self) -> float:
        """A limit on every value: the best final reward, if γ = 1 and no other reward is positive."""
        final = self.successor == self.size
        if self.gamma < 1 or (self.payoff[~final] > 0).any():
            return np.inf
        return float(self.payoff[final].max())

    def expect(self, values: Floats | Bools) -> Floats:
        """[row]: the expectation of a value for each outcome."""
        return self.explore(np.add.reduceat(self.probability * values, self.first[:-1]))

    def explore(self, values: Floats) -> Floats:
        """[row]: what each row's value becomes when it gives way with probability ε."""
        if not self.epsilon:
            return values
        mean = np.add.reduceat(values, self.rows[:-1]) / self.widths
        return (1 - self.epsilon) * values + self.epsilon * mean[self.node]

    def ahead(self, v: Floats) -> Floats:
        """[row]: γ P v."""
        if not self.large:
            return self.gamma * self.expect(np.append(v, 0.0).take(self.successor))
        zeros = np.zeros(self.n_rows)
        return self.explore(self._back_up(zeros, v, out=zeros))

    def backup(self, reward: Floats, v: Floats) -> Floats:
        """[row]: reward + γ P v."""
        if self.large and not self.epsilon:
            return self._back_up(reward, v, out=np.empty(self.n_rows))
        return reward + self.ahead(v)

    def _back_up(self, reward: Floats, v: Floats, out: Floats) -> Floats:
        model = *self.table, reward, self.gamma, np.append(v, 0.0)
        kernels.in_parallel(kernels.back_up, self.n_rows, len(self.successor), False, *model, out)
        return out

    def advantage(self, v: Floats) -> tuple[Floats, Floats]:
        """[row]: reward + γ P v - v, and a bound on its error.

        Neighbouring values are subtracted first, so the error follows their differences, not their size.
        """
        here = v[self.node]
        change: Floats = np.append(v, 0.0)[self.successor]
        change -= np.repeat(here, self.lengths)
        change *= self.gamma
        decay: Floats = (1 - self.gamma) * here
        size = self.moments[1] + self.expect(abs(change)) + abs(decay)
        return self.reward + self.expect(change) - decay, self.rounding * size

    def best(self, q: Floats) -> Ints:
        """[node]: its first row with the largest `q` [row]."""
        if self.large:
            choice = np.empty(self.size, np.int64)
            arrays = kernels.unsigned(self.rows), q, kernels.unsigned(choice)
            kernels.in_parallel(kernels.best_rows, self.size, len(q), *arrays)
            return choice
        starts = self.rows[:-1]
        if self.widest * self.size == len(q):
            return np.asarray(starts + q.reshape(self.size, -1).argmax(axis=1))
        below = q < np.maximum.reduceat(q, starts)[self.node]
        return np.minimum.reduceat(np.where(below, len(q), np.arange(len(q))), starts)

    def weights(self, choice: Ints) -> Floats:
        """[row]: its probability of being taken when each node chooses the row `choice`."""
        weight = (
            np.repeat(self.epsilon / self.widths, self.widths) if self.epsilon else np.zeros(self.rows[-1])
        )
        weight[choice] += 1 - self.epsilon
        return weight


def offsets(counts: Ints) -> Ints:
    """The bounds of consecutive ranges with these lengths."""
    bounds = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=bounds[1:])
    return bounds


def gather(bounds: Ints, picked: Ints) -> tuple[Ints, Ints]:
    """Lay the picked ranges end to end: their new bounds, and the old index of each item."""
    counts = bounds[picked + 1] - bounds[picked]
    new = offsets(counts)
    return new, np.repeat(bounds[picked] - new[:-1], counts) + np.arange(new[-1])
