"""The compiled and sparse paths, against the plain backups and closed forms."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

import mdps
from mdps import InputError, backup_q, evaluate, solve
from mdps.solvers import kernels, problem, zero_reward_components
from tests.solvers import rational
from tests.solvers.builders import arrays, awkward_mdps, corridor, random_walk, scattered


@pytest.fixture(autouse=True)
def compile_sooner(monkeypatch):
    monkeypatch.setattr(problem, "LARGE", 1000)
    monkeypatch.setattr(kernels, "PER_THREAD", 4000)


@pytest.mark.parametrize("epsilon", [0, 0.1])
@pytest.mark.parametrize(
    ("mdp", "gamma"),
    [
        (scattered(1000, 0), 0.999),
        (scattered(1000, 1, exits=2), 1),
        (corridor(700), 0.99),
        (corridor(700, 0.5), 1),
    ],
)
def test_the_answer_is_a_fixed_point_that_the_policy_earns(mdp, gamma, epsilon):
    solution = solve(mdp, gamma, epsilon=epsilon, tolerance=1e-7)
    backed_up = backup_q(mdp, solution.q, mdps.epsilon_greedy(mdp, solution.q, epsilon), gamma)
    assert abs(backed_up - solution.q).max() <= 2 * solution.error_bound <= 2e-7
    earned = evaluate(mdp, solution.probabilities, gamma)
    assert abs(earned.v - solution.v).max() <= solution.error_bound + earned.error_bound


@pytest.mark.parametrize(("mdp", "most"), [(scattered(1000, 0), 15), (corridor(3000), 40)])
def test_the_default_needs_few_iterations_and_no_linear_solve(mdp, most):
    solution = solve(mdp, 0.999, tolerance=1e-6)
    assert solution.method == "modified-policy-iteration"
    assert solution.iterations <= most


@pytest.mark.parametrize("flipped", [False, True])
def test_a_machine_that_wears_needs_no_linear_solve_in_either_numbering(flipped):
    # It wears with chance 0.3 and pays for its wear, or is renewed for 1000: shallow, but slow to mix.
    wear, renews = np.arange(600)[:, None, None], np.arange(2)[:, None]
    after, cost = np.minimum(wear * (1 - renews) + np.arange(2), 599), wear / 60 + 1000 * renews
    after = after[::-1] if flipped else after
    mdp = arrays(599 - after if flipped else after, [0.7, 0.3], -(cost[::-1] if flipped else cost))
    solution = solve(mdp, 0.999, tolerance=1e-6)
    assert solution.method == "modified-policy-iteration"
    assert abs(solution.v - solve(mdp, 0.999, method="policy-iteration").v).max() <= 2e-6


def test_threads_do_not_change_the_bits(monkeypatch):
    mdp = scattered(1000, 2)
    shared = solve(mdp, 0.99)
    monkeypatch.setattr(kernels, "PER_THREAD", 10**9)
    assert np.array_equal(solve(mdp, 0.99).q, shared.q)


def test_a_long_random_walk():
    solution = solve(random_walk(5000), 1)
    assert abs(solution.v - np.arange(1, 5001) / 5001).max() <= solution.error_bound < 1e-10


def test_a_gaining_cycle_far_from_the_exit_is_found():
    with pytest.raises(InputError, match="collect reward for ever"):
        solve(corridor(700, bonus=9, slip=0), 1)


def test_a_large_zero_reward_component_is_crossed_promptly():
    after = np.arange(900)[:, None, None] + np.array([[-1, 1], [1, -1]])
    mdp = arrays(after.clip(0, 899), [0.9, 0.1], 1.0 * (after == 900), after == 900)
    assert not zero_reward_components(mdp).any()
    waiting = np.concatenate([after, after[:, :1, [0, 0]]], axis=1)  # and a sure step left
    mdp = arrays(waiting.clip(0, 899), [0.9, 0.1], 1.0 * (waiting == 900), waiting == 900)
    assert zero_reward_components(mdp).all()
    solution = solve(mdp, 1)
    assert solution.v == pytest.approx(1)
    assert (solution.policy == 1).all()


@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(awkward_mdps(), st.sampled_from([0.9, 0.9999, 1]))
def test_awkward_problems_fare_the_same_when_compiled(monkeypatch, mdp, gamma):
    def outcome(large):
        monkeypatch.setattr(problem, "LARGE", large)
        try:
            return solve(mdp, gamma)
        except InputError:
            return None

    plain, compiled = outcome(large=1000), outcome(large=0)
    assert (plain is None) == (compiled is None)
    if compiled:
        exact = rational.optimum(mdp, gamma)[0]
        errors = [abs(Fraction(value) - right) for value, right in zip(compiled.v, exact, strict=False)]
        assert max(errors) <= compiled.error_bound


@pytest.mark.parametrize("gamma", [0.9, 1])
def test_a_problem_with_no_cycle_takes_one_sweep_in_any_numbering(gamma):
    # A ladder: climb one rung with chance 1/2 for 1, or surely for 3.
    rung = np.random.default_rng(0).permutation(500)
    after = rung[:, None, None] + np.array([[0, 1], [1, 1]])
    mdp = arrays(np.argsort(rung)[after % 500], 0.5, [[-1.0], [-3.0]], after == 500)
    solution = solve(mdp, gamma)
    assert solution.method == "backward-induction"
    cost, kept = 1 / (1 - gamma / 2), gamma / (2 - gamma)  # Of one rung: its cost, and its discount.
    exact = -cost * np.cumsum(kept ** np.arange(500))[499 - rung]
    assert solution.v == pytest.approx(exact, abs=1e-9)


def test_a_small_cycle_deep_in_a_chain_is_one_stage():
    after = np.arange(1200)[:, None, None] + np.array([1, 1])
    after[7, 0, 1] = 0
    solution = solve(arrays(after % 1200, 0.5, -1.0, after == 1200), 1)
    assert solution.method == "backward-induction"
    assert solution.start_value == pytest.approx(
        -1200 - 8
    )  # The first eight steps are taken twice on average.


def test_states_that_cannot_end_are_refused_in_a_shuffled_chain():
    place = np.random.default_rng(0).permutation(1200)
    after = (place + np.where(place == 600, -1, 1))[:, None, None]
    with pytest.raises(InputError, match="never ends"):
        solve(arrays(np.argsort(place)[after % 1200], 1.0, -1.0, after == 1200), 1)


def test_a_numbering_that_follows_the_flow_needs_no_search(monkeypatch):
    monkeypatch.delattr(kernels, "search_back")
    after = (np.arange(2000)[:, None, None] + np.array([[1, 2], [3, 3]])) * np.array([[1, 1], [1, 0]])
    solution = solve(arrays(after % 2000, [0.99, 0.01], -1.0, after >= 2000), 1, tolerance=1e-6)
    assert solution.method == "modified-policy-iteration"


def test_slow_modes_are_extrapolated_away():
    # Three clusters that seldom meet. Backups alone shrink the differences between them by 0.997 a sweep.
    rng, cluster = np.random.default_rng(0), np.arange(900)[:, None, None] // 300
    after = (cluster + np.array([0, 0, 0, 1])) % 3 * 300 + rng.integers(300, size=(900, 1, 4))
    mdp = arrays(after, [0.333, 0.333, 0.333, 0.001], 1.0 * cluster)
    solution = solve(mdp, 0.999, method="modified-policy-iteration", tolerance=1e-6)
    moves = 0.999 * np.eye(3) + 0.001 * np.roll(np.eye(3), 1, axis=1)
    exact = np.linalg.solve(np.eye(3) - 0.999 * moves, np.arange(3))
    assert solution.v == pytest.approx(exact.repeat(300), abs=1e-6)
    assert solution.iterations < 20


def test_a_penalty_that_can_be_avoided_does_not_slow_the_sweeps():
    cell = np.arange(700)[:, None, None]
    after = cell + np.array([[1, -1], [-1, 1], [0, 0]])

    def solved(penalty):
        return solve(
            arrays(after.clip(0, 699), [0.8, 0.2], [[-1], [-1], [penalty]], after == 700), 1, tolerance=1e-3
        )

    assert solved(-1e8).iterations == solved(-1e5).iterations


@settings(suppress_health_check=list(HealthCheck))
@given(st.integers(0, 2**32 - 1), st.integers(1, 60), st.integers(1, 2))
def test_the_stages_are_scipy_s_strong_components_in_order(seed, size, degree):
    successor = np.random.default_rng(seed).integers(size + 1, size=size * degree, dtype=np.uint32)
    rows, order, bounds = np.arange(size + 1, dtype=np.uint64), np.empty(size, int), np.empty(size + 1, int)
    count = kernels.find_stages(rows, rows * np.uint64(degree), successor, size, order, bounds)
    stage = np.full(size + 1, -1)
    stage[order] = np.repeat(np.arange(count), np.diff(bounds[: count + 1]))
    tails = np.arange(size).repeat(degree)
    graph = csr_array((np.ones(len(tails)), (tails, successor.astype(int))), shape=(size + 1, size + 1))
    label = connected_components(graph, connection="strong")[1]
    assert np.array_equal(stage[:, None] == stage, label[:, None] == label)
    assert (stage[successor] <= stage[tails]).all()
