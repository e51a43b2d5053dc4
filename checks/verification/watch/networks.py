"""Records the targets that a PyTorch program trains its networks on."""

from __future__ import annotations

from .session import Session


def install(session: Session) -> None:
    """Take over from the watcher of tables once the program turns out to train a network."""
