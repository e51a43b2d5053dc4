"""A user's plain rule is compiled only where that changes no bit, and otherwise says why not."""

import math
import random
import runpy
from math import sqrt

import numba
import numpy as np
import pytest

from harness import Experiment, Learner, custom_rule, run, why_simpy
from harness.custom import learner_named
from harness.engines.compiled.stand_ins import STAND_INS
from mdps import InputError

SHARPNESS = 2.0
WEIGHTS = np.array([0.2, 0.5, 0.3])
NARROW = np.float32(0.9)
slow = pytest.mark.slow


def best(q, reward, discount, next_state, next_action):
    return reward + discount * max(q[next_state])


def soft_maximum(values, sharpness=SHARPNESS):
    top = max(values)
    return (
        top
        + math.log(sum([math.exp(sharpness * (value - top)) for value in values]) / len(values)) / sharpness
    )


def mellow(q, reward, discount, next_state, next_action):
    return reward + discount * soft_maximum([value for value in q[next_state] if value > -math.inf])


def with_numpy(q, reward, discount, next_state, next_action):
    row = q[next_state]
    mixed = (
        np.max(row)
        + np.min(row)
        + np.mean(row)
        + np.sum(row)
        + q[next_state, np.argmax(row)]
        + row[np.argmin(row)]
    )
    return reward + discount * mixed / 8


def with_loops(q, reward, discount, next_state, next_action):
    total = 0
    for action, value in enumerate(q[next_state]):
        total += WEIGHTS[action] * value
    return reward + discount * min(max(total, -1, q[-1][-1]), sqrt(abs(q[next_state][next_action]) + 1))


def with_powers(q, reward, discount, next_state, next_action):
    mean = sum(q[next_state]) / 3
    spread = sum((value - mean) ** 2 for value in q[next_state]) ** 0.5
    return reward + discount**3 * (np.max(q[next_state]) - spread * 2**-next_state) * math.exp(-1)


def of_states(v, reward, discount, next_state, next_action):
    return reward + discount * v[next_state]


def experiment(rule, like="q-learning", mdp="garnet:actions=3"):
    return Experiment(mdp, Learner(custom_rule(rule, like=like), init=-1), 0.9)


@pytest.mark.parametrize(
    "case",
    [
        (best, "q-learning", "gambler:goal=8"),
        pytest.param((mellow, "q-learning", "gambler:goal=8"), marks=slow),
        pytest.param((with_numpy,), marks=slow),
        pytest.param((with_powers,), marks=slow),
        pytest.param((with_loops, "sarsa"), marks=slow),
        pytest.param((of_states, "td-lambda"), marks=slow),
    ],
    ids=lambda case: case[0].__name__,
)
def test_a_compiled_rule_gives_the_bits_that_python_gives(case):
    made = experiment(*case)
    assert why_simpy(made) is None
    python, compiled = (run(made, 20_000, seed=1, engine=engine) for engine in ("simpy", "compiled"))
    assert (python.engine, compiled.engine) == ("simpy", "compiled")
    assert python.tables.tobytes() == compiled.tables.tobytes()


def counting():
    calls = 0

    def rule(q, reward, discount, next_state, next_action):
        nonlocal calls
        calls += 1
        return reward

    return rule


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        (lambda q, r, g, s, a: r + g * random.choice(q[s]), "uses random.choice"),
        (lambda q, r, g, s, a: r + g * q[s][np.random.randint(3)], "uses np.random.randint"),
        (eval("lambda q, r, g, s, a: r + g**2 * max(q[s])"), "whose source cannot be read"),
        (lambda q, r, g, s, a: r + NARROW * max(q[s]), "uses NARROW"),
        (lambda q, r, g, s, a: r + g * float(np.exp(q[s][0] - 9)), "uses np.exp"),
        (counting(), "changes calls"),
        (lambda q, r, g, s, a: r + g * max(q[s], key=abs), "Numba cannot compile your rule, at line"),
        # Numba keeps a whole number in 64 bits.
        pytest.param(lambda q, r, g, s, a: r + (s << 62) / 1e19, "other bits", marks=slow),
    ],
)
def test_any_other_rule_runs_in_python_and_says_why(rule, reason):
    made = experiment(rule)
    assert reason in why_simpy(made)
    with pytest.raises(InputError, match="needs the simpy engine"):
        run(made, 10, engine="compiled")


@slow
def test_a_changed_number_never_meets_the_kernel_of_the_old_one(monkeypatch):
    for weights in ([0.2, 0.5, 0.3], [0.2, 0.3, 0.5]):
        monkeypatch.setitem(globals(), "WEIGHTS", np.array(weights))
        assert why_simpy(experiment(with_loops, "sarsa")) is None


@slow
def test_a_read_out_of_bounds_is_an_error_however_late_it_comes():
    def late(q, reward, discount, next_state, next_action):
        return q[next_state][0] + 1 if q[next_state][0] < 100 else q[next_state + 4][0]

    made = Experiment(
        "garnet", Learner(custom_rule(late, like="q-learning"), alpha=0.01, behavior="uniform"), 0.9
    )
    made = made.changed(mdp="garnet:termination=0")
    assert why_simpy(made) is None
    for engine in ("compiled", "simpy"):
        with pytest.raises(InputError, match="your rule raised IndexError"):
            run(made, 200_000, seeds=4, engine=engine, workers=2 if engine == "compiled" else 1)


def test_the_target_of_a_record_is_not_mistaken_for_a_plain_rule(tmp_path):
    (tmp_path / "mine.py").write_text("def target(agent, r, g, s, a):\n    return r + g * agent.max_q(s)\n")
    with pytest.raises(InputError, match=r"takes an agent.*reads q\[state\]\[action\]"):
        learner_named(f"{tmp_path / 'mine.py'}:target", "q-learning")


def test_a_file_that_changed_after_it_was_loaded_is_not_compiled_in_its_place(tmp_path):
    source = "def rule(q, r, g, s, a):\n    return r + g ** {} * max(q[s])\n"
    (tmp_path / "mine.py").write_text(source.format(1))
    loaded = runpy.run_path(str(tmp_path / "mine.py"))["rule"]
    (tmp_path / "mine.py").write_text(source.format(2))
    assert "source cannot be read" in why_simpy(experiment(loaded))


@slow
def test_the_stand_ins_give_pythons_bits_on_many_rows():
    """A run forgets an error in the last bit as it learns, so each function is also compared directly."""
    power, add, numpy_sum, mean, exp, log = (
        STAND_INS[f] for f in (pow, sum, np.sum, np.mean, math.exp, math.log)
    )

    @numba.njit
    def compiled(row):
        return (
            power(row[0], 2),
            power(row[1], 0.5),
            add(row),
            numpy_sum(row),
            mean(row),
            exp(row[2]),
            log(row[3]),
        )

    for row in np.random.default_rng(0).lognormal(0, 1, (20_000, 7)).tolist():
        python = (
            row[0] ** 2,
            row[1] ** 0.5,
            sum(row),
            np.sum(row),
            np.mean(row),
            math.exp(row[2]),
            math.log(row[3]),
        )
        assert compiled(tuple(row)) == python
