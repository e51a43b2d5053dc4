"""How long each of the textbook's figures takes, as one whole command with its page, once compiled."""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples/textbook"


def seconds(path):
    command = [
        sys.executable,
        "-m",
        "tdcheck",
        "sweep",
        path,
        "--fresh",
        "--report",
        path.with_suffix(".html"),
    ]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    print("| experiment | time |\n| --- | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        for example in sorted(EXAMPLES.glob("*.toml")):
            path = Path(shutil.copy(example, folder))
            seconds(path)  # compiles
            print(f"| {path.name} | {seconds(path):.1f} s |", flush=True)


if __name__ == "__main__":
    main()
