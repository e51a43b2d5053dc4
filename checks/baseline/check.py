"""Save a baseline, and check a later run against it."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np

from checks.baseline.comparing import compare
from checks.baseline.files import read_baseline, require_free, write_baseline
from checks.baseline.measuring import goal_for, measure, moments_of, task_of, yardstick_for
from checks.baseline.results import Baseline, Conditions, Regression
from checks.repeat import relative, repeat_command
from checks.statistics import RISK
from checks.tolerance import FAR_APART, Goal
from checks.updates import check_updates
from checks.verdicts import Note, Progress, Verdict
from harness.experiment import Experiment
from harness.runs import Engine
from mdps.errors import InputError, require_count, require_number, within

STEPS, SEEDS, MARGIN = 4000, 300, 0.2  # Enough seeds to pass unchanged code that draws differently.
LEAST_FALL = 1.5  # or a learner that learns nothing would be near to passing


def save_baseline(
    experiment: Experiment,
    path: str | os.PathLike[str],
    *,
    steps: int = STEPS,
    seeds: int = SEEDS,
    seed: int = 0,
    overwrite: bool = False,
    engine: Engine = "auto",
    progress: Progress | None = None,
) -> Baseline:
    """Record how fast the learner nears its exact limit. One that is wrong, or hardly learns, is refused."""
    require_free(Path(path), overwrite)
    goal = goal_for(experiment)
    updates = check_updates(experiment, goal.limit, require_count("seed", seed, 0, 2**64), RISK)
    if updates.verdict is Verdict.FAIL:
        found = " ".join([updates.summary, *(note.message for note in updates.notes)])
        raise InputError(f"the learner's updates are wrong, so its run is no baseline. {found}")
    baseline = measure(experiment, goal, yardstick_for(goal), steps, seeds, seed, engine, progress)
    if baseline.diverged:
        raise InputError(f"{baseline.diverged} of {seeds} seeds diverged, so this run is no baseline")
    if baseline.fall < LEAST_FALL:
        raise InputError(
            f"after {steps:,} steps the error against {baseline.task.limit} is still {1 / baseline.fall:.0%} "
            "of what it was, so a slower learner would not show; take more steps, or explore more"
        )
    write_baseline(baseline, Path(path), overwrite)
    return baseline


def check_baseline(
    experiment: Experiment,
    path: str | os.PathLike[str],
    *,
    margin: float = MARGIN,
    steps: int | None = None,
    seeds: int | None = None,
    seed: int | None = None,
    risk: float = RISK,
    engine: Engine = "auto",
    progress: Progress | None = None,
) -> Regression:
    """Whether the learner's error is at most `1 + margin` times the baseline's, in every stage of learning.

    The run takes the baseline's steps and seeds; if they are given, they must agree with it. It also takes
    the baseline's draws, unless there is another `seed`.
    """
    if not require_number("margin", margin) > 0:
        raise InputError(f"margin must be above 0, such as 0.2 for 20% more error, not {margin!r}")
    if not 0 < require_number("risk", risk) < 1:
        raise InputError(f"risk must be between 0 and 1, not {risk!r}")
    baseline, goal = read_baseline(Path(path)), goal_for(experiment)
    overlooks = _overlooks_entries(baseline, goal)
    if overlooks:
        goal = replace(goal, scale=_stored_scale(baseline, goal))
    with within(path):
        _require_comparable(baseline, task_of(experiment, goal), steps, seeds)
        if 1 + margin >= baseline.fall:
            raise InputError(
                f"with a margin of {margin:g}, a learner that learns nothing would pass; "
                f"it must be under {baseline.fall - 1:.3g}"
            )
    draws = baseline.seed if seed is None else seed
    current = measure(
        experiment, goal, baseline.yardstick, baseline.steps, baseline.seeds, draws, engine, progress
    )
    result = compare(baseline, current, margin, risk, _command(experiment, path, margin, seed))

    updates = check_updates(experiment, goal.limit, draws, risk)
    if updates.verdict is Verdict.FAIL:
        notes = (*updates.notes, *result.notes)
        return replace(result, verdict=Verdict.FAIL, summary=updates.summary, notes=notes)
    if result and overlooks:
        summary = "This baseline measures only the largest values, so it cannot show that all is well."
        note = Note("old-baseline", "Save a new one, which measures each entry at its own scale.")
        return replace(result, verdict=Verdict.INCONCLUSIVE, summary=summary, notes=(note, *result.notes))
    return result


def _command(
    experiment: Experiment, path: str | os.PathLike[str], margin: float, seed: int | None
) -> str | None:
    command = repeat_command("baseline", experiment, margin=margin, seed=seed)
    if command is None:
        return None
    program, name, *options = shlex.split(command)
    return shlex.join([program, name, "check", relative(os.fspath(path)), *options])


def _overlooks_entries(baseline: Baseline, goal: Goal) -> bool:
    """Whether a baseline of version 1, with one scale for all entries, would hide the errors of some."""
    scales = goal.scales[goal.judged]
    return not baseline.yardstick.own_scales and bool(scales.max() > FAR_APART * scales.min())


def _stored_scale(baseline: Baseline, goal: Goal) -> float:
    """The unit of its errors, which a huge penalty could set in version 1. Its moments are in that unit."""
    _, now = moments_of(goal)
    _, then = baseline.task.moments
    return goal.scale * now / then if then > 0 else goal.scale


def assert_no_slower(
    experiment: Experiment,
    path: str | os.PathLike[str],
    *,
    margin: float = MARGIN,
    steps: int | None = None,
    seeds: int | None = None,
) -> Regression:
    """For a test: raise AssertionError unless the verdict is `pass`.

    A missing baseline is saved, and the test fails that once, since nothing was compared.
    """
    __tracebackhide__ = True
    if not Path(path).exists():
        save_baseline(
            experiment, path, steps=STEPS if steps is None else steps, seeds=SEEDS if seeds is None else seeds
        )
        raise AssertionError(f"there was no baseline, so {path} has been saved; commit it and run again")
    result = check_baseline(experiment, path, margin=margin, steps=steps, seeds=seeds)
    if not result:
        raise AssertionError(f"{result!r}\nRepeat with: {result.replay}")
    return result


def _require_comparable(baseline: Baseline, now: Conditions, steps: int | None, seeds: int | None) -> None:
    before = baseline.task
    pairs = {
        "steps": (baseline.steps, baseline.steps if steps is None else steps),
        "seeds": (baseline.seeds, baseline.seeds if seeds is None else seeds),
        "gamma": (before.gamma, now.gamma),
        "time limit": (before.time_limit, now.time_limit),
        "limit": (before.limit, now.limit),
    }
    causes = [f"{name} {old}, not {new}" for name, (old, new) in pairs.items() if old != new]
    if before.mdp != now.mdp:
        causes.insert(0, f"another MDP, cycle or reaction time (its MDP was {baseline.settings.get('mdp')})")
    if not causes and (
        before.entries != now.entries or not np.allclose(before.moments, now.moments, 0, 1e-6)
    ):
        causes.append(f"another policy, so its {before.limit} is not this one")
    if causes:
        raise InputError(f"the runs cannot be compared: the baseline has {'; '.join(causes)}")
