import math
import pickle
import threading
from concurrent.futures import BrokenExecutor, Executor, Future
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mdps
from checks.sweeps import sweep
from checks.sweeps.dispatch import tasks_of
from checks.sweeps.grid import grid_of
from checks.sweeps.planning import plan
from harness import Experiment, Learner, Timing, run

CHAIN = "state,action,next_state,probability,reward\na,go,b,1,1\nb,go,end,1,2\n"


def test_a_chain_gives_the_numbers_worked_by_hand(cli, write):
    # q* = (1 + 2/2, 2). With α = 1/2, one episode leaves (1/2, 1), and two leave (1, 3/2).
    write("deep/=1+1.csv", CHAIN)
    path = write("deep/e.toml", 'mdp = "=1+1.csv"\nlabel = "@x"\ngamma = 0.5\nalpha = 0.5\nsteps = [2, 4]')
    outcome = cli("sweep", path, "--json")
    table = pd.read_csv(outcome.json["table"])
    assert outcome.status == 0
    assert table.error.tolist() == [row["error"] for row in outcome.json["rows"]] == [1.5, 1]
    assert table.episodes.tolist() == [1, 2]
    assert table.loc[0, ["mean_return", "mean_reward", "optimal_value", "limit"]].tolist() == [2, 3, 2, "q*"]
    assert table.loc[0, ["mdp", "label"]].tolist() == ["'=1+1.csv", "'@x"]
    assert table.numpy_version[0] == np.__version__


@pytest.mark.slow
def test_an_mdp_may_be_code_beside_the_file_or_an_object(write):
    write("deep/model.py", "import mdps\ndef make():\n    return mdps.load('garnet')")
    named = sweep(write("deep/e.toml", 'mdp = "model.py:make"\ngamma = 0.5\nsteps = 90'), allow_code=True)
    direct = sweep({"mdp": mdps.load("garnet"), "gamma": 0.5, "steps": 90})
    assert repr(named.cells[0].runs) == repr(direct.cells[0].runs)


def test_the_optimal_value_follows_the_reaction_time():
    grid = {"mdp": "delay-example", "gamma": 0.95, "cycle": 4, "update-cost": range(5), "steps": 10}
    table = pd.DataFrame(sweep(grid).rows())
    assert table.reaction.tolist() == [0, 1, 2, 3, 4]
    assert table.optimal_value.tolist() == pytest.approx([5.0606, 3.7427, 4.0212, 3.8232, 3.1895], abs=1e-4)


def test_each_row_repeats_from_its_settings_against_its_own_limit():
    grid = {"mdp": "garnet", "agent": "sarsa", "epsilon": [0.2, 0.6], "gamma": [0.5, 0.9], "act-cost": 2}
    for row in sweep(grid | {"steps": 200, "seeds": 2, "seed": 7}).rows():
        learner = Learner(row["agent"], alpha=row["alpha"], epsilon=row["epsilon"])
        experiment = Experiment(row["mdp"], learner, row["gamma"], timing=Timing(act=row["act_cost"]))
        again = run(experiment, row["steps"], seed=row["seed"], seeds=range(row["run"], row["run"] + 1))
        limit = mdps.solve(experiment.mdp, row["gamma"], epsilon=row["epsilon"]).q
        assert row["error"] == np.nanmax(abs(again.tables[0] - limit))
        assert row["mean_return"] == again.mean_return[0]


def test_a_cell_without_an_exact_answer_still_has_returns():
    grid = {"mdp": "garnet", "gamma": 0.9, "cycle": 2, "steps": 200}
    blind, softmax = sweep(
        grid | {"agent": [{"blind": True}, {"agent": "sarsa", "behavior": "softmax:1"}]}
    ).cells
    for cell in (blind, softmax):
        assert cell.status == "done"
        assert math.isnan(cell.mean("error"))
        assert math.isfinite(cell.mean("mean_return") + cell.mean("optimal_value"))
        assert "fixed point" in cell.shown.message


