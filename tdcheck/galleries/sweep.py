"""The plots of a sweep: each measure against each setting that varies, and against episodes."""

from dataclasses import replace
from functools import partial

import numpy as np

from checks.statistics import Interval, mean_interval
from checks.sweeps.measures import BY_EPISODE, MEASURES
from checks.sweeps.plot_request import EPISODE, PlotRequest
from checks.sweeps.results import Cell, Sweep
from tdcheck.galleries.against import against, is_duration, is_quantity, plot_name
from tdcheck.galleries.plot import MOST_ROWS, Plot, Plots, caption, first_rows
from tdcheck.plots.lines import Ribbon, Scale, by_episode
from tdcheck.plots.rows import seeds
from tdcheck.plots.series import Varied, layout_of, names_of

RISK = 0.05  # for each interval alone: these plots describe, and no verdict rests on them
INTERVALS = f"Means over seeds, each with its {1 - RISK:.0%} confidence interval."
# What a page shows unless the experiment asks for a plot of its own.
USUAL_BY_EPISODE = "return", "length", "rms-error", "first-action-share"
USUAL_BY_SETTING = "return", "error"


def sweep_plots(result: Sweep) -> Plots:
    settings: list[Varied] = [{name: cell.settings[name] for name in result.varied} for cell in result.cells]
    if result.plot:
        yield "plot", _plot(result, settings, result.plot)
    measured = [name for name, measure in MEASURES.items() if _any_has(result, measure.field)]
    for measure in measured:
        if result.has_episodes and measure in BY_EPISODE:
            plot = _plot(result, settings, PlotRequest(measure, EPISODE))
            usual = measure in USUAL_BY_EPISODE and not result.plot
            yield plot_name(measure, EPISODE), replace(plot, on_page=usual)
    delay = next(filter(is_duration, result.varied), None)
    for setting in result.varied:
        for measure in measured:
            plot = _plot(result, settings, PlotRequest(measure, setting))
            usual = measure in USUAL_BY_SETTING and is_quantity(setting, settings) and not result.plot
            if (measure, setting) == ("return", delay):
                yield "delay", replace(plot, on_page=usual)
                usual = False
            yield plot_name(measure, setting), replace(plot, on_page=usual)
    for name, plot in _seed_by_seed(result, settings):
        yield name, replace(plot, on_page=not result.plot)


def _any_has(result: Sweep, field: str) -> bool:
    return any(not np.isnan(cell.samples(field)).all() for cell in result.cells)


def _plot(result: Sweep, settings: list[Varied], request: PlotRequest) -> Plot:
    measure, split_by = MEASURES[request.measure], [request.panels] if request.panels else []
    scale = Scale(measure.words, request.range, request.log)
    cut = "What lies outside the range of the axis is cut off." if request.range else None
    if request.against == EPISODE:
        layout = layout_of(settings, None, split_by)

        def ribbons() -> list[Ribbon]:
            return [_ribbon(cell, request.measure) for cell in result.cells]

        plot = Plot(
            f"{scale.heading}, by episode",
            caption(INTERVALS, cut, layout.left_out),
            lambda: by_episode(layout, ribbons(), scale),
        )
    else:
        plot = against(
            request.against,
            settings,
            lambda: [_interval(cell, measure.field) for cell in result.cells],
            scale,
            caption(INTERVALS, cut),
            optimal=[cell.shown.optimal_value for cell in result.cells]
            if request.measure == "return"
            else None,
            split_by=split_by,
        )
    return replace(plot, title=request.title or plot.title)


def _interval(cell: Cell, field: str) -> Interval | None:
    samples = cell.samples(field)
    with np.errstate(over="ignore", invalid="ignore"):
        return mean_interval(samples, RISK) if np.isfinite(samples).all() else None


def _ribbon(cell: Cell, measure: str) -> Ribbon:
    """Student's interval at each episode."""
    from scipy.special import stdtrit

    if cell.curves is None:
        return Ribbon(np.ones(1), *np.full((3, 1), np.nan))
    samples, count = cell.curves[measure], len(cell.runs)
    with np.errstate(over="ignore", invalid="ignore"):
        mean, reach = samples.mean(axis=0), np.nan
        if count > 1:
            reach = stdtrit(count - 1, 1 - RISK / 2) * samples.std(axis=0, ddof=1) / np.sqrt(count)
        return Ribbon(cell.curves.episode.astype(float), mean - reach, mean, mean + reach)


def _seed_by_seed(result: Sweep, settings: list[Varied]) -> Plots:
    done = [number for number, cell in enumerate(result.cells) if cell.status == "done"]
    absent = "Cells that are impossible or failed are left out." if len(done) < len(result.cells) else None
    shown, rest = done[:MOST_ROWS], caption(absent, first_rows(len(done)))
    cells, names = (
        [result.cells[number] for number in shown],
        names_of([settings[number] for number in shown]),
    )
    labels = [f"{number}: {name or result.name}" for number, name in zip(shown, names, strict=True)]
    errors, returns = ([cell.samples(field).tolist() for cell in cells] for field in ("error", "mean_return"))
    if any(not np.isnan(row).all() for row in errors):
        words = caption("The largest distance from each cell's own fixed point, at the end.", rest)
        yield "errors", Plot("Errors", words, partial(seeds, labels, errors, "largest error", log=True))
    if any(not np.isnan(row).all() for row in returns):
        best = "best policy, exact", [cell.shown.optimal_value for cell in cells]
        draw = partial(seeds, labels, returns, "discounted return", best)
        yield "returns", Plot("Returns", caption("While learning, exploration included.", rest), draw)
