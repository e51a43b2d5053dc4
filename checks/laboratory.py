"""Another name for `checks.timing`, under which the manual of version 0.1 shows it."""

from checks.timing import Comparison, compare, find_difference, grid

__all__ = ["Comparison", "compare", "find_difference", "grid"]
