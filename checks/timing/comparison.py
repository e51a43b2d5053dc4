"""Run several settings on shared draws, and set what they earn beside the exact values."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

import mdps
from checks.convergence.check import converge
from checks.convergence.results import Convergence
from checks.statistics import RISK, Interval, mean_interval
from checks.timing.planning import allowances
from checks.timing.results import Comparison, Pace, Setting
from checks.timing.sameness import Pair
from checks.timing.settings import axes_of, labels, repeat, split, with_episodes
from checks.timing.values import (
    exact_value,
    learned_policies,
    measured_returns,
    true_mdp,
)
from checks.verdicts import Note, Progress, worst
from harness.experiment import Experiment
from harness.export import export_trace
from harness.runs import MAX_SEEDS, Engine, Result, engine_for, require_engine, run, why_simpy
from harness.trace import ARRIVALS
from mdps.arrays import Floats
from mdps.errors import InputError, require_count

SEEDS = 20  # for each setting; an interval is then about half a standard deviation either way
# By default: so many steps for each table entry, but within the least and the most.
STEPS = {"compiled": (1000, 10_000, 1_000_000), "simpy": (100, 2000, 20_000)}
BUDGET = {"compiled": 600_000_000, "simpy": 1_500_000}  # moves for each setting's convergence check
PACE_MOVES = 5000  # traced for each setting; gives the mean reaction to within a few percent
TRACE_STEPS = 200  # in an exported trace, which is for reading
# The options of `tdcheck timing` that reach the convergence check, and so all that its advice may name.
CHECK_OPTIONS = (
    "--alpha", "--epsilon", "--behavior", "--init", "--gamma", "--time-limit", "--random-starts",
    "--budget", "--tolerance",
)  # fmt: skip


def compare(
    experiments: Sequence[Experiment],
    *,
    steps: int | None = None,
    seeds: int = SEEDS,
    seed: int = 0,
    engine: Engine = "auto",
    check: bool = True,
    budget: int | None = None,
    tolerance: float | None = None,
    risk: float = RISK,
    progress: Progress | None = None,
) -> Comparison:
    """Compare each experiment with the first, over `seeds` runs of `steps` steps.

    With `check`, each is also judged by `converge`, to within `tolerance`, on its own seeds and for at most
    `budget` steps in all. The verdicts share `risk` among them, and so do the intervals of each kind.
    """
    timed, names = with_episodes(experiments), labels(experiments)
    engines = {require_engine(experiment, engine) for experiment in timed}
    if steps is None:
        an_entry, least, most = STEPS["simpy" if "simpy" in engines else "compiled"]
        steps = int(np.clip(an_entry * max(each.entries.sum() for each in timed), least, most))
    moves = require_count("steps", steps) * sum(each.timing.cycle or 1 for each in timed)
    total = 2 * moves * require_count("seeds", seeds, 2, MAX_SEEDS)  # to learn, and then to measure
    require_count("budget", 1 if budget is None else budget, 1, 10**18)
    if not check and (budget, tolerance) != (None, None):
        raise InputError("a budget and a tolerance are for the convergence check, which is turned off")
    if not 0 < risk < 1:
        raise InputError(f"risk must be between 0 and 1, not {risk!r}")
    protocol = _Protocol(steps, seeds, seed, engine_for(engine, total), risk / len(timed))
    (shared, varied), axes = split(timed), axes_of(timed)

    settings: list[Setting] = []
    returns = []
    for place, (given, experiment, name) in enumerate(zip(experiments, timed, names, strict=True)):
        if progress:
            progress(name, place / len(timed))
        result = run(experiment, steps, seeds=seeds, seed=seed, engine=protocol.engine)
        setting = protocol.setting(name, varied[place], result)
        returns.append(result.mean_return)
        if place == 0:
            first = result
        else:
            sameness = Pair((timed[0], experiment), (names[0], name), seed).sameness(first, result)
            difference = protocol.interval(result.mean_return - first.mean_return)
            setting = replace(setting, sameness=sameness, difference=difference)
        if check:
            setting = replace(setting, convergence=protocol.judge(given, engine, budget, tolerance))
        settings.append(setting)

    verdicts = [setting.verdict for setting in settings if setting.verdict is not None]
    differing = sum(not setting.sameness.same for setting in settings if setting.sameness)
    options = {"steps": steps, "seeds": seeds, "seed": seed, "budget": budget, "tolerance": tolerance}
    options["check"] = None if check else False
    return Comparison(
        _summary(settings, differing),
        not differing,
        worst(verdicts) if verdicts else None,
        tuple(settings),
        shared,
        tuple(axes[0]),
        steps,
        seeds,
        seed,
        1 - risk,
        repeat(experiments, **options),
        tuple(allowances(timed, axes, returns, risk)),
    )


def export_comparison(comparison: Comparison, path: str | os.PathLike[str], steps: int = TRACE_STEPS) -> None:
    """Write the start of each setting's trace. It is of the run with the first parting, and reaches it."""
    partings = (s.sameness.divergence for s in comparison.settings if s.sameness and s.sameness.divergence)
    number, needed = next(((parting.run, parting.step) for parting in partings), (0, 1))
    steps, runs = max(require_count("steps", steps), needed), range(number, number + 1)
    traced = {
        setting.label: run(setting.experiment, steps, seeds=runs, seed=comparison.seed, trace=True)
        for setting in comparison.settings
    }
    export_trace(traced, path, first_run=number)


