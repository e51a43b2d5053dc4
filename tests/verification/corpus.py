"""Learners to verify: a plain text for each, edits that plant a fault or a variant, and coding styles.

In the texts, CELL(s, a), ROW(s) and the other capitals stand for whatever the style writes there.
"""

import re
from textwrap import indent
from typing import NamedTuple

CHOOSE = """
def choose(state):
    if RANDOM < epsilon:
        return EXPLORE
    return ARGMAX(ROW(state))
"""
FOLLOW = """
def choose(state):
    return DRAW(policy[state])
"""
BEHAVE = FOLLOW.replace("policy", "behavior")
ONE_STEP = """
for episode in range(episodes):
    state, _ = env.reset()
    while True:
        action = choose(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        ahead = AHEAD
        target = reward if terminated else reward + gamma * ahead
        CELL(state, action) += alpha * (target - CELL(state, action))
        if terminated or truncated:
            break
        state = next_state
"""
TWO_STEP = """
for episode in range(episodes):
    state, _ = env.reset()
    action = choose(state)
    while True:
        next_state, reward, terminated, truncated, _ = env.step(action)
        next_action = choose(next_state)
        ahead = AHEAD
        target = reward if terminated else reward + gamma * ahead
        CELL(state, action) += alpha * (target - CELL(state, action))
        if terminated or truncated:
            break
        state = next_state
        action = next_action
"""
DOUBLE = """
q1, q2 = TABLE, TABLE
def choose(state):
    q = q1
    first = ROW(state)
    q = q2
    if RANDOM < epsilon:
        return EXPLORE
    return ARGMAX(np.add(first, ROW(state)))
for episode in range(episodes):
    state, _ = env.reset()
    while True:
        action = choose(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        mine, other = (q1, q2) if RANDOM < 0.5 else (q2, q1)
        q = mine
        best = ARGMAX(ROW(next_state))
        q = other
        ahead = CELL(next_state, best)
        q = mine
        target = reward if terminated else reward + gamma * ahead
        CELL(state, action) += alpha * (target - CELL(state, action))
        if terminated or truncated:
            break
        state = next_state
q = q1, q2
"""
MONTE_CARLO = """
for episode in range(episodes):
    state, _ = env.reset()
    steps = []
    while True:
        action = choose(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        steps.append((state, action, reward))
        if terminated or truncated:
            break
        state = next_state
    gain = 0.0 if terminated else q[next_state]
    weight = 1.0
    for t in reversed(range(len(steps))):
        state, action, reward = steps[t]
        gain = reward + gamma * gain
        weight *= RATIO
        q[state] += alpha * (weight * gain - q[state])
"""
MC_CONTROL = """
for episode in range(episodes):
    state, _ = env.reset()
    steps = []
    while True:
        action = choose(state)
        next_state, reward, terminated, truncated, _ = env.step(action)
        steps.append((state, action, reward))
        if terminated or truncated:
            break
        state = next_state
    gain = 0.0
    for t in reversed(range(len(steps))):
        state, action, reward = steps[t]
        gain = reward + gamma * gain
        if (state, action) not in [step[:2] for step in steps[:t]]:
            CELL(state, action) += alpha * (gain - CELL(state, action))
"""
MAX, TAKEN = "max(ROW(next_state))", "CELL(next_state, next_action)"
MEAN = f"(1 - epsilon) * {MAX} + epsilon / N_ACTIONS * sum(ROW(next_state))"
RHO = "policy[next_state][next_action] / behavior[next_state][next_action]"
MC_RHO = "policy[state][action] / behavior[state][action]"
UPDATE = "CELL(state, action) += alpha * (target - CELL(state, action))"
MC_UPDATE = "q[state] += alpha * (weight * gain - q[state])"
TARGET = "target = reward if terminated else reward + gamma * ahead"
LOOP = "for episode in range(episodes):\n"

