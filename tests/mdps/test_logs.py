import re
from pathlib import Path

import numpy as np
import pytest

from mdps import InputError, load, load_log

EXAMPLES = Path(__file__).parents[2] / "examples" / "mdps"
HEADER = "state,action,reward,next_state"


def test_the_empirical_mdp_has_the_logs_frequencies(meaning):
    log = load_log(EXAMPLES / "robot-log.csv")
    assert log.counts.tolist() == [[4, 1, 0], [2, 0, 1], [0, 0, 0]]
    table, start = meaning(log.empirical_mdp())
    assert table["low", "search"] == [(0.5, "low", 2, False), (0.5, "flat", -3, True)]
    assert start == {"high": 1}
    assert np.argwhere(log.uncovered).tolist() == [[0, 2], [1, 1]]


def test_a_true_mdp_gives_the_numbering_and_the_available_actions(saved):
    log = load_log(saved(f"{HEADER}\nlow,search,-3,flat\n"), load(EXAMPLES / "robot.csv"))
    assert (log.state.tolist(), log.next_state.tolist(), log.terminated.tolist()) == ([1], [2], [True])
    assert np.argwhere(log.uncovered).tolist() == [[0, 0], [0, 1], [1, 1], [1, 2]]


def test_termination_follows_from_the_mdp_where_the_end_state_has_actions(saved):
    log = load_log(saved(f"{HEADER}\n0,2,0,1\n1,1,0,5\n"), load("gym:FrozenLake-v1"))
    assert log.terminated.tolist() == [False, True]


def test_every_way_of_cutting_an_episode_off(saved):
    rows = [
        ("a,x,0,a,1,,", False),
        ("a,x,1,a,1,,yes", True),
        ("a,x,2,a,1,,", True),  # The episode number changes.
        ("a,x,0,b,2,,", True),  # The next row starts elsewhere.
        ("a,x,0,c,2,true,true", False),
        ("a,x,5,a,3,,", True),
    ]
    log = load_log(saved(f"{HEADER},episode,terminated,truncated\n" + "\n".join(row for row, _ in rows)))
    assert log.truncated.tolist() == [cut for _, cut in rows]
    assert log.dead_ends.tolist() == [False, True, False]
    assert log.empirical_mdp().outcomes(0, 0)[0] == (4 / 6, 0, 2, False)


@pytest.mark.parametrize(
    ("rows", "mdp", "message"),
    [
        ("0,0,inf,1", None, "line 2: the reward is not a finite number"),
        ("0,0,0,1.0\n1,0,0,2.0", None, "'1.0' has no rows, but '1' has"),
        ("0,0,0,9", "garnet", "line 2: the MDP has no state '9'"),
        ("1,2,0,3", "gambler", "does not offer that action"),
        ("\n".join(f"0,0,0,{state}" for state in range(4)), "garnet", "add a terminated column"),
    ],
)
def test_bad_logs(rows, mdp, message, saved):
    with pytest.raises(InputError, match=re.escape(message)):
        load_log(saved(f"{HEADER}\n{rows}\n"), mdp and load(mdp))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"episode,{HEADER}\n1,a,x,1,a\n#2,a,x,999,a\n", "line 3 begins with #"),
        (f"# done,{HEADER}\n1,a,x,1,a\n", "'# done' may mark the end"),
        (f"{HEADER}\na,x,1,a\n#a,x,999,a\n", "line 3 begins with #"),
        (f"{HEADER}\n#.,x,1,.#\n.#,x,1,#.\n# .#,x,999,#.\n", "line 4 begins with #"),
        ("action,state,reward,next_state\nx,a,1,a\n # x,a,999,a\n", "line 3 begins with #"),
        (f"{HEADER}\nhigh,x,2,low\nlow,x,2,high\nLow,x,-30,high\n", "line 4: state 'Low' looks like 'low'"),
        (f"{HEADER}\n3,x,2,3\n3.00,x,2,3.00\n", "line 3: state '3.00' looks like '3'"),
        (f'{HEADER}\n"(1, 2)",x,2,"(1, 2)"\n"(1.0,2.0)",x,2,"(1, 2)"\n', "looks like '(1, 2)'"),
        (f"{HEADER}\na,left,2,a\na,LEFT,2,a\n", "line 3: action 'LEFT' looks like 'left'"),
        (f"{HEADER}\na,left,2,a\na,\x1b[32mleft\x1b[0m,2,a\n", "looks like 'left'"),
        (f"{HEADER}\na,left,2,a\na,left.,2,a\n", "looks like 'left'"),
    ],
)
def test_a_slip_never_makes_a_new_row_state_or_action(text, message, saved):
    with pytest.raises(InputError, match=re.escape(message)):
        load_log(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n# run 2, seed 5\na,x,1,b\n  # note\nb,x,2,a\n",
        f"# {HEADER}\na,x,1,b\nb,x,2,a\n",
        f"episode,{HEADER}\n#1,a,x,1,b\n#1,b,x,2,a\n",
        f"{HEADER}\n#.,x,1,.#\n.#,x,2,#.\n",
        f",{HEADER},step,epsilon,note\n0,a,x,1,b,0,0.9,\n1,b,x,2,a,1,0.8,odd\n",
        f"{HEADER},#explored\na,x,1,b,true\nb,x,2,a,false\n",
    ],
)
def test_comments_and_other_columns_that_are_plainly_no_data(text, saved):
    assert load_log(saved(text)).reward.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("title", "goes_on", "ends"),
    [
        ("episode_over", "false", "true"),
        ("d", "0", "1"),
        ("fertig", "0.0", "1.0"),
        ("success", "", "yes"),
        ("is_over", "", "x"),
        ("discount", "0.99", "0"),
        ("step_type", "1", "2"),
        ("kind", "StepType.MID", "StepType.LAST"),
        ("flag", "tensor(False)", "tensor(True)"),
        ("info", "{}", "{'goal': True}"),
    ],
)
def test_a_column_that_may_mark_the_end_is_named(title, goes_on, ends, saved):
    path = saved(f"{HEADER},{title}\n0,0,0,1,{goes_on}\n1,1,0,5,{ends}\n")
    with pytest.raises(InputError, match=f"the column '{title}' may mark the end"):
        load_log(path)
    log = load_log(path, load("gym:FrozenLake-v1:is_slippery=false"))
    assert (log.terminated.tolist(), log.unread) == ([False, True], (title,))
