"""Plays an MDP as a gymnasium env."""

from typing import Any

import gymnasium
import numpy as np

from tdcheck.oracles.arrays import Floats
from tdcheck.oracles.mdp import MDP


class MDPEnv(gymnasium.Env[int, int]):
    """Never truncates. `info["action_mask"]` marks the actions that the state offers."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self.observation_space = gymnasium.spaces.Discrete(mdp.n_states)  # type: ignore[assignment]
        self.action_space = gymnasium.spaces.Discrete(mdp.n_actions)  # type: ignore[assignment]
        self._start_totals = mdp.start.cumsum()
        self._state: int | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = self._draw(self._start_totals)
        return self._state, self._info(self._state)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        mdp = self.mdp
        if self._state is None:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset() first")
        if not (0 <= action < mdp.n_actions and action == int(action)):
            raise ValueError(f"the action is {action}, but should be 0 to {mdp.n_actions - 1}")
        row = self._state * mdp.n_actions + int(action)
        entry, end = mdp.offsets[row : row + 2].tolist()
        if end - entry > 1:
            entry += self._draw(mdp.probabilities[entry:end].cumsum())
        reward = float(mdp.rewards[entry])
        if deviation := mdp.reward_stds[entry]:
            reward = self.np_random.normal(reward, deviation)
        state, terminated = int(mdp.next_states[entry]), bool(mdp.terminated[entry])
        self._state = None if terminated else state
        return state, reward, terminated, False, self._info(state)

    def _draw(self, totals: Floats) -> int:
        return int(totals.searchsorted(self.np_random.random() * totals[-1], side="right"))

    def _info(self, state: int) -> dict[str, Any]:
        return {"action_mask": self.mdp.available[state].astype(np.int8)}