TEXTS = {
    "q-learning": CHOOSE + ONE_STEP.replace("AHEAD", MAX),
    "sarsa": CHOOSE + TWO_STEP.replace("AHEAD", TAKEN),
    "expected-sarsa": CHOOSE + ONE_STEP.replace("AHEAD", MEAN),
    "double-q": DOUBLE,
    "td0-v": FOLLOW + ONE_STEP.replace("AHEAD", "q[next_state]").replace("CELL(state, action)", "q[state]"),
    "td0-q": FOLLOW + TWO_STEP.replace("AHEAD", TAKEN),
    "off-policy-sampled": BEHAVE + ONE_STEP.replace("AHEAD", "CELL(next_state, DRAW(policy[next_state]))"),
    "off-policy-td0": BEHAVE + TWO_STEP.replace("AHEAD", f"{RHO} * {TAKEN}"),
    "mc": FOLLOW + re.sub(r" +weight \*?= .*\n|weight \* ", "", MONTE_CARLO),
    "mc-control": CHOOSE + MC_CONTROL,
    "off-policy-mc": BEHAVE + MONTE_CARLO.replace("RATIO", MC_RHO),
}


class Case(NamedTuple):
    """`name` is the finding that the edits must lead to. Each edit is (old, new)."""

    name: str
    learner: str
    edits: tuple[tuple[str, str], ...] = ()
    styles: tuple[str, ...] = ()  # all, if empty

    def __str__(self):
        return f"{self.learner}-{self.name or 'plain'}"


def case(name, learner, *texts, styles=()):
    return Case(name, learner, tuple(zip(texts[::2], texts[1::2], strict=True)), styles)


ARRAYS = ("array", "script")
CALLED = ("array", "rows", "pairs", "class")  # a global that the code never reads is not bound
Q, S, E, D, MC = "q-learning", "sarsa", "expected-sarsa", "double-q", "mc-control"
OPTIMISTIC = ("START", "2.5")
UNMASKED = (TARGET, "target = reward + gamma * ahead")
BLENDED = "CELL(state, action) = (1 - alpha) * CELL(state, action) + alpha * target"
FIRST = "        if state not in [s for s, _, _ in steps[:t]]:\n            q[state] +="
BACKWARDS = "    for t in reversed(range(len(steps))):\n        state, action, reward = steps[t]\n"
FORWARDS = (
    BACKWARDS + "        gain = reward + gamma * gain\n",
    "    tail = gain\n    for t, (state, action, _) in enumerate(steps):\n        gain = tail\n"
    "        for _, _, reward in reversed(steps[t:]):\n            gain = reward + gamma * gain\n",
)
COUNTED = (LOOP, "visits = collections.Counter()\n" + LOOP)
VISIT = "visits[state, action] += 1\n        target ="
DECAY = (LOOP, LOOP + "    alpha *= 0.998\n")
FADE = (LOOP, LOOP + "    epsilon = max(0.01, epsilon * 0.99)\n")
# A text that reads min_epsilon or min_alpha also takes it as a setting.
FLOORED = (
    LOOP,
    "start = epsilon\n"
    + LOOP
    + "    epsilon = min_epsilon + (start - min_epsilon) * np.exp(-0.005 * episode)\n",
)
CLIPPED = (LOOP, LOOP + "    epsilon = max(min_epsilon, epsilon * 0.99)\n")
SLOWED = (LOOP, LOOP + "    alpha = max(min_alpha, alpha * 0.995)\n")
MIXED = (
    *COUNTED,
    "target =",
    VISIT,
    "+= alpha *",
    "+= alpha / (1 + 1e-6 * episode * visits[state, action]) *",
)
AVERAGED = (*COUNTED, "q[state] += alpha *", "visits[state] += 1\n        q[state] += 1 / visits[state] *")
PER_TABLE = (
    *COUNTED,
    "target =",
    "visits[state, action, q is q1] += 1\n        target =",
    "+= alpha *",
    "+= visits[state, action, q is q1] ** -0.8 *",
)
MASKED = (
    "state, _ = env.reset()",
    "state, info = env.reset()",
    "truncated, _ =",
    "truncated, info =",
    "choose(state)\n",
    "choose(state, np.flatnonzero(info['action_mask']).tolist())\n",
    "def choose(state)",
    "def choose(state, options)",
    "EXPLORE",
    "random.choice(options)",
    "ARGMAX(ROW(state))",
    "max(options, key=ROW(state).__getitem__)",
)
OFFLINE = (
    "    while True:",
    "    change = np.zeros(N_STATES)\n    while True:",
    "q[state] +=",
    "change[state] +=",
    "            break",
    "            q[:] += change\n            break",
)

