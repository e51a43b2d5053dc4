import math
from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mdps import InputError, delayed, evaluate, load, solve, uniform_policy
from mdps.durations import chances_of, reaction_chances
from tests.strategies import small_mdps


def optimum(name, gamma, **timing):
    joint = delayed(load(name), gamma, **timing)
    return joint, solve(joint.mdp, joint.gamma)


def test_the_worked_example():
    values = [optimum("delay-example", 0.95, cycle=4, reaction=r)[1].start_value for r in range(5)]
    assert values == pytest.approx([5.0606, 3.7427, 4.0212, 3.8232, 3.1895], abs=5e-5)


def one_cycle(mdp, gamma, cycle, reaction, state, newest_first):
    """Tick by tick, under the latest choice to have landed: where the cycle ends, and what it earns."""
    spread, earned = {(state, False): 1.0}, 0.0
    for tick in range(cycle):
        action = next(a for age, a in enumerate(newest_first) if reaction - age * cycle <= tick)
        before, spread = spread, defaultdict(float)
        for (here, ended), chance in before.items():
            for p, to, reward, end in [(1, here, 0, True)] if ended else mdp.outcomes(here, action):
                spread[to, end] += chance * p
                earned += gamma**tick * chance * p * reward
    return spread, earned


@settings(max_examples=40)
@given(small_mdps(every_action=True, max_states=3), st.integers(1, 5), st.data())
def test_every_joint_pair_matches_a_tick_by_tick_calculation(mdp, cycle, data):
    reaction, m = data.draw(st.integers(0, 3 * cycle)), mdp.n_actions
    joint = delayed(mdp, 0.9, cycle=cycle, reaction=reaction, idle=m - 1)

    def index(state, newest_first):
        return state * m**joint.memory + sum(newest_first[i] * m**i for i in range(joint.memory))

    starts = [index(state, [m - 1] * joint.memory) for state in range(mdp.n_states)]
    assert joint.mdp.start[starts] == pytest.approx(mdp.start)
    assert joint.gamma == pytest.approx(0.9**cycle)
    for state, choices in product(range(mdp.n_states - 1), product(range(m), repeat=joint.memory + 1)):
        spread, earned = one_cycle(mdp, 0.9, cycle, reaction, state, choices)
        outcomes = joint.mdp.outcomes(index(state, choices[1:]), choices[0])
        expected = {(index(to, choices), end): p for (to, end), p in spread.items()}
        assert {(to, end): p for p, to, _, end in outcomes} == pytest.approx(expected)
        assert sum(p * reward for p, _, reward, _ in outcomes) == pytest.approx(earned)


@st.composite
def reactions(draw, longest):
    weights = draw(st.dictionaries(st.integers(0, longest), st.integers(1, 5), min_size=2, max_size=3))
    return {ticks: weight / sum(weights.values()) for ticks, weight in weights.items()}


def best_by_enumeration(mdp, gamma, cycle, reaction, steps):
    """The best value over `steps` cycles, by trying every landing time of every action in flight.

    Its state is the action that drove the last move, and each later one with its age in ticks.
    """

    @cache
    def value(state, held, flying, steps):
        if steps == 0:
            return 0.0
        return max(mean(state, held, (*flying, (0, action)), steps) for action in range(mdp.n_actions))

    def mean(state, held, flying, steps):
        options = [[(r - age, p) for r, p in reaction.items() if r >= age] for age, _ in flying]
        draws = [([wait for wait, _ in draw], math.prod(p for _, p in draw)) for draw in product(*options)]
        total = sum(p * played(state, held, flying, waits, steps) for waits, p in draws)
        return total / sum(p for _, p in draws)

    def played(state, held, flying, waits, steps):
        spread, earned = {state: 1.0}, 0.0
        for tick in range(cycle):
            newest = max((place for place, wait in enumerate(waits) if wait <= tick), default=-1)
            action = flying[newest][1] if newest >= 0 else held
            before, spread = spread, defaultdict(float)
            for here, chance in before.items():
                for p, to, reward, end in mdp.outcomes(here, action):
                    earned += gamma**tick * chance * p * reward
                    if not end:
                        spread[to] += chance * p
        left = tuple((age + cycle, choice) for age, choice in flying[newest + 1 :])
        return earned + gamma**cycle * sum(p * value(to, action, left, steps - 1) for to, p in spread.items())

    return sum(p * value(state, 0, (), steps) for state, p in enumerate(mdp.start) if p)


@settings(max_examples=20)
@given(small_mdps(every_action=True, max_states=3, max_actions=2), st.integers(1, 3), st.data())
def test_a_random_reaction_matches_an_enumeration_of_landing_times(mdp, cycle, data):
    reaction, steps = data.draw(reactions(longest=3 * cycle)), 6
    joint = delayed(mdp, 0.9, cycle=cycle, reaction=reaction)
    table, v = joint.mdp, np.zeros(joint.mdp.n_states)
    for _ in range(steps):
        targets = table.reward + joint.gamma * np.where(table.terminated, 0, v[table.next_state])
        q = np.bincount(table.pair, table.probability * targets, table.available.size)
        v = q.reshape(table.available.shape).max(axis=1)
    assert table.start @ v == pytest.approx(best_by_enumeration(mdp, 0.9, cycle, reaction, steps))


