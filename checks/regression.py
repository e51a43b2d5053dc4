"""Baselines, under the name that the manual of release 0.1 shows."""

from checks.baseline import assert_no_slower, check_baseline, save_baseline

__all__ = ["assert_no_slower", "check_baseline", "save_baseline"]
