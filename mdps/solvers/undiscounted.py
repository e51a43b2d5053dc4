"""γ = 1: merge the cycles that pay nothing, and refuse the values that are not finite.

Afterwards some policy is sure to end the episode, and the Bellman equation has one solution provided that
every remaining cycle loses reward on average (Bertsekas and Tsitsiklis, 1991). The certificate proves that.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from mdps.arrays import Bools, Floats, Ints
from mdps.model import MDP
from mdps.solvers.graphs import approach, cannot_end, distance, end_components, owners
from mdps.solvers.linear import LinearSolver
from mdps.solvers.problem import UNDERFLOW, BellmanProblem, gather, offsets

TRAPPED = "the episode never ends and the rewards never stop, so the total is infinite or undefined"
GAINING = "a policy can collect reward for ever, so the value is infinite"
BALANCED = (
    "a policy can circle for ever through rewards that average zero, or too nearly to tell, "
    "so the total is undefined"
)


class Unbounded(Exception):
    """The value at some nodes is not a finite number."""

    def __init__(self, nodes: Bools, cause: str) -> None:
        super().__init__(nodes, cause)
        self.nodes, self.cause = nodes, cause


@dataclass(frozen=True, eq=False)
class Collapsed:
    """A problem in which each zero-reward component is one node, with a new row: stop, for nothing."""

    original: BellmanProblem
    problem: BellmanProblem
    node: Ints  # [original node]: its node in `problem`
    source: Ints  # [row]: the original row, or -1 for a stop
    inside: Bools  # [original row]: whether it is a free move within a component

    def expand(self, choice: Ints) -> Ints:
        """[original node]: a row that earns what the choice does, by walking to the chosen way out."""
        taken = self.source[choice][self.node]
        goals = self.inside & (taken < 0)[self.original.node]
        goals[taken[taken >= 0]] = True
        return approach(self.original, goals, self.inside)


def zero_reward_components(mdp: MDP) -> Bools:
    """[state]: whether a policy can return to it for ever, with no end and no expected reward at any step."""
    problem = BellmanProblem.of(mdp, 1.0)
    states = np.zeros(mdp.n_states, dtype=bool)
    states[~mdp.terminal] = owners(problem, end_components(problem, _pays_nothing(problem))[0])
    return states


def collapse(problem: BellmanProblem, whole: BellmanProblem, taken: Bools | None) -> Collapsed | None:
    """The problem without its zero-reward cycles, or None if it has none.

    If the problem's rows are mixtures, `taken` marks the rows of `whole` that go into them.
    """
    if problem.ends.all():
        return None
    free = _pays_nothing(whole)
    label: Ints
    if taken is not None:  # With no way to avoid a row, a node is idle only if no path from it pays.
        idle = distance(problem, owners(whole, taken & ~free)) < 0
        inside, label = idle[problem.node], np.arange(problem.size)
    else:
        inside, label = end_components(problem, free)
    if not inside.any():
        return None
    node = np.unique(label, return_inverse=True)[1]
    kept, stops = np.flatnonzero(~inside), np.unique(node[problem.node[inside]])
    owner = np.concatenate([node[problem.node[kept]], stops])
    source = np.concatenate([kept, np.full(len(stops), -1)])[np.argsort(owner, kind="stable")]
    # A stop is a copy of one more row, placed after the last.
    bounds = np.append(problem.first, problem.first[-1] + 1)
    first, outcomes = gather(bounds, source % len(problem.first))
    renumber = np.append(node, node.max() + 1).astype(np.int32)
    merged = replace(
        problem,
        rows=offsets(np.bincount(owner)),
        first=first,
        probability=np.append(problem.probability, 1.0)[outcomes],
        successor=renumber[np.append(problem.successor, problem.size)[outcomes]],
        payoff=np.append(problem.payoff, 0.0)[outcomes],
    )
    return Collapsed(problem, merged, node, source, inside)


def require_finite(problem: BellmanProblem) -> None:
    """Refuse a collapsed problem whose structure alone shows a value that is not finite."""
    if problem.ends.all():
        return
    if problem.lingers:
        gains = (problem.reward >= problem.rounding * problem.moments[1]) & ~problem.ends
        if (problem.reward[gains] > 0).any():
            inside = end_components(problem, gains)[0]
            if (problem.reward[inside] > 0).any():
                raise Unbounded(owners(problem, inside), GAINING)
    trapped = cannot_end(problem)
    if trapped.any():
        raise Unbounded(trapped, TRAPPED)


def refuse_gains(problem: BellmanProblem, choice: Ints, v: Floats) -> None:
    """Refuse the problem if the choice has a closed class that gains between two visits to one node."""
    chain = problem.following(problem.weights(choice))
    closed, label = end_components(chain, np.ones(chain.size, dtype=bool))
    # A class's best node is likely to be visited often, which keeps the laps short and the sums accurate.
    nodes = np.flatnonzero(closed)[np.argsort(-v[closed])]
    anchors = nodes[np.unique(label[nodes], return_index=True)[1]]
    goes_on = np.append(closed, False)
    goes_on[anchors] = False
    lap = replace(chain, successor=np.where(goes_on[chain.successor], chain.successor, chain.size))
    system, gain = LinearSolver(), np.zeros(chain.size)
    steps = system.solve(lap, closed.astype(float))[anchors]
    for _ in range(3):  # A large system is solved only to 1e-4 at a time.
        gain += system.solve(lap, np.where(closed, lap.advantage(gain)[0], 0))
        miss, slack = lap.advantage(gain)
        gaining = (steps > 0) & (gain[anchors] > 2 * steps * (abs(miss) + slack)[closed].max())
        if gaining.any():
            raise Unbounded(np.isin(label, label[anchors[gaining]]), GAINING)


def _pays_nothing(problem: BellmanProblem) -> Bools:
    """[row]: whether its expected reward is exactly zero. Rows that can end may be left out."""
    close = abs(problem.reward) <= problem.rounding * problem.moments[1] + UNDERFLOW
    if not (close & ~problem.ends).any():
        return np.zeros_like(close)
    free = ~np.logical_or.reduceat(problem.payoff != 0, problem.first[:-1])
    for row in np.flatnonzero(close & ~free & ~problem.ends):
        span = slice(problem.first[row], problem.first[row + 1])
        terms = zip(problem.probability[span], problem.payoff[span], strict=True)
        free[row] = sum(Fraction(p) * Fraction(r) for p, r in terms) == 0
    return free
