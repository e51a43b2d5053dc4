"""How fast a learner learned, and how a later run compares."""

from dataclasses import dataclass, field

from checks.statistics import Checkpoint, Interval
from checks.verdicts import Note, Verdict
from mdps.arrays import Floats


@dataclass(frozen=True)
class Conditions:
    """What two runs must share for their errors to mean the same."""

    mdp: str
    """A digest of the MDP that the agent sees."""
    gamma: float
    time_limit: int | None
    limit: str
    entries: int
    moments: tuple[float, float]
    """The limit's mean and root mean square, in units of the problem's scale."""


@dataclass(frozen=True)
class Yardstick:
    """How errors are measured. A check measures as its baseline did."""

    own_scales: bool
    """Whether each entry's error counts in units of its own scale, and not of the problem's."""
    floor: float
    """Added to each error in those units, as a ratio of two negligible errors means nothing."""


@dataclass(frozen=True, eq=False, repr=False)
class Baseline:
    """A learner's root-mean-square error against its exact limit, from the first step to the last."""

    settings: dict[str, object]
    task: Conditions
    yardstick: Yardstick
    steps: int
    seeds: int
    seed: int
    diverged: int
    """Seeds whose table blew up."""
    fall: float
    """The error before learning, over the error in the last stage."""
    curve: tuple[Checkpoint, ...]
    scores: Floats = field(repr=False)
    """[seed, stage]: the mean logarithm of the error."""

    def __repr__(self) -> str:
        return (
            f"Over {self.seeds:,} seeds of {self.steps:,} steps, "
            f"the error against {self.task.limit} falls by a factor of {self.fall:.3g}."
        )


@dataclass(frozen=True)
class Stage:
    """A stretch of the learning curve, with the error now as a multiple of the baseline's."""

    first: int
    last: int
    ratio: Interval
    verdict: Verdict

    def __bool__(self) -> bool:
        return bool(self.verdict)


@dataclass(frozen=True, eq=False, repr=False)
class Regression:
    """Whether the error is at most `1 + margin` times the baseline's, in every stage of learning."""

    verdict: Verdict
    summary: str
    notes: tuple[Note, ...]
    margin: float
    confidence: float
    stages: tuple[Stage, ...]
    baseline: Baseline
    current: Baseline
    replay: str | None

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def __repr__(self) -> str:
        stages = (f"steps {s.first:,} to {s.last:,}: {s.ratio} times the error" for s in self.stages)
        return "\n".join([f"{self.verdict}: {self.summary}", *stages, *(note.message for note in self.notes)])
