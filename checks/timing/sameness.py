"""Whether two settings make the same choices and writes, and the events that lead up to where they do not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from checks.timing.results import Divergence, Moment, Sameness, Timeline
from harness.experiment import Experiment
from harness.export import labelled
from harness.runs import Result, Runs
from harness.trace import Event, Parting, Trace, first_difference

FIRST_STEPS = 16  # then four times as many each round, as most runs that part do so early
SAMPLED_RUNS, SAMPLED_MOVES = 4, 1000  # traced whatever the ends of the runs look like
PURSUED_MOVES = 50_000  # of a run whose ends differ
LEAD_IN = 2  # observations shown before the one in whose step the runs part
MOST_MOMENTS = 40  # one screen; three quarters of them come before the parting

WORDS = {
    "observe": "observe {state}",
    "choose": "choose {action} in {state}",
    "act": "send {action}",
    "update": "update {pair}",
    "overrun": "pass over {state}",
    "learn": "learn from {pair}",
    "write": "{table}{pair} = {value}",
    "sync": "refresh the actor's table",
    "overflow": "full queue loses {pair}",
    "deliver": "{action} lands",
    "overtaken": "{action} was overtaken",
    "drop": "{action} comes after the end",
    "move": "{state} -> {next_state} under {action}",
}


@dataclass(frozen=True)
class Pair:
    """Two settings on shared draws."""

    experiments: Sequence[Experiment]
    labels: Sequence[str]
    seed: int

    def follow(self, run: int, steps: int) -> tuple[Divergence | None, Counter[str]]:
        """Trace one run of each until they part, or for `steps`. The events compared are counted."""
        sides = [
            Runs(experiment, seeds=range(run, run + 1), seed=self.seed, trace=True)
            for experiment in self.experiments
        ]
        queued = max(map(_pending_writes, self.experiments))
        while True:
            more = min(3 * sides[0].steps or FIRST_STEPS, steps - sides[0].steps)
            left, right = (_advanced(side, more) for side in sides)
            if (parting := first_difference(left, right, queued)) or sides[0].steps == steps:
                break
        if parting is None:
            return None, Counter(event.kind for event in left) & Counter(event.kind for event in right)
        step = max(map(_step, _observations((left, right), parting)))
        shown = timelines(self.experiments, self.labels, (left, right), parting)
        before = Counter(e.kind for e in left[: parting.left]) & Counter(
            e.kind for e in right[: parting.right]
        )
        return Divergence(parting.kind, parting.number, run, step, *shown), before

    def sameness(self, left: Result, right: Result) -> Sameness:
        """Compare how every run ended. Trace the start of a few, and then one whose ends disagree."""
        cycle = max(experiment.timing.cycle or 1 for experiment in self.experiments)
        # With updates pending, two runs that are the same may stop at different tables.
        in_step = len({each.order.lag for each in self.experiments}) == 1 and not any(
            each.timing.queue for each in self.experiments
        )
        ends = ["total_return", "tables"] if in_step else ["total_return"]
        seeds = range(len(left.episodes))
        unequal = [
            run
            for run in seeds
            if any(getattr(left, end)[run].tobytes() != getattr(right, end)[run].tobytes() for end in ends)
        ]
        plan = [(run, SAMPLED_MOVES) for run in seeds[:SAMPLED_RUNS]]
        compared = Counter[str]()
        for run, moves in [*plan, *((run, PURSUED_MOVES) for run in unequal[:1])]:
            divergence, counts = self.follow(run, int(np.clip(moves // cycle, 1, left.steps)))
            compared += counts
            if divergence:
                return Sameness(
                    False, describe(divergence), compared["choose"], compared["write"], divergence
                )
        what = "returns and final tables" if in_step else "returns"
        if unequal:
            summary = f"The {what} of run {unequal[0]} disagree, though no traced choice or write does."
        else:
            summary = (
                f"{compared['choose']:,} choices and {compared['write']:,} writes were bit-identical, "
                f"as were the {what} of {len(seeds)} runs of {left.steps:,} steps. That is not a proof."
            )
        return Sameness(not unequal, summary, compared["choose"], compared["write"], None)


def _pending_writes(experiment: Experiment) -> int:
    """The most that a queued learner can be behind: its queue, and the transition that it is working on."""
    queue = experiment.timing.queue
    return (queue + 1) * experiment.writes_per_update if queue else 0


def describe(divergence: Divergence) -> str:
    event = "choice" if divergence.kind == "choose" else "table write"
    place = f"step {divergence.step:,} of run {divergence.run}"
    return f"They first differ at {event} {divergence.number:,}, in {place}."


def timelines(
    experiments: Sequence[Experiment], labels: Sequence[str], traces: Sequence[Trace], parting: Parting
) -> list[Timeline]:
    """The events of two runs around their parting."""
    observed = [len(observations) for observations in _observations(traces, parting)]
    marks = parting.left, parting.right
    digits = _digits(
        [trace[mark].value for trace, mark in zip(traces, marks, strict=True) if mark is not None]
    )
    return [
        _timeline(*side, min(observed) - LEAD_IN, max(observed), digits)
        for side in zip(experiments, labels, traces, marks, strict=True)
    ]


def _digits(values: Sequence[float | None]) -> str:
    """The format of written values: six digits, or all of them if the two that differ would read alike."""
    short = [f"{value:.6g}" for value in values if value is not None]
    return "" if len(set(short)) < len(short) else ".6g"


def _observations(traces: Sequence[Trace], parting: Parting) -> list[list[Event]]:
    """Those up to the parting, in each run that makes the event."""
    return [
        [event for event in trace[: place + 1] if event.kind == "observe"]
        for trace, place in zip(traces, (parting.left, parting.right), strict=True)
        if place is not None
    ]


def _advanced(runs: Runs, steps: int) -> Trace:
    runs.advance(steps)
    (trace,) = runs.result().traces or ()
    return trace


def _step(observations: list[Event]) -> int:
    """Each observation ends a step, except an episode's first, which has no reward."""
    ended = sum(event.reward is not None for event in observations)
    return ended + 1 if observations[-1].reward is None else ended


def _timeline(
    experiment: Experiment, label: str, trace: Trace, mark: int | None, first: int, last: int, digits: str
) -> Timeline:
    """The events from observation number `first` until the one after `last`, cut to those around the mark."""
    starts = [place for place, event in enumerate(trace) if event.kind == "observe"]
    begin = starts[min(max(first, 1), len(starts)) - 1]
    end = starts[last] if last < len(starts) else len(trace)
    places = sorted(range(begin, end), key=lambda place: trace[place].tick)
    centre = len(places) if mark is None else places.index(mark)
    places = places[max(0, centre - 3 * MOST_MOMENTS // 4) :][:MOST_MOMENTS]
    moments = tuple(_moment(trace[place], experiment, digits) for place in places)
    return Timeline(label, moments, None if mark is None else places.index(mark))


def _moment(event: Event, experiment: Experiment, digits: str) -> Moment:
    record = labelled(event, experiment)
    pair = ", ".join(record[name] for name in ("state", "action") if name in record)
    table = "v" if experiment.rule.learns_v else "q"
    value = "" if event.value is None else format(event.value, digits)
    words = record | {"pair": f"({pair})" if pair else "nothing yet", "table": table, "value": value}
    text = WORDS[event.kind].format(**words)
    paid = "" if event.reward is None else f", reward {event.reward:.4g}"
    return Moment(event.tick, event.duration, event.who, event.kind, text + paid)
