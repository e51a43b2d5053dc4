"""Reads a table against a world's steps: which row belongs to an observation, and which column to
an action.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from checks.verification.judge.history import History, Visit, linked
from checks.verification.judge.recording import Episode, Label, Step, Stretch, Table, Write
from checks.verification.judge.rewards import is_reshaping
from checks.verification.judge.traced_entries import traced_entries
from checks.verification.judge.values import Layout, Values, defaults

# A reading of the keys may be wrong on a few steps, where a write changed nothing and so was not seen.
_AGREEMENT = 0.9


def histories(stretch: Stretch, tables: Sequence[Table]) -> Iterator[History]:
    """The ways to read these tables against the steps, likeliest first."""
    numbers = {table.number for table in tables}
    for default in defaults(tables[0], stretch):
        episodes = _training_episodes(stretch, numbers, default)
        if not episodes:
            continue
        reading = _Reading(episodes, numbers, default)
        values = [Values(table, stretch.writes[table.number], reading.layout, default) for table in tables]
        visits = [linked(reading.visits(episode)) for episode in episodes]
        history = History(stretch, episodes[0].world, values, visits, reading.columns, reading.is_direct)
        pairs = [(visit.step.reward, visit.step.own_reward) for visit in history.visits]
        used = [(paid, paid if own is None else own) for paid, own in pairs if paid is not None]
        if is_reshaping(used, history):
            reshaped = [linked([_with_own_reward(visit) for visit in episode]) for episode in visits]
            yield replace(history, episodes=reshaped, is_reshaped=True)
        yield history


def _with_own_reward(visit: Visit) -> Visit:
    step = visit.step
    return replace(visit, step=step if step.own_reward is None else replace(step, reward=step.own_reward))


def _moved_keys(write: Write, default: float) -> list[Label]:
    """A dict that makes an entry as it is read has not learned anything."""
    is_random_start = math.isnan(default)
    return [
        key for key, old, new in write.changes if old is not None or not (new == default or is_random_start)
    ]


def _training_episodes(stretch: Stretch, tables: set[int], default: float) -> list[Episode]:
    """Those in which the tables' own line ran, even to no effect, unless it also serves another table."""
    updates = [write for number in tables for write in stretch.writes[number] if _moved_keys(write, default)]
    times, lines = {write.time for write in updates}, {write.line for write in updates}
    others = [
        write for number, group in stretch.writes.items() if number not in (None, *tables) for write in group
    ]
    is_alone = bool(times) and not any(write.line in lines for write in others)
    if is_alone:
        first = min(times)
        times |= {write.time for write in stretch.writes[None] if write.line in lines and write.time > first}
    own = [
        e for e in stretch.episodes if any(write.time in times for step in e.steps for write in step.writes)
    ]
    if not (own and is_alone):
        return own
    # Before the first reward a table of zeros cannot move, though its visits are already being counted.
    start = own[0].steps[0]
    earlier = [e for e in stretch.episodes if e.steps[0].time < start.time and e.steps[0].line is start.line]
    is_zero = not any(value for number in tables for value in stretch.tables[number].start.values())
    return earlier + own if is_zero and not any(step.reward for e in earlier for step in e.steps) else own


