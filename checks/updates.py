"""Are a learner's updates right? A run cannot tell a small mistake from noise, but the updates can."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from checks.drift import DriftTest
from checks.limits import Limit, entry_name
from checks.tolerance import Rival
from checks.verdicts import Note, Verdict
from harness.experiment import Experiment
from harness.rules import RULES

# Of the caller's risk. It is small because to accuse a correct rule is the worse mistake.
SHARE_OF_RISK = 0.001


@dataclass(frozen=True)
class Updates:
    """`pass`: they were checked, and are right. `inconclusive`: no fault was found, but not all was seen."""

    verdict: Verdict
    summary: str = ""
    """What is wrong, for a `fail`."""
    notes: tuple[Note, ...] = ()


def check_updates(experiment: Experiment, limit: Limit, seed: int, risk: float) -> Updates:
    """The one check of updates that `converge`, `timing` and `baseline` make."""
    if experiment.learner.agent is not None:
        return _replayed(experiment, seed)
    return _tested_for_drift(experiment, limit, seed, risk)


def _replayed(experiment: Experiment, seed: int) -> Updates:
    """An agent's table cannot be set, so it is watched on the probes of `tdcheck verify`."""
    from checks.verification.experiments import replay_agent
    from checks.verification.report import describe

    if not isinstance(experiment.learner.agent, Hashable):
        return Updates(Verdict.INCONCLUSIVE)
    verdict, faults = replay_agent(experiment, seed)
    if verdict is not Verdict.FAIL:
        return Updates(verdict)
    notes = tuple(
        Note(fault.name, "\n  ".join(describe(fault)).removeprefix(f"{fault.name}: ")) for fault in faults
    )
    return Updates(verdict, f"Your agent's updates are not those of {experiment.rule.name}.", notes)


def _tested_for_drift(experiment: Experiment, limit: Limit, seed: int, risk: float) -> Updates:
    test = DriftTest(experiment, limit, seed)
    drift = test.drift(SHARE_OF_RISK * risk)
    if drift is None:
        built_in = experiment.rule is RULES.get(experiment.rule.name)
        return Updates(Verdict.PASS if test.exact or built_in else Verdict.INCONCLUSIVE)
    change = drift.change
    amount = f"{change.mean:.4g}" if not change.low < change.high else str(change)
    message = (
        f"With the table set to {limit.name}, the mean TD error should be 0. "
        f"At {entry_name(experiment.seen, drift.entry)} it is {amount}."
    )
    summary = f"This rule cannot converge to {limit.name}, which is not a fixed point of it."
    return Updates(Verdict.FAIL, summary, (Note("drift", message),))


def fixed_rivals(experiment: Experiment, rivals: Iterable[Rival], seed: int) -> list[Note]:
    """A note for each rival that is a fixed point of the learner's rule, and so names its mistake."""
    if experiment.learner.agent is not None:
        return []
    return [
        Note("rival", f"It has the fixed point {rival.name}, which is {rival.distance:.3g} away.")
        for rival in rivals
        if DriftTest(experiment, Limit(rival.name, rival.values), seed).exact
    ]
