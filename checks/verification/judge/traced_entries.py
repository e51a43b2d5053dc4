"""Picks out each step's own entry, where eligibility traces move many at once."""

import math
from collections.abc import Callable, Sequence

from checks.verification.judge.recording import Episode, Label, Step, Write

_FEWEST = 10
_USUALLY, _NEARLY_ALL = 0.8, 0.95


def traced_entries(
    episodes: Sequence[Episode], keys: Callable[[Write], list[Label]]
) -> list[tuple[Step, Label]]:
    """Every trace decays alike but the step's own, so that entry's change grows most since the last step.

    `keys` gives the entries that a write moves. The result is empty unless they move as traces make them.
    """
    pairs, spelt = [], []
    spreading = carried = 0
    for episode in episodes:
        earlier: dict[Label, float] = {}
        for step in episode.steps:
            changes = _changes(step, keys)
            if len(changes) > 1 and earlier:
                spreading += 1
                is_once_each = sum(len(keys(write)) for write in step.writes) <= len(changes) + 1
                carried += is_once_each and len(changes.keys() - earlier.keys()) <= 1
            if changes:
                growth = {
                    key: size / earlier[key] if key in earlier else math.inf for key, size in changes.items()
                }
                own = max(changes, key=lambda key: (growth[key], changes[key]))
                pairs.append((step, own))
                names = [(*(step.state or ()), *step.action), step.state]
                spelt += [(step, key) for key in names if key is not None and key in changes][:1]
            earlier = changes
    if carried < max(_FEWEST, _USUALLY * spreading):
        return []
    # Keys that are spelt like their steps are surer: true online traces correct the step's own entry.
    return spelt if len(spelt) > _NEARLY_ALL * len(pairs) else pairs


def _changes(step: Step, keys: Callable[[Write], list[Label]]) -> dict[Label, float]:
    sizes = {}
    for write in step.writes:
        if moved := set(keys(write)):
            sizes.update({key: abs(new - (old or 0.0)) for key, old, new in write.changes if key in moved})
    return {key: size for key, size in sizes.items() if size}
