"""How well each part of a convention is known, and what each observation rests on."""

from __future__ import annotations

import re
from collections.abc import Container

from msgspec.structs import replace

from tdcheck.model.warrant import ALGORITHM, CALL, Reading, Source, Warrant
from tdcheck.targets import roles
from tdcheck.targets.conventions import Convention
from tdcheck.targets.forms import TargetFault
from tdcheck.targets.protocol import Parameter, Signature

# Parts of the reading. A named fault reproduces every number, which measures each role but the
# one that it is about. That one must be stated.
FLAGS = "flags"
AHEAD = "ahead"  # the values to bootstrap from, and the ratios
SETTINGS = "settings"
SWITCHES = "switches"  # that no option left at its default turns on what seems to be missing
CALLER = "caller"  # that no caller reorders or realigns what it gives and takes
_ABOUT = {
    "update": (AHEAD,),
    "terminal": (FLAGS,),
    "truncation": (FLAGS, AHEAD, SWITCHES),
    "parameters": (SETTINGS, AHEAD, SWITCHES),
}
_FLAG_ROLES = roles.FLAGS | roles.LAST_FLAGS | {"valid"}
_NEVER_IN_DOUBT = roles.VALUES | {"rewards", "steps", "n_envs"}
_HARMLESS = re.compile(r"norm|standardi|whiten|eps|device|dtype|gradient")
ADAPTER = """\
Write an adapter that says how it is called (docs/targets.md), such as:

@tdcheck.adapter
def check_it(rewards, values, dones, last_values, gamma, lam):
    return compute(rewards, values, dones, last_values, gamma, lam)"""


def rests_on(fault: TargetFault) -> tuple[str, ...]:
    return CALL, ALGORITHM, *_ABOUT[fault.check], *(CALLER,) * fault.may_be_meant


def reading_of(
    signature: Signature,
    convention: Convention,
    estimator: str,
    *,
    is_declared: bool,
    discounts: bool = True,
) -> Reading:
    """`is_declared`: the user, or the function's own name, has said what it computes.

    `discounts`: it has a γ. Without one, `rewards − values` may be all that is meant.
    """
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

    def named(among: Container[str], otherwise: Source = "guessed") -> Warrant:
        chosen = {name: role for name, role in guessed.items() if role in among}
        assumed = " and ".join(f"`{name}` is {role}" for name, role in chosen.items())
        binds = " ".join(f"--bind {name}={role}" for name, role in chosen.items())
        return Warrant(otherwise, assumed, f"If so, add {binds}") if chosen else Warrant("stated")

    call, switched = named(roles.ROLES, "measured"), Warrant("stated")
    if switches:
        assumed = f"the default of `{switches[0]}` is the one meant"
        switched = Warrant("guessed", assumed, f"Choose with --bind {switches[0]}=VALUE")
        call = call if guessed else replace(switched, source="measured")
    if any(
        name.startswith("self.") and role not in roles.SETTINGS for name, role in guessed.items()
    ):
        call = Warrant("guessed", "its object holds a rollout as tdcheck filled it", ADAPTER)
    # Returns with nothing to bootstrap from are the helpers of all Monte Carlo code, whose callers
    # index and order rewards in many ways.
    is_bare = convention.meaning.given.isdisjoint(roles.VALUES | roles.BOOTSTRAPS)
    meant = (
        f"it is meant to compute {estimator} of the rollout as given",
        f"If so, add --as {estimator}",
    )
    source: Source = "guessed" if (is_bare and signature.is_helper) or not discounts else "measured"
    parts = {
        CALL: call,
        FLAGS: named(_FLAG_ROLES),
        AHEAD: named(roles.ROLES.keys() - _FLAG_ROLES - roles.SETTINGS - _NEVER_IN_DOUBT),
        SETTINGS: named(roles.SETTINGS),
        SWITCHES: switched,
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
