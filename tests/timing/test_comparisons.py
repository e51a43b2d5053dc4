import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mdps
from checks.timing import compare, find_difference, grid
from checks.timing.comparison import CHECK_OPTIONS
from checks.timing.sameness import Pair
from checks.verdicts import Verdict
from harness import Experiment, Learner, Timing, custom_rule, run
from mdps import MDP, InputError

QUICK = {"steps": 300, "seeds": 4, "check": False}
SMALL = ["--steps", 200, "--seeds", 3, "--no-check"]
ORDERS = ["choose-first", "act-first"]


def marked(timeline):
    return timeline.moments[timeline.marked]


def test_the_two_sarsa_orders_are_the_same_in_a_waiting_world_and_it_says_how_much_was_compared():
    result = compare(grid(Experiment("garnet", "sarsa", 0.9), order=ORDERS, update=[2]), **QUICK)
    first, second = result.settings
    assert result.same and result.correct is None and first.sameness is None
    assert second.sameness.writes == 4 * 300 and "not a proof" in second.sameness.summary
    assert (second.difference.low, second.difference.high) == (0, 0)
    assert [setting.reaction for setting in result.settings] == [2, 0]


@pytest.mark.slow
def test_a_slow_update_parts_them_in_a_world_that_does_not_wait():
    base = Experiment("emergency-stop", "sarsa", 0.95, timing=Timing(cycle=4, choose=1))
    result = compare(grid(base, order=ORDERS, update=[0, 3]), steps=500, seeds=8, check=False, engine="simpy")
    assert [setting.label for setting in result.settings] == [
        f"{order}, update cost {cost}" for cost in (0, 3) for order in ORDERS
    ]
    assert [setting.sameness.same for setting in result.settings[1:]] == [True, False, True]
    assert result.settings[2].difference.high < 0
    for setting, reaction in zip(result.settings, [1, 1, 4, 1], strict=True):
        model = mdps.delayed(base.mdp, 0.95, cycle=4, reaction=reaction)
        assert setting.reaction == setting.pace.shortest_reaction == setting.pace.longest_reaction == reaction
        assert setting.optimal == pytest.approx(mdps.solve(model.mdp, model.gamma).start_value)
        reach = setting.measured.high - setting.measured.mean
        assert setting.measured.mean == pytest.approx(setting.exact.mean, abs=1.5 * reach) and reach < 0.6


def test_the_timelines_mark_the_first_event_that_differs():
    # Action 0 looks best until its first update, which act-first makes too late for the second choice.
    mdp = MDP.from_outcomes(0, [0, 1], 0, 1.0, [-1.0, 0.0], states=["here"], actions=["bad", "good"])
    base = Experiment(mdp, Learner("q-learning", alpha=1, epsilon=0, init=[[1.0, 0.0]]), 0.0)
    parting = (
        compare(grid(base, order=["update-first", "act-first"]), **QUICK).settings[1].sameness.divergence
    )
    assert (parting.kind, parting.number, parting.step, parting.run) == ("choose", 2, 1, 0)
    assert marked(parting.left).text == "choose good in here"
    assert marked(parting.right).text == "choose bad in here"


@pytest.mark.slow
def test_a_difference_that_comes_after_the_sampled_start_is_still_found():
    chain = np.arange(1500)
    mdp = MDP.from_outcomes(chain, 0, np.minimum(chain + 1, 1499), 1.0, 1.0, states=1500, actions=1)
    experiments = [Experiment(mdp, "q-learning", 0.5, time_limit=5000)] * 2

    def strays(q, reward, discount, next_state, next_action):
        return reward + discount * max(q[next_state]) + (next_state == 1400)

    experiments[1] = experiments[1].changed(rule=custom_rule(strays, like="q-learning"))
    sameness = Pair(experiments, "ab", 0).sameness(*(run(experiment, 1450) for experiment in experiments))
    assert not sameness.same and (sameness.divergence.kind, sameness.divergence.number) == ("write", 1400)


def test_tables_that_differ_where_no_write_shows_it_are_not_the_same():
    class Agent:
        extra = 0.0

        def __init__(self, setup):
            self.q = np.zeros((setup.n_states, setup.n_actions))

        def choose(self, state):
            return 0

        def update(self, step):
            self.q[:, 1] += self.extra

        def table(self):
            return self.q

    agents = Agent, type("Leaky", (Agent,), {"extra": 1.0})
    result = compare([Experiment("garnet", Learner("q-learning", agent=a), 0.9) for a in agents], **QUICK)
    assert not result.same and result.settings[1].sameness.divergence is None and result.replay is None


