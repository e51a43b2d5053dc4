"""`verify FILE`: programs as they stand, each beside the same program with one fault."""

import json
from pathlib import Path

import pytest

from checks import verify
from mdps.errors import InputError
from tests.verification.programs import CAR, CARDS, CORRIDOR, INLINE, LAKE, OFF_POLICY, POLE, faults, names

slow = pytest.mark.slow
MASK = " * (not terminated)"


def test_a_script_gets_its_learner_and_settings(write):
    result = verify(write(LAKE))
    (learner,) = result.learners
    assert (result.verdict, learner.learner) == ("pass", "q-learning"), result
    assert learner.settings == {"α": "0.3", "γ": "0.9", "ε": "0.25"}
    assert set(result.checks.values()) == {"pass"}


def test_a_fault_has_its_line_and_an_update_that_the_code_made(write):
    result = verify(write(LAKE, "not terminated)", "not (terminated or truncated))"))
    assert faults(result) == ["time-limit-as-end"]
    found = result.findings[0]
    assert (found.file, LAKE.splitlines()[found.line - 1].strip()[:10]) == ("mine.py", "Q[s, a] +=")
    assert found.example.lines[0].endswith("truncated")
    assert found.example.observed_arithmetic


def test_a_world_of_its_own_with_a_config_and_strings(write):
    (learner,) = verify(write(CORRIDOR)).learners
    assert (learner.verdict, learner.learner) == ("pass", "sarsa")
    assert learner.settings == {"α": "0.25", "γ": "0.8", "ε": "0.3"}


