"""Follow a set of seeds as they learn, keeping what a verdict and a plot need."""

from dataclasses import dataclass

import numpy as np

from checks.statistics import Checkpoint
from checks.tolerance import Goal
from checks.verdicts import Progress
from harness.runs import Runs
from mdps.arrays import Bools, Floats

# The average is over snapshots. With fewer it would be noisy, and more would only repeat their neighbors.
FEWEST_SNAPSHOTS, MOST_SNAPSHOTS = 32, 256
STEPS_PER_SNAPSHOT = 500  # at least, so that taking them is a small part of the work
CURVE_POINTS = 12  # each at half the steps of the next


@dataclass(frozen=True)
class Band:
    """Where a constant step size leaves the table, as largest distances from the limit over the entries."""

    alpha: float
    width: float
    """Of the last table, in nine seeds of ten."""
    offset: float
    """Of the estimate, in the mean over seeds."""


class Course:
    """Seeds that can be run on. Their estimate is the last table, or its average over the second half."""

    estimates: Floats
    """[seed, entry...]"""
    late_change: Floats
    """[seed, entry...]: how far the table moved in the second half."""

    def __init__(self, runs: Runs, goal: Goal, averaged: bool, doing: str, progress: Progress | None) -> None:
        self.runs, self.goal, self.averaged = runs, goal, averaged
        self._doing, self._progress = doing, progress
        self.initial = runs.tables()
        self.curve: list[Checkpoint] = []

    def extend(self, steps: int) -> None:
        """Run on to `steps`, which is at least twice as many as so far."""
        self.runs.prepare(steps)
        plotted = {steps >> halvings for halvings in range(CURVE_POINTS)}
        snapshots = self._snapshots(steps)
        halfway = self.runs.tables()
        total = np.zeros_like(halfway)
        for stop in sorted(stop for stop in plotted | snapshots if stop > self.runs.steps):
            self._advance(stop, steps)
            tables = self.runs.tables()
            if stop <= steps // 2:
                halfway = tables
            if stop in snapshots:
                with np.errstate(over="ignore", invalid="ignore"):
                    total += tables
            if stop in plotted:
                self.curve.append(Checkpoint.of(stop, self.goal.errors(tables)))
        self.estimates = total / len(snapshots)
        with np.errstate(over="ignore", invalid="ignore"):
            self.late_change = tables - halfway
        self.visits = self.runs.result().visits

    def _snapshots(self, steps: int) -> set[int]:
        """The steps at which the table counts toward the estimate."""
        if not self.averaged:
            return {steps}
        affordable = steps // max(STEPS_PER_SNAPSHOT, self.goal.judged.size)
        count = min(max(FEWEST_SNAPSHOTS, affordable), MOST_SNAPSHOTS)
        return {steps - steps * k // (2 * count) for k in range(count)}

    def _advance(self, stop: int, steps: int) -> None:
        start, show = self.runs.steps, self._progress
        doing = f"{self._doing}: {self.runs.seeds} seeds to {steps:,} steps"
        self.runs.advance(
            stop - start, show and (lambda done: show(doing, (start + done * (stop - start)) / steps))
        )

    @property
    def centre(self) -> Floats:
        """[1, entry...]: the mean estimate over the seeds."""
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(self.estimates.mean(axis=0, keepdims=True))

    @property
    def diverged(self) -> Bools:
        """[seed]"""
        return np.asarray(~np.isfinite(self.estimates[:, self.goal.judged]).all(axis=1))

    @property
    def band(self) -> Band:
        offset = float(self.goal.errors(self.centre)[0])
        return Band(self.runs.experiment.alpha.final, self.curve[-1].high, offset)

    def near(self, values: Floats | None = None, share: float = 1.0) -> Bools:
        """[seed]: whether every judged entry was updated, and is near the limit or `values`."""
        updated = (self.visits[:, self.goal.judged] > 0).all(axis=1)
        return np.asarray(updated & (self.goal.misses(self.estimates, values) <= share))
