import math
from dataclasses import replace

import matplotlib
import numpy as np
import pytest

import mdps
import tdcheck
from checks import Verdict, converge
from checks.statistics import Interval
from harness import Experiment, Learner, Timing
from tdcheck.reports.wording import number
from tests.reports.reading import LABELS, Page, page_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def test_a_page_leads_with_its_verdict_and_summary(each):
    if hasattr(each.result, "verdict"):
        assert each.page.text.startswith(f"{each.result.verdict} tdcheck")
    else:
        assert each.page.text.startswith(("solved tdcheck", "not the same tdcheck", "done tdcheck"))
    assert getattr(each.result, "summary", "The start is worth") in each.page.text[:500]


def test_a_page_needs_nothing_but_itself(each):
    assert not {tag for tag, _ in each.page.tags} & {"script", "link", "iframe", "object", "b"}
    elements = (element.attrib for image in each.page.images for element in image.iter())
    for attributes in (*(attributes for _, attributes in each.page.tags), *elements):
        assert all(
            to.startswith(("#", "data:")) for name, to in attributes.items() if name.endswith(("src", "href"))
        )
    assert "url(" not in each.page.source


@pytest.mark.parametrize("name", ["solve", "converge", "learn"])
def test_labels_stay_text_in_the_page_and_its_plots(ran, name):
    page = ran(name).page
    assert all(label in page.text and label in page.drawn for label in LABELS)


@pytest.mark.parametrize("name", ["timing", "sweep", "verify", "baseline"])
def test_other_names_stay_text_in_the_page(ran, name):
    assert all(label in ran(name).page.text for label in LABELS[:2])


@pytest.mark.parametrize(
    ("name", "labels"),
    [("solve", LABELS), ("learn", LABELS), ("timing", LABELS[::2])]
    + [(name, LABELS[:2]) for name in ("sweep", "verify", "baseline")],
)
def test_labels_stay_text_in_the_terminal(ran, name, labels):
    assert all(label in ran(name).terminal for label in labels)


def test_control_characters_and_other_scripts_are_shown():
    mdp = mdps.MDP.from_outcomes(
        0, 0, 1, 1.0, 1.0, states=["状態\x1b\ud800", "\uffff" + "x" * 5000], actions=1
    )
    page = page_of(mdps.solve(mdp, 0.5))
    assert "状態\\x1b\\ud800" in page.drawn
    assert "状態\\x1b\\ud800" in page.text


def test_solve_lists_the_values(ran):
    # With γ = 1/2: v(<b>) = (1 + v($x^$)/2)/2 + v(<b>)/4, and v($x^$) = 2 + v(<b>)/2.
    assert "<b> 1.6 [red] 1.6 0.4 start $x^$ 2.8 [red] 2.8 0.5" in ran("solve").page.text


def test_converge_names_the_worst_entry_first(ran):
    result, page, _ = ran("converge")
    seed, state, action = np.unravel_index(
        np.nanargmax(abs(result.estimates - result.goal.limit.values)), result.estimates.shape
    )
    mdp = result.experiment.mdp
    row = f"{mdp.states[state]} {mdp.actions[action]} {result.error:.4g}"
    assert f"mean updates {row} {result.estimates[seed, state, action]:.4g}" in page.text


def test_verify_shows_the_run_its_arithmetic_and_the_fix(ran):
    result, page, _ = ran("verify")
    fault = next(finding for finding in result.findings if finding.kind == "fault")
    shown = fault.example
    assert all(line in page.text for line in (fault.name, fault.fix, *shown.lines))
    assert f"Expected {shown.entry} = {shown.expected_arithmetic} = {shown.expected:.6g}" in page.text
    assert f"Observed {shown.entry} = {shown.observed_arithmetic} = {shown.observed:.6g}" in page.text


@pytest.mark.slow
def test_claims_shows_the_measured_agreement_and_the_parting(ran):
    result, page, _ = ran("claims")
    row = result.claims[0].correspondence
    assert f"{row.dp} {row.td} {row.exact:.2g} {row.sampled:.2g} {row.fixed_point:.2g}" in page.text
    assert page.count("mark") == 2


@pytest.mark.slow
def test_a_planted_fault_that_was_missed_says_so(ran):
    result, page, _ = ran("claims")
    claim = result.claims[0]
    missed = replace(claim, evidence=(), controls=(replace(claim.controls[0], verdict=Verdict.PASS),))
    assert "missed Planted" not in page.text
    assert "missed Planted" in page_of(replace(result, claims=(missed,))).text


def test_timing_marks_the_events_that_differ(ran):
    result, page, _ = ran("search")
    for side in result.divergence.left, result.divergence.right:
        assert f"<mark>{side.moments[side.marked].text}</mark>" in page.source
    assert page.count("mark") == 2


