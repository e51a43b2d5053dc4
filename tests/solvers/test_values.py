"""Known values, a linear program as a second method, the backups, and bad input."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from scipy.optimize import linprog
from scipy.sparse import csr_array

import mdps
from mdps import InputError, backup_max, backup_q, backup_v, evaluate, solve
from tests.solvers.builders import END, corridor, scattered, table
from tests.solvers.test_bounds import METHODS, examples
from tests.strategies import small_mdps

CHOICE = table(
    ("a", "x", "b", 0.25, 4), ("a", "x", END, 0.75, -1), ("a", "y", "a", 1, 2), ("b", "y", "a", 1, -3)
)


def linear_program(mdp, gamma):
    """The least v with v(s) ≥ E[r + γ v(s')] for every pair."""
    shape = mdp.available.size, mdp.n_states
    flow = csr_array((gamma * mdp.probability * ~mdp.terminated, (mdp.pair, mdp.next_state)), shape=shape)
    flow -= csr_array((mdp.probability, (mdp.pair, mdp.pair // mdp.n_actions)), shape=shape)
    reward = np.bincount(mdp.pair, mdp.probability * mdp.reward, shape[0])
    bounds = [(0, 0) if terminal else (None, None) for terminal in mdp.terminal]
    return linprog(np.ones(mdp.n_states), flow, -reward, bounds=bounds).x


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("name", "gamma", "value"),
    [
        ("FrozenLake-v1", 0.99, 0.5420259320),
        ("FrozenLake-v1", 1, 14 / 17),
        ("CliffWalking-v1", 1, -13),
        ("Taxi-v4", 1, 7.93),
    ],
)
def test_gymnasium_start_values(name, gamma, value, method):
    solution = solve(mdps.load(f"gym:{name}"), gamma, method=method)
    assert solution.start_value == pytest.approx(value, abs=4e-11, rel=1e-11)
    assert method in ("auto", solution.method)


@examples(40)
@given(small_mdps())
def test_small_mdps_match_a_linear_program(mdp):
    assert solve(mdp, 0.95).v == pytest.approx(linear_program(mdp, 0.95), abs=1e-5)


@pytest.mark.parametrize("gamma", [0.99, 1])
@pytest.mark.parametrize("mdp", [scattered(150, 0, exits=1), scattered(650, 1, exits=2), corridor(800)])
def test_medium_mdps_match_a_linear_program(mdp, gamma):
    assert solve(mdp, gamma).v == pytest.approx(linear_program(mdp, gamma), abs=1e-5)


def test_backups_by_hand():
    q, policy = [[1, 5], [np.nan, 7], [np.nan, np.nan]], [[0.75, 0.25], [0, 1], [0, 0]]
    expected = [[0.25 + 0.125 * 7, 2 + 0.5 * 5], [np.nan, -3 + 0.5 * 5], [np.nan, np.nan]]
    np.testing.assert_allclose(backup_max(CHOICE, q, 0.5), expected)
    expected[0][1], expected[1][1] = 2 + 0.5 * 2, -3 + 0.5 * 2
    np.testing.assert_allclose(backup_q(CHOICE, q, policy, 0.5), expected)
    np.testing.assert_allclose(backup_v(CHOICE, [2, 7, 99], policy, 0.5), [0.75 * 1.125 + 0.25 * 3, -2, 0])


@examples(40)
@given(small_mdps())
def test_solutions_are_fixed_points_of_the_backups(mdp):
    uniform = mdps.uniform_policy(mdp)
    best, exploring, given = solve(mdp, 0.9), solve(mdp, 0.9, epsilon=0.3), evaluate(mdp, uniform, 0.9)
    greedy = mdps.epsilon_greedy(mdp, exploring.q, 0.3)
    np.testing.assert_allclose(backup_max(mdp, best.q, 0.9), best.q, atol=1e-9)
    np.testing.assert_allclose(backup_q(mdp, exploring.q, greedy, 0.9), exploring.q, atol=1e-9)
    np.testing.assert_allclose(backup_q(mdp, given.q, uniform, 0.9), given.q, atol=1e-9)
    np.testing.assert_allclose(backup_v(mdp, given.v, uniform, 0.9), given.v, atol=1e-9)
    assert (best.quantity, exploring.quantity, given.quantity) == ("q*", "q_ε", "q_π")


def test_the_policy_is_the_greedy_or_likeliest_action():
    assert solve(CHOICE, 0.5, epsilon=1).policy.tolist() == [1, 1, -1]
    assert evaluate(CHOICE, [[0.6, 0.4], [0, 1], [0, 0]], 0.5).policy.tolist() == [0, 1, -1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": 1.5}, "gamma must be"),
        ({"epsilon": -1}, "epsilon must be"),
        ({"method": "value-iterations"}, "did you mean 'value-iteration'"),
        *[({"tolerance": bad}, "tolerance must be") for bad in (0, -1, np.nan, np.inf, "1e-6", True)],
        ({"tolerance": 1e-20}, "beyond double precision .* best proven bound is"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        solve(CHOICE, **{"gamma": 0.9} | options)


def test_bad_tables():
    with pytest.raises(InputError, match=r"q has shape \(2,\)"):
        backup_max(CHOICE, [1, 2], 0.9)
    with pytest.raises(InputError, match="overflow"):
        solve(table(("a", "x", "a", 1, 1e308)), 0.9)


def test_a_method_that_cannot_get_there_gives_no_answer():
    mdp = table(("a", "go", "b", 1, 1), ("b", "go", "a", 1 - 1e-9, 1), ("b", "go", END, 1e-9, 0))
    with pytest.raises(InputError, match="converges too slowly"):
        solve(mdp, 1, method="modified-policy-iteration")


def test_small_problems_load_neither_numba_nor_scipy():
    script = (
        "import sys, gymnasium, mdps\n"
        "for name in 'FrozenLake8x8-v1', max(id for id in gymnasium.registry if id.startswith('Taxi')):\n"
        "    for gamma in 0.99, 1: mdps.solve(mdps.load('gym:' + name), gamma)\n"
        "assert not {'numba', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
