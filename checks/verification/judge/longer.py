"""Explains a history as a learner that looks further than one step: n-step, traces or planning."""

from checks.verification.judge.brief import Brief
from checks.verification.judge.explanation import Explanation
from checks.verification.judge.history import History


def explain_longer(history: History, brief: Brief) -> Explanation | None:
    return None
