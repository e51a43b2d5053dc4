"""From the seeds that were run to a verdict, in words."""

from collections.abc import Iterator

from checks.convergence.course import Course
from checks.convergence.diagnosis import Advice, band_note, shortfalls
from checks.convergence.trial import SCOUTING, Trial
from checks.statistics import COVERAGE, seeds_needed
from checks.tolerance import FAR_APART, Goal
from checks.verdicts import Note, Verdict
from mdps.wording import counted


def verdict_of(trial: Trial, course: Course, advice: Advice) -> tuple[Verdict, str, tuple[Note, ...]]:
    """The verdict, its summary and its notes."""
    limit, arrived = trial.goal.limit.name, trial.arrived(course)
    coverage, count = trial.coverage(course, arrived), _count(trial, course)
    notes = [*band_note(trial, course, advice)]
    if trial.policy_goal is None:
        notes += _on_the_tolerance(trial.goal)

    if trial.passes(course):
        happened = f"It reaches {limit}" if trial.policy_goal is None else "It learns a near-optimal policy"
        bound = f"With {100 * (1 - trial.risk):.4g}% confidence, at least {coverage:.1%} of all seeds would."
        return Verdict.PASS, f"{happened}: {count}. {bound}", tuple(notes)

    built_in = f"The built-in {trial.experiment.rule.name} gets there in as many steps."
    if rival := trial.rival_reached(course):
        summary = f"Your agent settles at {rival.name}, which is {rival.distance:.3g} from {limit}."
        return Verdict.FAIL, summary, (Note("rival", built_in), *notes)

    causes = list(shortfalls(trial, course, advice))
    if arrived.all() and not trial.stays(course):
        message = f"The table only passes by {limit}: after {SCOUTING} times the steps it has moved away."
        causes.append(Note("passing-by", message))
    if trial.experiment.learner.agent and not arrived.all() and trial.built_in_arrives(course):
        causes.append(Note("behind-built-in", f"{built_in} `tdcheck verify` may say why yours does not."))
    needed = seeds_needed(trial.risk, COVERAGE)
    if not trial.is_pilot(course) and len(arrived) < needed:
        message = f"Even if none misses, a pass needs {needed} seeds.{advice('raise --seeds')}"
        causes.append(Note("too-few-seeds", message))
    goal = limit if trial.policy_goal is None else "a near-optimal policy"
    return Verdict.INCONCLUSIVE, f"It was not shown to reach {goal}: {count}.", (*causes, *notes)


def _count(trial: Trial, course: Course) -> str:
    goal, arrived = trial.goal, trial.arrived(course)
    run = counted(course.runs.steps, "step")
    if trial.experiment.random_starts:
        run += " with random starts"
    seeds = f"after {run}, {arrived.sum()} of {counted(len(arrived), 'seed')}"
    if trial.policy_goal is not None:
        return f"{seeds} have a greedy policy that loses at most {trial.policy_goal.tolerance:.3g}"
    verb = "have a time-averaged table" if course.averaged else "end"
    within = f"{seeds} {verb} within {goal.tolerance:.3g} of it"
    if not goal.outsized.any():
        return f"{within} on all {goal.judged.sum():,} reachable entries"
    ordinary, share = goal.judged & ~goal.outsized, goal.tolerance / goal.scale
    return (
        f"{within} on {ordinary.sum():,} reachable entries, "
        f"and within {100 * share:.2g}% on {goal.outsized.sum():,} with far larger values"
    )


def _on_the_tolerance(goal: Goal) -> Iterator[Note]:
    least = goal.allowed[goal.judged].min()
    if FAR_APART * least < goal.tolerance:
        yield Note("scales", f"Entries with far smaller values are allowed less, down to {least:.3g}.")
    if admitted := [rival.name for rival in goal.rivals if not goal.excludes(rival)]:
        message = f"The tolerance that you gave cannot tell {goal.limit.name} from {', or '.join(admitted)}."
        yield Note("loose-tolerance", message)
