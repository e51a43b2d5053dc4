"""Compare orders and timings on shared draws, beside the exact values."""

from checks.timing.comparison import compare, export_comparison
from checks.timing.planning import Allowance
from checks.timing.results import (
    Comparison,
    Divergence,
    Moment,
    Pace,
    Sameness,
    Search,
    Setting,
    Timeline,
)
from checks.timing.search import find_difference
from checks.timing.settings import grid

__all__ = [
    "Allowance", "Comparison", "Divergence", "Moment", "Pace", "Sameness", "Search", "Setting", "Timeline",
    "compare", "export_comparison", "find_difference", "grid",
]  # fmt: skip
