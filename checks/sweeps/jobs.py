"""One cell, in a form that any worker can run without the experiment's files."""

from dataclasses import dataclass

from checks.sweeps.code import Code
from checks.sweeps.keys import LEARNER, TIMING, Settings
from harness.custom import learner_named
from harness.experiment import Experiment
from harness.timing import Timing
from mdps.arrays import Floats
from mdps.errors import look_up
from mdps.model import MDP


@dataclass(frozen=True, eq=False)
class Job:
    settings: Settings
    mdp: MDP
    policies: dict[str, Floats]
    """Those that were read from files, by their key."""
    code: Code | None
    inputs: str
    """A digest of the MDP, the policies and the code."""

    @property
    def first_action(self) -> int | None:
        """The action whose share of the episodes' beginnings is measured."""
        if (label := self.settings["first_action"]) is None:
            return None
        return look_up("action", label, {name: action for action, name in enumerate(self.mdp.actions)})

    def experiment(self) -> Experiment:
        """With code of the user's, make and run it inside `code.afresh`."""
        settings: Settings = self.settings | self.policies
        agent = self.code.reference if self.code else settings["agent"]
        return Experiment(
            self.mdp,
            learner_named(agent, settings["as"], **{key: settings[key] for key in LEARNER}),
            settings["gamma"],
            order=settings["order"],
            timing=Timing(
                **{name: settings[key] for key, name in TIMING.items() if settings[key] is not None}
            ),
            time_limit=settings["time_limit"],
        )
