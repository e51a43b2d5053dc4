"""Correct programs in several styles, and the edits that plant a fault or a valid variant in each."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from checks import verify

STYLES = Path(__file__).with_name("styles")


class Case(NamedTuple):
    """`name` is the finding that is expected. `edits` are pairs of an old and a new text."""

    style: str
    name: str = ""
    edits: tuple[str, ...] = ()

    @property
    def source(self):
        source = (STYLES / f"{self.style}.py").read_text()
        for old, new in zip(self.edits[::2], self.edits[1::2], strict=True):
            assert old in source, (self.style, old)
            source = source.replace(old, new)
        return source


def case(style, name, *edits):
    return Case(style, name, edits)


def judged_together(sources, seed=0, **options):
    """The judgement of each program, or None. They share a file, since importing torch takes seconds."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "programs.py")
        path.write_text("".join(sources))
        result = verify(path, seed=seed, timeout=600, **options)
    judgements, first = [], 1
    for source in sources:
        lines = range(first, first := first + source.count("\n"))
        judgements.append(next((each for each in result.learners if each.place.line in lines), None))
    return judgements


ONE_STEP, THREE_STEPS = {"γ": "0.97", "n": "1"}, {"γ": "0.97", "n": "3"}
TRACE = {"γ": "0.97", "λ": "0.9"}
MEASURED = {
    "dqn_script": ("dqn", ONE_STEP),
    "rainbow_agent": ("double-dqn", THREE_STEPS),
    "dqn_vector": ("dqn", {"γ": "0.97", "n": "2"}),
    "ppo_arrays": ("gae", TRACE),
    "a2c_lists": ("gae", TRACE),
    "episodic": ("gae", {"γ": "0.97", "λ": "1"}),
    "twin_critics": ("critic", ONE_STEP),
}

STORE = "memory.append((state, action, reward, next_state, terminated))"
BEST = "frozen(s2).max(1).values.detach()"
PICK = "picks = self.online.forward(lasts)"
FLUSH = "(self.window and (terminated or truncated))"
DELTA = "rewards[t] + gamma * (1 - terminals[t]) * next_values[t] - values[t]"
RETURNS = "returns = advantages + values[:-1]"
SOFT = ("(1 - ended) * next_q", "(1 - ended) * (next_q - 0.2 * policy.log_prob(a2))")
EITHER = ("next_state, [terminated]", "next_state, [terminated or truncated]")

VALID = [
    case("dqn_script", "", BEST, "frozen(s2).max(1).values"),
    case("dqn_script", "", BEST, "online(s2).max(1).values.detach()"),
    case("dqn_script", "", "step % 50", "step % 9000"),
    case(
        "dqn_script", "reward-reshaped", "action, reward, next", "action, -10 if terminated else reward, next"
    ),
    case(
        "dqn_script",
        "reward-reshaped",
        "    following =",
        "    reward = 1 - abs(next_state[2])\n    following =",
    ),
    case("dqn_script", "reward-reshaped", "r.float() +", "(r.float() + 8) / 8 +"),
    case("dqn_script", "reward-reshaped", "r.float() +", "r.float().sign() +"),
    case(
        "dqn_script",
        "",
        ".gather(1, a[:, None]).squeeze(1), target)",
        ", online(s).detach().scatter(1, a[:, None], target[:, None]))",
    ),
    case(
        "dqn_script",
        "time-limit-as-end",
        "max_episode_steps=60)",
        ").unwrapped",
        "next_state, terminated))",
        "next_state, terminated or truncated))",
    ),
    case(
        "dqn_script",
        "reward-reshaped",
        STORE,
        f"my_reward = abs(next_state[0])\n    {STORE}",
        "action, reward, n",
        "action, my_reward, n",
    ),
    case(
        "dqn_script",
        "",
        ".gather(1, a[:, None]).squeeze(1), target)",
        ", online(s).scatter(1, a[:, None], target[:, None]))",
    ),
    case(
        "dqn_script",
        "",
        "(torch.tensor(np.array(x)) for",
        "(torch.tensor(np.array(x), device='cuda').cuda() for",
        "2))\n",
        "2)).to('cuda')\n",
    ),
    case(
        "a2c_lists",
        "",
        "            steps.append(",
        "            state = (state - 0.1) / 2\n            steps.append(",
    ),
    case("episodic", "", "nn.functional.smooth_l1_loss(v, g[None])", "(float(g) - v) ** 2"),
    case("dqn_script", "reward-reshaped", "action, reward, next", "action, -1 if terminated else 0, next"),
    case("rainbow_agent", "reward-reshaped", "(state, action, reward))", "(state, action, reward / 100))"),
    # The agent has a `step` of its own, which returns one flag for both endings.
    case(
        "rainbow_agent",
        "",
        "    def learn(self):",
        """    def step(self, action):
        next_state, reward, terminated, truncated, _ = self.env.step(action)
        self.remember(self.state, action, reward, next_state, terminated, truncated)
        return next_state, reward, terminated or truncated

    def learn(self):""",
        """next_state, reward, terminated, truncated, _ = env.step(action)
            agent.remember(state, action, reward, next_state, terminated, truncated)""",
        """agent.env, agent.state = env, state
            next_state, reward, terminated = agent.step(action)""",
    ),
    case("a2c_lists", "", '"lam": 0.9', '"lam": 1.0'),
    case("a2c_lists", "", '"lam": 0.9', '"lam": 0.0'),
    case("episodic", "returns-assume-an-end"),
    case(
        "episodic",
        "returns-normalised",
        "    losses =",
        "    returns = (returns - returns.mean()) / (returns.std() + 1e-8)\n    losses =",
    ),
    case("twin_critics", "", *SOFT),
    case("twin_critics", "bootstraps-after-termination", "(1 - ended) * ", ""),
    # Right in its own world, where every truncation comes at step 60.
    case(
        "twin_critics", "", "next_state, [terminated]", "next_state, [(terminated or truncated) and age < 60]"
    ),
]

