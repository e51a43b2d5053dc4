"""Many programs give one table."""

import csv
from pathlib import Path

from tests.verification.programs import INLINE


def test_a_broken_submission_spoils_only_its_own_row(write, cli):
    write(INLINE, name="class/ada.py")
    write(INLINE, "gamma * ", "", name="class/=1+1.py")
    write("import os\nos._exit(0)", name="class/deep/quits.py")
    write("print 'old'", name="class/old.py")
    outcome = cli("verify", "class", "--export", "grades.csv", "--report", "grades.html")
    assert outcome.status == 1
    assert "4 programs: 1 pass, 1 fail, 2 could not run" in outcome.out
    rows = {
        Path(row["file"]).name: row
        for row in csv.DictReader(Path("grades.csv").read_text("utf-8").splitlines())
    }
    assert {name: row["verdict"] for name, row in rows.items()} == {
        "=1+1.py": "fail",
        "ada.py": "pass",
        "old.py": "could not run",
        "quits.py": "could not run",
    }
    assert rows["=1+1.py"]["findings"] == "no-discount (line 12)"
    assert "no-discount" in Path("grades.html").read_text(encoding="utf-8")
    assert cli("verify", "class", "--export", "grades.csv").status == 2  # It does not replace the grades.


def test_a_files_name_is_no_formula_and_no_verdict_is_no_pass(write, cli):
    outcome = cli("verify", write("(", name="=cmd.py"), "--export", "grades.csv")
    assert outcome.status == 3
    assert Path("grades.csv").read_text(encoding="utf-8").splitlines()[1].startswith("'=cmd.py")


def test_an_empty_folder(tmp_path, cli):
    assert "there is no .py or .ipynb file" in cli("verify", tmp_path).err
