"""Judges what the watcher recorded of planners."""

from collections.abc import Mapping
from typing import Any

from checks.verification.judge.brief import Brief
from checks.verification.judge.planners.entries import CHECKS, LEARNERS
from checks.verification.results import Judgement

__all__ = ["CHECKS", "LEARNERS", "judge_planners"]


def judge_planners(recording: Mapping[str, Any], brief: Brief) -> list[Judgement]:
    records = recording.get("planners")
    if not records:
        return []
    # These load NumPy, which most verifications do without.
    from checks.verification.judge.planners.answers import judge_answers
    from checks.verification.judge.planners.runs import judge_run

    called = [judge_answers(record, brief) for record in records if "answers" in record]
    runs = [judge_run(record["readings_of_model"], brief) for record in records if "answers" not in record]
    return called + [each for each in runs if each]