def test_pending_updates_alone_are_no_difference():
    base = Experiment("garnet", Learner("q-learning", behavior="uniform"), 0.9)
    assert compare(
        grid(base, order=["textbook", "observe update(3) choose act", "episode-end"]), **QUICK
    ).same
    assert compare([base, base.changed(timing=Timing(update=3, queue=1000))], **QUICK).same
    assert not compare([base, base.changed(timing=Timing(update=3, queue=1))], **QUICK).same


def test_a_blind_agent_is_valued_on_the_larger_mdp_and_gets_no_verdict():
    # Each tick pays for matching a state that alternates. A cycle late, the right action is the other one.
    state, action = np.arange(2)[:, None], np.arange(2)
    mdp = MDP.from_outcomes(state, action, 1 - state, 1.0, state == action, states=2, actions=2)
    base = Experiment(mdp, Learner("td0-v", policy=[0, 1]), 0.5, timing=Timing(cycle=1, blind=True))
    result = compare(grid(base, action_delay=[0, 1]), steps=100, seeds=2)
    prompt, late = result.settings
    assert (prompt.optimal, prompt.exact.mean, prompt.loss.mean) == pytest.approx((2, 2, 0))
    assert (late.optimal, late.exact.mean, late.loss.mean) == pytest.approx((2, 1, 1))
    assert (prompt.measured.mean, late.measured.mean) == pytest.approx((2, 1), abs=1e-5)
    assert result.correct is None and late.convergence.notes[0].name == "partially-observed"


@pytest.mark.parametrize("times", [{"queue": 5}, {}])
@pytest.mark.parametrize("order", ["update-first", "act-first", "after-next-choice", "episode-end"])
def test_the_frozen_policy_is_run_at_the_learners_own_reaction_time(order, times):
    mdp = MDP.from_outcomes(0, [0, 1], 0, 1.0, [0.0, 1.0], states=1, actions=2)
    base = Experiment(mdp, Learner("td0-v", policy=[1]), 0.5, order=order, time_limit=10)
    timing = Timing(cycle=3, choose=1, update=2, **times)
    setting = compare([base, base.changed(timing=timing)], steps=20, seeds=2, check=False).settings[1]
    reaction = 1 if times or order in ("act-first", "episode-end") else 3
    assert (setting.measured.mean, setting.exact.mean) == pytest.approx([2 * 0.5**reaction] * 2, abs=1e-5)


def test_random_durations_are_measured():
    base = Experiment("garnet:termination=0.01", "q-learning", 0.9, timing=Timing(cycle=8))
    delayed = compare(grid(base, action_delay=[0, "randint(0, 5)"]), **QUICK).settings[1]
    assert (delayed.pace.shortest_reaction, delayed.reaction, delayed.pace.longest_reaction) == (0, 2, 4)
    assert delayed.pace.mean_reaction == pytest.approx(2, abs=0.35)  # four standard errors
    assert delayed.optimal > 0 and delayed.measured and not delayed.notes


def test_the_measured_reaction_counts_actions_that_arrive_after_the_end():
    # Most episodes end within a cycle, so the actions that land in time are the quick ones.
    base = Experiment("garnet:termination=0.3", "sarsa", 0.9, timing=Timing(cycle=3))
    pace = compare(grid(base, action_delay=[0, "poisson(2)"]), **QUICK | {"steps": 1500}).settings[1].pace
    assert pace.dropped > 300
    assert pace.mean_reaction == pytest.approx(2, abs=4 * (2 / 1500) ** 0.5)


def test_a_comparison_gives_rows_for_pandas():
    base = Experiment("delay-example", "sarsa", 0.95, timing=Timing(cycle=4))
    result = compare(grid(base, update=[0, 1], alpha=[0.1, 0.2]), steps=200, seeds=3, check=False)
    table = pd.DataFrame(result.rows())
    assert table[["update_cost", "alpha", "cycle"]].to_numpy().tolist() == [
        [cost, alpha, 4] for alpha in ("0.1", "0.2") for cost in (0, 1)
    ]
    assert table.optimal.tolist() == pytest.approx([5.0606, 3.7427] * 2, abs=1e-4)
    assert table.earned_high.tolist() == [setting.earned.high for setting in result.settings]
    assert table.difference.isna().tolist() == [True, False, False, False]


