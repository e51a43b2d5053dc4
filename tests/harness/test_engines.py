"""The two engines agree bit for bit, however a run is cut up."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import mdps
from harness import ORDERS, RULES, Experiment, Learner, Runs, Timing, run
from harness.assembly import assemble, world_of
from harness.core.draws import SPAN, BlockStream, stream_keys
from harness.core.steps import StepRing
from harness.core.tallies import Tally
from harness.engines.compiled import engine as compiled
from harness.engines.lanes import lane_of
from harness.engines.lists import on_lists
from harness.engines.timed_lanes import timed_lane_of
from harness.timing import DURATIONS
from tests.strategies import small_mdps

IMMEDIATE = ["textbook", "choose-first", "act-first"]
HELD = ["after-next-choice", "episode-end", "observe update(3) choose act"]


def bits(result):
    return [array.tobytes() for array in (result.tables, result.visits, result.episodes, result.total_return)]


def assert_engines_agree(experiment, seed, steps=120):
    simpy, twin = (run(experiment, steps, seeds=2, seed=seed, engine=name) for name in ("simpy", "compiled"))
    assert (simpy.engine, twin.engine) == ("simpy", "compiled")
    assert bits(simpy) == bits(twin)
    assert simpy.visits.sum() > 0


def test_every_named_order_is_covered():
    assert set(ORDERS) <= {*IMMEDIATE, *HELD, "update-first"}  # which is the textbook order of Q-learning


def learners(rule):
    """The rule with any of its own parameters."""

    def values(parameter):
        if parameter.choices:
            return st.sampled_from(parameter.choices)
        least = int(parameter.least)
        return {bool: st.booleans(), int: st.integers(least, 4), float: st.floats(0, 1)}[parameter.kind]

    own = {parameter.name: values(parameter) for parameter in RULES[rule].parameters}
    return st.builds(Learner, st.just(rule), init=st.just(0.5), parameters=st.fixed_dictionaries(own))


def slow_but(*quick):
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in RULES]


@pytest.mark.parametrize("rule", slow_but("q-learning"))
@settings(max_examples=10)
@given(mdp=small_mdps(), gamma=st.floats(0, 0.99), limit=st.integers(1, 9), data=st.data())
def test_every_learner_in_every_order(rule, mdp, gamma, limit, data):
    learner, seed = data.draw(learners(rule)), data.draw(st.integers(0, 2**32))
    for order in IMMEDIATE + HELD:
        assert_engines_agree(Experiment(mdp, learner, gamma, order=order, time_limit=limit), seed)


RANDOM = [stats.randint(0, 4), stats.poisson(1), stats.bernoulli(0.3), stats.norm(0, 3)]
TICKS = st.sampled_from([0, 0, 0, 1, 2, *RANDOM])


@st.composite
def clocked(draw, real_time, queued):
    """A timing whose ticks must be counted: with overruns, overtaking, or a queue and a stale copy."""
    durations = {name: draw(TICKS) for name in DURATIONS}
    if real_time:
        durations[draw(st.sampled_from(DURATIONS))] = draw(st.sampled_from(RANDOM))
    return Timing(
        cycle=draw(st.integers(2, 4)) if real_time else None,
        queue=draw(st.integers(1, 4)) if queued else None,
        sync=draw(st.integers(2, 4)) if queued else 1,
        **durations,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "orders", "real_time", "queued"),
    [
        ("sarsa", IMMEDIATE, True, False),
        ("n-step-sarsa", IMMEDIATE, False, True),
        ("sarsa-lambda", HELD, True, True),
        ("dyna-q", IMMEDIATE, True, True),
    ],
)
@settings(max_examples=20)
@given(mdp=small_mdps(every_action=True), limit=st.integers(1, 9), data=st.data())
def test_with_random_durations_and_behind_a_queue(rule, orders, real_time, queued, mdp, limit, data):
    learner, timing = data.draw(learners(rule)), data.draw(clocked(real_time, queued))
    for order in orders:
        assert_engines_agree(Experiment(mdp, learner, 0.9, order=order, timing=timing, time_limit=limit), 0)


@pytest.mark.parametrize("rule", RULES)
@settings(max_examples=12)
@given(mdp=small_mdps(every_action=True), limit=st.integers(1, 12), data=st.data())
def test_the_loops_that_are_compiled_follow_the_event_loop(rule, mdp, limit, data):
    """In plain Python, so that every learner, order and timing is tried without a kernel for each."""
    queued = not RULES[rule].episodic and data.draw(st.booleans())
    timing, order = (
        data.draw(clocked(data.draw(st.booleans()), queued)),
        data.draw(st.sampled_from(IMMEDIATE + HELD)),
    )
    experiment = Experiment(mdp, data.draw(learners(rule)), 0.9, order=order, timing=timing, time_limit=limit)
    common = experiment, assemble(experiment), world_of(experiment), Tally()
    lane = timed_lane_of(*common, StepRing.of) if timing.needs_clock else lane_of(*common, True, StepRing.of)
    lane = on_lists(lane, stream_keys(0, 0), {})
    for _ in range(100):
        lane.step()
    result = run(experiment, 100, engine="simpy")
    np.testing.assert_array_equal(lane.agent.table.values, result.tables.ravel())
    assert lane.tally.total_return == result.total_return.item()


@pytest.mark.parametrize("given", [*RANDOM, stats.expon(scale=30)], ids=lambda given: given.dist.name)
def test_a_duration_is_its_distribution_rounded_up(given):
    draw, uniform = Timing(update=given).durations("update", 7), BlockStream.of(7).draw
    quantiles = given.ppf([uniform() / SPAN for _ in range(2000)])
    assert [draw() for _ in quantiles] == np.ceil(quantiles).clip(0).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    "learner",
    [
        Learner("expected-sarsa", alpha="max(0.1, 1-t/50)", behavior="softmax:3/sqrt(n)"),
        Learner("expected-sarsa", alpha=0.3, epsilon="0.9^episode", policy="episodic:0.2"),
    ],
)
@settings(max_examples=15)
@given(mdp=small_mdps(), seed=st.integers(0, 99))
def test_other_policies_and_schedules(learner, mdp, seed):
    assert_engines_agree(Experiment(mdp, learner, 0.9, time_limit=6), seed)


@pytest.mark.slow
@pytest.mark.parametrize(("rule", "orders"), [("sarsa", IMMEDIATE), ("q-learning", HELD)])
@settings(max_examples=60)
@given(mdp=small_mdps(every_action=True), data=st.data())
def test_a_world_that_does_not_wait(rule, orders, mdp, data):
    costs = {name: data.draw(st.integers(0, 1)) for name in ("observe", "choose", "act", "update")}
    timing = Timing(
        cycle=max(1, sum(costs.values()) + data.draw(st.integers(0, 2))),
        observation_delay=data.draw(st.integers(0, 2)),
        action_delay=data.draw(st.integers(0, 2)),
        idle=data.draw(st.integers(0, mdp.n_actions - 1)),
        blind=data.draw(st.booleans()),
        **costs,
    )
    order, limit = data.draw(st.sampled_from(orders)), data.draw(st.integers(1, 6))
    assert_engines_agree(
        Experiment(mdp, rule, 0.9, order=order, timing=timing, time_limit=limit), 0, steps=60
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "rule"),
    [
        ("garnet:states=7,actions=3", "watkins-q-lambda"),
        ("cliff-walking", "q-learning"),
        ("garnet", "dyna-q"),
    ],
)
def test_the_kernel_for_long_jobs_gives_the_same_bits(source, rule, monkeypatch):
    monkeypatch.setattr(compiled, "WORTH_SPECIALISING", 1)
    assert_engines_agree(Experiment(source, rule, 0.9), 0, steps=15_000)


@pytest.mark.parametrize("workers", [1, 2, 3, 8])
def test_neither_workers_nor_other_seeds_matter(workers):
    experiment = Experiment("garnet", "q-learning", 0.9)
    together = run(experiment, 3000, seeds=11, engine="compiled", workers=workers).tables
    alone = [run(experiment, 3000, seeds=range(k, k + 1), engine="compiled").tables[0] for k in range(11)]
    assert together.tobytes() == np.array(alone).tobytes()
    assert len({table.tobytes() for table in together}) == 11


@pytest.mark.parametrize("engine", ["simpy", "compiled"])
def test_pauses_change_nothing(engine):
    experiment = Experiment("garnet", "q-learning", 0.9, order="after-next-choice", time_limit=7)
    runs = Runs(experiment, seeds=2, engine=engine)
    for steps in (1, 0, 2, 7, 90):
        runs.advance(steps)
    assert bits(runs.result()) == bits(run(experiment, 100, seeds=2, engine=engine))


def test_costs_change_nothing_in_a_world_that_waits():
    free = Experiment("garnet", "sarsa", 0.9)
    slow = free.changed(timing=Timing(choose=2, update="poisson(3)", action_delay=5, observation_delay=1))
    assert bits(run(free, 500)) == bits(run(slow, 500))


@pytest.mark.slow
def test_a_table_that_diverges_does_so_alike_and_safely():
    def exploding(agent, reward, discount, next_state, next_action):
        return reward - 1e200 * agent.max_q(next_state)

    rule = replace(RULES["q-learning"], target=exploding)
    experiment = Experiment("gambler:goal=8", Learner(rule, init=1.0), 0.9)
    simpy, twin = (run(experiment, 3000, engine=name) for name in ("simpy", "compiled"))
    assert np.isnan(simpy.tables[0][experiment.entries]).any()
    np.testing.assert_array_equal(simpy.tables, twin.tables)
    assert (twin.visits[0][~experiment.entries] == 0).all()


def test_memory_does_not_grow_with_the_steps():
    def held(steps):
        tracemalloc.start()
        runs = Runs(Experiment(mdps.load("garnet"), "sarsa", 0.9), engine="simpy")
        runs.advance(steps)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert held(30_000) < held(10_000) + 20_000  # one byte for each extra step would show
