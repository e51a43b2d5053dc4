"""The ground truth: the fixed point that a learner's settings imply, or the reason why it has none."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

import mdps
from checks.verdicts import Note
from harness.experiment import Experiment
from harness.policies import EpsilonGreedy, Fixed, Policy, Softmax
from harness.rules import Aim
from mdps.arrays import Bools, Floats
from mdps.model import MDP

# Of the terms in an entry's own backup: far above rounding, and far below any difference that is judged.
ACCURACY = 1e-9
# Enough to gain 40 digits at γ = 0.995, and a few seconds of work on a large MDP.
MOST_SWEEPS, MOST_SWEPT_OUTCOMES = 20_000, 200_000_000
# Growth is averaged over the second half of the iterations, which every period up to 7 divides.
POWER_ITERATIONS = 840


@dataclass(frozen=True, eq=False)
class Limit:
    """An exact table, shaped like the learner's."""

    name: str
    values: Floats = field(repr=False)
    policy: Floats | None = field(default=None, repr=False)
    """[state, action]: the policy whose values these are, if it is known."""
    residual: Floats | float = field(default=0.0, repr=False)
    """How far one more exact backup would move each entry."""


def exact_limit(experiment: Experiment) -> Limit | Note:
    """The limit, or the reason why no run could be judged against one."""
    if blocked := obstacle(experiment):
        return blocked
    return limit_of(experiment) or Note(
        "no-unique-limit",
        "At a fixed temperature, a softmax backup can have several fixed points. Let the temperature fade.",
    )


def limit_of(experiment: Experiment) -> Limit | None:
    """None for a softmax target policy at a fixed temperature, whose backup can have several fixed points."""
    if experiment.rule.aim is Aim.OPTIMAL or not isinstance(experiment.policy, Fixed):
        experiment.require_coverage(experiment.seen.available)
    return values_of(experiment, target_policy(experiment), experiment.discount)


def target_policy(experiment: Experiment) -> Policy | None:
    """The policy whose values the learner learns; None for the best one."""
    return None if experiment.rule.aim is Aim.OPTIMAL else experiment.policy


def final_epsilon(policy: Policy | None) -> float | None:
    """The ε that a policy ends with, if it ends up ε-greedy. That of the best policy, None, is 0."""
    if isinstance(policy, EpsilonGreedy):
        return policy.epsilon.final
    if policy is None or (isinstance(policy, Softmax) and policy.temperature.final == 0):
        return 0.0
    return None


def values_of(
    experiment: Experiment, policy: Policy | None, gamma: float, symbol: str = "π", mdp: MDP | None = None
) -> Limit | None:
    """The values of a policy as it ends up, in the experiment's MDP or in another with the same states."""
    mdp, epsilon = mdp or experiment.seen, final_epsilon(policy)
    letter = "v" if experiment.rule.learns_v else "q"
    if isinstance(policy, Fixed):
        name, solution = f"{letter}_{symbol}", mdps.evaluate(mdp, policy.probabilities, gamma)
    elif epsilon is not None:
        name = f"{letter}_ε" if epsilon else f"{letter}*"
        solution = mdps.solve(mdp, gamma, epsilon=epsilon)
    else:
        return None
    values, probabilities, residual = _polished(solution, epsilon)
    if experiment.rule.learns_v:
        values, residual = state_values(values, probabilities), state_values(residual, probabilities)
    return Limit(name, np.where(experiment.entries, values, np.nan), probabilities, residual)


