import json
import sys
from textwrap import dedent

import pytest

from mdps.errors import InputError
from mdps.usercode import load_object


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)

    def write(text, name="script.py"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(dedent(text))
        return path

    return write


def test_statements_that_fail_cost_only_themselves(write, capfd):
    path = write("""
        import not_installed
        import os
        import no_plots as plt
        RATE = 0.5
        os.system("echo noise")
        seen = []
        def train(env):
            seen.append(env)
            return RATE, seen
        for episode in range(10**12):
            RATE *= 0.9
            not_installed.env.step(0)
        plt.plot(seen)
        raise SystemExit
    """)
    assert load_object(f"{path}:train")("mine") == (0.5, ["mine"])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "fill",
    [
        "for s in range(2):\n    P[s].append(s)",
        "for s, row in P.items():\n    row += [s]",
        "row = P[0]\nrow.append(0)\nrow = P[1]\nrow.append(1)",
        "def add(s):\n    P[s].append(s)\nadd(0)\nadd(1)",
        "def add(table, s):\n    table[s] = [s]\n    return s\nx = add(P, 0)\ny = add(s=1, table=P)",
        "def make():\n    global P\n    P = {0: [0], 1: [1]}\nmake()",
        "import operator\noperator.setitem(P, 0, [0])\nP.update({1: [1]})",
        "class E:\n    def step(self, s): return s\nfor s in P:\n    P[s] = [E().step(s)]",
    ],
)
def test_a_variable_comes_out_whole(write, fill):
    training = dedent(TRAINING)
    path = write(f"P = {{0: [], 1: []}}\n{fill}\n{training}")
    assert load_object(f"{path}:P", as_data=True) == {0: [0], 1: [1]}


def test_random_tables_match_the_script(write):
    text = "import numpy as np\nnp.random.seed(3)\nR = np.random.rand(2)\nP = np.random.rand(2)"
    whole = {}
    exec(text, whole)
    assert load_object(f"{write(text)}:P").tolist() == whole["P"].tolist()


def test_main_block_supplies_only_missing_globals(write):
    path = write("""
        import argparse
        alpha = 1
        def train(): return alpha, args.gamma
        if __name__ == "__main__":
            alpha = 2
            parser = argparse.ArgumentParser()
            parser.add_argument("--gamma", default=3)
            args = parser.parse_args()
            train()
    """)
    assert load_object(f"{path}:train")() == (1, 3)


TRAINING = """
    import os, sqlite3
    class World:
        steps = 0
        def reset(self): pass
        def step(self, action): World.steps += 1
    for _ in range(10**12):
        World().step(0)
    open("table.txt", "w").write("new")
    os.remove("table.txt")
    sqlite3.connect("log.db").execute("create table log (x)")
"""


def test_loading_neither_trains_nor_saves(write):
    table = write("a week of training", "table.txt")
    assert load_object(f"{write(TRAINING)}:World").steps == 0
    assert table.read_text() == "a week of training"
    assert not table.with_name("log.db").exists()
    table.write_text("We ourselves can still write.")


def test_data_is_what_python_builds(write):
    write("def add_walls(P):\n    P[0] = 'wall'\n    return 1", "wall_helpers.py")
    path = write("import wall_helpers\nP = {0: 'floor'}\nn = wall_helpers.add_walls(P)")
    assert load_object(f"{path}:P", as_data=True) == {0: "wall"}


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("P[0] = 1 / 0", "ZeroDivisionError"),
        ("import absent_helpers\nabsent_helpers.add_walls(P)", "absent_helpers"),
        (dedent(TRAINING).replace("World().step(0)", "P[0] += 1; World().step(0)"), "P is changed by"),
    ],
)
def test_data_that_may_be_unfinished_is_refused(write, rest, message):
    path = write(f"P = {{0: 0}}\n{rest}")
    with pytest.raises(InputError, match=message):
        load_object(f"{path}:P", as_data=True)


def test_notebook_with_magics_points_at_the_cell(write):
    sources = [
        "%matplotlib inline\n!pip install x\nn = 0",
        "%%bash\nls -l",
        "%%time\ndef f():\n    return 1 / n",
    ]
    cells = [{"cell_type": "code", "source": text.splitlines(True)} for text in [*sources, "%time x = f()"]]
    path = write(json.dumps({"cells": cells}), "book.ipynb")
    assert load_object(f"{path}:n") == 0
    with pytest.raises(InputError, match=r"(?s)ZeroDivisionError.*cell 3, line 3: return 1 / n"):
        load_object(f"{path}:x")


def test_each_script_gets_its_own_neighbours(write):
    for folder in "ab":
        write(f"VALUE = {folder!r}", f"{folder}/my_helpers.py")
        path = write("from my_helpers import VALUE\nx = VALUE", f"{folder}/script.py")
        assert load_object(f"{path}:x") == folder


def test_modules_by_name(write):
    write("def f(): return 4\nwhile True: f()", "my_module.py")
    assert load_object("my_module:f")() == 4
    assert load_object("json:JSONDecoder.decode") is json.JSONDecoder.decode


def test_a_neighbour_named_like_our_package(write):
    write("VALUE = 1", "harness.py")
    write("from harness import VALUE", "between.py")
    path = write("from between import VALUE\nx = VALUE")
    with pytest.raises(InputError, match=r"harness\.py clashes"):
        load_object(f"{path}:x")


@pytest.mark.parametrize(
    ("text", "reference", "message"),
    [
        ("def train(): pass", "script.py:trian", "did you mean 'train'"),
        ("", "script.py", "expected FILE:NAME"),
        ("", "absent.py:x", "cannot read absent.py"),
        ("", "absent:x", "no module named 'absent'"),
        ("x = 1\ny = (", "script.py:x", "script.py, line 2"),
        ("import sys\nx = sys.exit(4)", "script.py:x", r"exit\(4\)\n  at script.py, line 2"),
    ],
)
def test_errors_name_the_place(write, text, reference, message):
    write(text)
    with pytest.raises(InputError, match=message):
        load_object(reference)
