"""Which files a command may write: a new one, an earlier page or trace of ours, or any with --overwrite."""

import os
import re
from pathlib import Path

from mdps.errors import InputError
from mdps.files import require_destination
from tdcheck_host import inside

# How our pages and traces begin or end. They can be made again, and nobody edits them.
_PAGE = re.compile(rb"\A<!doctype html>.*?<title>[^<]* \xc2\xb7 tdcheck ", re.DOTALL)
_SIGNATURES = {
    ".html": _PAGE,
    ".htm": _PAGE,
    ".jsonl": re.compile(rb'\A\{"version": \d+, "setting": ".*?", "run": \d+, .*"who": '),
    ".json": re.compile(rb'"otherData": \{"format": "tdcheck-trace", "version": \d+\}\}\s*\Z'),
}
_SIGNATURE_BYTES = 4096  # Read at each end of the file; a page's title comes within a tenth of that.


def require_page_path(path: str | os.PathLike[str]) -> None:
    """A slip such as `--report learner.py` must not replace that file."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write {path}: the name of a report must end in .html")
    require_destination(path)


def require_replaceable(path: Path, overwrite: bool) -> None:
    """Raise if the file cannot be written, or if writing would destroy something unasked."""
    require_destination(path)
    original = inside.original_of(path)
    if original.exists() and not overwrite and not _is_our_own(original):
        raise InputError(f"{path} exists; choose another name, or pass --overwrite to replace it")


def _is_our_own(path: Path) -> bool:
    signature = _SIGNATURES.get(path.suffix.lower())
    if signature is None or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        head = file.read(_SIGNATURE_BYTES)
        file.seek(max(file.tell(), path.stat().st_size - _SIGNATURE_BYTES))
        return signature.search(head + file.read()) is not None
