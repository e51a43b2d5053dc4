import shlex
from dataclasses import replace

import pytest

from checks.claims import CLAIMS, run_claims
from checks.verdicts import Verdict
from mdps import InputError

IDS = [
    "dp-td-v", "dp-td-q", "dp-td-max", "q-learning-converges", "sarsa-fixed-epsilon", "sarsa-glie",
    "sarsa-to-td0", "off-policy-sampled", "off-policy-td0", "mc-on-policy", "mc-off-policy",
    "off-policy-uses", "sarsa-late-update", "q-learning-early-update", "q-learning-to-sarsa",
    "real-time-break", "cliff-walking", "n-step-ends", "lambda-offline", "true-online", "maximization-bias",
    "planning-deadline",
]  # fmt: skip


@pytest.mark.slow
def test_every_claim_is_established():
    """One test, so that parallel workers do not each make the full run."""
    result = run_claims(seed=7)
    claims = {claim.id: claim for claim in result.claims}
    assert list(CLAIMS) == IDS
    assert {name: claim.verdict for name, claim in claims.items()} == dict.fromkeys(IDS, Verdict.PASS)
    assert result

    evidence = [item for claim in result.claims for item in claim.evidence]
    assert sum(1 - item.confidence for item in evidence if item.confidence) <= 0.01
    assert result.confidence == 0.99
    assert all(item.replayed for item in evidence if item.engine == "compiled")
    assert all(item.engine == "simpy" for item in evidence if item.comparison)
    assert {item.engine for item in claims["real-time-break"].evidence} == {"simpy"}
    for claim in result.claims:
        assert {control.verdict for control in claim.controls} == {Verdict.FAIL}
        assert claim.answers
        assert not any("settled" in item.answer for item in claim.answers)

    late, early = claims["sarsa-late-update"], claims["q-learning-early-update"]
    assert "waits: the same. After that choice: not the same" in late.answers[0].answer
    assert "the same without self-loops, and not the same with them" in early.answers[0].answer
    # The runs part where the theory says: in a state last chosen in two steps before, or one step before.
    for found, back in (late.evidence[1], 2), (early.evidence[1], 1):
        parting = found.comparison.parting
        states = [event.state for event in found.comparison.traces[0] if event.kind == "choose"]
        assert parting.kind == "choose"
        assert states[parting.number - 1] == states[parting.number - 1 - back]


@pytest.mark.slow
def test_replay_commands_repeat_the_run(cli):
    document = cli("claims", "DP_TD_MAX", "dp-td-max", "--seed", 3, "--json").json
    (claim,) = document["claims"]
    assert (document["verdict"], claim["id"], claim["verdict"]) == ("pass", "dp-td-max", "pass")
    assert cli(*shlex.split(claim["replay"])[1:], "--json").json == document
    ends = claim["evidence"][-1]
    assert cli(*shlex.split(ends["replay"])[1:], "--json").json["error"] == pytest.approx(
        ends["value"], abs=1e-6
    )
    assert cli("claims", "dp-td-max", "--json").json["claims"][0]["evidence"][-1]["value"] != ends["value"]


def test_the_terminal_shows_the_answer_beside_the_evidence(cli):
    status, out, _ = cli("claims", "q-learning-early-update")
    text = " ".join(out.split())
    assert status == 0
    for part in (
        "Say we make the Q-learning update",
        "they part at choice",
        "rejected Planted fault",
        "1 of 1",
    ):
        assert part in text


@pytest.mark.parametrize("claim", ["n-step-ends", "lambda-offline", "true-online"])
def test_the_exact_claims_on_long_returns_hold(claim):
    assert run_claims([claim], seed=11)


def test_all_claims_fit_one_screen_and_the_evidence_comes_on_request(cli, monkeypatch):
    """Every claim is given the quick runs of one of them, as only the layout is at stake."""
    case = CLAIMS["true-online"].argue(0)
    for name, claim in CLAIMS.items():
        monkeypatch.setitem(CLAIMS, name, replace(claim, argue=lambda seed: case))
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli("claims").out.splitlines()
    assert [line.split()[1] for line in lines[: len(IDS)]] == IDS
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert cli("claims", "--evidence").out.count("Planted fault") == len(IDS)

    monkeypatch.setitem(
        CLAIMS, "sarsa-glie", replace(CLAIMS["sarsa-glie"], argue=lambda seed: replace(case, controls=[]))
    )
    status, out, _ = cli("claims", "--seed", 4)
    assert (status, out.splitlines()[-1]) == (3, "To see why: tdcheck claims sarsa-glie --seed 4")


def test_bad_input(cli):
    status, out, err = cli("claims", "sarsa-gli")
    assert (status, out) == (2, "")
    assert "did you mean 'sarsa-glie'" in err
    assert cli("claims", "--seed=-1").status == 2
    with pytest.raises(InputError, match="at least one claim"):
        run_claims([])
