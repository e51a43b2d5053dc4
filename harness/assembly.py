"""Turn an experiment into the running objects of `harness.core`, before any seed is chosen."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from harness.core.agents import Blueprint, Target
from harness.core.arrays import own, shared
from harness.core.draws import SPAN, Purpose, Sampler, Stream
from harness.core.policies import EpsilonGreedyPolicy, FixedPolicy, RunningPolicy, SoftmaxPolicy
from harness.core.rates import TANGENT_SIZE, Clock, Rate
from harness.core.steps import Steps
from harness.core.tables import Snapshot, Table
from harness.core.tallies import EpisodeLog, Tally
from harness.core.update_buffers import Backlog, Improvement, UpdateQueue
from harness.core.worlds import Memory, World
from harness.experiment import Experiment
from harness.parameters import as_attributes
from harness.policies import EpsilonGreedy, Fixed, Policy, Softmax
from harness.schedules import Schedule
from mdps.arrays import Floats
from mdps.delays import idle_history

StepStore: TypeAlias = Callable[[int], Steps]  # makes one, from its capacity


@dataclass(slots=True)
class Parts:
    agent: Any
    updater: Any  # the agent, or the stage in front of it
    stale: Snapshot | None  # what the actor reads while its learner runs apart


class Logging(NamedTuple):
    """Asks for a row for each of so many episodes, with errors against `exact` where that is not NaN."""

    episodes: int
    exact: Floats


def _rate(schedule: Schedule, clock: Clock) -> Rate:
    counts = {"t": clock.total, "episode": clock.episode}.get(schedule.clock or "n", clock.each)
    harmonic = schedule.power == 1 and schedule.ratio == 1
    return Rate(
        constant=schedule.constant,
        harmonic=int(harmonic),
        scale=schedule.scale,
        offset=schedule.offset,
        power=schedule.power,
        ratio=schedule.ratio,
        floor=schedule.floor,
        ceiling=schedule.ceiling,
        counts=counts,
        stride=int(counts is clock.each),
        tangents=own(np.zeros(0 if schedule.constant or harmonic else TANGENT_SIZE * len(counts)), float),
    )


def _schedules(experiment: Experiment) -> list[Schedule]:
    policies = experiment.behavior, experiment.policy
    return [
        p.temperature if isinstance(p, Softmax) else p.epsilon for p in policies if not isinstance(p, Fixed)
    ]


def _policy(policy: Policy, table: Table, stale: bool, choices: Clock) -> RunningPolicy:
    if isinstance(policy, EpsilonGreedy):
        epsilon = policy.epsilon
        return EpsilonGreedyPolicy(table, _rate(epsilon, choices), int(epsilon.first * SPAN), stale)
    if isinstance(policy, Softmax):
        return SoftmaxPolicy(table, _rate(policy.temperature, choices), own(np.zeros(table.width), float))
    taken = policy.probabilities > 0
    sampler = Sampler.of(np.insert(taken.sum(axis=1).cumsum(), 0, 0), policy.probabilities[taken])
    actions = shared(taken.nonzero()[1], np.int32)
    return FixedPolicy(shared(policy.probabilities, float), sampler, actions, taken.shape[1])


def _follows_table(policy: Policy) -> bool:
    """Whether it changes with every update."""
    return isinstance(policy, Softmax) or (isinstance(policy, EpsilonGreedy) and not policy.episodic)


def _table(experiment: Experiment) -> Table:
    n_states = experiment.seen.n_states
    return Table.of(experiment.init.reshape(n_states, -1), experiment.entries.reshape(n_states, -1))


def assemble(experiment: Experiment, target: Target | None = None) -> Parts:
    """The built-in agent of an experiment. `target` stands in for the rule's."""
    rule, table, episode = experiment.rule, _table(experiment), own([1], np.int64)
    table.ranked = rule.may_read_maximum or any(map(_follows_table, (experiment.behavior, experiment.policy)))
    updates, choices = (
        Clock(own(np.zeros(counters), np.int64), own([0], np.int64), episode)
        for counters in (rule.agent.tables * len(table.values), experiment.seen.n_states)
    )
    improved = Snapshot.of(table, _table(experiment)) if experiment.improves_by_episode else None
    stale = Snapshot.of(table, _table(experiment)) if experiment.timing.sync > 1 else None

    def running(policy: Policy, reads: Snapshot | None) -> RunningPolicy:
        if isinstance(policy, EpsilonGreedy) and policy.episodic:
            reads = improved
        return _policy(policy, reads.stale if reads else table, reads is not None, choices)

    behavior = running(experiment.behavior, stale)
    on_policy = experiment.policy is experiment.behavior and not stale
    stepped = experiment.mdp if experiment.timing.cycle is None else experiment.delayed.mdp
    blueprint = Blueprint(table, experiment.parameters, experiment.order.lag is None, len(stepped.reward))
    agent = rule.agent(
        target=target or rule.target,
        parameters=as_attributes(rule.parameters, experiment.parameters),
        table=table,
        learns_v=rule.learns_v,
        alpha=_rate(experiment.alpha, updates),
        behavior=behavior,
        policy=behavior if on_policy else running(experiment.policy, None),
        exploring_starts=int(experiment.exploring_starts),
        behavior_draws=Stream(Purpose.BEHAVIOR),
        target_draws=Stream(Purpose.TARGET),
        updates=updates,
        choices=choices,
        counts_choices=any(schedule.clock in ("n", "t") for schedule in _schedules(experiment)),
        counts_total=experiment.alpha.clock == "t",
        **rule.agent.workspace(blueprint),
    )
    return Parts(agent, Improvement(agent, improved) if improved else agent, stale)


def held_back(updater: Any, experiment: Experiment, store: StepStore) -> Any:
    """Put a backlog before the updater if the order has one."""
    if not experiment.lag:
        return updater
    backwards = experiment.rule.episodic and experiment.learner.agent is None
    return Backlog(updater, experiment.lag, backwards, store(experiment.lag + 1))


def queue_of(parts: Parts, experiment: Experiment, store: StepStore) -> UpdateQueue:
    capacity = experiment.timing.queue or 0
    # Compiled code needs a snapshot even where it is never refreshed.
    nothing = Table.of(np.zeros((1, 1)), np.ones((1, 1), bool))
    stale = parts.stale or Snapshot.of(nothing, nothing)
    return UpdateQueue(parts.updater, capacity, store(capacity), store(1), stale, experiment.timing.sync)


def world_of(experiment: Experiment) -> World:
    limit = experiment.time_limit
    return World.of(experiment.mdp, limit and limit * (experiment.timing.cycle or 1), experiment.start)


def memory_of(experiment: Experiment) -> Memory:
    base, length = experiment.mdp.n_actions, experiment.delayed.memory
    all_idle = idle_history(base, length, experiment.idle)
    return Memory(base, length, base**length, all_idle, int(not experiment.timing.blind))


def tally_of(parts: Parts | None, logging: Logging | None) -> Tally:
    """Without `parts` the agent is the user's, who must fill the log's `values` before each episode ends."""
    if logging is None:
        return Tally()
    values = parts.agent.table.values if parts else own(np.zeros(logging.exact.size), float)
    return EpisodeLog.of(logging.episodes, values, logging.exact)
