"""Results outside their pages: as a notebook's last line, as a condition, and before a page is written."""

from dataclasses import replace

import pytest

from checks import Verdict


def test_a_result_shows_its_summary_and_not_its_fields(each):
    shown = str(each.result)
    assert getattr(each.result, "summary", "start value") in shown
    assert not shown.startswith(f"{type(each.result).__name__}(")


def test_a_baseline_shows_its_fall(ran):
    baseline = ran("baseline").result.baseline
    assert repr(baseline).endswith(f"falls by a factor of {baseline.fall:.3g}.")


@pytest.mark.parametrize("verdict", Verdict)
@pytest.mark.slow
def test_only_a_pass_is_true(ran, verdict):
    learning, regression, claims = (ran(name).result for name in ("learn", "baseline", "claims"))
    claim = claims.claims[0]
    parts = learning.targets[0], regression.stages[0], claim, claim.evidence[0]
    for result in learning, regression, claims, *parts:
        assert bool(replace(result, verdict=verdict)) == (verdict is Verdict.PASS)
    assert bool(replace(ran("timing").result, correct=verdict)) == (verdict is Verdict.PASS)


def test_a_comparison_that_was_not_judged_is_not_true(ran):
    assert ran("timing").result.correct is None
    assert not ran("timing").result


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("page.py", "must end in .html"),
        ("absent/page.html", "folder is missing"),
        ("old.html", "is a folder"),
    ],
)
def test_a_report_that_cannot_be_written_is_refused_before_the_run(cli, tmp_path, name, cause):
    (tmp_path / "old.html").mkdir()
    status, out, err = cli("solve", "gridworld", "--gamma", "0.9", "--report", str(tmp_path / name))
    assert (status, out) == (2, "")
    assert cause in err
