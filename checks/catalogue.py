"""The claims, under the name that the manual of release 0.1 shows."""

from checks.claims import CLAIMS, run_claims

__all__ = ["CLAIMS", "run_claims"]
