from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
import mdps
from checks.learning import learn, study
from checks.learning.batch import Batch
from checks.verdicts import Verdict
from harness import playback
from mdps import InputError

EXAMPLES = Path(__file__).parents[2] / "examples"
ROBOT, EXPLORER = EXAMPLES / "mdps/robot.csv", EXAMPLES / "logs/robot-explorer.csv"
CAREFUL, DEMONSTRATOR = EXAMPLES / "logs/careful.csv", EXAMPLES / "logs/robot-demonstrator.csv"
HEADER = "state,action,reward,next_state,terminated\n"
NAN = np.nan


@pytest.fixture
def write(tmp_path):
    def write(rows, name="log.csv", header=HEADER):
        (tmp_path / name).write_text(header + "\n".join(rows.split()))
        return tmp_path / name

    return write


def test_values_are_those_worked_by_hand(write):
    # q(b, ·) = (2, -1). From a, x ends half the time: q(a, x) = 1 + 0.5 · 0.5 · v(b).
    log = write("a,x,1,b,0 b,x,2,end,1 a,x,1,end,1 a,y,0,b,0 b,y,-1,end,1")
    best, uniform = learn(log, 0.5, policies=["best", "uniform"], tolerance=1e-3).targets
    for target, v in (best, 2), (uniform, 0.5):
        expected = np.array([[1 + 0.25 * v, 0.5 * v], [2, -1], [NAN, NAN]])
        assert target.verdict is Verdict.PASS
        assert target.q == pytest.approx(expected, abs=1e-3, nan_ok=True)
        assert target.exact == pytest.approx(expected, nan_ok=True)
    assert best.greedy.tolist() == [0, 0, -1]
    assert not best.restricted.any()


def test_an_uncovered_pair_lends_no_value(write):
    # Were q(b, y) left at 0, it would beat the logged -5 and make q(a, x) = -1.
    log = write("a,x,-1,b,0 b,x,-5,end,1 a,y,-3,end,1")
    result = learn(log, 1, policies={"best": "best", "coin": "uniform", "x": [0, 0, 0]}, alpha=1)
    best, coin, always_x = result.targets
    assert np.argwhere(result.uncovered).tolist() == [[1, 1]]
    np.testing.assert_array_equal(best.q[:2], [[-6, -3], [-5, NAN]])
    assert np.argwhere(best.restricted).tolist() == np.argwhere(coin.withheld).tolist() == [[0, 0]]
    np.testing.assert_array_equal(coin.q[:2], [[NAN, -3], [-5, NAN]])
    np.testing.assert_array_equal(always_x.q, best.q)


def test_a_cut_off_episode_is_not_a_terminal_state(write):
    log = write("a,x,1,b,0 b,x,1,unseen,0")
    result = learn(log, 0.9)
    assert result.verdict is Verdict.INCONCLUSIVE
    assert np.isnan(result.targets[0].q).all()
    assert "no-termination" in [note.name for note in result.notes]
    np.testing.assert_array_equal(learn(log, 0).targets[0].q, [[1], [1], [NAN]])


def test_truncation_bootstraps(write):
    assert learn(write("a,x,1,a,0"), 0.5, alpha=1, passes=60).targets[0].q[0, 0] == pytest.approx(2)


ROWS = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 1), st.integers(-3, 3), st.integers(0, 4), st.integers(0, 2)),
    min_size=1,
    max_size=12,
)


@settings(max_examples=60)
@given(ROWS, st.sampled_from([(1, 0), (0, 1), (0.3, 0.7)]))
def test_a_value_is_given_exactly_when_no_guess_could_change_it(rows, chances):
    state, action, reward, next_state, ending = map(np.array, zip(*rows, strict=True))
    ends, everywhere = ending == 0, np.ones((5, 2), dtype=bool)
    log = mdps.Log(
        tuple("abcde"), tuple("xy"), state, action, 1.0 * reward, next_state, ends, ~ends, everywhere
    )
    policy, covered = np.tile(chances, (5, 1)), log.counts > 0

    def completed(guess, value_of):
        q = np.where(covered, 0.0, guess)
        for _ in range(60):
            total = np.zeros((5, 2))
            np.add.at(total, (state, action), reward + 0.5 * ~ends * value_of(q)[next_state])
            q = np.where(covered, total / np.maximum(log.counts, 1), guess)
        return q

    best, fixed = learn(log, 0.5, policies=["best", policy], tolerance=0.05).targets
    low, high = (completed(guess, lambda q: (policy * q).sum(axis=1)) for guess in (-1e12, 1e12))
    np.testing.assert_allclose(fixed.q, np.where(abs(high - low) < 1e-6, low, NAN), atol=0.051)
    low, high = (completed(guess, lambda q: q.max(axis=1)) for guess in (-1e12, 1e12))
    np.testing.assert_allclose(best.q, np.where(low > -100, low, NAN), atol=0.051)
    np.testing.assert_array_equal(best.restricted, (low > -100) & (high > 100))


