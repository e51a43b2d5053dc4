"""The folders that a confined process may still write to, so that it need not compile everything again."""

import os
import sys
from pathlib import Path

from tdcheck_host.errors import OUR_PACKAGES


def kernel_caches() -> list[Path]:
    """Where Numba may keep our compiled kernels."""
    home = Path(__file__).parents[1]
    beside_the_source = [folder for name in OUR_PACKAGES for folder in (home / name).rglob("__pycache__")]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        folder = Path(chosen)
    else:
        usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
        folder = Path(os.environ.get("XDG_CACHE_HOME", usual), "numba").expanduser()
    if os.access(next(parent for parent in (folder, *folder.parents) if parent.exists()), os.W_OK):
        folder.mkdir(parents=True, exist_ok=True)
    return [*beside_the_source, folder]
