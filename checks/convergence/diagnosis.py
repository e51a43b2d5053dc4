"""Why a run has not got there, and what to change."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

import mdps.solvers
from checks.convergence.course import Course
from checks.convergence.criteria import lacks_a_proof
from checks.convergence.trial import Trial
from checks.limits import entry_name, has_random_targets, infinite_variance
from checks.verdicts import Note
from harness.policies import Fixed
from mdps.arrays import Bools, Floats
from mdps.wording import counted, listed

# An entry is starved with fewer updates than this, or than this share of the mean, in the median seed.
STARVED, STARVED_SHARE = 30, 0.001
NAMED = 3  # entries in a message
FADING = "try --alpha 'n^-0.7'"


@dataclass(frozen=True)
class Advice:
    """Words remedies, leaving out those that need an option that the caller's command lacks."""

    options: Collection[str] | None
    steps: int
    out_of_budget: bool

    @property
    def longer(self) -> str:
        return "raise --budget" if self.out_of_budget else f"raise --steps above {self.steps:,}"

    def __call__(self, *remedies: str) -> str:
        """A sentence with a space before it, or nothing."""
        text = ", or ".join(filter(self._possible, remedies))
        return f" {text[0].upper()}{text[1:]}." if text else ""

    def _possible(self, remedy: str) -> bool:
        named = [word for word in remedy.split() if word.startswith("--")]
        return self.options is None or all(option in self.options for option in named)


def band_note(trial: Trial, course: Course, advice: Advice) -> Iterator[Note]:
    """What a constant step size does to a learner whose targets are random."""
    experiment, goal = trial.experiment, trial.goal
    if not (experiment.alpha.final and has_random_targets(experiment, goal.limit)) or course.diverged.any():
        return
    band = course.band
    message = (
        f"Where targets are random, an α that stays at {band.alpha:g} keeps the table moving in a band. "
        f"The last table is up to {band.width:.3g} from {goal.limit.name}"
    )
    if course.averaged:
        message += f", and its average over time and seeds {band.offset:.3g}"
    cure = "let your agent decay α" if experiment.learner.agent else FADING
    yield Note("band", f"{message}.{advice(f'{cure} for a table that settles')}")


def shortfalls(trial: Trial, course: Course, advice: Advice) -> Iterator[Note]:
    """What stands between these seeds and the criterion, likeliest cause first."""
    missed = ~trial.arrived(course)
    if not missed.any():
        return
    if course.diverged.any():
        count = f"{course.diverged.sum()} of {len(missed)} seeds"
        yield Note("diverged", f"The table holds NaN or infinity in {count}.{advice('lower --alpha')}")
    yield from _obstacles(trial, advice)

    goal = trial.goal
    with np.errstate(over="ignore", invalid="ignore"):
        errors = np.nan_to_num(abs(course.estimates[missed] - goal.limit.values), nan=0, posinf=0).max(axis=0)
    visits = np.median(course.visits[missed], axis=0)
    off = goal.judged & ((errors > goal.allowed) | (course.visits[missed] == 0).any(axis=0))
    starved = off & (visits < max(STARVED, STARVED_SHARE * visits[goal.judged].mean()))
    if starved.any():
        yield _starved(trial, starved, visits, advice)
    yield from _step_size(trial, advice)
    if trial.policy_goal is not None:
        yield from _poor_policy(trial, course, advice)
    elif (off & ~starved).any():
        yield _furthest(trial, np.where(off & ~starved, errors, 0), visits, advice)


