"""Says why an exception may be of our making. One that nothing here explains is the code's own."""

from __future__ import annotations

import linecache
import re
import traceback
from collections.abc import Iterator

from tdcheck.drive.records import Episode, Record
from tdcheck.drive.rig import Rig
from tdcheck.drive.surroundings import set_elsewhere
from tdcheck.drive.syntax import mentions
from tdcheck.load import LoadError, MissingImport
from tdcheck.load.envs import make
from tdcheck.model.run import Undrivable


def our_share(rig: Rig, error: BaseException, in_own_code: bool) -> str:
    if isinstance(error, Undrivable):
        return error.cause
    if isinstance(error, MissingImport | LoadError):
        return str(error)
    if isinstance(error, NotImplementedError):
        return "part of it is not filled in (NotImplementedError)"
    if isinstance(error, NameError):
        if error.name not in set_elsewhere(rig):
            return ""
        broken = rig.shape.source.broken.get(error.name) if rig.shape.source else None
        return f"it needs `{error.name}`, which did not load" + f": {broken}" * bool(broken)
    cause = next(_causes(rig, error, in_own_code), "")
    return cause and f"{cause} ({type(error).__name__}: {error})"


def _causes(rig: Rig, error: BaseException, in_own_code: bool) -> Iterator[str]:
    """The most telling first."""
    if isinstance(error, ImportError | OSError | EOFError | SystemExit):
        yield "it needs something that is not here"
    if in_own_code:
        yield from _at_its_line(rig, error)
    else:
        yield "we did not call it rightly"
    if isinstance(error, AttributeError):
        yield from _missing_attribute(rig, error)
    if isinstance(error, TypeError):
        if rig.shape.also and "positional argument" in str(error):
            yield "the file's loop is for another kind of agent"
        if "NoneType" in str(error) and rig.left_none and not rig.session.visits:
            yield f"it may need a value for `{rig.left_none[0]}`"
        if re.search("ProbeEnv|Actions|Sink|Config|Record|_Object", str(error)):
            yield "it wants something else than we gave it"
    if isinstance(error, KeyError) and rig.shape.assumes.names_its_states and not rig.reading.own:
        yield "its table has only the states of its own env"
    if rig.invented:
        yield f"we had to make up `{rig.invented[0]}`, and then it failed"
    if isinstance(error, KeyError) and isinstance(key := next(iter(error.args), None), str):
        reads_info = any("info" in mentions(tree) for tree in rig.shape.code.syntax.trees)
        if reads_info and rig.session.states.find(key) is None:
            yield f"it wants `{key}`, which our env does not report"


def _at_its_line(rig: Rig, error: BaseException) -> Iterator[str]:
    frames = list(traceback.walk_tb(error.__traceback__))
    frame, line = next(at for at in frames[::-1] if rig.shape.code.owns(at[0].f_code.co_filename))
    code = frame.f_code
    text = linecache.getline(code.co_filename, line).strip()
    if not rig.shape.drives_itself:
        # As in `s, a, r = experience` or `action = experience[4]`.
        taken_apart = re.search(r"=\s*(\w+)(\[\d\])?$", text)
        name = taken_apart[1] if taken_apart else ""
        is_argument = name in code.co_varnames[: code.co_argcount]
        is_ours = isinstance(frame.f_locals.get(name), Episode | Record)
        if (is_argument and "values to unpack" in str(error)) or (
            is_ours and isinstance(error, IndexError)
        ):
            yield "it wants its experience in another form than we gave it"
        if "nonzero on 0d arrays" in str(error):
            yield "it wants arrays as observations"
    used = set(re.findall(r"\w+", text))
    if (isinstance(error, KeyError) and used & rig.unfilled) or (
        "'NoneType' object" in str(error) and used & rig.unset
    ):
        yield "it expects a call that we did not make"
    if rig.session.visits:
        return
    if "**" in text and re.search("missing .* argument", str(error)):
        yield "it wants a setting that we did not give"
    if re.search(r"\bargv\b", text):
        yield "it needs arguments on its command line"
    if isinstance(error, AssertionError) or text.startswith("raise "):
        yield "it refused the arguments that we gave it"
    if any(frame.f_code is make.__code__ for frame, _ in frames):
        yield "its env could not be made"


def _missing_attribute(rig: Rig, error: AttributeError) -> Iterator[str]:
    owner = error.obj
    package = type(owner).__module__.partition(".")[0]
    if package in ("tdcheck", "gymnasium", "pandas") or (owner is None and not rig.session.visits):
        yield "it wants more than we gave it"
    if error.name in rig.unset or (owner is None and rig.unset):
        yield "it expects a call that we did not make"
    is_number = isinstance(owner, float | int)
    if is_number and any(error.name in rig.shape.usage.members(name) for name in rig.passed):
        yield "it wants an object where we gave a number"
    if getattr(owner, "__name__", "") in ("numpy", "pandas") and "removed" in str(error):
        yield "it needs an older library"
