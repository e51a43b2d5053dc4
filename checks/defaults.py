"""Settings for those that the user left open, chosen so that a correct learner gets there quickly."""

import math
from dataclasses import replace

import numpy as np

import mdps
from checks.limits import final_epsilon
from harness.experiment import Experiment
from harness.policies import EpsilonGreedy, Fixed, Softmax
from harness.rules import Aim
from harness.tags import Tag
from mdps.errors import InputError
from mdps.model import MDP

EXPLORATION = 0.5  # for a learner whose limit does not depend on it
OWN_EXPLORATION = 0.3  # enough to set q_ε well apart from q*
# Steps after a random start. Greedy play soon leaves the start, and by then it neglects the rest again.
RESTART_AFTER = 4
SHORTEST_TIME_LIMIT = 100  # for a learner that must find its own way from the start
# An agent is told a constant α: small to average random targets, and large where there are none.
AGENT_ALPHA, AGENT_ALPHA_WITHOUT_NOISE = 0.02, 0.5


def with_restarts(experiment: Experiment, *, may_truncate: bool) -> Experiment:
    """With short episodes from random starts, as far as that is left open. No fixed point depends on it."""
    mdp = experiment.mdp
    starts_anywhere = (mdp.start[mdp.reachable()] > 0).all()
    if experiment.learner.random_starts is False or starts_anywhere or _counts_episodes(experiment):
        return experiment
    experiment = experiment.changed(random_starts=True)
    # Cutting episodes short would turn a long return into a short one, and a delay needs time to fill.
    needs_length = Tag.LONG_RETURNS in experiment.rule.tags or experiment.timing.cycle is not None
    if experiment.given_time_limit is not None or needs_length or not may_truncate:
        return experiment
    return experiment.changed(time_limit=min(RESTART_AFTER, mdp.time_limit or RESTART_AFTER))


def _counts_episodes(experiment: Experiment) -> bool:
    """Whether a schedule follows the episodes, so that other episodes would make it another schedule."""
    schedules = [experiment.alpha]
    for policy in experiment.behavior, experiment.policy:
        if not isinstance(policy, Fixed):
            schedules.append(policy.temperature if isinstance(policy, Softmax) else policy.epsilon)
    return any(schedule.clock == "episode" for schedule in schedules)


def with_defaults(experiment: Experiment) -> Experiment:
    """With ε, α and the time limit filled in."""
    learner, changes = experiment.learner, dict[str, object]()
    unset = learner.epsilon is None and learner.behavior is None and learner.policy is None
    if unset and isinstance(experiment.behavior, EpsilonGreedy) and not experiment.exploring_starts:
        epsilon = EXPLORATION if experiment.rule.aim is Aim.OPTIMAL else OWN_EXPLORATION
        experiment = experiment.changed(epsilon=epsilon)
    if learner.alpha is None:
        changes["alpha"] = _alpha(experiment)
    if experiment.time_limit is None and not _recurrent(experiment):
        changes["time_limit"] = max(SHORTEST_TIME_LIMIT, 2 * experiment.mdp.n_states)
    return experiment.changed(**changes) if changes else experiment


def _alpha(experiment: Experiment) -> str:
    mdp = experiment.seen
    if experiment.learner.agent is not None:
        # It may keep α constant, and then its band is only as narrow as α is small, unless nothing is random.
        exact = experiment.rule.aim is Aim.OPTIMAL and (mdp.probability == 1).all()
        return str(AGENT_ALPHA_WITHOUT_NOISE if exact else AGENT_ALPHA)
    # With α = h / (h + n), the first error fades like n^(-h / horizon) and the noise like √(h / n).
    h = 1 if experiment.rule.episodic else math.ceil(_horizon(experiment))
    return f"{h + 1}/({h}+n)"


def _horizon(experiment: Experiment) -> float:
    """The most discounted steps that the learned policy expects to take from any state."""
    mdp, gamma = experiment.seen, experiment.discount
    if isinstance(experiment.policy, Fixed) and experiment.rule.aim is not Aim.OPTIMAL:
        policy = experiment.policy.probabilities
    else:
        epsilon = 0.0 if experiment.rule.aim is Aim.OPTIMAL else final_epsilon(experiment.policy) or 0.0
        best = mdps.as_policy(mdp, mdps.solve(mdp, gamma, epsilon=epsilon).policy)
        policy = (1 - epsilon) * best + epsilon * mdps.uniform_policy(mdp)
    try:
        steps = mdps.evaluate(replace(mdp, reward=np.ones_like(mdp.reward)), policy, gamma).v
    except InputError:  # it never ends
        return mdp.n_states
    return float(steps[mdp.reachable()].max())


def _recurrent(experiment: Experiment) -> bool:
    """Whether the behavior keeps coming back to every state that it can reach, without a time limit."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    mdp: MDP = experiment.seen
    behavior = experiment.behavior
    policy = behavior.probabilities if isinstance(behavior, Fixed) else mdps.uniform_policy(mdp)
    taken, restart, starts = policy.ravel()[mdp.pair] > 0, mdp.n_states, np.flatnonzero(mdp.start)
    tails = np.concatenate([mdp.pair[taken] // mdp.n_actions, np.full(len(starts), restart)])
    heads = np.concatenate([np.where(mdp.terminated, restart, mdp.next_state)[taken], starts])
    graph = csr_array((np.ones(len(tails)), (tails, heads)), shape=(restart + 1, restart + 1))
    component = connected_components(graph, connection="strong")[1][:restart]
    return len(set(component[mdp.reachable(policy)])) == 1
