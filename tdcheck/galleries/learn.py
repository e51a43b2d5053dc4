"""The plots of learning from a log."""

from functools import partial

import numpy as np

from checks.learning import Learning
from tdcheck.galleries.plot import MOST_PARTS, Plot, Plots
from tdcheck.galleries.shared import error_map_plot, visits_plot
from tdcheck.plots.curves import error_curves


def learn_plots(result: Learning) -> Plots:
    mdp = result.mdp or result.log.empirical_mdp()
    yield "visits", visits_plot(mdp, np.where(result.log.available, result.counts, np.nan), "rows of the log")
    for number, target in enumerate(result.targets[:MOST_PARTS], start=1):
        if target.curve:
            curve = {"largest error": [(point.passes, *[point.error] * 3) for point in target.curve]}
            draw = partial(error_curves, curve, "passes over the log", "error", target.tolerance)
            caption = "The largest distance from the exact values of the log's own MDP."
            yield f"{number}/error", Plot("Error against passes", caption, draw)
            errors = np.nan_to_num(abs(target.q - target.exact), nan=np.inf, posinf=np.inf)
            errors[np.isnan(target.exact)] = np.nan
            yield (
                f"{number}/error-map",
                error_map_plot(mdp, errors, target.tolerance, "against the log's own MDP"),
            )
