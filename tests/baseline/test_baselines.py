import json
import math
import shlex
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import mdps
from benchmarks.baseline_calibration import error_rates
from checks.baseline import assert_no_slower, check_baseline, save_baseline
from checks.baseline.comparing import compare
from checks.baseline.files import read_baseline
from harness import Experiment, Learner, Timing, custom_rule
from mdps import InputError

LEARNER = Experiment("garnet", Learner("q-learning", epsilon=0.3, alpha=0.1), 0.8)
OPTIONS = "garnet", "--gamma", 0.8, "--epsilon", 0.3
SMALL = {"steps": 1000, "seeds": 44}
AGENT = """
class Agent:
    def __init__(self, setup):
        self.setup, self.v, self.count = setup, [0.0] * setup.n_states, 0

    def choose(self, state):
        return 0

    def update(self, step):
        self.count += 1
        if self.count % {every} == 0:
            target = step.reward + (not step.terminated) * self.setup.gamma * self.v[step.next_state]
            self.v[step.state] += self.setup.alpha * (target - self.v[step.state])

    def table(self):
        return self.v
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("baselines") / "new" / "q.json"
    save_baseline(LEARNER, path)
    return path


@pytest.mark.slow
def test_scores_match_a_closed_form(tmp_path):
    # One step that pays 3 and ends: after n updates, the error is 3 (1 - α)^n.
    mdp = mdps.MDP.from_outcomes([0], [0], [1], [1], [3], states=2, actions=1)
    before, after = (Experiment(mdp, Learner("td0-v", alpha=alpha), 1) for alpha in (0.004, 0.002))
    baseline = save_baseline(before, tmp_path / "b.json", **SMALL, engine="compiled")
    n = np.array([point.steps for point in baseline.curve])
    assert [point.median for point in baseline.curve] == pytest.approx(3 * 0.996**n)

    result = check_baseline(after, tmp_path / "b.json", engine="compiled")
    ratios = stats.gmean(((0.998**n + 1e-3) / (0.996**n + 1e-3)).reshape(4, -1), axis=1)
    for stage, ratio in zip(result.stages, ratios, strict=True):  # no variance, so each interval is a point
        assert (stage.ratio.low, stage.ratio.high) == pytest.approx((ratio, ratio))
    assert [stage.verdict for stage in result.stages] == ["pass", "pass", "fail", "fail"]


def test_an_unchanged_learner_passes_on_the_same_draws_and_on_others(saved):
    assert "exactly as they did" in assert_no_slower(LEARNER, saved).summary
    other = check_baseline(LEARNER, saved, seed=1)
    assert other
    assert all(stage.ratio.low < stage.ratio.high for stage in other.stages)


def test_a_slower_learner_fails_even_though_it_ends_nearer(saved):
    result = check_baseline(LEARNER.changed(alpha=0.04), saved)
    assert result.verdict == "fail"
    assert result.stages[-1].ratio.high < 1
    with pytest.raises(AssertionError, match=r"alpha was 0.1, and is now 0.04"):
        assert_no_slower(LEARNER.changed(alpha=0.04), saved)


def test_a_test_never_passes_without_evidence(tmp_path, saved):
    with pytest.raises(AssertionError, match="no baseline"):
        assert_no_slower(LEARNER, tmp_path / "q.json")
    assert (tmp_path / "q.json").read_text() == saved.read_text()
    with pytest.raises(AssertionError, match=r"^inconclusive"):
        assert_no_slower(LEARNER.changed(epsilon=0.31, alpha=0.099), saved, margin=0.001)


@pytest.mark.slow
def test_a_rule_of_your_own_is_compared_with_the_built_in_one(tmp_path):
    def same(q, reward, discount, next_state, next_action):
        return reward + discount * max(q[next_state])

    save_baseline(LEARNER, tmp_path / "b.json", **SMALL, engine="compiled")
    assert (
        "exactly"
        in check_baseline(
            LEARNER.changed(rule=custom_rule(same, like="q-learning")), tmp_path / "b.json"
        ).summary
    )
    broken = LEARNER.changed(rule=custom_rule(lambda *_: math.nan, like="q-learning"))
    result = check_baseline(broken, tmp_path / "b.json")
    assert (result.verdict, result.current.diverged) == ("fail", 44)


@pytest.mark.slow
def test_the_command_line_catches_an_agent_that_drops_updates(cli, tmp_path):
    script, path = tmp_path / "agent.py", tmp_path / "b.json"
    options = path, "random-walk", "--gamma", 1, "--agent", f"{script}:Agent", "--as", "td0-v"
    script.write_text(AGENT.format(every=1))
    assert cli("baseline", "save", *options, "--steps", 1000, "--seeds", 44).status == 0
    script.write_text(AGENT.format(every=3))
    outcome = cli("baseline", "check", *options, "--json")
    assert (outcome.status, outcome.json["verdict"]) == (1, "fail")


def test_the_replay_command_repeats_the_check(cli, saved):
    first = cli("baseline", "check", saved, *OPTIONS, "--alpha", 0.1, "--seed", 5, "--margin", 0.01, "--json")
    assert first.status == 3
    assert cli(*shlex.split(first.json["replay"])[1:], "--json").json["stages"] == first.json["stages"]
    assert "PASS" in cli("baseline", "check", saved, *OPTIONS, "--alpha", 0.1).out


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"mdp": "garnet:seed=1"}, {}, "another MDP"),
        ({"timing": Timing(cycle=2)}, {}, "another MDP, cycle"),
        ({"gamma": 0.9}, {}, "gamma 0.8, not 0.9"),
        ({"time_limit": 5}, {}, "time limit None, not 5"),
        ({"rule": "sarsa"}, {}, r"limit q\*, not q_ε"),
        ({}, {"steps": 5000}, "steps 4000, not 5000"),
        ({}, {"seeds": 50}, "seeds 300, not 50"),
        ({}, {"margin": 20}, "learns nothing would pass"),
        ({}, {"margin": 0}, "above 0"),
        ({"timing": Timing(cycle=2, blind=True)}, {}, "no exact limit"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused(saved, changes, options, message):
    with pytest.raises(InputError, match=message):
        check_baseline(LEARNER.changed(**changes), saved, **options)


def test_a_limit_of_the_same_name_but_other_values_is_refused(tmp_path):
    sarsa = LEARNER.changed(rule="sarsa")
    save_baseline(sarsa, tmp_path / "b.json", **SMALL)
    with pytest.raises(InputError, match="another policy"):
        check_baseline(sarsa.changed(epsilon=0.4), tmp_path / "b.json")


def test_a_run_that_could_catch_nothing_is_not_saved(tmp_path):
    with pytest.raises(InputError, match="would not show"):
        save_baseline(LEARNER.changed(alpha=1e-5), tmp_path / "b.json")
    with pytest.raises(InputError, match="from 44"):
        save_baseline(LEARNER, tmp_path / "b.json", seeds=5)
    assert not list(tmp_path.iterdir())


def test_only_a_baseline_is_replaced_and_only_on_request(tmp_path):
    path, other = tmp_path / "b.json", tmp_path / "notes.json"
    with pytest.raises(InputError, match="--overwrite"):  # it appears while the run is going on
        save_baseline(LEARNER, other, **SMALL, progress=lambda *_: other.exists() or other.write_text("{}"))
    with pytest.raises(InputError, match="not a baseline"):
        save_baseline(LEARNER, other, overwrite=True)
    save_baseline(LEARNER, path)
    with pytest.raises(InputError, match="--overwrite"):
        save_baseline(LEARNER, path, seed=1)
    assert read_baseline(path).seed == 0
    save_baseline(LEARNER, path, seed=1, overwrite=True)
    assert (read_baseline(path).seed, other.read_text()) == (1, "{}")
    assert sorted(tmp_path.iterdir()) == [path, other]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 3}, "versions 1 to 2, not 3"),
        ({"yardstick": {"own_scales": True, "floor": 1e9}}, "damaged: its yardstick"),
        ({"kind": "other"}, "not a baseline"),
        ({"scores": [[0] * 4]}, "damaged: scores"),
        ({"scores": [[math.nan] * 4] * 300}, "damaged: scores"),
        ({"task": {}}, "damaged: it lacks 'moments'"),
        ({"curve": 3}, "damaged"),
    ],
)
def test_a_damaged_file_is_named(saved, tmp_path, changes, message):
    (tmp_path / "b.json").write_text(json.dumps(json.loads(saved.read_text()) | changes))
    with pytest.raises(InputError, match=f"b.json: .*{message}"):
        check_baseline(LEARNER, tmp_path / "b.json")


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.floats(-0.5, 0.8), st.floats(0.01, 2))
def test_verdicts_agree_with_scipys_paired_test(saved, seed, shift, noise):
    before = read_baseline(saved)
    scores = before.scores + np.random.default_rng(seed).normal(shift, noise, before.scores.shape)
    worse, better = (
        stats.ttest_rel(scores - math.log(1.2), before.scores, alternative=side).pvalue < 0.01 / 8
        for side in ("greater", "less")
    )
    expected = "fail" if worse.any() else "pass" if better.all() else "inconclusive"
    assert compare(before, replace(before, scores=scores), 0.2, 0.01).verdict == expected


def test_one_diverged_seed_blocks_a_pass(saved):
    before = read_baseline(saved)
    assert compare(before, replace(before, diverged=1), 0.2, 0.01).verdict == "inconclusive"


def test_calibration_tells_slowed_learners_from_unchanged_ones():
    rates = error_rates(1)
    assert [(row.passed, row.wrong) for row in rates if row.change == "unchanged"] == [(1, 0)] * 3
    assert [(row.failed, row.wrong) for row in rates if row.change != "unchanged" and row.margin == 0.2] == [
        (1, 0)
    ] * 3


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["mc-control", "n-step-td", "n-step-sarsa", "td-lambda", "sarsa-lambda", "watkins-q-lambda", "dyna-q"],
)
def test_a_learner_that_looks_further_passes_unchanged_and_fails_when_slowed(name, tmp_path):
    experiment = Experiment("garnet", Learner(name, alpha=0.02), 0.8)
    save_baseline(experiment, tmp_path / "b.json")
    assert check_baseline(experiment, tmp_path / "b.json", seed=1)
    assert check_baseline(experiment.changed(alpha=0.004), tmp_path / "b.json").verdict == "fail"
