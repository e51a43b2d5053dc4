"""Which settings share a line, what the lines are called, and that a page gives away no folder."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mdps
import tdcheck
from checks.statistics import mean_interval
from checks.sweeps import sweep
from tdcheck.paths import without_absolute_paths
from tdcheck.plots.series import MOST_LINES, layout_of
from tests.reports.reading import Page, page_of

pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "error::RuntimeWarning", "ignore::DeprecationWarning"
)

BASE = {"mdp": "garnet", "gamma": 0.8, "steps": 60, "seeds": 3}
SETTINGS = st.fixed_dictionaries(
    {
        "label": st.sampled_from([None, "mine"]),
        "mdp": st.sampled_from(["a", "b"]),
        "agent": st.sampled_from(["sarsa", "rule.py:f"]),
        "as": st.sampled_from([None, "sarsa", "q-learning"]),
        "blind": st.booleans(),
        "cycle": st.sampled_from([None, 2, 4]),
        "alpha": st.sampled_from([0.1, 0.5]),
    }
)


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts]


@given(st.lists(SETTINGS, min_size=1, max_size=40), st.sampled_from([None, "alpha", "cycle"]))
def test_every_setting_is_on_one_line_with_its_like_or_is_said_to_be_left_out(settings, against):
    layout = layout_of(settings, against)
    lines = [line for panel in layout.panels for line in panel.lines.values()]
    drawn = sorted(number for line in lines for number in line)
    assert len(set(drawn)) == len(drawn)
    assert (len(drawn) == len(settings)) == (layout.left_out is None)
    for line in lines:
        assert len({frozenset((settings[number] | {against: None}).items()) for number in line}) == 1
        assert len({settings[number].get(against) for number in line}) == len(line)
    for panel in layout.panels:
        assert len(panel.lines) <= MOST_LINES
        assert not any("None" in name or "False" in name for name in (panel.title, *panel.lines))


def test_legends_name_only_what_sets_a_line_apart():
    own = {"agent": "rule.py:f", "as": "q-learning", "cycle": 2}
    settings = [{"agent": "sarsa", "as": None, "cycle": 2}, own]
    assert list(layout_of(settings, None).panels[0].lines) == ["sarsa", "rule.py:f"]
    assert list(layout_of([own, own | {"cycle": None}], None).panels[0].lines) == ["cycle 2", "no cycle"]


def test_a_sweep_is_plotted_against_the_cycle_with_intervals():
    result = sweep(BASE | {"agent": ["sarsa", "q-learning"], "cycle": [4, 1, 2]})
    figure = tdcheck.figures(result)["return/cycle"]
    assert legend(figure) == ["sarsa", "q-learning", "best policy, exact"]
    axes = figure.axes[0]
    for first, line, bars in zip((0, 3), axes.lines[1::2], axes.collections, strict=True):
        cells = sorted(result.cells[first : first + 3], key=lambda cell: cell.settings["cycle"])
        expected = [mean_interval(cell.samples("mean_return"), 0.05) for cell in cells]
        assert line.get_xdata() == pytest.approx([1, 2, 4], abs=0.05)
        assert line.get_ydata().tolist() == [interval.mean for interval in expected]
        assert [bar[:, 1].tolist() for bar in bars.get_segments()] == [[e.low, e.high] for e in expected]


def test_lines_with_the_same_values_do_not_hide_each_other():
    result = sweep(BASE | {"agent": "sarsa", "order": ["choose-first", "act-first"], "alpha": [0.1, 0.2]})
    first, second = tdcheck.figures(result)["error/alpha"].axes[0].lines
    assert first.get_ydata().tolist() == second.get_ydata().tolist()
    assert (first.get_xdata() < second.get_xdata()).all()


def test_two_delays_with_the_same_sum_stay_apart():
    result = sweep(BASE | {"cycle": 4, "update-cost": [0, 1], "action-delay": [0, 1]})
    figures = tdcheck.figures(result)
    assert legend(figures["delay"])[:2] == ["action delay 0", "action delay 1"]
    assert legend(figures["return/action-delay"])[:2] == ["update cost 0", "update cost 1"]


def test_a_setting_that_is_not_a_number_gets_a_place_for_each_value():
    result = sweep(BASE | {"alpha": [0.1, "n^-0.7"], "cycle": ["default", 2]})
    axes = [figure.axes[0] for figure in tdcheck.figures(result, "error/alpha", "error/cycle").values()]
    ticks = [[tick.get_text() for tick in each.get_xticklabels()] for each in axes]
    assert ticks == [["0.1", "n^-0.7"], ["none", "2"]]


def test_a_cell_that_could_not_run_is_marked():
    result = sweep(BASE | {"cycle": [2, 4], "update-cost": [1, 3]})
    figure = tdcheck.figures(result, "return/cycle")["return/cycle"]
    assert legend(figure)[-1] == "no value, or diverged"
    assert figure.axes[0].lines[-1].get_xdata() == pytest.approx([2], abs=0.05)


def test_many_lines_go_into_panels_and_too_many_are_announced():
    result = sweep(BASE | {"seeds": 1, "init": range(12), "alpha": [0.1, 0.2]})
    figure = tdcheck.figures(result, "error/alpha")["error/alpha"]
    assert [name for part in figure.subfigs for name in legend(part)] == [f"init {n}.0" for n in range(12)]
    assert layout_of([{"init": n} for n in range(100)], None).left_out.startswith("Only the first 80 of 100")


def test_only_folders_that_exist_are_taken_out_of_a_text(tmp_path, monkeypatch):
    (inside := tmp_path / "work" / "my mdps").mkdir(parents=True)
    monkeypatch.chdir(inside.parent)
    text = f"'{inside}/a.csv' --agent {tmp_path}/b.py:f, {Path.cwd()}/c.csv; /left/up, 1/n, a / b, x/tmp/y"
    assert (
        without_absolute_paths(text) == "'my mdps/a.csv' --agent b.py:f, c.csv; /left/up, 1/n, a / b, x/tmp/y"
    )


@pytest.mark.parametrize("command", ["solve", "timing", "converge"])
def test_a_page_holds_no_absolute_path(cli, tmp_path, tmp_path_factory, monkeypatch, command):
    monkeypatch.chdir(tmp_path_factory.mktemp("beside"))  # so that the way to the file is ../NAME/arm.csv
    mdps.save(mdps.load("emergency-stop"), path := tmp_path / "arm.csv")
    short = [] if command == "solve" else ["--steps", 50, "--seeds", 2, "--engine", "simpy"]
    short += ["--no-check"] if command == "timing" else []
    cli(command, path, "--gamma", 0.5, *short, "--report", tmp_path / "page.html")
    page = Page((tmp_path / "page.html").read_text(encoding="utf-8"))
    assert "arm.csv" in page.text
    assert tmp_path.name not in page.source + repr(page.drawn)


def test_files_of_one_name_in_two_folders_keep_their_own_panels(tmp_path):
    paths = [tmp_path / folder / "arm.csv" for folder in "ab"]
    for path in paths:
        path.parent.mkdir()
        mdps.save(mdps.load("emergency-stop"), path)
    page = page_of(sweep(BASE | {"mdp": paths, "alpha": [0.1, 0.2]}))
    assert {"arm.csv #1", "arm.csv #2"} <= set(page.drawn)
    assert tmp_path.name not in page.source + repr(page.drawn)


def test_a_result_is_known_by_its_class_and_not_by_its_name():
    result = sweep(BASE)
    assert page_of(type("Mine", (type(result),), {})(**vars(result))).text == page_of(result).text
    with pytest.raises(mdps.InputError, match="cannot show a Sweep"):
        tdcheck.show(type("Sweep", (), {})())
