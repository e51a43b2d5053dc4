"""The claims about TD learning, each established by running it."""

from checks.claims.registry import CLAIMS, run_claims
from checks.claims.results import Claims

__all__ = ["CLAIMS", "Claims", "run_claims"]
