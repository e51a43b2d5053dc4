"""Code as people write it: what it takes, what it returns, and what else it does on the way."""

import json
from pathlib import Path
from textwrap import indent

import numpy as np
import pytest

from checks import assert_learner, verify
from mdps.errors import InputError
from tests.verification.programs import faults, names

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples" / "verify"
PLAIN = (EXAMPLES / "q_learning.py").read_text()
SIGNATURE = "def train(env, episodes, alpha, gamma, epsilon):"


@pytest.fixture
def saved(write):
    return lambda *edits, text=PLAIN: write(text, *edits) + ":train"


def test_a_tutorial_with_everything_fixed_in_the_code(saved):
    text = """
        import gym, random
        import numpy as np
        def train():
            env = gym.make("FrozenLake-v0")
            table, rate, rewards = np.zeros((16, 4)), 1.0, []
            for episode in range(300):
                state = env.reset()
                for _ in range(99):
                    action = np.argmax(table[state]) if random.uniform(0, 1) > rate else random.randint(0, 3)
                    new, reward, done, info = env.step(action)
                    table[state, action] += 0.8 * (reward + 0.95 * np.max(table[new]) - table[state, action])
                    state = new
                    if done:
                        break
                rate = 0.01 + 0.99 * np.exp(-0.005 * episode)
                rewards.append(reward)
            return rewards, table
        train()
    """
    result = verify(saved(text=text), "q-learning")
    assert (result.verdict, result.level) == ("pass", "replay"), result
    assert "no-terminal-mask" in names(result, "assumption")
    assert "α = 0.8, γ = 0.95, ε = from 1 to" in str(result)
    wrong = verify(saved("table[new]", "table[state]", text=text), "q-learning")
    assert wrong.findings[0].name == "bootstrap-at-current-state"


def test_a_budget_in_steps_and_a_table_passed_in(saved):
    text = """
        import random
        def train(env, Q, total_timesteps, lr, discount, e_greedy, decay):
            state, _ = env.reset()
            for _ in range(total_timesteps):
                row = [Q.get((state, a), 0) for a in range(env.action_space.n)]
                action = row.index(max(row)) if random.random() < e_greedy else env.action_space.sample()
                new, reward, terminated, truncated, _ = env.step(action)
                best = max(Q.get((new, a), 0) for a in range(env.action_space.n))
                Q[state, action] = row[action] + lr * (reward + discount * best * (1-terminated)-row[action])
                state = env.reset()[0] if terminated or truncated else new
    """
    with pytest.raises(InputError, match="cannot tell what to pass for e_greedy, decay"):
        verify(saved(text=text), "q-learning")
    result = verify(
        saved(text=text), "q-learning", bind={"e_greedy": "greediness"}, set={"Q": {}, "decay": 1}
    )
    assert (result.verdict, result.level) == ("pass", "replay")
    assert "--bind e_greedy=greediness --set 'Q={}' --set decay=1" in result.command


EVALUATION = """
            state = next_state
            if np.random.random() < 0.2:
                seen, _ = other.reset()
                while not any((step := other.step(q[seen].argmax()))[2:4]):
                    seen = step[0]
"""[1:]


@pytest.mark.parametrize(
    "making",
    [
        "other = gymnasium.make('Taxi-v4')",
        "other = copy.deepcopy(env)",
        "other, env = env, copy.deepcopy(env)",
    ],
)
def test_evaluation_on_a_second_environment_in_the_middle_of_an_episode(saved, making):
    edits = "import numpy", "import copy, gymnasium, numpy", SIGNATURE, f"{SIGNATURE}\n    {making}"
    edits += "            state = next_state\n", EVALUATION
    right = verify(saved(*edits), "q-learning")
    assert (right.verdict, right.level) == ("pass", "replay"), right
    assert (
        names(verify(saved(*edits, "if terminated else", "if done else"), "q-learning"))[0]
        == "time-limit-as-end"
    )


def test_a_helper_that_reads_the_environment_as_a_global(saved):
    helper = (
        "import gymnasium\nenv = gymnasium.make('Taxi-v4')\ndef act(action):\n    return env.step(action)\n"
    )
    assert verify(saved("env.step(", "act(", SIGNATURE, helper + SIGNATURE), "q-learning")


def test_greedy_evaluation_episodes_are_not_counted_against_epsilon(saved):
    evaluate = """        state, _ = env.reset()
        while not any((step := env.step(q[state].argmax()))[2:4]):
            state = step[0]
    return q"""
    assert verify(saved("    return q", evaluate), "q-learning")


