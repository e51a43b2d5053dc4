"""What a verification returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from checks.verdicts import Verdict
from checks.verification.catalog import Entry, Kind


class Outcome(StrEnum):
    """Of one check. It has the values of a `Verdict`, and one more."""

    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    NOT_CHECKED = "not-checked"

    def __bool__(self) -> bool:
        return self is Outcome.PASS


@dataclass(frozen=True)
class Place:
    """A line of the user's code. In a notebook, it is counted within its cell."""

    file: str
    line: int
    cell: int | None = None
    text: str = ""

    @classmethod
    def recorded(cls, place: Mapping[str, Any]) -> "Place":
        return cls(place["file"], place["line"], place["cell"], place["text"])

    def __str__(self) -> str:
        cell = "" if self.cell is None else f", cell {self.cell}"
        return f"{self.file}{cell}, line {self.line}"


@dataclass(frozen=True)
class Example:
    """One number that the code really computed, beside the right one. `lines` hold all that it read."""

    title: str
    lines: tuple[str, ...]
    entry: str = ""
    expected: float | None = None
    observed: float | None = None
    expected_arithmetic: str = ""
    observed_arithmetic: str = ""


@dataclass(frozen=True)
class Finding:
    """One entry of the catalog that applies to the code.

    `file` and `line` say where, and `code` quotes it.
    """

    name: str
    kind: Kind
    check: str
    message: str
    fix: str
    example: Example | None = None
    file: str | None = None
    line: int | None = None
    cell: int | None = None
    code: str = ""

    @property
    def place(self) -> Place | None:
        return (
            None
            if self.file is None or self.line is None
            else Place(self.file, self.line, self.cell, self.code)
        )

    def at(self, place: Place | None) -> "Finding":
        if place is None:
            return self
        return replace(self, file=place.file, line=place.line, cell=place.cell, code=place.text)


def finding(
    entry: Entry,
    evidence: str = "",
    *,
    place: Place | None = None,
    example: Example | None = None,
    kind: Kind | None = None,
) -> Finding:
    """`kind` overrides the entry's: a fault that the program's own world cannot trigger is an assumption."""
    message = f"{entry.description} {evidence}".strip()
    return Finding(entry.name, kind or entry.kind, entry.check, message, entry.fix, example).at(place)


@dataclass(frozen=True)
class Judgement:
    """One learner that was seen. Make it with `judgement`, which works out the checks and the verdict."""

    learner: str
    verdict: Verdict
    checks: dict[str, Outcome]
    not_checked: dict[str, str]
    """The reason, for each check that was not made, and for anything else that a user might expect."""
    findings: tuple[Finding, ...]
    place: Place | None
    """The statement that makes its updates."""
    settings: dict[str, str]
    """As measured, such as {"γ": "0.9"}."""
    evidence: tuple[str, ...]
    """What was watched, in sentences."""
    level: str
    also: frozenset[str] = field(default=frozenset(), repr=False)
    """Other learners that make the very same updates."""

    def is_a(self, learner: str) -> bool:
        return learner == self.learner or learner in self.also

    def with_findings(self, findings: Iterable[Finding]) -> "Judgement":
        """The same learner, with these in place of its findings."""
        kept = {name: getattr(self, name) for name in ("place", "settings", "evidence", "level", "also")}
        return judgement(self.learner, self.checks, findings, not_checked=self.not_checked, **kept)


def judgement(
    learner: str,
    checks: Iterable[str],
    findings: Iterable[Finding],
    *,
    not_checked: Mapping[str, str],
    place: Place | None,
    settings: Mapping[str, str],
    evidence: Iterable[str],
    level: str = "replay",
    also: Iterable[str] = (),
) -> Judgement:
    """Every check that has no fault, no doubt and no entry in `not_checked` must really have been made."""
    placed = [found if found.place else found.at(place) for found in findings]
    ordered = tuple(sorted(placed, key=lambda found: list(Kind).index(found.kind)))
    outcomes = {}
    for check in dict.fromkeys([*checks, *(found.check for found in ordered)]):
        kinds = {found.kind for found in ordered if found.check == check}
        if Kind.FAULT in kinds:
            outcomes[check] = Outcome.FAIL
        elif Kind.DOUBT in kinds:
            outcomes[check] = Outcome.INCONCLUSIVE
        else:
            outcomes[check] = Outcome.NOT_CHECKED if check in not_checked else Outcome.PASS
    if Outcome.FAIL in outcomes.values():
        verdict = Verdict.FAIL
    elif Outcome.INCONCLUSIVE in outcomes.values() or Outcome.PASS not in outcomes.values():
        verdict = Verdict.INCONCLUSIVE
    else:
        verdict = Verdict.PASS
    unmade = {
        name: why for name, why in not_checked.items() if outcomes.get(name) in (None, Outcome.NOT_CHECKED)
    }
    return Judgement(
        learner,
        verdict,
        outcomes,
        unmade,
        ordered,
        place,
        dict(settings),
        tuple(evidence),
        level,
        frozenset(also),
    )


@dataclass(frozen=True)
class Verification:
    """The verdict on a user's code, which is the worst among its `learners`.

    `learner`, `level`, `checks` and `findings` gather those of the learners. `binding` maps the code's names
    to what we gave them, and `problems` are its statements that failed.
    """

    verdict: Verdict
    subject: str
    learner: str
    summary: str
    level: str
    checks: dict[str, Outcome]
    findings: tuple[Finding, ...]
    learners: tuple[Judgement, ...]
    binding: dict[str, str]
    problems: tuple[str, ...]
    seed: int
    command: str

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def details(self) -> str:
        """The report, without its headline."""
        from checks.verification.report import details

        return details(self)

    def __repr__(self) -> str:
        return f"{self.verdict.upper()}  {self.summary}\n{self.details()}"
