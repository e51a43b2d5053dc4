"""Whatever a program does besides learning, it gets its verdict and changes nothing of the user's."""

import json
import multiprocessing
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from checks import verify
from tdcheck_host import landlock
from tests.verification.programs import LAKE

slow = pytest.mark.slow

BUSY = """
import os, shutil, sqlite3, subprocess, urllib.request
HERE = {folder!r}
assert open("data/weights.txt").read() == "1"
def chores():
    for folder in ".", os.path.dirname(__file__), HERE:
        np.save(folder + "/new.npy", Q)
        os.replace(folder + "/new.npy", folder + "/q.npy")
        with open(folder + "/log.txt", "a") as log:
            log.write("episode")
        database = sqlite3.connect(folder + "/runs.db")
        database.execute("create table if not exists runs (x)")
        database.commit()
        shutil.rmtree(folder + "/old", ignore_errors=True)
    os.chmod(HERE + "/q.npy", 0o777)
    os.remove(HERE + "/log.txt")
    os.system("touch " + HERE + "/by-shell")
    subprocess.run(["touch", HERE + "/by-subprocess"])
    reply = urllib.request.urlopen("http://127.0.0.1:{port}/log")
    reply.read()
    os.kill({parent}, 0)
"""


def snapshot(folder):
    return {path: (path.stat().st_mode, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "data/weights.txt", "old/best.npy", "q.npy", "log.txt":
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("1")
    return tmp_path


def test_saving_renaming_deleting_logging_and_calling(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        head = BUSY.format(folder=str(project), port=server.getsockname()[1], parent=os.getpid())
        loop = LAKE.replace("    s, _ =", "    if episode % 40 == 1:\n        chores()\n    s, _ =")
        Path("mine.py").write_text(head + loop)
        before = snapshot(project)
        result = verify("mine.py")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (result.verdict, result.problems) == ("pass", ())
    assert snapshot(project) == before


@slow
@pytest.mark.skipif(not landlock.version(), reason="only Landlock stops a writer in C")
def test_a_writer_in_c(project):
    writer = f"import ctypes\nassert not ctypes.CDLL(None).fopen({str(project / 'q.npy').encode()!r}, b'w')\n"
    Path("mine.py").write_text(writer + LAKE)
    result = verify("mine.py")
    assert (result.verdict, result.problems, Path("q.npy").read_text()) == ("pass", (), "1")


@slow
def test_an_imported_script_neither_trains_for_ever_nor_saves(project):
    Path("helper.py").write_text(LAKE + "np.save('q.npy', Q)\nRATE = 0.3\n")
    Path("mine.py").write_text("from helper import RATE\n" + LAKE.replace("0.3,", "RATE,"))
    before = snapshot(project)
    assert verify("mine.py").verdict == "pass"
    assert snapshot(project) == before


@slow
def test_a_neighbour_may_have_the_name_of_one_of_our_packages(project):
    Path("mdps.py").write_text("GAMMA = 0.6")
    Path("mine.py").write_text("from mdps import GAMMA\n" + LAKE.replace("0.9,", "GAMMA,"))
    assert verify("mine.py").learners[0].settings["γ"] == "0.6"


def run_python(text):
    done = subprocess.run(
        [sys.executable, "-c", text], capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


TRAIN = (Path(__file__).parents[2] / "examples/verify/q_learning.py").read_text()
VERIFY = "from checks import verify\nprint(verify(train, 'q-learning').verdict)"


@slow
@pytest.mark.parametrize(
    ("package", "before"),
    [
        ("os", "import os\ndel os.fork"),
        (
            "torch",
            "import torch\n(torch.ones(300, 300, requires_grad=True) @ torch.ones(300, "
            "300)).sum().backward()",
        ),
        ("jax", "import jax\njax.jit(lambda x: x @ x)(jax.numpy.ones((50, 50))).block_until_ready()"),
    ],
)
def test_it_never_forks(project, package, before):
    pytest.importorskip(package)
    assert run_python(f"{before}\n{TRAIN}\n{VERIFY}") == "pass"


@slow
def test_torch_save_reaches_no_file(project):
    pytest.importorskip("torch")
    saving = (
        f"import torch\ntorch.save(1, {str(project / 'q.npy')!r})\ntorch.save(1, 'q.npy')\nclass "
        "Agent: pass\n"
    )
    Path("mine.py").write_text(saving + LAKE)
    assert verify("mine.py").verdict == "pass"
    run_python("from mdps.usercode import load_object\nload_object('mine.py:Agent')")
    assert Path("q.npy").read_text() == "1"


@slow
def test_in_a_notebook(project):
    cells = json.dumps([TRAIN, VERIFY])
    shell = "from IPython import InteractiveShell\nshell = InteractiveShell.instance()\n"
    assert run_python(f"{shell}for cell in {cells}: shell.run_cell(cell, store_history=True)") == "pass"


@slow
def test_in_a_pools_worker(project):
    Path("mine.py").write_text(LAKE)
    with multiprocessing.get_context("spawn").Pool(
        1
    ) as pool:  # Its workers may not have children of their own.
        assert pool.apply(verify, ["mine.py"]).verdict == "pass"


@slow
def test_another_environment_needs_only_numpy(project):
    import numpy

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "other"], check=True)
    (site,) = Path("other").glob("lib/*/site-packages")
    for folder in Path(numpy.__file__).parents[1].glob("numpy*"):
        (site / folder.name).symlink_to(folder)
    (site / "only_there.py").write_text("GAMMA = 0.7")
    from tests.verification.programs import INLINE

    Path("mine.py").write_text("from only_there import GAMMA\n" + INLINE.replace("0.4, 0.9", "0.4, GAMMA"))
    assert verify("mine.py", python="other/bin/python").learners[0].settings["γ"] == "0.7"
