"""Lets code that asks for a GPU by name run on a machine that has none."""

from __future__ import annotations

import functools
from typing import Any

_FACTORIES = "tensor as_tensor zeros ones empty full rand randn randint randperm arange linspace eye".split()
_TYPES = "FloatTensor DoubleTensor LongTensor IntTensor ByteTensor BoolTensor".split()


def stand_in_for_gpu(torch: Any) -> None:
    if torch.cuda.is_available():
        return

    def on_processor(argument: Any) -> Any:
        is_gpu = isinstance(argument, (str, torch.device)) and str(argument).startswith(("cuda", "mps"))
        return torch.device("cpu") if is_gpu else argument

    def redirected(function: Any) -> Any:
        @functools.wraps(function)
        def call(*arguments: Any, **options: Any) -> Any:
            if "device" in options:
                options["device"] = on_processor(options["device"])
            return function(*map(on_processor, arguments), **options)

        return call

    for name in _FACTORIES:
        setattr(torch, name, redirected(getattr(torch, name)))
    for name in _TYPES:
        setattr(torch.cuda, name, getattr(torch, name))
    torch.Tensor.to = redirected(torch.Tensor.to)
    torch.Tensor.cuda = lambda tensor, *_, **__: tensor
