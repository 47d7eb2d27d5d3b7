"""Which parts of a reading the code's author has stated, and how to state the rest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tdcheck.model.warrant import ALGORITHM, CALL, INPUTS, TABLE, WORLD, Reading, Warrant

# These names, in any case, say what a parameter is. docs/adapters.md lists them.
PLAIN_NAMES = {
    "env": ("env",),
    "episodes": ("episodes", "n_episodes", "num_episodes"),
    "alpha": ("alpha", "learning_rate", "lr", "step_size"),
    "gamma": ("gamma", "discount", "discount_factor"),
    "epsilon": ("epsilon", "eps"),
    "n": ("n",),
    "threshold": ("theta", "tol", "threshold"),
    "policy": ("policy",),
    "target_policy": ("target_policy",),
    "behaviour_policy": ("behavior_policy", "behaviour_policy"),
    "model": ("p",),
    "n_states": ("n_states", "num_states", "ns"),
    "n_actions": ("n_actions", "num_actions", "na"),
    "q": ("q",),
    "v": ("v",),
    "seed": ("seed",),
    "state": ("state",),
    "action": ("action",),
    "reward": ("reward",),
    "next_state": ("next_state",),
    "next_action": ("next_action",),
    "done": ("done",),
    "terminated": ("terminated",),
    "truncated": ("truncated",),
}
_PLAIN = {name for names in PLAIN_NAMES.values() for name in names}


def is_stated(name: str, bound: Mapping[str, object]) -> bool:
    return name in bound or name.lower() in _PLAIN


def reading_of(
    *,
    signature: Sequence[str] | None,
    roles: Mapping[str, str],
    bound: Mapping[str, object],
    table: str,
    fits_env: bool,
    takes_inputs_as_given: bool,
    adapter: str,
    notes: tuple[str, ...],
) -> Reading:
    """`signature` names every parameter that we supply. `roles` gives each setting's name."""
    unclear = [name for name in signature or () if not is_stated(name, bound)]
    is_plain = signature is not None and not unclear
    binding = " ".join(f"--bind {name}=ROLE" for name in unclear)
    call = Warrant(
        "stated" if is_plain else "guessed",
        "tdcheck called it as its author would",
        f"Say what each parameter is: {binding}" if unclear else adapter,
    )
    parts = {
        CALL: call,
        TABLE: Warrant(
            call.source if fits_env else "guessed",
            f"{table} holds one value for each state, or for each state and action",
            call.remedy if fits_env else adapter,
        ),
        INPUTS: Warrant(
            call.source if takes_inputs_as_given else "guessed",
            "it is meant to learn from any env's states and rewards, just as they are",
            call.remedy if takes_inputs_as_given else adapter,
        ),
        WORLD: Warrant("guessed", "it is meant to run on any small env, for any budget", adapter),
        ALGORITHM: Warrant(
            "guessed", "it is meant to be that algorithm", "Name the algorithm with --as."
        ),
    }
    for role, name in roles.items():
        source = "stated" if is_stated(name, bound) else "guessed"
        parts[role] = Warrant(source, f"`{name}` is its {role}", f"Say so: --bind {name}={role}")
    return Reading(parts, call, notes)
