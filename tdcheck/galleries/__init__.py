"""Which plots each kind of result has. `tdcheck.plots` draws them."""
