"""Finds the rule that explains a tape's backups, and says what is wrong with it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from checks.verification.catalog import Kind
from checks.verification.judge import endings, settings
from checks.verification.judge.backups import Backup, LongRule, Number, Reading, Tape, drawn
from checks.verification.judge.brief import Brief
from checks.verification.judge.explanation import (
    EPISODE_ENDS,
    INDISTINGUISHABLE,
    UNKNOWN_UPDATE,
    Explanation,
    example_title,
    narrated,
    table_findings,
)
from checks.verification.judge.recording import Ending
from checks.verification.judge.step_sizes import Constant, Observed, StepSize, fit_step_size
from checks.verification.judge.terms import Term, as_term
from checks.verification.results import Example, Finding, finding

_SAMPLE = 80  # A rule is tried on all the backups only if it explains this many.
_FEWEST_TELLING = 5  # backups that reach back to an earlier step, and bootstrap
_NEAR = 0.3  # With this share explained exactly, we have read the table and the settings rightly.
_LONGEST_EXAMPLE = 6  # steps


@dataclass(frozen=True)
class Fit:
    """`right` is `rule` without its faults."""

    tape: Tape
    right: LongRule
    rule: LongRule
    alpha: StepSize
    backups: list[Backup]


def _informative(tape: Tape, rule: LongRule, number: Number = float) -> Iterator[Backup]:
    """Without those in which nothing happens, or that were dropped where an episode was cut short."""
    for backup in rule.backups(tape, number):
        step, slopes = backup.visit.step, [reading.slope for reading in backup.readings]
        is_cut = backup.visit.after is None and (step.ending is not Ending.TERMINATED or step.is_forced)
        is_idle = backup.new == backup.old and (is_cut or all(abs(s) <= backup.tolerance for s in slopes))
        if not (is_idle or math.isnan(backup.old + sum(map(float, slopes)))):
            yield backup


def _is_proof(tape: Tape, backup: Backup) -> bool:
    """The code may know its world's endings by their state or reward, so ours prove nothing."""
    visit = backup.visit
    if visit.after is not None:
        return True
    is_ours = visit.step.is_forced and not tape.history.world.is_probe
    return not is_ours and bool(tape.row(visit.next_row, visit.step.time))


def exact_fit(tape: Tape, candidates: Iterable[tuple[LongRule, LongRule]]) -> Fit | None:
    """The first that explains every backup. A candidate is a right rule, and the form of it that is tried."""
    for right, rule in candidates:
        backups: list[Backup] = []
        proofs = []
        for backup in _informative(tape, rule):
            backups.append(backup)
            if _is_proof(tape, backup):
                proofs.append(backup.observed)
                if not backup.is_possible or (len(proofs) == _SAMPLE and not _step_size(proofs)):
                    break
        else:
            if alpha := _step_size(proofs):
                return Fit(tape, right, rule, alpha, backups)
    return None


def _step_size(observations: list[Observed]) -> StepSize | None:
    found = fit_step_size(observations) if observations else None
    return found[0] if found and not found[1] else None


def explained(fit: Fit, brief: Brief, own: Iterable[Finding] = ()) -> Explanation:
    """`own` are the findings that only its family can make."""
    history, rule, scope = fit.tape.history, fit.rule, fit.tape.scope
    right = replace(fit.right, gamma=settings.right_discount(rule.gamma, history, brief, scope))
    right_alpha = settings.right_step_size(fit.alpha, history, brief, scope)
    found = {each.name: each for each in (finding(departure.entry) for departure in rule.departures)}
    found.update({each.name: each for each in own})
    general = [
        *settings.discount_findings(rule.gamma, fit.alpha, history, brief, scope),
        *settings.step_size_findings(fit.alpha, history, brief, scope),
    ]
    findings = [
        _with_example(each, fit, right, right_alpha) if each.kind is Kind.FAULT and not each.example else each
        for each in [*found.values(), *general]
    ]
    findings += [*_ending_findings(fit), *table_findings(history)]
    telling = sum(
        b.first not in (None, b.visit) and any(r.next_value for r in b.readings) for b in fit.backups
    )
    if telling < _FEWEST_TELLING and not any(each.kind is Kind.FAULT for each in findings):
        findings.append(finding(INDISTINGUISHABLE, "Almost no update reached back to an earlier step."))
    measured = {"α": str(fit.alpha), "γ": f"{rule.gamma:.4g}", **rule.settings()}
    place = history.writer.place if history.writer else None
    explanation = Explanation(rule.learner, True, len(fit.backups), measured, findings, place=place)
    if not any(v.step.ending is Ending.TERMINATED and not v.step.is_forced for v in history.visits):
        explanation.not_checked[EPISODE_ENDS] = "no episode was seen to terminate by itself."
    if rule.next_value is drawn:
        for backup in {backup.visit: backup for backup in fit.backups if backup.visit.after}.values():
            last, action, *_ = (readings := backup.fitting(fit.alpha))[0]
            if len(readings) == 1 and action is not None:
                explanation.target_draws.append((last, fit.tape.row(last.next_row, last.step.time), action))
    return explanation


