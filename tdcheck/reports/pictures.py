"""Plots as images that a page can hold."""

from __future__ import annotations

import fnmatch
import warnings
from base64 import b64encode
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup

if TYPE_CHECKING:
    from tdcheck.galleries.plot import Plot


class Picture(NamedTuple):
    title: str
    caption: str
    source: Markup


@dataclass
class Pictures:
    """Draws what a template asks for, so that a page without plots never loads Matplotlib."""

    result: object

    def __call__(self, *names: str) -> list[Picture]:
        """Those of the named plots that the page has. A name may be a pattern, as in `error/*`."""
        shown = [name for name, plot in self._plots.items() if plot.on_page]
        return [_picture(self._plots[match]) for name in names for match in fnmatch.filter(shown, name)]

    @cached_property
    def _plots(self) -> dict[str, Plot]:
        from tdcheck.galleries.figures import plots_of

        return plots_of(self.result)


def _picture(plot: Plot) -> Picture:
    from matplotlib import style

    from tdcheck.plots.canvas import STYLE

    # The browser sets the text, so it has any script's glyphs. A fixed salt gives the same bytes every time.
    as_text = {"svg.fonttype": "none", "svg.hashsalt": "tdcheck", "font.sans-serif": ["DejaVu Sans", "Arial"]}
    with style.context(["default", STYLE, as_text]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        plot.draw().savefig(svg := BytesIO(), format="svg", dpi=200, metadata=unsigned)
    source = Markup(f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}")
    return Picture(plot.title, plot.caption, source)
