"""Whether a mutant does exactly what its original does, on a few probes.

That is evidence and no proof: a probe that misses a fault here may miss it in the checks too.
"""

import random

import msgspec
from corpus import Program
from running import saved

from tdcheck.isolation import open_subjects
from tdcheck.model.probe import Model, Policy, Probe
from tdcheck.model.run import Profile, Undrivable

SETTINGS = (
    {},
    {"episodes": 150, "alpha": 0.23, "gamma": 0.71, "epsilon": 0.55, "n": 2},
    {"episodes": 40, "truncate_at": (3, 0, 1, 2, 5), "n": 4},
    {"episodes": 40, "terminal": (1, 2), "rewards": (-3.0, -0.5), "epsilon": 0.1},
    {"episodes": 40, "decimals": 0, "alpha": 1.0, "gamma": 0.5, "n": 1},  # many ties
    {"episodes": 4, "lengths": (60, 1, 25), "rewards": (0.5, 3.0), "n_actions": 2},
)
ASSUMPTIONS = ("n_states", "n_actions", "live", "starts", "terminal")


def random_policy(probe: Probe, rng: random.Random, *, stochastic: bool) -> Policy:
    actions = range(probe.n_actions)
    rows = [[rng.uniform(0.1, 1) for _ in actions] for _ in range(probe.n_states)]
    if not stochastic:
        rows = [[float(weight == max(row)) for weight in row] for row in rows]
    return tuple(tuple(weight / sum(row) for weight in row) for row in rows)


def random_model(probe: Probe, rng: random.Random) -> Model:
    """Next states repeat, and terminal transitions lead to states of non-zero value."""

    def outcome(chance: float) -> tuple[float, int, float, bool]:
        return chance, rng.randrange(probe.n_states), rng.uniform(*probe.rewards), chance < 0.2

    return tuple(
        tuple(tuple(map(outcome, (0.4, 0.25, 0.2, 0.15))) for _ in range(probe.n_actions))
        for _ in range(probe.n_states)
    )


def probes_for(profile: Profile) -> list[Probe]:
    assumed = {key: value for key in ASSUMPTIONS if (value := getattr(profile, key)) is not None}
    probes = []
    for seed, settings in enumerate(SETTINGS):
        rng = random.Random(seed)
        probe = Probe(seed=seed, **settings | assumed)
        extras = {
            role: random_policy(probe, rng, stochastic=profile.stochastic_policy)
            for role in ("policy", "target_policy")
        }
        if profile.kind == "planner":
            extras["model"] = random_model(probe, rng)
        if profile.kind == "recorded":  # batch updates diverge at a large α, and take many sweeps
            probe = msgspec.structs.replace(probe, episodes=min(probe.episodes, 8))
            extras["alpha"] = probe.alpha / probe.steps
        probes.append(msgspec.structs.replace(probe, **extras))
    return probes


def behaves_alike(program: Program, source: str) -> bool:
    with (
        saved(program, source) as path,
        open_subjects(str(program.path), program.target) as (original,),
        open_subjects(path, program.target) as (mutant,),
    ):
        try:
            probes = probes_for(original.profile())
            mutant.profile()
        except Undrivable:
            return False
        for probe in probes:
            run = original.run(probe)
            observed = run.ending in ("finished", "cut") and (
                run.watched or run.returned or run.policy
            )
            if not observed or run != mutant.run(probe):
                return False
    return True