@pytest.mark.slow
def test_timing_leads_with_a_failure_even_if_nothing_was_measured(ran):
    result = ran("timing").result
    failed = replace(ran("converge").result, verdict=Verdict.FAIL, curve=())
    empty = dict.fromkeys(["earned", "difference", "measured", "exact", "optimal", "loss", "sameness"])
    settings = [replace(s, convergence=failed, **empty) for s in result.settings] * 32
    page = page_of(replace(result, correct=Verdict.FAIL, settings=settings, replay=None))
    assert page.text.startswith("fail not the same")
    assert "first 40 of 64" in page.text


def test_a_search_that_found_nothing(ran):
    nothing = dict.fromkeys(["seed", "table", "divergence", "replay", "mdp"])
    assert page_of(replace(ran("search").result, found=False, **nothing)).text.startswith(
        "no difference found"
    )


def test_a_sweep_gives_the_causes_and_cuts_a_long_table(ran):
    result, page, _ = ran("sweep")
    assert f"4, 5, 12, 13 impossible {result.cells[4].shown.message}" in page.text
    cell = result.cells[0]
    broken = replace(cell, runs=(type(cell.shown)(status="failed", message="It broke."),))
    page = page_of(replace(result, cells=(broken,) * 1000))
    assert page.text.startswith("incomplete")
    assert "and 995 more failed It broke." in page.text
    assert "200 of 1,000 rows" in page.text


def test_no_limit_and_no_run():
    timing = Timing(cycle=2, blind=True)
    result = converge(Experiment("garnet", "q-learning", 0.5, timing=timing))
    page = page_of(result)
    assert result.notes[0].message in page.text
    assert not page.images


def test_one_seed_of_a_learner_of_v_with_no_error():
    chain = mdps.MDP.from_outcomes(0, 0, 1, 1.0, 1.0, states=2, actions=1)
    result = converge(Experiment(chain, Learner("td0-v", alpha="1/n"), 0.5), steps=4, seeds=1, engine="simpy")
    assert {"one seed", "0, at the edge"} <= set(page_of(result).drawn)


@pytest.mark.parametrize("value", [math.nan, math.inf, -1.7e308])
def test_a_diverged_run(ran, value):
    result = ran("converge").result
    estimates = result.estimates.copy()
    estimates[0, 0, 0] = value
    curve = (*result.curve[:-2], *(replace(c, median=1e240, high=abs(value)) for c in result.curve[-2:]))
    page = page_of(replace(result, estimates=estimates, curve=curve, visits=0 * result.visits))
    assert "diverged" in page.drawn
    assert any("black diverged" in text for text in page.drawn)
    assert any("red is none" in text for text in page.drawn)
    assert "mean updates <b> [red]" in page.text


@pytest.mark.parametrize("source", ["gridworld:size=317", "garnet:states=100000,successors=1"])
@pytest.mark.slow
def test_a_hundred_thousand_states_stay_small(source, tmp_path):
    tdcheck.write_report(mdps.solve(mdps.load(source), 0.1), path := tmp_path / "page.html")
    assert path.stat().st_size < 1_000_000
    assert "200 of 100," in path.read_text(encoding="utf-8")


def test_the_users_matplotlib_settings_neither_change_a_page_nor_are_changed(ran):
    result, page, _ = ran("solve")
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        before = dict(dict.items(matplotlib.rcParams))
        assert page_of(result).source == page.source
        assert dict(dict.items(matplotlib.rcParams)) == before


def test_a_notebook_gets_the_whole_page_in_a_frame(ran):
    result, page, _ = ran("verify")
    ((tag, attributes),) = Page(tdcheck.show(result)._repr_html_()).tags
    assert (tag, Page(attributes["srcdoc"]).text) == ("iframe", page.text)
    assert ("base", {"href": "about:srcdoc"}) in Page(attributes["srcdoc"]).tags
    assert attributes["sandbox"] is None


def test_what_cannot_be_written_is_refused_and_nothing_is_lost(ran, tmp_path):
    result = ran("verify").result
    (code := tmp_path / "learner.py").write_text("mine")
    (old := tmp_path / "old.html").write_text("old")
    for shown, path, message in (
        (result, code, "must end in .html"),
        (result, tmp_path / "missing" / "page.html", "cannot write"),
        ([result], old, "cannot show a list"),
    ):
        with pytest.raises(mdps.InputError, match=message):
            tdcheck.write_report(shown, path)
    assert {path.read_text() for path in tmp_path.iterdir()} == {"mine", "old"}


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (math.nan, "–"),
        (-math.inf, "-∞"),
        (-0.0, "0"),
        (107970.4, "107,970"),
        (np.int64(1200), "1,200"),
        (Interval(1e-20, 0.5e-20, 1.5e-20), "1e-20 ± 5e-21"),
        (Interval(2.0, 2.0 - 1e-15, 2.0 + 1e-15), "2"),
        (Interval(2.0, -math.inf, math.inf), "2 ± ∞"),
    ],
)
def test_numbers(value, text):
    assert number(value) == text
