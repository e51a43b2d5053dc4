"""Each fault fails under its own name, in several styles; and each style passes as it stands."""

import pytest

from checks.returns import FAULTS
from tests.returns.planting import STYLES, edited, names

DELTA = "rewards[t] + gamma * alive * next_values[t] - values[t]"
BOTH = "np.logical_or(terminated[t], truncated[t])"
NORMALISE = "advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)"
RESET = "next_values[t] => (values[t + 1] if t + 1 < len(values) else next_values[t])"
SHIFT = "np.concatenate([{0}[1:], {0}[-1:]])"

PLANTED = {
    "flag-read-late": [
        ("gae_lists", "masks[t] => (masks + [1])[t + 1]"),
        ("gae_global_settings", "dones[t] => dones[min(t + 1, len(rewards) - 1)]"),
        ("gae_batch_first", "1.0 - dones => 1.0 - np.roll(dones, -1, axis=1)"),
        ("lambda_discounts", "discount_t[t] => discount_t[min(t + 1, len(r_t) - 1)]"),
        (
            "v_trace_two_flags",
            f"terminated[t] => {SHIFT.format('terminated')}[t]",
            f"truncated[t] => {SHIFT.format('truncated')}[t]",
        ),
    ],
    "flag-read-early": [
        ("gae_flag_before", "dones[t + 1] => dones[t]"),
        ("gae_lists", "masks[t] => masks[t - 1]"),
        ("gae_written_in_settings", "episode_starts[1:] => episode_starts[:-1]"),
        ("n_step_batched", "dones[i] => dones[i - 1]"),
    ],
    "flag-inverted": [("gae_global_settings", "1.0 - dones[t] => dones[t]")],
    "carry-not-cut": [
        ("gae_two_flags", "goes_on * carry => carry"),
        ("gae_flag_before", "alive * carry => carry"),
        ("gae_batch_first", "alive[:, t] * carry => carry"),
        ("v_trace_two_flags", "goes_on * carry => carry"),
    ],
    "bootstraps-after-termination": [
        ("gae_two_flags", "alive * next_values => next_values"),
        ("gae_lists", "masks[t] * values => values"),
        ("n_step_forwards", "not terminated[t + k] => True"),
    ],
    "carry-not-cut-at-time-limit": [
        ("gae_two_flags", f"{BOTH} => terminated[t]"),
        ("lambda_two_flags", "done[t] => terminated[t]"),
        ("v_trace_two_flags", "goes_on * carry => alive * carry"),
        ("gae_drops_truncated_steps", "1.0 - truncation => np.ones_like(rewards)"),
    ],
    "time-limit-as-end": [
        ("gae_two_flags", "alive * next_values => goes_on * next_values"),
        ("lambda_two_flags", "1 - terminated[t] => 1 - done[t]"),
        ("n_step_buffer", "if terminated[last] => if terminated[last] or truncated[last]"),
        ("v_trace_two_flags", "alive * next_values => goes_on * next_values"),
    ],
    "bootstraps-from-reset": [("gae_two_flags", RESET), ("v_trace_two_flags", RESET)],
    "time-limit-hides-termination": [
        ("gae_two_flags", "1.0 - terminated[t] => 1.0 - terminated[t] * (1 - truncated[t])")
    ],
    "last-value-off-by-one": [
        ("gae_flag_before", "1.0 - next_done, next_value => 1.0 - next_done, values[t]"),
        ("gae_lists", "[next_value] => [values[-1]]"),
        ("gae_written_in_settings", "last_values[None] => values[-1:]"),
        (
            "n_step_to_the_end",
            "(rewards, masks, next_value, => (rewards, masks, values, next_value,",
            "[], next_value => [], values[-1]",
        ),
    ],
    "last-value-counted-twice": [
        ("gae_flag_before", "carry = 0 => carry = next_value"),
        ("gae_lists", "= 0, [] => = next_value, []"),
        ("gae_batch_first", "np.zeros(len(rewards)) => values[:, -1]"),
        ("v_trace_two_flags", "carry = 0.0 => carry = next_values[-1]"),
    ],
    "last-value-ignored": [
        ("gae_lists", "[next_value] => [0]"),
        ("lambda_two_flags", "later = next_values[-1] => later = 0"),
    ],
    "bootstraps-from-wrong-step": [("gae_two_flags", "next_values[t] => values[t]")],
    "mask-removes-value": [
        ("gae_two_flags", f"{DELTA} => rewards[t] + alive * (gamma * next_values[t] - values[t])"),
        ("gae_lists", "- values[t] => - masks[t] * values[t]"),
        ("v_trace_two_flags", "- values[t] => - alive * values[t]"),
    ],
    "mask-removes-reward": [
        ("gae_two_flags", f"{DELTA} => alive * ({DELTA})"),
        ("gae_flag_before", "rewards[t] + => alive * rewards[t] +"),
        (
            "n_step_to_the_end",
            "rewards[t] + gamma * masks[t] * total => masks[t] * (rewards[t] + gamma * total)",
        ),
    ],
    "returns-from-normalised-advantages": [
        ("gae_two_flags", f"returns = => {NORMALISE}; returns ="),
        ("gae_flag_before", f"returns = => {NORMALISE.replace('std()', 'std(ddof=1)')}; returns ="),
    ],
    "returns-from-stale-advantages": [
        (
            "gae_two_flags",
            "    returns = advantages + values\n => ",
            "carry = 0.0 => carry, returns = 0.0, advantages + values",
        ),
        ("gae_lists", "delta = => stale, delta = carry,", "carry + values[t] => stale + values[t]"),
    ],
    "lambda-ignored": [
        ("gae_lists", "gamma * tau => gamma"),
        ("gae_global_settings", "GAMMA * LAMBDA => GAMMA * LAMBDA**0"),
    ],
    "carry-not-discounted": [
        ("gae_two_flags", "gamma * lam => lam"),
        ("gae_global_settings", "GAMMA * LAMBDA => LAMBDA"),
    ],
    "gamma-and-lambda-swapped": [("gae_two_flags", "gamma * alive => lam * alive")],
    "outputs-swapped": [("gae_two_flags", "advantages + values => advantages + 0")],
    "rho-and-c-swapped": [
        ("v_trace_two_flags", "rho, c = => c, rho ="),
        ("v_trace_discounts", "rho, c = => c, rho ="),
        ("v_trace_two_flags", "lam, rho_bar, c_bar => lam", "rho_bar => 1.0", "c_bar => 2.0"),
    ],
    "ratio-clipped-wrongly": [("v_trace_two_flags", "np.minimum(ratios, c_bar) => ratios")],
    "gamma-for-gamma-n": [
        ("n_step_forwards", "gamma ** (k + 1) => gamma"),
        ("n_step_buffer", "gamma ** len(window) => gamma"),
    ],
    "bootstrap-discounted-wrongly": [
        ("n_step_forwards", "gamma ** (k + 1) => gamma**n"),
        ("n_step_buffer", "gamma ** len(window) => gamma**n"),
    ],
    "rewards-from-wrong-index": [
        ("n_step_forwards", "gamma**k * => gamma ** (t + k) *"),
        ("n_step_forwards", "gamma**k * => gamma ** (k + 1) *"),
        ("n_step_batched", "rewards[i] => rewards[i - 1]"),
        ("n_step_buffer", "enumerate(window) => enumerate(reversed(window))"),
    ],
    "window-off-by-one": [("n_step_batched", "t + n_step => t + n_step + 1")],
    "last-steps-dropped": [
        ("n_step_buffer", "while window:\n                emit() => window.clear()"),
        ("n_step_batched", "t in range(len(rewards)) => t in range(len(rewards) - n_step)"),
        ("n_step_forwards", "t in range(steps) => t in range(steps - n + 1)"),
    ],
    "window-crosses-ending": [
        ("n_step_forwards", "terminated[t + k] or truncated[t + k] => False"),
        ("n_step_buffer", "terminated[t] or truncated[t] => False"),
    ],
    "window-crosses-time-limit": [
        ("n_step_forwards", " or truncated[t + k] => "),
        ("n_step_buffer", " or truncated[t] => "),
    ],
    "wrong-action-stored": [("n_step_buffer", "actions[first]\n => actions[last]\n")],
    "environments-mixed": [
        ("n_step_batched", "dones[i] => np.max(dones[i])"),
        ("gae_batch_first", "alive[:, t] => alive[0, t]"),
        (
            "n_step_forwards",
            "steps = len(rewards) => shape = rewards.shape; steps = rewards.size; rewards, next_values, "
            "terminated, truncated = map(np.ravel, (rewards, next_values, terminated, truncated))",
            "return returns => return returns.reshape(shape)",
        ),
    ],
    "wrong-return": [("gae_two_flags", "- values[t] => + values[t]")],
}
CASES = [
    pytest.param(fault, plant, id=f"{fault}-{plant[0]}-{place}", marks=[pytest.mark.slow] if place else [])
    for fault, plants in PLANTED.items()
    for place, plant in enumerate(plants)
]


@pytest.mark.parametrize("style", STYLES)
def test_a_correct_function_passes(style):
    judgement = edited(style)
    assert judgement.verdict == "pass", str(judgement)


@pytest.mark.parametrize(("fault", "plant"), CASES)
def test_a_fault_fails_under_its_own_name(fault, plant):
    judgement = edited(*plant)
    assert (judgement.verdict, names(judgement, "fault")) == ("fail", {fault}), str(judgement)


def test_every_fault_is_planted():
    assert set(PLANTED) == {name for name, entry in FAULTS.items() if entry.kind == "fault"}
