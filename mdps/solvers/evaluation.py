"""Partial evaluation of a policy: some sweeps over its rows, and a guess at where they are heading."""

import numpy as np

from mdps.arrays import Floats, Ints
from mdps.solvers.operators import SAMPLE, Backups

STRIDES = 6  # The sweeps are made in this many groups, which can cancel five slow modes of the error.
GAIN = 0.8  # A guess is taken if its step is at most this fraction of the last one.


def evaluate_partly(
    backups: Backups, v: Floats, choice: Ints, sweeps: int, enough: float
) -> tuple[Floats, int]:
    """v after about `sweeps` backups of the chosen rows, and their number. A step under `enough` ends it."""
    stride = max(1, round(sweeps / STRIDES))
    if backups.in_place:
        stride += stride % 2  # Sweeps may go up and down in turn, and all strides must be alike.
    sample = slice(0, len(v) - 1, 1 + len(v) // SAMPLE)
    history, steps = [v], []
    for _ in range(max(2, round(sweeps / stride))):
        history.append(backups.follow(history[-1], choice, stride))
        steps.append(_uneven_part(history[-1][sample] - history[-2][sample], backups))
        if abs(steps[-1]).max() < enough * stride:
            return history[-1], stride * len(steps)
    return _extrapolate(backups, history, np.array(steps)), stride * len(steps)


def _uneven_part(step: Floats, backups: Backups) -> Floats:
    """What is left of a step once the next backup of all rows has dealt with a common shift."""
    return step - step.sum() / len(step) if backups.leak else step


def _extrapolate(backups: Backups, history: list[Floats], steps: Floats) -> Floats:
    """Reduced rank extrapolation (Eddy, 1979): the mixture of the iterates whose own step is smallest.

    With the policy held fixed the backup is linear, so a mixture's step is the same mixture of the `steps`.
    The weights are fitted on a sample of the nodes, and then tried on them all.
    """
    last, differences = steps[-1], steps[:-1] - steps[-1]
    products = np.einsum("in,jn->ij", differences, differences)  # BLAS would start threads.
    products[np.diag_indices_from(products)] *= 1 + 1e-10  # The steps are often all but parallel.
    try:
        weights = np.linalg.solve(products, -np.einsum("in,n", differences, last))
    except np.linalg.LinAlgError:
        return history[-1]
    weights = np.append(weights, 1 - weights.sum())
    if not abs(np.einsum("i,in", weights, steps)).max() < GAIN * abs(last).max():
        return history[-1]
    iterates = np.array(history)
    before, after = np.einsum("i,in", weights, iterates[:-1]), np.einsum("i,in", weights, iterates[1:])
    step, last = (_uneven_part(it[:-1], backups) for it in (after - before, history[-1] - history[-2]))
    return np.asarray(after) if abs(step).max() < GAIN * abs(last).max() else history[-1]
