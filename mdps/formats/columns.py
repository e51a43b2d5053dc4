"""A table's text, column by column. Each distinct cell is kept, and later read, only once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdps.arrays import Floats, Ints


class Header(NamedTuple):
    delimiter: str
    titles: list[str]  # as typed
    names: list[str]  # in lower case, without punctuation
    line: int
    needed: int  # How many cells a row must have to hold every required column.

    def is_blank(self, row: Sequence[str]) -> bool:
        """Whether the row is empty, or a comment that could not be data."""
        if not "".join(row).strip():
            return True
        return row[0].lstrip().startswith("#") and not "".join(row[max(1, self.needed - 1) :]).strip()


@dataclass(frozen=True)
class Column:
    """Row `r` holds `cells[codes[r]]`, and is on line `lines[r]`. Cells are in order of first appearance."""

    name: str
    cells: list[str]
    codes: Ints
    lines: Ints

    def first_line(self, code: int) -> int:
        return int(self.lines[np.argmax(self.codes == code)])


class Body(NamedTuple):
    """The rows below the header that are not blank."""

    lines: Ints
    column: Callable[[int], Column]
    """The column at a place in the header, with the spaces around its cells taken off."""
    sample: Callable[[int], set[str]]
    """Some of that column's cells, for a glance at what it holds."""
    numbers: dict[int, Floats]
    """Columns that have been found to hold plain numbers already."""
    commented: Ints
    """The rows that begin with #."""
