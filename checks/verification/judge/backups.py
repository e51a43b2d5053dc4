"""What the rules that look further than one step share: an entry's change, and the ways to read it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

from checks.verification.catalog import Departure
from checks.verification.judge.history import History, Visit
from checks.verification.judge.recording import Ending, Label, Line
from checks.verification.judge.step_sizes import Clock, Observed, StepSize
from checks.verification.judge.values import Cell, Move, Row

Number: TypeAlias = Callable[[float], float]
"""`float`, or `Term` when the arithmetic is to be printed."""
Choices: TypeAlias = dict[Label | None, float]
"""Next values, by the next action that each belongs to, or None."""


def state_value(visit: Visit, next_row: Row) -> Choices:
    """v(s')"""
    return {None: next_row[()]}


def greatest(visit: Visit, next_row: Row) -> Choices:
    """max q(s', ·)"""
    return {None: max(next_row.values())}


def drawn(visit: Visit, next_row: Row) -> Choices:
    """q(s', a'), for an a' that is drawn and not taken"""
    return dict(next_row.items())


def taken(visit: Visit, next_row: Row) -> Choices:
    """q(s', a'), for the next action. After an episode's last step, that is drawn and not taken."""
    action = visit.after.column if visit.after else None
    return {action: next_row[action]} if action is not None and action in next_row else drawn(visit, next_row)


class Reading(NamedTuple):
    """One way to make a backup: new = old + α * slope. `last` is the latest step that its target reads."""

    last: Visit
    next_action: Label | None
    next_value: float | None
    """None if the target does not bootstrap."""
    slope: float

    @property
    def is_proper(self) -> bool:
        """Whether it treats its ending, if it has one, as it should."""
        if self.last.step.ending is Ending.TERMINATED:
            return self.next_value is None
        return self.next_value is not None or self.last.step.ending not in (Ending.TRUNCATED, Ending.OWN_CAP)


@dataclass(eq=False)
class Backup:
    """What became of one entry after the step `visit`. With no readings, the rule leaves that entry alone."""

    visit: Visit
    cell: Cell
    old: float
    new: float
    readings: list[Reading]
    clock: Clock
    line: Line | None
    tolerance: float
    first: Visit | None = None
    """The step that earned the entry this backup, if that is an earlier one."""

    @property
    def observed(self) -> Observed:
        slopes = [(self.old, float(reading.slope)) for reading in self.readings]
        return Observed(self.clock, slopes or [(self.old, 0.0)], self.new, self.tolerance)

    def fitting(self, alpha: StepSize) -> list[Reading]:
        return [self.readings[place] for place in alpha.fitting(self.observed) if self.readings]

    @property
    def is_possible(self) -> bool:
        """Whether any α in (0, 1] would explain it."""
        change, slack = self.new - self.old, self.tolerance
        return any(
            min(0, slope) - slack <= change <= max(0, slope) + slack and (change or abs(slope) < 1e4 * slack)
            for _, slope in self.observed.readings
        )


class Tape:
    """A history, with each step's moves by entry. It keeps what it reads, since many rules are tried."""

    def __init__(self, history: History) -> None:
        self.history, self.values = history, history.values
        self.episodes = [e for e in history.episodes if all(visit.cell for visit in e)]
        self.moves: dict[Visit, dict[Cell, list[Move]]] = {}
        self._rows: dict[tuple[Label | None, int], Row] = {}
        for visit in history.visits:
            by_cell = self.moves[visit] = {}
            for move in history.moves_after(visit):
                if move.cell[0] in history.live_rows and not math.isnan(move.old):
                    by_cell.setdefault(move.cell, []).append(move)
        self.scope = next((own[0].write.scope for at in self.moves.values() for own in at.values()), {})

    def row(self, row: Label | None, time: int) -> Row:
        """Empty if it cannot be known."""
        if (row, time) not in self._rows:
            known = {} if row is None else self.values.row(row, time)
            self._rows[row, time] = {} if any(map(math.isnan, known.values())) else known
        return self._rows[row, time]

    def backup(
        self, visit: Visit, cell: Cell, old: float, moves: list[Move], readings: list[Reading], visits: int
    ) -> Backup:
        """`visits` is the count on which the entry's step size may depend."""
        new, step = moves[-1].new if moves else old, visit.step
        time, scope = (moves[0].write.time, moves[0].write.scope) if moves else (step.time, step.scope)
        sizes = [old, new, step.reward or 0.0, *(reading.next_value or 0.0 for reading in readings)]
        tolerance = self.history.precision * max(map(abs, sizes))
        line = moves[-1].write.line if moves else None
        return Backup(
            visit, cell, old, new, readings, Clock(time, max(1, visits), cell, scope), line, tolerance
        )


def cell_of(visit: Visit) -> Cell:
    assert visit.cell
    return visit.cell


def reward_of(visit: Visit) -> float:
    return visit.step.reward or 0.0


@dataclass(frozen=True)
class LongRule:
    """A learner's rule, as parts that a fault or a variant can replace one at a time."""

    learner: str
    gamma: float
    next_value: Callable[[Visit, Row], Choices]
    departures: tuple[Departure, ...] = ()

    def backups(self, tape: Tape, number: Number = float) -> Iterator[Backup]:
        """Each starts from the table as the code really had it, so that one misfit spoils no other."""
        raise NotImplementedError

    def settings(self) -> dict[str, str]:
        return {}

    def next_values(self, visit: Visit, next_row: Row) -> list[tuple[Label | None, float | None]]:
        """At an ending the code may bootstrap or not. Which it did is judged afterwards."""
        choices = list(self.next_value(visit, next_row).items()) if next_row else []
        may_end = visit.after is None or visit.step.terminated or visit.step.truncated
        return [(None, None), *choices] if may_end else [*choices]

    def departed(self, departure: Departure) -> Self:
        changed = {departure.part: departure.replacement, "departures": (*self.departures, departure)}
        return replace(self, **changed)  # type: ignore[arg-type]
