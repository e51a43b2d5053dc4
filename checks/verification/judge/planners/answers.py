"""Judges a planner's answers on our own models against the exact ones."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from checks.verification.catalog import Entry, Kind
from checks.verification.judge.brief import Brief
from checks.verification.judge.planners import entries
from checks.verification.judge.planners.backups import NO_REWARD, SLIPS, Backup, Model
from checks.verification.results import Finding, Judgement, Place, finding, judgement
from mdps.arrays import Floats

# Errors are shares of the largest value. Between the two bounds, the code may only have stopped early.
_RIGHT, _WRONG = 2e-3, 0.05
_SMALLEST_SCALE = 100.0  # the size of our rewards
_EARLY_SWEEPS = range(5, 40)  # Fewer are no attempt to converge, and more come near enough.


class _Answer:
    def __init__(self, recorded: Mapping[str, Any], *, evaluates: bool) -> None:
        self.facts, self.title = recorded, f"On {recorded['story']}"
        self.tables = {name: np.array(table, float) for name, table in recorded["tables"].items()}
        policy = np.array(recorded["policy"]) if evaluates and recorded["policy"] else None
        self.right = Backup(Model(recorded["model"]), recorded["gamma"], policy)


def _errors(table: Floats, backup: Backup, v: Floats | None = None) -> Floats:
    right = backup.exact if table.ndim == 2 else backup.v(backup.exact) if v is None else v
    differences = abs(np.where(np.isnan(table) & (right == 0), 0, table) - right)
    return np.nan_to_num(differences / max(abs(right).max(), _SMALLEST_SCALE), nan=np.inf, posinf=np.inf)


def _fits(table: Floats, backup: Backup) -> bool:
    return bool(_errors(table, backup).max() <= _RIGHT)


def _sweeps_made(table: Floats, backup: Backup, *, in_place: bool) -> int | None:
    """How many right sweeps from zero give these values."""
    v = backup.v(np.nan_to_num(table))
    sweeps = islice(backup.sweeps(np.zeros_like(v), in_place=in_place), _EARLY_SWEEPS.stop)
    return next((count for count, each in enumerate(sweeps, 1) if np.allclose(v, each, 1e-5, 1e-3)), None)


class _Examiner:
    def __init__(self, record: Mapping[str, Any], learner: str) -> None:
        self.record, self.learner = record, learner
        self.answers = [_Answer(each, evaluates=learner == entries.EVALUATION) for each in record["answers"]]
        self.value_names, self.policy_names = self._roles()

    def _roles(self) -> tuple[list[str], list[str]]:
        """A table is told by all its answers together: a history's length varies, and a policy stays one."""
        given = [each for each in self.answers if each.tables and each.right.gamma == self.record["gamma"]]
        values, policies, zeros, extras = [], [], [], []
        for name in given[0].tables if given else ():
            tables = [each.tables[name] for each in given if name in each.tables]
            if len(tables) < len(given) or all(np.isnan(table).all() for table in tables):
                continue
            pairs = list(zip(tables, given, strict=True))
            if not any(np.nan_to_num(table).any() for table in tables):
                zeros.append(name)
            elif all(_holds_actions(table, each.right.model) for table, each in pairs):
                policies.append(name)
            elif all(_is_residual_or_advantage(table) for table in tables):
                extras.append(name)
            else:
                values.append(name)
        if not values:
            values, zeros = (extras or zeros)[:1], zeros if extras else zeros[1:]
        return values, [] if self.learner == entries.EVALUATION else policies or zeros

    def findings(self) -> Iterator[Finding]:
        """Only the first fault is given, since the later problems would show it again."""
        is_masked = True
        if not (self.value_names or self.policy_names or self.answers[0].facts["stalled"]):
            yield finding(entries.UNKNOWN_VALUES, "It gave no table of values on some of the problems.")
            return
        for answer in self.answers:
            facts, unmasked = answer.facts, replace(answer.right, is_masked=False)
            if not (is_masked or facts["absorbs"]) and facts["gamma"] == 1:
                continue  # There the values have no limit.
            found = self._judged(answer, answer.right if is_masked else unmasked)
            if found and is_masked and not facts["absorbs"] and self._lacks_mask(answer, unmasked):
                is_masked = False
                yield finding(
                    entries.NO_TERMINAL_MASK, "That is right only where endings absorb with reward 0."
                )
            elif found:
                yield self._excused(found, answer)
                if found.kind is Kind.FAULT or facts["gamma"] != self.record["gamma"]:
                    return

    def _lacks_mask(self, answer: _Answer, unmasked: Backup) -> bool:
        if unmasked.gamma == 1:  # The problems whose endings absorb came first, and were answered rightly.
            return True
        is_first = all(each.facts["absorbs"] for each in self.answers[: self.answers.index(answer)])
        return (is_first or not self.value_names) and self._judged(answer, unmasked) is None

    def _excused(self, found: Finding, answer: _Answer) -> Finding:
        """Trouble at γ = 1 is a fault only in code that is meant for it."""
        facts = answer.facts
        is_wrong = found.kind is Kind.FAULT and not facts["stalled"]
        may_not_end = self.learner == entries.POLICY_ITERATION and not facts["always_ends"]
        if facts["error"] or not (
            facts["gamma"] < 1 or self.record["is_undiscounted"] or (is_wrong and not may_not_end)
        ):
            evidence = facts["error"] or f"At 1 it gave no right answer on {facts['story']}."
            return finding(entries.NEEDS_DISCOUNT, evidence)
        return found

    def _judged(self, answer: _Answer, backup: Backup) -> Finding | None:
        facts = answer.facts
        if facts["stalled"] or any(
            name not in answer.tables for name in self.value_names + self.policy_names
        ):
            entry = entries.UNFINISHED
            if facts["stalled"] and facts["gamma"] == 1:
                entry = entries.NO_END_AT_GAMMA_1
            elif (
                facts["stalled"]
                and self.learner == entries.POLICY_ITERATION
                and self.record["stops_without_ties"]
            ):
                entry = entries.CYCLES_ON_TIES
            return finding(entry, f"It gave no answer on {facts['story']}.")
        v = backup.v(backup.exact)
        policies = [_as_policy(answer.tables[name], backup.model) for name in self.policy_names]
        for table in (answer.tables[name] for name in self.value_names):
            errors = _errors(table, backup)
            if errors.max() <= _RIGHT:
                continue
            entry, evidence = _cause(table, backup, facts["always_ends"])
            is_earned = any(_fits(table, replace(backup, policy=policy)) for policy in policies)
            is_unnamed = entry in (entries.WRONG_VALUES, entries.IMPRECISE)
            if is_earned and is_unnamed and (found := self._wrong_policy(answer, backup, policies)):
                return found
            cell = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
            return finding(entry, evidence, example=backup.example(answer.title, v, cell, float(table[cell])))
        return self._wrong_policy(answer, backup, policies)

    def _wrong_policy(self, answer: _Answer, backup: Backup, policies: list[Floats]) -> Finding | None:
        q, place = backup.exact, self.record["policy_place"]
        v, tolerance = backup.v(q), 5 * _RIGHT * abs(q).max()
        for policy in policies:
            is_valid = abs(policy.sum(axis=1) - 1) < 1e-3
            losses = np.where(is_valid, v - (policy * q).sum(axis=1), np.inf)
            if losses.max() > tolerance:
                is_undiscounted = (
                    is_valid.all() and replace(backup, gamma=1).losses(policy, v).max() <= tolerance
                )
                evidence = "It is the best for another gamma, such as 1." if is_undiscounted else ""
                example = backup.policy_example(answer.title, v, policy, int(losses.argmax()))
                return finding(
                    entries.WRONG_POLICY, evidence, example=example, place=place and Place.recorded(place)
                )
        return None

    def kind_of_sweep(self) -> Iterator[Finding]:
        if self.record["one_sweep"]:
            answer = _Answer(self.record["one_sweep"], evaluates=self.learner == entries.EVALUATION)
            for table in [answer.tables[name] for name in self.value_names if name in answer.tables][:1]:
                for entry, in_place in (entries.IN_PLACE_SWEEPS, True), (entries.TWO_ARRAY_SWEEPS, False):
                    if _sweeps_made(table, answer.right, in_place=in_place) == 1:
                        yield finding(entry)


