"""Judges the values and policies that a program computed on its own model.

The code may treat that model in ways that we cannot see. So values fail only when a known fault gives them.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

import numpy as np

from checks.verification.catalog import Entry, Kind
from checks.verification.judge.brief import Brief
from checks.verification.judge.planners import entries
from checks.verification.judge.planners.backups import NO_REWARD, SLIPS, Backup, Model
from checks.verification.judge.settings import named
from checks.verification.results import Finding, Judgement, Place, finding, judgement
from mdps.arrays import Bools, Floats

# Shares of the largest value: float32's rounding, a residual that needs no excuse, and one that none excuses.
_EXACT, _NEAR, _FAR = 1e-6, 1e-4, 1e-2
_MOST_REPLAYS, _MOST_BACKUPS = 8, 1_500_000  # The second counts the outcomes in one replay.
_LEAST_GAMMA = 0.3  # Smaller numbers with no such name are thresholds, and would explain a single sweep.
_THRESHOLD = re.compile(r"(?i)theta|tol|thresh|eps|delta|conv|small|precis|accura|err|θ")
_CAP = re.compile(r"(?i)max|num|^n_|iters|iterations|sweeps|steps|horizon|^k$")
_COPY = re.compile(r"(?i)old|prev|last")
_TITLE = "On the program's own model and values"


@dataclass(frozen=True)
class _Fit:
    """A backup that gives a table: as its fixed point, or after so many sweeps."""

    name: str
    table: Floats
    backup: Backup
    sweeps: int | None = None
    in_place: bool = False
    last_change: float = 0.0

    @property
    def v(self) -> Floats:
        return self.backup.v(self.table)

    @property
    def scale(self) -> float:
        return float(abs(self.table).max()) or 1.0

    @property
    def residual(self) -> float:
        return self.backup.residual(self.table)

    def against(self, right: Backup, entry: Entry, evidence: str = "") -> Finding:
        errors = abs(right.applied(self.table) - self.table)
        cell = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
        example = right.example(_TITLE, right.v(self.table), cell, float(self.table[cell]))
        return finding(entry, evidence, example=example if errors.max() else None)


class _Run:
    def __init__(self, facts: Mapping[str, Any], brief: Brief) -> None:
        self.facts, self.model, self.numbers = facts, Model(facts["model"]), facts["numbers"]
        self.start, self.end = _arrays(facts["start"]), _arrays(facts["end"])
        self.changed = [name for name in self.end if not _are_equal(self.end[name], self.start.get(name))]
        self.called = named("gamma", self.numbers) if brief.gamma is None else {"--gamma": brief.gamma}
        thresholds = [number for name, number in self.numbers.items() if _THRESHOLD.search(name)]
        self.threshold = max(
            [*(x for x in thresholds if x <= 1), *(x for x in facts["constants"] if x <= 0.1), 0]
        )

    def is_capped_at(self, count: int) -> bool:
        if count == 1:
            return "range(1)" in self.facts["loop"]["text"] or any(
                number == 1 and _CAP.search(name) for name, number in self.numbers.items()
            )
        return any(abs(count - x) <= 1 < x for x in (*self.numbers.values(), *self.facts["constants"]))

    def fit(self, *, may_be_zero: bool = False) -> _Fit | None:
        """The right backup is tried first, then another discount, and then the slips."""
        numbers = [1.0, *self.numbers.values(), *self.facts["constants"], *self.facts["globals"].values()]
        others = list(dict.fromkeys(x for x in numbers if _LEAST_GAMMA <= x <= 1))
        called = list(self.called.values())
        names = [name for name in self.changed if self._may_hold_values(name)]
        names.sort(key=lambda name: (name not in self.facts["value_names"], bool(_COPY.search(name))))
        if may_be_zero and not names:  # A poor policy may never be rewarded.
            names = [name for name in self.facts["value_names"] if not self.end[name].any()]
        for gammas, slips in (called, [None]), (others, [None]), (called or others, SLIPS):
            fits = [(fit.residual / fit.scale, fit) for fit in self._candidates(names, gammas, slips)]
            if exact := [fit for residual, fit in fits if residual <= _EXACT]:
                return exact[0]
            fits.sort(key=lambda pair: pair[0])
            for _, fit in fits[:_MOST_REPLAYS]:
                replayed = self._replayed(fit)
                if replayed and (replayed.sweeps != 1 or fit.backup.slip is None):
                    return replayed
            for residual, fit in fits:  # States may be swept in an order of the code's own.
                is_right = fit.backup.slip is None and fit.backup.gamma in (
                    self.called.values() or [fit.backup.gamma]
                )
                if is_right and (residual <= _NEAR or (residual <= _FAR and fit.residual <= self.threshold)):
                    return fit
        return None

    def _may_hold_values(self, name: str) -> bool:
        is_policy = name in self.facts["policy_names"] or self.model.as_policy(self.end[name]) is not None
        return bool(np.nan_to_num(self.end[name]).any()) and (
            name in self.facts["value_names"] or not is_policy
        )

    def _candidates(
        self, names: list[str], gammas: list[float], slips: Sequence[str | None]
    ) -> Iterator[_Fit]:
        still = [name for name in self.end if name not in self.changed and name not in names]
        still = [name for name in still if name in self.facts["policy_names"] or self.end[name].any()]
        policies = [p for name in still if (p := self.model.as_policy(self.end[name])) is not None]
        is_available = self.model.is_available
        uniform = [is_available / np.maximum(is_available.sum(axis=1, keepdims=True), 1)]
        if re.search("(?i)value_?iter", self.facts["function"]):
            uniform = []
        masks = [True, False] if self.model.terminated.any() else [True]
        for name in names:
            table = np.nan_to_num(self.end[name], posinf=0, neginf=0)
            held = self._held(name, table)
            for gamma, policy, mask, slip in product(gammas, [*policies, None, *uniform], masks, slips):
                yield _Fit(name, table, Backup(self.model, gamma, policy, mask, slip, held))

    def _first(self, name: str) -> Floats:
        start, end = self.start.get(name), self.end[name]
        return np.zeros_like(end) if start is None or start.shape != end.shape else np.nan_to_num(start)

    def _held(self, name: str, table: Floats) -> Bools:
        """Code may skip terminal states and walls. A model with no flags leaves it to say which those are."""
        model = self.model
        is_still = np.asarray((table == self._first(name)).reshape(len(table), -1).all(axis=1))
        if not model.has_flags and is_still.mean() <= 1 / 3:
            return is_still
        is_entered = np.isin(range(len(table)), model.next_state[model.next_state != model.state])
        return np.asarray(is_still & (model.is_end | ~is_entered))

    def _replayed(self, fit: _Fit) -> _Fit | None:
        backup, target, residual = fit.backup, fit.v, fit.residual
        start = np.where(backup.is_swept, backup.v(self._first(fit.name)), target)
        for in_place in False, True:
            old = start
            sweeps = islice(backup.sweeps(start, in_place=in_place), _MOST_BACKUPS // len(self.model.pair))
            for count, v in enumerate(sweeps, 1):
                change, old = float(abs(v - old).max()), v
                if abs(v - target).max() <= _EXACT * fit.scale:
                    return replace(fit, sweeps=count, in_place=in_place, last_change=change)
                if not residual / 10 < change < 1e6 * fit.scale:  # It has gone past the code's values.
                    break
        return None

    def runaway(self) -> _Fit | None:
        """With no mask and no discount, values grow for ever, and each sweep adds little to them."""
        names = [name for name in self.changed if name in self.facts["value_names"]]
        for fit in self._candidates(names, [1.0], [None]) if self.facts["ignores_flag"] else ():
            masked = replace(fit.backup, is_masked=True)
            if fit.residual < _FAR * fit.scale and masked.residual(fit.table) > fit.scale / 2:
                return fit
        return None

    def backup_findings(self, fit: _Fit) -> Iterator[Finding]:
        backup, model = fit.backup, self.model
        right = replace(backup, slip=None, is_masked=True)
        if backup.slip == NO_REWARD:
            yield fit.against(right, entries.REWARD_LEFT_OUT)
        elif backup.slip:
            yield fit.against(right, entries.WRONG_VALUES, backup.slip)
        yield from self.discount_findings(fit)
        ends = model.next_state[model.terminated]
        if not backup.is_masked and (backup.is_swept & ~model.absorbs)[ends].any():
            yield fit.against(right, entries.TERMINATED_IGNORED)
        elif len(ends) and (not backup.is_masked or self.facts["ignores_flag"]):
            yield finding(entries.NO_TERMINAL_MASK, "In this model nothing more is earned after an ending.")

    def discount_findings(self, fit: _Fit) -> Iterator[Finding]:
        gamma, called = fit.backup.gamma, self.called
        if not called and gamma == 1:
            called = named("gamma", self.facts["globals"])
        if called and gamma not in called.values():
            name, meant = next(iter(called.items()))
            entry = entries.NO_DISCOUNT if gamma == 1 else entries.WRONG_VALUES
            right = replace(fit.backup, gamma=meant)
            if right.residual(fit.table) > fit.residual + _NEAR * fit.scale:
                evidence = f"The values are those for a discount of {gamma:g}, but {name} is {meant:g}."
                yield fit.against(
                    right,
                    entry if self.called or name in self.facts["unread"] else entries.SETTING_NOT_READ,
                    evidence,
                )

    def stopping_findings(self, fit: _Fit) -> Iterator[Finding]:
        if fit.sweeps is None:
            return
        yield finding(entries.IN_PLACE_SWEEPS if fit.in_place else entries.TWO_ARRAY_SWEEPS)
        if fit.residual <= _NEAR * fit.scale:
            return
        evidence = f"After sweep {fit.sweeps:,}, one more would change a value by {fit.residual:.3g}."
        if fit.residual <= self.threshold or self.is_capped_at(fit.sweeps):
            yield finding(entries.CUT_SHORT, evidence)
        else:
            yield fit.against(
                fit.backup, entries.ONE_SWEEP if fit.sweeps == 1 else entries.IMPRECISE, evidence
            )

    def policies(self, fit: _Fit) -> Iterator[tuple[Floats, Any]]:
        """Those that the loop wrote, or that were later read off these very values, with their lines."""
        found = [
            (self.end[name], self.facts["policy_place"])
            for name in self.facts["policy_names"]
            if name in self.changed
        ]
        found = [each for each in found if not self.facts["inner"]]
        for reading in self.facts["readings"]:
            tables = _arrays(reading["tables"])
            if any(_are_equal(np.nan_to_num(table), fit.table) for table in tables.values()):
                found += [(tables[name], reading["place"]) for name in reading["policies"] if name in tables]
        for table, place in found:
            if (policy := self.model.as_policy(table)) is not None:
                yield policy, place


def _arrays(tables: Mapping[str, Any]) -> dict[str, Floats]:
    return {name: np.array(table, float) for name, table in tables.items()}


def _are_equal(first: Floats, second: Floats | None) -> bool:
    return second is not None and np.array_equal(first, second, equal_nan=True)


def _not_greedy(fit: _Fit, policy: Floats, place: Any) -> Finding | None:
    """A policy may have been chosen one sweep before the values were final."""
    backup, model = replace(fit.backup, policy=None), fit.backup.model
    losses = np.where(backup.is_swept & ~model.is_end, backup.losses(policy, fit.v), 0)
    if losses.max() <= 2 * max(fit.last_change, fit.residual) + 10 * _NEAR * fit.scale:
        return None
    is_numbered = model.actions == [str(number) for number in range(model.shape[1])]
    return finding(
        entries.WRONG_POLICY,
        "" if is_numbered else "Its actions may have been misread, since they are not numbered.",
        example=backup.policy_example(_TITLE, fit.v, policy, int(losses.argmax())),
        place=place and Place.recorded(place),
        kind=None if is_numbered and place else Kind.DOUBT,
    )


def _improvement_findings(run: _Run, fit: _Fit) -> Iterator[Finding]:
    """Policy iteration is done when the values of its last evaluation satisfy the optimality equation."""
    optimal, place = replace(fit.backup, policy=None), run.facts["policy_place"]
    allowed = 2 * max(fit.last_change, fit.residual, run.threshold) + 10 * _NEAR * fit.scale
    if optimal.residual(fit.table) <= allowed:
        return
    tables = [run.end[name] for name in run.facts["policy_names"]]
    policies = [policy for table in tables if (policy := run.model.as_policy(table)) is not None]
    wrong = [_not_greedy(fit, policy, place) for policy in policies]
    is_capped = run.is_capped_at(run.facts["rounds"]) and not run.facts["loop"]["text"].startswith("while")
    is_soft = any(((policy > 0).all(axis=1) & (np.ptp(policy, axis=1) > 0)).any() for policy in policies)
    if is_capped and not all(wrong):
        yield finding(entries.CUT_SHORT, f"It improves the policy {run.facts['rounds']} times.")
    elif is_capped or is_soft or not policies or run.is_capped_at(max(run.facts["rounds"], 4)):
        yield fit.against(optimal, entries.IMPRECISE, "The last policy that it evaluated is not optimal.")
    elif all(wrong):
        yield from filter(None, wrong[:1])
    else:
        yield fit.against(optimal, entries.STOPS_EARLY).at(Place.recorded(run.facts["loop"]))


def judge_run(readings_of_model: Sequence[Mapping[str, Any]], brief: Brief) -> Judgement | None:
    """Arrays can be read as a model in several ways. The one that explains most is the program's."""
    with np.errstate(all="ignore"):  # Wrong backups may diverge.
        judged = [each for facts in readings_of_model if (each := _judged(facts, brief))]
    return min(judged, key=lambda each: (each.learner == "unknown", each.verdict != "pass"), default=None)


