"""Finds the tabular learners in a stretch of a recording, and judges each."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

from checks.verification.catalog import Kind, doubt, fault, variant
from checks.verification.judge import settings
from checks.verification.judge.actions import ACTIONS, ActionsCheck, check_actions
from checks.verification.judge.brief import Brief
from checks.verification.judge.explanation import (
    EPISODE_ENDS,
    REWARD_RESHAPED,
    TOO_FEW_STEPS,
    UNKNOWN_UPDATE,
    UPDATES,
    Explanation,
    example_title,
    narrated,
)
from checks.verification.judge.history import History
from checks.verification.judge.longer import explain_longer
from checks.verification.judge.loop import LOOP, check_loop, misplaced_writes, stopped_learning
from checks.verification.judge.monte_carlo import explain_monte_carlo
from checks.verification.judge.offline import explain_offline
from checks.verification.judge.one_step import explain_one_step
from checks.verification.judge.recording import Stretch, Table, leaf
from checks.verification.judge.rows import histories
from checks.verification.judge.weighted_returns import explain_weighted_returns
from checks.verification.judge.worldless import histories_without_world
from checks.verification.results import Example, Finding, Judgement, finding, judgement

CHECKS = (LOOP, UPDATES, EPISODE_ENDS, ACTIONS)
FAMILIES: tuple[Callable[[History, Brief], Explanation | None], ...] = (
    explain_weighted_returns,
    explain_monte_carlo,
    explain_longer,
    explain_one_step,
    explain_offline,
)
"""Each says whether it applies, by returning None if it does not."""

NOTHING_LEARNED = fault(
    "nothing-learned",
    UPDATES,
    "The code steps its world, but its table never changes.",
    "Make the table once, before the episodes, and update that table.",
)
DOUBLE_NEVER_SWAPS = fault(
    "double-never-swaps",
    UPDATES,
    "Double Q only ever updates one table.",
    "Make two separate tables, and toss a coin at each step.",
)
NO_TABLE = doubt(
    "no-table",
    UPDATES,
    "No table of values was seen to move.",
    "Keep the values in an array, a list, a dict or a pandas table that the training code can reach.",
)
ROUNDED = variant("rounded", UPDATES, "The table that is returned is rounded.")

_FEWEST_WRITES, _FEWEST_PROBE_STEPS = 4, 100
_ADAPTERS_COPY = "table()"
_MOST_ALIKE = 2  # tables written by the same line that are judged, as when one learner is run many times
_VALUES = re.compile(
    r"(?i)_*([qv]|[qv][_\d].*|.*_[qv]\d?|[qv](table|val|func|mat|s|a|b).*|.*value.*|.*table.*|table\(\))"
)
_BOOKKEEPING = re.compile(
    r"(?i).*(count|visit|sum|total|return|reward|trace|elig|polic|prob|model|hist|stat(s|i)|len).*|[nce]|n_.*"
)


@dataclass(frozen=True)
class _Reading:
    history: History
    explanation: Explanation

    @property
    def rank(self) -> tuple[bool, bool, float]:
        return self.explanation.is_right, self.explanation.is_exact, self.explanation.explained

    @property
    def is_named_as_values(self) -> bool:
        return _looks_like_values(self.history.values.table)

    @property
    def is_a_learner(self) -> bool:
        """A table that no rule explains must be named like one, or move with most of the steps."""
        history, explanation = self.history, self.explanation
        is_sweep = len(history.visits) < 2 * len(history.episodes) and not history.stretch.resets
        if is_sweep and explanation.settings.get("α") == "1":
            return False  # A planner asks its step function about each state in turn, and assigns the answer.
        if not history.has_world:
            # With no world, sums and counts fit some faulty rule too. They have no step size below 1.
            has_step_size = explanation.settings.get("α") != "1"
            is_faulty = explanation.is_exact and bool(explanation.faults) and has_step_size
            return (explanation.is_right and (has_step_size or not history.learns_v)) or (
                is_faulty and self.is_named_as_values
            )
        moves = [move.new for visit in history.visits for move in history.moves_after(visit)]
        is_learned = len(moves) >= _FEWEST_PROBE_STEPS / 2 and not all(value.is_integer() for value in moves)
        return explanation.is_exact or self.is_named_as_values or is_learned

    def shares_steps_with(self, other: "_Reading") -> bool:
        mine, theirs = ({visit.step.time for visit in reading.history.visits} for reading in (self, other))
        return len(mine & theirs) > min(len(mine), len(theirs)) / 2


def _looks_like_values(table: Table) -> bool:
    name = leaf(table.name)
    return bool(_VALUES.fullmatch(name)) and not _BOOKKEEPING.fullmatch(name)


def judge_stretch(stretch: Stretch, brief: Brief) -> list[Judgement]:
    """Counts, sums and policies move too. A table that no rule explains is a learner only if no other is."""
    readings: list[_Reading] = []
    for tables in _candidates(stretch, brief):
        is_spoken_for = any(
            kept.explanation.is_exact and _overlap(stretch, tables, kept) for kept in readings
        )
        if is_spoken_for and (tables[0].name == _ADAPTERS_COPY or not _looks_like_values(tables[0])):
            continue
        reading = _best_reading(stretch, tables, brief, is_extra=is_spoken_for)
        if reading is None or not reading.is_a_learner:
            continue
        if _BOOKKEEPING.fullmatch(leaf(tables[0].name)) and not reading.explanation.is_right:
            continue
        rivals = [
            kept for kept in readings if kept.shares_steps_with(reading) and not kept.explanation.is_exact
        ]
        if reading.explanation.is_right or (reading.explanation.is_exact and not is_spoken_for):
            readings = [
                kept
                for kept in readings
                if kept not in rivals or (kept.is_named_as_values and not reading.is_named_as_values)
            ]
            readings.append(reading)
        elif not (rivals or is_spoken_for):
            readings.append(reading)
    if not readings and stretch.given and stretch.episodes and brief.learner:
        return [_nothing_learned(stretch, brief.learner)]
    return [_judged(reading, brief) for reading in readings]


def _overlap(stretch: Stretch, tables: Sequence[Table], reading: _Reading) -> bool:
    visits = reading.history.visits
    if not reading.history.has_world:
        return not _looks_like_values(tables[0])
    times = {write.time for visit in visits for write in visit.step.writes}
    own = stretch.writes[tables[0].number]
    return sum(write.time in times for write in own) > len(own) / 2


def _candidates(stretch: Stretch, brief: Brief) -> list[list[Table]]:
    """The tables that may hold values, alone or as the two of Double Q, likeliest first."""
    moving = [table for table in stretch.tables.values() if _may_hold_values(stretch, table)]
    if any(_goes_on_learning(stretch, table) for table in stretch.tables.values()):
        moving = [table for table in moving if _looks_like_values(table)]  # not each episode's own traces
    if brief.table:
        wanted = {name.strip() for name in brief.table.split(",")}
        numbers = {part["table"] for part in stretch.returned if part["name"] in wanted}
        moving = [t for t in moving if t.number in numbers or {t.short_name, leaf(t.name)} & wanted] or moving
    moving.sort(
        key=lambda table: (
            not _looks_like_values(table),
            table.name == _ADAPTERS_COPY,
            -len(stretch.writes[table.number]),
        )
    )
    groups: list[list[Table]] = []
    for first, second in combinations(moving[:12], 2):
        if not any(first in group or second in group for group in groups) and _take_turns(
            stretch, first, second
        ):
            groups.append([first, second])
    groups += [[table] for table in moving if not any(table in group for group in groups)]
    kept: list[list[Table]] = []
    for group in sorted(groups, key=lambda group: moving.index(group[0])):
        alike = [other for other in kept if (other[0].name, len(other)) == (group[0].name, len(group))]
        if len(alike) < _MOST_ALIKE:
            kept.append(group)
    return kept


def _goes_on_learning(stretch: Stretch, table: Table) -> bool:
    """Whether a learner of an earlier stretch is still at work in this one."""
    writes = stretch.writes[table.number]
    return _looks_like_values(table) and sum(write.is_continued for write in writes) >= _FEWEST_WRITES


def _may_hold_values(stretch: Stretch, table: Table) -> bool:
    writes = [write for write in stretch.writes[table.number] if not write.is_continued]
    changes = [change for write in writes[-300:] for change in write.changes]
    is_count = all(new - (old or 0) in (0, 1) for _, old, new in changes)
    is_log = all(old is None for _, old, _ in changes) and not _looks_like_values(table)
    return len(writes) >= _FEWEST_WRITES and not (is_count or is_log)


def _take_turns(stretch: Stretch, first: Table, second: Table) -> bool:
    """Whether two tables of one kind are written in turns, one after each step."""
    writes = [
        [w for w in stretch.writes[t.number] if any(old is not None or new for _, old, new in w.changes)]
        for t in (first, second)
    ]
    keys = [{key for write in own for key, _, _ in write.changes} for own in writes]
    is_alike = (
        len(keys[0] & keys[1]) > min(map(len, keys)) / 4 and min(map(len, writes)) > max(map(len, writes)) / 3
    )
    if not is_alike:
        return False
    times = [{write.time for write in own} for own in writes]
    if stretch.episodes:
        runs = [
            [{side for side in (0, 1) for w in step.writes if w.time in times[side]} for step in e.steps]
            for e in stretch.episodes
        ]
        if sum(len(sides) == 2 for run in runs for sides in run) > len(times[0]) / 10:
            return False
        mixed = sum(len(set().union(*run)) == 2 for run in runs)
    else:
        loops = [{write.loop for write in own} for own in writes]
        sides = [time in times[0] for time in sorted(times[0] | times[1])]
        is_in_step = sum(a != b for a, b in pairwise(sides)) > 0.9 * len(
            sides
        )  # as a table and its counts are
        mixed = 0 if is_in_step else len(loops[0] & loops[1])
    return mixed >= 3


def _best_reading(
    stretch: Stretch, tables: Sequence[Table], brief: Brief, *, is_extra: bool
) -> _Reading | None:
    options = list(histories(stretch, tables))
    best: _Reading | None = None
    for history in options or histories_without_world(stretch, tables):
        for explanation in _explanations(history, brief):
            reading = _Reading(history, explanation)
            if best is None or reading.rank > best.rank:
                best = reading
            if explanation.is_right:
                return best
        if best and not history.is_reshaped and (best.explanation.is_exact or is_extra):
            return best
    if best is None and options:
        return _Reading(options[0], _unknown(options[0], brief))
    return best


def _explanations(history: History, brief: Brief) -> Iterator[Explanation]:
    if misplaced := misplaced_writes(history):
        unchecked = dict.fromkeys([UPDATES, EPISODE_ENDS], "the updates go to the wrong entries.")
        yield Explanation(
            brief.learner or "unknown", True, 0, {}, [misplaced], unchecked, place=misplaced.place
        )
        return
    for family in FAMILIES:
        if explanation := family(history, brief):
            yield explanation


def _unknown(history: History, brief: Brief) -> Explanation:
    visit = next((visit for visit in history.visits[5:] if history.moves_after(visit)), history.visits[-1])
    moves = history.moves_after(visit)
    written = [
        f"{history.values.name(move.cell)} went from {move.old:.6g} to {move.new:.6g}" for move in moves[:4]
    ]
    example = Example(example_title(history, [visit]), (narrated(visit), *written))
    entry = settings.WRONG_UPDATE if history.world.is_probe and brief.learner else UNKNOWN_UPDATE
    unchecked = {EPISODE_ENDS: "the other updates must be explained first."}
    place = history.writer.place if history.writer else None
    return Explanation(
        brief.learner or "unknown",
        False,
        0,
        {},
        [finding(entry, example=example)],
        unchecked,
        place=place,
        explained=0.0,
    )


def _judged(reading: _Reading, brief: Brief) -> Judgement:
    history, explanation = reading.history, reading.explanation
    stretch, findings, not_checked = (
        history.stretch,
        list(explanation.findings),
        dict(explanation.not_checked),
    )
    times = {visit.step.time for visit in history.visits}
    episodes = [episode for episode in stretch.episodes if episode.steps[0].time in times]
    if history.has_world:
        findings += check_loop(stretch, episodes)
        findings += [finding(REWARD_RESHAPED)] if history.is_reshaped else []
        findings += _pauses(stretch, times)
        if stopped := stopped_learning(stretch, episodes):
            findings = [stopped, *(found for found in findings if found.check != UPDATES)]
    else:
        not_checked[LOOP] = "the world is written into the loop, so its steps cannot be seen."
    has_fault = any(found.kind is Kind.FAULT for found in findings)
    if history.world.is_probe and len(history.visits) < _FEWEST_PROBE_STEPS and not has_fault:
        findings = [finding(TOO_FEW_STEPS, f"It took {len(history.visits)}.")]
    is_readable = UPDATES not in not_checked and (explanation.is_exact or history.world.is_probe)
    actions = (
        check_actions(history, brief, explanation)
        if is_readable
        else ActionsCheck(not_checked="the updates must be explained first.")
    )
    if actions.not_checked:
        not_checked[ACTIONS] = actions.not_checked
    findings += [*actions.findings, *_returned_findings(history)]
    learner = explanation.learner
    if brief.learner == "double-q" and len(history.tables) == 1 and _has_idle_twin(history):
        learner, findings = (
            "double-q",
            [finding(DOUBLE_NEVER_SWAPS), *(f for f in findings if f.check != UPDATES)],
        )
    evidence = f"{explanation.replayed:,} updates of {history.values.table.short_name} were replayed exactly"
    where = (
        f"with {stretch.given.get('name')} in tdcheck's test environment"
        if history.world.is_probe
        else f"in {history.world.name}"
    )
    return judgement(
        learner,
        CHECKS,
        {found.name: found for found in reversed(findings)}.values().__reversed__(),
        not_checked=not_checked,
        place=explanation.place,
        settings={**explanation.settings, **({"ε": actions.epsilon} if actions.epsilon else {})},
        evidence=[
            f"{evidence}, {where}." if explanation.replayed else f"{len(times):,} steps were watched {where}."
        ],
        also=explanation.also,
    )


def _pauses(stretch: Stretch, times: set[int]) -> Iterator[Finding]:
    """An episode in the midst of training that the same loop does not learn from has a step size of 0."""
    lines = {episode.steps[0].line for episode in stretch.episodes if episode.steps[0].time in times}
    first, last = min(times), max(times)
    idle = [
        episode
        for episode in stretch.episodes
        if episode.steps[0].line in lines and first < episode.steps[0].time < last
        if episode.steps[0].time not in times and len(episode.steps) > 2
        if not any(step.has_real_reward for step in episode.steps[:-1])
        if not any(
            change.old is not None for s in episode.steps for write in s.writes for change in write.changes
        )
    ]
    if idle:
        yield finding(settings.STEP_SIZE_SCHEDULE, f"It is 0 in {len(idle)} episodes.")


def _has_idle_twin(history: History) -> bool:
    mine, stretch = history.values.table, history.stretch
    twins = [
        t
        for t in stretch.tables.values()
        if t is not mine and _looks_like_values(t) and t.start == mine.start
    ]
    return any(not _may_hold_values(stretch, twin) for twin in twins)


def _returned_findings(history: History) -> Iterator[Finding]:
    """A function's result must be the table that learned, or be made from it."""
    values, returned = history.values, history.stretch.returned
    if not returned or any(
        part["table"] in [table.table.number for table in history.tables] for part in returned
    ):
        return
    end = history.visits[-1].step.time + 10**6
    learned = {values.layout.key(v.cell): values.value(v.cell, end) for v in history.visits if v.cell}
    for part in returned:
        known = history.stretch.tables.get(part["table"])
        entries = (
            known.start
            if known and not history.stretch.writes[known.number]
            else {tuple(k): v for k, v in part["entries"] or ()}
        )
        if entries and learned.keys() <= entries.keys() and len(learned) > 1:
            if any(
                all(entries[key] == round(value, digits) for key, value in learned.items())
                for digits in range(8)
            ):
                yield finding(ROUNDED)
            elif len(set(entries.values())) == 1 and len(returned) == 1:
                yield replace(
                    finding(NOTHING_LEARNED),
                    message="The table that is returned is not the one that learned.",
                )


def _nothing_learned(stretch: Stretch, learner: str) -> Judgement:
    steps = [step for episode in stretch.episodes for step in episode.steps]
    tables = [table for table in stretch.tables.values() if _looks_like_values(table)]
    is_still = bool(tables) and not any(_may_hold_values(stretch, table) for table in stretch.tables.values())
    entry = TOO_FEW_STEPS if len(steps) < _FEWEST_PROBE_STEPS else NOTHING_LEARNED if is_still else NO_TABLE
    findings = [finding(entry), *(f for f in check_loop(stretch, stretch.episodes) if f.kind is Kind.FAULT)]
    return judgement(
        learner,
        CHECKS,
        findings,
        not_checked=dict.fromkeys([EPISODE_ENDS, ACTIONS], "no update was seen."),
        place=steps[0].line.place if steps[0].line else None,
        settings={},
        evidence=[f"{len(steps):,} steps were watched in tdcheck's test environment."],
    )
