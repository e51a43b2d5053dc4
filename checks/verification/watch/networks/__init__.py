"""Records the targets that a PyTorch program trains its networks on."""

from __future__ import annotations

import functools
from typing import Any

from tdcheck_host import standins

from ..session import Session
from .processor import stand_in_for_gpu
from .reader import Reader  # Its listener must be defined before classes are heard as worlds.


def install(session: Session) -> None:
    """Take over from the watcher of tables once the program turns out to train a network."""
    if session.request["name"] is None:
        standins.after_import("torch", functools.partial(_await_network, session))


def _await_network(session: Session, torch: Any) -> None:
    stand_in_for_gpu(torch)
    reader, create = Reader(session, torch), torch.nn.Module.__init__

    @functools.wraps(create)
    def create_and_hear(module: Any, *arguments: Any, **options: Any) -> None:
        create(module, *arguments, **options)
        reader.hear_module(type(module))

    torch.nn.Module.__init__ = create_and_hear