def test_one_pass_is_the_run_that_made_the_log():
    mdp = mdps.load("garnet")
    experiment = harness.Experiment(mdp, harness.Learner("q-learning", epsilon=0.5), 0.9)
    result = harness.run(experiment, 300, trace=True)
    events = result.traces[0]
    moves = [event for event in events if event.kind == "move"][:301]
    columns = [
        np.array([getattr(m, name) for m in moves[:300]])
        for name in ("state", "action", "reward", "next_state")
    ]
    ends = np.diff([*(move.episode for move in moves), 0])[:300] != 0
    log = mdps.Log(mdp.states, mdp.actions, *columns, ends, np.zeros(300, dtype=bool), mdp.available)
    again = playback.Playback(log, experiment)
    again.advance(1)
    assert again.table().tobytes() == result.tables[0].tobytes()


def test_the_second_pass_carries_a_reward_back_along_its_episode(write):
    log = write("a,x,0,b,0 b,x,0,c,0 c,x,1,end,1")
    values = [learn(log, 1, alpha=1, passes=passes).targets[0].q[:3, 0].tolist() for passes in (1, 2)]
    assert values == [[0, 0, 1], [1, 1, 1]]


def test_compiled_replay_gives_the_same_bits(monkeypatch):
    def tables():
        return [t.q.tobytes() for t in learn(EXPLORER, 0.9, policies=["best", CAREFUL], passes=9).targets]

    on_lists = tables()
    monkeypatch.setattr(playback, "WORTH_COMPILING", 2000)  # so that it changes engine on the way
    assert tables() == on_lists


def test_replay_refuses_a_rule_that_needs_more_than_a_row():
    mdp = mdps.load(ROBOT)
    with pytest.raises(InputError, match="sarsa cannot learn from a log"):
        playback.Playback(mdps.load_log(EXPLORER, mdp), harness.Experiment(mdp, "sarsa", 0.9))


def test_against_the_true_mdp(cli):
    outcome = cli("learn", EXPLORER, "--gamma", 0.9, "--mdp", ROBOT, "--policy", "best", CAREFUL, "--json")
    best, careful = outcome.json["targets"]
    assert outcome.status == 0
    # Search when high and recharge when low: v = 2 + 0.9 (0.7 v + 0.3 · 0.9 v).
    v = 2 / (1 - 0.9 * 0.97)
    assert [careful["true_q"][0][0], best["true_return"], best["best_return"]] == pytest.approx([v] * 3)
    assert 0 < careful["true_error"] < 0.1 * v


def test_a_demonstrator_teaches_only_what_it_did(cli):
    status, out, _ = cli("learn", DEMONSTRATOR, "--gamma", 0.9, "--mdp", ROBOT)
    rows = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0
    assert "covering 2 of 5" in out
    assert any(row.startswith("low wait 0 - -") and row.endswith("uncovered") for row in rows)
    assert cli("learn", DEMONSTRATOR, "--gamma", 0.9, "--policy", "uniform").status == 3


def test_a_policy_may_name_states_that_the_log_never_reaches(write):
    log = write("a,x,1,b,0 b,y,2,end,1")
    policy = write("far,x a,x b,y", "policy.csv", "state,action\n")
    assert learn(log, 1, policies=policy, alpha=1).targets[0].q[0, 0] == 3
    with pytest.raises(InputError, match="state b has no row"):
        learn(log, 1, policies=write("a,x B,y", "typo.csv", "state,action\n"))


