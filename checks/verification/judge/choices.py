"""Each action that a learner chose, beside the values that it could see when it chose."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from checks.verification.judge.frequencies import is_off, is_too_few, is_too_many
from checks.verification.judge.history import History, Visit
from checks.verification.judge.recording import Label
from checks.verification.judge.rules import best_actions
from checks.verification.judge.values import Row, Values

_NAMING_LEVEL = 1e-4  # for tests that only choose between two names of a fault


@dataclass(frozen=True)
class Choice:
    """`row` holds the allowed actions. Code may choose before its last update, or by an older policy."""

    visit: Visit
    action: Label
    row: Row
    best: list[Label]
    is_greedy_now: bool
    is_greedy_ever: bool
    """Under any view of the table that right code might have had."""
    was_greedy: bool
    had_chance_of_other: float
    """These two are as before the last update."""
    is_fully_tried: bool

    @property
    def chance_of_other(self) -> float:
        """That a uniform draw is not among the best."""
        return 1 - len(self.best) / len(self.row)


def choices_of(history: History, tables: Sequence[Values]) -> Iterator[Choice]:
    """With the values of `tables` summed. A choice among equal values shows nothing, and is left out."""
    heeds_mask = history.values.heeds_mask
    for episode in history.episodes:
        for visit in episode:
            if visit.row is None or visit.column is None:
                continue
            step = visit.step
            times = [step.time, visit.before.step.time if visit.before else step.time, episode[0].step.time]
            rows = [_summed(tables, visit.row, time) for time in times]
            if heeds_mask and step.mask:
                rows = [
                    {action: value for action, value in row.items() if step.mask[action[0]]} for row in rows
                ]
            row = rows[0]
            if visit.column not in row or any(map(math.isnan, row.values())) or len(set(row.values())) == 1:
                continue
            tried = [a for a in row if any(table.has_moved((visit.row, a), step.time) for table in tables)]
            if not history.world.is_gym and tried:  # Its own world may forbid some actions.
                rows += [{a: view[a] for a in {*tried, visit.column} if a in view} for view in rows]
            greedy = [visit.column in view and view[visit.column] >= max(view.values()) for view in rows]
            yield Choice(
                visit,
                visit.column,
                row,
                best_actions(row),
                greedy[0],
                any(greedy),
                greedy[1],
                1 - len(best_actions(rows[1])) / len(rows[1]) if not any(map(math.isnan, rows[1].values())) else 0.0,
                len(tried) == len(row),
            )


def _summed(tables: Sequence[Values], row: Label, time: int) -> Row:
    first, *others = (table.row(row, time) for table in tables)
    return {
        action: value + sum(other.get(action, 0.0) for other in others) for action, value in first.items()
    }


def explorations(choices: Sequence[Choice]) -> int:
    return sum(not choice.is_greedy_ever for choice in choices)


def measured_rate(choices: Sequence[Choice]) -> float:
    """The ε that would give this many actions that are not the best."""
    count = sum(not choice.is_greedy_now for choice in choices)
    return min(1.0, count / max(1e-9, sum(choice.chance_of_other for choice in choices)))


def explores_more(choices: Sequence[Choice], epsilons: Sequence[float]) -> bool:
    """Than ε allows, even if it explores among the other actions only."""
    return is_too_many(explorations(choices), epsilons)


def explores_less(choices: Sequence[Choice], epsilons: Sequence[float], *, knows_actions: bool) -> bool:
    """Where the world may forbid some actions, fewer of the draws can be others than the best."""
    share = 1.0 if knows_actions else 0.4
    now = [(not choice.is_greedy_now, choice.chance_of_other) for choice in choices]
    before = [(not choice.was_greedy, choice.had_chance_of_other) for choice in choices]
    for view in now, before:
        chances = [share * epsilon * chance for (_, chance), epsilon in zip(view, epsilons, strict=True)]
        if is_too_few(sum(is_other for is_other, _ in view), chances):
            return True
    return False


def trend(choices: Sequence[Choice]) -> int:
    """-1 if exploration clearly falls from some early part of the run to the rest, 1 if it rises, else 0."""
    rate = explorations(choices) / len(choices)
    for part in 40, 10, 3:
        early = choices[: len(choices) // part]
        if is_too_many(explorations(early), [rate] * len(early), _NAMING_LEVEL):
            return -1
        if is_too_few(explorations(early), [rate] * len(early), _NAMING_LEVEL):
            return 1
    return 0


def is_blind(choices: Sequence[Choice]) -> bool:
    """Whether the other actions are taken as a uniform draw would take them, whatever the state and values."""
    rate = measured_rate(choices)
    groupings: list[Callable[[Choice], Hashable]] = [
        lambda choice: choice.visit.row,
        lambda choice: choice.best[0],
        lambda choice: max(choice.row.values()) > 0,
    ]
    for grouping in groupings:
        groups = defaultdict(list)
        for choice in choices:
            groups[grouping(choice)].append(choice)
        for group in groups.values():
            count = sum(not choice.is_greedy_now for choice in group)
            if is_off(count, [rate * choice.chance_of_other for choice in group], _NAMING_LEVEL):
                return False
    others = [choice for choice in choices if not choice.is_greedy_now]
    worst = [[a for a, value in choice.row.items() if value == min(choice.row.values())] for choice in others]
    chances = [
        len(own) / (len(choice.row) - len(choice.best)) for choice, own in zip(others, worst, strict=True)
    ]
    count = sum(choice.action in own for choice, own in zip(others, worst, strict=True))
    return not is_off(count, chances, _NAMING_LEVEL)


def neglected_action(choices: Sequence[Choice]) -> Label | None:
    """An action that exploration takes far less often than the others."""
    others = [choice for choice in choices if not choice.is_greedy_ever]
    for action in dict.fromkeys(action for choice in others for action in choice.row):
        open_to = [choice for choice in others if action in choice.row and action not in choice.best]
        # Half the fair share allows for choices that an earlier view of the table excuses.
        chances = [0.5 / (len(choice.row) - len(choice.best)) for choice in open_to]
        if is_too_few(sum(choice.action == action for choice in open_to), chances):
            return action
    return None
