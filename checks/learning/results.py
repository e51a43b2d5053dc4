"""What was learned from a log."""

from dataclasses import dataclass, field

from checks.verdicts import Note, Verdict
from mdps.arrays import Bools, Floats, Ints
from mdps.logs import Log
from mdps.model import MDP


@dataclass(frozen=True)
class Pass:
    """The largest distance from the exact values of the log's own MDP, after so many passes."""

    passes: int
    error: float


@dataclass(frozen=True, eq=False, repr=False)
class Learned:
    """What the log says of one target policy. Tables are [state, action], and NaN where it gives no value."""

    name: str
    verdict: Verdict
    summary: str
    q: Floats
    exact: Floats
    """The same values in the log's own MDP, by dynamic programming."""
    withheld: Bools
    """Pairs that the log takes, but whose value rests on one that it does not."""
    restricted: Bools
    """Pairs whose value is the best among the logged actions: one that was never tried may do better."""
    notes: tuple[Note, ...] = ()
    rule: str | None = None
    alpha: str | None = None
    passes: int = 0
    tolerance: float | None = None
    error: float | None = None
    curve: tuple[Pass, ...] = ()
    greedy: Ints | None = None
    """[state]: the action of a policy that earns `exact`, or -1 where none has a value. For `best` only."""
    true_q: Floats | None = None
    true_error: float | None = None
    """The largest distance from `true_q`, over the values that are not restricted."""
    true_return: float | None = None
    """What `greedy` earns in the true MDP, if it has an action wherever it can get to."""
    best_return: float | None = None

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def __repr__(self) -> str:
        return f"{self.name}: {self.summary}"


@dataclass(frozen=True, eq=False, repr=False)
class Learning:
    """A pass means that every value given is within its tolerance of the exact one in the log's own MDP."""

    verdict: Verdict
    summary: str
    notes: tuple[Note, ...]
    gamma: float
    transitions: int
    states: tuple[str, ...]
    actions: tuple[str, ...]
    counts: Ints
    uncovered: Bools
    """[state, action]: pairs that are available, but that the log never takes."""
    targets: tuple[Learned, ...]
    log: Log = field(repr=False)
    mdp: MDP | None = field(repr=False)

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def __repr__(self) -> str:
        return "\n".join([f"{self.verdict}: {self.summary}", *map(repr, self.targets)])
