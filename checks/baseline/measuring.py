"""A learning curve, reduced to one score for each seed in each stage.

Each stage is four times as long as the one before. They are judged apart because a smaller step size learns
later but ends nearer, and over the whole curve the two would cancel. A score is the mean logarithm of the
error, so a difference of scores is a ratio of errors, whatever the problem's scale.
"""

from pathlib import PurePosixPath, PureWindowsPath

import numpy as np

from checks.baseline.results import Baseline, Conditions, Yardstick
from checks.digests import mdp_digest
from checks.limits import distances, exact_limit
from checks.repeat import settings_of
from checks.statistics import RISK, Checkpoint, seeds_needed
from checks.tolerance import HEADROOM, SHARE_OF_SCALE, Goal, goal_of
from checks.verdicts import Note, Progress
from harness.experiment import Experiment
from harness.runs import MAX_SEEDS, Engine, Runs, engine_for
from mdps.arrays import Floats, Ints
from mdps.errors import InputError, require_count

STAGES, POINTS = 4, 6  # checkpoints in each
MIN_STEPS = 1000  # with fewer, the first checkpoints would coincide
MIN_SEEDS = seeds_needed(RISK)  # fewer could all miss a fault that strikes one seed in ten
NEGLIGIBLE = 0.05  # of the tolerance that `converge` would use, so that no rival's distance is negligible
DIVERGED = 1e6  # times the scale; errors stop there, so that their logarithms stay finite


def checkpoints(steps: int) -> Ints:
    """[stage, point]: evenly spaced in the logarithm, and ending at `steps`."""
    shares = 4.0 ** (np.arange(1 - STAGES * POINTS, 1) / POINTS)
    return np.rint(steps * shares).astype(np.int64).reshape(STAGES, POINTS)


def goal_for(experiment: Experiment) -> Goal:
    limit = exact_limit(experiment)
    if isinstance(limit, Note):
        raise InputError(f"there is no exact limit to measure the error against. {limit.message}")
    return goal_of(experiment, limit, share=SHARE_OF_SCALE)


def yardstick_for(goal: Goal) -> Yardstick:
    return Yardstick(own_scales=True, floor=NEGLIGIBLE * goal.tolerance / goal.scale)


def without_folders(settings: dict[str, object]) -> dict[str, object]:
    """The settings with each path that leaves the working folder cut to its file's name.

    A baseline is committed, and read on other machines.
    """

    def portable(value: object) -> object:
        if not isinstance(value, str):
            return value
        path = PureWindowsPath(value)  # which reads both separators
        outside = path.is_absolute() or PurePosixPath(value).is_absolute() or ".." in path.parts
        return path.name if outside else value

    return {name: portable(value) for name, value in settings.items()}


def task_of(experiment: Experiment, goal: Goal) -> Conditions:
    return Conditions(
        mdp_digest(experiment.seen, np.float32),
        experiment.gamma,
        experiment.time_limit,
        goal.limit.name,
        int(goal.judged.sum()),
        moments_of(goal),
    )


def moments_of(goal: Goal) -> tuple[float, float]:
    """The limit's mean and root mean square, in units of the problem's scale."""
    values = goal.limit.values[goal.judged] / goal.scale
    return float(values.mean()), float(np.sqrt((values**2).mean()))


def _errors(goal: Goal, yardstick: Yardstick, tables: Floats) -> Floats:
    """[seed]: the root mean square over the reachable entries, in units of their scales."""
    scales: Floats | float = goal.scale
    if yardstick.own_scales:
        # An outsized entry gets the headroom that the other scales have, or its error would outweigh theirs.
        scales = np.where(goal.outsized, HEADROOM * goal.scales, goal.scales)[goal.judged]
    with np.errstate(over="ignore"):
        gaps = distances(tables, goal.limit.values, goal.judged) / scales
        return np.asarray(np.fmin(np.sqrt((gaps**2).mean(axis=1)), DIVERGED))


def measure(
    experiment: Experiment,
    goal: Goal,
    yardstick: Yardstick,
    steps: int,
    seeds: int,
    seed: int,
    engine: Engine = "auto",
    progress: Progress | None = None,
) -> Baseline:
    steps, seeds = (
        require_count("steps", steps, MIN_STEPS),
        require_count("seeds", seeds, MIN_SEEDS, MAX_SEEDS),
    )
    runs = Runs(experiment, seeds=seeds, seed=seed, engine=engine_for(engine, steps * seeds), returns=False)
    start, stops = _errors(goal, yardstick, runs.tables()), checkpoints(steps).ravel().tolist()

    def errors_at(stop: int) -> Floats:
        begun, doing = runs.steps, f"{seeds} seeds to {steps:,} steps"
        runs.advance(
            stop - begun, progress and (lambda done: progress(doing, (begun + done * (stop - begun)) / steps))
        )
        return _errors(goal, yardstick, runs.tables())

    errors = np.column_stack([errors_at(stop) for stop in stops])
    scores = np.log(errors + yardstick.floor).reshape(seeds, STAGES, POINTS).mean(axis=2)
    spread = goal.scale * np.quantile(errors, [0.1, 0.5, 0.9], axis=0).T
    return Baseline(
        without_folders(settings_of(experiment)),
        task_of(experiment, goal),
        yardstick,
        steps,
        seeds,
        int(seed),
        diverged=int((errors == DIVERGED).any(axis=1).sum()),
        fall=float(np.exp(np.log(start + yardstick.floor).mean() - scores[:, -1].mean())),
        curve=tuple(Checkpoint(stop, *row) for stop, row in zip(stops, spread.tolist(), strict=True)),
        scores=scores,
    )
