"""Measure `verify` on programs that other people wrote, against verdicts that were settled by reading them.

    python -m benchmarks.verify_public LABELS.json [--only INDEX ...] [--python PATH]

LABELS.json lists objects with `path` and `verdict`, and optionally `args` and `learners`. Each program is run
with no option. If that gives no verdict and it has one learner, it is run again with `--as`. Read a program
before you run it.
"""

import argparse
import json
import shlex
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from checks import verify
from checks.verification import Kind
from mdps.errors import InputError


def attempt(label, learner, python):
    arguments = label.get("args") or []
    arguments = shlex.split(arguments) if isinstance(arguments, str) else arguments
    try:
        result = verify(label["path"], learner, arguments=arguments, python=python)
    except InputError as error:
        return "could not run", str(error).removeprefix(f"{label['path']}: ").replace("\n", " ")
    except Exception as error:
        return "crash", f"tdcheck itself raised {error!r}"
    serious = [found.name for found in result.findings if found.kind in (Kind.FAULT, Kind.DOUBT)]
    return str(result.verdict), " ".join([*(each.learner for each in result.learners), *serious])


def outcome(label, python):
    began = time.perf_counter()
    verdict, detail = attempt(label, None, python)
    seconds = time.perf_counter() - began
    learners = label.get("learners", [])
    if verdict not in ("pass", "fail") and len(learners) == 1 and learners != ["other"]:
        declared = attempt(label, learners[0], python)
        if declared[0] in ("pass", "fail"):
            verdict, detail = declared[0], f"with --as: {declared[1]}"
    if verdict == label["verdict"]:
        return "right", verdict, detail, seconds
    return "wrong" if verdict in ("pass", "fail") else "no verdict", verdict, detail, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--only", type=int, nargs="+")
    parser.add_argument("--python")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    labels = dict(enumerate(json.loads(options.labels.read_text())))
    labels = {index: labels[index] for index in options.only or labels}
    counts = Counter()
    with ThreadPoolExecutor(options.workers) as pool:
        outcomes = pool.map(lambda label: outcome(label, options.python), labels.values())
        for (index, label), (grade, verdict, detail, seconds) in zip(labels.items(), outcomes, strict=True):
            counts[grade] += 1
            name = Path(label["path"]).name
            print(
                f"{index} {grade}: {name} is {label['verdict']}, got {verdict} in {seconds:.1f} s: {detail}",
                flush=True,
            )
    print(", ".join(f"{counts[grade]} {grade}" for grade in ("right", "no verdict", "wrong")))


if __name__ == "__main__":
    main()
