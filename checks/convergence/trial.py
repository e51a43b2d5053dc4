"""How many seeds to run, for how long, and what the looks at them cost in confidence."""

from dataclasses import dataclass, field

import numpy as np

from checks.convergence.course import MOST_SNAPSHOTS, STEPS_PER_SNAPSHOT, Course
from checks.convergence.criteria import PolicyGoal, lacks_a_proof
from checks.statistics import COVERAGE, mean_interval, proportion_at_least, seeds_needed
from checks.tolerance import Goal, Rival
from checks.verdicts import Progress
from harness.experiment import Experiment
from harness.runs import MAX_SEEDS, Engine, Runs, engine_for, require_engine
from mdps.arrays import Bools, Floats

BUDGET = {"compiled": 6_000_000_000, "simpy": 12_000_000}  # steps over all seeds: about a minute of either
PILOTS = range(MAX_SEEDS, MAX_SEEDS + 8)  # run numbers that are never judged
PILOT_SHARE = 0.85  # of the tolerance, as the worst of many seeds is further out than the worst of a few
FIRST_STEPS = 1000  # of the pilots, which then grow; a small start keeps an easy problem quick
# The judged seeds are looked at after these multiples of the pilots' steps, and the looks share the risk.
# They grow fast, in case the pilots were lucky.
LOOKS = 1, 3, 9

# A wrong learner can pass through the limit on its way elsewhere, so a few seeds are run further.
SCOUTS, SCOUTING = PILOTS[:2], 8
CREEP = 0.001  # the share of the way from a rival to the limit, gained in half a run, that counts as moving
SETTLED_UPDATES = 100  # α times an entry's updates, before a standstill can be taken for the band's centre
STANDSTILL = 0.1  # of its distance from the limit: a band's centre that moves less in half a run has stopped
FULLY_AVERAGED = 4 * MOST_SNAPSHOTS * STEPS_PER_SNAPSHOT  # steps, beyond which more add no snapshots
STEP_SIZES = 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002  # that an agent may be told, if α is left open


