"""An env that replays a rollout, for libraries whose collector does part of the arithmetic."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from tdcheck.targets.protocol import Playback

Observed = NDArray[np.float32]


class ReplayingEnv(gym.Env[Observed, np.int64]):
    """It observes a state's value, so the identity is the critic."""

    def __init__(self, script: Playback) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (1,))
        self.action_space = gym.spaces.Discrete(2)
        self._steps = iter(script.steps)
        self._start = script.first

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observed, dict[str, Any]]:
        super().reset(seed=seed)
        return np.array([self._start], np.float32), {}

    def step(self, action: np.int64) -> tuple[Observed, float, bool, bool, dict[str, Any]]:
        step = next(self._steps, None)
        if step is None:
            raise RuntimeError("the env was stepped more than `steps` times")
        reward, terminated, truncated, reached, self._start = step
        return np.array([reached], np.float32), reward, terminated, truncated, {}
