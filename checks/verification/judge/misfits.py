"""What to say of one-step updates that no rule and no listed fault accounts for in full."""

import math
from collections.abc import Sequence
from dataclasses import replace

from checks.verification.catalog import Entry, fault
from checks.verification.judge import examples, settings
from checks.verification.judge.brief import Brief
from checks.verification.judge.explanation import (
    EPISODE_ENDS,
    UNKNOWN_UPDATE,
    UPDATES,
    WRONG_LIMIT,
    Explanation,
)
from checks.verification.judge.fitting import Fit, Hypothesis, fitted, right_rules
from checks.verification.judge.history import History
from checks.verification.judge.recording import Ending
from checks.verification.judge.rewards import PAID
from checks.verification.judge.rules import Update, move
from checks.verification.judge.step_sizes import Constant
from checks.verification.judge.values import Cell
from checks.verification.results import Finding, finding

INTEGER_TABLE = fault(
    "integer-table", UPDATES, "The table holds integers, so updates are cut off.", "Make it with dtype=float."
)
UPDATES_ROUNDED = fault(
    "updates-rounded", UPDATES, "Each update is rounded, so small ones are lost.", "Round only what is shown."
)
UPDATE_OUTSIDE_LOOP = fault(
    "update-outside-loop",
    "loop",
    "Only the last step of an episode is learned from.",
    "Update inside the step loop.",
)
UPDATES_SKIPPED = fault(
    "updates-skipped", UPDATES, "Some steps are never learned from.", "Make the update after every step."
)

_MOSTLY = (
    0.3  # With this share explained exactly, we know that we have read the table and the settings rightly.
)
_FAR = 0.1  # of the largest value


def explain_misfits(
    history: History,
    brief: Brief,
    updates: Sequence[Update],
    ordinary: Sequence[Update],
    nearest: Fit | None,
    *,
    is_read_rightly: bool = False,
) -> Explanation:
    if nearest is not None and len(nearest.updates) < len(ordinary):
        nearest = fitted(nearest.hypothesis, ordinary)
    is_near = nearest is not None and (
        is_read_rightly or (nearest.explained >= _MOSTLY and not nearest.alpha.is_loose)
    )
    fit = nearest if is_near else _as_named(history, brief, updates, ordinary)
    learner = fit.hypothesis.rule.learner if fit and (is_near or brief.learner) else "unknown"
    explanation = Explanation(
        learner, False, 0, {}, [], {EPISODE_ENDS: "the other updates must be explained first."}
    )
    explanation.place = history.writer.place if history.writer else None
    explanation.explained = fit.explained if fit else 0.0
    if fit is None:
        explanation.findings.append(finding(UNKNOWN_UPDATE))
        return explanation
    entry = _named_pattern(history, fit, updates, is_near=is_near)
    if entry:
        explanation.learner, explanation.is_exact = fit.hypothesis.rule.learner, True
    # In a world of the user's own we may have misread a state or a reward, so a misfit alone proves nothing.
    is_plain = (history.is_direct and history.world.is_gym) or (is_near and history.has_world)
    is_meant = brief.learner == fit.hypothesis.rule.learner and is_plain
    is_sure = history.world.is_probe and (is_near or brief.learner is not None)
    is_sure |= is_meant and not _could_be_reshaped(history) and not all(u.was_skipped for u in fit.misfits)
    entry = entry or (settings.WRONG_UPDATE if is_sure else UNKNOWN_UPDATE)
    evidence = (
        f"{len(fit.misfits):,} of {len(updates):,} updates differ from those of "
        f"{fit.hypothesis.rule.learner}."
    )
    explanation.findings.append(_with_example(finding(entry, evidence), history, fit))
    if entry is settings.WRONG_UPDATE:
        explanation.findings += _drift(fit, updates)
    if is_near:
        explanation.settings = {"α": str(fit.alpha), "γ": f"{fit.hypothesis.gamma:.4g}"}
    return explanation


def _could_be_reshaped(history: History) -> bool:
    """Whether the updating function reads more than the usual parts of a step: a bonus, or a potential."""
    words = ("bonus", "shap", "potential", "penal", "sqrt", "log", "exp", "abs")
    function = history.writer.function if history.writer else None
    lines = [line for line in history.stretch.lines if line.is_in_training and line.function == function]
    targets = [line for line in lines if line.computes and {"reward", "r"} & line.names]
    return not history.world.is_probe and any(
        word in name.lower() for line in targets for name in line.names for word in words
    )


