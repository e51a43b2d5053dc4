"""Records what dynamic programming code makes of a model: the program's own, or ours."""

from __future__ import annotations

from ..session import Session
from ..subject import Subject
from .calls import Caller
from .runs import Runs

_runs: dict[Session, Runs] = {}
_called: list[object] = []


def install(session: Session) -> None:
    """Notice planners as the program runs."""
    runs = _runs[session] = Runs(session)
    runs.install()
    session.readers["planners"] = lambda: [*runs.recording(), *_called]


def examine(session: Session, subject: Subject) -> bool:
    """Call the code on our own models. Returns whether it is a planner."""
    runs, caller = _runs[session], Caller(subject, session)
    session.watcher.stop()
    runs.is_paused = session.worlds.is_deaf = True
    try:
        answers = caller.answers()
    finally:
        runs.is_paused = session.worlds.is_deaf = False
    if answers:
        _called.append(answers)
        session.binding.clear()
        session.binding.update(subject.binding.shown())
    elif session.request["is_planner"]:  # It took no notice of our model, so it may have one of its own.
        session.watcher.start()
        subject.call(caller.settings)
    return bool(answers) or (session.request["name"] is not None and bool(runs.finished))