FAULTS = [
    case(
        "dqn_script", "time-limit-as-end", "next_state, terminated))", "next_state, terminated or truncated))"
    ),
    case("rainbow_agent", "time-limit-as-end", "(not terminated)", "(not (terminated or truncated))"),
    case("ppo_arrays", "time-limit-as-end", "(1 - terminals[t])", "(1 - ends[t])"),
    case("a2c_lists", "time-limit-as-end", "(not terminated)", "(not (terminated or truncated))"),
    case("twin_critics", "time-limit-as-end", *EITHER),
    case("twin_critics", "time-limit-as-end", *EITHER, *SOFT),
    case("dqn_script", "bootstraps-after-termination", "(1 - ended.float()) * ", ""),
    case("rainbow_agent", "bootstraps-after-termination", " * (not terminated)", ""),
    case("ppo_arrays", "bootstraps-after-termination", "(1 - terminals[t]) * ", ""),
    case("dqn_script", "broadcast-loss", ".squeeze(1), target", ", target"),
    case("rainbow_agent", "broadcast-loss", "targets = paid +", "targets = paid[:, 0] +"),
    case("ppo_arrays", "broadcast-loss", "[rows]).view(-1), values", "[rows]), values"),
    case("dqn_script", "gradient-through-target", BEST, "online(s2).max(1).values"),
    case("dqn_vector", "gradient-through-target", "old_q(batch", "q(batch"),
    case("a2c_lists", "gradient-through-target", "model.v(state).detach()", "model.v(state)"),
    case(
        "dqn_script",
        "target-never-refreshed",
        "0:\n        frozen.load_state_dict(online.state_dict())",
        "0:\n        pass",
    ),
    case("dqn_vector", "target-never-refreshed", "old_q = copy.deepcopy(q)", "pass"),
    case("dqn_script", "weights-never-change", "SGD(online.parameters()", "SGD(frozen.parameters()"),
    case(
        "rainbow_agent",
        "double-picks-with-wrong-network",
        PICK,
        "picks = self.target.forward(lasts)",
        "self.target.forward(lasts).gather",
        "self.online.forward(lasts).gather",
    ),
    case(
        "dqn_script",
        "double-picks-with-wrong-network",
        BEST,
        "online(s2)[range(64), frozen(s2).argmax(1)].detach()",
    ),
    case("rainbow_agent", "double-picks-at-current-state", PICK, "picks = self.online.forward(states)"),
    case(
        "dqn_script",
        "bootstraps-from-reset",
        "reward, next_state, terminated))",
        "reward, following, terminated))",
    ),
    case("ppo_arrays", "bootstraps-from-reset", "next_values[t]", "values[t + 1]"),
    case("dqn_vector", "false-step-learned", "np.flatnonzero(~resets)", "range(3)"),
    case("dqn_script", "next-value-subtracted", "+ gamma * (1", "- gamma * (1"),
    case("dqn_script", "reward-left-out", "r.float() + ", ""),
    case("dqn_script", "bootstraps-after-termination", "(1 - ended.float())", "(1 + ended.float())"),
    case("twin_critics", "next-action-at-current-state", "actor(s2)", "actor(s)"),
    case("dqn_script", "reset-observation-ignored", "state = following", "state = next_state"),
    case(
        "a2c_lists",
        "step-after-end",
        "            if terminated or truncated:\n                state, _ = env.reset()",
        "        if terminated or truncated:\n            state, _ = env.reset()",
    ),
    case("dqn_script", "no-discount", "+ gamma * (1", "+ (1"),
    case("dqn_script", "wrong-discount", "+ gamma * (1", "+ gamma**2 * (1"),
    case("dqn_script", "flag-inverted", "(1 - ended.float())", "ended.float()"),
    case("dqn_script", "argmax-as-value", BEST, "frozen(s2).max(1).indices"),
    case("dqn_script", "max-of-whole-batch", BEST, "frozen(s2).max().detach()"),
    case("dqn_script", "bootstraps-from-wrong-step", "frozen(s2)", "frozen(s)"),
    case("dqn_script", "last-update-skipped", STORE, f"terminated or {STORE}"),
    case("dqn_script", "state-not-advanced", "else next_state", "else state"),
    case("dqn_script", "reward-discounted", "r.float() + gamma", "gamma * r.float() + gamma"),
    case("rainbow_agent", "gamma-for-gamma-n", "self.gamma ** len(self.window)", "self.gamma"),
    case("dqn_vector", "gamma-for-gamma-n", "discount ** len(window)", "discount"),
    case("rainbow_agent", "bootstrap-discounted-wrongly", "** len(self.window)", "** self.n"),
    case(
        "rainbow_agent",
        "rewards-from-wrong-index",
        "enumerate(self.window)",
        "enumerate(reversed(self.window))",
    ),
    case("dqn_vector", "rewards-from-wrong-index", "discount**k * reward", "reward"),
    case(
        "rainbow_agent",
        "last-steps-dropped",
        f" or {FLUSH}:",
        ":",
        "        terminated = truncated = False",
        "        terminated = truncated = agent.window.clear()",
    ),
    case("rainbow_agent", "window-crosses-ending", f" or {FLUSH}:", ":"),
    case(
        "dqn_vector", "window-crosses-ending", "(1 if is_over else steps)", "(1 if truncations[i] else steps)"
    ),
    case("rainbow_agent", "window-crosses-time-limit", FLUSH, "(self.window and terminated)"),
    case("dqn_vector", "environments-mixed", "[deque() for _ in range(3)]", "[deque()] * 3"),
    case("rainbow_agent", "wrong-action-stored", "[first_action]", "[action]"),
    case("dqn_vector", "wrong-action-stored", "window[0][1]", "window[-1][1]"),
    case("ppo_arrays", "flag-read-early", "terminals[t])", "terminals[t - 1])", "ends[t])", "ends[t - 1])"),
    case(
        "ppo_arrays",
        "flag-read-late",
        "terminals[t])",
        "terminals.roll(-1, 0)[t])",
        "ends[t])",
        "ends.roll(-1, 0)[t])",
    ),
    case("ppo_arrays", "carry-not-cut", "(1 - ends[t]) * ", ""),
    case("a2c_lists", "carry-not-cut", " * (not terminated)", ""),
    case("ppo_arrays", "carry-not-cut-at-time-limit", "(1 - ends[t])", "(1 - terminals[t])"),
    case("a2c_lists", "carry-not-cut-at-time-limit", "next_value if truncated else ", ""),
    case(
        "ppo_arrays", "last-value-off-by-one", "    carry = 0", "    carry, next_values[-1] = 0, values[-2]"
    ),
    case("ppo_arrays", "last-value-counted-twice", "    carry = 0", "    carry = values[-1]"),
    case("ppo_arrays", "last-value-ignored", "    carry = 0", "    carry = next_values[-1] = 0"),
    case(
        "ppo_arrays",
        "mask-removes-value",
        DELTA,
        "rewards[t] + (1 - terminals[t]) * (gamma * next_values[t] - values[t])",
    ),
    case(
        "ppo_arrays",
        "mask-removes-reward",
        DELTA,
        "(1 - terminals[t]) * (rewards[t] + gamma * next_values[t]) - values[t]",
    ),
    case("a2c_lists", "mask-removes-reward", "reward + gamma * onward * (", "(reward + gamma * onward) * ("),
    case("ppo_arrays", "carry-not-discounted", "gamma * gae_lambda", "gae_lambda"),
    case(
        "a2c_lists",
        "gamma-and-lambda-swapped",
        "lambda_returns(steps, gamma, lam)",
        "lambda_returns(steps, lam, gamma)",
    ),
    case("ppo_arrays", "wrong-return", "next_values[t] - values[t]", "next_values[t]"),
    case("dqn_script", "target-not-finite", "gamma * (1 - ended", "gamma / (1 - ended"),
    case("ppo_arrays", "advantage-as-target", RETURNS, "returns = advantages"),
    case(
        "ppo_arrays",
        "returns-from-normalised-advantages",
        RETURNS,
        "returns = (advantages - advantages.mean()) / advantages.std() + values[:-1]",
    ),
    case(
        "ppo_arrays",
        "returns-from-stale-advantages",
        f"    {RETURNS}\n",
        "",
        "    carry = 0",
        f"    carry = 0\n    {RETURNS}",
    ),
    case(
        "episodic",
        "discounted-backwards",
        "in rewards[::-1]",
        "in rewards",
        "returns.insert(0, later)",
        "returns.append(later)",
    ),
]
