"""What comparisons and searches find. A return is an episode's discounted sum of rewards."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

from checks.convergence.results import Convergence
from checks.statistics import Interval
from checks.timing.planning import Allowance
from checks.verdicts import Note, Verdict
from harness.experiment import Experiment
from mdps.model import MDP


@dataclass(frozen=True)
class Moment:
    """One event in words. It took effect at `tick`, and began `duration` ticks before."""

    tick: int
    duration: int
    who: str
    """agent, learner or world."""
    kind: str
    text: str


@dataclass(frozen=True)
class Timeline:
    """The events of one setting that lead up to a parting, in the order in which they happened."""

    label: str
    moments: tuple[Moment, ...]
    marked: int | None
    """The place in `moments` of the event that differs; None if this run never made it."""


@dataclass(frozen=True)
class Divergence:
    """The first choice or table write on which two settings disagree."""

    kind: str
    """choose or write."""
    number: int
    """It is the number-th event of that kind, counting from 1."""
    run: int
    step: int
    """A run of this many steps shows it."""
    left: Timeline
    right: Timeline


@dataclass(frozen=True)
class Sameness:
    """Whether every choice and every write was bit-identical. True is an observation and not a proof."""

    same: bool
    summary: str
    choices: int
    """How many choices were compared one by one, as were `writes`."""
    writes: int
    divergence: Divergence | None


@dataclass(frozen=True)
class Pace:
    """What a trace of `observations` observations shows of the timing."""

    observations: int
    mean_reaction: float | None
    """Over all actions that arrived, even too late to count, as are the shortest and the longest."""
    shortest_reaction: int | None
    longest_reaction: int | None
    overruns: int
    """Observations that a busy agent passed over."""
    overtaken: int
    """Actions that arrived after a later one."""
    dropped: int
    """Actions that arrived after their episode had ended."""
    overflows: int
    """Transitions that a full queue lost."""


@dataclass(frozen=True, eq=False, repr=False)
class Setting:
    """One order and timing, and how it did. Intervals are over seeds; None is explained in `notes`."""

    label: str
    varied: dict[str, object]
    """Its value of each setting that differs within the comparison, under the command-line name."""
    reaction: int
    """Ticks from an observation until its action lands, with each random duration at its median."""
    pace: Pace
    sameness: Sameness | None
    """Against the first setting, for which it is None, as is `difference`."""
    convergence: Convergence | None
    earned: Interval | None
    """The mean return while learning, exploration included."""
    difference: Interval | None
    """`earned` less the first setting's, seed by seed."""
    measured: Interval | None
    """The return of the learned policy, frozen and run with this timing."""
    exact: Interval | None
    """The exact value of that same policy."""
    optimal: float | None
    """The exact value of the best policy that sees the actions that are held and in flight."""
    loss: Interval | None
    """`optimal` less `exact`."""
    notes: tuple[Note, ...]
    experiment: Experiment = field(repr=False)

    @property
    def verdict(self) -> Verdict | None:
        """None if it was not checked, or has no fixed point to be checked against."""
        return self.convergence.verdict if self.convergence is not None and self.convergence.limit else None

    def __repr__(self) -> str:
        return f"{self.label}: {self.sameness.summary}" if self.sameness else self.label


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Several settings, run on shared draws. It is true only if `correct` is a pass; see also `same`."""

    summary: str
    same: bool
    """Whether every setting was the same as the first."""
    correct: Verdict | None
    """The worst verdict among the settings that have an exact limit; None if none was judged."""
    settings: tuple[Setting, ...]
    shared: dict[str, object]
    """The settings that all have in common."""
    axes: tuple[str, ...]
    """Those that differ, but for any that merely follow from another."""
    steps: int
    seeds: int
    seed: int
    confidence: float
    """That all the verdicts hold together; likewise all the intervals of one kind."""
    replay: str | None
    """None if the settings are not a grid that the command line can make."""
    planning: tuple[Allowance, ...] = ()
    """If the number of planning updates varies: how many a cycle can afford."""

    def rows(self) -> Iterator[dict[str, object]]:
        """A row for each setting, ready for `pandas.DataFrame`. An interval takes three columns."""
        for setting in self.settings:
            row: dict[str, object] = {"setting": setting.label, **self.shared, **setting.varied}
            row["same"] = setting.sameness.same if setting.sameness else None
            row["correct"] = None if setting.verdict is None else str(setting.verdict)
            row |= {"reaction": setting.reaction, **asdict(setting.pace)}
            for name in ("earned", "difference", "measured", "exact", "loss"):
                interval = getattr(setting, name) or Interval(math.nan, math.nan, math.nan)
                row |= {name: interval.mean, f"{name}_low": interval.low, f"{name}_high": interval.high}
            yield row | {"optimal": math.nan if setting.optimal is None else setting.optimal}

    def __bool__(self) -> bool:
        return bool(self.correct)

    def __repr__(self) -> str:
        verdict = "" if self.correct is None else f"{self.correct}: "
        return "\n".join(
            [verdict + self.summary, *map(repr, self.settings), *(a.summary for a in self.planning)]
        )


@dataclass(frozen=True, eq=False, repr=False)
class Search:
    """The smallest generated MDP on which two settings were seen to differ, if there was one."""

    found: bool
    summary: str
    labels: tuple[str, str]
    shared: dict[str, object]
    mdps: int
    """How many were tried, each on `seeds` seeds of `steps` steps."""
    seeds: int
    steps: int
    seed: int | None = None
    table: str | None = None
    """The MDP as the text of a CSV file."""
    divergence: Divergence | None = None
    replay: str | None = None
    mdp: MDP | None = field(default=None, repr=False)

    def __repr__(self) -> str:
        return f"{' against '.join(self.labels)}: {self.summary}"
