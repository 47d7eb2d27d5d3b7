"""Changes to the process that can be undone, and the one that makes every draw follow a seed."""

from __future__ import annotations

import random
import sys
from collections.abc import MutableMapping
from contextlib import ExitStack
from typing import Any

import numpy as np

_ABSENT = object()


class Patches(ExitStack):
    def item(self, mapping: MutableMapping[str, Any], key: str, value: object) -> None:
        old = mapping.get(key, _ABSENT)
        if old is _ABSENT:
            self.callback(mapping.pop, key, None)
        else:
            self.callback(mapping.__setitem__, key, old)
        mapping[key] = value

    def attribute(self, owner: object, name: str, value: object) -> None:
        if isinstance(owner, type) and name not in vars(owner):
            self.callback(delattr, owner, name)
        else:
            old = vars(owner)[name] if isinstance(owner, type) else getattr(owner, name)
            self.callback(setattr, owner, name, old)
        setattr(owner, name, value)


def seed_everything(patches: Patches, seed: int) -> None:
    patches.callback(random.setstate, random.getstate())
    patches.callback(np.random.set_state, np.random.get_state())
    # Streams of their own, so that none repeats the draws of a probe's world.
    entropy = random.Random(f"entropy {seed}")
    random.seed(entropy.getrandbits(64))
    np.random.seed(entropy.getrandbits(32))
    plain_seed = random.Random.seed

    def seeded(rng: random.Random, a: Any = None, version: int = 2) -> None:
        a = entropy.getrandbits(64) if a is None else a
        if not isinstance(a, int | float | str | bytes):  # until Python 3.11, anything would do
            a = repr(a).partition(" at 0x")[0]
        plain_seed(rng, a, version)

    patches.attribute(random.Random, "seed", seeded)
    patches.attribute(random, "seed", seeded.__get__(vars(random)["_inst"]))
    patches.attribute(random, "_urandom", entropy.randbytes)
    patches.attribute(np.random.bit_generator, "randbits", entropy.getrandbits)
    if (torch := sys.modules.get("torch")) and isinstance(getattr(torch, "Tensor", None), type):
        patches.callback(torch.set_rng_state, torch.get_rng_state())
        torch.default_generator.manual_seed(entropy.getrandbits(63))
