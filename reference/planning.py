"""Learning from remembered steps as well as real ones (chapter 8).

`model[S, A]` is the latest step from that pair, so Dyna and prioritized sweeping assume that the
env is deterministic. Replay keeps every step, and does not.
"""

from collections import defaultdict

import numpy as np
from numpy.random import Generator

from tdcheck.reference.arguments import checked
from tdcheck.reference.envs import Env, Tabular, tabular
from tdcheck.reference.episodes import Step
from tdcheck.reference.policies import any_of, epsilon_greedy
from tdcheck.reference.rules import greedy_value, priority, reward_with_bonus, td_target
from tdcheck.reference.schedules import Schedule, Table, at, update

Pair = tuple[int, int]


def act(env: Tabular, q: Table, state: int, epsilon: float, rng: Generator) -> tuple[Step, bool]:
    """One real ε-greedy step, and whether it is the episode's last."""
    action = epsilon_greedy(env.row(q, state), epsilon, rng)
    next_state, reward, terminated, truncated, _info = env.step(action)
    return Step(state, action, reward, next_state, terminated), terminated or truncated


def q_target(env: Tabular, q: Table, step: Step, gamma: float) -> float:
    """R + γ·max Q(S′, ·), for a real step or a remembered one."""
    next_value = 0.0 if step.terminated else greedy_value(env.row(q, step.next_state))
    return td_target(step.reward, gamma, next_value)


@checked
def dyna_q(
    env: Env,
    *,
    episodes: int,
    planning_steps: int,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """After each real step, Q-learning on random pairs of the model (section 8.2)."""
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits = np.zeros(q.shape, np.int64)
    model, observed = {}, []
    for episode in range(episodes):
        state, done = env.reset()[0], False
        while not done:
            if not visits[state].any():
                observed.append(state)
            step, done = act(env, q, state, at(epsilon, episode), rng)
            update(q, visits, (state, step.action), q_target(env, q, step, gamma), alpha)
            model[state, step.action] = step
            for _ in range(planning_steps):
                s = any_of(observed, rng)
                pair = s, any_of([a for a, count in enumerate(visits[s]) if count], rng)
                update(q, visits, pair, q_target(env, q, model[pair], gamma), alpha)
            state = step.next_state
    return q


@checked
def dyna_q_plus(
    env: Env,
    *,
    episodes: int,
    planning_steps: int,
    kappa: float,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """Dyna-Q whose planning pays a bonus for pairs long untried (section 8.3).

    An action never tried is planned as well, as if it led back to its state with no reward.
    """
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits, last_tried = np.zeros(q.shape, np.int64), np.zeros(q.shape, np.int64)
    model, observed, t = {}, [], 0
    for episode in range(episodes):
        state, done = env.reset()[0], False
        while not done:
            if not visits[state].any():
                observed.append(state)
            step, done = act(env, q, state, at(epsilon, episode), rng)
            update(q, visits, (state, step.action), q_target(env, q, step, gamma), alpha)
            t += 1
            model[state, step.action], last_tried[state, step.action] = step, t
            for _ in range(planning_steps):
                s = any_of(observed, rng)
                a = any_of(range(len(env.row(q, s))), rng)
                planned = model.get((s, a), Step(s, a, 0.0, s, False))
                reward = reward_with_bonus(planned.reward, kappa, t - last_tried[s, a])
                target = q_target(env, q, planned._replace(reward=reward), gamma)
                update(q, visits, (s, a), target, alpha)
            state = step.next_state
    return q


@checked
def prioritized_sweeping(
    env: Env,
    *,
    episodes: int,
    planning_steps: int,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    threshold: float = 1e-4,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """Updates the pairs that would change most, then queues those that lead to them (section 8.4).

    A real step only joins the queue, so with no planning nothing is learnt.
    """
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits = np.zeros(q.shape, np.int64)
    model: dict[Pair, Step] = {}
    queue: dict[Pair, float] = {}
    leading_to: dict[int, set[Pair]] = defaultdict(set)

    def offer(pair: Pair) -> None:
        urgency = priority(q[pair], q_target(env, q, model[pair], gamma))
        if urgency > threshold:
            queue[pair] = max(urgency, queue.get(pair, 0.0))

    for episode in range(episodes):
        state, done = env.reset()[0], False
        while not done:
            step, done = act(env, q, state, at(epsilon, episode), rng)
            pair = state, step.action
            if pair in model:
                leading_to[model[pair].next_state].remove(pair)
            model[pair] = step
            leading_to[step.next_state].add(pair)
            offer(pair)
            for _ in range(planning_steps):
                if not queue:
                    break
                pair = max(queue, key=queue.__getitem__)
                del queue[pair]
                update(q, visits, pair, q_target(env, q, model[pair], gamma), alpha)
                for earlier in sorted(leading_to[pair[0]]):
                    offer(earlier)
            state = step.next_state
    return q


@checked
def q_learning_with_replay(
    env: Env,
    *,
    episodes: int,
    planning_steps: int,
    alpha: Schedule,
    gamma: float,
    epsilon: Schedule,
    rng: Generator,
    initial: float | Table = 0.0,
    max_steps: int | None = None,
) -> Table:
    """After each real step, Q-learning on steps drawn evenly from all so far (section 16.5)."""
    env = tabular(env, rng, max_steps)
    q = env.action_table(initial)
    visits = np.zeros(q.shape, np.int64)
    memory = []
    for episode in range(episodes):
        state, done = env.reset()[0], False
        while not done:
            step, done = act(env, q, state, at(epsilon, episode), rng)
            update(q, visits, (state, step.action), q_target(env, q, step, gamma), alpha)
            memory.append(step)
            for _ in range(planning_steps):
                old = any_of(memory, rng)
                update(q, visits, (old.state, old.action), q_target(env, q, old, gamma), alpha)
            state = step.next_state
    return q
