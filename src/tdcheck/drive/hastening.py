"""Lowers the code's large whole numbers, so that what it does late in a run happens soon."""

from __future__ import annotations

from types import CodeType
from typing import Any

from tdcheck.drive.code import UserCode
from tdcheck.load.patches import Patches
from tdcheck.model.probe import hastened


def hasten(patches: Patches, code: UserCode) -> None:
    for function in code.functions:
        patches.attribute(function, "__code__", sooner(function.__code__))
        patches.attribute(function, "__defaults__", sooner(function.__defaults__))
        for name, value in (function.__kwdefaults__ or {}).items():
            patches.item(function.__kwdefaults__ or {}, name, sooner(value))
    for scope, read in code.namespaces:
        for name in (name for name in read if hastened(scope.get(name))):
            patches.item(scope, name, sooner(scope[name]))
    for kind in code.classes:
        for name in [name for name, value in vars(kind).items() if hastened(value)]:
            patches.attribute(kind, name, sooner(getattr(kind, name)))


def sooner(value: Any) -> Any:
    if isinstance(value, CodeType):
        return value.replace(co_consts=sooner(value.co_consts))
    if type(value) is tuple:
        return tuple(map(sooner, value))
    return type(value)(lowered) if (lowered := hastened(value)) else value
