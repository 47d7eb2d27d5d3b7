"""How well each part of a convention is known, and what each observation rests on."""

from __future__ import annotations

import re

from tdcheck.model.warrant import ALGORITHM, CALL, Reading, Source, Warrant
from tdcheck.targets import roles
from tdcheck.targets.conventions import Convention
from tdcheck.targets.faults import TargetFault
from tdcheck.targets.protocol import Parameter, Signature

SETTINGS = "settings"  # that the parameters taken for γ, λ and n are those, and no switch is off
TIME_LIMITS = "time limits"  # that no switch left at its default turns their handling on
CALLER = "caller"  # that no caller reorders or realigns what it gives and takes
# An explanation reproduces every number with these in their roles, which measures them.
_MEASURED = roles.VALUES | roles.SETTINGS | {"rewards", "steps", "n_envs"}
_HARMLESS = re.compile(r"norm|standardi|whiten|eps|device|dtype|gradient")
ADAPTER = """\
Write an adapter that says how it is called (docs/targets.md), such as:

@tdcheck.adapter
def check_it(rewards, values, dones, last_values, gamma, lam):
    return compute(rewards, values, dones, last_values, gamma, lam)"""


def rests_on(fault: TargetFault) -> tuple[str, ...]:
    by_check = {"parameters": (SETTINGS,), "truncation": (TIME_LIMITS,)}
    return CALL, ALGORITHM, *by_check.get(fault.check, ()), *(CALLER,) * fault.may_be_meant


def reading_of(
    signature: Signature, convention: Convention, estimator: str, *, is_declared: bool
) -> Reading:
    """`is_declared`: the user, or the function's own name, has said what it computes."""
    notes = _notes(signature, convention)
    if signature.adapter:
        return Reading(otherwise=Warrant("stated"), notes=notes)
    given = dict(convention.meaning.roles)
    guessed = {
        p.name: given[p.name] for p in signature.parameters if p.name in given and not _is_stated(p)
    }
    switches = [
        p.name for p in signature.parameters if p.name not in given and not _HARMLESS.search(p.name)
    ]
    is_method = any("." in name for name in given)

    def named(names: list[str], otherwise: Source) -> Warrant:
        chosen = [name for name in names if name in guessed]
        assumed = " and ".join(f"`{name}` is {guessed[name]}" for name in chosen)
        binds = " ".join(f"--bind {name}={guessed[name]}" for name in chosen)
        return Warrant(otherwise, assumed, f"If so, add {binds}") if chosen else Warrant("stated")

    switched = Warrant("stated")
    if switches:
        assumed = f"the default of `{switches[0]}` is the one meant"
        switched = Warrant("guessed", assumed, f"Choose with --bind {switches[0]}=VALUE")
    is_measured = set(guessed.values()) <= _MEASURED
    call = named(list(guessed), "measured" if is_measured else "guessed")
    if call.source == "stated" and (switches or is_method):
        call = Warrant(
            "measured",
            switched.assumed or "it needs nothing else of its object",
            switched.remedy or ADAPTER,
        )
    settings = named([n for n, role in guessed.items() if role in roles.SETTINGS], "guessed")
    # Returns with nothing to bootstrap from are the helpers of all Monte Carlo code, whose callers
    # index and order rewards in many ways.
    is_bare = convention.meaning.given.isdisjoint(roles.VALUES | roles.BOOTSTRAPS)
    meant = (
        f"it is meant to compute {estimator} of the rollout as given",
        f"If so, add --as {estimator}",
    )
    source: Source = "guessed" if is_bare and signature.is_helper else "measured"
    parts = {
        CALL: call,
        SETTINGS: switched if switches else settings,
        TIME_LIMITS: switched,
        ALGORITHM: Warrant("stated" if is_declared else source, *meant),
        CALLER: Warrant("guessed" if signature.is_helper and not is_declared else "stated", *meant),
    }
    return Reading(parts, notes=notes)


def _is_stated(parameter: Parameter) -> bool:
    """What a buffer holds is up to the code that fills it, whatever it is called."""
    holder, _, name = parameter.name.rpartition(".")
    is_setting = not roles.SETTINGS.isdisjoint(roles.roles_for(name))
    return bool(parameter.bound) or (roles.is_plain(name) and (is_setting or not holder))


def _notes(signature: Signature, convention: Convention) -> tuple[str, ...]:
    storage, meaning = convention.storage, convention.meaning
    axes = {"T": "steps", "N": "envs", "1": "1"}
    kind = (
        "lists"
        if storage.arrays == "python"
        else "lists of " * storage.listed + f"{storage.arrays} arrays"
    )
    shape = f"{kind} of shape ({', '.join(axes[axis] for axis in storage.layout)})"
    notes = ["it is run by an adapter"] * bool(signature.adapter)
    notes += [shape if storage.layout else "one step at a time"]
    notes += [f"`{name}` is {role}" for name, role in meaning.roles if name != role]
    return tuple(notes)
