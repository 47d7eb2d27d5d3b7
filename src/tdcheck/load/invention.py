"""A made-up world, for a program whose own is absent: a simulator, an env's package, a data file.

It walks at random among a few states, whatever is done in it. All that it gives is a small whole
number that also serves as an object, a function or a sequence, of the kind that its name asks for.
"""

from __future__ import annotations

import random
import re
import sys
import zlib
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from tdcheck.load.answers import usual_value
from tdcheck.load.placeholders import names_awaiting

# A thing outlasts the steps of the world. A view, and each part of it, belongs to one state.
Kind = Literal["thing", "data", "range", "count", "view", "answer", "reward", "flag"]

_TERMINAL = 9  # the states before it are those that it goes on from
_PARTS = 3  # of a view, and the values that each has in those states
_ACTIONS, _ROWS, _ENDING_CHANCE, _TIME_LIMIT = 4, 1000, 0.08, 20
MOVES = re.compile(r"(\w*_)?step$|(move|act|play|perform|execute|take|make_move|send)(_|$)")
_RESTARTS = re.compile(r"reset|restart|new_(game|episode)")
_OF_THE_STATE = re.compile(r"state|obs|pos|sens|start|loc")
_ASIDE = re.compile(r"_*$|\w*(info|trunc)")
_KINDS: dict[str, Kind] = {
    r"(\w*_)?(done|terminated|terminal|(game)?over|finished|last|dead|ended)$": "flag",
    r"r$|(\w*_)?rew(ard)?s?_?\d?$": "reward",
    r"n_?a$|(\w*_)?(n?actions|moves|states|space|action_(set|size|list))$": "range",
    r"n(_?s)?$|n(um)?_(?!ep|iter|step)|\w*(size|width|height|rows|cols|shape|high)$": "count",
}


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def is_restart(name: str) -> bool:
    return bool(_RESTARTS.match(snake_case(name)))


def is_move(name: str) -> bool:
    return bool(MOVES.match(snake_case(name))) or is_restart(name)


def _kind(name: str) -> Kind | None:
    return next((kind for pattern, kind in _KINDS.items() if re.match(pattern, name)), None)


def _digest(*parts: object) -> int:
    return zlib.crc32(repr(parts).encode()) // 7


class World:
    def __init__(self, seed: int) -> None:
        self.stands_for: dict[str, None] = {}
        self.has_computed = False  # it supplied a coefficient, or answered a call given a table
        self.was_measured = False  # a view was scaled or compared, as in binning
        self.has_improvised = False  # it did more than step, and may have had a say in actions
        self.state, self.has_moved, self.age = 0, False, 0  # in steps of this episode
        self.random = random.Random(seed)

    def thing(self, stands_for: str, kind: Kind = "thing") -> Invented:
        self.stands_for[stands_for] = None
        self.has_improvised |= kind == "data"
        return Invented(self, kind, self.state, ())

    def view(self, state: int | None = None) -> Invented:
        return Invented(self, "view", self.state if state is None else state, ())

    def move(self, *, is_restart: bool) -> None:
        may_end = self.state != _TERMINAL and not is_restart
        others = [state for state in range(_TERMINAL) if state != self.state]
        has_ended = may_end and self.random.random() < _ENDING_CHANCE
        self.age = self.age + 1 if may_end else 0
        self.state, self.has_moved = _TERMINAL if has_ended else self.random.choice(others), True

    def assigned(self, value: Any, *names: str) -> Any:
        """What variables of these names get of a value."""
        if not isinstance(value, Invented):
            return value
        names = tuple(map(snake_case, names))
        kinds = [_kind(name) for name in names]
        if value._kind == "answer" and len(names) > 2 and "reward" not in (kinds[0], *kinds[2:]):
            return (*value._as_gyms()[: max(3, len(names) - 1)], value)[: len(names)]
        parts = [n for n, kind in zip(names, kinds, strict=True) if not (kind or _ASIDE.match(n))]
        whole = self.view(value._state) if value._kind == "answer" and names[1:] else value
        values = [
            whole[parts.index(name)] if name in parts and parts[1:] else whole._held_by(name)
            for name in names
        ]
        return tuple(values) if names[1:] else values[0]


