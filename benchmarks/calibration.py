"""python -m benchmarks.calibration [PART [OPTIONS]]: how often each check gives a wrong verdict."""

import sys

from benchmarks import run_parts

if __name__ == "__main__":
    parts = ("convergence", "claims", "verify", "baseline", "returns")
    run_parts({name: f"{name}_calibration" for name in parts}, sys.argv[1:])
