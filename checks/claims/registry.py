"""Every claim, and the run that establishes them."""

from collections import Counter
from collections.abc import Iterable

from checks.claims import (
    backups,
    control,
    double,
    long_returns,
    monte_carlo,
    off_policy,
    planning,
    real_time,
    timing,
)
from checks.claims.claim import Claim
from checks.claims.results import Claims
from checks.statistics import RISK
from checks.verdicts import Progress, Verdict, worst
from mdps.errors import InputError, look_up, require_count

CLAIMS = {
    claim.id: claim
    for claim in (
        Claim("dp-td-v", "TD(0) samples the backup of v",
              "TD(0) for v samples the expectation backup of v.",
              backups.V.argue),
        Claim("dp-td-q", "TD(0) samples the backup of q",
              "TD(0) for q samples the expectation backup of q.",
              backups.Q.argue),
        Claim("dp-td-max", "Q-learning samples the optimality backup",
              "Q-learning samples the optimality backup.",
              backups.MAX.argue),
        Claim("q-learning-converges", "Q-learning reaches q*, however it explores",
              "Q-learning reaches q*, acting ε-greedily or by a fixed policy.",
              control.q_learning_converges),
        Claim("sarsa-fixed-epsilon", "With a fixed ε, SARSA reaches q_ε, not q*",
              "With a fixed ε, SARSA reaches q_ε and not q*.",
              control.sarsa_fixed_epsilon),
        Claim("sarsa-glie", "With GLIE exploration, SARSA reaches q*",
              "With GLIE exploration, SARSA reaches q*.",
              control.sarsa_glie),
        Claim("sarsa-to-td0", "SARSA with a fixed policy is TD(0)",
              "SARSA with its policy held fixed is TD(0) for q_π.",
              control.sarsa_to_td0),
        Claim("off-policy-sampled", "Drawing a' from π learns π's values",
              "Drawing a' from π learns π's values, and is Q-learning if π is greedy.",
              off_policy.off_policy_sampled),
        Claim("off-policy-td0", "q_π with the ratio ρ, and q_μ without it",
              "Off-policy TD(0) reaches q_π with the ratio, and q_μ without it.",
              off_policy.off_policy_td0),
        Claim("mc-on-policy", "Constant-α Monte Carlo centres on v_π",
              "Constant-α Monte Carlo centres on v_π, in a band that narrows with α.",
              monte_carlo.mc_on_policy),
        Claim("mc-off-policy", "Off-policy, it needs ρ to centre on v_π",
              "Off-policy Monte Carlo centres on v_π with ρ, and on v_μ without it.",
              monte_carlo.mc_off_policy),
        Claim("off-policy-uses", "Off-policy learning serves its four uses",
              "Off-policy learning can use a demonstrator, old samples, an exploring policy, "
              "or one stream for several policies.",
              off_policy.off_policy_uses),
        Claim("sarsa-late-update", "SARSA can update after its next action",
              "SARSA's update can wait until after the next action.",
              timing.sarsa_late_update),
        Claim("q-learning-early-update", "Choosing first matters only with self-loops",
              "Q-learning's update between choosing and acting differs only with self-loops, and is correct.",
              timing.q_learning_early_update),
        Claim("q-learning-to-sarsa", "Using the next action makes Q-learning SARSA",
              "Q-learning is SARSA if it waits for the next action and uses it.",
              timing.q_learning_to_sarsa),
        Claim("real-time-break", "In real time, SARSA's two orders differ",
              "SARSA's two orders differ if updates take time and the world moves on.",
              real_time.real_time_break),
        Claim("cliff-walking", "Q-learning takes the edge; SARSA earns more",
              "On the cliff, Q-learning finds the edge path; SARSA is safer and earns more.",
              control.cliff_walking),
        Claim("n-step-ends", "n-step returns run from TD(0) to Monte Carlo",
              "n = 1 and λ = 0 are the one-step rule, and an n past the episode's end is Monte Carlo.",
              long_returns.n_step_ends),
        Claim("lambda-offline", "Offline TD(λ) is the λ-return method",
              "Held until the episode ends, TD(λ) is the λ-return method; applied at once, it is off by α².",
              long_returns.lambda_offline),
        Claim("true-online", "True online TD(λ) equals its forward view",
              "True online TD(λ) is the online λ-return method, after every step.",
              long_returns.true_online),
        Claim("maximization-bias", "Q-learning overestimates; Double Q does not",
              "Q-learning overestimates, and takes a bad action more often than Double Q-learning.",
              double.maximization_bias),
        Claim("planning-deadline", "Planning saves steps, until it costs time",
              "More planning needs fewer steps, but once updates take time, too much of it earns less.",
              planning.planning_deadline),
    )
}  # fmt: skip


def run_claims(
    ids: Iterable[str] | None = None, *, seed: int = 0, progress: Progress | None = None
) -> Claims:
    """Establish the named claims, or all of them. A claim's result does not depend on the others."""
    require_count("seed", seed, 0, 2**64)
    names = CLAIMS if ids is None else [ids] if isinstance(ids, str) else ids
    chosen = dict.fromkeys(look_up("claim", name, CLAIMS) for name in names)
    if not chosen:
        raise InputError("name at least one claim, or leave the list out to run them all")
    results = []
    for done, claim in enumerate(chosen):
        if progress:
            progress(claim.id, done / len(chosen))
        results.append(claim.establish(seed))

    spent = sum(1 - item.confidence for result in results for item in result.evidence if item.confidence)
    confidence, count = 1 - max(RISK, spent), Counter(result.verdict for result in results)
    summary = (
        f"{count[Verdict.PASS]} of {len(results)} claims pass, with {100 * confidence:.4g}% confidence in all"
    )
    for verdict in Verdict.FAIL, Verdict.INCONCLUSIVE:
        if count[verdict]:
            summary += (
                f"; {verdict}: {', '.join(result.id for result in results if result.verdict is verdict)}"
            )
    return Claims(worst(count), f"{summary}.", confidence, seed, tuple(results))
