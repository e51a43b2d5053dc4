"""The plots of any result. Pages and `figures` both take them from here."""

from functools import singledispatch

from matplotlib import rc_context
from matplotlib.figure import Figure

from mdps.errors import look_up
from tdcheck.galleries import baseline, converge, learn, solve, sweep, timing
from tdcheck.galleries.plot import Plot, Plots
from tdcheck.plots.canvas import STYLE
from tdcheck.results import showable


def figures(result: object, *names: str) -> dict[str, Figure]:
    """The plots of a result's page, or the named ones, as Matplotlib figures that pyplot knows nothing of."""
    plots = plots_of(result)
    wanted = names or [name for name, plot in plots.items() if plot.on_page]
    with rc_context(STYLE):
        return {name: look_up("plot", name, plots).draw() for name in wanted}


def plots_of(result: object) -> dict[str, Plot]:
    return dict(_gallery(showable(result)))


@singledispatch
def _gallery(result: object) -> Plots:
    """A result has no plots unless a function below is for its type."""
    return iter(())


_gallery.register(solve.solve_plots)
_gallery.register(converge.converge_plots)
_gallery.register(converge.claims_plots)
_gallery.register(timing.comparison_plots)
_gallery.register(timing.search_plots)
_gallery.register(learn.learn_plots)
_gallery.register(sweep.sweep_plots)
_gallery.register(baseline.baseline_plots)
_gallery.register(baseline.regression_plots)
