"""Slips of the pen that would make a new state without a word: `Home` for `home`, or `3.0` for `3`."""

import re
from collections.abc import Iterator, Sequence
from unicodedata import normalize

import numpy as np

from mdps.arrays import Bools, Ints
from mdps.errors import InputError

_NO_DIFFERENCE = re.compile(
    r"""
    \x1b\[[\d;]*m | [\x00\u200b-\u200f\u2060\ufeff]  # a terminal's color code, or an invisible character
    | [ ](?=\W) | (?<=\W)[ ]                         # a space beside punctuation
    | (?<=\d)\.0+\b                                  # the end of 3.0
    | (?<=[a-z]{2})\.$                               # a full stop after a word
    """,
    re.VERBOSE,
)


def refuse_false_ends(
    states: Sequence[str], state: Ints, next_state: Ints, ended: Bools, lines: Ints
) -> None:
    """Refuse a next state that has no rows, but looks like one that has."""
    acts = _occurring(states, state)
    for row, label, twin in _strays(states, next_state, ~acts[next_state] & ~ended, acts):
        if twin:
            raise InputError(
                f"line {lines[row]}: next_state {label!r} has no rows, but {twin!r} has; "
                "spell them alike, or set terminated to true if it is an end state of its own"
            )


def refuse_false_starts(states: Sequence[str], state: Ints, next_state: Ints, lines: Ints) -> None:
    """Refuse a state that nothing leads to, if it looks like another or like a row that is commented out."""
    entered = _occurring(states, next_state)
    for row, label, twin in _strays(states, state, ~entered[state], entered):
        if twin or label.startswith("#"):
            other = repr(twin) if twin else "a comment"
            raise InputError(
                f"line {lines[row]}: nothing leads to state {label!r}, and it looks like {other}; "
                "correct the row, or add a start column if it is a state of its own"
            )


def refuse_twins(kind: str, labels: Sequence[str], columns: Sequence[tuple[Ints, Ints]]) -> None:
    """Refuse two labels of a log that look alike. `columns` holds indices of labels, with their lines."""
    if len(set(_plain_all(labels))) == len(labels):
        return
    indices, lines = (np.concatenate(parts) for parts in zip(*columns, strict=True))
    order = np.argsort(lines, kind="stable")
    firsts = order[np.sort(np.unique(indices[order], return_index=True)[1])]
    spellings: dict[str, str] = {}
    for index, line in zip(indices[firsts].tolist(), lines[firsts].tolist(), strict=True):
        label = labels[index]
        if (twin := spellings.setdefault(_plain(label), label)) != label:
            raise InputError(
                f"line {line}: {kind} {label!r} looks like {twin!r}; "
                "spell them alike or, if they do differ, give the MDP with --mdp"
            )


def refuse_commented_states(states: Sequence[str], state: Ints, next_state: Ints, lines: Ints) -> None:
    """Refuse a log's row that is commented out. Labels that do begin with # turn up as next states too."""
    if "#" not in "".join(states):
        return
    marked = np.array([label.startswith("#") for label in states])
    entered = _occurring(states, next_state)
    is_usual, known = (marked & entered).any(), set(states)
    for row, label, _ in _strays(states, state, (marked & ~entered)[state], entered):
        if not is_usual or label[1:].strip() in known:
            raise InputError(
                f"line {lines[row]} begins with # like a comment, but holds a whole row; "
                "delete the row, or else the #"
            )


def _occurring(states: Sequence[str], column: Ints) -> Bools:
    found = np.zeros(len(states), dtype=bool)
    found[column] = True
    return found


def _strays(
    states: Sequence[str], column: Ints, stray: Bools, usual: Bools
) -> Iterator[tuple[int, str, str]]:
    """For each label in the stray rows: its first row, and the usual state that it looks like, if any."""
    rows = np.flatnonzero(stray)
    if len(rows):
        labels = [states[index] for index in np.flatnonzero(usual).tolist()]
        known = dict(zip(_plain_all(labels), labels, strict=True))
        for row in rows[np.unique(column[rows], return_index=True)[1]].tolist():
            label = states[column[row]]
            yield row, label, known.get(_plain(label), "")


def _plain_all(labels: Sequence[str]) -> Sequence[str]:
    if re.fullmatch(r"[a-z0-9_-]*", "".join(labels)):  # These are plain already.
        return labels
    return list(map(_plain, labels))


def _plain(label: str) -> str:
    text = " ".join(normalize("NFKC", label).casefold().split())
    return _NO_DIFFERENCE.sub("", text)
