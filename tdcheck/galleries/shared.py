"""Plots that several kinds of result have."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import partial

from checks.convergence.results import Convergence
from checks.timing.results import Timeline
from mdps.arrays import Floats
from mdps.model import MDP
from tdcheck.galleries.plot import Plot
from tdcheck.plots import maps
from tdcheck.plots.curves import error_curves
from tdcheck.plots.timelines import timelines

SPREAD = "The line is the median seed, and the band runs from the 10th to the 90th percentile."
RIVALS_DRAWN = 1  # The nearest is the one that sets the tolerance, and more labels would overlap.


def merging(mdp: MDP, shown: str) -> str:
    merged = max(mdp.grid.cells.shape if mdp.grid else mdp.available.shape) > maps.MOST_CELLS
    return f"Neighbors that share a spot show their {shown}." if merged else ""


def error_plot(result: Convergence, title: str) -> Plot:
    caption = f"The largest distance of any entry from {result.limit}. {SPREAD}"
    if result.goal and result.goal.outsized.any():
        caption += " Entries with far larger values are left out."
    if result.criterion == "policy":
        caption += " The verdict is on what the greedy policy earns, not on this."
    elif result.averaged:
        caption += " The verdict is on the table's average over the second half of the run, not on this."
    median = f"median of {result.seeds} seeds" if result.seeds > 1 else "one seed"
    nearest = sorted(result.rivals, key=lambda rival: rival.distance)[:RIVALS_DRAWN]
    draw = partial(
        error_curves,
        {median: [astuple(point) for point in result.curve]},
        "steps",
        "largest error",
        result.tolerance if result.criterion == "values" else None,
        [(rival.name, rival.distance) for rival in nearest],
    )
    return Plot(title, caption, draw)


def error_map_plot(mdp: MDP, errors: Floats, tolerance: float | None, against: str) -> Plot:
    among = ", over a cell's actions" if mdp.grid and errors.ndim == 2 else ""
    caption = f"The largest error {against}{among}. Gray is not judged. {merging(mdp, 'largest')}"
    return Plot("Where the error sits", caption, partial(maps.error_map, mdp, errors, tolerance))


def visits_plot(mdp: MDP, visits: Floats, label: str) -> Plot:
    caption = "A cell shows its least tried action. " if mdp.grid and visits.ndim == 2 else ""
    return Plot("Visits", caption + merging(mdp, "fewest"), partial(maps.visit_map, mdp, visits, label))


def parting_plot(sides: Sequence[Timeline]) -> Plot:
    caption = (
        "The ring marks the first event that differs. A bar is time taken; a tick's events are spread out."
    )
    return Plot("Where the runs part", caption, partial(timelines, sides))
