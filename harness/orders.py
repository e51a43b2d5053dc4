"""The order of a step's four phases, as data."""

import re
from dataclasses import dataclass, field
from enum import StrEnum

from mdps.errors import InputError, require_count, unknown

MAX_LAG = 1_000_000  # steps; the compiled engine sets aside room for each


class Phase(StrEnum):
    OBSERVE = "observe"
    CHOOSE = "choose"
    ACT = "act"
    UPDATE = "update"


ORDERS = {
    "textbook": "update-first, or choose-first for a rule that needs the next action",
    "update-first": "observe update choose act",
    "choose-first": "observe choose update act",
    "act-first": "observe choose act update",
    "after-next-choice": "observe choose update(1) act",
    "episode-end": "observe choose act update(end)",
}


@dataclass(frozen=True)
class Order:
    """The phases from one observation to the next.

    `update` is for the transition that the observation completed, or for the one `lag` steps before it.
    A lag of None holds every update until the episode ends.
    """

    phases: tuple[Phase, ...]
    lag: int | None = 0
    name: str = field(default="", compare=False)

    def precedes(self, a: Phase, b: Phase) -> bool:
        return self.phases.index(a) < self.phases.index(b)

    def __str__(self) -> str:
        return self.name


def as_order(given: str, needs_next_action: bool) -> Order:
    """A name from `ORDERS`, or the four phases in any rotation. An order that cannot run is refused."""
    name = str(given).strip().lower().replace("_", "-")
    if name == "textbook":
        name = "choose-first" if needs_next_action else "update-first"
    words = re.split(r"\s*(?:->|[,>\s])\s*", ORDERS.get(name, name))
    if len(words) == 1:
        raise InputError(
            f"{unknown('order', given, ORDERS)}, or list the phases: 'observe choose act update(2)'"
        )
    lag: int | None = 0
    for place, word in enumerate(words):
        if held := re.fullmatch(r"update\((end|[+-]?\d{1,20})\)", word):
            words[place], lag = "update", None if held[1] == "end" else int(held[1])
        elif word not in tuple(Phase):
            raise unknown("phase", word, [*map(str, Phase), "update(k)", "update(end)"])
    if sorted(words) != sorted(Phase):
        raise InputError(f"order {given!r} must have each of observe, choose, act and update exactly once")
    first = words.index(Phase.OBSERVE)
    order = Order(tuple(map(Phase, words[first:] + words[:first])), lag, name)
    if lag is not None and lag < 0:
        raise InputError(
            f"order {given!r} updates a pair before its reward and next state have been observed"
        )
    require_count("the number of steps that an update is held back", lag or 0, 0, MAX_LAG)
    if order.precedes(Phase.ACT, Phase.CHOOSE):
        raise InputError(
            f"order {given!r} acts on an observation before choosing; for late actions, set a delay"
        )
    if needs_next_action and lag == 0 and order.precedes(Phase.UPDATE, Phase.CHOOSE):
        raise InputError(
            f"order {given!r} updates before choosing, but this rule's target needs the next action"
        )
    return order
