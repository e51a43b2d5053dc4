"""n-step returns and eligibility traces, against their one-step ends and their forward views."""

from dataclasses import replace

import numpy as np

from checks.claims import forward_views as views
from checks.claims.claim import Case, answer, say
from checks.claims.exact import ROUNDING, equal, same, sameness
from checks.claims.problems import GENERATED, PI, grid
from checks.claims.results import Evidence
from checks.verdicts import Verdict
from harness.learner import Learner

ALPHA, LAMBDA, N = 0.3, 0.7, 3  # none of them near an end at which different rules agree
WHERE = f"from random tables, over {views.EPISODES} episodes on each of {GENERATED} generated MDPs"

# Small enough for the α³ term to be a few percent of the gap, which is still far above rounding.
SMALL_ALPHA, ORDER_TOLERANCE = 1e-3, 0.1


def _is_one_step(rule: str, one_step: str, name: str, value: float, seed: int) -> Evidence:
    behavior = PI if one_step == "td0-v" else "epsilon-greedy:0.2"
    sides = {
        rule: grid(rule, behavior=behavior).changed(**{name: value}),
        one_step: grid(one_step, behavior=behavior),
    }
    symbol = "λ" if name == "lambda" else name
    return same(f"With {symbol} = {value}, {rule} is {one_step}", sides, seed)


def _is_monte_carlo(rule: str, monte_carlo: str, n: int, seed: int) -> Evidence:
    """The two visit an episode's steps in opposite orders, which only a plain average does not notice."""
    stepped = views.lessons(Learner(rule, alpha="1/n", n=n), seed, truncated=False)
    whole = views.lessons(Learner(monte_carlo, alpha="1/n"), seed, truncated=False)
    tables = [(one.learned(), other.learned()) for one, other in zip(stepped, whole, strict=True)]
    where = f"with α = 1/n, {WHERE}"
    return equal(f"With an n past the episode's end, {rule} is {monte_carlo}", tables, ROUNDING, where)


def _follows_n_step_return(rule: str, seed: int) -> Evidence:
    lessons = views.lessons(Learner(rule, alpha=ALPHA, n=N), seed)
    tables = [(lesson.learned(), views.n_step_method(lesson, N)) for lesson in lessons]
    return equal(f"Between the ends, {rule} moves toward the {N}-step return", tables, ROUNDING, WHERE)


def n_step_ends(seed: int) -> Case:
    short = [
        _is_one_step("n-step-td", "td0-v", "n", 1, seed),
        _is_one_step("n-step-sarsa", "sarsa", "n", 1, seed),
    ]
    traceless = [
        _is_one_step("td-lambda", "td0-v", "lambda", 0, seed),
        _is_one_step("sarsa-lambda", "sarsa", "lambda", 0, seed),
        _is_one_step("watkins-q-lambda", "q-learning", "lambda", 0, seed),
    ]
    long = [
        _is_monte_carlo("n-step-td", "mc", views.LONGEST, seed),
        _is_monte_carlo("n-step-sarsa", "mc-control", views.LONGEST, seed),
    ]
    between = [_follows_n_step_return(rule, seed) for rule in ("n-step-td", "n-step-sarsa")]
    return Case(
        [*short, *traceless, *long, *between],
        [
            replace(_is_one_step("n-step-td", "td0-v", "n", 2, seed), statement="n is one too many"),
            replace(_is_monte_carlo("n-step-td", "mc", N, seed), statement="The return stops before the end"),
        ],
        [
            answer(
                "What lies at the two ends of n-step returns and traces?",
                f"with n = 1, against the one-step rule: {sameness(*short)}",
                f"with λ = 0: {sameness(*traceless)}",
                "with an n past the episode's end: " + say(*long, yes="Monte Carlo", no="not Monte Carlo"),
            )
        ],
    )


def _held(
    statement: str, rule: str, targets: views.Targets, seed: int, order: str = "episode-end"
) -> Evidence:
    lessons = views.lessons(Learner(rule, alpha=ALPHA, lambda_=LAMBDA), seed, order=order)
    tables = [(lesson.learned(), views.offline(lesson, targets)) for lesson in lessons]
    return equal(statement, tables, ROUNDING, WHERE)


