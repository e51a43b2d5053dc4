import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "timing" / "emergency_stop.py"


@pytest.mark.slow
def test_acting_first_keeps_its_reaction_time_and_stops_in_time_more_often():
    findings = runpy.run_path(EXAMPLE)["findings"](updates=(0, 3), steps=800, seeds=8)
    textbook, acting_first, slow_textbook, slow_acting_first = findings
    assert [finding.reaction for finding in findings] == [1, 1, 4, 1]
    assert textbook.in_time == acting_first.in_time == slow_acting_first.in_time
    assert slow_textbook.in_time.high < slow_acting_first.in_time.low
    assert all(finding.exact in finding.in_time for finding in findings)
    # Three more ticks in motion, each survived with probability 0.85. Exploration accounts for the rest.
    assert slow_textbook.exact / textbook.exact == pytest.approx(0.85**3, rel=0.02)
