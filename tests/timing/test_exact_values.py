"""Returns simulated in SimPy, tick by tick, against the exact delayed MDP."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdps
from checks.statistics import mean_interval
from harness import Experiment, Learner, Timing, run
from mdps import MDP
from tests.strategies import small_mdps

CYCLE = 3
WAYS = {
    "costs": lambda ticks: (
        {"choose": min(ticks, 1), "update": min(ticks, CYCLE) - min(ticks, 1)}
        | {"action_delay": max(0, ticks - CYCLE)}
    ),
    "observation delay": lambda ticks: {"observation_delay": ticks},
    "action delay": lambda ticks: {"action_delay": ticks},
}


def following(mdp, gamma, timing, policy, time_limit, order="textbook"):
    return Experiment(
        mdp, Learner("td0-v", policy=policy), gamma, order=order, timing=timing, time_limit=time_limit
    )


@st.composite
def deterministic_mdps(draw):
    n, m = draw(st.integers(2, 5)), draw(st.integers(2, 3))
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    columns = np.arange(n)[:, None], np.arange(m), rng.integers(n, size=(n, m)), 1.0, rng.normal(size=(n, m))
    return MDP.from_outcomes(*columns, rng.random((n, m)) < 0.1, states=n, actions=m)


@settings(max_examples=30)
@given(deterministic_mdps(), st.integers(1, 4), st.sampled_from(["update-first", "act-first"]), st.data())
def test_without_chance_one_episode_earns_the_exact_value(mdp, cycle, order, data):
    times, left = {}, cycle
    for phase in data.draw(st.permutations(["observe", "choose", "act", "update"])):
        times[phase] = data.draw(st.integers(0, left))
        left -= times[phase]
    delays = {name: data.draw(st.integers(0, cycle + 1)) for name in ("observation_delay", "action_delay")}
    idle = data.draw(st.integers(0, mdp.n_actions - 1))
    reaction = sum(times.values()) + sum(delays.values()) - times["update"] * (order == "act-first")
    model = mdps.delayed(mdp, 0.6, cycle=cycle, reaction=reaction, idle=idle)
    policy = np.random.default_rng(reaction).integers(mdp.n_actions, size=model.mdp.n_states)

    timing = Timing(cycle=cycle, idle=idle, **times, **delays)
    result = run(following(mdp, 0.6, timing, policy, 60, order), 120, engine="simpy")
    assert result.mean_return[0] == pytest.approx(
        mdps.evaluate(model.mdp, policy, model.gamma).start_value, abs=1e-8
    )


def stochastic(seed):
    """Action 1 pays 3 more, so each tick for which the idle action is held shows in the return."""
    mdp = mdps.load(f"garnet:states=3,successors=2,termination=0.2,seed={seed}")
    state, action = np.divmod(mdp.pair, 2)
    columns = state, action, mdp.next_state, mdp.probability, mdp.reward + 3 * action, mdp.terminated
    return MDP.from_outcomes(*columns, states=3, actions=2, start=mdp.start)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("reaction", [*range(CYCLE + 2), 2 * CYCLE + 1])
@pytest.mark.slow
def test_returns_agree_with_the_exact_value_and_with_no_other_reaction(reaction, way):
    mdp, gamma = stochastic(seed=10 * reaction + list(WAYS).index(way)), 0.95

    def best(ticks):
        model = mdps.delayed(mdp, gamma, cycle=CYCLE, reaction=ticks)
        return mdps.solve(model.mdp, model.gamma)

    experiment = following(
        mdp, gamma, Timing(cycle=CYCLE, **WAYS[way](reaction)), best(reaction).probabilities, None
    )
    assert experiment.reaction == reaction
    result = run(experiment, 300, seeds=25, seed=reaction, engine="simpy")
    measured = mean_interval(result.mean_return, risk=1e-4)
    assert best(reaction).start_value in measured
    # The control. Later than a cycle, most episodes are over, and only a whole cycle's error is plain.
    step = 1 if reaction < CYCLE else CYCLE
    wrong = [ticks for ticks in (reaction - step, reaction + step) if ticks >= 0]
    assert not any(best(ticks).start_value in measured for ticks in wrong)


@settings(max_examples=15)
@given(small_mdps(every_action=True, max_states=3, max_actions=2), st.integers(1, 3), st.integers(0, 5))
def test_every_simulated_cycle_is_an_outcome_of_the_exact_mdp(mdp, cycle, delay):
    timing = Timing(cycle=cycle, observation_delay=delay // 2, action_delay=delay - delay // 2)
    experiment = following(mdp, 0.9, timing, "uniform", 20)
    (trace,) = run(experiment, 100, trace=True).traces
    for event in trace:
        if event.kind == "choose":
            possible = [outcome[1] for outcome in experiment.seen.outcomes(event.state, event.action)]
        elif event.kind == "observe" and event.reward is not None:
            assert event.state in possible


@pytest.mark.parametrize(("reaction", "value"), list(enumerate([5.0606, 3.7427, 4.0212, 3.8232, 3.1895])))
def test_the_worked_case_in_the_event_loop(reaction, value):
    timing = Timing(cycle=4, update=reaction)
    experiment = following("delay-example", 0.95, timing, "optimal", 40)
    assert mdps.solve(experiment.seen, experiment.discount).start_value == pytest.approx(value, abs=5e-5)
    result = run(experiment, 200, seeds=20, engine="simpy")
    assert value in mean_interval(result.mean_return, risk=1e-4)
