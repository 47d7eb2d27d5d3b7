"""One run's world and log. Every face of the env, and every copy of one, shares it."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from types import FrameType
from typing import Any, Literal, NoReturn

from tdcheck.drive.observations import Labels
from tdcheck.model.probe import Outcome, Probe, World
from tdcheck.model.run import JUMP, RESET

Ending = Literal["finished", "cut", "crashed", "hung", "misuse", "undriven"]
_MAX_IDLE_RESETS = 2000
_MAX_UNLOGGED_STEPS = 3000
_MAX_MODEL_STEPS = 200_000


class Stop(BaseException):
    """Ends a run from inside the env. `except Exception` does not catch it."""

    def __init__(self, ending: Ending, message: str = "") -> None:
        super().__init__(message)
        self.ending = ending


class Session:
    def __init__(self, probe: Probe, states: Labels, actions: Labels) -> None:
        self.probe, self.states, self.actions = probe, states, actions
        self.world = World(probe)
        self.calls: list[int] = []
        self.visits: list[tuple[int, int]] = []  # the state and action of each step
        self.answers: list[tuple[int, float, bool, bool]] = []
        self.seeds: list[object] = []
        # Each env that the code makes must sample its own actions.
        self.space_seeds = itertools.count(probe.seed % 2**32 + 1, 2**32)
        self.sizes: set[int] = set()  # of the tuples that `step` has returned
        self.budgeted = self.has_jumped = self.is_altered = self.ignores_done = False
        self.prints_integers = False
        self.stop: Stop | None = None
        self.look: Callable[[FrameType], None] = lambda frame: None
        self.is_evaluating: Callable[[FrameType], bool] = lambda frame: False
        self.real: Any = None  # the env to record in place of the world
        self.model: Any = None  # for planners: `P`
        self.reshaped: frozenset[str] = frozenset()  # variables in which the code alters rewards
        self.own_rewards: list[tuple[int, float]] = []
        self._reward_at: tuple[FrameType, str] | None = None
        self._started = False
        self._idle_resets = 0
        self._unlogged = World(probe)
        self.unlogged_steps = 0
        self._steps = probe.steps
        self._max_steps = _MAX_MODEL_STEPS if probe.model else 3 * self._steps + 100

    @property
    def episodes(self) -> int:
        """How many have had a step."""
        return self.world.episode + (self.world.elapsed > 0)

    def end(self, ending: Ending, message: str = "") -> NoReturn:
        # Code that swallows the first stop gets the same one again.
        self.stop = self.stop or Stop(ending, message)
        raise self.stop

    def follow_reward(self, caller: FrameType, unpacked_into: tuple[str, ...]) -> None:
        if not self.is_evaluating(caller):
            self._reward_at = next(((caller, n) for n in unpacked_into if n in self.reshaped), None)

    def read_own_reward(self) -> None:
        """Note what the code has made of the last reward."""
        if self._reward_at:
            (frame, name), self._reward_at = self._reward_at, None
            if isinstance(reward := frame.f_locals.get(name), int | float):
                self.own_rewards.append((len(self.visits) - 1, float(reward)))

    def reset(self, caller: FrameType, seed: object = None) -> int:
        self.read_own_reward()
        if self.is_evaluating(caller):
            return self._unlogged.reset()
        self._idle_resets += 1
        if self.stop or self._idle_resets > _MAX_IDLE_RESETS:
            self.end("hung", "it resets the env again and again without taking a step")
        self.calls.append(RESET)
        self.seeds.append(seed)
        self.world.reset()
        if self.real is not None:
            first = self.probe.seed if seed is None and not self._started else seed
            self.world.state = self.real.reset(first)
            self.answers.append((self.world.state, 0.0, False, False))
        self._started = True
        return self.world.state

    def jump(self, state: int) -> None:
        self.has_jumped = True
        self.calls.append(JUMP - state)
        self.world.state = state
        if not self.world.running:  # placing the agent is how this code starts an episode
            self.world.episode += self.world.elapsed > 0
            self.world.elapsed, self.world.running, self._started = 0, True, True
        if self.real is not None:
            self.real.jump(state)
            self.answers.append((state, 0.0, False, False))

    def step(self, caller: FrameType, label: object) -> Outcome:
        world = self.world
        self.read_own_reward()
        if self.is_evaluating(caller):
            return self._step_unlogged()
        if self.stop:
            raise self.stop
        self.look(caller)
        if not world.running:
            problem = "after termination" if self._started else "before reset"
            self.end("misuse", f"stepped {problem}")
        if self._is_spent():
            self.end("cut")
        action = self.actions.find(label)
        if action is None and isinstance(label, str) and isinstance(self.actions.names, range):
            self.end("undriven", f"it has names of its own for its actions, such as {label!r:.60}")
        if action is None:
            count = len(self.actions)
            self.end("misuse", f"invalid action {label!r:.60}; the env has {count} actions")
        self._idle_resets = 0
        self.calls.append(action)
        self.visits.append((world.state, action))
        if self.real is None:
            return world.step(action)
        outcome: Outcome = self.real.step(action)
        world.elapsed += 1
        world.state, world.running = outcome.state, not outcome.terminated
        self.answers.append(tuple(outcome))  # type: ignore[arg-type]
        return outcome

    def _is_spent(self) -> bool:
        probe, steps = self.probe, len(self.visits)
        if self.real is not None:
            return steps >= self._steps
        allowed = 2 * probe.episodes + 3 if self.budgeted else probe.episodes
        return self.world.episode >= allowed or steps >= self._max_steps

    def _step_unlogged(self) -> Outcome:
        """Episodes that only measure the policy are no part of the trace, and are kept short."""
        self.unlogged_steps += 1
        if self.unlogged_steps > _MAX_UNLOGGED_STEPS and self.episodes >= self.probe.episodes:
            self.end("cut")
        return Outcome(self.probe.terminal[0], 0.0, True, False)
