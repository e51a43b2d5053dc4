"""Find what one output holds, and the fewest faults that account for every number in it.

The checks are taken in order: rollouts with no ending, then with terminations, then with time limits. Each
starts from the faults found before it, so that one fault does not hide another.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from checks.returns.faults import FAULTS, ORDINARY, TERMINATIONS, TIME_LIMITS, Change, Entry
from checks.returns.probe import LONG_STEPS
from checks.returns.recordings import Block, Bools, Series
from checks.returns.reference import Floats
from checks.returns.rules import FORMS, Form, ReturnRule

TOLERANCE = 1e-4  # Inputs are near 1, so float32 errs by about 1e-6, and a fault by 1e-2 or more.
RESCALED_TOLERANCE = 3e-3  # Code adds up to 1e-4 to the standard deviation that it divides by.
_START = {"gamma": 0.9, "lam": 0.9, "rho_bar": 1.3, "c_bar": 1.3}  # The bounds start among the ratios.
_UPPER = {"gamma": 1.0, "lam": 1.0, "rho_bar": 3.0, "c_bar": 3.0}


@dataclass(frozen=True)
class Departure:
    """One way in which the code differs from the right rule, and the check that showed it."""

    entry: Entry
    change: Change
    check: str


@dataclass(frozen=True)
class Explanation:
    """A guess at what an output holds. Once `unexplained` names a check, later ones are not judged."""

    kind: str
    series: Series
    output: str
    form: Form
    measured: Mapping[str, float] = field(default_factory=dict)
    departures: tuple[Departure, ...] = ()
    unexplained: str | None = None

    @property
    def faults(self) -> list[Departure]:
        return [departure for departure in self.departures if departure.entry.kind == "fault"]

    @property
    def is_right(self) -> bool:
        return not self.faults and self.unexplained is None

    def predicted(self, block: Block) -> Floats:
        """What the output would hold. With a fault, the closer of the rule's two ways of summing."""
        rule = ReturnRule.right(self.kind, block, self.measured)
        for departure in self.departures:
            rule = departure.change(rule)
        candidates = [self.form.compute(rule)]
        if self.faults and self.kind in ("gae", "lambda-return"):
            candidates.append(self.form.compute(replace(rule, sums_errors=False)))
        return min(candidates, key=lambda predicted: int(self._differs(block, predicted).sum()))

    def wrong(self, block: Block) -> Bools:
        """[step, call, environment]: where the output is not as predicted."""
        return self._differs(block, self.predicted(block))

    def _differs(self, block: Block, predicted: Floats) -> Bools:
        tolerance = RESCALED_TOLERANCE if self.form.rescaled else TOLERANCE
        observed = block.outputs[self.output]
        agrees = np.isclose(observed, predicted, rtol=tolerance, atol=tolerance, equal_nan=True)
        return ~agrees & ~self.left_out(block)

    def left_out(self, block: Block) -> Bools:
        """Steps with no target that need none yet: their n-step windows reach the rollout's end."""
        missing = np.isnan(block.outputs[self.output])
        if self.kind != "n-step-return":
            return np.zeros_like(missing)
        steps_left = np.arange(len(missing), 0, -1)[:, None, None]
        near_the_end = steps_left <= {**block.settings, **self.measured}["n"]
        if self.faults:  # Which windows are still open depends on the fault.
            return np.asarray(missing & near_the_end)
        # Where an episode ended, its steps are due, unless the output is simply shorter in every call.
        ending_follows = np.logical_or.accumulate(block.ended[::-1])[::-1]
        always_missing = missing.all(axis=(1, 2), keepdims=True)
        return np.asarray(missing & near_the_end & (~ending_follows | always_missing))

    def fits(self, check: str, inner_only: bool = False) -> bool:
        """Whether the check's calls are as predicted; or those with no ending on the first or last step."""
        for block in self.series.blocks:
            calls = block.check == check
            if inner_only:
                calls = calls & ~block.ended[[0, -1]].any(axis=(0, 2))
            if calls.any() and self.wrong(block)[:, calls].any():
                return False
        return True

    def errors(self) -> int:
        return sum(int(self.wrong(block).sum()) for block in self.series.blocks)


def label_of(output: str) -> str:
    """What an output's name says it holds: "advantages", "returns", or nothing."""
    name = output.lower()
    says_advantages = re.search(r"adv|gae", name) is not None
    says_returns = re.search(r"ret(urn)?s?(\b|_)|target|\bvs\b", name) is not None
    if says_advantages and re.search(r"\+ *(self\.)?v", name):
        return "returns"
    if says_returns and re.search(r"- *(self\.)?v", name):
        return "advantages"
    if says_advantages == says_returns:
        return ""
    return "advantages" if says_advantages else "returns"