def _work_per_step(experiment: Experiment) -> int:
    """In moves of the world, each of which takes about as long as an update."""
    return (experiment.timing.cycle or 1) + experiment.updates_per_step - 1


def _summary(settings: list[Setting], differing: int) -> str:
    first, *others = settings
    if len(others) != 1:
        return f"{differing} of the {len(others)} other settings differed from the first ({first.label})."
    (other,) = others
    if not differing:
        return f"{other.label} ran the same as {first.label}."
    gain = other.difference
    if gain is None or gain.low <= 0 <= gain.high:
        return f"{other.label} differs from {first.label}."
    amount = f"{abs(gain.mean):.3g} {'more' if gain.mean > 0 else 'less'}"
    return f"{other.label} differs from {first.label}, and earns {amount} an episode while learning."


@dataclass(frozen=True)
class _Protocol:
    """What every setting is measured with."""

    steps: int
    seeds: int
    seed: int
    engine: Engine
    risk: float

    def interval(self, samples: Floats) -> Interval | None:
        return mean_interval(samples, self.risk) if np.isfinite(samples).all() else None

    def judge(
        self, experiment: Experiment, engine: Engine, budget: int | None, tolerance: float | None
    ) -> Convergence:
        budget = budget or BUDGET[require_engine(experiment, engine)] // _work_per_step(experiment)
        return converge(
            experiment,
            seed=self.seed,
            engine=engine,
            tolerance=tolerance,
            risk=self.risk,
            budget=budget,
            options=CHECK_OPTIONS,
        )

    def setting(self, label: str, varied: dict[str, object], result: Result) -> Setting:
        experiment = result.experiment
        policies = learned_policies(result)
        measured, exact = np.full((2, self.seeds), np.nan)
        for policy, runs in policies:
            measured[runs] = measured_returns(experiment, policy, self.steps, runs, self.seed, self.engine)
        notes, optimal = [], np.nan
        if experiment.why_inexact is None:
            try:
                best = mdps.solve(true_mdp(experiment), experiment.discount)
                optimal = best.start_value
                for policy, runs in policies:
                    exact[runs] = exact_value(experiment, policy, best.probabilities)
            except InputError as error:
                which = "The best policy" if np.isnan(optimal) else "The policy that some run learned"
                notes.append(Note("no-exact-value", f"{which} has no exact value: {error}."))
        notes += _notes(result, self.engine, not policies, bool(np.isnan(measured).any()))
        return Setting(
            label,
            varied,
            experiment.reaction,
            self.pace(experiment),
            sameness=None,
            convergence=None,
            earned=self.interval(result.mean_return),
            difference=None,
            measured=self.interval(measured),
            exact=self.interval(exact),
            optimal=None if np.isnan(optimal) else optimal,
            loss=self.interval(optimal - exact),
            notes=tuple(notes),
            experiment=experiment,
        )

    def pace(self, experiment: Experiment) -> Pace:
        steps = int(np.clip(PACE_MOVES // (experiment.timing.cycle or 1), 1, self.steps))
        (trace,) = run(experiment, steps, seed=self.seed, trace=True).traces or ()
        counts = Counter(event.kind for event in trace)
        reactions = [event.duration for event in trace if event.kind in ARRIVALS]
        return Pace(
            counts["observe"] + counts["overrun"],
            sum(reactions) / len(reactions) if reactions else None,
            min(reactions, default=None),
            max(reactions, default=None),
            *(counts[kind] for kind in ("overrun", "overtaken", "drop", "overflow")),
        )


def _notes(result: Result, engine: Engine, diverged: bool, cut_short: bool) -> Iterator[Note]:
    if cause := result.experiment.why_inexact:
        yield Note("random-timing", f"There is no exact answer: {cause}.")
    own_rule = result.experiment.runs_user_code and result.experiment.learner.agent is None
    if own_rule and engine == "auto" and (reason := why_simpy(result.experiment)):
        yield Note("not-compiled", f"This ran in SimPy, which is far slower, because {reason}.")
    if result.experiment.random_starts:
        yield Note("random-starts", "The return while learning is from random starts, unlike the others.")
    if not result.episodes.all():
        yield Note("no-episode", "A run finished no episode, so it has no return. Raise --steps.")
    if diverged:
        yield Note("diverged", "A table is no longer finite, so there is no learned policy to value.")
    elif cut_short:
        yield Note("long-episodes", "A learned policy ends too few episodes to be measured. Raise --steps.")
