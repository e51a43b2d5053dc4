"""The tables that sum up a sweep, for the terminal and for its page. The defaults are a page's."""

import math

from checks.labels import words
from checks.sweeps.results import Sweep
from mdps.wording import listed
from tdcheck.tables import MOST_ROWS, Listing

_MEANS = {
    "error": "error",
    "return": "mean_return",
    "optimal": "optimal_value",
    "length": "mean_length",
    "mean RMS error": "mean_rms_error",
}


def cells(result: Sweep, most: int = MOST_ROWS) -> Listing:
    """Means over seeds. A column that would be empty is left out."""
    shown = result.cells[:most]
    columns: dict[str, list[object]] = {"cell": list(range(len(shown)))}
    for name in result.varied:
        columns[words(name)] = [cell.settings[name] for cell in shown]
    if any(cell.shown.reaction for cell in shown):
        columns["reaction"] = [cell.shown.reaction for cell in shown]
    columns["limit"] = [cell.shown.limit if cell.status == "done" else cell.status for cell in shown]
    for heading, field in _MEANS.items():
        means = [cell.mean(field) for cell in shown]
        if not all(map(math.isnan, means)):
            columns[heading] = list(means)
    return Listing(list(columns), list(zip(*columns.values(), strict=True)), len(result.cells))


def causes(result: Sweep, most: int = MOST_ROWS, most_named: int = 5) -> Listing:
    """Each reason why cells have no answer, failures first."""
    found: dict[tuple[str, str], list[int]] = {}
    for number, cell in enumerate(result.cells):
        if cell.shown.message:
            status = "no exact answer" if cell.status == "done" else str(cell.status)
            found.setdefault((status, cell.shown.message), []).append(number)
    rows = [
        [listed(numbers[:most_named], len(numbers)), *cause]
        for cause, numbers in sorted(found.items(), key=lambda item: item[0][0])[:most]
    ]
    return Listing(["cells", "status", "cause"], rows, len(found))
