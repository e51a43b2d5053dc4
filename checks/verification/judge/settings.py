"""Compares the α and γ that were measured with what the code calls them."""

import math
import re
from collections.abc import Iterator, Sequence

from checks.verification.catalog import Kind, doubt, fault, variant
from checks.verification.judge.brief import Brief
from checks.verification.judge.history import History
from checks.verification.judge.recording import Scope, leaf
from checks.verification.judge.step_sizes import Constant, StepSize, Variable
from checks.verification.results import Finding, finding

TARGET_FIX = "Use target = reward + gamma * next_value."
STEP_FIX = "Use q += alpha * (target - q)."
DECAY_FIX = "Check the sign of the decay, and that the start and the floor are not swapped."

NO_DISCOUNT = fault("no-discount", "updates", "The next value is not discounted.", TARGET_FIX)
ALPHA_AS_DISCOUNT = fault("alpha-as-discount", "updates", "alpha is used as the discount.", TARGET_FIX)
WRONG_UPDATE = fault(
    "wrong-update",
    "updates",
    "An update differs from the rule's, in a way that matches no known fault.",
    "Run the numbers shown through your update, and compare each term.",
)
NO_STEP_SIZE = fault(
    "no-step-size", "updates", "The value is replaced by the target, with no step size.", STEP_FIX
)
ALPHA_NOT_USED = fault(
    "alpha-not-used", "updates", "The step size is constant, but is not the code's alpha.", STEP_FIX
)
STEP_SIZE_REVERSED = fault(
    "step-size-reversed", "updates", "The old value has the weight alpha, and the target 1 - alpha.", STEP_FIX
)
STEP_SIZE_GROWS = fault("step-size-grows", "updates", "The step size grows as the code runs.", DECAY_FIX)
SETTING_NOT_READ = doubt(
    "setting-not-read",
    "updates",
    "The code never reads one of the file's settings.",
    "Use it, or declare the value that you mean.",
)
BELOW_FLOOR = doubt(
    "below-floor",
    "updates",
    "A schedule falls below its own floor.",
    "Clip with max(floor, value), not min. If the fall is meant, lower the floor.",
)
NOT_AS_DECLARED = fault(
    "not-as-declared",
    "updates",
    "The discount is not the one that was declared.",
    "--gamma does not change a script. Leave it out, or give the script's own variable a value with --set.",
)
STEP_SIZE_SCHEDULE = variant("step-size-schedule", "updates", "The step size changes as the code runs.")
FIXED_SETTING = variant("fixed-setting", "updates", "A setting is a plain number in the code.")

_SPELLINGS = {
    "alpha": r"alpha|alfa|(learn|learning)_?rate|lr|step_?size|α",
    "gamma": r"gamma|gama|discount(_?(factor|rate))?|γ",
    "epsilon": r"eps|epsilon|epsilon_?greedy|e_?greedy|(exploration|explore)_?(rate|prob|probability)|ε",
    "lambda": r"lam|lamb|lambd|lambda|lamda|lmbda|lmbd|trace_?decay|λ",
}
_FLOOR = r"(min|minimum|final|end)"


def named(setting: str, scope: Scope) -> dict[str, float]:
    """The numbers in scope that the code calls by this setting's name."""
    pattern = re.compile(rf"_*(cur|curr|current|get)?_?({_SPELLINGS[setting]})_?(t|i)?_*", re.IGNORECASE)
    return {
        name: number for name, number in scope.items() if pattern.fullmatch(leaf(name)) and 0 <= number <= 1
    }


def floor_of(setting: str, scope: Scope) -> float | None:
    spelling = _SPELLINGS[setting]
    pattern = re.compile(rf"{_FLOOR}_?({spelling})|({spelling})_?{_FLOOR}", re.IGNORECASE)
    return min((number for name, number in scope.items() if pattern.fullmatch(leaf(name))), default=None)


def meant(setting: str, history: History, brief: Brief, scope: Scope) -> dict[str, float]:
    """What the setting should be, by who says so: we, the user, or the code's own names."""
    given = history.stretch.given.get("settings", {}).get(setting, getattr(brief, setting, None))
    return named(setting, scope) if given is None else {f"given:{setting}": given}


