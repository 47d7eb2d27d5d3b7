"""Lets envs and wrappers that were written for an older gym work."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import gymnasium

from tdcheck.load.patches import Patches

# Until gym 0.9.6, a subclass defined these with a leading underscore.
_OVERRIDDEN = ("step", "reset", "render", "seed", "observation", "reward", "action")


def restore_old_wrappers(patches: Patches) -> None:
    patches.attribute(gymnasium.Env, "__init_subclass__", classmethod(_adopt_underscored))
    patches.attribute(gymnasium.Wrapper, "__getattr__", _forward)
    patches.attribute(gymnasium.Wrapper, "reset", _reset)
    patches.attribute(gymnasium.ObservationWrapper, "reset", _reset_observed)
    patches.attribute(gymnasium.ObservationWrapper, "step", _step_observed)
    patches.attribute(gymnasium.RewardWrapper, "step", _step_rewarded)


def restore_old_samples(patches: Patches, imported: Container[str]) -> None:
    """Gym drew actions as Python's integers, and envs tell them from other actions by that."""
    sample = gymnasium.spaces.Discrete.sample

    def as_imported(space: Any, *args: Any, **kwargs: Any) -> Any:
        drawn = sample(space, *args, **kwargs)
        return int(drawn) if "gym" in imported else drawn

    patches.attribute(gymnasium.spaces.Discrete, "sample", as_imported)


def _adopt_underscored(cls: Any, /, **options: Any) -> None:
    super(gymnasium.Env, cls).__init_subclass__(**options)
    for name in _OVERRIDDEN:
        inherited = getattr(getattr(cls, name, gymnasium.Env), "__module__", "")
        if callable(own := vars(cls).get(f"_{name}")) and inherited.startswith(
            ("gymnasium.", __name__)
        ):
            setattr(cls, name, own)


def _forward(wrapper: Any, name: str) -> Any:
    if name.startswith("_") or name == "env":
        raise AttributeError(name)
    return getattr(wrapper.env, name)


def _reset(wrapper: Any, **options: Any) -> Any:
    return wrapper.env.reset(**{key: value for key, value in options.items() if value is not None})


def _reset_observed(wrapper: Any, **options: Any) -> Any:
    match _reset(wrapper, **options):
        case (seen, dict(info)):
            return wrapper.observation(seen), info
        case seen:
            return wrapper.observation(seen)


def _step_observed(wrapper: Any, action: Any) -> tuple[Any, ...]:
    seen, *rest = wrapper.env.step(action)
    return wrapper.observation(seen), *rest


def _step_rewarded(wrapper: Any, action: Any) -> tuple[Any, ...]:
    seen, reward, *rest = wrapper.env.step(action)
    return seen, wrapper.reward(reward), *rest
