"""A Python 2 script is marked as it would run there, where that is sure."""

from __future__ import annotations

from msgspec.structs import replace

from tdcheck.grading.results import Attempt, Remark
from tdcheck.grading.sources import as_written
from tdcheck.grading.unpacking import Files
from tdcheck.load import python2, text

_BUILTINS = "xrange = range"  # goes last, so that no line moves
_UNEXPLAINED = frozenset({"wrong-update", "no-learning"})
_COMMENT = Remark(id="python-2", message="is in a file that only Python 2 runs")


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


def standing(attempt: Attempt, original: Files) -> Attempt:
    """What a verdict on the translation says of the script, with its lines as they were written."""
    written = {str(path): data.decode("utf-8-sig", "replace") for path, data in original.items()}
    own = (excerpt for excerpt in attempt.code if excerpt.lines != (_BUILTINS,))
    code = tuple(as_written(excerpt, written.get(excerpt.place)) for excerpt in own)
    if attempt.outcome == "unchecked" or written.keys().isdisjoint(each.place for each in code):
        return replace(attempt, code=code)
    # Python 2 runs some code that crashes here, and divides whole numbers in another way.
    divides = any("/" in line for excerpt in code for line in excerpt.lines)
    for fault in attempt.faults:
        if fault.id in ("crash", "hang") or (divides and fault.id in _UNEXPLAINED):
            cause = f"this is Python 2 code. Under Python 3: {fault.message} ({fault.place})"
            return Attempt(outcome="unchecked", target=attempt.target, cause=cause, code=code)
    return replace(attempt, code=code, warnings=(*attempt.warnings, _COMMENT))
