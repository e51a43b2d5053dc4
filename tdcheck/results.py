"""The kinds of result that have a page and plots, and the parts of them that both show."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from mdps.arrays import Floats
from mdps.errors import InputError

if TYPE_CHECKING:
    from checks.claims.results import PairedRuns
    from checks.convergence.check import Convergence
    from checks.laboratory.results import Timeline
    from mdps.solvers import Solution

# By name, because importing every class would load every part of the library.
KINDS = {
    "Overview": "solve",
    "Convergence": "converge",
    "Claims": "claims",
    "Verification": "verify",
    "Comparison": "timing",
    "Search": "search",
    "Learning": "learn",
    "Sweep": "sweep",
    "Regression": "regression",
    "Baseline": "baseline",
}


def recognized(result: object) -> tuple[str, object]:
    """The kind of a result, and the result as a command would give it."""
    name = type(result).__name__
    if name == "Solution":
        from mdps.overview import overview_of

        return "solve", overview_of(cast("Solution", result))
    if name not in KINDS:
        raise InputError(f"cannot show a {name}; give one of: Solution, {', '.join(KINDS)}")
    return KINDS[name], result


def entry_errors(result: Convergence) -> Floats:
    """[seed, entry...]: the distance from the limit; NaN if not judged, and infinite if diverged."""
    assert result.goal is not None and result.estimates is not None
    with np.errstate(over="ignore", invalid="ignore"):
        errors = abs(result.estimates - result.goal.limit.values)
    errors[np.isnan(errors)] = np.inf
    errors[:, ~result.goal.judged] = np.nan
    return np.asarray(errors)


def parted(runs: PairedRuns) -> list[Timeline]:
    """The events of a claim's two runs around their parting."""
    from checks.laboratory.sameness import timelines

    assert runs.parting is not None
    return timelines(runs.experiments, runs.labels, runs.traces, runs.parting)
