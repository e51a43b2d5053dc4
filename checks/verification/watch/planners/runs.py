"""Notices a loop that sweeps the program's own model, and records its tables before and after it."""

from __future__ import annotations

import ast
import inspect
import re
import sys
import time
from contextlib import suppress
from types import FrameType
from typing import Any

import numpy as np

from tdcheck_host import cushions
from tdcheck_host.errors import Cut
from tdcheck_host.program import Statement

from ..labels import NUMBERS, label
from ..session import Session
from ..worlds import Call, Listener
from .loops import (
    POLICY_NAME,
    VALUE_NAME,
    Block,
    loops_in,
    names_in,
    names_read,
    note_definitions,
    variables_of,
    writer,
)
from .models import Model, entries_of, model_in, models_in_arrays

_SECONDS = 7.0  # for one planner, on top of the session's patience
_MOST_RUNS = 4  # of one loop: the first few, and the last
_SWEEPS_HEARD = 3  # A step function that gives the same this often is deterministic.
_REWARD_NAME = re.compile(r"(?i)(.*[._])?(r|rs|.*reward.*)(_.*)?")


class _Steps(Listener):
    """Builds a model from the calls of a `step(state, action)`, and tampers with none."""

    def __init__(self, session: Session) -> None:
        self._worlds = session.worlds
        self.rows: dict[Any, list[Any]] = {}
        self.is_unreadable = self.has_flags = False
        self.repeats = 0

    def step(self, frame: FrameType, call: Call, result: Any) -> Any:
        layout = call.layout
        if layout.reward is None:  # The rewards are then written into the sweep, where we cannot read them.
            self.is_unreadable = self._worlds.is_deaf = True
            return result
        next_state, reward = layout.next_state(result), result[layout.reward]
        terminated = layout.terminated is not None and result[layout.terminated]
        pair, outcomes = (
            (call.state, label(call.action)),
            [(1.0, label(next_state), reward, bool(terminated))],
        )
        self.repeats = self.repeats + 1 if pair in self.rows else 0
        self.is_unreadable |= call.state is None or self.rows.setdefault(pair, outcomes) != outcomes
        self.has_flags |= bool(terminated)
        self._worlds.is_deaf = self.repeats > _SWEEPS_HEARD * len(self.rows)
        return result


class _Site:
    """A block that can read a model."""

    def __init__(self, block: Block, variables: dict[str, Any], function: str) -> None:
        self.block, self.function = block, function
        self.model_names = {name.rpartition(".")[2] for name, _ in self.models(variables)}
        self.asks_steps = not self.model_names and bool(block.step_names)
        self.repeats = block.repeats(self.model_names or block.step_names)
        self.writes_policy = any(map(POLICY_NAME.fullmatch, block.assigned()))

    def models(self, variables: dict[str, Any]) -> list[tuple[str, Model]]:
        seen = dict(self.block.variables(variables))
        rewards = [
            value
            for name, value in seen.items()
            if _REWARD_NAME.fullmatch(name) and type(value) is np.ndarray
        ]
        found = []
        for name, value in seen.items():
            model = model_in(value)
            found += [(name, each) for each in ([model] if model else models_in_arrays(value, rewards))]
        return found

    def tables(self, variables: dict[str, Any]) -> dict[str, Any]:
        seen = self.block.variables(variables)
        tables = {
            name: entries_of(value) for name, value in seen if name.rpartition(".")[2] not in self.model_names
        }
        return {name: entries for name, entries in tables.items() if entries}


