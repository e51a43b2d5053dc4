"""Run a method until the certificate is tight enough, correcting its answer when rounding stops it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mdps.arrays import Floats, Ints
from mdps.errors import InputError
from mdps.solvers.certificate import Gains, residual_bound
from mdps.solvers.methods import METHODS
from mdps.solvers.problem import EPS, UNDERFLOW, BellmanProblem
from mdps.solvers.sweeps import Estimate
from mdps.solvers.undiscounted import BALANCED, Unbounded

AIM, ENOUGH = 1e-11, 1e-6  # The default bound, relative to the problem's scale: as a rule, and at worst.
_MARGINS = 1.0, 1.0, 1e-4, 1e-8, 1e-12  # One for each pass; see Gains.witness.


class Certified(NamedTuple):
    v: Floats
    q: Floats | None  # [row]: reward + γ P v, if the proof computed it
    choice: Ints
    bound: float
    method: str
    iterations: int


@dataclass(frozen=True)
class Accuracy:
    """How small the bound must be, given that it also has to cover the rounding in q = reward + γ P v."""

    tolerance: float | None
    rounding: float
    largest_reward: float

    def overhead(self, largest_value: float) -> float:
        return self.rounding * (self.largest_reward + largest_value) + UNDERFLOW

    def aim(self, largest_value: float) -> float:
        """The bound on v to work towards."""
        if self.tolerance is None:
            return AIM * largest_value + UNDERFLOW / EPS
        return self.tolerance * (1 - 4 * EPS) - self.overhead(largest_value)

    def limit(self, largest_value: float) -> float:
        """The largest bound on v to accept."""
        if self.tolerance is None:
            return ENOUGH * max(largest_value, self.largest_reward) + UNDERFLOW / EPS**2
        return self.aim(largest_value)


def certify(problem: BellmanProblem, method: str, accuracy: Accuracy) -> Certified:
    """The problem's solution, with a bound that includes the accuracy's overhead."""
    attempts = _attempts(problem, method, accuracy)
    closest, gains = next(attempts)
    while not closest.bound <= accuracy.aim(_size(closest.v)) and (attempt := next(attempts, None)):
        if attempt[0].bound <= closest.bound:
            closest, gains = attempt
    size = _size(closest.v)
    bound = closest.bound + accuracy.overhead(size)
    if closest.bound <= accuracy.limit(size):
        return closest._replace(bound=bound)
    if not bound < np.inf and problem.lingers and gains and (nodes := gains.tied_cycles()).any():
        raise Unbounded(nodes, BALANCED)
    if accuracy.tolerance is not None and bound < np.inf:
        raise InputError(
            f"a tolerance of {accuracy.tolerance:g} is beyond double precision here: with values up to "
            f"{size:.3g} and rewards up to {accuracy.largest_reward:.3g}, "
            f"the best proven bound is {bound:.2g}"
        )
    raise InputError(
        "the values cannot be proven in double precision, because a best policy, or one that ties with it, "
        "runs for too many steps; use a smaller gamma"
    )


def _attempts(
    problem: BellmanProblem, method: str, accuracy: Accuracy
) -> Iterator[tuple[Certified, Gains | None]]:
    """Each pass solves for a correction to `base`, with the advantages of `base` as its rewards.

    The correction is tiny, so its own rounding is negligible: this is iterative refinement.
    """
    base, reward, error = np.zeros(problem.size), problem.reward, problem.rounding * problem.moments[1]
    estimate, floor, base_size = Estimate(base, problem.rows[:-1], np.inf, "", 0), UNDERFLOW, 0.0
    horizon = 1 / max(problem.least_leak, 1e-3)  # A first guess: the bound is this many residuals.

    def settled(size: float) -> float:
        """The residual that rounding alone leaves."""
        return problem.rounding * size + floor

    def wanted(size: float) -> float:
        return max(settled(size), accuracy.aim(base_size + size) / horizon)

    for margin in _MARGINS:
        start = estimate._replace(v=np.zeros(problem.size))
        for estimate in METHODS[method](problem, reward, start, wanted):
            size = _size(estimate.v)
            if estimate.residual <= settled(size):
                break
            if estimate.residual <= wanted(size):
                found, gains = _prove(problem, base, reward, error, estimate, accuracy, margin, settled=False)
                yield found, gains
                # The proof fell short, so ask for a residual that should do, with some to spare.
                horizon = 1.5 * max(horizon, min(found.bound / estimate.residual, 100 * horizon))
        found, gains = _prove(problem, base, reward, error, estimate, accuracy, margin, settled=True)
        yield found, gains
        base, base_size = found.v, _size(found.v)
        reward, error = problem.advantage(base)
        floor = UNDERFLOW + error[estimate.choice].max() / 100


def _prove(
    problem: BellmanProblem,
    base: Floats,
    reward: Floats,
    error: Floats,
    estimate: Estimate,
    accuracy: Accuracy,
    margin: float,
    settled: bool,
) -> tuple[Certified, Gains | None]:
    """Try proofs, cheapest first. Until the estimate has `settled`, iterating is cheaper than the last."""
    v, q = base + estimate.v, problem.backup(reward, estimate.v)
    size = _size(v)
    aim, gains = accuracy.aim(size) - EPS * size, None
    bound = residual_bound(problem, q, error, estimate) if problem.least_leak else np.inf
    if bound > aim:
        gains = proof = Gains.of(problem, q, error, estimate)
        if problem.least_leak:
            bound = min(bound, proof.bound(None))
        if bound > aim:  # Where every step costs about the same, the values count the steps.
            bound = min(bound, proof.bound(abs(v) + size))
        if bound > aim and (settled or bound == np.inf):
            if problem.ceiling < np.inf:
                proof = proof.capped(problem.ceiling - v + 4 * EPS * size, near=aim / 2)
            if (proven := proof.bound(proof.witness(margin))) < bound:
                bound, estimate = proven, proof.estimate
    own_q = q if reward is problem.reward else None
    return Certified(
        v, own_q, estimate.choice, bound + EPS * size, estimate.method, estimate.iterations
    ), gains


def _size(v: Floats) -> float:
    return float(max(v.max(), -v.min()))
