"""Tables as colored maps: on the MDP's grid if it has one, and otherwise state by action."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from mdps.arrays import Bools, Floats
from mdps.model import MDP, Grid
from tdcheck.plots.canvas import (
    BLUE,
    EXTREME,
    GREEN,
    INK,
    RED,
    WIDTH,
    Canvas,
    drawable,
    literal,
    log_ticks,
    name_rows,
    short,
)

MOST_CELLS = 320  # along a side; more are merged, so that a map's size does not follow the MDP's
MOST_ARROWS = 32  # along a side
MOST_NAMED = 24  # states or actions that have room for their labels along an axis
MOST_WRITTEN = 14  # columns that have room for their numbers
BLANK = "#d9dde3"


def value_map(mdp: MDP, v: Floats, policy: Floats, ends: Bools) -> Figure:
    """Values on a grid, with an arrow for each action as long as `policy` makes it likely."""
    grid, start = mdp.grid, mdp.start > 0
    assert grid is not None
    cells = _on_grid(grid, drawable(v))
    figure, axes, image = _heat(cells, np.fmax, _shades("YlGnBu_r", 0.2, 1), Normalize(), square=True)
    _color_bar(figure, image, "value")
    columns, rows = np.meshgrid(np.arange(cells.shape[1]), np.arange(len(cells)))
    roomy = max(cells.shape) <= MOST_WRITTEN
    lift = 0.13 if roomy else 0  # in cells; leaves room for the number below the arrow
    if roomy:
        _write(axes, image, cells, size=min(10, 88 / max(cells.shape)), down=0.3)

    stride = math.ceil(max(cells.shape) / MOST_ARROWS)
    sample = np.s_[min(stride, len(cells)) // 2 :: stride, min(stride, cells.shape[1]) // 2 :: stride]
    state, x, y = grid.cells[sample], columns[sample], rows[sample] - lift
    chances = np.where((state >= 0)[..., None], policy[state], 0)
    row, column, action = np.nonzero(chances > 0)
    if len(action):
        likeliest = chances[row, column].max(axis=1)
        alone = likeliest == 1  # a lone arrow is centred; several spread from the centre
        length = (
            stride * (0.42 if roomy else 0.7) * np.where(alone, 1, 0.65 * chances[chances > 0] / likeliest)
        )
        down, right = np.sign(grid.moves)[action].T * length
        back = np.where(alone, 0.5, 0)
        tails = x[row, column] - back * right, y[row, column] - back * down
        axes.quiver(
            *tails, right, down, color=_ink(image, drawable(v)[state[row, column]]), angles="xy",
            scale_units="xy", scale=1, units="xy", width=(0.04 if roomy else 0.08) * stride, headwidth=4,
            headlength=4, headaxislength=3.6,
        )  # fmt: skip
    if stride == 1:
        side = 300 / max(*cells.shape, 4)  # a cell's, in points
        at = (grid.cells >= 0) & ends[grid.cells]
        ink = _ink(image, cells[at])
        axes.scatter(columns[at], rows[at] - lift, (side / 4) ** 2, ink, marker="s", linewidths=0)
        if start.sum() <= 4:  # when episodes start all over, marks would only clutter
            for row_, column_ in np.argwhere((grid.cells >= 0) & start[grid.cells]):
                corners = 0.46 * np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])
                axes.fill(column_ + corners[0], row_ + corners[1], fill=False, edgecolor=RED, linewidth=1.5)
    return figure


def values_by_state(mdp: MDP, v: Floats) -> Figure:
    """A bar for each state, or a dot if there are too many to name."""
    few = len(v) <= MOST_NAMED
    figure = Canvas(_height(len(v)) if few else 3.4)
    axes = figure.add_subplot()
    if few:
        axes.barh(range(len(v)), drawable(v), height=0.6, color=BLUE)
        name_rows(axes, [literal(state) for state in mdp.states])
        axes.set_xlabel("value")
    else:
        step = math.ceil(len(v) / MOST_CELLS)
        values = np.where(mdp.terminal, np.nan, drawable(v))[:, None]
        low, high = (_merged(values, merge)[:, 0] for merge in (np.fmin, np.fmax))
        x = np.arange(0, len(v), step)
        axes.vlines(x, low, high, color=BLUE, alpha=0.4)
        axes.plot(np.tile(x, 2), np.append(low, high), ".", color=BLUE, markersize=3)
        axes.set(xlabel="state, by number", ylabel="value")
    axes.grid(axis="x" if few else "both")
    return figure


def policy_map(mdp: MDP, policy: Floats) -> Figure:
    figure, image = _table_map(mdp, policy, np.fmax, _shades("Blues", 0, 0.85), Normalize(0, 1))
    _color_bar(figure, image, "chance of the action")
    return figure


def error_map(mdp: MDP, errors: Floats, tolerance: float | None) -> Figure:
    """NaN is left blank, and infinity is an entry that has diverged."""
    top = float(np.fmax.reduce(drawable(errors), axis=None, initial=tolerance or 0)) or 1.0
    shades = _shades("Oranges", 0, 0.9).with_extremes(over=INK)
    figure, image = _table_map(mdp, errors, np.fmax, shades, Normalize(0, top))
    label = "error"
    if tolerance:
        label += "; the green line is the tolerance"
    if (errors >= EXTREME).any():
        label += "; black diverged"
    bar = _color_bar(figure, image, label)
    if tolerance:
        bar.axvline(tolerance, color=GREEN, linewidth=3, clip_on=False, zorder=3)
    return figure


def visit_map(mdp: MDP, visits: Floats, label: str) -> Figure:
    """NaN is left blank, and an entry with no visit stands out."""
    seen = visits[visits > 0]
    low, high = (seen.min() / 1.5, seen.max() * 1.5) if seen.size else (1, 10)
    shades = _shades("Blues", 0.05, 0.85).with_extremes(under=RED)
    figure, image = _table_map(mdp, visits, np.fmin, shades, LogNorm(low, high))
    bar = _color_bar(figure, image, f"{label}; red is none" if (visits == 0).any() else label)
    log_ticks(bar.xaxis, low, high)
    return figure


def _table_map(
    mdp: MDP, table: Floats, merge: np.ufunc, shades: Colormap, norm: Normalize
) -> tuple[Figure, AxesImage]:
    """`table` is [state] or [state, action]. Entries that share a cell are merged to the worst of them."""
    actions = mdp.actions if table.ndim == 2 else [""]
    table = table.reshape(len(table), -1)
    named = len(table) <= MOST_NAMED
    cells = _on_grid(mdp.grid, merge.reduce(table, axis=1)) if mdp.grid else table if named else table.T
    figure, axes, image = _heat(cells, merge, shades, norm, square=mdp.grid is not None)
    if not mdp.grid:
        if named:
            name_rows(axes, [literal(state, 18) for state in mdp.states])
            axes.set_ylabel("state")
        else:
            axes.set_xlabel("state, by number")
        along = axes.xaxis if named else axes.yaxis
        if len(actions) <= MOST_WRITTEN:
            names = [literal(action, 14) for action in actions]
            crowded = named and len(names) * max(map(len, names)) > 36
            along.set_ticks(range(len(names)), names, rotation=90 if crowded else 0, color=INK)
            along.set_label_text("action" if any(names) else "")
        else:
            along.set_label_text("action, by number")
    across = max(cells.shape) if mdp.grid else cells.shape[1]
    if across <= MOST_WRITTEN // 2 + 1 and len(cells) <= MOST_NAMED:
        _write(axes, image, cells, size=min(9, 60 / across))
    return figure, image


def _heat(
    cells: Floats, merge: np.ufunc, shades: Colormap, norm: Normalize, *, square: bool
) -> tuple[Figure, Axes, AxesImage]:
    rows, columns = cells.shape
    square = square and max(rows, columns) <= 20 * min(rows, columns)
    height = (
        1.0 + (WIDTH - 0.5) * min(rows / columns, 0.9) if square else _height(min(rows, MOST_NAMED)) + 0.6
    )
    figure = Canvas(height if square or columns <= MOST_NAMED else min(height, 3.4))
    axes = figure.add_subplot()
    merged = _merged(cells, merge)
    norm.autoscale_None(np.ma.masked_invalid(merged))
    image = axes.imshow(
        _on_scale(norm, merged),
        extent=(-0.5, columns - 0.5, rows - 0.5, -0.5),
        interpolation="none",
        aspect="equal" if square else "auto",
        cmap=shades,
        norm=norm,
    )
    for axis, count in (axes.xaxis, columns), (axes.yaxis, rows):
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        if max(rows, columns) <= MOST_ARROWS:
            lines = axes.vlines if axis is axes.xaxis else axes.hlines
            lines(np.arange(1, count) - 0.5, -0.5, rows + columns - count - 0.5, color="white", linewidth=1)
    axes.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), frame_on=False)
    axes.tick_params(length=0)
    return figure, axes, image


def _on_scale(norm: Any, values: Floats) -> Floats:
    """Infinity, and zero on a logarithmic scale, go just past its end; Matplotlib would leave them blank."""
    if isinstance(norm, LogNorm):
        return np.where(values == 0, (norm.vmin or 1) / 2, values)
    return np.where(values >= EXTREME, 2 * (norm.vmax or 1), values)


def _color_bar(figure: Figure, image: AxesImage, label: str) -> Axes:
    bar = figure.colorbar(image, location="bottom", aspect=40, pad=0.03, fraction=0.08)
    bar.set_label(label, size=9)
    bar.ax.set_frame_on(False)
    bar.ax.spines[:].set_visible(False)
    if not isinstance(image.norm, LogNorm):
        bar.ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return bar.ax


def _write(axes: Axes, image: AxesImage, cells: Floats, size: float, down: float = 0) -> None:
    there = ~np.isnan(cells)
    for (row, column), value, ink in zip(
        np.argwhere(there), cells[there], _ink(image, cells[there]), strict=True
    ):
        text = short(float(f"{value:.2g}") if abs(value) < 1 else value)
        axes.text(column, row + down, text, size=size, color=ink, ha="center", va="center", in_layout=False)


def _ink(image: AxesImage, values: Floats) -> list[str]:
    """Dark on a light cell, and white on a dark one."""
    colors: Any = image.to_rgba(_on_scale(image.norm, values)) if len(values) else []
    return [INK if color @ [0.3, 0.59, 0.11, 0] > 0.52 else "white" for color in colors]


def _shades(name: str, first: float, last: float) -> Colormap:
    colors = colormaps[name](np.linspace(first, last, 16))
    return LinearSegmentedColormap.from_list(name, colors).with_extremes(bad=BLANK)


def _on_grid(grid: Grid, values: Floats) -> Floats:
    return np.where(grid.cells >= 0, values[grid.cells], np.nan)


def _merged(cells: Floats, merge: np.ufunc) -> Floats:
    for axis, size in enumerate(cells.shape):
        cells = merge.reduceat(cells, np.arange(0, size, math.ceil(size / MOST_CELLS)), axis=axis)
    return cells


def _height(rows: int) -> float:
    return 1.2 + 0.24 * max(rows, 3)
