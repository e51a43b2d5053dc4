"""The reference engine: the core objects on Python lists, called from SimPy processes."""
