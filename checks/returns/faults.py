"""What can be found in a return function: one record each, with the part of the rule it changes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from checks.returns.probe import KINDS
from checks.returns.recordings import Bools
from checks.returns.reference import Floats
from checks.returns.rules import ReturnRule, normalised, sum_of_rewards

Kind: TypeAlias = Literal["fault", "assumption", "variant", "doubt"]
Change: TypeAlias = Callable[[ReturnRule], ReturnRule]

CHECKS = ("ordinary-steps", "terminations", "time-limits", "environments")
ORDINARY, TERMINATIONS, TIME_LIMITS, ENVIRONMENTS = CHECKS
_TRACES, _N_STEP, _V_TRACE = ("gae", "lambda-return", "v-trace"), ("n-step-return",), ("v-trace",)


@dataclass(frozen=True)
class Entry:
    """`changes` are the ways in which code has this, each as a change to the right rule."""

    name: str
    check: str
    description: str
    fix: str = ""
    changes: tuple[Change, ...] = ()
    applies_to: tuple[str, ...] = KINDS
    kind: Kind = "fault"


def _with(**parts: Callable[[ReturnRule], Any]) -> Change:
    """The change that replaces each named part by a function of the rule."""
    return lambda rule: replace(rule, **{name: part(rule) for name, part in parts.items()})


def _set(**parts: Any) -> Change:
    return lambda rule: replace(rule, **parts)


def _shifted(array: Any, by: int) -> Any:
    """Entry t is `array[t + by]`, and zero past either end."""
    shifted = np.roll(array, -by, axis=0)
    shifted[slice(-by, None) if by > 0 else slice(-by)] = 0
    return shifted


def _flags_changed(change: Callable[[Bools], Bools]) -> tuple[Change, ...]:
    """The same slip in both uses of the flags, in the bootstrap alone, and in the carry alone."""
    masked, stops = (lambda rule: change(rule.masked)), (lambda rule: change(rule.stops))
    return _with(masked=masked, stops=stops), _with(masked=masked), _with(stops=stops)


def _early_but_for_the_last(flags: Bools) -> Bools:
    return np.concatenate([_shifted(flags, -1)[:-1], flags[-1:]])


def _last_value(value: Callable[[ReturnRule], Floats]) -> Change:
    return _with(next_values=lambda rule: np.concatenate([rule.next_values[:-1], value(rule)[None]]))


def _timed_out(rule: ReturnRule) -> Bools:
    return rule.block.truncated & ~rule.block.terminated


def _steps_dropped(dropped: Callable[[ReturnRule], Bools]) -> Change:
    """A TD error of 0 at these steps, so that earlier ones bootstrap from the value before them."""
    return _with(
        rewards=lambda rule: np.where(dropped(rule), rule.values, rule.rewards),
        masked=lambda rule: rule.masked | dropped(rule),
    )


def _last_bootstrap(rule: ReturnRule) -> Floats:
    """v(s') at the end of each window, with no discount."""
    return rule.window(np.zeros_like(rule.rewards), rule.bootstraps, 1.0)


def _window_length(rule: ReturnRule) -> Floats:
    return rule.window(np.ones_like(rule.rewards), np.zeros_like(rule.rewards), 1.0)


def _reward_sum(rewards: Callable[[ReturnRule], Floats], gamma: float | None = None) -> Change:
    def total(rule: ReturnRule) -> Floats:
        return rule.window(rewards(rule), np.zeros_like(rule.rewards), gamma or rule.gamma)

    return _set(reward_sum=total)


def _powers_from_the_start(rule: ReturnRule) -> Floats:
    return np.asarray(rule.gamma ** np.arange(len(rule.rewards))[:, None, None] * rule.rewards)


def _rewards_discounted_backwards(rule: ReturnRule) -> Floats:
    forwards = rule.window(rule.rewards, np.zeros_like(rule.rewards), 1 / rule.gamma)
    return np.asarray(rule.gamma ** (_window_length(rule) - 1) * forwards)


def _short_windows_left(spare: int, filler: Callable[[ReturnRule], Any]) -> tuple[Change, Change]:
    """No target where a window is short of n + `spare` steps: at any stop, or at the rollout's end alone."""

    def finish(rule: ReturnRule, returns: Floats, at_endings: bool) -> Floats:
        stops = rule.stops if at_endings else np.zeros_like(rule.stops)
        short = _window_length(replace(rule, n=rule.n + spare, stops=stops)) < rule.n + spare
        return np.where(short, filler(rule), returns)

    return _set(finish=partial(finish, at_endings=True)), _set(finish=partial(finish, at_endings=False))


_BOOTSTRAP = "Bootstrap from the value of the final observation, and stop the sum there."
_ENTRIES = [
    Entry(
        "last-value-off-by-one",
        ORDINARY,
        "The last step bootstraps from the value of its own state, not that of the state after it.",
        "Bootstrap the last step from the value of the observation that follows the rollout.",
        (_last_value(lambda rule: rule.values[-1]),),
    ),
    Entry(
        "last-value-counted-twice",
        ORDINARY,
        "The value after the rollout is counted twice.",
        "Start the running advantage at 0: the last TD error already holds that value.",
        (
            _last_value(lambda rule: (1 + rule.lam) * rule.next_values[-1]),
            _last_value(lambda rule: 2 * rule.next_values[-1]),
            _last_value(lambda rule: (1 + rule.gamma) * rule.next_values[-1]),
            _last_value(
                lambda rule: (
                    (
                        1
                        + rule.lam
                        * np.minimum(rule.c_bar, rule.block.ratios[-1])
                        / np.minimum(rule.rho_bar, rule.block.ratios[-1])
                    )
                    * rule.next_values[-1]
                )
            ),
        ),
    ),
    Entry(
        "last-value-ignored",
        ORDINARY,
        "The end of the rollout is treated as the end of the episode.",
        "Bootstrap the last step from the value of the observation that follows the rollout.",
        (
            _last_value(lambda rule: 0 * rule.next_values[-1]),
            _last_value(lambda rule: (1 - rule.lam) * rule.next_values[-1]),
        ),
    ),
    Entry(
        "bootstraps-from-wrong-step",
        ORDINARY,
        "Each step bootstraps from the value of the state that it left, not the one that it reached.",
        "Use the value of the next state: values[t + 1], or values[t + n] after n steps.",
        (
            _with(next_values=lambda rule: rule.values),
            _with(next_values=lambda rule: np.concatenate([rule.values[:-1], rule.next_values[-1:]])),
        ),
    ),
    Entry(
        "lambda-ignored",
        ORDINARY,
        "The result does not depend on λ.",
        "Carry the next step's advantage with the weight gamma * lam.",
        (_set(lam=1.0), _set(lam=0.0)),
        _TRACES,
    ),
    Entry(
        "carry-not-discounted",
        ORDINARY,
        "The next step's advantage is weighted by λ, not by γλ.",
        "Carry the next step's advantage with the weight gamma * lam.",
        (_with(lam=lambda rule: rule.lam / rule.gamma),),
        _TRACES,
    ),
    Entry(
        "gamma-and-lambda-swapped",
        ORDINARY,
        "λ is used as the discount, and γ as the trace's decay.",
        "Discount the next value by gamma.",
        (_with(gamma=lambda rule: rule.lam, lam=lambda rule: rule.gamma),),
        _TRACES,
    ),
    Entry(
        "returns-from-normalised-advantages",
        ORDINARY,
        "The returns are the values plus advantages that were already normalised.",
        "Compute returns = advantages + values first, and normalise the advantages afterwards.",
        tuple(
            _set(
                finish=lambda rule, returns, ddof=ddof: normalised(returns - rule.values, ddof) + rule.values
            )
            for ddof in (0, 1)
        ),
    ),
    Entry(
        "returns-from-stale-advantages",
        ORDINARY,
        "The returns are the values plus advantages that had not yet been brought up to date.",
        "Compute returns = advantages + values after the advantages of this rollout.",
        (
            _set(finish=lambda rule, returns: rule.values),
            _set(finish=lambda rule, returns: rule.values + _shifted(returns - rule.values, 1)),
        ),
        _TRACES,
    ),
    Entry(
        "rho-and-c-swapped",
        ORDINARY,
        "The TD error is weighted by c, and the trace by ρ.",
        "Weight the TD error by min(rho_bar, ratio), and the carry by min(c_bar, ratio).",
        (_with(rho_bar=lambda rule: rule.c_bar, c_bar=lambda rule: rule.rho_bar),),
        _V_TRACE,
    ),
    Entry(
        "ratio-clipped-wrongly",
        ORDINARY,
        "One of ρ and c is not clipped at its own bound.",
        "Weight the TD error by min(rho_bar, ratio), and the carry by min(c_bar, ratio).",
        (
            _set(rho_bar=np.inf),
            _set(c_bar=np.inf),
            _set(rho_bar=np.inf, c_bar=np.inf),
            _with(rho_bar=lambda rule: rule.c_bar),
            _with(c_bar=lambda rule: rule.rho_bar),
        ),
        _V_TRACE,
    ),
    Entry(
        "gamma-for-gamma-n",
        ORDINARY,
        "The value at the end of the window is discounted once, not once for each step.",
        "Discount it by gamma ** k, where k is the number of rewards in the window.",
        (_set(bootstrap=lambda rule: rule.gamma * _last_bootstrap(rule)),),
        _N_STEP,
    ),
    Entry(
        "bootstrap-discounted-wrongly",
        ORDINARY,
        "The power of γ on the value at the end of the window is not the number of steps in the window.",
        "Discount it by gamma ** k, where k is the number of rewards; at a stop, k is less than n.",
        (
            _set(bootstrap=lambda rule: rule.gamma**rule.n * _last_bootstrap(rule)),
            _set(bootstrap=lambda rule: rule.gamma ** (_window_length(rule) - 1) * _last_bootstrap(rule)),
            _set(bootstrap=lambda rule: rule.gamma ** (_window_length(rule) + 1) * _last_bootstrap(rule)),
        ),
        _N_STEP,
    ),
    Entry(
        "rewards-from-wrong-index",
        ORDINARY,
        "The rewards, or their powers of γ, are counted from the wrong step.",
        "Sum gamma ** k * rewards[t + k], with k from 0.",
        (
            _with(rewards=lambda rule: _shifted(rule.rewards, 1)),
            _with(rewards=lambda rule: _shifted(rule.rewards, -1)),
            _with(rewards=lambda rule: np.roll(rule.rewards, -1, axis=0)),
            _with(rewards=lambda rule: np.roll(rule.rewards, 1, axis=0)),
            _with(rewards=lambda rule: np.concatenate([rule.rewards[1:], rule.rewards[-1:]])),
            _with(rewards=lambda rule: rule.gamma * rule.rewards),
            _with(rewards=lambda rule: rule.rewards / rule.gamma),
            _reward_sum(_powers_from_the_start, gamma=1.0),
            _set(reward_sum=_rewards_discounted_backwards),
            _set(reward_sum=lambda rule: sum_of_rewards(rule) - rule.rewards),
        ),
    ),
    Entry(
        "window-off-by-one",
        ORDINARY,
        "The window is one step longer or shorter than n.",
        "Sum n rewards, and bootstrap from the state that the last of them led to.",
        (_with(n=lambda rule: rule.n + 1), _with(n=lambda rule: max(1, rule.n - 1))),
        _N_STEP,
    ),
    Entry(
        "last-steps-dropped",
        TERMINATIONS,
        "Steps with fewer than n steps after them get no target, so short episodes teach nothing.",
        "When an episode or the rollout ends, flush the window: give each step left in it a shorter return.",
        tuple(
            change
            for spare in (0, 1)
            for filler in (lambda rule: 0.0, lambda rule: np.nan, lambda rule: rule.values)
            for change in _short_windows_left(spare, filler)
        ),
        _N_STEP,
    ),
    Entry(
        "wrong-action-stored",
        ORDINARY,
        "A return is stored with the action of another step.",
        "Store the state and the action of the window's first step.",
        applies_to=_N_STEP,
    ),
    Entry(
        "flag-read-late",
        TERMINATIONS,
        "Each step reads the end flag of the step after it, so episodes are cut one step too soon.",
        "Mask step t with the flag that says whether step t ended its episode.",
        _flags_changed(lambda flags: _shifted(flags, 1)),
    ),
    Entry(
        "flag-read-early",
        TERMINATIONS,
        "Each step reads the end flag of the step before it, so episodes are cut one step too late.",
        "Mask step t with the flag that says whether step t ended its episode.",
        _flags_changed(lambda flags: _shifted(flags, -1)) + _flags_changed(_early_but_for_the_last),
    ),
    Entry(
        "flag-inverted",
        TERMINATIONS,
        "The end flag is read the wrong way round: episodes are cut where they go on.",
        "Multiply by 1 - done. If the array holds 1 where an episode goes on, name it not_done.",
        _flags_changed(np.logical_not),
    ),
    Entry(
        "carry-not-cut",
        TERMINATIONS,
        "The sum runs on past a termination, into the next episode.",
        "Mask what is carried from the next step, as well as the next value.",
        (
            _with(stops=lambda rule: np.zeros_like(rule.stops)),
            _with(stops=lambda rule: rule.stops & ~rule.block.terminated),
        ),
        _TRACES,
    ),
    Entry(
        "window-crosses-ending",
        TERMINATIONS,
        "The window runs on past a termination, into the next episode.",
        "Stop the window at the step that ends the episode.",
        (
            _with(stops=lambda rule: np.zeros_like(rule.stops)),
            _with(stops=lambda rule: rule.stops & ~rule.block.terminated),
        ),
        _N_STEP,
    ),
    Entry(
        "bootstraps-after-termination",
        TERMINATIONS,
        "A terminated step bootstraps from the next value.",
        "Multiply the next value by 1 - terminated.",
        (
            _with(masked=lambda rule: np.zeros_like(rule.masked)),
            _with(
                masked=lambda rule: np.zeros_like(rule.masked),
                next_values=lambda rule: np.where(rule.masked, 1 - rule.lam, 1) * rule.next_values,
            ),
        ),
    ),
    Entry(
        "mask-removes-value",
        TERMINATIONS,
        "At an ending, the mask also removes -v(s) from the TD error.",
        "Mask the next value alone: reward + gamma * mask * next_value - value.",
        (_with(subtracted=lambda rule: np.where(rule.masked, 0, rule.subtracted)),),
        _TRACES,
    ),
    Entry(
        "mask-removes-reward",
        TERMINATIONS,
        "At an ending, the mask also removes the reward.",
        "Mask the next value alone: the reward of the last step counts.",
        (
            _with(rewards=lambda rule: np.where(rule.masked, 0, rule.rewards)),
            _steps_dropped(lambda rule: rule.masked),
        ),
    ),
    Entry(
        "time-limit-as-end",
        TIME_LIMITS,
        "A truncated step is treated as terminated: it does not bootstrap.",
        _BOOTSTRAP,
        (_with(masked=lambda rule: rule.masked | rule.block.truncated),),
    ),
    Entry(
        "bootstraps-from-reset",
        TIME_LIMITS,
        "A truncated step bootstraps from the next row of values, which belongs to the next episode.",
        _BOOTSTRAP,
        (
            _with(
                next_values=lambda rule: np.where(_timed_out(rule), rule.block.values[1:], rule.next_values)
            ),
        ),
    ),
    Entry(
        "carry-not-cut-at-time-limit",
        TIME_LIMITS,
        "The sum runs on past a time limit, into the next episode.",
        "Stop the sum where terminated or truncated is set.",
        (_with(stops=lambda rule: rule.stops & ~_timed_out(rule)),),
        _TRACES,
    ),
    Entry(
        "window-crosses-time-limit",
        TIME_LIMITS,
        "The window runs on past a time limit, into the next episode.",
        "Stop the window where terminated or truncated is set.",
        (_with(stops=lambda rule: rule.stops & ~_timed_out(rule)),),
        _N_STEP,
    ),
    Entry(
        "time-limit-hides-termination",
        TIME_LIMITS,
        "A step that terminates just as the time runs out bootstraps.",
        "Let terminated decide the bootstrap, whatever truncated says.",
        (_with(masked=lambda rule: rule.masked & ~rule.block.truncated),),
    ),
    Entry(
        "environments-mixed",
        ENVIRONMENTS,
        "It is right for one environment, but with two, one's result depends on the other.",
        "Keep the environments' axis apart: index and accumulate along time alone.",
    ),
    Entry(
        "outputs-swapped",
        ORDINARY,
        "An output named as advantages holds returns, or the reverse.",
        "Returns are advantages plus values. Check the order of the outputs.",
    ),
    Entry(
        "wrong-return",
        ORDINARY,
        "The result is wrong, in a way that has no name here.",
        "Compare the two sums in the example, term by term.",
    ),
    Entry(
        "truncated-step-dropped",
        TIME_LIMITS,
        "A truncated step gets no advantage, and the steps before it bootstrap from its state's value.",
        changes=(_steps_dropped(_timed_out), _steps_dropped(lambda rule: rule.block.truncated)),
        kind="variant",
    ),
    Entry(
        "open-windows-left-out",
        ORDINARY,
        "The last steps of the rollout get no target, so they must come again in the next one.",
        applies_to=_N_STEP,
        kind="assumption",
    ),
    Entry(
        "rollout-ends-episode",
        ORDINARY,
        "It takes no value for the state after the rollout and uses 0, so rollouts must end with an episode.",
        "Pass the value of the last observation, and bootstrap from it.",
        kind="assumption",
    ),
    Entry(
        "reading-assumed",
        ORDINARY,
        "The names allow more than one reading, and it is right under this one:",
        "Check that the caller stores its arrays in this way.",
        kind="assumption",
    ),
    Entry(
        "settings-measured",
        ORDINARY,
        "Nothing says what its γ or λ should be, so they were measured. A missing factor only changes them.",
        "Compare them with what you meant, or make them parameters.",
        kind="assumption",
    ),
    Entry(
        "one-environment-only",
        ENVIRONMENTS,
        "It accepts arrays for several environments, but is right only for one at a time.",
        "Call it once for each environment.",
        kind="assumption",
    ),
    Entry(
        "final-value-not-given",
        TIME_LIMITS,
        "It takes no value for a final observation, so whether time limits are right depends on the caller.",
        kind="doubt",
    ),
    Entry(
        "mask-may-be-padding",
        TERMINATIONS,
        "It is wrong if `mask` is 0 where an episode ends, but `mask` may mark padding instead.",
        "Verify an adapter that names the flag not_done, or that passes ones for a padding mask.",
        kind="doubt",
    ),
    Entry("cannot-call", ORDINARY, "The function could not be called.", kind="doubt"),
    Entry(
        "raises",
        ORDINARY,
        "It failed on some rollouts.",
        "Make it accept any length and any pattern of endings, or verify an adapter that does.",
        kind="doubt",
    ),
    Entry(
        "keeps-state",
        ORDINARY,
        "The same arguments gave different results, so its returns cannot be worked out.",
        "Turn off running statistics, or verify an adapter that builds a new object for each call.",
        kind="doubt",
    ),
    Entry(
        "output-not-recognised",
        ORDINARY,
        "One output is none of the quantities known here.",
        "Verify an adapter that returns only the returns or the advantages.",
        kind="doubt",
    ),
]
FAULTS = {entry.name: entry for entry in _ENTRIES}
