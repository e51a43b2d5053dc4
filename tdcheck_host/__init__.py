"""Runs users' code where it can harm nothing. It knows nothing of reinforcement learning.

`launch` starts a child process; `source` and `sending` prepare the code for it. The other modules run in the
child, which may be another environment's Python (3.8 or later), so they import only the standard library.
"""
