"""Where the reward in a target may come from: the world, or what the code has made of the world's reward."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product

from checks.verification.catalog import Entry, fault
from checks.verification.judge.explanation import REWARD_RESHAPED
from checks.verification.judge.history import History
from checks.verification.judge.recording import leaf
from checks.verification.judge.rules import Update

TOTAL_AS_REWARD = fault(
    "total-as-reward",
    "updates",
    "The target uses the episode's running total, not the step's reward.",
    "Use the reward that this step returned.",
)
_REWARD = re.compile(r"(?i)r\d?|r_.*|.*(rew|rwd|payoff|payout).*")
_TOTAL = re.compile(r"(?i).*(tot|sum|cum|episod|ep_|all|avg|mean|best|max|min).*")
_TRANSITION_KEYS: tuple[Callable[[Update], object], ...] = (
    lambda update: update.visit.next_row,
    lambda update: (update.cell, update.visit.next_row),
)
_MOST_GUESSES = 6  # numbers with other names, where no step gives the reward


@dataclass(frozen=True)
class Source:
    read: Callable[[Update], float]
    words: str = ""
    entry: Entry | None = None


def _paid(update: Update) -> float:
    return math.nan if update.visit.step.reward is None else update.visit.step.reward


PAID = Source(_paid)


def _variable(name: str) -> Callable[[Update], float]:
    return lambda update: update.scope.get(name, math.nan)


def sources(history: History, updates: Sequence[Update]) -> list[Source]:
    """Likeliest first."""
    scope = updates[len(updates) // 2].scope
    names = [name for name in reversed(list(scope)) if _REWARD.fullmatch(leaf(name))]
    own = [name for name in names if not _TOTAL.fullmatch(leaf(name))]
    if updates[0].visit.step.reward is None:
        return [*(Source(_variable(name)) for name in own), *_guesses(history, updates)]
    found = [PAID]
    for name in own:
        if is_reshaping([(_paid(update), update.scope.get(name, math.nan)) for update in updates], history):
            found.append(Source(_variable(name), f"It changes `{leaf(name)}`.", REWARD_RESHAPED))
    found += [
        Source(_variable(name), f"It is `{leaf(name)}`.", TOTAL_AS_REWARD)
        for name in names
        if name not in own
    ]
    found.append(Source(lambda update: max(-1.0, min(1.0, _paid(update))), "It clips them.", REWARD_RESHAPED))
    found.append(Source(lambda update: _sign(_paid(update)), "It keeps only their sign.", REWARD_RESHAPED))
    return found + [_scaled(factor) for factor in _factors(history)]


def _sign(number: float) -> float:
    return math.copysign(1.0, number) if number else 0.0


def _scaled(factor: float) -> Source:
    return Source(lambda update: factor * _paid(update), f"It scales them by {factor:.4g}.", REWARD_RESHAPED)


def _factors(history: History) -> list[float]:
    lines = [
        line for line in history.stretch.lines if line.computes and any(map(_REWARD.fullmatch, line.names))
    ]
    constants = sorted({constant for line in lines for constant in line.constants if constant > 0} - {1.0})
    return [factor for constant in constants[:3] for factor in (constant, 1 / constant)]


def is_reshaping(pairs: list[tuple[float, float]], history: History) -> bool:
    """On our probe it must keep the order of the rewards, or most of them.

    A real world may be shaped by state.
    """
    changed = sum(paid != used for paid, used in pairs)
    used_in_order = [used for _, used in sorted(pairs)]
    keeps_order = all(a <= b for a, b in pairwise(used_in_order)) and len(set(used_in_order)) > 1
    is_negated = all(used == -paid for paid, used in pairs)
    is_special_cased = changed < len(pairs) / 2
    return changed > 0 and not is_negated and (keeps_order or is_special_cased or not history.world.is_probe)


def _guesses(history: History, updates: Sequence[Update]) -> Iterator[Source]:
    writers = {update.line for update in updates if update.line}
    functions = {line.function for line in writers}
    nearby = [line for line in history.stretch.lines if line.function in functions and line.is_in_training]
    for constant in dict.fromkeys([-1.0, *(constant for line in writers for constant in line.constants)]):
        if any(abs(constant) in map(abs, line.constants) for line in nearby):
            yield Source(lambda _, constant=constant: constant)  # type: ignore[misc]
    read = [name for name in updates[-1].scope if any(leaf(name) in line.names for line in writers)]
    yield from (Source(_variable(name)) for name in read[:_MOST_GUESSES])


def by_transition(implied: Mapping[Update, float], precision: float, fewest: int) -> Iterator[Source]:
    """Sources that give each transition its implied reward, if that is the same each time."""
    for key, with_paid in product(_TRANSITION_KEYS, (False, True)):
        own: dict[object, float] = {}
        repeats = 0
        for update, reward in sorted(implied.items(), key=lambda pair: pair[0].visit.step.ending is not None):
            part = reward - _paid(update) if with_paid else reward
            is_repeat = key(update) in own and not update.visit.step.ending
            size = max(abs(update.old), abs(update.new), abs(reward))
            if not abs(own.setdefault(key(update), part) - part) <= precision * size and is_repeat:
                break
            repeats += is_repeat and update.new != update.old
        else:
            if repeats >= fewest and any(abs(part) > precision for part in own.values()):
                entry = None if next(iter(implied)).visit.step.reward is None else REWARD_RESHAPED
                yield Source(
                    partial(_own_reward, own, key, with_paid), "It has its own for each transition.", entry
                )


def _own_reward(
    own: Mapping[object, float], key: Callable[[Update], object], with_paid: bool, update: Update
) -> float:
    return own.get(key(update), math.nan) + (_paid(update) if with_paid else 0.0)
