"""`tdcheck solve`: exact values and a policy that earns them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter
from rich.console import RenderableType

from mdps.arrays import Bools
from mdps.durations import chances_of, lag_chances
from mdps.errors import InputError, look_up, require_count
from mdps.formats.tables import load_policy
from mdps.model import MDP
from mdps.overview import Overview, overview
from mdps.sources import load, save, writer_for
from mdps.wording import counted, listed
from tdcheck import tables
from tdcheck.options import Destination, Gamma, Json, Overwrite, Report, Source
from tdcheck.output import emit
from tdcheck.terminal import table

ARROWS = {(-1, 0): "↑", (0, 1): "→", (1, 0): "↓", (0, -1): "←"}
MAP_KEY = {"*": "the episode ends", "#": "a wall or cliff", "·": "unreachable"}
POLICIES = {"q*": "the best policy", "q_ε": "the best ε-greedy policy", "q_π": "the given policy"}
LONGEST_MAP_SIDE = 39  # cells that fit in 80 columns
MOST_ACTION_COLUMNS = 6  # With more, only v and the policy are printed.
MOST_NAMED = 12  # states in one note, about a line


def command(
    mdp: Source,
    /,
    *,
    gamma: Gamma,
    epsilon: Annotated[
        float, Parameter(help="Solve for the best ε-greedy policy: SARSA's fixed point.")
    ] = 0.0,
    policy: Annotated[str | None, Parameter(help="Evaluate this policy: a table, or 'uniform'.")] = None,
    cycle: Annotated[
        int | None, Parameter(help="Ticks between observations, in a real-time environment.")
    ] = None,
    reaction: Annotated[
        str,
        Parameter(
            help="Ticks from an observation until its action lands: a number, or as in 'randint(1, 4)'."
        ),
    ] = "0",
    observation_delay: Annotated[str, Parameter(help="Ticks of sensor lag; adds to the reaction.")] = "0",
    action_delay: Annotated[str, Parameter(help="Ticks of actuator lag; adds to the reaction.")] = "0",
    idle: Annotated[str | None, Parameter(help="The action held at first; by default the first.")] = None,
    method: Annotated[str, Parameter(help="The solver.")] = "auto",
    tolerance: Annotated[float | None, Parameter(help="The largest error bound to accept.")] = None,
    rows: Annotated[int, Parameter(help="How many states to print.")] = 40,
    export: Annotated[Destination, Parameter(help="Also save the MDP as .csv, .tsv or .npz.")] = None,
    json: Json = False,
    report: Report = None,
    overwrite: Overwrite = False,
) -> int:
    """Solve an MDP exactly, with a proven error bound."""
    lags = {"--reaction": reaction, "--observation-delay": observation_delay, "--action-delay": action_delay}
    longest = [max(chances_of(name, ticks)) for name, ticks in lags.items()]
    if cycle is None and (any(longest) or idle is not None):
        raise InputError("a delay or an idle action needs --cycle, the number of ticks between observations")
    lag = {0: 1.0}
    if cycle is not None:
        lag = lag_chances(
            cycle, reaction=reaction, observation_delay=observation_delay, action_delay=action_delay
        )
    require_count("--rows", rows, 0)
    for written in filter(None, (export, report)):
        if written.resolve() in (Path(read).resolve() for read in (mdp, policy) if read):
            raise InputError(f"{written} is an input; write to another file")
    if export:
        writer_for(export)
    model = load(mdp)
    result = overview(
        model,
        gamma,
        epsilon=epsilon,
        policy=None if policy is None else load_policy(model, policy),
        cycle=cycle,
        reaction=lag,
        idle=0 if idle is None else look_up("action", idle, {a: i for i, a in enumerate(model.actions)}),
        method=method,
        tolerance=tolerance,
    )
    if export:
        save(result.solution.mdp, export)
    return emit(result, _view(result, rows), as_json=json, report=report, document=lambda: _document(result))


def _document(result: Overview) -> dict[str, object]:
    solution, mdp, delayed = result.solution, result.solution.mdp, result.delayed
    states = np.array(mdp.states, dtype=object)
    timing = delayed and {"cycle": delayed.cycle, "reaction": delayed.reaction, "memory": delayed.memory}
    return {
        "mdp": mdp.name,
        "quantity": solution.quantity,
        "gamma": solution.gamma,
        "epsilon": solution.epsilon,
        "states": mdp.states,
        "actions": mdp.actions,
        "v": solution.v,
        "q": solution.q,
        "policy": np.array([*mdp.actions, None], dtype=object)[solution.policy],
        "start_value": solution.start_value,
        "error_bound": solution.error_bound,
        "method": solution.method,
        "iterations": solution.iterations,
        "terminal": states[mdp.terminal],
        "ends": states[result.ends],
        "unreachable": states[result.unreachable],
        "timing": timing,
        "delay_cost": result.delay_cost,
    }


def _view(result: Overview, rows: int) -> Iterator[RenderableType]:
    solution, mdp = result.solution, result.solution.mdp
    settings = f"gamma {solution.gamma:.10g}"
    if result.delayed:
        settings += " a cycle"
    if solution.epsilon:
        settings += f" and epsilon {solution.epsilon:g}"
    yield f"{mdp.name}: {counted(mdp.n_states, 'state')}, {counted(mdp.n_actions, 'action')}"
    yield f"Values of {POLICIES[solution.quantity]} ({solution.quantity}), at {settings}"
    yield f"Start value {solution.start_value:.10g} (error at most {solution.error_bound:.2g})"
    if cost := result.delay_cost:
        if cost.ignoring is None:
            yield f"Ignoring the delay has no value to compare: {cost.reason}"
        else:
            yield f"Ignoring the delay earns {cost.ignoring:.6g}, not {cost.best:.6g}: {cost.loss:.6g} less"
        yield "Each state reads: the world's state | the earlier choices, oldest first"
    if mdp.time_limit:
        yield f"These values take no account of the environment's time limit of {mdp.time_limit} steps."
    yield from _policy_map(result)
    if rows:
        states = tables.states(result, rows, MOST_ACTION_COLUMNS, space=" ")
        yield table(states.columns, states.rows)
    if mdp.n_states > rows:
        yield f"{counted(mdp.n_states - rows, 'state')} not shown; --rows shows more, and --json all."
    yield from _named("Terminal", mdp, mdp.terminal)
    yield from _named("Entered only as an episode ends", mdp, result.ends)
    yield from _named("Unreachable from the start", mdp, result.unreachable)


def _policy_map(result: Overview) -> Iterator[str]:
    solution, grid = result.solution, result.solution.mdp.grid
    if grid is None or max(grid.cells.shape) > LONGEST_MAP_SIDE or solution.quantity == "q_π":
        return
    arrows = np.array([ARROWS.get(move, "?") for move in grid.moves])[solution.policy]
    symbols = np.select([solution.mdp.terminal | result.ends, result.unreachable], ["*", "·"], arrows)
    picture = np.append(symbols, "#")[grid.cells]
    yield ""
    yield from ("  " + " ".join(row) for row in picture)
    yield "  " + ", ".join(f"{symbol} {meaning}" for symbol, meaning in MAP_KEY.items() if symbol in picture)


def _named(title: str, mdp: MDP, mask: Bools) -> Iterator[str]:
    states = np.flatnonzero(mask)
    if len(states):
        yield f"{title}: {listed((mdp.states[state] for state in states[:MOST_NAMED]), len(states))}"