def recognise(kind: str, series: Series, output: str, known: Mapping[str, float]) -> Explanation | None:
    """The output as a form with no fault, if it is one."""
    for form in FORMS:
        guess = _measure(Explanation(kind, series, output, form, known), known)
        if guess.fits(ORDINARY) and guess.fits(TERMINATIONS):
            for variant in (guess, *_changed(guess, TIME_LIMITS, "variant")):
                if variant.fits(TIME_LIMITS):
                    return variant
    return None


def diagnose(kind: str, series: Series, output: str, known: Mapping[str, float], extra: bool) -> Explanation:
    """The best account of an output that is not right. `extra` allows it to be an extra form."""
    label = label_of(output) if len(series.outputs) > 1 else ""
    observed = series.blocks[0].outputs[output]
    rescaled = bool(np.all(abs(observed.mean(axis=(0, 2))) < TOLERANCE))
    forms = [form for form in FORMS if form.rescaled == rescaled and (extra or not form.extra)]
    guesses = [_measure(Explanation(kind, series, output, form, known), known) for form in forms]
    # A form that is right on ordinary steps is the one meant. Otherwise go by the name, and then by nearness.
    guesses = [guess for guess in guesses if guess.fits(ORDINARY)][:1] or sorted(
        (guess for guess in guesses if not guess.form.extra or guess.form.label == label),
        key=lambda guess: (guess.form.extra, guess.form.label != label, _distance(guess)),
    )
    accounts = []
    for guess in guesses:
        accounts.append(_account_for(guess, known))
        if accounts[-1].unexplained != ORDINARY:
            return accounts[-1]
    return accounts[0]


def _distance(guess: Explanation) -> float:
    block = guess.series.blocks[0]
    return float(np.nansum(abs(guess.predicted(block) - block.outputs[guess.output])[:, 0]))


def _account_for(guess: Explanation, known: Mapping[str, float]) -> Explanation:
    for check in (ORDINARY, TERMINATIONS, TIME_LIMITS):
        if guess.fits(check):
            continue
        account = _mend(guess, check, known)
        if account is None:
            return replace(guess, unexplained=check)
        guess = account
    return guess


def _mend(guess: Explanation, check: str, known: Mapping[str, float]) -> Explanation | None:
    """The guess with one more departure, or two, so that it fits the check."""
    for variant in _changed(guess, check, "variant"):
        if variant.fits(check):
            return variant
    singles = list(_changed(guess, check, "fault"))
    if check == ORDINARY:
        singles = [_measure(single, known) for single in singles]
    own = [single.departures[-1] for single in singles if single.departures[-1].entry.check == check]
    pairs = [
        replace(guess, departures=(*guess.departures, first, second))
        for first, second in combinations(own if check != ORDINARY else [], 2)
        if first.entry is not second.entry
    ]
    # Code that misreads a flag fills in the first or last step in many ways, so those may be left aside.
    inner_only = not guess.fits(check, inner_only=True)
    if guess.faults and not inner_only:
        return guess
    for candidates in (singles, pairs):
        fitting = [candidate for candidate in candidates if candidate.fits(check, inner_only)]
        if fitting:
            return min(fitting, key=Explanation.errors)
    return None


def _changed(guess: Explanation, check: str, kind: str) -> Iterator[Explanation]:
    for entry in FAULTS.values():
        if entry.kind == kind and guess.kind in entry.applies_to:
            for change in entry.changes:
                yield replace(guess, departures=(*guess.departures, Departure(entry, change, check)))


def _measure(guess: Explanation, known: Mapping[str, float]) -> Explanation:
    """The guess with the settings that the function holds fitted to its ordinary steps."""
    unknown = [name for name in guess.series.unknown if name not in known]
    if not unknown:
        return guess
    from scipy.optimize import least_squares

    fractions = [name for name in unknown if name != "n"]
    block = guess.series.blocks[min(1, len(guess.series.blocks) - 1)].only(ORDINARY)

    def residuals(numbers: Floats, n: Mapping[str, float]) -> Floats:
        tried = replace(guess, measured={**known, **n, **dict(zip(fractions, numbers, strict=True))})
        return np.nan_to_num(tried.predicted(block) - block.outputs[guess.output], posinf=0, neginf=0).ravel()

    fits = []
    for n in [{"n": n} for n in range(1, LONG_STEPS + 1)] if "n" in unknown else [{}]:
        numbers = np.array([_START[name] for name in fractions])
        if fractions:
            bounds = 1e-9, [_UPPER[name] for name in fractions]
            # A guess that fits loses most of its error at every step, so a slow one is given up.
            numbers = least_squares(
                residuals, numbers, bounds=bounds, args=(n,), method="dogbox", ftol=0.05
            ).x
        settings = {**known, **n, **dict(zip(fractions, map(float, numbers), strict=True))}
        fits.append((float(np.square(residuals(numbers, n)).sum()), settings))
    return replace(guess, measured=min(fits, key=lambda fit: fit[0])[1])
