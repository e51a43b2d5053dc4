"""Explains a history as a learner that looks further than one step: n-step, traces or planning."""

from dataclasses import replace

from checks.verification.judge.backup_fits import unexplained
from checks.verification.judge.backups import Tape
from checks.verification.judge.brief import Brief
from checks.verification.judge.dyna import explain_dyna
from checks.verification.judge.explanation import Explanation
from checks.verification.judge.history import History
from checks.verification.judge.n_step import explain_n_step
from checks.verification.judge.traces import explain_traces

_MOST = 0.8
_FAMILIES = {
    explain_n_step: ("n-step-td", "n-step-sarsa"),
    explain_traces: ("td-lambda", "sarsa-lambda", "watkins-q-lambda"),
    explain_dyna: ("dyna-q",),
}


def explain_longer(history: History, brief: Brief) -> Explanation | None:
    """The family that accounts for every update, or else the one that is meant, or else the nearest."""
    if len(history.tables) > 1 or not history.has_world or history.visits[0].step.reward is None:
        return None
    tape = Tape(history)
    is_readable = sum(visit.cell is not None for visit in history.visits) > _MOST * len(history.visits)
    if not (is_readable and all(visit.column is not None for visit in history.visits) and tape.episodes):
        # The few episodes whose entries are all known would be no fair sample.
        is_meant = any(brief.learner in learners for learners in _FAMILIES.values())
        return unexplained(tape, brief, ()) if is_meant else None
    near = []
    for family, learners in _FAMILIES.items():
        explanation = family(tape, brief)
        if explanation and explanation.is_exact:
            return explanation
        if explanation:
            # The one-step rules also have something to say of these updates, but that is beside the point.
            near.append(replace(explanation, explained=1.0) if brief.learner in learners else explanation)
    return max(near, key=lambda explanation: explanation.explained, default=None)
