"""What becomes of mechanical mutants of correct return functions: python -m benchmarks.returns_calibration

Each mutant that passes without being equivalent is printed, with the convention that it passed under.
"""

import ast
import difflib
import sys
from collections import Counter

from tests.returns.mutants import fates
from tests.returns.planting import STYLES, source_of


def main() -> None:
    totals: Counter[str] = Counter()
    for style in sys.argv[1:] or STYLES:
        original = ast.unparse(ast.parse(source_of(style))).splitlines()
        counts: Counter[str] = Counter()
        for fate in fates(style):
            counts[fate.outcome] += 1
            if fate.outcome in ("missed", "another convention"):
                changed = [
                    line for line in difflib.ndiff(original, fate.source.splitlines()) if line[0] == "+"
                ]
                print(f"  {fate.outcome}:", *changed, "\n   ", fate.report.replace("\n", " | "))
        print(style, dict(counts), flush=True)
        totals += counts
    print("all", dict(totals))


if __name__ == "__main__":
    main()
