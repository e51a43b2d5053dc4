"""Each known fault fails under its own name, and each variant passes under its own.

Here a case runs in one style and on one seed; benchmarks/verify_calibration.py runs them in all, on many.
"""

import pytest

from checks import verify
from harness.rules import RULES, Aim, Rule
from tests.verification import corpus
from tests.verification.programs import faults, names

pytestmark = pytest.mark.slow


def in_rotating_styles(cases):
    styled = [(case, corpus.styles(case)) for case in cases]
    return [pytest.param(case, s[index % len(s)], id=str(case)) for index, (case, s) in enumerate(styled)]


def verified(folder, learner, *edits, style="array", **options):
    return verify(corpus.write(corpus.case("", learner, *edits), style, folder), learner, **options)


@pytest.mark.parametrize(("case", "style"), in_rotating_styles(corpus.FAULTS))
def test_fault(case, style, tmp_path):
    result = verify(corpus.write(case, style, tmp_path), case.learner)
    if case.name in (
        "wrong-update",
        "wrong-limit",
    ):  # An unlisted fault has the second if its values drift far.
        assert case.name in faults(result)
        assert set(faults(result)) <= {"wrong-update", "wrong-limit"}
    else:
        assert faults(result) == [case.name]
    assert result.checks[result.findings[0].check] == result.verdict == "fail"


@pytest.mark.parametrize(("case", "style"), in_rotating_styles(corpus.VARIANTS))
def test_variant(case, style, tmp_path):
    result = verify(corpus.write(case, style, tmp_path), case.learner)
    assert result.verdict == "pass", result
    assert not case.name or case.name in names(result)


@pytest.mark.parametrize("learner", ["mc", "mc-control", "double-q", "off-policy-td0"])
def test_the_learner_is_named_when_not_given(learner, tmp_path):
    result = verify(corpus.write(corpus.case("", learner), "array", tmp_path))
    assert (result.verdict, result.learner) == ("pass", learner)


@pytest.mark.parametrize(
    "edit",
    [
        (corpus.MAX, f"max(0, {corpus.MAX})"),
        ("(target - CELL", "(max(0, target) - CELL"),
        ("else reward + gamma * ahead", "else reward + gamma * ahead * (reward != 0)"),
        ("+= alpha /", "+= (alpha if episode < 300 else -0.1) /"),
    ],
)
def test_a_step_size_on_no_one_clock_excuses_nothing(edit, tmp_path):
    assert verified(tmp_path, "q-learning", *corpus.MIXED, *edit).verdict == "fail"


@pytest.mark.parametrize(
    ("pick", "doubts"), [("options", []), ("range(len(options))", ["masked-action-taken"])]
)
def test_an_action_mask(pick, doubts, tmp_path):
    masked = corpus.MAX, "max(np.compress(info['action_mask'], ROW(next_state)))"
    result = verified(tmp_path, "q-learning", *corpus.MASKED, *masked, "choice(options)", f"choice({pick})")
    assert (faults(result), names(result, "doubt")) == ([], doubts)


def test_changes_that_wait_for_the_end_of_the_episode_must_be_added_up(tmp_path):
    result = verified(tmp_path, "td0-v", *corpus.OFFLINE, "change[state] +=", "change[state] =")
    assert "wrong-update" in faults(result)


@pytest.mark.parametrize(("schedule", "check"), [(corpus.CLIPPED, "actions"), (corpus.SLOWED, "updates")])
def test_min_in_place_of_max_at_a_floor_is_no_pass(schedule, check, tmp_path):
    result = verified(tmp_path, "q-learning", *schedule, "max(min_", "min(min_")
    assert (result.checks[check], result.findings[0].name) == ("inconclusive", "below-floor")


@pytest.mark.parametrize(
    ("edit", "name"),
    [(("gamma * ahead", "ahead"), "no-discount"), (("RANDOM < epsilon", "False"), "epsilon-ignored")],
)
def test_a_global_setting_that_is_never_read(edit, name, tmp_path):
    assert faults(verified(tmp_path, "q-learning", *edit, style="script")) == [name]


def test_a_learner_that_is_added_as_one_record_is_verified(tmp_path, monkeypatch):
    def half_and_half(agent, reward, discount, next_state, next_action):
        return reward + discount * (agent.q(next_state, next_action) + agent.expected_q(next_state)) / 2

    rule = Rule(
        "half-and-half", half_and_half, Aim.OWN, needs_next_action=True, behavior="epsilon-greedy:0.1"
    )
    monkeypatch.setitem(RULES, rule.name, rule)
    mixed = corpus.TAKEN, f"({corpus.TAKEN} + {corpus.MEAN}) / 2"
    for edits, expected in (
        (mixed, []),
        ((*mixed, "gamma * ahead", "ahead"), ["no-discount"]),
        ((), ["sarsa-target"]),
    ):
        result = verify(corpus.write(corpus.case("", "sarsa", *edits), "array", tmp_path), rule.name)
        assert (faults(result), bool(result)) == (expected, not expected), result
