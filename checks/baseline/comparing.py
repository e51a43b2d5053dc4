"""The paired test.

Run k of the baseline is paired with run k now. Pairs are independent of each other, so the test holds whether
the two runs still share their draws, which narrows it, or not. The risk is split evenly over the stages.
Pass: every stage's ratio is shown to be at most 1 + margin. Fail: some stage's is shown to be more.
"""

import math
from collections.abc import Iterator

import numpy as np

from checks.baseline.measuring import STAGES, checkpoints
from checks.baseline.results import Baseline, Regression, Stage
from checks.statistics import Interval, mean_interval
from checks.verdicts import Note, Verdict, worst
from mdps.arrays import Floats

HOPELESS = 7  # An interval this many times its gap to the margin would need a hundred times the seeds.


def compare(
    baseline: Baseline, current: Baseline, margin: float, risk: float, replay: str | None = None
) -> Regression:
    differences = current.scores - baseline.scores
    stages = tuple(
        _stage(int(stops[0]), int(stops[-1]), column, margin, risk / STAGES)
        for stops, column in zip(checkpoints(baseline.steps), differences.T, strict=True)
    )
    verdict, notes = worst(stage.verdict for stage in stages), list(_changes(baseline, current))
    stage = max(stages, key=lambda stage: stage.ratio.low if verdict is Verdict.FAIL else stage.ratio.high)
    found = f"from step {stage.first:,} to {stage.last:,} the error is {stage.ratio} times the baseline's"
    allowed = f"and the margin allows {1 + margin:g}"
    if current.diverged:
        notes.append(
            Note(
                "diverged", f"{current.diverged} of {current.seeds} seeds diverged; in the baseline none did."
            )
        )

    if verdict is Verdict.FAIL:
        summary = f"Learning is worse: {found}, {allowed}."
    elif current.diverged:
        verdict, summary = Verdict.INCONCLUSIVE, "Some seeds diverged, though the others hide it in the mean."
    elif verdict is Verdict.INCONCLUSIVE:
        summary = f"It is not clear whether learning is worse: {found}, {allowed}."
        notes.append(_advice(stages, margin, baseline.seeds))
    elif not differences.any():
        summary = f"All {current.seeds} seeds learn exactly as they did in the baseline."
    else:
        summary = f"No slower: the error is at most {stage.ratio.high:.3g} times the baseline's, {allowed}."
    if verdict is Verdict.PASS and any(stage.ratio.high < 1 / (1 + margin) for stage in stages):
        notes.append(Note("faster", "It now learns faster. Save a new baseline to hold it to that."))
    return Regression(verdict, summary, tuple(notes), margin, 1 - risk, stages, baseline, current, replay)


def _stage(first: int, last: int, differences: Floats, margin: float, risk: float) -> Stage:
    found = mean_interval(differences, risk)
    ratio = Interval(*np.exp([found.mean, found.low, found.high]).tolist())
    if ratio.high <= 1 + margin:
        return Stage(first, last, ratio, Verdict.PASS)
    return Stage(first, last, ratio, Verdict.FAIL if ratio.low > 1 + margin else Verdict.INCONCLUSIVE)


def _changes(baseline: Baseline, current: Baseline) -> Iterator[Note]:
    for name in baseline.settings | current.settings:
        before, now = baseline.settings.get(name, "unset"), current.settings.get(name, "unset")
        if before != now:
            yield Note("changed", f"{name} was {before}, and is now {now}.")


def _advice(stages: tuple[Stage, ...], margin: float, seeds: int) -> Note:
    """An interval narrows with the root of the seeds, and must fit inside its gap to the margin."""
    reach, gap = max(
        (
            (math.log(stage.ratio.high / stage.ratio.mean), abs(math.log((1 + margin) / stage.ratio.mean)))
            for stage in stages
            if stage.verdict is Verdict.INCONCLUSIVE
        ),
        key=lambda pair: math.atan2(*pair),  # by their ratio, though the gap may be 0
    )
    if reach > HOPELESS * gap:
        return Note("at-the-margin", "The change is too near the margin for more seeds to settle it.")
    needed = 100 * math.ceil(2 * seeds * (reach / gap) ** 2 / 100)  # doubled for safety, in hundreds
    return Note("too-few-seeds", f"A baseline of the earlier code with about {needed:,} seeds may settle it.")
