"""The rows of the longer tables, for the terminal and for pages. The defaults are a page's."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from tdcheck.results import entry_errors

if TYPE_CHECKING:
    from checks.convergence.results import Convergence
    from checks.learning import Learned, Learning
    from checks.timing.results import Moment, Timeline
    from mdps.overview import Overview

# These keep a page small and readable, however large the MDP.
MOST_ROWS = 200
MOST_WORST = 10
MOST_ACTION_COLUMNS = 8


@dataclass(frozen=True)
class Listing:
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    total: int
    """How many rows there would be, uncut."""

    @property
    def left_out(self) -> int:
        return self.total - len(self.rows)

    def numeric(self, column: int) -> bool:
        return not any(isinstance(row[column], str) for row in self.rows)


def _marks(**marks: object) -> str:
    return ", ".join(word for word, marked in marks.items() if marked)


def states(
    result: Overview, most: int = MOST_ROWS, most_actions: int = MOST_ACTION_COLUMNS, space: str = "\xa0"
) -> Listing:
    """If not all states fit, the likeliest start is shown, and those that can occur come first."""
    solution, mdp = result.solution, result.solution.mdp
    rank = np.where(mdp.terminal | result.ends | result.unreachable, 2, 1)
    rank[mdp.start.argmax()] = 0
    shown = np.sort(np.argsort(rank, kind="stable")[:most])
    actions = mdp.actions if 1 < mdp.n_actions <= most_actions else ()
    values = np.column_stack([solution.v[shown], solution.q[shown, : len(actions)]])
    values[abs(values) <= solution.error_bound] = 0.0
    rows, terminal = [], mdp.terminal
    for state, (v, *q) in zip(shown, values.tolist(), strict=True):
        action, choice = solution.policy[state], None
        if action >= 0:
            chance = solution.probabilities[state, action]
            choice = mdp.actions[action] + (f"{space}({chance:.0%})" if chance < 1 else "")
        marks = _marks(
            start=mdp.start[state],
            terminal=terminal[state],
            end=result.ends[state],
            unreachable=result.unreachable[state],
        )
        rows.append([mdp.states[state], v, choice, *q, marks])
    return Listing(["state", "v", "policy", *(f"q({action})" for action in actions), ""], rows, mdp.n_states)


def worst_entries(result: Convergence) -> Listing:
    """The entries with the largest errors, each in the seed where it is furthest off."""
    assert result.goal is not None and result.estimates is not None and result.visits is not None
    errors, mdp = entry_errors(result), result.experiment.seen
    worst = np.argsort(-errors.max(axis=0)[result.goal.judged], kind="stable")[:MOST_WORST]
    rows = []
    for entry in map(tuple, np.argwhere(result.goal.judged)[worst]):
        at = errors[:, *entry].argmax(), *entry
        names = (labels[index] for labels, index in zip((mdp.states, mdp.actions), entry, strict=False))
        exact = result.goal.limit.values[entry]
        rows.append([*names, errors[at], result.estimates[at], exact, result.visits[entry]])
    columns = [*["state", "action"][: errors.ndim - 1], "error", "learned", f"{result.limit}", "mean updates"]
    return Listing(columns, rows, len(rows))


def learned(result: Learning, target: Learned, most: int = MOST_ROWS) -> Listing:
    tables = {"learned": target.q, "log's MDP": target.exact, "true MDP": target.true_q}
    values = {name: table for name, table in tables.items() if table is not None}
    pairs = np.argwhere(result.log.available)
    rows = [
        [
            result.states[state],
            result.actions[action],
            result.counts[state, action],
            *(table[state, action] for table in values.values()),
            _marks(
                greedy=target.greedy is not None and target.greedy[state] == action,
                uncovered=result.uncovered[state, action],
                withheld=target.withheld[state, action],
                restricted=target.restricted[state, action],
            ),
        ]
        for state, action in pairs[:most]
    ]
    return Listing(["state", "action", "rows", *values, ""], rows, len(pairs))


def side_by_side(sides: Iterable[Timeline]) -> list[tuple[list[tuple[Moment, bool]], ...]]:
    """[step][side]: its events, and whether each is the one that differs. A step begins at an observation."""
    columns = []
    for side in sides:
        steps: list[list[tuple[Moment, bool]]] = []
        for place, moment in enumerate(side.moments):
            if moment.kind == "observe" or not steps:
                steps.append([])
            steps[-1].append((moment, place == side.marked))
        columns.append(steps)
    return list(zip_longest(*columns, fillvalue=[]))
