"""Split any delimited text into cells, row by row, and say where it is malformed."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import count, islice
from typing import Any, TextIO

import numpy as np

from mdps.arrays import Ints
from mdps.errors import InputError
from mdps.formats.columns import Body, Column, Header
from mdps.validation import require_size

BLOCK = 256  # Rows. So few stay in the cache, and are gone before the garbage collector looks at them.


def read_rows(file: TextIO, header: Header) -> Body:
    """The rest of the file, whose header has been read."""
    numberings: list[dict[str, int]] = [defaultdict(count().__next__) for _ in header.names]
    codes: list[list[Ints]] = [[] for _ in header.names]
    line_blocks = []
    for columns, block_lines in _blocks(file, header):
        for cells, numbering, blocks in zip(columns, numberings, codes, strict=True):
            blocks.append(np.fromiter(map(numbering.__getitem__, cells), np.int32, len(cells)))
        line_blocks.append(block_lines)
        require_size(outcomes=len(line_blocks) * BLOCK)
    if not line_blocks:
        raise InputError(f"there are no rows below the header on line {header.line}")
    lines = np.concatenate(line_blocks)

    def column(place: int) -> Column:
        cells = list(map(str.strip, numberings[place]))
        return Column(header.names[place], cells, np.concatenate(codes[place]), lines)

    first = column(0)
    commented = np.flatnonzero(np.array([cell.startswith("#") for cell in first.cells])[first.codes])
    return Body(lines, column, lambda place: set(islice(numberings[place], BLOCK)), {}, commented)


def _blocks(file: TextIO, header: Header) -> Iterator[tuple[list[Any], Ints]]:
    """Blocks of rows that are not blank, as columns, with the line on which each row starts."""
    reader = csv.reader(file, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    width = len(header.names)
    short: list[int] = []  # the first two lines that have too few cells
    line = height = 0
    while True:
        first = header.line + reader.line_num + 1
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, BLOCK))
        except csv.Error as error:
            line = first + sum(map(_height, rows))
            raise InputError(f"line {line}: {error}; is a quotation mark out of place?") from None
        if not rows:
            if short == [line] and height > 1:
                raise InputError(
                    f"line {line}, the last, is the only one that lacks cells; is the file cut off?"
                )
            return
        lines = np.arange(first, header.line + reader.line_num + 1)
        if len(lines) > len(rows):
            lines = first + np.cumsum([0, *map(_height, rows[:-1])])
        if set(map(len, rows)) != {width} or not all(row[header.needed - 1].strip() for row in rows):
            kept = [index for index, row in enumerate(rows) if not header.is_blank(row)]
            short = (short + [int(lines[index]) for index in kept if len(rows[index]) < width])[:2]
            rows, lines = [_fitted(rows[index], width, lines[index]) for index in kept], lines[kept]
        if rows:
            line, height = int(lines[-1]), height + len(rows)
            yield list(zip(*rows, strict=True)), lines


def _height(row: list[str]) -> int:
    """How many lines it takes, as a quoted cell may hold line breaks."""
    return 1 + len(re.findall(r"\r\n?|\n", " ".join(row)))


def _fitted(row: list[str], width: int, line: int) -> list[str]:
    if "".join(row[width:]).strip():
        hint = "a label or number that holds the separator needs quotes"
        raise InputError(f"line {line} has {len(row)} cells, but the header has {width}; {hint}")
    return (row + [""] * width)[:width]
