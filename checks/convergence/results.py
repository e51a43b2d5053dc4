"""What the convergence check found."""

from dataclasses import dataclass, field

from checks.convergence.course import Band
from checks.convergence.criteria import Criterion, PolicyLoss
from checks.statistics import Checkpoint
from checks.tolerance import Goal, Rival
from checks.verdicts import Note, Verdict
from harness.experiment import Experiment
from mdps.arrays import Floats


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Convergence:
    """A verdict and its evidence. Fields that need a limit or a run are None or empty without one."""

    verdict: Verdict
    summary: str
    notes: tuple[Note, ...] = ()
    settings: dict[str, object] = field(default_factory=dict)
    chosen: tuple[str, ...] = field(default=(), repr=False)
    """The settings that were left open, and that the check chose."""
    seed: int
    confidence: float
    replay: str | None = None
    """The command that repeats it, unless something was given that only Python can say."""
    experiment: Experiment = field(repr=False)
    criterion: Criterion = "values"
    limit: str | None = None
    tolerance: float | None = None
    """On an entry's error or, if the policy is the criterion, on its loss."""
    rivals: tuple[Rival, ...] = ()
    engine: str | None = None
    seeds: int = 0
    steps: int = 0
    averaged: bool = False
    """Whether the table that is judged is the average over the second half of the run, and not the last."""
    within: int = 0
    """How many seeds met the criterion."""
    coverage: float = 0.0
    """The share of seeds that would, at least."""
    error: float | None = None
    """The largest error in any seed, of any entry but the outsized ones."""
    loss: PolicyLoss | None = None
    """Of the greedy policies, for a learner that seeks one."""
    band: Band | None = None
    """With a step size that does not fade."""
    curve: tuple[Checkpoint, ...] = ()
    goal: Goal | None = field(default=None, repr=False)
    estimates: Floats | None = field(default=None, repr=False)
    """[seed, entry...]: the tables that were judged."""
    visits: Floats | None = field(default=None, repr=False)
    """[entry...]: updates, in the mean over seeds."""

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def __repr__(self) -> str:
        return "\n".join([f"{self.verdict}: {self.summary}", *(note.message for note in self.notes)])
