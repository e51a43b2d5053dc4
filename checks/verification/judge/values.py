"""A table as it was at any moment, by row and column."""

import math
import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from checks.verification.judge.recording import Label, Stretch, Table, Write, leaf

Row: TypeAlias = dict[Label, float]
"""By column. A table of state values has the one column `()`."""
Cell: TypeAlias = tuple[Label, Label]
"""A row and a column."""


@dataclass(frozen=True)
class Layout:
    """Which parts of a key are the action: the last `width`, or the first."""

    width: int
    action_first: bool = False

    def split(self, key: Label) -> Cell:
        if self.action_first:
            return key[self.width :], key[: self.width]
        return key[: len(key) - self.width], key[len(key) - self.width :]

    def key(self, cell: Cell) -> Label:
        row, column = cell
        return column + row if self.action_first else row + column


class Move(NamedTuple):
    """One entry's change of value."""

    cell: Cell
    old: float
    new: float
    write: Write


class Values:
    """`default` is the value of an entry that does not exist yet; NaN if that cannot be known."""

    def __init__(self, table: Table, writes: Sequence[Write], layout: Layout, default: float) -> None:
        self.table, self.layout, self.default = table, layout, default
        self.moves: dict[int, list[Move]] = {}
        """By the time of the write."""
        self._timelines: dict[Label, dict[Label, tuple[list[int], list[float]]]] = defaultdict(dict)
        self._greatest: dict[int, float] = {}
        self._first_moved: dict[Cell, int] = {}
        for key, value in table.start.items():
            self._note(layout.split(key), -1, value)
        for write in writes:
            self.moves[write.time] = list(self._apply(write))
        self.columns = list(dict.fromkeys(column for row in self._timelines.values() for column in row))
        made = [times[0] for row in self._timelines.values() for times, _ in row.values()]
        # If every entry was there before learning began, one that is missing is an action that is not
        # allowed.
        self._has_own_columns = max(made, default=0) < min(self._first_moved.values(), default=0)
        self.heeds_mask = False
        """Whether the code chooses only among the actions that its world's mask allows."""

    def _apply(self, write: Write) -> Iterator[Move]:
        for key, old, new in write.changes:
            cell = self.layout.split(key)
            self._note(cell, write.time, new)
            if old is not None or new != self.default:
                self._first_moved.setdefault(cell, write.time)
                yield Move(cell, self.default if old is None else old, new, write)

    def _note(self, cell: Cell, time: int, value: float) -> None:
        times, values = self._timelines[cell[0]].setdefault(cell[1], ([], []))
        times.append(time)
        values.append(value)

    @property
    def rows(self) -> list[Label]:
        return list(self._timelines)

    def value(self, cell: Cell, time: int) -> float:
        """Just before that time."""
        times, values = self._timelines.get(cell[0], {}).get(cell[1], ((), ()))
        place = bisect_left(times, time)
        return values[place - 1] if place else self.default

    def row(self, row: Label, time: int) -> Row:
        known = self._timelines.get(row)
        columns = known if known and self._has_own_columns else self.columns
        return {column: self.value((row, column), time) for column in columns}

    def rows_near(self, row: Label, count: int) -> list[Label]:
        """The rows whose keys are closest to this one, as those of neighbouring bins are."""

        def distance(other: Label) -> float:
            pairs = zip(row, other, strict=False)
            return sum(abs(a - b) if isinstance(a, int) and isinstance(b, int) else a != b for a, b in pairs)

        return sorted(self._timelines, key=distance)[:count]

    def greatest(self, time: int) -> float:
        if time not in self._greatest:
            cells = ((row, column) for row, known in self._timelines.items() for column in known)
            self._greatest[time] = max(self.value(cell, time) for cell in cells)
        return self._greatest[time]

    def has_moved(self, cell: Cell, time: int) -> bool:
        return self._first_moved.get(cell, time) < time

    def name(self, cell: Cell) -> str:
        """As the user would write it."""
        return f"{self.table.short_name}[{', '.join(map(repr, self.layout.key(cell)))}]"

    def row_name(self, row: Label) -> str:
        return f"{self.table.short_name}[{', '.join(map(repr, row))}]"


def defaults(table: Table, stretch: Stretch) -> list[float]:
    """What an absent entry may stand for, likeliest first."""
    created = [
        [new for _, old, new in write.changes if old is None] for write in stretch.writes[table.number]
    ]
    everything = Counter(value for values in created for value in values)
    if table.is_array or not everything:
        return [0.0 if table.is_whole and not table.is_array else math.nan]
    rows = [values for values in created if len(values) > 1]
    if rows:
        # One of a new row's entries may be updated by the statement that makes the row.
        value, count = Counter(value for values in rows for value in set(values)).most_common(1)[0]
        is_repeated = count > max(1, len(rows) / 2) or rows[0].count(value) > 1
        if is_repeated or len(rows) > 2:
            return [value if is_repeated else math.nan]  # Otherwise each row starts at random.
    commonest = [value for value, count in everything.most_common(1) if 2 * count > everything.total()]
    getting = [line for line in stretch.lines if line.names & {"get", "setdefault"}]
    scope = stretch.writes[table.number][0].scope
    named = [
        number
        for name, number in scope.items()
        if any(leaf(name) in line.names for line in getting) and re.search("(?i)init|start|default|0$", name)
    ]
    literal = [constant for line in getting for constant in line.constants]
    return list(dict.fromkeys([*commonest, 0.0, *named, *literal, math.nan]))
