"""Wall seconds of `tdcheck verify` as a whole process, on one script and on a folder of 100 programs."""

import csv
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

from tests.verification import corpus

EXAMPLES = Path(__file__).parents[1] / "examples" / "verify"
PROGRAMS = 100


def seconds(*arguments):
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "tdcheck", "verify", *arguments], capture_output=True, text=True
    )
    assert done.returncode != 2, done.stderr
    return time.perf_counter() - began


def write_programs(folder):
    """Right and wrong learners in turn, in changing styles."""
    pairs = zip(cycle(corpus.VARIANTS), cycle(corpus.FAULTS))
    for number, case in enumerate(islice((case for pair in pairs for case in pair), PROGRAMS)):
        styles = corpus.styles(case)
        text, _ = corpus.source(case, styles[number // 2 % len(styles)])
        (folder / f"student_{number:03}.py").write_text(text)


def main():
    print("| `tdcheck verify` on | seconds |\n| --- | ---: |")
    for name in ("lake.py", "q_learning.py:train", "buggy.py:train"):
        print(f"| `{name}` | {min(seconds(str(EXAMPLES / name)) for _ in range(3)):.1f} |", flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder, table = Path(name) / "programs", Path(name) / "verdicts.csv"
        folder.mkdir()
        write_programs(folder)
        taken = seconds(str(folder), "--export", str(table))
        with table.open(encoding="utf-8-sig") as rows:
            verdicts = Counter(row["verdict"] for row in csv.DictReader(rows))
    print(f"| a folder of {PROGRAMS} programs | {taken:.0f} |\n\nVerdicts: {dict(verdicts)}")


if __name__ == "__main__":
    main()
