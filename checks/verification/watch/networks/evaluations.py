"""Records each value that a network gives, with the observation that it is the value of.

A head is one output of one module that is narrow enough to be v(s) or q(s, ·).
"""

from __future__ import annotations

from collections import deque
from typing import Any, Callable, Iterator, NamedTuple

import numpy as np

from .episodes import UNKNOWN, Episodes

MARK = "tdcheck_evaluation"
"""The key under which a node of the autograd graph holds the evaluation that it made."""

_MOST_ACTIONS = 25  # where the world does not say, as when a program divides a torque into steps
_RECENT = 12  # Twin critics and their targets give fewer outputs than this between a value and its use.


class Batch(NamedTuple):
    observations: Any
    has_actions: bool


class Evaluation(NamedTuple):
    """`values` is [row, column]."""

    time: int
    head: int
    observations: Any
    values: Any


class Head:
    def __init__(self, number: int, module: Any, width: int, *, has_actions: bool) -> None:
        self.number, self.module, self.width, self.has_actions = number, module, width, has_actions
        self.evaluations: list[Evaluation] = []
        self.first_weights = self.weights()

    def weights(self) -> list[float]:
        return checksums(self.module.parameters()) if self.module is not None else []


def checksums(parameters: Any) -> list[float]:
    return [float(parameter.detach().double().sum()) for parameter in parameters]


def as_array(tensor: Any) -> Any:
    return tensor.detach().cpu().float().numpy().copy()


class Evaluations:
    def __init__(self, torch: Any, episodes: Episodes, clock: Iterator[int]) -> None:
        self._torch, self._episodes, self._clock = torch, episodes, clock
        self.heads: dict[Any, Head] = {}
        self.recognised = 0
        self._batch: Batch | None = None
        """The latest. Hidden layers get features, which belong to the observations that went in before."""
        self._input: Any = None
        self._depth = 0
        self._outputs: list[Any] = []
        self._recent: list[Evaluation] = []
        self._actors_batches: deque[Any] = deque(maxlen=_RECENT)

    def call(self, forward: Callable[..., Any], module: Any, arguments: Any, options: Any) -> Any:
        if not self._depth:
            self._input, self._outputs = None, []
        self._note_input([*arguments, *options.values()])
        self._depth += 1
        try:
            result = forward(module, *arguments, **options)
        finally:
            self._depth -= 1
        for slot, output in enumerate(result if isinstance(result, (tuple, list)) else [result]):
            if self._batch and isinstance(output, self._torch.Tensor) and output.is_floating_point():
                self._note_output(module, slot, output, self._batch)
        return result

    def _note_input(self, arguments: list[Any]) -> None:
        arrays = [each for each in arguments if isinstance(each, (self._torch.Tensor, np.ndarray))]
        if not arrays or arrays[0] is self._input or not self._episodes.size:
            return
        first, size = arrays[0], self._episodes.size
        inherited = getattr(first, "_tdcheck_batch", None)
        if inherited and self._depth:
            # Inside a critic, an actor's output is the action. It does not change whose value this is.
            if self._input is None or not (self._batch and self._batch.has_actions):
                self._batch = inherited
            return
        is_whole = any(int(np.prod(first.shape[axis:])) == size for axis in range(first.ndim))
        has_action_appended = first.ndim > 0 and size < first.shape[-1] <= size + self._action_size()
        if is_whole or has_action_appended:
            rows = first.astype(np.float32) if isinstance(first, np.ndarray) else as_array(first)
            rows = rows.reshape(-1, size) if is_whole else rows.reshape(-1, first.shape[-1])[:, :size]
            if not self._depth:
                self._episodes.note_own_observation()
            numbers = self._episodes.numbers
            found = np.array([numbers.get(row.tobytes(), UNKNOWN) for row in rows + np.float32(0)], np.int32)
            is_recognised = bool((found != UNKNOWN).any())
            self.recognised += is_recognised
            if is_recognised or not (self._depth or inherited):
                self._input, self._batch = first, Batch(found, len(arrays) > 1 or not is_whole)
                if not self._depth and not self._batch.has_actions:
                    self._actors_batches.append(found)
                return
        self._batch = inherited or self._batch

    def was_acted_on(self, observation: int, position: int) -> bool:
        """Whether a network with no action input has just had this observation, at this position."""
        return any(position < len(batch) and batch[position] == observation for batch in self._actors_batches)

    def _action_size(self) -> int:
        steps = self._episodes.steps
        return self._episodes.world.get("actions") or (len(steps[-1]["action"] or ()) if steps else 0)

    def _note_output(self, module: Any, slot: int, output: Any, batch: Batch) -> None:
        output._tdcheck_batch = batch
        width, rest = divmod(output.numel(), max(len(batch.observations), 1))
        if rest or not 0 < width <= (self._episodes.world.get("actions") or _MOST_ACTIONS):
            return
        if width > 1 and output.shape[-1] != width:
            return
        # A module that passes on its last layer's output, or a view of it, has made nothing new.
        if (
            any(_is_view(output, earlier) for earlier in self._outputs)
            or next(module.parameters(), None) is None
        ):
            return
        self._outputs.append(output)
        evaluation = self._record(
            (id(module), slot, width), module, batch, as_array(output).reshape(-1, width)
        )
        self._recent = [*self._recent[-_RECENT:], evaluation]
        if output.grad_fn is not None:
            output.grad_fn.metadata[MARK] = evaluation

    def _record(self, key: Any, module: Any, batch: Batch, values: Any) -> Evaluation:
        if key not in self.heads:
            self.heads[key] = Head(len(self.heads), module, values.shape[1], has_actions=batch.has_actions)
        head = self.heads[key]
        head.evaluations.append(Evaluation(next(self._clock), head.number, batch.observations, values))
        return head.evaluations[-1]

    def note_sum(self, site: Any, left: Any, result: Any) -> None:
        """A critic's value plus another term, such as SAC's entropy, counts as a head with no module."""
        if not (self._batch and self._batch.has_actions and result.numel() == left.numel() > 1):
            return
        scalars = [each for each in self._recent if each.values.shape == (left.numel(), 1)]
        if scalars:
            values, latest = as_array(left).reshape(-1, 1), scalars[-1].observations
            alike = [each.values == values for each in scalars if np.array_equal(each.observations, latest)]
            if np.any(alike, axis=0).all():
                self._record(site, None, Batch(latest, True), as_array(result).reshape(-1, 1))


def _is_view(tensor: Any, other: Any) -> bool:
    return bool(tensor.data_ptr() == other.data_ptr() and tensor.numel() == other.numel())
