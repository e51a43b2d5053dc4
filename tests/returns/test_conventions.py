"""What is said about a function's convention, what is left unchecked, and what cannot be excused."""

import ast
import functools
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from checks import returns
from checks.returns import probe
from tests.returns import styles
from tests.returns.mutants import fates
from tests.returns.planting import edited, judged, names


def outcomes(judgement):
    return {check.name: check.outcome for check in judgement.checks}


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (returns.gae, "gae"),
        (returns.lambda_return, "lambda-return"),
        (returns.n_step_return, "n-step-return"),
        (returns.v_trace, "v-trace"),
    ],
)
def test_the_references_pass_every_check_with_nothing_assumed(function, kind):
    judgement = judged(function, kind)
    assert (set(outcomes(judgement).values()), judgement.findings) == ({"pass"}, ())


def test_the_convention_is_printed_and_a_single_flag_leaves_time_limits_unchecked():
    judgement = edited("gae_written_in_settings")
    assert judgement.convention == (
        "It takes NumPy arrays as [step, environment].",
        "last_values is the value of the state after the last step.",
        "episode_starts[t] is 1 where step t - 1 ended its episode.",
        "dones is the flag of the last step.",
        "The result holds advantages (returns less values).",
        "Settings that it holds: γ = 0.98, λ = 0.9.",
    )
    assert outcomes(judgement)["time-limits"] == "not-checked"


def test_declared_settings_are_held_to():
    assert names(edited("gae_written_in_settings", gamma=0.98, lam=0.95), "fault") == {"wrong-return"}


def test_settings_are_read_from_a_method_s_object_and_from_a_partial():
    class Agent:
        def __init__(self, gamma, lam):
            self.gamma, self.lam = gamma, lam

        def advantages(self, rewards, values, dones):
            return styles.gae_batch_first(rewards, values, dones, self.gamma, self.lam / self.gamma)

    assert names(judged(Agent(0.9, 0.8).advantages, "gae"), "fault") == {"carry-not-discounted"}
    fixed = functools.partial(styles.n_step_batched, gamma=0.5, n_step=4)
    assert "Settings that it holds: γ = 0.5, n = 4." in judged(fixed, "n-step-return").convention


def test_one_fault_does_not_hide_another():
    judgement = edited(
        "gae_two_flags",
        "gamma * lam => lam",
        "- values[t] => - alive * values[t]",
        "goes_on * carry => alive * carry",
    )
    assert [(found.check, found.name) for found in judgement.findings] == [
        ("ordinary-steps", "carry-not-discounted"),
        ("terminations", "mask-removes-value"),
        ("time-limits", "carry-not-cut-at-time-limit"),
    ]


def test_an_example_shows_sums_that_add_up_to_what_the_code_gave():
    (found,) = edited("gae_two_flags", "alive * next_values => goes_on * next_values").findings
    assert found.example[1:4] == (
        "rewards r = 1.4, 1.6, 1, 2",
        "values v = -1.2, 1.8, -1.1, 2.3, 2.5",
        "step 2 is truncated; its final observation has final[2] = -2.3",
    )
    for line, right in zip(found.example[4:], [1 + 0.8 * -2.3 + 1.1, 1 + 1.1], strict=True):
        _, arithmetic, total = line.split(" = ")
        assert eval(arithmetic.replace("×", "*")) == pytest.approx(right) == float(total)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plant", "reading"),
    [
        (("gae_global_settings", "dones[t] => dones[t + 1]"), "they are read one step late"),
        (("gae_lists", "masks[t] => (1 - masks[t])"), r"masks\[t\] is 1 where"),
        (("gae_two_flags", "terminated => dones"), r"dones\[t\] is 1 where step t terminated"),
        (("lambda_discounts", "v_t => values"), r"values\[t\] is the value of the state that step t led to"),
        (
            ("lambda_discounts", "v_t[t] => v_t[1:][min(t, len(v_t) - 2)]", "v_t => bootstrap_values"),
            "one more row",
        ),
        (("lambda_with_a_spare_row",), "one row more"),
        (
            ("lambda_with_a_spare_row", "[:, t] + => [:, t + 1] +", "ends[:, t] => ends[:, t + 1]"),
            r"row t \+ 1",
        ),
        (("lambda_discounts", "discount_t => continues"), "no discount of its own"),
        (
            (
                "gae_two_flags",
                "terminated, truncated => ends",
                "1.0 - terminated[t] => 1",
                "np.logical_or(terminated[t], truncated[t]) => ends[t]",
            ),
            "0 after termination",
        ),
    ],
)
def test_a_reading_that_the_numbers_cannot_settle_is_stated(plant, reading):
    judgement = edited(*plant)
    (found,) = [found for found in judgement.findings if found.name == "reading-assumed"]
    assert judgement.verdict == "pass"
    assert re.search(reading, found.message)


