"""The plots of a solution."""

from functools import partial

import numpy as np

from mdps.overview import Overview
from tdcheck.galleries.plot import Plot, Plots
from tdcheck.galleries.shared import merging
from tdcheck.plots import maps


def solve_plots(result: Overview) -> Plots:
    solution, mdp = result.solution, result.solution.mdp
    if mdp.grid:
        ends = mdp.terminal | result.ends
        policy = np.where((ends | result.unreachable)[:, None], 0, solution.probabilities)
        v = np.where(result.unreachable, np.nan, np.where(ends, 0, solution.v))
        caption = "A longer arrow is a likelier action. A red frame is a start; a square is an end, worth 0."
        if max(mdp.grid.cells.shape) > maps.MOST_ARROWS:
            caption = "Arrows are drawn for evenly spaced cells only."
        draw = partial(maps.value_map, mdp, v, policy, ends)
        yield "values", Plot("Values and policy", f"{caption} Gray cells are never entered.", draw)
        return
    yield "values", Plot("Values", merging(mdp, "range"), partial(maps.values_by_state, mdp, solution.v))
    if mdp.n_actions > 1:
        draw = partial(maps.policy_map, mdp, np.where(mdp.available, solution.probabilities, np.nan))
        yield "policy", Plot("Policy", f"Gray actions are unavailable. {merging(mdp, 'largest')}", draw)
