"""From a recording of a return function to its convention, checks and findings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from checks.returns import wording
from checks.returns.explaining import TOLERANCE, Explanation, diagnose, label_of, recognise
from checks.returns.faults import CHECKS, ENVIRONMENTS, FAULTS, ORDINARY, TERMINATIONS, TIME_LIMITS, Kind
from checks.returns.recordings import Series
from checks.verdicts import Verdict

Outcome: TypeAlias = Literal["pass", "fail", "inconclusive", "not-checked"]

_PASSED = {
    ORDINARY: "Every step is right where no episode ends.",
    TERMINATIONS: "Every step is right under every pattern of terminations.",
    TIME_LIMITS: "Every step is right under every pattern of time limits and terminations.",
    ENVIRONMENTS: "Two environments are kept apart.",
}
# With no final value to read, each of these is right for one kind of caller.
_UP_TO_THE_CALLER = {
    "time-limit-as-end": (
        "It does not bootstrap a truncated step. That is right only if the caller has added "
        "γ v(final observation) to that step's reward.",
        "If the caller does, verify with --final-value rewards. If not, this is the fault time-limit-as-end.",
    ),
    "bootstraps-from-reset": (
        "It bootstraps a truncated step from the next row of values. That is right only if that row belongs "
        "to the final observation, as when a vector environment resets on the next step.",
        "If it does, verify with --final-value values. If not, this is the fault bootstraps-from-reset.",
    ),
}


@dataclass(frozen=True)
class ReturnsFinding:
    name: str
    kind: Kind
    check: str
    message: str
    fix: str
    example: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReturnsCheck:
    name: str
    outcome: Outcome
    reason: str


@dataclass(frozen=True)
class ReturnsJudgement:
    """`convention` says how the function was called and what it gave, one sentence each."""

    convention: tuple[str, ...]
    checks: tuple[ReturnsCheck, ...]
    findings: tuple[ReturnsFinding, ...]

    @property
    def verdict(self) -> Verdict:
        outcomes = {check.outcome for check in self.checks}
        if "fail" in outcomes:
            return Verdict.FAIL
        return Verdict.INCONCLUSIVE if "inconclusive" in outcomes else Verdict.PASS

    def __str__(self) -> str:
        lines = [self.verdict.upper(), *self.convention]
        lines += [f"{check.name}: {check.outcome}. {check.reason}" for check in self.checks]
        for found in self.findings:
            lines += [f"{found.kind} {found.name}: {found.message}", *(f"  {line}" for line in found.example)]
            if found.fix:
                lines.append(f"  Fix: {found.fix}")
        return "\n".join(lines)


@dataclass(frozen=True)
class _Account:
    """What the outputs of one series hold, and what was found in them."""

    series: Series
    explanations: list[Explanation]
    findings: list[ReturnsFinding]

    @property
    def problems(self) -> list[str]:
        return [found.name for found in self.findings if found.kind in ("fault", "doubt")]

    @property
    def explained(self) -> int:
        """How many checks, in their order, have every number accounted for."""
        stuck = [CHECKS.index(found.unexplained) for found in self.explanations if found.unexplained]
        return min(stuck, default=len(CHECKS)) if self.explanations else 0

    @property
    def rank(self) -> tuple[bool, int, int]:
        return bool(self.problems), -self.explained, len(self.problems)


def judge(recording: dict[str, Any], kind: str) -> ReturnsJudgement:
    """Judge what `probe.record` gave, under the best-fitting of the meanings that the names allow."""
    if recording["obstacle"]:
        checks = tuple(ReturnsCheck(name, "inconclusive", "The function was not called.") for name in CHECKS)
        return ReturnsJudgement((), checks, (_finding("cannot-call", recording["obstacle"]),))
    accounts = []
    with np.errstate(all="ignore"):
        for meaning in recording["meanings"]:
            accounts.append(
                _with_environments({key: _account(kind, Series.of(it)) for key, it in meaning.items()})
            )
            if not accounts[-1].problems:
                break
    best = min(accounts, key=lambda account: account.rank)
    if _may_be_padding(best):
        best = replace(best, findings=[_finding("mask-may-be-padding")])
    findings = [*best.findings, *_assumptions(best, accounts[0])]
    checks = tuple(_check(name, best) for name in CHECKS)
    return ReturnsJudgement(
        wording.describe(best.series.convention, best.explanations), checks, tuple(findings)
    )


def _may_be_padding(account: _Account) -> bool:
    """Code for language models takes whole episodes, so no last value, and a `mask` of the real tokens."""
    convention = account.series.convention
    wrong_at = {found.check for found in account.findings if found.kind == "fault"}
    return (
        convention.names.get("mask") == "mask"
        and not convention.sees_last_value
        and wrong_at == {TERMINATIONS}
    )


def _finding(name: str, evidence: str = "", check: str = "", example: tuple[str, ...] = ()) -> ReturnsFinding:
    entry = FAULTS[name]
    message = f"{entry.description} {evidence}".strip()
    return ReturnsFinding(name, entry.kind, check or entry.check, message, entry.fix, example)


def _account(kind: str, series: Series) -> _Account:
    findings = []
    if series.errors:
        findings.append(_finding("raises", wording.first_error(kind, series)))
    for name in filter(label_of, series.misshapen):
        findings.append(_finding("output-not-recognised", f"`{name}` has not one number for each step."))
    if not series.blocks or ORDINARY not in series.blocks[0].check:
        return _Account(series, [], findings)
    if unrepeatable := _unrepeatable(series):
        return _Account(series, [], [*findings, unrepeatable])

    outputs = [name for name in series.outputs if _is_judged(series, name)] or series.outputs
    known: dict[str, float] = {}
    right = {}
    for name in outputs:
        if found := recognise(kind, series, name, known):
            right[name] = found
            known = {setting: value for setting, value in found.measured.items() if setting == "gamma"}
    has_main = any(not found.form.extra for found in right.values())
    if not has_main and len(right) == len(outputs):
        right = {}  # By-products alone, such as TD errors, are not the return that was asked for.
    explanations = []
    for name in outputs:
        found = right.get(name) or diagnose(kind, series, name, known, extra=len(outputs) > 1 and bool(right))
        if has_main and found.unexplained == ORDINARY and not label_of(name):
            findings.append(_finding("output-not-recognised", f"It is {name}."))
        else:
            explanations.append(found)
    if any(found.unexplained is None and found.faults and not found.form.extra for found in explanations):
        # The other outputs are built on the faulty one, and would only repeat its fault without the name.
        explanations = [found for found in explanations if found.unexplained is None]
    for found in explanations:
        findings += _findings_in(found, labelled=len(outputs) > 1)
    findings += _wrong_actions(series)
    return _Account(
        series, explanations, list({found.name: found for found in reversed(findings)}.values())[::-1]
    )


def _is_judged(series: Series, output: str) -> bool:
    """Outputs that are not named as returns and owe nothing to the rewards, such as masks, are left alone."""
    if label_of(output) or not series.units:
        return True
    units = series.units[0]
    outputs = np.nan_to_num(units.block.outputs[output])
    paid = [call + 1 for call, (array, _, _) in enumerate(units.inputs) if array == "rewards"]
    return not np.allclose(outputs[:, paid], outputs[:, :1]) and not np.allclose(outputs, units.block.rewards)


def _unrepeatable(series: Series) -> ReturnsFinding | None:
    block = series.repeated
    if block is None:
        return None
    for name, output in block.outputs.items():
        if np.allclose(output[:, 0], output[:, 2], atol=TOLERANCE, equal_nan=True):
            continue
        added = (output - block.values[:-1])[:, 1:]
        if any(np.allclose(added, other[:, :-1], atol=TOLERANCE) for other in block.outputs.values()):
            return _finding("returns-from-stale-advantages", f"`{name}` holds those of the call before.")
        return _finding("keeps-state")
    return None


def _findings_in(found: Explanation, labelled: bool) -> Iterator[ReturnsFinding]:
    convention = found.series.convention
    names = [departure.entry.name for departure in found.departures]
    crosses = any("cut" in name or "crosses" in name for name in names)
    for place, departure in enumerate(found.departures):
        name = departure.entry.name
        if departure.entry.kind != "fault":
            yield _finding(name)
        elif name in _UP_TO_THE_CALLER and not (convention.sees_final_values or convention.final_value):
            if (
                not crosses
            ):  # A sum that runs into the next episode reads its first value as a matter of course.
                evidence, fix = _UP_TO_THE_CALLER[name]
                yield replace(_finding("final-value-not-given", evidence), fix=fix)
        else:
            reading = wording.describe_flags(convention) if name.startswith("flag-") else []
            evidence = " ".join(["By the parameters' names,", *reading]) if reading else ""
            yield _finding(name, evidence, departure.check, wording.example(found, departure.check, place))
    if found.unexplained:
        example = wording.example(found, found.unexplained, len(found.departures))
        yield _finding("wrong-return", check=found.unexplained, example=example)
        return
    if labelled and label_of(found.output) not in ("", found.form.label):
        yield _finding("outputs-swapped", f"`{found.output}` holds {found.form.words}.")
    if {"rho_bar", "c_bar"} <= set(found.measured) and not found.form.extra:
        rho_bar, c_bar = found.measured["rho_bar"], found.measured["c_bar"]
        if c_bar > rho_bar + 0.01:  # Espeholt et al. require ρ's bound to be the larger.
            yield _finding("rho-and-c-swapped", f"The bounds are {rho_bar:.3g} for ρ and {c_bar:.3g} for c.")
    if any(found.left_out(block).any() for block in found.series.blocks):
        yield _finding("open-windows-left-out")


def _wrong_actions(series: Series) -> Iterator[ReturnsFinding]:
    """The probe numbers the actions in order, so an output that gives them back shows whose each is."""
    if "actions" not in series.convention.names:
        return
    for name in series.outputs:
        for block in series.blocks:
            stored = block.outputs[name]
            steps, _, width = stored.shape
            taken = np.arange(steps * width).reshape(steps, 1, width)
            present = ~np.isnan(stored)
            if not np.isin(stored[present], taken).all() or not (stored[present] > 1).any():
                break
            for step, call, environment in np.argwhere(present & (stored != taken))[:1]:
                whose = int(stored[step, call, environment]) // width
                yield _finding(
                    "wrong-action-stored", f"Step {step} is stored with the action of step {whose}."
                )
                return


def _with_environments(accounts: dict[str, _Account]) -> _Account:
    """The account of two environments, unless that of one says more."""
    single, batch = accounts.get("single"), accounts.get("batch")
    if single is None or batch is None:
        return next(iter(accounts.values()))
    if not batch.problems or batch.rank[:2] < single.rank[:2]:
        return batch
    if batch.problems == single.problems:  # One environment makes the plainer example.
        return replace(batch, findings=single.findings)
    if single.problems or batch.series.errors:
        return single
    # Code for one environment often runs on two by chance. It is meant for two if it shows signs of that.
    convention = single.series.convention
    right_without_endings = batch.explanations and all(it.check != ORDINARY for it in batch.findings)
    if right_without_endings or _rewards_cross(batch) or convention.axes not in ("T", "TB"):
        example = next((found.example for found in batch.findings if found.example), ())
        mixed = _finding("environments-mixed", example=example)
        return _Account(batch.series, single.explanations, [*single.findings, mixed])
    return replace(single, findings=[*single.findings, _finding("one-environment-only")])


def _rewards_cross(batch: _Account) -> bool:
    for units in batch.series.units[:1]:
        others = [call + 1 for call, (_, _, environment) in enumerate(units.inputs) if environment == 1]
        for found in batch.explanations:
            first = units.block.outputs[found.output][:, :, 0]
            if not found.form.rescaled and not np.allclose(first[:, others], first[:, :1], equal_nan=True):
                return True
    return False


def _assumptions(best: _Account, first: _Account) -> Iterator[ReturnsFinding]:
    """What the caller must do for the verdict to hold, where neither the names nor the numbers settle it."""
    convention = best.series.convention
    if best.explained == 0:
        return
    if not convention.sees_last_value:
        yield _finding("rollout-ends-episode")
    if best.problems:
        return
    measured = best.explanations[0].measured
    is_plain_v_trace = best.explanations[0].kind == "v-trace" and measured.get("lam", 0) > 1 - TOLERANCE
    if "gamma" in measured or ("lam" in measured and not is_plain_v_trace):
        yield _finding("settings-measured")
    reading = []
    gives_last_value_twice = bool({"next_values", "last_value"} & set(convention.names))
    needs_long_values = convention.long_values and (best is not first or gives_last_value_twice)
    if needs_long_values or convention.values_are_next or convention.zero_after_termination:
        reading += wording.describe_values(convention)
    flags_unclear = convention.long_flags and "start" not in convention.names
    if flags_unclear or convention.mask_marks_endings or convention.done_is_ambiguous:
        reading += wording.describe_flags(convention)
    if flags_unclear:
        reading.append(
            "The flags have one more row than there are steps; if not, they are read one step late."
        )
    if measured.get("gamma", 0) > 1 - TOLERANCE:
        reading.append("It applies no discount of its own, so either γ is 1 or the flags carry it.")
    if not convention.hears_last_ending:
        reading.append("The last step of a rollout never ends an episode.")
    if reading:
        yield _finding("reading-assumed", " ".join(reading))


def _check(name: str, account: _Account) -> ReturnsCheck:
    convention = account.series.convention
    for kind, outcome in (("fault", "fail"), ("doubt", "inconclusive")):
        found = [it for it in account.findings if it.check == name and it.kind == kind]
        if found:
            return ReturnsCheck(name, outcome, FAULTS[found[0].name].description)  # type: ignore[arg-type]
    if name == TERMINATIONS and 1 not in convention.endings:
        return ReturnsCheck(name, "not-checked", "It takes no flag for termination.")
    if name == TIME_LIMITS and 2 not in convention.endings:
        reason = "A single flag cannot express a time limit." if convention.endings else "It takes no flags."
        return ReturnsCheck(name, "not-checked", reason)
    if name == ENVIRONMENTS and convention.width == 1:
        return ReturnsCheck(name, "not-checked", "It was judged on one environment at a time.")
    if account.explained <= CHECKS.index(name):
        return ReturnsCheck(name, "inconclusive", "It cannot be judged until the earlier checks pass.")
    if any(found.kind == "fault" for found in account.findings):
        return ReturnsCheck(name, "pass", "It shows no fault of its own.")
    return ReturnsCheck(name, "pass", _PASSED[name])
