"""What the probe recorded, as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from checks.returns.probe import Convention
from checks.returns.reference import Floats

Bools: TypeAlias = NDArray[np.bool_]
_INPUTS = ("rewards", "values", "finals", "ratios", "terminated", "truncated")


@dataclass(frozen=True, eq=False)
class Block:
    """Calls with the same settings and length. Arrays are [step, call, environment].

    `values` has one more step. `finals` are the values of final observations, read only at endings.
    """

    settings: dict[str, float]
    rewards: Floats
    values: Floats
    finals: Floats
    ratios: Floats
    terminated: Bools
    truncated: Bools
    outputs: dict[str, Floats]

    @classmethod
    def of(cls, settings: dict[str, float], calls: list[dict[str, Any]], outputs: list[str]) -> Self:
        inputs = {name: np.stack([call[name] for call in calls], axis=1) for name in _INPUTS}
        absent = np.full(np.shape(calls[0]["rewards"]), np.nan)
        results = {
            name: np.stack([np.array(call["outputs"].get(name, absent), float) for call in calls], axis=1)
            for name in outputs
        }
        return cls(settings, outputs=results, **inputs)

    @cached_property
    def ended(self) -> Bools:
        return self.terminated | self.truncated

    @cached_property
    def next_values(self) -> Floats:
        return np.where(self.ended, self.finals, self.values[1:])

    @cached_property
    def check(self) -> NDArray[np.str_]:
        """[call]: the check that the call belongs to."""
        truncates, terminates = self.truncated.any(axis=(0, 2)), self.terminated.any(axis=(0, 2))
        return np.select([truncates, terminates], ["time-limits", "terminations"], "ordinary-steps")

    def only(self, check: str) -> "Block":
        calls = self.check == check
        inputs = {name: getattr(self, name)[:, calls] for name in _INPUTS}
        outputs = {name: array[:, calls] for name, array in self.outputs.items()}
        return Block(self.settings, outputs=outputs, **inputs)


@dataclass(frozen=True)
class Units:
    """A block whose call k + 1 is call 0 with `inputs[k]`, an (array, step, environment), raised by 1."""

    block: Block
    inputs: list[tuple[str, int, int]]


@dataclass(frozen=True)
class Series:
    """All calls under one convention. `unknown` lists the settings that have to be measured."""

    convention: Convention
    unknown: list[str]
    outputs: list[str]
    misshapen: list[str]
    blocks: list[Block]
    repeated: Block | None  # One rollout, another, and the first again
    units: list[Units]
    errors: list[tuple[dict[str, float], str]]  # Each with the settings of its call

    @classmethod
    def of(cls, recorded: dict[str, Any]) -> Self:
        blocks = [block for block in recorded["blocks"] if block["calls"]]
        first = blocks[0]["calls"][0] if blocks else {"outputs": {}, "misshapen": []}
        outputs = list(first["outputs"])

        def read(block: dict[str, Any]) -> Block:
            return Block.of(block["settings"], block["calls"], outputs)

        whole_units = [block for block in recorded["units"] if not block["errors"]]
        return cls(
            Convention(**recorded["convention"]),
            recorded["unknown"],
            outputs,
            first["misshapen"],
            [read(block) for block in blocks],
            None if recorded["repeated"]["errors"] else read(recorded["repeated"]),
            [Units(read(block), [tuple(place) for place in block["inputs"]]) for block in whole_units],
            [(block["settings"], error) for block in recorded["blocks"] for error in block["errors"]],
        )