class Invented(int):
    _world: World
    _kind: Kind
    _state: int
    _path: tuple[object, ...]

    def __new__(cls, world: World, kind: Kind, state: int, path: tuple[object, ...]) -> Invented:
        if kind == "flag":
            number = int(state == _TERMINAL)
        elif kind == "reward":
            number = state * 3 % 7 - 2
        elif kind in ("view", "answer"):
            part = _PARTS if state == _TERMINAL else _digest(state, path) % _PARTS
            number = part if path else state
        else:
            is_of_actions = kind == "range" and re.search("action|moves|^n_?a$", str(path[-1]))
            number = _ACTIONS if is_of_actions else _TERMINAL + 1
        self = super().__new__(cls, number)
        vars(self).update(_world=world, _kind=kind, _state=state, _path=path)
        return self

    def _now(self) -> int:
        return self._world.state if self._kind in ("thing", "range", "count") else self._state

    def _held_by(self, name: str) -> Any:
        """As a variable of this name would have it."""
        kind = self._kind if self._kind in ("flag", "reward") else _kind(name)
        if "trunc" in name or kind == "flag":
            return self._now() == _TERMINAL and "trunc" not in name
        if kind == "reward" and not name.endswith("s"):
            return Invented(self._world, kind, self._now(), ()) - 0.25
        if self._kind == "thing" and not kind and (name == "s" or _OF_THE_STATE.search(name)):
            return self._world.view()
        if self._kind == "thing" and not kind and (usual := usual_value(name)):
            return usual
        is_vague = kind and self._kind in ("thing", "view")
        return Invented(self._world, kind, self._now(), (name,)) if kind and is_vague else self

    def _as_gyms(self) -> tuple[Any, ...]:
        view = self._world.view(self._state)
        is_over, is_cut = self._state == _TERMINAL, self._world.age == _TIME_LIMIT
        return view, view._held_by("reward"), is_over, is_cut and not is_over

    def _part(self, key: object) -> Any:
        name, world = snake_case(key) if isinstance(key, str) else "", self._world
        if self._kind in ("flag", "reward") or (self._kind, name) == ("range", "n"):
            return self
        kind = _kind(name)
        if not kind and (usual := usual_value(name)) and name != "tolist":
            return usual
        if self._kind == "data" and kind != "count":
            kind = "data"
        is_lasting = self._kind != "view" and name and not _OF_THE_STATE.search(name)
        kind = kind or ("thing" if is_lasting and not world.has_moved else "view")
        part = Invented(world, kind, self._now(), (*self._path, name or key))
        vars(part)["_owner"] = self
        return part

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return 0 if name == "low" else self._part(name)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self._part(key)
        if isinstance(key, slice) or self._kind == "count":
            return self
        if self._kind == "answer":
            return (*self._as_gyms(), self)[key]
        if self._kind == "data":
            path = (*self._path, key)
            is_cell = isinstance(key, tuple)  # and no row
            return Invented(self._world, "view", _digest(path) % _TERMINAL, () if is_cell else path)
        return key if self._kind == "range" else self._part(key)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        world, owner = self._world, vars(self).get("_owner", self)
        name = str(self._path[-1]) if self._path else ""
        if name == "sample" and owner._kind == "range":
            return world.random.randrange(owner)
        if is_move(name):
            world.move(is_restart=not MOVES.match(name))
            return Invented(world, "answer" if name == "step" else "view", world.state, ())
        given = [*args, *kwargs.values()] if name and self._kind != "data" else []
        world.has_improvised |= any(isinstance(each, int | tuple) for each in given)
        world.has_computed |= any(isinstance(each, np.ndarray | dict) for each in given)
        views = [e for e in (owner, *args) if isinstance(e, Invented) and e._kind == "view"]
        if self._kind != "view" and not views:
            return self
        kind = self._kind if self._kind in ("flag", "reward", "range", "count") else "view"
        is_whole = kind == "view" and not views and _OF_THE_STATE.search(name)
        path = () if is_whole else views[-1]._path if views and kind == "view" else (name,)
        return Invented(world, kind, views[-1]._state if views else world.state, path)

    def __add__(self, other: Any) -> Any:
        """It may be a folder's name."""
        return f"{int(self)}{other}" if isinstance(other, str) else super().__add__(other)

    def __bool__(self) -> bool:
        return self != 0 or (self._kind == "view" and not self._path)

    def __len__(self) -> int:
        return {"range": int(self), "data": _ROWS, "answer": 5}.get(self._kind, _PARTS)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(names_awaiting(sys._getframe(1)) or len(self)))

    def _same(self, *unused: object) -> Invented:
        return self

    def __exit__(self, *error: object) -> None:
        return None

    def __reduce_ex__(self, protocol: object) -> Any:
        return int, (int(self),)

    __enter__ = __setitem__ = __copy__ = __deepcopy__ = _same

    def _note_use(self, other: object, *, is_product: bool) -> None:
        self._world.was_measured |= self._kind == "view"
        is_weight = is_product and isinstance(other, float | np.floating | np.ndarray)
        self._world.has_computed |= is_weight and self._kind not in ("view", "flag", "reward")

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        self._note_use(0.0, is_product=ufunc.__name__ == "multiply")
        plain = [int(each) if isinstance(each, Invented) else each for each in inputs]
        return getattr(ufunc, method)(*plain, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        self._note_use(0.0, is_product=False)
        return function._implementation(*args, **options)


def _noting(name: str) -> Any:
    def method(self: Invented, *others: Any) -> Any:
        is_product = name.endswith("mul__")
        if not (is_product and isinstance(others[0], int)):  # as in `row * width + column`
            self._note_use(others and others[0], is_product=is_product)
        return getattr(int, name)(self, *others)

    return method


for _name in ("mul", "rmul", "truediv", "floordiv", "round", "lt", "le", "gt", "ge"):
    setattr(Invented, f"__{_name}__", _noting(f"__{_name}__"))
