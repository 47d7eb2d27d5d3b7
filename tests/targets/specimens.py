"""Right functions, written as people write them. The tests plant faults in their text."""

import numpy as np

GAMMA = 0.98


def gae(rewards, values, dones, last_value, gamma=0.99, lam=0.95):
    result, carried, ahead = np.zeros_like(rewards), 0.0, last_value
    for t in reversed(range(len(rewards))):
        live = 1.0 - dones[t]
        delta = rewards[t] + gamma * live * ahead - values[t]
        carried = delta + gamma * lam * live * carried
        result[t], ahead = carried, values[t]
    return result, result + values


def gae_with_time_limits(rewards, values, next_values, terminated, truncated, gamma, lam):
    deltas = rewards + gamma * np.where(terminated, 0.0, next_values) - values
    stops = terminated | truncated
    for t in range(len(rewards) - 2, -1, -1):
        deltas[t] += gamma * lam * ~stops[t] * deltas[t + 1]
    return deltas


def gae_from_starts(rewards, values, dones, next_value, next_done, gamma, gae_lambda):
    result, carried = np.zeros_like(rewards), 0.0
    for t in reversed(range(len(rewards))):
        is_last = t == len(rewards) - 1
        live = 1.0 - (next_done if is_last else dones[t + 1])
        ahead = next_value if is_last else values[t + 1]
        carried = rewards[t] + gamma * live * (ahead + gae_lambda * carried) - values[t]
        result[t] = carried
    return result


def gae_on_lists(next_value, rewards, masks, values, gamma=0.99, tau=0.95):
    values, carried, targets = values + [next_value], 0, []  # noqa: RUF005
    for t in reversed(range(len(rewards))):
        carried = rewards[t] + gamma * masks[t] * (values[t + 1] + tau * carried) - values[t]
        targets.insert(0, carried + values[t])
    return targets


def gae_batch_major(rewards, discounts, values, lambda_):
    sums = rewards + discounts * values[:, 1:] - values[:, :-1]
    for t in range(rewards.shape[1] - 2, -1, -1):
        sums[:, t] += lambda_ * discounts[:, t] * sums[:, t + 1]
    targets = sums + values[:, :-1]
    sums = (sums - sums.mean()) / (sums.std() + 1e-8)
    return {"advantages": sums.astype(np.float32), "returns": targets}


def gae_padded(rewards, values, mask, gamma, lam):
    rewards, values = rewards * mask, np.pad(values * mask, ((0, 0), (0, 1)))
    sums = rewards + gamma * values[:, 1:] - values[:, :-1]
    for t in range(rewards.shape[1] - 2, -1, -1):
        sums[:, t] += gamma * lam * sums[:, t + 1]
    return sums


def rewards_to_go(rewards):
    total, totals = 0.0, []
    for reward in rewards[::-1]:
        total = reward + GAMMA * total
        totals.append(total)
    return totals[::-1]


def discounted_return(rewards, gamma):
    return sum(gamma**k * reward for k, reward in enumerate(rewards))


def n_step_returns(rewards, values, dones, gamma, n):
    result = []
    for t in range(len(rewards)):
        total, weight = 0.0, 1.0
        for k in range(t, min(t + n, len(rewards))):
            total += weight * rewards[k]
            weight *= gamma * (1 - dones[k])
        result.append(total + weight * values[k + 1])
    return result


def td_target(reward, next_value, done, gamma):
    return float(reward) if done else float(reward + gamma * next_value)


def dqn_targets(rewards, next_q, dones, gamma):
    return rewards + gamma * (1 - dones) * next_q.max(axis=1)


def double_dqn_targets(rewards, next_q_online, next_q_target, dones, gamma):
    chosen = next_q_online.argmax(axis=1)
    return rewards + gamma * (1 - dones) * next_q_target[np.arange(len(chosen)), chosen]


def retrace(rewards, q_values, next_values, ratios, dones, gamma, lam):
    targets = rewards + gamma * (1 - dones) * next_values
    traces = lam * np.minimum(ratios, 1)
    for t in range(len(rewards) - 2, -1, -1):
        targets[t] += gamma * (1 - dones[t]) * traces[t + 1] * (targets[t + 1] - q_values[t + 1])
    return targets


def vtrace(log_rhos, discounts, rewards, values, bootstrap_value, rho_bar=1.0, c_bar=1.0):
    rhos, cs = np.minimum(np.exp(log_rhos), rho_bar), np.minimum(np.exp(log_rhos), c_bar)
    sums = rhos * (rewards + discounts * np.vstack([values[1:], [bootstrap_value]]) - values)
    for t in range(len(rewards) - 2, -1, -1):
        sums[t] += discounts[t] * cs[t] * sums[t + 1]
    targets = values + sums
    ahead = np.vstack([targets[1:], [bootstrap_value]])
    return targets, rhos * (rewards + discounts * ahead - values)
