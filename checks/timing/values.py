"""What a learned policy is worth: exactly, and as measured in the event loop."""

from collections import defaultdict
from dataclasses import replace
from itertools import accumulate

import numpy as np

import mdps
from checks.timing.settings import horizon
from harness.experiment import Experiment
from harness.learner import Learner
from harness.orders import Phase
from harness.policies import Fixed
from harness.rules import Aim
from harness.runs import MAX_SEEDS, Engine, Result, Runs
from mdps.arrays import Floats
from mdps.model import MDP

UNUSED = 2 * MAX_SEEDS  # run numbers from here on are neither learned on nor a pilot's
ENOUGH_EPISODES = 20  # in a run that is shorter than the horizon, to show that episodes end by themselves


def true_mdp(experiment: Experiment) -> MDP:
    """The MDP that the agent's steps really follow, whatever it sees of it."""
    return experiment.mdp if experiment.timing.cycle is None else experiment.delayed.mdp


def learned_policies(result: Result) -> list[tuple[Floats, range]]:
    """The fixed policy whose values were learned, or else each distinct greedy one; none if a table diverged.

    With each come as many run numbers as there are seeds that learned it.
    """
    experiment = result.experiment
    if isinstance(experiment.policy, Fixed) and experiment.rule.aim is not Aim.OPTIMAL:
        return [(experiment.policy.probabilities, range(len(result.tables)))]
    if not np.isfinite(result.tables[:, experiment.entries]).all():
        return []
    alike = defaultdict(list)
    for table in result.tables:
        policy = mdps.epsilon_greedy(experiment.seen, table, 0.0)
        alike[policy.tobytes()].append(policy)
    ends = accumulate(map(len, alike.values()))
    return [(group[0], range(end - len(group), end)) for group, end in zip(alike.values(), ends, strict=True)]


def exact_value(experiment: Experiment, policy: Floats, best: Floats) -> float:
    """From the start. `best` stands in where the policy never goes, since at γ = 1 it might circle there."""
    mdp = true_mdp(experiment)
    policy = experiment.delayed.lift(policy) if experiment.timing.blind else policy
    policy = np.where(mdp.reachable(policy)[:, None], policy, best)
    return mdps.evaluate(mdp, policy, experiment.discount).start_value


def frozen(experiment: Experiment, policy: Floats, time_limit: int) -> Experiment:
    """An agent that follows a fixed policy, and takes as long over each step as the learner did."""
    timing = replace(experiment.timing, queue=None, sync=1)
    if Phase.UPDATE not in experiment.timing.spent(experiment.order):
        timing = replace(timing, update=0)
    order, learner = " ".join(experiment.order.phases), Learner("td0-v", policy=policy, alpha=1)
    if experiment.updates_per_step > 1 and timing.cycle and timing.update != 0:
        # What it learns is never used. It plans only so that it pays for as many updates.
        learner = Learner("dyna-q", behavior=policy, alpha=1, planning=experiment.updates_per_step - 1)
    return experiment.changed(learner=learner, order=order, timing=timing, time_limit=time_limit)


def measured_returns(
    experiment: Experiment, policy: Floats, steps: int, runs: range, seed: int, engine: Engine
) -> Floats:
    """[run]: the mean return, on draws that learning did not use. NaN if episodes may have been cut short."""
    limit, fresh = int(min(horizon(experiment), steps)), range(UNUSED + runs.start, UNUSED + runs.stop)
    # Not `run`, which would think each of these many short jobs too small to compile.
    trial = Runs(frozen(experiment, policy, limit), seeds=fresh, seed=seed, engine=engine)
    trial.advance(steps)
    result = trial.result()
    whole = (limit == horizon(experiment)) | (result.episodes >= ENOUGH_EPISODES)
    return np.where(whole, result.mean_return, np.nan)
