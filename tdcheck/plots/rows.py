"""Several settings side by side, with a row for each."""

from collections.abc import Mapping, Sequence
from textwrap import wrap

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from checks.statistics import Interval
from tdcheck.plots.canvas import (
    BLUE,
    COLORS,
    EXTREME,
    INK,
    RED,
    Canvas,
    drawable,
    interval_columns,
    key,
    literal,
    log_range,
    log_ticks,
    name_rows,
)


def intervals(
    labels: Sequence[str],
    series: Mapping[str, Sequence[Interval | None]],
    marks: tuple[str, Sequence[float | None]],
    x_label: str,
    *,
    log: bool = False,
) -> Figure:
    """For each row, an interval from each series, and a mark to compare them with."""
    figure, axes = _rows(labels, x_label)
    entries: list[tuple[Artist, str]] = []
    tables = {name: interval_columns(values) for name, values in series.items()}
    if log:
        _log_x(axes, np.concatenate([*(table.ravel() for table in tables.values()), drawable(marks[1])]))
    for place, (name, (mean, low, high)) in enumerate(tables.items()):
        if not np.isnan(mean).all():
            y = np.arange(len(labels)) + 0.22 * (place - (len(series) - 1) / 2)
            axes.hlines(y, low, high, color=COLORS[place], linewidth=1.6)
            entries.append((axes.plot(mean, y, "osD"[place], color=COLORS[place], markersize=4.5)[0], name))
    key(figure, [*entries, *_marks(axes, *marks)], columns=2)
    return figure


def seeds(
    labels: Sequence[str],
    samples: Sequence[Sequence[float]],
    x_label: str,
    marks: tuple[str, Sequence[float | None]] | None = None,
    *,
    log: bool = False,
) -> Figure:
    """For each row, a dot for each seed."""
    figure, axes = _rows(labels, x_label)
    x = np.concatenate(samples, dtype=float)
    y = np.concatenate(
        [row + np.linspace(-0.3, 0.3, len(each) + 2)[1:-1] for row, each in enumerate(samples)]
    )
    (dots,) = axes.plot(drawable(x), y, "o", color=BLUE, alpha=0.6, markersize=4, markeredgewidth=0)
    dots.set_rasterized(len(x) > 2000)
    entries: list[tuple[Artist, str]] = [(dots, "one seed"), *(_marks(axes, *marks) if marks else [])]
    if log:
        left, right = _log_x(axes, x)
        for label, off_scale, edge, marker, color in (
            ("0, at the edge", x <= 1 / EXTREME, left, "<", BLUE),
            ("diverged", x >= EXTREME, right, "X", RED),
        ):
            if rows := sorted(set(y[off_scale].round())):
                entries.append(
                    (axes.plot([edge] * len(rows), rows, marker, c=color, clip_on=False)[0], label)
                )
    key(figure, entries)
    return figure


def _rows(labels: Sequence[str], x_label: str) -> tuple[Figure, Axes]:
    names = [wrap(literal(label, 84), 30, break_on_hyphens=False) for label in labels]
    figure = Canvas(1.4 + len(labels) * (0.16 + 0.14 * max(1, *map(len, names))))
    axes = figure.add_subplot(xlabel=x_label)
    name_rows(axes, ["\n".join(lines) for lines in names])
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.grid(axis="x")
    for row in range(1, len(labels), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f6f9", linewidth=0, zorder=0)
    return figure, axes


def _marks(axes: Axes, name: str, values: Sequence[float | None]) -> list[tuple[Artist, str]]:
    x, y = drawable(values), np.arange(len(values))
    if np.isnan(x).all():
        return []
    axes.vlines(x, y - 0.42, y + 0.42, color=INK, linewidth=1.4, zorder=1.9)
    return [(Line2D([], [], color=INK, marker="|", markersize=10, markeredgewidth=1.4, linestyle=""), name)]


def _log_x(axes: Axes, values: np.ndarray) -> tuple[float, float]:
    limits = log_range(values)
    axes.set_xlim(limits)
    axes.set_xscale("log")
    log_ticks(axes.xaxis, *limits)
    return limits
