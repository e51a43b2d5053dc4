"""Judges the targets that a program trains its networks on."""

from collections.abc import Mapping
from typing import Any

from checks.verification.judge.brief import Brief
from checks.verification.judge.networks.faults import CHECKS
from checks.verification.results import Judgement

__all__ = ["CHECKS", "LEARNERS", "judge_networks"]

LEARNERS: tuple[str, ...] = ("dqn", "double-dqn", "gae", "critic")


def judge_networks(recording: Mapping[str, Any], brief: Brief) -> list[Judgement]:
    if not recording.get("networks"):
        return []
    # These need NumPy, which a tabular verification does without.
    from checks.verification.judge.networks.recording import Training
    from checks.verification.judge.networks.trainings import judge_training

    return [judge_training(Training(each), brief) for each in recording["networks"]]
