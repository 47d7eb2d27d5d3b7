import numpy as np


class TDAgent:
    def agent_init(self, agent_info):
        self.generator = np.random.RandomState(agent_info.get("seed"))
        self.policy = agent_info.get("policy")
        self.discount = agent_info.get("discount")
        self.step_size = agent_info.get("step_size")
        self.values = np.zeros(self.policy.shape[0])

    def agent_start(self, state):
        self.last_state = state
        return self.generator.choice(self.policy.shape[1], p=self.policy[state])

    def agent_step(self, reward, state):
        target = reward + self.discount * self.values[state]
        self.values[self.last_state] += self.step_size * (target - self.values[self.last_state])
        return self.agent_start(state)

    def agent_end(self, reward):
        self.values[self.last_state] += self.step_size * (reward - self.values[self.last_state])
