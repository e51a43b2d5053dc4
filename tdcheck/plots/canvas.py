"""What the plots share: one size and style, labels that stay text, and axes that take any number."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from checks.statistics import Interval
from mdps.arrays import Floats
from tdcheck.paths import without_absolute_paths
from tdcheck.terminal import printable

WIDTH = 5.0  # inches; small enough to be read on a phone
INK, MUTED, FAINT = "#1c2430", "#5b6675", "#e4e8ee"
BLUE, ORANGE, GREEN, RED = "#1f68b5", "#c96a00", "#17794a", "#c22f2f"
COLORS = BLUE, ORANGE, GREEN, "#9c4a9c", "#1a9bb0", "#7a5c3a", "#e0569b", "#8f9a00", INK, "#8fa3bf"
EXTREME = 1e250  # Matplotlib's own arithmetic overflows not far beyond this

STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # left to Matplotlib, this is worked out afresh at every draw
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "legend.frameon": False,
    "legend.fontsize": 9,
    **dict.fromkeys(["text.color", "axes.labelcolor"], INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], MUTED),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], 9),
}


class Canvas(Figure):
    """A figure that a notebook displays even if pyplot has never been imported."""

    def __init__(self, height: float, layout: Literal["constrained", "compressed"] | None = "constrained"):
        super().__init__(figsize=(WIDTH, height), layout=layout)

    def _repr_png_(self) -> bytes:
        self.savefig(png := BytesIO(), format="png", dpi=120)
        return png.getvalue()


def literal(text: str, longest: int = 24) -> str:
    """A label on one line, with its middle cut if it is too long."""
    text = " ".join(printable(without_absolute_paths(text)).split())
    text = text.replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")  # XML, and so SVG, forbids these
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def short(value: float, _place: int | None = None) -> str:
    for size, unit in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if 0.9995 * size <= abs(value) < 999.5 * size:
            return f"{value / size:.3g}{unit}"
    return f"{value + 0.0:.3g}"


def drawable(values: ArrayLike | Sequence[float | None]) -> Floats:
    """NaN, which is not drawn, in place of whatever is missing or has diverged."""
    array = np.asarray(values, dtype=float)
    return np.where(abs(array) < EXTREME, array, np.nan)


def interval_columns(intervals: Sequence[Interval | None]) -> Floats:
    """The means, the lower ends and the upper ends."""
    return drawable([(each.mean, each.low, each.high) if each else (np.nan,) * 3 for each in intervals]).T


def log_range(values: ArrayLike) -> tuple[float, float]:
    """Limits with room at each end, where zero and infinity are drawn."""
    array = drawable(values)
    positive = array[array > 1 / EXTREME]
    low, high = (float(positive.min()), float(positive.max())) if positive.size else (1.0, 1.0)
    room = max(1.5, 10 ** (0.08 * (np.log10(high) - np.log10(low))))
    return low / room, high * room


def log_ticks(axis: Axis, low: float, high: float) -> None:
    """Plain numbers, since Matplotlib's own need its slow typesetter."""
    decades = np.log10(high) - np.log10(low)
    if decades > 30:  # a locator would step past the largest float
        axis.set_ticks(10 ** np.linspace(np.ceil(np.log10(low)), np.floor(np.log10(high)), 5).round())
    elif decades > 0.7:
        axis.set_major_locator(LogLocator(subs=(1,) if decades > 2 else (1, 2, 5), numticks=8))
    else:
        axis.set_major_locator(MaxNLocator(4))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(short))


def name_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0, labelcolor=INK)


def key(figure: FigureBase, entries: Sequence[tuple[Artist, str]], columns: int = 3) -> None:
    """A legend above the axes, where it can hide no data."""
    fixed_margins = isinstance(figure, Figure) and not figure.get_layout_engine()
    legend = figure.legend(
        [artist for artist, _ in entries],
        ["-"] * len(entries),
        loc="upper left" if fixed_margins else "outside upper left",
        ncols=columns,
        columnspacing=1.2,
        handlelength=1.6,
        handletextpad=0.5,
    )
    # Set afterwards, because a legend drops any label that begins with an underscore.
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(label)
