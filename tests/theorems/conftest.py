import gymnasium
import pytest


class Playback(gymnasium.Env):
    """Plays recorded episodes in order, whatever the actions."""

    def __init__(self, episodes, n_states, n_actions=1):
        self.observation_space = gymnasium.spaces.Discrete(n_states)
        self.action_space = gymnasium.spaces.Discrete(n_actions)
        self.episodes = iter(episodes)

    def reset(self, *, seed=None, options=None):
        self.steps = list(next(self.episodes))
        return self.steps[0].state, {}

    def step(self, action):
        step = self.steps.pop(0)
        truncated = not self.steps and not step.terminated
        return step.next_state, step.reward, step.terminated, truncated, {}


@pytest.fixture(scope="session")
def playback():
    return Playback
