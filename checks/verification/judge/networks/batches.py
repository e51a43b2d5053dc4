"""Targets that depend on the whole batch: normalised returns, and normalised or stale advantages."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from checks.verification.judge.networks import faults
from checks.verification.judge.networks.recording import Loss, Row
from checks.verification.judge.networks.targets import Term, example
from checks.verification.results import Finding, finding

_LEAST_ROWS = 6
_RESTORED_PRECISION = 5e-4  # Undoing the shift divides by 1 - γ.


def _rollouts(loss: Loss) -> list[list[Row]]:
    rows = defaultdict(list)
    for row in [*loss.rows, *loss.false_steps]:
        rows[row.rollout_time].append(row)
    return [each for each in rows.values() if len(each) >= _LEAST_ROWS]


def _are_standardised(batches: list[list[float]]) -> bool:
    """With mean 0 and deviation 1, by either formula. A few of a batch's rows may not have been matched."""

    def is_standard(batch: list[float]) -> bool:
        slack = 0.01 if len(batch) < 100 else 0.05
        return bool(
            abs(np.mean(batch)) < slack and min(abs(np.std(batch, ddof=d) - 1) for d in (0, 1)) < slack
        )

    return sum(map(is_standard, batches)) > len(batches) / 2


def _old_value(loss: Loss, row: Row) -> float:
    return loss.head.values(row.observation, min(row.rollout_time, row.time), row.position)[row.column]


def misbuilt_returns(loss: Loss) -> Finding | None:
    rollouts = _rollouts(loss)
    advantages = [[row.target - _old_value(loss, row) for row in rows] for rows in rollouts]
    if not rollouts:
        return None
    if all(abs(advantage) < 1e-6 for advantage in advantages[0]):
        entry, story = faults.STALE_ADVANTAGES, "Every target of the first rollout is the old value itself."
    elif _are_standardised(advantages):
        entry, story = (
            faults.NORMALISED_ADVANTAGES,
            "Less the old values, the targets have mean 0 and deviation 1.",
        )
    else:
        return None
    row = rollouts[0][0]
    terms = [Term(1.0, _old_value(loss, row), "v(s)"), Term(1.0, advantages[0][0], "advantage")]
    return finding(entry, example=example(row, story, None, terms))


def restored(loss: Loss) -> Loss | None:
    """The loss with its returns as they were before each batch of them was normalised, if they were."""
    rollouts = _rollouts(loss)
    if not _are_standardised([[row.target for row in rows] for rows in rollouts]):
        return None
    rows = [row for batch in rollouts for row in _restored_batch(batch)]
    return replace(loss, rows=rows, false_steps=[], precision=_RESTORED_PRECISION)


def _restored_batch(rows: list[Row]) -> list[Row]:
    """If G = (R - μ) / σ and R_t = r_t + γ R_{t+1}, then G_t = r_t / σ - μ (1 - γ) / σ + γ G_{t+1}."""
    targets = {row.observation: row.target for row in rows}
    inner = [row for row in rows if not row.step.ending and row.step.next_observation in targets]
    if len(inner) < _LEAST_ROWS - 1:
        return []
    numbers = [[row.step.reward, 1.0, targets[row.step.next_observation]] for row in inner]
    scale, shift, gamma = np.linalg.lstsq(numbers, [row.target for row in inner], rcond=None)[0].tolist()
    if math.isclose(gamma, 1, abs_tol=1e-4) or scale < 1e-6:
        return []
    return [replace(row, target=(row.target - shift / (1 - gamma)) / scale) for row in rows]
