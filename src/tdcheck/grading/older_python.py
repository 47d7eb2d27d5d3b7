"""Python 2 statements elsewhere in a file need not keep a task from being marked."""

from __future__ import annotations

from tdcheck.grading.results import Attempt
from tdcheck.grading.unpacking import Files
from tdcheck.load import python2, text

# What may come of running it under another Python than its own.
_DOUBTFUL = frozenset({"crash", "hang", "wrong-update", "no-learning"})


def translated(files: Files) -> Files:
    """Only those scripts that parse as Python 2 and not as they are."""
    scripts = {
        path: data.decode("utf-8-sig", "replace")
        for path, data in files.items()
        if path.suffix.lower() == ".py" and len(data) <= text.MAX_CODE_BYTES
    }
    newer = {path: python2.parseable(code) for path, code in scripts.items() if not _parses(code)}
    return {path: code.encode() for path, code in newer.items() if _parses(code)}


def _parses(code: str) -> bool:
    try:
        return text.parse(code) is not None
    except (RecursionError, MemoryError):
        return False


def stands(attempt: Attempt, original: Files) -> bool:
    """Whether a verdict on the translation is one on lines that are all as they were written."""
    scripts = (data.decode("utf-8-sig", "replace") for data in original.values())
    written = {line.strip() for code in scripts for line in code.expandtabs().splitlines()}
    used = {line.strip() for excerpt in attempt.code for line in excerpt.lines}
    is_sure = attempt.outcome != "unchecked" and _DOUBTFUL.isdisjoint(f.id for f in attempt.faults)
    return is_sure and used <= written
