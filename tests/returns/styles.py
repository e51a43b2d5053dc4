"""Correct return functions, in the styles that people write. The tests plant faults in their source."""

from collections import deque

import numpy as np
from scipy.signal import lfilter

GAMMA, LAMBDA = 0.99, 0.95


def gae_two_flags(rewards, values, next_values, terminated, truncated, gamma, lam):
    advantages = np.zeros_like(rewards)
    carry = 0.0
    for t in reversed(range(len(rewards))):
        alive = 1.0 - terminated[t]
        goes_on = 1.0 - np.logical_or(terminated[t], truncated[t])
        delta = rewards[t] + gamma * alive * next_values[t] - values[t]
        carry = delta + gamma * lam * goes_on * carry
        advantages[t] = carry
    returns = advantages + values
    return advantages, returns


def gae_flag_before(rewards, values, dones, next_value, next_done, gamma=0.99, gae_lambda=0.95):
    steps = len(rewards)
    advantages = np.zeros_like(rewards)
    carry = 0
    for t in reversed(range(steps)):
        if t == steps - 1:
            alive, following = 1.0 - next_done, next_value
        else:
            alive, following = 1.0 - dones[t + 1], values[t + 1]
        delta = rewards[t] + gamma * alive * following - values[t]
        advantages[t] = carry = delta + gamma * gae_lambda * alive * carry
    returns = advantages + values
    return returns, advantages


def gae_lists(next_value, rewards, masks, values, gamma=0.99, tau=0.95):
    values = values + [next_value]  # noqa: RUF005
    carry, returns = 0, []
    for t in reversed(range(len(rewards))):
        delta = rewards[t] + gamma * masks[t] * values[t + 1] - values[t]
        carry = delta + gamma * tau * masks[t] * carry
        returns.insert(0, carry + values[t])
    return returns


def gae_batch_first(rewards, values, dones, gamma, lam):
    alive = 1.0 - dones
    deltas = rewards + gamma * alive * values[:, 1:] - values[:, :-1]
    advantages = np.zeros_like(deltas)
    carry = np.zeros(len(rewards))
    for t in range(rewards.shape[1] - 1, -1, -1):
        carry = deltas[:, t] + gamma * lam * alive[:, t] * carry
        advantages[:, t] = carry
    return (advantages - advantages.mean()) / (advantages.std() + 1e-8)


def gae_global_settings(rewards, values, dones, last_value):
    values = np.append(values, last_value)
    advantages = np.zeros_like(rewards)
    carry = 0.0
    for t in reversed(range(len(rewards))):
        alive = 1.0 - dones[t]
        delta = rewards[t] + GAMMA * alive * values[t + 1] - values[t]
        advantages[t] = carry = delta + GAMMA * LAMBDA * alive * carry
    return advantages


def gae_written_in_settings(rewards, values, episode_starts, last_values, dones):
    alive = 1.0 - np.concatenate([episode_starts[1:], dones[None]])
    following = np.concatenate([values[1:], last_values[None]])
    advantages = rewards + 0.98 * alive * following - values
    for t in reversed(range(len(rewards) - 1)):
        advantages[t] += 0.98 * 0.9 * alive[t] * advantages[t + 1]
    return advantages


def gae_by_filter(rews, vals, last_val, gamma, lam):
    def summed(terms, discount):
        return lfilter([1], [1, -discount], terms[::-1], axis=0)[::-1]

    vals = np.append(vals, last_val)
    adv = summed(rews + gamma * vals[1:] - vals[:-1], gamma * lam)
    ret = summed(np.append(rews, last_val), gamma)[:-1]
    return adv, ret


def gae_drops_truncated_steps(truncation, termination, rewards, values, bootstrap_value, lambda_, discount):
    following = np.concatenate([values[1:], bootstrap_value[None]])
    kept, alive = 1.0 - truncation, 1.0 - termination
    errors = kept * (rewards + discount * alive * following - values)
    for t in reversed(range(len(rewards) - 1)):
        errors[t] += discount * lambda_ * alive[t] * kept[t] * errors[t + 1]
    return errors + values


