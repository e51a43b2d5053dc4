"""Runs the probe for functions that compute returns, which is one file of `checks.returns`."""

from __future__ import annotations

import importlib.util
import sys
from pathlib import Path
from typing import Any

from .lines import place
from .session import Session


def examine(session: Session, function: Any) -> None:
    spec = importlib.util.spec_from_file_location(
        "tdcheck_returns", Path(__file__).parents[2] / "returns/probe.py"
    )
    assert spec and spec.loader
    probe = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(probe)
    request = session.request
    options = {"gamma": request["gamma"], "lam": request["lambda"], "n": request["n"]}
    recording = probe.record(function, request["learner"], {**options, "final_value": request["final_value"]})
    recording["place"] = place(recording["file"] or "<unknown>", recording["line"] or 0)
    session.readers["return_function"] = lambda: recording
