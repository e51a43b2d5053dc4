"""Delimited text as people save it: any usual separator, column order or letter case, and title rows."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeAlias

from numpy.typing import NDArray

from mdps.arrays import Ints
from mdps.errors import InputError
from mdps.formats.cells import Numbers
from mdps.formats.columns import Body, Column, Header
from mdps.formats.extra_columns import refuse_end_flags, refuse_misnamed
from mdps.formats.rows import read_rows

Reader: TypeAlias = Callable[[Column], NDArray[Any]]

DELIMITERS = ",;\t|"
HEADER_WITHIN = 100  # lines
BULK_BYTES = 2_000_000  # A smaller file is read before Arrow has loaded.
_SYNONYMS = {"prob": "probability", "nextstate": "next_state", "terminal": "terminated"}


class Sheet(NamedTuple):
    columns: dict[str, NDArray[Any]]
    lines: Ints
    unread: list[str]  # the titles of the other columns


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    """A UTF-8 file, open for reading."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text; save it as UTF-8 (in Excel, 'CSV UTF-8')") from None


def read_sheet(
    path: Path,
    required: Mapping[str, Reader],
    optional: Mapping[str, Reader],
    numbers: Numbers,
    *,
    ends_known: bool = False,
) -> Sheet:
    """The named columns that the file has, each through its reader.

    Where `terminated` is wanted and absent, a column that might stand for it is refused, unless `ends_known`.
    """
    readers = {**required, **optional}
    with opened(path) as file:
        header = _find_header(file, list(required))
        places = _places(header, readers)
        extra = _extra_places(header, places)
        refuse_misnamed(header, extra, absent=[name for name in readers if name not in places])
        numeric = [place for name, place in places.items() if readers[name] in (numbers, numbers.or_zero)]
        body = _read_body(path, file, header, numeric)
    _refuse_commented_rows(header, body)
    if "terminated" in readers and "terminated" not in places and not ends_known:
        refuse_end_flags(header, extra, body)
    columns = {
        name: body.numbers[place] if place in body.numbers else readers[name](body.column(place))
        for name, place in places.items()
    }
    numbers.settle(header.delimiter)
    return Sheet(columns, body.lines, [header.titles[place] for place in extra if header.titles[place]])


def _column_name(cell: str) -> str:
    name = re.sub(r"[\W_]", "", cell.lower())
    return _SYNONYMS.get(name, name)


def _find_header(file: TextIO, required: Sequence[str]) -> Header:
    nearest, missing = 0, list(required)
    for line in range(1, HEADER_WITHIN + 1):
        text = file.readline(csv.field_size_limit())
        for delimiter in DELIMITERS:
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
            titles = [cell.strip() for cell in cells]
            names = list(map(_column_name, titles))
            absent = [name for name in required if name not in names]
            if not absent:
                while not titles[-1]:
                    del titles[-1], names[-1]
                return Header(delimiter, titles, names, line, needed=1 + max(map(names.index, required)))
            if len(absent) < len(missing):
                nearest, missing = line, absent
    cause = f"the header on line {nearest} lacks {', '.join(missing)}" if nearest else "found no header"
    raise InputError(f"{cause}; it must name {', '.join(required)}, between commas, semicolons or tabs")


def _places(header: Header, known: Mapping[str, Reader]) -> dict[str, int]:
    for name in known:
        if header.names.count(name) > 1:
            raise InputError(f"line {header.line}: two columns are named {name}")
    return {name: header.names.index(name) for name in known if name in header.names}


def _extra_places(header: Header, places: Mapping[str, int]) -> list[int]:
    """The other columns, but for those that a # switches off. `numpy.savetxt` begins any header with "# "."""
    titles = [header.titles[0].removeprefix("# "), *header.titles[1:]]
    return [place for place, title in enumerate(titles) if place not in places.values() and title[:1] != "#"]


def _read_body(path: Path, file: TextIO, header: Header, numeric: list[int]) -> Body:
    if path.stat().st_size >= BULK_BYTES:
        from mdps.formats.bulk import read_bulk

        if body := read_bulk(path, header, numeric):
            return body
    return read_rows(file, header)


def _refuse_commented_rows(header: Header, body: Body) -> None:
    """A state's label may begin with #, as a maze's does; `label_typos` tells that from a comment."""
    if header.names[0] != "state" and 0 < len(body.commented) < len(body.lines):
        raise InputError(
            f"line {body.lines[body.commented[0]]} begins with # like a comment, but holds a whole row; "
            "delete the row, or else the #"
        )
