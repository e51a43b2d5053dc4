"""Follows a tabular program line by line, and records each write to a table between its world's steps."""

from __future__ import annotations

import sys
import time
from types import FrameType
from typing import Any, Callable

from tdcheck_host import cushions
from tdcheck_host.errors import Cut

from .budget import Budget
from .labels import as_number, label
from .lines import Function, Line, function_in, line_in
from .scope import Scope, settings_left_by
from .stretch import Stretch, Tracked
from .tables import Change

_MOST_CHANGES = 400_000  # in one stretch; sweeps over a large table would fill the memory
# Checking a line costs a look at the tables. One that mostly changes nothing is left to the look at each
# step.
_QUIET_RUNS, _RUNS_A_STEP, _RUNS_WITHOUT_WORLD = 300, 12, 30_000
_SHORT_LIVED = 12  # A line that has only written this many passing lists, such as probabilities, is muted.
_MOST_FIRST_WRITES = 3000  # A line that writes this many entries, each once, is filling a table in.
_MOST_STRETCHES = 20  # with steps but no learning
_LONGEST_LABEL = 8


class Watcher:
    def __init__(self) -> None:
        self.budget = Budget()
        self.roots: dict[str, Any] = {}
        """Objects that only our own frames hold, such as an agent that we drive."""
        self.given: dict[str, Any] = {}
        """What we gave to the code that we are calling. It holds for every stretch of that call."""
        self.on_call: list[Callable[[FrameType], None]] = []
        self.may_cut_without_world = True
        self.stretches: list[Stretch] = []
        self.last_progress = time.process_time()
        self.is_mid_episode = self.has_seen_learning = False
        self.steps_seen = 0
        self._training_loops: set[int] = set()
        self._last_step: dict[str, Any] | None = None
        self._stepping_frame: FrameType | None = None
        self._reward_name = ""
        self._numbers: dict[str, float] = {}
        self._stretch = Stretch()
        self._left: dict[str, float] = {}
        self._earlier: dict[int, Tracked] = {}
        self._changes = self._last_loop = self._phase = 0
        self._is_on = self._is_retired = self._is_training = False
        cushions.on_cut.append(self._resume)

    def start(self) -> None:
        self._is_on = not self._is_retired
        self._resume()

    def stop(self) -> None:
        self._is_on = False
        sys.settrace(None)

    def retire(self) -> None:
        """Another reader has taken over, for good."""
        self._is_retired = True
        self.stop()

    def _resume(self) -> None:
        """Python stops tracing when a cut is raised from the trace function."""
        if self._is_on:
            sys.settrace(self._on_call)
            frame: FrameType | None = sys._getframe(1)
            while frame:
                function = self._traced(frame)
                if function and frame.f_trace is None:
                    frame.f_trace = self._tracer(function)
                frame = frame.f_back

    def end_stretch(self) -> None:
        stretch = self._stretch
        if self.budget.has_learner or (stretch.steps and len(self.stretches) < _MOST_STRETCHES):
            stretch.has_learner = self.budget.has_learner
            if self.given:
                self.note("given", **self.given)
            self.stretches.append(stretch)
        self.has_seen_learning |= self.budget.has_learner
        self._earlier.update({key: known for key, known in stretch.tracked.items() if known.written})
        self._stretch, self._changes, self._left = Stretch(), 0, {}
        self._phase, self._is_training = self._phase + 1, False
        self.is_mid_episode = False
        self.budget.restart()

    def drop_stretch(self) -> None:
        """What was taken for a world is none."""
        self._stretch, self._is_training = Stretch(), False
        self._phase += 1
        self.budget.restart()

    def forget(self) -> None:
        """Drop all that has been recorded."""
        self.stretches.clear()
        self._earlier.clear()
        self.has_seen_learning = False

    def broke_training(self, *, is_our_call: bool) -> bool:
        """Whether the error that has just been raised ended a loop that was learning, or was about to."""
        if self.budget.has_learner and not is_our_call:
            return bool(self._training_loops & cushions.broken_loops)
        return is_our_call or (self._stretch.steps > 0 and not self.has_seen_learning)

    def number_of(self, table: Any) -> int | None:
        known = self._stretch.tracked.get(id(table))
        return known.number if known else None

    def note(self, kind: str, **fields: Any) -> None:
        self._stretch.add(kind, None, None, **fields)

    # The world's side.

    def before_world(self, frame: FrameType, *, resetting: bool) -> None:
        """Record the writes that no traced line made, and cut the program if it has shown enough."""
        scope = self._scope(frame)
        self._stretch.discover(scope, mid_episode=self.is_mid_episode)
        for known, changes in self._stretch.moves(None):
            self._record(known, changes, None, scope)
        self._numbers = scope.numbers
        if (self.budget.is_loading and not resetting) or self.budget.is_spent(between_episodes=resetting):
            self._cut()

    def after_reset(self, frame: FrameType, world: dict[str, Any], **fields: Any) -> None:
        self.is_mid_episode, self._last_step = False, None
        self._stretch.add("reset", line_in(frame), None, world=self._world(world), **fields)

    def after_step(self, frame: FrameType, world: dict[str, Any], reward_name: str, **fields: Any) -> None:
        stretch = self._stretch
        stretch.steps += 1
        self.steps_seen += 1
        if stretch.steps == 1:
            self._resume()
        self._begin_training()
        stretch.tick()
        loop, is_new_loop = self._loop()
        ends = bool(fields["terminated"] or fields["truncated"])
        fields.update(world=self._world(world), loop=loop, outer_loop=[0, 0, *cushions.open_loops][-2])
        stretch.add("step", line_in(frame), self._numbers, **fields)
        self._last_step, self._reward_name, self._stepping_frame = stretch.events[-1], reward_name, frame
        self.budget.note_step(ends=ends or (is_new_loop and not world["has_flags"]))
        self.is_mid_episode, self.last_progress = True, time.process_time()

    def _begin_training(self) -> None:
        if not self._is_training:
            self._phase, self._is_training = self._phase + 1, True

    def _world(self, world: dict[str, Any]) -> int:
        self._stretch.worlds[world["number"]] = world
        return int(world["number"])

    def _loop(self) -> tuple[int, bool]:
        last, self._last_loop = self._last_loop, cushions.open_loops[-1] if cushions.open_loops else 0
        return self._last_loop, self._last_loop != last

    def _cut(self) -> None:
        self.end_stretch()
        raise Cut

    # The program's side.

    def _scope(self, frame: FrameType) -> Scope:
        scope = Scope(frame, self.roots)
        scope.numbers.update(self._left)
        return scope

    def _traced(self, frame: FrameType) -> Function | None:
        """An installed package is followed only while a world is being stepped, or in a call of our own."""
        function = function_in(frame)
        is_wanted = self._stretch.steps > 0 or self.budget.is_endless
        return None if function is None or (function.is_installed and not is_wanted) else function

    def _on_call(self, frame: FrameType, _: str, __: Any) -> Any:
        function = self._traced(frame)
        if function is None:
            return None
        for listener in self.on_call:
            listener(frame)
        return self._tracer(function)

    def _tracer(self, function: Function) -> Any:
        pending: Line | None = None
        reshapes = False

        def trace(frame: FrameType, event: str, argument: Any) -> Any:
            nonlocal pending, reshapes
            if reshapes:
                reshapes = False
                self._note_own_reward(frame)
            if pending:
                line, pending = pending, None
                self._after_store(frame, line)
            if event == "line":
                now = function.lines.get(frame.f_lineno)
                if now:
                    if now.phase != self._phase:
                        self._first_run(now)
                    reshapes = self._reward_name in now.assigned
                    if frame.f_lasti in function.before_store and self._before_store(frame, now):
                        pending = now
            elif event == "return" and function.leaves_settings:
                self._left.update(settings_left_by(frame, function.settings, argument))
            return trace

        return trace

    def _note_own_reward(self, frame: FrameType) -> None:
        """The code has assigned to the variable that it received the last reward in, within the same loop."""
        step = self._last_step
        reward = as_number(frame.f_locals.get(self._reward_name))
        if (
            step
            and reward is not None
            and frame is self._stepping_frame
            and [0, *cushions.open_loops][-1] == step["loop"]
        ):
            step["own_reward"] = reward

    def _first_run(self, line: Line) -> None:
        if line.phase < 0:
            self.budget.note_new_line()
        line.phase, line.runs = self._phase, 0
        if self._is_training:
            self._stretch.training_lines.add(line)
        self._stretch.lines.setdefault(line, len(self._stretch.lines))

    def _before_store(self, frame: FrameType, line: Line) -> bool:
        """Whether the line is worth checking once it has run."""
        line.runs += 1
        has_world = self._stretch.steps > 0
        allowance = _QUIET_RUNS + _RUNS_A_STEP * self._stretch.steps if line.moves else _QUIET_RUNS
        is_quiet = line.runs - line.moves > allowance if has_world else line.runs > _RUNS_WITHOUT_WORLD
        if line.is_muted or is_quiet or self._changes > _MOST_CHANGES:
            return False
        is_new_loop = bool(cushions.open_loops) and cushions.open_loops[-1] != self._last_loop
        if line.runs <= 3 or (line.moves and (is_new_loop or not has_world)):
            self._stretch.discover(Scope(frame, self.roots), mid_episode=not has_world and not is_new_loop)
        return True

    def _after_store(self, frame: FrameType, line: Line) -> None:
        moves = self._stretch.moves(line)
        is_worldless = not self._stretch.steps
        if not moves:
            if line.lasting_moves:
                self._stretch.add("unchanged", line, None)
            return
        scope = self._scope(frame)
        line.moves += 1
        rewrites = False
        for known, changes in moves:
            rewrites |= any(old is not None and key in known.written for key, old, _ in changes)
            line.tables_moved += not known.written
            line.lasting_moves += rewrites or (not is_worldless and known.last_seen > known.first_seen + 1)
            self._record(known, changes, line, scope)
        limit = _SHORT_LIVED if line.tables_moved > _SHORT_LIVED else _MOST_FIRST_WRITES
        line.is_muted = not line.lasting_moves and line.moves > limit
        if is_worldless and rewrites:
            self._count_write_as_step(line)

    def _count_write_as_step(self, line: Line) -> None:
        """Where the world is written into the loop, the writes are all that there is to count."""
        self._begin_training()
        self._stretch.tick()
        line.rewrites += 1
        self.budget.note_write(by_new_line=line.rewrites == 1, to_new_table=False)
        self.budget.note_step(ends=self._loop()[1])
        self.last_progress = time.process_time()
        if self.may_cut_without_world and self.budget.is_spent(between_episodes=True):
            self._cut()

    def _record(self, known: Tracked, changes: list[Change], line: Line | None, scope: Scope) -> None:
        stretch, earlier = self._stretch, self._earlier.get(id(known.table.container))
        is_continued = earlier is not None and (line is None or line in earlier.writers)
        if stretch.steps and known.last_seen > known.first_seen and not is_continued:
            is_new_line = line is not None and line.lasting_moves <= 1
            is_new_table = earlier is None and len(known.written) < 3
            if self.budget.note_write(by_new_line=is_new_line, to_new_table=is_new_table):
                cushions.forget_cuts()
        if known.last_seen > known.first_seen or not stretch.steps:
            self._training_loops = set(cushions.open_loops[-2:])  # those over steps and over episodes
        stretch.keep(known)
        known.written.update(key for key, _, _ in changes)
        known.writers.update([line] if line else [])
        self._changes += len(changes)
        fields: dict[str, Any] = {"table": known.number, "changes": changes, "continued": is_continued}
        if not stretch.steps:
            fields.update(loop=cushions.open_loops[-1:], labels=_short_labels(scope))
        stretch.add("write", line, scope.numbers, **fields)


def _short_labels(scope: Scope) -> dict[str, Any]:
    """The strings and short sequences in scope. With no world, one of them may be the next state."""
    sequences = {name: value for name, value in scope.containers.items() if isinstance(value, list)}
    short = {name: value for name, value in {**scope.labels, **sequences}.items() if len(value) <= 40}
    labels = {name: label(value) for name, value in short.items() if not _is_nested(value)}
    return {name: value for name, value in labels.items() if len(value) <= _LONGEST_LABEL}


def _is_nested(value: Any) -> bool:
    return isinstance(value, list) and (
        len(value) > _LONGEST_LABEL or any(isinstance(v, list) for v in value)
    )
