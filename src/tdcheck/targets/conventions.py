"""The ways in which a function may expect a rollout. None of them is a fault."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Set
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tdcheck.targets import roles as r
from tdcheck.targets.protocol import (
    Answer,
    Argument,
    Array,
    Element,
    Invocation,
    Layout,
    Parameter,
    Playback,
    Signature,
    Storage,
)
from tdcheck.targets.rollouts import (
    BOTH,
    C_MAX,
    GOES_ON,
    RHO_MAX,
    TERMINATES,
    TIMES_OUT,
    Numbers,
    Rollout,
    Scope,
)

# Row t of a flag says that step t ends an episode, or that it starts one. With "starts+1" there
# is a row for the state after the rollout too.
Timing = Literal["ends", "starts", "starts+1"]
_LAYOUTS: tuple[Layout, ...] = ("TN", "T", "NT", "TN1", "T1", "NT1", "")
_MOST_MEANINGS = 96
_WITHOUT_TIME_LIMITS = {"terminated": "dones", "not_terminated": "not_dones"}


@functools.lru_cache(maxsize=1024)
def _given(roles: tuple[tuple[str, str], ...]) -> frozenset[str]:
    return frozenset(role for _, role in roles)


def _tells_endings_apart(given: Set[str]) -> bool:
    is_told = given & {"truncated", "envs", "folded_rewards"}
    return bool(is_told or (given & r.TERMINATIONS and given & r.ENDINGS))


class Meaning(NamedTuple):
    """What each parameter is given."""

    roles: tuple[tuple[str, str], ...]  # (parameter, role)
    timing: Timing = "ends"
    sees_truncation: bool = True

    @property
    def given(self) -> frozenset[str]:
        return _given(self.roles)

    @property
    def scope(self) -> Scope:
        given = self.given
        endings = GOES_ON + TERMINATES * bool(given & (r.FLAGS | {"envs", "valid"}))
        endings += TIMES_OUT * (_tells_endings_apart(given) and self.sees_truncation)
        if TIMES_OUT in endings and (
            "envs" in given or (given & r.TERMINATIONS and "truncated" in given)
        ):
            endings += BOTH
        if "valid" in given or not given & r.BOOTSTRAPS:
            return Scope(endings, "x")
        knows_last = (
            given & (r.LAST_FLAGS | {"envs"})
            or self.timing == "starts+1"
            or (self.timing == "ends" and given & (r.FLAGS - {"episode_starts"}))
        )
        return Scope(endings, "" if knows_last else ".")

    def judged(self, rollout: Rollout) -> NDArray[np.bool_]:
        """Nothing is asked of padding."""
        return _valid(rollout) | ("valid" not in self.given)


def meanings(signature: Signature) -> list[Meaning]:
    """The likeliest first. An adapter has one."""
    if signature.adapter:
        stated = tuple((p.name, p.name) for p in signature.parameters if p.name in r.ROLES)
        return [Meaning(stated, sees_truncation=signature.adapter.sees_truncation)]
    names = [parameter.name for parameter in signature.parameters]
    found: dict[object, Meaning] = {}
    choices = [_choices(parameter, signature.name) for parameter in signature.parameters]
    for choice in itertools.islice(itertools.product(*choices), 20_000):
        roles = tuple((name, role) for name, role in zip(names, choice, strict=True) if role)
        if _is_coherent([role for _, role in roles]):
            # With one flag, no time limit is tried, so `terminated` and `dones` are the same.
            alike = _WITHOUT_TIME_LIMITS if len(r.FLAGS.intersection(choice)) == 1 else {}
            key = tuple(alike.get(role, role) for role in choice)
            for timing in _timings(set(choice)):
                found.setdefault((key, timing), Meaning(roles, timing))
    return [*found.values()][:_MOST_MEANINGS]


def _choices(parameter: Parameter, function: str) -> tuple[str, ...]:
    """No role leaves a parameter at its default, which is tried unless its name is plain."""
    may_omit = not (parameter.required or parameter.bound or r.is_plain(parameter.name))
    roles = r.roles_for(parameter.name, parameter.bound)
    # Left alone, an ignored λ would let `gae` pass as some simpler sum.
    may_omit &= not ("lam" in roles and r.mentions_an_estimator(function))
    return roles + ("",) * may_omit


def _is_coherent(roles: list[str]) -> bool:
    given = set(roles)
    if len(given) < len(roles) - max(roles.count("rho_max") - 1, 0) or not given & r.REWARDS:
        return False
    return not (
        # Given the last value twice, code that ignores one of them would pass.
        len(given & {"all_values", "next_values", "last_values"}) > 1
        or ("values_and_blank" in given and "last_values" not in given)
        or ("final_values" in given and not (_tells_endings_apart(given) and given & r.BOOTSTRAPS))
        or ("next_online_q" in given and "next_q" not in given)
        or (given & r.LAST_FLAGS and not given & r.FLAGS)
        or len(given & r.TERMINATIONS) > 1
    )


def _timings(given: set[str]) -> tuple[Timing, ...]:
    if given & r.LAST_FLAGS:
        return ("starts",) if "episode_starts" in given else ("starts", "ends")
    # Where the last value comes apart from its rows, so would the last flag.
    is_apart = "last_values" in given and "values_and_blank" not in given
    starts: tuple[Timing, ...] = ("starts",) if is_apart else ("starts", "starts+1")
    if "episode_starts" in given:
        return starts
    return ("ends", *starts) if given & r.FLAGS else ("ends",)


def storages(signature: Signature, possible: list[Meaning]) -> Iterator[Storage]:
    if stated := signature.adapter:
        yield Storage(arrays=stated.arrays, layout=stated.layout, flags=stated.flags)
        return
    roles = {role for meaning in possible for role in meaning.given}
    elements: tuple[Element, ...] = (
        ("float", "bool", "int") if roles & (r.FLAGS | {"valid"}) else ("float",)
    )
    has_last = bool(roles & (r.LAST_FLAGS | {"last_values"}))
    # Given single steps, code that mixes up a batch would pass, so it must ask for them.
    singular = any(p.name in ("reward", "r", "r_t") for p in signature.parameters)
    for arrays, listed, flags, last_has_time, layout in itertools.product(
        signature.libraries,
        (False, True),
        elements,
        (False, True)[: 1 + has_last],
        _LAYOUTS if singular else _LAYOUTS[:-1],
    ):
        is_nested = listed or arrays == "python"
        if (listed and arrays in ("python", "jax")) or (listed and not layout):
            continue
        if is_nested and (layout.startswith("N") or last_has_time):
            continue
        yield Storage(
            arrays=arrays, layout=layout, flags=flags, listed=listed, last_has_time=last_has_time
        )


def _valid(rollout: Rollout) -> NDArray[np.bool_]:
    valid: NDArray[np.bool_] = np.cumsum(rollout.dones, axis=0) == rollout.dones
    return valid


def _timed(flags: NDArray[np.bool_], timing: Timing) -> NDArray[np.bool_]:
    if timing == "ends":
        return flags
    starts = np.concatenate([np.zeros_like(flags[:1]), flags])
    return starts[:-1] if timing == "starts" else starts


_FLAGS: dict[str, Callable[[Rollout, Timing], NDArray[Any]]] = {
    "terminated": lambda x, timing: _timed(x.terminated, timing),
    "truncated": lambda x, timing: _timed(x.truncated, timing),
    "dones": lambda x, timing: _timed(x.dones, timing),
    "not_terminated": lambda x, timing: ~_timed(x.terminated, timing),
    "not_dones": lambda x, timing: ~_timed(x.dones, timing),
    "discounts": lambda x, timing: x.gamma * ~_timed(x.terminated, timing),
    "episode_starts": lambda x, timing: _timed(x.dones, "starts" if timing == "ends" else timing),
}
_ARRAYS: dict[str, Callable[[Rollout], NDArray[Any]]] = {
    "rewards": lambda x: x.rewards,
    "folded_rewards": lambda x: x.rewards + x.gamma * x.next_values * (x.truncated > x.terminated),
    "td_errors": lambda x: x.rewards + x.gamma * x.next_values * ~x.terminated - x.values,
    "values": lambda x: x.values,
    "all_values": lambda x: x.seen.values,
    "values_and_blank": lambda x: np.concatenate([x.values, 0 * x.values[:1]]),
    "next_values": lambda x: x.next_values,
    "last_values": lambda x: x.seen.values[-1:],
    "final_values": lambda x: x.next_values * (x.truncated > x.terminated),
    "last_dones": lambda x: x.dones[-1:],
    "last_terminated": lambda x: x.terminated[-1:],
    "last_truncated": lambda x: x.truncated[-1:],
    "valid": _valid,
    "q_values": lambda x: x.seen.q[:-1],
    "taken_q": lambda x: x.taken_q,
    "next_q": lambda x: x.reached.q,
    "next_online_q": lambda x: x.reached.online_q,
    "actions": lambda x: x.actions[:-1],
    "next_actions": lambda x: x.actions[1:],
    "policy": lambda x: x.seen.policy[:-1],
    "next_policy": lambda x: x.reached.policy,
    "behaviour": lambda x: x.behaviour[:-1],
    "probs": lambda x: x.taken(x.seen.policy)[:-1],
    "behaviour_probs": lambda x: x.taken(x.behaviour)[:-1],
    "next_behaviour_probs": lambda x: x.taken(x.behaviour)[1:],
    "log_probs": lambda x: np.log(x.taken(x.seen.policy)[:-1]),
    "behaviour_log_probs": lambda x: np.log(x.taken(x.behaviour)[:-1]),
    "ratios": lambda x: x.ratios,
    "log_ratios": lambda x: np.log(x.ratios),
}
_OTHERS: dict[str, Callable[[Rollout], Argument]] = {
    "gamma": lambda x: x.gamma,
    "lam": lambda x: x.lam,
    "n": lambda x: x.n,
    "rho_max": lambda x: RHO_MAX,
    "c_max": lambda x: C_MAX,
    "steps": lambda x: x.rewards.shape[0],
    "n_envs": lambda x: x.rewards.shape[1],
    "envs": lambda x: [_script(x, env) for env in range(x.rewards.shape[1])],
}


def _script(x: Rollout, env: int) -> Playback:
    columns = x.rewards, x.terminated, x.truncated, x.next_values, x.seen.values[1:]
    steps = zip(*(column[:, env].tolist() for column in columns), strict=True)
    return Playback(float(x.values[0, env]), list(steps))


class Convention(NamedTuple):
    meaning: Meaning
    storage: Storage

    def _pieces(self, rollout: Rollout) -> list[tuple[range, slice]]:
        """A layout that lacks an axis takes a call for each place along it."""
        steps, envs = rollout.rewards.shape
        layout = self.storage.layout
        times = [range(steps)] if "T" in layout else [range(t, t + 1) for t in range(steps)]
        places = [slice(envs)] if "N" in layout else [slice(i, i + 1) for i in range(envs)]
        return list(itertools.product(times, places))

    def calls(self, rollout: Rollout) -> list[Invocation]:
        parts = (rollout.part(*piece) for piece in self._pieces(rollout))
        return [
            Invocation(
                {name: self._argument(role, x) for name, role in self.meaning.roles}, self.storage
            )
            for x in parts
        ]

    def _argument(self, role: str, rollout: Rollout) -> Argument:
        if role in _OTHERS:
            return _OTHERS[role](rollout)
        timing, layout = self.meaning.timing, self.storage.layout
        array = _FLAGS[role](rollout, timing) if role in _FLAGS else _ARRAYS[role](rollout)
        if layout.endswith("1") and array.ndim == 2:
            array = array[..., None]
        over_time = "T" in layout and (self.storage.last_has_time or not role.startswith("last_"))
        if "N" not in layout:
            array = array[:, 0]
        if not over_time:
            array = array[0]
        elif layout.startswith("N"):
            array = array.swapaxes(0, 1)
        kinds: dict[str, Element] = {"b": self.storage.flags, "i": "int", "f": "float"}
        numbers = np.ravel(array).astype(float).tolist()
        return Array(np.shape(array), numbers, kinds[array.dtype.kind], over_time)

    def read(self, rollout: Rollout, answers: list[Answer]) -> dict[str, np.ma.MaskedArray]:
        """Each output over (step, env). A single number is taken for the first step's."""
        found = {}
        pieces = self._pieces(rollout)
        for place in answers[0].outputs if len(answers) == len(pieces) else ():
            whole = np.ma.MaskedArray(0 * rollout.rewards, mask=True)
            for (steps, envs), answer in zip(pieces, answers, strict=True):
                window = whole[steps.start : steps.stop, envs]
                part = self._laid_out(answer.outputs.get(place), window.shape, len(answer.outputs))
                if part is None:
                    break
                whole[steps.start : steps.start + len(part), envs] = part
            else:
                found[place] = whole
        return found

    def _laid_out(self, array: Array | None, shape: tuple[int, ...], of: int) -> Numbers | None:
        if array is None or len(array.numbers) != np.prod(array.shape, dtype=object):
            return None
        steps, envs = shape
        is_batch_major = self.storage.layout.startswith("N")
        lengths = [steps]
        if self.meaning.given & {"all_values", "values_and_blank"}:
            lengths.append(steps + 1)
        if of == 1 and envs == 1 and not array.shape:
            lengths.append(1)
        sizes = [size for size in array.shape if size != 1]
        for rows in lengths:
            axes = (envs, rows) if is_batch_major else (rows, envs)
            if sizes in ([size for size in axes if size != 1], [rows * envs]):
                numbers = np.reshape(array.numbers, axes)
                return (numbers.T if is_batch_major else numbers)[:steps]
        return None
