"""Learners that look further than one step, written in the ways that students write them."""

from pathlib import Path

import pytest

from checks import verify
from harness.rules import RULES

slow = pytest.mark.slow

HEAD = """
import random
from collections import defaultdict, deque
import numpy as np

def choose(Q, state, epsilon):
    if random.random() < epsilon:
        return random.randrange(len(Q[state]))
    return int(np.argmax(Q[state]))
"""

TAU_LOOP = """
def train(env, episodes, alpha, gamma, epsilon, n):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        state, _ = env.reset()
        S, A, R = [state], [choose(Q, state, epsilon)], [0.0]
        T, t, terminated = float("inf"), 0, False
        while True:
            if t < T:
                state, reward, terminated, truncated, _ = env.step(A[t])
                S.append(state)
                R.append(reward)
                A.append(choose(Q, state, epsilon))
                if terminated or truncated:
                    T = t + 1
            tau = t - n + 1
            if tau >= 0:
                end = min(tau + n, T)
                G = sum(gamma ** (i - tau - 1) * R[i] for i in range(tau + 1, end + 1))
                if end < T or not terminated:
                    G += gamma ** (end - tau) * Q[S[end], A[end]]
                Q[S[tau], A[tau]] += alpha * (G - Q[S[tau], A[tau]])
            if tau == T - 1:
                break
            t += 1
    return Q
"""

WINDOW = """
def train(env, episodes, alpha, gamma, n):
    V = defaultdict(float)
    window = deque()

    def learn(next_state, terminated):
        G = 0.0 if terminated else V[next_state]
        for _, reward in reversed(window):
            G = reward + gamma * G
        oldest, _ = window.popleft()
        V[oldest] += alpha * (G - V[oldest])

    for _ in range(episodes):
        state, _ = env.reset()
        done, age = False, 0
        while not done:
            next_state, reward, terminated, truncated, _ = env.step(env.action_space.sample())
            window.append((state, reward))
            if len(window) == n:
                learn(next_state, terminated)
            state, done, age = next_state, terminated or truncated, age + 1
        while window:
            learn(next_state, terminated)
    return V
"""
FLUSH = "        while window:\n            learn(next_state, terminated)\n"

WHOLE_ARRAY = """
def train(env, episodes, alpha, gamma, epsilon, lam):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    E = np.zeros_like(Q)
    terminated = False
    for _ in range(episodes):
        E[:] = 0
        state, _ = env.reset()
        action, q_old = choose(Q, state, epsilon), 0.0
        while True:
            next_state, reward, terminated, truncated, _ = env.step(action)
            next_action = choose(Q, next_state, epsilon)
            next_value = 0.0 if terminated else Q[next_state, next_action]
            delta = reward + gamma * next_value - Q[state, action]
            E[state, action] += 1
            Q += alpha * delta * E
            E *= gamma * lam
            if terminated or truncated:
                break
            state, action = next_state, next_action
    return Q
"""
MARK, SPREAD, DECAY = "E[state, action] += 1", "Q += alpha * delta * E", "E *= gamma * lam"
THEN = "\n            "
GREEDY = ("Q[next_state, next_action]\n", "Q[next_state].max()\n")
TRUE_ONLINE = (
    MARK,
    f"E[state, action] += 1 - alpha * E[state, action]{THEN}shift = Q[state, action] - q_old",
    SPREAD,
    f"Q += alpha * (delta + shift) * E{THEN}Q[state, action] -= alpha * shift{THEN}q_old = next_value",
)
PENG = (
    *GREEDY,
    MARK,
    f"Q += alpha * (reward + gamma * next_value - Q[state].max()) * E{THEN}Q[state, action] += alpha * delta",
    SPREAD,
    MARK,
)


def cut(test):
    return (*GREEDY, MARK, f"greedy = {test}{THEN}{MARK}", DECAY, f"{DECAY} if greedy else 0.0")


WATKINS = cut("next_action == np.argmax(Q[next_state])")

CUT_BY_COIN = cut(
    "next_action == np.argmax(Q[next_state]) and (next_state == state or random.random() < 0.9)"
)

OWN_WORLD = """
class Walk:
    def reset(self):
        self.place = 3
        return self.place

    def step(self, action):
        self.place += action
        return self.place, float(self.place == 6), self.place in (0, 6)

ALPHA, GAMMA, LAMBDA = 0.1, 0.95, 0.6
walk, values = Walk(), [0.0] * 7
for episode in range(500):
    state, done, traces = walk.reset(), False, {}
    while not done:
        next_state, reward, done = walk.step(random.choice([-1, 1]))
        error = reward + GAMMA * values[next_state] - values[state]
        traces[state] = traces.get(state, 0.0) + 1
        for other in list(traces):
            values[other] += ALPHA * error * traces[other]
            traces[other] *= GAMMA * LAMBDA
        state = next_state
"""

