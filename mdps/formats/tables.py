"""An MDP as a table with one row for each outcome, and a policy as one with a row for each choice."""

import csv
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mdps.arrays import Floats, Ints
from mdps.errors import InputError, listing, within
from mdps.formats.cells import Labels, Numbers, escaped, flags
from mdps.formats.label_typos import refuse_false_ends, refuse_false_starts
from mdps.formats.sheets import Reader, read_sheet
from mdps.model import MDP
from mdps.policies import as_policy, uniform_policy

WRITE_BLOCK = 65536  # Rows at a time, so that a large table never stands in memory as text.


def read_table(path: Path) -> MDP:
    state_labels, action_labels, numbers = Labels(), Labels(), Numbers()
    required: dict[str, Reader] = {
        "state": state_labels,
        "action": action_labels,
        "next_state": state_labels,
        "probability": numbers,
        "reward": numbers,
    }
    sheet, lines, _ = read_sheet(path, required, {"terminated": flags, "start": numbers.or_zero}, numbers)
    states, state_index = state_labels.ordered(sheet["state"])
    actions, action_index = action_labels.ordered(sheet["action"])
    state, next_state = state_index.take(sheet["state"]), state_index.take(sheet["next_state"])
    terminated = sheet.get("terminated", np.zeros(len(lines), dtype=bool))
    refuse_false_ends(states, state, next_state, terminated, lines)
    if "start" not in sheet:
        refuse_false_starts(states, state, next_state, lines)
    return MDP.from_outcomes(
        state,
        action_index.take(sheet["action"]),
        next_state,
        sheet["probability"],
        sheet["reward"],
        terminated,
        states=states,
        actions=actions,
        start=_start(states, state, sheet["start"], lines) if "start" in sheet else state[0],
        lines=lines,
    )


def _start(states: Sequence[str], state: Ints, given: Floats, lines: Ints) -> Floats:
    """A state's start probability may stand on one of its rows, or be repeated on several."""
    start, rows = np.zeros(len(states)), np.flatnonzero(given)
    start[state[rows]] = given[rows]
    conflicting = rows[(start[state[rows]] != given[rows]) & ~np.isnan(given[rows])]
    if len(conflicting):
        row = conflicting[0]
        both = f"{given[row]} and {start[state[row]]}"
        raise InputError(f"line {lines[row]}: state {states[state[row]]} has two start probabilities, {both}")
    return start


def write_table(mdp: MDP, path: Path) -> None:
    states, actions = (
        np.array(list(map(escaped, names)), dtype=object) for names in (mdp.states, mdp.actions)
    )
    start = np.array([str(chance or 0) for chance in mdp.start.tolist()], dtype=object)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(["state", "action", "next_state", "probability", "reward", "terminated", "start"])
        for first in range(0, len(mdp.pair), WRITE_BLOCK):
            rows = slice(first, first + WRITE_BLOCK)
            state, action = np.divmod(mdp.pair[rows], mdp.n_actions)
            columns = (
                *(states[state], actions[action], states[mdp.next_state[rows]]),
                *(mdp.probability[rows], mdp.reward[rows]),
                *(np.where(mdp.terminated[rows], "true", "false"), start[state]),
            )
            writer.writerows(zip(*(column.tolist() for column in columns), strict=True))


def load_policy(mdp: MDP, path: str | os.PathLike[str]) -> Floats:
    """Probabilities [state, action], from the word `uniform` or a table of state, action and probability.

    Without a probability column, each state has one row. A state may be left out if its choice cannot matter.
    """
    if isinstance(path, str) and path.strip().lower() == "uniform":
        return uniform_policy(mdp)
    with within(path):
        states, actions, numbers = Labels(), Labels(), Numbers()
        sheet, lines, _ = read_sheet(
            Path(path), {"state": states, "action": actions}, {"probability": numbers}, numbers
        )
        state = states.located("state", mdp.states, sheet["state"], lines)
        action = actions.located("action", mdp.actions, sheet["action"], lines)
        key = state * mdp.n_actions + action if "probability" in sheet else state
        repeated = np.bincount(key)[key] > 1
        if repeated.any():
            row = repeated.argmax()
            first, second = lines[key == key[row]][:2]
            hint = "and the same action" if "probability" in sheet else "but there is no probability column"
            raise InputError(f"lines {first} and {second} both give state {mdp.states[state[row]]}, {hint}")

        absent = np.bincount(state, minlength=mdp.n_states) == 0
        eventful = np.bincount(mdp.pair // mdp.n_actions, ~mdp.terminated | (mdp.reward != 0), mdp.n_states)
        missing = np.flatnonzero(absent & (mdp.available.sum(axis=1) > 1) & (eventful > 0))
        if len(missing):
            raise listing((f"state {mdp.states[index]} has no row" for index in missing), len(missing))
        policy = uniform_policy(mdp) * absent[:, None]
        policy[state, action] = sheet.get("probability", 1.0)
        return as_policy(mdp, policy)