def _obstacles(trial: Trial, advice: Advice) -> Iterator[Note]:
    """Reasons why a correct learner may never get there."""
    experiment, mdp = trial.experiment, trial.experiment.seen
    if experiment.discount == 1:
        circling = np.flatnonzero(mdps.solvers.zero_reward_components(mdp) & mdp.reachable())
        if len(circling):
            states = listed((entry_name(mdp, [state]) for state in circling[:NAMED]), len(circling))
            message = (
                f"At γ = 1 a correct learner can freeze too high where it can circle for nothing: {states}."
            )
            yield Note("zero-reward-cycle", message + advice("lower --gamma"))
    if lacks_a_proof(experiment):
        message = "A correct learner may miss: control with long returns has no convergence proof."
        yield Note("no-proof", message)
    if undiscounted := infinite_variance(experiment, 1.0):  # The ratios are not discounted with the rewards.
        yield undiscounted


def _starved(trial: Trial, starved: Bools, visits: Floats, advice: Advice) -> Note:
    experiment = trial.experiment
    rarest = np.argwhere(starved)[np.argsort(visits[starved], kind="stable")[:NAMED]].tolist()
    names = [
        f"{entry_name(experiment.seen, entry)} ({counted(int(visits[tuple(entry)]), 'update')})"
        for entry in rarest
    ]
    remedies = [advice.longer]
    if isinstance(experiment.behavior, Fixed):
        remedies.append("use a --behavior that goes there")
    else:
        remedies.append("raise --epsilon")
    if not experiment.random_starts:
        remedies.append("add --random-starts")
        if experiment.time_limit:
            remedies.append("raise --time-limit")
    return Note(
        "starved", f"Too rarely visited: {listed(names, int(starved.sum()), '; ')}.{advice(*remedies)}"
    )


def _step_size(trial: Trial, advice: Advice) -> Iterator[Note]:
    alpha = trial.experiment.alpha
    if not alpha.sums_to_infinity or (alpha.clock in ("t", "episode") and not alpha.final):
        yield Note("step-size", f"α = {alpha} may fade before every entry has learned.{advice(FADING)}")
    if trial.experiment.learner.agent and not alpha.constant:
        message = (
            f"Your agent was told α = {alpha.first:g}. The schedule only declares that it decays α itself."
        )
        yield Note("step-size", message)


def _furthest(trial: Trial, errors: Floats, visits: Floats, advice: Advice) -> Note:
    goal, alpha = trial.goal, trial.experiment.alpha
    entry = np.unravel_index((errors / goal.allowed).argmax(), errors.shape)
    found = (
        f"At {entry_name(trial.experiment.seen, map(int, entry))} the error is up to {errors[entry]:.3g}, "
        f"where {goal.allowed[entry]:.3g} is allowed."
    )
    noisy = has_random_targets(trial.experiment, goal.limit)
    if trial.stalled:
        message = f"With α = {alpha} the table has stopped nearing {goal.limit.name}. {found}"
        return (
            Note("biased", message + advice("lower --alpha", FADING)) if noisy else Note("stalled", message)
        )
    if alpha.final:
        # Until α times the updates is a few, the initial value has not been forgotten.
        other = "lower --alpha" if noisy and alpha.final * visits[entry] > STARVED else "raise --alpha"
    elif alpha.power == 1 and alpha.scale < 2:  # like 1/n, which forgets too slowly when γ is near 1
        other = FADING
    else:
        other = "loosen --tolerance"
    return Note("not-there-yet", found + advice(advice.longer, other))


def _poor_policy(trial: Trial, course: Course, advice: Advice) -> Iterator[Note]:
    assert trial.policy_goal is not None
    limit, allowed = trial.goal.limit, trial.policy_goal.tolerance
    (at_the_limit,) = trial.policy_goal.losses(limit.values[None])
    if at_the_limit > allowed:
        message = f"Even the greedy policy of {limit.name} itself loses {at_the_limit:.3g}."
        remedy = "lower --gamma" if limit.name == "q*" else "lower --epsilon"
        yield Note("limit-loses", message + advice(remedy))
    else:
        largest = trial.policy_goal.losses(course.estimates).max()
        message = f"A greedy policy loses up to {largest:.3g}, where {allowed:.3g} is allowed."
        yield Note("not-there-yet", message + advice(advice.longer, "loosen --tolerance"))
