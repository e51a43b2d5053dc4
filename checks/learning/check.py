"""From a log and its target policies to a verdict."""

import os
from collections.abc import Iterable, Mapping

import numpy as np

import mdps
from checks.learning.coverage import log_notes
from checks.learning.policies import BEST, target_policies
from checks.learning.results import Learning
from checks.learning.study import Study
from checks.verdicts import Progress, Verdict, worst
from harness.policies import PolicyLike
from harness.schedules import ScheduleLike, as_schedule
from mdps.errors import InputError, require_count, require_fraction, require_number
from mdps.logs import Log
from mdps.model import MDP
from mdps.wording import counted


def learn(
    log: Log | str | os.PathLike[str],
    gamma: float,
    *,
    policies: Iterable[PolicyLike] | Mapping[str, PolicyLike] = (BEST,),
    mdp: MDP | str | None = None,
    alpha: ScheduleLike | None = None,
    passes: int | None = None,
    tolerance: float | None = None,
    progress: Progress | None = None,
) -> Learning:
    """Learn each policy's action values: "best" by Q-learning, and any other by Expected SARSA.

    A policy is "best", "uniform", a file or a table. Without `passes`, the log is replayed until the
    values are within the tolerance. Without `alpha` too, batch updating takes over from online updates that
    would be slow. Nothing is random.
    """
    gamma = require_fraction("gamma", gamma)
    if passes is not None:
        require_count("passes", passes, 1, 10**9)
    if alpha is not None:
        as_schedule(alpha, "alpha", zero=False)
    if tolerance is not None and require_number("tolerance", tolerance) <= 0:
        raise InputError(f"tolerance must be a positive number, not {tolerance!r}")
    world = None if mdp is None else mdps.load(mdp)
    log = log if isinstance(log, Log) else mdps.load_log(log, world)
    if world and (world.states, world.actions) != (log.states, log.actions):
        raise InputError("the log and the MDP have different labels; load it with load_log(path, mdp)")

    study = Study(log, log.empirical_mdp(), world, gamma, alpha, passes, tolerance, progress)
    tables = target_policies(policies, log, world)
    targets = tuple(study.learned(name, policy) for name, policy in tables.items())
    verdict = worst(target.verdict for target in targets)
    outcome = "The values were learned." if verdict is Verdict.PASS else "Some values were not learned."
    coverage = f"{np.count_nonzero(log.counts):,} of {log.available.sum():,} state-action pairs"
    return Learning(
        verdict=verdict,
        summary=f"{outcome} The log has {counted(len(log), 'transition')}, covering {coverage}.",
        notes=tuple(log_notes(log, study.empirical, world)),
        gamma=gamma,
        transitions=len(log),
        states=log.states,
        actions=log.actions,
        counts=log.counts,
        uncovered=log.uncovered,
        targets=targets,
        log=log,
        mdp=world,
    )
