"""The versions of tdcheck and its libraries, on which every result depends."""

import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

from checks.digests import digest

_HOME = Path(__file__).resolve().parents[2]
_COMPUTING = "mdps", "harness", "checks"

# Taken on import, so that it describes the code that is running even if the files change later.
_SOURCE = digest(*(path.read_bytes() for name in _COMPUTING for path in sorted((_HOME / name).rglob("*.py"))))


@cache
def versions() -> dict[str, str]:
    names = "tdcheck", "numpy", "scipy", "simpy", "numba"
    python = f"{sys.implementation.name}-{sys.version_info.major}.{sys.version_info.minor}"
    return {
        "source": _SOURCE,
        **{f"{name}_version": version(name) for name in names},
        "python_version": python,
    }
