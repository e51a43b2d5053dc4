"""Records what a program does: each step of its world, each write to its tables, and the numbers in scope.

It knows nothing of rules or faults. It runs in the host's child, which may be another environment's Python
(3.8 or later), under the name `tdcheck_watch`. So it imports only the standard library, NumPy and
`tdcheck_host`, and its own modules by relative name.
"""