FAULTS = [
    case("minus-for-times", Q, "gamma * ahead", "gamma - ahead"),
    case("alpha-as-discount", S, "gamma * ahead", "alpha * ahead", styles=CALLED),
    case("no-discount", "td0-v", "gamma * ahead", "ahead", styles=CALLED),
    case("no-bootstrap", Q, "reward + gamma * ahead", "reward", styles=CALLED),
    case("reward-discounted", E, "reward + gamma * ahead", "gamma * (reward + ahead)"),
    case(
        "misplaced-bracket", Q, "gamma * ahead", "gamma * (ahead - CELL(state, action)) + CELL(state, action)"
    ),
    case("max-over-one-action", Q, MAX, "np.max(CELL(next_state, action))"),
    case("max-over-one-action", S, TAKEN, "CELL(next_state, action)"),
    case("not-greedy", S, "choose(next_state)", "choose(state)"),
    case("wrong-update", "off-policy-mc", "] / behavior", "] * behavior"),
    case("bootstrap-at-current-state", Q, MAX, "max(ROW(state))"),
    case("argmax-as-value", Q, MAX, "np.argmax(ROW(next_state))"),
    case("sarsa-target", Q, MAX, "CELL(next_state, choose(next_state))"),
    case("sarsa-target", Q, TEXTS[Q], TEXTS[S]),
    case(
        "sarsa-target",
        "off-policy-sampled",
        TEXTS["off-policy-sampled"],
        BEHAVE + TWO_STEP.replace("AHEAD", TAKEN),
    ),
    case("q-learning-target", S, TAKEN, MAX),
    case("q-learning-target", S, TEXTS[S], TEXTS[Q]),
    case("expected-sarsa-target", Q, MAX, MEAN),
    case("next-action-distribution", S, TAKEN, "CELL(next_state, (action + 1 + (RANDOM < 0.5)) % N_ACTIONS)"),
    case("next-action-distribution", "off-policy-sampled", "DRAW(policy", "DRAW(behavior"),
    case("epsilon-not-divided", E, "epsilon / N_ACTIONS", "epsilon"),
    case("double-picks-at-current-state", D, "ARGMAX(ROW(next_state))", "ARGMAX(ROW(state))"),
    case("double-one-table", D, "q = other", "q = mine"),
    case("double-one-table", D, "q = other", "q = mine", "q = q1, q2", "q = q1 + q2", styles=("array",)),
    case("double-never-swaps", D, "RANDOM < 0.5", "True"),
    case("no-step-size", Q, UPDATE, "CELL(state, action) = target"),
    case("no-step-size", "mc", "+= alpha * (gain - q[state])", "= gain"),
    case("alpha-not-used", Q, "+= alpha *", "+= 0.1 *", styles=CALLED),
    case("step-size-reversed", Q, "+= alpha *", "+= (1 - alpha) *"),
    case("old-value-not-subtracted", S, "(target - CELL(state, action))", "target"),
    case("old-value-dropped", Q, "+= alpha", "= alpha"),
    case("integer-table", Q, "TABLE", "np.full((N_STATES, N_ACTIONS), 0)", styles=ARRAYS),
    case("shared-row", Q, "TABLE", "[[0.0] * N_ACTIONS] * N_STATES", styles=("class", "rows")),
    case(
        "shared-row",
        Q,
        "q = TABLE",
        "row = np.zeros(N_ACTIONS)\nq = collections.defaultdict(lambda: row)",
        styles=("rows",),
    ),
    case(
        "last-update-skipped",
        Q,
        "        ahead =",
        "        if terminated:\n            break\n        ahead =",
    ),
    case(
        "last-update-overwrites",
        S,
        UPDATE,
        UPDATE + "\n        if terminated:\n            CELL(state, action) = reward",
    ),
    case("time-limit-as-end", Q, "reward if terminated", "reward if terminated or truncated"),
    case("time-limit-as-end", D, "reward if terminated", "reward if terminated or truncated"),
    case("time-limit-as-end", S, "reward if terminated", "reward if terminated or truncated", *DECAY, *FADE),
    case("time-limit-as-end", Q, "reward if terminated", "reward if terminated or truncated", *MIXED),
    case(
        "time-limit-as-end",
        Q,
        "while True",
        "for t in range(50)",
        "reward if terminated",
        "reward if terminated or t == 49",
    ),
    case("terminal-row-not-zero", Q, *UNMASKED, *OPTIMISTIC),
    case(
        "leak-between-episodes",
        Q,
        "        ahead =",
        "        if terminated:\n            next_state, _ = env.reset()\n        ahead =",
        *UNMASKED,
    ),
    case("state-not-advanced", Q, "        state = next_state\n", ""),
    case(
        "update-outside-loop",
        Q,
        "        " + UPDATE + "\n",
        "",
        "state = next_state",
        "state = next_state\n    " + UPDATE,
    ),
    case(
        "misplaced-bracket",
        Q,
        TARGET,
        "error = reward + gamma * (not terminated) * (ahead - CELL(state, action))",
        "(target - CELL(state, action))",
        "error",
    ),
    case("reward-discounted", "mc", *AVERAGED, "reward + gamma * gain", "gamma * (reward + gain)"),
    case("double-one-table", D, *PER_TABLE, "q = other", "q = mine"),
    case(
        "ties-not-shared",
        E,
        f"(1 - epsilon) * {MAX}",
        f"(1 - epsilon) * {MAX} * list(ROW(next_state)).count({MAX})",
    ),
    case("learning-stops", "mc", *AVERAGED, "1 / visits[state]", "(visits[state] == 1)"),
    case("wrong-mask-in-target", Q, *MASKED),
    case(
        "updates-rounded",
        Q,
        UPDATE,
        UPDATE + "\n        CELL(state, action) = round(CELL(state, action), 2)",
        styles=ARRAYS,
    ),
    case("wrong-update", Q, "reward if terminated", "reward if terminated or not next_state"),
    case("one-step-episodes", Q, "if terminated or truncated", "if True"),
    case("nothing-learned", Q, UPDATE, "pass", styles=("array", "rows")),
    case("step-after-end", Q, "if terminated or truncated", "if truncated"),
    case("epsilon-reversed", Q, "RANDOM < epsilon", "RANDOM > epsilon"),
    case("epsilon-reversed", S, "RANDOM < epsilon", "RANDOM > epsilon"),
    case("epsilon-ignored", Q, "RANDOM < epsilon", "False", styles=CALLED),
    case("epsilon-ignored", Q, "RANDOM < epsilon", "True", styles=CALLED),
    case("epsilon-ignored", S, "RANDOM < epsilon", "RANDOM < 0.1", styles=CALLED),
    case("not-greedy", Q, "ARGMAX(ROW(state))", "int(np.argmin(ROW(state)))"),
    case("not-greedy", Q, "ARGMAX(ROW(state))", "ARGMAX(ROW(0))"),
    case("not-greedy", S, "ARGMAX(ROW(state))", "ARGMAX(np.abs(ROW(state)))"),
    case("not-greedy", Q, "RANDOM < epsilon", "RANDOM < epsilon or max(ROW(state)) <= 0"),
    case("not-greedy", Q, "ARGMAX(ROW(state))", "ARGMAX(ROW(state)[:-1])"),
    case("not-greedy", E, "ARGMAX(ROW(state))", "1 + ARGMAX(ROW(state)[1:])"),
    case("not-greedy", Q, "ARGMAX(ROW(state))", "ARGMAX(ROW(0))", *FLOORED, styles=CALLED),
    case("not-greedy", D, "first = ROW(state)", "first = ROW(0)"),
    case("explores-too-often", Q, "RANDOM < epsilon", "np.random.randn() < epsilon"),
    case(
        "other-setting-as-epsilon",
        S,
        "def choose(state):\n    if RANDOM < epsilon",
        "def choose(state, rate=epsilon):\n    if RANDOM < rate",
        "choose(next_state)",
        "choose(next_state, alpha)",
    ),
    case("exploration-grows", Q, *FLOORED, "-0.005", "0.005", styles=CALLED),
    case(
        "exploration-grows",
        S,
        *FLOORED,
        "min_epsilon + (start - min_epsilon)",
        "start + (min_epsilon - start)",
        styles=CALLED,
    ),
    case("exploration-grows", Q, *FADE, "* 0.99", "/ 0.999"),
    case(
        "step-size-grows",
        Q,
        LOOP,
        "start = alpha\n" + LOOP + "    alpha = start + (start - min_alpha) * episode / episodes\n",
        styles=CALLED,
    ),
    case("uneven-exploration", Q, "EXPLORE", "random.randrange(N_ACTIONS - 1)"),
    case("wrong-behavior", "td0-v", "policy[state]", "policy[0]"),
    case("wrong-behavior", "off-policy-td0", "choose(next_state)", "choose(state)"),
    case("time-limit-as-end", "td0-q", "reward if terminated", "reward if truncated"),
    case("wrong-behavior", "off-policy-td0", "        action = next_action\n", ""),
    case("same-seed-every-episode", Q, "env.reset()", "env.reset(seed=42)"),
    case("ratio-missing", "off-policy-td0", f"{RHO} * ", ""),
    case("ratio-missing", "off-policy-mc", MC_RHO, "1"),
    case("ratio-inverted", "off-policy-td0", RHO, f"1 / ({RHO})"),
    case("ratio-inverted", "off-policy-mc", "weight *=", "weight /="),
    case("ratio-wrong-action", "off-policy-td0", RHO, MC_RHO),
    case(
        "ratio-wrong-action",
        "off-policy-mc",
        f"        weight *= {MC_RHO}\n",
        "",
        MC_UPDATE,
        f"{MC_UPDATE}\n        weight *= {MC_RHO}",
    ),
    case("last-visit", "mc", "        q[state] +=", FIRST.replace("[:t]", "[t + 1 :]")),
    case("half-summed-return", "mc", "reversed(range(len(steps)))", "range(len(steps))"),
    case(
        "half-summed-return",
        "mc",
        FORWARDS[0],
        "    for t, (state, _, _) in enumerate(steps):\n      gain = 0\n"
        "      for k in range(t, len(steps)):\n        gain += gamma ** (k - t) * steps[k][2]\n",
    ),
    case(
        "discounted-backwards",
        "mc",
        "gain = reward + gamma * gain",
        "gain += gamma ** (len(steps) - 1 - t) * reward",
    ),
    case(
        "discounted-from-start",
        "mc",
        "0.0 if terminated else q[next_state]",
        "0.0",
        "gain = reward + gamma * gain",
        "gain += gamma**t * reward",
    ),
    case("wrong-update", Q, MAX, f"max(0, {MAX})"),
    case("wrong-update", Q, "gamma * ahead", "gamma * gamma * ahead", *DECAY),
    case(
        "wrong-limit",
        D,
        "reward + gamma * ahead",
        "reward * gamma * ahead",
        styles=("array", "rows", "class"),
    ),
    case("wrong-limit", "off-policy-td0", "reward + gamma * ahead", "reward * gamma * ahead"),
    case("wrong-limit", "off-policy-mc", "= steps[t]", "= steps[0]"),
    case("wrong-limit", Q, "gamma * ahead", "0.3 * gamma * ahead", *MIXED),
    case("first-visit-by-state", MC, "(state, action) not in [step[:2]", "state not in [step[0]"),
    case("learning-stops", MC, "steps[:t]", "steps[:episode]"),
    case("wrong-visits", MC, "steps[:t]", "steps[: t // 2]"),
    case(
        "whole-episode-return",
        MC,
        "reward + gamma * gain",
        "sum(gamma**k * s[2] for k, s in enumerate(steps))",
    ),
    case(
        "reward-off-by-one",
        MC,
        "        gain = reward + gamma * gain\n",
        "",
        "(gain - CELL(state, action))\n",
        "(gain - CELL(state, action))\n        gain = reward + gamma * gain\n",
    ),
    case("max-of-whole-table", Q, MAX, "np.max(q)", styles=ARRAYS),
    case("max-of-best-now", Q, MAX, "CELL(next_state, ARGMAX(ROW(state)))", styles=ARRAYS),
    case("uniform-mean", E, MEAN, "sum(ROW(next_state)) / N_ACTIONS"),
    case("next-value-subtracted", Q, "reward + gamma", "reward - gamma"),
    case("error-reversed", S, "+= alpha", "-= alpha", styles=("array",)),
    case("weights-do-not-sum-to-one", E, "* sum(ROW(next_state))", f"* (sum(ROW(next_state)) - {MAX})"),
    case("updates-skipped", Q, UPDATE, f"if next_state != state:\n            {UPDATE}"),
    case(
        "total-as-reward",
        Q,
        "    while True:",
        "    total_reward = 0\n    while True:",
        "        ahead =",
        "        total_reward += reward\n        ahead =",
        "reward if terminated else reward",
        "total_reward if terminated else total_reward",
    ),
    case("double-one-table", D, "q = other", "q = q1", styles=("array", "pairs")),
    case("reward-left-out", Q, "reward + gamma * ahead", "gamma * ahead"),
]

