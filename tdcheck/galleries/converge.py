"""The plots of a convergence check, and of the claims."""

import numpy as np

from checks.claims.results import Claims
from checks.convergence.results import Convergence
from tdcheck.galleries.plot import Plots
from tdcheck.galleries.shared import error_map_plot, error_plot, parting_plot, visits_plot
from tdcheck.results import entry_errors, parted


def converge_plots(result: Convergence) -> Plots:
    if not result.curve or result.goal is None or result.visits is None:
        return
    yield "error", error_plot(result, "Error against steps")
    mdp = result.experiment.seen
    errors, against = entry_errors(result).max(axis=0), "in any seed"
    if result.goal.outsized.any():
        errors = np.where(result.goal.outsized, errors * result.goal.tolerance / result.goal.allowed, errors)
        against += ", with those of far larger values scaled down as their tolerance is scaled up"
    yield "error-map", error_map_plot(mdp, errors, result.goal.tolerance, against)
    yield "visits", visits_plot(mdp, np.where(result.goal.judged, result.visits, np.nan), "mean updates")


def claims_plots(result: Claims) -> Plots:
    for claim in result.claims:
        for number, evidence in enumerate(claim.evidence, start=1):
            if evidence.convergence is not None and evidence.convergence.curve:
                yield f"{claim.id}/{number}", error_plot(evidence.convergence, evidence.statement)
            elif evidence.comparison and evidence.comparison.parting:
                yield f"{claim.id}/{number}", parting_plot(parted(evidence.comparison))
