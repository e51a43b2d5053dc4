"""Judges what the watcher recorded of networks."""

from collections.abc import Mapping
from typing import Any

from checks.verification.judge.brief import Brief
from checks.verification.results import Judgement

LEARNERS: tuple[str, ...] = ("dqn", "double-dqn", "gae", "critic")
CHECKS: tuple[str, ...] = ("targets", "episode-ends")


def judge_networks(recording: Mapping[str, Any], brief: Brief) -> list[Judgement]:
    return []
