"""The error bound holds, and the policy earns the value, by exact rational arithmetic."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdps import InputError, evaluate, solve
from mdps.solvers.certificate import Gains, residual_bound
from mdps.solvers.problem import BellmanProblem
from mdps.solvers.sweeps import Estimate
from tests.solvers import rational
from tests.solvers.builders import END, awkward_mdps, table
from tests.strategies import small_mdps

METHODS = ["auto", "value-iteration", "policy-iteration", "modified-policy-iteration"]


def examples(count):
    return settings(max_examples=count)


def assert_proven(solution, v):
    assert rational.error(solution, v) <= solution.error_bound
    earned = rational.Chain(solution.mdp, solution.probabilities, solution.gamma).v
    assert max(abs(a - Fraction(b)) for a, b in zip(earned, solution.v, strict=True)) <= solution.error_bound


@examples(300)
@given(awkward_mdps(), st.sampled_from([0.0, 0.0, 0.0, 0.1]))
def test_undiscounted_answers_are_proven_and_refusals_are_true(mdp, epsilon):
    v, gain = rational.optimum(mdp, 1, epsilon)
    try:
        solution = solve(mdp, 1, epsilon=epsilon)
    except InputError as error:
        if "never ends" in str(error):
            assert None in v
        elif "collect reward for ever" in str(error):
            assert gain > 0
        else:
            assert "average zero" in str(error)
            assert abs(gain) < 1e-9
    else:
        assert None not in v
        assert gain < 0
        assert_proven(solution, v)


@examples(100)
@given(awkward_mdps(), st.sampled_from([0, 0.5, 0.99, 1 - 1e-6]), st.sampled_from([0, 0, 0.3, 1]))
def test_discounted_answers_are_proven_and_tight(mdp, gamma, epsilon):
    solution = solve(mdp, gamma, epsilon=epsilon)
    assert_proven(solution, rational.optimum(mdp, gamma, epsilon)[0])
    assert solution.error_bound <= 1e-8 * max(abs(solution.v).max(), abs(mdp.reward).max(), 1e-200)


@pytest.mark.parametrize("method", METHODS)
@examples(25)
@given(
    mdp=small_mdps(max_states=3),
    tolerance=st.sampled_from([1.0, 1e-3, 1e-9]),
    epsilon=st.sampled_from([0, 0.2]),
)
def test_every_method_meets_its_tolerance(method, mdp, tolerance, epsilon):
    solution = solve(mdp, 0.9, epsilon=epsilon, method=method, tolerance=tolerance)
    assert solution.error_bound <= tolerance
    assert_proven(solution, rational.optimum(mdp, 0.9, epsilon)[0])


@examples(100)
@given(awkward_mdps(), st.sampled_from([0.9, 1, 1]), st.integers(0, 99))
def test_evaluation_is_proven(mdp, gamma, seed):
    rng = np.random.default_rng(seed)
    weight = mdp.available * rng.random(mdp.available.shape)
    weight[weight < weight.max(axis=1, keepdims=True) / 2] = 0
    policy = weight / np.maximum(weight.sum(axis=1, keepdims=True), 1e-9)
    v = rational.Chain(mdp, policy, gamma).v
    if None in v:
        with pytest.raises(InputError, match="never ends"):
            evaluate(mdp, policy, gamma)
    else:
        assert_proven(evaluate(mdp, policy, gamma), v)


@examples(100)
@given(small_mdps(max_states=3), st.sampled_from([0.7, 1]), st.integers(0, 99))
def test_the_certificate_covers_a_wrong_estimate(mdp, gamma, seed):
    exact, gain = rational.optimum(mdp, gamma)
    rng, problem = np.random.default_rng(seed), BellmanProblem.of(mdp, gamma)
    v = np.array([float(x or 0) for x in exact[:-1]]) + rng.normal(size=problem.size) * 0.01
    q, error = problem.backup(problem.reward, v), problem.rounding * problem.moments[1]
    estimate = Estimate(v, problem.best(q), np.inf, "", 1)
    gains = Gains.of(problem, q, error, estimate)
    with np.errstate(all="ignore"):
        bound = min(gains.bound(w) for w in [None, abs(v) + 1, 1 + rng.random(problem.size)])
        bound = min(bound, residual_bound(problem, q, error, estimate))
    if None in exact or gain >= 0:
        assert bound == np.inf
    else:
        assert max(abs(Fraction(a) - b) for a, b in zip(v, exact[:-1], strict=True)) <= bound
        assert gamma == 1 or bound < 1


@examples(80)
@given(awkward_mdps(), st.sampled_from([None, 0.01, 1.0]), st.sampled_from(METHODS[::3]))
def test_games_that_pay_only_at_the_end_are_proven(mdp, tolerance, method):
    mdp = replace(mdp, reward=mdp.terminated * (1 + np.sign(mdp.reward) / 100))
    try:
        solution = solve(mdp, 1, method=method, tolerance=tolerance)
    except InputError as error:
        assert "converges too slowly" in str(error)
    else:
        assert_proven(solution, rational.optimum(mdp, 1)[0])


@pytest.mark.parametrize("reward", [1e-9, 1.0, -1e9, 1e9])
def test_a_leak_of_one_in_a_million_keeps_eleven_digits(reward):
    mdp = table(("a", "go", "b", 1, reward), ("b", "go", "a", 1 - 1e-6, reward), ("b", "go", END, 1e-6, 0))
    solution = solve(mdp, 1)
    assert_proven(solution, rational.optimum(mdp, 1)[0])
    assert solution.error_bound < 2e-11 * abs(solution.start_value)


def test_a_cheap_cycle_is_told_from_zero_beside_huge_values():
    mdp = table(("a", "wait", "b", 1, 1e-9), ("b", "wait", "a", 1, -2e-9), ("a", "leave", END, 1, -1e9))
    solution = solve(mdp, 1)
    assert_proven(solution, rational.optimum(mdp, 1)[0])
