"""`tdcheck baseline save` and `tdcheck baseline check`"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cyclopts import App, Parameter
from rich.console import RenderableType

from checks.baseline.check import MARGIN, SEEDS, STEPS, check_baseline, save_baseline
from checks.baseline.results import Regression
from harness.experiment import Experiment
from harness.runs import Engine
from tdcheck.options import Gamma, Json, Overwrite, Report, Seed, Source
from tdcheck.output import emit, progress
from tdcheck.settings import LearnerOptions, TimingOptions
from tdcheck.terminal import headline, table

command = App(name="baseline", help="Save how fast a learner learns, and check later that it is no slower.")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class _Options:
    gamma: Gamma
    learner: LearnerOptions | None = None
    time_limit: int | None = None
    """Truncate each episode after this many steps."""
    order: str = "textbook"
    """When the update is made: a name from `tdcheck list`, or the four phases."""
    timing: TimingOptions | None = None
    engine: Engine = "auto"
    """Both engines give the same bits."""

    def experiment(self, mdp: str) -> Experiment:
        learner, timing = (
            (self.learner or LearnerOptions()).learner(),
            (self.timing or TimingOptions()).timing(),
        )
        return Experiment(
            mdp, learner, self.gamma, order=self.order, timing=timing, time_limit=self.time_limit
        )


@command.command
def save(
    file: Path,
    mdp: Source,
    /,
    *,
    options: _Options,
    steps: int = STEPS,
    seeds: int = SEEDS,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    json: Json = False,
) -> int:
    """Record how fast a learner nears its exact limit.

    Parameters
    ----------
    file
        The JSON file to write.
    steps
        Steps for each seed.
    seeds
        More seeds let a later check settle a smaller change.
    overwrite
        Replace the baseline that is there.
    """
    experiment = options.experiment(mdp)
    with progress() as show:
        saved = save_baseline(
            experiment,
            file,
            steps=steps,
            seeds=seeds,
            seed=seed,
            overwrite=overwrite,
            engine=options.engine,
            progress=show,
        )
    sentence = (
        f"Saved {file}: over {seeds:,} seeds of {steps:,} steps, the error against {saved.task.limit} "
        f"falls by a factor of {saved.fall:.3g}."
    )
    return emit(saved, [sentence], as_json=json)


@command.command
def check(
    file: Path,
    mdp: Source,
    /,
    *,
    options: _Options,
    margin: float = MARGIN,
    steps: int | None = None,
    seeds: int | None = None,
    seed: int | None = None,
    json: Json = False,
    report: Report = None,
    overwrite: Overwrite = False,
) -> int:
    """Check that a learner is no slower than its baseline.

    Parameters
    ----------
    file
        The baseline.
    margin
        How much more error is allowed in any stage: 0.2 is 20%.
    steps
        If given, it must be the baseline's.
    seeds
        If given, it must be the baseline's.
    seed
        Use other draws than the baseline's.
    """
    experiment = options.experiment(mdp)
    with progress() as show:
        result = check_baseline(
            experiment,
            file,
            margin=margin,
            steps=steps,
            seeds=seeds,
            seed=seed,
            engine=options.engine,
            progress=show,
        )
    return emit(result, _view(result), as_json=json, report=report)


def _view(result: Regression) -> Iterator[RenderableType]:
    yield headline(result.verdict, result.summary)
    for note in result.notes:
        yield f"  {note.name}: {note.message}"
    yield table(
        ["steps", f"error over the baseline's, with {100 * result.confidence:.4g}% confidence", ""],
        [(f"{stage.first:,} to {stage.last:,}", stage.ratio, stage.verdict) for stage in result.stages],
    )
    if result.replay:
        yield f"Repeat with: {result.replay}"
