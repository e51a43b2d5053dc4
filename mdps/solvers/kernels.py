"""Plain loops over arrays, which Numba compiles for large problems.

No loop calls another function of ours, so Numba's cache cannot go stale. No row is empty, so the loops over
outcomes test at their foot: the compiler would unroll a `for`, which is slower on short rows.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from mdps.arrays import Bools, Floats, Ints

Array = TypeVar("Array", bound=np.ndarray[Any, Any])

ONE = np.uint64(1)  # Adding a plain 1 would make an unsigned index signed.
TIE = 8 * float(np.finfo(float).eps)  # Under the least rounding that a proof allows for.
PER_THREAD = 150_000  # With fewer outcomes than this, waking a thread costs more than it saves.


@cache
def compiled(loop: Callable[..., Any]) -> Any:
    from mdps.kernel_cache import cached_jit

    return cached_jit(loop, nogil=True, error_model="numpy")


def unsigned(indices: Ints) -> Ints:
    """A view that Numba need not test for negative indices."""
    return indices.view(f"u{indices.itemsize}")


def read_only(array: Array) -> Array:
    """A view, since Numba would compile again for arrays that differ in being writable."""
    view = array.view()
    view.flags.writeable = False
    return view


def table(first: Ints, probability: Floats, successor: Ints) -> tuple[Ints, Floats, Ints]:
    return read_only(unsigned(first)), read_only(probability), read_only(unsigned(successor))


def in_parallel(loop: Callable[..., Any], items: int, outcomes: int, *arguments: Any) -> None:
    """Run `loop(low, high, *arguments)`, compiled, on a share of the items for each core."""
    if outcomes < 2 * PER_THREAD:
        compiled(loop)(np.uint64(0), np.uint64(items), *arguments)
        return
    import numba

    shares = min(numba.config.NUMBA_NUM_THREADS, items, outcomes // PER_THREAD)
    own, *others = pairwise(np.uint64(items * share // shares) for share in range(shares + 1))
    jobs = [_threads(os.getpid()).submit(compiled(loop), *span, *arguments) for span in others]
    compiled(loop)(*own, *arguments)
    for job, span in zip(jobs, others, strict=True):
        if job.cancel():  # The other cores are busy.
            compiled(loop)(*span, *arguments)
        else:
            job.result()


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor()


def moments(
    low: int,
    high: int,
    first: Ints,
    probability: Floats,
    successor: Ints,
    payoff: Floats,
    end: int,
    out: Floats,
) -> None:
    """For each row: expected reward, expected absolute reward, and probability of ending."""
    for row in range(low, high):
        mean = size = ending = 0.0
        for outcome in range(first[row], first[row + ONE]):
            mean += probability[outcome] * payoff[outcome]
            size += probability[outcome] * abs(payoff[outcome])
            ending += probability[outcome] if successor[outcome] == end else 0.0
        out[0, row], out[1, row], out[2, row] = mean, size, ending


def back_up(
    low: int,
    high: int,
    backwards: bool,
    first: Ints,
    probability: Floats,
    successor: Ints,
    reward: Floats,
    gamma: float,
    v: Floats,
    out: Floats,
) -> None:
    """For each row: reward + γ P v. If each node has one row, `out` may be `v`."""
    for turn in range(low, high):
        row = low + high - ONE - turn if backwards else turn
        total, outcome, end = 0.0, first[row], first[row + ONE]
        while True:
            total += probability[outcome] * v[successor[outcome]]
            outcome += ONE
            if outcome == end:
                break
        out[row] = reward[row] + gamma * total


def improve(
    low: int,
    high: int,
    backwards: bool,
    rows: Ints,
    first: Ints,
    probability: Floats,
    successor: Ints,
    reward: Floats,
    gamma: float,
    epsilon: float,
    v: Floats,
    out: Floats,
    choice: Ints,
    lead: Floats,
) -> None:
    """For each node whose choice has no lead left: its best row, that row's value and its lead on the next.

    The old choice stays unless it is beaten by more than rounding: where v is still flat, rounding would pick
    the rows, and they would lead away from the news. `out` may be `v`.
    """
    greedy = gamma * (1 - epsilon)
    for turn in range(low, high):
        node = low + high - ONE - turn if backwards else turn
        if lead[node] > 0:
            continue
        best, second, every, outcome = -np.inf, -np.inf, 0.0, first[rows[node]]
        chosen = held = choice[node]
        held_value = -np.inf
        for row in range(rows[node], rows[node + ONE]):
            total, end = 0.0, first[row + ONE]
            while True:
                total += probability[outcome] * v[successor[outcome]]
                outcome += ONE
                if outcome == end:
                    break
            every += total
            value = reward[row] + greedy * total
            # Arithmetic, because the processor cannot predict a branch here.
            chosen += np.uint64(value > best) * (row - chosen)
            held_value = value if row == held else held_value
            loser = value if value < best else best  # Unlike min and max, these need no test for NaN.
            best, second = value if value > best else best, loser if loser > second else second
        lead[node] = best - second
        chosen = held if best - held_value <= TIE * abs(best) else chosen
        if epsilon:
            best += gamma * epsilon * every / (rows[node + ONE] - rows[node])
        out[node], choice[node] = best, chosen


def best_rows(low: int, high: int, rows: Ints, q: Floats, choice: Ints) -> None:
    """For each node: its first row with the largest q."""
    for node in range(low, high):
        chosen = row = rows[node]
        best = q[row]
        while row < rows[node + ONE]:
            chosen += np.uint64(q[row] > best) * (row - chosen)  # Arithmetic, as in `improve`.
            best = q[row] if q[row] > best else best
            row += ONE
        choice[node] = chosen


def copy_rows(
    low: int,
    high: int,
    picked: Ints,
    held: Ints,
    first: Ints,
    probability: Floats,
    successor: Ints,
    reward: Floats,
    slots: Ints,
    new_probability: Floats,
    new_successor: Ints,
    new_reward: Floats,
) -> None:
    """Put each picked row in its slot, unless it is held there already, and pad it with zeros."""
    for slot in range(low, high):
        if picked[slot] != held[slot]:
            held[slot], new_reward[slot], new = picked[slot], reward[picked[slot]], slots[slot]
            for outcome in range(first[picked[slot]], first[picked[slot] + ONE]):
                new_probability[new], new_successor[new] = probability[outcome], successor[outcome]
                new += ONE
            for spare in range(new, slots[slot + ONE]):
                new_probability[spare], new_successor[spare] = 0, new_successor[new - ONE]


def skip_loops(
    rows: Ints, first: Ints, probability: Floats, successor: Ints, reward: Floats, leak: Floats, gamma: float
) -> None:
    """Make each row stand for repeating it until the node is left, which keeps the fixed point."""
    for node in range(len(rows) - 1):
        for row in range(rows[node], rows[node + 1]):
            outcomes, leaving = range(first[row], first[row + 1]), leak[row]
            for outcome in outcomes:
                if successor[outcome] != node and successor[outcome] != len(rows) - 1:
                    leaving += gamma * probability[outcome]
            if 0 < leaving < 1 - 1e-9:  # Nearer to 1, the row has no loop but for rounding.
                reward[row] /= leaving
                for outcome in outcomes:
                    stays = successor[outcome] == node
                    probability[outcome] = 0.0 if stays else probability[outcome] / leaving


def find_stages(rows: Ints, first: Ints, successor: Ints, largest: int, order: Ints, bounds: Ints) -> int:
    """The strong components, each after those that it leads to (Gabow, 2000). Returns how many there are.

    Component k is `order[bounds[k]:bounds[k + 1]]`, ascending. It returns 0 once one outgrows `largest`.
    """
    size, unseen, placed = len(order), -2, -1
    # `opened` holds the nodes that are seen but not placed, and `starts` where each component of them begins.
    position = np.full(size + 1, unseen, np.int32)
    position[size] = placed
    path, opened, stage = np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.uint32)
    resume, starts = np.empty(size, np.uint64), np.empty(size, np.int32)
    n_open = n_starts = n_placed = n_stages = 0
    for root in range(size - 1, -1, -1):
        depth, node = -1, np.uint32(root)
        while position[node] == unseen or depth >= 0:
            if position[node] == unseen:
                depth += 1
                path[depth], resume[depth], opened[n_open] = node, first[rows[node]], node
                position[node] = starts[n_starts] = n_open
                n_open, n_starts = n_open + 1, n_starts + 1
            node, outcome = path[depth], resume[depth]
            end = first[rows[node + ONE]]
            while outcome < end and position[successor[outcome]] != unseen:
                while 0 <= position[successor[outcome]] < starts[n_starts - 1]:  # A cycle joins components.
                    n_starts -= 1
                outcome += ONE
            if n_open - starts[n_starts - 1] > largest:
                return 0
            if outcome < end:
                node, resume[depth] = successor[outcome], outcome + ONE
                continue
            depth -= 1
            if position[node] == starts[n_starts - 1]:
                n_starts -= 1
                while n_open > starts[n_starts]:
                    n_open, n_placed = n_open - 1, n_placed + 1
                    stage[opened[n_open]], position[opened[n_open]] = n_stages, placed
                bounds[n_stages], n_stages = n_placed, n_stages + 1
    bounds[n_stages] = size
    for member in range(size - 1, -1, -1):  # Filling each stage from its end leaves `bounds` at its start.
        bounds[stage[member]] -= 1
        order[bounds[stage[member]]] = member
    return n_stages


def induct(
    order: Ints,
    bounds: Ints,
    rows: Ints,
    first: Ints,
    probability: Floats,
    successor: Ints,
    reward: Floats,
    gamma: float,
    absolute: float,
    relative: float,
    sweeps: int,
    backwards: bool,
    alternates: bool,
    floor: float,
    v: Floats,
    choice: Ints,
) -> float:
    """Backward induction: sweep each stage until its values move by no more than the two tolerances allow.

    Returns the largest last move, or infinity once the stages need more than `sweeps` sweeps on average.
    Values that are NaN start too low: `floor` below the last one found.
    """
    residual, latest, allowance = 0.0, 0.0, sweeps * len(order) // 20
    for stage in range(len(bounds) - 1):
        low, high = bounds[stage], bounds[stage + 1]
        for place in range(low, high):
            if np.isnan(v[order[place]]):
                v[order[place]] = min(latest, 0.0) + floor
        allowance += sweeps * (high - low)
        down = backwards
        while True:
            move = size = 0.0
            for place in range(low, high):
                node = order[low + high - 1 - place if down else place]
                best, chosen, old, v[node] = -np.inf, rows[node], v[node], 0.0
                for row in range(rows[node], rows[node + ONE]):
                    total, staying, outcome, end = 0.0, 0.0, first[row], first[row + ONE]
                    while True:
                        total += probability[outcome] * v[successor[outcome]]
                        if successor[outcome] == node:
                            staying += probability[outcome]
                        outcome += ONE
                        if outcome == end:
                            break
                    value = reward[row] + gamma * total
                    if staying:  # The row is repeated until it leaves the node.
                        value /= 1 - gamma * staying
                    chosen = row if value > best else chosen
                    best = value if value > best else best
                v[node], choice[node], latest = best, chosen, best
                move, size = max(move, abs(best - old)), max(size, abs(best))
            allowance -= high - low
            down = not down if alternates else down
            if allowance < 0 or not size < np.inf:  # At γ = 1 a row may never leave.
                return np.inf
            if high - low == 1:
                break
            if move <= max(absolute, relative * size):
                residual = max(residual, move)
                break
    return residual


def spread_back(rows: Ints, first: Ints, successor: Ints, marked: Bools, passes: int) -> None:
    """Mark the nodes that lead to a marked one, in passes down and up the numbering."""
    size = len(rows) - 1
    for turn in range(passes):
        for step in range(size):
            node = np.uint64(step if turn % 2 else size - 1 - step)
            outcome, end = first[rows[node]], first[rows[node + ONE]]
            while not marked[node] and outcome < end:
                marked[node] = marked[successor[outcome]]
                outcome += ONE


def search_back(node: Ints, first: Ints, successor: Ints, allowed: Bools, need: Ints) -> Ints:
    """[node]: the round in which `need` of its allowed rows can lead to a node already found, or -1."""
    size = len(need)
    # The rows that lead to node n are into[bounds[n]:filled[n]].
    bounds = np.zeros(size + 2, np.int64)
    for outcome in range(len(successor)):
        bounds[successor[outcome] + 1] += 1
    bounds = bounds.cumsum()
    filled, into = bounds.copy(), np.empty(len(successor), np.uint32)
    for row in np.flatnonzero(allowed):
        for head in successor[first[row] : first[row + 1]]:
            into[filled[head]] = row
            filled[head] += 1
    depth, queue, found = np.full(size, -1), np.empty(size, np.int64), 0
    for source in np.flatnonzero(need == 0):
        depth[source], queue[found] = 0, source
        found += 1
    unused, missing, done = allowed.copy(), need.copy(), 0
    while done < found < size:
        head = queue[done]
        for row in into[bounds[head] : filled[head]]:
            if unused[row]:
                unused[row] = False
                missing[node[row]] -= 1
                if missing[node[row]] == 0:
                    depth[node[row]], queue[found] = depth[head] + 1, node[row]
                    found += 1
        done += 1
    return depth
