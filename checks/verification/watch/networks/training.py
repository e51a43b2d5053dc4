"""The record of one training: its steps, its networks' values, and each observation's first target."""

from __future__ import annotations

import base64
import itertools
import time
from collections import Counter
from random import Random
from types import FrameType
from typing import Any

import numpy as np

from ..lines import place
from ..scope import Scope, is_watched
from ..worlds import Worlds
from .episodes import Episodes
from .evaluations import Evaluations, Head, checksums
from .refreshing import may_copy_weights
from .regressions import Regression, moves_its_target, parameters_under, regressions_in

_SECONDS = 6.0  # of processor time, from the first update
_SECONDS_TO_REAL_ENDING = 2.0
_LEAST_UPDATES, _LEAST_ROWS, _LEAST_ENDINGS, _LEAST_REAL_ENDINGS = 6, 200, 6, 2
_MOST_WARM_UP = 110_000  # steps; the longest warm-up in common use is 100,000
_MOST_UNREAD = 300  # calls of backward in a row in which no target was found
_UPDATES_TO_MOVE = 50  # Gradients may be accumulated over several.
_SHAKE = 0.3  # about the size of a new network's outputs


def programs_frames(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame:
        if is_watched(frame.f_code.co_filename, frame.f_globals.get("__name__") or ""):
            frames.append(frame)
        frame = frame.f_back
    return frames


class Loss:
    """The targets that one expression of the program gave to one head."""

    def __init__(self, regression: Regression, head: int) -> None:
        self.site, self.caller, self.head = regression.difference.site, regression.difference.caller, head
        self.rows: dict[tuple[int, int], list[Any]] = {}
        self.updates: list[int] = []
        self.broadcast: list[Any] | None = None
        self.moves_its_target = False
        self.acted_on: Counter[str] = Counter()
        """For how many rows an actor had been given the next state, or else the current one, or neither."""
        self.parameters = parameters_under(regression.prediction)
        self.first_weights = checksums(self.parameters)

    def has_moved(self) -> bool:
        return checksums(self.parameters) != self.first_weights

    def recording(self) -> dict[str, Any]:
        return {
            "place": place(*self.site[:2]),
            "site": self.site,
            "caller": self.caller,
            "head": self.head,
            "rows": list(self.rows.values()),
            "updates": self.updates,
            "broadcast": self.broadcast,
            "moves_its_target": self.moves_its_target,
            "acted_on": self.acted_on,
            "has_moved": self.has_moved(),
        }


class Training:
    def __init__(self, torch: Any, worlds: Worlds, seed: int, *, tamper: bool) -> None:
        self._torch, self._random, self._tamper = torch, Random(seed), tamper
        self.clock = itertools.count()
        self.episodes = Episodes(worlds, self._random, self.clock, tamper=tamper)
        self.evaluations = Evaluations(torch, self.episodes, self.clock)
        self.losses: dict[Any, Loss] = {}
        self.backwards = self._unread = 0
        self._update_times: list[int] = []
        self._learned: set[int] = set()
        self._endings: Counter[str] = Counter()
        self._began = 0.0
        self._settings: dict[str, float] = {}
        self._constants: set[float] = set()
        self._stack: list[tuple[str, int]] = []
        self._shaken: list[tuple[Any, Any]] = []

    def before_backward(self, loss: Any, frame: FrameType) -> list[Regression]:
        regressions = list(regressions_in(loss))
        self.backwards += 1
        self._unread = 0 if regressions else self._unread + 1
        if regressions and not self.losses:
            self._began = time.process_time()
            self._note_scope(frame)
        for regression in regressions:
            for head in {row[1] for row in regression.rows}:
                known = self._loss(regression, head)
                known.moves_its_target = known.moves_its_target or moves_its_target(self._torch, regression)
        return regressions

    def _note_scope(self, frame: FrameType) -> None:
        frames = programs_frames(frame)
        self._settings = {name: x for name, x in Scope(frame, {}).numbers.items() if np.isfinite(x)}
        self._constants = {x for each in frames for x in each.f_code.co_consts if type(x) in (int, float)}
        self._stack = [(each.f_code.co_filename, each.f_lineno) for each in frames]

    def _loss(self, regression: Regression, head: int) -> Loss:
        key = regression.difference.site, regression.difference.caller, head
        if key not in self.losses:
            self.losses[key] = Loss(regression, head)
        return self.losses[key]

    def after_backward(self, regressions: list[Regression]) -> None:
        if regressions:
            self._update_times.append(max(each.difference.time for each in regressions))
        for regression in regressions:
            difference, size = regression.difference, regression.prediction.numel()
            has_weights = difference.gradient is not None and difference.gradient.size == size
            for position, head, observation, column, prediction, target in regression.rows:
                loss = self._loss(regression, head)
                if loss.updates[-1:] != [self.backwards]:
                    loss.updates.append(self.backwards)
                if regression.is_broadcast:
                    loss.broadcast = [list(regression.prediction.shape), list(regression.target.shape)]
                if (observation, column) not in loss.rows:
                    has_weight = (
                        not has_weights or bool(difference.gradient.flat[position]) or prediction == target
                    )
                    row = [difference.time, position, observation, column, prediction, target, has_weight]
                    loss.rows[observation, column] = row
                    loss.acted_on[self._acted_on(observation, position)] += 1
                    self._count(observation)

    def _acted_on(self, observation: int, position: int) -> str:
        step = self.episodes.step_from.get(observation)
        if step and self.evaluations.was_acted_on(step["next_observation"], position):
            return "next"
        return "current" if self.evaluations.was_acted_on(observation, position) else "neither"

    def _count(self, observation: int) -> None:
        step = self.episodes.step_from.get(observation)
        if step and observation not in self._learned:
            self._learned.add(observation)
            ending = "terminated" if step["terminated"] else "truncated" if step["truncated"] else ""
            self._endings[ending] += 1
            self._endings["real"] += step["terminated"] and not step["is_forced"]
            if step["is_long"] and (ending or "reset_to" in step):
                self.episodes.wants_long_episode = False

    def shake(self) -> None:
        """Push the action values about, so that the online and target networks disagree."""
        for parameter, push in self._shaken:
            parameter.data -= push
        widths = {head.number: head.width for head in self.evaluations.heads.values()}
        biases = {
            id(parameter): parameter
            for loss in self.losses.values()
            for parameter in loss.parameters
            if widths[loss.head] > 1 and parameter.shape == (widths[loss.head],)
            if self._tamper and loss.has_moved()
        }
        self._shaken = [
            (bias, bias.new_tensor([self._random.gauss(0, _SHAKE) for _ in bias])) for bias in biases.values()
        ]
        for parameter, push in self._shaken:
            parameter.data += push

    def is_out_of_time(self) -> bool:
        if not self.losses:
            return self._unread > _MOST_UNREAD or len(self.episodes.steps) > _MOST_WARM_UP
        return time.process_time() - self._began > _SECONDS

    def has_shown_enough(self) -> bool:
        """Ask only between updates: a λ-return is judged against the targets of its whole rollout."""
        if not (self.losses and self.episodes.world):
            return False
        seconds, endings, world = time.process_time() - self._began, self._endings, self.episodes.world
        awaits_real = world["may_terminate"] and endings["real"] < _LEAST_REAL_ENDINGS
        return (
            len(self._update_times) >= _LEAST_UPDATES
            and len(self._learned) >= _LEAST_ROWS
            and all(endings[flag] >= _LEAST_ENDINGS for flag in self.episodes.flags)
            and not (awaits_real and seconds < _SECONDS_TO_REAL_ENDING)
            and not self.episodes.wants_long_episode
            and all(loss.has_moved() or len(loss.updates) > _UPDATES_TO_MOVE for loss in self.losses.values())
        )

    def recording(self) -> dict[str, Any]:
        self.episodes.note_own_reward()
        heads = list(self.evaluations.heads.values())
        widths = {heads[loss.head].width for loss in self.losses.values()}
        return {
            "world": self.episodes.world,
            "steps": self.episodes.steps,
            "heads": [_head_recording(head) for head in heads if head.width in widths],
            "losses": [loss.recording() for loss in self.losses.values()],
            "update_times": self._update_times,
            "settings": self._settings,
            "constants": sorted(x for x in self._constants if abs(x) < 1e9),
            "may_copy_weights": may_copy_weights(self._stack),
        }


def _head_recording(head: Head) -> dict[str, Any]:
    made = head.evaluations
    lengths = [len(each.observations) for each in made]
    return {
        "number": head.number,
        "width": head.width,
        "kind": None if head.module is None else type(head.module).__name__,
        "has_actions": head.has_actions,
        "has_moved": head.weights() != head.first_weights,
        "times": _packed(np.repeat([each.time for each in made], lengths), "<i4"),
        "positions": _packed(np.concatenate([np.arange(length) for length in lengths]), "<i4"),
        "observations": _packed(np.concatenate([each.observations for each in made]), "<i4"),
        "values": _packed(np.concatenate([each.values for each in made]), "<f4"),
    }


def _packed(array: Any, kind: str) -> str:
    """There may be a million numbers, which as JSON would take seconds."""
    return base64.b64encode(array.astype(kind).tobytes()).decode()
