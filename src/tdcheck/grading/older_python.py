"""A Python 2 script is marked as it would run there, where that is sure."""

from __future__ import annotations

from msgspec.structs import replace

from tdcheck.grading.results import Attempt
from tdcheck.grading.unpacking import Files
from tdcheck.load import python2, text

_BUILTINS = "xrange = range"  # goes last, so that no line moves
_UNEXPLAINED = frozenset({"wrong-update", "no-learning"})


def translated(files: Files) -> Files:
    """Only those scripts that need it, and parse as Python 2."""
    scripts = {
        path: data.decode("utf-8-sig", "replace")
        for path, data in files.items()
        if path.suffix.lower() == ".py" and len(data) <= text.MAX_CODE_BYTES
    }
    old = (path for path, code in scripts.items() if "xrange" in code or not _parses(code))
    newer = {path: python2.parseable(scripts[path]) for path in old}
    return {p: f"{code}\n{_BUILTINS}\n".encode() for p, code in newer.items() if _parses(code)}


def _parses(code: str) -> bool:
    try:
        return text.parse(code) is not None
    except (RecursionError, MemoryError):
        return False


def standing(attempt: Attempt) -> Attempt | None:
    """A verdict on the translation, if Python 2 would have given the same."""
    own = tuple(excerpt for excerpt in attempt.code if excerpt.lines != (_BUILTINS,))
    used = {line.strip() for excerpt in own for line in excerpt.lines}
    # Python 2 runs some code that crashes here, and divides whole numbers in another way.
    doubtful = {"crash", "hang", *(_UNEXPLAINED if any("/" in line for line in used) else ())}
    is_sure = attempt.outcome != "unchecked" and doubtful.isdisjoint(f.id for f in attempt.faults)
    return replace(attempt, code=own) if is_sure else None
