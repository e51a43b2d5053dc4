"""Which values a log can support.

A log says nothing of a pair that it never takes, so no value may rest on one. A given policy's value is
withheld wherever following it could lead to such a pair. The best policy is sought among those that never
leave the log.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from checks.limits import entry_name
from checks.verdicts import Note
from mdps.arrays import Bools, Floats, frozen
from mdps.logs import Log
from mdps.model import MDP
from mdps.wording import listed

MOST_NAMED = 3  # pairs in one note


def supported(log: Log, policy: Floats | None) -> Bools:
    """The logged pairs from which the policy, or for None some policy, takes only logged pairs ever after."""
    covered = log.counts > 0
    lost = np.asarray(log.available.any(axis=1) & ~covered.any(axis=1))
    if policy is not None:
        lost |= ((policy > 0) & ~covered & log.available).any(axis=1)
    if not lost.any():
        return covered
    lost = _cornered(log, lost) if policy is None else _leading_to(log, policy > 0, lost)
    beyond = ~log.terminated & lost[log.next_state]
    covered[log.state[beyond], log.action[beyond]] = False
    return covered


def _leading_to(log: Log, taken: Bools, targets: Bools) -> Bools:
    """[state]: whether the pairs that are `taken` can lead from it to one of the targets."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    # The search goes backwards, from one extra node that stands for all the targets.
    rows, root = ~log.terminated & taken[log.state, log.action], len(targets)
    tails = np.concatenate([log.next_state[rows], np.full(targets.sum(), root)], dtype=np.int32)
    heads = np.concatenate([log.state[rows], np.flatnonzero(targets)], dtype=np.int32)
    backwards = csr_array((np.ones(len(tails)), (tails, heads)), shape=(root + 1, root + 1))
    found = np.zeros(root + 1, dtype=bool)
    found[breadth_first_order(backwards, root, return_predecessors=False)] = True
    return found[:root]


def _cornered(log: Log, targets: Bools) -> Bools:
    """[state]: whether every choice among the logged actions can lead from it to one of the targets."""
    from scipy.sparse import csr_array

    onward, width = ~log.terminated, len(log.actions)
    edges = log.next_state[onward], log.state[onward].astype(np.int64) * width + log.action[onward]
    leading = csr_array((np.ones(onward.sum(), dtype=bool), edges), shape=(len(targets), log.counts.size))
    safe_actions = np.count_nonzero(log.counts, axis=1).tolist()
    cornered, unsafe = np.flatnonzero(targets).tolist(), set()
    for state in cornered:  # The list grows as we go.
        for pair in leading.indices[leading.indptr[state] : leading.indptr[state + 1]].tolist():
            if pair not in unsafe:
                unsafe.add(pair)
                safe_actions[pair // width] -= 1
                if safe_actions[pair // width] == 0:
                    cornered.append(pair // width)
    return np.bincount(cornered, minlength=len(targets)) > 0


def keeping(mdp: MDP, pairs: Bools) -> MDP:
    """The MDP with only these pairs available, in which episodes start in any state that has one."""
    rows, live = pairs.ravel()[mdp.pair], pairs.any(axis=1)
    if rows.all():
        return replace(mdp, start=frozen(live / live.sum(), np.float64))
    return MDP.from_outcomes(
        *np.divmod(mdp.pair[rows], mdp.n_actions),
        *(column[rows] for column in (mdp.next_state, mdp.probability, mdp.reward, mdp.terminated)),
        states=mdp.states,
        actions=mdp.actions,
        start=live / live.sum(),
    )


def log_notes(log: Log, empirical: MDP, world: MDP | None) -> Iterator[Note]:
    """What the log leaves out, and what it holds that the true MDP rules out."""
    if log.uncovered.any():
        assumed = "" if world else " Without --mdp, every action counts as available in every state."
        names = pair_names(empirical, log.uncovered)
        yield Note("uncovered", f"The log never takes these, so they have no value: {names}.{assumed}")
    if log.unread:
        yield Note("unread-columns", f"These columns were not read: {', '.join(log.unread)}.")
    if not world and not log.terminated.any() and (log.dead_ends.any() or log.truncated[:-1].any()):
        yield Note(
            "no-termination",
            "No row is marked terminated, so every episode counts as truncated: the task could have gone on. "
            "If episodes do end, add a terminated column or give --mdp.",
        )
    if world:
        logged = (log.state.astype(np.int64) * world.n_actions + log.action) * world.n_states + log.next_state
        possible = np.isin(logged, world.pair * world.n_states + world.next_state)
        if not possible.all():
            row = possible.argmin()
            yield Note(
                "impossible",
                f"Transitions that cannot happen in {world.name}: {(~possible).sum():,}, the first from "
                f"{entry_name(world, (log.state[row], log.action[row]))} to "
                f"{log.states[log.next_state[row]]}.",
            )


def pair_names(mdp: MDP, pairs: Bools) -> str:
    first = np.argwhere(pairs)[:MOST_NAMED].tolist()
    return listed((entry_name(mdp, pair) for pair in first), int(pairs.sum()), "; ")
