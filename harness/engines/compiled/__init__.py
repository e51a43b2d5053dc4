"""The compiled engine: the core objects laid out in memory, and their methods compiled by Numba."""

from harness.engines.compiled.engine import CompiledEngine

__all__ = ["CompiledEngine"]
