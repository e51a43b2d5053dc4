"""What `tdcheck timing` prints."""

from collections.abc import Iterator, Sequence
from itertools import starmap, zip_longest

from rich.console import RenderableType
from rich.text import Text

from checks.convergence.results import Convergence
from checks.labels import label_of
from checks.statistics import Interval
from checks.timing.results import Comparison, Divergence, Moment, Search, Setting
from checks.timing.search import FILE
from harness.timing import DURATIONS
from tdcheck import tables
from tdcheck.terminal import cell, table


def comparison_view(result: Comparison) -> Iterator[RenderableType]:
    settings = result.settings
    yield Text.assemble(cell(result.summary), style="bold")
    yield from (Text.assemble(cell(allowance.summary), style="bold") for allowance in result.planning)
    yield _in_common(result.shared)
    if _time_is_free(settings):
        yield (
            "The environment waits for the agent, so costs and delays change no return. "
            "Add --cycle N for a real-time environment."
        )
    yield table(
        ["setting", "same", "correct", "reaction", "return while learning", "difference"],
        (
            [s.label, _same(s), _correct(s), _reaction(s), _spread(s.earned), _spread(s.difference, "+")]
            for s in settings
        ),
    )
    yield table(
        ["learned policy of", "measured", "exact", "optimal", "loss"],
        (
            [s.label, _spread(s.measured), _spread(s.exact), _number(s.optimal), _spread(s.loss)]
            for s in settings
        ),
    )
    lost = [[s.pace.overruns, s.pace.overtaken, s.pace.dropped, s.pace.overflows] for s in settings]
    if any(map(any, lost)):
        yield table(
            [
                "trace of",
                "observations",
                "overruns",
                "overtaken",
                "dropped at the end",
                "lost from the queue",
            ],
            ([s.label, s.pace.observations, *counts] for s, counts in zip(settings, lost, strict=True)),
        )
    yield (
        f"Returns are discounted, over {result.seeds} seeds of {result.steps:,} steps. "
        f"The intervals of a column hold together with {result.confidence:.0%} confidence."
    )
    yield from _findings(settings)
    for setting in settings:
        if setting.sameness and setting.sameness.divergence:
            yield _side_by_side(setting.sameness.divergence)
            break
    if result.replay:
        yield f"Repeat with: {result.replay}"


def _time_is_free(settings: Sequence[Setting]) -> bool:
    """Whether costs or delays were given that nothing makes the agent pay for."""
    timings = [setting.experiment.timing for setting in settings]
    if any(timing.cycle or timing.queue for timing in timings):
        return False
    return any(getattr(timing, name) != 0 for timing in timings for name in DURATIONS)


def _findings(settings: Sequence[Setting]) -> Iterator[str]:
    """What holds for every setting is said once."""
    lines = {setting.label: _lines(setting) for setting in settings}
    common = [line for line in lines[settings[0].label] if all(line in own for own in lines.values())]
    for label, own in lines.items():
        if particular := [line for line in own if line not in common]:
            yield "\n  ".join([label, *particular])
    if common:
        yield "\n  ".join(["every setting", *common])


def _lines(setting: Setting) -> list[str]:
    lines = [setting.sameness.summary] if setting.sameness else []
    notes, judged = {note.name: note.message for note in setting.notes}, setting.convergence
    if judged is not None and judged.limit:
        lines += _check(judged)
    if judged is not None and not judged:
        notes = {note.name: note.message for note in judged.notes} | notes
    return lines + [f"{name}: {message}" for name, message in notes.items()]


def _check(judged: Convergence) -> Iterator[str]:
    if not judged:
        yield f"{judged.verdict}: {judged.summary}"
    if chosen := {name: judged.settings[name] for name in judged.chosen}:
        yield f"For what you left open, its convergence check chose: {label_of(chosen)}."
    if not judged and judged.replay:
        yield f"Repeat that check with: {judged.replay}"


def search_view(result: Search, unused: str | None, saved: bool) -> Iterator[RenderableType]:
    yield Text.assemble(cell(result), style="bold")
    yield _in_common(result.shared)
    if unused:
        yield f"A search makes its own MDPs, so {unused} was not used."
    if result.divergence and result.table:
        yield f"\n{result.table.rstrip()}"
        yield _side_by_side(result.divergence)
    if result.replay:
        yield f"{'Repeat' if saved else f'Save the table as {FILE}, and repeat'} with: {result.replay}"


def _in_common(shared: dict[str, object]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in shared.items())


def _same(setting: Setting) -> str | None:
    return None if setting.sameness is None else "yes" if setting.sameness.same else "no"


def _correct(setting: Setting) -> object:
    judged = setting.convergence
    return None if judged is None else judged.verdict if judged.limit else "not judged"


def _reaction(setting: Setting) -> str:
    pace = setting.pace
    if setting.experiment.timing.fixed or pace.mean_reaction is None:
        return str(setting.reaction)
    extremes = f"{pace.shortest_reaction} to {pace.longest_reaction}"
    return f"{setting.reaction}; measured {pace.mean_reaction:.3g} ({extremes})"


def _number(value: float | None) -> str | None:
    return None if value is None else f"{value:.5g}"


def _spread(interval: Interval | None, sign: str = "") -> str | None:
    if interval is None:
        return None
    # Rounding in the solver is no difference worth printing.
    mean, reach = round(interval.mean, 10) + 0.0, round(interval.high - interval.mean, 10)
    return f"{mean:{sign}.5g}" + (f" ± {reach:.2g}" if reach else "")


def _side_by_side(divergence: Divergence) -> RenderableType:
    """The two timelines, with each observation level with its counterpart."""
    sides = divergence.left, divergence.right
    rows = (
        [*left, *right]
        for step in tables.side_by_side(sides)
        for left, right in zip_longest(*(starmap(_event, events) for events in step), fillvalue=("", ""))
    )
    return table(["tick", sides[0].label, "tick", sides[1].label], rows)


def _event(moment: Moment, marked: bool) -> tuple[object, object]:
    style = "bold red" if marked else "dim" if moment.who == "world" else ""
    return moment.tick, Text.assemble("> " if marked else "  ", cell(moment.text), style=style)
