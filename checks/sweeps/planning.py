"""Load what a grid names and try every cell's settings, before any work starts."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import mdps
from checks.digests import digest, mdp_digest
from checks.sweeps.code import Code, afresh, in_host
from checks.sweeps.grid import SettingsGrid
from checks.sweeps.jobs import Job
from checks.sweeps.keys import Settings
from checks.sweeps.versions import versions
from checks.verdicts import Progress
from harness.episodes import likely_length
from harness.experiment import Experiment
from harness.policies import POLICIES
from harness.runs import Engine, engine_for, require_engine
from mdps.arrays import Floats
from mdps.errors import InputError, listing, unknown, within
from mdps.model import MDP
from mdps.names import split_options
from mdps.usercode import load_object
from tdcheck_host.errors import CannotRun

_NO_EFFECT = "label", "seeds"  # on any one run
_POLICY_KINDS = {word.partition(":")[0] for word in POLICIES}


@dataclass(frozen=True, eq=False)
class Planned:
    """A cell with a job to do, or with the reason why it is impossible."""

    settings: Settings
    """As given, with the learner's defaults filled in."""
    job: Job | None = None
    key: str = ""
    """A digest of everything that its results depend on."""
    engine: Engine = "auto"
    states: int = 0
    """Of the MDP that is solved for it."""
    likely_steps: int = 0
    """Of each run; a guess if it is counted in episodes."""
    reason: str | None = None

    @property
    def runs_code(self) -> bool:
        """An MDP that is code does not count: it is built again each time, and `key` has its digest."""
        return bool(self.job and self.job.code)


def plan(grid: SettingsGrid, folder: Path, allow_code: bool, progress: Progress | None) -> list[Planned]:
    """Refuse the grid if one of its values is impossible in every cell that has it."""
    sources = {source: _located(source, folder) for source in grid.values("mdp")}
    agents = {agent: agent for agent in grid.values("agent") if ":" in agent}
    scripts = {given: text for given, text in sources.items() if isinstance(text, str) and _is_code(text)}
    if not (named := agents | scripts):
        return _plan(grid, folder, progress)
    if not allow_code:
        raise InputError(
            f"this experiment would run the code in {', '.join(named)}; "
            "if you trust it, pass --allow-code (in Python, allow_code=True)"
        )
    files = [Code.at(reference, folder).file for reference in named.values() if _is_script(reference)]
    try:
        cells = in_host(files, _plan, grid, folder, None)
    except CannotRun as error:
        raise InputError(str(error)) from None
    if progress:
        progress("checking the settings", 1)
    return cells


def _plan(grid: SettingsGrid, folder: Path, progress: Progress | None) -> list[Planned]:
    inputs = _Inputs(grid, folder)
    cells: dict[tuple[object, ...], Planned] = {}
    reasons: dict[tuple[int, int], Counter[str | None]] = defaultdict(Counter)
    for number, (places, settings) in enumerate(grid.cells()):
        if (same := tuple(settings.values())) not in cells:  # a repeat would count its seeds twice
            cells[same] = _planned(settings, inputs)
        for choice in list(enumerate(places)) or [(0, 0)]:
            reasons[choice][cells[same].reason] += 1
        if progress:
            progress("checking the settings", number / grid.size)
    if faults := list(dict.fromkeys(_faults(grid, reasons))):
        raise listing(faults, len(faults))
    return _with_engines(list(cells.values()))


def _faults(grid: SettingsGrid, reasons: dict[tuple[int, int], Counter[str | None]]) -> Iterator[str]:
    axes, hopeless = list(grid.axes.values()), all(None not in found for found in reasons.values())
    for (axis, place), found in reasons.items():
        if None not in found:
            reason = str(found.most_common(1)[0][0])
            if hopeless:
                yield reason
            else:
                choice = ", ".join(f"{key} = {value!r}" for key, value in axes[axis][place].items())
                yield f"no cell with {choice} can run: {reason}"


