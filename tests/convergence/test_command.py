"""`converge` and `baseline` on a user's files, from the command line."""

import pytest

pytestmark = pytest.mark.slow

CODE = """
import numpy as np
from examples.converge.my_learners import QLearner


def myopic(q, reward, discount, next_state, next_action):
    return reward


class Saver(QLearner):
    def table(self):
        np.save("q.npy", self.q)
        return self.q
"""


@pytest.fixture
def project(tmp_path, monkeypatch, pytestconfig):
    (tmp_path / "mine.py").write_text(CODE)
    (tmp_path / "map.txt").write_text("hole = -1e9\nS..\n.HG\n")
    (tmp_path / "q.npy").write_text("mine")
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_rule_that_never_bootstraps_exits_1(cli, project):
    outcome = cli("converge", "map.txt", "--gamma", 0.9, "--agent", "mine.py:myopic", "--as", "q-learning")
    assert (outcome.status, "no bootstrap" in outcome.out) == (1, True)


def test_an_agent_that_saves_its_table_replaces_no_file(cli, project):
    options = "map.txt", "--gamma", 0.9, "--agent", "mine.py:Saver", "--as", "q-learning", "--alpha", 0.5
    assert cli("converge", *options, "--steps", 5).status == 3
    assert cli("baseline", "save", "saved/b.json", *options, "--steps", 1000, "--seeds", 44).status == 0
    assert cli("baseline", "check", "saved/b.json", *options).status == 0
    assert (project / "q.npy").read_text() == "mine"
    assert str(project) not in (project / "saved" / "b.json").read_text()
