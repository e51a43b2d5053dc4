"""Text without absolute paths, for pages and plots that will be passed on to other people."""

import os
import re
from pathlib import Path

# A path that climbs out of the working folder can tell as much as an absolute one.
_ROOT = re.compile(r"(?<![\w./\\~)\]-])(?:[A-Za-z]:[\\/]|/|(?:\.\.[\\/])+)")
_SEPARATOR = re.compile(r"[\\/]")


def without_absolute_paths(text: str) -> str:
    """A path inside the working folder becomes relative to it, and any other keeps only its last name.

    Only a folder that exists is taken for one, so a label such as `/left/up` stays as it is.
    """
    kept, position = [], 0
    while root := _ROOT.search(text, position):
        end = _end_of_folder(text, root)
        folder = text[root.start() : end]
        kept += [text[position : root.start()], folder if end == root.end() else _shortened(Path(folder))]
        position = end
    return "".join(kept) + text[position:]


def _end_of_folder(text: str, root: re.Match[str]) -> int:
    end = root.end()
    for separator in _SEPARATOR.finditer(text, end):
        if not os.path.isdir(text[root.start() : separator.end()]):  # noqa: PTH112  # which never raises
            break
        end = separator.end()
    return end


def _shortened(folder: Path) -> str:
    folder, here = folder.resolve(), Path.cwd().resolve()
    inside = here in folder.parents and here != here.parent
    return f"{folder.relative_to(here).as_posix()}/" if inside else ""
