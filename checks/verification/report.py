"""A verification as text: for each learner what it is, what is wrong with it, and what was not checked."""

from collections.abc import Iterator
from textwrap import fill

from checks.verdicts import Verdict
from checks.verification.catalog import Kind
from checks.verification.results import Example, Finding, Judgement, Verification

_WIDTH = 100


def details(result: Verification) -> str:
    lines = []
    for learner in result.learners:
        lines += ["", *_learner(learner, is_one_of_several=len(result.learners) > 1)]
    lines.append("")
    lines += [_wrapped(f"Did not run: {problem}") for problem in result.problems]
    if result.binding:
        pairs = (name if name == role else f"{name}={role}" for name, role in result.binding.items())
        lines.append(_wrapped(f"tdcheck supplied: {', '.join(pairs)}"))
    return "\n".join([*lines, f"Repeat with: {result.command}"])


def description(learner: Judgement) -> str:
    """Such as `sarsa, with α = 0.5, γ = 1`."""
    settings = ", ".join(f"{name} = {value}" for name, value in learner.settings.items())
    return f"{learner.learner}, with {settings}" if settings else learner.learner


def _learner(learner: Judgement, *, is_one_of_several: bool) -> Iterator[str]:
    verdict = f"{learner.verdict.upper()}  " if is_one_of_several else "Seen: "
    yield _wrapped(f"{verdict}{description(learner)}")
    serious = [found for found in learner.findings if found.kind in (Kind.FAULT, Kind.DOUBT)]
    if learner.place and not any(found.place == learner.place for found in serious):
        yield f"  {learner.place}: {learner.place.text}"
    yield from (_wrapped(sentence, "  ") for sentence in learner.evidence)
    for found in serious:
        yield ""
        yield from describe(found)
    notes = [f"Assumption {found.name}: {found.message}" for found in _of(learner, Kind.ASSUMPTION)]
    if learner.verdict is not Verdict.FAIL:
        notes += [f"Valid variant {found.name}: {found.message}" for found in _of(learner, Kind.VARIANT)]
    notes += [f"Not checked, {check}: {reason}" for check, reason in learner.not_checked.items()]
    if notes:
        yield ""
        yield from map(_wrapped, notes)


def _of(learner: Judgement, kind: Kind) -> list[Finding]:
    return [found for found in learner.findings if found.kind is kind]


def describe(found: Finding) -> Iterator[str]:
    yield _wrapped(f"{found.name}: {found.message}")
    if found.place:
        yield f"  {found.place}: {found.code}".removesuffix(": ")
    if found.example:
        yield f"  {found.example.title}:"
        yield from (f"    {line}" for line in found.example.lines)
        yield from (f"  {word} {sum_}" for word, sum_ in sums(found.example).items())
    if found.fix:
        yield _wrapped(f"Fix: {found.fix}", "  ")


def sums(example: Example) -> dict[str, str]:
    both = {
        "Expected": (example.expected_arithmetic, example.expected),
        "Observed": (example.observed_arithmetic, example.observed),
    }
    return {
        word: " = ".join(dict.fromkeys(filter(None, [example.entry, arithmetic, f"{value:.6g}"])))
        for word, (arithmetic, value) in both.items()
        if value is not None
    }


def _wrapped(text: str, indent: str = "") -> str:
    return fill(
        text,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=f"{indent}  ",
        break_on_hyphens=False,
        break_long_words=False,
    )
