"""Records what dynamic programming code makes of a model."""

from __future__ import annotations

from .session import Session
from .subject import Subject


def install(session: Session) -> None:
    """Notice planners as the program runs."""


def examine(session: Session, subject: Subject) -> bool:
    """Call the code on our own models. Returns whether it is a planner."""
    return False