def _ending_findings(fit: Fit) -> Iterator[Finding]:
    """The backups that fit only if their target mishandles an ending."""
    history = fit.tape.history
    unmasked: list[tuple[Backup, Reading]] = []
    stopped: list[tuple[Backup, Reading]] = []
    for backup in fit.backups:
        if not all(reading.is_proper for reading in backup.readings):
            readings = backup.fitting(fit.alpha)
            if readings and not any(reading.is_proper for reading in readings):
                mildest = max(readings, key=lambda reading: reading.last.step.is_forced)
                (stopped if mildest.next_value is None else unmasked).append((backup, mildest))
    if unmasked:
        backup, reading = min(unmasked, key=lambda pair: pair[1].last.step.is_forced)
        is_live = reading.last.next_row in history.live_rows
        found = endings.no_mask_finding(history, is_real=not reading.last.step.is_forced, is_live=is_live)
        yield _with_example(found, fit, fit.rule, fit.alpha, backup)
    stopped = [pair for pair in stopped if fit.tape.row(pair[1].last.next_row, pair[0].clock.time)]
    if stopped:
        found = endings.time_limit_finding(history, [reading.last for _, reading in stopped])
        yield _with_example(found, fit, fit.rule, fit.alpha, stopped[0][0])


def _identity(backup: Backup) -> tuple[object, ...]:
    return backup.visit, backup.cell, backup.old, backup.new


def _with_example(
    found: Finding, fit: Fit, right: LongRule, alpha: StepSize, shown: Backup | None = None
) -> Finding:
    """With the backup `shown`, or else the first that the right rule cannot have made."""
    tape = fit.tape
    misfits = (b for b in _informative(tape, right) if _is_proof(tape, b) and not alpha.fitting(b.observed))
    shown = shown or next(misfits, None)
    if shown is None:
        return found

    def with_terms(rule: LongRule) -> Backup | None:
        for backup in rule.backups(tape, Term):
            if backup.visit.step.time > shown.visit.step.time:
                break
            if _identity(backup) == _identity(shown):
                return backup
        return None

    due, made = with_terms(right) or shown, with_terms(fit.rule)
    used = next(iter(made.fitting(fit.alpha)), None) if made else None
    proper = [reading for reading in due.readings if reading.is_proper]
    meant = max(proper, key=lambda r: used is not None and r.last is used.last, default=None)
    expected = as_term(_new_value(due, meant, alpha))
    first, last = due.first or (made and made.first) or due.visit, meant.last if meant else due.visit
    steps = [visit for visit in tape.history.visits if first.step.time <= visit.step.time <= last.step.time]
    steps = steps if len(steps) <= _LONGEST_EXAMPLE else [first, last]
    name = tape.values.name(due.cell)
    read = next((r.next_value for r in (meant, used) if r and r.next_value is not None), None)
    before = f"before it, {name} = {due.old + 0.0:.6g}"
    before += "" if read is None else f", and the next value is {float(read) + 0.0:.6g}"
    example = Example(
        example_title(tape.history, steps),
        (*map(narrated, steps), before),
        name,
        float(expected),
        due.new,
        expected.text,
        as_term(_new_value(made, used, fit.alpha)).text if made and used else "",
    )
    return replace(found, example=example).at(due.line.place if due.line else None)


def _new_value(backup: Backup, reading: Reading | None, alpha: StepSize) -> float:
    if reading is None:
        return backup.old
    return Term(backup.old) + Term(alpha.shown(backup.observed)) * reading.slope


def unexplained(tape: Tape, brief: Brief, rules: Iterable[LongRule], *, may_fail: bool = True) -> Explanation:
    """Shows the first backup that differs from the nearest of these right rules."""
    history, nearest, share = tape.history, None, -1.0
    named = [Constant(alpha) for alpha in settings.meant("alpha", history, brief, tape.scope).values()]
    for rule in rules:
        sample = list(islice(_informative(tape, rule), 4 * _SAMPLE))
        observations = [backup.observed for backup in sample]
        alpha, misfits = (observations and fit_step_size(observations)) or (None, observations)
        own = 1 - len(misfits) / max(1, len(sample)) if alpha else 0.0
        alpha = alpha if own >= _NEAR else next(iter(named), None)
        if alpha and own > share:
            nearest, share = Fit(tape, rule, rule, alpha, sample), own
    is_meant = nearest is not None and nearest.rule.learner == brief.learner
    is_sure = may_fail and is_meant and history.world.is_probe and history.is_direct
    found = finding(settings.WRONG_UPDATE if is_sure else UNKNOWN_UPDATE)
    if nearest and (is_meant or share >= _NEAR):
        found = _with_example(found, nearest, nearest.rule, nearest.alpha)
    return Explanation(
        brief.learner or "unknown",
        False,
        0,
        {},
        [found],
        {EPISODE_ENDS: "the other updates must be explained first."},
        place=history.writer.place if history.writer else None,
        explained=max(0.0, share),
    )
