"""The three rows of the table of DP backups and TD updates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import mdps
from checks.claims.claim import Case, answer, say, undiscounted
from checks.claims.exact import ROUNDING, equal
from checks.claims.problems import GENERATED, dense, generated
from checks.claims.results import Correspondence, Evidence
from checks.claims.statistical import agrees, reaches
from checks.drift import mean_targets
from checks.limits import Limit
from harness.experiment import Experiment
from harness.policies import Fixed
from harness.rules import Aim
from harness.runs import run
from mdps.arrays import Floats

SWEEPS = 120  # γ to this power is below rounding
SEEDS, STEPS, TOLERANCE = 24, 1200, 0.15  # The intervals are then under half the tolerance.
STILL = 2.0**-30  # a step size that leaves the table in place, yet adds up the targets to seven digits


@dataclass(frozen=True)
class Row:
    rule: str
    backup: str
    entry: str
    dp: str
    td: str

    def backed_up(self, experiment: Experiment, table: Floats) -> Floats:
        backup: Callable[..., Floats] = getattr(mdps, self.backup)
        assert isinstance(experiment.policy, Fixed)
        policy = [] if experiment.rule.aim is Aim.OPTIMAL else [experiment.policy.probabilities]
        return backup(experiment.mdp, table, *policy, experiment.gamma)

    def averaged(self, statement: str, experiment: Experiment, seed: int) -> Evidence:
        rng, tables = np.random.default_rng(seed), []
        for mdp in experiment.mdp, *generated(seed):
            policy = rng.dirichlet(np.ones(mdp.n_actions), mdp.n_states)
            trial = experiment.changed(mdp=mdp, gamma=rng.uniform(0.5, 1), behavior=policy)
            table = rng.uniform(-10, 10, trial.entries.shape)
            tables.append((mean_targets(trial, table), self.backed_up(trial, table)))
        where = f"for random tables, policies and γ on {experiment.mdp.name} and {GENERATED} generated MDPs"
        return equal(statement, tables, ROUNDING, where)

    def sampled(self, statement: str, experiment: Experiment, seed: int) -> Evidence:
        table = np.random.default_rng(seed).uniform(-1, 1, experiment.entries.shape)
        result = run(
            experiment.changed(alpha=STILL, init=table), STEPS, seeds=SEEDS, seed=seed, engine="simpy"
        )
        targets = table + (result.tables - table) / (STILL * result.visits)
        return agrees(statement, targets, self.backed_up(experiment, table), TOLERANCE, result)

    def argue(self, seed: int) -> Case:
        experiment = dense(self.rule, behavior="optimal:0.7")
        table = np.zeros(experiment.entries.shape)
        for _ in range(SWEEPS):
            table = self.backed_up(experiment, table)
        exact = self.averaged("The agent's update, averaged exactly, is the DP backup", experiment, seed)
        sampled = self.sampled("Targets sampled in the event loop average to the backup", experiment, seed)
        ends = reaches(
            "The agent ends at the backup's fixed point",
            experiment,
            seed,
            end=Limit("the DP fixed point", table),
        )

        faulty = experiment.changed(rule=undiscounted(self.rule))
        return Case(
            [exact, sampled, ends],
            [self.averaged("The target has no γ", faulty, seed)],
            [
                answer(
                    f"Is {self.entry} ⇐ {self.td} a one-step sample of the backup {self.dp}?",
                    say(
                        exact, sampled, yes="yes: its mean is the backup", no="no: its mean is not the backup"
                    ),
                    say(ends, yes="both reach the same fixed point", no="their fixed points differ"),
                )
            ],
            Correspondence(self.entry, self.dp, self.td, exact.value, sampled.value, ends.value),
        )


V = Row("td0-v", "backup_v", "v(s)", "E[R + γ v(S') | s]", "r + γ v(s')")
Q = Row("td0-q", "backup_q", "q(s, a)", "E[R + γ q(S', A') | s, a]", "r + γ q(s', a')")
MAX = Row("q-learning", "backup_max", "q(s, a)", "E[R + γ max q(S', ·) | s, a]", "r + γ max q(s', ·)")
