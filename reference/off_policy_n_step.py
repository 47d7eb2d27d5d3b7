"""Off-policy n-step methods (sections 7.3 to 7.6).

They act by the behaviour policy b and learn the values of the target policy π. Where Q is learnt,
a `target_policy` of None is the greedy one, and Q ≈ q*.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tdcheck.reference.arguments import checked
from tdcheck.reference.envs import Env, Tabular, tabular
from tdcheck.reference.episodes import Step, play
from tdcheck.reference.off_policy import importance_ratios
from tdcheck.reference.policies import draw, greedy_policy
from tdcheck.reference.rules import (
    control_variate_value,
    expected_value,
    n_step_return,
    q_sigma_value,
    td_target,
    tree_backup_value,
)
from tdcheck.reference.schedules import Schedule, Table, update


class Window(NamedTuple):
    """The n steps from the pair that is due for its update, or fewer near the episode's end."""

    steps: list[Step]
    next_pairs: list[tuple[int, int]]  # (S′, A′) after each step, but for one that terminates


def windows(env: Tabular, policy: Table, episodes: int, n: int, rng: Generator) -> Iterator[Window]:
    """Learning does not change how b acts, so each episode can be played first."""
    for _ in range(episodes):
        steps = play(env, policy, rng)
        pairs = [(step.state, step.action) for step in steps]
        if not steps[-1].terminated:
            pairs.append((steps[-1].next_state, draw(policy[steps[-1].next_state], rng)))
        for t in range(len(steps)):
            yield Window(steps[t : t + n], pairs[t + 1 : t + n + 1])


def _target(policy: Table | None, env: Tabular, q: Table, state: int) -> Table:
    """π(·|S)."""
    if policy is not None:
        return np.asarray(policy[state])
    greedy = greedy_policy(env.row(q, state))
    return np.append(greedy, np.zeros(q.shape[1] - len(greedy)))


@checked
def off_policy_n_step_td(
    env: Env,
    target_policy: Table,
    behaviour_policy: Table,
    *,
    episodes: int,
    n: int,
    alpha: Schedule,
    gamma: float,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """V ← V + α·ρ·(G − V), where ρ is the ratio of all n actions (equation 7.9)."""
    env = tabular(env, rng, max_steps)
    v = env.state_table(initial)
    visits = np.zeros(v.shape, np.int64)
    for steps, _ in windows(env, behaviour_policy, episodes, n, rng):
        rho = importance_ratios(steps, target_policy, behaviour_policy)[0]
        tail = 0.0 if steps[-1].terminated else v[steps[-1].next_state]
        g = n_step_return([step.reward for step in steps], gamma, tail)
        update(v, visits, steps[0].state, g, alpha, rho)
    return v


@checked
def off_policy_n_step_sarsa(
    env: Env,
    target_policy: Table | None,
    behaviour_policy: Table,
    *,
    episodes: int,
    n: int,
    alpha: Schedule,
    gamma: float,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """Q ← Q + α·ρ·(G − Q), where ρ is the ratio of the n actions after A (equation 7.11)."""
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits = np.zeros(q.shape, np.int64)
    for steps, next_pairs in windows(env, behaviour_policy, episodes, n, rng):
        rho = 1.0
        for state, action in next_pairs:
            rho *= _target(target_policy, env, q, state)[action] / behaviour_policy[state, action]
        tail = 0.0 if steps[-1].terminated else q[next_pairs[-1]]
        g = n_step_return([step.reward for step in steps], gamma, tail)
        update(q, visits, steps[0][:2], g, alpha, rho)
    return q


@checked
def tree_backup(
    env: Env,
    target_policy: Table | None,
    behaviour_policy: Table,
    *,
    episodes: int,
    n: int,
    alpha: Schedule,
    gamma: float,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """Each action not taken adds its estimate, so no ratio is needed (section 7.5)."""
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits = np.zeros(q.shape, np.int64)
    for steps, next_pairs in windows(env, behaviour_policy, episodes, n, rng):
        _, _, reward, state, terminated = steps[-1]
        policy = _target(target_policy, env, q, state)
        g = td_target(reward, gamma, 0.0 if terminated else expected_value(policy, q[state]))
        for k in reversed(range(len(steps) - 1)):
            state, action = next_pairs[k]
            policy = _target(target_policy, env, q, state)
            g = td_target(steps[k].reward, gamma, tree_backup_value(policy, q[state], action, g))
        update(q, visits, steps[0][:2], g, alpha)
    return q


@checked
def q_sigma(
    env: Env,
    target_policy: Table | None,
    behaviour_policy: Table,
    *,
    episodes: int,
    n: int,
    sigma: float,
    alpha: Schedule,
    gamma: float,
    rng: Generator,
    control_variate: bool = True,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """Each step is σ of a sample and 1 − σ of a tree backup (section 7.6).

    The book's sample has a control variate. Without it, σ = 1 and π = b is n-step SARSA exactly.
    """
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits = np.zeros(q.shape, np.int64)
    for steps, next_pairs in windows(env, behaviour_policy, episodes, n, rng):
        g = steps[-1].reward if steps[-1].terminated else q[next_pairs[-1]]
        for k, (state, action) in reversed(list(enumerate(next_pairs))):
            policy, row = _target(target_policy, env, q, state), q[state]
            rho = policy[action] / behaviour_policy[state, action]
            sampled = (
                control_variate_value(policy, row, action, g, rho) if control_variate else rho * g
            )
            tree = tree_backup_value(policy, row, action, g)
            g = td_target(steps[k].reward, gamma, q_sigma_value(sampled, tree, sigma))
        update(q, visits, steps[0][:2], g, alpha)
    return q
