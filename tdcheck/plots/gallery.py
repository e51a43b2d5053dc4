"""The plots that each kind of result has. Pages and `figures` both take them from here."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from checks.statistics import Interval
from mdps.errors import look_up
from tdcheck.plots import maps
from tdcheck.plots.canvas import COLORS, STYLE
from tdcheck.plots.curves import error_curves
from tdcheck.plots.settings import Point, against_delay, intervals, seeds
from tdcheck.plots.timelines import timelines
from tdcheck.results import entry_errors, parted, recognized

if TYPE_CHECKING:
    from checks.baseline.results import Baseline, Regression
    from checks.claims.results import Claims
    from checks.convergence.check import Convergence
    from checks.laboratory.results import Comparison, Search, Timeline
    from checks.learning import Learning
    from checks.sweeps.results import Sweep
    from mdps.arrays import Floats
    from mdps.model import MDP
    from mdps.overview import Overview

MOST_ROWS = 40
MOST_PARTS = 6  # settings or policies that get plots of their own
SPREAD = "The line is the median seed, and the band runs from the 10th to the 90th percentile."


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    draw: Callable[[], Figure]


Plots: TypeAlias = Iterator[tuple[str, Plot]]


def figures(result: object, *names: str) -> dict[str, Figure]:
    """The plots of a result's page, or the named ones, as Matplotlib figures that pyplot knows nothing of."""
    plots = plots_of(result)
    with rc_context(STYLE):
        return {name: look_up("plot", name, plots).draw() for name in names or plots}


def plots_of(result: object) -> dict[str, Plot]:
    kind, result = recognized(result)
    return dict(_GALLERIES[kind](result)) if kind in _GALLERIES else {}


def _solve(result: Overview) -> Plots:
    solution, mdp = result.solution, result.solution.mdp
    if mdp.grid:
        ends = mdp.terminal | result.ends
        policy = np.where((ends | result.unreachable)[:, None], 0, solution.probabilities)
        v = np.where(result.unreachable, np.nan, np.where(ends, 0, solution.v))
        caption = "A longer arrow is a likelier action. A red frame is a start; a square is an end, worth 0."
        if max(mdp.grid.cells.shape) > maps.MOST_ARROWS:
            caption = "Arrows are drawn for evenly spaced cells only."
        draw = partial(maps.value_map, mdp, v, policy, ends)
        yield "values", Plot("Values and policy", f"{caption} Gray cells are never entered.", draw)
        return
    yield "values", Plot("Values", _merging(mdp, "range"), partial(maps.values_by_state, mdp, solution.v))
    if mdp.n_actions > 1:
        draw = partial(maps.policy_map, mdp, np.where(mdp.available, solution.probabilities, np.nan))
        yield "policy", Plot("Policy", f"Gray actions are unavailable. {_merging(mdp, 'largest')}", draw)


def _merging(mdp: MDP, shown: str) -> str:
    merged = max(mdp.grid.cells.shape if mdp.grid else mdp.available.shape) > maps.MOST_CELLS
    return f"Neighbors that share a spot show their {shown}." if merged else ""


def _curve(result: Convergence, title: str) -> Plot:
    caption = f"The largest distance of any entry from {result.limit}. {SPREAD}"
    if result.bands:
        caption += f" At α = {result.bands[-1].alpha:g} the verdict is on the average over time, not on this."
    draw = partial(
        error_curves,
        {
            f"median of {result.seeds} seeds" if result.seeds > 1 else "one seed": [
                *map(astuple, result.curve)
            ]
        },
        "steps",
        "largest error",
        result.tolerance,
        [(rival.name, rival.distance) for rival in result.rivals],
    )
    return Plot(title, caption, draw)


def _converge(result: Convergence) -> Plots:
    if not result.curve or result.goal is None or result.visits is None:
        return
    yield "error", _curve(result, "Error against steps")
    mdp = result.experiment.seen
    yield "error-map", _error_map(mdp, entry_errors(result).max(axis=0), result.tolerance, "in any seed")
    yield "visits", _visits(mdp, np.where(result.goal.judged, result.visits, np.nan), "mean updates")


def _error_map(mdp: MDP, errors: Floats, tolerance: float | None, against: str) -> Plot:
    among = ", over a cell's actions" * bool(mdp.grid and errors.ndim == 2)
    caption = f"The largest error {against}{among}. Gray is not judged. {_merging(mdp, 'largest')}"
    return Plot("Where the error sits", caption, partial(maps.error_map, mdp, errors, tolerance))


def _visits(mdp: MDP, visits: Floats, label: str) -> Plot:
    caption = "A cell shows its least tried action. " * bool(mdp.grid and visits.ndim == 2)
    return Plot("Visits", caption + _merging(mdp, "fewest"), partial(maps.visit_map, mdp, visits, label))


def _parting(sides: Sequence[Timeline]) -> Plot:
    caption = (
        "The ring marks the first event that differs. A bar is time taken; a tick's events are spread out."
    )
    return Plot("Where the runs part", caption, partial(timelines, sides))


def _claims(result: Claims) -> Plots:
    for claim in result.claims:
        for number, evidence in enumerate(claim.evidence, start=1):
            if evidence.convergence is not None and evidence.convergence.curve:
                yield f"{claim.id}/{number}", _curve(evidence.convergence, evidence.statement)
            elif evidence.comparison and evidence.comparison.parting:
                yield f"{claim.id}/{number}", _parting(parted(evidence.comparison))


