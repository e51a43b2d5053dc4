"""Planners, on our models and on their own."""

import pytest

from checks import verify
from checks.verification import Kind
from mdps.errors import InputError
from tests.verification import planner_corpus as corpus

slow = pytest.mark.slow


def each_style(cases, quick):
    return [
        pytest.param(case, style, id=f"{case}-{style}", marks=() if (str(case), style) in quick else slow)
        for case in cases
        for style in case.styles
    ]


def names(result, *kinds):
    return [found.name for found in result.findings if found.kind in kinds]


@pytest.fixture
def verified(tmp_path):
    def run(text, name="", learner=None, **options):
        path = tmp_path / "program.py"
        path.write_text(f"import numpy as np\n{text}")
        return verify(f"{path}:{name}" if name else str(path), learner, **options)

    return run


QUICK_FAULTS = {
    ("value-iteration-no-discount", "function"),
    ("policy-iteration-terminated-ignored", corpus.CLIFF),
}


@pytest.mark.parametrize(("case", "style"), each_style(corpus.FAULTS, QUICK_FAULTS))
def test_fault(case, style, tmp_path):
    result = verify(corpus.write(case, style, tmp_path), case.learner)
    assert names(result, Kind.FAULT) == [case.name], result
    assert result.findings[0].line


@pytest.mark.parametrize(("case", "style"), each_style(corpus.VARIANTS, {("value-iteration-plain", "class")}))
def test_variant(case, style, tmp_path):
    result = verify(corpus.write(case, style, tmp_path), case.learner)
    assert result.verdict == "pass", result
    assert not case.name or case.name in [found.name for found in result.findings]


UNMASKED = """
def discounted(env, gamma=0.9):
    V = np.zeros(env.nS)
    for _ in range(150):
        for s in range(env.nS):
            V[s] = max(sum(p * (r + gamma * V[t]) for p, t, r, _ in row) for row in env.P[s].values())
    return V

def undiscounted(env):
    return discounted(env, 1.0)
"""


@slow
@pytest.mark.parametrize("name", ["discounted", "undiscounted"])
def test_no_mask_is_an_assumption_on_our_models(verified, name):
    result = verified(UNMASKED, name)
    assert (result.verdict, names(result, Kind.ASSUMPTION)) == ("pass", ["no-terminal-mask"]), result
    assert result.findings[0].code.startswith("V[s] =")
    assert verified(UNMASKED, name, strict=True).verdict == "fail"


IMPROVES_UNDISCOUNTED = """
def plan(env, gamma=0.9, mask=False):
    def q(V, g):
        backup = lambda outcomes: sum(p * (r + g * V[t] * (not (end and mask))) for p, t, r, end in outcomes)
        return np.array([[backup(outcomes) for outcomes in row.values()] for row in env.P.values()])

    pi = np.zeros(env.nS, int)
    for _ in range(20):
        V = np.zeros(env.nS)
        for _ in range(60):
            V = q(V, gamma)[np.arange(env.nS), pi]
        old, pi = pi, q(V, 1.0).argmax(1)
        if (old == pi).all():
            return pi, V
    return pi, V
"""


@slow
@pytest.mark.parametrize("mask", [False, True])
def test_an_assumption_hides_no_fault(verified, mask):
    result = verified(IMPROVES_UNDISCOUNTED, "plan", "policy-iteration", set={"mask": mask})
    assert names(result, Kind.FAULT) == ["wrong-policy"], result
    assert "another gamma" in result.findings[0].message


@slow
def test_helpers_in_a_file_of_definitions_are_not_taken_for_planners(verified):
    helper = """
def improve(env, V, gamma=0.9):
    q = [[sum(p * (r + gamma * V[t]) for p, t, r, _ in env.P[s][a]) for a in range(4)] for s in env.P]
    return np.argmax(q, axis=1)
"""
    result = verified(UNMASKED + helper)
    assert (result.verdict, result.learner) == ("pass", "value-iteration"), result