DYNA = """
def train(env, episodes, alpha, gamma, epsilon, planning_steps):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    model = {}
    for _ in range(episodes):
        state, _ = env.reset()
        done = False
        while not done:
            action = choose(Q, state, epsilon)
            next_state, reward, terminated, truncated, _ = env.step(action)
            target = reward + (0.0 if terminated else gamma * Q[next_state].max())
            Q[state, action] += alpha * (target - Q[state, action])
            model[state, action] = reward, next_state, terminated
            for _ in range(planning_steps):
                (s, a), (r, s2, ended) = random.choice(list(model.items()))
                error = r + (0.0 if ended else gamma * Q[s2].max()) - Q[s, a]
                Q[s, a] += alpha * error
            state, done = next_state, terminated or truncated
    return Q
"""
REPLAY = (
    "model = {}",
    "model = []",
    "model[state, action] = reward, next_state, terminated",
    "model.append(((state, action), (reward, next_state, terminated)))",
    "list(model.items())",
    "model",
)
NO_END_FLAG = ("(0.0 if ended else gamma * Q[s2].max())", "gamma * Q[s2].max()")


def in_gym(text, last, world="CliffWalking-v1"):
    """The same function, called by a script on a world of Gymnasium's."""
    settings = "0.5, 0.9, 0.1" if "epsilon," in text else "0.5, 0.9"
    return f"{text}\nimport gymnasium as gym\ntrain(gym.make({world!r}), 500, {settings}, {last})\n"


@pytest.fixture
def verified(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, edits=(), learner=None):
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert text.count(old) == 1, old
            text = text.replace(old, new)
        Path("mine.py").write_text(HEAD + text)
        is_script = "gym.make" in text or "def train" not in text
        return verify("mine.py" if is_script else "mine.py:train", learner)

    return run


def case(name, *parts, marks=slow):
    return pytest.param(*parts, id=name, marks=marks)


def names(result, kind):
    return {found.name for found in result.findings if found.kind == kind}


RIGHT = [
    case("tau", TAU_LOOP, (), "n-step-sarsa", {"n": "3", "α": "0.37", "γ": "0.83"}, marks=()),
    case("tau-gym", in_gym(TAU_LOOP, 5), (), "n-step-sarsa", {"n": "5", "α": "0.5", "γ": "0.9"}),
    case("window", WINDOW, (), "n-step-td", {"n": "3"}),
    case("window-gym", in_gym(WINDOW, 4, "FrozenLake-v1"), (), "n-step-td", {"n": "4"}),
    case("own-world", OWN_WORLD, (), "td-lambda", {"λ": "0.6", "traces": "accumulating"}, marks=()),
    case("array", WHOLE_ARRAY, (), "sarsa-lambda", {"λ": "0.71", "traces": "accumulating"}),
    case("array-gym", in_gym(WHOLE_ARRAY, 0.8, "Taxi-v3"), (), "sarsa-lambda", {"λ": "0.8"}),
    case("replacing", WHOLE_ARRAY, (MARK, "E[state, action] = 1"), "sarsa-lambda", {"traces": "replacing"}),
    case("pruned", WHOLE_ARRAY, (DECAY, f"{DECAY}{THEN}E[E < 1e-3] = 0"), "sarsa-lambda", {"λ": "0.71"}),
    case("true-online", WHOLE_ARRAY, TRUE_ONLINE, "sarsa-lambda", {"traces": "true online"}),
    case("watkins", WHOLE_ARRAY, WATKINS, "watkins-q-lambda", {"λ": "0.71"}),
    case("watkins-gym", in_gym(WHOLE_ARRAY, 0.8, "FrozenLake-v1"), WATKINS, "watkins-q-lambda", {"λ": "0.8"}),
    case("naive", WHOLE_ARRAY, GREEDY, "q-lambda", {"λ": "0.71"}),
    case("peng", WHOLE_ARRAY, PENG, "q-lambda", {"λ": "0.71"}),
    case(
        "watkins-by-coin", in_gym(WHOLE_ARRAY, 0.8, "Taxi-v3"), CUT_BY_COIN, "watkins-q-lambda", {"λ": "0.8"}
    ),
    case("dyna", DYNA, (), "dyna-q", {"planning steps": "3"}),
    case("dyna-gym", in_gym(DYNA, 10), (), "dyna-q", {"planning steps": "10", "α": "0.5"}),
    case("replay", DYNA, REPLAY, "dyna-q", {"planning steps": "3"}),
]


@pytest.mark.parametrize(("text", "edits", "learner", "measured"), RIGHT)
def test_right_code_passes_with_the_settings_that_it_uses(verified, text, edits, learner, measured):
    result = verified(text, edits)
    assert (result.verdict, result.learner) == ("pass", learner), result
    assert measured.items() <= result.learners[0].settings.items()