def test_an_evaluation_environment_and_a_number_of_runs_are_bound(saved):
    signature = SIGNATURE.replace(
        "):", ", eval_env, n_runs=5):\n    assert n_runs == 1 and eval_env is not env"
    )
    result = verify(saved(SIGNATURE, signature), "q-learning")
    assert (result.verdict, result.checks["actions"]) == ("pass", "pass")
    fixed = saved(", epsilon", "", "< epsilon", "< 0.1")
    assert verify(fixed, "q-learning").checks["actions"] == "not-checked"


def test_a_required_parameter_takes_the_files_literal(saved):
    with_decay = SIGNATURE.replace("):", ", decay):")
    assert verify(saved(SIGNATURE, f"decay = 0.5\n{with_decay}"), "q-learning").binding["decay"] == "0.5"


def test_arguments_are_borrowed_from_the_files_own_call(saved):
    own_call = "import gymnasium\ntrain({'world': gymnasium.make('FrozenLake-v1')}, 10**9, 0.2, 0.7, 0.3)"
    code = saved(
        SIGNATURE, SIGNATURE.replace("env", "parts") + "\n    env = parts['world']", text=PLAIN + own_call
    )
    assert verify(code).learners[0].settings == {"α": "0.2", "γ": "0.7", "ε": "0.3"}


def test_a_name_means_what_python_says(saved):
    text = "def discounted(gamma): return gamma\n" + PLAIN + "def discounted(gamma): return 1\n"
    assert faults(verify(saved("gamma * q", "discounted(gamma) * q", text=text), "q-learning")) == [
        "no-discount"
    ]


def test_settings_in_locals_are_compared_with_what_is_measured(saved):
    local = "def train(env, episodes):\n    alpha, gamma, epsilon = 0.5, 0.9, 0.1"
    code = saved(SIGNATURE, local, "gamma * ", "", "< epsilon", "> epsilon")
    assert faults(verify(code, "q-learning")) == ["no-discount", "epsilon-reversed"]


def test_a_terminal_row_that_is_written_later(saved):
    edit = "            target ="
    code = saved("reward if terminated else ", "", edit, f"            q[-1] = reward\n{edit}")
    assert faults(verify(code, "q-learning")) == ["terminal-row-not-zero"]


CLASSES = (
    "import numpy as np\nclass Sound:\n    def ahead(self, value): return value\n"
    + indent(PLAIN[PLAIN.index("def") :], "    ")
    .replace("train(", "fit(self, ")
    .replace("gamma * q[next_state].max()", "gamma * self.ahead(q[next_state].max())")
    + "class Broken(Sound):\n    def ahead(self, value): return 0\n"
)


def test_an_inherited_method_runs_on_the_class_that_was_named(write):
    assert faults(verify(write(CLASSES) + ":Broken.fit", "q-learning")) == ["no-bootstrap"]
    space = {}
    exec(CLASSES, space)
    assert verify(space["Sound"]().fit, "q-learning")
    with pytest.raises(InputError, match=r"Sound, Broken|Broken, Sound"):
        assert_learner(space["Broken"].fit, "q-learning")


@pytest.mark.parametrize(("pick", "verdict"), [("argmax", "pass"), ("argmin", "inconclusive")])
def test_exploring_by_noise(saved, pick, verdict):
    choice = "env.action_space.sample() if np.random.random() < epsilon else q[state].argmax()"
    assert (
        verify(
            saved(choice, f"(q[state] + np.random.randn(4)).{pick}()", ", epsilon", ""), "q-learning"
        ).verdict
        == verdict
    )


def test_ordinary_importance_sampling_with_no_step_size(saved):
    text = """
        import numpy as np
        def train(env, episodes, gamma, policy, behavior):
            v, visits = np.zeros(env.nS), np.zeros(env.nS)
            for _ in range(episodes):
                (state, _), steps, done = env.reset(), [], False
                while not done:
                    action = np.random.choice(env.nA, p=behavior[state])
                    after, reward, terminated, truncated, _ = env.step(action)
                    steps.append((state, reward, policy[state, action] / behavior[state, action]))
                    state, done = after, terminated or truncated
                gain, weight = 0, 1
                for state, reward, ratio in reversed(steps):
                    gain, weight = reward + gamma * gain, weight * ratio
                    visits[state] += 1
                    v[state] += (weight * gain - v[state]) / visits[state]
            return v
    """
    assert verify(saved(text=text), "off-policy-mc")
    assert verify(saved("return v", "return np.where(visits, v, np.nan)", text=text), "off-policy-mc")


def test_a_best_table_kept_from_early_on_is_not_accused(saved):
    keep = "        if reward > record:\n            record, kept = reward, q.copy()\n    return kept"
    code = saved(SIGNATURE, f"{SIGNATURE}\n    record = -np.inf", "    return q", keep)
    assert verify(code, "q-learning").verdict == "pass"


