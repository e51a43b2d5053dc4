"""Sort settings into the lines and panels of a plot. No two that differ ever share a line or a name."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from checks.labels import label_of
from tdcheck.paths import without_absolute_paths

MOST_LINES = 10  # in a panel: as many as there are colors that can be told apart
MOST_PANELS = 8  # in a figure; more would be too small to read
_SELDOM_TELLING = "as", "seeds", "block"  # named only where two lines would otherwise read the same

Varied: TypeAlias = Mapping[str, object]


@dataclass(frozen=True)
class Panel:
    title: str
    lines: dict[str, list[int]]
    """For each name in the legend, the numbers of the settings on its line."""


@dataclass(frozen=True)
class Layout:
    panels: list[Panel]
    left_out: str | None
    """Says so if there are more lines than fit."""


def layout_of(settings: Sequence[Varied], against: str | None, split_by: Sequence[str] = ()) -> Layout:
    """Settings that differ in `against` alone make a line. Each value of `split_by` gets its own panel."""
    others = [name for name in _differing(settings) if name != against]
    lines = _lines(settings, others, against)
    # Returns on different problems have different scales, so they never share an axis.
    apart = [name for name in others if name == "mdp" or name in split_by]
    together = [name for name in others if name not in apart]
    while len(together) > 1 and max(map(len, _grouped(lines, settings, apart))) > MOST_LINES:
        apart.append(together.pop(0))

    groups, panels = _grouped(lines, settings, apart), []
    firsts = [[settings[line[0]] for line in group] for group in groups]
    # A setting that is the same throughout each panel belongs in the titles.
    in_legends = [name for name in together if any(name in _differing(each) for each in firsts)]
    in_titles = [name for name in others if name not in in_legends]
    titles = names_of([_only(each[0], in_titles) for each in firsts])
    for title, group, lines_settings in zip(titles, groups, firsts, strict=True):
        names = names_of([_only(each, in_legends) for each in lines_settings])
        named = list(zip(names, group, strict=True))
        for first in range(0, len(named), MOST_LINES):
            panels.append(Panel(title, dict(named[first : first + MOST_LINES])))
    shown = sum(len(panel.lines) for panel in panels[:MOST_PANELS])
    left_out = f"Only the first {shown} of {len(lines):,} lines are drawn." if shown < len(lines) else None
    return Layout(panels[:MOST_PANELS], left_out)


def names_of(settings: Sequence[Varied]) -> list[str]:
    """A distinct name for each: the user's own label, or else what sets it apart."""
    names = [without_absolute_paths(_name(each, brief=True)) for each in settings]
    counts = Counter(names)
    names = [
        without_absolute_paths(_name(each, brief=False)) if counts[name] > 1 else name
        for each, name in zip(settings, names, strict=True)
    ]
    counts = Counter(names)
    return [f"{name} #{place}".strip() if counts[name] > 1 else name for place, name in enumerate(names, 1)]


def _name(settings: Varied, brief: bool) -> str:
    if brief and settings.get("label"):
        return str(settings["label"])
    telling = [name for name in settings if name not in _SELDOM_TELLING]
    return label_of(_only(settings, telling) if brief and telling else settings)


def _only(settings: Varied, names: Sequence[str]) -> Varied:
    return {name: settings[name] for name in names}


def _differing(settings: Sequence[Varied]) -> list[str]:
    return [name for name in settings[0] if len({each[name] for each in settings}) > 1]


def _lines(settings: Sequence[Varied], others: Sequence[str], against: str | None) -> list[list[int]]:
    lines: dict[tuple[object, ...], list[int]] = {}
    repeats = Counter[tuple[object, ...]]()
    for number, each in enumerate(settings):
        line = tuple(each[name] for name in others)
        point = *line, each[against] if against else None
        # Settings that read the same may still differ, as two agents made in Python do.
        lines.setdefault((*line, repeats[point]), []).append(number)
        repeats[point] += 1
    return list(lines.values())


def _grouped(
    lines: Iterable[list[int]], settings: Sequence[Varied], names: Sequence[str]
) -> list[list[list[int]]]:
    groups: dict[tuple[object, ...], list[list[int]]] = {}
    for line in lines:
        groups.setdefault(tuple(settings[line[0]][name] for name in names), []).append(line)
    return list(groups.values())
