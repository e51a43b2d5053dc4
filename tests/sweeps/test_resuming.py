import sqlite3
from contextlib import closing
from functools import partial

import pytest

from checks.sweeps import sweep
from mdps import InputError

TABLE = "state,action,next_state,probability,reward\na,x,a,1,{}\na,y,end,1,0\n"
POLICY = "state,action,probability\na,x,{}\na,y,{}\n"
BASE = {"mdp": "garnet", "gamma": 0.8, "steps": 60, "seeds": 2}
RULE = """
import os
import sweep_neighbour

def rule(q, reward, discount, next_state, next_action):
    return reward + float(os.environ["SWEEP_BONUS"]) + sweep_neighbour.BONUS + {}
"""
OWN = 'mdp = "garnet"\nagent = ["sarsa", "mine.py:rule"]\nas = "q-learning"\ngamma = 0.5\nsteps = 60'


def counts(result):
    return result.computed, result.reused


def test_only_new_runs_are_made(tmp_path):
    store = tmp_path / "cells"
    assert counts(sweep(BASE, store=store)) == (2, 0)
    assert counts(sweep(BASE | {"label": "renamed"}, store=store)) == (0, 2)
    larger = BASE | {"gamma": [0.5, 0.8], "seeds": 3}
    resumed = sweep(larger, store=store)
    assert counts(resumed) == (4, 2)
    assert repr(list(resumed.rows())) == repr(list(sweep(larger).rows()))
    assert counts(sweep(BASE, store=store, fresh=True)) == (2, 0)


@pytest.mark.parametrize(
    "change",
    [
        {"steps": 61},
        {"seed": 1},
        {"alpha": 0.3},
        {"mdp": "garnet:seed=1"},
        {"act-cost": 1},
        {"time-limit": 3},
    ],
    ids=str,
)
def test_a_changed_setting_reuses_nothing(tmp_path, change):
    sweep(BASE, store=tmp_path / "cells")
    assert counts(sweep(BASE | change, store=tmp_path / "cells")) == (2, 0)


def test_a_changed_tdcheck_reuses_nothing(tmp_path, another_tdcheck):
    sweep(BASE, store=tmp_path / "cells")
    another_tdcheck()
    assert counts(sweep(BASE, store=tmp_path / "cells")) == (2, 0)


@pytest.mark.parametrize(("name", "text"), [("m.csv", TABLE.format(2)), ("p.csv", POLICY.format(0.9, 0.1))])
def test_a_changed_mdp_or_policy_file_reuses_nothing(write, name, text):
    write("m.csv", TABLE.format(1))
    write("p.csv", POLICY.format(0.5, 0.5))
    path = write("e.toml", 'mdp = "m.csv"\nagent = "td0-v"\npolicy = "p.csv"\ngamma = 0.5\nsteps = 60')
    before = sweep(path)
    assert counts(sweep(path)) == (0, 1)
    write(name, text)
    after = sweep(path)
    assert counts(after) == (1, 0)
    assert after.cells[0].mean("error") != before.cells[0].mean("error")


@pytest.fixture
def own(write, here, monkeypatch):
    """Sweeps a built-in learner beside a rule that reads its file, a module and an environment variable."""
    write("mine.py", RULE.format(0))
    write("sweep_neighbour.py", "BONUS = 0")
    monkeypatch.setenv("SWEEP_BONUS", "0")
    return partial(sweep, write("e.toml", OWN), executor=here, allow_code=True)


def test_the_rows_of_a_users_rule_are_those_of_todays_code(own, monkeypatch):
    assert own().cells[1].mean("error") < 5
    monkeypatch.setenv("SWEEP_BONUS", "100")
    again = own()
    assert counts(again) == (1, 1)
    assert again.cells[1].mean("error") > 50


@pytest.mark.slow
def test_they_are_reused_only_when_asked_and_never_once_the_file_has_changed(own, write):
    first = own()
    resumed = own(resume=True)
    assert counts(resumed) == (0, 2)
    assert list(resumed.rows())[1]["error"] == first.cells[1].mean("error") < 5
    write("sweep_neighbour.py", "BONUS = 100")
    assert 50 < own().cells[1].mean("error") == own(resume=True).cells[1].mean("error") < 150
    write("mine.py", RULE.format(100))
    assert own(resume=True).cells[1].mean("error") > 150


@pytest.mark.slow
def test_an_mdp_that_is_code_is_built_anew_for_each_sweep(write):
    write("model.py", "import mdps, sweep_size\nworld = mdps.load(f'random-walk:right={sweep_size.PRIZE}')")
    path = write("e.toml", 'mdp = "model.py:world"\nagent = "td0-v"\ngamma = 1\nsteps = 9')
    for prize, reused in (2, 0), (2, 1), (10, 0):
        write("sweep_size.py", f"PRIZE = {prize}")
        result = sweep(path, allow_code=True)
        assert (result.reused, result.cells[0].shown.optimal_value) == (reused, pytest.approx(prize / 2))


def test_a_store_of_version_0_1_opens_and_keeps_its_rows(tmp_path):
    with closing(sqlite3.connect(store := tmp_path / "cells")) as database, database:
        database.execute("CREATE TABLE runs (cell, run, measures, PRIMARY KEY (cell, run)) WITHOUT ROWID")
        database.execute(f"PRAGMA application_id = {int.from_bytes(b'tdck')}")
        database.execute("PRAGMA user_version = 1")
        database.execute("INSERT INTO runs VALUES ('old', 0, '[]')")
    assert [counts(sweep(BASE, store=store)) for _ in range(2)] == [(2, 0), (0, 2)]
    with closing(sqlite3.connect(store)) as database:
        assert database.execute("SELECT count(*) FROM runs").fetchone() == (3,)


@pytest.mark.slow
def test_code_that_changes_during_a_sweep_is_not_kept_as_the_old_code(write, here):
    rule = "def rule(q, reward, discount, next_state, next_action):\n    return {}"
    script = write("mine.py", rule.format(0))
    grid = BASE | {"agent": f"{script}:rule", "as": "q-learning"}
    result = sweep(
        grid, executor=here, allow_code=True, progress=lambda *_: write("mine.py", rule.format(10))
    )
    assert "changed during the sweep" in result.failed[0].shown.message


def test_a_store_of_another_version_or_program_is_refused_and_left_alone(tmp_path):
    ours, other = tmp_path / "ours", tmp_path / "other"
    sweep(BASE, store=ours)
    for path, statement in ((ours, "PRAGMA user_version = 2"), (other, "CREATE TABLE notes (text)")):
        with closing(sqlite3.connect(path)) as database:
            database.execute(statement)
        before = path.read_bytes()
        with pytest.raises(InputError, match="not a store of sweep cells in format 1"):
            sweep(BASE, store=path, fresh=True)
        assert path.read_bytes() == before