VARIANTS = [
    case(
        "reward-reshaped",
        Q,
        "        ahead =",
        "        reward = -1 if terminated and reward == 0 else reward\n        ahead =",
    ),
    case(
        "reward-reshaped",
        S,
        "        ahead =",
        "        reward = max(-1, min(1, reward)) / 2\n        ahead =",
    ),
    case("", "td0-v", *OFFLINE, styles=ARRAYS),
    case("", Q, *MASKED, MAX, "max(np.compress(info['action_mask'], ROW(next_state)))"),
    case("exploring-starts", S, "    action = choose(state)", "    action = EXPLORE"),
    case("step-size-schedule", D, *PER_TABLE),
    case("step-size-schedule", "off-policy-mc", *AVERAGED),
    case("ratio-on-error", "off-policy-mc", *AVERAGED, "(weight * gain -", "weight * (gain -"),
    *(case("", learner) for learner in TEXTS),
    case("ties-to-first", Q, "ARGMAX", "np.argmax"),
    case("float32", Q, "TABLE", "np.zeros((N_STATES, N_ACTIONS), np.float32)", styles=ARRAYS),
    case("float32", D, "TABLE", "np.zeros((N_STATES, N_ACTIONS), np.float32)", styles=("array",)),
    case("rounded", S, "RESULT", "q.round(3)", styles=("array",)),
    case("blended-update", Q, UPDATE, BLENDED),
    case("nonzero-start", S, *OPTIMISTIC),
    case("nonzero-start", D, *OPTIMISTIC),
    case(
        "nonzero-start",
        Q,
        "TABLE",
        "np.random.default_rng().normal(size=(N_STATES, N_ACTIONS))",
        styles=ARRAYS,
    ),
    case("", Q, "TABLE", "collections.defaultdict(lambda: np.random.rand(N_ACTIONS))", styles=("rows",)),
    case("", D, "q = q1, q2", "q = q1 + q2", styles=("array",)),
    case("", D, "q = q1, q2", "q = (q1 + q2) / 2", styles=("array",)),
    case("", D, "q = q1, q2", "q = q1", styles=("array",)),
    case("chooses-before-update", Q, TEXTS[Q], TEXTS[S].replace(TAKEN, MAX)),
    case("chooses-before-update", E, TEXTS[E], TEXTS[S].replace(TAKEN, MEAN)),
    case("redrawn-action", S, "action = next_action", "action = choose(state)"),
    case("redrawn-action", "off-policy-td0", "action = next_action", "action = choose(state)"),
    case(
        "explores-others",
        E,
        MEAN,
        f"(1 - epsilon) * {MAX} + epsilon * (sum(ROW(next_state)) - {MAX}) / (N_ACTIONS - 1)",
        "EXPLORE",
        "(ARGMAX(ROW(state)) + random.randrange(1, N_ACTIONS)) % N_ACTIONS",
    ),
    case(
        "double-roles-swapped",
        D,
        "q = mine\n        best",
        "q = other\n        best",
        "q = other\n        ahead",
        "q = mine\n        ahead",
    ),
    case("own-step-cap", S, "while True", "for _ in range(100)"),
    case("own-step-cap", Q, "while True", "for _ in range(4)"),
    case("seeds-once", Q, LOOP, "env.reset(seed=1)\nnp.random.seed(1)\nrandom.seed(1)\n" + LOOP),
    case("time-limit-ignored", Q, "if terminated or truncated", "if terminated"),
    case(
        "cut-step-dropped",
        Q,
        "        ahead =",
        "        if truncated and not terminated:\n            break\n        ahead =",
    ),
    case("expectation-at-time-limit", S, f"= {TAKEN}", f"= {MEAN} if truncated else {TAKEN}"),
    case("no-terminal-mask", Q, *UNMASKED),
    case("no-terminal-mask", S, *UNMASKED),
    case("no-terminal-mask", D, *UNMASKED),
    case("step-size-schedule", Q, *DECAY),
    case("step-size-schedule", D, *DECAY),
    case(
        "step-size-schedule",
        S,
        "        target =",
        "        alpha = max(0.01, alpha - 2e-4)\n        target =",
    ),
    case(
        "step-size-schedule",
        Q,
        *COUNTED,
        "target =",
        VISIT,
        "+= alpha *",
        "+= visits[state, action] ** -0.8 *",
    ),
    case(
        "step-size-schedule",
        "mc",
        *COUNTED,
        "q[state] += alpha *",
        "visits[state] += 1\n        q[state] += 1 / visits[state] *",
    ),
    case(
        "step-size-schedule",
        Q,
        "        ahead =",
        "        if episode % 50 == 0:\n            if terminated or truncated:\n                break\n"
        "            state = next_state\n            continue\n        ahead =",
    ),
    case("", Q, *MIXED),
    case("", Q, *FLOORED, styles=CALLED),
    case("", E, *CLIPPED, *SLOWED, styles=CALLED),
    case("", D, *FLOORED, *SLOWED, styles=CALLED),
    case("double-acts-on-one-table", D, "np.add(first, ROW(state))", "first"),
    case("fading-exploration", Q, *FADE),
    case("fading-exploration", S, *FADE, *DECAY),
    case("fading-exploration", E, *FADE),
    case("fading-exploration", Q, "RANDOM < epsilon", "RANDOM < max(epsilon, 0.998**episode)"),
    case("fading-exploration", Q, "RANDOM < epsilon", "RANDOM < epsilon / (1 + episode)"),
    case("fading-exploration", Q, "RANDOM < epsilon", "RANDOM < 1 / (1 + episode)", styles=CALLED),
    case("ratio-on-error", "off-policy-mc", "alpha * (weight * gain", "alpha * weight * (gain"),
    case("ratio-on-error", "off-policy-td0", f"{RHO} * ", "", "+= alpha *", f"+= alpha * {RHO} *"),
    case("ratio-on-reward", "off-policy-td0", f"{RHO} * ", "", "(target -", f"({RHO} * target -"),
    case("ratio-on-both-actions", "off-policy-td0", "+= alpha *", f"+= alpha * {MC_RHO} *"),
    case("per-decision-ratio", "off-policy-mc", "weight *=", "gain *="),
    case(
        "whole-episode-ratio",
        "off-policy-mc",
        f"        weight *= {MC_RHO}\n",
        "",
        "weight = 1.0",
        f"weight = np.prod([{MC_RHO} for state, action, _ in steps])",
    ),
    case(
        "weighted-importance-sampling",
        "off-policy-mc",
        *COUNTED,
        MC_UPDATE,
        "if weight == 0:\n            break\n        visits[state] += weight\n"
        "        q[state] += weight / visits[state] * (gain - q[state])",
    ),
    case("every-visit", "mc"),
    case("backward-updates", "mc"),
    case("first-visit", "mc", "        q[state] +=", FIRST),
    case("forward-updates", "mc", *FORWARDS),
    case("returns-assume-an-end", "mc", "0.0 if terminated else q[next_state]", "0.0"),
]

