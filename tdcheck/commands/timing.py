"""`tdcheck timing`"""

from typing import Annotated

from cyclopts import Parameter

import mdps
from checks.timing.comparison import SEEDS, TRACE_STEPS, compare, export_comparison
from checks.timing.search import FILE, TRIES, find_difference
from checks.timing.settings import grid, with_counterpart
from harness.experiment import Experiment
from harness.export import writer_for
from harness.runs import Engine
from mdps.errors import InputError, require_count
from mdps.sources import writer_for as mdp_writer_for
from tdcheck.commands.timing_views import comparison_view, search_view
from tdcheck.options import Destination, Gamma, Json, Overwrite, Report, Seed, Source
from tdcheck.output import STATUS, emit, progress
from tdcheck.settings import Axes, BaseLearnerOptions, ParameterAxes


def command(
    mdp: Source | None = None,
    /,
    *,
    gamma: Gamma = 0.95,
    learner: BaseLearnerOptions | None = None,
    parameters: ParameterAxes | None = None,
    axes: Axes | None = None,
    time_limit: int | None = None,
    steps: int | None = None,
    seeds: int | None = None,
    check: bool = True,
    budget: int | None = None,
    tolerance: float | None = None,
    engine: Engine = "auto",
    trace: Destination = None,
    trace_steps: int = TRACE_STEPS,
    search: Annotated[bool, Parameter(negative="", group="Search")] = False,
    tries: Annotated[int, Parameter(group="Search")] = TRIES,
    self_loops: Annotated[bool, Parameter(group="Search")] = True,
    save: Destination = None,
    seed: Seed = 0,
    json: Json = False,
    report: Report = None,
    overwrite: Overwrite = False,
) -> int:
    """Compare update orders, costs and delays on shared random draws.

    Several values give their grid, and each setting is compared with the first. A lone order is compared with
    the textbook's, and the textbook's with act-first. That settings differ is a finding: the exit status is
    that of their convergence checks.

    Parameters
    ----------
    time_limit
        Truncate each episode after this many steps.
    steps
        Steps for each seed.
    seeds
        How many runs each setting gets.
    check
        Judge whether each setting reaches its fixed point.
    budget
        The most steps, over all seeds, for each setting's convergence check.
    tolerance
        How near to its fixed point each entry must come; by default, as `tdcheck converge` chooses.
    engine
        Both engines give the same bits; the compiled one is several hundred times faster.
    trace
        Write each setting's events: .jsonl for JSON Lines, .json for Perfetto.
    trace_steps
        How many steps the trace has, at least.
    search
        Look for the smallest MDP and seed on which two settings differ. It needs no MDP.
    tries
        How many MDPs of each size and kind the search tries.
    self_loops
        Whether those MDPs may lead from a state to itself.
    save
        Write the MDP that the search finds.
    """
    if mdp is None and not search:
        raise InputError("name an MDP, as in `tdcheck timing emergency-stop`, or use --search")
    if search and trace:
        raise InputError("--trace does not go with --search; add it to the command that the search prints")
    if not search and (save or tries != TRIES or not self_loops):
        raise InputError("--save, --tries and --no-self-loops go with --search")
    if trace:
        writer_for(trace)
        require_count("trace-steps", trace_steps)
    if save:
        mdp_writer_for(save)
    base = Experiment(
        mdp or "garnet", (learner or BaseLearnerOptions()).learner(), gamma, time_limit=time_limit
    )
    values = {name: given for name, given in vars(axes or Axes()).items() if given}
    experiments = with_counterpart(grid(base, **(parameters or ParameterAxes()).values(), **values))
    lengths = {name: value for name, value in (("steps", steps), ("seeds", seeds)) if value is not None}

    if search:
        if len(experiments) != 2:
            raise InputError(f"a search takes two settings, but these options give {len(experiments)}")
        with progress() as show:
            found = find_difference(
                experiments[0],
                experiments[1],
                **lengths,
                tries=tries,
                seed=seed,
                self_loops=self_loops,
                file=str(save or FILE),
                progress=show,
            )
        if save and found.mdp:
            mdps.save(found.mdp, save)
        return emit(found, search_view(found, mdp, saved=bool(save)), as_json=json, report=report)

    with progress() as show:
        result = compare(
            experiments,
            steps=steps,
            seeds=lengths.get("seeds", SEEDS),
            seed=seed,
            engine=engine,
            check=check,
            budget=budget,
            tolerance=tolerance,
            progress=show,
        )
        if trace:
            export_comparison(result, trace, trace_steps)
    emit(result, comparison_view(result), as_json=json, report=report)
    return 0 if result.correct is None else STATUS[result.correct]
