"""Learn one target policy's values from a log, and measure the result against exact values."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import mdps
import mdps.solvers
from checks.defaults import with_defaults
from checks.greedy import earned
from checks.learning.coverage import keeping, pair_names, supported
from checks.learning.results import Learned, Pass
from checks.limits import limit_of
from checks.tolerance import Goal, goal_of
from checks.verdicts import Note, Progress, Verdict
from harness.experiment import Experiment
from harness.learner import Learner
from harness.playback import Playback
from harness.schedules import ScheduleLike
from mdps.arrays import Floats, Ints
from mdps.errors import within
from mdps.logs import Log
from mdps.model import MDP
from mdps.wording import counted

if TYPE_CHECKING:
    from checks.learning.batch import Batch

SHARE_OF_SCALE = 0.01  # Tighter than for `converge`: a log is fixed, so no new noise comes in.
CHEAP = 100_000  # Updates. So few are worth making even after the default tolerance is met,
FURTHER = 0.01  # until the error is this share of it.
LEAST_PASSES = 128  # Online updates seldom arrive in fewer.
ONLINE_BUDGET = 200_000_000  # Updates for each target: a few seconds.
ONLINE_TRIAL = 10_000_000  # Updates, if batch updating may take over.
BATCH_BUDGET, MOST_BATCH_PASSES = 10**10, 500_000  # Multiplications, and passes: each some ten seconds.


@dataclass(frozen=True)
class Study:
    """A log, and the settings with which each target is learned from it."""

    log: Log
    empirical: MDP
    world: MDP | None
    gamma: float
    alpha: ScheduleLike | None
    passes: int | None
    tolerance: float | None
    progress: Progress | None

    def learned(self, name: str, policy: Floats | None) -> Learned:
        log, covered = self.log, self.empirical.available
        # At γ = 0 nothing that follows a pair matters.
        valued = supported(log, policy) if self.gamma else covered
        settled = supported(log, log.available.astype(float)) if self.gamma and policy is None else valued
        withheld, restricted, nothing = covered & ~valued, valued & ~settled, np.full(covered.shape, np.nan)
        notes = []
        if withheld.any():
            names = pair_names(self.empirical, withheld)
            message = f"These are in the log but have no value, since what follows them is not: {names}."
            notes.append(Note("withheld", message))
        if restricted.any():
            message = (
                f"An action that the log never tries may do better: {restricted.sum():,} of the values are "
                "those of the best policy that takes logged actions alone."
            )
            notes.append(Note("restricted", message))
        summary = "No value can be given: this policy always leads to an action that the log never takes."
        result = Learned(
            name, Verdict.INCONCLUSIVE, summary, nothing, nothing, withheld, restricted, tuple(notes)
        )
        if valued.any():
            with within(f"{name}, in the log's own MDP"):
                result = self._with_values(result, keeping(self.empirical, valued), policy)
        if self.world is None:
            return result
        with within(self.world.name):
            if policy is None:
                truth = mdps.solve(self.world, self.gamma)
            else:
                truth = mdps.evaluate(self.world, policy, self.gamma)
        true_error = float(abs(result.q - truth.q)[settled].max()) if settled.any() else None
        result = replace(result, true_q=truth.q, true_error=true_error)
        if result.greedy is None:
            return result
        return replace(
            result, true_return=self._earned(self.world, result.greedy), best_return=truth.start_value
        )

    def _earned(self, world: MDP, greedy: Ints) -> float | None:
        policy = mdps.as_policy(world, np.where(greedy < 0, world.available.argmax(axis=1), greedy))
        if (greedy[world.reachable(policy)] < 0).any():
            return None
        value = earned(world, policy, self.gamma)
        return None if math.isnan(value) else value

    def _with_values(self, result: Learned, mdp: MDP, policy: Floats | None) -> Learned:
        if policy is not None:
            # No value is taken from a state where the policy leaves the log, so any row will do there.
            inside = np.isclose((policy * mdp.available).sum(axis=1, keepdims=True), 1, rtol=0, atol=1e-12)
            policy = np.where(inside, policy * mdp.available, mdps.uniform_policy(mdp))
        rule = "q-learning" if policy is None else "expected-sarsa"
        experiment = Experiment(mdp, Learner(rule, alpha=self.alpha, policy=policy), self.gamma)
        limit = limit_of(experiment)
        assert limit is not None  # Only a softmax policy has none.
        goal = goal_of(
            experiment,
            limit,
            self.tolerance,
            share=SHARE_OF_SCALE,
            judged=mdp.available,
            updates_checked=True,
        )
        learner, curve = self._trained(result.name, experiment, policy, goal)

        q, notes = learner.table(), result.notes
        arrived = bool(goal.within(q[None])[0])
        if not arrived:
            notes = (self._shortfall(mdp, learner), *notes)
        online = isinstance(learner, Playback)
        values = counted(int(mdp.available.sum()), "value")
        summary = (
            f"{'Learned' if arrived else 'Did not finish learning'} {values} by {'' if online else 'batch '}"
            f"{rule}. After pass {learner.passes:,}, the largest distance from the exact values of the log's "
            f"own MDP is {curve[-1].error:.3g} (tolerance {goal.tolerance:.3g}"
        )
        if not arrived and curve[-1].error <= goal.tolerance:
            summary += ", but some values are of another size, and miss a tolerance of their own"
        return replace(
            result,
            verdict=Verdict.PASS if arrived else Verdict.INCONCLUSIVE,
            summary=summary + ").",
            q=q,
            exact=limit.values,
            notes=notes,
            rule=rule,
            alpha=str(learner.experiment.alpha) if isinstance(learner, Playback) else "batch",
            passes=learner.passes,
            tolerance=goal.tolerance,
            error=curve[-1].error,
            curve=tuple(curve),
            # A policy that is greedy in nearly right values may earn none of them, as by walking into a wall
            # for ever when γ is near 1. The solver's is proven to earn its values.
            greedy=mdps.solve(mdp, self.gamma).policy if policy is None else None,
        )

    def _trained(
        self, name: str, experiment: Experiment, policy: Floats | None, goal: Goal
    ) -> tuple["Playback | Batch", list[Pass]]:
        """Online updates; or batch updating, if they take too long and the user has not set them up."""
        must_be_online = self.alpha is not None or self.passes is not None
        if must_be_online or len(self.log) * LEAST_PASSES <= ONLINE_TRIAL:
            playback = Playback(self.log, with_defaults(experiment))
            budget = ONLINE_BUDGET if must_be_online else ONLINE_TRIAL
            curve = self._passes(
                name, playback, goal, self.passes or max(LEAST_PASSES, budget // playback.rows)
            )
            if must_be_online or goal.within(playback.table()[None])[0]:
                return playback, curve
        from checks.learning.batch import Batch

        batch = Batch(self.log, goal.judged, policy, self.gamma)
        return batch, self._passes(name, batch, goal, min(MOST_BATCH_PASSES, BATCH_BUDGET // batch.rows))

    def _passes(self, name: str, learner: "Playback | Batch", goal: Goal, most: int) -> list[Pass]:
        """Make the passes that were asked for, or else up to `most`, until the goal is met."""
        curve = []
        while learner.passes < most:
            more = min(1 + learner.passes // 2, most - learner.passes)
            doing = f"{name}: replaying to pass {learner.passes + more:,}"
            learner.advance(more, self.progress and partial(self.progress, doing))
            table = learner.table()[None]
            curve.append(Pass(learner.passes, float(goal.errors(table)[0])))
            cheap = self.tolerance is None and learner.passes * learner.rows < CHEAP
            if self.passes is None and goal.misses(table)[0] <= (FURTHER if cheap else 1):
                break
        return curve

    def _shortfall(self, mdp: MDP, learner: "Playback | Batch") -> Note:
        if self.gamma == 1 and mdps.solvers.zero_reward_components(mdp).any():
            return Note(
                "zero-reward-cycle",
                "At γ = 1, a correct learner's values can stay too high where it can circle at no cost. "
                "Use --gamma below 1.",
            )
        if not isinstance(learner, Playback):
            return Note("not-there-yet", "Lower --gamma, or loosen --tolerance.")
        return Note(
            "not-there-yet", f"Raise --passes above {learner.passes:,}, or leave out --passes and --alpha."
        )
