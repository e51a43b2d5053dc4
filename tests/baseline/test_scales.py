"""Baselines at any scale of reward, of learners that may be wrong, and from release 0.1."""

import json
from dataclasses import asdict
from pathlib import Path

import pytest

import mdps
from checks import Verdict, check_baseline, save_baseline, updates
from checks.baseline.files import read_baseline
from examples.converge.my_learners import QLearner, best_next
from harness import Experiment, Learner, custom_rule
from mdps import InputError
from tests.convergence.planted import rule

RELEASED = Path(__file__).parent / "released"
SMALL = {"steps": 1000, "seeds": 44}


class OnlyPenalties(QLearner):
    def update(self, step):
        if step.reward < 0:
            super().update(step)


def with_penalty(folder, hole, **learner):
    (folder / "penalty.txt").write_text(f"hole = {hole}\nS..\n.HG\n")
    learner = Learner("q-learning", epsilon=0.5, alpha=0.1, **learner)
    return Experiment(mdps.load(folder / "penalty.txt"), learner, 0.9)


@pytest.mark.parametrize(
    ("epsilon", "steps", "seeds"), [(0.5, 1000, 44), pytest.param(0.1, 4000, 300, marks=pytest.mark.slow)]
)
def test_a_huge_penalty_does_not_hide_the_other_values(epsilon, steps, seeds, tmp_path, monkeypatch):
    monkeypatch.setattr(updates, "_replayed", lambda *_: updates.Updates(Verdict.INCONCLUSIVE))
    right = with_penalty(tmp_path, -1e9, agent=QLearner).changed(epsilon=epsilon)
    save_baseline(right, tmp_path / "b.json", steps=steps, seeds=seeds)
    result = check_baseline(right.changed(agent=OnlyPenalties), tmp_path / "b.json")
    assert (result.verdict, result.summary.startswith("Learning is worse")) == (Verdict.FAIL, True)


def test_a_wrong_rule_fails_though_it_is_no_slower_and_is_no_baseline(tmp_path):
    right = Experiment("gridworld:size=2", Learner("q-learning", epsilon=0.5, alpha=0.01), 0.99)
    wrong = right.changed(rule=rule("no discount"))
    save_baseline(right, tmp_path / "b.json", **SMALL)
    result = check_baseline(wrong, tmp_path / "b.json")
    assert [stage.verdict for stage in result.stages] == [Verdict.PASS] * 4
    assert (result.verdict, result.notes[0].name) == (Verdict.FAIL, "drift")
    with pytest.raises(InputError, match="updates are wrong"):
        save_baseline(wrong, tmp_path / "wrong.json", **SMALL)


def test_a_baseline_holds_no_folder_from_outside_the_project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    experiment = with_penalty(tmp_path, -1).changed(rule=custom_rule(best_next, like="q-learning"))
    save_baseline(experiment, "b.json", **SMALL)
    settings = json.loads(Path("b.json").read_text())["settings"]
    assert (settings["mdp"], settings["agent"]) == ("penalty.txt", "my_learners.py:best_next")
    assert not any("/" in str(value) for value in settings.values())


def test_a_baseline_of_the_release_opens_whole_and_is_measured_as_it_was():
    path = RELEASED / "garnet.json"
    stored, opened = json.loads(path.read_text()), asdict(read_baseline(path))
    opened = json.loads(json.dumps(opened | {"scores": opened["scores"].tolist()}))
    assert stored["version"] == 1
    for key in stored.keys() - {"kind", "version", "tdcheck"}:
        assert opened[key] == stored[key]

    experiment = Experiment("garnet", Learner("q-learning", epsilon=0.3), 0.8)
    result = check_baseline(experiment, path)
    assert (result.verdict, result.notes) == (Verdict.PASS, ())
    assert result.current.scores == pytest.approx(result.baseline.scores, abs=1e-9)
    assert check_baseline(experiment.changed(alpha=0.01), path).verdict is Verdict.FAIL


def test_a_baseline_of_the_release_that_saw_only_a_penalty_gives_no_pass(tmp_path):
    result = check_baseline(with_penalty(tmp_path, -1e9), RELEASED / "penalty.json")
    assert (result.verdict, result.notes[0].name) == (Verdict.INCONCLUSIVE, "old-baseline")
