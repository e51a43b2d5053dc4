"""The methods on offer. Each yields ever better estimates, and returns when it can do no more."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from mdps.arrays import Bools, Floats, Ints
from mdps.errors import InputError
from mdps.solvers.graphs import approach, distance, owners
from mdps.solvers.linear import DENSE, LinearSolver
from mdps.solvers.operators import backups_for
from mdps.solvers.orders import Flow, depth_from_goal, induct, sweep_as_numbered, sweep_from_goal, too_low
from mdps.solvers.problem import UNDERFLOW, BellmanProblem
from mdps.solvers.sweeps import Estimate, Estimates, Patience, Wanted, follows_for, sweep
from mdps.solvers.undiscounted import refuse_gains

Method: TypeAlias = Callable[[BellmanProblem, Floats, Estimate, Wanted], Estimates]

TINY = 99  # Up to this many nodes, a linear solve costs no more than a few sweeps in NumPy.
SHALLOW = 25  # With no node further than this from the goal, the order of a sweep gains little.
FOLLOWS = 4  # Backups of the greedy policy alone, between backups over all actions.

# Each allows about as many backups as the next step would cost. They were tuned on the benchmark's families.
BEFORE_ELIMINATION = Patience(100, 20)
NUMBERED_TRIAL = Patience(25, 8)  # The next step is a search and a renumbered copy.
BEFORE_FACTORIZING = Patience(200, 100)
LAST_TRIAL = Patience(30, 20)


def auto(problem: BellmanProblem, reward: Floats, start: Estimate, wanted: Wanted) -> Estimates:
    """Sweeps for as long as they work well, then policy iteration, which always ends."""
    if problem.size <= TINY and not problem.large:
        last = deque(policy_iteration(problem, reward, start), maxlen=1)[0]
        yield last
        return last
    if start.method != "policy-iteration":  # Sweeps that have failed on this problem would fail again.
        if problem.stages:
            yield from induct(problem, reward, start, wanted, problem.stages)
        start = yield from _sweeps_first(problem, reward, start, wanted)
    return (yield from policy_iteration(problem, reward, start, look_ahead=True))


def _sweeps_first(problem: BellmanProblem, reward: Floats, start: Estimate, wanted: Wanted) -> Estimates:
    """Each kind of sweep costs more to set up than the last, which first gets about that long to finish."""
    follows = follows_for(problem, FOLLOWS)
    rounds = 1 + follows

    def plain(start: Estimate, patience: Patience) -> Estimates:
        return sweep(backups_for(problem, reward), start, wanted, follows, patience)

    if not problem.large:
        return (yield from plain(start, BEFORE_ELIMINATION))
    flow = Flow.of(problem)
    if problem.common_leak and not flow.is_one_way:
        # Only plain sweeps drop a common shift of v and use all cores, which gains most with many actions.
        start = yield from plain(start, Patience(10 * rounds, max(2, follows // 3) * rounds))
    start = too_low(problem, reward, start)
    numbered = partial(sweep_as_numbered, problem, reward, wanted=wanted, flow=flow)
    start = yield from numbered(start, patience=NUMBERED_TRIAL)
    depth = depth_from_goal(problem, start.v)
    if depth.max() >= SHALLOW:
        return (yield from sweep_from_goal(problem, reward, start, wanted, depth))
    start = yield from numbered(start, patience=BEFORE_FACTORIZING)
    return (yield from plain(start, LAST_TRIAL))


def policy_iteration(
    problem: BellmanProblem, reward: Floats, start: Estimate, look_ahead: bool = False
) -> Estimates:
    """Howard's method. At γ = 1 it moves only among policies that end the episode."""
    system, v = LinearSolver(), np.zeros(problem.size)
    choice = _first_choice(problem, reward, start)
    estimate, error = start._replace(residual=np.inf), reward[choice]
    closest: dict[int, float] = {}  # For each policy met, how nearly its equation has been solved.
    while True:
        v = v + system.solve(problem.following(problem.weights(choice)), error)
        q = problem.backup(reward, v)
        best, miss, key = problem.best(q), float(abs(q[choice] - v).max()), hash(choice.tobytes())
        if not miss < closest.get(key, np.inf) / 2:
            yield estimate
            return estimate
        closest[key], residual = miss, float(abs(q[best] - v).max())
        estimate = Estimate(v, choice, residual, "policy-iteration", estimate.iterations + 1)
        yield estimate
        further = q
        if look_ahead and system.factorizes and problem.widest > 1:
            # The more policies so far, the further news must travel. 100 sweeps cost a factorization.
            further = _look_ahead(problem, reward, estimate, min(10 * len(closest), 100))
            best = problem.best(further)
        floor = problem.rounding * abs(v).max() + UNDERFLOW
        better = further[best] - further[choice] > floor + (2 * miss if problem.size <= DENSE else 0)
        if better.any():
            old, choice = choice, np.where(better, best, choice)
            if problem.lingers:  # A cycle that gains nothing was closed by rounding, so undo that.
                choice = np.where(_trapped(problem, choice, v), old, choice)
        elif miss <= floor:
            return estimate
        error = q[choice] - v


