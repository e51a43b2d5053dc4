"""Verifies many programs at once, one row each. A broken one spoils only its own row."""

import csv
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from checks.verdicts import Progress, Verdict, worst
from checks.verification.api import verify_with
from checks.verification.catalog import Kind
from checks.verification.kinds import learner_name
from checks.verification.options import Options
from checks.verification.recorder import Program
from checks.verification.results import Verification
from mdps.errors import InputError
from mdps.files import replacing

MAX_FILES = 10_000
COULD_NOT_RUN = "could not run"
_NOT_SUBMISSIONS = {
    "__pycache__",
    "node_modules",
    "site-packages",
    "venv",
    "__MACOSX",
    "__init__.py",
    "setup.py",
}


@dataclass(frozen=True)
class Row:
    """`result` is None if the program could not be judged, and `error` then says why."""

    file: str
    verdict: str
    learners: str
    findings: str
    result: Verification | None = None
    error: str = ""


@dataclass(frozen=True)
class Grades:
    """The verdict is the worst among the rows. A program that could not run makes it at best inconclusive."""

    verdict: Verdict
    summary: str
    rows: tuple[Row, ...]
    command: str

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def write(self, path: str | os.PathLike[str]) -> None:
        """One row for each program, as CSV that a spreadsheet takes as text."""
        from mdps.formats.cells import escaped

        with (
            replacing(path) as scratch,
            scratch.open("w", encoding="utf-8", errors="replace", newline="") as file,
        ):
            writer = csv.writer(file)
            writer.writerow(["file", "verdict", "learner", "findings", "message"])
            for row in self.rows:
                first = (
                    next((found.message for found in row.result.findings), "")
                    if row.result is not None
                    else ""
                )
                message = row.error or (first if row.verdict != Verdict.PASS else "")
                cells = [
                    str(cell).strip() for cell in (row.file, row.verdict, row.learners, row.findings, message)
                ]
                writer.writerow([cell and escaped(cell) for cell in cells])


def verify_all(
    subjects: Sequence[str | os.PathLike[str]],
    learner: str | None = None,
    *,
    progress: Progress | None = None,
    **options: object,
) -> Grades:
    """Verify files, and every script and notebook under folders, on all cores. The options are `verify`'s."""
    chosen = Options(**options)  # type: ignore[arg-type]
    learner = None if learner is None else learner_name(learner)
    names = [os.fspath(subject) for subject in subjects]
    files = list(dict.fromkeys(file for name in names for file in _files(name)))
    if not files:
        raise InputError(f"there is no .py or .ipynb file in {', '.join(names)}")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    rows = []
    with ThreadPoolExecutor(cores) as pool:  # Each thread waits for a process of its own.
        try:
            for row in pool.map(lambda file: _row(file, learner, chosen), files):
                rows.append(row)
                if progress:
                    progress("verifying", len(rows) / len(files))
        finally:
            pool.shutdown(cancel_futures=True)
    counts = Counter(row.verdict for row in rows)
    tally = ", ".join(
        f"{counts[verdict]} {verdict}" for verdict in (*Verdict, COULD_NOT_RUN) if counts[verdict]
    )
    verdict = worst(row.result.verdict if row.result is not None else Verdict.INCONCLUSIVE for row in rows)
    return Grades(verdict, f"{len(rows)} programs: {tally}", tuple(rows), chosen.command(names, learner))


def _files(name: str) -> Iterator[str]:
    if not Path(name).is_dir():
        yield name
        return
    count = 0
    for folder, folders, files in os.walk(name):
        folders[:] = sorted(filter(_is_submission, folders))
        for file in sorted(filter(_is_submission, files)):
            if file.lower().endswith((".py", ".ipynb")):
                count += 1
                if count > MAX_FILES:
                    raise InputError(f"{name} holds more than the limit of {MAX_FILES:,} programs")
                yield str(Path(folder, file))


def _is_submission(name: str) -> bool:
    return not name.startswith(".") and name not in _NOT_SUBMISSIONS


def _row(file: str, learner: str | None, options: Options) -> Row:
    try:
        result = verify_with(Program.of(file), learner, options)
    except InputError as error:
        cause = str(error).removeprefix(f"{file}: ")
        return Row(file, COULD_NOT_RUN, "", cause.splitlines()[0], error=cause)
    except Exception as error:
        cause = f"tdcheck itself failed on this file: {type(error).__name__}: {error}"
        return Row(file, COULD_NOT_RUN, "", cause, error=cause)
    serious = [found for found in result.findings if found.kind in (Kind.FAULT, Kind.DOUBT)]
    named = [f"{found.name} (line {found.line})" for found in serious]
    assumed = [f"assumes {found.name}" for found in result.findings if found.kind is Kind.ASSUMPTION]
    learners = ", ".join(dict.fromkeys(each.learner for each in result.learners))
    return Row(file, result.verdict, learners, ", ".join(dict.fromkeys(named or assumed)), result)