def test_the_verdict_is_about_the_alpha_that_was_given_and_its_advice_can_be_followed(cli):
    # With α = 1/2 the maximum over noisy bets stays too high for ever. A smaller α would pass.
    options = "--gamma", 0.9, "--alpha", 0.5, "--budget", 30_000, "--engine", "simpy", *SMALL[:-1]
    outcome = cli("timing", "maximization-bias", *options, "--json")
    assert (outcome.status, outcome.json["correct"]) == (3, "inconclusive")
    check = outcome.json["settings"][0]["convergence"]
    assert check["settings"]["alpha"] == "0.5"
    advised = set(re.findall(r"--[a-z-]+", " ".join(note["message"] for note in check["notes"])))
    assert advised and advised <= set(CHECK_OPTIONS) <= set(cli("timing", "--help").out.split())


@pytest.mark.parametrize(
    "arguments",
    [
        "garnet --trace old.json",
        "garnet --report old.html",
        pytest.param("--search --save old.csv", marks=pytest.mark.slow),
    ],
)
def test_another_file_is_replaced_only_when_asked(cli, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / arguments.split()[-1]).write_text("mine")
    command = "timing", *arguments.split(), *SMALL
    assert cli(*command).status == 2 and path.read_text() == "mine"
    assert cli(*command, "--overwrite").status == 0 and path.read_text() != "mine"


def test_no_word_is_split_at_80_columns(cli, monkeypatch):
    options = (
        "--cycle 3 --observation-delay poisson(2) --order update-first after-next-choice --update-cost 0 1"
    )
    words = []
    for columns in 80, 400:
        monkeypatch.setenv("COLUMNS", str(columns))
        words.append(
            set(cli("timing", "emergency-stop", *options.split(), *SMALL).out.replace("─", "").split())
        )
    assert words[0] == words[1]


def test_the_name_of_version_0_1_still_imports():
    from checks import laboratory

    assert (laboratory.compare, laboratory.grid, laboratory.find_difference) == (
        compare,
        grid,
        find_difference,
    )


def test_what_has_no_finite_value_is_left_out_with_a_note():
    mdp = MDP.from_outcomes(0, [0, 1], [0, 1], 1.0, -1.0, states=2, actions=2)
    circling = Experiment(mdp, Learner("q-learning", alpha=1e-9, init=[[5.0, 0.0]] * 2), 1.0)
    setting = compare(grid(circling, order=ORDERS), **QUICK).settings[0]
    assert setting.optimal == -1 and setting.exact is setting.measured is None
    assert {note.name for note in setting.notes} == {"no-exact-value", "long-episodes"}


@pytest.mark.slow
def test_the_verdicts_share_one_risk_and_a_wrong_rule_fails(cli, tmp_path):
    path = tmp_path / "rule.py"
    path.write_text("def target(q, reward, discount, s, a):\n    return reward - discount * max(q[s])\n")
    outcome = cli(
        "timing", "garnet", "--agent", f"{path}:target", "--as", "q-learning", *SMALL[:-1], "--json"
    )
    assert outcome.status == 1 and outcome.json["correct"] == "fail"
    assert [setting["convergence"]["confidence"] for setting in outcome.json["settings"]] == [0.995] * 2


def test_a_rule_that_never_bootstraps_fails_beside_a_huge_penalty():
    def myopic(q, reward, discount, next_state, next_action):
        return reward

    rewards = [[0.0, -1e9], [1.0, 0.0]]
    mdp = MDP.from_outcomes([[0], [1]], [0, 1], [[1, 2], [2, 0]], 1.0, rewards, states=3, actions=2)
    base = Experiment(mdp, Learner(custom_rule(myopic, like="q-learning")), 0.9)
    result = compare(grid(base, order=["update-first", "act-first"]), steps=50, seeds=2, engine="simpy")
    assert [setting.verdict for setting in result.settings] == ["fail", "fail"]


