"""`solve` and `evaluate`: from an MDP to its Bellman equation, and from the certified answer back."""

from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from mdps.arrays import Bools, Floats, Ints
from mdps.errors import InputError, look_up, require_fraction
from mdps.model import MDP
from mdps.policies import as_policy
from mdps.solvers.methods import METHODS
from mdps.solvers.problem import BellmanProblem
from mdps.solvers.refinement import Accuracy, Certified, certify
from mdps.solvers.undiscounted import Collapsed, Unbounded, collapse, require_finite
from mdps.wording import listed

LARGEST_REWARD = 1e200  # Leaves room below 1e308 for any horizon that can be proven.


@dataclass(frozen=True, eq=False)
class Solution:
    """Exact values, to within `error_bound`: a proven limit on the error in every entry of `v` and `q`.

    Acting by `probabilities` earns `v`, to within the same bound. For q* that is `policy` itself. For q_ε,
    `policy` is the greedy action, taken when not exploring. For q_π it is π's likeliest action.
    """

    mdp: MDP
    gamma: float
    epsilon: float
    quantity: str  # "q*", "q_ε" or "q_π"
    v: Floats = field(repr=False)  # [state]; 0 at terminal states
    q: Floats = field(repr=False)  # [state, action]; NaN where the action is unavailable
    policy: Ints = field(repr=False)  # [state]: an action, or -1 at terminal states
    probabilities: Floats = field(repr=False)  # [state, action]
    start_value: float
    error_bound: float
    method: str
    iterations: int


def solve(
    mdp: MDP, gamma: float, *, epsilon: float = 0.0, method: str = "auto", tolerance: float | None = None
) -> Solution:
    """q* and v*; or, with ε > 0, the values of the best ε-greedy policy, to which SARSA converges.

    `tolerance` is an absolute limit on `error_bound`; by default it follows the size of the values. An
    InputError says why, if the values are infinite or undefined or cannot be proven that closely.
    """
    _require_mdp(mdp)
    epsilon = require_fraction("epsilon", epsilon)
    method = look_up("method", method, {name: name for name in METHODS})
    whole = BellmanProblem.of(mdp, require_fraction("gamma", gamma))
    problem = replace(whole, epsilon=epsilon) if epsilon else whole
    taken = np.ones(whole.n_rows, dtype=bool) if epsilon else None
    answer, q = _answer(mdp, whole, problem, taken, method, tolerance)
    choice = whole.best(q) if epsilon == 1 else answer.choice  # At ε = 1 the choice has no effect.
    policy = np.full(mdp.n_states, -1)
    pairs = choice if whole.n_rows == mdp.available.size else np.flatnonzero(mdp.available).take(choice)
    policy[~mdp.terminal] = pairs % mdp.n_actions
    probabilities = _table(mdp, problem.weights(choice), 0.0)
    return _solution(mdp, whole.gamma, epsilon, "q_ε" if epsilon else "q*", answer, q, policy, probabilities)


def evaluate(mdp: MDP, policy: ArrayLike, gamma: float, *, tolerance: float | None = None) -> Solution:
    """v_π and q_π, for probabilities [state, action] or one action for each state. See `solve`."""
    _require_mdp(mdp)
    probabilities = as_policy(mdp, policy)
    whole = BellmanProblem.of(mdp, require_fraction("gamma", gamma))
    weight = probabilities[mdp.available]
    answer, q = _answer(mdp, whole, whole.following(weight), weight > 0, "auto", tolerance)
    likeliest = np.where(mdp.terminal, -1, probabilities.argmax(axis=1))
    return _solution(mdp, whole.gamma, 0.0, "q_π", answer, q, likeliest, probabilities)


def _require_mdp(mdp: object) -> None:
    if not isinstance(mdp, MDP):
        raise InputError(f"expected an MDP, not a {type(mdp).__name__}; make one with mdps.load")


def _answer(
    mdp: MDP,
    whole: BellmanProblem,
    problem: BellmanProblem,
    taken: Bools | None,
    method: str,
    tolerance: float | None,
) -> tuple[Certified, Floats]:
    """The problem's certified solution, and from it q for each row of `whole`."""
    if tolerance is not None and (
        isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not 0 < tolerance < np.inf
    ):
        raise InputError(f"tolerance must be a positive number, not {tolerance!r}")
    accuracy = Accuracy(tolerance and float(tolerance), whole.rounding, float(whole.moments[1].max()))
    if accuracy.largest_reward > LARGEST_REWARD:
        raise InputError(f"rewards beyond {LARGEST_REWARD:g} could overflow; divide them all by a constant")
    # A trial policy or witness may overflow or divide by zero. The certificate rejects whatever that spoils.
    with np.errstate(all="ignore"):
        if problem.gamma < 1:
            answer = certify(problem, method, accuracy)
        else:
            answer = _undiscounted(mdp, problem, collapse(problem, whole, taken), method, accuracy)
    if problem is whole and answer.q is not None:
        return answer, answer.q
    return answer, whole.backup(whole.reward, answer.v)


def _undiscounted(
    mdp: MDP, problem: BellmanProblem, collapsed: Collapsed | None, method: str, accuracy: Accuracy
) -> Certified:
    if collapsed:
        problem = collapsed.problem
    try:
        require_finite(problem)
        answer = certify(problem, method, accuracy)
    except Unbounded as error:
        nodes = error.nodes[collapsed.node] if collapsed else error.nodes
        raise InputError(f"at gamma = 1, from {_named(mdp, nodes)}, {error.cause}; use gamma < 1") from None
    if collapsed:
        return answer._replace(v=answer.v[collapsed.node], q=None, choice=collapsed.expand(answer.choice))
    return answer


def _solution(
    mdp: MDP,
    gamma: float,
    epsilon: float,
    quantity: str,
    answer: Certified,
    q: Floats,
    policy: Ints,
    probabilities: Floats,
) -> Solution:
    v = np.zeros(mdp.n_states)
    v[~mdp.terminal] = answer.v
    return Solution(
        mdp=mdp,
        gamma=gamma,
        epsilon=epsilon,
        quantity=quantity,
        v=v,
        q=_table(mdp, q, np.nan),
        policy=policy,
        probabilities=probabilities,
        start_value=float((mdp.start * v).sum()),
        error_bound=float(answer.bound),
        method=answer.method,
        iterations=answer.iterations,
    )


def _table(mdp: MDP, values: Floats, unavailable: float) -> Floats:
    """[state, action], from a value for each available pair."""
    if len(values) == mdp.available.size:
        return values.reshape(mdp.available.shape)
    table = np.full(mdp.available.shape, unavailable)
    table[mdp.available] = values
    return table


def _named(mdp: MDP, nodes: Bools, most: int = 8) -> str:
    states = np.flatnonzero(~mdp.terminal)[nodes]
    noun = "states" if len(states) > 1 else "state"
    return f"{noun} {listed((mdp.states[s] for s in states[:most]), len(states))}"