def lambda_two_flags(rewards, next_values, terminated, done, gamma, lam):
    returns = np.zeros_like(rewards)
    later = next_values[-1]
    for t in reversed(range(len(rewards))):
        later = np.where(done[t], next_values[t], later)
        mixture = (1 - lam) * next_values[t] + lam * later
        returns[t] = later = rewards[t] + gamma * (1 - terminated[t]) * mixture
    return returns


def lambda_discounts(r_t, discount_t, v_t, lambda_):
    returns = [v_t[-1]]
    for t in reversed(range(len(r_t))):
        returns.append(r_t[t] + discount_t[t] * ((1 - lambda_) * v_t[t] + lambda_ * returns[-1]))
    return np.array(returns[:0:-1])


def n_step_forwards(rewards, next_values, terminated, truncated, gamma, n):
    steps = len(rewards)
    returns = np.zeros(steps)
    for t in range(steps):
        total = 0.0
        for k in range(min(n, steps - t)):
            total += gamma**k * rewards[t + k]
            if terminated[t + k] or truncated[t + k]:
                break
        if not terminated[t + k]:
            total += gamma ** (k + 1) * next_values[t + k]
        returns[t] = total
    return returns


def n_step_batched(rewards, values, dones, gamma, n_step):
    returns = np.zeros_like(rewards)
    for t in range(len(rewards)):
        end = min(t + n_step, len(rewards))
        total = values[end]
        for i in reversed(range(t, end)):
            total = rewards[i] + gamma * (1 - dones[i]) * total
        returns[t] = total
    return returns


def n_step_buffer(rewards, actions, next_values, terminated, truncated, gamma, n):
    returns, stored_actions = np.full(len(rewards), np.nan), np.full(len(rewards), np.nan)
    window = deque()

    def emit():
        first, last = window[0], window[-1]
        total = sum(gamma**k * rewards[i] for k, i in enumerate(window))
        returns[first] = total + (0 if terminated[last] else gamma ** len(window) * next_values[last])
        stored_actions[first] = actions[first]
        window.popleft()

    for t in range(len(rewards)):
        window.append(t)
        if len(window) == n:
            emit()
        if terminated[t] or truncated[t]:
            while window:
                emit()
    return returns, stored_actions


def n_step_to_the_end(rewards, masks, next_value, gamma):
    returns, total = [], next_value
    for t in reversed(range(len(rewards))):
        total = rewards[t] + gamma * masks[t] * total
        returns.insert(0, total)
    return returns


def v_trace_two_flags(
    rewards, values, next_values, terminated, truncated, ratios, gamma, lam, rho_bar, c_bar
):
    rho, c = np.minimum(ratios, rho_bar), np.minimum(ratios, c_bar)
    errors = np.zeros_like(rewards)
    carry = 0.0
    for t in reversed(range(len(rewards))):
        alive = 1.0 - terminated[t]
        goes_on = 1.0 - np.logical_or(terminated[t], truncated[t])
        delta = rewards[t] + gamma * alive * next_values[t] - values[t]
        errors[t] = carry = rho[t] * delta + gamma * lam * c[t] * goes_on * carry
    return values + errors


def v_trace_discounts(log_rhos, discounts, rewards, values, bootstrap_value, clip_rho_threshold=1.0):
    rho, c = np.minimum(np.exp(log_rhos), clip_rho_threshold), np.minimum(np.exp(log_rhos), 1.0)
    following = np.concatenate([values[1:], bootstrap_value[None]])
    errors = rho * (rewards + discounts * following - values)
    for t in reversed(range(len(rewards) - 1)):
        errors[t] += discounts[t] * c[t] * errors[t + 1]
    vs = values + errors
    pg_advantages = rho * (rewards + discounts * np.concatenate([vs[1:], bootstrap_value[None]]) - values)
    return vs, pg_advantages


def gae_of_errors(gamma, lmbda, td_delta, dones):
    advantages = [0.0]
    for delta, done in zip(td_delta[::-1], dones[::-1], strict=True):
        advantages.append(delta + gamma * lmbda * (not done) * advantages[-1])
    return advantages[:0:-1]


def lambda_with_a_spare_row(rewards, values, ends, gamma, lam):
    returns = values.copy()
    for t in reversed(range(rewards.shape[1] - 1)):
        mixture = (1 - lam) * values[:, t + 1] + lam * returns[:, t + 1]
        returns[:, t] = rewards[:, t] + gamma * (1 - ends[:, t]) * mixture
    return returns