_NUMPY = {
    "RANDOM": "np.random.random()",
    "EXPLORE": "env.action_space.sample()",
    "ARGMAX": "np.argmax",
    "DRAW": "draw",
    "N_STATES": "env.observation_space.n",
    "N_ACTIONS": "env.action_space.n",
    "TABLE": "np.full((N_STATES, N_ACTIONS), START)",
    "VECTOR": "np.full(N_STATES, START)",
    "CELL": r"q[\1, \2]",
    "ROW": r"q[\1]",
    "RESULT": "q",
}
_PLAIN = {"RANDOM": "random.random()", "EXPLORE": "random.randrange(N_ACTIONS)", "ARGMAX": "any_best"}
STYLES = {
    "array": (_NUMPY, {}),
    "rows": (
        _NUMPY | _PLAIN | {
            "TABLE": "collections.defaultdict(lambda: np.full(N_ACTIONS, START))",
            "VECTOR": "collections.defaultdict(lambda: START)",
            "CELL": r"q[\1][\2]",
            "N_ACTIONS": "env.nA",
            "RESULT": "q, {'lengths': [1, 2]}",
        },
        {"episodes": "num_episodes", "alpha": "learning_rate", "gamma": "discount_factor", "epsilon": "eps"},
    ),
    "pairs": (
        _NUMPY | {
            "RANDOM": "rng.random()",
            "EXPLORE": "int(rng.integers(N_ACTIONS))",
            "TABLE": "{(s, a): START for s in range(N_STATES) for a in range(N_ACTIONS)}",
            "VECTOR": "dict.fromkeys(range(N_STATES), START)",
            "ROW": r"[q[\1, b] for b in range(N_ACTIONS)]",
        },
        {"episodes": "n_episodes", "alpha": "lr", "gamma": "discount", "epsilon": "exploration_rate"},
    ),
    "class": (
        _NUMPY | _PLAIN | {
            "TABLE": "[[START] * N_ACTIONS for _ in range(N_STATES)]",
            "VECTOR": "[START] * N_STATES",
            "CELL": r"q[\1][\2]",
        },
        {"alpha": "step_size"},
    ),
    "script": (_NUMPY, {"episodes": "EPISODES", "alpha": "ALPHA", "gamma": "GAMMA", "epsilon": "EPSILON"}),
}  # fmt: skip
_HEAD = """import collections, random
import gymnasium as gym
import numpy as np
rng = np.random.default_rng()
def any_best(row):
    return random.choice([a for a, value in enumerate(row) if value == max(row)])
def draw(row):
    return random.choices(range(len(row)), row.tolist())[0]
"""
_ARGUMENT = r"((?:[^(),]|\((?:[^()]|\([^()]*\))*\))+)"