def test_a_log_that_the_mdp_cannot_have_made_is_named(write):
    result = learn(write("high,wait,0.5,low,0 low,wait,0.5,low,0"), 0.5, mdp=str(ROBOT))
    assert (
        "state high, action wait to low" in {note.name: note.message for note in result.notes}["impossible"]
    )


def test_too_few_passes_are_inconclusive(cli):
    status, out, _ = cli("learn", EXPLORER, "--gamma", 0.99, "--passes", 1, "--alpha", 0.01)
    assert status == 3
    assert "Raise --passes above 1" in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--gamma", 1.5], "gamma must be"),
        (["--gamma", 1], "use gamma < 1"),
        (["--gamma", 0.9, "--passes", 0], "passes must be"),
        (["--gamma", 0.9, "--alpha", 2], "alpha must be"),
        (["--gamma", 0.9, "--tolerance", 0], "tolerance must be"),
        (["--gamma", 0.9, "--policy", "missing.csv"], "missing.csv"),
        (["--gamma", 0.9, "--mdp", "garnet"], "no state 'high'"),
    ],
)
def test_bad_input(cli, options, message):
    status, out, err = cli("learn", EXPLORER, *options)
    assert (status, out) == (2, "")
    assert message in err


def test_a_huge_penalty_does_not_loosen_the_tolerance(write):
    log = write("a,illegal,-1000000,z,1 a,safe,1,z,1 a,go,0,b,0 b,safe,10,z,1")
    assert learn(log, 0.9, passes=1).verdict is Verdict.INCONCLUSIVE
    assert learn(log, 0.9).targets[0].q[0].tolist() == pytest.approx([-1e6, 1, 9], abs=0.01)


def test_an_mdp_table_is_not_taken_for_a_log(cli):
    status, _, err = cli("learn", ROBOT, "--gamma", 0.9)
    assert (status, "not a log" in err) == (2, True)


@pytest.mark.parametrize("gamma", [1, 0.9999])
@pytest.mark.parametrize("options", [{}, {"passes": 1}])
def test_the_policy_never_walks_into_a_wall(write, gamma, options):
    # Bumping is worth as much as walking on, or nearly, but only to one who walks on afterwards.
    log = write("a,bump,0,a,0 a,on,0,b,0 b,bump,0,b,0 b,on,1,end,1")
    result = learn(log, gamma, **options)
    assert [result.actions[action] for action in result.targets[0].greedy[:2]] == ["on", "on"]


@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
def test_a_pass_means_the_same_at_every_scale_of_reward(write, unit):
    log = write(f"a,x,0,b,0 b,x,{unit},end,1 b,x,{3 * unit},end,1")
    assert learn(log, 0.5, passes=1).verdict is Verdict.INCONCLUSIVE
    assert learn(log, 0.5).targets[0].q[:2, 0] / unit == pytest.approx([1, 2], abs=0.02)


def test_each_batch_pass_is_the_mean_of_the_targets(write):
    log = mdps.load_log(write("a,x,1,b,0 b,x,2,end,1 a,x,3,end,1 a,y,0,b,0 b,y,-1,end,1"))
    for policy, v in (None, 2), (np.full((3, 2), 0.5), 0.5):
        batch = Batch(log, log.counts > 0, policy, 0.5)
        batch.advance(1)
        np.testing.assert_array_equal(batch.table(), [[2, 0], [2, -1], [NAN, NAN]])
        batch.advance(1)
        np.testing.assert_array_equal(batch.table()[0], [(1 + 0.5 * v + 3) / 2, 0.5 * v])


def test_a_long_log_is_learned_in_batches_unless_the_user_sets_up_the_updates(monkeypatch):
    monkeypatch.setattr(study, "ONLINE_TRIAL", 0)
    result = learn(EXPLORER, 0.99, policies=["best", CAREFUL], mdp=str(ROBOT))
    assert result.verdict is Verdict.PASS
    assert [target.alpha for target in result.targets] == ["batch", "batch"]
    assert learn(EXPLORER, 0.99, passes=1).targets[0].alpha != "batch"


def test_a_column_that_was_not_read_is_named(cli, write):
    log = write("a,x,1,a,0,1 a,x,1,a,1,0", header=HEADER.strip() + ",Game Over\n")
    assert "not read: Game Over" in cli("learn", log, "--gamma", 0.5).out
