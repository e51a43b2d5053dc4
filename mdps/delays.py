"""The exact MDP of a real-time environment: a world that does not wait for its agent.

The world moves every tick. The agent observes every `cycle` ticks, and its choice lands `reaction` ticks
later, so the state must also hold the last L = `memory(cycle, longest reaction)` choices. With A actions, and
a(k-1) the latest earlier choice, a joint state's index is

    state * A**L + a(k-1) + a(k-2) * A + ... + a(k-L) * A**(L-1).

The oldest choice is the one that the world holds, and the others are in flight, each with its age in cycles.
When a choice lands, it takes the place of all older ones, as these can no longer have any effect. So L digits
are enough even if each reaction time is an independent random draw, and actions overtake each other.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mdps.arrays import Floats, Ints
from mdps.durations import Chances, Ticks, chances_of
from mdps.errors import InputError, require_count, require_fraction, within
from mdps.model import MDP
from mdps.policies import as_policy
from mdps.validation import require_size

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_CYCLE = 10**6  # Rounding builds up with each tick.
MAX_MEMORY = 1000  # Only an MDP with one action gets near it.
MAX_OUTCOMES = 20_000_000  # About a gigabyte while the table is built.
MAX_PRODUCTS = 5 * 10**9  # Multiplications in one product of matrices: some tens of seconds.
SAMPLED_ROWS = 200  # Enough to tell the size of a product to within about a tenth.


@dataclass(frozen=True)
class Delayed:
    """One step of `mdp` is one cycle of `world`, and is discounted by `gamma`.

    An outcome's reward is the mean of the cycle's discounted sum, given the state in which the cycle ends.
    """

    mdp: MDP
    gamma: float
    memory: int
    world: MDP
    cycle: int
    reaction: int | Chances
    """In ticks; or, if it is random, the probability of each number of ticks."""
    idle: int

    @property
    def reaction_range(self) -> str:
        """As in `2`, or `1 to 3`."""
        return _in_words(chances_of("reaction", self.reaction))

    def lift(self, policy: ArrayLike) -> Floats:
        """A policy that sees the world's state alone, as a policy over the joint states."""
        return as_policy(self.world, policy).repeat(self.world.n_actions**self.memory, axis=0)


def _in_words(reaction: Chances) -> str:
    return str(min(reaction)) if len(reaction) == 1 else f"{min(reaction)} to {max(reaction)}"


