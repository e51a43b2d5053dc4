"""Which values a log can support.

A log says nothing of a pair that it never takes, so no value may rest on one. A given policy's value is
withheld wherever following it could lead to such a pair. The best policy is sought among those that never
leave the log.
"""

from collections.abc import Iterator

import numpy as np

from checks.limits import entry_name
from checks.verdicts import Note
from mdps.arrays import Bools, Floats
from mdps.logs import Log
from mdps.model import MDP
from mdps.wording import listed

MOST_NAMED = 3  # pairs in one note


def supported(log: Log, policy: Floats | None) -> Bools:
    """The logged pairs from which the policy, or for None some policy, takes only logged pairs ever after."""
    covered, width = log.counts > 0, len(log.actions)
    if policy is None:
        used, spare = covered, covered.sum(axis=1)
    else:
        used = policy > 0
        spare = (covered.any(axis=1) & ~(used & ~covered).any(axis=1)).astype(int)
    # A state is lost once `spare` of its used pairs are, and it takes with it every pair that can lead to it.
    lost = np.flatnonzero(log.available.any(axis=1) & (spare == 0)).tolist()
    if not lost:
        return covered
    from scipy.sparse import csr_array

    on = ~log.terminated
    edges = log.next_state[on], log.state[on].astype(np.int64) * width + log.action[on]
    leading = csr_array((np.ones(on.sum(), dtype=bool), edges), shape=(len(spare), covered.size))
    kept, counted, left = covered.ravel().tolist(), used.ravel().tolist(), spare.tolist()
    for state in lost:
        for pair in leading.indices[leading.indptr[state] : leading.indptr[state + 1]].tolist():
            if kept[pair] and counted[pair]:
                left[pair // width] -= 1
                if left[pair // width] == 0:
                    lost.append(pair // width)
            kept[pair] = False
    return np.reshape(kept, covered.shape)


def keeping(mdp: MDP, pairs: Bools) -> MDP:
    """The MDP with only these pairs available, in which episodes start in any state that has one."""
    rows, live = pairs.ravel()[mdp.pair], pairs.any(axis=1)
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
