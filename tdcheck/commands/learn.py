"""`tdcheck learn`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from rich.console import RenderableType

from checks.learning import BEST, Learning, learn
from mdps.errors import require_count
from mdps.wording import counted
from tdcheck import tables
from tdcheck.options import Gamma, Json, Overwrite, Report
from tdcheck.output import emit, progress
from tdcheck.terminal import headline, table


def command(
    log: Path,
    /,
    *,
    gamma: Gamma,
    policy: Annotated[list[str] | None, Parameter(consume_multiple=True, negative="")] = None,
    mdp: str | None = None,
    alpha: str | None = None,
    passes: int | None = None,
    tolerance: float | None = None,
    rows: int = 24,
    json: Json = False,
    report: Report = None,
    overwrite: Overwrite = False,
) -> int:
    """Learn from recorded transitions.

    Parameters
    ----------
    log
        A table of state, action, reward, next_state and, optionally, terminated, truncated and episode.
    policy
        The policies whose values are learned: files, uniform, or best, which is the default.
    mdp
        The true MDP, to compare with. It also says which actions each state has.
    alpha
        The step size: a number, or a schedule such as n^-0.8.
    passes
        How often the log is replayed. Left out, until the values are within the tolerance.
        With neither this nor --alpha, a long log is learned by batch updating.
    tolerance
        The largest distance allowed from the exact values of the log's own MDP.
    rows
        How many state-action pairs to print for each policy.
    """
    require_count("--rows", rows, 0)
    with progress() as show:
        result = learn(
            log,
            gamma,
            policies=policy or [BEST],
            mdp=mdp,
            alpha=alpha,
            passes=passes,
            tolerance=tolerance,
            progress=show,
        )
    return emit(result, _view(result, rows), as_json=json, report=report)


def _view(result: Learning, rows: int) -> Iterator[RenderableType]:
    yield headline(result.verdict, result.summary)
    yield from (f"  {note.name}: {note.message}" for note in result.notes)
    for target in result.targets:
        yield ""
        yield headline(target.verdict, f"{target.name}: {target.summary}")
        if target.true_error is not None:
            yield f"  The largest distance from the true MDP's values is {target.true_error:.3g}."
        if target.true_return is not None:
            yield (
                f"  In the true MDP the greedy policy earns {target.true_return:.6g}, "
                f"and the best policy {target.best_return:.6g}."
            )
        yield from (f"  {note.name}: {note.message}" for note in target.notes)
        pairs = tables.learned(result, target, rows)
        if pairs.rows:
            yield table(pairs.columns, pairs.rows)
        if pairs.left_out:
            yield f"{counted(pairs.left_out, 'pair')} not shown; --rows shows more, and --json all."
    yield "The log's own MDP has the frequencies and mean rewards that the log shows."
    if any(target.greedy is not None for target in result.targets):
        yield "Taking the actions marked greedy earns its exact values."
