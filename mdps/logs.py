"""Recorded transitions, and the MDP that they describe."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from mdps.arrays import Bools, Floats, Ints, frozen
from mdps.errors import listing, within
from mdps.formats.cells import Labels, Numbers, flags
from mdps.formats.label_typos import refuse_commented_states, refuse_false_ends, refuse_twins
from mdps.formats.sheets import Reader, read_sheet
from mdps.model import MDP
from mdps.validation import require_size


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """One entry for each transition, in the order recorded, with states and actions as indices.

    Every episode ends in a transition that is `terminated` or `truncated`, never both.
    """

    states: tuple[str, ...]
    actions: tuple[str, ...]
    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints
    terminated: Bools
    truncated: Bools
    available: Bools  # [state, action]: the true MDP's, or else every action wherever an episode goes on.
    name: str = "log"
    unread: tuple[str, ...] = ()  # The file's other columns.

    @cached_property
    def counts(self) -> Ints:
        """[state, action]: how often the pair was taken."""
        pair = self.state * len(self.actions) + self.action
        return frozen(
            np.bincount(pair, minlength=self.available.size).reshape(self.available.shape), np.int64
        )

    @property
    def uncovered(self) -> Bools:
        """[state, action]: whether the pair is available but was never taken."""
        return np.asarray(self.available & (self.counts == 0))

    @property
    def dead_ends(self) -> Bools:
        """[state]: whether an episode was cut off there with no action on record: its value is unknown."""
        entered = np.bincount(self.next_state[~self.terminated], minlength=len(self.states)) > 0
        return np.logical_and(entered, ~self.counts.any(axis=1))

    def empirical_mdp(self) -> MDP:
        """The MDP of the observed frequencies and mean rewards, with the log's own numbering.

        Uncovered pairs are unavailable in it. That makes `dead_ends` terminal, and so worth 0.
        """
        n, m = self.available.shape
        key = ((self.state.astype(np.int64) * m + self.action) * n + self.next_state) * 2 + self.terminated
        _, row, outcome, count = np.unique(key, return_index=True, return_inverse=True, return_counts=True)
        state, action = self.state[row], self.action[row]
        # Averaging the differences from one sample leaves a constant reward exact.
        reward = self.reward[row] + np.bincount(outcome, self.reward - self.reward[row][outcome]) / count
        firsts = self.state[np.roll(self.terminated | self.truncated, 1)]
        return MDP.from_outcomes(
            *(state, action, self.next_state[row], count / self.counts[state, action], reward),
            terminated=self.terminated[row],
            states=self.states,
            actions=self.actions,
            start=np.bincount(firsts, minlength=n) / len(firsts),
            name=self.name,
        )

    def __len__(self) -> int:
        return len(self.state)

    def __repr__(self) -> str:
        return f"<Log {self.name}: {len(self)} transitions>"


def load_log(path: str | os.PathLike[str], mdp: MDP | None = None) -> Log:
    """Read a table of state, action, reward, next_state and, optionally, terminated, truncated and episode.

    With `mdp`, the log takes its labels and numbering. An episode that does not terminate is truncated where
    the table says so, where `episode` changes, where the next row starts elsewhere, and at the last row.
    """
    with within(path):
        state_labels, action_labels, numbers = Labels(), Labels(), Numbers()
        required: dict[str, Reader] = {
            "state": state_labels,
            "action": action_labels,
            "reward": numbers,
            "next_state": state_labels,
        }
        optional: dict[str, Reader] = {"terminated": flags, "truncated": flags, "episode": Labels()}
        sheet, lines, unread = read_sheet(Path(path), required, optional, numbers, ends_known=mdp is not None)
        reward = sheet["reward"]
        _refuse_rows(~np.isfinite(reward), lines, "the reward is not a finite number")
        terminated = sheet.get("terminated", np.zeros(len(lines), dtype=bool))

        if mdp is None:
            states, state_index = state_labels.ordered(sheet["state"])
            actions, action_index = action_labels.ordered(sheet["action"])
            require_size(len(states), len(actions))
            state, next_state = state_index.take(sheet["state"]), state_index.take(sheet["next_state"])
            action = action_index.take(sheet["action"])
            refuse_false_ends(states, state, next_state, terminated, lines)
            refuse_commented_states(states, state, next_state, lines)
            onward = next_state[~terminated]
            refuse_twins("state", states, [(state, lines), (onward, lines[~terminated])])
            refuse_twins("action", actions, [(action, lines)])
            live = np.zeros(len(states), dtype=bool)
            live[state] = live[onward] = True
            available = np.repeat(live[:, None], len(actions), axis=1)
        else:
            states, actions, available = list(mdp.states), list(mdp.actions), mdp.available
            state = state_labels.located("state", states, sheet["state"], lines)
            next_state = state_labels.located("state", states, sheet["next_state"], lines)
            action = action_labels.located("action", actions, sheet["action"], lines)
            _refuse_rows(~available[state, action], lines, "the MDP does not offer that action in that state")
            if "terminated" not in sheet:
                terminated = _implied_ends(mdp, state * mdp.n_actions + action, next_state, lines)
            terminated |= mdp.terminal[next_state]

    cut = np.append(state[1:] != next_state[:-1], True)
    if "episode" in sheet:
        cut[:-1] |= sheet["episode"][1:] != sheet["episode"][:-1]
    return Log(
        tuple(states),
        tuple(actions),
        state=frozen(state, np.int32),
        action=frozen(action, np.int32),
        reward=frozen(reward, np.float64),
        next_state=frozen(next_state, np.int32),
        terminated=frozen(terminated, np.bool_),
        truncated=frozen((cut | sheet.get("truncated", False)) & ~terminated, np.bool_),
        available=frozen(available, np.bool_),
        name=str(path),
        unread=tuple(unread),
    )


def _implied_ends(mdp: MDP, pair: Ints, next_state: Ints, lines: Ints) -> Bools:
    """Whether each transition ends the episode, going by the MDP."""
    logged, modelled = (
        pair.astype(np.int64) * mdp.n_states + next_state,
        mdp.pair * mdp.n_states + mdp.next_state,
    )
    ends, goes_on = np.isin(logged, modelled[mdp.terminated]), np.isin(logged, modelled[~mdp.terminated])
    _refuse_rows(ends & goes_on, lines, "in the MDP this step may or may not end; add a terminated column")
    return ends


def _refuse_rows(bad: Bools, lines: Ints, cause: str) -> None:
    if bad.any():
        raise listing((f"line {line}: {cause}" for line in lines[bad]), int(bad.sum()))
