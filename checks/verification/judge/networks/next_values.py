"""The ways in which a program may value a next state, from the numbers that its own networks gave."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, permutations

from checks.verification.catalog import CATALOG, Entry
from checks.verification.judge.networks import faults
from checks.verification.judge.networks.recording import Head, Loss, Row, Training

Reading = Callable[[int, int, Row], float]
"""From an observation, the time before which it was evaluated, and the row whose target is being built."""

_MOST_HEADS = 6


@dataclass(frozen=True, eq=False)
class NextValue:
    learner: str
    description: str
    read: Reading
    heads: tuple[Head, ...]
    """Those whose values it passes on."""
    fault: Entry | None = None


def next_values(training: Training, loss: Loss) -> list[NextValue]:
    """The right ones come first, so they win a tie."""
    own = loss.head
    others = [head for head in training.heads.values() if head is not own and head.width == own.width]
    copies = [head for head in others if head.kind == own.kind and head.has_actions == own.has_actions]
    renewed = [Head([head.recorded for head in copies])] if len(copies) > 1 else []
    if own.width > 1:
        trained = [each.head for each in training.losses]
        return list(_action_values(own, [*copies[:_MOST_HEADS], *renewed], trained))
    learner = "critic" if own.has_actions else "gae"
    others.sort(key=lambda head: head.has_actions != own.has_actions)  # An actor's outputs come last.
    singles = [own, *others[:_MOST_HEADS], *renewed]
    found = [NextValue(learner, _scalar_name(head, own), _best(head), (head,)) for head in singles]
    for pair in combinations([own, *copies[:_MOST_HEADS]], 2):
        found.append(NextValue(learner, "the smaller of two critics' values", _smaller(*pair), pair))
    return found


def _scalar_name(head: Head, own: Head) -> str:
    if head.kind is None:
        return "a critic's value with another term added, such as an entropy"
    return "the value from the network that is trained" if head is own else "a second network's value"


def _action_values(online: Head, targets: list[Head], trained: list[Head]) -> Iterator[NextValue]:
    names = {head: "target" if head is not online else "online" for head in [*targets, online]}
    for head, name in names.items():
        yield NextValue("dqn", f"the {name} network's greatest value", _best(head), (head,))
    for target in targets:
        description = "the target network's value of the online network's best action"
        yield NextValue("double-dqn", description, _picked(online, target), (target,))
    for picker, valuer in permutations(names, 2):
        if valuer is online:  # With two networks that are both trained, either may pick.
            fault = None if picker in trained else faults.PICKS_WITH_WRONG_NETWORK
            description = "the online network's value of the other network's best action"
            yield NextValue("double-dqn", description, _picked(picker, valuer), (valuer,), fault)
        elif picker is online:
            description = "the target network's value of the best action at the state that was left"
            fault = CATALOG["double-picks-at-current-state"]
            yield NextValue(
                "double-dqn", description, _picked(picker, valuer, is_late=True), (valuer,), fault
            )
    for head in names:
        for description, read, fault in _slips(head):
            yield NextValue("dqn", description, read, (head,), fault)


def _slips(head: Head) -> Iterator[tuple[str, Reading, Entry]]:
    def of_action_taken(observation: int, before: int, row: Row) -> float:
        return head.values(observation, before, row.position)[row.column]

    def of_first_action(observation: int, before: int, row: Row) -> float:
        return head.values(observation, before, row.position)[0]

    def index_of_best(observation: int, before: int, row: Row) -> float:
        values = head.values(observation, before, row.position)
        return math.nan if math.isnan(values[0]) else values.index(max(values))

    def best_of_batch(observation: int, before: int, row: Row) -> float:
        return head.greatest_in_batch(observation, before)

    yield "the value of the action just taken", of_action_taken, CATALOG["max-over-one-action"]
    yield "the first action's value", of_first_action, CATALOG["max-over-one-action"]
    yield "the best action's index", index_of_best, CATALOG["argmax-as-value"]
    yield "the greatest value in the batch", best_of_batch, faults.MAX_OF_WHOLE_BATCH


def _best(head: Head) -> Reading:
    return lambda observation, before, row: max(head.values(observation, before, row.position))


def _smaller(first: Head, second: Head) -> Reading:
    def read(observation: int, before: int, row: Row) -> float:
        values = [head.values(observation, before, row.position)[0] for head in (first, second)]
        return math.nan if any(map(math.isnan, values)) else min(values)

    return read


def _picked(picker: Head, valuer: Head, *, is_late: bool = False) -> Reading:
    def read(observation: int, before: int, row: Row) -> float:
        scores = picker.values(row.observation if is_late else observation, before, row.position)
        if math.isnan(scores[0]):
            return math.nan
        return valuer.values(observation, before, row.position)[scores.index(max(scores))]

    return read
