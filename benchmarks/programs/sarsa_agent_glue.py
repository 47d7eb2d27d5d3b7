import numpy as np


class SarsaAgent:
    def agent_init(self, agent_info):
        self.num_actions = agent_info["num_actions"]
        self.epsilon = agent_info["epsilon"]
        self.step_size = agent_info["step_size"]
        self.discount = agent_info["discount"]
        self.rand = np.random.RandomState(agent_info.get("seed"))
        self.q = np.zeros((agent_info["num_states"], self.num_actions))

    def _pick(self, state):
        if self.rand.rand() < self.epsilon:
            return self.rand.randint(self.num_actions)
        return self.rand.choice(np.flatnonzero(self.q[state] == np.max(self.q[state])))

    def agent_start(self, state):
        self.last = (state, self._pick(state))
        return self.last[1]

    def agent_step(self, reward, state):
        action = self._pick(state)
        self.q[self.last] += self.step_size * (
            reward + self.discount * self.q[state, action] - self.q[self.last]
        )
        self.last = (state, action)
        return action

    def agent_end(self, reward):
        self.q[self.last] += self.step_size * (reward - self.q[self.last])
