"""No command destroys a file unasked, and none loses its result to a closed pipe."""

import os
import stat
import subprocess
import sys

import pytest

import mdps
from mdps.files import replacing
from tdcheck.cli import COMMANDS

SOLVE = "solve", "garnet", "--gamma", 0.9
TIMING = "timing", "garnet", "--steps", 50, "--seeds", 2, "--no-check", "--engine", "simpy"
WRITERS = [
    (SOLVE, "--export", "mine.csv"),
    (SOLVE, "--export", "mine.npz"),
    (SOLVE, "--report", "mine.html"),
    (TIMING, "--trace", "mine.json"),
    (TIMING, "--trace", "mine.jsonl"),
    (("timing", "--search"), "--save", "mine.csv"),
]


@pytest.mark.parametrize(("command", "option", "name"), WRITERS)
def test_a_file_is_refused_before_the_run(cli, tmp_path, command, option, name):
    (tmp_path / name).write_text("my thesis")
    status, out, err = cli(*command, option, tmp_path / name)
    assert (status, out, "--overwrite" in err) == (2, "", True)
    assert (tmp_path / name).read_text() == "my thesis"


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "list"])
def test_every_command_that_writes_a_page_can_overwrite(cli, name):
    words = ["baseline", "check"] if name == "baseline" else [name]
    assert "Replace files that exist" in cli(*words, "--help").out


def test_overwrite_keeps_the_link_and_the_mode(cli, tmp_path):
    real, link = tmp_path / "real", tmp_path / "link.csv"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    assert cli(*SOLVE, "--export", link, "--overwrite").status == 0
    assert (link.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
    assert mdps.load(link).n_states == 4
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link.csv", "real"]


def test_a_private_file_is_private_while_written_and_whole_after_a_crash(tmp_path):
    path = tmp_path / "secret.csv"
    path.write_text("old")
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), replacing(path) as scratch:
        scratch.write_text("half")
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o600
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_what_is_no_ordinary_file_is_never_replaced(cli, tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "loop.csv").symlink_to("loop.csv")
    for name in ("pipe.csv", "folder.csv", "loop.csv", "missing/new.csv"):
        status, out, err = cli(*SOLVE, "--export", tmp_path / name, "--overwrite")
        assert (status, out, "cannot write" in err) == (2, "", True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "option", "name"),
    [(SOLVE, "--report", "page.html"), (TIMING, "--trace", "t.jsonl"), (TIMING, "--trace", "t.json")],
)
def test_our_own_page_or_trace_is_replaced(cli, tmp_path, command, option, name):
    path = tmp_path / name
    assert cli(*command, option, path).status == 0
    first = path.stat().st_ino
    assert cli(*command, option, path).status == 0
    assert path.stat().st_ino != first


@pytest.mark.slow
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_closed_pipe_still_gives_the_page_and_the_status(tmp_path, form):
    (tmp_path / "log.csv").write_text("state,action,reward,next_state\na,go,1,a\n")
    reader, writer = os.pipe()
    os.close(reader)
    arguments = ["learn", "log.csv", "--gamma", "0.9", "--passes", "1", "--report", "page.html", *form]
    ended = subprocess.run(
        [sys.executable, "-m", "tdcheck", *arguments], cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (3, b"")
    assert "inconclusive" in (tmp_path / "page.html").read_text()
