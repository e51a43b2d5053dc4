"""The reference returns taken apart, so that a fault can replace one part; and what an output may hold."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from checks.returns import reference
from checks.returns.recordings import Block, Bools
from checks.returns.reference import Floats


def sum_of_rewards(rule: "ReturnRule") -> Floats:
    """r_t + γ r_{t+1} + ..., over the window."""
    return rule.window(rule.rewards, np.zeros_like(rule.rewards), rule.gamma)


def discounted_bootstrap(rule: "ReturnRule") -> Floats:
    """γᵏ v(s'), from the last of the window's k steps."""
    return rule.window(np.zeros_like(rule.rewards), rule.bootstraps, rule.gamma)


@dataclass(frozen=True)
class ReturnRule:
    """The right return for a block of calls, until a fault replaces a part."""

    kind: str
    block: Block
    rewards: Floats
    subtracted: Floats  # The v(s) of the TD error
    next_values: Floats
    masked: Bools  # Steps that do not bootstrap
    stops: Bools  # Steps that take nothing from the step after them
    gamma: float
    lam: float
    n: int
    rho_bar: float
    c_bar: float
    # Summing TD errors and mixing returns agree when both are right, but a fault can part them.
    sums_errors: bool = True
    reward_sum: Callable[["ReturnRule"], Floats] = sum_of_rewards
    bootstrap: Callable[["ReturnRule"], Floats] = discounted_bootstrap
    finish: Callable[["ReturnRule", Floats], Floats] = lambda rule, returns: returns

    @classmethod
    def right(cls, kind: str, block: Block, measured: Mapping[str, float]) -> Self:
        settings = {**block.settings, **measured}
        gamma, lam, n, rho_bar, c_bar = (settings[name] for name in ("gamma", "lam", "n", "rho_bar", "c_bar"))
        arrays = block.rewards, block.values[:-1], block.next_values, block.terminated, block.ended
        return cls(kind, block, *arrays, gamma, lam, int(n), rho_bar, c_bar)

    @property
    def values(self) -> Floats:
        return self.block.values[:-1]

    @property
    def bootstraps(self) -> Floats:
        return np.where(self.masked, 0, self.next_values)

    @property
    def _endings(self) -> tuple[Bools, Bools]:
        """For the reference functions. The bootstraps are already masked, so every ending only stops."""
        return np.zeros_like(self.stops), self.stops

    def window(self, rewards: Floats, bootstraps: Floats, gamma: float) -> Floats:
        return reference.n_step_return(rewards, bootstraps, *self._endings, gamma, self.n)

    @cached_property
    def returns(self) -> Floats:
        return self.finish(self, self._unfinished())

    def _unfinished(self) -> Floats:
        if self.kind == "n-step-return":
            return self.reward_sum(self) + self.bootstrap(self)
        arrays = self.rewards, self.subtracted, self.bootstraps, *self._endings
        if self.kind == "v-trace":
            targets = reference.v_trace(
                *arrays, self.block.ratios, self.gamma, self.lam, self.rho_bar, self.c_bar
            )
            return targets - self.subtracted + self.values
        if self.sums_errors:
            return reference.gae(*arrays, self.gamma, self.lam) + self.values
        return reference.lambda_return(self.rewards, self.bootstraps, *self._endings, self.gamma, self.lam)

    @property
    def advantages(self) -> Floats:
        return self.returns - self.values

    def action_values(self, lam: float) -> Floats:
        """r + γ ((1 - λ) v(s') + λ G'), with G' the next step's return."""
        following = np.concatenate([self.returns[1:], self.next_values[-1:]])
        mixed = np.where(self.stops, self.next_values, (1 - lam) * self.next_values + lam * following)
        return self.rewards + self.gamma * np.where(self.masked, 0, mixed)


def normalised(array: Floats, ddof: int = 0, axis: int | tuple[int, int] = (0, 2)) -> Floats:
    """Mean 0 and standard deviation 1 in each call. NumPy's default `ddof` is 0, and PyTorch's is 1."""
    centred = array - array.mean(axis, keepdims=True)
    return np.asarray(centred / (array.std(axis, ddof=ddof, keepdims=True) + 1e-8))


@dataclass(frozen=True)
class Form:
    """Something that an output may hold. A function must give at least one form that is not `extra`."""

    words: str
    label: str  # What code calls it: "returns", "advantages" or neither
    compute: Callable[[ReturnRule], Floats]
    extra: bool = False
    rescaled: bool = False


def _rescaled(form: Form) -> list[Form]:
    def then(rescale: Callable[[Floats], Floats], word: str) -> Form:
        return replace(
            form,
            words=f"{word} {form.words}",
            compute=lambda rule: rescale(form.compute(rule)),
            rescaled=True,
        )

    return [
        then(normalised, "normalised"),
        then(lambda array: normalised(array, ddof=1), "normalised"),
        then(lambda array: normalised(array, axis=0), "normalised"),
        then(lambda array: normalised(array, ddof=1, axis=0), "normalised"),
        then(lambda array: array - array.mean((0, 2), keepdims=True), "centred"),
    ]


def _policy_gradient(mixes: bool, clip: float | None) -> Form:
    """ρ (r + γ G' - v), with ρ clipped at `clip`, or at the rule's own bound."""

    def compute(rule: ReturnRule) -> Floats:
        weight = np.minimum(rule.block.ratios, clip or rule.rho_bar) if rule.kind == "v-trace" else 1.0
        return weight * (rule.action_values(rule.lam if mixes else 1.0) - rule.subtracted)

    return Form("policy-gradient advantages", "advantages", compute, extra=True)


RETURNS = Form("returns", "returns", lambda rule: rule.returns)
ADVANTAGES = Form("advantages (returns less values)", "advantages", lambda rule: rule.advantages)
_POLICY_GRADIENTS = [_policy_gradient(mixes, clip) for mixes in (False, True) for clip in (None, 1.0, np.inf)]
_MONTE_CARLO = Form("returns with λ = 1", "returns", lambda rule: replace(rule, lam=1.0).returns, extra=True)
FORMS = [
    RETURNS,
    ADVANTAGES,
    *_rescaled(replace(ADVANTAGES, words="advantages")),
    *_rescaled(RETURNS)[:2],
    _MONTE_CARLO,
    *_rescaled(_MONTE_CARLO)[:2],
    *_POLICY_GRADIENTS,
    *_rescaled(_POLICY_GRADIENTS[0])[:2],
    Form("action values", "returns", lambda rule: rule.action_values(1.0), extra=True),
    Form("action values", "returns", lambda rule: rule.action_values(rule.lam), extra=True),
    Form("TD errors", "", lambda rule: rule.rewards + rule.gamma * rule.bootstraps - rule.values, extra=True),
]
