"""What a run of the claims found."""

from dataclasses import dataclass, field

from checks.convergence.results import Convergence
from checks.verdicts import Verdict
from harness.experiment import Experiment
from harness.trace import Parting, Trace


@dataclass(frozen=True, eq=False)
class PairedRuns:
    """Two runs on the same draws: the pair that parted or, if none did, the first pair tried."""

    labels: tuple[str, str]
    experiments: tuple[Experiment, Experiment] = field(repr=False)
    traces: tuple[Trace, Trace] = field(repr=False)
    parting: Parting | None


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Evidence:
    """One statement, and what a run showed of it. It passes when `value` is on the right side of `bound`."""

    statement: str
    verdict: Verdict
    summary: str
    measure: str
    value: float | None
    bound: float
    confidence: float | None = None
    """None for an exact comparison, which spends nothing of the error budget."""
    seeds: int = 0
    steps: int = 0
    engine: str | None = None
    replayed: int = 0
    """How many opening steps of a compiled run SimPy repeated with the same bits."""
    replay: str | None = None
    """A command for this run alone, if there is one. The claim's own command repeats every run."""
    comparison: PairedRuns | None = None
    convergence: Convergence | None = field(default=None, repr=False)

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.statement} {self.summary}"


@dataclass(frozen=True)
class Answer:
    """A question, and its answer in words that were chosen by the evidence."""

    question: str
    answer: str


@dataclass(frozen=True)
class Correspondence:
    """A row of the table of DP backups and TD updates, with the largest differences measured between them."""

    entry: str
    dp: str
    td: str
    exact: float | None
    """From the backup to the TD target, averaged exactly."""
    sampled: float | None
    """From the backup to the mean of the targets sampled in the event loop."""
    fixed_point: float | None
    """From the backup's fixed point to where the learner ends, in the worst seed."""


@dataclass(frozen=True, eq=False, repr=False)
class ClaimResult:
    id: str
    verdict: Verdict
    gist: str
    statement: str
    answers: tuple[Answer, ...]
    evidence: tuple[Evidence, ...]
    controls: tuple[Evidence, ...]
    """The same checks on planted faults, each named in its `statement`. `fail` rejects the fault."""
    replay: str
    correspondence: Correspondence | None = None

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def __repr__(self) -> str:
        return f"{self.verdict}: {self.id}"


@dataclass(frozen=True, eq=False, repr=False)
class Claims:
    """The chance that any statistical verdict here is wrong is at most 1 - `confidence`."""

    verdict: Verdict
    summary: str
    confidence: float
    seed: int
    claims: tuple[ClaimResult, ...]

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def __repr__(self) -> str:
        return "\n".join([f"{self.verdict}: {self.summary}", *map(repr, self.claims)])
