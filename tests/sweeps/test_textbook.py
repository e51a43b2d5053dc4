"""The examples from Sutton and Barto (2018). The expected numbers are read off the book's figures."""

from pathlib import Path

import pandas as pd
import pytest

import tdcheck
from checks.sweeps import sweep
from checks.sweeps.grid import read_toml

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples/textbook"


def swept(name):
    result = sweep(read_toml(EXAMPLES / f"{name}.toml"))
    assert {cell.status for cell in result.cells} == {"done"}
    assert list(tdcheck.figures(result)) == ["plot"]
    return result


def curves(name, measure):
    return [cell.curves[measure].mean(axis=0) for cell in swept(name).cells]


def means(name, measure, *settings):
    return pd.DataFrame(swept(name).rows()).groupby(list(settings))[measure].mean()


def test_td_beats_monte_carlo_on_the_random_walk():
    errors = curves("example-6.2", "rms-error")
    td, monte_carlo = errors[:3], errors[3:]
    assert td[0][-1] == pytest.approx(0.035, abs=0.01)
    assert max(curve[24] for curve in td) < min(curve[24] for curve in monte_carlo)


def test_sarsa_earns_more_on_the_cliff():
    sarsa, q_learning = (curve[-40:].mean() for curve in curves("example-6.6", "reward"))
    assert (sarsa, q_learning) == pytest.approx((-25, -50), abs=5)


def test_q_learning_goes_left_and_double_q_does_not():
    q_learning, double = curves("example-6.7", "first-action-share")
    assert q_learning.max() > 0.85 and double.max() < 0.6
    assert (q_learning[-20:].mean(), double[-20:].mean()) == pytest.approx((0.12, 0.07), abs=0.03)


def test_expected_sarsa_needs_no_small_step_on_the_cliff():
    reward = means("figure-6.3", "mean_reward", "episodes", "agent", "alpha")
    assert reward[100_000, "expected-sarsa"].tolist() == pytest.approx([-20] * 10, abs=2)
    assert reward[100_000, "q-learning"].tolist() == pytest.approx([-50] * 10, abs=3)
    assert reward[100_000, "sarsa", 1.0] < -100
    assert (reward[100, "expected-sarsa"] > reward[100, "sarsa"]).all()


def test_a_middling_n_is_best():
    error = means("figure-7.2", "mean_rms_error", "n", "alpha")
    assert (error.idxmin()[0], error.min()) == (4, pytest.approx(0.27, abs=0.015))


def test_planning_solves_the_maze_in_fewer_episodes():
    lengths = curves("figure-8.2", "length")
    none, some, much = ((curve < 25).argmax() + 1 for curve in lengths)
    assert much <= 4 and much < some <= 8 and 20 <= none <= 35


def test_the_online_lambda_return_is_a_little_better_than_the_offline_one():
    error = means("figure-12.8", "mean_rms_error", "label", "lambda", "alpha")
    assert error["online"].min() == pytest.approx(0.25, abs=0.015)
    assert error["online"].min() < error["offline"].min() == pytest.approx(0.265, abs=0.015)