def test_a_few_steps_that_only_try_the_environment_are_not_accused(saved):
    trying = """
    env.reset()
    for _ in range(5):
        if any(env.step(0)[2:4]):
            env.reset()"""
    assert verify(saved(SIGNATURE, SIGNATURE + trying), "q-learning").verdict == "pass"


def test_the_table_that_is_returned_must_be_the_one_that_learned(saved):
    assert faults(verify(saved("return q", "return 0 * q"), "q-learning")) == ["nothing-learned"]
    code = saved("return q", "return q + 0.5, q")
    assert verify(code, "q-learning", table="result[1]").verdict == "pass"


def test_strict_fails_an_assumption(saved):
    result = verify(saved("reward if terminated else ", ""), "q-learning", strict=True)
    assert (result.verdict, result.findings[0].name) == ("fail", "no-terminal-mask")
    assert result.findings[0].example.lines[0].endswith("terminated")


def test_two_faults_are_both_named(saved):
    result = verify(saved("if terminated else", "if done else", "gamma * ", ""), "q-learning")
    assert names(result)[:2] == ["time-limit-as-end", "no-discount"]
    for found in result.findings[:2]:
        assert eval(found.example.expected_arithmetic) == pytest.approx(found.example.expected, rel=1e-4)
        assert eval(found.example.observed_arithmetic) == pytest.approx(found.example.observed, rel=1e-4)
        assert len(found.example.lines) <= 3


def test_a_step_size_too_small_to_show_anything_is_no_pass(saved):
    result = verify(saved(), "q-learning", alpha=1e-9)
    assert (result.verdict, names(result, "doubt")) == ("inconclusive", ["indistinguishable"])


def test_output_and_saved_files_do_no_harm(saved, cli):
    Path("results").mkdir()
    Path("results/q.npy").write_text("a week of training")
    Path("settings.txt").write_text("1")
    noise = (
        "print('{'); os.write(1, b'{'); ctypes.CDLL(None).puts(b'{')\n"
        "    episodes == 100 and os.system('echo {')\n"
        "    np.save('results/q.npy', q)\n    return q * int(open('settings.txt').read())"
    )
    code = saved("import numpy", "import ctypes, os, numpy", "return q", noise)
    outcome = cli("verify", code, "--as", "q-learning", "--json")
    assert (outcome.status, outcome.json["verdict"], outcome.err) == (0, "pass", "")
    assert verify(saved("return q", f"np.save({str(Path('results/q.npy').resolve())!r}, q)"), "q-learning")
    assert Path("results/q.npy").read_text() == "a week of training"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("raise SystemExit(0)", r"exit\(0\)"),
        ("env.step(9)", "the action 9"),
        ("__import__('ctypes').string_at(0)", "ended its process"),
        ("while True: pass", "did not finish in 2 s"),
    ],
)
def test_code_that_cannot_run_is_shown_its_line(saved, line, message):
    timeout = 2 if "while" in line else 60
    with pytest.raises(InputError, match=rf"(?s){message}.*mine\.py, line 5"):
        verify(saved(SIGNATURE, f"{SIGNATURE}\n    {line}"), "q-learning", timeout=timeout)


def test_a_world_built_in_is_refused(saved):
    with pytest.raises(InputError, match="never steps an environment"):
        verify(saved(text="def train(alpha): return [[alpha]]"), "q-learning")


def test_a_notebook(saved):
    cells = [
        "%matplotlib inline\nimport gymnasium as gym",
        PLAIN,
        "train(gym.make('Taxi-v3'), 10**9, 1, 1, 1)",
    ]
    Path("mine.ipynb").write_text(json.dumps({"cells": [{"cell_type": "code", "source": c} for c in cells]}))
    assert verify("mine.ipynb:train", "q-learning").verdict == "pass"


def test_a_function_in_memory_with_a_global_table():
    space = {"Q": np.zeros((30, 3))}
    exec(PLAIN.replace("np.zeros((env.observation_space.n, env.action_space.n))", "Q"), space)
    assert verify(space["train"], "q-learning").verdict == "pass"
    assert not space["Q"].any()


@pytest.mark.parametrize(("name", "learner"), [("Adapter", "q-learning"), ("FusedAdapter", "sarsa")])
def test_adapted_agents(name, learner):
    result = verify(f"{EXAMPLES}/agent.py:{name}", learner)
    assert (result.verdict, result.level) == ("pass", "replay")
    assert "redrawn-action" not in names(result)


def test_a_library_that_looks_for_old_gym_does_not_find_gymnasium_in_its_place(saved):
    Path("library.py").write_text(
        "import contextlib\nwith contextlib.suppress(ImportError):\n    import gym\n"
        "    gym.logger.set_level(40)\n"
        "from numpy import zeros\n"
    )
    assert verify(saved("import numpy", "import library, numpy", "np.zeros", "library.zeros"), "q-learning")