def discounts(history: History, brief: Brief, scopes: Sequence[Scope]) -> list[float]:
    """The numbers that could be γ, likeliest first."""
    first, last = scopes[0], scopes[-1]
    steady = [number for name, number in first.items() if last.get(name) == number]
    candidates = [
        *meant("gamma", history, brief, first).values(),
        1.0,
        *steady,
        *sorted(history.stretch.constants),
    ]
    declared_zero = [0.0] if candidates[0] == 0 else []
    return declared_zero + [number for number in dict.fromkeys(candidates) if 0 < number <= 1]


def is_close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=1e-4)


def right_discount(gamma: float, history: History, brief: Brief, scope: Scope) -> float:
    """The measured γ, unless the code calls another number its discount."""
    called = list(meant("gamma", history, brief, scope).values())
    return gamma if not called or any(is_close(gamma, number) for number in called) else called[0]


def discount_findings(
    gamma: float, alpha: StepSize, history: History, brief: Brief, scope: Scope
) -> Iterator[Finding]:
    called = meant("gamma", history, brief, scope)
    right = right_discount(gamma, history, brief, scope)
    if right == gamma:
        if not called and gamma < 1 and gamma not in scope.values():
            yield finding(FIXED_SETTING, f"gamma is {gamma:.4g}.")
        return
    evidence = f"The updates use a discount of {gamma:.4g}, but {leaf(next(iter(called)))} is {right:.4g}."
    if brief.gamma is not None and "gamma" not in history.stretch.given.get("settings", {}) and gamma != 1:
        yield finding(NOT_AS_DECLARED, f"The updates use {gamma:.4g}, but --gamma declares {right:.4g}.")
    elif gamma == 1:
        yield finding(NO_DISCOUNT, evidence)
    elif isinstance(alpha, Constant) and is_close(gamma, alpha.value):
        yield finding(ALPHA_AS_DISCOUNT, evidence)
    elif _are_unread_globals(called, history):
        yield finding(SETTING_NOT_READ, evidence)
    else:
        yield finding(WRONG_UPDATE, evidence)


def right_step_size(alpha: StepSize, history: History, brief: Brief, scope: Scope) -> StepSize:
    """The measured α, unless it is a constant and the code calls another number its step size."""
    called = list(meant("alpha", history, brief, scope).values())
    if isinstance(alpha, Constant) and called and not any(is_close(alpha.value, number) for number in called):
        return Constant(called[0])
    return alpha


def step_size_findings(alpha: StepSize, history: History, brief: Brief, scope: Scope) -> Iterator[Finding]:
    called, right = meant("alpha", history, brief, scope), right_step_size(alpha, history, brief, scope)
    if not isinstance(alpha, Constant):
        yield from _schedule_findings(alpha, scope)
    elif alpha.value == 1 and not (called and right is alpha and history.world.is_probe):
        if history.moves_by_chance and (right is not alpha or history.has_world):
            yield finding(NO_STEP_SIZE, "Outcomes here are random, so the values can never settle.")
        else:
            yield finding(NO_STEP_SIZE, "That is right only while nothing is random.", kind=Kind.ASSUMPTION)
    elif isinstance(right, Constant) and right is not alpha:
        evidence = f"The updates use {alpha}, but {leaf(next(iter(called)))} is {right}."
        if is_close(alpha.value, 1 - right.value):
            yield finding(STEP_SIZE_REVERSED, evidence)
        elif history.world.is_probe:
            yield finding(ALPHA_NOT_USED, evidence)
        else:  # Any constant is a step size, and the name may belong to another part of the program.
            yield finding(ALPHA_NOT_USED, evidence, kind=Kind.ASSUMPTION)
    elif not called and alpha.value not in scope.values():
        yield finding(FIXED_SETTING, f"alpha is {alpha}.")


def _schedule_findings(alpha: StepSize, scope: Scope) -> Iterator[Finding]:
    if alpha.grows:
        yield finding(STEP_SIZE_GROWS, f"It is {alpha}.")
        return
    floor = floor_of("alpha", scope)
    if isinstance(alpha, Variable) and floor and alpha.last < floor / 2:
        yield finding(BELOW_FLOOR, f"The step size is {alpha}, and its floor is {floor:.4g}.")
    yield finding(STEP_SIZE_SCHEDULE)


def _are_unread_globals(called: dict[str, float], history: History) -> bool:
    return all(name.startswith(":") and not any(history.stretch.lines_reading(name)) for name in called)
