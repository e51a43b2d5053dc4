"""A plot that has a title and a caption, and is drawn only when it is asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from matplotlib.figure import Figure

# Past these, a page gets too long to read. Captions say what is left out.
MOST_ROWS = 40
MOST_PARTS = 6  # settings or policies that get plots of their own


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    draw: Callable[[], Figure]
    on_page: bool = True
    """If not, `figures` gives it only by name."""


Plots: TypeAlias = Iterator[tuple[str, Plot]]


def caption(*sentences: str | None) -> str:
    return " ".join(filter(None, sentences))


def first_rows(count: int) -> str | None:
    return f"These are the first {MOST_ROWS} of {count:,}." if count > MOST_ROWS else None
