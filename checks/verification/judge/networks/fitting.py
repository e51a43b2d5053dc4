"""Measures the weight that a loss's targets give to each reward and value, away from all endings.

Targets are linear in those numbers, so least squares gives the weights exactly or not at all.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from checks.verification.judge.networks.next_values import next_values
from checks.verification.judge.networks.recording import Loss, Row, Step, Training
from checks.verification.judge.networks.targets import Inputs, Reward, Term, paid

_SAMPLE = 160
SPARE_ROWS = 12
"""Beyond one for each weight. So many exact matches are no accident."""
_LEAST_SHARE, _FULL_SHARE = 0.7, 0.98  # Below the first there is no fit; above the second, none is better.
_USUAL_LENGTHS, _LONGEST_WINDOW = range(2, 11), 128


class Feature(NamedTuple):
    """A reward, value or target, `offset` steps after the row's own."""

    kind: str
    offset: int = 0

    def __str__(self) -> str:
        state = {0: "s", 1: "s'"}.get(self.offset, f"s after {self.offset} steps")
        other = "next target" if self.offset > 0 else "previous target"
        return {"reward": "r", "value": f"v({state})", "target": other, "constant": ""}[self.kind]


CONSTANT, OWN_VALUE = Feature("constant"), Feature("value", 0)
NEXT_TARGET, PREVIOUS_TARGET = Feature("target", 1), Feature("target", -1)


class Shape(NamedTuple):
    """Which numbers a target may depend on. A wide shape also has those that only a fault would read."""

    n: int
    carries: bool = False
    is_wide: bool = False
    is_mixed: bool = False
    is_backward: bool = False

    def features(self) -> list[Feature]:
        if self.is_backward:
            return [Feature("reward"), Feature("reward", -1), PREVIOUS_TARGET]
        offsets = range(-1, self.n + 1) if self.is_wide else range(self.n)
        features = [*(Feature("reward", offset) for offset in offsets), Feature("value", self.n)]
        features += [OWN_VALUE] if self.is_wide else []
        return [*features, NEXT_TARGET] if self.carries else features

    def window(self, row: Row, inputs: Inputs) -> dict[int, Step] | None:
        """The steps by their offsets, or None if one of them is at an ending or was not yet taken."""
        steps = {-1: row.step.previous, 0: row.step}
        for offset in range(1, self.n + 1):
            last = steps[offset - 1]
            steps[offset] = last and (last.neighbour if self.is_mixed else last.following)
        found = {offset: step for offset, step in steps.items() if step and not step.ending}
        if len(found) < len(steps):
            return None
        last_read = self.n if self.carries else self.n - 1
        return found if found[last_read].time < inputs.time(row) else None


@dataclass(frozen=True)
class Fit:
    inputs: Inputs
    shape: Shape
    weights: dict[Feature, float]
    rows: list[Row]
    """Those of the sample that it explains."""
    share: float

    def terms(self, row: Row) -> list[Term]:
        window = self.shape.window(row, self.inputs) or {}
        return [
            Term(1.0, weight, "")
            if feature == CONSTANT
            else Term(weight, _read(feature, row, window, self.inputs), str(feature))
            for feature, weight in self.weights.items()
        ]


def _read(feature: Feature, row: Row, window: dict[int, Step], inputs: Inputs) -> float:
    if feature.kind == "reward":
        return inputs.reward(window[feature.offset])
    if feature.kind == "target":
        return inputs.target(window[feature.offset].observation)
    return inputs.value(row, window[feature.offset - 1].next_observation)


def best_fits(training: Training, loss: Loss) -> list[Fit]:
    """The fits of the simplest shape that explains the most. They differ in their next values."""
    sources, best = next_values(training, loss), list[Fit]()
    readings = [
        [Inputs(loss, source, reward, is_per_rollout) for source in sources]
        for reward, is_per_rollout in product(_rewards(training), (False, True))
    ]
    for shape in _shapes(training):
        fits = [fit for alike in readings for fit in _fits(alike, shape)]
        if fits and (not best or max(fit.share for fit in fits) > best[0].share):
            best = sorted(fits, key=lambda fit: -fit.share)
        if best and best[0].share >= _FULL_SHARE:
            break
    return best


