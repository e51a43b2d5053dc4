"""The events of a run, and where two runs part."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple, TypeAlias

KINDS = {
    "agent": ("observe", "choose", "act", "update", "overrun"),
    "learner": ("learn", "write", "sync", "overflow"),
    "world": ("deliver", "overtaken", "drop", "move"),
}
ARRIVALS = ("deliver", "overtaken", "drop")
"""Every action that is sent ends in one of these, whose duration is its reaction time."""
MAX_EVENTS = 15_000_000  # in one run; about two gigabytes


class Event(NamedTuple):
    """Something that happened in the event loop. A field that does not apply is None.

    kind       who      what
    observe    agent    took in `state`, and the `reward` for its last action
    choose     agent    chose `action` in `state`
    act        agent    sent `action`
    update     agent    handed on the transition from `state` and `action`
    overrun    agent    was busy, and passed over an observation of `state` for a newer one
    learn      learner  behind a queue, worked through the transition from `state` and `action`
    write      learner  set the entry for `state` and `action` to `value`
    sync       learner  refreshed the actor's table
    overflow   learner  lost the transition from `state` and `action` out of a full queue
    deliver    world    received `action`; `duration` is the reaction time
    overtaken  world    ignored `action`, having received a later one
    drop       world    ignored `action`, whose episode had ended
    move       world    went from `state` under `action` to `next_state`, paying `reward`

    In `move` and `overrun` a state is the world's; elsewhere it is the one that the agent sees.
    """

    tick: int
    """When it took effect. It began `duration` ticks before."""
    kind: str
    episode: int
    duration: int = 0
    state: int | None = None
    action: int | None = None
    reward: float | None = None
    next_state: int | None = None
    value: float | None = None

    @property
    def who(self) -> str:
        return next(who for who, kinds in KINDS.items() if self.kind in kinds)


Trace: TypeAlias = Sequence[Event]


@dataclass(frozen=True)
class Parting:
    """The first choice or table write on which two runs disagree."""

    kind: str
    number: int
    """It is the run's number-th event of that kind, counting from 1."""
    left: int | None
    """Its place in the left trace; None if that run has no such event."""
    right: int | None


def first_difference(left: Trace, right: Trace, queued: int = 0) -> Parting | None:
    """None if the k-th choices and the k-th writes are bit-identical for every k. Ticks are not compared.

    One run may stop with updates still pending, so writes of the unfinished last episode are compared only as
    far as both runs got. A learner's queue outlives episodes, so `queued` more writes may be missing.
    """
    found = []
    for kind, excused in (("choose", 0), ("write", queued)):
        places = [
            [place for place, event in enumerate(trace) if event.kind == kind] for trace in (left, right)
        ]
        for number, (i, j) in enumerate(zip_longest(*places), start=1):
            if i is None or j is None:
                extra, other = (left[i], right) if j is None else (right[j], left)
                if (
                    abs(len(places[0]) - len(places[1])) > excused
                    and other
                    and extra.episode < other[-1].episode
                ):
                    found.append(Parting(kind, number, i, j))
                break
            if _content(left[i]) != _content(right[j]):
                found.append(Parting(kind, number, i, j))
                break
    return min(found, key=lambda parting: len(left) if parting.left is None else parting.left, default=None)


def _content(event: Event) -> tuple[object, ...]:
    return event.state, event.action, None if event.value is None else float(event.value).hex()
