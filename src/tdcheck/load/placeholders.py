"""Objects that stand where an import is absent or unwanted. None of them ever yields a number."""

from __future__ import annotations

import dis
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NoReturn

from tdcheck.load.errors import MissingImport

# A key of the builtins that loaded code runs with, by which its frames are known.
LOADED = "__tdcheck_loaded__"
# The functions that were handed to a button, a timer or an animation, which never call them.
handlers: deque[Any] = deque(maxlen=64)
_CALLABLES = (FunctionType, MethodType)


def is_loaded_code(frame: FrameType) -> bool:
    return LOADED in frame.f_builtins


def is_loaded_callable(function: Any) -> bool:
    """A function or method of the user's, or an object of theirs that can be called."""
    called = function if hasattr(function, "__name__") else type(function).__call__
    return LOADED in getattr(called, "__builtins__", ())


def names_awaiting(frame: FrameType) -> int:
    """How many names it is unpacking a value into."""
    operation, count = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
    return count if operation == dis.opmap["UNPACK_SEQUENCE"] else 0


def is_placeholder(value: object) -> bool:
    """Whether a value stands for a missing import or a plotting object."""
    return isinstance(value, _Placeholder)


class _Placeholder:
    def __init__(self, name: str) -> None:
        self.__dict__["_stands_for"] = name

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise MissingImport(self._stands_for)

    def _same(self, *args: object, **kwargs: object) -> Any:
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_stands_for":
            raise AttributeError(name)
        return type(self)(self._stands_for)

    def __float__(self) -> NoReturn:
        # NumPy turns this error into a ValueError if what it is storing can be indexed.
        self.__class__ = _Placeholder
        self._refuse()

    def __repr__(self) -> str:
        return f"<stand-in for {self._stands_for}>"

    def __format__(self, spec: str) -> str:
        return repr(self)

    # `typing` and the adapters compare and hash it too, which is no use of it.
    def __eq__(self, other: object) -> bool:
        return self._refuse() if is_loaded_code(sys._getframe(1)) else self is other

    def __hash__(self) -> int:
        return self._refuse() if is_loaded_code(sys._getframe(1)) else id(self)

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        def inherited(instance: object, name: str) -> NoReturn:
            if is_loaded_code(sys._getframe(1)):
                self._refuse()
            raise AttributeError(name)

        return (type("MissingBase", (), {"__init__": self._refuse, "__getattr__": inherited}),)

    __or__ = __ror__ = __deepcopy__ = _same
    __instancecheck__ = __array_ufunc__ = _refuse


class Missing(_Placeholder):
    """Can be named, passed around, subclassed and used in annotations; any real use raises."""

    __getitem__ = _Placeholder._same


class Inert(Missing):
    """A figure, window or dashboard: it accepts anything and does nothing."""

    has_decided = False  # whether one has chosen a branch, or emptied a loop, in this process

    def __call__(self, *args: object, **kwargs: object) -> Any:
        handlers.extend(each for each in (*args, *kwargs.values()) if type(each) in _CALLABLES)
        return self

    def __bool__(self) -> bool:
        Inert.has_decided = True
        return False

    def __iter__(self) -> Iterator[Inert]:
        """Empty in a loop, but as long as `fig, (left, right) = ...` needs."""
        count = names_awaiting(sys._getframe(1))
        Inert.has_decided |= not count
        return iter([self] * count)

    def __eq__(self, other: object) -> bool:
        """No key is ever pressed."""
        return self is other

    __hash__ = Missing.__hash__

    def __array_ufunc__(self, *args: object, **options: object) -> Any:
        return self._refuse() if "out" in options else self

    def __exit__(self, *error: object) -> None:
        return None

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return (type("InertBase", (), {"__init__": lambda *_, **__: None, "__getattr__": self}),)

    __enter__ = __setitem__ = Missing._same


_ARITHMETIC = [
    f"__{side}{operator}__"
    for operator in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and")
    for side in ("", "r")
] + ["__neg__", "__abs__"]
_USES = "call bool iter len contains int index round lt le gt ge setitem enter exit"
for _method in _ARITHMETIC + [f"__{use}__" for use in _USES.split()]:
    setattr(_Placeholder, _method, Missing._refuse)
for _method in _ARITHMETIC:
    setattr(Inert, _method, Missing._same)


class Deferred:
    """A library's function or submodule, imported when first used."""

    def __init__(self, fetch: Callable[[], Any]) -> None:
        self._fetch = cache(fetch)

    def __call__(self, *args: object, **kwargs: object) -> Any:
        return self._fetch()(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._fetch(), name)


def overlay(name: str, rest: Callable[[str], Any], /, **members: Any) -> ModuleType:
    """A module with these members, that asks `rest` for any other."""

    def look_up(attribute: str) -> Any:
        if attribute in ("__path__", "__file__", "__wrapped__"):
            raise AttributeError(attribute)
        return rest(attribute)

    module = ModuleType(name)
    vars(module).update(members, __getattr__=look_up)
    return module


def amended(module: Any, /, **members: Any) -> ModuleType:
    """A view of a module with some members replaced. The module itself is untouched."""

    def rest(attribute: str) -> Any:
        if attribute == "__all__" and not hasattr(module, attribute):
            return [name for name in vars(module) if not name.startswith("_")]
        return getattr(module, attribute)

    return overlay(getattr(module, "__name__", "stand_in"), rest, **members)
