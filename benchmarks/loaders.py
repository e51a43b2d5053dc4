"""How loading scales with the size of the input, beside pandas' parsing of the same files."""

import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import mdps

LARGE = "garnet:states=1000000,actions=4,successors=5,termination=0"
REPEATS = 5


def seconds(work, *arguments):
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def write_log(path, rows):
    rng = np.random.default_rng(0)
    states = rng.integers(rows // 20, size=rows + 1)
    columns = {"state": states[:-1], "action": rng.integers(4, size=rows), "next_state": states[1:]}
    pd.DataFrame({**columns, "reward": rng.normal(size=rows)}).to_csv(path, index=False)


def write_worded_log(path, rows):
    """Labels as people write them, among them tuples that need quotes, and episodes that end."""
    rng = np.random.default_rng(0)
    states = np.array([f"({row}, {column})" for row in range(25) for column in range(20)])
    visited, step = rng.choice(states, rows + 1), np.arange(rows)
    columns = {
        "episode": step // 50,
        "state": visited[:-1],
        "action": rng.choice(["up", "down", "left", "right"], rows),
        "reward": rng.choice([-1.0, 0.0, 1.0], rows),
        "next_state": visited[1:],
        "terminated": step % 50 == 49,
    }
    pd.DataFrame(columns).to_csv(path, index=False)


def write_map(path, rows):
    side = round((rows / 12) ** 0.5)
    cells = "S" + "." * (side * side - 2) + "G"
    path.write_text("slip = 0.2\n" + "\n".join(cells[i : i + side] for i in range(0, len(cells), side)))


def timings(folder, rows):
    """Each format's seconds for about so many rows."""
    mdp = mdps.load(f"garnet:states={rows // 20},actions=4,successors=5,termination=0")
    table, archive, log, grid = (folder / name for name in ("mdp.csv", "mdp.npz", "log.csv", "map.txt"))
    write_log(log, rows)
    write_map(grid, rows)
    p = mdps.to_gym(mdp).P
    return {
        "write a table": seconds(mdps.save, mdp, table),
        "write an archive": seconds(mdps.save, mdp, archive),
        "read a table": seconds(mdps.load, table),
        "read a log": seconds(mdps.load_log, log),
        "read an archive": seconds(mdps.load, archive),
        "read a map": seconds(mdps.load, grid),
        "read a P dictionary": seconds(mdps.load, p),
    }


def beside_pandas(folder):
    """The median seconds of our reader and of pandas', taken by turns on the same files."""
    print("\n| a million rows, CPU seconds | tdcheck | pandas | ratio |\n| --- | --- | --- | --- |")
    for name, read in ("mdp.csv", mdps.load), ("log.csv", mdps.load_log), ("worded-log.csv", mdps.load_log):
        pairs = [(seconds(read, folder / name), seconds(pd.read_csv, folder / name)) for _ in range(REPEATS)]
        ours, theirs = np.median(pairs, axis=0)
        print(f"| {name} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.1f} |")


def learning(folder):
    """The median wall-clock seconds of a whole `tdcheck learn` process, which must pass."""
    print("\n| `tdcheck learn`, a million rows, seconds | γ = 0.9 | γ = 0.99 |\n| --- | --- | --- |")
    for name in "log.csv", "worded-log.csv":
        medians = []
        for gamma in "0.9", "0.99":
            command = [sys.executable, "-m", "tdcheck", "learn", folder / name, "--gamma", gamma]
            run = partial(subprocess.run, command, capture_output=True, check=True)
            medians.append(f"{np.median(timeit.repeat(run, number=1, repeat=3)):.2f}")
        print(f"| {name} | {' | '.join(medians)} |")


def large_solve():
    """Seconds and peak gigabytes of a whole `tdcheck solve` process."""
    code = (
        "import resource, tdcheck.cli\n"
        f"assert tdcheck.cli.main(['solve', '{LARGE}', '--gamma', '0.99']) == 0\n"
        "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    )
    started = time.perf_counter()
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - started, int(output.split()[-1]) * unit / 1e9


def main():
    elapsed, peak = large_solve()
    print(f"`tdcheck solve {LARGE} --gamma 0.99`: {elapsed:.1f} s, {peak:.2f} GB at its peak.\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        timings(folder, 100_000)  # so that no import is timed
        small, large = (timings(folder, rows) for rows in (100_000, 1_000_000))
        print("| CPU seconds | 100,000 rows | 1,000,000 rows | ratio |\n| --- | --- | --- | --- |")
        for job in small:
            print(f"| {job} | {small[job]:.3f} | {large[job]:.3f} | {large[job] / small[job]:.1f} |")
        write_worded_log(folder / "worded-log.csv", 1_000_000)
        beside_pandas(folder)
        learning(folder)


if __name__ == "__main__":
    main()