def _look_ahead(problem: BellmanProblem, reward: Floats, estimate: Estimate, sweeps: int) -> Floats:
    """[row]: q after some sweeps, which cost less than factorizing and carry news further than one step."""
    v, choice, backups = np.append(estimate.v, 0.0), estimate.choice, backups_for(problem, reward)
    for _ in range(sweeps):
        v, choice = backups.improve(v, choice)
    return problem.backup(reward, v[:-1])


def _first_choice(problem: BellmanProblem, reward: Floats, start: Estimate) -> Ints:
    """The choice of earlier iterations, if any. At γ = 1 it must end the episode, and not take for ever."""
    if problem.gamma < 1 or problem.widest == 1:
        return start.choice if start.iterations else problem.best(reward)
    prompt = approach(problem, problem.ends)
    if not start.iterations:
        return prompt
    q = problem.backup(reward, start.v)
    better = q[start.choice] - q[prompt] > problem.rounding * abs(start.v).max()
    choice = np.where(better, start.choice, prompt)
    return np.where(_trapped(problem, choice, start.v), prompt, choice) if problem.lingers else choice


def _trapped(problem: BellmanProblem, choice: Ints, v: Floats) -> Bools:
    """[node]: whether the choice can never end the episode from there. Raises if it gains by that."""
    chosen = problem.weights(choice) > 0
    trapped = distance(problem, owners(problem, chosen & problem.ends), chosen) < 0
    if trapped.any():
        refuse_gains(problem, choice, v)
    return trapped


def _sweeps_alone(
    follows: int, problem: BellmanProblem, reward: Floats, start: Estimate, wanted: Wanted
) -> Estimates:
    if problem.lingers:
        # Start from a policy's value: from above, a cycle that costs little holds the values up for ages.
        policies = policy_iteration(problem, reward, start)
        start = next(policies)._replace(iterations=start.iterations)
        if (reward[~problem.ends] > 0).any():
            deque(policies, maxlen=0)  # Sweeps cannot tell an infinite value from a distant one; this can.
    # These methods have nothing to fall back on, so they give up only when progress has all but stopped.
    patience = Patience(10_000 + 2 * problem.size, 10_000)
    last = yield from sweep(backups_for(problem, reward), start, wanted, follows, patience)
    raise InputError(
        f"{last.method} converges too slowly on this problem to prove an answer; use method auto"
    )


METHODS: dict[str, Method] = {
    "auto": auto,
    "value-iteration": partial(_sweeps_alone, 0),
    "policy-iteration": lambda problem, reward, start, wanted: policy_iteration(problem, reward, start),
    "modified-policy-iteration": partial(_sweeps_alone, FOLLOWS),
}
