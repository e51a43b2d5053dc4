"""Calls a planner on our own models, and records the tables that it gives back."""

from __future__ import annotations

import math
import re
import sys
import time
from collections import Counter
from types import FrameType
from typing import Any, Iterator

import numpy as np

from tdcheck_host import cushions
from tdcheck_host.errors import what_happened

from .. import probe
from ..binding import PLANNER_ROLES, CannotCall
from ..lines import function_in, place
from ..session import Session
from ..subject import Subject
from ..training import GAMMA
from .loops import POLICY_NAME, VALUE_NAME, writer
from .models import entries_of, model_in
from .problems import Problem, Problems

_THETA, _SWEEPS = 3e-4, 300
# Work is counted in reads of the model or in lines, so that a slow machine changes no verdict.
_FIRST_LINES, _SPARE_LINES, _SPARE_SWEEPS = 20_000_000, 600_000, 2000
_TIMES_THE_FIRST = 30  # No later problem is much harder than the first.
_SECONDS = 7.0  # for one call, on top of the session's patience
_FEWEST_SWEEPS = 4  # A helper, such as one that improves a policy, reads the model once or twice.
_PLANNERS_NAME = re.compile(r"(?i)(value|policy)_?iter|policy_?eval")


class _Endless(BaseException):
    """The call has done all the work that it was allowed."""


class _Outcomes(list):  # type: ignore[type-arg]
    """Counts how often the model is read."""

    reads, most_reads = 0, math.inf

    def __iter__(self) -> Iterator[Any]:
        _note_read()
        return super().__iter__()

    def __getitem__(self, index: Any) -> Any:
        _note_read()
        return super().__getitem__(index)


def _note_read() -> None:
    _Outcomes.reads += 1
    if _Outcomes.reads > _Outcomes.most_reads:
        raise _Endless