def _rewards(training: Training) -> list[Reward]:
    steps = [step for step in training.steps if not step.ending]
    rewards: list[Reward] = [paid]
    if sum(step.own_reward != step.reward for step in steps) > len(steps) / 50:
        rewards.append(lambda step: step.own_reward)
    if len({step.reward > 0 for step in steps}) > 1:
        rewards.append(lambda step: float(np.sign(step.reward)))
    return rewards


def _shapes(training: Training) -> Iterator[Shape]:
    named = {int(x) for x in training.numbers if x == int(x) and _USUAL_LENGTHS.stop <= x <= _LONGEST_WINDOW}
    windows = [Shape(n) for n in [*_USUAL_LENGTHS, *sorted(named)]]
    yield from (Shape(1), Shape(1, carries=True), *windows)
    yield Shape(1, is_backward=True)
    if training.world.is_vector:
        yield from (shape._replace(is_mixed=True) for shape in [Shape(1, carries=True), *windows])
    yield from (shape._replace(is_wide=True) for shape in [Shape(1), Shape(1, carries=True), *windows])


def _fits(alike: Sequence[Inputs], shape: Shape) -> Iterator[Fit]:
    """`alike` differ only in their next values, so the rest is read once."""
    first, features = alike[0], shape.features()
    rows = first.loss.rows
    candidates = rows[:: max(1, len(rows) // (4 * _SAMPLE))]
    clean = [(row, window) for row in candidates if (window := shape.window(row, first))]
    clean = clean[:: max(1, len(clean) // (_SAMPLE + len(features)))]
    if len(clean) < len(features) + SPARE_ROWS:
        return
    shared = {f: [_read(f, *each, first) for each in clean] for f in features if f.kind != "value"}
    for inputs in alike:
        columns = {
            f: np.array(shared.get(f) or [_read(f, *each, inputs) for each in clean]) for f in features
        }
        # A number that the code seldom computed is in none of its targets. A constant one needs no column.
        usable = {f: x for f, x in columns.items() if np.isfinite(x).mean() > 0.5 and np.nanstd(x) > 1e-12}
        for offered in usable, {**usable, CONSTANT: np.ones(len(clean))}:
            fit = _solved(inputs, shape, offered, [row for row, _ in clean])
            if fit:
                yield fit
            if fit and fit.share >= _FULL_SHARE:
                break


def _solved(
    inputs: Inputs, shape: Shape, columns: dict[Feature, NDArray[np.float64]], rows: list[Row]
) -> Fit | None:
    if not columns:
        return None
    numbers, targets = np.column_stack(list(columns.values())), np.array([row.target for row in rows])
    is_known = np.isfinite(numbers).all(axis=1) & np.isfinite(targets)
    numbers, kept = np.nan_to_num(numbers), is_known
    sizes = np.abs([row.prediction for row in rows])
    for share in 0.9, 0.8, _LEAST_SHARE, None:  # Set the worst rows aside, in case a few are special.
        if kept.sum() < len(columns) + SPARE_ROWS:
            return None
        weights = np.linalg.lstsq(numbers[kept], targets[kept], rcond=None)[0]
        errors = np.abs(numbers @ weights - targets)
        allowed = inputs.loss.precision * (np.abs(numbers) @ np.abs(weights) + sizes)
        is_right = is_known & (errors <= allowed)
        if share is None or is_right.sum() == is_known.sum():
            break
        kept = is_known & (errors <= np.quantile(errors[is_known], share))
    if is_right.sum() < _LEAST_SHARE * is_known.sum():
        return None
    effects = np.abs(numbers[is_right] * weights).mean(axis=0)
    idle = [f for f, effect in zip(columns, effects, strict=True) if effect < 10 * allowed[is_right].mean()]
    if idle and (
        simpler := _solved(inputs, shape, {f: x for f, x in columns.items() if f not in idle}, rows)
    ):
        return simpler
    # A row whose next step has no target cannot be judged. A missing next value counts against the fit.
    judged = np.isfinite(columns[NEXT_TARGET]).sum() if NEXT_TARGET in columns else len(rows)
    if is_right.sum() < _LEAST_SHARE * judged:
        return None
    explained = [row for row, right in zip(rows, is_right, strict=True) if right]
    return Fit(
        inputs, shape, dict(zip(columns, weights.tolist(), strict=True)), explained, len(explained) / judged
    )


def is_close(first: float, second: float) -> bool:
    """Whether two measured weights are the same. Discounts of 0.9999 and 1 must stay apart."""
    return math.isclose(first, second, rel_tol=5e-5)
