"""Literal text and tables for a terminal of any width."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.table import Table
from rich.text import Text

from checks.verdicts import Verdict

COLOR = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.INCONCLUSIVE: "yellow"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARGIN = 2  # Spaces that each column takes besides its text.
_PROSE = 24  # Sentences wrapped narrower than this are hard to read.


class Terminal(Console):
    """Prints text literally, and carries on when its reader has gone, as with `| head`."""

    def __init__(self, *, stderr: bool = False) -> None:
        super().__init__(stderr=stderr, highlight=False, markup=False, emoji=False)

    def on_broken_pipe(self) -> None:
        # Later writes, and the flush at exit, would fail too.
        self.quiet = True
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), self.file.fileno())


def printable(text: str) -> str:
    """Spell out control characters, so that a label cannot drive the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def cell(value: object) -> Text:
    """Any value as literal text, never as markup."""
    if isinstance(value, Text):
        return value
    if isinstance(value, Verdict):
        return Text(value.upper(), style=f"bold {COLOR[value]}")
    if isinstance(value, float):
        return Text("-" if math.isnan(value) else f"{value:.6g}")
    return Text("-" if value is None else printable(str(value)))


def headline(verdict: Verdict, sentence: str) -> Text:
    return Text.assemble(cell(verdict), "  ", cell(sentence))


def table(columns: Iterable[str], rows: Iterable[Iterable[object]]) -> "_WholeWordTable":
    """A table that wraps between words. Columns that do not fit go on below, beside the first one again."""
    return _WholeWordTable([_Column.of(*column) for column in zip(columns, *rows, strict=True)])


@dataclass(frozen=True)
class _Column:
    heading: Text
    cells: list[Text]
    narrowest: int
    widest: int

    @classmethod
    def of(cls, heading: str, *values: object) -> "_Column":
        texts = [cell(value) for value in (heading, *values)]
        words = [cell_len(word) for text in texts for word in text.plain.split()]
        lines = [max(map(cell_len, text.plain.split("\n"))) for text in texts]
        longest_value = max(lines[1:], default=0)
        readable = _PROSE if longest_value > 2 * _PROSE else 0
        return cls(texts[0], texts[1:], max([1, readable, *words]), max([1, *lines]))


@dataclass(frozen=True)
class _WholeWordTable:
    columns: list[_Column]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Table]:
        room = options.max_width - 1  # The right edge.
        for block in _blocks(self.columns, room):
            grid = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
            for column, width in zip(block, _widths(block, room), strict=True):
                grid.add_column(column.heading, max_width=width, overflow="fold")
            for row in zip(*(column.cells for column in block), strict=True):
                grid.add_row(*row)
            yield grid


def _blocks(columns: list[_Column], room: int) -> Iterator[list[_Column]]:
    """Runs of columns that fit side by side. Each begins with the first column, if there is room for it."""

    def fits(*block: _Column) -> bool:
        return sum(column.narrowest + _MARGIN for column in block) <= room

    first, *others = columns
    block = [first]
    for column in others:
        if not fits(*block, column):
            yield block
            block = [first] if fits(first, column) else []
        block.append(column)
    yield block


def _widths(block: list[_Column], room: int) -> list[int]:
    """Narrow the widest column that can still wrap, until all fit."""
    widths = [min(column.widest, room) for column in block]
    for _ in range(sum(widths) + _MARGIN * len(block) - room):
        wrappable = [index for index, column in enumerate(block) if widths[index] > column.narrowest]
        if wrappable:
            widths[max(wrappable, key=widths.__getitem__)] -= 1
    return widths
