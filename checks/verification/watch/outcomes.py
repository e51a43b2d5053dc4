"""Which part of what `step` returns is which. Gym has two layouts, and people's own worlds have many."""

from __future__ import annotations

import re
from typing import Any, NamedTuple, Sequence

import numpy as np

from .labels import NUMBERS, label

_REWARD = re.compile(r"(?i)(.*_)?(r\d?|rew|rwd|.*reward.*|payout|payoff)_?(t|next|new)?")
_FLAG = re.compile(r"(?i).*(done|term|trunc|ended|finish|over).*|(is_?)?end")


class Layout(NamedTuple):
    """Places in the returned tuple. With no `state` places, the whole result is the next state."""

    state: tuple[int, ...] = ()
    reward: int | None = None
    terminated: int | None = None
    truncated: int | None = None
    info: int | None = None

    def next_state(self, result: Any) -> Any:
        if len(self.state) == 1:
            return result[self.state[0]]
        return tuple(result[place] for place in self.state) if self.state else result


def layout_of(result: Any, names: Sequence[str], state: Any, *, given_state: bool) -> Layout | None:
    """`names` are what the caller unpacks the result into. None if it is no transition."""
    if not isinstance(result, (tuple, list)) or len(result) < 2:
        return Layout() if given_state and _is_like(result, state) else None
    names = names if len(names) == len(result) else getattr(result, "_fields", [""] * len(result))
    flags = [place for place, part in enumerate(result) if _is_flag(part, names[place])]
    numbers = [place for place, part in enumerate(result) if isinstance(part, NUMBERS) and place not in flags]
    named = [place for place in numbers if _REWARD.fullmatch(names[place])]
    if not named and not flags and given_state and _is_like(result, state):
        return Layout()
    is_usual = 1 in numbers and (2 in flags or not isinstance(result[0], NUMBERS))
    reward = named[0] if named else 1 if is_usual else None
    rest = [place for place in range(len(result)) if place != reward and place not in flags]
    if not rest or (reward is None and not flags):
        return None
    last = len(result) - 1
    info = last if last > 2 and isinstance(result[last], dict) else None
    leading = tuple(place for place in rest if place == rest.index(place))  # as in `x, y, reward, done`
    is_five = len(result) == 5 and flags == [2, 3]
    return Layout(leading or (rest[0],), reward, flags[0] if flags else None, 3 if is_five else None, info)


def _is_flag(part: Any, name: str) -> bool:
    return isinstance(part, (bool, np.bool_)) or (isinstance(part, int) and bool(_FLAG.fullmatch(name)))


def _is_like(result: Any, state: Any) -> bool:
    kinds = [[isinstance(atom, str) for atom in label(value)] for value in (result, state)]
    return result is not None and not isinstance(result, (float, dict)) and kinds[0] == kinds[1]
