"""A solution, with what helps to read it: which states can occur, and what ignoring a delay costs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mdps.arrays import Bools, Floats
from mdps.delays import Delayed, delayed
from mdps.errors import InputError
from mdps.model import MDP
from mdps.solvers import Solution, evaluate, solve


@dataclass(frozen=True)
class DelayCost:
    """Start values in a real-time environment: for an agent that allows for the delay, and one that does not.

    The second sees the world's state alone. It follows the policy given, or else the one that is best in a
    world that waits. If its value is not finite, `ignoring` and `loss` are None and `reason` says why.
    """

    best: float
    ignoring: float | None
    loss: float | None
    reason: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Overview:
    """With a delay, `solution` and the masks [state] are over the joint states of `delayed.mdp`."""

    solution: Solution
    ends: Bools  # Has actions, but is entered only as an episode ends, like a hole in FrozenLake.
    unreachable: Bools  # Never entered.
    delayed: Delayed | None = None
    delay_cost: DelayCost | None = None

    def __repr__(self) -> str:
        solution = self.solution
        return (
            f"{solution.mdp.name}: {solution.quantity} at gamma {solution.gamma:.10g}, "
            f"start value {solution.start_value:.10g} (error at most {solution.error_bound:.2g})"
        )


def overview(
    mdp: MDP,
    gamma: float,
    *,
    epsilon: float = 0.0,
    policy: Floats | None = None,
    cycle: int | None = None,
    reaction: int | Mapping[int, float] = 0,
    idle: int = 0,
    method: str = "auto",
    tolerance: float | None = None,
) -> Overview:
    """Solve `mdp`, or evaluate `policy` on it. With a `cycle`, do so in a real-time environment."""
    if epsilon and policy is not None:
        raise InputError("give an epsilon or a policy, not both")

    def best(model: MDP, discount: float) -> Solution:
        return solve(model, discount, epsilon=epsilon, method=method, tolerance=tolerance)

    if cycle is None:
        solution = best(mdp, gamma) if policy is None else evaluate(mdp, policy, gamma, tolerance=tolerance)
        return overview_of(solution)

    joint = delayed(mdp, gamma, cycle=cycle, reaction=reaction, idle=idle)
    solution = aware = best(joint.mdp, joint.gamma)
    try:
        lifted = joint.lift(best(mdp, gamma).probabilities if policy is None else policy)
        blind = evaluate(joint.mdp, lifted, joint.gamma, tolerance=tolerance)
    except InputError as error:
        if policy is not None:
            raise
        cost = DelayCost(aware.start_value, None, None, str(error))
    else:
        loss = aware.start_value - blind.start_value
        proven = loss > aware.error_bound + blind.error_bound
        cost = DelayCost(aware.start_value, blind.start_value, loss if proven else 0.0)
        solution = aware if policy is None else blind
    return replace(overview_of(solution), delayed=joint, delay_cost=cost)


def overview_of(solution: Solution) -> Overview:
    """A solution already found, with the states that its MDP never acts in."""
    mdp = solution.mdp
    reached = mdp.reachable()
    entered = np.zeros(mdp.n_states, dtype=bool)
    entered[mdp.next_state[reached.repeat(np.diff(mdp.first[:: mdp.n_actions]))]] = True
    return Overview(solution, entered & ~reached & ~mdp.terminal, ~entered & ~reached)
