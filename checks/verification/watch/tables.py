"""Any container of numbers as a table whose changes can be listed. Reading one never changes it."""

from __future__ import annotations

from itertools import islice
from typing import Any, Iterator, Optional, Tuple

import numpy as np

from .labels import NUMBERS, Label, as_array, is_tensor, label

Change = Tuple[Label, Optional[float], float]
"""An entry's key, its old value (None if it is new), and its new value."""

_SENT_WHOLE = 20_000  # Of a larger array, only the rows that move are recorded.
_MOST_ITEMS = 50_000  # in a dict or list: more would take too long to compare at every step
_DEEPEST = 5


class Table:
    """`start` holds each entry as it was when first seen."""

    def __init__(self, container: Any) -> None:
        self.container = container
        self.start: dict[Label, float] = {}
        self.number_type = "float64"
        self.is_whole = True
        self.size = 0

    def changes(self) -> list[Change]:
        """What has changed since the last call."""
        raise NotImplementedError

    def holds(self, part: Any) -> bool:
        """Whether this is one of the table's own rows, which a variable may name for a while."""
        return False

    def start_values(self) -> dict[Label, float]:
        return self.start


class ArrayTable(Table):
    def __init__(self, container: Any) -> None:
        super().__init__(container)
        self._last: Any = np.array(self._read())
        self.number_type, self.size = self._last.dtype.name, self._last.size
        self.is_whole = self.size <= _SENT_WHOLE
        self._first = self._last.copy() if self.is_whole else None
        self._rows_kept: set[Label] = set()

    def _read(self) -> Any:
        return self.container if type(self.container) is np.ndarray else as_array(self.container)

    def changes(self) -> list[Change]:
        now, last = self._read(), self._last
        if now.shape != last.shape or (self.is_whole and now.tobytes() == last.tobytes()):
            return []
        places = np.flatnonzero(now != last)
        if not places.size:
            return []
        old, new = last.flat[places].tolist(), now.flat[places].tolist()
        keys = list(zip(*(axis.tolist() for axis in np.unravel_index(places, now.shape))))
        if not self.is_whole:
            self._keep_rows(keys)
        last.flat[places] = now.flat[places]
        return [(key, a, b) for key, a, b in zip(keys, old, new) if a == a or b == b]  # NaN is no change

    def _keep_rows(self, keys: list[Label]) -> None:
        for row in {key[:-1] for key in keys[:_SENT_WHOLE]} - self._rows_kept:
            self._rows_kept.add(row)
            self.start.update(
                {(*row, column): value for column, value in enumerate(self._last[row].tolist())}
            )

    def holds(self, part: Any) -> bool:
        return getattr(part, "base", None) is self.container or getattr(part, "_base", None) is self.container

    def start_values(self) -> dict[Label, float]:
        if self._first is None:
            return self.start
        return dict(zip(np.ndindex(self._first.shape), self._first.ravel().tolist()))


class NestedTable(Table):
    """Dicts, lists and objects, to any usual depth, with numbers or arrays at the bottom."""

    def __init__(self, container: Any) -> None:
        super().__init__(container)
        self._copies: dict[Any, Any] = {}
        self._entries: dict[Label, float] = {}
        self._rows: set[int] = set()
        self.start = {key: new for key, _, new in self.changes()}

    def _items(self) -> Any:
        if isinstance(self.container, np.ndarray):
            return np.ndenumerate(self.container)
        return self.container.items() if isinstance(self.container, dict) else enumerate(self.container)

    def changes(self) -> list[Change]:
        copies, found = self._copies, []
        moved = [
            (key, row)
            for key, row in self._items()
            if (row.tobytes() if type(row) is np.ndarray else _comparable(row)) != copies.get(key, self)
        ]
        for key, row in moved:
            copies[key] = _frozen(row, _DEEPEST)
            if not isinstance(row, NUMBERS):
                self._rows.add(id(row))
            for entry, number in _entries(row, label(key), _DEEPEST):
                old, new = self._entries.get(entry), float(number)
                if old != new and (old == old or new == new):
                    found.append((entry, old, new))
                    self._entries[entry] = new
                    if isinstance(number, np.generic):
                        self.number_type = number.dtype.name
        self.size = len(self._entries)
        return found

    def holds(self, part: Any) -> bool:
        return id(part) in self._rows


class FrameTable(NestedTable):
    """A pandas table, by its labels."""

    def _items(self) -> Any:
        frame = self.container
        rows = frame.to_numpy().tolist()
        if frame.ndim == 2:
            columns = list(frame.columns)
            rows = [dict(zip(columns, row)) for row in rows]
        return zip(frame.index, rows)


def table_of(container: Any) -> Table | None:
    """The container as a table, if it holds numbers, or is empty and might come to."""
    if isinstance(container, np.ndarray) or is_tensor(container):
        array = as_array(container)
        if array.dtype.kind == "O" and array.ndim:
            return NestedTable(container)
        return ArrayTable(container) if array.dtype.kind in "fiu" and array.size > 1 else None
    if len(container) > _MOST_ITEMS:
        return None
    if is_frame(container):
        return FrameTable(container)
    rows = container.values() if isinstance(container, dict) else container
    if not container:
        return NestedTable(container) if isinstance(container, dict) else None
    is_numeric = any(_is_row(row) for row in islice(rows, 3))
    return NestedTable(container) if is_numeric else None


def is_frame(value: Any) -> bool:
    return type(value).__module__.startswith("pandas") and hasattr(value, "iloc")


def _is_row(row: Any) -> bool:
    if isinstance(row, dict) and not row:
        return True
    return next(_entries(row, (), _DEEPEST), None) is not None


def _comparable(row: Any) -> Any:
    """The row itself where Python's own `!=` will do, which is much the quickest."""
    if type(row) in (float, int) or isinstance(row, NUMBERS):
        return row
    if isinstance(row, (list, dict)):
        first = next(iter(row.values() if isinstance(row, dict) else row), 0)
        if isinstance(first, NUMBERS):
            return row
    return _frozen(row, _DEEPEST)


def _frozen(row: Any, depth: int) -> Any:
    if isinstance(row, NUMBERS):
        return row
    if isinstance(row, np.ndarray) or is_tensor(row):
        return as_array(row).tobytes()
    if not depth:
        return None
    if isinstance(row, list):
        return [_frozen(item, depth - 1) for item in row]
    fields = _fields(row)
    return None if fields is None else {key: _frozen(item, depth - 1) for key, item in fields.items()}


def _fields(row: Any) -> dict[Any, Any] | None:
    if isinstance(row, dict):
        return row
    return None if callable(row) or hasattr(type(row), "step") else getattr(row, "__dict__", None)


def _entries(row: Any, key: Label, depth: int) -> Iterator[tuple[Label, Any]]:
    """Tuples are left out: they hold transitions and models, never values that are learned."""
    if isinstance(row, NUMBERS):
        if not isinstance(row, bool):
            yield key, row
    elif isinstance(row, np.ndarray) or is_tensor(row):
        array = as_array(row)
        if array.dtype.kind in "fiu" and array.size <= _SENT_WHOLE:
            for index in np.ndindex(array.shape):
                yield (key + index if array.size > 1 else key), array[index]
    elif depth and isinstance(row, list):
        for place, item in enumerate(row):
            yield from _entries(item, (*key, place), depth - 1)
    elif depth:
        for name, item in (_fields(row) or {}).items():
            yield from _entries(
                item, key + label(name), depth - 1 if isinstance(row, dict) else min(depth - 1, 1)
            )
