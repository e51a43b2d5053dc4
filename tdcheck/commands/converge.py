"""`tdcheck converge`"""

from collections.abc import Iterator

from rich.console import RenderableType

from checks.convergence.check import converge
from checks.convergence.criteria import Criterion, JudgedTable
from checks.convergence.results import Convergence
from harness.experiment import Experiment
from harness.runs import Engine
from mdps.wording import listed
from tdcheck import terminal
from tdcheck.options import Gamma, Json, Overwrite, Report, Seed, Source
from tdcheck.output import emit, progress
from tdcheck.settings import LearnerOptions, TimingOptions

SHOWN_ENDS = 12  # about one line of labels


def command(
    mdp: Source,
    /,
    *,
    gamma: Gamma,
    learner: LearnerOptions | None = None,
    steps: int | None = None,
    seeds: int | None = None,
    criterion: Criterion = "values",
    tolerance: float | None = None,
    table: JudgedTable | None = None,
    budget: int | None = None,
    time_limit: int | None = None,
    order: str = "textbook",
    timing: TimingOptions | None = None,
    engine: Engine = "auto",
    seed: Seed = 0,
    json: Json = False,
    report: Report = None,
    overwrite: Overwrite = False,
) -> int:
    """Check that a learner reaches the fixed point that its settings imply.

    Parameters
    ----------
    steps
        Steps for each seed. Left out, the run is as long as it needs to be.
    seeds
        How many seeds are judged. A pass needs 44 or more.
    criterion
        What is judged: every value in the table, or what its greedy policy earns.
    tolerance
        The largest error allowed in any entry, or the largest loss of the policy. By default it follows the
        problem's scale.
    table
        Judge the last table, or its average over the second half of the run. Left out, it is the average,
        unless --steps is given and α fades.
    budget
        The most steps, over all seeds, that a run may be extended to.
    time_limit
        Truncate each episode after this many steps.
    order
        When the update is made: a name from `tdcheck list`, or the four phases.
    engine
        Both engines give the same bits; the compiled one is several hundred times faster.
    """
    experiment = Experiment(
        mdp,
        (learner or LearnerOptions()).learner(),
        gamma,
        order=order,
        timing=(timing or TimingOptions()).timing(),
        time_limit=time_limit,
    )
    with progress() as show:
        result = converge(
            experiment,
            steps=steps,
            seeds=seeds,
            seed=seed,
            engine=engine,
            criterion=criterion,
            tolerance=tolerance,
            table=table,
            budget=budget,
            progress=show,
        )
    return emit(result, _view(result), as_json=json, report=report)


def _view(result: Convergence) -> Iterator[RenderableType]:
    yield terminal.headline(result.verdict, result.summary)
    for note in result.notes:
        yield f"  {note.name}: {note.message}"
    yield terminal.table(["", "value"], [row for row in _evidence(result) if row[1] is not None])
    mdp = result.experiment.mdp
    ends = [label for label, terminal in zip(mdp.states, mdp.terminal, strict=True) if terminal]
    if ends:  # A misspelt label shows up here.
        yield f"Terminal states: {listed(ends[:SHOWN_ENDS], len(ends))}"
    if result.replay:
        yield f"Repeat with: {result.replay}"


def _evidence(result: Convergence) -> Iterator[tuple[str, object]]:
    yield "fixed point", result.limit
    yield "tolerance" if result.criterion == "values" else "loss allowed", result.tolerance
    yield "largest error", result.error
    if loss := result.loss:
        yield "the best policy earns", loss.optimal
        yield "the greedy policy loses", f"{loss.median:.3g} in the median seed, {loss.largest:.3g} at most"
    if result.rivals:
        nearest = min(result.rivals, key=lambda rival: rival.distance)
        yield "nearest wrong fixed point", f"{nearest.name}, {nearest.distance:.3g} away"
    if result.seeds:
        yield "table judged", "the average over the second half" if result.averaged else "the last"
    for name, value in result.settings.items():
        shown = "yes" if value is True else value
        yield name.replace("_", " "), f"{shown} (chosen)" if name in result.chosen else shown
    yield "engine", result.engine
