"""One small result of each kind, on an MDP whose labels look like markup."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

import tdcheck.reports
from tdcheck.cli import main
from tests.reports.reading import Page

FILES = {
    "odd.csv": """state,action,next_state,probability,reward
<b>,[red],$x^$,0.5,1
<b>,[red],<b>,0.5,0
<b>,_a&amp;,$x^$,1,-1
$x^$,[red],<b>,1,2
$x^$,_a&amp;,end,1,0.5
""",
    "log.csv": """state,action,reward,next_state,terminated
<b>,[red],1,$x^$,0
$x^$,[red],2,<b>,0
<b>,_a&amp;,-1,$x^$,0
$x^$,_a&amp;,0.5,end,1
""",
    "sweep.toml": """mdp = ["<b>$x^$.csv", "odd.csv"]
agent = ["q-learning", "sarsa"]
order = ["update-first", "act-first"]
update-cost = [0, 1]
cycle = 2
gamma = 0.8
steps = 50
seeds = 1
engine = "simpy"
""",
    "<b>$x^$.py": (Path(__file__).parents[2] / "examples/verify/buggy.py").read_text(),
}
FILES["<b>$x^$.csv"] = FILES["odd.csv"]
SMALL = "--gamma 0.5 --engine simpy"
COMMANDS = {
    "solve": "solve odd.csv --gamma 0.5",
    "converge": f"converge odd.csv {SMALL} --agent sarsa --epsilon 0.5 --steps 300 --seeds 3",
    "timing": f"timing odd.csv {SMALL} --agent sarsa --cycle 2 --update-cost 0 1 "
    "--steps 200 --seeds 3 --no-check",
    "search": "timing --search --agent q-learning --order textbook choose-first",
    "learn": "learn log.csv --gamma 0.5 --passes 8",
    "sweep": "sweep sweep.toml --workers 1",
    "baseline": f"baseline check saved.json <b>$x^$.csv {SMALL} --epsilon 0.5 --alpha 0.01",
    "verify": "verify <b>$x^$.py:train --as q-learning",
    "claims": "claims dp-td-v real-time-break",
}
SAVE = f"baseline save saved.json <b>$x^$.csv {SMALL} --epsilon 0.5 --steps 1000 --seeds 44"


class Run(NamedTuple):
    result: object
    page: Page
    terminal: str


@pytest.fixture(scope="session")
def ran(tmp_path_factory):
    """Runs a command with --report, once for all the tests."""
    folder, runs, write = tmp_path_factory.mktemp("reports"), {}, tdcheck.reports.write_report
    for name, text in FILES.items():
        (folder / name).write_text(text)

    def run(name):
        if name not in runs:
            results = []
            with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()) as terminal:
                patch.chdir(folder)
                patch.setenv("TDCHECK_DEBUG", "1")
                patch.setenv("COLUMNS", "200")
                patch.setattr(tdcheck.reports, "write_report", lambda r, p: (results.append(r), write(r, p)))
                assert name != "baseline" or main(SAVE.split()) == 0
                assert main([*COMMANDS[name].split(), "--report", "page.html"]) != 2
            page = Page((folder / "page.html").read_text(encoding="utf-8"))
            runs[name] = Run(results[0], page, terminal.getvalue())
        return runs[name]

    return run


COSTLY = "claims", "verify", "search", "baseline"


@pytest.fixture(
    params=[pytest.param(name, marks=[pytest.mark.slow] if name in COSTLY else []) for name in COMMANDS]
)
def each(request, ran):
    return ran(request.param)