class Caller:
    def __init__(self, subject: Subject, session: Session) -> None:
        request = session.request
        self._subject, self._request, self._watcher = subject, request, session.watcher
        self._shape, self._seed = request["shape"] or probe.SHAPE, request["seed"] % 2**31
        self._problems = Problems(self._shape, self._seed)
        self._allowed, self._takes_actions = _FIRST_LINES, False
        self._lines: Counter[tuple[str, int]] = Counter()
        self.settings: dict[str, Any] = {}
        """Those of the last call."""

    def answers(self) -> dict[str, Any] | None:
        """None if the code is no planner, or does not read our model."""
        subject, request = self._subject, self._request
        _Outcomes.reads, _Outcomes.most_reads = 0, math.inf
        try:
            binding = subject.bind(PLANNER_ROLES)
            first = self._first_answer()
        except Exception:
            if request["is_planner"] or self._is_planner():
                raise
            return None
        if not self._is_planner():
            return None
        if request["learner"] == "policy-evaluation" and "policy" not in binding:
            raise CannotCall("policy-evaluation needs a parameter for the policy; name yours with --bind")
        if not (first["tables"] or first["stalled"]):
            raise CannotCall(f"{subject.name} returned no values for {self._shape[0]} states (see --shape)")
        lines = [place(*line) for line, _ in self._lines.most_common()]
        self._allowed = _SPARE_LINES + _TIMES_THE_FIRST * sum(self._lines.values())
        if self._sweeps_the_model():  # Otherwise it works on a copy of its own.
            _Outcomes.most_reads = _SPARE_SWEEPS * math.prod(self._shape) + _TIMES_THE_FIRST * _Outcomes.reads
        gamma = request["gamma"]
        if gamma is None:
            gamma = GAMMA if "gamma" in binding or first["stalled"] else self._own_gamma()
        answers = [first] if first["stalled"] else list(self._all_answers(gamma))
        return {
            "name": subject.name,
            "is_said_to_plan": bool(request["name"] or _PLANNERS_NAME.search(subject.name)),
            "gamma": gamma,
            "stops_without_ties": not first["stalled"],
            "is_undiscounted": gamma == 1 or binding.defaults.get("gamma") == 1,
            "answers": answers,
            "one_sweep": None if first["stalled"] else self._one_sweep(gamma),
            "place": writer(lines, VALUE_NAME) or next(iter(lines), None),
            "policy_place": writer(lines, POLICY_NAME),
        }

    def _first_answer(self) -> dict[str, Any]:
        problem = self._problems.untied(GAMMA)
        if "gamma" not in self._subject.binding:  # Its own may be 1, and then endings must absorb.
            problem = self._problems.random(GAMMA)
        try:
            return self._answer(problem)
        except (TypeError, IndexError, KeyError, ValueError):
            if "policy" not in self._subject.binding:
                raise
        self._takes_actions = True  # in place of their probabilities
        return self._answer(problem)

    def _is_planner(self) -> bool:
        subject, binding = self._subject, self._subject.binding
        if self._request["is_planner"] or not _Outcomes.reads:
            return bool(_Outcomes.reads)
        if "eval" in subject.name.lower() and "policy" not in binding:
            return False  # It evaluates a policy that we cannot see.
        is_whole = subject.owner is None and "table" not in binding
        is_named = bool(self._request["name"] or _PLANNERS_NAME.search(subject.name))
        return (is_whole and is_named) or self._sweeps_the_model()

    def _sweeps_the_model(self) -> bool:
        return _Outcomes.reads >= _FEWEST_SWEEPS * math.prod(self._shape)

    def _own_gamma(self) -> float:
        for table in self._answer(self._problems.chain(1.0, [0.0, 1000.0]))["tables"].values():
            first, second = np.reshape(table, (len(table), -1))[:2, 0]
            if second > self._shape[1] and 0 < first / second <= 1.0001:
                return round(float(first / second), 4)
        raise CannotCall(
            "cannot tell which discount the code uses; give it with --gamma, or --bind NAME=gamma"
        )

    def _all_answers(self, gamma: float) -> Iterator[dict[str, Any]]:
        for problem in self._problems.at(gamma):
            answer = self._answer(problem)
            yield answer
            if answer["stalled"]:
                return
        if "gamma" in self._subject.binding or gamma == 1:
            for problem in self._problems.random(1.0), self._problems.corridor(1.0, forward=1):
                yield self._answer(problem, may_raise=True)

    def _one_sweep(self, gamma: float) -> dict[str, Any] | None:
        """A threshold that nothing exceeds stops the code after one sweep, which shows its kind."""
        if "theta" not in self._subject.binding:
            return None
        return self._answer(self._problems.random(gamma), theta=1e9, may_raise=True)

    def _answer(self, problem: Problem, theta: float = _THETA, may_raise: bool = False) -> dict[str, Any]:
        states, actions = self._shape
        rows = [*problem.rows, *([[(1.0, s, 0.0, True)]] * actions for s in range(len(problem.rows), states))]
        model = model_in(rows)
        assert model is not None
        env = probe.probe_class()(self._shape, self._seed)
        env.P = {s: {a: _Outcomes(each) for a, each in enumerate(row)} for s, row in enumerate(rows)}
        vars(env).update(env=env, unwrapped=env)
        policy = probe.policies(self._shape)[0]
        if not problem.always_ends:  # Lean towards the way out.
            policy = 0.2 / actions + 0.8 * np.array(
                [[each[0][1] != s for each in row] for s, row in enumerate(rows)]
            )
            policy /= policy.sum(axis=1, keepdims=True)
        if self._takes_actions:
            policy = np.eye(actions)[policy.argmax(axis=1)]
        self.settings = {
            "env": env,
            "env_id": "FrozenLake-v1",
            "P": env.P,
            "gamma": problem.gamma,
            "policy": policy.argmax(axis=1) if self._takes_actions else policy.copy(),
            "theta": theta,
            "sweeps": _SWEEPS,
            "n_states": states,
            "n_actions": actions,
            "table": np.zeros(states),
            "seed": self._seed,
            "rng": np.random.default_rng(self._seed),
        }
        answer: dict[str, Any] = {
            **problem._asdict(),
            "rows": None,
            "tables": {},
            "stalled": False,
            "error": None,
        }
        answer.update(
            model=model.recording(), policy=policy.tolist() if "policy" in self._subject.binding else None
        )
        try:
            for group in self._results(self._call()):
                tables = {
                    name: model.aligned(entries_of(part), is_exact=True) for name, part in group.items()
                }
                answer["tables"] = answer["tables"] or {
                    name: t for name, t in tables.items() if t is not None
                }
        except _Endless:
            answer["stalled"] = True
        except Exception as error:
            if not may_raise:
                raise
            answer["error"] = what_happened(error)
        return answer

    def _call(self) -> Any:
        lines, left, depth = self._lines, self._allowed, len(cushions.open_loops)
        is_first, _Outcomes.reads = left == _FIRST_LINES, 0
        self._watcher.last_progress = time.process_time() + _SECONDS

        def count(frame: FrameType, event: str, _: Any) -> Any:
            nonlocal left
            left -= 1
            if left < 0:
                raise _Endless
            if is_first:
                lines[frame.f_code.co_filename, frame.f_lineno or 0] += 1
            return count

        if _Outcomes.most_reads == math.inf:
            sys.settrace(lambda frame, *_: count if function_in(frame) else None)
        try:
            return self._subject.call(self.settings)
        finally:
            sys.settrace(None)
            del cushions.open_loops[depth:]

    def _results(self, result: Any) -> list[dict[str, Any]]:
        """Where the answer may be, likeliest first."""
        subject = self._subject
        returned = {"result": result, **getattr(result, "__dict__", {})}
        if isinstance(result, tuple) or (isinstance(result, list) and len(result) < self._shape[0]):
            returned = {f"result[{index}]": part for index, part in enumerate(result)}
        elif isinstance(result, dict) and all(isinstance(key, str) for key in result):
            returned = result
        changed = {name: value for name, value in subject.arguments.items() if VALUE_NAME.fullmatch(name)}
        shared = {name: subject.namespace.get(name) for name in sorted(subject.names_read())}
        fields = {}
        for name, value in getattr(subject.instance, "__dict__", {}).items():
            parts = enumerate(value) if type(value) is tuple and len(value) < self._shape[0] else ()
            fields.update({f"{name}_{index}": part for index, part in parts} or {name: value})
        groups = [returned, fields, changed, shared]
        if self._request.get("table"):
            wanted = self._request["table"].split(",")
            return [{name: part for group in groups for name, part in group.items() if name in wanted}]
        return [returned] + [
            {
                name: part
                for name, part in group.items()
                if VALUE_NAME.fullmatch(name) or POLICY_NAME.fullmatch(name)
            }
            or group
            for group in groups[1:]
        ]
