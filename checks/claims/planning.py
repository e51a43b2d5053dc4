"""What planning gains in steps, and what it costs once an update takes time."""

from itertools import pairwise

from checks.claims.claim import Case, answer, say
from checks.claims.exact import same
from checks.claims.problems import EPSILON, dense, grid, load
from checks.claims.results import Evidence
from checks.claims.statistical import SEEDS, reaches, sample, usually
from harness.episodes import Episodes, run_episodes
from harness.experiment import Experiment
from harness.learner import Learner
from harness.timing import Timing

MAZE_PLANNING, MAZE_EPISODES = (0, 5, 50), 30  # after figure 8.2 of Sutton and Barto (2018)

# A step's updates come before its action, so each planning update delays an emergency stop by a tick.
STOP, CYCLE, CYCLES = "emergency-stop", 6, 1000
LITTLE, MUCH = 1, CYCLE - 1  # the second fills the cycle
SLOW_ALPHA = 0.02  # so that learning takes a good part of the run, and planning has something to gain
NOTICEABLE = 0.1  # of return; with free updates the two differ by less, and either way
STOP_TIME_LIMIT = 20  # cycles, by when the discount is below 10⁻⁵


def _maze(planning: int, seed: int) -> Episodes:
    experiment = Experiment(
        load("dyna-maze"), Learner("dyna-q", alpha=0.1, epsilon=0.1, planning=planning), 0.95
    )
    return run_episodes(experiment, MAZE_EPISODES, seeds=SEEDS, seed=seed, engine="compiled")


def _needs_fewer_steps(statement: str, more: Episodes, less: Episodes, seed: int) -> Evidence:
    # The first episode is a random walk, as there is nothing to plan with until the goal has been seen.
    quick, slow = (episodes.lengths[:, 1:].sum(axis=1) for episodes in (more, less))
    detail = (
        f"episodes 2 to {MAZE_EPISODES} of the maze take {quick.mean():,.0f} steps against {slow.mean():,.0f}"
    )
    return usually(statement, quick < slow, detail, [more.result, less.result], seed, share=0.5)


def _earns_less(statement: str, update_cost: int, seed: int) -> Evidence:
    learner = Learner("dyna-q", alpha=SLOW_ALPHA, epsilon=0.1, planning=LITTLE)
    timing = Timing(cycle=CYCLE, update=update_cost)
    experiment = Experiment(load(STOP), learner, 0.9, timing=timing, time_limit=STOP_TIME_LIMIT)
    runs = [sample(experiment.changed(planning=k), CYCLES, seed, returns=True) for k in (MUCH, LITTLE)]
    much, little = (result.mean_return for result in runs)
    detail = f"an episode of {STOP} returns {much.mean():.3g} against {little.mean():.3g}"
    return usually(statement, much < little - NOTICEABLE, detail, runs, seed, share=0.5)


def planning_deadline(seed: int) -> Case:
    sides = {"Dyna-Q": grid("dyna-q").changed(planning=0), "Q-learning": grid("q-learning")}
    none = same("With no planning, Dyna-Q is Q-learning", sides, seed)
    ends = reaches("With planning, it still reaches q*", dense("dyna-q", epsilon=EPSILON), seed)
    mazes = {k: _maze(k, seed) for k in MAZE_PLANNING}
    fewer = [
        _needs_fewer_steps(
            f"{more} planning updates need fewer steps than {less}", mazes[more], mazes[less], seed
        )
        for less, more in pairwise(MAZE_PLANNING)
    ]
    late = _earns_less(
        f"At a tick an update, {MUCH} planning updates earn clearly less than {LITTLE}", 1, seed
    )
    return Case(
        [none, ends, *fewer, late],
        [
            _needs_fewer_steps("The two learners are swapped", mazes[0], mazes[5], seed),
            _earns_less("Updates take no time", 0, seed),
        ],
        [
            answer(
                "Is more planning always better?",
                "in steps: " + say(*fewer, yes="yes, it needs fewer", no="no, it does not need fewer"),
                "once updates cost ticks: "
                + say(late, yes="no, past some number it earns less", no="it still earns no less"),
            )
        ],
    )
