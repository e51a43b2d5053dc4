"""A learning curve, reduced to one score for each seed in each stage.

Each stage is four times as long as the one before. They are judged apart because a smaller step size learns
later but ends nearer, and over the whole curve the two would cancel. A score is the mean logarithm of the
error, so a difference of scores is a ratio of errors, whatever the problem's scale.
"""

import numpy as np

from checks.baseline.results import Baseline, Task
from checks.convergence.course import Checkpoint
from checks.convergence.diagnosis import obstacle
from checks.convergence.limits import Goal, goal_of, limit_of
from checks.digests import mdp_digest
from checks.replay import settings_of
from checks.statistics import RISK, seeds_needed
from checks.verdicts import Progress
from harness.experiment import Experiment
from harness.runs import MAX_SEEDS, Engine, Runs, engine_for
from mdps.arrays import Floats, Ints
from mdps.errors import InputError, require_count

STAGES, POINTS = 4, 6  # checkpoints in each
MIN_STEPS = 1000  # with fewer, the first checkpoints would coincide
MIN_SEEDS = seeds_needed(RISK)  # fewer could all miss a fault that strikes one seed in ten
FLOOR = 1e-3  # of the scale, added to each error: a ratio of two negligible errors means nothing
DIVERGED = 1e6  # of the scale


def checkpoints(steps: int) -> Ints:
    """[stage, point]: evenly spaced in the logarithm, and ending at `steps`."""
    shares = 4.0 ** (np.arange(1 - STAGES * POINTS, 1) / POINTS)
    return np.rint(steps * shares).astype(np.int64).reshape(STAGES, POINTS)


def goal_for(experiment: Experiment) -> Goal:
    blocked = obstacle(experiment)
    if blocked or (limit := limit_of(experiment)) is None:
        cause = blocked.message if blocked else "A softmax backup can have several fixed points."
        raise InputError(f"there is no exact limit to measure the error against. {cause}")
    return goal_of(experiment, limit, None)


def task_of(experiment: Experiment, goal: Goal) -> Task:
    values = goal.limit.values[goal.judged]
    return Task(
        mdp_digest(experiment.seen, np.float32),
        experiment.gamma,
        experiment.time_limit,
        goal.limit.name,
        len(values),
        (float(values.mean() / goal.scale), float(np.sqrt(((values / goal.scale) ** 2).mean()))),
    )


def _errors(goal: Goal, tables: Floats) -> Floats:
    """[seed]: the root mean square over the reachable entries, in units of the scale."""
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = (tables[:, goal.judged] - goal.limit.values[goal.judged]) / goal.scale
        return np.asarray(np.fmin(np.sqrt((gaps**2).mean(axis=1)), DIVERGED))


def measure(
    experiment: Experiment,
    goal: Goal,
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
    start, stops = _errors(goal, runs.tables()), checkpoints(steps).ravel().tolist()

    def errors_at(stop: int) -> Floats:
        begun, doing = runs.steps, f"{seeds} seeds to {steps:,} steps"
        runs.advance(
            stop - begun, progress and (lambda done: progress(doing, (begun + done * (stop - begun)) / steps))
        )
        return _errors(goal, runs.tables())

    errors = np.column_stack([errors_at(stop) for stop in stops])
    scores = np.log(errors + FLOOR).reshape(seeds, STAGES, POINTS).mean(axis=2)
    spread = goal.scale * np.quantile(errors, [0.1, 0.5, 0.9], axis=0).T
    return Baseline(
        settings_of(experiment),
        task_of(experiment, goal),
        steps,
        seeds,
        int(seed),
        diverged=int((errors == DIVERGED).any(axis=1).sum()),
        fall=float(np.exp(np.log(start + FLOOR).mean() - scores[:, -1].mean())),
        curve=tuple(Checkpoint(stop, *row) for stop, row in zip(stops, spread.tolist(), strict=True)),
        scores=scores,
    )