def _planned(settings: Settings, inputs: "_Inputs") -> Planned:
    source = settings["mdp"]
    shown = settings | {"mdp": source.name if isinstance(source, MDP) else source}
    try:
        job = inputs.job(source, shown)
        with afresh() if job.code else nullcontext():
            experiment = job.experiment()
        engine = require_engine(experiment, settings["engine"])
        _require_episodes(job, experiment)
    except InputError as error:
        return Planned(shown, reason=str(error))
    effective = [item for item in shown.items() if item[0] not in _NO_EFFECT]
    key = digest(effective, job.inputs, versions())
    states = (experiment.delayed.mdp if experiment.timing.cycle else experiment.mdp).n_states
    behavior, policy = experiment.policy_words
    in_force = {
        "alpha": str(experiment.alpha),
        "time_limit": experiment.time_limit,
        "behavior": behavior if shown["epsilon"] is None else None,
        "policy": policy,
        **experiment.parameters,
    }
    return Planned(
        shown | {name: value for name, value in in_force.items() if shown[name] is None},
        job,
        key,
        engine,
        states,
        settings["steps"] or settings["episodes"] * likely_length(experiment),
    )


def _require_episodes(job: Job, experiment: Experiment) -> None:
    if job.settings["episodes"] and experiment.time_limit is None and not job.mdp.terminated.any():
        raise InputError(f"no episode of {job.settings['mdp']} ever ends; give a time-limit")
    job.first_action  # noqa: B018  # refuses a label that this MDP lacks


def _with_engines(cells: list[Planned]) -> list[Planned]:
    """A learner is compiled once for all its cells, so their steps count together."""
    steps = Counter[str]()
    for cell in cells:
        if cell.engine == "compiled":
            steps[cell.settings["agent"]] += cell.likely_steps * cell.settings["seeds"]
    return [
        replace(cell, engine="simpy")
        if cell.job and engine_for(cell.settings["engine"], steps[cell.settings["agent"]]) == "simpy"
        else cell
        for cell in cells
    ]


def _is_script(source: str) -> bool:
    return bool(re.search(r"\.(py|ipynb):[\w.]+$", source, re.IGNORECASE))


def _is_gym(source: str) -> bool:
    return source.lower().startswith("gym:")


def _is_code(source: str) -> bool:
    """Gymnasium imports the module in `gym:MODULE:ID`."""
    return _is_script(source) or (_is_gym(source) and ":" in split_options(source[len("gym:") :])[0])


def _located(source: str | MDP, folder: Path) -> str | MDP:
    """Exactly what `mdps.load` will read, since tidying a path can turn it into FILE.py:NAME."""
    if isinstance(source, MDP) or _is_gym(source) or not re.search(r"[./\\]", split_options(source)[0]):
        return source
    return str(_path(source, folder)).strip()


def _path(name: str, folder: Path) -> Path:
    return folder / os.path.expanduser(name)  # noqa: PTH111  # which leaves an unknown ~name alone


class _Inputs:
    """Each MDP, policy file and script, read once."""

    def __init__(self, grid: SettingsGrid, folder: Path) -> None:
        self._folder = folder
        with within("agent"):
            self._code = {agent: self._loaded(agent) for agent in grid.values("agent") if ":" in agent}
        with within("mdp"):
            self._mdps = {source: self._mdp(_located(source, folder)) for source in grid.values("mdp")}
        self._digests = {source: mdp_digest(mdp) for source, mdp in self._mdps.items()}
        self._policies: dict[tuple[MDP, str], Floats] = {}

    def _loaded(self, agent: str) -> Code:
        code = Code.at(agent, self._folder)
        with afresh():
            load_object(code.reference)
        return code

    def _mdp(self, source: str | MDP) -> MDP:
        with afresh() if isinstance(source, str) and _is_script(source) else nullcontext():
            return mdps.load(source)

    def _policy(self, mdp: MDP, key: str, name: str) -> Floats:
        if (mdp, name) not in self._policies:
            path, is_word = _path(name, self._folder), not re.search(r"[./\\]", name.partition(":")[0])
            if is_word and not os.path.exists(path):  # noqa: PTH110  # which never raises
                raise unknown(key, name, POLICIES)
            self._policies[mdp, name] = mdps.load_policy(mdp, path)
        return self._policies[mdp, name]

    def job(self, source: str | MDP, settings: Settings) -> Job:
        mdp, code = self._mdps[source], self._code.get(settings["agent"])
        policies = {
            key: self._policy(mdp, key, word)
            for key in ("policy", "behavior")
            if (word := settings[key])
            and word.partition(":")[0].strip().lower().replace("_", "-") not in _POLICY_KINDS
        }
        # Action labels matter because `idle` is one.
        parts = (
            self._digests[source],
            mdp.actions,
            mdp.time_limit,
            code and code.digest,
            *policies.values(),
        )
        return Job(settings, mdp, policies, code, digest(*parts))
