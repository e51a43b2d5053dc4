"""python -m benchmarks [PART [OPTIONS]]: speed, beside the peers. Run it on an idle machine."""

import sys

from benchmarks import run_parts

parts = ("learners", "agents", "solvers", "loaders", "commands", "sweeps", "convergence", "textbook")
run_parts({"verify": "verify_speed"} | {name: name for name in parts}, sys.argv[1:])
