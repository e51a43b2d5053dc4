"""What people wrote or saved for version 0.1.0 still works."""

import ast
import runpy
from pathlib import Path

import pytest

import mdps
from tests.manual import run_page

RELEASE = Path(__file__).parent / "release"
OUR_PACKAGES = "mdps", "harness", "checks", "tdcheck"


@pytest.mark.parametrize("name", ["awkward.csv", "awkward.tsv", "awkward.npz"])
def test_a_saved_table_or_archive_opens_whole(name):
    mdp = mdps.load(RELEASE / "saved" / name)
    assert (mdp.states, mdp.actions) == (("=1+1", 'é, "x"', "#3", "end"), ("go", "-1"))
    assert mdp.start.tolist() == [0.25, 0, 0.75, 0]
    assert [mdp.outcomes(state, action) for state in range(3) for action in range(2)] == [
        [(1 / 3, 1, 0.1, False), (2 / 3, 2, -1e-9, False)],
        [(1, 3, 1250.125, True)],
        [(1, 3, 1.25, True)],
        [],
        [],
        [(1, 0, 3e12, False)],
    ]


def test_a_saved_archive_keeps_its_grid_and_time_limit():
    lake = mdps.load(RELEASE / "saved/lake.npz")
    assert (lake.time_limit, lake.grid.cells.shape, lake.grid.moves[0]) == (100, (4, 4), (0, -1))
    assert mdps.solve(lake, 1).start_value == pytest.approx(14 / 17)


@pytest.mark.slow
@pytest.mark.parametrize("page", sorted((RELEASE / "manual").iterdir()), ids=lambda page: page.name)
def test_the_released_manual_runs(page, cli, tmp_path, monkeypatch):
    run_page(page, RELEASE / "examples", cli, tmp_path, monkeypatch)


@pytest.mark.slow
def test_the_released_timing_script_runs():
    findings = runpy.run_path(str(RELEASE / "examples/timing/emergency_stop.py"))["findings"]
    found = findings(updates=(2,), steps=300, seeds=2)
    assert [(one.order, one.reaction) for one in found] == [("choose-first", 3), ("act-first", 1)]


def test_the_released_examples_find_what_they_import():
    """Some need libraries that we do not install, so they cannot all be run."""
    imports = {
        ast.unparse(node)
        for path in (RELEASE / "examples").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] in OUR_PACKAGES
    }
    assert imports
    for statement in imports:
        exec(statement, {})
