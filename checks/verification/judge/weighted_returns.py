"""Explains a history as off-policy Monte Carlo control, by weighted importance sampling.

Sutton and Barto (2018), section 5.7: going backwards, C += W and q += W / C (G - q), until an action is not
greedy; each greedy action multiplies W by 1 / μ(a|s).
"""

import math
from collections import defaultdict
from collections.abc import Callable

from checks.verification.judge import returns, settings
from checks.verification.judge.brief import Brief
from checks.verification.judge.explanation import Explanation
from checks.verification.judge.history import History
from checks.verification.judge.playouts import Playout, playouts
from checks.verification.judge.rules import best_actions
from checks.verification.judge.step_sizes import Average
from checks.verification.judge.values import Cell, Row
from checks.verification.results import finding

_FEWEST_WEIGHTED = 10  # updates with a weight other than 1
Behavior = Callable[[Row, Cell, float], float]
"""μ(a|s), from the row as the episode began, the entry, and ε."""


def uniform(row: Row, cell: Cell, epsilon: float) -> float:
    return 1 / len(row)


def epsilon_greedy(row: Row, cell: Cell, epsilon: float) -> float:
    return epsilon / len(row) + (1 - epsilon if cell[1] == best_actions(row)[0] else 0.0)


def explain_weighted_returns(history: History, brief: Brief) -> Explanation | None:
    """None unless every episode is accounted for: other behaviors cannot be told from wrong weights."""
    is_episodic = not any(visit.after and history.moves_after(visit) for visit in history.visits)
    if history.learns_v or not history.has_world or not is_episodic or not (episodes := playouts(history)):
        return None
    scope = episodes[0].scope
    for gamma in settings.discounts(history, brief, [scope])[:3]:
        for behavior in uniform, epsilon_greedy:
            counts = _replayed(history, episodes, gamma, behavior)
            if counts and counts[1] >= _FEWEST_WEIGHTED:
                findings = [finding(returns.weighted_importance_sampling.entry)]
                findings += settings.discount_findings(gamma, Average(), history, brief, scope)
                return Explanation(
                    "off-policy-mc",
                    True,
                    counts[0],
                    {"α": "W/C", "γ": f"{gamma:.4g}"},
                    findings,
                    also={"mc-control"},
                    place=history.writer.place if history.writer else None,
                )
    return None


def _replayed(
    history: History, episodes: list[Playout], gamma: float, behavior: Behavior
) -> tuple[int, int] | None:
    """How many updates there were, and how many had a weight; None at the first episode that differs."""
    totals: dict[Cell, float] = defaultdict(float)
    updates = weighted = 0
    for playout in episodes:
        time = playout.visits[-1].step.time
        epsilon = next(iter(settings.named("epsilon", playout.scope).values()), 1.0)
        before = {row: history.values.row(row, time) for row, _ in playout.cells}
        rows = {row: dict(values) for row, values in before.items()}
        gain, weight = 0.0, 1.0
        for cell, reward in zip(reversed(playout.cells), reversed(playout.rewards), strict=True):
            row, action = rows[cell[0]], cell[1]
            gain = reward + gamma * gain
            totals[cell] += weight
            row[action] += weight / totals[cell] * (gain - row[action])
            updates, weighted = updates + 1, weighted + (weight != 1)
            if action != best_actions(row)[0]:
                break
            weight /= behavior(before[cell[0]], cell, epsilon) or math.nan
        for (row_key, action), (_, new) in playout.changes.items():
            if row_key not in rows or not math.isclose(
                rows[row_key][action], new, rel_tol=1e-5, abs_tol=1e-7
            ):
                return None
    return updates, weighted
