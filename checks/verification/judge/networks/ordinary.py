"""Reads a rule, or a fault, from the weights that were measured on ordinary steps."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from checks.verification.catalog import CATALOG, Entry
from checks.verification.judge import settings
from checks.verification.judge.brief import Brief
from checks.verification.judge.explanation import REWARD_RESHAPED
from checks.verification.judge.networks import faults
from checks.verification.judge.networks.fitting import (
    CONSTANT,
    NEXT_TARGET,
    OWN_VALUE,
    PREVIOUS_TARGET,
    Feature,
    Fit,
    is_close,
)
from checks.verification.judge.networks.recording import Ending, Training, World
from checks.verification.judge.networks.targets import Rule, example, paid
from checks.verification.results import Finding, finding

_LAMBDA_NAMES = ("lam", "lambd", "lambda", "lamda", "lmbda", "lmbd", "tau", "λ")


@dataclass(frozen=True)
class Meant:
    """The discounts and trace decays that the user declared, or that the code has under such names."""

    gammas: list[float]
    lambdas: list[float]
    is_declared: bool

    @classmethod
    def of(cls, training: Training, brief: Brief) -> "Meant":
        scope = training.settings
        named = settings.named("gamma", scope).values()
        words = {name: name.replace(":", ".").rpartition(".")[2].lower().split("_") for name in scope}
        lambdas = [x for name, x in scope.items() if set(words[name]) & set(_LAMBDA_NAMES) and 0 < x <= 1]
        if brief.gamma is not None:
            return cls([brief.gamma], lambdas, is_declared=True)
        return cls(list(dict.fromkeys(named)), lambdas, is_declared=False)


def _among(number: float, numbers: Iterable[float]) -> bool:
    return any(is_close(number, other) for other in numbers)


def _of_kind(fit: Fit, kind: str) -> dict[int, float]:
    return {feature.offset: weight for feature, weight in fit.weights.items() if feature.kind == kind}


def rule_of(fit: Fit) -> Rule | None:
    """The n-step return or λ-return that has these weights, if one has."""
    rewards, values, n = _of_kind(fit, "reward"), _of_kind(fit, "value"), fit.shape.n
    carry = fit.weights.get(NEXT_TARGET, 0.0)
    onward = values.get(n, 0.0) + carry
    if fit.shape.is_mixed or PREVIOUS_TARGET in fit.weights or set(values) - {n} or onward <= 0 or carry < 0:
        return None
    gamma, scale = onward ** (1 / n), rewards.get(0, 0.0)
    if rewards and not _is_geometric(rewards, n, gamma):
        return None
    shift = fit.weights.get(CONSTANT, 0.0) / sum(gamma**k for k in range(n))
    same_rewards = {fit.inputs.reward(row.step) for row in fit.rows}
    if len(same_rewards) == 1 and not rewards and 0 not in same_rewards:
        scale, shift = shift / same_rewards.pop(), 0.0
    return Rule(fit.inputs, gamma, carry / onward, n, scale, shift)


def _is_geometric(rewards: Mapping[int, float], n: int, gamma: float) -> bool:
    """The last terms of a long window with a small γ may be too small to measure."""
    first = rewards.get(0, 0.0)
    weights = {
        k: rewards.get(k, 0.0) - (first * gamma**k if 0 <= k < n else 0) for k in {*rewards, *range(n)}
    }
    return all(abs(error) <= 2e-4 * abs(first) for error in weights.values())


def findings_on_rule(fit: Fit, rule: Rule, training: Training, meant: Meant) -> Iterator[Finding]:
    """The weights are those of a return, but perhaps not with the settings that the code means."""
    gamma, lam = rule.gamma, rule.lam

    def report(entry: Entry, evidence: str = "", **right: float) -> Finding:
        return _shown(entry, evidence, fit, replace(rule, **right))  # type: ignore[arg-type]

    if rule.inputs.next_value.fault:
        described = f"Its next value is {rule.inputs.next_value.description}."
        yield _shown(rule.inputs.next_value.fault, described, fit, None)
    if meant.gammas and not _among(gamma, meant.gammas):
        named = meant.gammas[0]
        evidence = f"The targets use {gamma:.5g}, but gamma is {named:g}."
        if is_close(gamma, 1) and is_close(rule.shift, -named):
            yield report(CATALOG["minus-for-times"], gamma=named, shift=0.0)
            return
        if is_close(gamma, 1):
            yield report(settings.NO_DISCOUNT, evidence, gamma=named, shift=0.0)
        elif lam == 1 and _among(1 / gamma, meant.gammas):
            yield report(CATALOG["discounted-backwards"], gamma=named, scale=1.0, shift=0.0)
            return
        elif _among(lam, meant.gammas) and _among(gamma, meant.lambdas):
            yield report(faults.GAMMA_AND_LAMBDA_SWAPPED, evidence, gamma=lam, lam=gamma)
        elif meant.is_declared or _is_slip(gamma, meant) or gamma > 1:
            yield report(faults.WRONG_DISCOUNT, evidence, gamma=named)
        elif not _among(gamma, training.numbers):
            yield report(faults.UNKNOWN_TARGET, evidence, gamma=named)
    elif gamma > 1 and not is_close(gamma, 1):
        yield report(
            faults.WRONG_DISCOUNT, f"The targets use {gamma:.5g}, which is above 1.", gamma=1 / gamma
        )
    elif (
        lam and not is_close(lam, 1) and not _among(lam, meant.lambdas) and _among(gamma * lam, meant.lambdas)
    ):
        yield report(faults.CARRY_NOT_DISCOUNTED, lam=gamma * lam)
    elif lam > 1 and not is_close(lam, 1):
        yield report(faults.CARRY_NOT_DISCOUNTED, f"That makes λ {lam:.5g}.", lam=gamma * lam)
    if not rule.scale and not _may_have_own_rewards(fit, rule):
        yield report(
            faults.UNKNOWN_TARGET if rule.shift else CATALOG["reward-left-out"], scale=1.0, shift=0.0
        )
    elif not rule.scale:
        yield finding(REWARD_RESHAPED, f"It counts each ordinary step as {rule.shift:.5g}.")
    elif rule.scale < 0:
        yield report(faults.UNKNOWN_TARGET, "The reward is subtracted, which suits only a cost.", scale=1.0)
    elif is_close(rule.scale, gamma) and not is_close(gamma, 1):
        yield report(CATALOG["reward-discounted"], scale=1.0)
    elif rule.inputs.reward is not paid:
        yield finding(REWARD_RESHAPED, "It works out rewards of its own.")
    elif rule.shift or not is_close(rule.scale, 1):
        shift = f" + {rule.shift:.5g}" if rule.shift else ""
        yield finding(REWARD_RESHAPED, f"It uses {rule.scale:.5g} × reward{shift}.")


def findings_on_declared(rule: Rule, brief: Brief) -> Iterator[Finding]:
    for name, declared, used in ("λ", brief.lambda_, rule.lam), ("n", brief.n, rule.n):
        if declared is not None and not math.isclose(declared, used, abs_tol=1e-4):
            yield finding(faults.WRONG_SETTING, f"They have {name} = {used:.4g}, not {declared:g}.")


def _may_have_own_rewards(fit: Fit, rule: Rule) -> bool:
    """For targets that ignore the reward: the code may keep its sign alone, or pay only at an ending."""
    steps = [row.step for row in fit.rows]
    lasts = [row for row in fit.inputs.loss.rows if row.step.ending is Ending.TERMINATED]
    return (
        all(step.reward * rule.shift > 0 for step in steps)
        or all(step.own_reward != step.reward for step in steps)
        or len({round(row.target, 4) for row in lasts} - {0, round(rule.shift, 4)}) in range(1, 4)
    )


def _is_slip(gamma: float, meant: Meant) -> bool:
    slips = [[each**2, 1 - each, *(each * lam for lam in meant.lambdas)] for each in meant.gammas]
    return any(_among(gamma, each) for each in slips)


def finding_on_weights(fit: Fit, training: Training, meant: Meant) -> Finding:
    """The weights are those of no return."""
    entry, n = _fault_in(fit, meant, training.world)
    rewards = _of_kind(fit, "reward")
    right = None
    if meant.gammas and NEXT_TARGET not in fit.weights and PREVIOUS_TARGET not in fit.weights:
        right = Rule(fit.inputs, meant.gammas[0], n=n, scale=max(rewards.values(), default=1.0))
    elif entry is faults.ADVANTAGE_AS_TARGET and NEXT_TARGET in fit.weights:
        carry, gamma = fit.weights[NEXT_TARGET], fit.weights.get(Feature("value", 1), 1.0)
        return _shown(
            entry, f"It is the advantage of γ = {gamma:.5g} and λ = {carry / gamma:.5g}.", fit, None
        )
    return _shown(entry, "", fit, right)


def _fault_in(fit: Fit, meant: Meant, world: World) -> tuple[Entry, int]:
    """With the number of steps that the target seems to be meant to have."""
    rewards, values, n = _of_kind(fit, "reward"), _of_kind(fit, "value"), fit.shape.n
    count, onward = len(rewards), values.get(n, 0.0)
    if fit.shape.is_mixed:
        return faults.ENVIRONMENTS_MIXED, n
    if PREVIOUS_TARGET in fit.weights:
        is_sum = set(fit.weights) - {CONSTANT, Feature("reward"), Feature("reward", -1)} == {PREVIOUS_TARGET}
        return CATALOG["discounted-backwards"] if is_sum else faults.UNKNOWN_TARGET, 1
    if is_close(fit.weights.get(OWN_VALUE, 0.0), -1):
        return faults.ADVANTAGE_AS_TARGET, n
    if not values and NEXT_TARGET not in fit.weights:
        return _fault_with_no_value(fit), max(count, 1)
    if _among(fit.weights.get(OWN_VALUE, 0.0), meant.gammas):
        return faults.BOOTSTRAPS_FROM_WRONG_STEP, max(count, 1)
    if OWN_VALUE in fit.weights or fit.weights.get(NEXT_TARGET, 0.0) < 0:
        return faults.WRONG_RETURN if world.is_gyms and _is_biased(fit, meant) else faults.UNKNOWN_TARGET, n
    if onward + fit.weights.get(NEXT_TARGET, 0.0) < 0:  # In a game of two players, that is right.
        return CATALOG["next-value-subtracted"] if world.is_gyms else faults.UNKNOWN_TARGET, n
    if not rewards:
        return faults.UNKNOWN_TARGET, n
    gamma = rewards[1] / rewards[0] if {0, 1} <= set(rewards) else 1.0
    is_sum = set(rewards) == set(range(count)) and _is_geometric(rewards, count, gamma)
    if not is_sum or (count > 1 and meant.gammas and not _among(gamma, meant.gammas)):
        return faults.REWARDS_FROM_WRONG_INDEX, n
    if count != n:
        return faults.BOOTSTRAPS_FROM_WRONG_STEP, count
    if n == 1:
        return faults.UNKNOWN_TARGET, n
    return faults.GAMMA_FOR_GAMMA_N if is_close(onward, gamma) else faults.BOOTSTRAP_DISCOUNTED_WRONGLY, n


def _is_biased(fit: Fit, meant: Meant) -> bool:
    """A blend of a return with the old value would be right, if their weights sum to 1."""
    carry, rest = fit.weights.get(NEXT_TARGET, 0.0), 1 - fit.weights.get(OWN_VALUE, 0.0)
    onward = fit.weights.get(Feature("value", fit.shape.n), 0.0) + carry
    blends = [rest * gamma**fit.shape.n for gamma in meant.gammas]
    return bool(blends) and (carry < 0 or rest <= 0 or not _among(onward, blends))


def _fault_with_no_value(fit: Fit) -> Entry:
    if set(_of_kind(fit, "reward")) != {0}:
        return CATALOG["no-bootstrap"] if _of_kind(fit, "reward") else faults.UNKNOWN_TARGET
    scale, shift = fit.weights[Feature("reward")], fit.weights.get(CONSTANT, 0.0)
    bare = Rule(fit.inputs, 0.0, scale=scale, shift=shift)
    lasts = [row for row in fit.inputs.loss.rows if row.step.ending is Ending.TERMINATED]
    return faults.FLAG_INVERTED if lasts and not any(map(bare.fits, lasts)) else CATALOG["no-bootstrap"]


def _shown(entry: Entry, evidence: str, fit: Fit, right: Rule | None) -> Finding:
    row = fit.rows[-1]  # By the last, the networks have come apart.
    return finding(
        entry, evidence, example=example(row, "", right.terms(row) if right else None, fit.terms(row))
    )