def test_an_impossible_combination_is_marked_and_the_rest_are_run(cli, write):
    lines = 'agent = ["q-learning", "sarsa"]\norder = ["update-first", "act-first"]'
    path = write("e.toml", f'mdp = "garnet"\ngamma = 0.8\nsteps = 50\n{lines}')
    status, out, _ = cli("sweep", path)
    table = pd.read_csv(path.with_suffix(".results.csv"))
    assert status == 0
    assert "cell 2, impossible: order 'update-first' updates before choosing" in out
    assert table.status.tolist() == ["done", "done", "impossible", "done"]
    assert table.error.isna().tolist() == [False, False, True, False]


def test_the_table_replaces_an_earlier_table_and_nothing_else(cli, write):
    mdp, path = write("chain.csv", CHAIN), write("chain.toml", 'mdp = "chain.csv"\ngamma = 0.5\nsteps = 9')
    assert [cli("sweep", path).status for _ in range(2)] == [0, 0]
    for option in ("--output", "--store"):
        assert cli("sweep", path, option, mdp).status == 2
    assert mdp.read_text() == CHAIN
    assert cli("sweep", path, "--output", mdp, "--overwrite").status == 0
    assert mdp.read_text().startswith("cell,run,")


@settings(max_examples=25)
@given(st.sets(st.integers(0, 60)), st.integers(1, 10**7))
def test_tasks_cover_the_missing_runs_exactly(missing, steps):
    (cell,) = plan(grid_of({"mdp": "garnet", "gamma": 0.5, "steps": steps}), Path(), False, None)
    assert [number for task in tasks_of(cell, sorted(missing)) for number in task.runs] == sorted(missing)


SAVER = """
import numpy as np

class Saver:
    def __init__(self, setup):
        self.q = np.zeros((setup.n_states, setup.n_actions))

    def choose(self, state):
        return 0

    def update(self, step):
        self.q[step.state, step.action] = step.reward

    def table(self):
        np.save("q.npy", self.q)
        return self.q
"""


@pytest.mark.parametrize(
    "command",
    [
        "sweep e.toml --allow-code --workers 1",
        pytest.param(
            "timing garnet --agent agents.py:Saver --as q-learning --steps 20 --no-check --trace t.json",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_an_agent_that_saves_its_table_changes_no_file(cli, write, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    write("agents.py", SAVER)
    write("e.toml", 'mdp = "garnet"\nagent = "agents.py:Saver"\nas = "q-learning"\ngamma = 0.8\nsteps = 20')
    mine = write("q.npy", "a week of training")
    assert cli(*command.split()).status == 0
    assert mine.read_text() == "a week of training"
    made = {path.name for path in tmp_path.iterdir()} - {"agents.py", "e.toml", "q.npy"}
    assert made == ({"t.json"} if "timing" in command else {"e.results.csv", "e.cells.sqlite"})


class Fragile(Executor):
    """Like a pool of processes: the run with seed 3 kills its worker, and so all the work that is in hand."""

    def __init__(self):
        self.in_hand, self.lock = [], threading.Lock()

    def submit(self, function, *arguments):
        with self.lock:
            self.in_hand.append((future := Future(), function, arguments))
        threading.Timer(0.02, self.work).start()
        return future

    def work(self):
        with self.lock:
            work, self.in_hand = self.in_hand, []
        seeds = [task.job.settings["seed"] for *_, (_, batch) in work for task in pickle.loads(batch)]
        for future, function, arguments in work:
            if 3 in seeds:
                future.set_exception(BrokenExecutor("a worker died"))
            else:
                future.set_result(function(*arguments))


def test_a_run_that_breaks_the_whole_pool_fails_alone():
    grid = {"mdp": "garnet", "gamma": 0.5, "steps": 5, "seeds": 2, "seed": range(6)}
    result = sweep(grid, executor=Fragile())
    assert [cell.settings["seed"] for cell in result.failed] == [3]