def _as_named(
    history: History, brief: Brief, updates: Sequence[Update], ordinary: Sequence[Update]
) -> Fit | None:
    """The rule that is meant, with the settings that the code names."""
    if not ordinary or ordinary[0].visit.step.reward is None:
        return None
    scope = next((update.scope for update in updates if update.new != update.old), updates[0].scope)
    alphas, gammas = (
        list(settings.meant(name, history, brief, scope).values()) for name in ("alpha", "gamma")
    )
    if not alphas:
        return None
    epsilon = next(iter(settings.named("epsilon", scope)), 0.0)
    rule, alpha = right_rules(history, brief)[0], Constant(alphas[0])
    hypothesis = Hypothesis(rule, PAID, gammas[0] if gammas else 1.0, history.precision, epsilon)
    misfits = [update for update in ordinary if not alpha.fitting(hypothesis.observed(update))]
    return Fit(hypothesis, alpha, ordinary, misfits)


def _named_pattern(history: History, fit: Fit, updates: Sequence[Update], *, is_near: bool) -> Entry | None:
    moved = [update for update in updates if update.new != update.old]
    if history.values.table.holds_integers:
        return INTEGER_TABLE if fit.misfits and _is_within(fit, 1.0) else None
    if all(update.new == update.old for update in fit.misfits) and fit.misfits:
        only_last = all(update.visit.after is None for update in moved)
        if only_last:
            return UPDATE_OUTSIDE_LOOP
        are_self_loops = all(update.visit.row == update.visit.next_row for update in fit.misfits)
        is_plain = history.has_world and (are_self_loops or (history.world.is_gym and history.is_direct))
        return UPDATES_SKIPPED if is_near and is_plain else None
    for digits in range(7):
        if moved and all(
            math.isclose(update.new, round(update.new, digits), abs_tol=1e-11) for update in moved
        ):
            return UPDATES_ROUNDED if _is_within(fit, 0.51 * 10.0**-digits) else None
    return None


def _is_within(fit: Fit, error: float) -> bool:
    observations = (fit.hypothesis.observed(update) for update in fit.misfits)
    return all(fit.alpha.fitting(observed._replace(tolerance=error)) for observed in observations)


def _with_example(found: Finding, history: History, fit: Fit) -> Finding:
    bootstrapping = examples.bootstrapping(fit.hypothesis, fit.alpha)
    ending = examples.ending(fit.hypothesis, fit.alpha)

    def expected(update: Update) -> float | None:
        return ending(update) if update.visit.step.ending is Ending.TERMINATED else bootstrapping(update)

    shown = examples.example(history, fit.misfits, expected, None)
    if shown is None:
        return found
    return replace(found, example=shown[1]).at(shown[0].line.place if shown[0].line else None)


def _drift(fit: Fit, updates: Sequence[Update]) -> list[Finding]:
    """Run the rule itself over the same steps, from the same start, and compare the two tables."""
    hypothesis, values = fit.hypothesis, updates[0].values
    right: dict[Cell, float] = {}
    for update in updates:
        old, visit = right.get(update.cell, values.value(update.cell, 0)), update.visit
        alpha, reward = sum(fit.alpha.bounds(update.clock)) / 2, hypothesis.reward.read(update)
        if visit.step.terminated or update.next_row is None or visit.next_row is None:
            right[update.cell] = move(old, alpha, reward)
            continue
        cells = {column: (visit.next_row, column) for column in update.next_row}
        row = {column: right.get(cell, values.value(cell, 0)) for column, cell in cells.items()}
        own = replace(update, old=old, next_row=row, other_next_row=row)
        right[update.cell] = hypothesis.rule.new_value(
            own, reward, hypothesis.gamma, alpha, hypothesis.choices(own)[0]
        )
    made = {update.cell: update.new for update in updates}
    cell = max(made, key=lambda cell: abs(made[cell] - right[cell]))
    if not abs(made[cell] - right[cell]) > _FAR * max(map(abs, right.values())):
        return []
    evidence = (
        f"After {len(updates):,} updates {values.name(cell)} is {made[cell]:.4g}, and should be "
        f"about {right[cell]:.4g}."
    )
    return [finding(WRONG_LIMIT, evidence)]
