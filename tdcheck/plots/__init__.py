"""Drawing with Matplotlib. `tdcheck.galleries` says which plots a result has."""
