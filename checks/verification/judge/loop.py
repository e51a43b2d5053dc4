"""Checks a learner's loop: when it steps, when it resets, and whose entry it then writes."""

from collections.abc import Iterator

from checks.verification.catalog import Kind, assumption, fault, variant
from checks.verification.judge.explanation import UPDATES, example_title, narrated
from checks.verification.judge.history import History
from checks.verification.judge.recording import Ending, Episode, Step, Stretch
from checks.verification.results import Example, Finding, Place, finding

LOOP = "loop"

STATE_NOT_ADVANCED = fault(
    "state-not-advanced", LOOP, "The state is never advanced.", "Set state = next_state after each step."
)
ONE_STEP_EPISODES = fault(
    "one-step-episodes", LOOP, "Every episode is left after its first step.", "Go on until it ends."
)
STEP_AFTER_END = fault(
    "step-after-end", LOOP, "step is called after the episode has terminated.", "Call reset once it ends."
)
SAME_SEED = fault(
    "same-seed-every-episode",
    LOOP,
    "Every episode is reset with the same seed, so chance always falls the same way.",
    "Pass the seed to the first reset only.",
)
SHARED_ROW = fault(
    "shared-row", UPDATES, "All states share one row.", "Make a new row for each state; [row] * n does not."
)
WRONG_ENTRY = fault(
    "wrong-entry",
    UPDATES,
    "The update is written to another entry than that of the step's state and action.",
    "Update q[state, action], for the state that the action was taken in, before you advance either.",
)
LEARNING_STOPS = fault(
    "learning-stops",
    UPDATES,
    "The table stops learning after its first few updates.",
    "Use every episode. For first visits, look only at this episode's earlier steps: states[:t].",
)
TIME_LIMIT_IGNORED = assumption(
    "time-limit-ignored",
    LOOP,
    "The code steps on past a time limit. It assumes that every episode terminates.",
    "Leave the loop on terminated or truncated.",
)
OWN_STEP_CAP = variant("own-step-cap", LOOP, "The code stops an episode at a step cap of its own.")
SEEDS_ONCE = variant("seeds-once", LOOP, "The environment is seeded once.")

_FEWEST = 10  # episodes or steps, for a pattern to be more than chance


def check_loop(stretch: Stretch, episodes: list[Episode]) -> Iterator[Finding]:
    world, steps = episodes[0].world, [step for episode in episodes for step in episode.steps]
    left = [episode for episode in episodes if episode.steps[-1].ending is Ending.LEFT]
    if world.is_gym and len(left) >= _FEWEST and all(len(episode.steps) == 1 for episode in episodes):
        yield finding(ONE_STEP_EPISODES, place=_place(steps[0]))
    yield from _after_the_end(episodes)
    yield from _seeding(stretch, episodes)
    has_limit = world.is_probe or world.time_limit is not None
    if has_limit and any(step.truncated and not step.terminated and not step.ending for step in steps[:-1]):
        yield finding(TIME_LIMIT_IGNORED, place=_place(steps[0]))
    if any(step.ending is Ending.OWN_CAP for step in steps):
        yield finding(OWN_STEP_CAP)


def _place(step: Step) -> Place | None:
    return step.line.place if step.line else None


def _after_the_end(episodes: list[Episode]) -> Iterator[Finding]:
    pairs = [
        (step, following)
        for episode in episodes
        for step, following in zip(episode.steps, episode.steps[1:], strict=False)
        if step.terminated and not (step.is_forced or step.is_borrowed) and episode.world.is_gym
    ]
    if not pairs:
        return
    absorbs = all(
        after.terminated and after.next_state == step.next_state and not after.reward for step, after in pairs
    )
    if absorbs and not episodes[0].world.is_probe:
        excuse = "That is harmless here, since the end absorbs with reward 0."
        yield finding(STEP_AFTER_END, excuse, place=_place(pairs[0][1]), kind=Kind.ASSUMPTION)
    else:
        yield finding(STEP_AFTER_END, place=_place(pairs[0][1]))