SARSA_N, SARSA_L, Q_L = "n-step-sarsa", "sarsa-lambda", "watkins-q-lambda"
OWN_ENTRY = "Q[state, action] += alpha * delta * E[state, action]"
WRONG = [
    ("gamma-for-gamma-n", TAU_LOOP, ("gamma ** (end - tau)", "gamma"), SARSA_N),
    ("gamma-for-gamma-n", in_gym(TAU_LOOP, 4), ("gamma ** (end - tau)", "gamma"), None),
    ("rewards-from-wrong-index", TAU_LOOP, ("R[i]", "R[i - 1]"), SARSA_N),
    ("rewards-from-wrong-index", TAU_LOOP, ("end + 1", "end"), SARSA_N),
    ("bootstrap-discounted-wrongly", TAU_LOOP, ("(end - tau)", "(end - tau + 1)"), SARSA_N),
    ("rewards-misdiscounted", TAU_LOOP, ("(i - tau - 1)", "(i - tau)"), SARSA_N),
    ("wrong-action-stored", TAU_LOOP, ("A[end]", "A[end - 1]"), SARSA_N),
    ("time-limit-as-end", TAU_LOOP, (" or not terminated", ""), SARSA_N),
    ("last-steps-dropped", TAU_LOOP, ("tau == T - 1", "t == T - 1"), SARSA_N),
    ("last-steps-dropped", in_gym(WINDOW, 4, "FrozenLake-v1"), (FLUSH, "        window.clear()\n"), None),
    ("window-crosses-ending", WINDOW, (FLUSH, ""), "n-step-td"),
    ("traces-not-cleared", WHOLE_ARRAY, ("E[:] = 0", "pass"), SARSA_L),
    ("traces-not-cleared", OWN_WORLD, ("False, {}", "False, traces if episode else {}"), None),
    ("traces-cross-time-limit", WHOLE_ARRAY, ("E[:] = 0", "E *= not terminated"), SARSA_L),
    ("traces-cleared-early", WHOLE_ARRAY, (MARK, f"E *= not terminated{THEN}{MARK}"), SARSA_L),
    ("traces-set-not-decayed", WHOLE_ARRAY, (DECAY, "E[:] = gamma * lam"), SARSA_L),
    ("traces-set-not-decayed", OWN_WORLD, ("*= GAMMA", "= GAMMA"), None),
    ("wrong-trace-decay", WHOLE_ARRAY, (DECAY, "E *= lam"), SARSA_L),
    ("only-current-entry-moves", WHOLE_ARRAY, (SPREAD, OWN_ENTRY), SARSA_L),
    ("cut-missing", WHOLE_ARRAY, GREEDY, Q_L),
    ("cut-missing", WHOLE_ARRAY, PENG, Q_L),
    ("cut-on-wrong-action", WHOLE_ARRAY, cut("action == np.argmax(Q[state])"), Q_L),
    ("error-without-sign", DYNA, ("alpha * error", "alpha * abs(error)"), "dyna-q"),
    ("no-discount", DYNA, ("gamma * Q[s2]", "Q[s2]"), "dyna-q"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("fault", "text", "edits", "learner"),
    [case(row[0], *row, marks=slow if place else ()) for place, row in enumerate(WRONG)],
)
def test_a_fault_fails_under_its_own_name_with_one_real_update(verified, fault, text, edits, learner):
    result = verified(text, edits, learner)
    assert names(result, "fault") == {fault}, result
    found = result.findings[0]
    example = found.example
    assert "alpha" in found.code.lower()
    assert example.expected != pytest.approx(example.observed)
    for arithmetic, value in (
        (example.expected_arithmetic, example.expected),
        (example.observed_arithmetic, example.observed),
    ):
        if arithmetic:
            assert eval(arithmetic) == pytest.approx(value, rel=1e-3, abs=1e-4)


@slow
def test_a_window_that_is_flushed_only_once_full_skips_short_episodes(verified):
    edits = (FLUSH, FLUSH.replace("window:", "window and age >= n:") + "        window.clear()\n")
    assert names(verified(WINDOW, edits, "n-step-td"), "fault") == {"short-episodes-skipped"}


@slow
def test_a_window_that_is_one_too_long_fails_with_its_real_length(verified):
    result = verified(WINDOW, ("== n:", "> n:"), "n-step-td")
    assert (names(result, "fault"), result.learners[0].settings["n"]) == ({"window-off-by-one"}, "4")


@slow
def test_a_model_with_no_end_flag_fails_only_where_an_ending_has_a_value(verified):
    harmless = verified(in_gym(DYNA, 5, "FrozenLake-v1"), NO_END_FLAG)
    assert harmless.verdict == "pass" and "model-without-end-flag" in names(harmless, "assumption")
    rows = ("np.zeros((env.observation_space.n, env.action_space.n))", "np.ones((16, 4))")
    harmful = verified(in_gym(DYNA, 5, "FrozenLake-v1"), NO_END_FLAG + rows)
    assert names(harmful, "fault") == {"model-without-end-flag"}


@slow
def test_updates_that_only_come_late_are_not_taken_for_planning(verified):
    late = """
def train(env, episodes, alpha, gamma, epsilon):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        (state, _), steps, done = env.reset(), [], False
        while not done:
            action = choose(Q, state, epsilon)
            next_state, reward, terminated, truncated, _ = env.step(action)
            steps.append((state, action, reward, next_state))
            state, done = next_state, terminated or truncated
        for s, a, r, s2 in steps[:-1]:
            Q[s, a] += alpha * (r + gamma * Q[s2].max() - Q[s, a])
    return Q
"""
    assert verified(late, (), "q-learning").verdict == "fail"


@slow
def test_replaying_stored_steps_is_q_learning_too(verified):
    assert verified(DYNA, REPLAY, "q-learning").verdict == "pass"


@slow
def test_an_unknown_rule_fails_only_on_the_probe_and_when_declared(verified):
    edits = (SPREAD, "Q += alpha * delta * E**1.5 * (1 + E) / 2")
    assert "wrong-update" in names(verified(WHOLE_ARRAY, edits, SARSA_L), "fault")
    assert verified(WHOLE_ARRAY, edits).verdict == "inconclusive"
    assert verified(in_gym(WHOLE_ARRAY, 0.5), edits, SARSA_L).verdict == "inconclusive"


ADAPTER = """
import numpy as np
from harness.experiment import Learner
from harness.stepping import reference
from mdps.model import MDP

class Agent:
    def __init__(self, setup):
        states, actions = setup.n_states, setup.n_actions
        state, action = np.indices((states, actions)).reshape(2, -1)
        ring = (state + 1) % states
        mdp = MDP.from_outcomes(state, action, ring, 1.0, 0.0, states=states, actions=actions)
        acts = {{"epsilon": setup.epsilon}} if setup.policy is None else {{"policy": setup.policy}}
        learner = Learner({name!r}, alpha=setup.alpha, **acts, **{parameters!r})
        built_in = reference(learner, mdp, setup.gamma, seed=setup.seed)
        self.choose, self.update, self.table = built_in.choose, built_in.update, built_in.table
"""


def built_in_learners():
    for name in "n-step-td", SARSA_N, "td-lambda", SARSA_L, Q_L:
        kinds = [parameter.choices for parameter in RULES[name].parameters if parameter.name == "eligibility"]
        for parameters in [{"eligibility": kind} for kind in kinds[0]] if kinds else [{}]:
            yield case("-".join([name, *parameters.values()]), name, parameters)


@pytest.mark.parametrize(("name", "parameters"), list(built_in_learners()))
def test_each_built_in_learner_passes_as_itself(tmp_path, name, parameters):
    (tmp_path / "mine.py").write_text(ADAPTER.format(name=name, parameters=parameters))
    result = verify(f"{tmp_path / 'mine.py'}:Agent", name)
    assert (result.verdict, result.learners[0].learner) == ("pass", name), result


@slow
def test_planning_that_is_hidden_behind_an_adapter_is_not_judged(tmp_path):
    (tmp_path / "mine.py").write_text(ADAPTER.format(name="dyna-q", parameters={}))
    result = verify(f"{tmp_path / 'mine.py'}:Agent", "dyna-q")
    assert (result.verdict, names(result, "doubt")) == ("inconclusive", {"updates-not-seen"}), result


IDLE_TRACES = """
import gymnasium as gym, numpy as np
env = gym.make("CliffWalking-v1")
Q = np.zeros((48, 4)); alpha, gamma, lam, epsilon = 0.3, 0.9, 0.8, 0.2
def act(s):
    return env.action_space.sample() if np.random.random() < epsilon else int(Q[s].argmax())
for ep in range(5000):
    s, _ = env.reset(); a = act(s); E = np.zeros_like(Q)
    while True:
        n, r, term, trunc, _ = env.step(a); b = act(n)
        delta = r + gamma * Q[n, b] * (not term) - Q[s, a]
        E *= gamma * lam
        E[s, a] = 1
        Q[s, a] += alpha * delta * E[s, a]
        s, a = n, b
        if term or trunc: break
"""


@slow
@pytest.mark.parametrize(("decay", "verdict"), [("0.8", "inconclusive"), ("0.0", "pass")])
def test_traces_that_move_nothing_do_not_pass_as_one_step_learning(write, decay, verdict):
    result = verify(write(IDLE_TRACES, "0.8", decay))
    doubts = [found.name for found in result.findings if found.kind == "doubt"]
    assert (result.verdict, doubts) == (verdict, [] if verdict == "pass" else ["traces-without-effect"])
