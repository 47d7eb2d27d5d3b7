"""One run's world and the log of calls to it. Every env that the code sees shares one session."""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

import numpy as np

from tdcheck.drive.labels import Labels
from tdcheck.model.probe import Outcome, Probe, World
from tdcheck.model.run import JUMP, RESET, Ending, Misuse

_MAX_IDLE_RESETS = 2000
_MAX_MODEL_STEPS = 200_000


class Stop(BaseException):
    """Ends a run from inside the env. `except Exception` does not catch it."""

    def __init__(self, ending: Ending, message: str = "", misuse: Misuse = "") -> None:
        super().__init__(message)
        self.ending, self.misuse = ending, misuse


def _in_numpy(outcome: Outcome) -> Outcome:
    scalars: list[Any] = [np.array(part)[()] for part in outcome[1:]]
    return Outcome(outcome.state, *scalars)


class Session:
    def __init__(self, probe: Probe, states: Labels, actions: Labels) -> None:
        self.probe, self.states, self.actions = probe, states, actions
        self.world = World(probe)
        self.calls: list[int] = []
        self.visits: list[tuple[int, int]] = []  # the state and action of each step
        self.seeds: list[object] = []
        self.has_budget = False  # the code has been told when to stop
        self.has_jumped = False
        self.stop: Stop | None = None
        self.before_step: Callable[[FrameType], None] = lambda caller: None
        self.real: Any = None  # a `RecordedEnv`, to play in place of the world
        self._max_steps = _MAX_MODEL_STEPS if probe.model else 3 * probe.steps + 100
        self._idle_resets, self._has_overrun = 0, False

    @property
    def episodes(self) -> int:
        """How many are over."""
        return self.world.episode + (self.world.elapsed > 0 and not self.world.running)

    def end(self, ending: Ending, message: str = "", misuse: Misuse = "") -> NoReturn:
        # Code that swallows the first stop gets the same one again.
        self.stop = self.stop or Stop(ending, message, misuse)
        raise self.stop

    def reset(self, seed: object = None) -> int:
        self._idle_resets += 1
        if self.stop or self._idle_resets > _MAX_IDLE_RESETS:
            self.end("hung", "it resets the env again and again without taking a step")
        self.world.reset()
        if self.real is not None:
            self.world.state = self.real.reset(seed if self.calls or seed else self.probe.seed)
        self.calls.append(RESET)
        self.seeds.append(seed)
        return self.world.state

    def jump(self, state: int) -> None:
        self.has_jumped = True
        self.calls.append(JUMP - state)
        self.world.state = state
        if not self.world.running:  # placing the agent is how this code starts an episode
            self.world.episode += self.world.elapsed > 0
            self.world.elapsed, self.world.running = 0, True
        if self.real is not None:
            self.real.jump(state)

    def step(self, caller: FrameType, label: object) -> Outcome:
        world = self.world
        if self.stop:
            raise self.stop
        if self.probe.lenient and self.visits and not (world.running or self._has_overrun):
            self._has_overrun = True
            return Outcome(world.state, 0.0, True, False)
        self._has_overrun = False
        self.before_step(caller)
        if not self.calls:
            self.end("misuse", "stepped before reset", "no-reset")
        if not world.running:
            self.end("misuse", "stepped after termination", "step-after-end")
        if self._is_spent():
            self.end("cut")
        if (action := self.actions.find(label)) is None:
            if isinstance(label, str | tuple):
                self.end("undriven", f"it has its own names for actions, such as {label!r:.60}")
            problem = f"invalid action {label!r:.60}; the env has {len(self.actions)} actions"
            self.end("misuse", problem, "invalid-action")
        self._idle_resets = 0
        self.calls.append(action)
        self.visits.append((world.state, action))
        if self.real is None:
            answer = world.step(action)
            return _in_numpy(answer) if self.probe.numpy_answers else answer
        outcome: Outcome = self.real.step(action)
        world.elapsed += 1
        world.state, world.running = outcome.state, not outcome.terminated
        return outcome

    def _is_spent(self) -> bool:
        if self.real is not None:
            return 3 * len(self.visits) + 100 >= self._max_steps
        allowed = 2 * self.probe.episodes + 3 if self.has_budget else self.probe.episodes
        return self.world.episode >= allowed or len(self.visits) >= self._max_steps
