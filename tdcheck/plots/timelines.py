"""The events of two runs, one above the other, up to where they part."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from harness.trace import KINDS
from mdps.arrays import Floats
from tdcheck.plots.canvas import BLUE, FAINT, GREEN, MUTED, RED, Canvas, literal, name_rows

if TYPE_CHECKING:
    from checks.timing.results import Timeline

COLOR = {"agent": BLUE, "learner": GREEN, "world": MUTED}


def timelines(sides: Sequence[Timeline]) -> Figure:
    """A lane for each kind of event. A bar is the time that it took."""
    seen = {moment.kind for side in sides for moment in side.moments}
    lanes = [kind for kinds in KINDS.values() for kind in kinds if kind in seen]
    timeless = len({moment.tick for side in sides for moment in side.moments}) == 1
    figure = Canvas(0.6 + len(sides) * (0.4 + 0.19 * len(lanes)))
    panels = figure.subplots(len(sides), sharex=True, squeeze=False)[:, 0]
    for axes, side in zip(panels, sides, strict=True):
        x = np.arange(1.0, len(side.moments) + 1) if timeless else _times(side)
        y = [lanes.index(moment.kind) for moment in side.moments]
        colors = [COLOR[moment.who] for moment in side.moments]
        began = [m.tick - m.duration if m.duration else at for m, at in zip(side.moments, x, strict=True)]
        axes.plot(x, y, color=FAINT, linewidth=1, zorder=1)
        axes.hlines(y, began, x, color=colors, linewidth=5, alpha=0.3)
        axes.scatter(x, y, 18, colors, zorder=3)
        if side.marked is not None:
            axes.axvline(x[side.marked], color=RED, linewidth=1, linestyle="--")
            axes.plot(
                x[side.marked], y[side.marked], "o", color=RED, markersize=11, fillstyle="none", mew=1.6
            )
        name_rows(axes, lanes)
        axes.set_title(literal(side.label, 52), loc="left", weight="bold")
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    panels[-1].set_xlabel("events, in order; no time passes" if timeless else "tick")
    return figure


def _times(side: Timeline) -> Floats:
    """The events of one tick are spread over it, in their order."""
    counts, before = Counter(moment.tick for moment in side.moments), Counter[int]()
    times = []
    for moment in side.moments:
        times.append(moment.tick + 0.8 * before[moment.tick] / counts[moment.tick])
        before[moment.tick] += 1
    return np.array(times)
