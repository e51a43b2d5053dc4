import pytest

HEADER = "state,action,next_state,probability,reward\n"
CHAIN = HEADER + "[b]a,go,b,1,1\n[b]a,quit,end,1,0\nb,go,end,1,4\nlost,go,b,1,0\n"


def test_the_json_document(cli, saved):
    status, *_ = outcome = cli("solve", saved(CHAIN), "--gamma", 0.5, "--json")
    document = outcome.json
    assert status == 0
    assert (document["states"], document["actions"]) == (["[b]a", "b", "lost", "end"], ["go", "quit"])
    assert document["v"] == pytest.approx([3, 4, 2, 0])
    assert document["q"][1] == [pytest.approx(4), None]
    assert document["policy"] == ["go", "go", "go", None]
    assert abs(document["start_value"] - 3) <= document["error_bound"] < 1e-6
    assert (document["terminal"], document["unreachable"]) == (["end"], ["lost"])


def test_the_terminal_shows_labels_as_typed_and_the_states_to_check(cli, saved):
    out = cli("solve", saved(CHAIN), "--gamma", 0.5).out
    assert "[b]a" in out
    assert "Terminal: end\nUnreachable from the start: lost" in out


def test_a_grid_is_drawn_and_a_long_table_is_cut(cli):
    out = cli("solve", "cliff-walking", "--gamma", 1, "--rows", 3).out
    assert "  ↑ # # # # # # # # # # *" in out
    assert "r3c0" in out
    assert "35 states not shown" in out


def test_a_policy_and_an_epsilon(cli, saved):
    for option, value in [(("--policy", "uniform"), 1.5), (("--epsilon", 0.2), 0.9 * 3)]:
        outcome = cli("solve", saved(CHAIN), "--gamma", 0.5, *option, "--json")
        assert outcome.json["start_value"] == pytest.approx(value)


def test_delays_add_up_and_ignoring_them_has_a_cost(cli):
    timing = "--cycle", 4, "--reaction", 1, "--observation-delay", 1, "--action-delay", 1
    document = cli("solve", "delay-example", "--gamma", 0.95, *timing, "--json").json
    cost = document["delay_cost"]
    assert document["start_value"] == cost["best"] == pytest.approx(3.8232, abs=5e-5)
    assert cost["loss"] == pytest.approx(cost["best"] - cost["ignoring"])
    assert cost["loss"] > 1


def test_a_policy_in_a_world_that_does_not_wait(cli, saved):
    policy = saved("state,action\n0,1\n1,1\n")
    arguments = "solve", "delay-example", "--gamma", 0.95, "--cycle", 4, "--reaction", 1, "--policy", policy
    assert cli(*arguments, "--idle", 1, "--json").json["start_value"] == pytest.approx(0)
    assert cli(*arguments, "--json").json["start_value"] == pytest.approx(1)  # One tick of action 0.


def test_ignoring_a_delay_may_never_end(cli, saved):
    # Choosing x in a, as one would without a delay, lands x in b as well, which leads back to a.
    path = saved(HEADER + "a,x,b,1,-1\na,y,end,1,-5\nb,x,a,1,-1\nb,y,end,1,-1\n")
    out = cli("solve", path, "--gamma", 1, "--cycle", 2, "--reaction", 1).out
    assert "Start value -2 " in out
    assert "Ignoring the delay has no value to compare" in out


@pytest.mark.parametrize("name", ["out.csv", "out.npz"])
def test_an_export_solves_to_the_same_value(cli, tmp_path, name):
    first = cli("solve", "garnet", "--gamma", 0.9, "--export", tmp_path / name, "--json").json
    assert cli("solve", tmp_path / name, "--gamma", 0.9, "--json").json["start_value"] == first["start_value"]


def test_an_export_does_not_replace_its_input(cli, saved):
    path = saved(CHAIN)
    assert cli("solve", path, "--gamma", 0.5, "--export", path).status == 2
    assert path.read_text() == CHAIN


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("garnet --gamma 1.5", "gamma must be a number from 0 to 1"),
        ("garnet --gamma nan", "gamma must be"),
        ("garnett --gamma 0.9", "did you mean 'garnet'"),
        ("gym:CartPole-v1 --gamma 0.9", "no transition table"),
        ("river-swim --gamma 1", "gamma < 1"),
        ("garnet --gamma 0.9 --epsilon 0.1 --policy uniform", "not both"),
        ("garnet --gamma 0.9 --reaction 2", "needs --cycle"),
        ("garnet --gamma 0.9 --cycle 2 --reaction 2 --action-delay -1", "--action-delay must be"),
        ("garnet --gamma 0.9 --cycle 2 --idle rest", "unknown action 'rest'"),
        ("garnet --gamma 0.9 --export out.json", "must end in .csv"),
    ],
)
def test_bad_input_exits_2_with_one_message(cli, arguments, message):
    status, out, err = cli("solve", *arguments.split(), "--json")
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert message in err


def test_a_random_reaction_time(cli):
    arguments = "solve", "delay-example", "--gamma", 0.95, "--cycle", 4, "--json", "--reaction"
    assert cli(*arguments, "randint(1, 3)").json["timing"]["reaction"] == {"1": 0.5, "2": 0.5}
    assert cli(*arguments, "randint(2, 3)").json["start_value"] == pytest.approx(4.0212, abs=5e-5)
    assert "no upper bound" in cli(*arguments, "poisson(2)").err


@pytest.fixture
def walled(tmp_path, monkeypatch):
    """A file whose helper changes P in passing: the only step then pays 1, not 5."""
    (tmp_path / "wall_helpers.py").write_text(
        "def add_walls(P):\n    P[0][0] = [(1.0, 1, 1.0, True)]\n    return 1\n"
    )
    (tmp_path / "world.py").write_text(
        "import wall_helpers\nP = {0: {0: [(1.0, 1, 5.0, True)]}}\nn = wall_helpers.add_walls(P)\n"
    )
    monkeypatch.chdir(tmp_path)
    return "solve", "world.py:P", "--gamma", 0.9


def test_a_python_file_gives_the_mdp_that_python_builds(cli, walled):
    assert cli(*walled, "--json").json["start_value"] == pytest.approx(1)


@pytest.mark.slow
def test_a_command_that_runs_code_still_writes_and_protects_its_files(
    cli, walled, tmp_path, tmp_path_factory
):
    real = tmp_path_factory.mktemp("elsewhere") / "real.csv"
    real.write_text("mine")
    real.chmod(0o600)
    (tmp_path / "link.csv").symlink_to(real)
    page = real.parent / "page.html"
    assert "--overwrite" in cli(*walled, "--export", "link.csv").err
    assert real.read_text() == "mine"
    assert cli(*walled, "--export", "link.csv", "--report", page, "--overwrite").status == 0
    assert (real.read_text()[:5], real.stat().st_mode & 0o777) == ("state", 0o600)
    assert (tmp_path / "link.csv").is_symlink()
    assert "The start is worth 1 " in page.read_text()
    assert cli(*walled, "--export", "new.npz", "--report", page).status == 0
    assert (tmp_path / "new.npz").exists()
