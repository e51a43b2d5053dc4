"""Sweeps that use each new value at once (Gauss-Seidel), and the orders in which they visit the nodes.

A sweep that visits a node after its successors carries news along a whole path; others carry it one step.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, repeat
from typing import NamedTuple, Self

import numpy as np

from mdps.arrays import Floats, Ints
from mdps.solvers import kernels
from mdps.solvers.graphs import distance, owners
from mdps.solvers.operators import SAMPLE, CompiledBackups, Slots
from mdps.solvers.problem import BellmanProblem, Stages, gather
from mdps.solvers.sweeps import Estimate, Estimates, Patience, Wanted, follows_for, sweep

FOLLOWS = 12  # More than for plain sweeps: these carry a policy's value further, so each is worth more.
STAGE_SWEEPS = 60  # Stages that need more on average mix slowly, and the other sweeps do better.
STAGE_PASSES = 3  # Each proof that falls short asks for one more, with a smaller residual.
_HUGE = 1e250  # A value so large that only the relative part of a tolerance shows.
LOOPS = 0.05  # With a smaller chance of staying put, removing it is not worth a copy of the problem.
_SCATTER = 2_654_435_761  # A large prime, to sample rows by: an even stride could always meet one action.


class Flow(NamedTuple):
    """The chances that a move leads to a nearby higher number, a nearby lower one, or the same node."""

    up: float
    down: float
    stays: float

    @classmethod
    def of(cls, problem: BellmanProblem) -> Self:
        """From a sample of the rows. Far jumps, such as restarts, say nothing about the numbering."""
        count = max(SAMPLE // problem.longest, 30)  # Rows. However long they are, a few could be untypical.
        rows = np.arange(count) * _SCATTER % problem.n_rows
        first, outcomes = gather(problem.first, rows)
        nodes = np.searchsorted(problem.rows, rows, side="right") - 1
        successor = problem.successor[outcomes]
        jump = successor - np.repeat(nodes, np.diff(first))
        near = (abs(jump) < problem.size / 10) & (successor < problem.size)
        chance = np.bincount(np.sign(jump[near]) + 1, problem.probability[outcomes][near], 3) / count
        return cls(up=chance[2], down=chance[0], stays=chance[1])

    @property
    def runs_up(self) -> bool:
        return bool(self.up > self.down)

    @property
    def is_local(self) -> bool:
        return self.up + self.down > 0.3 * (1 - self.stays)  # For random moves it is 0.19.

    @property
    def is_one_way(self) -> bool:
        """Whether so few moves go against the rest that sweeps in the other direction would be wasted."""
        return self.is_local and min(self.up, self.down) < max(self.up, self.down) / 7


def induct(
    problem: BellmanProblem, reward: Floats, start: Estimate, wanted: Wanted, stages: Stages
) -> Estimates:
    """Backward induction, one stage at a time. With no cycles it is exact. It returns `start`, unused."""
    v, choice = np.append(np.full(problem.size, np.nan), 0.0), np.empty(problem.size, np.int64)
    model = *stages, kernels.unsigned(problem.rows), *problem.table, reward, problem.gamma
    flow = Flow.of(problem)
    floor = 0.0 if stages.acyclic else _floor(problem, reward, deepest=0)
    sweeps = STAGE_SWEEPS, flow.runs_up, not flow.is_one_way, floor
    for passes in range(1, STAGE_PASSES + 1):
        # The size of the values is not known yet, so ask what is wanted at either extreme.
        tolerances = float(wanted(0.0)) / 2, float(wanted(_HUGE)) / _HUGE / 2
        residual = kernels.compiled(kernels.induct)(*model, *tolerances, *sweeps, v, kernels.unsigned(choice))
        if residual == np.inf:
            break
        yield Estimate(
            v[:-1].copy(), choice.copy(), residual, "backward-induction", start.iterations + passes
        )
    return start


def sweep_as_numbered(
    problem: BellmanProblem, reward: Floats, start: Estimate, wanted: Wanted, flow: Flow, patience: Patience
) -> Estimates:
    """Sweeps against the flow of the given numbering, or up and down it. They need no search and no copy."""
    if flow.stays > LOOPS:
        leak = problem.leak
        problem, reward = replace(problem, probability=problem.probability.copy()), reward.copy()
        _skip_loops(problem, reward, leak)
    against = flow.runs_up
    backups = CompiledBackups(
        problem, reward, cycle([against] if flow.is_one_way else [against, not against])
    )
    return (yield from sweep(backups, start, wanted, follows_for(problem, FOLLOWS), patience))


def sweep_from_goal(
    problem: BellmanProblem, reward: Floats, start: Estimate, wanted: Wanted, depth: Ints
) -> Estimates:
    """Sweeps outwards from the goal, on a renumbered copy, so that one sweep carries its value far."""
    deepest = int(depth.max())
    floor = _floor(problem, reward, deepest)
    began_too_high = floor < _floor(problem, reward, deepest=0)
    order = np.argsort(depth.astype(np.min_scalar_type(deepest)), kind="stable")
    rank = np.full(problem.size + 1, problem.size, np.int32)
    rank[order] = np.arange(problem.size)
    rows, source = gather(problem.rows, order)
    copy = Slots(problem, reward, problem.lengths[source])
    copy.fill(source)
    table, reward = (copy.first, copy.probability, rank.take(copy.successor)), copy.reward
    ordered = BellmanProblem(problem.gamma, rows, *table, payoff=np.empty(0), epsilon=problem.epsilon)
    nearest = ordered.best(ordered.ahead(-1 - depth[order].astype(float)))
    _skip_loops(ordered, reward, problem.leak[source])

    def restored(step: Estimate) -> Estimate:
        return step._replace(v=step.v.take(rank[:-1]), choice=source.take(step.choice).take(rank[:-1]))

    # A narrow problem is cheap to factorize, so policy iteration may as well take over early.
    patience = Patience(200 + 3 * min(deepest, 4 * problem.size // deepest), 100)
    backups = CompiledBackups(ordered, reward, backwards=repeat(False))
    v = start.v.take(order)
    if began_too_high:  # Start again. On flat values the best rows mean nothing, so head for the goal first.
        flat = np.append(np.full(problem.size, floor), 0.0)
        v = backups.follow(flat, nearest, FOLLOWS, np.empty_like(flat))[:-1]
    start = start._replace(v=v, choice=nearest)
    steps = sweep(backups, start, wanted, follows_for(problem, FOLLOWS), patience)
    return (yield from _converted(steps, restored))


def _converted(steps: Estimates, convert: Callable[[Estimate], Estimate]) -> Estimates:
    while True:
        try:
            yield convert(next(steps))
        except StopIteration as end:
            return convert(end.value)


def too_low(problem: BellmanProblem, reward: Floats, start: Estimate) -> Estimate:
    """A start for these sweeps. Low values are replaced by better news at once; high ones only wear down."""
    floor = _floor(problem, reward, deepest=0)
    if leak := problem.common_leak:
        return start._replace(v=np.maximum(floor, start.v - start.residual / leak))
    return start._replace(v=np.full(problem.size, floor))


def _floor(problem: BellmanProblem, reward: Floats, deepest: int) -> float:
    """The best reward of the worst node, for a whole episode. A penalty that can be avoided does not count.

    With little discount, an episode is taken to last ten times the depth, or ten sides of a square grid.
    """
    steps = 10 * max(deepest, problem.size**0.5)
    worst = min(0.0, reward.take(problem.best(reward)).min())
    return float(worst / (problem.common_leak or max(1 - problem.gamma, 1 / steps)))


def _skip_loops(problem: BellmanProblem, reward: Floats, leak: Floats) -> None:
    """Overwrites the problem's probabilities, and the rewards."""
    if not problem.epsilon:
        first, _, successor = problem.table
        model = problem.rows, first, problem.probability, successor, reward, leak, problem.gamma
        kernels.compiled(kernels.skip_loops)(*model)


def depth_from_goal(problem: BellmanProblem, v: Floats) -> Ints:
    """[node]: steps to the exits that are best by `v`. With no exit, any node counts as one."""
    exits = owners(problem, problem.ends)
    if not exits.any():
        exits[:] = True
    best, worst = v[exits].max(), v[exits].min()
    # Holes and crashes are exits too, but no good policy heads for them: keep the top quarter of the range.
    depth = distance(problem, exits & (v >= best - (best - worst) / 4))
    if depth.min() < 0:
        depth = np.where(depth < 0, depth.max() + 2 + distance(problem, exits), depth)
    return depth
