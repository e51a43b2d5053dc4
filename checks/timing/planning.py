"""How many planning updates a cycle can afford: how many fit in it, and how many pay."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from checks.labels import label_of
from checks.statistics import mean_interval
from harness.experiment import Experiment
from harness.orders import Phase
from mdps.arrays import Floats
from mdps.wording import counted, listed

PLANNING = "planning"


@dataclass(frozen=True)
class Allowance:
    """The answer for settings that differ only in their number of planning updates a step."""

    summary: str
    others: dict[str, object]
    """Their value of each other setting that varies."""
    room: int | None
    """The most that fit in a cycle. None if planning takes none of the actor's time, or a random amount."""
    best: int
    """Of those tried, the number that earned most while learning."""
    worse: tuple[int, ...]
    """Those that were shown to earn less than it, seed by seed."""


def room_for_planning(experiment: Experiment) -> int | None:
    timing = experiment.timing
    if timing.cycle is None or not timing.fixed or Phase.UPDATE not in timing.spent(experiment.order):
        return None
    if PLANNING not in experiment.parameters or timing.update == 0:
        return None
    return int(experiment.parameters[PLANNING] + (timing.cycle - experiment.busy) // timing.update)


def allowances(
    experiments: Sequence[Experiment],
    axes: Sequence[dict[str, object]],
    returns: Sequence[Floats],
    risk: float,
) -> Iterator[Allowance]:
    """`axes` has what sets each experiment apart, and `returns` its mean return on each seed."""
    groups: dict[tuple[tuple[str, object], ...], dict[int, int]] = {}
    for place, (experiment, varied) in enumerate(zip(experiments, axes, strict=True)):
        if varied.get(PLANNING) is not None and np.isfinite(returns[place]).all():
            others = tuple(item for item in varied.items() if item[0] != PLANNING)
            groups.setdefault(others, {})[experiment.parameters[PLANNING]] = place
    # The best is picked after the fact, so the risk must cover every pair that could have been compared.
    pairs = sum(len(group) * (len(group) - 1) // 2 for group in groups.values())
    for others, group in groups.items():
        earned = {count: returns[place] for count, place in sorted(group.items())}
        best = max(earned, key=lambda count: earned[count].mean())
        rest = [count for count in earned if count != best]
        worse = [count for count in rest if mean_interval(earned[best] - earned[count], risk / pairs).low > 0]
        experiment = experiments[group[best]]
        room = room_for_planning(experiment)
        sentences = [f"{label_of(dict(others))}:"] if others else []
        if room is not None:
            ticks = counted(experiment.timing.cycle or 0, "tick")
            updates = counted(room, "planning update")
            sentences.append(f"A cycle of {ticks} has room for {updates}, so no more were run.")
        sentences += _findings(best, float(earned[best].mean()), rest, worse)
        yield Allowance(" ".join(sentences), dict(others), room, best, tuple(worse))


def _findings(best: int, earned: float, rest: list[int], worse: list[int]) -> Iterator[str]:
    yield f"Of those tried, planning {best} earns most while learning ({earned:.4g})."
    if worse:
        yield f"Shown to earn less: {listed(worse, len(worse))}."
    if level := [count for count in rest if count not in worse]:
        yield f"Not told apart from it: {listed(level, len(level))}."
