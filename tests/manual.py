"""Runs the commands and Python blocks of a page of the manual."""

import re
import shlex
import shutil
import sys
from types import ModuleType


def run_page(page, examples, cli, folder, monkeypatch):
    """Each command must exit with 0, or with the status in its comment, as in `# exit 3`."""
    shutil.copytree(examples, folder / "examples", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.chdir(folder)
    module = ModuleType("manual")
    monkeypatch.setitem(sys.modules, "manual", module)
    text = page.read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(python|console)\n(.*?)^```", text, re.M | re.S):
        if language == "python":
            exec(compile(block, page.name, "exec"), vars(module))
            continue
        for line in re.findall(r"^\$ tdcheck (.*)", block.replace("\\\n", " "), re.M):
            expected = re.search(r"# exit (\d)$", line)
            outcome = cli(*shlex.split(line, comments=True))
            assert outcome.status == (int(expected[1]) if expected else 0), (line, outcome)
