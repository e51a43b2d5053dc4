"""The exact model of bounded random delays, against what the event loop really does."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import mdps
from checks.statistics import mean_interval
from checks.timing import compare, grid
from harness import Experiment, Learner, Timing, custom_rule, run
from tests.strategies import small_mdps

TIMINGS = {
    "within the cycle": Timing(cycle=4, action_delay="randint(0, 5)"),
    "a sum of three": Timing(
        cycle=5, observation_delay="randint(0, 2)", choose="binom(2, 0.5)", update="uniform(0, 2)"
    ),
    "overtaking": Timing(cycle=2, action_delay="randint(0, 7)"),
    "always late": Timing(cycle=2, observation_delay="randint(2, 4)", choose=1, action_delay="randint(0, 3)"),
}


def matching():
    """Each tick pays for matching a state that seldom flips, so every tick of delay costs something."""
    state, action, flips = np.indices((2, 2, 2))
    columns = state, action, state ^ flips, np.where(flips, 0.15, 0.85), state == action
    return mdps.MDP.from_outcomes(*columns, states=2, actions=2, start=1)


def following(mdp, timing, policy, time_limit):
    return Experiment(mdp, Learner("td0-v", policy=policy), 0.7, timing=timing, time_limit=time_limit)


def cycles(trace):
    """(state, action, next state) for each cycle that did not end its episode."""
    chosen = [event for event in trace if event.kind == "choose"]
    return [(a.state, a.action, b.state) for a, b in pairwise(chosen) if a.episode == b.episode]


@pytest.mark.parametrize(
    ("name", "engine", "steps"),
    [
        ("within the cycle", "simpy", 1500),
        *(pytest.param(name, "simpy", 15_000, marks=pytest.mark.slow) for name in TIMINGS),
        *(pytest.param(name, "compiled", 10**6, marks=pytest.mark.slow) for name in TIMINGS),
    ],
)
def test_measured_returns_agree_with_the_exact_value_and_not_with_one_tick_more(name, engine, steps):
    timing = TIMINGS[name]
    experiment = following(matching(), timing, "optimal", 60 // timing.cycle)
    result = run(experiment, steps, seeds=12, engine=engine)
    measured = mean_interval(result.mean_return, risk=1e-3)
    assert experiment.why_inexact is None
    assert mdps.solve(experiment.seen, experiment.discount).start_value in measured
    later = {ticks + 1: chance for ticks, chance in experiment.delayed.reaction.items()}
    wrong = mdps.delayed(experiment.mdp, 0.7, cycle=timing.cycle, reaction=later)
    assert mdps.solve(wrong.mdp, wrong.gamma).start_value not in measured


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[] if name == "overtaking" else [pytest.mark.slow]) for name in TIMINGS]
)
def test_the_event_loop_moves_between_joint_states_with_the_exact_probabilities(name):
    experiment = following(matching(), TIMINGS[name], "uniform", 50)
    counts = Counter(cycles(run(experiment, 8000, trace=True).traces[0]))
    tried = Counter((state, action) for state, action, _ in counts.elements())
    expected = Counter()
    for pair, times in tried.items():
        for probability, next_state, *_ in experiment.seen.outcomes(*pair):
            expected[*pair, next_state] += times * probability
    assert counts.keys() <= expected.keys()
    statistic = sum((counts[cycle] - mean) ** 2 / mean for cycle, mean in expected.items())
    assert stats.chi2.sf(statistic, len(expected) - len(tried)) > 1e-3


@settings(max_examples=10)
@given(small_mdps(every_action=True, max_states=3), st.integers(1, 3), st.integers(0, 3), st.integers(2, 3))
def test_every_simulated_cycle_is_an_outcome_of_the_exact_mdp(mdp, cycle, shortest, values):
    timing = Timing(cycle=cycle, action_delay=f"randint({shortest}, {shortest + values})")
    experiment = following(mdp, timing, "uniform", 20)
    for state, action, next_state in cycles(run(experiment, 150, trace=True).traces[0]):
        assert next_state in [outcome[1] for outcome in experiment.seen.outcomes(state, action)]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ({"action_delay": "poisson(1)"}, "the action delay has no upper bound"),
        ({"update": "randint(0, 6)"}, "can still be busy"),
        ({"observation_delay": "randint(0, 9)"}, "can hold back the next"),
        ({"action_delay": "binom(200, 0.01)"}, "too large"),
    ],
)
def test_a_timing_with_no_exact_model_is_measured_and_not_judged(times, cause):
    base = Experiment("emergency-stop", "q-learning", 0.5, timing=Timing(cycle=4, **times))
    result = compare(grid(base, order=["update-first", "act-first"]), steps=60, seeds=2)
    setting = result.settings[0]
    assert setting.optimal is setting.exact is setting.verdict is result.correct is None and setting.measured
    assert cause in setting.notes[0].message


@pytest.mark.slow
def test_learning_passes_under_delays_longer_than_a_cycle():
    base = Experiment(matching(), "q-learning", 0.8, timing=Timing(cycle=2))
    result = compare(grid(base, action_delay=[2, "randint(1, 6)"]))
    assert [setting.verdict for setting in result.settings] == ["pass", "pass"]


@pytest.mark.slow
def test_a_rule_that_discounts_by_the_tick_fails_under_a_random_delay():
    def by_the_tick(q, reward, discount, next_state, next_action):
        return reward + 0.8 * max(q[next_state])

    learner = Learner(custom_rule(by_the_tick, like="q-learning"))
    base = Experiment(matching(), learner, 0.8, timing=Timing(cycle=2, action_delay="randint(1, 6)"))
    result = compare(grid(base, order=["update-first", "act-first"]), steps=100, seeds=2, engine="simpy")
    assert [setting.verdict for setting in result.settings] == ["fail", "fail"]


def test_solve_takes_a_distribution(cli):
    options = "delay-example", "--gamma", 0.95, "--cycle", 4, "--json"
    found = cli("solve", *options, "--reaction", "randint(0, 3)", "--action-delay", 1).json
    model = mdps.delayed(mdps.load("delay-example"), 0.95, cycle=4, reaction="randint(1, 4)")
    assert found["start_value"] == pytest.approx(mdps.solve(model.mdp, model.gamma).start_value)
    refused = cli("solve", *options, "--reaction", "poisson(2)")
    assert refused.status == 2 and "no upper bound" in refused.err
