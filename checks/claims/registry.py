"""Every claim, and the run that establishes them."""

from collections import Counter
from collections.abc import Iterable

from checks.claims import backups, control, off_policy, real_time, returns, timing
from checks.claims.claim import Claim
from checks.claims.results import Claims
from checks.statistics import RISK
from checks.verdicts import Progress, Verdict, worst
from mdps.errors import InputError, look_up, require_count

CLAIMS = {
    claim.id: claim
    for claim in (
        Claim("dp-td-v", "TD(0) for v samples the expectation backup of v.", backups.V.argue),
        Claim("dp-td-q", "TD(0) for q samples the expectation backup of q.", backups.Q.argue),
        Claim("dp-td-max", "Q-learning samples the optimality backup.", backups.MAX.argue),
        Claim("q-learning-converges", "Q-learning reaches q*, acting ε-greedily or by a fixed policy.",
              control.q_learning_converges),
        Claim("sarsa-fixed-epsilon", "With a fixed ε, SARSA reaches q_ε and not q*.",
              control.sarsa_fixed_epsilon),
        Claim("sarsa-glie", "With GLIE exploration, SARSA reaches q*.", control.sarsa_glie),
        Claim("sarsa-to-td0", "SARSA with its policy held fixed is TD(0) for q_π.", control.sarsa_to_td0),
        Claim("off-policy-sampled", "Drawing a' from π learns π's values, and is Q-learning if π is greedy.",
              off_policy.off_policy_sampled),
        Claim("off-policy-td0", "Off-policy TD(0) reaches q_π with the ratio, and q_μ without it.",
              off_policy.off_policy_td0),
        Claim("mc-on-policy", "Constant-α Monte Carlo centres on v_π, in a band that narrows with α.",
              returns.mc_on_policy),
        Claim("mc-off-policy", "Off-policy Monte Carlo centres on v_π with ρ, and on v_μ without it.",
              returns.mc_off_policy),
        Claim("off-policy-uses", "Off-policy learning can use a demonstrator, old samples, "
              "an exploring policy, or one stream for several policies.", off_policy.off_policy_uses),
        Claim("sarsa-late-update", "SARSA's update can wait until after the next action.",
              timing.sarsa_late_update),
        Claim("q-learning-early-update", "Q-learning's update between choosing and acting differs only with "
              "self-loops, and is correct.", timing.q_learning_early_update),
        Claim("q-learning-to-sarsa", "Q-learning is SARSA if it waits for the next action and uses it.",
              timing.q_learning_to_sarsa),
        Claim("real-time-break", "SARSA's two orders differ if updates take time and the world moves on.",
              real_time.real_time_break),
        Claim("cliff-walking", "On the cliff, Q-learning finds the edge path; SARSA is safer and earns more.",
              control.cliff_walking),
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