def _holds_actions(table: Floats, model: Model) -> bool:
    known = np.nan_to_num(table)
    if table.ndim == 2:
        return bool(((known >= 0) & (known <= 1)).all())
    return bool(np.isin(known, range(-1, model.shape[1])).all())


def _is_residual_or_advantage(table: Floats) -> bool:
    """Either is near zero at its best action, where values are in the hundreds."""
    best = np.nan_to_num(table).reshape(len(table), -1).max(axis=1)
    return bool(abs(best).max() < _RIGHT * _SMALLEST_SCALE)


def _as_policy(table: Floats, model: Model) -> Floats:
    """A state that absorbs needs no action."""
    policy = np.nan_to_num(table) if table.ndim == 2 else table[:, None] == np.arange(model.shape[1])
    return np.where(model.absorbs[:, None], 1 / model.shape[1], policy)


def _cause(table: Floats, backup: Backup, always_ends: bool) -> tuple[Entry, str]:
    if _fits(table, replace(backup, slip=NO_REWARD)):
        return entries.REWARD_LEFT_OUT, ""
    counts = [_sweeps_made(table, backup, in_place=in_place) for in_place in (False, True)]
    if 1 in counts:
        return entries.ONE_SWEEP, ""
    if always_ends and backup.is_masked and _fits(table, replace(backup, gamma=1.0)):
        return entries.NO_DISCOUNT, ""
    if _errors(table, backup).max() <= _WRONG or any(count in _EARLY_SWEEPS for count in counts):
        return entries.IMPRECISE, ""
    with np.errstate(all="ignore"):  # Some slips diverge.
        known = np.nan_to_num(table)
        slips = [
            slip for slip in SLIPS if replace(backup, slip=slip).residual(known) < 1e-4 * abs(known).max()
        ]
    return entries.WRONG_VALUES, "".join(slips[:1])


