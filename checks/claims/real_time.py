"""SARSA's two orders in a real-time environment. Every run here is in SimPy."""

from dataclasses import dataclass, replace

import mdps
from checks.claims.claim import Case, answer, say
from checks.claims.exact import Sides, differ, same, sameness
from checks.claims.problems import load
from checks.claims.results import Evidence
from checks.claims.statistical import agrees, usually
from harness.experiment import Experiment
from harness.learner import Learner
from harness.runs import Result, Runs
from harness.timing import Timing
from mdps.arrays import Floats

STOP, GAMMA, EPSILON = "emergency-stop:hazard=0.2", 0.9, 0.1
HURRIED = Timing(cycle=2, update=2)
SEEDS = 40  # A seed's return deviates by 0.4, so the interval then clears the tolerance by about 5σ.
LEARNING, MEASURED = 600, 400  # cycles
TOLERANCE = 0.75  # the two exact values are 1.9 apart


def _orders(timing: Timing) -> Sides:
    learner = Learner("sarsa", alpha="2/(1+n)", epsilon=EPSILON)
    return {
        order: Experiment(load(STOP), learner, GAMMA, order=order, timing=timing)
        for order in ("textbook", "act-first")
    }


@dataclass(frozen=True)
class _Earnings:
    result: Result
    returns: Floats
    """[seed]: the mean return of an episode, once SARSA has had time to learn."""
    exact: float
    """That of the best ε-greedy policy, at this order's reaction time."""

    def match(self, statement: str, exact: float) -> Evidence:
        return agrees(statement, self.returns, exact, TOLERANCE, self.result)


def _earnings(experiment: Experiment, seed: int) -> _Earnings:
    runs = Runs(experiment, seeds=SEEDS, seed=seed, engine="simpy")
    runs.advance(LEARNING)
    early = runs.result()
    runs.advance(MEASURED)
    late = runs.result()
    returns = (late.total_return - early.total_return) / (late.episodes - early.episodes)
    return _Earnings(
        late, returns, mdps.solve(experiment.seen, experiment.discount, epsilon=EPSILON).start_value
    )


def real_time_break(seed: int) -> Case:
    orders = _orders(HURRIED)
    waits = same("The orders are the same if the world waits", _orders(replace(HURRIED, cycle=None)), seed)
    free = same("They are the same if updates are free", _orders(replace(HURRIED, choose=1, update=0)), seed)
    parted = differ("They differ if neither holds", orders, seed)

    slow, quick = (_earnings(experiment, seed) for experiment in orders.values())
    matches = [
        side.match(
            f"{name}, SARSA earns the exact value of a {side.result.experiment.reaction}-tick reaction, "
            f"{side.exact:.3g}",
            side.exact,
        )
        for name, side in (("Updating first", slow), ("Acting first", quick))
    ]
    earned = f"{quick.returns.mean():.3g} against {slow.returns.mean():.3g}"
    better = usually(
        f"On {STOP}, acting first does better",
        quick.returns > slow.returns,
        f"an episode returns {earned}",
        [slow.result, quick.result],
        seed,
        share=0.5,
    )
    return Case(
        [waits, free, parted, *matches, better],
        [slow.match("Updating first is credited with the value of acting first", quick.exact)],
        [
            answer(
                "Does the equivalence of the two SARSA orders break in the real world?",
                f"if the world waits: {sameness(waits)}",
                f"if updates are free: {sameness(free)}",
                f"if neither holds: {sameness(parted)}",
                say(
                    *matches,
                    yes="each earns the exact value of its own reaction time",
                    no="they do not earn their exact values",
                ),
                "better at an emergency stop: "
                + say(better, yes=f"acting first, {earned}", no="updating first"),
            )
        ],
    )
