"""Explains a history as TD(0) whose changes are added up, and applied when the episode is over."""

from checks.verification.catalog import variant
from checks.verification.judge import settings
from checks.verification.judge.brief import Brief
from checks.verification.judge.explanation import UPDATES, Explanation
from checks.verification.judge.history import History
from checks.verification.judge.playouts import Playout, playouts
from checks.verification.judge.step_sizes import Clock, Observed, fit_step_size
from checks.verification.judge.values import Cell
from checks.verification.results import finding

OFFLINE_UPDATES = variant(
    "offline-updates", UPDATES, "An episode's changes are added up, and applied at its end."
)
_FEWEST = 20


def explain_offline(history: History, brief: Brief) -> Explanation | None:
    if not (history.learns_v and history.has_world) or any(
        v.after and history.moves_after(v) for v in history.visits
    ):
        return None
    episodes = [playout for playout in playouts(history) if playout.has_ended and playout.last_row]
    for gamma in settings.discounts(history, brief, [episodes[0].scope])[:3] if episodes else ():
        observations = [
            _observed(history, playout, cell, gamma) for playout in episodes for cell in playout.changes
        ]
        fit = fit_step_size(observations)
        if fit and not fit[1] and len(observations) >= _FEWEST:
            alpha, scope = fit[0], episodes[0].scope
            findings = [
                finding(OFFLINE_UPDATES),
                *settings.discount_findings(gamma, alpha, history, brief, scope),
                *settings.step_size_findings(alpha, history, brief, scope),
            ]
            measured = {"α": str(alpha), "γ": f"{gamma:.4g}"}
            place = history.writer.place if history.writer else None
            return Explanation("td0-v", True, len(observations), measured, findings, place=place)
    return None


def _observed(history: History, playout: Playout, cell: Cell, gamma: float) -> Observed:
    """Δv(s) = α Σ δ(t), over the visits to s, with every δ read from the table as the episode found it"""
    old, new = playout.changes[cell]
    time = playout.visits[-1].step.time
    errors = [
        reward
        - old
        + (0.0 if visit.step.terminated else gamma * history.values.value((visit.next_row or (), ()), time))
        for visit, reward in zip(playout.visits, playout.rewards, strict=True)
        if visit.cell == cell
    ]
    tolerance = history.precision * max(abs(old), abs(new), sum(map(abs, errors)))
    return Observed(Clock(time, 1, cell, playout.scope), [(old, sum(errors))], new, tolerance)
