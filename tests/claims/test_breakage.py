"""A broken rule or backup must turn a claim to `fail`, and a lack of evidence must not."""

from dataclasses import replace

import numpy as np
import pytest

import mdps
from checks.claims import run_claims
from checks.claims.claim import Case, Claim, answer, say
from checks.claims.exact import differ, equal, refused, sameness
from checks.claims.problems import dense, grid
from checks.claims.statistical import agrees, reaches, usually
from checks.claims.targets import own_maximum
from checks.verdicts import Verdict
from harness import RULES, rules, run
from harness.core.agents import OneStep
from harness.core.eligibility import CutTraces, Eligibility, Traces
from harness.core.long_returns import NStep
from harness.engines.compiled import CompiledEngine

CAUGHT_BY = {
    "td0-v": "dp-td-v",
    "td0-q": "dp-td-q",
    "sarsa": "sarsa-glie",
    "expected-sarsa": "sarsa-fixed-epsilon",
    "q-learning": "dp-td-max",
    "double-q": "q-learning-converges",
    "off-policy-sampled": "off-policy-sampled",
    "off-policy-td0": "off-policy-td0",
    "mc": "mc-on-policy",
    "off-policy-mc": "mc-off-policy",
    "mc-control": "n-step-ends",
    "n-step-td": "n-step-ends",
    "n-step-sarsa": "n-step-ends",
    "td-lambda": "true-online",
    "sarsa-lambda": "true-online",
    "watkins-q-lambda": "lambda-offline",
    "dyna-q": "planning-deadline",
}


def replace_target(monkeypatch, name, target):
    monkeypatch.setitem(RULES, name, replace(RULES[name], target=target))


@pytest.mark.slow
@pytest.mark.parametrize("name", RULES)
def test_a_rule_that_discounts_twice_fails_a_claim(name, monkeypatch):
    target = RULES[name].target
    replace_target(monkeypatch, name, lambda agent, r, gamma, s, a: target(agent, r, gamma * gamma, s, a))
    assert run_claims([CAUGHT_BY[name]]).verdict is Verdict.FAIL


@pytest.mark.slow
def test_double_q_on_one_table_fails_a_claim(monkeypatch):
    replace_target(monkeypatch, "double-q", own_maximum)
    assert run_claims(["maximization-bias"]).verdict is Verdict.FAIL


@pytest.mark.parametrize(
    ("owner", "method", "broken", "claim"),
    [
        (Eligibility, "clear", lambda self: None, "lambda-offline"),
        (Eligibility, "clear", lambda self: None, "true-online"),
        (CutTraces, "is_greedy", lambda self, state, action: True, "lambda-offline"),
        (Traces, "spread_true_online", Traces.spread, "true-online"),
        (NStep, "update", OneStep.update, "n-step-ends"),
    ],
)
def test_a_fault_that_leaves_the_target_alone_fails_a_claim(owner, method, broken, claim, monkeypatch):
    monkeypatch.setattr(owner, method, broken)
    assert run_claims([claim]).verdict is Verdict.FAIL


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backup", "claim"), [("backup_v", "dp-td-v"), ("backup_q", "dp-td-q"), ("backup_max", "dp-td-max")]
)
@pytest.mark.parametrize("error", [1e-9, 0.3])
def test_a_broken_backup_fails_its_claim(backup, claim, error, monkeypatch):
    right = getattr(mdps, backup)
    monkeypatch.setattr(mdps, backup, lambda *arguments: right(*arguments) + error)
    (found,) = run_claims([claim]).claims
    assert found.verdict is Verdict.FAIL
    assert [item.verdict for item in found.evidence] == ["fail", *["fail" if error > 0.1 else "pass"] * 2]


@pytest.mark.slow
def test_a_fault_that_no_single_step_shows(monkeypatch):
    def own_ratio_only(agent, reward, discount, state, action):
        return rules.ratio(agent, state, action) * rules.monte_carlo(agent, reward, discount, state, action)

    replace_target(monkeypatch, "off-policy-mc", own_ratio_only)
    assert run_claims(["mc-off-policy"]).verdict is Verdict.FAIL


@pytest.mark.slow
def test_the_words_and_the_exit_status_follow_the_run(monkeypatch, cli):
    replace_target(monkeypatch, "sarsa", rules.q_learning)
    outcome = cli("claims", "sarsa-to-td0", "--json")
    (claim,) = outcome.json["claims"]
    assert outcome.status == 1
    assert "Against TD(0): not the same. Not correct" in claim["answers"][0]["answer"]
    assert claim["evidence"][0]["comparison"]["parting"]["kind"] == "write"


@pytest.mark.slow
def test_engines_that_disagree_show_nothing(monkeypatch):
    values = CompiledEngine.values
    monkeypatch.setattr(CompiledEngine, "values", lambda self: np.nextafter(values(self), np.inf))
    (claim,) = run_claims(["dp-td-max"]).claims
    assert claim.verdict is Verdict.INCONCLUSIVE
    assert "SimPy differ" in claim.evidence[-1].summary


def test_a_missed_control_withholds_the_pass():
    holds = equal("x = x", [(np.ones(2), np.ones(2))], 0, "here")
    case = Case([holds], [holds], [answer("Is it?", say(holds, yes="yes", no="no"))])
    result = Claim("blind", "", "", lambda seed: case).establish(0)
    assert result.verdict is Verdict.INCONCLUSIVE
    assert result.answers[0].answer.startswith("Not settled")


def test_too_short_a_run_is_inconclusive():
    found = reaches("", dense("q-learning", epsilon=0.4), 0, steps=50)
    assert found.verdict is Verdict.INCONCLUSIVE
    assert say(found, yes="yes", no="no") == "not settled by these runs"


def test_to_find_no_parting_refutes_nothing():
    found = differ("", {"one": grid("sarsa"), "other": grid("sarsa")}, 0)
    assert (found.verdict, sameness(found)) == (Verdict.INCONCLUSIVE, "no difference was found")


def test_exact_checks_can_fail():
    assert equal("", [(np.array([0, np.nan]), np.zeros(2))], 1, "").verdict is Verdict.FAIL
    assert refused("", lambda: grid("sarsa")).verdict is Verdict.FAIL


# Of 20 fair coins, none falls tails with chance 1e-6, at most one 2e-5, and at most three 1.3e-3.
@pytest.mark.parametrize(
    ("hits", "verdict"), [(20, "pass"), (19, "pass"), (17, "inconclusive"), (3, "inconclusive"), (1, "fail")]
)
def test_the_sign_test(hits, verdict):
    assert usually("", np.arange(20) < hits, "", [run(grid("sarsa"), 1)], 0, share=0.5).verdict == verdict


@pytest.mark.parametrize(
    ("centre", "spread", "verdict"),
    [
        (0, 0, "pass"),
        (0.5, 0.1, "pass"),
        (0, 10, "inconclusive"),
        (-1.02, 0.1, "inconclusive"),
        (-2, 0.1, "fail"),
    ],
)
def test_agreement_needs_the_whole_interval(centre, spread, verdict):
    means = centre + spread * np.resize([1, -1], 20)
    assert agrees("", means, 0, 1, run(grid("sarsa"), 1, seeds=20)).verdict == verdict
