"""Planners to verify: a plain text for each, and edits that plant a fault or a variant.

`write(case, style, folder)` gives what to verify, for each of `case.styles`. A function or a class is handed
our models. A script runs on its own world.
"""

from textwrap import indent
from typing import NamedTuple

VI, PI, PE = "value-iteration", "policy-iteration", "policy-evaluation"

_SWEEP = """
def backup(state, action, v):
    return sum(p * (r + gamma * v[s] * (not done)) for p, s, r, done in P[state][action])

def sweep(v, value):
    while True:
        change = 0.0
        for state in range(len(P)):
            old = v[state]
            v[state] = value(state, v)
            change = max(change, abs(v[state] - old))
        if change < theta:
            break
    return v
"""
_GREEDY = """
def greedy(v):
    return [np.argmax([backup(s, a, v) for a in P[s]]) for s in range(len(P))]
"""
_VALUE_ITERATION = """
v = sweep(np.zeros(len(P)), lambda s, v: max(backup(s, a, v) for a in P[s]))
policy = greedy(v)
result = v, policy
"""
_EVALUATION = """
result = sweep(np.zeros(len(P)), lambda s, v: sum(policy[s][a] * backup(s, a, v) for a in P[s]))
"""
_POLICY_ITERATION = """
policy = [0] * len(P)
while True:
    v = sweep(np.zeros(len(P)), lambda s, v: backup(s, policy[s], v))
    better = greedy(v)
    stable = better == policy
    if stable:
        break
    policy = better
result = policy, v
"""
TEXTS = {
    VI: _SWEEP + _GREEDY + _VALUE_ITERATION,
    PE: _SWEEP + _EVALUATION,
    PI: _SWEEP.replace("while True", "for _ in range(200)") + _GREEDY + _POLICY_ITERATION,
}
_HEAD = """import random
import numpy as np

def any_best(row):
    return random.choice([a for a, value in enumerate(row) if value == max(row)])

"""
_SCRIPT = """import gymnasium as gym
P = gym.make({world!r}).unwrapped.P
gamma, theta = 0.9, 1e-8
policy = np.full((len(P), 4), 0.25)
"""
CALLED, LAKE, CLIFF = ("function", "class"), "FrozenLake-v1", "CliffWalking-v1"
EVERYWHERE = (*CALLED, LAKE)


class Case(NamedTuple):
    """`name` is the finding that the edits must lead to. A style that names a world is a script."""

    name: str
    learner: str
    edits: tuple[tuple[str, str], ...] = ()
    styles: tuple[str, ...] = CALLED
    gamma_parameter: str = "gamma"

    def __str__(self):
        return f"{self.learner}-{self.name or 'plain'}"


_UNMASKED = ((" * (not done)", ""),)
_ONCE = (("change < theta", "True"),)
_SCALED_THRESHOLD = (("change < theta", "change < theta * (1 - gamma) / gamma"),)
_UNMASKED_CHOICE = "sum(p * (r + gamma * v[n]) for p, n, r, _ in P[s][a]) for a in P[s]])"

FAULTS = [
    Case("no-discount", VI, (("gamma * v[s]", "v[s]"),), EVERYWHERE),
    Case("reward-left-out", VI, (("r + gamma", "gamma"),)),
    Case("wrong-values", VI, (("p * (r + gamma", "(r + p * gamma"),), EVERYWHERE),
    Case("wrong-values", PE, (("for state in range(len(P))", "for state in range(len(P) - 1)"),)),
    Case("wrong-policy", VI, (("np.argmax", "np.argmin"),), EVERYWHERE),
    Case("wrong-policy", VI, (("backup(s, a, v) for a in P[s]])", _UNMASKED_CHOICE),)),
    Case("one-sweep", VI, _ONCE, EVERYWHERE),
    Case("one-sweep", PE, _ONCE, EVERYWHERE),
    Case("terminated-ignored", VI, _UNMASKED, (CLIFF,)),
    Case("terminated-ignored", PI, _UNMASKED, (CLIFF,)),
    Case("stops-early", PI, (("    stable = ", "    policy = better\n    stable = "),), (LAKE,)),
    Case("cycles-on-ties", PI, (("np.argmax", "any_best"),)),
    Case("no-end-at-gamma-1", VI, _SCALED_THRESHOLD, gamma_parameter="gamma=1.0"),
]
VARIANTS = [
    *(Case("", learner, styles=(*EVERYWHERE, CLIFF)) for learner in TEXTS),
    Case("", VI, (("= v, policy", "= v, [*policy[:-1], -1 if v[-1] == 0 else policy[-1]], v - v"),)),
    Case("in-place-sweeps", VI),
    Case(
        "two-array-sweeps",
        PE,
        (("change = 0.0", "change, before = 0.0, v.copy()"), ("value(state, v)", "value(state, before)")),
    ),
    Case("no-terminal-mask", VI, _UNMASKED, EVERYWHERE),
    Case("no-terminal-mask", PI, _UNMASKED, EVERYWHERE),
    Case("needs-discount", VI, _SCALED_THRESHOLD),
    Case("needs-discount", PI, (("for _ in range(200)", "while True"),)),
    Case("cut-short", VI, (("while True", "for _ in range(7)"),), (LAKE,)),
]


def source(case, style):
    """The text of a file, and the name of what to verify in it, if any."""
    body = TEXTS[case.learner]
    for old, new in case.edits:
        assert old in body, (case.name, old)
        body = body.replace(old, new)
    if style not in CALLED:
        return _HEAD + _SCRIPT.format(world=style) + body, None
    settings = ["theta", *(["policy"] if case.learner == PE else [])]
    parameters = ", ".join([*settings, case.gamma_parameter])
    if style == "function":
        return f"{_HEAD}def plan(P, {parameters}):{indent(body, '    ')}    return result\n", "plan"
    names = ", ".join(["env", *settings, "gamma"])
    body = f"{names} = self.settings\nP = env.unwrapped.P\n{body}self.values = result\n"
    text = f"class Planner:\n    def __init__(self, env, {parameters}):\n        self.settings = {names}\n"
    return f"{_HEAD}{text}    def plan(self):\n{indent(body, ' ' * 8)}", "Planner.plan"


def write(case, style, folder):
    text, name = source(case, style)
    path = folder / "planner.py"
    path.write_text(text)
    return f"{path}:{name}" if name else str(path)
