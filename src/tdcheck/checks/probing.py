"""Builds the probes that suit one target."""

from __future__ import annotations

import hashlib
import random
from dataclasses import dataclass
from itertools import islice
from typing import Any

from msgspec.structs import replace

from tdcheck.model.probe import Policy, Probe, Promise
from tdcheck.model.run import Profile, Role

REAL_ENV_STEPS = 4000  # real envs reward rarely
# The first episode is a single step, which shows α whatever the algorithm.
LENGTHS = ((1, 14, 2, 23, 5, 3, 11, 1, 8, 4), (17, 3, 1, 9, 12, 2, 6, 10))
# Few enough visits for batch methods to converge, and few enough coins to search blind.
SMALL_LENGTHS = ((1, 7, 2, 4), (6, 1, 5), (3, 8, 2), (9, 4), (2, 2, 9), (7, 6))


@dataclass(frozen=True)
class Design:
    """What every probe for a target has in common."""

    real: bool = False  # use the env that the code makes, not a stand-in
    small: bool = False
    vary_actions: bool = True
    # So that code which goes wrong between or at the start of episodes can still be judged.
    shortest: int = 1
    one_episode: bool = False
    lenient: bool = False
    patience: float | None = None


@dataclass(frozen=True, eq=False)
class ProbeBuilder:
    profile: Profile
    seed: int
    design: Design
    world: Promise  # which every probe keeps

    def given(self, role: Role) -> bool:
        return role in self.profile.sets or role in self.profile.guessed

    def rng(self, label: str) -> random.Random:
        """One-way, so that code which sees a probe learns nothing of the seed."""
        return random.Random(hashlib.sha256(f"{self.seed}:{label}".encode()).digest())

    def probe(self, label: str, *, live_states: int = 5, **fields: Any) -> Probe:
        """A probe with these fields, except where the code or its world assumes otherwise."""
        rng, profile, design = self.rng(label), self.profile, self.design
        n_states = profile.n_states or self.world.n_states or fields.get("n_states", 6)
        n_actions = profile.n_actions or self.world.n_actions or fields.get("n_actions", 4)
        terminal = profile.terminal or (n_states - 1,)
        others = (state for state in range(n_states) if state not in terminal)
        defaults: dict[str, Any] = {
            "seed": rng.getrandbits(31),
            "live": (profile.live or tuple(islice(others, live_states)))[:live_states],
            "starts": profile.starts or (),
            "terminal": terminal,
            "real": design.real,
            "patience": design.patience,
            "lenient": design.lenient,
            "pays_at_end": self.world.pays_at_end,
            "alpha": round(rng.uniform(0.33, 0.44), 3) / (7 if design.small else 1),
            "gamma": round(rng.uniform(0.81, 0.88), 3),
            "epsilon": round(rng.uniform(0.46, 0.49), 3),
        }
        offset = rng.randrange(n_actions)
        if profile.kind != "online" or not profile.acts or self.given("policy"):
            mixed = profile.stochastic_policy or self.given("target_policy")
            defaults["policy"] = policy(rng, n_states, n_actions, n_actions if mixed else 1, offset)
        if self.given("target_policy"):
            support = n_actions if profile.stochastic_policy else 1
            # It favours other actions than the behaviour does, so that playing it shows.
            other = offset + rng.randrange(1, max(n_actions, 2))
            defaults["target_policy"] = policy(rng, n_states, n_actions, support, other)
        defaults |= fields | {"n_states": n_states, "n_actions": n_actions}
        probe = Probe(**defaults)
        shortest = max(design.shortest, self.world.shortest_episode)
        lengths = tuple(max(length, shortest) for length in probe.lengths)
        episodes, rewards = fields.get("episodes", len(lengths)), self._signed(*probe.rewards)
        probe = replace(probe, lengths=lengths, episodes=episodes, rewards=rewards)
        if design.one_episode:
            return replace(probe, lengths=(min(probe.steps, 1000),), episodes=1)
        if design.real and probe.steps < REAL_ENV_STEPS:
            return replace(probe, lengths=(10,), episodes=REAL_ENV_STEPS // 10)
        return probe

    def _signed(self, low: float, high: float) -> tuple[float, float]:
        """Code for a world that never punishes may count on values never being negative."""
        near, far = sorted((abs(low), abs(high)))
        near = near if low * high > 0 else far / 40
        if self.world.lowest_reward >= 0 > low:
            return near, far
        if self.world.highest_reward <= 0 < high:
            return -far, -near
        return low, high

    @property
    def count(self) -> int:
        """How many probes the update is judged on."""
        return len(SMALL_LENGTHS if self.design.small else LENGTHS)

    def for_values(self, index: int) -> Probe:
        """They differ in every parameter and size."""
        small = self.design.small
        fields: dict[str, Any] = {"lengths": (SMALL_LENGTHS if small else LENGTHS)[index]}
        fields["shows_logs"] = True
        if index % 2:
            rng = self.rng(f"parameters {index}")
            fields |= {
                "alpha": round(rng.uniform(0.61, 0.78), 3) / (11 if small else 1),
                "gamma": round(rng.uniform(0.52, 0.59), 3),
                "epsilon": round(rng.uniform(0.26, 0.29), 3),
                "n": 4 if index == 1 else 2,
                "n_states": 8,
                "n_actions": 3 if self.design.vary_actions else 4,
            }
            if self.given("target_policy"):
                # An action that the target never takes ends a backward pass early.
                shaped = self.probe("shape", **fields)
                support = 2 if self.profile.stochastic_policy else 1
                fields["target_policy"] = policy(rng, shaped.n_states, shaped.n_actions, support)
        if self.given("target_policy") and not small:
            fields["episodes"] = 30
        return self.probe(f"values {index}", **fields | self.held_still())

    def held_still(self) -> dict[str, Any]:
        """A name that we may have misread keeps one value, so it can be found in any role."""
        unsure = self.profile.guessed & {"alpha", "gamma"}
        return {role: getattr(self.probe("values 0"), role) for role in unsure}


def policy(
    rng: random.Random, n_states: int, n_actions: int, support: int, offset: int | None = None
) -> Policy:
    """Each state plays `support` actions, one of them about half the time."""
    rows = []
    offset = rng.randrange(n_actions) if offset is None else offset
    for state in range(n_states):
        weights = [0.0] * n_actions
        for rank in range(min(support, n_actions)):
            weight = rng.uniform(1, 1.5) if rank else rng.uniform(3, 4)
            weights[(offset + state + rank) % n_actions] = weight
        rows.append(tuple(weight / sum(weights) for weight in weights))
    return tuple(rows)


def sharp_policy(shape: Probe, epsilon: float, offset: int = 0) -> Policy:
    """Each state plays one action, but for a share `epsilon` that all actions have a part in."""
    count = shape.n_actions
    return tuple(
        tuple(epsilon / count + (1 - epsilon) * (a == (s + offset) % count) for a in range(count))
        for s in range(shape.n_states)
    )
