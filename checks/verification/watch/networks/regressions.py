"""Finds, in the graph of a loss, each prediction that is pulled towards a target.

Every subtraction and every built-in loss leaves its two operands on its node. At `backward`, a subtraction
counts if the graph squares it or takes its size. So the target is read as it is, whatever the loss's weights.
"""

from __future__ import annotations

from types import FrameType
from typing import Any, Iterator, NamedTuple

import numpy as np

from .episodes import UNKNOWN
from .evaluations import MARK, Evaluation, as_array

_DIFFERENCE = "tdcheck_difference"
_PENALTIES = ("Pow", "Abs", "LinalgVectorNorm", "Norm", "MseLoss", "SmoothL1Loss", "HuberLoss")
# What may stand between an error and its penalty: weights, clipping and changes of shape.
_TRANSPARENT = (
    "Mul",
    "Div",
    "Neg",
    "Clamp",
    "View",
    "Reshape",
    "Squeeze",
    "Unsqueeze",
    "Stack",
    "Cat",
    "Index",
)
_TRANSPARENT_TOO = ("Select", "Slice", "ToCopy", "Clone", "Copy", "MaskedSelect", "UnsafeView", "Expand")


class Difference:
    """`site` and `caller` are the instructions, of the program's two innermost frames, that computed it."""

    def __init__(
        self, operands: tuple[Any, Any], time: int, site: Any, caller: Any, *, is_loss: bool
    ) -> None:
        self.operands, self.time, self.site, self.caller, self.is_loss = operands, time, site, caller, is_loss
        self.values = [as_array(operand) for operand in operands]
        self.gradient: Any = None

    def attach(self, result: Any) -> None:
        result.grad_fn.metadata[_DIFFERENCE] = self

    def keep_gradient(self, gradients: Any) -> None:
        self.gradient = None if gradients[0] is None else as_array(gradients[0])


class Regression(NamedTuple):
    """Each of `rows` is (position, head, observation, column, prediction, target)."""

    difference: Difference
    prediction: Any
    target: Any
    rows: list[tuple[int, int, int, int, float, float]]
    is_broadcast: bool


def instruction(frame: FrameType | None) -> Any:
    return frame and (frame.f_code.co_filename, frame.f_lineno, frame.f_lasti)


def regressions_in(loss: Any) -> Iterator[Regression]:
    for node, difference in _penalised(loss.grad_fn):
        readings = [_read(difference, side) for side in (0, 1) if difference.operands[side].requires_grad]
        best = max(readings, key=lambda reading: len(reading.rows))
        if best.rows:
            node.register_prehook(difference.keep_gradient)
            yield best


def _inputs(node: Any) -> list[Any]:
    return [each for each, _ in node.next_functions if each is not None]


def _penalised(root: Any) -> Iterator[tuple[Any, Difference]]:
    pending, seen, found = [(root, False)], set(), set()
    while pending:
        node, is_penalised = item = pending.pop()
        if node is None or item in seen:
            continue
        seen.add(item)
        difference, name, inputs = node.metadata.get(_DIFFERENCE), node.name(), _inputs(node)
        if difference and (is_penalised or difference.is_loss) and node not in found:
            found.add(node)
            yield node, difference
        if MARK not in node.metadata and not (difference and difference.is_loss and _has_target(difference)):
            is_square = name.startswith("Mul") and len(inputs) == 2 and inputs[0] is inputs[1]
            is_passed_on = is_penalised and name.startswith(_TRANSPARENT + _TRANSPARENT_TOO)
            pending += [(each, is_square or is_passed_on or name.startswith(_PENALTIES)) for each in inputs]


def _has_target(difference: Difference) -> bool:
    """A loss against zeros only measures the size of an error that was computed before."""
    return all(values.any() for values in difference.values)


def _nodes_under(tensor: Any, *, stop_at_heads: bool) -> set[Any]:
    pending, seen = [tensor.grad_fn] if tensor.grad_fn else [], set()
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            if not (stop_at_heads and MARK in node.metadata):
                pending += _inputs(node)
    return seen


def parameters_under(tensor: Any) -> list[Any]:
    return [node.variable for node in _nodes_under(tensor, stop_at_heads=False) if hasattr(node, "variable")]


def _read(difference: Difference, side: int) -> Regression:
    """Takes one operand as the prediction. Its numbers are copies of a head's, which tells whose they are."""
    prediction, target = difference.operands[side], difference.operands[1 - side]
    predicted, wanted = difference.values[side], difference.values[1 - side]
    nodes = _nodes_under(prediction, stop_at_heads=True)
    origins = _origins([node.metadata[MARK] for node in nodes if MARK in node.metadata])
    wanted = np.broadcast_to(wanted, np.broadcast(predicted, wanted).shape)
    is_broadcast = wanted.size > predicted.size
    if is_broadcast:  # Each row's own target is on the diagonal.
        wanted = (
            wanted.reshape(predicted.size, -1).diagonal() if wanted.size == predicted.size**2 else wanted[:0]
        )
    rows = []
    for position, (value, goal) in enumerate(zip(predicted.ravel().tolist(), wanted.ravel().tolist())):
        head, observation, column, width = origins.get(value, (0, UNKNOWN, 0, 0))
        is_copied = width > 1 and abs(goal - value) <= 1e-6 * (
            1 + abs(value)
        )  # the actions that were not taken
        if observation != UNKNOWN and not is_copied:
            rows.append((position, head, observation, column, value, goal))
    return Regression(difference, prediction, target, rows, is_broadcast)


def _origins(evaluations: list[Evaluation]) -> dict[float, tuple[int, int, int, int]]:
    origins: dict[float, tuple[int, int, int, int]] = {}
    for _, head, observations, values in evaluations:
        for observation, row in zip(observations.tolist(), values.tolist()):
            for column, value in enumerate(row):
                origin = head, observation, column, len(row)
                if origins.setdefault(value, origin) != origin:
                    origins[value] = head, UNKNOWN, column, len(row)
    return origins


def moves_its_target(torch: Any, regression: Regression) -> bool:
    """Whether the target has a gradient with respect to the weights that make the prediction."""
    if not regression.target.requires_grad:
        return False
    own = {id(parameter) for parameter in parameters_under(regression.prediction)}
    shared = [parameter for parameter in parameters_under(regression.target) if id(parameter) in own]
    if not shared:
        return False
    target = regression.target
    if target.numel() == regression.prediction.numel():  # The rest may be a copy of the prediction.
        target = target.reshape(-1)[[row[0] for row in regression.rows]]
    gradients = torch.autograd.grad(target.sum(), shared, retain_graph=True, allow_unused=True)
    return any(each is not None and float(each.abs().max()) > 1e-4 for each in gradients)  # above rounding
