"""Finds the functions of a file that compute returns, advantages or targets."""

from __future__ import annotations

import ast
import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType
from typing import Any

from tdcheck.load import Source, is_placeholder
from tdcheck.model.run import Subject
from tdcheck.signatures import signature as signature_of
from tdcheck.targets import roles
from tdcheck.targets.calling.adapters import stated_by
from tdcheck.targets.calling.functions import LocalFunction, UnloadedFunction
from tdcheck.targets.protocol import Function, Signature

Bind = Mapping[str, object]
_HINT = re.compile(r"adv|return|target|discount|to_?go|rtg|lambda|n_?step|dqn|td_?(error|delta)")
_STEP_SIZES = frozenset({"alpha", "lr", "learning_rate", "step_size"})


def function_for(target: Any, bind: Bind, estimator: str | None = None) -> LocalFunction | None:
    """For a callable in this process, if it is handed a rollout or said to be an `estimator`."""
    name = getattr(getattr(target, "func", target), "__name__", type(target).__name__)
    is_function = callable(target) and not isinstance(target, type)
    if estimator and not is_function:
        raise ValueError(f"{name} is no function, so it needs an adapter to be held to {estimator}")
    if not (estimator or (is_function and _may_fit(name, target, bind))):
        return None
    function = LocalFunction(name, target, bind)
    if not (estimator or _fits(function.signature) or _says_deep(name)):
        return None
    _require_bound(bind, [function])
    return function


def discover(
    source: Source, name: str | None, bind: Bind, learners: Callable[[Bind], list[Subject]]
) -> tuple[list[Subject], list[Function]]:
    """Shares a file out between its `learners`, given the bindings, and these functions."""
    used = functools.cache(lambda: _used_names(source.tree))
    found = [
        LocalFunction(
            label, target, bind, owner=owner, is_helper=label.rpartition(".")[2] in used()
        )
        for label, target, owner in _callables(source, name)
        if _may_fit(label, target, bind)
    ]
    fitting = [function for function in found if _fits(function.signature)]
    taken = {parameter for function in fitting for parameter in function.names}
    names = {function.signature.name for function in fitting}
    if name in names and set(bind) <= taken:
        _require_bound(bind, fitting)
        return [], [*fitting]
    try:
        subjects = learners(bind)
    except ValueError:
        subjects = learners({key: value for key, value in bind.items() if key not in taken})
    except LookupError:
        if not found:
            raise
        subjects = []
    has_learners = any(subject.name not in names for subject in subjects)
    listed = [function for function in found if function.signature.adapter] or [
        f for f in found if _is_listed(f.signature, has_learners) or (name and not has_learners)
    ]
    names = {function.signature.name for function in listed}
    subjects = [subject for subject in subjects if subject.name not in names]
    if listed and not subjects:
        _require_bound(bind, listed)
    unloaded = [
        UnloadedFunction(label, error)
        for label, error in source.broken.items()
        if name is None
        and not has_learners
        and roles.is_named_exactly(label)
        and _is_def(source, label)
    ]
    return subjects, [*listed, *unloaded]


def _require_bound(bind: Bind, functions: list[LocalFunction]) -> None:
    for name, value in bind.items():
        if not any(name in function.names for function in functions):
            owners = ", ".join(function.signature.name for function in functions)
            raise ValueError(f"there is no parameter `{name}` to bind in {owners}")
        if isinstance(value, str) and value not in roles.ROLES and roles.roles_for(name):
            raise ValueError(f"no role is named {value!r}; choose from {', '.join(roles.ROLES)}")


def _callables(source: Source, name: str | None) -> Iterator[tuple[str, Any, type | None]]:
    """With a name, what the file imports counts too. Adapters may be made in a loop."""
    adapters = [n for n, value in source.namespace.items() if _is_adapter(value)]
    names = [name.partition(".")[0], name] if name else [*source.definitions, *adapters]
    for top in dict.fromkeys(names):
        target = source.namespace.get(top)
        if isinstance(target, type):
            for method, member in vars(target).items():
                if name not in (None, top, f"{top}.{method}") or method.startswith("__"):
                    continue
                if isinstance(member, staticmethod | classmethod):
                    yield f"{top}.{method}", getattr(target, method), None
                elif isinstance(member, FunctionType):
                    yield f"{top}.{method}", member, target
        elif name in (None, top) and callable(target) and not is_placeholder(target):
            yield top, target, None


def _is_adapter(value: object) -> bool:
    return isinstance(value, FunctionType) and stated_by(value) is not None


def _may_fit(name: str, target: Any, bind: Bind) -> bool:
    """A quick look, which is all that tabular code pays for. What has a step size learns."""
    try:
        names = signature_of(target).parameters
    except (TypeError, ValueError):
        return False
    takes_rewards = any("rewards" in roles.roles_for(n) or bind.get(n) == "rewards" for n in names)
    return _is_adapter(target) or (
        _STEP_SIZES.isdisjoint(names)
        and (takes_rewards or (_says_deep(name) and _discounts(target)))
    )


def _says_deep(name: str) -> bool:
    own = name.rpartition(".")[2].lower()
    return roles.mentions_an_estimator(own) or "advantage" in own


def _discounts(target: Any) -> bool:
    """A network's `advantage` head does not."""
    code = getattr(inspect.unwrap(target), "__code__", None)
    words = " ".join(code.co_names + code.co_varnames) if code else ""
    return bool(re.search("gamma|discount|reward", words, re.IGNORECASE))


def _roles(signature: Signature) -> set[str]:
    return {role for p in signature.parameters for role in roles.roles_for(p.name, p.bound)}


def _fits(signature: Signature) -> bool:
    """Whether it takes rewards, and needs nothing but a rollout."""
    if signature.adapter:
        return True
    needed = [p for p in signature.parameters if p.required and not p.bound]
    given = _roles(signature)
    if given.isdisjoint(roles.REWARDS) or not all(roles.roles_for(p.name) for p in needed):
        return False
    if _says_deep(signature.name) or _HINT.search(signature.name.rpartition(".")[2].lower()):
        return True
    is_stated = all(roles.is_plain(p.name) for p in needed) and "." not in signature.name
    return is_stated and not given.isdisjoint({"gamma", "discounts"})


def _is_listed(signature: Signature, has_learners: bool) -> bool:
    """A pass for a helper would speak for the whole program, so tabular ones are left out."""
    if not _fits(signature):
        return _says_deep(signature.name) and not has_learners
    given = _roles(signature)
    if _says_deep(signature.name) or given & (roles.OFF_POLICY | {"lam"}):
        return not has_learners or bool(given & (roles.VALUES | roles.BOOTSTRAPS))
    is_over_rollouts = bool(given & roles.BOOTSTRAPS and given & roles.FLAGS)
    if {"torch", "jax"} & set(signature.libraries):
        return is_over_rollouts or not has_learners
    is_over_rollouts &= any(p.name == "rewards" for p in signature.parameters)
    return not has_learners and (is_over_rollouts or not signature.is_helper)


def _is_def(source: Source, name: str) -> bool:
    return any(isinstance(node, ast.FunctionDef) and node.name == name for node in source.tree.body)


def _used_names(tree: ast.Module) -> set[str]:
    """A call at the top of the file, outside any loop, is only a demonstration."""
    users = (ast.For, ast.While, ast.FunctionDef)
    return {
        node.id if isinstance(node, ast.Name) else node.attr
        for user in ast.walk(tree)
        if isinstance(user, users) and not getattr(user, "name", "").startswith("test")
        for node in ast.walk(user)
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
    }