def _judged(facts: Mapping[str, Any], brief: Brief) -> Judgement | None:
    while facts["inner"] and facts["inner"]["inner"]:  # a loop over whole runs of policy iteration
        facts = {**facts["inner"], "readings": facts["readings"]}
    run = _Run(facts, brief)
    sweeping = _Run(facts["inner"], brief) if facts["inner"] else run
    fit = None if facts["is_cut"] else sweeping.fit(may_be_zero=sweeping is not run)
    if fit is None and sweeping is not run and not facts["is_cut"]:
        sweeping, fit = run, run.fit()
    if fit is None:
        return _unexplained(run, sweeping.runaway() if facts["is_cut"] else None)
    if sweeping is not run:
        fit = _with_likelier_mask(fit)
    findings = list(sweeping.backup_findings(fit))
    improves = "argmax" in facts["names"] or any(name in run.changed for name in facts["policy_names"])
    if fit.backup.policy is None:
        is_by_policies = re.search("(?i)policy_?i", facts["function"]) or {"solve", "inv"} & set(
            facts["names"]
        )
        learner = entries.POLICY_ITERATION if is_by_policies else entries.VALUE_ITERATION
    else:
        learner = entries.POLICY_ITERATION if improves and sweeping is not run else entries.EVALUATION
    if fit.backup.policy is not None and learner == entries.POLICY_ITERATION:
        findings += [*run.discount_findings(fit), *_improvement_findings(run, fit)]
    else:
        findings += sweeping.stopping_findings(fit)
    evidence = [_how_it_fits(fit)]
    if learner != entries.EVALUATION:
        policies = list(run.policies(fit))
        findings += filter(None, (_not_greedy(fit, policy, place) for policy, place in policies))
        if not policies and learner == entries.VALUE_ITERATION:
            evidence.append("No policy was seen to be read off these values, so none was judged.")
    also = [entries.EVALUATION] if sweeping is not run and fit.backup.policy is not None else []
    return judgement(
        learner,
        entries.CHECKS,
        reversed({found.name: found for found in reversed(findings)}.values()),
        not_checked={},
        place=Place.recorded(sweeping.facts["places"][fit.name]),
        settings={"γ": f"{fit.backup.gamma:g}"},
        evidence=evidence,
        level="exact",
        also=[*also, entries.VALUE_ITERATION, entries.POLICY_ITERATION]
        if learner != entries.EVALUATION
        else [],
    )


