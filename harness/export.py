"""Write traces as JSON Lines, or in the Chrome trace format that Perfetto opens."""

import json
import math
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from harness.experiment import Experiment
from harness.runs import Result
from harness.trace import ARRIVALS, KINDS, Event
from mdps.errors import InputError
from mdps.files import replacing

FORMAT, VERSION = "tdcheck-trace", 1
TICK = 1000  # microseconds, the Chrome format's unit, so that a viewer's milliseconds are ticks

Record: TypeAlias = dict[str, Any]
Run: TypeAlias = tuple[str, int, Iterator[Record]]


def labelled(event: Event, experiment: Experiment) -> Record:
    """The fields of an event that apply, with states and actions by label."""
    mdp = experiment.mdp if event.kind in ("move", "overrun") else experiment.seen
    labels = {"state": mdp.states, "action": mdp.actions, "next_state": mdp.states}
    record = {name: value for name, value in event._asdict().items() if value is not None}
    return (
        record | {name: labels[name][record[name]] for name in labels if name in record} | {"who": event.who}
    )


def export_trace(
    runs: Result | Mapping[str, Result], path: str | os.PathLike[str], *, first_run: int = 0
) -> None:
    """Write every seed of a traced result, or of several by name. The path's ending picks the format.

    Runs are numbered from `first_run`, for a result whose `seeds` were a range.
    """
    write = writer_for(path)
    named = {str(runs.experiment.order): runs} if isinstance(runs, Result) else runs
    if any(result.traces is None for result in named.values()):
        raise InputError("this result has no trace; run it with trace=True")
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.writelines(write(_runs(named, first_run)))


def writer_for(path: str | os.PathLike[str]) -> Callable[[Iterator[Run]], Iterator[str]]:
    writers = {".jsonl": _json_lines, ".json": _chrome}
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise InputError(f"cannot write {path}: end the name in .jsonl for JSON Lines, or .json for Perfetto")
    return writers[suffix]


def _runs(named: Mapping[str, Result], first_run: int) -> Iterator[Run]:
    for setting, result in named.items():
        for run, trace in enumerate(result.traces or (), first_run):
            in_time = sorted(trace, key=lambda event: event.tick)
            yield setting, run, (_strict(labelled(event, result.experiment)) for event in in_time)


def _strict(record: Record) -> Record:
    """JSON has no number for the entries of a table that diverged."""
    return record | {
        name: str(record[name]) for name in ("reward", "value") if not math.isfinite(record.get(name, 0))
    }


def _json_lines(runs: Iterator[Run]) -> Iterator[str]:
    # Each line has the version, and there is no header, so that a data frame reads the file as it is.
    for setting, run, records in runs:
        for record in records:
            yield json.dumps({"version": VERSION, "setting": setting, "run": run, **record}) + "\n"


def _chrome(runs: Iterator[Run]) -> Iterator[str]:
    events = (event for process, run in enumerate(runs, start=1) for event in _chrome_process(process, *run))
    yield '{"traceEvents": ['
    for index, event in enumerate(events):
        yield f"{',' if index else ''}\n{json.dumps(event)}"
    about = json.dumps({"format": FORMAT, "version": VERSION})
    yield f'\n], "displayTimeUnit": "ms", "otherData": {about}}}\n'


def _chrome_process(process: int, setting: str, run: int, records: Iterator[Record]) -> Iterator[Record]:
    threads = {who: len(KINDS) * process + index for index, who in enumerate(KINDS)}
    yield {"ph": "M", "name": "process_name", "pid": process, "args": {"name": f"{setting}, run {run}"}}
    for who, thread in threads.items():
        yield {"ph": "M", "name": "thread_name", "pid": process, "tid": thread, "args": {"name": who}}
    for index, record in enumerate(records):
        end, length = TICK * record["tick"], TICK * record["duration"]
        place = {"pid": process, "tid": threads[record["who"]], "cat": record["who"]}
        event = {**place, "name": record["kind"], "args": record}
        if length and record["kind"] not in ARRIVALS:
            yield {"ph": "X", "ts": end - length, "dur": length, **event}
            continue
        yield {"ph": "i", "ts": end, "s": "t", **event}
        if length:
            # Slices on one thread must nest. Reactions overlap, so they are asynchronous pairs.
            pair = {**place, "name": "reaction", "id": f"{process}.{index}"}
            yield {"ph": "b", "ts": end - length, **pair, "args": record}
            yield {"ph": "e", "ts": end, **pair}
