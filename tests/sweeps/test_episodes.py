"""Sweeps that count in episodes: their rows, their plots, and the learners that they are for."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tdcheck
from checks.sweeps import sweep
from harness import RULES

CHAIN = "state,action,next_state,probability,reward\na,go,b,1,1\nb,go,end,1,2\n"
WALK = {"mdp": "random-walk", "agent": "td0-v", "gamma": 1, "alpha": 0.1, "episodes": 7, "seeds": 5}


def test_a_chain_gives_the_rows_worked_by_hand(cli, write):
    # q* = (1 + 2/2, 2). With α = 1/2, one episode leaves (1/2, 1), and two leave (1, 3/2).
    write("chain.csv", CHAIN)
    path = write("e.toml", 'mdp = "chain.csv"\ngamma = 0.5\nalpha = 0.5\nepisodes = 2\nfirst-action = "go"')
    outcome = cli("sweep", path, "--json")
    table, (row,) = pd.read_csv(outcome.json["episode_table"]), outcome.json["rows"]
    rms = np.sqrt([(1.5**2 + 1) / 2, (1 + 0.5**2) / 2])
    assert table.drop(columns="rms_error").to_dict("list") == {
        "cell": [0, 0], "run": [0, 0], "episode": [1, 2], "block": [1, 1], "return": [2, 2],
        "reward": [3, 3], "length": [2, 2], "error": [1.5, 1], "first_action_share": [1, 1],
    }  # fmt: skip
    assert table.rms_error.tolist() == pytest.approx(rms)
    assert [row[name] for name in ("episodes", "mean_length", "error", "rms_error", "mean_rms_error")] == (
        pytest.approx([2, 2, 1, rms[1], rms.mean()])
    )


def test_a_block_is_the_mean_of_its_episodes():
    single, blocks = (pd.DataFrame(sweep(WALK | {"block": size}).episode_rows()) for size in (1, 3))
    means = single.groupby(["run", (single.episode - 1) // 3]).mean()
    assert blocks[["episode", "block"]][:3].to_numpy().tolist() == [[3, 3], [6, 3], [7, 1]]
    for measure in "return", "length", "rms_error":
        assert blocks[measure].tolist() == pytest.approx(means[measure].tolist())


def test_kept_curves_are_those_of_a_new_sweep(tmp_path):
    sweep(WALK | {"seeds": 2}, store=tmp_path / "cells")
    resumed, new = sweep(WALK, store=tmp_path / "cells"), sweep(WALK)
    assert resumed.reused == 2
    assert repr([*resumed.rows(), *resumed.episode_rows()]) == repr([*new.rows(), *new.episode_rows()])


def test_the_band_is_students_interval_over_the_seeds():
    result = sweep(WALK)
    samples = result.cells[0].curves["rms-error"]
    low, high = stats.t.interval(0.95, 4, samples.mean(axis=0), stats.sem(samples))
    axes = tdcheck.figures(result)["rms-error/episode"].axes[0]
    assert axes.lines[0].get_xydata() == pytest.approx(np.column_stack([range(1, 8), samples.mean(axis=0)]))
    corners = pd.DataFrame(axes.collections[0].get_paths()[0].vertices).groupby(0)[1]
    assert np.array([corners.min(), corners.max()]) == pytest.approx(np.array([low, high]))


def test_a_file_that_asks_for_a_plot_gets_that_one_and_the_others_by_name():
    request = {"measure": "Length", "against": "episode", "panels": "alpha", "range": [1, 50], "log": True}
    result = sweep(WALK | {"alpha": [0.1, 0.2], "plot": request})
    ((name, figure),) = tdcheck.figures(result).items()
    assert name == "plot"
    seen = [(axes.get_title("left"), axes.get_yscale(), axes.get_ylim()) for axes in figure.axes]
    assert seen == [("alpha 0.1", "log", (1, 50)), ("alpha 0.2", "log", (1, 50))]
    assert tdcheck.figures(result, "mean-rms-error/alpha")


def test_the_table_of_episodes_replaces_no_other_file(cli, write):
    mine = write("e.episodes.csv", "my own notes")
    path = write("e.toml", 'mdp = "garnet"\ngamma = 0.5\nepisodes = 2')
    assert cli("sweep", path).status == 2
    assert mine.read_text() == "my own notes"
    assert [cli("sweep", path, *more).status for more in (["--overwrite"], [])] == [0, 0]


def test_every_learner_runs_in_one_grid_with_only_its_own_parameters():
    grid = {"mdp": "garnet", "gamma": 0.5, "agent": list(RULES), "n": [1, 3], "lambda": 0.5, "episodes": 150}
    table = pd.DataFrame(sweep(grid | {"engine": "simpy"}).rows())
    assert set(table.status) == {"done"}
    assert set(table.agent) == set(RULES)
    assert set(table.agent[table.n.notna()]) == set(table.agent[table.agent.duplicated()])
    assert set(table.agent[table.n.notna()]) == {"n-step-td", "n-step-sarsa"}
    assert table.planning[table.agent == "dyna-q"].notna().all()
    error = table.set_index(["agent", table.n.fillna(0)]).error
    assert error["n-step-td", 1] == error["td0-v", 0] != error["n-step-td", 3]