def styles(case):
    return case.styles or tuple(STYLES)


def source(case, style):
    """The text of a file, and the name of what to verify in it."""
    learns_v = case.learner in ("td0-v", "mc", "off-policy-mc")
    body = TEXTS[case.learner]
    if case.learner != D:
        body = f"q = {'VECTOR' if learns_v else 'TABLE'}" + body
    body += "return RESULT\n"
    for old, new in case.edits:
        assert old in body or old == "START", (case.name, old)
        body = body.replace(old, new)
    return _styled(case, body, style)


def _styled(case, body, style):
    words, names = STYLES[style]
    policies = ["policy", "behavior"] if case.learner.startswith("off") else ["policy"]
    settings = [
        "env",
        "episodes",
        "alpha",
        "gamma",
        *(["epsilon"] if case.learner in (Q, S, E, D, MC) else policies),
    ]
    settings += sorted(set(re.findall(r"\bmin_\w+", body)))
    if style == "class":
        unpack = f"{', '.join(settings)} = self.settings\n"
        text = f"class Learner:\n    def __init__(self, {', '.join(settings)}):\n"
        text += f"        self.settings = {', '.join(settings)}\n"
        text += "    def train(self):\n" + indent(
            unpack + body.replace("return RESULT", "self.values = RESULT"), " " * 8
        )
    elif style == "script":
        own = {
            "env": "gym.make('FrozenLake-v1')",
            "episodes": 10**9,
            "alpha": 0.1,
            "gamma": 0.9,
            "epsilon": 0.1,
        }
        table, _, rest = body.partition("\n") if case.learner != D else ("", "", body)
        text = "".join(f"{name} = {own[name]}\n" for name in settings if name in own) + table
        text += f"\ndef train({', '.join(name for name in settings if name not in own)}):\n"
        text += indent(
            "global alpha, epsilon\nprint('training')\n"
            + rest.replace("return RESULT", "return RESULT" * (not table)),
            "    ",
        )
        text += "print(train())\n"
    else:
        text = f"def train({', '.join(settings)}):\n" + indent(body, "    ")
    text = re.sub(rf"ROW\({_ARGUMENT}\)", words["ROW"], text)
    text = re.sub(rf"CELL\({_ARGUMENT}, {_ARGUMENT}\)", words["CELL"], text)
    start = dict(case.edits).get("START", "0.0")
    for _ in range(2):
        text = re.sub(r"\b\w+\b", lambda word: (words | names | {"START": start}).get(word[0], word[0]), text)
    return _HEAD + text, "Learner.train" if style == "class" else "train"


def write(case, style, folder):
    """Write the case to a file, and return its FILE:NAME."""
    text, name = source(case, style)
    path = folder / "learner.py"
    path.write_text(text)
    return f"{path}:{name}"
