"""The mean update of a rule at a given table. At the rule's fixed point it is zero."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

import mdps
from checks.limits import (
    ACCURACY,
    Limit,
    final_epsilon,
    judged_entries,
    look_ahead,
    smallest_reward,
    state_values,
    target_policy,
)
from checks.statistics import Interval, bounded_mean_interval, mean_interval
from harness.core.steps import NO_ACTION
from harness.custom import GlobalDraws
from harness.experiment import Experiment
from harness.learner import Learner
from harness.policies import Fixed, Policy, PolicyLike
from harness.protocol import Transition
from harness.rules import Aim
from harness.stepping import Reference
from harness.tags import Tag
from mdps.arrays import Floats

MOST_UPDATES = 80_000  # in the screening, and for each suspect: about half a second
SUSPECTS = 3  # The entries that seem furthest off are tested again; they share the risk.
FEWEST_REPEATS, MOST_REPEATS = 250, 4000  # of a suspect's mean update
GLANCE, GLANCE_RISK = 8, 0.05  # An eighth of the repeats is enough to clear most sound rules that draw.
SINGLE_ROUNDING = 1e-6  # of the terms of a target: 16 roundings in single precision
DOUBLE_ROUNDING = 1e-14  # of any value at the next state, for a rule that adds and then subtracts it
OVERFLOW = 1e100  # times the slack: a change so large needs no statistics, and its square would overflow

Steps: TypeAlias = list[tuple[float, Transition]]
"""One-step episodes, each with its probability."""


class MeanUpdate:
    """The learner's own update with α = 1, averaged exactly over outcomes and next actions.

    Draws that a rule makes for itself are not averaged: each call makes them afresh.
    """

    def __init__(self, experiment: Experiment, table: Floats, seed: int = 0) -> None:
        def settled(policy: Policy) -> PolicyLike:
            return (
                policy.probabilities
                if isinstance(policy, Fixed)
                else f"epsilon-greedy:{final_epsilon(policy) or 0}"
            )

        self.rule, self.mdp, self.table = experiment.rule, experiment.seen, table
        off_policy = self.rule.aim in (Aim.TARGET, Aim.REWEIGHTED)
        policy = settled(experiment.policy) if off_policy else None
        # An episode of one step writes one entry, whatever the length of the returns. Planning would write
        # others, from a model that holds these made-up steps, so it is turned off.
        parameters = dict(experiment.parameters)
        if Tag.PLANNING in self.rule.tags:
            parameters["planning"] = 0
        behavior = settled(experiment.behavior)
        learner = Learner(self.rule, alpha=1, init=table, behavior=behavior, policy=policy, **parameters)
        self.agent = Reference(Experiment(self.mdp, learner, experiment.discount, time_limit=1), seed)
        self.behavior = _probabilities(experiment, experiment.behavior, table)

    def steps(self, entry: tuple[int, ...]) -> Steps:
        """Every one-step episode that updates the entry, with its probability."""
        state, found = entry[0], []
        for chance, action in self._actions(state) if self.rule.learns_v else [(1.0, entry[1])]:
            for probability, next_state, reward, terminated in self.mdp.outcomes(state, action):
                follows = self.rule.needs_next_action and not terminated
                for then, next_action in self._actions(next_state) if follows else [(1.0, NO_ACTION)]:
                    step = Transition(
                        state, action, reward, next_state, next_action, terminated, not terminated
                    )
                    found.append((chance * probability * then, step))
        return found

    def _actions(self, state: int) -> list[tuple[float, int]]:
        return [(chance, action) for action, chance in enumerate(self.behavior[state].tolist()) if chance > 0]

    def change(self, steps: Steps) -> float:
        """The mean of (target - entry) over the steps, each taken from the same table."""
        _, first = steps[0]
        state, action = first.state, first.action
        before, total = self.agent.value(state, action), 0.0
        for probability, step in steps:
            self.agent.update(step)
            total += probability * (self.agent.value(state, action) - before)
            self.agent.write(state, action, before)
        return self.rule.agent.tables * total  # Of two tables one is updated, and their mean is read.


def mean_targets(experiment: Experiment, table: Floats) -> Floats:
    """The exact mean of the learner's target for every entry, which is what DP calls the backup."""
    update, targets = MeanUpdate(experiment, table), np.full(table.shape, np.nan)
    for entry in map(tuple, np.argwhere(experiment.entries).tolist()):
        targets[entry] = table[entry] + update.change(update.steps(entry))
    return targets


