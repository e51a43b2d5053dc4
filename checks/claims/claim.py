"""What a claim is, and how its evidence becomes a verdict and words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from checks.claims.results import Answer, ClaimResult, Correspondence, Evidence
from checks.verdicts import Verdict, worst
from harness.core.agents import Target
from harness.rules import RULES, Rule


@dataclass(frozen=True)
class Case:
    """All that one claim's runs showed."""

    evidence: Sequence[Evidence]
    controls: Sequence[Evidence]
    answers: Sequence[Answer]
    correspondence: Correspondence | None = None


@dataclass(frozen=True)
class Claim:
    id: str
    gist: str
    """The statement in at most 48 characters, for a list that fits a terminal."""
    statement: str
    argue: Callable[[int], Case]
    """Runs it, from a seed."""

    def establish(self, seed: int) -> ClaimResult:
        """A check that lets a planted fault by shows nothing, so the claim is then inconclusive."""
        case = self.argue(seed)
        verdict, answers = worst(evidence.verdict for evidence in case.evidence), case.answers
        if verdict and {control.verdict for control in case.controls} != {Verdict.FAIL}:
            verdict = Verdict.INCONCLUSIVE
            answers = [replace(a, answer="Not settled: a planted fault was not rejected.") for a in answers]
        replay = f"tdcheck claims {self.id} --seed {seed}"
        found = tuple(answers), tuple(case.evidence), tuple(case.controls)
        return ClaimResult(self.id, verdict, self.gist, self.statement, *found, replay, case.correspondence)


def planted(name: str, target: Target) -> Rule:
    """A built-in rule with another target."""
    return replace(RULES[name], target=target)


def undiscounted(name: str) -> Rule:
    """A built-in rule that forgets γ."""
    target = RULES[name].target
    return planted(name, lambda agent, reward, _, state, action: target(agent, reward, 1.0, state, action))


def say(*evidence: Evidence, yes: str, no: str) -> str:
    """The words that the evidence supports."""
    verdict = worst(item.verdict for item in evidence)
    return {Verdict.PASS: yes, Verdict.FAIL: no, Verdict.INCONCLUSIVE: "not settled by these runs"}[verdict]


def answer(question: str, *sentences: str) -> Answer:
    return Answer(question, " ".join(f"{text[0].upper()}{text[1:]}." for text in sentences))