def _with_likelier_mask(fit: _Fit) -> _Fit:
    """A policy that never ends has the same values with no mask. Only its being chosen then tells."""
    unmasked = replace(fit, backup=replace(fit.backup, is_masked=False))
    masked_gap, unmasked_gap = (
        replace(each.backup, policy=None).residual(fit.table) for each in (fit, unmasked)
    )
    margin = _NEAR * fit.scale
    return (
        unmasked if unmasked.residual <= fit.residual + margin and unmasked_gap + margin < masked_gap else fit
    )


def _how_it_fits(fit: _Fit) -> str:
    model = f"the program's own model of {fit.backup.model.shape[0]:,} states"
    if fit.sweeps:
        return f"{fit.name} was reproduced by replaying {fit.sweeps:,} sweeps of {model}."
    return f"{fit.name} is a fixed point on {model}, with a residual of {fit.residual:.2g}."


def _unexplained(run: _Run, runaway: _Fit | None) -> Judgement | None:
    """A loop that reads the model for another purpose, such as counting visits, is passed over."""
    facts = run.facts["inner"] or run.facts
    names = [
        name
        for name in facts["value_names"]
        if facts["inner"] or facts is not run.facts or name in run.changed
    ]
    if not names:
        return None
    found = finding(entries.UNKNOWN_VALUES)
    if run.facts["is_cut"]:
        found = finding(entries.UNFINISHED, "It raised an error, or ran out of time.")
    learner = "unknown"
    if runaway:
        found = runaway.against(replace(runaway.backup, is_masked=True), entries.TERMINATED_IGNORED)
        learner = entries.VALUE_ITERATION if runaway.backup.policy is None else entries.EVALUATION
        learner = entries.POLICY_ITERATION if run.facts["inner"] else learner
    return judgement(
        learner,
        entries.CHECKS,
        [found],
        not_checked=dict.fromkeys(entries.CHECKS, "its sweeps could not be followed"),
        place=Place.recorded(facts["places"][names[0]]),
        settings={name: f"{gamma:g}" for name, gamma in run.called.items()},
        evidence=[],
        level="exact",
    )
