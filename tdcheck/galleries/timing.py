"""The plots of a comparison of timings, and of a search for a difference."""

from dataclasses import replace
from functools import partial

from checks.timing.results import Comparison, Search
from tdcheck.galleries.against import against, is_duration, is_quantity, plot_name
from tdcheck.galleries.plot import MOST_PARTS, MOST_ROWS, Plot, Plots, caption, first_rows
from tdcheck.galleries.shared import error_plot, parting_plot
from tdcheck.plots.lines import Scale
from tdcheck.plots.rows import intervals


def comparison_plots(result: Comparison) -> Plots:
    bars = f"Bars hold together with {100 * result.confidence:.4g}% confidence."
    yield from _against_each_setting(result, bars)
    shown = result.settings[:MOST_ROWS]
    series = {
        "while learning": [s.earned for s in shown],
        "learned policy, measured": [s.measured for s in shown],
        "learned policy, exact": [s.exact for s in shown],
    }
    best = "best policy, exact", [s.optimal for s in shown]
    draw = partial(intervals, [s.label for s in shown], series, best, "discounted return")
    yield "returns", Plot("Returns", caption(bars, first_rows(len(result.settings))), draw)

    numbered = list(enumerate(result.settings, start=1))
    partings = [(n, s.sameness.divergence) for n, s in numbered if s.sameness and s.sameness.divergence]
    for number, parting in partings[:MOST_PARTS]:
        yield f"{number}/timeline", parting_plot([parting.left, parting.right])
    judged = [(n, s.convergence) for n, s in numbered if s.convergence is not None and s.convergence.curve]
    # If not all can be drawn, those that did not pass matter most.
    for number, convergence in sorted(judged, key=lambda item: bool(item[1]))[:MOST_PARTS]:
        yield f"{number}/error", error_plot(convergence, "Error against steps")


def _against_each_setting(result: Comparison, bars: str) -> Plots:
    settings = [{name: s.varied[name] for name in result.axes} for s in result.settings]
    measured, earned = [s.measured for s in result.settings], [s.earned for s in result.settings]
    optimal = [s.optimal for s in result.settings]
    delay = next(filter(is_duration, result.axes), None)
    for setting in result.axes:
        plot = partial(against, setting, settings, optimal=optimal, on_page=is_quantity(setting, settings))
        learned = plot(
            lambda: measured, Scale("return of the learned policy"), f"It is frozen once learned. {bars}"
        )
        if setting == delay:
            yield "delay", learned
            learned = replace(learned, on_page=False)
        yield plot_name("measured", setting), learned
        learning = plot(lambda: earned, Scale("return while learning"), f"Exploration is included. {bars}")
        yield plot_name("earned", setting), learning


def search_plots(result: Search) -> Plots:
    if result.divergence:
        yield "timeline", parting_plot([result.divergence.left, result.divergence.right])