@slow
@pytest.mark.parametrize(
    ("program", "edits", "expected"),
    [
        (LAKE, (MASK, ""), []),
        (LAKE, (MASK, "", "np.zeros(", "np.ones("), ["terminal-row-not-zero"]),
        (LAKE, ("gamma * ", ""), ["no-discount"]),
        (LAKE, ("< epsilon", "> epsilon"), ["epsilon-reversed"]),
        (LAKE, ("env.action_space.sample()", "np.random.randint(3)"), ["uneven-exploration"]),
        (
            LAKE,
            ("        Q[s, a] +=", "        if terminated: break\n        Q[s, a] +="),
            ["last-update-skipped"],
        ),
        (LAKE, ("        s = s2\n", ""), ["state-not-advanced"]),
        (LAKE, ("        Q[s, a] +=", "        s = s2\n        Q[s, a] +="), ["wrong-entry"]),
        (LAKE, ("env.reset()", "env.reset(seed=7)"), ["same-seed-every-episode"]),
        # What this world cannot trigger is no fault of this program.
        (LAKE, ('v1"', 'v1", is_slippery=False', "env.reset()", "env.reset(seed=7)"), []),
        (LAKE, ("Q[s2].max()", "max(0, *Q[s2])"), []),
        (LAKE, ("Q[s].argmax())", "Q[s].argmax() if Q[s].max() > 0 else np.random.randint(4))"), []),
        (LAKE, ("(r + gamma", "(r - terminated * (r == 0) + gamma"), []),
        (LAKE, ("(r + gamma", "([0, 1, 0, -2][s2 % 4] + gamma"), []),
        (CORRIDOR, ("self.settings.discount * ", ""), ["no-discount"]),
        (CORRIDOR, ("walker.pick(after)", "walker.pick(room)"), ["not-greedy"]),
        (CARDS, (), []),
        (CARDS, ("G = reward + gamma * G", "G = played[-1][1] * gamma ** (len(played) - 1 - t)"), []),
        (CARDS, ("reversed(range(len(played)))", "range(len(played))"), ["half-summed-return"]),
        (CARDS, ("played[:t]", "played[:game]"), ["learning-stops"]),
        (POLE, (), []),
        (POLE, ("0 if terminated else ", ""), ["no-terminal-mask"]),
        (CAR, (), ["no-terminal-mask"]),
        (INLINE, (), []),
        (
            INLINE,
            ("gamma * max(Q[there]) - Q[here][move]", "gamma * (max(Q[there]) - Q[here][move])"),
            ["misplaced-bracket"],
        ),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else "",
)
def test_programs(write, program, edits, expected):
    result = verify(write(program, *edits))
    assert (faults(result), result.verdict) == (expected, "fail" if expected else "pass"), result


@slow
def test_bins_that_no_ending_was_seen_to_share_are_in_doubt(write):
    result = verify(write(CAR, "-0.3, 0.2, 0.55", "-0.3, 0.2, 0.5"))
    assert (result.verdict, names(result, "doubt")) == ("inconclusive", ["ending-may-share-a-bin"])


@slow
def test_fine_bins_with_no_mask_never_pass(write):
    """Only the rare ending between 0.5 and 0.505 shares a bin with live states."""
    edits = "(5, 5, 3)", "(21, 21, 3)", "[-0.7, -0.3, 0.2, 0.55]", "np.linspace(-1.2, 0.6, 20)"
    edits += "[-0.02, -0.005, 0, 0.002]", "np.linspace(-0.07, 0.07, 20)", "0.95, 0.3", "0.95, 1.0"
    assert verify(write(CAR, *edits)).verdict in ("fail", "inconclusive")


@slow
def test_no_mask_fails_on_blackjack_and_is_an_assumption_on_the_lake(write):
    cards = (
        "FrozenLake-v1",
        "Blackjack-v1",
        "np.zeros((16, 4))",
        "np.zeros((33, 12, 2, 2))",
        "Q[s, a]",
        "Q[s][a]",
    )
    assert faults(verify(write(LAKE, MASK, "", *cards))) == ["no-terminal-mask"]
    assert names(verify(write(LAKE, MASK, "")), "assumption") == ["no-terminal-mask"]
    assert faults(verify(write(LAKE, MASK, ""), strict=True)) == ["no-terminal-mask"]


@slow
def test_a_time_limit_that_the_code_never_meets(write):
    edits = "not terminated)", "not (terminated or truncated))", "while True", "for _ in range(max_steps)"
    result = verify(write("max_steps = 50\n" + LAKE, *edits))
    assert (result.verdict, names(result, "assumption")) == ("pass", ["time-limit-as-end"])


@slow
def test_each_learner_is_reported_and_the_worst_decides(write):
    second = LAKE[LAKE.index("Q = ") :].replace("gamma * ", "")
    result = verify(write(LAKE + second))
    assert [each.verdict for each in result.learners] == ["pass", "fail"]
    assert (result.verdict, result.findings[0].line > result.learners[0].place.line) == ("fail", True)


@slow
def test_the_named_learner_must_be_there(write):
    assert verify(write(LAKE), "q-learning")
    assert faults(verify(write(LAKE), "sarsa")) == ["q-learning-target"]


@slow
def test_an_unknown_algorithm_is_inconclusive(write):
    result = verify(write(LAKE, "Q[s2].max()", "np.log(np.exp(Q[s2]).sum())"))
    assert (result.verdict, names(result, "doubt")) == ("inconclusive", ["unknown-update"])


@slow
def test_what_cannot_be_seen_is_not_checked(write):
    result = verify(write(INLINE))
    assert (result.checks["loop"], result.checks["actions"]) == ("not-checked", "not-checked")
    assert "Not checked, loop" in result.details()


@slow
def test_a_pandas_table(write):
    edits = (
        "Q = np.zeros((16, 4))",
        "import pandas as pd\nQ = pd.DataFrame(np.zeros((16, 4)), index=[f's{n}' for n in range(16)])",
        "Q[s, a]",
        "Q.loc[f's{s}', a]",
        "Q[s2]",
        "Q.loc[f's{s2}']",
        "Q[s]",
        "Q.loc[f's{s}']",
    )
    assert verify(write(LAKE, *edits)).verdict == "pass"


@slow
def test_a_notebook_with_magics_plots_and_a_broken_cell(write):
    cells = [
        "!pip install gym \\\n   numpy\n%matplotlib inline\n?print\nimport matplotlib.pyplot as plt, wandb",
        "this is (not Python",
        "from tqdm.notebook import tqdm\nfigure, (left, right) = plt.subplots(1, 2)\ninput('Ready?')",
        "%%prun\n" + LAKE.replace("range(10**9)", "tqdm(range(10**9))").replace("gamma * ", ""),
    ]
    Path("mine.ipynb").write_text(json.dumps({"cells": [{"cell_type": "code", "source": c} for c in cells]}))
    result = verify("mine.ipynb")
    (found,) = (found for found in result.findings if found.kind == "fault")
    assert (found.name, found.cell) == ("no-discount", 4)
    assert cells[3].splitlines()[found.line - 1].strip().startswith("Q[s, a] +=")


@slow
def test_wrappers_attributes_and_a_bare_except(write):
    edits = (
        'gym.make("FrozenLake-v1")',
        'gym.wrappers.RecordEpisodeStatistics(gym.make("FrozenLake-v0", render_mode="human"))',
        "        s2, r, terminated, truncated, _ = env.step(a)\n",
        "        try:\n            s2, r, terminated, truncated, info = env.step(a)\n        "
        "except:\n            continue\n",
        "            break",
        "            env.render(); print(env.spec.id, info['episode']['r'])\n            break",
    )
    result = verify(write(LAKE, *edits))
    assert (result.verdict, result.problems) == ("pass", ())


@slow
def test_a_package_with_arguments_and_a_data_file(write, cli):
    write("", name="project/agents/__init__.py")
    write("0.7", name="project/data/gamma.txt")
    write("ALPHA = 0.2", name="project/shared/settings.py")
    head = "import sys\nfrom shared.settings import ALPHA\nfrom . import __name__ as package\n"
    settings = "ALPHA, np.loadtxt('../data/gamma.txt').item(), float(sys.argv[2])"
    file = write(head + LAKE, "0.3, 0.9, 0.25", settings, name="project/agents/train.py")
    outcome = cli("verify", file, "--json", "--", "--epsilon", "0.4")
    assert outcome.json["learners"][0]["settings"] == {"α": "0.2", "γ": "0.7", "ε": "0.4"}
    assert outcome.json["command"].endswith("-- --epsilon 0.4")


@slow
def test_a_file_that_only_defines_an_agent_is_driven_by_its_names(write):
    result = verify(str(Path(__file__).parents[2] / "examples/verify/agent.py:QAgent"))
    assert result.verdict == "pass"
    assert "learn(state, action, next_state, reward, terminated)" in result.binding


@slow
def test_a_learner_that_we_cannot_call_is_judged_in_the_program_that_uses_it(write):
    definitions, _, main = CORRIDOR.partition('if __name__ == "__main__":')
    write("from walkers import *\nif True:" + main, name="run.py")
    result = verify(write(definitions, "self.settings.discount * ", "", name="walkers.py"))
    assert (faults(result), result.binding) == (["no-discount"], {"main program": "run.py"})


@slow
def test_weighted_importance_sampling_passes_only_with_its_weights(write):
    assert verify(write(OFF_POLICY), "off-policy-mc").verdict == "pass"
    assert verify(write(OFF_POLICY, "W /= 0.5", "W *= 0.5"), "off-policy-mc").verdict == "inconclusive"


@slow
def test_a_state_that_lives_on_a_canvas(write):
    edits = (
        "class Corridor:\n",
        "import tkinter\nclass Corridor(tkinter.Tk):\n    canvas = tkinter.Canvas()\n",
        'self.room = "a"\n',
        'self.room, self.dot = "a", self.canvas.create_oval(0, 0, 9, 9)\n',
        "        return self.room, -1",
        "        self.canvas.coords(self.dot, place, 0, 9, 9)\n"
        "        assert self.canvas.coords(self.dot)[0] == place\n        return self.room, -1",
        'if __name__ == "__main__":',
        "def train():",
    )
    starting = "window = tkinter.Tk()\nwindow.after(9, train)\nwindow.mainloop()"
    assert verify(write(CORRIDOR + starting, *edits)).verdict == "pass"


@slow
@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("x = 1", "no learning was seen"),
        (
            "import absent_package\nabsent_package.train()",
            "No module named 'absent_package'.*line 1.*--python",
        ),
        ("while True:\n    pass", "ran on and on.*line [12]"),
        ("import threading\nthreading.Event().wait()", "did not finish in 8 s.*line 2"),
        ("hoard = []\nwhile True:\n    hoard.append(bytes(10**9))", "ran out of memory.*line 3"),
        ("import ctypes\nctypes.string_at(0)", "ended its process.*line 2"),
        (LAKE.replace("Q[s, a] +=", "_ ="), "stepped its world .* no table"),
        (LAKE.replace("s = s2", "s = s2 + (1 // (episode - 30) > 99)"), "ZeroDivisionError.*line 14"),
    ],
    ids=["idle", "missing", "endless", "blocked", "greedy", "crash", "evaluation", "broken"],
)
def test_what_gets_no_verdict_gets_its_cause(write, program, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        verify(write(program), timeout=8 if "Event" in program else 60)
