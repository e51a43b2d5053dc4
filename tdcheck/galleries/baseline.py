"""The plots of a baseline, and of a check against one."""

from dataclasses import astuple
from functools import partial

from checks.baseline.results import Baseline, Regression
from tdcheck.galleries.plot import Plot, Plots
from tdcheck.galleries.shared import SPREAD
from tdcheck.plots.curves import error_curves
from tdcheck.plots.rows import intervals


def _learning_curves(**runs: Baseline) -> Plot:
    curves = {name: [*map(astuple, run.curve)] for name, run in runs.items()}
    caption = f"The distance from {runs['baseline'].task.limit}. {SPREAD}"
    return Plot(
        "Error against steps", caption, partial(error_curves, curves, "steps", "root-mean-square error")
    )


def baseline_plots(result: Baseline) -> Plots:
    yield "error", _learning_curves(baseline=result)


def regression_plots(result: Regression) -> Plots:
    yield "error", _learning_curves(baseline=result.baseline, now=result.current)
    draw = partial(
        intervals,
        [f"steps {stage.first:,} to {stage.last:,}" for stage in result.stages],
        {"now": [stage.ratio for stage in result.stages]},
        (f"most allowed, {1 + result.margin:g}", [1 + result.margin] * len(result.stages)),
        "error over the baseline's",
        log=True,
    )
    caption = (
        f"A stage passes if its whole bar is within the margin ({100 * result.confidence:.4g}% confidence)."
    )
    yield "stages", Plot("Stage by stage", caption, draw)
