"""Histories for a program whose world is written into its loop, so that there is no `step` to watch.

Each write then stands for a step. Its key gives the state and the action, and a variable or the following
write gives the next state. The reward is one of the numbers in scope, which the fit picks out.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from checks.verification.judge.history import History, Visit, linked
from checks.verification.judge.recording import Ending, Label, Step, Stretch, Table, World, Write
from checks.verification.judge.values import Layout, Move, Values, defaults

_FEWEST_WRITES, _MOST_WRITES = 20, 1500
_MOST_VARIABLES = 3  # to try as the next state
_NextState = Callable[[Write], Label | None]


def histories_without_world(stretch: Stretch, tables: Sequence[Table]) -> Iterator[History]:
    lengths = {len(key) for write in stretch.writes[tables[0].number] for key, _, _ in write.changes}
    layouts = [Layout(width) for width in (1, 2, 0) if width < min(lengths)]
    for default in defaults(tables[0], stretch)[:2]:
        for layout in layouts:
            values = [Values(table, stretch.writes[table.number], layout, default) for table in tables]
            moves = [found[0] for each in values for found in each.moves.values() if len(found) == 1]
            moves = _of_rewriting_lines(moves)
            moves.sort(key=lambda move: move.write.time)
            del moves[_MOST_WRITES:]
            if len(moves) >= _FEWEST_WRITES:
                for next_state in _next_states(moves, values[0]):
                    yield _history(stretch, values, moves, next_state)


def _of_rewriting_lines(moves: list[Move]) -> list[Move]:
    """A line that writes each entry once is filling the table in."""
    counts = Counter((move.write.line, move.write.table, move.cell) for move in moves)
    rewriting = {line for (line, _, _), count in counts.items() if count > 1}
    first = min((move.write.time for move in moves if move.write.line in rewriting), default=0)
    values = Counter((move.write.line, move.new) for move in moves)
    lines = Counter(move.write.line for move in moves)
    setting = {line for (line, _), count in values.items() if count == lines[line] and line not in rewriting}
    moves = [move for move in moves if move.write.line not in setting]  # such as a wall's fixed value
    return [move for move in moves if move.write.line in rewriting or move.write.time > first]


def _next_states(moves: list[Move], values: Values) -> list[_NextState | None]:
    """The variables that always name a row, those that foretell the next write's first.

    None is no variable.
    """
    write, rows = moves[len(moves) // 2].write, set(values.rows)
    names = [*write.scope, *write.labels]
    readers = [_reader(name) for name in names] + [_reader(*pair) for pair in pairwise(write.scope)]
    sample = list(pairwise(moves[:200]))
    scored = []
    for reader in readers:
        labels = [reader(move.write) for move, _ in sample]
        is_row = sum(label in rows for label in labels) > 0.5 * len(sample) and len(set(labels)) > 1
        is_current = all(label == move.cell[0] for label, (move, _) in zip(labels, sample, strict=True))
        if is_row and not is_current:
            foretold = sum(label == after.cell[0] for label, (_, after) in zip(labels, sample, strict=True))
            scored.append((foretold / len(sample), reader))
    scored.sort(key=lambda pair: -pair[0])
    likely: list[_NextState | None] = [reader for share, reader in scored[:1] if share > 0.4]
    return [*likely, None] if likely else [None, *(reader for _, reader in scored[:_MOST_VARIABLES])]


def _reader(*names: str) -> _NextState:
    def read(write: Write) -> Label | None:
        if names[0] in write.labels:
            return write.labels[names[0]]
        return (
            tuple(write.scope[name] for name in names) if all(name in write.scope for name in names) else None
        )

    return read


def _history(
    stretch: Stretch, tables: list[Values], moves: list[Move], next_state: _NextState | None
) -> History:
    lines = {move.write.line for move in moves}
    idle_times = {write.time for write in stretch.writes[None] if write.line in lines}
    episodes: list[list[Visit]] = [[]]
    for move, following in zip(moves, [*moves[1:], None], strict=True):
        write, (row, column) = move.write, move.cell
        next_row = next_state(write) if next_state else None
        step = Step(write.time, row, column, None, next_row, write.line, write.scope, writes=[write])
        episodes[-1].append(Visit(step, row, column, next_row))
        if following is None:
            break
        has_gap = any(time in idle_times for time in range(write.time, following.write.time))
        has_jumped = next_row is not None and next_row != following.cell[0]
        if has_gap or has_jumped or following.write.loop != write.loop:
            step.ending = Ending.LEFT  # Whether the episode has really ended there, nothing says.
            episodes.append([])
    columns = {move.cell[1]: move.cell[1] for move in moves}
    return History(stretch, World(), tables, list(map(linked, episodes)), columns, False, has_world=False)