class _Run:
    """One pass through a site. Of the loops that repeat inside it, the last is kept."""

    def __init__(self, site: _Site, frame: FrameType, outer: _Run | None, steps: _Steps | None) -> None:
        variables = variables_of(frame)
        self.site, self.steps, self.depth = site, steps, len(cushions.open_loops)
        self.models: list[Model] = []
        if site.repeats:
            self.models = outer.models if outer else [model for _, model in site.models(variables)]
        self.start, self.end = site.tables(variables), {}  # type: ignore[var-annotated]
        own = {} if frame.f_locals is frame.f_globals else dict(frame.f_locals)
        own.update(
            {f"self.{name}": value for name, value in getattr(own.get("self"), "__dict__", {}).items()}
        )
        self.numbers = _numbers({**own, **dict(site.block.variables(variables))})
        self.globals = _numbers(frame.f_globals)
        self.inner: _Run | None = None
        self.rounds, self.is_cut = 0, False
        self.readings: list[tuple[Block, dict[str, Any], set[str]]] = []
        """Later blocks that wrote a policy, each with its tables and the names of its policies."""

    def recording(self, model: Model) -> dict[str, Any]:
        def aligned(tables: dict[str, Any]) -> dict[str, Any]:
            laid_out = {name: model.aligned(entries) for name, entries in tables.items()}
            return {name: table for name, table in laid_out.items() if table is not None}

        block, end = self.site.block, aligned(self.end)
        lines = block.lines()
        own_lines = {
            name: writer(lines, re.compile(re.escape(name.rpartition(".")[2]) + r"\w*|new_?\w+"))
            for name in end
        }
        return {
            "model": model.recording(),
            "function": self.site.function,
            "loop": block.place,
            "names": sorted(block.names),
            "constants": block.constants(),
            "ignores_flag": block.ignores_flag(),
            "numbers": self.numbers,
            "globals": self.globals,
            "unread": sorted(set(self.globals) - names_read),
            "start": aligned(self.start),
            "end": end,
            "value_names": [name for name in end if VALUE_NAME.fullmatch(name.rpartition(".")[2])],
            "policy_names": [name for name in end if POLICY_NAME.fullmatch(name.rpartition(".")[2])],
            "places": {
                name: line or writer(lines, VALUE_NAME) or block.place for name, line in own_lines.items()
            },
            "policy_place": writer(lines, POLICY_NAME),
            "is_cut": self.is_cut,
            "rounds": self.rounds,
            "inner": self.inner and self.inner.recording(model),
            "readings": [
                {
                    "tables": aligned(tables),
                    "policies": sorted(names),
                    "place": writer(later.lines(), POLICY_NAME),
                }
                for later, tables, names in self.readings
            ],
        }


def _numbers(variables: dict[str, Any]) -> dict[str, float]:
    return {
        name: float(value)
        for name, value in variables.items()
        if isinstance(value, NUMBERS) and value is not True
    }


