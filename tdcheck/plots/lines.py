"""A measure against a setting or against episodes: a line for each series, in one panel or several."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from textwrap import fill
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from checks.statistics import Interval
from mdps.arrays import Floats
from tdcheck.plots.canvas import (
    COLORS,
    MUTED,
    RED,
    Canvas,
    drawable,
    interval_columns,
    key,
    literal,
    log_range,
    log_ticks,
    short,
)
from tdcheck.plots.series import Layout, Panel, names_of

MARKERS = "osD^vP<>h*"
LEGEND_WIDTH = 64  # characters across a figure
HANDLE_WIDTH = 7  # of those, what a legend's sample of the line takes
LONGEST_NAME = 200  # characters, or about four lines of a legend
MOST_TICKS = 12  # that have room for their labels
SHIFT = 0.012  # of the axis, from one line to the next: about half a marker
ROUND_STEPS = [1, 2, 5, 10]


@dataclass(frozen=True)
class Scale:
    """The vertical axis."""

    label: str
    limits: tuple[float, float] | None = None
    log: bool = False

    @property
    def heading(self) -> str:
        return self.label[0].upper() + self.label[1:]


class Point(NamedTuple):
    setting: object
    measured: Interval | None
    optimal: float | None = None


class Ribbon(NamedTuple):
    """Arrays over the episodes."""

    episode: Floats
    low: Floats
    mean: Floats
    high: Floats


Entries = list[tuple[Artist, str]]


def against_setting(layout: Layout, points: Sequence[Point], x_label: str, scale: Scale) -> Figure:
    """Means with their intervals, and the exact optimum, where it is given, as a dashed line."""
    values = list(dict.fromkeys(point.setting for point in points))
    numeric = all(map(is_number, values))
    place = {value: float(str(value)) if numeric else number for number, value in enumerate(values)}

    def draw(axes: Axes, panel: Panel) -> Entries:
        entries: Entries = []
        exact, missing = False, []
        shifts = _shifts(len(panel.lines), list(place.values()))
        for (name, line), shift, color, marker in zip(
            panel.lines.items(), shifts, COLORS, MARKERS, strict=False
        ):
            shown = sorted((points[number] for number in line), key=lambda point: place[point.setting])
            x = np.array([place[point.setting] for point in shown]) + shift
            mean, low, high = interval_columns([point.measured for point in shown])
            optimal = drawable([point.optimal for point in shown])
            if not np.isnan(optimal).all():
                exact = True
                axes.plot(x, optimal, "_--", color=color, linewidth=1.1, markersize=12, alpha=0.8)
            axes.vlines(x, low, high, color=color, linewidth=1.1)
            size = 4.5 if len(x) <= MOST_TICKS else 2.5
            (drawn,) = axes.plot(x, mean, marker=marker, color=color, markersize=size, linewidth=1.2)
            entries.append((drawn, name or "measured"))
            missing += x[np.isnan(mean)].tolist()
        if exact:
            entries.append((Line2D([], [], color=MUTED, linestyle="--"), "best policy, exact"))
        if numeric:
            whole = all(isinstance(value, int) for value in values)
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=whole, steps=ROUND_STEPS))
        else:
            _name_ticks(axes, values)
        return entries + _mark_missing(axes, missing)

    return _figure(layout, draw, x_label, scale)


def by_episode(layout: Layout, ribbons: Sequence[Ribbon], scale: Scale) -> Figure:
    def draw(axes: Axes, panel: Panel) -> Entries:
        entries: Entries = []
        missing = []
        for place, (name, (number,)) in enumerate(panel.lines.items()):
            color = COLORS[place]
            episode, low, mean, high = map(drawable, ribbons[number])
            axes.fill_between(episode, low, high, color=color, alpha=0.2, linewidth=0)
            (drawn,) = axes.plot(episode, mean, color=color, linewidth=1.2, marker=MARKERS[place], ms=3.5)
            # Staggered markers keep a line in sight where another lies exactly on top of it.
            stride = math.ceil(len(episode) / MOST_TICKS)
            drawn.set_markevery((place * stride // len(panel.lines), stride))
            entries.append((drawn, name or "mean over seeds"))
            missing += episode[np.isnan(mean)][:1].tolist()
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=ROUND_STEPS))
        axes.xaxis.set_major_formatter(FuncFormatter(short))
        return entries + _mark_missing(axes, missing)

    return _figure(layout, draw, "episode", scale)


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _shifts(lines: int, places: Sequence[float]) -> Floats:
    """A small sideways shift for each line, so that none hides another that has the same values."""
    gaps = np.diff(sorted(places))
    step = min(SHIFT * gaps.sum(), gaps.min() / (2 * lines)) if len(gaps) else 0.0
    return np.asarray(step * (np.arange(lines) - (lines - 1) / 2))


def _mark_missing(axes: Axes, x: Sequence[float]) -> Entries:
    if not x:
        return []
    top = axes.get_xaxis_transform()
    (marks,) = axes.plot(x, np.ones(len(x)), "x", color=RED, transform=top, clip_on=False)
    return [(marks, "no value, or diverged")]


def _name_ticks(axes: Axes, values: Sequence[object]) -> None:
    names = names_of([{"label": "none" if value is None else str(value)} for value in values])
    stride = math.ceil(len(names) / MOST_TICKS)
    axes.set_xticks(range(0, len(names), stride), [literal(name) for name in names[::stride]])
    axes.set_xlim(-0.5, len(names) - 0.5)
    if sum(map(len, names[::stride])) > LEGEND_WIDTH // 2:
        axes.tick_params(axis="x", labelrotation=30)


def _figure(layout: Layout, draw: Callable[[Axes, Panel], Entries], x_label: str, scale: Scale) -> Figure:
    heights = [3.3 + 0.19 * _legend_rows(list(panel.lines)) for panel in layout.panels]
    figure = Canvas(sum(heights))
    parts: list[FigureBase] = [figure]
    if len(heights) > 1:
        parts = list(figure.subfigures(len(heights), height_ratios=heights, squeeze=False).flat)
    for part, panel in zip(parts, layout.panels, strict=True):
        axes = part.add_subplot(xlabel=x_label, ylabel=scale.label)
        entries = [(artist, _wrapped(name)) for artist, name in draw(axes, panel)]
        _fit(axes, scale)
        axes.set_title(_wrapped(panel.title), loc="left", weight="bold")
        axes.grid()
        key(part, entries, _legend_columns([name for _, name in entries]))
    if layout.left_out:
        figure.supxlabel(layout.left_out, color=RED, size=9)
    return figure


def _fit(axes: Axes, scale: Scale) -> None:
    if scale.log:
        heights = [np.asarray(line.get_ydata()) for line in axes.lines if line.get_clip_on()]
        low, high = scale.limits or log_range(np.concatenate(heights))
        axes.set_ylim(low, high)
        axes.set_yscale("log")
        log_ticks(axes.yaxis, low, high)
    elif scale.limits:
        axes.set_ylim(scale.limits)


def _wrapped(name: str) -> str:
    return fill(literal(name, LONGEST_NAME), LEGEND_WIDTH - HANDLE_WIDTH, break_on_hyphens=False)


def _legend_columns(names: Sequence[str]) -> int:
    return max(1, LEGEND_WIDTH // (max(map(len, names)) + HANDLE_WIDTH))


def _legend_rows(names: Sequence[str]) -> int:
    return math.ceil(sum(_wrapped(name).count("\n") + 1 for name in names) / _legend_columns(names))