def test_within_a_cycle_a_random_reaction_mixes_the_fixed_ones():
    def table(reaction):
        mdp = delayed(load("delay-example"), 0.95, cycle=4, reaction=reaction).mdp
        chances = np.zeros((mdp.available.size, mdp.n_states))
        np.add.at(chances, (mdp.pair, mdp.next_state), mdp.probability)
        return np.column_stack([chances, np.bincount(mdp.pair, mdp.probability * mdp.reward)])

    assert table("randint(1, 5)") == pytest.approx(sum(map(table, [1, 2, 3, 4])) / 4)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (" 3", {3: 1}),
        ("binom(2, 0.5)", {0: 0.25, 1: 0.5, 2: 0.25}),
        ("uniform(0.5, 2)", {1: 0.25, 2: 0.5, 3: 0.25}),
        ("uniform(1, 2)", {2: 0.5, 3: 0.5}),
        ("randint(-2, 2)", {0: 0.75, 1: 0.25}),
    ],
)
def test_a_draw_is_rounded_up_and_never_negative(given, expected):
    assert chances_of("delay", given) == pytest.approx(expected)


def test_the_rarest_duration_still_counts():
    assert chances_of("delay", "binom(20, 0.01)")[20] == pytest.approx(1e-40, rel=1e-9, abs=0)


def test_durations_add_up_unless_an_observation_could_have_to_wait():
    coin = "randint(0, 2)"
    assert reaction_chances(4, coin, [1, coin], [1], 5) == pytest.approx({6: 0.25, 7: 0.5, 8: 0.25})
    with pytest.raises(InputError, match="takes up to 4 ticks, and observations can be 3 apart"):
        reaction_chances(4, coin, [1, coin], [2], 5)
    with pytest.raises(InputError, match="can hold back the next"):
        reaction_chances(4, "randint(0, 6)", [], [], 0)


def test_a_cycle_of_one_with_no_reaction_is_the_world_that_waits():
    mdp = load("garnet:actions=3")
    joint = delayed(mdp, 0.8, cycle=1, reaction=0)
    waiting = solve(mdp, 0.8)
    assert solve(joint.mdp, 0.8).v == pytest.approx(waiting.v.repeat(3))
    assert evaluate(joint.mdp, joint.lift(waiting.probabilities), 0.8).v == pytest.approx(waiting.v.repeat(3))


def test_with_one_action_timing_changes_nothing():
    mdp = load("random-walk")
    for cycle, reaction in [(3, 100), (10**6, 5)]:
        joint = delayed(mdp, 0.97, cycle=cycle, reaction=reaction)
        value = evaluate(joint.mdp, joint.lift(uniform_policy(mdp)), joint.gamma).start_value
        assert value == pytest.approx(solve(mdp, 0.97).start_value)


def test_each_tick_of_reaction_lowers_the_chance_of_stopping_in_time():
    values, chances = [], []
    for reaction in range(5):
        joint, solution = optimum("emergency-stop", 0.95, cycle=4, reaction=reaction)
        mdp = joint.mdp
        stopped = mdp.next_state // 2 == joint.world.states.index("stopped")
        counted = mdp.from_outcomes(
            *np.divmod(mdp.pair, 2), mdp.next_state, mdp.probability, stopped, states=8, actions=2
        )
        values.append(solution.start_value)
        chances.append(evaluate(counted, solution.probabilities, 1).start_value)
    assert (np.diff(values) < -0.5).all()
    assert np.array(chances) / chances[0] == pytest.approx(0.85 ** np.arange(5))


@pytest.mark.parametrize(
    ("name", "timing", "message"),
    [
        ("gambler", {"cycle": 2, "reaction": 1}, "action 2 is unavailable in state 1"),
        ("garnet", {"cycle": 0, "reaction": 1}, "cycle must be"),
        ("garnet", {"cycle": 2, "reaction": -1}, "reaction must be"),
        ("garnet", {"cycle": 2, "reaction": 1, "idle": 2}, "idle action must be"),
        ("garnet", {"cycle": 1, "reaction": 10**12}, "too large"),
        ("garnet", {"cycle": 2, "reaction": "poisson(2)"}, "no upper bound"),
        ("garnet", {"cycle": 2, "reaction": {1: 0.5, 2: 0.4}}, "sum to 0.9"),
        ("garnet", {"cycle": 9000, "reaction": "randint(0, 9000)"}, "varies by 8,999 ticks"),
        ("garnet", {"cycle": 1, "reaction": "randint(0, 40)"}, "too large"),
        ("garnet", {"cycle": 1, "reaction": 21}, "too large"),
        ("garnet:states=20000", {"cycle": 16, "reaction": 8}, "too large"),
    ],
)
def test_refusals(name, timing, message):
    with pytest.raises(InputError, match=message):
        delayed(load(name), 0.9, **timing)
