import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.quiver import Quiver

import mdps
import tdcheck
from tdcheck.galleries.shared import RIVALS_DRAWN
from tdcheck.plots.curves import error_curves
from tdcheck.plots.maps import MOST_CELLS, error_map, visit_map
from tests.reports.reading import LABELS

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def axes_of(result, name):
    return tdcheck.figures(result, name)[name].axes[0]


def arrows(axes):
    (quiver,) = (artist for artist in axes.collections if isinstance(artist, Quiver))
    return zip(quiver.Y + quiver.V / 2, quiver.X + quiver.U / 2, quiver.V, quiver.U, strict=True)


def test_the_figures_are_those_of_the_page_and_unknown_to_pyplot(each):
    figures = tdcheck.figures(each.result).values()
    assert len(figures) == len(each.page.images)
    assert all(isinstance(figure, Figure) and figure.canvas.manager is None for figure in figures)


def test_an_unknown_name_lists_the_known_ones(ran):
    with pytest.raises(mdps.InputError, match="error-map"):
        tdcheck.figures(ran("converge").result, "errors")


def test_labels_stay_text_when_a_notebook_draws_the_figure(ran):
    figure = tdcheck.figures(ran("solve").result, "policy")["policy"]
    assert figure._repr_png_().startswith(b"\x89PNG")  # as mathematics, $x^$ would raise
    axes = figure.axes[0]
    assert {text.get_text() for text in axes.get_xticklabels() + axes.get_yticklabels()} >= set(LABELS)


def test_labels_stay_text_in_legends_and_titles(ran):
    result = ran("timing").result
    first, second = result.settings
    parting = second.sameness.divergence
    sameness = replace(second.sameness, divergence=replace(parting, left=replace(parting.left, label="$x^$")))
    settings = [
        replace(first, label="<b>", varied={"order": "_$x^$", **first.varied}),
        replace(second, label="$x^$", varied={"order": "<b>", **second.varied}, sameness=sameness),
    ]
    figures = tdcheck.figures(replace(result, settings=settings, axes=("order", *result.axes)))
    for figure in figures.values():
        figure.draw_without_rendering()
    assert [text.get_text() for text in figures["delay"].legends[0].texts[:2]] == ["_$x^$", "<b>"]


def test_the_error_plot_has_the_median_its_band_the_tolerance_and_the_rivals(ran):
    result = ran("converge").result
    axes = axes_of(result, "error")
    median, *levels = axes.lines
    assert median.get_xydata().tolist() == [[point.steps, point.median] for point in result.curve]
    band = {tuple(corner) for corner in axes.collections[0].get_paths()[0].vertices}
    assert band == {(point.steps, edge) for point in result.curve for edge in (point.low, point.high)}
    assert result.rivals
    assert [line.get_ydata()[0] for line in levels] == [
        result.tolerance,
        *sorted(r.distance for r in result.rivals)[:RIVALS_DRAWN],
    ]


def test_the_maps_hold_the_errors_and_the_visits(ran):
    result = ran("converge").result
    assert axes_of(result, "error-map").images[0].get_array().max() == result.error
    assert axes_of(result, "visits").images[0].get_array()[:2].tolist() == result.visits[:2].tolist()


def test_the_arrows_follow_the_edge_of_the_cliff():
    axes = axes_of(mdps.solve(mdps.load("cliff-walking"), 1.0), "values")
    moves = {
        (round(row), round(column)): (np.sign(down), np.sign(right))
        for row, column, down, right in arrows(axes)
    }
    assert [moves[3, 0], *(moves[2, column] for column in range(12))] == [(-1, 0), *[(0, 1)] * 11, (1, 0)]
    assert len(moves) == 37
    assert axes.images[0].get_array()[3].tolist() == [-13, *[None] * 10, 0]
    assert axes.yaxis_inverted()


def test_a_random_policy_has_an_arrow_for_each_action():
    mdp = mdps.load("gridworld")
    assert len(list(arrows(axes_of(mdps.evaluate(mdp, mdps.uniform_policy(mdp), 1.0), "values")))) == 14 * 4


def test_merging_cells_hides_neither_a_bad_entry_nor_a_starved_one():
    mdp = mdps.load("garnet:states=5000,successors=1")
    table = np.full((5000, 2), 10.0)
    table[1234, 1], table[4321, 0] = 99, 1
    errors, visits = (
        f.axes[0].images[0].get_array() for f in (error_map(mdp, table, 1), visit_map(mdp, table, ""))
    )
    assert errors.shape[1] <= MOST_CELLS
    assert (errors.max(), visits.min()) == (99, 1)


def test_return_against_delay_is_beside_the_exact_curve(ran):
    result = ran("timing").result
    exact, measured = (line.get_xydata().tolist() for line in axes_of(result, "delay").lines)
    assert exact == [[cost, setting.optimal] for cost, setting in enumerate(result.settings)]
    assert measured == [[cost, setting.measured.mean] for cost, setting in enumerate(result.settings)]


def test_each_timeline_rings_the_event_that_differs(ran):
    result = ran("search").result
    for axes in tdcheck.figures(result)["timeline"].axes:
        (lane,) = axes.lines[-1].get_ydata()
        assert axes.get_yticklabels()[lane].get_text() == result.divergence.kind


@settings(max_examples=10)
@given(st.lists(st.floats(min_value=0) | st.just(math.nan), min_size=1, max_size=4))
@example([0.0])
@example([5e-324, 1e-249, 1e249, 1.7e308])
def test_every_error_has_a_place_on_the_axis(errors):
    figure = error_curves({"error": [(step, e, e, e) for step, e in enumerate(errors, start=1)]}, "x", "y")
    figure.draw_without_rendering()
    bottom, top = figure.axes[0].get_ylim()
    heights = figure.axes[0].lines[0].get_ydata()
    assert len(heights) == len(errors)
    assert all(0 < bottom <= height <= top < math.inf for height in heights)
