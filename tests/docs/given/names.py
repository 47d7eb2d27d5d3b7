"""What the pages' Python examples take the reader to have."""

import gymnasium
import numpy as np
from my_project import Agent, sarsa

import tdcheck
from tdcheck.oracles import MDP as Model
from tdcheck.oracles import solve

__all__ = ["Agent", "sarsa", "tdcheck"]

env = gymnasium.make("FrozenLake-v1")
Q = solve(Model.from_env(env), 0.99).q
Constant = float


class Memory:
    def __init__(self, *shape):
        self.values = np.zeros(shape)


class MyAgent:
    def __init__(self, n_states, n_actions, schedule, discount, explore):
        self.memory = Memory(n_states, n_actions)
        self.schedule, self.discount, self.explore = schedule, discount, explore

    def fit(self, env, n_games):
        q = self.memory.values
        for _ in range(n_games):
            (state, _), is_over = env.reset(), False
            while not is_over:
                explores = np.random.random() < self.explore
                action = np.random.randint(q.shape[1]) if explores else q[state].argmax()
                after, reward, terminated, truncated, _ = env.step(action)
                target = reward + self.discount * q[after].max() * (not terminated)
                q[state, action] += self.schedule * (target - q[state, action])
                state, is_over = after, terminated or truncated


class MDP(dict):
    def add(self, state, action, after, probability, reward):
        self.setdefault(state, {}).setdefault(action, []).append((after, probability, reward))


class ValueIteration:
    def __init__(self, mdp, gamma):
        self.mdp, self.gamma = mdp, gamma

    def solve(self, threshold):
        values, change = dict.fromkeys([*self.mdp, "end"], 0.0), threshold
        while change >= threshold:
            old = dict(values)
            for state, row in self.mdp.items():
                values[state] = max(
                    sum(p * (reward + self.gamma * old[after]) for after, p, reward in outcomes)
                    for outcomes in row.values()
                )
            change = max(abs(values[state] - old[state]) for state in values)
        return values
