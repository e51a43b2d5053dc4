"""Split a large, regular table into cells with Arrow, about ten times faster than row by row.

It judges nothing. Whatever it cannot split exactly as `rows` would, it leaves to `rows`, so the results and
the messages are the same.
"""

import csv
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from mdps.arrays import Floats, Ints
from mdps.formats.columns import Body, Column, Header
from mdps.validation import require_size

SAMPLE = 1000  # rows


def read_bulk(path: Path, header: Header, numeric: Collection[int]) -> Body | None:
    """The rows below the header, or None. `numeric` has the places of the columns that should be numbers."""
    data = path.read_bytes()
    *_, header_end = islice(re.finditer(rb"\r\n?|\n|\Z", data), header.line)
    text = memoryview(data)[header_end.end() :]
    if data.find(b'"', header_end.end()) >= 0 and not _quotes_are_regular(text, header.delimiter):
        return None
    try:
        table, lines = _without_blanks(*_split(text, header), header)
    except pa.ArrowInvalid:
        return None
    longest = max(pc.max(pc.binary_length(cells)).as_py() or 0 for cells in table.columns)
    if not len(lines) or longest > csv.field_size_limit():
        return None
    require_size(outcomes=len(lines))

    def column(place: int) -> Column:
        encoded = table[place].dictionary_encode().combine_chunks()
        cells = list(map(str.strip, encoded.dictionary.to_pylist()))
        return Column(header.names[place], cells, _array(encoded.indices, np.int32), lines)

    def sample(place: int) -> set[str]:
        return set(table[place][:SAMPLE].to_pylist())

    commented: Ints = np.arange(0)
    if data.find(b"#", header_end.end()) >= 0:
        commented = _where(pc.starts_with(pc.utf8_ltrim_whitespace(table[0]), "#"))
    return Body(lines, column, sample, _plain_numbers(table, numeric, header.delimiter), commented)


def _quotes_are_regular(text: memoryview, delimiter: str) -> bool:
    """Whether each pair of quotation marks encloses a whole cell, on one line."""
    characters = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(characters == ord('"'))
    if len(quotes) % 2:
        return False
    opening, closing = quotes[0::2], quotes[1::2]
    may_adjoin = np.isin(np.arange(256), list(f'{delimiter}\r\n"'.encode()))  # "" is a quotation mark
    before, after = characters.take(opening - 1, mode="clip"), characters.take(closing + 1, mode="clip")
    breaks = np.flatnonzero(characters <= ord("\r"))
    breaks = breaks[characters[breaks] != ord("\t")]
    is_quoted = quotes.searchsorted(breaks) % 2 == 1
    return bool(may_adjoin[before].all() and may_adjoin[after].all() and not is_quoted.any())


def _split(text: memoryview, header: Header) -> tuple[Any, Ints]:
    """Every cell as text, and each row's line. A row of another width raises, unless it is blank."""
    skipped: list[int] = []

    def skip_if_blank(row: Any) -> str:
        skipped.append(row.number - 1)
        with suppress(csv.Error):
            if header.is_blank(next(csv.reader([row.text], delimiter=header.delimiter))):
                return "skip"
        return "error"

    if bytes(text[:3]) == "\ufeff".encode():  # Arrow would drop it, though it is not at the file's start.
        raise pa.ArrowInvalid
    names = [str(place) for place in range(len(header.names))]
    table = pyarrow.csv.read_csv(
        pa.py_buffer(text),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False),  # Threads lose the rows' numbers.
        pyarrow.csv.ParseOptions(
            delimiter=header.delimiter, ignore_empty_lines=False, invalid_row_handler=skip_if_blank
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    lines = np.arange(header.line + 1, header.line + 1 + len(table) + len(skipped))
    return table, np.delete(lines, skipped) if skipped else lines


def _without_blanks(table: Any, lines: Ints, header: Header) -> tuple[Any, Ints]:
    """A blank row has nothing in the last required column, so only such rows need a look."""
    last = table[header.needed - 1]
    empty = pc.or_(pc.invert(pc.cast(pc.binary_length(last), pa.bool_())), pc.utf8_is_space(last))
    suspects = table.filter(empty)
    if not len(suspects):
        return table, lines
    distinct = suspects.group_by(table.column_names).aggregate([]).to_pylist()
    if not all(header.is_blank(list(row.values())) for row in distinct):
        raise pa.ArrowInvalid
    return table.filter(pc.invert(empty)), np.delete(lines, _where(empty))


def _plain_numbers(table: Any, places: Collection[int], delimiter: str) -> dict[int, Floats]:
    """The columns that are all decimals with a point. None are, if a point might separate thousands."""
    if delimiter == ";":
        return {}
    numbers = {}
    for place in places:
        cells = table[place]
        if cells[0].as_py().startswith(" "):
            cells = pc.ascii_trim_whitespace(cells)
        try:
            numbers[place] = _array(pc.cast(cells, pa.float64()).combine_chunks(), np.float64)
        except pa.ArrowInvalid:
            if pc.any(pc.match_substring(cells, ",")).as_py():
                return {}
    return numbers


def _where(mask: Any) -> Ints:
    return np.flatnonzero(_array(pc.cast(mask, pa.uint8()).combine_chunks(), np.uint8))


def _array(values: Any, dtype: type[np.generic]) -> NDArray[Any]:
    """Arrow's own `to_numpy` would import pandas, which takes longer than reading the file."""
    return np.frombuffer(values.buffers()[1], dtype)[values.offset : values.offset + len(values)]
