"""Evidence that needs no statistics: equal tables, runs that are the same or part, and refusals."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from checks.claims.problems import ANY_MOVES, generated
from checks.claims.results import Evidence, PairedRuns
from checks.verdicts import Verdict
from harness.experiment import Experiment
from harness.runs import run
from harness.trace import Event, first_difference
from mdps.arrays import Floats
from mdps.errors import InputError
from mdps.model import MDP

ROUNDING = 1e-12  # a few thousand roundings of values near 1
STEPS = 200  # of each run that is compared: several episodes, with both kinds of ending
TRIES = 20  # runs in which to find a parting

Sides: TypeAlias = dict[str, Experiment]
"""Two experiments, by their labels."""


def equal(statement: str, tables: Iterable[tuple[Floats, Floats]], bound: float, where: str) -> Evidence:
    """Each table is within `bound` of its partner. A NaN counts as infinitely far."""
    gaps = np.concatenate([abs(left - right).ravel() for left, right in tables])
    gap = float(np.where(np.isnan(gaps), np.inf, gaps).max())
    return Evidence(
        statement=statement,
        verdict=Verdict.PASS if gap <= bound else Verdict.FAIL,
        summary=f"The largest difference in {len(gaps):,} entries is {gap:.2g} (bound {bound:.2g}), {where}.",
        measure="largest difference",
        value=gap,
        bound=bound,
    )


def same(statement: str, sides: Sides, seed: int, *, moves: tuple[int, ...] = ANY_MOVES) -> Evidence:
    """No choice or write differs on generated MDPs; nor, if these may have any moves, on the sides' own."""
    own = [next(iter(sides.values())).mdp] if moves == ANY_MOVES else []
    comparison, runs = _compared(sides, [*own, *generated(seed, moves)], seed)
    where = "".join(f"{mdp.name} and " for mdp in own) + f"{runs - len(own)} generated MDPs"
    return _evidence(statement, comparison, runs, where, Verdict.FAIL if comparison.parting else Verdict.PASS)


def differ(statement: str, sides: Sides, seed: int) -> Evidence:
    """Some run parts. To find none refutes nothing."""
    mdp = next(iter(sides.values())).mdp
    comparison, runs = _compared(sides, [mdp] * TRIES, seed)
    verdict = Verdict.PASS if comparison.parting else Verdict.INCONCLUSIVE
    return _evidence(statement, comparison, runs, f"{runs} runs on {mdp.name}", verdict)


def sameness(*evidence: Evidence) -> str:
    """What the comparisons found, whichever way the claim went."""
    if any(item.comparison and item.comparison.parting for item in evidence):
        return "not the same"
    return "the same" if all(evidence) else "no difference was found"


def _compared(sides: Sides, problems: Sequence[MDP], seed: int) -> tuple[PairedRuns, int]:
    """The first pair of runs that part, or else the first pair; and how many were tried."""
    (left_label, left), (right_label, right) = sides.items()
    tried = []
    for number, mdp in enumerate(problems):
        pair = left.changed(mdp=mdp), right.changed(mdp=mdp)
        runs = (run(side, STEPS, seeds=range(number, number + 1), seed=seed, trace=True) for side in pair)
        first, second = (trace for result in runs for trace in result.traces or ())
        tried.append(
            PairedRuns((left_label, right_label), pair, (first, second), first_difference(first, second))
        )
        if tried[-1].parting:
            return tried[-1], len(tried)
    return tried[0], len(tried)


def _evidence(statement: str, comparison: PairedRuns, runs: int, where: str, verdict: Verdict) -> Evidence:
    summary = f"Every choice and every table write is bit-identical over {STEPS} steps, in {where}."
    if parting := comparison.parting:
        places = parting.left, parting.right
        did = (
            f"{label} {'has none' if place is None else _told(trace[place], experiment)}"
            for label, trace, experiment, place in zip(
                comparison.labels, comparison.traces, comparison.experiments, places, strict=True
            )
        )
        kind = "choice" if parting.kind == "choose" else "table write"
        summary = (
            f"On {comparison.experiments[0].mdp.name} they part at {kind} {parting.number}: {'; '.join(did)}."
        )
    return Evidence(
        statement=statement,
        verdict=verdict,
        summary=summary,
        measure="runs that part",
        value=int(parting is not None),
        bound=0,
        seeds=runs,
        steps=STEPS,
        engine="simpy",
        comparison=comparison,
    )


def _told(event: Event, experiment: Experiment) -> str:
    mdp = experiment.seen
    state, action = mdp.states[event.state or 0], mdp.actions[event.action or 0]
    if event.value is None:
        return f"chooses {action} in {state}"
    written = f"v({state})" if experiment.rule.learns_v else f"q({state}, {action})"
    return f"sets {written} to {event.value:.6g}"


def refused(statement: str, make: Callable[[], Experiment]) -> Evidence:
    try:
        make()
        verdict, summary = Verdict.FAIL, "It was accepted."
    except InputError as error:
        verdict, summary = Verdict.PASS, f"Refused: {error}."
    return Evidence(
        statement=statement,
        verdict=verdict,
        summary=summary,
        measure="accepted",
        value=int(not verdict),
        bound=0,
    )
