"""Says what stood in the way, when code shows no learner or breaks while it trains."""

from collections.abc import Iterator, Mapping
from typing import Any

from checks.verification.catalog import doubt
from checks.verification.results import Finding, Place, finding

BROKE_OFF = doubt(
    "broke-off",
    "loop",
    "A training loop was ended by an error.",
    "Mend the error, so that it can be judged in full.",
)

_MOST_PROBLEMS = 3
Recording = Mapping[str, Any]


def _worded(problem: Mapping[str, Any], between: str = "\n  at ") -> str:
    if not problem["place"]:
        return str(problem["what"])
    place = Place.recorded(problem["place"])
    return f"{problem['what']}{between}{place}: {place.text}".removesuffix(": ")


def steps_in(recording: Recording) -> int:
    return sum(event["kind"] == "step" for stretch in recording["stretches"] for event in stretch["events"])


def was_broken_off(recording: Recording) -> bool:
    return any(problem["in_training"] for problem in recording["problems"])


def broke_off(recording: Recording) -> Finding | None:
    for problem in recording["problems"]:
        if problem["in_training"]:
            return finding(
                BROKE_OFF, problem["what"], place=problem["place"] and Place.recorded(problem["place"])
            )
    return None


def problems_worth_showing(recording: Recording) -> Iterator[str]:
    """The first few statements that failed. Most later ones only lack what a cut training would have made."""
    problems = [p for p in recording["problems"] if not (p["in_training"] or p.get("while_loading"))]
    for problem in problems[:_MOST_PROBLEMS]:
        where = problem.get("tried") or (problem["place"] and Place.recorded(problem["place"]))
        what = problem["what"].splitlines()[0].partition(" The roles are")[0][:200]
        yield f"{where}: {what}" if where else what


def obstacle(subject: str, recording: Recording) -> str:
    problems = recording["problems"]
    own = [problem for problem in problems if not problem.get("tried")]
    in_training = [problem for problem in own if problem["in_training"]]
    missing = [problem for problem in own if problem["kind"] == "missing"]
    early = [problem for problem in own if not problem.get("after_learning")]
    cause = next(iter(in_training or [p for p in early if not p.get("while_loading")] or early), None)
    if cause and cause["what"].startswith("NameError"):  # It follows from an earlier failure.
        cause = next(iter(missing or own))
    elif cause and cause["what"].startswith("unknown name") and missing:
        cause = missing[0]
    writer = _last_writer(recording)
    if cause:
        advice = ""
        if cause["kind"] == "missing":
            advice = "\n  Install it, or name the interpreter of the code's own environment with --python."
        elif cause["what"].startswith("the code called exit(2)"):
            advice = "\n  If it needs arguments, give them after `--`."
        elif "values to unpack" in cause["what"] and "step(" in (cause["place"] or {}).get("text", ""):
            advice = (
                "\n  Gymnasium's step gives five values: next_state, reward, terminated, truncated, info."
            )
        return f"{subject}: {_worded(cause)}{advice}"
    steps = steps_in(recording)
    if hint := recording.get("obstacle"):
        return f"{subject}: {hint}"
    if steps:
        return (
            f"{subject}: it stepped its world {steps:,} times, but no table of values changed. "
            "Does it only play a "
            "saved policy, or need an argument (after `--`) in order to train?"
        )
    if writer:
        return (
            f"{subject}: it never calls a world's step, and its changes to a table are those of "
            "no one-step rule\n"
            f"  at {writer}: {writer.text}\n"
            "  Monte Carlo and longer returns need a step(action) or step(state, action), and a "
            "planner a model P."
        )
    tried = [problem for problem in problems if problem.get("tried")][:_MOST_PROBLEMS]
    attempts = "".join(
        f"\n  Tried {problem['tried']} alone: {_worded(problem, ' at ').partition(' The roles are')[0]}"
        for problem in tried
    )
    return (
        f"{subject}: no learning was seen. It never steps an environment, sweeps no model that "
        "can be read, and "
        "updates no table by a one-step rule. If a function that the file never calls does the "
        "training, name it as "
        f"FILE:NAME.{attempts}"
    )


def _last_writer(recording: Recording) -> Place | None:
    for stretch in recording["stretches"]:
        lines = [
            event["line"]
            for event in stretch["events"]
            if event["kind"] == "write" and event["line"] is not None
        ]
        if stretch["has_learner"] and lines:
            return Place.recorded(stretch["lines"][max(set(lines), key=lines.count)])
    return None
