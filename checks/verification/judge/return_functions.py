"""The judgement of `checks.returns` on a function that computes returns, as a judgement like any other."""

from collections.abc import Mapping
from typing import Any

from checks.verification.catalog import Kind
from checks.verification.judge.brief import Brief
from checks.verification.results import Example, Finding, Judgement, Place, judgement

LEARNERS = ("gae", "lambda-return", "n-step-return", "v-trace")


def judge_return_function(recording: Mapping[str, Any], brief: Brief) -> list[Judgement]:
    if "return_function" not in recording or brief.learner is None:
        return []
    from checks.returns import judge  # It needs NumPy, which a tabular verification does without.

    recorded = recording["return_function"]
    judged = judge(recorded, brief.learner)
    findings = [
        Finding(
            found.name,
            Kind(found.kind),
            found.check,
            found.message,
            found.fix,
            Example("One call", found.example) if found.example else None,
        )
        for found in judged.findings
    ]
    unmade = {check.name: check.reason for check in judged.checks if check.outcome != "pass"}
    return [
        judgement(
            brief.learner,
            [check.name for check in judged.checks],
            findings,
            not_checked=unmade,
            place=Place.recorded(recorded["place"]),
            settings={},
            evidence=judged.convention,
            level="exact",
        )
    ]