GRID = """
ACTIONS = [(0, 1), (1, 0), (0, -1), (-1, 0)]
DISCOUNT = 0.9

def step(state, action):
    i, j = state[0] + action[0], state[1] + action[1]
    if state == [0, 1]:
        return [4, 1], 10
    return ([i, j], 0) if 0 <= i < 5 and 0 <= j < 5 else (state, -1.0)

def solve():
    value = np.zeros((5, 5))
    while True:
        new_value = np.zeros_like(value)
        for i in range(5):
            for j in range(5):
                returns = []
                for action in ACTIONS:
                    (x, y), reward = step([i, j], action)
                    returns.append(reward + DISCOUNT * value[x, y])
                new_value[i, j] = np.max(returns)
        if np.sum(np.abs(value - new_value)) < 1e-4:
            return new_value
        value = new_value

solve()
"""
ARRAYS = """
rng = np.random.default_rng(0)
T = rng.dirichlet(np.ones(6), (3, 6))
R = rng.normal(size=(6, 3))
gamma, V = 0.8, np.zeros(6)
for k in range(12):
    V = (R + gamma * (T @ V).T).max(axis=1)
policy = (R + gamma * (T @ V).T).argmax(axis=1)
"""
NAMED_STATES = """
class Robot:
    def __init__(self):
        self.gamma = 0.9
        self.model = {
            "high": {"search": [("high", 0.7, 4), ("low", 0.3, 4)], "wait": [("high", 1.0, 1)]},
            "low": {"search": [("low", 0.4, 4), ("high", 0.6, -3)], "recharge": [("high", 1.0, 0)]},
        }
        self.V = dict.fromkeys(self.model, 0)
        self.policy = {"high": "wait", "low": "search"}

    def q(self, s, a):
        return sum(p * (r + self.gamma * self.V[t]) for t, p, r in self.model[s][a])

    def evaluate(self):
        for _ in range(300):
            for s in self.model:
                self.V[s] = self.q(s, self.policy[s])

    def improve(self):
        old = dict(self.policy)
        for s in self.model:
            self.policy[s] = max(self.model[s], key=lambda a: self.q(s, a))
        return old == self.policy

robot = Robot()
while True:
    robot.evaluate()
    if robot.improve():
        break
"""


@pytest.mark.parametrize(
    ("text", "learner", "line"),
    [
        pytest.param(GRID, "value-iteration", "new_value[i, j] =", id="step"),
        pytest.param(
            GRID.replace("np.max", "np.mean"), "policy-evaluation", "new_value[i", id="mean", marks=slow
        ),
        pytest.param(ARRAYS, "value-iteration", "V = (R", id="arrays", marks=slow),
        pytest.param(NAMED_STATES, "policy-iteration", "self.V[s] =", id="names", marks=slow),
    ],
)
def test_models_of_the_programs_own(verified, text, learner, line):
    result = verified(text)
    assert (result.verdict, [each.learner for each in result.learners]) == ("pass", [learner]), result
    assert result.learners[0].place.text.startswith(line)


@slow
def test_a_policy_read_off_later_is_judged(verified):
    result = verified(ARRAYS.replace("argmax", "argmin"))
    assert names(result, Kind.FAULT) == ["wrong-policy"], result
    assert result.findings[0].code.startswith("policy =")


@slow
def test_a_sweep_that_cannot_be_followed_is_inconclusive(verified):
    result = verified(GRID.replace("reward + DISCOUNT", "reward - 0.3 + DISCOUNT"))
    assert (result.verdict, names(result, Kind.DOUBT)) == ("inconclusive", ["unknown-values"]), result


@slow
def test_a_model_written_into_the_sweep_gets_no_verdict(verified):
    text = """
V = np.zeros(9)
for _ in range(50):
    for s in range(1, 8):
        V[s] = -1 + 0.5 * (V[s - 1] + V[s + 1])
"""
    with pytest.raises(InputError):
        verified(text)


@slow
def test_a_learner_that_peeks_at_the_model_is_no_planner(verified):
    text = """
import gymnasium as gym
env = gym.make("FrozenLake-v1")
Q = np.zeros((16, 4))
for episode in range(3000):
    s, _ = env.reset()
    while True:
        a = env.action_space.sample()
        assert env.unwrapped.P[s][a]
        t, r, end, cut, _ = env.step(a)
        Q[s, a] += 0.1 * (r + 0.9 * Q[t].max() * (not end) - Q[s, a])
        s = t
        if end or cut:
            break
"""
    assert [each.learner for each in verified(text).learners] == ["q-learning"]


GYM_MODEL = """
import gymnasium as gym
P = gym.make({world!r}).unwrapped.P
"""


@slow
def test_filling_in_a_model_is_not_taken_for_learning(verified):
    text = """
T, R = np.zeros((16, 4, 16)), np.zeros((16, 4))
for s in P:
    for a in P[s]:
        for p, t, r, _ in P[s][a]:
            T[s, a, t] += p
            R[s, a] += p * r
policy = np.zeros(16, int)
for _ in range(20):
    V = np.linalg.solve(np.eye(16) - 0.9 * T[range(16), policy], R[range(16), policy])
    policy = (R + 0.9 * T @ V).argmax(axis=1)
"""
    result = verified(GYM_MODEL.format(world=corpus.LAKE) + text)
    assert (result.verdict, [each.learner for each in result.learners]) == ("pass", ["policy-iteration"])


@slow
def test_undiscounted_sweeps_that_never_end_for_want_of_a_mask_fail(verified):
    text = """
V = np.zeros(48)
while True:
    old = V.copy()
    for s in P:
        V[s] = max(sum(p * (r + V[t]) for p, t, r, _ in P[s][a]) for a in P[s])
    if abs(V - old).max() < 1e-6:
        break
"""
    result = verified(GYM_MODEL.format(world=corpus.CLIFF) + text)
    assert names(result, Kind.FAULT) == ["terminated-ignored"], result