@pytest.mark.parametrize(
    ("bootstraps", "right", "wrong"), [("kept * alive", "rewards", "values"), ("alive", "values", "rewards")]
)
def test_without_final_values_the_caller_decides_whether_time_limits_are_right(bootstraps, right, wrong):
    plant = (
        "gae_drops_truncated_steps",
        f"kept * (rewards + discount * alive => (rewards + discount * {bootstraps}",
    )
    undeclared = edited(*plant)
    assert (undeclared.verdict, names(undeclared, "doubt")) == ("inconclusive", {"final-value-not-given"})
    assert f"--final-value {right}" in undeclared.findings[0].fix
    assert edited(*plant, final_value=right).verdict == "pass"
    assert edited(*plant, final_value=wrong).verdict == "fail"


@pytest.mark.parametrize(
    ("plant", "verdict", "name"),
    [
        (("gae_drops_truncated_steps",), "pass", "truncated-step-dropped"),
        (("gae_written_in_settings",), "pass", "settings-measured"),
        (("n_step_buffer",), "pass", "open-windows-left-out"),
        (("gae_global_settings",), "pass", "one-environment-only"),
        (("gae_lists", "(next_value,  => (", "[next_value] => [0]"), "pass", "rollout-ends-episode"),
        (
            (
                "gae_lists",
                "(next_value,  => (",
                "[next_value] => [0]",
                "masks => mask",
                "= delta + => = mask[t] * delta +",
            ),
            "inconclusive",
            "mask-may-be-padding",
        ),
        (("gae_two_flags", "carry = 0.0 => carry = 0 / lam"), "inconclusive", "raises"),
        (("gae_two_flags", "carry = 0.0 => carry = np.random.rand()"), "inconclusive", "keeps-state"),
        (
            (
                "gae_two_flags",
                "advantages, returns => advantages, np.abs(advantages * rewards).cumsum(0) ** 2, returns",
                "np.abs(advantages * => np.abs(carry *",
            ),
            "inconclusive",
            "output-not-recognised",
        ),
        (("gae_two_flags", "rewards => payoff"), "inconclusive", "cannot-call"),
        (("gae_two_flags", "return advantages, returns => pass"), "inconclusive", "cannot-call"),
    ],
)
def test_what_is_not_a_fault_is_named(plant, verdict, name):
    judgement = edited(*plant)
    assert (judgement.verdict, judgement.findings[0].name) == (verdict, name)


def test_returns_built_from_the_last_call_s_advantages_are_stale():
    kept = {}

    def buffer(rewards, values, next_values, terminated, truncated, gamma, lam):
        targets = kept.get(rewards.shape, 0) + values
        kept[rewards.shape] = returns.gae(rewards, values, next_values, terminated, truncated, gamma, lam)
        return kept[rewards.shape], targets

    assert names(judged(buffer, "gae"), "fault") == {"returns-from-stale-advantages"}


def test_the_recording_says_where_the_function_is():
    recording = probe.record(functools.partial(styles.gae_lists, tau=0.5), "gae", {})
    line = Path(recording["file"]).read_text().splitlines()[recording["line"] - 1]
    assert line.startswith("def gae_lists(")


def test_the_probe_needs_only_numpy_and_old_syntax():
    tree = ast.parse(Path(probe.__file__).read_text(), feature_version=(3, 8))
    imported = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    imported |= {name.name for node in ast.walk(tree) if isinstance(node, ast.Import) for name in node.names}
    assert {name.split(".")[0] for name in imported} - sys.stdlib_module_names == {np.__name__}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("style", ["gae_two_flags", "lambda_two_flags", "n_step_forwards"])
def test_no_mutant_passes_unless_it_is_equivalent(style):
    found = list(fates(style))
    assert [fate.source for fate in found if fate.outcome in ("missed", "another convention")] == []
    assert sum(fate.outcome == "fail" for fate in found) > len(found) / 2
