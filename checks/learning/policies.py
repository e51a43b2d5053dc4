"""The target policies, as tables over the log's states and actions."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from unicodedata import normalize

import numpy as np

import mdps
from harness.policies import PolicyLike
from mdps.arrays import Floats
from mdps.errors import InputError, within
from mdps.formats.cells import Labels, Numbers
from mdps.formats.sheets import read_sheet
from mdps.logs import Log
from mdps.model import MDP

BEST = "best"


def target_policies(
    policies: Iterable[PolicyLike] | Mapping[str, PolicyLike], log: Log, world: MDP | None
) -> dict[str, Floats | None]:
    """By name: probabilities [state, action], or None for the best policy."""
    return {name: _table(given, log, world) for name, given in _named(policies).items()}


def _named(policies: Iterable[PolicyLike] | Mapping[str, PolicyLike]) -> Mapping[str, PolicyLike]:
    if isinstance(policies, Mapping):
        named = dict(policies)
    else:
        listed = [policies] if isinstance(policies, str | os.PathLike) else policies
        named = {
            str(given) if isinstance(given, str | os.PathLike) else f"policy {number}": given
            for number, given in enumerate(listed, start=1)
        }
    if not named:
        raise InputError("give at least one policy to learn")
    return named


def _table(given: PolicyLike, log: Log, world: MDP | None) -> Floats | None:
    word = given.strip().lower() if isinstance(given, str) else None
    if word == BEST:
        return None
    if not isinstance(given, str | os.PathLike):
        return mdps.as_policy(world or _frame(log), given)
    if world:
        return mdps.load_policy(world, given)
    if word == "uniform":
        return mdps.uniform_policy(_frame(log))
    # A policy often has rows for states that the log never reaches.
    labels = Labels()
    with within(given):
        named, _ = labels.ordered(
            read_sheet(Path(given), {"state": labels, "action": Labels()}, {}, Numbers()).columns["state"]
        )
    return mdps.load_policy(_frame(log, named), given)[: len(log.states)]


def _frame(log: Log, others: Iterable[str] = ()) -> MDP:
    """An MDP that only says which actions each logged state has, for reading a policy against."""
    states = {normalize("NFC", label): label for label in (*log.states, *others)}.values()
    state, action = np.nonzero(log.available & log.counts.any(axis=1, keepdims=True))
    return MDP.from_outcomes(
        state, action, state, 1.0, 0.0, states=list(states), actions=log.actions, start=int(state[0])
    )
