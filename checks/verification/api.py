"""`verify`: from a user's code to a verdict."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from checks.verdicts import Verdict, worst
from checks.verification.catalog import Kind
from checks.verification.judge import as_meant, judge
from checks.verification.judge.brief import Brief
from checks.verification.kinds import added_target, facts_about, learner_name
from checks.verification.main_programs import is_in, only_defines, scripts_using
from checks.verification.obstacles import (
    broke_off,
    obstacle,
    problems_worth_showing,
    steps_in,
    was_broken_off,
)
from checks.verification.options import TIMEOUT, Options
from checks.verification.recorder import Code, Program, record
from checks.verification.results import Finding, Judgement, Outcome, Verification
from mdps.errors import InputError

_WORST_FIRST = [Outcome.FAIL, Outcome.INCONCLUSIVE, Outcome.PASS, Outcome.NOT_CHECKED]


def verify(
    code: Code,
    learner: str | None = None,
    *,
    alpha: Any = None,
    gamma: float | None = None,
    epsilon: Any = None,
    lambda_: float | None = None,
    n: int | None = None,
    planning: int | None = None,
    final_value: str | None = None,
    bind: Mapping[str, str] | None = None,
    set: Mapping[str, Any] | None = None,
    table: str | None = None,
    shape: tuple[int, int] | None = None,
    old_gym: bool = False,
    strict: bool = False,
    python: str | None = None,
    arguments: Sequence[str] = (),
    seed: int = 0,
    timeout: float = TIMEOUT,
) -> Verification:
    """Run `code`, watch it learn, and check each update. With a `learner`, it must be that one.

    `code` is a script or notebook, "FILE:NAME", a function, an agent class or an adapter. It runs in a
    scratch copy of its folder, under the interpreter `python` if that is given, and a script gets
    `arguments`. Code that cannot be run, or that shows no learning, raises InputError.

    `alpha`, `gamma`, `epsilon`, `lambda_`, `n` and `planning` are passed to a function that takes them, and
    otherwise declare what the code uses. `bind` gives a parameter or global a role, as in {"n": "episodes"},
    and `set` gives it a value. `table` chooses among several, and `shape` is the (states, actions) of our
    probe. `strict` fails code that is right only under an assumption.
    """
    options = Options(
        alpha, gamma, epsilon, lambda_, n, planning, final_value, dict(bind or {}), dict(set or {}), table,
        shape, old_gym, strict, python, timeout, seed, tuple(arguments),
    )  # fmt: skip
    return verify_with(Program.of(code), None if learner is None else learner_name(learner), options)


def verify_with(program: Program, learner: str | None, options: Options) -> Verification:
    recording, judgements = _watch(program, learner, options)
    if not judgements and only_defines(program, recording):
        for script in scripts_using(program):
            with suppress(InputError):
                seen, used = _watch(script, None, options)
                if own := [each for each in used if is_in(each, program)]:
                    recording = {**seen, "binding": {"main program": script.shown}, "problems": []}
                    judgements = as_meant(own, learner)
                    break
    if not judgements or (was_broken_off(recording) and not _says_enough(judgements)):
        raise InputError(obstacle(program.shown, recording))
    if len(program.owners) > 1 and len({each.verdict for each in judgements}) > 1:
        raise InputError(
            f"{program.name} is one function in the classes {', '.join(program.owners)}, and "
            "they do not all learn "
            "alike. Name the one that you mean as 'FILE:Class.method', or pass the method of an instance"
        )
    if found := broke_off(recording):
        judgements[-1] = judgements[-1].with_findings([*judgements[-1].findings, found])
    if options.strict:
        judgements = [each.with_findings(map(_strictly, each.findings)) for each in judgements]
    verdict = worst(each.verdict for each in judgements)
    leading = next(each for each in judgements if each.verdict is verdict)
    checks = {
        check: min(
            (each.checks[check] for each in judgements if check in each.checks), key=_WORST_FIRST.index
        )
        for judgement in judgements
        for check in judgement.checks
    }
    findings = [found for each in judgements for found in each.findings]
    return Verification(
        verdict,
        program.shown,
        learner or leading.learner,
        _summary(program.shown, learner, judgements, leading),
        leading.level,
        checks,
        tuple(sorted(findings, key=lambda found: list(Kind).index(found.kind))),
        tuple(judgements),
        recording["binding"],
        tuple(problems_worth_showing(recording)),
        options.seed,
        options.command([program.shown], learner),
    )


def _watch(program: Program, learner: str | None, options: Options) -> tuple[dict[str, Any], list[Judgement]]:
    """Code that breaks may need Gym's other interface, or may not bear our rewards and endings."""
    steady: dict[str, Any] = {
        name: first for name in ("alpha", "epsilon") for first, stays in [options.schedule(name)] if stays
    }
    brief = Brief(
        learner,
        gamma=options.gamma,
        lambda_=options.lambda_,
        n=options.n,
        table=options.table,
        **steady,
        **added_target(learner),
    )
    facts = {
        **facts_about(learner, is_named=program.name is not None),
        "old_gym": options.old_gym or None,
        "old_reset": False,
    }
    recording = record(program, options, {**facts, "tamper": True})
    judgements = judge(recording, brief)
    has_raised = any(problem["kind"] == "error" for problem in recording["problems"])
    if has_raised and (not judgements or was_broken_off(recording)):
        retries = []
        if recording["used_gym"] and not options.old_gym and not judgements:
            retries.append({**facts, "tamper": True, "old_gym": not recording["old_gym"]})
            retries.append({**facts, "tamper": True, "old_gym": False, "old_reset": True})
        if recording["has_tampered"]:
            retries.append({**facts, "tamper": False})
        for retry in retries:
            again = record(program, options, retry)
            if not was_broken_off(again) and (judged_again := judge(again, brief)):
                return again, judged_again
            if not judgements and steps_in(again) > steps_in(recording):
                recording = again  # It got further, so its error is the one that the user would meet.
    return recording, judgements


def _says_enough(judgements: Sequence[Judgement]) -> bool:
    """A fault stands though the code then broke, and so does the verdict on an earlier learner."""
    return len(judgements) > 1 or judgements[0].verdict is Verdict.FAIL


def _strictly(found: Finding) -> Finding:
    return replace(found, kind=Kind.FAULT) if found.kind is Kind.ASSUMPTION else found


def _located(learner: Judgement) -> str:
    return f"{learner.learner} (line {learner.place.line})" if learner.place else learner.learner


def _summary(subject: str, meant: str | None, judgements: Sequence[Judgement], leading: Judgement) -> str:
    if len(judgements) > 1:
        alike = [_located(each) for each in judgements if each.verdict is leading.verdict]
        state = {"pass": "all are correct", "fail": f"not correct: {', '.join(alike)}"}
        unsettled = f"could not be judged: {', '.join(alike)}"
        return f"{subject} has {len(judgements)} learners; {state.get(leading.verdict, unsettled)}"
    learner = meant or leading.learner
    if learner == "unknown":
        is_wrong = leading.verdict is Verdict.FAIL
        return (
            f"{subject} does not learn correctly"
            if is_wrong
            else f"{subject} learns by a rule that is not known"
        )
    return {
        Verdict.PASS: f"{subject} is a correct {learner}",
        Verdict.FAIL: f"{subject} is not a correct {learner}",
        Verdict.INCONCLUSIVE: f"{subject} could not be shown to be a correct {learner}",
    }[leading.verdict]
