"""The steps from which one learner learned, with the entry of its table that belongs to each."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

from checks.verification.judge.recording import Label, Line, Step, Stretch, World
from checks.verification.judge.values import Cell, Move, Values

_PRECISION = {"float16": 4e-3, "float32": 3e-6}
_USUAL_PRECISION = 1e-6  # A table of float64 may still be fed rewards of float32.


@dataclass(eq=False)
class Visit:
    """A step, in the table's terms. A row or column is None where it could not be learned."""

    step: Step
    row: Label | None
    column: Label | None
    next_row: Label | None = None
    before: "Visit | None" = field(default=None, repr=False)
    after: "Visit | None" = field(default=None, repr=False)
    """The neighbours within its episode."""

    @property
    def cell(self) -> Cell | None:
        return None if self.row is None or self.column is None else (self.row, self.column)


@dataclass(eq=False)
class History:
    """`tables` holds one table, or the two of Double Q.

    Episodes in which nothing was written are left out.
    """

    stretch: Stretch
    world: World
    tables: list[Values]
    episodes: list[list[Visit]]
    columns: dict[Label, Label]
    """The column of each action."""
    is_direct: bool
    """Whether the rows are the observations themselves."""
    has_world: bool = True
    is_reshaped: bool = False
    """Whether its rewards are those that the code assigned, and not those that the world paid."""

    @property
    def values(self) -> Values:
        return self.tables[0]

    @property
    def learns_v(self) -> bool:
        return self.values.layout.width == 0

    @cached_property
    def visits(self) -> list[Visit]:
        return [visit for episode in self.episodes for visit in episode]

    @cached_property
    def live_rows(self) -> set[Label | None]:
        return {visit.row for visit in self.visits}

    @cached_property
    def precision(self) -> float:
        """The rounding error of an update, as a share of its largest number."""
        return _PRECISION.get(self.values.table.number_type, _USUAL_PRECISION)

    def moves_after(self, visit: Visit, values: Values | None = None) -> list[Move]:
        """The changes to a table between this step and the next."""
        moves = (values or self.values).moves
        return [move for write in visit.step.writes for move in moves.get(write.time, ())]

    @cached_property
    def writer(self) -> Line | None:
        """The line that makes most of the updates."""
        lines = Counter(write.line for write in self.stretch.writes[self.values.table.number] if write.line)
        return lines.most_common(1)[0][0] if lines else self.visits[0].step.line

    @cached_property
    def moves_by_chance(self) -> bool:
        """Whether one entry can lead to different outcomes."""
        if self.world.is_probe or self.world.moves_by_chance or self.learns_v:
            return True
        outcomes: dict[Any, set[Any]] = defaultdict(set)
        for visit in self.visits:
            step = visit.step
            if visit.cell and visit.after and visit.next_row is not None:
                outcomes[visit.cell].add(visit.next_row)
            if visit.cell and step.has_real_reward and visit.after:
                outcomes[visit.cell, "reward"].add(step.reward)
        return any(len(seen) > 1 for seen in outcomes.values())

    def policy(self, role: str) -> dict[Label, dict[Label, float]] | None:
        """The `policy` or `behavior` that we gave the code: each action's chance, by row."""
        chances = self.stretch.given.get(role)
        if chances is None:
            return None
        return {(state,): {(action,): p for action, p in enumerate(row)} for state, row in enumerate(chances)}


def linked(visits: list[Visit]) -> list[Visit]:
    for visit, following in pairwise(visits):
        visit.after, following.before = following, visit
        if visit.next_row is None:
            visit.next_row = following.row
    return visits
