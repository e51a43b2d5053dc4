"""What a family of rules makes of a history, and the findings that all families share."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from checks.verification.catalog import Kind, assumption, doubt, fault, variant
from checks.verification.judge.history import History, Visit
from checks.verification.judge.recording import Ending, Label
from checks.verification.judge.values import Row
from checks.verification.results import Finding, Place, finding

UPDATES, EPISODE_ENDS = "updates", "episode-ends"

UNKNOWN_UPDATE = doubt(
    "unknown-update",
    UPDATES,
    "The table moves by a rule that tdcheck does not know.",
    "If it is meant to be one of the learners in `tdcheck list`, compare your update with the numbers shown.",
)
TOO_FEW_STEPS = doubt(
    "too-few-steps",
    "loop",
    "The code took too few steps to be judged.",
    "Check when its loops end, or let it train for longer.",
)
INDISTINGUISHABLE = doubt(
    "indistinguishable",
    UPDATES,
    "A wrong rule would have made the same updates.",
    "Let it train for longer, or with a larger step size.",
)
WRONG_LIMIT = fault(
    "wrong-limit",
    UPDATES,
    "The values move away from those that the rule gives on the same steps.",
    "Compare your target with the rule's.",
)
REWARD_RESHAPED = assumption(
    "reward-reshaped",
    UPDATES,
    "The code learns from other rewards than the world pays, so its values are those of another problem.",
    "Use the reward that step returns, or check that the best policy is the same for both.",
)
FLOAT32 = variant("float32", UPDATES, "The table is float32.")
NONZERO_START = variant("nonzero-start", UPDATES, "The start values are not zero.")

_ENDINGS: dict[Ending | None, str] = {
    Ending.TERMINATED: ", terminated",
    Ending.TRUNCATED: ", truncated",
    Ending.OWN_CAP: ", step cap",
}


@dataclass
class Explanation:
    """`is_exact`: every update is accounted for, by the right rule or by a named fault."""

    learner: str
    is_exact: bool
    replayed: int
    settings: dict[str, str]
    findings: list[Finding]
    not_checked: dict[str, str] = field(default_factory=dict)
    also: set[str] = field(default_factory=set)
    place: Place | None = None
    explained: float = 1.0
    """The share of updates that the nearest rule accounts for."""
    target_draws: list[tuple[Visit, Row, Label]] = field(default_factory=list)
    """Each next action that a target used but the code did not take, with the row that it was drawn for."""

    @property
    def faults(self) -> list[Finding]:
        return [found for found in self.findings if found.kind is Kind.FAULT]

    @property
    def is_right(self) -> bool:
        return self.is_exact and not any(found.kind in (Kind.FAULT, Kind.DOUBT) for found in self.findings)


def table_findings(history: History) -> Iterator[Finding]:
    values = history.values
    if values.table.number_type == "float32":
        yield finding(FLOAT32)
    if any(values.value(visit.cell, 0) != 0 for visit in history.visits[:50] if visit.cell):
        yield finding(NONZERO_START)


def narrated(visit: Visit) -> str:
    """One step, as a line of an example."""
    step = visit.step
    action = f", action {spelt(step.action)}" if step.action and step.action != (None,) else ""
    reward = "" if step.reward is None else f", reward {step.reward:.6g}"
    next_state = step.next_state or visit.next_row
    arrow = "" if next_state is None else f" -> state {spelt(next_state)}"
    ending = _ENDINGS.get(step.ending, "")
    return f"state {spelt(step.state or visit.row or ())}{action}{reward}{arrow}{ending}"


def spelt(label: Label) -> str:
    parts = [f"{part:.4g}" if isinstance(part, float) else str(part) for part in label]
    return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"


def listed(row: Row) -> str:
    numbers = ", ".join(f"{value + 0.0:.6g}" for value in row.values())
    return numbers if list(row) == [()] else f"[{numbers}]"


def example_title(history: History, visits: list[Visit]) -> str:
    """Says which of an example's numbers are ours, so that nobody looks for them in their world."""
    if history.world.is_probe:
        return "One update that it made, in tdcheck's test environment"
    ours = ["reward"] if any(not visit.step.has_real_reward for visit in visits) else []
    if any(visit.step.is_forced for visit in visits):
        ours.append("ending")
    return "One update that it made" + (f" (tdcheck chose the {' and the '.join(ours)})" if ours else "")
