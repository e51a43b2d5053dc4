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

Moment = Callable[[Visit, Visit], int]
"""When the table was read for a choice, given its step and the first of its episode."""


def at_the_step(visit: Visit, first: Visit) -> int:
    return visit.step.time


def before_the_last_update(visit: Visit, first: Visit) -> int:
    return (visit.before or visit).step.time


def when_the_episode_began(visit: Visit, first: Visit) -> int:
    return first.step.time


@dataclass(frozen=True)
class Choice:
    """`row` holds the actions that the world's mask allows."""

    visit: Visit
    action: Label
    row: Row
    best: list[Label]
    is_excused: bool
    """It is not the best, but its world may forbid the better ones: they were never tried."""
    is_fully_tried: bool

    @property
    def is_best(self) -> bool:
        return self.action in self.best

    @property
    def chance_of_other(self) -> float:
        """That a uniform draw is not among the best."""
        return 1 - len(self.best) / len(self.row)


def choices_of(history: History, tables: Sequence[Values], moment: Moment) -> Iterator[Choice]:
    """With the values of `tables` summed. A choice among equal values shows nothing, and is left out."""
    for episode in history.episodes:
        for visit in episode:
            if visit.row is None or visit.column is None:
                continue
            step, row = visit.step, _summed(tables, visit.row, moment(visit, episode[0]))
            if history.values.heeds_mask and step.mask:
                row = {action: value for action, value in row.items() if step.mask[action[0]]}
            if visit.column not in row or any(map(math.isnan, row.values())) or len(set(row.values())) == 1:
                continue
            tried = [a for a in row if any(table.has_moved((visit.row, a), step.time) for table in tables)]
            is_excused = not history.world.is_gym and all(row[a] <= row[visit.column] for a in tried)
            yield Choice(visit, visit.column, row, best_actions(row), is_excused, len(tried) == len(row))


def _summed(tables: Sequence[Values], row: Label, time: int) -> Row:
    first, *others = (table.row(row, time) for table in tables)
    if not others:
        return first
    return {
        action: value + sum(other.get(action, 0.0) for other in others) for action, value in first.items()
    }


def explorations(choices: Sequence[Choice]) -> int:
    """How many are surely not greedy."""
    return sum(not (choice.is_best or choice.is_excused) for choice in choices)


def measured_rate(choices: Sequence[Choice]) -> float:
    """The ε that would give this many actions that are not the best."""
    count = sum(not choice.is_best for choice in choices)
    return min(1.0, count / max(1e-9, sum(choice.chance_of_other for choice in choices)))


def explores_more(choices: Sequence[Choice], epsilons: Sequence[float]) -> bool:
    """Than ε allows, even if it explores among the other actions only."""
    return is_too_many(explorations(choices), epsilons)


def explores_less(choices: Sequence[Choice], epsilons: Sequence[float], *, knows_actions: bool) -> bool:
    """Where the world may forbid some actions, fewer of the draws can be others than the best."""
    share = 1.0 if knows_actions else 0.4
    chances = [
        share * epsilon * choice.chance_of_other for choice, epsilon in zip(choices, epsilons, strict=True)
    ]
    return is_too_few(sum(not choice.is_best for choice in choices), chances)


def explores_uniformly(choices: Sequence[Choice], epsilons: Sequence[float]) -> bool:
    """Whether the count is just that of a uniform draw with chance ε."""
    chances = [epsilon * choice.chance_of_other for choice, epsilon in zip(choices, epsilons, strict=True)]
    return not is_off(sum(not choice.is_best for choice in choices), chances)


def trend(choices: Sequence[Choice]) -> int:
    """-1 if exploration clearly falls from some early part of the run to the rest, 1 if it rises, else 0."""
    rate = measured_rate(choices)
    for part in 40, 10, 3:
        early = choices[: len(choices) // part]
        count, chances = (
            sum(not c.is_best for c in early),
            [rate * choice.chance_of_other for choice in early],
        )
        if is_off(count, chances, _NAMING_LEVEL):
            return -1 if count > sum(chances) else 1
    return 0


def is_blind(choices: Sequence[Choice]) -> bool:
    """Whether the other actions look like uniform draws, whatever the state and the values."""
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
            count = sum(not choice.is_best for choice in group)
            if is_off(count, [rate * choice.chance_of_other for choice in group], _NAMING_LEVEL):
                return False
    return not _favours(choices, lambda c: [a for a, value in c.row.items() if value == min(c.row.values())])


def reads_the_last_state(choices: Sequence[Choice], values: Values) -> bool:
    """Whether the actions that are not the best are mostly the best of the state before."""

    def best_before(choice: Choice) -> list[Label]:
        before = choice.visit.before
        return best_actions(values.row(before.row, before.step.time)) if before and before.row else []

    return _favours(choices, best_before, share=0.7)


def _favours(
    choices: Sequence[Choice], favourites: Callable[[Choice], list[Label]], share: float = 0.0
) -> bool:
    """Whether these make up more of the non-greedy actions than chance would, and than `share`."""
    pairs = [(c, set(favourites(c)) & set(c.row) - set(c.best)) for c in choices if not c.is_best]
    pairs = [(choice, own) for choice, own in pairs if 0 < len(own) < len(choice.row) - len(choice.best)]
    count = sum(choice.action in own for choice, own in pairs)
    chances = [len(own) / (len(choice.row) - len(choice.best)) for choice, own in pairs]
    return count > share * len(pairs) and is_too_many(count, chances, _NAMING_LEVEL)


def neglected_action(choices: Sequence[Choice]) -> Label | None:
    """An action that exploration never takes, or less than half as often as it should."""
    others = [choice for choice in choices if not choice.is_best]
    for action in dict.fromkeys(action for choice in others for action in choice.row):
        open_to = [choice for choice in others if action in choice.row and action not in choice.best]
        count = sum(choice.action == action for choice in open_to)
        share = 0.5 if count else 1.0
        if is_too_few(count, [share / (len(choice.row) - len(choice.best)) for choice in open_to]):
            return action
    return None