@dataclass
class Trial:
    experiment: Experiment
    goal: Goal
    policy_goal: PolicyGoal | None
    """If there is one, it is the criterion."""
    averaged: bool
    updates_checked: bool
    seed: int
    engine: Engine
    risk: float
    progress: Progress | None
    looks: int = 1
    longest: int | None = None
    """The most steps that the budget allows a seed, if their number was left open."""
    stalled: bool = False
    """Whether a constant α left the pilots standing outside the tolerance."""
    _pilots: Course | None = field(default=None, init=False)
    _scouts: Course | None = field(default=None, init=False)

    def arrived(self, course: Course, share: float = 1.0) -> Bools:
        """[seed]: whether it meets the criterion, with that share of the tolerance."""
        if self.policy_goal is None:
            return course.near(share=share)
        return self.policy_goal.losses(course.estimates) <= share * self.policy_goal.tolerance

    def is_pilot(self, course: Course) -> bool:
        return course is self._pilots

    def coverage(self, course: Course, hits: Bools) -> float:
        """The share of all seeds that would be hits, at least; 0 for pilots, which cannot show it."""
        if self.is_pilot(course):
            return 0.0
        return proportion_at_least(int(hits.sum()), len(hits), self.risk / self.looks)

    def passes(self, course: Course) -> bool:
        return self.coverage(course, self.arrived(course)) >= COVERAGE and self.stays(course)

    def rival_reached(self, course: Course) -> Rival | None:
        """A rival at which the seeds are shown to rest, though the built-in learner is at the limit."""
        for rival in self._resting_rivals(course):
            if self.coverage(course, course.near(rival.values)) >= COVERAGE:
                return rival if self.built_in_arrives(course) else None
        return None

    def stays(self, course: Course) -> bool:
        """Whether a learner whose updates are not known to be right is still at the limit much later."""
        if self.updates_checked or self.policy_goal is not None:
            return True
        self._scouts = self._scouts or self._course(self.experiment, SCOUTS, self.engine, "running on")
        if self._scouts.runs.steps < SCOUTING * course.runs.steps:
            self._scouts.extend(SCOUTING * course.runs.steps)
        return bool(self.goal.within(self._scouts.centre)[0])

    def built_in_arrives(self, course: Course) -> bool:
        """Whether the built-in learner gets there in as many steps; if not, a rival may be on the way."""
        twin = self._twin(self.experiment, engine_for("auto", course.runs.steps * len(PILOTS)))
        twin.extend(course.runs.steps)
        return bool(self.arrived(twin).all())

    def run(self, steps: int | None, seeds: int | None, budget: int | None) -> Course:
        if steps is not None:
            seeds = seeds or seeds_needed(self.risk)
            course = self._course(self.experiment, seeds, engine_for(self.engine, steps * seeds), "judging")
            course.extend(steps)
            return course

        count, longest = self._size(seeds, budget)
        self.longest = longest
        self.looks = max(
            1, sum(count >= seeds_needed(self.risk / looks) for looks in range(1, len(LOOKS) + 1))
        )
        pilots = self._piloted(longest)
        if seeds is None and not self._settled(pilots, 1.0):
            return pilots
        course = self._course(self.experiment, count, self.engine, "judging")
        for multiple in LOOKS[: self.looks]:
            course.extend(_affordable(multiple * pilots.runs.steps, longest))
            if course.runs.steps == longest or self.passes(course) or self.rival_reached(course):
                break
        return course

    def quickest_alpha(self, seeds: int | None, budget: int | None) -> float:
        """The constant α with which the built-in learner gets there soonest, or else nearest."""
        _, longest = self._size(seeds, budget)
        twins = {alpha: self._twin(self.experiment.changed(alpha=alpha), "auto") for alpha in STEP_SIZES}
        steps = _affordable(FIRST_STEPS, longest)
        while True:
            for twin in twins.values():
                twin.extend(steps)
            best = min(twins, key=lambda alpha: self._shortfall(twins[alpha]))
            if steps == longest or self.arrived(twins[best], PILOT_SHARE).all():
                return best
            steps = _affordable(2 * steps, longest)

    def _shortfall(self, course: Course) -> tuple[int, float]:
        """Sorts the nearer course first: by the seeds that miss, and then by the error of their values."""
        return int((~self.arrived(course, PILOT_SHARE)).sum()), float(
            self.goal.misses(course.estimates).max()
        )

    def _size(self, seeds: int | None, budget: int | None) -> tuple[int, int]:
        """How many seeds are judged, and the most steps that each may take."""
        count = seeds or seeds_needed(self.risk / len(LOOKS))
        experiment = self.experiment
        work_per_step = max(experiment.timing.cycle or 1, experiment.updates_per_step)
        budget = budget or BUDGET[require_engine(experiment, self.engine)] // work_per_step
        return count, max(1, budget // count)

    def _course(self, experiment: Experiment, seeds: int | range, engine: Engine, doing: str) -> Course:
        runs = Runs(experiment, seeds=seeds, seed=self.seed, engine=engine, returns=False)
        return Course(runs, self.goal, self.averaged, doing, self.progress)

    def _twin(self, experiment: Experiment, engine: Engine) -> Course:
        """Pilots of the built-in learner that an agent is meant to be."""
        order = {"order": "textbook"} if experiment.learner.fused else {}
        return self._course(experiment.changed(agent=None, **order), PILOTS, engine, "the built-in learner")

    def _resting_rivals(self, course: Course) -> list[Rival]:
        """For an agent that may be wrong: the rivals from which its table is not moving on to the limit."""
        goal = self.goal
        suspect = self.experiment.learner.agent is not None and not self.updates_checked
        if not suspect or lacks_a_proof(self.experiment):
            return []
        if self.policy_goal is not None or course.diverged.any():
            return []

        def in_tolerances(tables: Floats) -> Floats:
            return np.asarray(tables[..., goal.judged] / goal.allowed[goal.judged])

        resting = []
        for rival in filter(goal.excludes, goal.rivals):
            if not course.near(rival.values).any():
                continue
            way = in_tolerances(goal.limit.values - rival.values)
            length = float(np.linalg.norm(way))
            gained = mean_interval(in_tolerances(course.late_change) @ way / length, self.risk)
            # A slow learner that has hardly left its initial table is held to the little that it has moved.
            travelled = float(np.linalg.norm(in_tolerances(course.estimates - course.initial), axis=1).mean())
            if gained.low <= CREEP * min(length, travelled):
                resting.append(rival)
        return resting

    def _settled(self, pilots: Course, share: float) -> bool:
        """Whether a verdict could be expected from more seeds like these."""
        if self.arrived(pilots, share).all():
            return self.stays(pilots)
        at_a_rival = any(pilots.near(rival.values, share).all() for rival in self._resting_rivals(pilots))
        return at_a_rival and self.built_in_arrives(pilots)

    def _piloted(self, longest: int) -> Course:
        """Run until the pilots get there, stand still elsewhere, diverge, or use up the budget."""
        pilots = self._pilots = self._course(self.experiment, PILOTS, self.engine, "finding the length")
        pilots.extend(_affordable(FIRST_STEPS, longest))
        earlier = None
        while pilots.runs.steps < longest and not pilots.diverged.all():
            if self._settled(pilots, PILOT_SHARE):
                break
            if earlier is not None and self._stands_still(pilots, earlier):
                self.stalled = True
                break
            earlier = pilots.centre[0]
            pilots.extend(_affordable(2 * pilots.runs.steps, longest))
        return pilots

    def _stands_still(self, pilots: Course, earlier_centre: Floats) -> bool:
        """Whether a band has stopped moving, off centre or too wide, so that more steps cannot help."""
        goal, alpha = self.goal, self.experiment.alpha.final
        if self.policy_goal is not None or pilots.diverged.any():
            return False
        if alpha * np.median(pilots.visits[:, goal.judged], axis=0).min() < SETTLED_UPDATES:
            return False
        offset, moved = goal.misses(pilots.centre)[0], goal.misses(pilots.centre, earlier_centre)[0]
        off_centre = offset > 1 and moved < STANDSTILL * offset
        too_wide = pilots.runs.steps > FULLY_AVERAGED and moved < 0.5
        return bool(off_centre or too_wide)


def _affordable(steps: int, longest: int) -> int:
    """That many steps, or the most allowed if the run could not then be doubled once more."""
    return steps if 2 * steps <= longest else longest
