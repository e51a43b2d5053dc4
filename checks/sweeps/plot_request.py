"""The `[plot]` table of an experiment file, which picks the plot that leads its page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from checks.sweeps.measures import BY_EPISODE, MEASURES
from mdps.errors import InputError, look_up, require_number

EPISODE = "episode"
_KEYS = {key: key for key in ("title", "measure", "against", "panels", "range", "log")}


@dataclass(frozen=True)
class PlotRequest:
    measure: str
    against: str
    """A setting that the experiment varies, or `EPISODE`."""
    title: str | None = None
    panels: str | None = None
    """A setting whose values each get a panel."""
    range: tuple[float, float] | None = None
    log: bool = False


def plot_request(table: object, varied: Sequence[str], in_episodes: bool) -> PlotRequest:
    if not isinstance(table, Mapping):
        raise InputError("write it as a table: [plot], and under that, measure = ... and against = ...")
    try:
        given: dict[str, Any] = {look_up("key", key, _KEYS): value for key, value in table.items()}
    except InputError as error:
        raise InputError(f"{error}. The experiment's own keys go above the line [plot]") from None
    if not given.keys() >= {"measure", "against"}:
        raise InputError('it needs a measure and what to plot it against, as in against = "alpha"')
    settings = {name.replace("_", "-"): name for name in varied}
    axes = settings | {EPISODE: EPISODE} if in_episodes else settings
    if not axes:
        raise InputError("there is nothing to plot against; give some key a list, or count in episodes")
    against = look_up("thing to plot against", str(given["against"]), axes)
    measures = BY_EPISODE if against == EPISODE else MEASURES
    measure = look_up("measure", str(given["measure"]), {name: name for name in measures})
    log = given.get("log", False)
    if not isinstance(log, bool):
        raise InputError(f"log must be true or false, without quotes, not {log!r}")
    return PlotRequest(
        measure,
        against,
        str(given["title"]) if "title" in given else None,
        look_up("varied setting", str(given["panels"]), settings) if "panels" in given else None,
        _range(given["range"], log) if "range" in given else None,
        log,
    )


def _range(given: object, log: bool) -> tuple[float, float]:
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise InputError(f"range is the bottom and the top of the axis, as in [0, 1], not {given!r}")
    low, high = (require_number("range", end) for end in given)
    if low >= high or (log and low <= 0):
        raise InputError(f"range must rise, and start above 0 on a logarithmic axis; {given!r} does not")
    return low, high
