"""Run the claims on many seeds: how often each passes, and how near its estimates come to their tolerances.

python -m benchmarks.claims_calibration [COUNT [FIRST_SEED]]
"""

import sys
import time
from collections import Counter

from checks.claims import CLAIMS, run_claims


def main(count: int = 20, first: int = 3000) -> None:
    run_claims()  # compiles
    print("| claim | pass | inconclusive | fail | largest error / tolerance | CPU seconds a run |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in CLAIMS:
        began = time.process_time()
        results = [run_claims([name], seed=seed).claims[0] for seed in range(first, first + count)]
        seconds, verdicts = (
            (time.process_time() - began) / count,
            Counter(result.verdict for result in results),
        )
        shares = [
            evidence.value / evidence.bound
            for result in results
            for evidence in result.evidence
            if evidence.confidence and evidence.value is not None and "distance" in evidence.measure
        ]
        counts = " | ".join(str(verdicts[verdict]) for verdict in ("pass", "inconclusive", "fail"))
        print(
            f"| `{name}` | {counts} | {f'{max(shares):.2f}' if shares else '-'} | {seconds:.2f} |", flush=True
        )
        for result in results:
            if not result.verdict:
                print(f"{result.verdict}: {result.replay}", file=sys.stderr)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