def _seeding(stretch: Stretch, episodes: list[Episode]) -> Iterator[Finding]:
    world, seeds = episodes[0].world, [episode.seed for episode in episodes]
    if len(seeds) >= _FEWEST and seeds[0] is not None and len(set(seeds)) == 1:
        place = episodes[0].line.place if episodes[0].line else None
        if world.is_probe or world.moves_by_chance or world.starts_by_chance:
            yield finding(SAME_SEED, place=place)
        else:
            yield finding(
                SAME_SEED, "That is harmless only where nothing is random.", place=place, kind=Kind.ASSUMPTION
            )
    elif stretch.seeded_resets == 1:
        yield finding(SEEDS_ONCE)


def stopped_learning(stretch: Stretch, learned_from: list[Episode]) -> Finding | None:
    """The loop over episodes went on and on, with rewards that no table could already have known."""
    first, last = learned_from[0].steps[0], learned_from[-1].steps[-1]
    if not (first.outer_loop or learned_from[0].world.is_probe):
        return None
    later = [
        episode
        for episode in stretch.episodes
        if (episode.steps[0].line, episode.steps[0].outer_loop) == (first.line, first.outer_loop)
        if episode.steps[0].time > last.time and not all(step.has_real_reward for step in episode.steps)
    ]
    writers = {write.line for episode in learned_from for step in episode.steps for write in step.writes}
    serves_another = any(
        w.table and w.line in writers and w.changes[0].old for e in later for w in e.steps[-1].writes
    )
    if len(later) < 3 * max(_FEWEST, len(learned_from)) or serves_another:
        return None
    return finding(
        LEARNING_STOPS,
        f"It learned from {len(learned_from)} early episodes, and from none of the next {len(later)}.",
    )


def misplaced_writes(history: History) -> Finding | None:
    """The fault of a table that moves after each step, but not at that step's entry."""
    later = [visit for visit in history.visits if visit.before and history.moves_after(visit)]
    if sum(visit.after is not None for visit in later) < _FEWEST or not history.has_world:
        return None
    moves = {visit: history.moves_after(visit) for visit in later}
    firsts = {visit: episode[0] for episode in history.episodes for visit in episode}
    elsewhere = [visit for visit in later if visit.step.state != firsts[visit].step.state]
    is_single = all(len({move.cell for move in own}) == 1 for own in moves.values())
    first_rows = {
        visit: {move.cell[0] for move in history.moves_after(first)} or {first.row or ()}
        for visit, first in firsts.items()
    }
    if _shares_one_row(history):
        entry, shown = SHARED_ROW, max(later, key=lambda visit: len(moves[visit]) > 1)
    elif not is_single or len(elsewhere) < _FEWEST:
        return None
    elif all(moves[visit][0].cell[0] in first_rows[visit] for visit in later) and (
        len(history.live_rows) > 3 or all(first.row in (first.step.state, None) for first in firsts.values())
    ):
        entry, shown = STATE_NOT_ADVANCED, elsewhere[0]
    elif history.is_direct and history.world.is_gym and _is_at_neighbour(history):
        entry, shown = WRONG_ENTRY, next(visit for visit in later if moves[visit][0].cell != visit.cell)
    else:
        return None
    written = [
        f"{history.values.name(move.cell)} went from {move.old:.6g} to {move.new:.6g}"
        for move in moves[shown][:3]
    ]
    line = moves[shown][0].write.line
    example = Example(example_title(history, [shown]), (narrated(shown), *written))
    return finding(entry, example=example, place=line.place if line else None)


def _shares_one_row(history: History) -> bool:
    several = [own for visit in history.visits if len(own := history.moves_after(visit)) > 1]
    is_same = [len({(move.old, move.new) for move in own}) == 1 for own in several]
    moving = sum(bool(history.moves_after(visit)) for visit in history.visits)
    return len(several) >= max(_FEWEST, moving / 2) and sum(is_same) > 0.9 * len(several)


def _is_at_neighbour(history: History) -> bool:
    """Whether the entry written is always the next state's, the next action's, or one fixed row or column."""
    pairs = [(v, own[0].cell) for v in history.visits if v.after and (own := history.moves_after(v))]
    rows = [[v.row for v, _ in pairs], [v.next_row for v, _ in pairs], [pairs[0][1][0]] * len(pairs)]
    columns = [
        [v.column for v, _ in pairs],
        [v.after and v.after.column for v, _ in pairs],
        [pairs[0][1][1]] * len(pairs),
    ]
    written = [cell for _, cell in pairs]
    is_own = written == [visit.cell for visit, _ in pairs]
    return not is_own and [row for row, _ in written] in rows and [column for _, column in written] in columns
