"""What a user's agent is told, and where it runs."""

import copy
import os
import pickle
import threading

import numpy as np
import psutil
import pytest

import mdps
from examples.converge.my_learners import QLearner
from harness import Experiment, Learner, Runs, Timing, Transition, run
from harness.engines.simpy import parallel
from mdps import InputError


def told(timing, **settings):
    """The setup and the steps of an agent on the emergency stop."""
    heard = []

    class Listening(QLearner):
        def __init__(self, setup):
            super().__init__(setup)
            heard.append(setup)

        def update(self, step):
            heard.append(step)

    learner = Learner(**{"rule": "q-learning"} | settings, agent=Listening)
    result = run(Experiment("emergency-stop", learner, 0.9, timing=timing), 300, trace=True)
    return heard[0], heard[1:], result.traces[0]


def test_an_agent_is_told_the_cycle_the_labels_and_its_parameters():
    setup, *_ = told(Timing(cycle=3, blind=True), rule="n-step-sarsa", n=7)
    world = mdps.load("emergency-stop")
    assert (setup.cycle, setup.states, setup.actions) == (3, world.states, world.actions)
    assert setup.parameters == {"n": 7}


def test_after_an_overrun_an_agent_is_told_the_longer_time_and_the_smaller_discount():
    _, steps, trace = told(Timing(cycle=2, update="poisson(3)"))
    going_on = [step for step in steps if not step.terminated]
    assert {step.ticks for step in going_on} > {2, 4}
    assert [step.discount for step in going_on] == pytest.approx([0.9**step.ticks for step in going_on])
    finished = sum(step.terminated for step in steps)
    last = max(place for place, step in enumerate(steps) if step.terminated)
    moves = sum(event.kind == "move" and event.episode <= finished for event in trace)
    assert sum(step.ticks for step in steps[: last + 1]) == moves


def test_a_transition_is_still_a_tuple_of_seven():
    step = Transition(0, 1, 2.0, 3, -1, False, truncated=True, discount=0.5, ticks=4)
    assert step == Transition(*step) == (0, 1, 2.0, 3, -1, False, True)
    assert Transition(*step).discount is None
    for twin in (copy.copy(step), pickle.loads(pickle.dumps(step)), step._replace(reward=2.0)):
        assert (twin, twin.discount, twin.ticks) == (step, 0.5, 4)


@pytest.mark.parametrize("order", ["textbook", "act-first", "after-next-choice", "episode-end"])
@pytest.mark.parametrize("timing", [Timing(), Timing(cycle=3, update=1), Timing(queue=2, update=2)])
def test_an_agent_learns_the_same_with_and_without_the_event_loop(order, timing):
    experiment = Experiment("garnet", Learner("q-learning", agent=QLearner), 0.9, order=order, timing=timing)
    plain, traced = (run(experiment, 150, trace=trace) for trace in (False, True))
    assert plain.tables.tobytes() == traced.tables.tobytes()
    assert plain.total_return == traced.total_return


def staged(agent, workers):
    runs = Runs(Experiment("garnet", Learner("q-learning", agent=agent), 0.9), seeds=3, workers=workers)
    for steps in (50, 400, 7):
        runs.advance(steps)
    return runs


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(parallel, "WORTH_PROCESSES", 1000)


@pytest.mark.slow
def test_seeds_move_to_other_processes_without_changing_a_bit_and_those_end_with_the_run(eager):
    class Placed(QLearner):
        def table(self):
            return np.full((4, 2), os.getpid())

    alone, spread = (staged(QLearner, workers).result() for workers in (1, 2))
    for name in ("tables", "visits", "total_return"):
        assert getattr(alone, name).tobytes() == getattr(spread, name).tobytes()
    processes = set(staged(Placed, 2).tables().ravel().astype(int).tolist())
    assert len(processes - {os.getpid()}) == 2
    assert not any(map(psutil.pid_exists, processes))


def test_an_agent_that_cannot_be_sent_runs_here(eager):
    lock = threading.Lock()

    class Locked(QLearner):
        def update(self, step):
            with lock:
                super().update(step)

    assert staged(Locked, 2).tables().tobytes() == staged(QLearner, 1).tables().tobytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (lambda: 1 / 0, r"ZeroDivisionError at .*test_agents.py, line \d+"),
        (lambda: os._exit(9), "worker process died"),
    ],
)
def test_a_failure_in_a_worker_is_a_clear_error(failure, message, eager):
    class Failing(QLearner):
        updates = 0

        def update(self, step):
            self.updates += 1
            if self.updates > 100:
                failure()

    with pytest.raises(InputError, match=message):
        staged(Failing, 2)