def _polished(solution: mdps.Solution, epsilon: float | None) -> tuple[Floats, Floats, Floats]:
    """(q, its policy, its residual), once each entry is accurate at its own size.

    A solver bounds the error by the largest value, so beside a penalty of 10¹² a value of 1 may have no right
    digit. A backup mixes in only the values that an entry depends on, so further sweeps mend that.
    """
    mdp, gamma, q, policy = solution.mdp, solution.gamma, solution.q, solution.probabilities
    unsigned, floor = replace(mdp, reward=abs(mdp.reward)), smallest_reward(mdp)
    for _ in range(max(1, min(MOST_SWEEPS, MOST_SWEPT_OUTCOMES // len(mdp.reward)))):
        if epsilon is not None:
            policy = mdps.epsilon_greedy(mdp, q, epsilon)
        backed_up = look_ahead(mdp, state_values(q, policy), gamma)
        terms = look_ahead(unsigned, state_values(abs(q), policy), gamma)
        residual = abs(backed_up - q)
        if not (residual > ACCURACY * (terms + floor)).any():
            break
        q = backed_up
    return q, policy, residual


def smallest_reward(mdp: MDP) -> float:
    """The least that any outcome adds to a mean reward, or 1 if nothing is ever paid."""
    shares = mdp.probability * abs(mdp.reward)
    return float(shares[shares > 0].min()) if shares.any() else 1.0


def state_values(q: Floats, policy: Floats) -> Floats:
    """[state]: Σ π(a|s) q(s, a)."""
    return np.asarray((policy * np.where(policy > 0, q, 0)).sum(axis=1))


def outcome_targets(mdp: MDP, v: Floats, gamma: float) -> Floats:
    """[outcome]: r + γ v(s'), where nothing follows termination."""
    return mdp.reward + gamma * np.where(mdp.terminated, 0, v[mdp.next_state])


def look_ahead(mdp: MDP, v: Floats, gamma: float) -> Floats:
    """[state, action]: E[r + γ v(s')]."""
    q = np.bincount(mdp.pair, mdp.probability * outcome_targets(mdp, v, gamma), mdp.available.size)
    return np.where(mdp.available, q.reshape(mdp.available.shape), np.nan)


def mean_rewards(mdp: MDP) -> Floats:
    """[state, action]: E[r], which is where a learner that never bootstraps ends up."""
    return look_ahead(mdp, np.zeros(mdp.n_states), 0.0)


def paid_only_in(mdp: MDP, entries: Bools) -> MDP:
    """The MDP with no reward beyond these states or pairs, so what is never met cannot spoil a solve."""
    pairs = np.broadcast_to(entries.reshape(mdp.n_states, -1), mdp.available.shape)
    return replace(mdp, reward=np.where(pairs.ravel()[mdp.pair], mdp.reward, 0.0))


def has_random_targets(experiment: Experiment, limit: Limit) -> bool:
    """Whether a target may vary even with the table at its limit. If none does, a constant α converges."""
    if experiment.rule.aim is Aim.REWEIGHTED or limit.policy is None:
        return True
    mdp, judged = experiment.seen, judged_entries(experiment)
    if limit.values.ndim == 1:
        v, entry = np.nan_to_num(limit.values), mdp.pair // mdp.n_actions
        counts = judged[entry] & (limit.policy.ravel()[mdp.pair] > 0)
    else:
        v, entry = state_values(limit.values, limit.policy), mdp.pair
        counts = judged.ravel()[entry]
        next_actions_differ = (limit.policy > 0) & ~np.isclose(limit.values, v[:, None], ACCURACY, 0)
        if next_actions_differ[judged].any():
            return True
    targets = outcome_targets(mdp, v, experiment.discount)
    floor = ACCURACY * smallest_reward(mdp)
    return not np.allclose(targets[counts], limit.values.ravel()[entry[counts]], 10 * ACCURACY, floor)


def judged_entries(experiment: Experiment) -> Bools:
    """The entries that the behavior can reach, and so those on which the limit is promised."""
    mdp, behavior = experiment.seen, experiment.behavior
    table = behavior.probabilities if isinstance(behavior, Fixed) else mdps.uniform_policy(mdp)
    reached = mdp.reachable(table)
    return reached if experiment.rule.learns_v else reached[:, None] & (table > 0)


def distances(tables: Floats, values: Floats, judged: Bools) -> Floats:
    """[seed, judged entry]: the distance from `values`, which is infinite where a table has diverged."""
    with np.errstate(over="ignore", invalid="ignore"):
        gaps = abs(tables[:, judged] - values[judged])
    return np.where(np.isnan(gaps), np.inf, gaps)


def largest_errors(tables: Floats, values: Floats, judged: Bools) -> Floats:
    """[seed]: the largest distance of a judged entry from `values`."""
    return np.asarray(distances(tables, values, judged).max(axis=1))


def entry_name(mdp: MDP, entry: Iterable[int]) -> str:
    state, *action = entry
    return f"state {mdp.states[state]}" + "".join(f", action {mdp.actions[a]}" for a in action)


def obstacle(experiment: Experiment) -> Note | None:
    """A reason why no run, however long, could give a verdict."""
    if experiment.timing.blind:
        return Note(
            "partially-observed",
            "An agent that does not see the held action has no known fixed point. "
            "`tdcheck timing` evaluates the policy that it learns.",
        )
    if experiment.why_inexact:
        return Note("random-timing", f"There is no exact answer: {experiment.why_inexact}.")
    return infinite_variance(experiment, experiment.discount)


def infinite_variance(experiment: Experiment, gamma: float) -> Note | None:
    """A note if importance-weighted returns, discounted by γ, have infinite variance."""
    radius = _ratio_growth(experiment) * gamma**2
    if radius < 1 - ACCURACY:
        return None
    return Note(
        "infinite-variance",
        f"The weighted returns have infinite variance: their second moment grows by {radius:.3g} a step. "
        "Use a behavior nearer to the policy, or off-policy-td0.",
    )


def _ratio_growth(experiment: Experiment) -> float:
    """The spectral radius of the kernel Σ π²/μ P, by power iteration; 0 unless returns are weighted."""
    mdp, policy, behavior = experiment.seen, experiment.policy, experiment.behavior
    weighted = experiment.rule.episodic and experiment.rule.aim is Aim.REWEIGHTED
    if not (weighted and isinstance(policy, Fixed) and isinstance(behavior, Fixed)):
        return 0.0
    pi, mu = policy.probabilities.ravel()[mdp.pair], behavior.probabilities.ravel()[mdp.pair]
    state = mdp.pair // mdp.n_actions
    live = ~mdp.terminated & mdp.reachable(behavior.probabilities)[state] & (mu > 0)
    kernel = np.where(live, mdp.probability * pi**2 / np.where(live, mu, 1), 0)
    x: Floats = np.ones(mdp.n_states)
    growth = np.zeros(POWER_ITERATIONS)
    for step in range(POWER_ITERATIONS):
        x = np.bincount(state, kernel * x[mdp.next_state], mdp.n_states).astype(float)
        if x.max() == 0:
            return 0.0
        x, growth[step] = x / x.max(), np.log(x.max())
    return float(np.exp(growth[POWER_ITERATIONS // 2 :].mean()))
