"""The convergence check.

Pass: with confidence 1 - risk, at least 90% of seeds meet the criterion. Fail: the updates are shown to be
wrong, or an agent settles at a rival limit by that same test. Anything else is inconclusive.
"""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import get_args

from checks.convergence.course import Course
from checks.convergence.criteria import Criterion, JudgedTable, PolicyGoal, PolicyLoss, learns_control
from checks.convergence.diagnosis import Advice
from checks.convergence.results import Convergence
from checks.convergence.trial import Trial
from checks.convergence.verdict import verdict_of
from checks.defaults import with_defaults, with_restarts
from checks.limits import Limit, exact_limit, has_random_targets, obstacle
from checks.repeat import repeat_command, settings_of
from checks.statistics import RISK
from checks.tolerance import goal_of
from checks.updates import check_updates, fixed_rivals
from checks.verdicts import Note, Progress, Verdict
from harness.experiment import Experiment
from harness.runs import MAX_SEEDS, WORTH_COMPILING, Engine, require_engine, why_simpy
from mdps.errors import InputError, require_count, unknown

MOST_STEPS, MOST_BUDGET = 10**15, 10**18  # so that no count overflows 64 bits


def converge(
    experiment: Experiment,
    *,
    steps: int | None = None,
    seeds: int | None = None,
    seed: int = 0,
    engine: Engine = "auto",
    criterion: Criterion = "values",
    tolerance: float | None = None,
    table: JudgedTable | None = None,
    risk: float = RISK,
    limit: Limit | None = None,
    budget: int | None = None,
    options: Collection[str] | None = None,
    progress: Progress | None = None,
) -> Convergence:
    """Judge a learner against the limit that its settings imply, or against `limit`.

    Whatever is given is run as given. Without `steps`, a few other seeds find how long a run must be, within
    a `budget` of steps over all seeds; as they are not the ones judged, that costs no confidence. `options`
    are the command-line options that advice may name; by default, all of `tdcheck converge`.
    """
    _require_valid(experiment, steps, seeds, seed, budget, criterion, table, tolerance, risk)
    if engine != "auto":  # To settle "auto" would compile a rule that may be refuted without a run.
        require_engine(experiment, engine)
    asked: dict[str, object] = {
        "steps": steps,
        "seeds": seeds,
        "criterion": None if criterion == "values" else criterion,
        "tolerance": tolerance,
        "table": table,
        "budget": budget,
        "seed": seed,
        "engine": None if engine == "auto" else engine,
    }
    given, blocked = experiment, obstacle(experiment)
    if not blocked:
        experiment = with_defaults(experiment)
    result = Convergence(
        verdict=Verdict.INCONCLUSIVE,
        summary="There is no exact limit to judge against.",
        seed=seed,
        confidence=1 - risk,
        experiment=experiment,
        criterion=criterion,
    )
    exact = blocked or limit or exact_limit(experiment)
    if isinstance(exact, Note):
        return _described(replace(result, notes=(exact,)), given, asked)

    # How an agent treats a time limit counts against it only if the user's own settings have one.
    with_own_time_limit = experiment.changed(time_limit=given.given_time_limit)
    updates = check_updates(with_own_time_limit, exact, seed, risk)
    by_policy, checked = criterion == "policy", updates.verdict is Verdict.PASS
    if steps is None and updates.verdict is not Verdict.FAIL:
        may_truncate = checked or experiment.learner.agent is None
        experiment = with_defaults(with_restarts(with_own_time_limit, may_truncate=may_truncate))
    goal = goal_of(experiment, exact, None if by_policy else tolerance, updates_checked=checked)
    policy_goal = PolicyGoal(experiment, tolerance) if by_policy else None
    result = replace(result, experiment=experiment, limit=exact.name, goal=goal, rivals=goal.rivals)
    result = replace(result, tolerance=(policy_goal or goal).tolerance)
    if updates.verdict is Verdict.FAIL:
        notes = (*updates.notes, *fixed_rivals(experiment, goal.rivals, seed))
        result = replace(result, verdict=Verdict.FAIL, summary=updates.summary, notes=notes)
        if steps is None:
            return _described(result, given, asked)

    averaged = table == "average" if table else steps is None or experiment.alpha.final > 0
    trial = Trial(experiment, goal, policy_goal, averaged, checked, seed, engine, risk, progress)
    alpha_is_open = given.learner.agent is not None and given.learner.alpha is None and steps is None
    if alpha_is_open and has_random_targets(experiment, exact):
        trial.experiment = experiment.changed(alpha=trial.quickest_alpha(seeds, budget))
    course = trial.run(steps, seeds, budget)
    if result.verdict is not Verdict.FAIL:
        advice = Advice(options, course.runs.steps, out_of_budget=course.runs.steps == trial.longest)
        verdict, summary, notes = verdict_of(trial, course, advice)
        result = replace(result, verdict=verdict, summary=summary, notes=notes)
    long = steps is None or steps * course.runs.seeds >= WORTH_COMPILING
    if long and engine == "auto" and not experiment.learner.agent and (reason := why_simpy(experiment)):
        slower = Note("not-compiled", f"It ran in SimPy, which is far slower, because {reason}.")
        result = replace(result, notes=(*result.notes, slower))
    return _described(_with_evidence(result, trial, course), given, asked)


