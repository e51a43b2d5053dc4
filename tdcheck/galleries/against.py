"""A measure against one setting, for comparisons and sweeps alike."""

from collections.abc import Callable, Sequence

from matplotlib.figure import Figure

from checks.labels import words
from checks.statistics import Interval
from tdcheck.galleries.plot import Plot, caption
from tdcheck.plots.lines import Point, Scale, against_setting, is_number
from tdcheck.plots.series import Varied, layout_of


def against(
    setting: str,
    settings: Sequence[Varied],
    measured: Callable[[], Sequence[Interval | None]],
    scale: Scale,
    explanation: str,
    *,
    optimal: Sequence[float | None] | None = None,
    split_by: Sequence[str] = (),
    on_page: bool = True,
) -> Plot:
    """`measured` is called only if the plot is drawn, as a large sweep has many plots that are not."""
    layout = layout_of(settings, setting, split_by)
    x_label = f"{words(setting)}, in ticks" if is_duration(setting) or setting == "cycle" else words(setting)

    def draw() -> Figure:
        columns = [each[setting] for each in settings], measured(), optimal or [None] * len(settings)
        return against_setting(
            layout, [Point(*point) for point in zip(*columns, strict=True)], x_label, scale
        )

    title = f"{scale.heading}, against {words(setting)}"
    return Plot(title, caption(explanation, layout.left_out), draw, on_page)


def is_duration(setting: str) -> bool:
    return setting.endswith(("_cost", "_delay"))


def is_quantity(setting: str, settings: Sequence[Varied]) -> bool:
    """Whether it takes several amounts, so that a page shows plots against it unasked."""
    amounts = {each[setting] for each in settings if is_number(each[setting]) or is_duration(setting)}
    return len(amounts) > 1 and setting != "seed"


def plot_name(measure: str, setting: str) -> str:
    return f"{measure}/{setting}".replace("_", "-")