class Runs:
    def __init__(self, session: Session) -> None:
        self._session, self._watcher, self._listener = session, session.watcher, session.worlds.listener
        self.is_paused = False
        self.finished: list[_Run] = []
        self._open: list[_Run] = []
        self._sites: dict[tuple[str, int], _Site | None] = {}
        self._steps: _Steps | None = None

    def install(self) -> None:
        enter, leave, open_runs, sites = cushions.enter_loop, cushions.leave_loop, self._open, self._sites

        def enter_loop() -> None:
            enter()
            frame = sys._getframe(1)
            if open_runs and open_runs[0].is_cut:
                raise Cut  # A planner that has lost one backup would only give false values.
            site = sites.get((frame.f_code.co_filename, frame.f_lineno), True)
            if site is True or (site and (site.repeats or not open_runs)):
                self._enter(frame)

        def leave_loop() -> None:
            if open_runs and open_runs[-1].depth == len(cushions.open_loops):
                self._leave(sys._getframe(1))
            leave()

        vars(cushions).update(enter_loop=enter_loop, leave_loop=leave_loop)
        cushions.on_cut.append(self._note_cut)
        self._session.after_statement.append(self._after_statement)

    def recording(self) -> list[Any]:
        """For each run, one record for each way to read its model."""
        for run in self.finished:
            if run.steps and run.steps.rows and not run.steps.is_unreadable:
                run.models = [Model(run.steps.rows, has_flags=run.steps.has_flags)]
        runs = [run for run in self.finished if run.models]
        return [{"readings_of_model": [run.recording(model) for model in run.models]} for run in runs]

    def _site(
        self, filename: str, node: ast.stmt | None, variables: dict[str, Any], function: str
    ) -> _Site | None:
        block = node and Block(filename, node, variables)
        if not block or not block.may_plan:
            return None
        site = _Site(block, variables, function)
        return site if site.model_names or site.asks_steps else None

    def _enter(self, frame: FrameType) -> None:
        watcher, code = self._watcher, frame.f_code
        if self.is_paused or watcher.budget.is_loading:
            return
        key = code.co_filename, frame.f_lineno
        if key not in self._sites:
            tracer = sys.gettrace()
            sys.settrace(None)
            self._sites[key] = self._site(
                key[0], loops_in(key[0]).get(key[1]), variables_of(frame), code.co_name
            )
            sys.settrace(tracer)
        site, outer = self._sites[key], self._open[-1] if self._open else None
        if site is None or (watcher.budget.has_learner and watcher.is_mid_episode):
            return
        if not site.repeats and (outer or not self.finished or watcher.budget.has_learner):
            return
        watcher.stop()
        if site.repeats and not (outer and outer.site.repeats):
            self._set_apart(site, frame)
        watcher.last_progress = watcher.last_progress if outer else time.process_time() + _SECONDS
        outer = outer if outer and outer.site.repeats else None
        if site.asks_steps:
            self._steps = outer.steps if outer and outer.steps else _Steps(self._session)
            self._session.worlds.listener = self._steps
            self._listen()
        self._open.append(_Run(site, frame, outer, self._steps if site.asks_steps else None))

    def _set_apart(self, site: _Site, frame: FrameType) -> None:
        """Neither a planner's writes, nor those that filled in its model, are a learner's updates."""
        watcher = self._watcher
        self._session.worlds.listener = Listener()
        if watcher.budget.has_learner and watcher.steps_seen:
            return
        watcher.end_stretch()
        read = {id(value) for _, value in site.block.variables(variables_of(frame))}
        watcher.stretches[:] = [
            stretch
            for stretch in watcher.stretches
            if stretch.steps
            or not any(known.written for key, known in stretch.tracked.items() if key in read)
        ]

    def _listen(self) -> None:
        self._session.worlds.is_deaf = False
        if self._steps:
            self._steps.repeats = 0

    def _leave(self, frame: FrameType) -> None:
        run = self._open.pop()
        run.end = run.site.tables(variables_of(frame))
        run.is_cut |= sys.exc_info()[1] is not None
        changed = {name for name, entries in run.end.items() if entries != run.start.get(name)}
        run.end.update(_policy_functions(frame, run))
        run.start.update({name: run.end[name] for name in run.end if name.endswith("()")})
        self._listen()
        if not self._open or (run.site.repeats and not self._open[-1].site.repeats):
            self._session.worlds.listener = self._listener
        if not run.site.repeats:
            if run.site.writes_policy and not (run.rounds or run.is_cut):
                self._note_reading(run.site.block, run.end, changed)
        elif self._open and self._open[-1].site.repeats:
            self._open[-1].inner = run
        elif (changed or run.inner or run.is_cut) and (run.steps or any(map(_pays, run.models))):
            same = [earlier for earlier in self.finished if earlier.site is run.site]
            if len(same) >= _MOST_RUNS:
                self.finished.remove(same[-1])
            self.finished.append(run)
        if self._open:
            self._open[-1].rounds += 1
        else:
            self._watcher.last_progress = time.process_time()
            self._watcher.start()

    def _note_cut(self) -> None:
        for run in self._open:
            run.is_cut = True

    def _note_reading(self, block: Block, tables: dict[str, Any], written: set[str]) -> None:
        policies = {name for name in written if POLICY_NAME.fullmatch(name.rpartition(".")[2])}
        if policies and len(self.finished[-1].readings) < _MOST_RUNS:
            self.finished[-1].readings.append((block, tables, policies))

    def _after_statement(self, statement: Statement) -> None:
        node, namespace = statement.node, statement.namespace
        if node is None:
            return
        note_definitions(statement.filename, node)
        if self.finished and isinstance(node, ast.Assign):
            written = names_in(node.targets[0])
            if any(map(POLICY_NAME.fullmatch, written)):
                site = self._site(statement.filename, node, namespace, "")
                if site:
                    tables = {name: entries_of(namespace.get(name)) for name in names_in(node)}
                    self._note_reading(site.block, tables, written)


def _policy_functions(frame: FrameType, run: _Run) -> dict[str, Any]:
    """As tables, those parameters of a planner that are functions from a state to its action."""
    tables = {}
    for name in frame.f_code.co_varnames[: frame.f_code.co_argcount] if run.models else ():
        policy = frame.f_locals.get(name)
        if POLICY_NAME.fullmatch(name) and inspect.isfunction(policy) and policy.__code__.co_argcount == 1:
            with suppress(Exception):
                states = [state[0] if len(state) == 1 else state for state in run.models[0].states]
                tables[f"{name}()"] = entries_of({state: policy(state) for state in states})
    return tables


def _pays(model: Model) -> bool:
    """Our probe for learners has a `P` too, but no rewards in it."""
    return any(outcome[2] for outcomes in model.rows.values() for outcome in outcomes)
