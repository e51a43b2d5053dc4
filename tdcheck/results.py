"""The kinds of result that have a page and plots, and the parts of them that both show."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from mdps.arrays import Floats
from mdps.errors import InputError

if TYPE_CHECKING:
    from checks.claims.results import PairedRuns
    from checks.convergence.results import Convergence
    from checks.timing.results import Timeline


@cache
def _templates() -> dict[type, str]:
    """Imported here, since a command that writes no page should load only its own part of the library."""
    from checks import Claims, Comparison, Convergence, Learning, Sweep, Verification
    from checks.baseline.results import Baseline, Regression
    from checks.timing import Search
    from checks.verification import Grades
    from mdps.overview import Overview

    return {
        Overview: "solve.html",
        Convergence: "converge.html",
        Claims: "claims.html",
        Verification: "verify.html",
        Grades: "grades.html",
        Comparison: "timing.html",
        Search: "search.html",
        Learning: "learn.html",
        Sweep: "sweep.html",
        Regression: "regression.html",
        Baseline: "baseline.html",
    }


def showable(result: object) -> object:
    """The result as a command would give it. Anything that has no page is refused."""
    from mdps.overview import overview_of
    from mdps.solvers import Solution

    if isinstance(result, Solution):
        return overview_of(result)
    if not isinstance(result, tuple(_templates())):
        kinds = ", ".join(kind.__name__ for kind in (Solution, *_templates()))
        raise InputError(f"cannot show a {type(result).__name__}; give one of: {kinds}")
    return result


def template_of(result: object) -> str:
    return next(template for kind, template in _templates().items() if isinstance(result, kind))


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
    from checks.timing.sameness import timelines

    assert runs.parting is not None
    return timelines(runs.experiments, runs.labels, runs.traces, runs.parting)