class _Reading:
    """Learns which row belongs to an observation from the entry that moves after it."""

    def __init__(self, episodes: list[Episode], tables: set[int], default: float) -> None:
        self._tables, self._default = tables, default
        self._episodes = episodes
        at_once = traced_entries(episodes, self._keys) or self._immediate()
        pairings = [at_once, self._in_order(1), self._in_order(-1)]
        widths = sorted({1, len(episodes[0].steps[0].action) or 1})
        layouts = [Layout(width, first) for first in (False, True) for width in widths] + [Layout(0)]
        direct = max(layouts, key=self._directness)
        scores = {
            (i, layout): _consistency(pairs, layout) for i, pairs in enumerate(pairings) for layout in layouts
        }
        best, self.layout = max(scores, key=lambda choice: round(scores[choice], 1))
        if self.layout.width == 0:  # Any table of action values is also a consistent table of rows.
            consistent = [choice for choice in scores if choice[1].width and scores[choice] > _AGREEMENT]
            best, self.layout = consistent[0] if consistent else (best, self.layout)
        pairs = pairings[best]
        same = sum(step.state == self.layout.split(key)[0] for step, key in pairs)
        has_own_rows = (
            _consistency([(step, self.layout.split(key)[0]) for step, key in pairs], Layout(0)) > 0.8
        )
        is_learned = scores[best, self.layout] > _AGREEMENT and same < len(pairs) / 2 and has_own_rows
        self.is_direct = self._directness(direct) > _AGREEMENT and not (
            is_learned and self._is_discrete(pairs)
        )
        if pairs and same > _AGREEMENT * len(pairs):  # The entries that move are spelt like their steps.
            direct, self.is_direct = self.layout, True
        self.layout = direct if self.is_direct else self.layout
        self._rows = {step.time: self.layout.split(key)[0] for step, key in pairs}
        self._known = _mapping([(step.state, self._rows[step.time]) for step, _ in pairs if step.state])
        self.columns = self._columns(pairs)

    def _keys(self, write: Write) -> list[Label]:
        return _moved_keys(write, self._default) if write.table in self._tables else []

    def _immediate(self) -> list[tuple[Step, Label]]:
        """Each step with the first entry that moves after it."""
        pairs = []
        for step in (step for episode in self._episodes for step in episode.steps):
            keys = next(filter(None, map(self._keys, step.writes)), [])
            if len(keys) == 1:
                pairs.append((step, keys[0]))
        return pairs if self._is_usual(pairs) else []

    def _is_usual(self, pairs: list[tuple[Step, Label]]) -> bool:
        """Monte Carlo writes only after an episode's last step, and that may be for its first."""
        lasts = {episode.steps[-1].time for episode in self._episodes}
        return any(step.time not in lasts for step, _ in pairs) or all(
            len(e.steps) == 1 for e in self._episodes
        )

    def _in_order(self, direction: int) -> list[tuple[Step, Label]]:
        """The steps of an episode with its writes, where there is one for each step."""
        pairs: list[tuple[Step, Label]] = []
        for episode in self._episodes:
            keys = [key for step in episode.steps for write in step.writes for key in self._keys(write)]
            if len(keys) == len(episode.steps):
                pairs += zip(episode.steps, keys[::direction], strict=True)
        return pairs

    def _directness(self, layout: Layout) -> float:
        """The share of written rows that are observations."""
        hits: list[bool] = []
        seen: set[Label | None] = set()
        for episode in self._episodes[:60]:
            seen.update(label for step in episode.steps for label in (step.state, step.next_state))
            keys = {key for step in episode.steps for write in step.writes for key in self._keys(write)}
            hits += [layout.split(key)[0] in seen for key in keys]
        return sum(hits) / max(1, len(hits))

    def _is_discrete(self, pairs: list[tuple[Step, Label]]) -> bool:
        return len({step.state for step, _ in pairs}) < 0.8 * len(pairs)

    def _columns(self, pairs: list[tuple[Step, Label]]) -> dict[Label, Label]:
        actions = {step.action for episode in self._episodes for step in episode.steps}
        if self.layout.width == 0:
            return dict.fromkeys(actions, ())
        written = {
            self.layout.split(key)[1]
            for episode in self._episodes
            for step in episode.steps
            for write in step.writes
            for key in self._keys(write)
        }
        learned = _mapping([(step.action, self.layout.split(key)[1]) for step, key in pairs])
        if len(set(learned.values())) == len(learned) > 1 or not written <= actions:
            return learned
        return {action: action for action in actions}

    def visits(self, episode: Episode) -> list[Visit]:
        visits = []
        for step in episode.steps:
            if self.is_direct and step.state is not None:
                row: Label | None = step.state
            else:
                row = self._rows.get(step.time) or self._known.get(step.state)
            is_last = step is episode.steps[-1]
            next_row = (
                step.next_state if self.is_direct else self._known.get(step.next_state) if is_last else None
            )
            visits.append(Visit(step, row, self.columns.get(step.action), next_row))
        return visits


def _mapping(pairs: list[tuple[Any, Label]]) -> dict[Any, Label]:
    """Each first item that nearly always comes with the same second."""
    seen: dict[Any, Counter[Label]] = defaultdict(Counter)
    for first, second in pairs:
        seen[first][second] += 1
    commonest = {first: (*counts.most_common(1)[0], counts.total()) for first, counts in seen.items()}
    return {
        first: second for first, (second, count, total) in commonest.items() if count >= _AGREEMENT * total
    }


def _consistency(pairs: list[tuple[Step, Label]], layout: Layout) -> float:
    """How nearly each action has its own column or, for state values, each observation one row."""
    if not pairs or any(len(key) <= layout.width for _, key in pairs):
        return 0.0
    if layout.width == 0:
        rows = _mapping([(step.state, key) for step, key in pairs])
        return _AGREEMENT * sum(rows.get(step.state) == key for step, key in pairs) / len(pairs) + 0.01
    columns = _mapping([(step.action, layout.split(key)[1]) for step, key in pairs])
    if len(set(columns.values())) < max(2, len(columns)):
        return 0.0
    return sum(columns.get(step.action) == layout.split(key)[1] for step, key in pairs) / len(pairs)
