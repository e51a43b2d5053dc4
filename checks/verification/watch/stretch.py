"""The record of one stretch of a program's run: its events in order, and the tables that they mention."""

from __future__ import annotations

from typing import Any

from .lines import Line
from .scope import Scope
from .tables import ArrayTable, Change, FrameTable, Table, table_of

_SLOW_SIZE = 20_000  # A table with more entries is compared only where it is known to be written.
_STILL_STEPS = 60  # So is one that has not moved for this long.
_LOOK_AGAIN = 25  # steps between looks at every table
_MOST_STILL_ENTRIES = 5000  # A policy, or a second table that never moves, is recorded up to this size.


class Tracked:
    """A table, and what has been seen of it."""

    def __init__(self, table: Table, name: str, number: int, step: int) -> None:
        self.table, self.name, self.number = table, name, number
        self.first_seen = self.last_seen = self.last_moved = step
        self.writers: set[Line] = set()
        self.written: set[Any] = set()


class Stretch:
    def __init__(self) -> None:
        self.steps = self.now = 0
        """`now` counts the world's steps or, until there is one, the updates."""
        self.has_learner = False
        self.events: list[dict[str, Any]] = []
        self.lines: dict[Line, int] = {}
        self.training_lines: set[Line] = set()
        self.worlds: dict[int, dict[str, Any]] = {}
        self.tracked: dict[int, Tracked] = {}
        self._kept: list[Tracked] = []
        self._by_name: dict[str, Tracked] = {}
        self._no_tables: dict[int, Any] = {}
        self._tables_seen = 0
        self._scopes: dict[tuple[str, ...], tuple[int, dict[str, float]]] = {}

    def discover(self, scope: Scope, *, mid_episode: bool = False) -> None:
        """Start to follow each new container. One that replaces another in mid-episode is the same table."""
        for name, container in scope.containers.items():
            known = self.tracked.get(id(container))
            if known is None and id(container) not in self._no_tables:
                known = self._succeed(name, container, scope) if mid_episode else None
                known = known or self._follow(name, container)
            if known:
                known.last_seen, self._by_name[name] = self.now, known
                if known.name not in scope.containers:  # It was first seen in the function that made it.
                    known.name = name

    def _succeed(self, name: str, container: Any, scope: Scope) -> Tracked | None:
        earlier = self._by_name.get(name)
        if earlier is None or id(earlier.table.container) not in self.tracked:
            return None
        old = earlier.table.container
        is_alike = type(old) is type(container) and (
            isinstance(earlier.table, FrameTable)
            or (isinstance(earlier.table, ArrayTable) and old.shape == container.shape and old.size > 8)
        )
        if not is_alike or any(other is old for other in scope.containers.values()):
            return None
        earlier.table.container, earlier.last_moved = container, self.now
        self.tracked[id(container)] = self.tracked.pop(id(old))
        return earlier

    def _follow(self, name: str, container: Any) -> Tracked | None:
        is_row = any(known.table.holds(container) for known in self.tracked.values())
        try:
            table = None if is_row else table_of(container)
        except Exception:  # A container of the user's own may raise anything.
            table = None
        if table is None:
            if not is_row and len(self._no_tables) < 10_000:
                self._no_tables[id(container)] = container  # kept, so that its id stays its own
            return None
        self._tables_seen += 1
        known = self.tracked[id(container)] = Tracked(table, name, self._tables_seen, self.now)
        return known

    def tick(self) -> None:
        """Move the clock on, and stop comparing what has gone out of scope."""
        self.now += 1
        for key, known in list(self.tracked.items()):
            patience = _STILL_STEPS if known.last_seen - known.first_seen > 1 else 1
            if self.now - max(known.last_seen, known.last_moved) > patience:
                del self.tracked[key]

    def moves(self, line: Line | None) -> list[tuple[Tracked, list[Change]]]:
        """The tables that have changed. With no line, it is a look at the world's step."""
        look_at_all = self.now % _LOOK_AGAIN == 0 if line is None else line.runs < 4 or not line.moves
        found = []
        for key, known in list(self.tracked.items()):
            is_slow, is_still = known.table.size > _SLOW_SIZE, self.now - known.last_moved > _STILL_STEPS
            is_due = line in known.writers or not (is_still or (is_slow and (known.writers or line is None)))
            if not (is_due or look_at_all):
                continue
            try:
                changes = known.table.changes()
            except Exception:
                self._no_tables[key] = self.tracked.pop(key).table.container
                continue
            if changes:
                known.last_moved = self.now
                found.append((known, changes))
        return found

    def add(self, kind: str, line: Line | None, numbers: dict[str, float] | None, **fields: Any) -> None:
        event = {"kind": kind, "line": line and self.lines.setdefault(line, len(self.lines)), **fields}
        if numbers is not None:
            # Few numbers change between events, so each gives those that did, since the last with its names.
            group, last = self._scopes.get(tuple(numbers), (len(self._scopes), {}))
            self._scopes[tuple(numbers)] = group, numbers
            event["scope"] = (
                group,
                {name: value for name, value in numbers.items() if last.get(name) != value},
            )
        self.events.append(event)

    def keep(self, known: Tracked) -> None:
        if not known.written:
            self._kept.append(known)

    def recording(self) -> dict[str, Any]:
        still = [
            known
            for known in self.tracked.values()
            if not known.written
            and known.last_seen > known.first_seen
            and known.table.size <= _MOST_STILL_ENTRIES
        ]
        return {
            "has_learner": self.has_learner,
            "events": self.events,
            "lines": [
                {**line.described(), "is_in_training": line in self.training_lines} for line in self.lines
            ],
            "worlds": {str(number): world for number, world in self.worlds.items()},
            "tables": {str(known.number): _described(known) for known in [*self._kept, *still]},
        }


def _described(known: Tracked) -> dict[str, Any]:
    table = known.table
    return {
        "name": known.name,
        "number_type": table.number_type,
        "is_array": isinstance(table, ArrayTable),
        "is_whole": table.is_whole,
        "start": list(table.start_values().items()),
    }