def _learner(record: Mapping[str, Any], brief: Brief) -> str:
    if brief.learner in entries.LEARNERS and (
        brief.learner != entries.EVALUATION or record["answers"][0]["policy"]
    ):
        return str(brief.learner)
    name = record["name"].lower()
    if record["answers"][0]["policy"] and not re.search(
        "(value|policy)_?(iter|improve)", name.split(".")[-1]
    ):
        return entries.EVALUATION
    return entries.POLICY_ITERATION if "policy" in name else entries.VALUE_ITERATION


def judge_answers(record: Mapping[str, Any], brief: Brief) -> Judgement:
    learner = _learner(record, brief)
    examiner = _Examiner(record, learner)
    findings = list(examiner.findings())
    if (
        findings and learner == entries.EVALUATION and brief.learner is None
    ):  # Its policy may be only a start.
        other = _Examiner(record, entries.POLICY_ITERATION)
        if all(found.kind is Kind.ASSUMPTION for found in other.findings()):
            learner, examiner, findings = other.learner, other, list(other.findings())
    if not record["is_said_to_plan"]:  # It may be meant to compute something else.
        findings = [
            replace(f, kind=Kind.DOUBT) if f.name == entries.WRONG_VALUES.name else f for f in findings
        ]
    first_of_each = {found.name: found for found in reversed(findings)}
    has_failed = any(found.kind is Kind.FAULT or found.name == entries.UNFINISHED.name for found in findings)
    return judgement(
        learner,
        entries.CHECKS,
        [*reversed(first_of_each.values()), *examiner.kind_of_sweep()],
        not_checked=dict.fromkeys(
            entries.CHECKS if has_failed else (), "the problems after that one were not judged"
        ),
        place=record["place"] and Place.recorded(record["place"]),
        settings={"γ": f"{record['gamma']:g}"},
        evidence=[f"It was called on {len(examiner.answers)} small models whose exact values are known."],
        level="exact",
    )
