"""Brings on the ends of episodes: the author's own world is played at random until it says so.

The learner is told of a leap that no one step could make, but the end is a real one, with the
state, the reward and the flags that the world gives there.
"""

from __future__ import annotations

import copy
import random
from collections import deque
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from tdcheck.load.envs import real_env
from tdcheck.model.backups import Hastening
from tdcheck.observe.recorder import Recorder

_OPENING = 24  # steps that show how the world is called
_OWN_STEPS = 4  # of each later episode
_HOLDS = (1, 1, 2, 8, 30, 50)  # a car climbs its hill only if an action is held

Call = tuple[Any, ...]


class Hastener:
    def __init__(self, wish: Hastening, recorder: Recorder) -> None:
        self._wish, self._recorder = wish, recorder
        self._random = random.Random(recorder.errand.seed)
        self._calls: list[Call] = []
        self._fed: set[int] = set()  # the arguments that are the state of the last answer
        self._answer: Any = ()
        self._pending: deque[Any] = deque(maxlen=wish.lead + 1)
        self._lap = recorder.loops.innermost
        self._own_steps = _OPENING
        self.length = 0  # of this episode, in the world's steps
        self.has_ended = False  # before that, the length may be that of several episodes

    def step(self, function: Callable[..., Any], args: Call, kwargs: dict[str, Any]) -> Any:
        if self._is_over(self._answer):
            self.length, self.has_ended, self._own_steps = 0, True, _OWN_STEPS
        if self._lap is not self._recorder.loops.innermost:  # it knew of the end another way
            self._pending.clear()
        if not self._pending:
            self._note(args)
            self._lap = self._recorder.loops.innermost
            self._take(function(*args, **kwargs))
            if self.length > self._own_steps:
                self._play_on(function, kwargs)
        self._answer = self._pending.popleft()
        return self._answer

    def _is_over(self, answer: Any) -> bool:
        return any(answer[flag] for flag in self._wish.flags if flag < len(answer))

    def _note(self, args: Call) -> None:
        self._calls.append(args)
        for place, given in enumerate(args[: len(args) * (len(args) > 1)]):
            if self._answer and given is self._answer[0]:
                self._fed.add(place)

    def _take(self, answer: Any) -> None:
        """A world may hand out the very list that it goes on to change."""
        self.length += 1
        if self._wish.lead:
            mutable = (list, dict, np.ndarray)
            answer = tuple(copy.copy(e) if isinstance(e, mutable) else e for e in answer)
        self._pending.append(answer)

    def _play_on(self, function: Callable[..., Any], kwargs: dict[str, Any]) -> None:
        env = real_env(getattr(function, "__self__", None))
        calls = self._calls
        if env and (actions := getattr(env.action_space, "n", 0)):
            calls = [(action,) for action in range(actions)]
        elif all(len(call) == 1 and np.isscalar(call[0]) for call in calls):
            calls = list(dict.fromkeys(calls))
        longest, held, call = self._random.choice(_HOLDS[2:]), 0, calls[0]
        for turn in self._recorder.pace.loop(count(1)):
            if self._is_over(last := self._pending[-1]):
                return
            if not turn % 200:
                longest = self._random.choice(_HOLDS)
            if (held := held - 1) < 0:
                call, held = self._random.choice(calls), self._random.randrange(longest)
            if env and env.spec and env.spec.max_episode_steps and env.spec.reward_threshold:
                env.set_wrapper_attr("_elapsed_steps", 0)
            self._recorder.pace.stir()
            given = (last[0] if place in self._fed else each for place, each in enumerate(call))
            self._take(function(*given, **kwargs))