def _delays(
    rows: Sequence[tuple[Mapping[str, object], int, Interval | None, float | None]],
    measure: str,
    caption: str,
) -> Plots:
    """Each row is (varied settings, reaction, measured, optimal). Those alike but for delay make a line."""
    delays = {name for varied, *_ in rows for name in varied if name.endswith(("cost", "delay"))}
    alone = len(delays) == 1 and all(isinstance(varied[min(delays)], int) for varied, *_ in rows)
    lines: dict[str, list[Point]] = {}
    for varied, reaction, measured, optimal in rows:
        others = _label({name: value for name, value in varied.items() if name not in delays})
        delay = int(str(varied[min(delays)])) if alone else reaction
        lines.setdefault(others, []).append(Point(delay, measured, optimal))
    if len({point.delay for line in lines.values() for point in line}) > 1:
        if len(lines) > len(COLORS):
            caption += f" These are the first {len(COLORS)} of {len(lines):,} lines."
        axis = f"{min(delays).replace('_', ' ') if alone else 'reaction time'}, in ticks"
        yield "delay", Plot("Return against delay", caption, partial(against_delay, lines, axis, measure))


def _label(varied: Mapping[str, object]) -> str:
    bare = "mdp", "agent", "order"
    return ", ".join(
        f"{v}" if name in bare else f"{name.replace('_', ' ')} {v}" for name, v in varied.items()
    )


def _first_rows(count: int) -> str:
    return f" These are the first {MOST_ROWS} of {count:,}." * (count > MOST_ROWS)


def _timing(result: Comparison) -> Plots:
    bars = f"Bars hold together with {100 * result.confidence:.4g}% confidence."
    rows = [(s.varied, s.reaction, s.measured, s.optimal) for s in result.settings]
    yield from _delays(rows, "return of the learned policy", f"The policy is frozen once learned. {bars}")
    shown = result.settings[:MOST_ROWS]
    series = {
        "while learning": [s.earned for s in shown],
        "learned policy, measured": [s.measured for s in shown],
        "learned policy, exact": [s.exact for s in shown],
    }
    best = "best policy, exact", [s.optimal for s in shown]
    draw = partial(intervals, [s.label for s in shown], series, best, "discounted return")
    yield "returns", Plot("Returns", bars + _first_rows(len(result.settings)), draw)
    numbered = list(enumerate(result.settings, start=1))
    partings = [(n, s.sameness.divergence) for n, s in numbered if s.sameness and s.sameness.divergence]
    for number, parting in partings[:MOST_PARTS]:
        yield f"{number}/timeline", _parting([parting.left, parting.right])
    judged = [(n, s.convergence) for n, s in numbered if s.convergence is not None and s.convergence.curve]
    # If not all can be drawn, those that did not pass matter most.
    for number, convergence in sorted(judged, key=lambda item: bool(item[1]))[:MOST_PARTS]:
        yield f"{number}/error", _curve(convergence, "Error against steps")


def _search(result: Search) -> Plots:
    if result.divergence:
        yield "timeline", _parting([result.divergence.left, result.divergence.right])


def _learn(result: Learning) -> Plots:
    mdp = result.mdp or result.log.empirical_mdp()
    yield "visits", _visits(mdp, np.where(result.log.available, result.counts, np.nan), "rows of the log")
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
                _error_map(mdp, errors, target.tolerance, "against the log's own MDP"),
            )


def _sweep(result: Sweep) -> Plots:
    done = [(number, cell) for number, cell in enumerate(result.cells) if cell.status == "done"]
    varied = {number: {name: cell.settings[name] for name in result.varied} for number, cell in done}
    rows = [
        (
            varied[number],
            cell.shown.reaction,
            Interval(*[cell.mean("mean_return")] * 3),
            cell.shown.optimal_value,
        )
        for number, cell in done
        if cell.shown.reaction is not None
    ]
    yield from _delays(rows, "return while learning", "Dots are means over seeds, exploration included.")
    shown, rest = done[:MOST_ROWS], _first_rows(len(done))
    labels = [f"{number}: {_label(varied[number]) or result.name}" for number, _ in shown]
    errors = [[run.error for run in cell.runs] for _, cell in shown]
    returns = [[run.mean_return for run in cell.runs] for _, cell in shown]
    if any(not np.isnan(row).all() for row in errors):
        caption = f"The largest distance from each cell's own limit, at the end.{rest}"
        yield "errors", Plot("Errors", caption, partial(seeds, labels, errors, "largest error", log=True))
    if any(not np.isnan(row).all() for row in returns):
        best = "best policy, exact", [cell.shown.optimal_value for _, cell in shown]
        draw = partial(seeds, labels, returns, "discounted return", best)
        yield "returns", Plot("Returns", f"While learning, exploration included.{rest}", draw)


def _learning_curves(**runs: Baseline) -> Plot:
    curves = {name: [*map(astuple, run.curve)] for name, run in runs.items()}
    caption = f"The distance from {runs['baseline'].task.limit}. {SPREAD}"
    return Plot(
        "Error against steps", caption, partial(error_curves, curves, "steps", "root-mean-square error")
    )


def _baseline(result: Baseline) -> Plots:
    yield "error", _learning_curves(baseline=result)


def _regression(result: Regression) -> Plots:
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


_GALLERIES: dict[str, Callable[[Any], Plots]] = {
    "solve": _solve,
    "converge": _converge,
    "claims": _claims,
    "timing": _timing,
    "search": _search,
    "learn": _learn,
    "sweep": _sweep,
    "baseline": _baseline,
    "regression": _regression,
}
