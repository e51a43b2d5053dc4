"""PyTorch and JAX functions, and the libraries of examples/returns where they are installed."""

import runpy
from pathlib import Path

import pytest

from tests.returns.planting import judged, names

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[2] / "examples" / "returns"


@pytest.mark.parametrize("cut_at_time_limits", [True, False])
def test_a_pytorch_function_with_a_trailing_axis(cut_at_time_limits):
    torch = pytest.importorskip("torch")

    @torch.no_grad()
    def gae(reward, value, next_value, done, terminated, gamma, lmbda):
        _, steps, _ = reward.size()
        stops = done if cut_at_time_limits else terminated
        advantage = reward + gamma * next_value.masked_fill(terminated, 0) - value
        for t in reversed(range(steps - 1)):
            advantage[:, t] += gamma * lmbda * advantage[:, t + 1].masked_fill(stops[:, t], 0)
        return {"advantage": (advantage - advantage.mean()) / advantage.std(), "target": advantage + value}

    judgement = judged(gae, "gae")
    assert judgement.convention[0] == "It takes PyTorch arrays as [environment, step, 1]."
    assert names(judgement, "fault", "doubt") == (
        set() if cut_at_time_limits else {"carry-not-cut-at-time-limit"}
    )


@pytest.mark.parametrize(("shift", "faults"), [(0, set()), (1, {"flag-read-early"})])
def test_a_compiled_jax_function(shift, faults):
    jax = pytest.importorskip("jax")

    @jax.jit
    def lambda_return(rewards, discounts, next_values, lam):
        def step(later, row):
            reward, discount, value = row
            now = reward + discount * ((1 - lam) * value + lam * later)
            return now, now

        rows = rewards, jax.numpy.roll(discounts, shift, axis=0), next_values
        return jax.lax.scan(step, next_values[-1], rows, reverse=True)[1]

    judgement = judged(lambda_return, "lambda-return")
    assert judgement.convention[0] == "It takes JAX arrays as [step, environment]."
    assert names(judgement, "fault", "doubt") == faults


@pytest.mark.parametrize(
    ("library", "findings"),
    [
        ("stable_baselines3", {}),
        ("rlax", {}),
        ("tianshou", {}),
        ("skrl", {"compute_gae": {"carry-not-cut-at-time-limit"}}),
        (
            "torchrl",
            {"vec_generalized_advantage_estimate": {"raises"}, "vec_td_lambda_return_estimate": {"raises"}},
        ),
    ],
)
def test_the_libraries_get_the_verdicts_in_the_manual(library, findings):
    pytest.importorskip(library)
    for function, kind in runpy.run_path(str(EXAMPLES / f"check_{library}.py"))["FUNCTIONS"]:
        assert names(judged(function, kind), "fault", "doubt") == findings.get(function.__name__, set())
