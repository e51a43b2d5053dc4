"""Learners that look further than one step, in comparisons; and what a cycle can afford."""

import shlex

import numpy as np
import pytest

from checks.timing import compare, grid
from checks.timing.planning import allowances
from harness import Experiment, Learner, Timing
from mdps import MDP, InputError

QUICK = {"steps": 150, "seeds": 3, "check": False, "engine": "simpy"}
NEW = ["mc-control", "n-step-td", "n-step-sarsa", "td-lambda", "sarsa-lambda", "watkins-q-lambda", "dyna-q"]


@pytest.mark.parametrize("learner", NEW)
def test_free_updates_may_move_and_slow_ones_delay_the_action(learner):
    base = Experiment("emergency-stop", learner, 0.9, timing=Timing(cycle=12))
    first, same, slow = compare(grid(base, update=[0, 0, 1]), **QUICK).settings
    assert same.sameness.same and same.sameness.writes > 0
    assert slow.reaction == slow.pace.longest_reaction == {"mc-control": 0, "dyna-q": 6}.get(learner, 1)
    assert first.exact.mean <= first.optimal + 1e-9 and slow.measured


@pytest.mark.slow
def test_one_command_says_how_many_planning_updates_fit_and_how_many_pay(cli):
    options = "--agent dyna-q --cycle 6 --choose-cost 1 --update-cost 1 --planning 0 2 4 8"
    found = cli(
        "timing", "emergency-stop", *options.split(), "--steps", 1200, "--seeds", 8, "--no-check", "--json"
    )
    assert [setting["reaction"] for setting in found.json["settings"]] == [2, 4, 6]
    (allowance,) = found.json["planning"]
    assert (allowance["room"], allowance["best"], allowance["worse"]) == (4, 0, [2, 4])
    assert "A cycle of 6 ticks has room for 4 planning updates" in allowance["summary"]
    assert cli(*shlex.split(found.json["replay"])[1:], "--json").json == found.json


def test_each_cycle_gets_its_own_answer():
    base = Experiment("emergency-stop", Learner("dyna-q", planning=0), 0.9, timing=Timing(update=2))
    result = compare(grid(base, planning=[0, 1, 3], cycle=[4, 9]), **QUICK)
    assert [(each.others, each.room) for each in result.planning] == [({"cycle": 4}, 1), ({"cycle": 9}, 3)]
    assert len(result.settings) == 5
    assert result.replay.endswith("--planning 0 1 3 --cycle 4 9")
    with pytest.raises(InputError, match="more than the cycle of 4"):
        grid(base, planning=[2, 3], cycle=[4])


def test_only_a_shortfall_that_the_seeds_show_counts_as_worse():
    experiments = grid(Experiment("garnet", "dyna-q", 0.9), planning=[0, 1, 2])
    luck, noise = np.array([0, 50, -50, 20.0]), np.array([1, -1, 1, -1.0])
    returns = [luck + 0.01 * noise, luck + 1, luck + 0.9 + noise]
    (found,) = allowances(experiments, [{"planning": n} for n in range(3)], returns, 0.01)
    assert (found.room, found.best, found.worse) == (None, 1, (0,))
    assert found.summary.endswith("Shown to earn less: 0. Not told apart from it: 2.")


def test_the_frozen_policy_pays_for_planning_as_the_learner_did():
    mdp = MDP.from_outcomes(0, [0, 1], 0, 1.0, [0.0, 1.0], states=1, actions=2)
    base = Experiment(mdp, Learner("dyna-q", epsilon=1, planning=0), 0.5, timing=Timing(cycle=3, update=1))
    for setting, reaction in zip(compare(grid(base, planning=[0, 2]), **QUICK).settings, (1, 3), strict=True):
        assert (setting.measured.mean, setting.exact.mean) == pytest.approx([2 * 0.5**reaction] * 2, abs=1e-5)
