"""Columns that we do not read, but that would give a wrong answer without a word if they were passed over."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from mdps.errors import InputError
from mdps.formats.cells import flag
from mdps.formats.columns import Body, Header

FEW = 4  # A mark of the episode's end has no more values than FIRST, MID, LAST and an empty cell.

_OTHER_NAMES = {
    "terminated": re.compile(r"(is)?(term|terminal|terminated?|termination|absorbing)s?(state|flag)?"),
    "truncated": re.compile(r"(is)?(trunc|truncated?|truncation|timeout|timelimit(truncated)?)s?(flag)?"),
    "start": re.compile(
        r"(is|p)?(start|starting|init|initial)(state)?(p|prob|probability|dist|distribution)?"
    ),
}
_END = r"done|end|ended|final|finished|last|over|gameover|terminal|terminated|dead"
_END_NAME = re.compile(rf"(is|episode)?({_END})s?")
_END_IN_NAME = re.compile(rf"{_END}|termin|absorb|alive|reset|mask|discount|gamma|continu|steptype")
_END_CELL = re.compile(rf"(.*[\W_])?({_END})|.*(true|false).*", re.IGNORECASE)
_COUNTER = re.compile(r"|unnamed0|index|row|id|t|time|(time)?step|seed|run|trial|episode|env|worker|agent")


def refuse_misnamed(header: Header, extra: Sequence[int], absent: Sequence[str]) -> None:
    """Refuse a near miss, or another name, of an optional column that the file lacks."""
    for place in extra:
        name = header.names[place]
        if name == "probability":
            raise InputError(
                f"line {header.line}: a probability column makes this an MDP, not a log; "
                "if it is a log, rename it"
            )
        aliases = [one for one, names in _OTHER_NAMES.items() if one in absent and names.fullmatch(name)]
        if meant := aliases or get_close_matches(name, absent, n=1, cutoff=0.8):
            raise InputError(
                f"line {header.line}: is the column {header.titles[place]!r} meant to be {meant[0]}? "
                "If so, rename it; if not, put # before its name"
            )


def refuse_end_flags(header: Header, extra: Sequence[int], body: Body) -> None:
    """Refuse a column whose name or cells suggest that it marks where episodes end."""
    for place in extra:
        name = header.names[place]
        if _END_NAME.fullmatch(name) or _holds_marks(name, place, body):
            title = repr(header.titles[place]) if header.titles[place] else f"number {place + 1}"
            raise InputError(
                f"line {header.line}: the column {title} may mark the end of an episode, by termination or "
                "a time limit. Add a column terminated (true where nothing can be earned afterwards), or "
                "rename this one. To have it ignored, put # before its name"
            )


def _holds_marks(name: str, place: int, body: Body) -> bool:
    if len(set(map(str.strip, body.sample(place)))) > FEW:
        return False
    cells = set(body.column(place).cells)
    if len(cells) > FEW:
        return False
    if len(cells) > 1 and _END_IN_NAME.search(name):
        return True
    try:
        values = set(map(flag, cells))
    except ValueError:
        return any(map(_END_CELL.fullmatch, cells))
    if any(cell.isalpha() for cell in cells):
        return True in values
    return len(values) == 2 and not _COUNTER.fullmatch(name)