def _probabilities(experiment: Experiment, policy: Policy | None, table: Floats) -> Floats:
    """[state, action]: a policy as it ends up, if the learner's table is this one."""
    if isinstance(policy, Fixed):
        return policy.probabilities
    return mdps.epsilon_greedy(experiment.seen, table, final_epsilon(policy) or 0)


@dataclass(frozen=True)
class Drift:
    """An entry at which the mean update is shown not to be zero."""

    entry: tuple[int, ...]
    change: Interval


class DriftTest:
    """Is a table a fixed point of the learner's rule? Making one screens the entries, once each."""

    def __init__(self, experiment: Experiment, limit: Limit, seed: int) -> None:
        self._update, self._draws = MeanUpdate(experiment, limit.values, seed), GlobalDraws(seed % 2**32)
        self._policy = _probabilities(experiment, target_policy(experiment), limit.values)
        self._slack = _slack(experiment, limit, self._policy)
        entries = np.random.default_rng(seed).permutation(np.argwhere(judged_entries(experiment)))
        excess: dict[tuple[int, ...], float] = {}
        work = 0
        with self._draws:
            for entry in map(tuple, entries[:MOST_UPDATES].tolist()):
                steps = self._update.steps(entry)
                change = abs(self._update.change(steps))
                excess[entry] = np.inf if np.isnan(change) else change / float(self._slack[entry])
                work += len(steps)
                if work > MOST_UPDATES:
                    break
        worst = sorted(excess, key=excess.__getitem__, reverse=True)[:SUSPECTS]
        self._suspects = {entry: excess[entry] for entry in worst if excess[entry] > 1}
        self.exact = not self._suspects and len(excess) == len(entries)
        """Whether the mean update of every entry is zero, to rounding."""

    def drift(self, risk: float) -> Drift | None:
        """Test the suspects on fresh draws, in case the rule is itself random."""
        with self._draws:
            for entry, excess in self._suspects.items():
                steps, slack = self._update.steps(entry), self._slack[entry]
                if excess > OVERFLOW:
                    change = self._update.change(steps)
                    return Drift(entry, Interval(change, change, change))
                mean = self._mean_change(steps, risk / SUSPECTS)
                if mean is not None and (mean.low > slack or mean.high < -slack):
                    return Drift(entry, mean)
        return None

    def _mean_change(self, steps: Steps, risk: float) -> Interval | None:
        """None if a first glance finds nothing."""
        repeats = max(FEWEST_REPEATS, min(MOST_REPEATS, MOST_UPDATES // len(steps)))
        samples = [self._update.change(steps) for _ in range(repeats // GLANCE)]
        if 0 in mean_interval(samples, GLANCE_RISK):
            return None
        # A sound rule may draw a' from π for itself. Equal samples show that it does not, unless π is so
        # nearly certain that its draws could all have agreed.
        spread, agreement = self._next_values(steps)
        if np.ptp(samples) == 0 and (spread == 0 or agreement ** (len(samples) - 1) < risk):
            return Interval(samples[0], samples[0], samples[0])
        samples = [self._update.change(steps) for _ in range(repeats)]
        return bounded_mean_interval(samples, max(spread, float(np.ptp(samples))), risk)

    def _next_values(self, steps: Steps) -> tuple[float, float]:
        """Over the next states: the widest range of the values that π picks among, and the least chance
        that a pick has the likeliest value."""
        table, spread, agreement = self._update.table, 0.0, 1.0
        if table.ndim == 1:
            return spread, agreement
        for state in {step.next_state for _, step in steps if not step.terminated}:
            taken = self._policy[state] > 0
            values, which = np.unique(table[state, taken], return_inverse=True)
            spread = max(spread, float(np.ptp(values)))
            agreement = min(agreement, float(np.bincount(which, self._policy[state, taken]).max()))
        return spread, agreement


def _slack(experiment: Experiment, limit: Limit, policy: Floats) -> Floats:
    """[entry...]: the most that rounding can add to its mean update. It follows the entry's own terms."""
    mdp, sizes = experiment.seen, np.nan_to_num(abs(limit.values))
    if sizes.ndim == 1:
        used = largest = sizes
    else:
        used, largest = state_values(sizes, policy), sizes.max(axis=1)
    paid = replace(mdp, reward=SINGLE_ROUNDING * abs(mdp.reward))
    slack = look_ahead(paid, SINGLE_ROUNDING * used + DOUBLE_ROUNDING * largest, experiment.discount)
    if sizes.ndim == 1:
        slack = state_values(slack, policy)
    return np.asarray(slack + SINGLE_ROUNDING * sizes + limit.residual + ACCURACY * smallest_reward(mdp))
