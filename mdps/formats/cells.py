"""From the text in a column's cells to labels, numbers and flags."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from mdps.arrays import Bools, Floats, Ints
from mdps.errors import InputError, listing
from mdps.formats.columns import Column

MOST_NAMED = 6  # labels, as a hint at what the MDP has
_FORMULA = re.compile(r"'*[=+\-@]")
_FLAG_WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y"], True),
    **dict.fromkeys(["false", "f", "no", "n", ""], False),
}


def escaped(label: str) -> str:
    """A label as a cell that a spreadsheet shows as text. `Labels` takes the apostrophe off again."""
    if not label or label != label.strip():
        raise InputError(f"a table cannot keep the label {label!r}, as spaces are dropped; use .npz")
    return "'" + label if _FORMULA.match(label) and not re.fullmatch(r"-\d+(\.\d+)?", label) else label


def _each(read: Callable[[str], object], column: Column, wanted: str) -> NDArray[Any]:
    values, faults = [], {}
    for code, cell in enumerate(column.cells):
        try:
            values.append(read(cell))
        except (ValueError, ZeroDivisionError):
            faults[code] = f"{cell[:40]!r}, not {wanted}" if cell else "empty"
    if faults:
        rows = np.flatnonzero(np.isin(column.codes, list(faults)))
        messages = (f"line {column.lines[row]}: {column.name} is {faults[column.codes[row]]}" for row in rows)
        raise listing(messages, len(rows))
    return np.array(values).take(column.codes)


class Labels:
    """Numbers labels as they first appear. Columns that share one instance share their numbering."""

    def __init__(self) -> None:
        self._codes: dict[str, int] = defaultdict(count().__next__)
        self._spellings: dict[str, str] = {}

    def __call__(self, column: Column) -> Ints:
        cells = column.cells
        if "" in cells:
            raise InputError(f"line {column.first_line(cells.index(''))}: {column.name} is empty")
        text = "".join(cells)
        if not text.isascii():  # An é is one character or two, depending on what saved it.
            cells = [self._spellings.setdefault(normalize("NFC", cell), cell) for cell in cells]
        if "'" in text:
            cells = [cell[1:] if cell[0] == "'" and _FORMULA.match(cell) else cell for cell in cells]
        return np.fromiter(map(self._codes.__getitem__, cells), np.int32, len(cells)).take(column.codes)

    def ordered(self, leading: Ints) -> tuple[list[str], Ints]:
        """The labels in their final order, and each code's place in it.

        Whole numbers go in numerical order. Other labels go as they appear in `leading`, then the rest.
        """
        names = list(self._codes)
        if all(map(re.compile(r"0|-?[1-9][0-9]{0,17}").fullmatch, names)):
            rank = np.array(list(map(int, names)))
        else:
            rank = np.full(len(names), len(leading))
            np.minimum.at(rank, leading, np.arange(len(leading)))
        order = np.argsort(rank, kind="stable")
        places = np.empty(len(order), np.int32)
        places[order] = np.arange(len(order))
        return [names[code] for code in order.tolist()], places

    def located(self, kind: str, known: Sequence[str], codes: Ints, lines: Ints) -> Ints:
        """The index in `known` of each code's label."""
        index, names = {label: place for place, label in enumerate(known)}, list(self._codes)
        index = {normalize("NFC", label): place for label, place in index.items()} | index
        places = np.array([index.get(name, index.get(normalize("NFC", name), -1)) for name in names])[codes]
        bad = np.flatnonzero(places < 0)
        if len(bad):
            some = ", ".join(known[:MOST_NAMED]) + (", ..." if len(known) > MOST_NAMED else "")
            faults = (
                f"line {lines[r]}: the MDP has no {kind} {names[codes[r]]!r} (it has {some})" for r in bad
            )
            raise listing(faults, len(bad))
        return places


def flag(cell: str) -> bool:
    """True or false, as a word or as 1 or 0; an empty cell is false. Anything else is a ValueError."""
    if cell.lower() in _FLAG_WORDS:
        return _FLAG_WORDS[cell.lower()]
    value = float(cell.replace(",", "."))
    if value not in (0, 1):
        raise ValueError(cell)
    return value == 1


def flags(column: Column) -> Bools:
    return _each(flag, column, "true or false")


def _number(text: str) -> float:
    """A decimal with a point or a comma, a fraction or a percentage."""
    text = text.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if text.endswith("%"):
        return float(text[:-1]) / 100
    above, slash, below = text.partition("/")
    return float(above) / float(below) if slash else float(text)


@dataclass
class Numbers:
    """Reads one file's numbers. Whether `1,250` is 1.25 or 1250 depends on the others: see `settle`."""

    _decimal_marks: set[str] = field(default_factory=set)
    _doubtful: dict[str, str] = field(default_factory=dict)

    def __call__(self, column: Column) -> Floats:
        cells = column.cells
        text = "\n" + "\n".join(cells)
        for mark in filter(text.__contains__, ".,"):
            doubtful = re.findall(rf"\n([-+−]?[1-9]\d{{0,2}}[{mark}]\d{{3}})(?![^\n])", text)
            if text.count(mark) > len(doubtful):
                self._decimal_marks.add(mark)
            if doubtful and doubtful[0] in cells:
                line = column.first_line(cells.index(doubtful[0]))
                self._doubtful.setdefault(mark, f"line {line}: {column.name} is {doubtful[0]!r}")
        try:
            pointed = [cell.replace(",", ".") for cell in cells] if "," in text else cells
            return np.fromiter(map(float, pointed), float, len(cells)).take(column.codes)
        except ValueError:
            return _each(_number, column, "a number such as -2, 0.25 or 1/3")

    def or_zero(self, column: Column) -> Floats:
        return self(replace(column, cells=[cell or "0" for cell in column.cells]))

    def settle(self, delimiter: str) -> None:
        """Refuse a mark that could separate thousands, unless the file shows it to be the decimal mark."""
        marks = self._decimal_marks or ({"."} if delimiter != ";" else set())
        for mark, place in self._doubtful.items():
            if marks != {mark}:
                raise InputError(
                    f"{place}, where {mark!r} could mark decimals or thousands; "
                    "drop it for thousands, or add a final 0 for decimals"
                )
