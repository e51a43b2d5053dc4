"""Hooks PyTorch, and decides when one training has shown enough and another begins."""

from __future__ import annotations

import functools
import itertools
import sys
import time
from types import FrameType, FunctionType
from typing import Any

from tdcheck_host import cushions
from tdcheck_host.errors import Cut
from tdcheck_host.program import Statement

from ..session import Session
from .regressions import Difference, instruction
from .training import Training, programs_frames

_SUBTRACTIONS = ("__sub__", "__rsub__", "sub", "subtract")
_LOSSES = ("mse_loss", "smooth_l1_loss", "huber_loss", "l1_loss")
_MOST_TRAININGS, _MOST_REPEATS = 12, 3  # A loop over seeds trains with the same loss again and again.
_MOST_CUTS = 200  # A framework may swallow them.


class Reader:
    def __init__(self, session: Session, torch: Any) -> None:
        self._session, self._torch = session, torch
        self._trainings: list[Training] = []
        self._recordings: list[dict[str, Any]] = []
        self._is_cut = False
        self._cuts = self._problems_seen = self._steps_seen = 0
        self._heard: set[type] = set()
        self._idle_optimizers: set[int] = set()

    @property
    def _training(self) -> Training:
        return self._trainings[-1]

    def hear_module(self, kind: type) -> None:
        """`forward` itself is wrapped, since programs often call it directly, past PyTorch's hooks."""
        if not self._trainings:
            self._take_over()
        for base in set(kind.__mro__) - self._heard:
            self._heard.add(base)
            if type(vars(base).get("forward")) is FunctionType and base is not self._torch.nn.Module:
                setattr(base, "forward", self._heard_forward(vars(base)["forward"]))  # noqa: B010

    def _take_over(self) -> None:
        session, torch = self._session, self._torch
        session.watcher.retire()
        session.readers.update(
            networks=self._recorded, obstacle=self._obstacle, has_tampered=self._has_tampered
        )
        session.after_statement.append(self._after_statement)
        session.patience *= 3  # The first optimizer takes seconds to import what it needs.
        self._problems_seen = len(session.problems)
        for owner, name in itertools.product((torch, torch.Tensor), _SUBTRACTIONS):
            if hasattr(owner, name):
                setattr(owner, name, self._heard_sum(getattr(owner, name), is_difference=True))
        torch.Tensor.__add__ = self._heard_sum(torch.Tensor.__add__, is_difference=False)
        for name in _LOSSES:
            heard = self._heard_loss(getattr(torch.nn.functional, name))
            _replace_everywhere(getattr(torch.nn.functional, name), heard, name, torch.nn.functional)
        torch.autograd.backward = self._heard_backward(torch.autograd.backward)
        torch.optim.Optimizer.__init__ = self._heard_optimizer(torch.optim.Optimizer.__init__)
        self._begin()

    def _begin(self) -> None:
        session, request = self._session, self._session.request
        sites = [tuple(recording["losses"][0]["site"]) for recording in self._recordings]
        if len(self._trainings) >= _MOST_TRAININGS or any(
            sites.count(each) >= _MOST_REPEATS for each in sites
        ):
            session.finish()
        self._trainings.append(
            Training(self._torch, session.worlds, request["seed"], tamper=request["tamper"])
        )
        self._training.episodes.on_call = self._before_world
        session.worlds.listener = self._training.episodes
        self._is_cut, self._steps_seen = False, 0
        session.watcher.has_seen_learning = False
        cushions.forget_cuts()

    # PyTorch's side.

    def _heard_forward(self, forward: Any) -> Any:
        @functools.wraps(forward)
        def heard(module: Any, *arguments: Any, **options: Any) -> Any:
            return self._training.evaluations.call(forward, module, arguments, options)

        return heard

    def _heard_sum(self, operation: Any, *, is_difference: bool) -> Any:
        def heard(*operands: Any, **options: Any) -> Any:
            result, frame = operation(*operands, **options), sys._getframe(1)
            is_torchs = frame.f_globals.get("__name__", "").startswith("torch.")
            if result is not NotImplemented and len(operands) == 2 and not is_torchs:
                if is_difference:
                    self._mark(result, operands, frame, is_loss=False)
                if isinstance(operands[0], self._torch.Tensor):
                    self._training.evaluations.note_sum(instruction(frame), operands[0], result)
            return result

        return heard

    def _heard_loss(self, loss: Any) -> Any:
        @functools.wraps(loss)
        def heard(input: Any, target: Any, *arguments: Any, **options: Any) -> Any:
            result = loss(input, target, *arguments, **options)
            self._mark(result, (input, target), sys._getframe(1), is_loss=True)
            return result

        return heard

    def _mark(self, result: Any, operands: Any, frame: FrameType, *, is_loss: bool) -> None:
        frames = programs_frames(frame) if result.grad_fn is not None else []
        if frames:
            site, caller = map(instruction, [*frames, None][:2])
            tensors = self._torch.as_tensor(operands[0]), self._torch.as_tensor(operands[1])
            Difference(tensors, next(self._training.clock), site, caller, is_loss=is_loss).attach(result)

    def _heard_backward(self, backward: Any) -> Any:
        @functools.wraps(backward)
        def heard(tensors: Any, *arguments: Any, **options: Any) -> None:
            self._cut_if_done(has_shown_enough=False)
            training, frame = self._training, sys._getframe(1)
            losses = tensors if isinstance(tensors, (tuple, list)) else [tensors]
            regressions = [each for loss in losses for each in training.before_backward(loss, frame)]
            backward(tensors, *arguments, **options)
            training.after_backward(regressions)

        return heard

    def _heard_optimizer(self, create: Any) -> Any:
        @functools.wraps(create)
        def heard(optimizer: Any, *arguments: Any, **options: Any) -> None:
            self._session.watcher.has_seen_learning = False
            create(optimizer, *arguments, **options)
            if self._is_cut or (self._training.losses and not self._idle_optimizers and self._is_between):
                self._close()
                self._begin()
            self._idle_optimizers.add(id(optimizer))
            optimizer.register_step_post_hook(self._after_optimizer)

        return heard

    @property
    def _is_between(self) -> bool:
        """Whether the statement that is running has not stepped a world yet."""
        return len(self._training.episodes.steps) == self._steps_seen

    def _after_optimizer(self, optimizer: Any, *_: Any) -> None:
        self._idle_optimizers.discard(id(optimizer))
        self._training.shake()

    # The program's side.

    def _before_world(self, frame: FrameType) -> None:
        self._cut_if_done(has_shown_enough=self._training.has_shown_enough())

    def _cut_if_done(self, *, has_shown_enough: bool) -> None:
        watcher = self._session.watcher
        watcher.last_progress = time.process_time()
        if self._is_cut or has_shown_enough or self._training.is_out_of_time():
            self._close()
            self._cuts += 1
            if self._cuts > _MOST_CUTS:
                self._session.finish()
            watcher.has_seen_learning = True
            raise Cut

    def _close(self) -> None:
        if not self._is_cut and self._training.losses and self._training.episodes.world:
            self._recordings.append(self._training.recording())
        self._is_cut = True

    def _after_statement(self, statement: Statement) -> None:
        problems = self._session.problems
        if not self._is_cut and not self._is_between:
            for problem in problems[self._problems_seen :]:
                problem["in_training"] |= problem["kind"] == "error" and not self._recordings
        self._problems_seen, self._steps_seen = len(problems), len(self._training.episodes.steps)
        if self._is_cut and self._idle_optimizers:  # Another learner is waiting for its turn.
            self._idle_optimizers.clear()
            self._begin()

    def _recorded(self) -> list[dict[str, Any]]:
        if self._training.losses:
            self._close()
        return self._recordings

    def _has_tampered(self) -> bool:
        return bool(self._session.request["tamper"]) and any(each.episodes.steps for each in self._trainings)

    def _obstacle(self) -> str:
        training = max(self._trainings, key=lambda each: each.backwards)
        steps = len(training.episodes.steps)
        if self._recordings or not (steps or training.backwards):
            return ""
        if not steps:
            return "it trains a network, but never steps a world in its own process."
        if not training.backwards:
            return (
                f"it stepped its world {steps:,} times, but never trained its network. Does it only play "
                "a saved policy, or need an argument (after `--`) in order to train?"
            )
        if training.evaluations.recognised < training.backwards / 2:
            return (
                "it trains a network, but the rows of its batches could not be matched to steps. That needs "
                "observations of real numbers that reach the network as the world or its wrappers gave "
                "them: not discrete states, rendered frames, or ones that the program normalises or stacks."
            )
        return (
            "it trains a network, but no loss pulls a value towards a target by a squared, absolute or Huber "
            "error. Policy gradients with no critic, and distributional losses, are not checked."
        )


def _replace_everywhere(function: Any, replacement: Any, name: str, home: Any) -> None:
    """The program may already have imported it by name."""
    for namespace in [vars(home), *(frame.f_globals for frame in programs_frames(sys._getframe(1)))]:
        if namespace.get(name) is function:
            namespace[name] = replacement
