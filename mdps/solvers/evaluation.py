"""Partial evaluation of a policy: some sweeps over its rows, and a guess at where they are heading."""

from itertools import pairwise

import numpy as np

from mdps.arrays import Floats, Ints
from mdps.solvers.operators import MOST_STRIDES, SAMPLE, Backups

GAIN = 0.8  # A guess is taken if its step is at most this fraction of the last one.


def evaluate_partly(
    backups: Backups, v: Floats, choice: Ints, sweeps: int, enough: float
) -> tuple[Floats, int]:
    """v after about `sweeps` backups of the chosen rows, and their number. A step under `enough` ends it."""
    stride = max(1, round(sweeps / (MOST_STRIDES - 1)))
    if backups.in_place:
        stride += stride % 2  # Sweeps may go up and down in turn, and all strides must be alike.
    sample = slice(0, len(v) - 1, 1 + len(v) // SAMPLE)
    history, steps = backups.history[: 1 + min(max(2, round(sweeps / stride)), MOST_STRIDES)], []
    history[0] = v
    for before, after in pairwise(history):
        backups.follow(before, choice, stride, out=after)
        steps.append(_uneven_part(after[sample] - before[sample], backups))
        if abs(steps[-1]).max() < enough * stride:
            return after.copy(), stride * len(steps)
    guess = _extrapolate(backups, history, np.array(steps))
    return history[-1].copy() if guess is None else guess, stride * len(steps)


def _uneven_part(step: Floats, backups: Backups) -> Floats:
    """What is left of a step once the next backup of all rows has dealt with a common shift."""
    return step - step.sum() / len(step) if backups.leak else step


def _extrapolate(backups: Backups, history: Floats, steps: Floats) -> Floats | None:
    """Reduced rank extrapolation (Eddy, 1979): the mixture of the iterates whose own step is smallest.

    With the policy held fixed the backup is linear, so a mixture's step is the same mixture of the `steps`.
    The weights are fitted on a sample of the nodes, and then tried on them all. None if it gains nothing.
    """
    last, differences = steps[-1], steps[:-1] - steps[-1]
    products = np.einsum("in,jn->ij", differences, differences)  # BLAS would start threads.
    products[np.diag_indices_from(products)] *= 1 + 1e-10  # The steps are often all but parallel.
    try:
        weights = np.linalg.solve(products, -np.einsum("in,n", differences, last))
    except np.linalg.LinAlgError:
        return None
    weights = np.append(weights, 1 - weights.sum())
    if not abs(np.einsum("i,in", weights, steps)).max() < GAIN * abs(last).max():
        return None
    before, after = np.einsum("i,in", weights, history[:-1]), np.einsum("i,in", weights, history[1:])
    step, last = (_uneven_part(it[:-1], backups) for it in (after - before, history[-1] - history[-2]))
    return np.asarray(after) if abs(step).max() < GAIN * abs(last).max() else None
