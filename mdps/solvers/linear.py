"""The value of one policy, as the solution of a linear system."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

import numpy as np

from mdps.arrays import Floats
from mdps.solvers.problem import BellmanProblem

T = TypeVar("T")

DENSE = 600  # Up to this many nodes, dense elimination is quicker than importing SciPy.
UNAIDED_STEPS = 150  # Of BiCGSTAB: about what factorizing a grid costs.
AIDED_STEPS = 50  # With exact factors one is enough; these are for factors cut short by the fill limit.


class LinearSolver:
    """Solves a series of similar systems, and remembers whether they need factorizing."""

    def __init__(self) -> None:
        self.factorizes = False

    def solve(self, chain: BellmanProblem, reward: Floats) -> Floats:
        """v = reward + γ P v, for a problem with one row for each node.

        A large system may be solved only roughly. A singular one gives NaN.
        """
        size, tail, head = chain.size, chain.row, chain.successor
        flow = np.where((head == tail) | (head == size), 0, chain.gamma * chain.probability)
        diagonal = chain.leak + np.bincount(tail, flow, size)  # 1 - γ P would lose a small leak.
        try:
            if size > DENSE:
                return self._sparse(chain, flow / diagonal[tail], reward / diagonal)
            self.factorizes = True
            matrix = -np.bincount(tail * (size + 1) + head, flow, size * (size + 1)).reshape(size, -1)
            np.fill_diagonal(matrix, diagonal)
            return np.asarray(np.linalg.solve(matrix[:, :-1], reward), dtype=float)
        except (np.linalg.LinAlgError, RuntimeError):  # SuperLU raises the second.
            return np.full(size, np.nan)

    def _sparse(self, chain: BellmanProblem, flow: Floats, reward: Floats) -> Floats:
        from scipy.sparse import csc_array, csr_array, eye_array
        from scipy.sparse.linalg import spilu

        size = chain.size
        moves = csr_array((flow, np.minimum(chain.successor, size - 1), chain.first), shape=(size, size))
        scale = abs(reward).max() or 1.0  # Squares of the target must not underflow.
        if not self.factorizes:
            # Where the chain mixes fast this needs few steps, and factors would fill in completely.
            v, solved = _bicgstab(lambda x: x - moves @ x, reward / scale, UNAIDED_STEPS)
            if solved:
                return np.asarray(scale * v)
            self.factorizes = True
        # These factors are exact unless they would outgrow the fill limit, which keeps memory linear.
        # The matrix is diagonally dominant, so it needs no pivoting.
        matrix = csc_array(eye_array(size) - moves)
        factors = _interruptible(
            lambda: spilu(
                matrix,
                drop_tol=1e-18,
                fill_factor=30,
                permc_spec="MMD_AT_PLUS_A",
                diag_pivot_thresh=0,
                relax=1,
                panel_size=1,
                options={"SymmetricMode": True},
            )
        )
        y, _ = _bicgstab(lambda y: matrix @ factors.solve(y), reward / scale, AIDED_STEPS)
        return np.asarray(scale * factors.solve(y))


def _bicgstab(times: Callable[[Floats], Floats], target: Floats, steps: int) -> tuple[Floats, bool]:
    """The best x met in solving times(x) = target (van der Vorst, 1992), and whether it is good to 1e-4.

    SciPy's version calls BLAS, whose threads make it many times slower when the cores are busy.
    """
    dot = partial(np.einsum, "i,i")
    shadow = np.random.default_rng(0).random(len(target))  # A sparse one would soon break down.
    best = x = target
    direction = residual = target - times(x)
    goal, least, rho = 1e-8 * dot(target, target), dot(residual, residual), dot(shadow, residual)
    for _ in range(steps):
        if not least > goal or not abs(rho) > 0:
            break
        moved = times(direction)
        alpha = rho / dot(shadow, moved)
        half = residual - alpha * moved
        turned = times(half)
        omega = dot(turned, half) / (dot(turned, turned) or 1.0)
        x = x + alpha * direction + omega * half
        residual = half - omega * turned
        if (size := dot(residual, residual)) < least:
            best, least = x, size
        rho, before = dot(shadow, residual), rho
        direction = residual + (rho / before) * (alpha / omega) * (direction - omega * moved)
    return best, bool(least <= goal)


def _interruptible(call: Callable[[], T]) -> T:
    """Make a long native call on a thread that Ctrl-C can leave behind."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future.result()
