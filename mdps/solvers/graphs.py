"""What can lead where, whatever the probabilities are. These answers involve no rounding."""

import numpy as np

from mdps.arrays import Bools, Ints
from mdps.solvers import kernels
from mdps.solvers.problem import BellmanProblem

_PASSES = 4  # Twice each way
_DENSE = 64  # Up to this many nodes, a dense closure is quicker than importing SciPy.


def owners(problem: BellmanProblem, rows: Bools) -> Bools:
    """[node]: whether it has one of these rows."""
    nodes = np.zeros(problem.size, dtype=bool)
    nodes[problem.node[rows]] = True
    return nodes


def distance(problem: BellmanProblem, goals: Bools, allowed: Bools | None = None) -> Ints:
    """[node]: the fewest steps in which the allowed rows can reach a goal node, or -1."""
    if allowed is None:
        allowed = np.ones(len(problem.node), dtype=bool)
    return _search_back(problem, allowed, (~goals).astype(np.int64))


def cannot_end(problem: BellmanProblem) -> Bools:
    """[node]: whether no rows at all lead from it to the end of the episode."""
    if problem.large:  # In most numberings a few passes reach every node, for a tenth of a search's cost.
        marked = np.append(np.zeros(problem.size, dtype=bool), True)
        first, _, successor = problem.table
        kernels.compiled(kernels.spread_back)(
            kernels.unsigned(problem.rows), first, successor, marked, _PASSES
        )
        if marked.all():
            return ~marked[:-1]
    return distance(problem, owners(problem, problem.ends)) < 0


def approach(problem: BellmanProblem, goals: Bools, allowed: Bools | None = None) -> Ints:
    """[node]: an allowed row, such that following them is sure to come to one of the rows `goals`."""
    depth = np.append(distance(problem, owners(problem, goals), allowed), -1)
    after = depth[problem.successor]
    nearer = np.minimum.reduceat(after, problem.first[:-1]) < depth[problem.node]
    if allowed is not None:
        nearer &= allowed
    # Any row that can come nearer will do in theory, but a poor one takes exponentially long.
    return problem.best(np.where(goals | nearer, -problem.expect(after.astype(float)), -np.inf))


def end_components(problem: BellmanProblem, allowed: Bools) -> tuple[Bools, Ints]:
    """The allowed rows that a policy can repeat for ever, and a label for each node.

    Nodes share a label when those rows lead from each to the other.
    """
    inside = allowed & ~problem.ends
    label: Ints = np.arange(problem.size)
    if not inside.any():
        return inside, label
    tail, starts = problem.node[problem.row], problem.first[:-1]
    waits = inside & np.logical_and.reduceat(problem.successor == tail, starts)
    if problem.stages and problem.stages.acyclic:
        return waits, label
    inside &= ~waits
    while True:
        # Dropping every row that risks a dead end keeps a long chain from losing just one node a pass.
        need = np.bincount(problem.node[inside], minlength=problem.size)
        dead = np.append(_search_back(problem, inside, need) >= 0, True)
        inside &= ~np.logical_or.reduceat(dead[problem.successor], starts)
        edges = inside[problem.row]
        label = _strong_components(problem.size, tail[edges], problem.successor[edges])
        leaves = np.logical_or.reduceat(np.append(label, -1)[problem.successor] != label[tail], starts)
        if not (inside & leaves).any():
            return inside | waits, label
        inside &= ~leaves


def _search_back(problem: BellmanProblem, allowed: Bools, need: Ints) -> Ints:
    if not problem.large:
        return kernels.search_back(problem.node, problem.first, problem.successor, allowed, need)
    first, _, successor = problem.table
    return np.asarray(kernels.compiled(kernels.search_back)(problem.node, first, successor, allowed, need))


def _strong_components(size: int, tails: Ints, heads: Ints) -> Ints:
    if not len(tails):
        return np.arange(size)
    if size <= _DENSE:
        reach = np.eye(size, dtype=np.float32)
        reach[tails, heads] = 1
        for _ in range(size.bit_length()):
            reach = np.sign(reach @ reach)
        return np.asarray((reach * reach.T).argmax(axis=1))
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    graph = csr_array((np.ones(len(tails)), (tails, heads)), shape=(size, size))
    return connected_components(graph, connection="strong")[1]
