"""Seconds to v* within 1e-6, loading apart: tdcheck beside QuantEcon and stormpy, where installed.

    python -m benchmarks solvers                  the six held-out families
    python -m benchmarks solvers development      the families that it was tuned on
    python -m benchmarks solvers NAME ...

Every answer is checked against a solution proven to 1e-8. The peers' figure is their fastest correct one.
"""

import sys
import time
from functools import partial
from importlib.util import find_spec
from itertools import product

import numpy as np
from scipy.sparse import csr_matrix
from scipy.stats import gmean

from benchmarks.solver_families import PROBLEMS
from benchmarks.solver_held_out import HELD_OUT
from mdps import backup_max, solve

TOLERANCE = 1e-6


def absorbing(mdp):
    """Transitions [pair, state], rewards and states, with one more state and pair that stand for the end."""
    end, pairs = mdp.n_states, mdp.available.size
    columns = np.append(np.where(mdp.terminated, end, mdp.next_state), end)
    matrix = csr_matrix(
        (np.append(mdp.probability, 1), (np.append(mdp.pair, pairs), columns)), (pairs + 1, end + 1)
    )
    reward = np.bincount(mdp.pair, mdp.probability * mdp.reward, pairs + 1)
    state = np.arange(pairs + 1) // mdp.n_actions
    return (matrix, reward, state) if mdp.terminated.any() else (matrix[:-1, :-1], reward[:-1], state[:-1])


def quantecon_settings(mdp, gamma):
    if gamma == 1:
        return
    from quantecon.markov import DiscreteDP

    matrix, reward, state = absorbing(mdp)
    problem = DiscreteDP(reward, matrix, gamma, state, np.arange(len(state)) % mdp.n_actions)
    for k in 5, 20, 80:
        run = partial(problem.solve, "mpi", epsilon=2 * TOLERANCE, max_iter=10**6, k=k)
        yield f"QuantEcon, modified policy iteration, k = {k}", run, lambda result: result.v
    if matrix.shape[1] <= 5000:  # Beyond that, its linear solves take far longer than its sweeps.
        rows = matrix.toarray() if matrix.nnz > np.prod(matrix.shape) / 4 else matrix
        problem = DiscreteDP(reward, rows, gamma, state, np.arange(len(state)) % mdp.n_actions)
        yield "QuantEcon, policy iteration", partial(problem.solve, "pi"), lambda result: result.v


def stormpy_settings(mdp, gamma):
    import stormpy
    from stormpy import datastructures, environments, models

    matrix, reward, state = absorbing(mdp)
    size, entries = matrix.shape[1], matrix.tocoo()
    builder = datastructures.SparseMatrixBuilder[float](force_dimensions=False, has_custom_row_grouping=True)
    groups = np.searchsorted(state, np.arange(size)).tolist()
    builder.add_next_values(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), groups)
    labels = models.StateLabeling(size)
    for label, marked in ("init", 0), ("end", size - 1):
        labels.add_label(label)
        labels.add_label_to_state(label, marked)
    sign = -1 if gamma == 1 else 1  # Undiscounted rewards must not be negative, so minimize the cost.
    rewards = {"": models.SparseRewardModel[float](None, (sign * reward).tolist())}
    model = models.SparseMdp[float](
        models.SparseModelComponents[float](builder.build(*matrix.shape, size), labels, rewards)
    )
    formula = stormpy.parse_property('Rmin=? [F "end"]' if gamma == 1 else f"Rmax=? [Cdiscount={gamma}]")
    environment = stormpy.Environment()
    solver = environment.solver().min_max()
    for method, precision in product(["VALUE_ITERATION", "TOPOLOGICAL"], [1e-6, 1e-9, 1e-12]):
        solver.method = getattr(environments.MinMaxMethod, method)
        solver.precision = stormpy.Rational(precision)
        run = partial(stormpy.model_checking, model, formula, environment=environment)
        name = f"stormpy, {method.lower().replace('_', ' ')}, precision {precision:g}"
        yield name, run, lambda result: sign * np.array(result.get_value_vector())


PEERS = {"quantecon": quantecon_settings, "stormpy": stormpy_settings}


def seconds(run, values, exact):
    """The best of up to seven runs, or infinity if an answer is wrong. The first may include compiling."""
    times = []
    while len(times) < 7 and sum(times[1:]) < 1 and sum(times) < 5:
        started = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - started)
        if not abs(values(result)[: len(exact)] - exact).max() <= TOLERANCE:
            return np.inf
    return min(times)


def compare(mdp, gamma):
    exact = solve(mdp, gamma, tolerance=1e-8)
    assert abs(backup_max(mdp, exact.q, gamma) - exact.q).max() <= 2e-8
    ours = seconds(partial(solve, mdp, gamma, tolerance=TOLERANCE), lambda solution: solution.v, exact.v)
    settings = (setting for peer, offer in PEERS.items() if find_spec(peer) for setting in offer(mdp, gamma))
    timed = [(seconds(run, values, exact.v), name) for name, run, values in settings]
    return ours, *min([(np.inf, "(none correct)"), *timed])


def main(names=()):
    print("| problem | γ | tdcheck, s | fastest peer, s | ratio | peer setting |")
    print("| --- | --- | --- | --- | --- | --- |")
    ratios = []
    for name in PROBLEMS if names == ["development"] else names or HELD_OUT:
        build, gammas = (PROBLEMS | HELD_OUT)[name]
        mdp = build()
        for gamma in gammas:
            ours, theirs, setting = compare(mdp, gamma)
            if theirs < np.inf:
                ratios.append(theirs / ours)
            print(
                f"| {name} | {gamma} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f} | {setting} |",
                flush=True,
            )
    print(f"\nLowest ratio {min(ratios, default=np.nan):.1f}; geometric mean {gmean(ratios):.1f}.")


if __name__ == "__main__":
    main(sys.argv[1:])
