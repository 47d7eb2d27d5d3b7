import gymnasium
import pytest

from tdcheck.reference.episodes import Step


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


class Recorder(gymnasium.Wrapper):
    """Keeps the episodes that a learner plays."""

    def __init__(self, env):
        super().__init__(env)
        self.episodes = []

    def reset(self, **options):
        self.state, info = super().reset(**options)
        self.episodes.append([])
        return self.state, info

    def step(self, action):
        after, reward, terminated, *_ = answer = super().step(action)
        self.episodes[-1].append(Step(self.state, action, reward, after, terminated))
        self.state = after
        return answer

    @property
    def steps(self):
        return [step for episode in self.episodes for step in episode]


@pytest.fixture(scope="session")
def recorder():
    return Recorder