def test_differing_orders_that_are_both_correct_exit_with_success(cli, tmp_path):
    path = tmp_path / "loop.csv"
    path.write_text("state,action,next_state,probability,reward\ns,a,s,1,-1\ns,b,s,1,-2\n")
    arguments = "timing", path, "--gamma", 0.3, "--alpha", 1, *SMALL[:-1], "--engine", "simpy", "--json"
    outcome = cli(*arguments, "--budget", 3000)
    assert (outcome.status, outcome.json["same"], outcome.json["correct"]) == (0, False, Verdict.PASS)
    assert cli(*arguments, "--budget", 100).status == 3


@pytest.mark.slow
def test_the_replay_command_gives_the_same_result(cli):
    arguments = "--cycle", 3, "--update-cost", 0, 2, "--action-delay", "poisson(1)", "--order", *ORDERS
    first = cli("timing", "emergency-stop", *arguments, "--seed", 5, *SMALL, "--json").json
    assert len(first["settings"]) == 4
    assert cli(*shlex.split(first["replay"])[1:], "--json").json == first


def test_the_terminal_shows_labels_as_text_beside_each_other(cli, tmp_path):
    path = tmp_path / "odd.csv"
    path.write_text(
        "state,action,next_state,probability,reward\n[red]{x},a,[red]{x},1,-1\n[red]{x},b,[red]{x},1,-2\n"
    )
    outcome = cli("timing", path, *SMALL)
    assert outcome.status == 0 and "act-first differs from update-first" in outcome.out
    assert outcome.out.count("> choose") == 2 and "observe [red]{x}" in outcome.out


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["--order", "observe act choose update"], "acts on an observation before choosing"),
        (["--order", "observe choose update(-1) act"], "before its reward and next state"),
        (["--agent", "sarsa", "--order", "update-first"], "needs the next action"),
        (["--order", "act-frist"], "did you mean 'act-first'"),
        (["--cycle", 2, "--update-cost", 1, 3], "update cost 3: observe + update + choose + act cost 3"),
        (["--update-cost", 0, -1], "update cost must be a whole number"),
        (["--update-cost", "0,1,2"], "Separate several values with spaces"),
        (["--update-cost", *range(15), "--act-cost", *range(15)], "225 settings"),
        (["--seeds", 1], "seeds must be a whole number from 2"),
        (["--trace", "trace.txt"], ".jsonl"),
        (["--save", "found.csv"], "--search"),
        (["--search", "--update-cost", 1, 2, 3], "two settings"),
        (["--no-check", "--tolerance", 1], "which is turned off"),
    ],
)
def test_impossible_requests_are_refused_with_the_reason(cli, arguments, reason):
    outcome = cli("timing", "garnet", *arguments)
    assert (outcome.status, outcome.out) == (2, "") and reason in outcome.err


def test_grid_names_a_misspelt_setting():
    with pytest.raises(InputError, match="did you mean 'update'"):
        grid(Experiment("garnet", "sarsa", 0.9), updat=[1])


@pytest.mark.slow
def test_the_search_prints_an_mdp_that_shows_the_same_parting_again(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = cli(
        "timing", "--search", "--no-self-loops", "--order", "after-next-choice", "--agent", "sarsa", "--json"
    ).json
    assert found["found"]
    (tmp_path / "found.csv").write_text(found["table"])
    again = cli(*shlex.split(found["replay"])[1:], *SMALL[:-1], "--json").json
    assert again["settings"][1]["sameness"]["divergence"] == found["divergence"]


@pytest.mark.slow
def test_q_learning_may_choose_before_updating_unless_a_state_leads_to_itself():
    left, right = grid(Experiment("garnet", "q-learning", 0.9), order=["update-first", "choose-first"])
    found = find_difference(left, right)
    # With one action there is no choice to change, so nothing smaller could show it.
    assert found.found and found.mdp.available[~found.mdp.terminal].shape == (1, 2)
    without = find_difference(left, right, self_loops=False, tries=2, seeds=1)
    assert not without.found and without.mdp is None
    assert f"{without.mdps} generated MDPs without self-loops" in without.summary
    assert "not a proof" in without.summary


def test_a_search_refuses_settings_that_belong_to_one_mdp():
    base = Experiment("garnet", Learner("td0-v", policy=[0, 1, 0, 1]), 0.9)
    with pytest.raises(InputError, match="makes its own MDPs"):
        find_difference(base, base.changed(timing=replace(base.timing, update=1)))
