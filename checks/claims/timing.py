"""What changes when the update is moved."""

from dataclasses import replace

from checks.claims.claim import Case, answer, planted, say
from checks.claims.exact import Sides, differ, refused, same, sameness
from checks.claims.problems import EPSILON, NO_RETURN_IN_TWO, NO_SELF_LOOPS, dense, grid
from checks.claims.results import Evidence
from checks.claims.statistical import limit, reaches
from checks.claims.targets import chosen, drawn_from_behavior
from harness.rules import RULES, Rule


def _moved(rule: str, order: str, moved: Rule | None = None) -> Sides:
    return {"textbook": grid(rule), "moved": grid(moved or rule, order=order)}


def _correct(evidence: Evidence, end: str) -> str:
    return say(evidence, yes=f"correct, as it reaches {end}", no=f"not correct, as it does not reach {end}")


def sarsa_late_update(seed: int) -> Case:
    acted = same("Updating after the next action changes nothing", _moved("sarsa", "act-first"), seed)
    late = _moved("sarsa", "after-next-choice")
    recurs = differ("Updating after the choice that follows it does", late, seed)
    never = same("It does not if no state recurs two steps later", late, seed, moves=NO_RETURN_IN_TWO)
    ends = reaches(
        "That order still reaches q_ε", dense("sarsa", epsilon=EPSILON, order="after-next-choice"), seed
    )
    redrawn = _moved("sarsa", "act-first", planted("sarsa", drawn_from_behavior))
    return Case(
        [acted, recurs, never, ends],
        [same("The late update draws A' again", redrawn, seed)],
        [
            answer(
                "Say we make the SARSA update after taking the next action. Is it the same? Correct?",
                f"before the following choice, in a world that waits: {sameness(acted)}",
                f"after that choice: {sameness(recurs)} where a state recurs two steps later, and "
                f"{sameness(never)} where none does",
                f"that later order is {_correct(ends, 'q_ε')}",
            ),
            answer(
                "Where would you put SARSA's update?",
                say(
                    acted,
                    recurs,
                    yes="anywhere from choosing A' until the following choice, if the world waits",
                    no="where the textbook has it, as moving it past the action changes the run",
                ),
            ),
        ],
    )


def q_learning_early_update(seed: int) -> Case:
    rule, early = "q-learning", _moved("q-learning", "choose-first")
    plain = same(
        "With the action already chosen, it is the same without self-loops", early, seed, moves=NO_SELF_LOOPS
    )
    loops = differ("It is not the same with them", early, seed)
    ends = reaches("It still reaches q*", dense(rule, epsilon=EPSILON, order="choose-first"), seed)
    unchosen = same(
        "With the action not yet chosen, it is the same", _moved(rule, "update choose act observe"), seed
    )
    untaken = refused(
        "Updating the pair not yet taken is refused",
        lambda: grid(rule, order="observe choose update(-1) act"),
    )
    return Case(
        [plain, loops, ends, unchosen, untaken],
        [
            same(
                "The update is a whole step late",
                _moved(rule, "after-next-choice"),
                seed,
                moves=NO_SELF_LOOPS,
            )
        ],
        [
            answer(
                "Say we make the Q-learning update before taking the action. Is it the same? Correct?",
                f"for the last transition, with the action not yet chosen: {sameness(unchosen)}",
                f"with it already chosen: {sameness(plain)} without self-loops, and "
                f"{sameness(loops)} with them",
                f"that order is {_correct(ends, 'q*')}",
                "for the pair not yet taken: "
                + say(untaken, yes="impossible, as its reward is not yet known", no="wrongly accepted"),
            ),
            answer(
                "Where would you put Q-learning's update?",
                say(
                    unchosen,
                    loops,
                    yes="between observing S' and choosing the next action, so that the choice can use it",
                    no="where the textbook has it, as moving it changes the run",
                ),
            ),
        ],
    )


def q_learning_to_sarsa(seed: int) -> Case:
    sarsa = {"SARSA": grid("sarsa")}
    edited = replace(RULES["q-learning"], target=chosen, needs_next_action=True)
    alike = same(
        "Updating once A' is chosen, with Q(S', A') for the maximum, is SARSA",
        sarsa | {"edited": grid(edited, order="choose-first")},
        seed,
    )
    redrawn = replace(RULES["q-learning"], target=drawn_from_behavior, aim=RULES["sarsa"].aim)
    other = differ("Drawing an A' that is not taken is not SARSA", sarsa | {"redrawn": grid(redrawn)}, seed)
    end = limit(dense("sarsa", epsilon=EPSILON))
    ends = reaches("It has SARSA's limit, q_ε", dense(redrawn, epsilon=EPSILON), seed, end=end)
    delayed = sarsa | {"delayed": grid("q-learning", order="choose-first")}
    return Case(
        [alike, other, ends],
        [same("The update is delayed, but keeps the maximum", delayed, seed)],
        [
            answer(
                "How do you modify Q-learning minimally to get SARSA?",
                "the edit tried: hold the update until the next action is chosen, and put that action's "
                "value in place of the maximum",
                f"against SARSA: {sameness(alike)}",
                f"with an A' that is drawn but not taken: {sameness(other)}",
                f"that variant is {_correct(ends, 'q_ε')}",
            )
        ],
    )
