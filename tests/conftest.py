import json
from dataclasses import replace
from typing import NamedTuple

import gymnasium as gym
import pytest
from hypothesis import HealthCheck, Phase, settings

from tdcheck.cli import main

settings.register_profile(
    "tdcheck",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
    phases=[Phase.explicit, Phase.generate, Phase.shrink],  # explaining traces Numba's compiler for minutes
)
settings.load_profile("tdcheck")


def pytest_configure():
    """The lower bounds are tested on a Gymnasium that has these two environments under earlier numbers."""
    for name, earlier in {"CliffWalking-v1": "CliffWalking-v0", "Taxi-v4": "Taxi-v3"}.items():
        if name not in gym.registry:
            gym.registry[name] = replace(gym.registry[earlier], id=name)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cli(capfd, monkeypatch):
    """Run the command line in this process. A crash raises, so it cannot pass for a clean refusal."""
    monkeypatch.setenv("TDCHECK_DEBUG", "1")
    monkeypatch.setenv("COLUMNS", "120")

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capfd.readouterr())

    return run
