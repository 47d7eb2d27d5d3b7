import numpy as np


class NStepQ:
    def __init__(self, env, n=4, alpha=0.1, gamma=0.99, epsilon=0.1):
        self.env, self.n = env, n
        self.alpha, self.gamma, self.epsilon = alpha, gamma, epsilon
        self.Q = np.zeros((env.observation_space.n, env.action_space.n))

    def _rollout(self):
        states, actions, rewards = [self.env.reset()[0]], [], []
        for _ in range(500):
            a = int(np.argmax(self.Q[states[-1]]))
            if np.random.rand() < self.epsilon:
                a = self.env.action_space.sample()
            s, r, terminated, truncated, _ = self.env.step(a)
            states.append(s)
            actions.append(a)
            rewards.append(r)
            if terminated or truncated:
                break
        return states, actions, rewards, terminated

    def fit(self, episodes):
        for _ in range(episodes):
            states, actions, rewards, terminated = self._rollout()
            T = len(actions)
            for t in range(T):
                h = min(t + self.n, T)
                G = sum(self.gamma ** (k - t) * rewards[k] for k in range(t, h))
                if h < T or not terminated:
                    G += self.gamma ** (h - t) * self.Q[states[h]].max()
                self.Q[states[t], actions[t]] += self.alpha * (G - self.Q[states[t], actions[t]])
        return self
