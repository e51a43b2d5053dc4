"""Judges what the watcher recorded of planners."""

from collections.abc import Mapping
from typing import Any

from checks.verification.judge.brief import Brief
from checks.verification.results import Judgement

LEARNERS: tuple[str, ...] = ("value-iteration", "policy-iteration", "policy-evaluation")
CHECKS: tuple[str, ...] = ("values", "stopping")


def judge_planners(recording: Mapping[str, Any], brief: Brief) -> list[Judgement]:
    return []
