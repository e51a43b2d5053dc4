"""Replays the updates of the agent of an experiment, for the commands that judge where it converges."""

from functools import lru_cache

from checks.verdicts import Verdict
from checks.verification.api import verify_with
from checks.verification.catalog import Kind
from checks.verification.judge.explanation import EPISODE_ENDS, UPDATES
from checks.verification.options import MAX_ACTIONS, MAX_STATES, MIN_STATES, Options
from checks.verification.recorder import Program
from checks.verification.results import Finding, Judgement
from harness.experiment import Experiment
from mdps.errors import InputError

# An agent may have step sizes of its own, and may reach the same fixed point by another learner's target.
_LEFT_TO_THE_RUN = {"alpha-not-used", "no-step-size", "step-size-reversed", "below-floor"}
_ANOTHER_LEARNER = {"sarsa-target", "q-learning-target", "expected-sarsa-target", "other-learner"}


def replay_agent(experiment: Experiment, seed: int) -> tuple[Verdict, list[Finding]]:
    """Whether its updates are right at this discount, and the faults if they are surely not."""
    states, actions = experiment.seen.n_states, experiment.seen.n_actions
    shape = min(max(states, MIN_STATES + 1), MAX_STATES), min(max(actions, 2), MAX_ACTIONS)
    judged = _judged(experiment, shape, seed)
    if judged is None or not judged.settings:  # No rule came near, so it may be a sound method of its own.
        return Verdict.INCONCLUSIVE, []
    own = [found for found in judged.findings if found.check in (UPDATES, EPISODE_ENDS)]
    own = [found for found in own if found.name not in _LEFT_TO_THE_RUN]
    unsettled = _ANOTHER_LEARNER | {"reward-reshaped"}
    if not (experiment.given_time_limit or experiment.mdp.time_limit):
        unsettled |= {"time-limit-as-end"}
    faults = [found for found in own if found.kind is Kind.FAULT and found.name not in unsettled]
    if faults:
        return Verdict.FAIL, faults
    is_settled = not any(found.kind is Kind.DOUBT or found.name in unsettled for found in own)
    return Verdict.PASS if is_settled else Verdict.INCONCLUSIVE, []


def _judged(experiment: Experiment, shape: tuple[int, int], seed: int) -> Judgement | None:
    assert experiment.learner.agent
    try:
        program = Program.of(experiment.learner.agent, is_adapter=True)
        return _verified(program, experiment.rule.name, experiment.discount, shape, seed)
    except InputError:  # It may need its own MDP, or not travel to another process.
        return None


@lru_cache(maxsize=16)
def _verified(program: Program, learner: str, gamma: float, shape: tuple[int, int], seed: int) -> Judgement:
    """The program holds the agent's code and globals by value, so a change to either is verified afresh."""
    return verify_with(program, learner, Options(gamma=gamma, shape=shape, seed=seed)).learners[0]
