"""Averaged over every trajectory of an MDP, each reference return equals its exact operator."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdps
from checks import returns

STATES, ACTIONS, STEPS = 2, 2, 4
fractions = st.floats(0, 1)
seeds = st.integers(0, 2**32 - 1)
limits = st.integers(1, STEPS + 1)
few = settings(max_examples=15)


def world(seed, time_limit, off_policy=False):
    """A random MDP, with every stream of STEPS steps that it can make and the chance of each.

    An episode that terminates, or reaches the time limit, is followed by one that starts in state 0.
    """
    rng = np.random.default_rng(seed)
    state, action, next_state, ends = np.array(
        list(product(range(STATES), range(ACTIONS), *[range(2)] * 2))
    ).T
    chance = rng.dirichlet(np.ones(4), STATES * ACTIONS).ravel()
    reward = rng.normal(size=len(state))
    mdp = mdps.MDP.from_outcomes(
        state, action, next_state, chance, reward, ends.astype(bool), states=STATES, actions=ACTIONS
    )
    target = rng.dirichlet(np.ones(ACTIONS), STATES)
    behavior = rng.dirichlet(np.ones(ACTIONS), STATES) if off_policy else target
    v = rng.normal(size=STATES)

    per_state = len(state) // STATES
    choices = np.indices((STATES, *[per_state] * STEPS)).reshape(STEPS + 1, -1)
    here, age, rows, truncated = choices[0], 0, [], []
    for choice in choices[1:]:
        row = here * per_state + choice
        timed_out = np.broadcast_to(age + 1 == time_limit, row.shape)
        over = (ends[row] == 1) | timed_out
        here, age = np.where(over, 0, next_state[row]), np.where(over, 0, age + 1)
        rows.append(row)
        truncated.append(timed_out)
    rows = np.array(rows)
    weight = (behavior[state, action] * chance)[rows].prod(axis=0)
    return SimpleNamespace(
        mdp=mdp,
        target=target,
        behavior=behavior,
        v=v,
        horizon=min(time_limit, STEPS),
        rewards=reward[rows],
        values=v[state[rows]],
        next_values=v[next_state[rows]],
        endings=(ends[rows], np.array(truncated)),
        ratios=(target / behavior)[state, action][rows],
        mean=lambda samples: np.bincount(choices[0], weight * samples[0]),
    )


def backed_up(w, gamma, times):
    v = w.v
    for _ in range(times):
        v = mdps.backup_v(w.mdp, v, w.target, gamma)
    return v


def lambda_operator(w, gamma, lam):
    """(1 - λ) Σ λ^(n-1) Tⁿ v, with all the weight that is left on the longest return."""
    shorter = sum((1 - lam) * lam ** (n - 1) * backed_up(w, gamma, n) for n in range(1, w.horizon))
    return shorter + lam ** (w.horizon - 1) * backed_up(w, gamma, w.horizon)


@few
@given(seeds, limits, fractions, st.integers(1, STEPS + 2))
def test_the_mean_n_step_return_is_n_backups(seed, time_limit, gamma, n):
    w = world(seed, time_limit)
    sampled = returns.n_step_return(w.rewards, w.next_values, *w.endings, gamma, n)
    assert w.mean(sampled) == pytest.approx(backed_up(w, gamma, min(n, w.horizon)), abs=1e-12)


@few
@given(seeds, limits, fractions, fractions)
def test_the_mean_lambda_return_and_advantage_follow_the_lambda_operator(seed, time_limit, gamma, lam):
    w = world(seed, time_limit)
    exact = lambda_operator(w, gamma, lam)
    sampled = returns.lambda_return(w.rewards, w.next_values, *w.endings, gamma, lam)
    advantages = returns.gae(w.rewards, w.values, w.next_values, *w.endings, gamma, lam)
    assert w.mean(sampled) == pytest.approx(exact, abs=1e-12)
    assert w.mean(advantages) == pytest.approx(exact - w.v, abs=1e-12)
    assert advantages + w.values == pytest.approx(sampled, abs=1e-12)


@few
@given(seeds, limits, fractions, fractions, st.floats(0.1, 3), st.floats(0.1, 3))
def test_the_mean_v_trace_target_is_the_v_trace_operator(seed, time_limit, gamma, lam, rho_bar, c_bar):
    w = world(seed, time_limit, off_policy=True)
    mdp = w.mdp
    q = mdps.backup_q(mdp, np.repeat(w.v[:, None], ACTIONS, axis=1), w.target, gamma)
    errors = (np.minimum(rho_bar * w.behavior, w.target) * (q - w.v[:, None])).sum(axis=1)
    carry = np.zeros((STATES, STATES))
    traced = lam * np.minimum(c_bar * w.behavior, w.target).ravel()[mdp.pair]
    np.add.at(
        carry, (mdp.pair // ACTIONS, mdp.next_state), gamma * traced * mdp.probability * ~mdp.terminated
    )
    exact = w.v + sum(np.linalg.matrix_power(carry, k) @ errors for k in range(w.horizon))
    sampled = returns.v_trace(
        w.rewards, w.values, w.next_values, *w.endings, w.ratios, gamma, lam, rho_bar, c_bar
    )
    assert w.mean(sampled) == pytest.approx(exact, abs=1e-12)


def test_a_chain_paying_1_10_100_with_each_kind_of_ending():
    rewards, next_values, none, middle = [1, 10, 100], [2, 20, 200], [0, 0, 0], [0, 1, 0]
    n_step = returns.n_step_return
    assert n_step(rewards, next_values, none, none, 0.5, 2).tolist() == [1 + 5 + 5, 10 + 50 + 50, 100 + 100]
    assert n_step(rewards, next_values, middle, none, 0.5, 3).tolist() == [1 + 5, 10, 100 + 100]
    assert n_step(rewards, next_values, none, middle, 0.5, 3).tolist() == [1 + 5 + 5, 10 + 10, 100 + 100]
    assert n_step(rewards, next_values, middle, middle, 0.5, 3).tolist() == [1 + 5, 10, 100 + 100]


def test_the_value_after_termination_is_never_read():
    advantages = returns.gae([1, 1], [0, 0], [np.nan, 2], [True, False], [False, False], 0.5, 0.5)
    assert advantages.tolist() == [1, 2]


def test_shapes_that_would_broadcast_are_refused():
    with pytest.raises(mdps.InputError, match=r"rewards \(2,\), next_values \(2, 1\)"):
        returns.lambda_return([1, 2], [[1], [2]], [0, 0], [0, 0], 0.9, 0.9)
