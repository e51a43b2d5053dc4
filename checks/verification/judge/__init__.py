"""Pure functions from a recording to findings. They know nothing of the user's code."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from checks.verification.catalog import Kind, fault
from checks.verification.judge.brief import Brief
from checks.verification.judge.explanation import UPDATES
from checks.verification.judge.learners import judge_stretch
from checks.verification.judge.networks import judge_networks
from checks.verification.judge.planners import judge_planners
from checks.verification.judge.recording import Stretch
from checks.verification.judge.return_functions import judge_return_function
from checks.verification.results import Judgement, finding

_FIX = "Change the target, or name the learner that you meant with --as."
OTHER_LEARNER = fault(
    "other-learner", UPDATES, "The code is another learner than the one that was named.", _FIX
)
_OTHER_TARGETS = {
    "sarsa": fault(
        "sarsa-target", UPDATES, "The target is SARSA's: the value of an action from the behavior.", _FIX
    ),
    "q-learning": fault(
        "q-learning-target", UPDATES, "The target is Q-learning's: the best next value.", _FIX
    ),
    "expected-sarsa": fault(
        "expected-sarsa-target", UPDATES, "The target is Expected SARSA's: a mean over the policy.", _FIX
    ),
}
_SEVERITY = {"fail": 0, "inconclusive": 1, "pass": 2}


def judge(recording: Mapping[str, Any], brief: Brief) -> list[Judgement]:
    """Each learner that the recording shows, once. If the brief names a learner, one of them must be it."""
    tabular = [each for stretch in recording["stretches"] for each in judge_stretch(Stretch(stretch), brief)]
    found = _distinct([*judge_planners(recording, brief), *tabular, *judge_networks(recording, brief)])
    found += judge_return_function(recording, brief)
    return as_meant(found, brief.learner)


def as_meant(found: list[Judgement], meant: str | None) -> list[Judgement]:
    """If a learner was named and none of these is it, the nearest one fails."""
    if meant is None or not found:
        return found
    if any(each.is_a(meant) for each in found):
        return found
    known = [each for each in found if each.learner != "unknown"]
    if len(known) < len(found):
        return found  # The one that we could not explain may be the one that is meant.
    nearest = min(known, key=lambda each: each.learner not in _OTHER_TARGETS)
    return [_mistaken(each, meant) if each is nearest else each for each in found]


def _distinct(judgements: list[Judgement]) -> list[Judgement]:
    """One learner may be run many times.

    A run that showed too little adds nothing to one that showed enough.
    """
    kept: dict[object, Judgement] = {}
    for each in judgements:
        faults = frozenset(found.name for found in each.findings if found.kind is Kind.FAULT)
        key = each.place, each.learner, faults
        if key not in kept or _SEVERITY[each.verdict] > _SEVERITY[kept[key].verdict]:
            kept[key] = each
    settled = {each.place for each in kept.values() if each.verdict != "inconclusive"}
    too_little = {"too-few-steps", "indistinguishable", "no-real-ending"}
    return [
        each
        for each in kept.values()
        if each.verdict != "inconclusive"
        or each.place not in settled
        or not ({found.name for found in each.findings} & too_little or each.settings == {})
    ]


def _mistaken(seen: Judgement, meant: str) -> Judgement:
    entry = _OTHER_TARGETS.get(seen.learner, OTHER_LEARNER)
    found = finding(entry, f"It makes the updates of {seen.learner}, not of {meant}.")
    check = UPDATES if UPDATES in seen.checks else next(iter(seen.checks))
    return seen.with_findings([replace(found, check=check), *seen.findings])