def _described(result: Convergence, given: Experiment, asked: dict[str, object]) -> Convergence:
    """With the settings that were run, which of them the check chose, and the command that repeats it."""
    settings, before = settings_of(result.experiment), settings_of(given)
    return replace(
        result,
        settings=settings,
        chosen=tuple(name for name in settings if settings[name] != before.get(name)),
        replay=repeat_command("converge", result.experiment, **asked),
    )


def _with_evidence(result: Convergence, trial: Trial, course: Course) -> Convergence:
    arrived = trial.arrived(course)
    return replace(
        result,
        experiment=trial.experiment,
        engine=course.runs.engine,
        seeds=course.runs.seeds,
        steps=course.runs.steps,
        averaged=course.averaged,
        within=int(arrived.sum()),
        coverage=trial.coverage(course, arrived),
        error=float(trial.goal.errors(course.estimates).max()),
        loss=_policy_loss(trial, course),
        band=course.band if trial.experiment.alpha.final else None,
        curve=tuple(course.curve),
        estimates=course.estimates,
        visits=course.visits.mean(axis=0),
    )


def _policy_loss(trial: Trial, course: Course) -> PolicyLoss | None:
    if not learns_control(trial.experiment):
        return None
    try:
        return (trial.policy_goal or PolicyGoal(trial.experiment)).summary(course.estimates)
    except InputError:  # At γ = 1, q_ε can be finite though q* is not.
        return None


def _require_valid(
    experiment: Experiment,
    steps: int | None,
    seeds: int | None,
    seed: int,
    budget: int | None,
    criterion: Criterion,
    table: JudgedTable | None,
    tolerance: float | None,
    risk: float,
) -> None:
    if not isinstance(experiment, Experiment):
        raise InputError(f"expected an Experiment(mdp, learner, gamma), not a {type(experiment).__name__}")
    require_count("seed", seed, 0, 2**64)
    counts = ("steps", steps, MOST_STEPS), ("seeds", seeds, MAX_SEEDS), ("budget", budget, MOST_BUDGET)
    for name, value, most in counts:
        if value is not None:
            require_count(name, value, 1, most)
    if tolerance is not None and not 0 < tolerance < math.inf:
        raise InputError(f"tolerance must be a positive number, not {tolerance!r}")
    if not 0 < risk < 1:
        raise InputError(f"risk must be between 0 and 1, not {risk!r}")
    if criterion not in get_args(Criterion):
        raise unknown("criterion", criterion, get_args(Criterion))
    if table is not None and table not in get_args(JudgedTable):
        raise unknown("table", table, get_args(JudgedTable))
    if criterion == "policy" and not learns_control(experiment):
        raise InputError(
            f"this {experiment.rule.name} learns the values of a given policy, so it has no policy to judge"
        )