def _held_replacing(seed: int) -> Evidence:
    learner = Learner("td-lambda", alpha=ALPHA, lambda_=LAMBDA, eligibility="replacing")
    lessons = views.lessons(learner, seed, order="episode-end")
    tables = [(lesson.learned(), views.offline_replacing(lesson, LAMBDA)) for lesson in lessons]
    return equal("Replacing traces credit only the latest visit", tables, ROUNDING, WHERE)


def _gap_shrinks_as_alpha_squared(statement: str, lambda_: float, seed: int) -> Evidence:
    """Between TD(λ) applied at once and the λ-return method. Halving α must quarter it."""

    def gap(alpha: float) -> float:
        lessons = views.lessons(Learner("td-lambda", alpha=alpha, lambda_=lambda_), seed)
        targets = views.lambda_returns(LAMBDA)
        return max(float(abs(one.learned() - views.offline(one, targets)).max()) for one in lessons)

    wide, narrow = gap(SMALL_ALPHA), gap(SMALL_ALPHA / 2)
    order = float(np.log2(wide / narrow)) if narrow > ROUNDING else None
    found = "which is no gap at all" if order is None else f"so it shrinks as α to the power {order:.3g}"
    return Evidence(
        statement=statement,
        verdict=Verdict.PASS if order is not None and abs(order - 2) <= ORDER_TOLERANCE else Verdict.FAIL,
        summary=f"The gap is {wide:.3g} at α = {SMALL_ALPHA:g} and {narrow:.3g} at half that, {found}.",
        measure="the power of α, less 2",
        value=None if order is None else abs(order - 2),
        bound=ORDER_TOLERANCE,
    )


def lambda_offline(seed: int) -> Case:
    returns, cut = views.lambda_returns(LAMBDA), views.cut_lambda_returns(LAMBDA)
    held = _held("Held until the episode ends, TD(λ) is the λ-return method", "td-lambda", returns, seed)
    others = [
        _held("So is SARSA(λ)", "sarsa-lambda", returns, seed),
        _held("So is Watkins's Q(λ), with returns cut at exploration", "watkins-q-lambda", cut, seed),
        _held_replacing(seed),
    ]
    at_once = _gap_shrinks_as_alpha_squared(
        "Applied at once it is not, and the gap shrinks as α²", LAMBDA, seed
    )
    return Case(
        [held, *others, at_once],
        [
            _held("The updates are not held", "td-lambda", returns, seed, order="textbook"),
            _gap_shrinks_as_alpha_squared("The traces decay by γ λ²", LAMBDA**2, seed),
        ],
        [
            answer(
                "Is TD(λ) with accumulating traces the λ-return method?",
                "held until the episode ends: " + say(held, yes="yes, to rounding", no="no"),
                "applied at once: "
                + say(at_once, yes="no, but the gap shrinks as α²", no="there is no gap that shrinks as α²"),
            )
        ],
    )


def _is_online_lambda_return(statement: str, rule: str, eligibility: str, seed: int) -> Evidence:
    lessons = views.lessons(Learner(rule, alpha=ALPHA, lambda_=LAMBDA, eligibility=eligibility), seed)
    tables = [
        pair
        for lesson in lessons
        for pair in zip(lesson.tables(), views.online_lambda_return(lesson, LAMBDA), strict=True)
    ]
    return equal(statement, tables, ROUNDING, f"after every step, {WHERE}")


def true_online(seed: int) -> Case:
    statement = "True online TD(λ) is the online λ-return method"
    values = _is_online_lambda_return(statement, "td-lambda", "true-online", seed)
    actions = _is_online_lambda_return("So is true online SARSA(λ)", "sarsa-lambda", "true-online", seed)
    return Case(
        [values, actions],
        [_is_online_lambda_return("The traces only accumulate", "td-lambda", "accumulating", seed)],
        [
            answer(
                "Can traces that are applied at once match a forward view exactly?",
                say(
                    values,
                    actions,
                    yes="yes: true online traces equal the online λ-return method after every step",
                    no="not these: they differ from the online λ-return method",
                ),
            )
        ],
    )
