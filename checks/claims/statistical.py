"""Evidence from many seeds: where a learner ends up, and what most seeds do."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from checks.claims.results import Evidence
from checks.convergence.check import converge
from checks.limits import Limit, limit_of
from checks.statistics import COVERAGE, RISK, mean_interval, proportion_at_least, seeds_needed
from checks.updates import check_updates
from checks.verdicts import Verdict
from harness.experiment import Experiment
from harness.rules import RULES
from harness.runs import Result, Runs
from mdps.arrays import Bools

SHARES = 50  # of the error budget; each statistical statement spends one
SHARE = RISK / SHARES
SEEDS = seeds_needed(SHARE)
OPENING = 500  # steps that SimPy repeats: some fifty episodes, in a few milliseconds

# One miss among the seeds spoils a pass, so runs are long enough to put the tolerance about 7σ out.
STEPS, TOLERANCE = 100_000, 0.07


def limit(experiment: Experiment, name: str | None = None) -> Limit:
    """The limit of an experiment, under another name if it is a rival."""
    found = limit_of(experiment)
    assert found, "only a softmax policy has none"
    return replace(found, name=name or found.name)


def reaches(
    statement: str, experiment: Experiment, seed: int, *,
    end: Limit | None = None, steps: int = STEPS, tolerance: float = TOLERANCE,
) -> Evidence:  # fmt: skip
    """At least 90% of seeds end within the tolerance of the learner's limit, or of `end`."""
    end = end or limit(experiment)
    # Given no length, `converge` stops at a drift, which spares compiling a rule that is already refuted.
    drifts = check_updates(experiment, end, seed, SHARE).verdict is Verdict.FAIL
    found = converge(
        experiment,
        steps=None if drifts else steps,
        budget=steps * SEEDS if drifts else None,
        seeds=SEEDS,
        seed=seed,
        tolerance=tolerance,
        risk=SHARE,
        limit=end,
    )
    if experiment.rule is not RULES.get(experiment.rule.name) or not found.seeds:
        found = replace(found, replay="")  # the command would run another rule, or against another limit
    notes = [note.message for note in found.notes if not found]
    evidence = Evidence(
        statement=statement,
        verdict=found.verdict,
        summary=" ".join([found.summary, *notes]),
        measure=f"largest distance from {end.name}",
        value=found.error,
        bound=tolerance,
        confidence=found.confidence,
        seeds=found.seeds,
        steps=found.steps,
        engine=found.engine,
        replay=found.replay or None,
        convergence=found,
    )
    return replayed(evidence, seed, found.experiment) if found.engine == "compiled" else evidence


def replayed(evidence: Evidence, seed: int, *experiments: Experiment, returns: bool = False) -> Evidence:
    """Compiled runs count only if the reference engine repeats the opening of the first, bit for bit."""
    for experiment in experiments:
        tables = set()
        for engine in "compiled", "simpy":
            runs = Runs(experiment, seed=seed, engine=engine, returns=returns)
            runs.advance(OPENING)
            tables.add(runs.tables().tobytes())
        if len(tables) > 1:
            summary = (
                f"The compiled engine and SimPy differ within {OPENING} steps, so its runs show nothing."
            )
            return replace(evidence, verdict=Verdict.INCONCLUSIVE, summary=summary)
    return replace(evidence, replayed=OPENING)


def misses(statement: str, reached: Evidence, rival: Limit) -> Evidence:
    """The seeds that reached one limit are beyond the tolerance of another, by the same bound."""
    found = reached.convergence
    assert found and found.goal
    distance = float(found.goal.errors(rival.values[None])[0])
    apart = distance > 2 * reached.bound
    return replace(
        reached,
        statement=statement,
        verdict=Verdict.PASS if apart and reached.verdict else Verdict.INCONCLUSIVE,
        summary=f"{rival.name} is {distance:.3g} from {found.limit}, so a table within {reached.bound:g} of "
        f"{found.limit} is at least {max(0, distance - reached.bound):.3g} from {rival.name}.",
        measure=f"distance from {found.limit} to {rival.name}",
        value=distance,
        bound=2 * reached.bound,
        confidence=None,
        convergence=None,
    )


def sample(experiment: Experiment, steps: int, seed: int, *, returns: bool = False) -> Result:
    """Enough compiled seeds for a bound."""
    runs = Runs(experiment, seeds=SEEDS, seed=seed, returns=returns)
    runs.advance(steps)
    return runs.result()


def usually(
    statement: str, hits: Bools, detail: str, runs: list[Result], seed: int, *, share: float = COVERAGE
) -> Evidence:
    """More than `share` of seeds are hits, by the exact binomial bound. At a half, it is the sign test."""
    count, seeds = int(hits.sum()), len(hits)
    low, high = proportion_at_least(count, seeds, SHARE), 1 - proportion_at_least(seeds - count, seeds, SHARE)
    refuted = high < share
    side, value = ("most", high) if refuted else ("least", low)
    evidence = Evidence(
        statement=statement,
        verdict=_verdict(shown=low > share, refuted=refuted),
        summary=f"In {count} of {seeds} seeds, so in at {side} {value:.1%} of all; {detail}.",
        measure=f"share of seeds, at {side}",
        value=value,
        bound=share,
        confidence=1 - SHARE,
        seeds=seeds,
        steps=runs[0].steps,
        engine=runs[0].engine,
    )
    if runs[0].engine != "compiled":
        return evidence
    summed = not np.isnan(runs[0].total_reward[0])
    return replayed(evidence, seed, *(run.experiment for run in runs), returns=summed)


def agrees(statement: str, means: ArrayLike, exact: ArrayLike, tolerance: float, run: Result) -> Evidence:
    """The mean of each column of `means` [seed, ...] is within the tolerance of its exact value.

    It passes when every interval is inside the tolerance, and fails when one is wholly outside.
    """
    columns = (np.asarray(means) - np.asarray(exact)).reshape(len(run.tables), -1).T
    gaps = [mean_interval(column, SHARE / len(columns)) for column in columns]
    at_most = float(np.max([(gap.high, -gap.low) for gap in gaps]))
    at_least = float(np.max([(gap.low, -gap.high) for gap in gaps]))
    measured, refuted = float(np.max([abs(gap.mean) for gap in gaps])), at_least > tolerance
    return Evidence(
        statement=statement,
        verdict=_verdict(shown=at_most <= tolerance, refuted=refuted),
        summary=f"The mean over {len(run.tables)} seeds is off by {measured:.3g}, and the true mean by "
        f"{f'at least {at_least:.3g}' if refuted else f'at most {at_most:.3g}'} (tolerance {tolerance:.3g}).",
        measure="distance of the mean from the exact value",
        value=measured,
        bound=tolerance,
        confidence=1 - SHARE,
        seeds=len(run.tables),
        steps=run.steps,
        engine=run.engine,
    )


def _verdict(*, shown: bool, refuted: bool) -> Verdict:
    if shown:
        return Verdict.PASS
    return Verdict.FAIL if refuted else Verdict.INCONCLUSIVE