def memory(cycle: int, reaction: int) -> int:
    """How many earlier choices the joint state holds."""
    return max(1, -(-require_count("reaction", reaction, 0) // require_count("cycle", cycle)))


def held_ticks(cycle: int, reaction: int) -> int:
    """For how many ticks of a cycle the oldest remembered choice still applies."""
    return reaction - (memory(cycle, reaction) - 1) * cycle


def idle_history(n_actions: int, length: int, idle: int) -> int:
    """The digits of the joint index when an episode starts: `length` times the idle action."""
    return sum(idle * int(n_actions**place) for place in range(length))


def require_holdable(mdp: MDP) -> None:
    """Refuse an MDP in which the world could hold an action where it is unavailable."""
    for state, action in np.argwhere(~mdp.available & ~mdp.terminal[:, None])[:1]:
        raise InputError(
            f"a world that does not wait may hold any action in any state, but in {mdp.name} "
            f"action {mdp.actions[action]} is unavailable in state {mdp.states[state]}"
        )


def delayed(
    mdp: MDP, gamma: float, *, cycle: int, reaction: Ticks | Mapping[int, float], idle: int = 0
) -> Delayed:
    """The exact model of `mdp` as a world that does not wait; `gamma` is the discount for one tick.

    `reaction` is a number of ticks, a bounded SciPy distribution, its name, or {ticks: probability}.
    """
    gamma, chances = require_fraction("gamma", gamma), chances_of("reaction", reaction)
    length = memory(require_count("cycle", cycle, 1, MAX_CYCLE), max(chances))
    idle = require_count("the idle action", idle, 0, mdp.n_actions - 1)
    require_holdable(mdp)
    name = f"{mdp.name} with cycle {cycle} and reaction {_in_words(chances)}"
    with within(name):
        if length > MAX_MEMORY or mdp.n_actions**length > MAX_OUTCOMES:
            raise InputError(
                f"too large: the state would hold the last {length:,} choices; lengthen the cycle"
            )
        histories = mdp.n_actions**length
        require_size(mdp.n_states * histories, mdp.n_actions)
        start = np.zeros((mdp.n_states, histories))
        start[:, idle_history(mdp.n_actions, length, idle)] = mdp.start
        columns = _joint_outcomes(mdp, gamma, cycle, chances, length)
        pending = [" ".join(oldest_first) for oldest_first in product(mdp.actions, repeat=length)]
        joint = MDP.from_outcomes(
            *columns,
            states=[f"{state} | {choices}" for state in mdp.states for choices in pending],
            actions=mdp.actions,
            start=start.ravel(),
            name=name,
        )
    return Delayed(
        joint, gamma**cycle, length, mdp, cycle, chances if len(chances) > 1 else min(chances), idle
    )


def _joint_outcomes(mdp: MDP, gamma: float, cycle: int, reaction: Chances, length: int) -> list[NDArray[Any]]:
    """Columns of state, action, next state, probability, reward and terminated."""
    n, m = mdp.n_states, mdp.n_actions
    # The new choice has age 0. Those that are too young to land in this cycle are only carried along.
    youngest = min(min(reaction) // cycle, length - 1)
    carried, histories = m**youngest, m**length
    whole_cycle = _cycle(mdp, gamma, cycle, reaction, range(youngest, length + 1), MAX_OUTCOMES // carried)

    whole_cycle.probability.eliminate_zeros()
    whole_cycle.earned.sort_indices()
    entries = whole_cycle.probability.tocoo()
    probability = entries.data
    reward = whole_cycle.earned[entries.row, entries.col] / probability
    (before, state), (after, end) = (np.divmod(index.astype(np.int32), 2 * n) for index in entries.coords)
    young = np.arange(carried, dtype=np.int32)[:, None]
    choices, next_choices = before * carried + young, after * carried + young
    joint, next_joint = state * histories + choices // m, end % n * histories + next_choices
    columns = np.broadcast_arrays(joint, choices % m, next_joint, probability, reward, end >= n)
    return [each.ravel() for each in columns]


def _cycle(mdp: MDP, gamma: float, cycle: int, reaction: Chances, ages: range, room: int) -> "_Span":
    """One cycle, as a chain over (choices, state), where the choices of these ages are a number's digits.

    In each tick some choices land, and then the world moves under the oldest. At the end that one is dropped.
    """
    m, width = mdp.n_actions, 2 * mdp.n_states
    choices = np.arange(m ** len(ages))
    younger = len(choices) // m
    _require_room(len(mdp.probability) * younger, room)

    @cache
    def moves(ticks: int) -> _Span:
        held = [_Span.tick(mdp, action, gamma).repeated(ticks, room // len(choices)) for action in range(m)]
        return _Span.side_by_side(held, younger)

    hazards = _hazards(reaction)
    whole = _Span.acting(mdp, len(choices))
    for tick, next_tick in pairwise(sorted({0, cycle, *(ticks % cycle for ticks in reaction)})):
        for place, age in enumerate(ages[:-1]):
            if hazard := hazards.get(age * cycle + tick):
                landed = _after_landing(choices, m, place, len(ages))
                whole = whole.then(_Span.relabel(landed, width, hazard), room)
        moved = moves(next_tick - tick)
        if next_tick == cycle:  # Cheaper here than on the whole product, which is far larger.
            moved = moved.then(_Span.relabel(choices % younger, width, 1.0), room)
        whole = whole.then(moved, room)
    return whole


def _hazards(reaction: Chances) -> Chances:
    """For each number of ticks, the chance of landing then, for an action that has not landed before."""
    hazards, at_least = {}, 0.0
    for ticks, chance in reversed(reaction.items()):
        at_least += chance
        hazards[ticks] = chance / at_least
    return hazards


def _after_landing(choices: Ints, n_actions: int, place: int, digits: int) -> Ints:
    """The choices, once the digit at `place` has taken the place of all the higher ones."""
    landed, younger = choices // n_actions**place % n_actions, choices % n_actions**place
    return np.asarray(younger + landed * sum(n_actions**older for older in range(place, digits)))


def _require_room(needed: int, room: int) -> None:
    if needed > room:
        raise InputError("too large to work out exactly; shorten the cycle or the delay, or use fewer states")


@dataclass(frozen=True)
class _Span:
    """Some ticks in a row, as matrices [from, to] with a block of 2n indices for each set of choices.

    Within a block, index n + s means "terminated in s", and is absorbing.
    """

    probability: "csr_array"
    earned: "csr_array"  # The discounted reward times the probability.
    discount: float

    @classmethod
    def tick(cls, mdp: MDP, action: int, gamma: float) -> Self:
        from scipy.sparse import csr_array

        n, rows = mdp.n_states, np.flatnonzero(mdp.pair % mdp.n_actions == action)
        ended = np.arange(n, 2 * n)
        tails = np.concatenate([mdp.pair[rows] // mdp.n_actions, ended])
        heads = np.concatenate([mdp.next_state[rows] + n * mdp.terminated[rows], ended])
        probability = np.concatenate([mdp.probability[rows], np.ones(n)])
        earned = probability * np.concatenate([mdp.reward[rows], np.zeros(n)])
        shape = 2 * n, 2 * n
        return cls(
            csr_array((probability, (tails, heads)), shape), csr_array((earned, (tails, heads)), shape), gamma
        )

    @classmethod
    def instant(cls, probability: Any) -> Self:
        """A change that takes no time and earns nothing."""
        from scipy.sparse import csr_array

        matrix = csr_array(probability)
        matrix.eliminate_zeros()
        return cls(matrix, csr_array(matrix.shape), 1.0)

    @classmethod
    def acting(cls, mdp: MDP, blocks: int) -> Self:
        """Keeps only the rows in which a cycle can begin."""
        from scipy.sparse import diags_array

        begins = np.concatenate([~mdp.terminal, np.zeros(mdp.n_states)])
        return cls.instant(diags_array(np.tile(begins, blocks)))

    @classmethod
    def relabel(cls, new_block: Ints, width: int, chance: float) -> Self:
        """With that chance, each block turns into its new one. The world stays as it is."""
        from scipy.sparse import csr_array, eye_array, kron

        count = len(new_block)
        turned = csr_array((np.full(count, chance), (np.arange(count), new_block)), (count, count))
        return cls.instant(kron(turned + (1 - chance) * eye_array(count), eye_array(width), format="csr"))

    @classmethod
    def side_by_side(cls, spans: "list[_Span]", copies: int) -> Self:
        """Spans of the same length along the diagonal, each that many times."""
        from scipy.sparse import block_diag, eye_array, kron

        def diagonal(blocks: "list[csr_array]") -> Any:
            return block_diag(
                [kron(eye_array(copies), block, format="csr") for block in blocks], format="csr"
            )

        probability, earned = [span.probability for span in spans], [span.earned for span in spans]
        return cls(diagonal(probability), diagonal(earned), spans[0].discount)

    def then(self, later: "_Span", room: int) -> "_Span":
        self._require_fit(later, room)
        earned = self.earned @ later.probability + self.discount * (self.probability @ later.earned)
        return _Span(self.probability @ later.probability, earned, self.discount * later.discount)

    def repeated(self, times: int, room: int) -> "_Span":
        if times == 1:
            return self
        half = self.repeated(times // 2, room)
        even = half.then(half, room)
        return even.then(self, room) if times % 2 else even

    def _require_fit(self, later: "_Span", room: int) -> None:
        """Foresee the product's cost, and its size from a sample of rows, so that a refusal comes early."""
        products = int(np.diff(later.probability.indptr)[self.probability.indices].sum())
        _require_room(products, MAX_PRODUCTS)
        if products > room:
            rows = np.flatnonzero(np.diff(self.probability.indptr))
            sample = np.random.default_rng(0).permutation(rows)[:SAMPLED_ROWS]
            _require_room((self.probability[sample] @ later.probability).nnz * len(rows) // len(sample), room)
