import pytest

from checks.sweeps import sweep
from mdps import InputError

BASE = {"mdp": "garnet", "gamma": 0.8, "steps": 50}
EPISODES = {"steps": None, "episodes": 5}
TOML = 'mdp = "garnet"\ngamma = 0.8\nsteps = 50\n'


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"alpah": 0.1}, "unknown key 'alpah'; did you mean 'alpha'"),
        ({"update-cots": 1}, "did you mean 'update-cost'"),
        ({"learner": "sarsa"}, "did you mean 'agent'"),
        ({"agent": ["sarsa", "q-lerning"]}, "agent: unknown learner 'q-lerning'; did you mean 'q-learning'"),
        ({"agent": [{"agent": "sarsa", "epsilom": 0.1}]}, "did you mean 'epsilon'"),
        ({"mdp": ["garnet", "clif-walking"]}, "did you mean 'cliff-walking'"),
        ({"mdp": "absent.csv"}, "absent.csv: cannot read"),
        ({"order": "act-frist"}, "did you mean 'act-first'"),
        ({"engine": "compile"}, "did you mean 'compiled'"),
        ({"behavior": ["uniform", "unifrom"]}, "did you mean 'uniform'"),
        ({"update-cost": "poison(2)"}, "did you mean 'poisson'"),
        ({"gamma": [0.9, 1.5]}, "not 1.5; the nearest valid value is 1.0"),
        ({"gamma": "0.9"}, "the nearest valid value is 0.9"),
        ({"gamma": float("nan")}, "not nan$"),
        ({"alpha": 2}, "the nearest valid value is 1"),
        ({"steps": 0}, "the nearest valid value is 1$"),
        ({"steps": 10.7}, "the nearest valid value is 11"),
        ({"update_cost": -1}, "the nearest valid value is 0"),
        ({"first-visit": "yes"}, "true or false"),
        ({"steps": None}, "steps is missing"),
        ({"episodes": 5}, "give each cell one of them"),
        ({"block": 5}, "block applies to a run that is counted in episodes"),
        (EPISODES | {"first-action": "lft"}, "unknown action 'lft'"),
        (EPISODES | {"mdp": "river-swim"}, "no episode of river-swim ever ends"),
        (EPISODES | {"episodes": 10**6, "block": 1, "seeds": 100}, "100,000,000 rows.*set block"),
        ({"n": 4}, "n applies to none of these learners; it is for n-step-td"),
        ({"agent": "td-lambda", "lambda": 1.5}, "lambda must be a number from 0 to 1"),
        ({"plot": "error"}, "plot: write it as a table"),
        ({"plot": {"measure": "error", "against": "alpha"}}, "nothing to plot against"),
        (EPISODES | {"plot": {"measure": "lenght", "against": "episode"}}, "did you mean 'length'"),
        (EPISODES | {"plot": {"measure": "error", "against": "episode", "range": [1, 0]}}, "range must rise"),
        (EPISODES | {"plot": {"measure": "error", "against": "episode", "seeds": 5}}, "go above the line"),
        ({"alpha": []}, "alpha is an empty list"),
        ({"alpha": [[0.1]]}, "inside another list"),
        ({"seeds": [1, 2]}, r"write seed = \["),
        ({"Gamma": 0.5}, "gamma is given twice"),
        ({"as": "sarsa"}, "no agent is one"),
        ({"agent": "mine.py"}, "mine.py:NAME"),
        ({"grid": {"alpha": 0.1}}, "not a section"),
        ({"version": 2}, "version 1, not 2"),
        ({"alpha": [0.1, 0.2], "agent": [{"agent": "sarsa", "alpha": 0.3}]}, "alpha is set by both"),
        ({"cycle": 2, "update-cost": [1, 3]}, "no cell with update_cost = 3 can run: .* more than the cycle"),
        ({"agent": "sarsa", "order": "update-first"}, "^order 'update-first' updates before choosing"),
        ({"seed": range(10**6), "init": range(10**6)}, "1,000,000,000,000 cells"),
        ({"seed": range(1000), "seeds": 100_000}, "100,000,000 rows"),
    ],
)
def test_a_fault_is_named_before_any_work(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        sweep(BASE | changes, store=tmp_path / "cells")
    assert not list(tmp_path.iterdir())


def test_all_faults_are_named_at_once_with_the_file(cli, write):
    path = write("e.toml", TOML + 'alpah = 1\nagent = "sarssa"')
    status, out, err = cli("sweep", path)
    assert (status, out) == (2, "")
    assert all(part in err for part in (str(path), "2 problems", "'alpha'", "'sarsa'"))
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TOML + "agent = sarsa", "line 4.*needs quotes"),
        ("a = " + "[" * 100_000, "nested too deeply"),
        ("#" * 3_000_000, "over the limit"),
        ("", "mdp is missing"),
    ],
    ids=["unquoted", "deep", "long", "empty"],
)
def test_a_file_that_is_no_experiment_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        sweep(write("e.toml", text))


def test_a_file_as_people_type_it_gives_the_same_cells(write):
    typed = (
        '\ufeffMDP = "garnet"\r\nGamma = 0.8\r\nsteps = 5e1\r\nAgent = "Q_Learning"\r\nupdate-cost = "0"\r\n'
    )
    assert repr(sweep(write("e.toml", typed)).cells) == repr(sweep(BASE).cells)


def test_tables_set_keys_together_and_the_last_list_varies_fastest(write):
    learners = '[[agent]]\nagent = "td0-v"\n[[agent]]\nagent = "sarsa"\nalpha = 0.25\n'
    result = sweep(write("e.toml", TOML + 'alpha = 0.5\ncycle = ["default", 2, 2]\n' + learners))
    assert result.varied == ("agent", "alpha", "cycle")
    assert [tuple(cell.settings[key] for key in result.varied) for cell in result.cells] == [
        ("td0-v", 0.5, None),
        ("sarsa", 0.25, None),
        ("td0-v", 0.5, 2),
        ("sarsa", 0.25, 2),
    ]


@pytest.mark.parametrize(
    "lines",
    [
        'mdp = "garnet"\nagent = "mine.py:thing"\nas = "sarsa"',
        'mdp = "garnet"\nagent = [{agent = "mine:thing", as = "sarsa"}]',
        'mdp = ["garnet", " mine.py:thing "]',
        'mdp = "mine.py:thing /."',
        'mdp = "GYM:mine:Thing-v0:size=2"',
    ],
)
def test_code_that_a_file_names_is_not_run_unless_allowed(cli, write, tmp_path, monkeypatch, lines):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    write("mine.py", "thing = open('ran', 'w').close()")
    status, _, err = cli("sweep", write("e.toml", f"gamma = 0.8\nsteps = 50\n{lines}"))
    assert status == 2
    assert "--allow-code" in err
    assert not (tmp_path / "ran").exists()
