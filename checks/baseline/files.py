"""A baseline as a JSON file."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from checks.baseline.measuring import MIN_SEEDS, MIN_STEPS, STAGES, without_folders
from checks.baseline.results import Baseline, Conditions, Yardstick
from checks.statistics import Checkpoint
from harness.runs import MAX_SEEDS
from mdps.errors import InputError, require_count, require_number, within
from mdps.files import replacing
from mdps.formats.sheets import opened

KIND, FORMAT = "tdcheck baseline", 2
MAX_CHARACTERS = 50_000_000  # five times what the most seeds need
LARGEST_SCORE = 100  # A score is the logarithm of an error between its floor and divergence.
VERSION_1_YARDSTICK = {"own_scales": False, "floor": 0.001}


def require_free(path: Path, overwrite: bool) -> None:
    """Only a baseline is ever replaced, and only on request."""
    if not path.exists():
        return
    if not overwrite:
        raise InputError(f"{path} exists; to replace it, pass --overwrite (in Python, overwrite=True)")
    with within(path), opened(path) as file:
        if KIND not in file.read(MAX_CHARACTERS):
            raise InputError("it is not a baseline, so it is not replaced")


def write_baseline(baseline: Baseline, path: Path, overwrite: bool) -> None:
    from importlib.metadata import version

    document = {"kind": KIND, "version": FORMAT, "tdcheck": version("tdcheck"), **asdict(baseline)}
    document["scores"] = baseline.scores.tolist()
    lines = (f" {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in document.items())
    with replacing(path) as scratch:
        scratch.parent.mkdir(parents=True, exist_ok=True)
        scratch.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
        require_free(path, overwrite)  # again, as one may have appeared during the run


def read_baseline(path: Path) -> Baseline:
    with within(path):
        with opened(path) as file:
            text = file.read(MAX_CHARACTERS + 1)
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"the file is over the limit of {MAX_CHARACTERS:,} characters")
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"not valid JSON: {error}") from None
        if not isinstance(document, dict) or document.get("kind") != KIND:
            raise InputError("not a baseline; `tdcheck baseline save` writes one")
        if document.get("version") == 1:
            document["yardstick"] = VERSION_1_YARDSTICK
        elif document.get("version") != FORMAT:
            raise InputError(
                f"this tdcheck reads baselines of versions 1 to {FORMAT}, not {document.get('version')!r}"
            )
        try:
            return _baseline(document)
        except KeyError as error:
            raise InputError(f"the baseline is damaged: it lacks {error}") from None
        except (ValueError, TypeError, OverflowError) as error:
            raise InputError(f"the baseline is damaged: {error}") from None


def _baseline(document: dict[str, Any]) -> Baseline:
    seeds = require_count("seeds", document["seeds"], MIN_SEEDS, MAX_SEEDS)
    scores = np.array(document["scores"], dtype=float)
    if scores.shape != (seeds, STAGES) or not (abs(scores) < LARGEST_SCORE).all():
        raise InputError(f"scores must be {STAGES} logarithms for each of {seeds} seeds")
    mean, size = (require_number("a moment", moment) for moment in document["task"]["moments"])
    yardstick = Yardstick(**document["yardstick"])
    if not (isinstance(yardstick.own_scales, bool) and 0 < require_number("floor", yardstick.floor) < 1):
        raise InputError("its yardstick must have own_scales true or false, and a floor between 0 and 1")
    return Baseline(
        without_folders(dict(document["settings"])),
        Conditions(**document["task"] | {"moments": (mean, size)}),
        yardstick,
        require_count("steps", document["steps"], MIN_STEPS),
        seeds,
        require_count("seed", document["seed"], 0, 2**64),
        require_count("diverged", document["diverged"], 0, 0),
        require_number("fall", document["fall"]),
        tuple(Checkpoint(**point) for point in document["curve"]),
        scores,
    )
