"""The earlier names of `checks.repeat`."""

from checks.repeat import repeat_command
from checks.repeat import settings_of as settings_of
from harness.experiment import Experiment


def replay_command(command: str, experiment: Experiment, **options: object) -> str:
    return repeat_command(command, experiment, **options) or f"tdcheck {command} mdp"
